//! An exec's event nodes, which each launch binds to their events.

use std::sync::Arc;

use hashbrown::HashMap;

use super::reach::Reach;
use crate::error::{Result, refuse};
use crate::graph::flatten::Flat;
use crate::plan::Dag;
use crate::timeline::{Event, Fence, ForkedRecord, Latest, Stamp, Submission, TimelinePoint};

/// How many of an event's latest records a wait is compared with.
const RECORDS_TRIED: usize = 16;

/// Both lists are in an order that keeps every edge.
#[derive(Default)]
pub(super) struct EventNodes {
    /// Each with its chain, if it is in a fork.
    records: Vec<(u32, Option<usize>)>,
    forked_records: u32,
    /// How many chains of forked records there are.
    pub chains: usize,
    /// Each with the number of records before it in that order.
    waits: Vec<(u32, usize)>,
    /// Whether each wait follows a record of its event in the graph. Found when first needed.
    is_satisfied: Option<Vec<bool>>,
}

/// The events that a launch records, in order.
#[derive(Default)]
pub(crate) struct Records(Vec<(Event, Record)>);

enum Record {
    InOrder(Arc<Stamp>),
    Forked(Arc<ForkedRecord>),
}

fn event_of(flat: &Flat, node: u32) -> &Event {
    flat.action(node).as_event().expect("it is an event node")
}

impl EventNodes {
    pub fn add_record(&mut self, node: u32) {
        self.records.push((node, None));
    }

    /// Returns its number among the forked records.
    pub fn add_forked_record(&mut self, node: u32, chain: usize) -> u32 {
        self.records.push((node, Some(chain)));
        self.chains = self.chains.max(chain + 1);
        self.forked_records += 1;
        self.forked_records - 1
    }

    /// Returns its number among the waits.
    pub fn add_wait(&mut self, node: u32) -> u32 {
        self.waits.push((node, self.records.len()));
        self.waits.len() as u32 - 1
    }

    /// Says that some node has another event now.
    pub fn note_change(&mut self) {
        self.is_satisfied = None;
    }

    /// Binds the waits to their events' latest records, and makes the launch's own.
    pub fn prepare(
        &mut self,
        flat: &Flat,
        edges: &Dag,
        launch: &mut Submission,
    ) -> Result<Records> {
        if self.is_satisfied.is_none() {
            self.is_satisfied = Some(self.find_satisfied(flat, edges)?);
        }
        for (&(node, _), &is_satisfied) in self.waits.iter().zip(self.is_satisfied.iter().flatten())
        {
            let latest = if is_satisfied { Latest::Nothing } else { event_of(flat, node).latest() };
            launch.retained.get_or_insert_default().waits.push(match latest {
                Latest::Nothing => TimelinePoint::default(),
                Latest::Submitted(fence, _) => fence.point(),
                Latest::Captured(_) => {
                    refuse!(InvalidCapture, "a wait node's event was last recorded under capture")
                }
            });
        }
        let record = |&(node, chain): &(u32, Option<usize>)| {
            let retained = launch.retained.get_or_insert_default();
            let record = match chain {
                None => Record::InOrder(retained.stamps.push_mut(Arc::default()).clone()),
                Some(chain) => {
                    let record = Arc::new(ForkedRecord::new(chain));
                    Record::Forked(retained.forked_records.push_mut(record).clone())
                }
            };
            (event_of(flat, node).clone(), record)
        };
        Ok(Records(self.records.iter().map(record).collect()))
    }

    fn find_satisfied(&self, flat: &Flat, edges: &Dag) -> Result<Vec<bool>> {
        let (mut by_event, mut listed) = (HashMap::<usize, Vec<u32>>::new(), 0);
        let (mut reach, mut is_satisfied) = (None, Vec::with_capacity(self.waits.len()));
        for &(wait, before) in &self.waits {
            for &(record, _) in &self.records[std::mem::replace(&mut listed, before)..before] {
                by_event.entry(event_of(flat, record).identity()).or_default().push(record);
            }
            let Some(records) = by_event.get(&event_of(flat, wait).identity()) else {
                is_satisfied.push(false);
                continue;
            };
            let reach = match &mut reach {
                Some(reach) => reach,
                none => none.insert(Reach::new(flat, edges)?),
            };
            let mut latest = records.iter().rev().take(RECORDS_TRIED);
            is_satisfied.push(latest.any(|&record| reach.leads(edges, record, wait) == Some(true)));
        }
        Ok(is_satisfied)
    }
}

impl Records {
    /// Points the events at their tickets, once the launch has been submitted.
    #[inline]
    pub fn bind(&self, launch: &Fence) {
        // The tickets on the launch's own stream come just before that of its end.
        let mut later = self.0.iter().filter(|it| matches!(it.1, Record::InOrder(_))).count();
        for (event, record) in &self.0 {
            event.set_latest(match record {
                Record::InOrder(stamp) => {
                    later -= 1;
                    Latest::Submitted(launch.earlier(later + 1), Arc::clone(stamp))
                }
                Record::Forked(record) => record.as_latest(),
            });
        }
    }
}
