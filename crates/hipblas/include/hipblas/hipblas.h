/* The part of hipBLAS 2 that aqlgraph has for its CPU device. Matrices are stored by columns. */
#pragma once

#include <hip/hip_runtime_api.h>
#include <hip/library_types.h>
#include <stdint.h>

#define hipblasVersionMajor 2
#define hipblasVersionMinor 3
#define hipblasVersionPatch 0

typedef void* hipblasHandle_t;
typedef uint16_t hipblasHalf;
typedef int64_t hipblasStride;

typedef enum {
  HIPBLAS_STATUS_SUCCESS = 0,
  HIPBLAS_STATUS_NOT_INITIALIZED = 1,
  HIPBLAS_STATUS_ALLOC_FAILED = 2,
  HIPBLAS_STATUS_INVALID_VALUE = 3,
  HIPBLAS_STATUS_MAPPING_ERROR = 4,
  HIPBLAS_STATUS_EXECUTION_FAILED = 5,
  HIPBLAS_STATUS_INTERNAL_ERROR = 6,
  HIPBLAS_STATUS_NOT_SUPPORTED = 7,
  HIPBLAS_STATUS_ARCH_MISMATCH = 8,
  HIPBLAS_STATUS_HANDLE_IS_NULLPTR = 9,
  HIPBLAS_STATUS_INVALID_ENUM = 10,
  HIPBLAS_STATUS_UNKNOWN = 11
} hipblasStatus_t;

typedef enum { HIPBLAS_OP_N = 111, HIPBLAS_OP_T, HIPBLAS_OP_C } hipblasOperation_t;
typedef enum { HIPBLAS_DIAG_NON_UNIT = 131, HIPBLAS_DIAG_UNIT } hipblasDiagType_t;
typedef enum { HIPBLAS_SIDE_LEFT = 141, HIPBLAS_SIDE_RIGHT, HIPBLAS_SIDE_BOTH } hipblasSideMode_t;
typedef enum { HIPBLAS_GEMM_DEFAULT = 160 } hipblasGemmAlgo_t;
typedef enum { HIPBLAS_POINTER_MODE_HOST, HIPBLAS_POINTER_MODE_DEVICE } hipblasPointerMode_t;
typedef enum { HIPBLAS_ATOMICS_NOT_ALLOWED, HIPBLAS_ATOMICS_ALLOWED } hipblasAtomicsMode_t;

typedef enum {
  HIPBLAS_FILL_MODE_UPPER = 121,
  HIPBLAS_FILL_MODE_LOWER,
  HIPBLAS_FILL_MODE_FULL
} hipblasFillMode_t;

typedef enum {
  HIPBLAS_DEFAULT_MATH,
  HIPBLAS_XF32_XDL_MATH,
  HIPBLAS_PEDANTIC_MATH,
  HIPBLAS_TF32_TENSOR_OP_MATH,
  HIPBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION,
  HIPBLAS_TENSOR_OP_MATH
} hipblasMath_t;

typedef enum {
  HIPBLAS_COMPUTE_16F,
  HIPBLAS_COMPUTE_16F_PEDANTIC,
  HIPBLAS_COMPUTE_32F,
  HIPBLAS_COMPUTE_32F_PEDANTIC,
  HIPBLAS_COMPUTE_32F_FAST_16F,
  HIPBLAS_COMPUTE_32F_FAST_16BF,
  HIPBLAS_COMPUTE_32F_FAST_TF32,
  HIPBLAS_COMPUTE_64F,
  HIPBLAS_COMPUTE_64F_PEDANTIC,
  HIPBLAS_COMPUTE_32I,
  HIPBLAS_COMPUTE_32I_PEDANTIC
} hipblasComputeType_t;

#ifdef HIPBLAS_V2
typedef hipDataType hipblasDatatype_t;
#define HIPBLAS_R_16F HIP_R_16F
#define HIPBLAS_R_32F HIP_R_32F
#define HIPBLAS_R_64F HIP_R_64F
#define HIPBLAS_R_8I HIP_R_8I
#define HIPBLAS_R_32I HIP_R_32I
#define HIPBLAS_R_16B HIP_R_16BF
#else
typedef enum {
  HIPBLAS_R_16F = 150,
  HIPBLAS_R_32F = 151,
  HIPBLAS_R_64F = 152,
  HIPBLAS_R_8I = 160,
  HIPBLAS_R_32I = 162,
  HIPBLAS_R_16B = 168
} hipblasDatatype_t;
#endif

