//! Packets that only a GPU needs. The core publishes them.

pub(super) mod read_back;
pub(super) mod setup;
pub(super) mod staging;
pub(super) mod timestamps;
