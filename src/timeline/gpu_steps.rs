//! Publishes the packets that only a GPU needs: its setup, and read-backs.

use super::backlog::{Progress, Stall};
use super::gpu::read_back::ReadBack;
use super::gpu::setup::Setup;
use super::op::Kept;
use super::stream_state::Ending;
use super::{Locked, StreamId, Timeline};
use crate::aql::Packet;
use crate::backend::Launch;

impl Timeline {
    /// Has the next launch run whatever setup the back end now needs.
    pub fn schedule_setup(&self) {
        self.locked(|locked| {
            if let Some(packet) = self.backend.hardware().and_then(|it| it.take_setup()) {
                locked.state.setup = Setup::Due(packet.to_words());
            }
        });
    }
}

impl Locked<'_> {
    /// Puts the device's setup, if it has one, before this operation and all that come later.
    #[inline]
    pub(super) fn await_setup(&mut self, index: StreamId, launch: Kept<Launch>) -> Progress {
        match self.state.setup {
            Setup::Due(words) => {
                let packet = Packet::from_words(words);
                self.publish_loose(index, launch, &[packet], Packet::CLOSING, Ending::Step)?;
                self.state.setup = Setup::Published(index, self.state.streams[index].steps);
            }
            Setup::Published(_, steps) if steps.has_caught_up() => self.state.setup = Setup::Done,
            Setup::Published(stream, steps) if stream != index => {
                return Err(Stall::Step(stream, steps.published));
            }
            _ => {}
        }
        Ok(())
    }

    fn read_back_of(&self, index: StreamId) -> &ReadBack {
        self.state.streams[index].read_back.as_ref().expect("the stream was given one")
    }

    /// Publishes a copy of the `u32` at `address` to where the host can see it.
    pub(super) fn read_back(
        &mut self,
        index: StreamId,
        launch: Kept<Launch>,
        address: usize,
    ) -> Progress {
        // SAFETY: a stream decides one branch at a time, so its last copy has been read.
        let copy = unsafe { self.read_back_of(index).packet(&*self.timeline.backend, address) };
        self.publish_loose(index, launch, &[copy], Packet::CLOSING, Ending::Step)
    }

    /// What the last `read_back` fetched, once the stream is quiet.
    pub(super) fn value_read_back(&self, index: StreamId) -> u32 {
        // SAFETY: the stream is quiet, so the copy has completed and its counter has acquired it.
        unsafe { self.read_back_of(index).value() }
    }
}
