//! A checked copy, from any of the ways in which HIP describes one.

use std::sync::Arc;

use aqlgraph::limits::MAX_STAGED_BYTES;
use aqlgraph::raw::{self, MemoryKind, Region, Work};
use smallvec::SmallVec;

use super::array::Array;
use super::peers::Home;
use super::{obtain, table};
use crate::abi::{
    CopyParams, CopySide, Direction, DriverCopyParams, DriverCopySide, PitchedPtr, Size3,
    memory_type,
};
use crate::code::binary;
use crate::context::Context;
use crate::error::{Code, Result, require};
use crate::handle::Handle;

const PITCH_LIMIT: usize = i32::MAX as usize;

#[derive(Clone)]
pub struct Memcpy {
    pub params: CopyParams,
    /// If it was described that way.
    driver_params: Option<Box<DriverCopyParams>>,
    /// The target, and the source, as the host knows them.
    pub regions: [Region; 2],
    /// Where kernels find those.
    device_addresses: [usize; 2],
    homes: [Option<Home>; 2],
    size: [usize; 3],
    staged: Option<Arc<raw::Memory>>,
}

/// One side of a copy.
#[derive(Clone, Copy)]
struct Side {
    /// As the host knows it.
    region: Region,
    device_address: usize,
    home: Option<Home>,
}

/// Where a box at `start` is. It must not leave its allocation.
fn locate(start: usize, offset: usize, pitch: [usize; 2], size: [usize; 3]) -> Result<Side> {
    let (block, start) = table::resolve(start).map_or((None, start), |(it, at)| (Some(it), at));
    let address = start.checked_add(offset).filter(|_| start != 0).ok_or(Code::InvalidValue)?;
    let region = Region { address, pitch, kind: block.as_ref().map(|block| block.kind) };
    let end = region.end(size).ok_or(Code::InvalidValue)?;
    require(block.as_ref().is_none_or(|block| block.reaches(end)))?;
    let home = block.as_deref().and_then(Home::of);
    Ok(Side {
        region,
        home,
        device_address: block.map_or(address, |block| block.device_address(address)),
    })
}

impl CopySide {
    fn array(&self) -> Result<Option<Arc<Array>>> {
        require((self.array == Handle::NULL) != (self.pointer.address == 0))?;
        (self.array != Handle::NULL).then(|| Array::of(self.array)).transpose()
    }

    fn locate(&self, array: Option<&Array>, size: [usize; 3]) -> Result<Side> {
        let PitchedPtr { address, pitch, width, height } = array.map_or(self.pointer, |a| a.rows);
        let [x, y, z] = self.position.0;
        let x = x.saturating_mul(array.map_or(1, |array| array.element_bytes));
        Code::InvalidPitchValue.unless(pitch >= width)?;
        require(pitch < PITCH_LIMIT && x.saturating_add(size[0]) <= pitch)?;
        let rows = y.saturating_add(size[1]);
        require(rows <= height || array.is_none() && (height == 0 || z == 0 && size[2] <= 1))?;
        require(array.is_none_or(|array| z.saturating_add(size[2]) <= array.depth))?;
        let slice = pitch.saturating_mul(if height == 0 { rows } else { height });
        let offset =
            z.saturating_mul(slice).saturating_add(y.saturating_mul(pitch)).saturating_add(x);
        locate(address, offset, [pitch, slice], size)
    }
}

impl Memcpy {
    fn new(params: CopyParams, sides: [Side; 2], size: [usize; 3]) -> Result<Self> {
        let (regions, direction) = (sides.map(|side| side.region), params.direction);
        let is_on_host = matches!(direction, Direction::HOST_TO_HOST | Direction::INFERRED);
        require(is_on_host || regions.iter().any(|region| region.kind.is_some()))?;
        let (device_addresses, homes) =
            (sides.map(|side| side.device_address), sides.map(|side| side.home));
        Ok(Self {
            params,
            driver_params: None,
            regions,
            device_addresses,
            homes,
            size,
            staged: None,
        })
    }

    pub fn linear(
        target: usize,
        source: usize,
        bytes: usize,
        direction: Direction,
    ) -> Result<Self> {
        require(target != 0 && source != 0)?;
        direction.check()?;
        let size = [bytes, 1, 1];
        let [to, from] = [target, source].map(|address| locate(address, 0, [bytes; 2], size));
        let [target, source] = [target, source].map(|address| side(address, bytes, size));
        Self::new(CopyParams { source, target, extent: Size3(size), direction }, [to?, from?], size)
    }

    /// `sides` are the target's and the source's address and pitch.
    pub fn rows(
        sides: [(usize, usize); 2],
        size: [usize; 2],
        direction: Direction,
    ) -> Result<Self> {
        let size = [size[0], size[1], 1];
        let [target, source] = sides.map(|(address, pitch)| side(address, pitch, size));
        Self::boxed(CopyParams { source, target, extent: Size3(size), direction })
    }

