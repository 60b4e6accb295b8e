//! Wraps a Rust function in a descriptor that a dispatch packet can name.

use std::any::TypeId;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::sealed::{CallKernel, CallTask};
use super::{Access, Bound, KernelFn, Signature, TaskFn};
use crate::aql::Packet;
use crate::device::Device;
use crate::error::Result;
use crate::grid::{Extent, Workgroup};
use crate::image::{Code, Failure, Verdict};
use crate::memory::{Allocation, Backing};
use crate::sync::lock;

/// Begins with its descriptor, so that the entries can find the closure from that.
#[repr(C)]
struct Described<F: ?Sized> {
    code: Code,
    signature: TypeId,
    device: u64,
    /// Stands for a `FnMut`'s state, which is claimed like a written buffer.
    state: Option<Arc<Allocation>>,
    closure: F,
}

/// A kernel, task or host function, whatever its signature.
#[derive(Clone)]
pub(crate) struct Function(Arc<Described<dyn Send + Sync>>);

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

/// What a task or host function may return: `()`, or a `Result<(), E>` whose error fails the launch.
pub trait TaskResult: outcome::IntoResult + 'static {}

impl<R: outcome::IntoResult + 'static> TaskResult for R {}

mod outcome {
    use crate::error::Cause;

    #[diagnostic::on_unimplemented(
        message = "a task or host function returns `()` or `Result<(), E>`, not `{Self}`"
    )]
    pub trait IntoResult {
        fn into_result(self) -> Result<(), Cause>;
    }

    impl IntoResult for () {
        fn into_result(self) -> Result<(), Cause> {
            Ok(())
        }
    }

    impl<E: Into<Cause>> IntoResult for Result<(), E> {
        fn into_result(self) -> Result<(), Cause> {
            self.map_err(Into::into)
        }
    }

    /// Names `!`, the result of a closure that only panics.
    pub trait Returns {
        type Output;
    }

    impl<R> Returns for fn() -> R {
        type Output = R;
    }

    impl IntoResult for <fn() -> ! as Returns>::Output {
        fn into_result(self) -> Result<(), Cause> {
            self
        }
    }
}

impl Device {
    /// Makes `function` a kernel, which is called once for each workgroup of a node's grid.
    /// [`Param`](crate::Param) lists what it may take. Errors and profiles call it `name`.
    pub fn kernel<S: Signature, F: KernelFn<S>>(
        &self,
        name: &str,
        function: F,
    ) -> Result<Kernel<S>> {
        self.0.check_process()?;
        let code = Code::new(name, run_only_group::<S, F>, run_groups::<S, F>);
        Ok(Kernel {
            function: Function::new::<S>(self, code, None, function),
            signature: PhantomData,
        })
    }
}

impl<S> Kernel<S> {
    /// The name that it was given.
    pub fn name(&self) -> &str {
        self.function.name()
    }
}

impl<S> Clone for Kernel<S> {
    fn clone(&self) -> Self {
        Self { function: self.function.clone(), signature: PhantomData }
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
        Self(Arc::new(Described {
            code,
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

    pub fn name(&self) -> &str {
        &self.0.code.name
    }

    /// What a dispatch packet holds.
    #[inline]
    pub fn address(&self) -> u64 {
        Arc::as_ptr(&self.0).cast::<Code>().expose_provenance() as u64
    }

    #[inline]
    pub fn device_id(&self) -> u64 {
        self.0.device
    }

    #[inline]
    pub fn takes<S: Signature>(&self) -> bool {
        self.0.signature == TypeId::of::<S>()
    }

    /// Makes `bound` declare this function's state, and no other function's.
    #[inline]
    pub fn declare_state(&self, bound: &mut Bound) {
        if let Some(state) = &self.0.state {
            bound.accesses.retain(|access| access.param != Access::CLOSURE);
            let allocation = Arc::clone(state);
            bound.accesses.push(Access {
                allocation,
                range: 0..1,
                chunks: 0,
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

unsafe fn run_only_group<S, F: CallKernel<S>>(
    code: *const Code,
    packet: &Packet,
    args: *const u8,
) -> Verdict {
    Failure::guard(|| {
        // SAFETY: the contract of `Code`'s entries.
        unsafe { closure_of::<F>(code).call(&Workgroup::first(Extent::of(packet).grid()), args) };
        Ok(())
    })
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
            unsafe { closure_of::<F>(code).call(&group, Code::args_of(packet)) };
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
