//! CPU use of an engine that has just finished its work.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use crate::engines::{self, PLAIN};
use crate::machine;
use crate::race::take_turn;
use crate::shape::Shape;
use crate::table::Table;
use crate::work::{Body, Work};

pub fn run(quick: bool) -> Result<()> {
    let span = Duration::from_millis(if quick { 250 } else { 1000 });
    let notes = format!(
        "CPU use of the process in the {span:?} after a burst of launches, with a worker a core."
    );
    let mut table = Table::new("Idle", &notes, 8, &["Engine", "% of a core"])?;
    let work = Arc::new(Work::new(Shape::Fan.dag(), Body::TwentyMicros));
    let unpinned = machine::cores().to_string();
    let mut contenders = engines::all(&work)?;
    contenders.retain(|c| c.name != PLAIN && (c.settings.is_empty() || c.settings == unpinned));
    for contender in &mut contenders {
        take_turn(contender, &*work, 0, 64, 1)?;
        let percent = 100.0 * machine::cores_busy_during(span);
        table.row(&[contender.name, &format!("{percent:.3}")])?;
    }
    Ok(())
}
