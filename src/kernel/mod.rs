//! Rust functions and compiled code as kernels. A kernel's signature declares what it reads and writes.

mod bound;
mod function;
mod module;
mod native;
mod param;
mod shared;
mod signature;
mod task_result;
mod tile;
mod window;

pub(crate) use bound::{Access, Bound};
pub(crate) use function::Function;
pub use function::Kernel;
pub use module::Module;
pub(crate) use native::Native;
pub use param::{BufferArg, Param, Value};
pub use shared::{Number, Shared};
pub use signature::{KernelFn, ParamAt, Signature, TaskFn};
pub use task_result::TaskResult;
pub use tile::{Tile, TileMut};
pub use window::Window;

/// What the public traits need, and users can neither name nor implement.
mod sealed {
    use crate::error::Cause;
    use crate::grid::Workgroup;

    pub trait Sealed {}

    /// Finds a kernel's parameters whatever their types, so that an error can name a wrong one.
    #[diagnostic::on_unimplemented(
        message = "`{Self}` cannot be a kernel",
        note = "a kernel is a `Fn` that takes `&Workgroup` and up to 16 parameters; a closure must spell out their types"
    )]
    pub trait TakesGroup<S> {}

    /// Like [`TakesGroup`], for a task or a host function.
    #[diagnostic::on_unimplemented(
        message = "`{Self}` cannot be a task or a host function",
        note = "it must be a `FnMut` of up to 16 parameters; a closure must spell out their types"
    )]
    pub trait Takes<S> {}

    pub trait CallKernel<S>: Send + Sync + 'static {
        /// # Safety
        /// `args` were bound for `S`, and no other call has the same workgroup.
        unsafe fn call(&self, group: &Workgroup, args: *const u8) -> Result<(), Cause>;
    }

    pub trait CallTask<S, R>: Send + 'static {
        /// # Safety
        /// `args` were bound for `S`.
        unsafe fn call(&mut self, args: *const u8) -> R;
    }
}
