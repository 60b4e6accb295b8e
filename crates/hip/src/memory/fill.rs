//! A checked fill.

use aqlgraph::raw::{Region, Work};

use super::peers::Home;
use super::table;
use crate::abi::FillParams;
use crate::error::{Code, Result, require};

#[derive(Clone)]
pub struct Memset {
    pub params: FillParams,
    pub region: Region,
    pub size: [usize; 3],
    pub owner: Option<Home>,
}

impl Memset {
    /// `depth` slices, each `rows_per_slice` after the one before.
    pub fn slices(params: FillParams, depth: usize, rows_per_slice: usize) -> Result<Self> {
        let FillParams { target, element_bytes, height, pitch, width, .. } = params;
        require(matches!(element_bytes, 1 | 2 | 4))?;
        let size = [width.saturating_mul(element_bytes as usize), height, depth];
        require(height.max(depth) <= 1 || pitch >= size[0])?;
        require(depth <= 1 || rows_per_slice >= height)?;
        let (block, target) = table::resolve(target).ok_or(Code::InvalidValue)?;
        let region = block.region(target, [pitch, pitch.saturating_mul(rows_per_slice)]);
        let end = region.end(size).and_then(|end| target.checked_add(end - region.address));
        require(end.is_some_and(|end| block.reaches(end)))?;
        Ok(Self { params, region, size, owner: Home::of(&block) })
    }

    /// A node must fill something.
    pub fn for_node(params: FillParams) -> Result<Self> {
        require(params.width > 0 && params.height > 0)?;
        Self::slices(params, 1, params.height)
    }

    pub fn work(&self) -> Result<Work> {
        let pattern = &self.params.value.to_le_bytes()[..self.params.element_bytes as usize];
        // SAFETY: the table has the box, and HIP's contract is that it stays allocated.
        Ok(unsafe { Work::fill(self.region, self.size, pattern) }?)
    }
}
