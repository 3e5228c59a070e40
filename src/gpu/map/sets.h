#pragma once

// Which functors share a kernel: those of about one arity, with the long ones apart, as they would
// cost the others registers. The very long ones are only in the staged kernel.

#include <cstddef>
#include <utility>

#include "base/functions.h"
#include "gpu/map/choice.h"
#include "gpu/map/map.h"
#include "gpu/map/run.h"

namespace infini::ops::TRIOPS_VENDOR {

template <int kLeastArity, int kMostArity, unsigned kTraits>
struct FunctorSet {
  static constexpr bool Holds(fn::Traits traits) {
    return traits.arity >= kLeastArity && traits.arity <= kMostArity &&
           (traits.bits & (fn::kLong | fn::kVeryLong | fn::kPredicate)) == kTraits;
  }
  template <class F>
  static constexpr bool kHolds = Holds(F::kTraits);

  template <class Value>
  using Work = Choice<Value, base::Filtered<base::FunctorsOf<Value>, FunctorSet>>;
};

// Whether the tensors among the inputs have the formula's dtype.
inline bool IsUniform(const base::Formula& formula) {
  for (std::size_t k = 1; k < core::kMaxOperands; ++k) {
    if (formula.operands[k].data != nullptr && formula.operands[k].dtype != formula.dtype)
      return false;
  }
  return true;
}

// For two inputs that meet in float32: whether input `k` has a half type, and the other has not.
inline bool IsOnlyHalf(const base::Formula& formula, std::size_t k) {
  const DataType dtype = formula.operands[k].dtype;
  return formula.dtype == DataType::kFloat32 && IsFloatingPoint(dtype) && ElementSize(dtype) == 2 &&
         formula.operands[3 - k].dtype == DataType::kFloat32;
}

}  // namespace infini::ops::TRIOPS_VENDOR
