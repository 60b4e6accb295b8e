//! Rust functions and compiled code as kernels. A kernel's signature declares what it reads and writes.

mod bound;
mod function;
mod module;
mod native;
mod param;
mod shared;
mod signature;
mod task_result;

pub(crate) use bound::{Access, Bound};
pub(crate) use function::Function;
pub use function::Kernel;
pub use module::Module;
pub(crate) use native::Native;
pub use param::{BufferArg, Param, Value};
pub use shared::{Number, Shared};
pub use signature::{KernelFn, ParamAt, Signature, TaskFn};
pub use task_result::TaskResult;

/// What the public traits need, and users can neither name nor implement.
mod sealed {
    use crate::grid::Workgroup;

    pub trait Sealed {}

    pub trait CallKernel<S>: Send + Sync + 'static {
        /// # Safety
        /// `args` were bound for `S`, and no other call has the same workgroup.
        unsafe fn call(&self, group: &Workgroup, args: *const u8);
    }

    pub trait CallTask<S, R>: Send + 'static {
        /// # Safety
        /// `args` were bound for `S`.
        unsafe fn call(&mut self, args: *const u8) -> R;
    }
}