    pub fn boxed(params: CopyParams) -> Result<Self> {
        let arrays = [params.target.array()?, params.source.array()?];
        let mut elements = arrays.iter().flatten().map(|array| array.element_bytes);
        let element = elements.next().unwrap_or(1);
        require(elements.all(|other| other == element))?;
        let [width, height, depth] = params.extent.0;
        let size = [width.saturating_mul(element), height, depth];
        let target = params.target.locate(arrays[0].as_deref(), size);
        let source = params.source.locate(arrays[1].as_deref(), size);
        // A bad pitch on either side comes before any other fault.
        let is_bad_pitch = source.as_ref().is_err_and(|why| why.code == Code::InvalidPitchValue);
        Code::InvalidPitchValue.unless(!is_bad_pitch)?;
        let sides = [target?, source?];
        params.direction.check()?;
        Self::new(params, sides, size)
    }

    pub fn from_driver(driver: DriverCopyParams) -> Result<Self> {
        let (target, source) = (driver.target.translate()?, driver.source.translate()?);
        let [width, height, depth] = driver.extent.0;
        let element = target.1.max(source.1);
        require(width.is_multiple_of(element))?;
        let extent = Size3([width / element, height, depth]);
        let direction = match [driver.source, driver.target].map(|side| side.memory_type) {
            [memory_type::HOST, memory_type::HOST] => Direction::HOST_TO_HOST,
            [memory_type::UNIFIED, _] | [_, memory_type::UNIFIED] => Direction::INFERRED,
            [memory_type::HOST, _] => Direction::HOST_TO_DEVICE,
            [_, memory_type::HOST] => Direction::DEVICE_TO_HOST,
            _ => Direction::DEVICE_TO_DEVICE,
        };
        let copy =
            Self::boxed(CopyParams { source: source.0, target: target.0, extent, direction })?;
        Ok(Self { driver_params: Some(Box::new(driver)), ..copy })
    }

    pub fn driver_params(&self) -> DriverCopyParams {
        let side = |side: CopySide, region: Region| {
            let element = Array::of(side.array).map_or(1, |array| array.element_bytes);
            let [x, y, z] = side.position.0;
            let memory_type = match region.kind {
                _ if side.array != Handle::NULL => memory_type::ARRAY,
                Some(MemoryKind::Device | MemoryKind::Managed) => memory_type::DEVICE,
                _ => memory_type::HOST,
            };
            let PitchedPtr { address, pitch, height, .. } = side.pointer;
            let (host, device) =
                if memory_type == memory_type::HOST { (address, 0) } else { (0, address) };
            let position = Size3([x * element, y, z]);
            DriverCopySide {
                position,
                level: 0,
                memory_type,
                host,
                device,
                array: side.array,
                pitch,
                height,
            }
        };
        self.driver_params.as_deref().copied().unwrap_or_else(|| DriverCopyParams {
            source: side(self.params.source, self.regions[1]),
            target: side(self.params.target, self.regions[0]),
            extent: Size3(self.size),
        })
    }

    /// A copy to or from a device variable, where `other` is the side that is not the variable.
    pub fn symbol(
        context: &'static Context,
        copy: SymbolCopy,
        other: usize,
        is_source: bool,
    ) -> Result<Self> {
        let SymbolCopy { symbol, bytes, offset, direction } = copy;
        let variable = binary::variable(context, symbol)?;
        require(offset.saturating_add(bytes) <= variable.len() && other != symbol)?;
        let wrong = if is_source { Direction::HOST_TO_DEVICE } else { Direction::DEVICE_TO_HOST };
        Code::InvalidMemcpyDirection
            .unless(direction != wrong && direction != Direction::HOST_TO_HOST)?;
        let address = variable.start + offset;
        let (target, source) = if is_source { (other, address) } else { (address, other) };
        Self::linear(target, source, bytes, direction)
    }

    /// A node of one row must also move something, somewhere else, the way that it says.
    pub fn for_node(self) -> Result<Self> {
        let [target, source] = self.regions;
        let implied = match (source.kind, target.kind) {
            (None, Some(MemoryKind::Device)) => Direction::HOST_TO_DEVICE,
            (Some(MemoryKind::Device), None) => Direction::DEVICE_TO_HOST,
            _ => self.params.direction,
        };
        require(
            self.size[0] > 0 && [implied, Direction::INFERRED].contains(&self.params.direction),
        )?;
        Ok(self)
    }

