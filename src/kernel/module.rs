//! Code objects, and the declaration of their kernels.

use std::any::TypeId;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::native::{Declared, Native};
use super::{Function, Kernel, Signature};
use crate::backend::LoadedCode;
#[cfg(feature = "modules")]
use crate::code_object::compressed::decompressed;
use crate::device::Device;
use crate::error::{Result, refuse};
use crate::grid::Grid;
use crate::limits::MAX_ARGUMENT_BYTES;
use crate::sync::lock;

/// Compiled kernels for one device. They stay loaded while any node or launch uses them.
///
/// ```no_run
/// # use aqlgraph::{Device, Grid};
/// # let device = Device::cpu()?;
/// let module = device.load(&std::fs::read("saxpy.co")?)?; // From `aqlgraph-hipcc --genco`.
/// // SAFETY: the file is ours. saxpy(float a, const float *x, float *y, unsigned n) reads
/// // x[0..n], and writes each of y[0..n] from one work-item of a 1-D grid.
/// let saxpy = unsafe {
///     module.kernel::<(f32, &[f32], &mut [f32], u32)>("saxpy", |grid, (_, x, y, n)| {
///         grid.item_count()[1..] == [1, 1] && n as usize <= x.len.min(y.len)
///     })?
/// };
/// let (x, y) = (device.upload(&[1.0; 1000])?, device.zeros(1000)?);
/// device.stream()?.kernel(&saxpy, Grid::groups(4, 256), (2.0, &x, y.whole(), 1000))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Module {
    code: Arc<Mutex<Stage>>,
    device: Device,
}

/// Loading runs a shared object's initialisers, so it waits until the caller vouches for the code.
enum Stage {
    Checked(Arc<[u8]>),
    Loaded(Arc<dyn LoadedCode>),
}

/// Without the feature, the back end refuses every image.
#[cfg(not(feature = "modules"))]
fn decompressed(image: &[u8]) -> Result<std::borrow::Cow<'_, [u8]>> {
    Ok(image.into())
}

impl Device {
    /// Takes the code for this device from a clang offload bundle, compressed or not, or from a bare
    /// code object. None of it runs, or reaches the system's loader, before the first
    /// [`Module::kernel`].
    ///
    /// # Errors
    /// [`InvalidCode`](crate::ErrorKind::InvalidCode) if `image` is malformed, and
    /// [`NotFound`](crate::ErrorKind::NotFound) if it has no code for this device.
    pub fn load(&self, image: &[u8]) -> Result<Module> {
        self.0.check_process()?;
        let image = decompressed(image)?;
        self.0.backend.check_image(&image)?;
        Ok(Module::new(self, Stage::Checked(image.into())))
    }
}

impl Module {
    fn new(device: &Device, stage: Stage) -> Self {
        Self { code: Arc::new(Mutex::new(stage)), device: device.clone() }
    }

    /// # Safety
    /// The image is as trustworthy as the program itself.
    pub(crate) unsafe fn load_now(device: &Device, image: &[u8]) -> Result<Self> {
        device.0.check_process()?;
        Ok(Self::new(device, Stage::Loaded(device.0.backend.load(&decompressed(image)?)?)))
    }

    /// Declares the kernel whose symbol is `name`, with the signature `S`.
    ///
    /// A slice or a [`Shared`](crate::Shared) stands for one pointer, to the start of the buffer.
    /// So `&mut [T]` takes [`whole`](crate::Buffer::whole) over any grid, and a cut into chunks is
    /// ignored. It cannot take tiles. `check` runs whenever a node takes the kernel or changes; if it returns false, that
    /// is refused.
    ///
    /// # Errors
    /// [`NotFound`](crate::ErrorKind::NotFound) if there is no such kernel, and
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if its parameters differ from `S` in
    /// number or size. A module's first declaration also reports why it cannot be loaded.
    ///
    /// # Safety
    /// - The module is as trustworthy as the program itself, since loading it may run its code.
    /// - For every grid and all arguments that `check` accepts, and whatever the buffers hold, the
    ///   kernel has no undefined behaviour. A buffer is aligned only for its element type.
    /// - It touches only its buffers, its shared and private memory, and the module's variables
    ///   and heap. It writes no buffer that it takes as `&[T]`, and keeps no pointer to one.
    /// - Only buffers order nodes, so it may run beside any kernel of the module, itself included.
    ///   Their use of the module's variables must be free of data races even then.
    pub unsafe fn kernel<S: Signature>(
        &self,
        name: &str,
        check: impl Fn(Grid, S::Summary) -> bool + Send + Sync + 'static,
    ) -> Result<Kernel<S>> {
        self.device.0.check_process()?;
        let Some(declared_sizes) = S::NATIVE_SIZES.iter().copied().collect::<Option<Vec<_>>>()
        else {
            refuse!(
                InvalidArgument,
                "kernel `{name}` is compiled, so it takes slices and not tiles"
            );
        };
        self.load()?;
        let declared = Declared {
            signature: TypeId::of::<S>(),
            offsets: S::LAYOUT.offsets[..S::NATIVE_SIZES.len()].to_vec(),
            check: Box::new(move |grid, args| check(grid, S::summarize(args))),
        };
        let native = Native { declared: Some(declared), ..self.native(name)? };
        let sizes: Vec<usize> = native.kernel.layout().params.iter().map(Range::len).collect();
        if sizes != declared_sizes {
            refuse!(
                InvalidArgument,
                "kernel `{name}` takes arguments of {sizes:?} bytes, but is declared with \
                 {declared_sizes:?}"
            );
        }
        Ok(Kernel::new(Function::Native(Arc::new(native))))
    }

    /// Loads with no lock held, since the loader's own may belong to a thread that needs this module.
    /// If two threads load at once, the first to finish is kept.
    fn load(&self) -> Result<()> {
        let image = match &*lock(&self.code) {
            Stage::Checked(image) => Arc::clone(image),
            Stage::Loaded(_) => return Ok(()),
        };
        let code = self.device.0.backend.load(&image)?;
        let mut stage = lock(&self.code);
        if let Stage::Checked(_) = *stage {
            *stage = Stage::Loaded(Arc::clone(&code));
        }
        Ok(())
    }

    fn loaded(&self) -> Result<Arc<dyn LoadedCode>> {
        self.device.0.check_process()?;
        match &*lock(&self.code) {
            Stage::Loaded(code) => Ok(Arc::clone(code)),
            Stage::Checked(_) => refuse!(NotReady, "the module is not loaded yet"),
        }
    }

    pub(crate) fn native(&self, name: &str) -> Result<Native> {
        let kernel = self.loaded()?.kernel(name)?;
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
        self.loaded()?.variable(name)
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").finish_non_exhaustive()
    }
}
