//! Wraps a Rust function in a descriptor that a dispatch packet can name.

use std::any::TypeId;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use super::sealed::{CallKernel, CallTask};
use super::{Access, Bound, KernelFn, Native, Signature, TaskFn, TaskResult};
use crate::aql::Packet;
use crate::command_buffer::{Code, Failure, Verdict};
use crate::device::Device;
use crate::error::{Result, refuse};
use crate::grid::{Extent, Workgroup};
use crate::memory::{Allocation, Backing};
use crate::sync::lock;

/// Begins with its descriptor, so that the entries can find the closure from that.
#[repr(C)]
pub(crate) struct Described<F: ?Sized> {
    code: Code,
    signature: TypeId,
    device: u64,
    /// Stands for a `FnMut`'s state, which is claimed like a written buffer.
    state: Option<Arc<Allocation>>,
    closure: F,
}

/// A kernel, task or host function, whatever its signature.
#[derive(Clone)]
pub(crate) enum Function {
    Rust(Arc<Described<dyn Send + Sync>>),
    Native(Arc<Native>),
}

/// A named function that nodes can run over a grid. `S` is the tuple of its parameters.
///
/// To keep one in a struct, spell its signature with `'static` lifetimes:
///
/// ```
/// # use aqlgraph::{Device, Kernel, Workgroup};
/// type Scale = (f32, &'static mut [f32]);
/// struct Solver {
///     scale: Kernel<Scale>,
/// }
/// fn scale(_: &Workgroup, by: f32, x: &mut [f32]) {
///     x.iter_mut().for_each(|x| *x *= by);
/// }
/// let solver = Solver { scale: Device::cpu()?.kernel("scale", scale)? };
/// assert_eq!(solver.scale.name(), "scale");
/// # Ok::<(), aqlgraph::Error>(())
/// ```
///
/// The signature cannot be changed by subtyping:
///
/// ```compile_fail
/// fn shorten<'a>(kernel: aqlgraph::Kernel<(&'static [f32],)>) -> aqlgraph::Kernel<(&'a [f32],)> {
///     kernel
/// }
/// ```
pub struct Kernel<S> {
    pub(crate) function: Function,
    signature: PhantomData<fn(S) -> S>,
}

impl Device {
    /// Makes `function` a kernel, which is called once for each workgroup of a node's grid.
    /// [`Param`](crate::Param) lists what it may take. It returns `()`, or a `Result<(), E>` whose
    /// error fails the launch. Errors and profiles call it `name`.
    pub fn kernel<S: Signature, F: KernelFn<S>>(
        &self,
        name: &str,
        function: F,
    ) -> Result<Kernel<S>> {
        self.0.check_process()?;
        self.check_runs_rust().map_err(|error| error.about(format_args!("kernel `{name}`")))?;
        Ok(Kernel::new(Function::over_groups(self, name, function)))
    }

    #[inline]
    pub(crate) fn check_runs_rust(&self) -> Result<()> {
        if self.0.backend.is_hardware() {
            refuse!(
                Unsupported,
                "a GPU cannot run Rust functions. Load a compiled kernel with `Device::load`, or \
                 use a host node"
            );
        }
        Ok(())
    }
}

impl<S> Kernel<S> {
    pub(super) fn new(function: Function) -> Self {
        Self { function, signature: PhantomData }
    }

    /// The name that it was given.
    pub fn name(&self) -> &str {
        self.function.name()
    }
}

impl<S> Clone for Kernel<S> {
    fn clone(&self) -> Self {
        Self::new(self.function.clone())
    }
}

impl<S> fmt::Debug for Kernel<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.name()).finish()
    }
}

impl Function {
    fn new<S: Signature>(
        device: &Device,
        code: Code,
        state: Option<Arc<Allocation>>,
        closure: impl Send + Sync + 'static,
    ) -> Self {
        Self::Rust(Arc::new(Described {
            code: Code { operands: Some((S::LAYOUT.size, S::operands)), ..code },
            signature: TypeId::of::<S>(),
            device: device.0.id,
            state,
            closure,
        }))
    }

    pub fn task<S: Signature, R: TaskResult, F: TaskFn<S, R>>(
        device: &Device,
        name: &str,
        closure: F,
    ) -> Self {
        let code = Code::new(name, run_task::<S, R, F>, run_task_groups::<S, R, F>);
        Self::new::<S>(
            device,
            code,
            Some(Allocation::new(&device.0, Backing::Nothing)),
            Mutex::new(closure),
        )
    }

    /// A host function that takes nothing, and that may run beside itself.
    pub fn stateless(device: &Device, name: &str, call: impl Fn() + Send + Sync + 'static) -> Self {
        Self::over_groups::<(), _>(device, name, move |_: &Workgroup| call())
    }