    /// This copy from a private copy of its pageable source, if that is small enough to make.
    pub fn staged(&self, context: &Context) -> Result<Option<Self>> {
        let source = self.regions[1];
        let bytes = self.size.into_iter().fold(1, usize::saturating_mul);
        if bytes > MAX_STAGED_BYTES {
            return Ok(None);
        }
        let memory = obtain(context, MemoryKind::Pinned, bytes)?;
        let ([width, height, depth], address) = (self.size, memory.address());
        for row in 0..height * depth {
            let from =
                source.address + row % height * source.pitch[0] + row / height * source.pitch[1];
            let to = std::ptr::with_exposed_provenance_mut::<u8>(address + row * width);
            // SAFETY: the program says that the source is readable, and the stage has room for it.
            unsafe { to.copy_from_nonoverlapping(std::ptr::with_exposed_provenance(from), width) };
        }
        let stage =
            Region { address, pitch: [width, width * height], kind: Some(MemoryKind::Pinned) };
        Ok(Some(Self {
            regions: [self.regions[0], stage],
            device_addresses: [self.device_addresses[0], address],
            staged: Some(Arc::new(memory)),
            ..self.clone()
        }))
    }

    /// The other devices whose memory it reads or writes.
    pub fn peers_of(&self, context: &Context) -> impl Iterator<Item = &'static Context> {
        self.homes.iter().flatten().map(|home| home.context).filter(move |&it| it != context)
    }

    /// Whether some of its memory is that of `context`.
    pub fn is_at_home_on(&self, context: &Context) -> bool {
        self.homes.iter().flatten().any(|home| home.context == context)
    }

    /// The GPUs that must copy, if `context` does not reach both sides: the source's and the target's.
    pub fn relays(&self, context: &Context) -> SmallVec<[&'static Context; 2]> {
        let homes = || self.homes.iter().rev().flatten();
        let mut relays = SmallVec::new();
        if !homes().all(|home| home.is_within_reach_of(context)) {
            relays.extend(homes().map(|home| home.context));
            relays.dedup();
        }
        relays
    }

    /// The same copy as two, by way of pinned memory.
    pub fn through_host(
        &self,
        source: &'static Context,
        target: &'static Context,
    ) -> Result<Vec<(&'static Context, Work)>> {
        let [width, height, depth] = self.size;
        let stage = Arc::new(obtain(source, MemoryKind::Pinned, width * height * depth)?);
        let half = |staged_side: usize, context| {
            let mut half = Self { staged: Some(Arc::clone(&stage)), ..self.clone() };
            let (address, kind) = (stage.address(), Some(MemoryKind::Pinned));
            half.regions[staged_side] = Region { address, pitch: [width, width * height], kind };
            half.device_addresses[staged_side] = address;
            half.homes[staged_side] = None;
            half.work(context).map(|work| (context, work))
        };
        Ok(vec![half(0, source)?, half(1, target)?])
    }

    pub fn is_void(&self) -> bool {
        self.size.contains(&0)
    }

    pub fn work(&self, context: &Context) -> Result<Work> {
        self.homes.iter().flatten().try_for_each(|home| home.share(context))?;
        let is_for_host = self.regions.iter().all(Region::is_on_host);
        let regions = std::array::from_fn(|side| match is_for_host {
            true => self.regions[side],
            false => Region { address: self.device_addresses[side], ..self.regions[side] },
        });
        let kept = self.staged.clone().map(|memory| memory as _);
        // SAFETY: the table says what they are, and HIP's contract is that they stay so.
        Ok(unsafe { Work::copy(&context.device, regions, self.size, kept) }?)
    }
}

/// The arguments that all copies to and from a variable share.
#[derive(Clone, Copy)]
pub struct SymbolCopy {
    pub symbol: usize,
    pub bytes: usize,
    pub offset: usize,
    pub direction: Direction,
}

fn side(address: usize, pitch: usize, [width, height, _]: [usize; 3]) -> CopySide {
    CopySide { pointer: PitchedPtr { address, pitch, width, height }, ..CopySide::default() }
}

impl DriverCopySide {
    /// With the bytes of its element.
    fn translate(&self) -> Result<(CopySide, usize)> {
        let (address, array) = match self.memory_type {
            memory_type::HOST => (self.host, Handle::NULL),
            memory_type::DEVICE | memory_type::MANAGED | memory_type::UNIFIED => {
                (self.device, Handle::NULL)
            }
            memory_type::ARRAY => (0, self.array),
            _ => return Err(Code::InvalidValue.into()),
        };
        let element = if address == 0 { Array::of(array)?.element_bytes } else { 1 };
        let [x, y, z] = self.position.0;
        require(x.is_multiple_of(element))?;
        let pointer = PitchedPtr { address, pitch: self.pitch, width: 0, height: self.height };
        Ok((CopySide { array, position: Size3([x / element, y, z]), pointer }, element))
    }
}
