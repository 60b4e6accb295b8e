//! What users hold: tickets, events and flags. They leave the lock to the core.

pub(super) mod event;
pub(super) mod flag;
pub(super) mod ticket;
