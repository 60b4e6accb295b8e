//! The routines under their C names, one for each type of element.

use std::ffi::c_void;

use half::f16;

use crate::gemm::Gemm;
use crate::handle::Handle;
use crate::operand::Starts::{self, Listed, Strided};
use crate::operand::Stored;
use crate::{Error, matrix_vector, status, triangular, vector};

/// Exports each name with the handle and the parameters, in which `T` is the name's type. They go to
/// the function as they are.
macro_rules! routines {
    ($($($name:ident: $type:tt),+ = $parameters:tt => $function:expr;)+) => {
        $($(routines!(@one $name $type, $parameters $function);)+)+
    };
    (@one $name:ident $type:tt, [$($($parameter:ident)+: $kind:ty),+ $(,)?] $function:expr) => {
        const _: () = {
            #[allow(dead_code, reason = "a routine for mixed types names none")]
            type T = $type;
            #[unsafe(no_mangle)]
            extern "C" fn $name(handle: Option<&Handle>, $($($parameter: $kind),+),+) -> u32 {
                let handle = handle.ok_or(Error::NotInitialized);
                status(handle.and_then(|handle| $function(handle, $($($parameter),+),+)))
            }
        };
    };
}

type Any = *mut c_void;
type List = *const Any;

routines! {
    hipblasSaxpy: f32, hipblasDaxpy: f64 = [n: i32, alpha x: *mut T, incx: i32, y: *mut T, incy: i32]
        => vector::axpy;
    hipblasSscal: f32, hipblasDscal: f64 = [n: i32, alpha x: *mut T, incx: i32] => vector::scal;
    hipblasScopy: f32, hipblasDcopy: f64 = [n: i32, x: *mut T, incx: i32, y: *mut T, incy: i32]
        => vector::copy;
    hipblasSswap: f32, hipblasDswap: f64 = [n: i32, x: *mut T, incx: i32, y: *mut T, incy: i32]
        => vector::swap;
    hipblasSdot: f32, hipblasDdot: f64 =
        [n: i32, x: *mut T, incx: i32, y: *mut T, incy: i32, result: *mut T] => vector::dot;
    hipblasSnrm2: f32, hipblasDnrm2: f64 = [n: i32, x: *mut T, incx: i32, result: *mut T]
        => vector::nrm2;
    hipblasSasum: f32, hipblasDasum: f64 = [n: i32, x: *mut T, incx: i32, result: *mut T]
        => vector::asum;
    hipblasIsamax: f32, hipblasIdamax: f64 = [n: i32, x: *mut T, incx: i32, result: *mut i32]
        => vector::amax;
    hipblasIsamin: f32, hipblasIdamin: f64 = [n: i32, x: *mut T, incx: i32, result: *mut i32]
        => vector::amin;

    hipblasSgemv: f32, hipblasDgemv: f64 = [operation: u32, m n: i32, alpha a: *mut T, lda: i32,
        x: *mut T, incx: i32, beta y: *mut T, incy: i32] => matrix_vector::gemv;
    hipblasSsymv: f32, hipblasDsymv: f64 = [fill: u32, n: i32, alpha a: *mut T, lda: i32,
        x: *mut T, incx: i32, beta y: *mut T, incy: i32] => matrix_vector::symv;
    hipblasSger: f32, hipblasDger: f64 = [m n: i32, alpha x: *mut T, incx: i32, y: *mut T, incy: i32,
        a: *mut T, lda: i32] => matrix_vector::ger;
    hipblasStrsv: f32, hipblasDtrsv: f64 = [fill operation diagonal: u32, n: i32, a: *mut T, lda: i32,
        x: *mut T, incx: i32] => triangular::trsv;
}

/// As `routines`, with a body that names the handle and the parameters.
macro_rules! matrix_routines {
    ($($($name:ident: $type:tt),+ |$handle:ident| $parameters:tt $body:block)+) => {
        $($(matrix_routines!(@one $name $type, $handle $parameters $body);)+)+
    };
    (@one $name:ident $type:tt, $handle:ident [$($($parameter:ident)+: $kind:ty),+] $body:block) => {
        routines!($name: $type = [$($($parameter)+: $kind),+]
            => |$handle, $($($parameter: $kind),+),+| $body;);
    };
}

fn gemm(
    operations: [u32; 2],
    [m, n, k, count]: [i32; 4],
    factors: [Any; 2],
    matrices: [(Starts<c_void>, i32); 3],
) -> Gemm {
    let factors = factors.map(Any::cast_const);
    Gemm { operations, sizes: [m, n, k], factors, matrices, count }
}

impl Gemm {
    fn run_as<T: Stored>(self, handle: &Handle) -> crate::Result {
        self.run::<T, T, T, T::Real>(handle)
    }
}

