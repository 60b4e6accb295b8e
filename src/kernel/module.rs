//! Code objects, and the declaration of their kernels.

use std::any::TypeId;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::native::{Declared, Native};
use super::{Function, Kernel, Signature};
use crate::backend::LoadedCode;
use crate::device::Device;
use crate::error::{Result, refuse};
use crate::grid::Grid;
use crate::limits::MAX_ARGUMENT_BYTES;

/// Compiled kernels, loaded on a device. They stay loaded while any node or launch uses them.
///
/// ```no_run
/// # use aqlgraph::{Device, Grid};
/// # let device = Device::cpu()?;
/// let image = std::fs::read("saxpy.hsaco")?; // From `aqlgraph-hipcc --genco`.
/// // SAFETY: the file is ours. saxpy(float a, const float *x, float *y, unsigned n) reads
/// // x[0..n], and writes each of y[0..n] from one work-item of a 1-D grid.
/// let saxpy = unsafe {
///     device.load(&image)?.kernel::<(f32, &[f32], &mut [f32], u32)>("saxpy", |grid, (_, x, y, n)| {
///         grid.item_count()[1..] == [1, 1] && n as usize <= x.len.min(y.len)
///     })?
/// };
/// let (x, y) = (device.upload(&[1.0; 1000])?, device.zeros(1000)?);
/// device.stream()?.kernel(&saxpy, Grid::groups(4, 256), (2.0, &x, y.whole(), 1000))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Module {
    code: Arc<dyn LoadedCode>,
    device: Device,
}

impl Device {
    /// Loads the code for this device from a clang offload bundle, or from a bare code object.
    ///
    /// # Safety
    /// On the CPU device the code is a shared object, and loading it runs its initialisers. So it
    /// must be as trustworthy as the program itself.
    pub unsafe fn load(&self, image: &[u8]) -> Result<Module> {
        self.0.check_process()?;
        Ok(Module { code: self.0.backend.load(image)?, device: self.clone() })
    }
}

impl Module {
    /// Declares the kernel whose symbol is `name`, with the signature `S`.
    ///
    /// A slice or a [`Shared`](crate::Shared) stands for one pointer, and `&mut [T]` takes
    /// [`whole`](crate::Buffer::whole) over any grid. The sizes of the parameters are compared with
    /// the kernel's own. `check` runs whenever a node takes the kernel or changes; if it returns
    /// false, that is refused.
    ///
    /// # Safety
    /// For all that `check` accepts, the kernel touches no memory but its own and its buffers, and
    /// writes none that it takes as `&[T]`.
    pub unsafe fn kernel<S: Signature>(
        &self,
        name: &str,
        check: impl Fn(Grid, S::Summary) -> bool + Send + Sync + 'static,
    ) -> Result<Kernel<S>> {
        let declared = Declared {
            signature: TypeId::of::<S>(),
            offsets: S::LAYOUT.offsets[..S::NATIVE_SIZES.len()].to_vec(),
            check: Box::new(move |grid, args| check(grid, S::summarize(args))),
        };
        let native = Native { declared: Some(declared), ..self.native(name)? };
        let sizes: Vec<usize> = native.kernel.layout().params.iter().map(Range::len).collect();
        if sizes != S::NATIVE_SIZES {
            refuse!(
                InvalidArgument,
                "kernel `{name}` takes arguments of {sizes:?} bytes, but is declared with {:?}",
                S::NATIVE_SIZES
            );
        }
        Ok(Kernel::new(Function::Native(Arc::new(native))))
    }

    pub(crate) fn native(&self, name: &str) -> Result<Native> {
        self.device.0.check_process()?;
        let kernel = Arc::clone(&self.code).kernel(name)?;
        self.device.0.schedule_setup();
        let (layout, shared) = (kernel.layout(), self.device.0.backend.properties().shared_bytes);
        if layout.explicit_bytes() > MAX_ARGUMENT_BYTES {
            refuse!(
                LimitExceeded,
                "kernel `{name}` takes {} bytes of arguments, and at most {MAX_ARGUMENT_BYTES} fit",
                layout.explicit_bytes()
            );
        }
        let Some(spare_shared_bytes) = shared.checked_sub(layout.shared_bytes) else {
            refuse!(
                LimitExceeded,
                "kernel `{name}` has {} bytes of shared memory, and at most {shared} fit",
                layout.shared_bytes
            );
        };
        Ok(Native { kernel, device: self.device.0.id, spare_shared_bytes, declared: None })
    }

    pub(crate) fn variable(&self, name: &str) -> Result<Range<usize>> {
        self.code.variable(name)
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").finish_non_exhaustive()
    }
}
