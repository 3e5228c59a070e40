#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "base/unique_consecutive.h"

namespace infini::ops::inline triops_abi {

class Unique;

template <>
struct Schema<Unique> : detail::UniqueSchema<Unique, Ignored<Default<Switch<arg::kSorted>, true>>> {
  static constexpr const char* kName = "unique";
  static constexpr const char* kDoc =
      "The distinct elements in ascending order, or with `dim` the distinct slices. `inverse` has "
      "each one's place among them, and `counts` how often they occur. To allocate them, a GPU "
      "waits for their number.";
};

// `UniqueConsecutive` of a stable sort, with the same shapes and the same three ways to size the
// results. Slices are sorted by their elements in row-major order. No NaN equals another. The
// result is always sorted, so `sorted` has no effect.
class Unique : public UniqueOf<Unique> {
 public:
  using UniqueOf::UniqueOf;

  // The upper bounds: as if all were distinct.
  static std::array<TensorSpec, 3> InferOutput(const Tensor& input, Unread /*sorted*/ = {},
                                               bool return_inverse = false,
                                               bool return_counts = false,
                                               std::optional<std::int64_t> dim = std::nullopt) {
    return detail::InferUnique(kName, input, return_inverse, return_counts, dim);
  }
};

}  // namespace infini::ops::inline triops_abi
