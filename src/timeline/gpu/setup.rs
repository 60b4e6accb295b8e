//! A dispatch that a device needs once, before the kernels that it has just made available.

use crate::aql::Packet;
use crate::backend::Launch;
use crate::timeline::backlog::{Progress, Stall};
use crate::timeline::op::Kept;
use crate::timeline::publish::Ending;
use crate::timeline::stream_state::Counter;
use crate::timeline::{Locked, Timeline};

/// How far the dispatch from [`take_setup`](crate::backend::Hardware::take_setup) is.
#[derive(Clone, Copy)]
pub(in crate::timeline) enum Setup {
    Done,
    Due([u64; 8]),
    /// It ends when this stream's counter has caught up.
    Published(u32, Counter),
}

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
    pub(in crate::timeline) fn await_setup(
        &mut self,
        index: u32,
        launch: Kept<Launch>,
    ) -> Progress {
        match self.state.setup {
            Setup::Due(words) => {
                let packet = Packet::from_words(words);
                self.publish_loose(index, launch, &[packet], Packet::CLOSING, Ending::Step)?;
                self.state.setup =
                    Setup::Published(index, self.state.streams[index as usize].steps);
            }
            Setup::Published(_, steps) if steps.has_caught_up() => self.state.setup = Setup::Done,
            Setup::Published(stream, steps) if stream != index => {
                return Err(Stall::Setup(stream, steps));
            }
            _ => {}
        }
        Ok(())
    }
}
