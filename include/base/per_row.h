#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <optional>

#include "infini/ops/schema.h"

namespace infini::ops::inline triops_abi {

// A parameter that is one number for all rows, or a tensor with one for each. `T` is `double` or
// `int64_t`. A number is held as a 0-dim host tensor of that type, so one plan serves every value.
template <class T>
class PerRow {
 public:
  PerRow(const std::convertible_to<const Tensor&> auto& tensor)
      : tensor_(static_cast<const Tensor&>(tensor)) {}
  PerRow(const std::convertible_to<Scalar> auto& number)
      : tensor_(nullptr, {}, DtypeFor(number)), number_(BitsOf(number)) {
    ViewNumber();
  }
  PerRow(const PerRow& other) : tensor_(other.tensor_), number_(other.number_) { ViewNumber(); }
  PerRow& operator=(const PerRow& other) {
    if (this == &other) return *this;
    tensor_ = other.tensor_;
    number_ = other.number_;
    ViewNumber();
    return *this;
  }

  const Tensor& tensor() const { return tensor_; }

  // The number, unless it was made from a tensor.
  std::optional<Scalar> number() const {
    if (!number_) return std::nullopt;
    if (tensor_.dtype() == DataType::kBool) return *number_ != 0;
    if (IsInteger(tensor_.dtype())) return std::bit_cast<std::int64_t>(*number_);
    return std::bit_cast<double>(*number_);
  }

 private:
  // A bool or a float keeps its dtype, so that an operator that needs another can refuse it.
  static DataType DtypeFor(const Scalar& number) {
    if (!IsInteger(number.dtype())) return number.dtype();
    return std::integral<T> ? DataType::kInt64 : DataType::kFloat64;
  }

  static std::uint64_t BitsOf(const Scalar& number) {
    return number.Visit([]<class U>(U x) {
      using Held = std::conditional_t<std::floating_point<U>, U, T>;
      return std::bit_cast<std::uint64_t>(static_cast<Held>(x));
    });
  }

  void ViewNumber() {
    if (number_) tensor_ = tensor_.WithData(&*number_);
  }

  Tensor tensor_;  // The first member, so that the framework reads a `PerRow` as a `Tensor`.
  std::optional<std::uint64_t> number_;
};

template <const char* kName, class T>
using InPerRow = schema::Declare<kName, schema::Role::kInput, PerRow<T>>;

}  // namespace infini::ops::inline triops_abi
