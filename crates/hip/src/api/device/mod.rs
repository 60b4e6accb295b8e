//! Choosing devices, and asking about them.

pub mod attributes;
pub mod contexts;
pub mod identity;
pub mod lifetime;
mod limits;
pub mod old_properties;
pub mod peers;
pub mod preferences;
pub mod properties;
