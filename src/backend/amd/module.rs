//! A user's code object and its kernels: their layouts, their hidden arguments, and what is refused.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use hashbrown::HashMap;

use super::executable::Executable;
use super::gpu::Gpu;
use super::grid_barrier::{self, GridBarriers};
use super::heap::Heap;
use super::hostcall::HostCalls;
use super::kernargs;
use super::names::Names;
use super::occupancy;
use super::stack::Stack;
use crate::aql::{Body, Packet, Scope};
use crate::backend::{KernelLayout, LoadedCode, NativeKernel};
use crate::code_object::{ArgKind, CodeObject, Hidden, HiddenArg, KernelInfo, Role, gpu_code};
use crate::error::{Result, refuse};
use crate::grid::Extent;
use crate::limits::MAX_ARGUMENT_BYTES;
use crate::sync::lock;

/// HIP's dispatches always say that they have three.
const DIMENSIONS: u16 = 3;

/// What a device's kernels share.
pub(super) struct Context {
    pub gpu: &'static Gpu,
    pub names: Names,
    pub heap: Heap,
    pub grid_barriers: GridBarriers,
    pub host_calls: HostCalls,
    pub stack: Stack,
    /// The first queue's hidden arguments. Packets are captured before their own queue is known.
    pub queue_arguments: [u64; 3],
    pub fences: Fences,
}

/// The narrowest fences that a dispatch may have.
#[derive(Clone, Copy)]
pub(super) enum Fences {
    Agent,
    /// AMD's HIP gives these to every dispatch on gfx12.
    SystemAcquire,
    System,
}

impl Fences {
    /// Widens those of a dispatch, which are of agent scope at least.
    pub fn apply(self, packet: Packet) -> Packet {
        match self {
            Self::Agent => packet,
            Self::SystemAcquire => packet.with_acquire(Scope::System),
            Self::System => packet.with_fences(Scope::System),
        }
    }
}

pub(super) struct Module {
    context: Arc<Context>,
    executable: Executable,
    kernels: HashMap<String, KernelInfo>,
    /// Whether any of its code calls the host.
    has_hostcalls: bool,
    /// Whether it has our barrier for a whole grid, and whether it has ROCm's as a function.
    has_our_barrier: bool,
    has_rocms_barrier: bool,
    /// The addresses that it has given names.
    named: Mutex<hashbrown::HashSet<u64>>,
}

struct Kernel {
    module: Arc<Module>,
    info: KernelInfo,
    address: u64,
    layout: KernelLayout,
    /// The hidden arguments that are neither 0 nor of the grid.
    constants: Vec<(HiddenArg, u64)>,
}

impl Module {
    pub fn code_in<'a>(context: &Context, image: &'a [u8]) -> Result<CodeObject<'a>> {
        let code = gpu_code(image, &context.gpu.info.target)?;
        if let Some(kernel) = code.kernels.iter().find(|kernel| kernel.role != Role::Normal) {
            refuse!(
                Unsupported,
                "the code object has constructors or destructors (`{}`), which the AMD device does not run",
                kernel.name
            );
        }
        Ok(code)
    }

    pub fn load(context: &Arc<Context>, image: &[u8]) -> Result<Arc<Self>> {
        let code = Self::code_in(context, image)?;
        Ok(Arc::new(Self {
            context: Arc::clone(context),
            executable: Executable::load(context.gpu, &code)?,
            has_hostcalls: code.has_symbol_with("__ockl_hostcall"),
            has_our_barrier: code.has_symbol_with(grid_barrier::MARKER),
            has_rocms_barrier: code.has_symbol_with("__ockl_grid_sync"),
            kernels: code.kernels.into_iter().map(|kernel| (kernel.name.clone(), kernel)).collect(),
            named: Mutex::default(),
        }))
    }

    /// The service that `kernel` needs and the device lacks, if there is one.
    fn missing_service(&self, kernel: &KernelInfo) -> Option<String> {
        let has_atomics = self.context.gpu.has_atomics;
        let hidden = kernel.hidden.iter().find_map(|arg| match arg.kind {
            Hidden::HostcallBuffer
                if !has_atomics && (self.has_hostcalls || !lists_all(kernel)) =>
            {
                Some("PCIe atomics, for the calls to the host of printf, assert or malloc".into())
            }
            Hidden::PrintfBuffer => Some("the buffer of -mprintf-kind=buffered".into()),
            Hidden::Unknown(_) => Some(format!("the argument {}", arg.kind)),
            _ => None,
        });
        hidden.or_else(|| {
            kernel.args.iter().find_map(|arg| match &arg.kind {
                ArgKind::Value | ArgKind::GlobalBuffer => None,
                ArgKind::DynamicShared => Some("an argument of kind dynamic_shared_pointer".into()),
                ArgKind::Other(kind) => Some(format!("an argument of kind {kind}")),
            })
        })
    }
}

fn takes(kernel: &KernelInfo, kind: Hidden) -> Option<&HiddenArg> {
    kernel.hidden.iter().find(|arg| arg.kind == kind)
}

/// Without optimisation the compiler lists every service, whatever the kernel uses.
fn lists_all(kernel: &KernelInfo) -> bool {
    [Hidden::MultigridSyncArg, Hidden::DefaultQueue, Hidden::CompletionAction]
        .into_iter()
        .all(|kind| takes(kernel, kind).is_some())
}