matrix_routines! {
    hipblasHgemm: f16, hipblasSgemm: f32, hipblasDgemm: f64 |handle| [opa opb: u32, m n k: i32,
        alpha a: Any, lda: i32, b: Any, ldb: i32, beta c: Any, ldc: i32] {
        let matrices = [(Starts::one(a), lda), (Starts::one(b), ldb), (Starts::one(c), ldc)];
        gemm([opa, opb], [m, n, k, 1], [alpha, beta], matrices).run_as::<T>(handle)
    }
    hipblasHgemmBatched: f16, hipblasSgemmBatched: f32, hipblasDgemmBatched: f64 |handle| [
        opa opb: u32, m n k: i32, alpha: Any, a: List, lda: i32, b: List, ldb: i32, beta: Any,
        c: List, ldc count: i32] {
        let matrices = [(Listed(a), lda), (Listed(b), ldb), (Listed(c), ldc)];
        gemm([opa, opb], [m, n, k, count], [alpha, beta], matrices).run_as::<T>(handle)
    }
    hipblasHgemmStridedBatched: f16, hipblasSgemmStridedBatched: f32,
    hipblasDgemmStridedBatched: f64 |handle| [opa opb: u32, m n k: i32, alpha a: Any, lda: i32,
        sa: i64, b: Any, ldb: i32, sb: i64, beta c: Any, ldc: i32, sc: i64, count: i32] {
        let matrices = [(Strided(a, sa), lda), (Strided(b, sb), ldb), (Strided(c, sc), ldc)];
        gemm([opa, opb], [m, n, k, count], [alpha, beta], matrices).run_as::<T>(handle)
    }

    // Their last argument names an algorithm, of which there is one.
    hipblasGemmEx: (), hipblasGemmEx_v2: () |handle| [opa opb: u32, m n k: i32, alpha a: Any,
        ta: u32, lda: i32, b: Any, tb: u32, ldb: i32, beta c: Any, tc: u32, ldc: i32, compute: u32] {
        let matrices = [(Starts::one(a), lda), (Starts::one(b), ldb), (Starts::one(c), ldc)];
        gemm([opa, opb], [m, n, k, 1], [alpha, beta], matrices).run_mixed(handle, [ta, tb, tc], compute)
    }
    hipblasGemmBatchedEx: (), hipblasGemmBatchedEx_v2: () |handle| [opa opb: u32, m n k: i32,
        alpha: Any, a: List, ta: u32, lda: i32, b: List, tb: u32, ldb: i32, beta: Any, c: List,
        tc: u32, ldc count: i32, compute: u32] {
        let matrices = [(Listed(a), lda), (Listed(b), ldb), (Listed(c), ldc)];
        let gemm = gemm([opa, opb], [m, n, k, count], [alpha, beta], matrices);
        gemm.run_mixed(handle, [ta, tb, tc], compute)
    }
    hipblasGemmStridedBatchedEx: (), hipblasGemmStridedBatchedEx_v2: () |handle| [opa opb: u32,
        m n k: i32, alpha a: Any, ta: u32, lda: i32, sa: i64, b: Any, tb: u32, ldb: i32, sb: i64,
        beta c: Any, tc: u32, ldc: i32, sc: i64, count: i32, compute: u32] {
        let matrices = [(Strided(a, sa), lda), (Strided(b, sb), ldb), (Strided(c, sc), ldc)];
        let gemm = gemm([opa, opb], [m, n, k, count], [alpha, beta], matrices);
        gemm.run_mixed(handle, [ta, tb, tc], compute)
    }

    hipblasStrsm: f32, hipblasDtrsm: f64 |handle| [side fill operation diagonal: u32, m n: i32,
        alpha a: *mut T, lda: i32, b: *mut T, ldb: i32] {
        let (a, b) = ((Starts::one(a), lda), (Starts::one(b), ldb));
        triangular::trsm(handle, [side, fill, operation, diagonal], [m, n, 1], alpha, a, b)
    }
    hipblasStrsmBatched: f32, hipblasDtrsmBatched: f64 |handle| [side fill operation diagonal: u32,
        m n: i32, alpha: *const T, a: *const *mut T, lda: i32, b: *const *mut T, ldb count: i32] {
        let (a, b) = ((Listed(a), lda), (Listed(b), ldb));
        triangular::trsm(handle, [side, fill, operation, diagonal], [m, n, count], alpha, a, b)
    }
    hipblasStrsmStridedBatched: f32, hipblasDtrsmStridedBatched: f64 |handle| [
        side fill operation diagonal: u32, m n: i32, alpha a: *mut T, lda: i32, sa: i64, b: *mut T,
        ldb: i32, sb: i64, count: i32] {
        let (a, b) = ((Strided(a, sa), lda), (Strided(b, sb), ldb));
        triangular::trsm(handle, [side, fill, operation, diagonal], [m, n, count], alpha, a, b)
    }
}
