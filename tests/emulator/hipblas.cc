// A stand-in for hipBLAS: plain loops, in the order of the handle's stream. It refuses the
// arguments that the library refuses.

#include "hipblas/hipblas.h"

#include <algorithm>
#include <type_traits>
#include <vector>

#include "math/convert.h"
#include "rocblas.h"

// NOLINTBEGIN(readability-identifier-naming)

namespace {

namespace math = infini::ops::math;

// The rows of a matrix, which is stored by columns unless `is_by_rows`.
template <class Sum, class T>
std::vector<Sum> Rows(const T* data, bool is_by_rows, std::int64_t pitch, int rows, int columns) {
  std::vector<Sum> values;
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < columns; ++j)
      values.push_back(math::Convert<Sum>(data[is_by_rows ? i * pitch + j : j * pitch + i]));
  }
  return values;
}

template <class Sum>
[[gnu::no_sanitize("address", "undefined")]] Sum Dot(const Sum* x, const Sum* y, int count) {
  Sum sum = 0;
  for (int i = 0; i < count; ++i) sum += x[i] * y[i];
  return sum;
}

}  // namespace

const char* hipblasStatusToString(hipblasStatus_t status) {
  constexpr const char* kTexts[] = {"HIPBLAS_STATUS_SUCCESS", "HIPBLAS_STATUS_ALLOC_FAILED",
                                    "HIPBLAS_STATUS_INVALID_VALUE", "HIPBLAS_STATUS_NOT_SUPPORTED"};
  return kTexts[status];
}

hipblasStatus_t hipblasCreate(hipblasHandle_t* handle) {
  *handle = emulator::BlasHandle::Create();
  return *handle != nullptr ? HIPBLAS_STATUS_SUCCESS : HIPBLAS_STATUS_ALLOC_FAILED;
}

hipblasStatus_t hipblasSetStream(hipblasHandle_t handle, hipStream_t stream) {
  emulator::HandleOf(handle).SetStream(stream);
  return HIPBLAS_STATUS_SUCCESS;
}

hipblasStatus_t hipblasGemmStridedBatchedEx(
    hipblasHandle_t handle, hipblasOperation_t a_operation, hipblasOperation_t b_operation, int m,
    int n, int k, const void* alpha, const void* a, hipblasDatatype_t a_type, int a_pitch,
    hipblasStride a_stride, const void* b, hipblasDatatype_t b_type, int b_pitch,
    hipblasStride b_stride, const void* beta, void* c, hipblasDatatype_t c_type, int c_pitch,
    hipblasStride c_stride, int batch, hipblasDatatype_t compute_type,
    hipblasGemmAlgo_t /*algorithm*/) {
  const bool a_is_plain = a_operation == HIPBLAS_OP_N;
  const bool b_is_plain = b_operation == HIPBLAS_OP_N;
  if (std::min({m, n, k, batch}) < 0 || a_pitch < std::max(a_is_plain ? m : k, 1) ||
      b_pitch < std::max(b_is_plain ? k : n, 1) || c_pitch < std::max(m, 1))
    return HIPBLAS_STATUS_INVALID_VALUE;
  const bool widens = c_type == HIPBLAS_R_32F && a_type != HIPBLAS_R_64F;
  if (a_type != b_type || (c_type != a_type && !widens) ||
      compute_type != (c_type == HIPBLAS_R_64F ? HIPBLAS_R_64F : HIPBLAS_R_32F))
    return HIPBLAS_STATUS_NOT_SUPPORTED;

  // A product makes do with the workspace that it was given.
  emulator::BlasHandle& library = emulator::HandleOf(handle);
  const std::size_t bytes =
      std::min(std::size_t{1} * m * n, library.GivenBytes().value_or(SIZE_MAX));
  bool is_accepted = false;
  const auto submit = [&]<class T, class Out>(T, Out) {
    using Sum = std::conditional_t<std::is_same_v<T, double>, double, float>;
    const Sum factor = *static_cast<const Sum*>(alpha);
    const Sum kept = *static_cast<const Sum*>(beta);
    is_accepted = library.Run(bytes, [=] {
      for (int item = 0; item < batch; ++item) {
        const auto x =
            Rows<Sum>(static_cast<const T*>(a) + item * a_stride, !a_is_plain, a_pitch, m, k);
        const auto y =
            Rows<Sum>(static_cast<const T*>(b) + item * b_stride, b_is_plain, b_pitch, n, k);
        for (std::int64_t j = 0; j < n; ++j) {
          for (std::int64_t i = 0; i < m; ++i) {
            Out& out = static_cast<Out*>(c)[item * c_stride + j * c_pitch + i];
            const Sum product = factor * Dot(x.data() + i * k, y.data() + j * k, k);
            out =
                math::Convert<Out>(kept == 0 ? product : product + kept * math::Convert<Sum>(out));
          }
        }
      }
    });
  };
  const auto submit_halves = [&](auto half) {
    widens ? submit(half, float{}) : submit(half, half);
  };
  if (a_type == HIPBLAS_R_16F) submit_halves(math::Float16{});
  if (a_type == HIPBLAS_R_16B) submit_halves(math::BFloat16{});
  if (a_type == HIPBLAS_R_32F) submit(float{}, float{});
  if (a_type == HIPBLAS_R_64F) submit(double{}, double{});
  return is_accepted ? HIPBLAS_STATUS_SUCCESS : HIPBLAS_STATUS_INVALID_VALUE;
}

// NOLINTEND(readability-identifier-naming)