__AQLGRAPH_BEGIN_C

hipblasStatus_t hipblasCreate(hipblasHandle_t* handle);
hipblasStatus_t hipblasDestroy(hipblasHandle_t handle);
const char* hipblasStatusToString(hipblasStatus_t status);

/* clang-format off */
#define __AQLGRAPH_BLAS(name, ...) hipblasStatus_t hipblas##name(hipblasHandle_t handle, __VA_ARGS__);

#define __AQLGRAPH_SETTING(name, T) __AQLGRAPH_BLAS(Set##name, T value) __AQLGRAPH_BLAS(Get##name, T* value)
__AQLGRAPH_SETTING(Stream, hipStream_t)
__AQLGRAPH_SETTING(PointerMode, hipblasPointerMode_t)
__AQLGRAPH_SETTING(MathMode, hipblasMath_t)
__AQLGRAPH_SETTING(AtomicsMode, hipblasAtomicsMode_t)

#define __AQLGRAPH_COPY(name, ...)                                                                 \
  hipblasStatus_t hipblas##name(__VA_ARGS__, int elementBytes, const void* from, int fromStep,     \
                                void* to, int toStep);                                             \
  hipblasStatus_t hipblas##name##Async(__VA_ARGS__, int elementBytes, const void* from,            \
                                       int fromStep, void* to, int toStep, hipStream_t stream);
__AQLGRAPH_COPY(SetVector, int n)
__AQLGRAPH_COPY(GetVector, int n)
__AQLGRAPH_COPY(SetMatrix, int rows, int columns)
__AQLGRAPH_COPY(GetMatrix, int rows, int columns)

#define __AQLGRAPH_SHAPE hipblasOperation_t opA, hipblasOperation_t opB, int m, int n, int k
#define __AQLGRAPH_TRIANGLE hipblasFillMode_t fill, hipblasOperation_t op, hipblasDiagType_t diagonal

#define __AQLGRAPH_PRODUCTS(P, T)                                                                  \
  __AQLGRAPH_BLAS(P##gemm, __AQLGRAPH_SHAPE, const T* alpha, const T* a, int lda, const T* b,      \
                  int ldb, const T* beta, T* c, int ldc)                                           \
  __AQLGRAPH_BLAS(P##gemmBatched, __AQLGRAPH_SHAPE, const T* alpha, const T* const a[], int lda,   \
                  const T* const b[], int ldb, const T* beta, T* const c[], int ldc, int count)    \
  __AQLGRAPH_BLAS(P##gemmStridedBatched, __AQLGRAPH_SHAPE, const T* alpha, const T* a, int lda,    \
                  long long strideA, const T* b, int ldb, long long strideB, const T* beta, T* c,  \
                  int ldc, long long strideC, int count)

