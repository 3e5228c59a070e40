#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <vector>

#include "infini/ops/inline_vector.h"

namespace infini::ops::inline triops_abi {

// A list of dimensions: `1`, `{0, -1}`, a vector or an optional one. `std::nullopt` and an empty
// list both mean all of them, as in PyTorch's `sum`.
class Dims : public InlineVector<std::int64_t> {
 public:
  Dims() = default;
  Dims(std::nullopt_t /*all*/) {}
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Dims(T dim) {
    push_back(static_cast<std::int64_t>(dim));
  }
  Dims(std::initializer_list<std::int64_t> dims) : InlineVector(dims) {}
  template <std::integral T>
  Dims(const std::vector<T>& dims) : InlineVector(dims) {}
  template <std::integral T>
  Dims(const std::optional<std::vector<T>>& dims) : Dims(dims ? Dims(*dims) : Dims()) {}

  // No dimension at all: a reduction then keeps the shape.
  static Dims None() {
    Dims none;
    none.is_none_ = true;
    return none;
  }
  bool MeansAll() const { return empty() && !is_none_; }

  friend bool operator==(const Dims&, const Dims&) = default;

 private:
  bool is_none_ = false;
};

}  // namespace infini::ops::inline triops_abi
