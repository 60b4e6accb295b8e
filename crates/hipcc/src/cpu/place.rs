//! The `Place` of `runtime/runtime.h`: where in its dispatch a work-item is.

/// Reads the number at an index.
pub const PLACE: &str = "@aql_place";
/// Gives the work-item's position in its wave.
pub const LANE: &str = "@aql_lane";

// Each is the first of three axes.
pub const ITEM: usize = 0;
pub const GROUP: usize = 3;
pub const SIZE: usize = 6;
pub const EXTENT: usize = 9;
/// The work-items to run along x. It is the last index.
pub const ROW: usize = 18;

/// What a kernel with its own loops calls the number at `index`.
pub fn name(index: usize) -> String {
    format!("%aql.at.{index}")
}
