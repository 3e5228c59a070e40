#pragma once

// The part of hipBLAS that the AMD backend uses, as ROCm 5.7 declares it.

#include <cstdint>

#include "hip/hip_runtime_api.h"

// The tests poison and check every workspace, which would be slow at the usual size.
#define TRIOPS_HIPBLAS_WORKSPACE_BYTES 1024

// NOLINTBEGIN(readability-identifier-naming)

using hipblasHandle_t = void*;
using hipblasStride = std::int64_t;

enum hipblasStatus_t {
  HIPBLAS_STATUS_SUCCESS,
  HIPBLAS_STATUS_ALLOC_FAILED,
  HIPBLAS_STATUS_INVALID_VALUE,
  HIPBLAS_STATUS_NOT_SUPPORTED,
};
enum hipblasOperation_t { HIPBLAS_OP_N, HIPBLAS_OP_T };
enum hipblasFillMode_t { HIPBLAS_FILL_MODE_UPPER, HIPBLAS_FILL_MODE_LOWER };
enum hipblasDiagType_t { HIPBLAS_DIAG_NON_UNIT, HIPBLAS_DIAG_UNIT };
enum hipblasSideMode_t { HIPBLAS_SIDE_LEFT, HIPBLAS_SIDE_RIGHT };
enum hipblasDatatype_t { HIPBLAS_R_16F, HIPBLAS_R_16B, HIPBLAS_R_32F, HIPBLAS_R_64F };
enum hipblasGemmAlgo_t { HIPBLAS_GEMM_DEFAULT };

// The adapter finds them by name.
#pragma GCC visibility push(default)
extern "C" {

const char* hipblasStatusToString(hipblasStatus_t status);
hipblasStatus_t hipblasCreate(hipblasHandle_t* handle);
hipblasStatus_t hipblasSetStream(hipblasHandle_t handle, hipStream_t stream);

hipblasStatus_t hipblasGemmStridedBatchedEx(
    hipblasHandle_t handle, hipblasOperation_t a_operation, hipblasOperation_t b_operation, int m,
    int n, int k, const void* alpha, const void* a, hipblasDatatype_t a_type, int a_pitch,
    hipblasStride a_stride, const void* b, hipblasDatatype_t b_type, int b_pitch,
    hipblasStride b_stride, const void* beta, void* c, hipblasDatatype_t c_type, int c_pitch,
    hipblasStride c_stride, int batch, hipblasDatatype_t compute_type, hipblasGemmAlgo_t algorithm);

// These are in hipsolver.cc.
#define TRIOPS_DECLARE(S, T)                                                                       \
  hipblasStatus_t hipblas##S##trsmStridedBatched(                                                  \
      hipblasHandle_t, hipblasSideMode_t, hipblasFillMode_t, hipblasOperation_t,                   \
      hipblasDiagType_t, int, int, const T*, T*, int, hipblasStride, T*, int, hipblasStride, int); \
  hipblasStatus_t hipblas##S##getrfStridedBatched(hipblasHandle_t, int, T*, int, hipblasStride,    \
                                                  int*, hipblasStride, int*, int);                 \
  hipblasStatus_t hipblas##S##getrsStridedBatched(                                                 \
      hipblasHandle_t, hipblasOperation_t, int, int, T*, int, hipblasStride, const int*,           \
      hipblasStride, T*, int, hipblasStride, int*, int);
TRIOPS_DECLARE(S, float)
TRIOPS_DECLARE(D, double)
#undef TRIOPS_DECLARE
}
#pragma GCC visibility pop

// NOLINTEND(readability-identifier-naming)
