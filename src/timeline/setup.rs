//! A dispatch that a device needs once, before the kernels that it has just made available.

use super::backlog::{Progress, Stall};
use super::op::Kept;
use super::publish::Ending;
use super::track::Counter;
use super::{Locked, Timeline};
use crate::aql::Packet;
use crate::backend::Launch;

/// How far the dispatch from [`take_setup`](crate::backend::Backend::take_setup) is.
#[derive(Clone, Copy)]
pub(super) enum Setup {
    Done,
    Due([u64; 8]),
    /// It ends when this track's counter has caught up.
    Published(u32, Counter),
}

impl Timeline {
    /// Has the next launch run whatever setup the back end now needs.
    pub fn schedule_setup(&self) {
        self.locked(|locked| {
            if let Some(packet) = self.backend.take_setup() {
                locked.state.setup = Setup::Due(packet.to_words());
            }
        });
    }
}

impl Locked<'_> {
    /// Puts the device's setup, if it has one, before this operation and all that come later.
    #[inline]
    pub(super) fn await_setup(&mut self, index: u32, launch: Kept<Launch>) -> Progress {
        match self.state.setup {
            Setup::Due(words) => {
                let packet = Packet::from_words(words);
                self.publish_loose(index, launch, &[packet], Packet::CLOSING, Ending::Step)?;
                self.state.setup = Setup::Published(index, self.state.tracks[index as usize].steps);
            }
            Setup::Published(_, steps) if steps.has_caught_up() => self.state.setup = Setup::Done,
            Setup::Published(track, steps) if track != index => {
                return Err(Stall::Setup(track, steps));
            }
            _ => {}
        }
        Ok(())
    }
}
