//! The shape of a dispatch, and a workgroup's place in it.

mod operand;

use std::ops::Range;

pub(crate) use operand::{Cut, Operand, Operands};

use crate::error::{Result, refuse};
use crate::limits::{MAX_GRID_ITEMS, MAX_WORKGROUP_ITEMS};

/// How many work-items a kernel has, and how they form workgroups.
///
/// A grid is checked when a node takes it. One of no items runs nothing.
///
/// ```
/// # use aqlgraph::Grid;
/// assert_eq!(Grid::items(1000, 256).group_count(), [4, 1, 1]);
/// assert_eq!(Grid::groups(4, 256).item_count(), [1024, 1, 1]);
/// assert_eq!(Grid::items_2d([64, 48], [16, 16]).group_count(), [4, 3, 1]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grid {
    items: [usize; 3],
    group: [usize; 3],
    shared_bytes: usize,
    is_cooperative: bool,
}

impl Grid {
    /// One workgroup of one item.
    pub const fn single() -> Self {
        Self::items(1, 1)
    }

    /// `items` work-items in workgroups of `group_size`, as AQL counts. The last may be short.
    pub const fn items(items: usize, group_size: usize) -> Self {
        Self::items_3d([items, 1, 1], [group_size, 1, 1])
    }

    /// [`Grid::items`] along x and y.
    pub const fn items_2d(items: [usize; 2], group_size: [usize; 2]) -> Self {
        Self::items_3d([items[0], items[1], 1], [group_size[0], group_size[1], 1])
    }

    /// [`Grid::items`] along x, y and z.
    pub const fn items_3d(items: [usize; 3], group_size: [usize; 3]) -> Self {
        Self { items, group: group_size, shared_bytes: 0, is_cooperative: false }
    }

    /// `groups` full workgroups of `group_size` items, as HIP counts.
    pub const fn groups(groups: usize, group_size: usize) -> Self {
        Self::groups_3d([groups, 1, 1], [group_size, 1, 1])
    }

    /// [`Grid::groups`] along x and y.
    pub const fn groups_2d(groups: [usize; 2], group_size: [usize; 2]) -> Self {
        Self::groups_3d([groups[0], groups[1], 1], [group_size[0], group_size[1], 1])
    }

    /// [`Grid::groups`] along x, y and z.
    pub const fn groups_3d(groups: [usize; 3], group_size: [usize; 3]) -> Self {
        let [x, y, z] = group_size;
        let items =
            [groups[0].saturating_mul(x), groups[1].saturating_mul(y), groups[2].saturating_mul(z)];
        Self::items_3d(items, group_size)
    }

    /// This grid, with dynamic shared memory for each workgroup of a [`Module`](crate::Module)'s kernel.
    #[must_use]
    pub const fn with_shared_bytes(self, shared_bytes: usize) -> Self {
        Self { shared_bytes, ..self }
    }

    /// What [`Grid::with_shared_bytes`] set.
    pub const fn shared_bytes(&self) -> usize {
        self.shared_bytes
    }

    /// This grid, with leave for a [`Module`](crate::Module)'s kernel to synchronise all of it, as
    /// HIP's `grid.sync()` does. The device must be able to hold all its workgroups at once.
    #[must_use]
    pub const fn cooperative(self, is_cooperative: bool) -> Self {
        Self { is_cooperative, ..self }
    }

    /// What [`Grid::cooperative`] set.
    pub const fn is_cooperative(&self) -> bool {
        self.is_cooperative
    }

    /// Work-items along x, y and z.
    #[inline]
    pub const fn item_count(&self) -> [usize; 3] {
        self.items
    }

    /// Work-items of a full workgroup along x, y and z.
    #[inline]
    pub const fn group_size(&self) -> [usize; 3] {
        self.group
    }

    /// Workgroups along x, y and z.
    #[inline]
    pub fn group_count(&self) -> [usize; 3] {
        std::array::from_fn(|axis| match (self.items[axis], self.group[axis]) {
            (_, 0) | (0, _) => 0,
            (items, group) if items <= group => 1,
            (items, group) => items.div_ceil(group),
        })
    }

    /// As HIP checks a grid: it may not be empty.
    pub(crate) fn check(self) -> Result<Extent> {
        let Self { items, group, .. } = self;
        if items.contains(&0) {
            refuse!(
                InvalidArgument,
                "the grid is empty: {items:?} items in workgroups of {group:?}"
            );
        }
        self.check_or_empty()
    }

