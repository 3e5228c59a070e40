#include "blas.h"

#include <cstdint>
#include <tuple>

#include "core/runtime/fault.h"
#include "infini/ops/error.h"

namespace infini::ops::inline triops_abi::amd {
namespace {

// rocBLAS picks among the kernels that fit the workspace. This is its own default on most GPUs.
#ifdef TRIOPS_HIPBLAS_WORKSPACE_BYTES
constexpr std::size_t kWorkspaceBytes = TRIOPS_HIPBLAS_WORKSPACE_BYTES;
#else
constexpr std::size_t kWorkspaceBytes = std::size_t{32} << 20;
#endif
// As `hipMalloc` would align it.
constexpr std::size_t kWorkspaceAlignment = 256;

#if hipblasVersionMajor >= 2
constexpr auto kFloat16 = HIP_R_16F, kBFloat16 = HIP_R_16BF, kFloat32 = HIP_R_32F,
               kFloat64 = HIP_R_64F;
constexpr auto kCompute32 = HIPBLAS_COMPUTE_32F, kCompute64 = HIPBLAS_COMPUTE_64F;
#else
constexpr auto kFloat16 = HIPBLAS_R_16F, kBFloat16 = HIPBLAS_R_16B, kFloat32 = HIPBLAS_R_32F,
               kFloat64 = HIPBLAS_R_64F;
constexpr auto kCompute32 = HIPBLAS_R_32F, kCompute64 = HIPBLAS_R_64F;
#endif

auto TypeOf(DataType dtype) {
  if (dtype == DataType::kFloat16) return kFloat16;
  if (dtype == DataType::kBFloat16) return kBFloat16;
  if (dtype == DataType::kFloat32) return kFloat32;
  if (dtype == DataType::kFloat64) return kFloat64;
  throw Error("matmul: the BLAS library does not take this dtype");
}

hipblasOperation_t OperationOf(const base::Gemm::Matrix& matrix) {
  return matrix.is_transposed ? HIPBLAS_OP_T : HIPBLAS_OP_N;
}

}  // namespace

void CheckBlas(hipblasStatus_t status, const char* action, const char* op) {
  if (status == HIPBLAS_STATUS_SUCCESS) return;
  core::ThrowVendorError(op, action, TRIOPS_FIND(Blas::Library(op), hipblasStatusToString)(status));
}

const core::SharedLibrary& Blas::Library(const char* op) {
  static const core::SharedLibrary library(op, "hipBLAS, of ROCm", {TRIOPS_HIPBLAS_FILES});
  return library;
}

const Rocblas& RocblasOfBlas(const char* op) {
  static const Rocblas rocblas(Blas::Library(op));
  return rocblas;
}

std::size_t Blas::WorkspaceBytes() { return kWorkspaceBytes + kWorkspaceAlignment; }

// Even with a workspace, hipBLASLt keeps in a handle the flags by which its blocks synchronise.
bool Blas::HandlesKeepMemory() { return true; }

void* Blas::CreateHandle(const char* op) {
  const Rocblas& rocblas = RocblasOfBlas(op);
  hipblasHandle_t handle = nullptr;
  CheckBlas(TRIOPS_FIND(Library(op), hipblasCreate)(&handle), "create a hipBLAS handle", op);
  rocblas.Configure(op, handle);
  return handle;
}

void Blas::Bind(const core::Context& context, void* handle, void* workspace) {
  static const auto set_stream = TRIOPS_FIND(Library(context.op), hipblasSetStream);
  const auto ignored = IgnoreNewErrors();
  CheckBlas(set_stream(handle, Native(context.stream)), "set hipBLAS's stream", context.op);
  char* const aligned = static_cast<char*>(workspace) +
                        (0 - reinterpret_cast<std::uintptr_t>(workspace)) % kWorkspaceAlignment;
  RocblasOfBlas(context.op).SetWorkspace(context.op, handle, aligned, kWorkspaceBytes);
}

void Blas::Multiply(const char* op, void* handle, const base::Gemm& gemm) {
  static const auto multiply = TRIOPS_FIND(Library(op), hipblasGemmStridedBatchedEx);
  const bool is_double = gemm.dtype == DataType::kFloat64;
  const auto alpha = static_cast<float>(gemm.alpha);
  const auto beta = static_cast<float>(gemm.beta);
  const auto type = TypeOf(gemm.dtype);
  const auto& [a, b, c] = std::tie(gemm.a, gemm.b, gemm.c);
  CheckBlas(multiply(handle, OperationOf(a), OperationOf(b), gemm.m, gemm.n, gemm.k,
                     is_double ? static_cast<const void*>(&gemm.alpha) : &alpha, a.data, type,
                     a.pitch, a.batch_stride, b.data, type, b.pitch, b.batch_stride,
                     is_double ? static_cast<const void*>(&gemm.beta) : &beta, c.data,
                     TypeOf(gemm.c_dtype), c.pitch, c.batch_stride, gemm.batch,
                     is_double ? kCompute64 : kCompute32, HIPBLAS_GEMM_DEFAULT),
            "multiply in hipBLAS", op);
}

// An epilogue would need hipBLASLt, which supports only some architectures.
bool Blas::MultiplyAdd(const core::Context& /*context*/, void* /*handle*/, void* /*workspace*/,
                       const base::Gemm& /*gemm*/, const base::Gemm::Matrix& /*addend*/) {
  return false;
}

}  // namespace infini::ops::inline triops_abi::amd
