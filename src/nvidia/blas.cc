#include "blas.h"

#include <tuple>

#include "blas_arguments.h"
#include "core/runtime/fault.h"

namespace infini::ops::inline triops_abi::nvidia {

void CheckBlas(cublasStatus_t status, const char* action, const char* op) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  core::ThrowVendorError(op, action, TRIOPS_FIND(Blas::Library(op), cublasGetStatusString)(status));
}

const core::SharedLibrary& Blas::Library(const char* op) {
  static const core::SharedLibrary library(op, "cuBLAS, of the CUDA toolkit",
                                           {TRIOPS_CUBLAS_FILES});
  return library;
}

std::size_t Blas::WorkspaceBytes() { return cublas::kWorkspaceBytes + cublas::kWorkspaceAlignment; }

void* Blas::CreateHandle(const char* op) {
  const core::SharedLibrary& library = Library(op);
  cublasHandle_t handle = nullptr;
  CheckBlas(TRIOPS_FIND(library, cublasCreate)(&handle), "create a cuBLAS handle", op);
  // The default mode uses no TF32, but would add split-K's partial sums in the half type.
  const cublasStatus_t status = TRIOPS_FIND(library, cublasSetMathMode)(
      handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
  if (status != CUBLAS_STATUS_SUCCESS) TRIOPS_FIND(library, cublasDestroy)(handle);
  CheckBlas(status, "configure a cuBLAS handle", op);
  return handle;
}

bool Blas::HandlesKeepMemory() { return false; }

void Blas::Bind(const core::Context& context, void* handle, void* workspace) {
  static const auto set_stream = TRIOPS_FIND(Library(context.op), cublasSetStream);
  static const auto set_workspace = TRIOPS_FIND(Library(context.op), cublasSetWorkspace);
  const auto native = static_cast<cublasHandle_t>(handle);
  // The stream comes first, as setting it resets the workspace.
  CheckBlas(set_stream(native, Native(context.stream)), "set cuBLAS's stream", context.op);
  CheckBlas(set_workspace(native, cublas::AlignWorkspace(workspace), cublas::kWorkspaceBytes),
            "set cuBLAS's workspace", context.op);
}

void Blas::Multiply(const char* op, void* handle, const base::Gemm& gemm) {
  // The header also has an overload of this name, for old code.
  using Function = cublasStatus_t(
      cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void*, const void*,
      cudaDataType, int, long long, const void*, cudaDataType, int, long long, const void*, void*,
      cudaDataType, int, long long, int, cublasComputeType_t, cublasGemmAlgo_t);
  static_assert(sizeof(static_cast<Function*>(cublasGemmStridedBatchedEx)) != 0);
  static const auto multiply = Library(op).Find<Function>("cublasGemmStridedBatchedEx");

  const bool is_double = gemm.dtype == DataType::kFloat64;
  const auto alpha = static_cast<float>(gemm.alpha);
  const auto beta = static_cast<float>(gemm.beta);
  const cudaDataType_t type = cublas::TypeOf(gemm.dtype);
  const auto& [a, b, c] = std::tie(gemm.a, gemm.b, gemm.c);
  CheckBlas(
      multiply(static_cast<cublasHandle_t>(handle), cublas::OperationOf(a), cublas::OperationOf(b),
               gemm.m, gemm.n, gemm.k, is_double ? static_cast<const void*>(&gemm.alpha) : &alpha,
               a.data, type, a.pitch, a.batch_stride, b.data, type, b.pitch, b.batch_stride,
               is_double ? static_cast<const void*>(&gemm.beta) : &beta, c.data,
               cublas::TypeOf(gemm.c_dtype), c.pitch, c.batch_stride, gemm.batch,
               is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
      "multiply in cuBLAS", op);
}

}  // namespace infini::ops::inline triops_abi::nvidia
