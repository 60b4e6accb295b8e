//! A dispatch that a device needs once, before the kernels that it has just made available.

use crate::timeline::StreamId;
use crate::timeline::stream_state::Counter;

/// How far the dispatch from [`take_setup`](crate::backend::Hardware::take_setup) is.
#[derive(Clone, Copy)]
pub(crate) enum Setup {
    Done,
    Due([u64; 8]),
    /// It ends when this stream's counter has caught up.
    Published(StreamId, Counter),
}
