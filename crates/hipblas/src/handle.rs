//! A handle: the stream that calls go to, and where their scalars are.

use std::ffi::c_char;

use crate::hip::{Opaque, check, hip};
use crate::kernel::{Kernel, Kernels};
use crate::operand::{Scalar, Stored};
use crate::{Error, Result, require, status};

const ON_DEVICE: u32 = 1;

pub struct Handle {
    kernels: Kernels,
    stream: Opaque,
    pointer_mode: u32,
    /// These two permit shortcuts, of which none is taken.
    math_mode: u32,
    atomics_mode: u32,
}

impl Handle {
    pub fn launch(
        &self,
        kernel: Kernel,
        blocks: usize,
        work: impl Fn(usize) + Copy + 'static,
    ) -> Result {
        self.kernels.launch(kernel, self.stream, blocks, work)
    }

    pub fn scalar<T: Stored>(&self, place: *const T) -> Result<Scalar<T>> {
        require(!place.is_null())?;
        let scalar = Scalar::At(place);
        Ok(if self.pointer_mode == ON_DEVICE { scalar } else { Scalar::Value(scalar.get()) })
    }

    /// Stores what `compute` gives in `result`. The call waits for one that is the host's.
    pub fn reduce<T: 'static>(
        &self,
        result: *mut T,
        compute: impl Fn() -> T + Copy + 'static,
    ) -> Result {
        require(!result.is_null())?;
        // SAFETY: the caller gave it as the place for the result.
        let work = move |_| unsafe { result.write(compute()) };
        if self.pointer_mode == ON_DEVICE {
            return self.launch(Kernel::Vector, 1, work);
        }
        let (hip, mut capture) = (hip()?, 0);
        // SAFETY: HIP checks the stream's handle.
        let code = unsafe { (hip.hipStreamIsCapturing)(self.stream, &mut capture) };
        check(code | capture, Error::NotSupported)?;
        self.launch(Kernel::Vector, 1, work)?;
        // SAFETY: HIP checks the stream's handle.
        check(unsafe { (hip.hipStreamSynchronize)(self.stream) }, Error::ExecutionFailed)
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipblasCreate(place: Option<&mut *mut Handle>) -> u32 {
    status(place.ok_or(Error::HandleIsNull).and_then(|place| {
        let kernels = Kernels::of_current_device()?;
        let handle = Handle { kernels, stream: 0, pointer_mode: 0, math_mode: 0, atomics_mode: 1 };
        *place = Box::into_raw(Box::new(handle));
        Ok(())
    }))
}

#[unsafe(no_mangle)]
extern "C" fn hipblasDestroy(handle: Option<Box<Handle>>) -> u32 {
    status(handle.map(drop).ok_or(Error::NotInitialized))
}

macro_rules! settings {
    ($($set:ident, $get:ident: $field:ident: $type:ty, $values:expr;)+) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $set(handle: Option<&mut Handle>, value: $type) -> u32 {
            status(handle.ok_or(Error::NotInitialized).and_then(|handle| {
                $values.contains(&value).then(|| handle.$field = value).ok_or(Error::InvalidEnum)
            }))
        }

        #[unsafe(no_mangle)]
        extern "C" fn $get(handle: Option<&Handle>, place: Option<&mut $type>) -> u32 {
            status(handle.ok_or(Error::NotInitialized).and_then(|handle| {
                place.map(|place| *place = handle.$field).ok_or(Error::InvalidValue)
            }))
        }
    )+};
}

settings! {
    hipblasSetStream, hipblasGetStream: stream: Opaque, 0..;
    hipblasSetPointerMode, hipblasGetPointerMode: pointer_mode: u32, 0..=1;
    hipblasSetMathMode, hipblasGetMathMode: math_mode: u32, 0..=5;
    hipblasSetAtomicsMode, hipblasGetAtomicsMode: atomics_mode: u32, 0..=1;
}

#[unsafe(no_mangle)]
extern "C" fn hipblasStatusToString(status: u32) -> *const c_char {
    let names = [
        c"HIPBLAS_STATUS_SUCCESS",
        c"HIPBLAS_STATUS_NOT_INITIALIZED",
        c"HIPBLAS_STATUS_ALLOC_FAILED",
        c"HIPBLAS_STATUS_INVALID_VALUE",
        c"HIPBLAS_STATUS_MAPPING_ERROR",
        c"HIPBLAS_STATUS_EXECUTION_FAILED",
        c"HIPBLAS_STATUS_INTERNAL_ERROR",
        c"HIPBLAS_STATUS_NOT_SUPPORTED",
        c"HIPBLAS_STATUS_ARCH_MISMATCH",
        c"HIPBLAS_STATUS_HANDLE_IS_NULLPTR",
        c"HIPBLAS_STATUS_INVALID_ENUM",
    ];
    names.get(status as usize).unwrap_or(&c"HIPBLAS_STATUS_UNKNOWN").as_ptr()
}
