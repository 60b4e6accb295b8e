//! Streams, events and captures.

pub mod callbacks;
pub mod capture;
pub mod event;
pub mod lifetime;
pub mod values;
