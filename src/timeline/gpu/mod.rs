//! Packets that only a GPU needs. The core publishes them.

pub(super) mod queues;
pub(super) mod read_back;
pub(super) mod reports;
pub(super) mod runs;
pub(super) mod setup;
pub(super) mod staging;
pub(super) mod timestamps;