impl LoadedCode for Module {
    fn kernel(self: Arc<Self>, name: &str) -> Result<Arc<dyn NativeKernel>> {
        let Some(info) = self.kernels.get(name).cloned() else {
            refuse!(NotFound, "the module has no kernel `{name}`");
        };
        if let Some(service) = self.missing_service(&info) {
            refuse!(Unsupported, "kernel `{name}` needs {service}, which the AMD device lacks");
        }
        let (bytes, align) = (info.kernarg_size as usize, info.kernarg_align as usize);
        if bytes > 2 * MAX_ARGUMENT_BYTES || align > kernargs::ALIGN {
            refuse!(
                LimitExceeded,
                "kernel `{name}` takes {bytes} bytes of arguments at a multiple of {align}, and at most \
                 {MAX_ARGUMENT_BYTES} fit, at a multiple of {}",
                kernargs::ALIGN
            );
        }
        let [queue, private_base, shared_base] = self.context.queue_arguments;
        let mut constants = Vec::new();
        for arg in &info.hidden {
            let value = match arg.kind {
                Hidden::Heap => self.context.heap.address()?,
                Hidden::HostcallBuffer if self.context.gpu.has_atomics => {
                    self.context.host_calls.address()?
                }
                Hidden::QueuePtr => queue,
                Hidden::PrivateBase => private_base,
                Hidden::SharedBase => shared_base,
                _ => continue,
            };
            constants.push((arg.clone(), value));
        }
        let pointers = info.args.iter().filter(|arg| arg.kind == ArgKind::GlobalBuffer);
        let layout = KernelLayout {
            params: info
                .args
                .iter()
                .map(|arg| arg.offset as usize..(arg.offset + arg.size) as usize)
                .collect(),
            pointers: pointers.map(|arg| arg.offset as usize).collect(),
            kernarg_bytes: bytes,
            shared_bytes: info.group_segment_size,
            private_bytes: info.private_segment_size,
            max_group_items: info.max_workgroup_size,
            needs_whole_groups: info.needs_whole_groups,
            registers: Some(occupancy::registers(&self.context.gpu.info.target, &info)),
        };
        let address = self.executable.kernel(&info.symbol)?;
        self.context.names.add(address, name, &info);
        lock(&self.named).insert(address);
        Ok(Arc::new(Kernel { module: self, info, address, layout, constants }))
    }

    fn variable(&self, name: &str) -> Result<Range<usize>> {
        self.executable.variable(name)
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        if self.context.gpu.may_free() {
            self.context.names.remove(lock(&self.named).drain());
        }
    }
}

impl NativeKernel for Kernel {
    fn name(&self) -> &str {
        &self.info.name
    }

    fn address(&self) -> u64 {
        self.address
    }

    fn layout(&self) -> &KernelLayout {
        &self.layout
    }

    fn prepare_to_cooperate(&self, extent: Extent) -> Result<()> {
        let (module, gpu) = (&self.module, self.module.context.gpu);
        let items = shrunk(extent.group, extent.items).map(u32::from).iter().product();
        let per_unit =
            self.layout.resident_groups(&gpu.properties, items, extent.shared_bytes as usize);
        let (groups, most) = (group_count(extent), per_unit * gpu.properties.compute_units as u32);
        if groups > most {
            refuse!(
                LimitExceeded,
                "a cooperative grid has {groups} workgroups, and the GPU holds {most}"
            );
        }
        let may_sync = module.has_rocms_barrier
            || takes(&self.info, Hidden::MultigridSyncArg).is_some() && !lists_all(&self.info);
        if may_sync
            && !module.has_our_barrier
            && grid_barrier::rocm_uses_wave_sync(&gpu.info.target)
        {
            refuse!(
                Unsupported,
                "with AMD's headers, its grid's barrier needs the GPU's global wave sync, which the AMD \
                 device lacks. Compile it with aqlgraph-hipcc and its headers"
            );
        }
        module.context.grid_barriers.prepare(groups)
    }

    fn cooperates_alone(&self) -> bool {
        true
    }

    fn write_hidden(&self, block: &mut [u8], extent: Extent) {
        let extent = Extent { group: shrunk(extent.group, extent.items), ..extent };
        self.info.write_geometry(block, extent, DIMENSIONS, extent.shared_bytes);
        self.constants.iter().for_each(|(arg, value)| arg.write(block, *value));
        if extent.is_cooperative
            && let Some(arg) = takes(&self.info, Hidden::MultigridSyncArg)
        {
            arg.write(block, self.module.context.grid_barriers.address(group_count(extent)));
        }
    }

    fn adapt(&self, packet: Packet) -> Packet {
        let (context, mut dispatch) = (&self.module.context, packet.dispatch());
        dispatch.dimensions = DIMENSIONS;
        dispatch.workgroup = shrunk(dispatch.workgroup, dispatch.grid);
        if self.info.dynamic_stack {
            dispatch.private_bytes = dispatch.private_bytes.max(context.stack.bytes());
        }
        context.fences.apply(Packet::new(Body::KernelDispatch(dispatch), Scope::Agent))
    }
}

fn group_count(extent: Extent) -> u32 {
    let along = |axis: usize| extent.items[axis].div_ceil(extent.group[axis].into());
    (0..3).map(along).fold(1, u32::saturating_mul)
}

/// A workgroup that is no larger than its grid. Otherwise the kernel would count 0 whole ones.
fn shrunk(group: [u16; 3], items: [u32; 3]) -> [u16; 3] {
    std::array::from_fn(|axis| u32::from(group[axis]).min(items[axis]) as u16)
}
