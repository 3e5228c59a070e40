#pragma once

// For adapters that call cuBLAS. They find a function by `TRIOPS_FIND(Blas::Library(op), name)`.

#include <cublas_v2.h>

#include "gpu/runtime/blas_library.h"

namespace infini::ops::inline triops_abi::nvidia {

// Throws "op: could not <action>: <the library's reason>".
void CheckBlas(cublasStatus_t status, const char* action, const char* op);

}  // namespace infini::ops::inline triops_abi::nvidia
