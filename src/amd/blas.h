#pragma once

// For adapters that call hipBLAS. They find a function by `TRIOPS_FIND(Blas::Library(op), name)`.

#include <hipblas/hipblas-version.h>

// ROCm 6 has the Ex functions with the enums of both 5.7 and 7. This picks the later ones.
#if hipblasVersionMajor == 2
#define HIPBLAS_V2
#endif

#include <hipblas/hipblas.h>

#include "gpu/runtime/blas_library.h"
#include "rocblas_handle.h"

namespace infini::ops::inline triops_abi::amd {

// Throws "op: could not <action>: <the library's reason>".
void CheckBlas(hipblasStatus_t status, const char* action, const char* op);

// The rocBLAS that hipBLAS has loaded.
const Rocblas& RocblasOfBlas(const char* op);

}  // namespace infini::ops::inline triops_abi::amd