    pub(crate) fn check_or_empty(self) -> Result<Extent> {
        let Self { items, group, shared_bytes, is_cooperative } = self;
        if group.contains(&0) {
            refuse!(InvalidArgument, "a workgroup of {group:?} items is empty");
        }
        if group.iter().any(|&size| size > MAX_WORKGROUP_ITEMS) {
            refuse!(
                LimitExceeded,
                "a workgroup of {group:?} has more than {MAX_WORKGROUP_ITEMS} items along an axis"
            );
        }
        let groups = self.group_count().into_iter().fold(1, usize::saturating_mul);
        if groups > MAX_GRID_ITEMS || items.iter().any(|&n| n > MAX_GRID_ITEMS) {
            refuse!(
                LimitExceeded,
                "a grid of {items:?} has more than {MAX_GRID_ITEMS} workgroups, or items along an axis"
            );
        }
        let Ok(shared_bytes) = u32::try_from(shared_bytes) else {
            refuse!(LimitExceeded, "no device has {shared_bytes} bytes of shared memory");
        };
        let (items, group) = (items.map(|n| n as u32), group.map(|n| n as u16));
        Ok(Extent { items, group, shared_bytes, is_cooperative })
    }
}

/// A checked grid, in the widths that a packet holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Extent {
    pub items: [u32; 3],
    pub group: [u16; 3],
    /// Dynamic shared memory, which a packet holds only in a sum with the static.
    pub shared_bytes: u32,
    /// No packet holds this: it reaches a kernel by its hidden arguments.
    pub is_cooperative: bool,
}

impl Extent {
    pub const SINGLE: Self =
        Self { items: [1; 3], group: [1; 3], shared_bytes: 0, is_cooperative: false };

    #[inline]
    pub fn grid(self) -> Grid {
        Grid {
            items: self.items.map(|n| n as usize),
            group: self.group.map(usize::from),
            shared_bytes: self.shared_bytes as usize,
            is_cooperative: self.is_cooperative,
        }
    }

    #[inline]
    pub fn groups(self) -> u32 {
        self.grid().group_count().iter().product::<usize>() as u32
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.items.contains(&0)
    }

    pub fn dimensions(self) -> u16 {
        let is_used = |axis: &usize| self.items[*axis] > 1 || self.group[*axis] > 1;
        (1..3).rfind(is_used).map_or(1, |axis| axis as u16 + 1)
    }
}

/// The part of a [`Grid`] that one call of a kernel covers.
///
/// ```
/// # use aqlgraph::{Device, Grid, Workgroup};
/// fn iota(wg: &Workgroup, out: &mut [u32]) {
///     out.iter_mut().zip(wg.items()).for_each(|(out, item)| *out = item as u32);
/// }
/// let device = Device::cpu()?;
/// let out = device.zeros(5)?;
/// device.stream()?.kernel(&device.kernel("iota", iota)?, Grid::items(5, 2), (out.chunks(2),))?;
/// assert_eq!(out.to_vec()?, [0, 1, 2, 3, 4]);
/// # Ok::<(), aqlgraph::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Workgroup {
    grid: Grid,
    position: [usize; 3],
    index: usize,
}

impl Workgroup {
    #[inline]
    pub(crate) fn first(grid: Grid) -> Self {
        Self { grid, position: [0; 3], index: 0 }
    }

    #[inline]
    pub(crate) fn nth(grid: Grid, index: usize) -> Self {
        if index == 0 {
            return Self::first(grid);
        }
        let [columns, rows, _] = grid.group_count();
        let position = [index % columns, index / columns % rows, index / columns / rows];
        Self { grid, position, index }
    }

    /// Moves to the next workgroup, without dividing.
    #[inline]
    pub(crate) fn advance(&mut self) {
        self.index += 1;
        for axis in 0..3 {
            self.position[axis] += 1;
            if self.position[axis] * self.grid.group[axis] < self.grid.items[axis] {
                return;
            }
            self.position[axis] = 0;
        }
    }

    #[inline]
    fn along(&self, axis: usize) -> Range<usize> {
        let start = self.position[axis] * self.grid.group[axis];
        start..self.grid.items[axis].min(start + self.grid.group[axis])
    }

    /// This workgroup's work-items along x.
    #[inline]
    pub fn items(&self) -> Range<usize> {
        self.along(0)
    }

    /// This workgroup's work-items along y.
    #[inline]
    pub fn items_y(&self) -> Range<usize> {
        self.along(1)
    }

    /// This workgroup's work-items along z.
    #[inline]
    pub fn items_z(&self) -> Range<usize> {
        self.along(2)
    }

    /// This workgroup's number, with x counting fastest. It is also the number of its chunk.
    #[inline]
    pub fn index(&self) -> usize {
        self.index
    }

    /// This workgroup's number along x, y and z.
    #[inline]
    pub fn position(&self) -> [usize; 3] {
        self.position
    }

    /// The whole grid.
    #[inline]
    pub fn grid(&self) -> Grid {
        self.grid
    }
}
