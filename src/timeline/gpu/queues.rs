//! What the engine remembers of each of a GPU's queues.

#[derive(Clone)]
pub(crate) struct QueueNotes {
    /// How many [open](super::runs) streams use it. Each has a slot kept free for its closing.
    pub open_streams: usize,
    /// The [host's writes](crate::backend::Hardware::host_writes) that its dispatches have acquired.
    pub acquired: u64,
}

impl QueueNotes {
    pub const NEW: Self = Self { open_streams: 0, acquired: u64::MAX };
}
