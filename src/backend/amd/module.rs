//! A user's code object and its kernels: their layouts, their hidden arguments, and what is refused.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use hashbrown::HashMap;

use super::executable::Executable;
use super::gpu::Gpu;
use super::heap::Heap;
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
            kernels: code.kernels.into_iter().map(|kernel| (kernel.name.clone(), kernel)).collect(),
            named: Mutex::default(),
        }))
    }

    /// The service that `kernel` needs and the device lacks, if there is one.
    fn missing_service(&self, kernel: &KernelInfo) -> Option<String> {
        let takes = |kind| kernel.hidden.iter().any(|arg| arg.kind == kind);
        // Without optimisation the compiler lists every service, whatever the kernel uses.
        let lists_all = [Hidden::MultigridSyncArg, Hidden::DefaultQueue, Hidden::CompletionAction]
            .into_iter()
            .all(takes);
        let hidden = kernel.hidden.iter().find_map(|arg| match arg.kind {
            Hidden::HostcallBuffer if self.has_hostcalls || !lists_all => {
                Some(format!("calls to the host, as printf, assert and malloc make ({})", arg.kind))
            }
            Hidden::PrintfBuffer => Some(format!("a buffer for printf ({})", arg.kind)),
            Hidden::MultigridSyncArg if !lists_all => {
                Some(format!("a cooperative launch ({})", arg.kind))
            }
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
        self.context.names.add(address, name);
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

    fn write_hidden(&self, block: &mut [u8], extent: Extent) {
        let extent = Extent { group: shrunk(extent.group, extent.items), ..extent };
        self.info.write_geometry(block, extent, DIMENSIONS, extent.shared_bytes);
        self.constants.iter().for_each(|(arg, value)| arg.write(block, *value));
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

/// A workgroup that is no larger than its grid. Otherwise the kernel would count 0 whole ones.
fn shrunk(group: [u16; 3], items: [u32; 3]) -> [u16; 3] {
    std::array::from_fn(|axis| u32::from(group[axis]).min(items[axis]) as u16)
}
