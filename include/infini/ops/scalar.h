#pragma once

#include <bit>
#include <concepts>
#include <cstdint>

#include "infini/ops/data_type.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi {

// A bool, an integer or a floating-point number, without loss.
class Scalar {
 public:
  template <std::same_as<bool> T>
  constexpr Scalar(T value) : bits_(value ? 1 : 0), dtype_(DataType::kBool) {}
  template <std::integral T>
    requires(!std::same_as<T, bool> && sizeof(T) <= sizeof(std::int64_t))
  constexpr Scalar(T value)
      : bits_(static_cast<std::uint64_t>(value)),
        dtype_(std::unsigned_integral<T> && bits_ > INT64_MAX ? DataType::kUInt64
                                                              : DataType::kInt64) {}
  template <std::floating_point T>
    requires(sizeof(T) <= sizeof(double))
  constexpr Scalar(T value)
      : bits_(std::bit_cast<std::uint64_t>(double{value})), dtype_(DataType::kFloat64) {}

  // `kBool`, `kInt64`, `kFloat64`, or `kUInt64` for an integer of 2^63 or more.
  constexpr DataType dtype() const { return dtype_; }

  // Calls `visitor` with the value as a `bool`, an `int64_t`, a `uint64_t` or a `double`.
  template <class Visitor>
  constexpr auto Visit(Visitor visitor) const {
    if (dtype_ == DataType::kFloat64) return visitor(std::bit_cast<double>(bits_));
    if (dtype_ == DataType::kInt64) return visitor(static_cast<std::int64_t>(bits_));
    if (dtype_ == DataType::kUInt64) return visitor(bits_);
    return visitor(bits_ != 0);
  }

  // A 0-dim host tensor that views this object.
  Tensor AsTensor() const { return {&bits_, dtype_}; }

 private:
  static_assert(std::endian::native == std::endian::little);

  std::uint64_t bits_;
  DataType dtype_;
};

}  // namespace infini::ops::inline triops_abi
