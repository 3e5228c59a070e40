#pragma once

// Between DLPack and `Tensor`. triops.h declares the tensor, and this file the rest of DLPack 1,
// which is newer than the distributions' header.

#include <nanobind/nanobind.h>

#include <cstdint>

#include "infini/ops/tensor.h"
#include "triops.h"

namespace infini::ops::inline triops_abi::python {

namespace nb = nanobind;

// The functions behind `__dlpack_c_exchange_api__`, up to the one that is used here.
struct ExchangeApi {
  std::uint32_t major_version;
  std::uint32_t minor_version;
  const ExchangeApi* older;
  void* allocate;
  void* share;
  void* adopt;
  int (*view)(void* array, triops_tensor* tensor);
};

// Null if the type has none that can be used.
const ExchangeApi* ExchangeApiOf(nb::handle type);

// Both give a view that is valid while their argument lives. They throw an `Error` whose message
// lacks its subject, as in "is read-only; expected ...".
Tensor ViewThrough(const ExchangeApi& api, nb::handle array);
Tensor ViewOfCapsule(nb::handle capsule, bool is_written);

// The `data()` of the latter, which is quicker to get.
void* AddressInCapsule(nb::handle capsule);

// A new row-major array that has `__dlpack__` and owns its memory.
nb::object OwnedArray(const TensorSpec& spec, Device device);
// Views of such an array: of one column, and of its (real, imaginary) pairs as complex numbers.
nb::object ColumnOfOwned(nb::handle owned, std::int64_t column);
nb::object OwnedAsComplex(nb::handle owned);

}  // namespace infini::ops::inline triops_abi::python
