#include "core/tensor/dlpack.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "core/runtime/fail.h"

namespace infini::ops::inline triops_abi::core {
namespace {

constexpr std::uint8_t kComplexCode = 5;

constexpr triops_dtype Describe(DataType dtype) {
  const int code = dtype == DataType::kBool       ? TRIOPS_BOOL
                   : dtype == DataType::kBFloat16 ? TRIOPS_BFLOAT
                   : IsFloatingPoint(dtype)       ? TRIOPS_FLOAT
                   : IsUnsigned(dtype)            ? TRIOPS_UINT
                                                  : TRIOPS_INT;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * ElementSize(dtype)), 1};
}

template <class... Args>
[[noreturn, gnu::cold]] void Refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace

triops_dtype ToDlpack(DataType dtype) { return Describe(dtype); }

DataType FromDlpack(triops_dtype dtype) {
#pragma GCC unroll 16
  for (const DataTypeTraits& traits : kDataTypes) {
    if (std::bit_cast<std::uint32_t>(Describe(traits.dtype)) == std::bit_cast<std::uint32_t>(dtype))
      return traits.dtype;
  }
  Refuse(
      "has {} dtype of {} bits; expected bool, an integer, float16, bfloat16, float32 or float64",
      dtype.code == kComplexCode ? "a complex" : "an unknown", dtype.bits * dtype.lanes);
}

Tensor FromDlpack(const triops_tensor& tensor) {
  static_assert(TRIOPS_MAX_RANK == Tensor::kMaxRank);
  const int ndim = tensor.ndim;
  if (ndim < 0 || ndim > TRIOPS_MAX_RANK)
    Refuse("has {} dimensions; expected at most {}", ndim, TRIOPS_MAX_RANK);
  if (ndim > 0 && tensor.shape == nullptr) Refuse("has {} dimensions, but its shape is null", ndim);
  for (int d = 0; d < ndim; ++d) {
    if (tensor.shape[d] < 0) Refuse("has a size of {}; expected 0 or more", tensor.shape[d]);
  }
  const void* const data = DataOf(tensor);
  const Tensor::Shape shape(tensor.shape, tensor.shape + ndim);
  const DataType dtype = FromDlpack(tensor.dtype);
  const Device device = DeviceOfDlpack(tensor.device.type, tensor.device.index);
  if (tensor.strides == nullptr) return {data, shape, dtype, device};
  return {data, shape, dtype, device, Tensor::Strides(tensor.strides, tensor.strides + ndim)};
}

}  // namespace infini::ops::inline triops_abi::core
