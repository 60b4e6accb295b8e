//! The Standard Task Graph format: a count, then a row for each task with its id, its cost, the
//! number of its predecessors and their ids.

use anyhow::{Context, Result, bail, ensure};
use hashbrown::HashMap;

use super::{Listing, Task, parse_cost};
use crate::text::excerpt;

/// The lines that hold more than a comment, with their numbers.
pub fn rows(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let content = text.lines().map(|line| line.split('#').next().unwrap_or(line).trim());
    (1..).zip(content).filter(|(_, row)| !row.is_empty())
}

struct Row {
    id: u64,
    cost: f64,
    predecessors: Vec<u64>,
}

pub fn parse(text: &str) -> Result<Listing> {
    let mut lines = rows(text);
    let (count_line, count) = lines.next().context("the file holds no graph")?;
    let count =
        whole_number(count, "the number of tasks").with_context(|| format!("line {count_line}"))?;

    let mut rows = Vec::new();
    let mut index_of = HashMap::new();
    for (line, row) in lines {
        let row = parse_row(row).with_context(|| format!("line {line}"))?;
        if let Some(earlier) = index_of.insert(row.id, rows.len()) {
            let (earlier, _) = rows[earlier];
            bail!("line {line}: task {} is already defined on line {earlier}", row.id);
        }
        rows.push((line, row));
    }

    let mut listing = Listing::of_file(text);
    for (index, (line, row)) in rows.iter().enumerate() {
        for predecessor in &row.predecessors {
            let from = index_of.get(predecessor).with_context(|| {
                format!("line {line}: task {} has the unknown predecessor {predecessor}", row.id)
            })?;
            listing.join(&[*from], &[index])?;
        }
        let id = row.id.to_string();
        listing.tasks.push(Task { name: id.clone(), id, cost: row.cost });
    }

    // Published files differ on whether the entry and exit tasks count.
    let found = rows.len() as u64;
    ensure!(
        found == count || Some(found) == count.checked_add(2),
        "line {count_line}: {count} tasks are announced, but the file has {found}"
    );
    Ok(listing)
}

fn parse_row(row: &str) -> Result<Row> {
    let fields: Vec<&str> = row.split_whitespace().collect();
    let [id, cost, count, predecessors @ ..] = &fields[..] else {
        bail!("expected an id, a cost and a number of predecessors, but found {:?}", excerpt(row));
    };
    let id = whole_number(id, "a task's id")?;
    let cost = parse_cost(cost)?;
    let count = whole_number(count, "the number of predecessors")?;
    ensure!(
        count == predecessors.len() as u64,
        "task {id} announces {count} predecessors, but lists {}",
        predecessors.len()
    );
    let predecessors = predecessors
        .iter()
        .map(|id| whole_number(id, "a predecessor's id"))
        .collect::<Result<_>>()?;
    Ok(Row { id, cost, predecessors })
}

fn whole_number(field: &str, meaning: &str) -> Result<u64> {
    field
        .parse()
        .ok()
        .with_context(|| format!("expected {meaning}, but found {:?}", excerpt(field)))
}
