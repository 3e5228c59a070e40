#include "dlpack.h"

#include <algorithm>
#include <bit>
#include <memory>

#include <string>

#include "core/runtime/fail.h"
#include "infini/ops/buffer.h"

namespace infini::ops::inline triops_abi::python {
namespace {

using Code = nb::dlpack::dtype_code;

struct VersionedTensor {
  static constexpr std::uint64_t kReadOnly = 1;

  std::uint32_t major_version;
  std::uint32_t minor_version;
  void* owner;
  void (*deleter)(VersionedTensor*);
  std::uint64_t flags;
  nb::dlpack::dltensor tensor;
};

constexpr nb::dlpack::dtype Describe(DataType dtype) {
  const Code code = dtype == DataType::kBool       ? Code::Bool
                    : dtype == DataType::kBFloat16 ? Code::Bfloat
                    : IsFloatingPoint(dtype)       ? Code::Float
                    : IsUnsigned(dtype)            ? Code::UInt
                                                   : Code::Int;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * ElementSize(dtype)), 1};
}

DataType DtypeOf(nb::dlpack::dtype given) {
#pragma GCC unroll 16
  for (const DataTypeTraits& traits : kDataTypes) {
    if (Describe(traits.dtype) == given) return traits.dtype;
  }
  const bool is_complex = given.code == static_cast<std::uint8_t>(Code::Complex);
  throw Error(fmt::format(
      "has {} dtype of {} bits; expected bool, an integer, float16, bfloat16, float32 or float64",
      is_complex ? "a complex" : "an unknown", given.bits * given.lanes));
}

Device DeviceOf(nb::dlpack::device given) {
  switch (given.device_type) {
    case nb::device::cpu::value:
    case nb::device::cuda_host::value:
    case nb::device::rocm_host::value:
      return {};
    case nb::device::cuda::value:
    case nb::device::cuda_managed::value:
      return {Device::Type::kNvidia, given.device_id};
    case nb::device::rocm::value:
      return {Device::Type::kAmd, given.device_id};
    default:
      throw Error(fmt::format("is on DLPack's device type {}; expected the CPU, CUDA or ROCm",
                              given.device_type));
  }
}

Tensor ViewOf(const nb::dlpack::dltensor& tensor) {
  if (tensor.ndim > static_cast<int>(Tensor::kMaxRank)) {
    throw Error(
        fmt::format("has {} dimensions; expected at most {}", tensor.ndim, Tensor::kMaxRank));
  }
  const char* const data = static_cast<const char*>(tensor.data) + tensor.byte_offset;
  const Tensor::Shape shape(tensor.shape, tensor.shape + tensor.ndim);
  const DataType dtype = DtypeOf(tensor.dtype);
  const Device device = DeviceOf(tensor.device);
  if (tensor.strides == nullptr) return {data, shape, dtype, device};
  Tensor::Strides strides(tensor.strides, tensor.strides + tensor.ndim);
  // CuPy divides a negative stride in bytes as if it were unsigned. This puts its sign back.
  const int lost = std::countr_zero(ElementSize(dtype));
  for (Tensor::Stride& stride : strides) stride = stride << lost >> lost;
  return {data, shape, dtype, device, strides};
}

void* Open(nb::handle capsule, const char* name) {
  return PyCapsule_IsValid(capsule.ptr(), name) ? PyCapsule_GetPointer(capsule.ptr(), name)
                                                : nullptr;
}

}  // namespace

const ExchangeApi* ExchangeApiOf(nb::handle type) {
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  const auto* api = static_cast<const ExchangeApi*>(Open(capsule, "dlpack_exchange_api"));
  while (api != nullptr && api->major_version != 1) api = api->older;
  return api != nullptr && api->view != nullptr ? api : nullptr;
}

Tensor ViewThrough(const ExchangeApi& api, nb::handle array) {
  nb::dlpack::dltensor tensor;
  if (api.view(array.ptr(), &tensor) != 0) throw nb::python_error();
  return ViewOf(tensor);
}

void* AddressThrough(const ExchangeApi& api, nb::handle array) {
  nb::dlpack::dltensor tensor;
  if (api.view(array.ptr(), &tensor) != 0) throw nb::python_error();
  return static_cast<char*>(tensor.data) + tensor.byte_offset;
}

// The capsule is not consumed, so its own destructor gives the tensor back.
Tensor ViewOfCapsule(nb::handle capsule, bool is_written) {
  if (const void* const plain = Open(capsule, "dltensor"))
    return ViewOf(*static_cast<const nb::dlpack::dltensor*>(plain));
  const auto* const versioned = static_cast<VersionedTensor*>(Open(capsule, "dltensor_versioned"));
  if (versioned == nullptr || versioned->major_version != 1)
    throw Error("gave no capsule of DLPack 0 or 1");
  if (is_written && (versioned->flags & VersionedTensor::kReadOnly) != 0)
    throw Error("is read-only; expected an array that can be written");
  return ViewOf(versioned->tensor);
}

nb::object OwnedArray(const TensorSpec& spec, Device device) {
  // Even an empty array has an address.
  auto buffer = std::make_unique<Buffer>(std::max<std::size_t>(spec.size_in_bytes(), 1), device);
  const nb::capsule owner(buffer.get(),
                          [](void* owned) noexcept { delete static_cast<Buffer*>(owned); });
  const int type = device.IsHost()                          ? nb::device::cpu::value
                   : device.type() == Device::Type::kNvidia ? nb::device::cuda::value
                                                            : nb::device::rocm::value;
  return nb::ndarray<nb::array_api>(buffer.release()->data(), spec.shape.size(), spec.shape.data(),
                                    owner, nullptr, Describe(spec.dtype), type, device.index())
      .cast();
}

}  // namespace infini::ops::inline triops_abi::python