#define __AQLGRAPH_ROUTINES(P, p, T)                                                               \
  __AQLGRAPH_BLAS(P##axpy, int n, const T* alpha, const T* x, int incx, T* y, int incy)            \
  __AQLGRAPH_BLAS(P##scal, int n, const T* alpha, T* x, int incx)                                  \
  __AQLGRAPH_BLAS(P##copy, int n, const T* x, int incx, T* y, int incy)                            \
  __AQLGRAPH_BLAS(P##swap, int n, T* x, int incx, T* y, int incy)                                  \
  __AQLGRAPH_BLAS(P##dot, int n, const T* x, int incx, const T* y, int incy, T* result)            \
  __AQLGRAPH_BLAS(P##nrm2, int n, const T* x, int incx, T* result)                                 \
  __AQLGRAPH_BLAS(P##asum, int n, const T* x, int incx, T* result)                                 \
  __AQLGRAPH_BLAS(I##p##amax, int n, const T* x, int incx, int* result)                            \
  __AQLGRAPH_BLAS(I##p##amin, int n, const T* x, int incx, int* result)                            \
  __AQLGRAPH_BLAS(P##gemv, hipblasOperation_t op, int m, int n, const T* alpha, const T* a,        \
                  int lda, const T* x, int incx, const T* beta, T* y, int incy)                    \
  __AQLGRAPH_BLAS(P##symv, hipblasFillMode_t fill, int n, const T* alpha, const T* a, int lda,     \
                  const T* x, int incx, const T* beta, T* y, int incy)                             \
  __AQLGRAPH_BLAS(P##ger, int m, int n, const T* alpha, const T* x, int incx, const T* y,          \
                  int incy, T* a, int lda)                                                         \
  __AQLGRAPH_BLAS(P##trsv, __AQLGRAPH_TRIANGLE, int n, const T* a, int lda, T* x, int incx)        \
  __AQLGRAPH_BLAS(P##trsm, hipblasSideMode_t side, __AQLGRAPH_TRIANGLE, int m, int n,              \
                  const T* alpha, const T* a, int lda, T* b, int ldb)                              \
  __AQLGRAPH_BLAS(P##trsmBatched, hipblasSideMode_t side, __AQLGRAPH_TRIANGLE, int m, int n,       \
                  const T* alpha, const T* const a[], int lda, T* const b[], int ldb, int count)   \
  __AQLGRAPH_BLAS(P##trsmStridedBatched, hipblasSideMode_t side, __AQLGRAPH_TRIANGLE, int m,       \
                  int n, const T* alpha, const T* a, int lda, hipblasStride strideA, T* b,         \
                  int ldb, hipblasStride strideB, int count)                                       \
  __AQLGRAPH_PRODUCTS(P, T)
__AQLGRAPH_ROUTINES(S, s, float)
__AQLGRAPH_ROUTINES(D, d, double)
__AQLGRAPH_PRODUCTS(H, hipblasHalf)

#define __AQLGRAPH_MIXED(Ex, Type, Compute)                                                        \
  __AQLGRAPH_BLAS(Gemm##Ex, __AQLGRAPH_SHAPE, const void* alpha, const void* a, Type typeA,        \
                  int lda, const void* b, Type typeB, int ldb, const void* beta, void* c,          \
                  Type typeC, int ldc, Compute compute, hipblasGemmAlgo_t algorithm)               \
  __AQLGRAPH_BLAS(GemmBatched##Ex, __AQLGRAPH_SHAPE, const void* alpha, const void* a[],           \
                  Type typeA, int lda, const void* b[], Type typeB, int ldb, const void* beta,     \
                  void* c[], Type typeC, int ldc, int count, Compute compute,                      \
                  hipblasGemmAlgo_t algorithm)                                                     \
  __AQLGRAPH_BLAS(GemmStridedBatched##Ex, __AQLGRAPH_SHAPE, const void* alpha, const void* a,      \
                  Type typeA, int lda, hipblasStride strideA, const void* b, Type typeB, int ldb,  \
                  hipblasStride strideB, const void* beta, void* c, Type typeC, int ldc,           \
                  hipblasStride strideC, int count, Compute compute, hipblasGemmAlgo_t algorithm)
__AQLGRAPH_MIXED(Ex_v2, hipDataType, hipblasComputeType_t)
/* clang-format on */

#ifdef HIPBLAS_V2
#define hipblasGemmEx hipblasGemmEx_v2
#define hipblasGemmBatchedEx hipblasGemmBatchedEx_v2
#define hipblasGemmStridedBatchedEx hipblasGemmStridedBatchedEx_v2
#else
__AQLGRAPH_MIXED(Ex, hipblasDatatype_t, hipblasDatatype_t)
#endif

__AQLGRAPH_END_C

#undef __AQLGRAPH_MIXED
#undef __AQLGRAPH_ROUTINES
#undef __AQLGRAPH_PRODUCTS
#undef __AQLGRAPH_TRIANGLE
#undef __AQLGRAPH_SHAPE
#undef __AQLGRAPH_COPY
#undef __AQLGRAPH_SETTING
#undef __AQLGRAPH_BLAS
