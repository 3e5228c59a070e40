#pragma once

// What the tests of the search family share.

#include <cstdint>
#include <optional>

#include "support/array.h"
#include "support/draw.h"

namespace infini::ops::testing {

// The value with which each of two tensors' elements takes part in a comparison. Integers are
// exact, and all else is rounded to the promoted dtype.
class Compared {
 public:
  Compared(const Array& a, const Array& b) {
    if (IsFloatingPoint(a.dtype()) || IsFloatingPoint(b.dtype()))
      Promote(a.dtype(), a.shape().empty(), b.dtype(), b.shape().empty(), common_.emplace());
  }

  Real operator()(std::uint64_t bits, DataType dtype) const {
    return common_ ? Decode(Cast(bits, dtype, *common_), *common_) : Decode(bits, dtype);
  }

 private:
  std::optional<DataType> common_;
};

// Mostly `dtype` itself, and now and then another that it can be promoted with.
inline DataType PartnerOf(DataType dtype, Draw& draw) {
  const DataType other = draw.OneIn(4) ? draw.Type() : dtype;
  DataType common{};
  return Promote(dtype, false, other, false, common) ? other : dtype;
}

}  // namespace infini::ops::testing
