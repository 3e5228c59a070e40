#pragma once

// Between DLPack and `Tensor`. nanobind declares the tensor, and this file the rest of DLPack 1,
// which is newer than the distributions' header.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cstdint>

#include "infini/ops/tensor.h"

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
  int (*view)(void* array, nb::dlpack::dltensor* tensor);
};

// Null if the type has none that can be used.
const ExchangeApi* ExchangeApiOf(nb::handle type);

// Both give a view that is valid while their argument lives. They throw an `Error` whose message
// lacks its subject, as in "is read-only; expected ...".
Tensor ViewThrough(const ExchangeApi& api, nb::handle array);
Tensor ViewOfCapsule(nb::handle capsule, bool is_written);

// The `data()` of that view, which is quicker to get.
void* AddressThrough(const ExchangeApi& api, nb::handle array);

// A new row-major array that has `__dlpack__` and owns its memory.
nb::object OwnedArray(const TensorSpec& spec, Device device);

}  // namespace infini::ops::inline triops_abi::python
