//! How a buffer argument is divided among a grid's workgroups.

use super::Extent;
use crate::error::{Result, refuse};

/// A Rust function's buffer argument, as its argument block describes it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Operand {
    /// 0 until the arguments are written for a launch.
    pub(crate) address: usize,
    /// Elements from its first to its last.
    pub(crate) len: usize,
    pub(crate) element_bytes: usize,
    pub(crate) writes: bool,
    pub(crate) cut: Cut,
}

/// What workgroup *i* may touch of an [`Operand`]. Sizes are in elements.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Cut {
    /// All of it.
    #[default]
    None,
    /// All of it, and there may be no other workgroup.
    Whole,
    /// Chunk *i*, and `halo` more on each side.
    Chunks { size: usize, halo: usize },
    /// Tile *i*, counting along the rows. Both shapes are rows, then columns.
    Tiles { matrix: [usize; 2], tile: [usize; 2], pitch: usize },
}

/// Calls its second argument with each operand in an argument block, and its parameter's number.
pub(crate) type Operands = fn(&[u8], &mut dyn FnMut(usize, Operand));

impl Operand {
    pub(crate) fn of<T>(address: usize, len: usize, writes: bool, cut: Cut) -> Self {
        Self { address, len, element_bytes: size_of::<T>(), writes, cut }
    }

    /// Checks that each workgroup of `extent` gets a part, and the one that its items suggest.
    #[inline]
    pub(crate) fn check(&self, param: usize, extent: Extent) -> Result<()> {
        match self.cut {
            Cut::None => Ok(()),
            Cut::Whole if self.len == 0 && extent.is_empty() => Ok(()),
            Cut::Whole => check_count(param, (1, "chunks"), extent),
            Cut::Chunks { size, .. } => {
                let noun = if self.writes { "chunks" } else { "windows" };
                check_count(param, (self.len.div_ceil(size), noun), extent)?;
                if self.len > size { self.check_chunk_size(param, size, extent) } else { Ok(()) }
            }
            Cut::Tiles { matrix, tile, .. } => check_tiles(param, matrix, tile, extent),
        }
    }

    /// If a buffer has a whole number of elements for each item, a chunk must hold those of its
    /// workgroup's items. Any other cut would give them to the wrong workgroups.
    fn check_chunk_size(&self, param: usize, size: usize, extent: Extent) -> Result<()> {
        let items = extent.grid().item_count().into_iter().fold(1, usize::saturating_mul);
        let (each, group) = (self.len / items, largest_group(extent).iter().product::<usize>());
        if self.len.is_multiple_of(items) && size != each * group {
            refuse!(
                InvalidArgument,
                "argument {param} has chunks of {size} elements, but {each} for each item and \
                 {group} items in a workgroup make {}; if it is not divided by items, use \
                 `Grid::groups`",
                each * group
            );
        }
        Ok(())
    }
}

/// The items of the first workgroup, along each axis.
fn largest_group(extent: Extent) -> [usize; 3] {
    let grid = extent.grid();
    std::array::from_fn(|axis| grid.item_count()[axis].min(grid.group_size()[axis]))
}

#[inline]
fn check_count(param: usize, (count, noun): (usize, &str), extent: Extent) -> Result<()> {
    let groups = extent.groups() as usize;
    if count != groups {
        refuse!(
            InvalidArgument,
            "argument {param} has {count} {noun}, but the grid has {groups} workgroups; give each \
             workgroup one, or pass `whole()` with `Grid::single()`"
        );
    }
    Ok(())
}

fn check_tiles(param: usize, matrix: [usize; 2], tile: [usize; 2], extent: Extent) -> Result<()> {
    let [down, across] = [0, 1].map(|axis| matrix[axis].div_ceil(tile[axis]));
    check_count(param, (down * across, "tiles"), extent)?;
    let (grid, [rows, columns]) = (extent.grid(), matrix);
    let [x, y, z] = grid.group_count();
    if x > 0 && y * z > 1 && x != across {
        refuse!(
            InvalidArgument,
            "argument {param} has {across} tiles in a row, but the grid has {x} workgroups along \
             x, which counts columns"
        );
    }
    let group = [tile[1].min(columns), tile[0].min(rows), 1];
    if grid.item_count() == [columns, rows, 1] && largest_group(extent) != group {
        refuse!(
            InvalidArgument,
            "argument {param} has tiles of {} rows and {} columns, so with an item for each \
             element a workgroup must be {:?}",
            tile[0],
            tile[1],
            &group[..2]
        );
    }
    Ok(())
}
