//! Record nodes that overlap other steps of their launch.
//!
//! A stream's tickets complete in order, and these records may not. So each chain of them takes its
//! tickets on a *record stream*, which belongs to the launch's stream and shares its faults. A record
//! is an operation there that follows the launch, so that it fails with it. It is never published:
//! the host completes it when the launch gets to it, or else when the launch ends.

use std::sync::{Arc, OnceLock};

use super::op::{After, Stage};
use super::stream_state::Role;
use super::{Fence, Latest, Locked, Stamp, State, StreamSlot, Timeline, TimelinePoint};
use crate::clock;
use crate::error::Result;

/// Records in flight that a record stream has room for at first.
const RESERVED_RECORDS: usize = 16;

/// One launch's run of such a node.
pub(crate) struct ForkedRecord {
    chain: usize,
    stamp: Arc<Stamp>,
    fence: OnceLock<Fence>,
}

impl ForkedRecord {
    pub fn new(chain: usize) -> Self {
        Self { chain, stamp: Arc::default(), fence: OnceLock::new() }
    }

    fn fence(&self) -> &Fence {
        self.fence.get().expect("its launch has been submitted")
    }

    /// What its event stands for, once its launch has been submitted.
    pub fn as_latest(&self) -> Latest {
        Latest::Submitted(self.fence().clone(), Arc::clone(&self.stamp))
    }
}

impl Timeline {
    /// Makes sure that a stream has this many record streams.
    pub fn reserve_record_streams(&self, slot: StreamSlot, count: usize) -> Result<()> {
        self.locked(|locked| {
            let streams = &mut locked.state.streams;
            for _ in streams[slot.stream].record_streams.len()..count {
                let new = streams.take(Role::Stream, &self.target.signals)?;
                new.launches.reserve(RESERVED_RECORDS);
                new.records_for = Some(slot.stream);
                let id = new.id;
                streams[slot.stream].record_streams.push(id);
            }
            Ok(())
        })
    }
}

impl Locked<'_> {
    /// Gives tickets to the forked records of the launch that has just been added, and ends at `end`.
    pub(super) fn admit_records(&mut self, end: TimelinePoint, records: &[Arc<ForkedRecord>]) {
        let State { streams, programs, faults, unretired_ops, .. } = &mut *self.state;
        for record in records {
            let (id, mut after) =
                (streams[end.stream].record_streams[record.chain], After::NOTHING);
            after.add(end);
            let number = streams[id].submitted + 1;
            streams[id].push(number, None, after, None);
            *unretired_ops += 1;
            faults.admit((streams, programs), id);
            record.fence.get_or_init(|| streams[id].latest_fence());
        }
    }

    /// Notes a record's time, and completes it as soon as those before it in its chain are.
    pub(super) fn complete_record(&mut self, record: &ForkedRecord) {
        let TimelinePoint { stream: id, number } = record.fence().point();
        let stream = &mut self.state.streams[id];
        let Some(position) = stream.position_of(number) else { return };
        record.stamp.set(clock::ticks_in_order());
        stream.ops[position].stage = Stage::Closing;
        // A record is retired as it completes, so that no later failure can find it.
        while self.state.streams[id]
            .ops
            .front()
            .is_some_and(|op| matches!(op.stage, Stage::Closing))
        {
            self.complete_on_host(id);
            self.retire(id);
        }
    }

    /// The launch that `point` is a forked record of, or else `point` itself.
    pub(super) fn launch_of(&self, point: TimelinePoint) -> TimelinePoint {
        let stream = &self.state.streams[point.stream];
        let position = stream.records_for.and_then(|_| stream.position_of(point.number));
        position.map_or(point, |position| stream.ops[position].after[0])
    }
}
