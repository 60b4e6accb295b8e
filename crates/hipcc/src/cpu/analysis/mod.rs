//! What the compiler can prove about a kernel's lanes.

pub mod accesses;
pub mod bases;
pub mod conditions;
pub mod disjoint;
pub mod divergence;
mod guards;
pub mod hazards;
pub mod pattern;
pub mod polynomial;
pub mod uniformity;
