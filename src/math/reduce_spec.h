#pragma once

#include <cstdint>
#include <limits>

#include "math/types.h"

namespace infini::ops::inline triops_abi::math {

// What to compute of each output's `count` elements of `dtype`.
struct ReduceSpec {
  // `kRenormFactor` takes one norm, and gives the factor for `fn::Shrink` that brings it down to
  // the limit of `renorm`. `kMinMax` gives two results.
  enum class Kind {
    kSum,
    kMean,
    kProduct,
    kRenormFactor,
    kVar,
    kStd,
    kNorm,
    kNonzeros,
    kAll,
    kAny,
    kMin,
    kMax,
    kMinMax
  };

  // Whether the result is one of the elements, or the magnitude of one.
  constexpr bool SelectsElement() const {
    return kind == Kind::kMin || kind == Kind::kMax ||
           (kind == Kind::kNorm && (parameter == kInfinity || parameter == -kInfinity));
  }
  // The mask of the bits of that element that the result keeps.
  constexpr std::uint64_t SelectedBits() const {
    return kind == Kind::kNorm ? MagnitudeBits(dtype) : ~std::uint64_t{0};
  }

  static constexpr double kInfinity = std::numeric_limits<double>::infinity();

  Kind kind;
  // The limit of `renorm`, the correction of a variance, or the order of a norm.
  double parameter = 0;
  // Whether a norm that overflows is written as minus its square root, for `kRenormFactor` to read.
  bool keeps_overflow = false;
  DataType dtype{};
  std::int64_t count = 0;
};

}  // namespace infini::ops::inline triops_abi::math
