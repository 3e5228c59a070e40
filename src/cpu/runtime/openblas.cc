#include "cpu/runtime/openblas.h"

#include <cblas.h>

namespace infini::ops::inline triops_abi::cpu {
namespace {

template <class T, class Function>
void MultiplyEach(Function* multiply, const base::Gemm& gemm) {
  const auto operation = [](const base::Gemm::Matrix& matrix) {
    return matrix.is_transposed ? CblasTrans : CblasNoTrans;
  };
  for (int i = 0; i < gemm.batch; ++i) {
    const auto data = [i](const base::Gemm::Matrix& matrix) {
      return static_cast<T*>(matrix.data) + i * matrix.batch_stride;
    };
    multiply(CblasColMajor, operation(gemm.a), operation(gemm.b), gemm.m, gemm.n, gemm.k,
             static_cast<T>(gemm.alpha), data(gemm.a), gemm.a.pitch, data(gemm.b), gemm.b.pitch,
             static_cast<T>(gemm.beta), data(gemm.c), gemm.c.pitch);
  }
}

}  // namespace

const OpenBlas& OpenBlas::Load(const char* op) {
  static const auto* const library =
      new OpenBlas({op,
                    "OpenBLAS (libopenblas0, or scipy-openblas32 from pip)",
                    {"libscipy_openblas.so", TRIOPS_OPENBLAS_FILES}});
  return *library;
}

void OpenBlas::Multiply(const base::Gemm& gemm) const {
  static const auto floats = TRIOPS_FIND(*this, cblas_sgemm);
  static const auto doubles = TRIOPS_FIND(*this, cblas_dgemm);
  if (gemm.dtype == DataType::kFloat64) return MultiplyEach<double>(doubles, gemm);
  MultiplyEach<float>(floats, gemm);
}

}  // namespace infini::ops::inline triops_abi::cpu
