#include "dlpack.h"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <bit>
#include <memory>
#include <vector>

#include "core/tensor/dlpack.h"
#include "infini/ops/buffer.h"
#include "infini/ops/error.h"

namespace infini::ops::inline triops_abi::python {
namespace {

struct VersionedTensor {
  static constexpr std::uint64_t kReadOnly = 1;

  std::uint32_t major_version;
  std::uint32_t minor_version;
  void* owner;
  void (*deleter)(VersionedTensor*);
  std::uint64_t flags;
  triops_tensor tensor;
};

// CuPy divides a negative stride in bytes as if it were unsigned. This puts its sign back.
Tensor ViewWithSignedStrides(triops_tensor tensor) {
  if (tensor.strides == nullptr || tensor.ndim < 0 || tensor.ndim > TRIOPS_MAX_RANK)
    return core::FromDlpack(tensor);
  const int lost = std::countr_zero(ElementSize(core::FromDlpack(tensor.dtype)));
  std::int64_t strides[TRIOPS_MAX_RANK];
  for (int d = 0; d < tensor.ndim; ++d) strides[d] = tensor.strides[d] << lost >> lost;
  tensor.strides = strides;
  return core::FromDlpack(tensor);
}

nb::dlpack::dtype Describe(DataType dtype) {
  return std::bit_cast<nb::dlpack::dtype>(core::ToDlpack(dtype));
}

nb::object ArrayOver(const Tensor& view, nb::dlpack::dtype dtype, nb::handle owner) {
  const std::vector<std::int64_t> strides(view.strides().begin(), view.strides().end());
  return nb::ndarray<nb::array_api>(view.data(), view.ndim(), view.shape().data(), owner,
                                    strides.data(), dtype, DlpackTypeOf(view.device().type()),
                                    view.device().index())
      .cast();
}

Tensor ViewOfOwned(nb::handle owned) { return ViewOfCapsule(owned.attr("__dlpack__")(), false); }

void* Open(nb::handle capsule, const char* name) {
  return PyCapsule_IsValid(capsule.ptr(), name) ? PyCapsule_GetPointer(capsule.ptr(), name)
                                                : nullptr;
}

// The capsule is not consumed, so its own destructor gives the tensor back.
const triops_tensor& TensorIn(nb::handle capsule, bool is_written) {
  if (const void* const plain = Open(capsule, "dltensor"))
    return *static_cast<const triops_tensor*>(plain);
  const auto* const versioned = static_cast<VersionedTensor*>(Open(capsule, "dltensor_versioned"));
  if (versioned == nullptr || versioned->major_version != 1)
    throw Error("gave no capsule of DLPack 0 or 1");
  if (is_written && (versioned->flags & VersionedTensor::kReadOnly) != 0)
    throw Error("is read-only; expected an array that can be written");
  return versioned->tensor;
}

}  // namespace

const ExchangeApi* ExchangeApiOf(nb::handle type) {
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  const auto* api = static_cast<const ExchangeApi*>(Open(capsule, "dlpack_exchange_api"));
  while (api != nullptr && api->major_version != 1) api = api->older;
  return api != nullptr && api->view != nullptr ? api : nullptr;
}

Tensor ViewThrough(const ExchangeApi& api, nb::handle array) {
  triops_tensor tensor;
  if (api.view(array.ptr(), &tensor) != 0) throw nb::python_error();
  return core::FromDlpack(tensor);
}

Tensor ViewOfCapsule(nb::handle capsule, bool is_written) {
  return ViewWithSignedStrides(TensorIn(capsule, is_written));
}

void* AddressInCapsule(nb::handle capsule) { return core::DataOf(TensorIn(capsule, false)); }

nb::object OwnedArray(const TensorSpec& spec, Device device) {
  // Even an empty array has an address.
  auto buffer = std::make_unique<Buffer>(std::max<std::size_t>(spec.size_in_bytes(), 1), device);
  const nb::capsule owner(buffer.get(),
                          [](void* owned) noexcept { delete static_cast<Buffer*>(owned); });
  const Tensor view(buffer.release()->data(), spec.shape, spec.dtype, device);
  return ArrayOver(view, Describe(spec.dtype), owner);
}

nb::object ColumnOfOwned(nb::handle owned, std::int64_t column) {
  const Tensor matrix = ViewOfOwned(owned);
  return ArrayOver(matrix.Select(1, column), Describe(matrix.dtype()), owned);
}

nb::object OwnedAsComplex(nb::handle owned) {
  const Tensor reals = ViewOfOwned(owned).Select(-1, 0);
  const nb::dlpack::dtype complex{static_cast<std::uint8_t>(nb::dlpack::dtype_code::Complex),
                                  static_cast<std::uint8_t>(16 * reals.element_size()), 1};
  return ArrayOver({reals.data(), reals.shape(), reals.dtype(), reals.device()}, complex, owned);
}

}  // namespace infini::ops::inline triops_abi::python
