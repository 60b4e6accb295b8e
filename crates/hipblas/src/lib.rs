//! hipBLAS's C ABI for the CPU device, over `ndarray`. `include/hipblas/hipblas.h` declares it.
//!
//! A call checks its arguments and launches a kernel, so it is ordered, captured, profiled and shared
//! among the workers as any other is. As in any BLAS, the caller answers for every pointer: it leads
//! to as many elements as the sizes say, until the kernel has run, and outputs overlap no input.

#![allow(non_snake_case)]

mod api;
mod gemm;
mod handle;
mod hip;
mod kernel;
mod matrix_vector;
mod operand;
mod transfer;
mod triangular;
mod vector;

/// `hipblasStatus_t`, but for success.
#[derive(Clone, Copy)]
enum Error {
    NotInitialized = 1,
    InvalidValue = 3,
    Mapping = 4,
    ExecutionFailed = 5,
    NotSupported = 7,
    ArchMismatch = 8,
    HandleIsNull = 9,
    InvalidEnum = 10,
}

type Result<T = ()> = std::result::Result<T, Error>;

fn status(result: Result) -> u32 {
    result.map_or_else(|error| error as u32, |()| 0)
}

fn require(holds: bool) -> Result {
    holds.then_some(()).ok_or(Error::InvalidValue)
}
