//! Which thread runs packets, how it finds them, and how it sleeps.

pub(super) mod park;
pub(super) mod search;
pub(super) mod slots;
