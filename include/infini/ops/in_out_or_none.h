#pragma once

#include <concepts>
#include <optional>

#include "infini/ops/schema.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi {
namespace schema {

// Holds an `optional<Tensor>`. An absent one is an empty tensor to the checks of a plan.
class TensorOrNone {
 public:
  using value_type = Tensor;

  TensorOrNone(std::nullopt_t /*none*/ = std::nullopt) {}
  TensorOrNone(const std::convertible_to<Tensor> auto& tensor)
      : tensor_(tensor), has_value_(true) {}
  TensorOrNone(const std::optional<Tensor>& tensor) {
    if (tensor) *this = *tensor;
  }

  bool has_value() const { return has_value_; }
  const Tensor& operator*() const { return tensor_; }

 private:
  Tensor tensor_{nullptr, {0}, DataType::kBool};  // First, so that it is read as any `InOut` is.
  bool has_value_ = false;
};

}  // namespace schema

// An `InOut` that may be absent.
template <const char* kName>
using InOutOrNone = schema::Declare<kName, schema::Role::kInOut, schema::TensorOrNone>;

}  // namespace infini::ops::inline triops_abi