    fn over_groups<S: Signature, F: KernelFn<S>>(device: &Device, name: &str, function: F) -> Self {
        let code = Code::new(name, run_only_group::<S, F>, run_groups::<S, F>);
        let code = Code { run_repeats: run_repeats::<S, F>, ..code };
        Self::new::<S>(device, code, None, function)
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Rust(described) => &described.code.name,
            Self::Native(native) => native.kernel.name(),
        }
    }

    /// What a dispatch packet holds.
    #[inline]
    pub fn address(&self) -> u64 {
        match self {
            Self::Rust(described) => {
                Arc::as_ptr(described).cast::<Code>().expose_provenance() as u64
            }
            Self::Native(native) => native.kernel.address(),
        }
    }

    /// Whether both are the same code under the same signature.
    #[inline]
    pub fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Rust(a), Self::Rust(b)) => std::ptr::addr_eq(Arc::as_ptr(a), Arc::as_ptr(b)),
            (Self::Native(a), Self::Native(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }

    /// What it needs of private and of shared memory, whatever its grid.
    #[inline]
    pub fn fixed_bytes(&self) -> [u32; 2] {
        match self {
            Self::Rust(_) => [0; 2],
            Self::Native(native) => {
                let layout = native.kernel.layout();
                [layout.private_bytes, layout.shared_bytes]
            }
        }
    }

    #[inline]
    pub fn device_id(&self) -> u64 {
        match self {
            Self::Rust(described) => described.device,
            Self::Native(native) => native.device,
        }
    }

    #[inline]
    pub fn takes<S: Signature>(&self) -> bool {
        let signature = match self {
            Self::Rust(described) => Some(described.signature),
            Self::Native(native) => native.declared.as_ref().map(|declared| declared.signature),
        };
        signature == Some(TypeId::of::<S>())
    }

    /// Checks `bound`, which was made for this function, against `extent`.
    #[inline]
    pub fn check(&self, device: &Device, extent: Extent, bound: &Bound) -> Result<()> {
        match self {
            Self::Rust(_) if extent.shared_bytes > 0 => {
                refuse!(InvalidArgument, "a Rust function has no shared memory")
            }
            Self::Rust(described) => {
                let mut checked = Ok(());
                if let Some((_, operands)) = described.code.operands {
                    operands(&bound.bytes, &mut |param, operand| {
                        if checked.is_ok() {
                            checked = operand.check(param, extent);
                        }
                    });
                }
                checked.and_then(|()| bound.check(&device.0))
            }
            Self::Native(_) if extent.is_empty() => bound.check(&device.0),
            Self::Native(native) => {
                bound.check(&device.0).and_then(|()| native.check(extent, &bound.bytes))
            }
        }
    }

    /// Makes `bound` declare this function's state, and no other function's.
    #[inline]
    pub fn declare_state(&self, bound: &mut Bound) {
        if let Self::Rust(described) = self
            && let Some(state) = &described.state
        {
            bound.accesses.retain(|access| access.param != Access::CLOSURE);
            let allocation = Arc::clone(state);
            bound.accesses.push(Access {
                allocation,
                range: 0..1,
                pitch: 0,
                offset: 0,
                param: Access::CLOSURE,
                writes: true,
            });
        }
    }
}

/// # Safety
/// `code` is the address of a live `Described<F>`.
#[inline(always)]
unsafe fn closure_of<'a, F>(code: *const Code) -> &'a F {
    // SAFETY: the caller's promise.
    unsafe { &(*code.cast::<Described<F>>()).closure }
}

/// # Safety
/// As for `Code`'s entries.
#[inline(always)]
unsafe fn call_once<S, F: CallKernel<S>>(closure: &F, packet: &Packet, args: *const u8) -> Verdict {
    Failure::guard(|| {
        // SAFETY: the caller's promise.
        unsafe { closure.call(&Workgroup::first(Extent::of(packet).grid()), args) }
    })
}

unsafe fn run_only_group<S, F: CallKernel<S>>(
    code: *const Code,
    packet: &Packet,
    args: *const u8,
) -> Verdict {
    // SAFETY: the contract of `Code`'s entries.
    unsafe { call_once::<S, F>(closure_of(code), packet, args) }
}

unsafe fn run_repeats<S, F: CallKernel<S>>(
    code: *const Code,
    packets: &[Packet],
    is_failed: &AtomicBool,
) -> (usize, Verdict) {
    /// As a parameter, the closure is known not to change, so what it holds stays in registers.
    #[inline(never)]
    unsafe fn with<S, F: CallKernel<S>>(
        code: *const Code,
        packets: &[Packet],
        is_failed: &AtomicBool,
        closure: &F,
    ) -> (usize, Verdict) {
        // SAFETY: the contract of `Code`'s entries.
        Code::repeat(code, packets, is_failed, |packet, args| unsafe {
            call_once(closure, packet, args)
        })
    }
    // SAFETY: the same contract.
    unsafe { with::<S, F>(code, packets, is_failed, closure_of(code)) }
}

unsafe fn run_groups<S, F: CallKernel<S>>(
    code: *const Code,
    packet: &Packet,
    groups: Range<u32>,
) -> Verdict {
    Failure::guard(|| {
        let mut group = Workgroup::nth(Extent::of(packet).grid(), groups.start as usize);
        for _ in groups {
            // SAFETY: the contract of `Code`'s entries; the caller gives each workgroup to one call.
            unsafe { closure_of::<F>(code).call(&group, Code::args_of(packet))? };
            group.advance();
        }
        Ok(())
    })
}

unsafe fn run_task<S, R: TaskResult, F: CallTask<S, R>>(
    code: *const Code,
    _: &Packet,
    args: *const u8,
) -> Verdict {
    // SAFETY: the contract of `Code`'s entries. The claim on its state keeps the lock free.
    Failure::guard(|| unsafe { lock(closure_of::<Mutex<F>>(code)).call(args) }.into_result())
}

unsafe fn run_task_groups<S, R: TaskResult, F: CallTask<S, R>>(
    code: *const Code,
    packet: &Packet,
    _: Range<u32>,
) -> Verdict {
    // SAFETY: the same contract, and a task has one workgroup.
    unsafe { run_task::<S, R, F>(code, packet, Code::args_of(packet)) }
}
