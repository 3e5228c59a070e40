// GEMM with cuBLASLt's epilogue, which adds a bias or a matrix other than the output. That saves
// copying the addend to the output and reading it back. cuBLASLt ships with cuBLAS, and accepts its
// handles. On an H200, a bfloat16 product with a bias and a K of 256 takes twice as long without
// it.

#include <cublasLt.h>

#include <algorithm>
#include <bit>
#include <cstdint>

#include "blas_arguments.h"

namespace infini::ops::inline triops_abi::nvidia {
namespace {

using Matrix = base::Gemm::Matrix;

// The header's inline functions call those that end in "internal" to make descriptors in place.
struct Functions {
  const core::SharedLibrary& library;
#define TRIOPS_MEMBER(member, function) decltype(&function) member = TRIOPS_FIND(library, function)
  TRIOPS_MEMBER(init_product, cublasLtMatmulDescInit_internal);
  TRIOPS_MEMBER(set_product, cublasLtMatmulDescSetAttribute);
  TRIOPS_MEMBER(init_layout, cublasLtMatrixLayoutInit_internal);
  TRIOPS_MEMBER(set_layout, cublasLtMatrixLayoutSetAttribute);
  TRIOPS_MEMBER(init_preference, cublasLtMatmulPreferenceInit_internal);
  TRIOPS_MEMBER(set_preference, cublasLtMatmulPreferenceSetAttribute);
  TRIOPS_MEMBER(choose, cublasLtMatmulAlgoGetHeuristic);
  TRIOPS_MEMBER(multiply, cublasLtMatmul);
#undef TRIOPS_MEMBER
};

// The alignment in bytes that all columns have, up to the 256 that a kernel may ask for.
std::uint32_t AlignmentOf(const Matrix& matrix, DataType dtype) {
  const auto steps = static_cast<std::uint64_t>(matrix.pitch | matrix.batch_stride);
  return 1U << std::countr_zero(reinterpret_cast<std::uintptr_t>(matrix.data) |
                                steps * ElementSize(dtype) | 256);
}

}  // namespace

bool Blas::MultiplyAdd(const core::Context& context, void* handle, void* workspace,
                       const base::Gemm& gemm, const Matrix& addend) {
  const bool is_bias = addend.pitch == 0;
  if (is_bias &&
      (gemm.beta != 1 || addend.batch_stride != 0 || AlignmentOf(addend, gemm.c_dtype) < 16))
    return false;
  // For a vector or a misaligned matrix, the library rounds halves before it adds a bias.
  const std::uint32_t alignment =
      std::min({AlignmentOf(gemm.a, gemm.dtype), AlignmentOf(gemm.b, gemm.dtype),
                AlignmentOf(gemm.c, gemm.c_dtype)});
  if (is_bias && ElementSize(gemm.c_dtype) == 2 &&
      (alignment < 16 || std::min(gemm.m, gemm.n) == 1))
    return false;
  static const Functions lt{Library(context.op)};
  const auto check = [&](cublasStatus_t status) {
    CheckBlas(status, "multiply in cuBLASLt", context.op);
  };
  const auto set = [&](auto setter, auto& descriptor, auto attribute, auto value) {
    check(setter(&descriptor, attribute, &value, sizeof(value)));
  };

  const bool is_double = gemm.dtype == DataType::kFloat64;
  cublasLtMatmulDescOpaque_t product;
  check(lt.init_product(&product, sizeof(product),
                        is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F,
                        is_double ? CUDA_R_64F : CUDA_R_32F));
  set(lt.set_product, product, CUBLASLT_MATMUL_DESC_TRANSA, cublas::OperationOf(gemm.a));
  set(lt.set_product, product, CUBLASLT_MATMUL_DESC_TRANSB, cublas::OperationOf(gemm.b));
  if (is_bias) {
    set(lt.set_product, product, CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    set(lt.set_product, product, CUBLASLT_MATMUL_DESC_BIAS_POINTER, addend.data);
  }

  cublasLtMatmulPreferenceOpaque_t preference;
  check(lt.init_preference(&preference, sizeof(preference)));
  set(lt.set_preference, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
      std::uint64_t{cublas::kWorkspaceBytes});
  // Split-K must add its partial sums in the compute type.
  set(lt.set_preference, preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
      std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});

  const auto describe = [&](cublasLtMatrixLayoutOpaque_t& layout, const Matrix& matrix,
                            DataType dtype, int rows, int columns,
                            cublasLtMatmulPreferenceAttributes_t alignment) {
    if (matrix.is_transposed) std::swap(rows, columns);
    check(lt.init_layout(&layout, sizeof(layout), cublas::TypeOf(dtype), rows, columns,
                         matrix.pitch));
    set(lt.set_preference, preference, alignment, AlignmentOf(matrix, dtype));
    if (gemm.batch == 1) return;
    set(lt.set_layout, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, gemm.batch);
    set(lt.set_layout, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrix.batch_stride);
  };
  const Matrix& read = is_bias ? gemm.c : addend;
  cublasLtMatrixLayoutOpaque_t a, b, c, d;
  describe(a, gemm.a, gemm.dtype, gemm.m, gemm.k, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES);
  describe(b, gemm.b, gemm.dtype, gemm.k, gemm.n, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES);
  describe(c, read, gemm.c_dtype, gemm.m, gemm.n, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES);
  describe(d, gemm.c, gemm.c_dtype, gemm.m, gemm.n, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES);

  const auto native = static_cast<cublasLtHandle_t>(handle);
  cublasLtMatmulHeuristicResult_t choice{};
  int count = 0;
  const cublasStatus_t status =
      lt.choose(native, &product, &a, &b, &c, &d, &preference, 1, &choice, &count);
  if (status != CUBLAS_STATUS_NOT_SUPPORTED) check(status);
  if (count == 0) return false;

  const double doubles[] = {gemm.alpha, is_bias ? 0 : gemm.beta};
  const float floats[] = {static_cast<float>(doubles[0]), static_cast<float>(doubles[1])};
  const auto number = [&](int i) {
    return is_double ? static_cast<const void*>(doubles + i) : floats + i;
  };
  check(lt.multiply(native, &product, number(0), gemm.a.data, &a, gemm.b.data, &b, number(1),
                    read.data, &c, gemm.c.data, &d, &choice.algo, cublas::AlignWorkspace(workspace),
                    cublas::kWorkspaceBytes, Native(context.stream)));
  return true;
}

}  // namespace infini::ops::inline triops_abi::nvidia
