//! What users hold: tickets, events and flags.

pub(super) mod event;
pub(super) mod flag;
pub(super) mod ticket;
