#pragma once

// Which functors share a kernel: those of about the same arity. Expensive functors have kernels of
// their own, as their registers would lower the occupancy of the cheap ones. Very expensive ones
// are only in the generic kernel.

#include <cstddef>
#include <type_traits>
#include <utility>

#include "gpu/elementwise/dispatch.cuh"
#include "gpu/elementwise/functor_switch.cuh"
#include "gpu/elementwise/map.h"
#include "ops/elementwise/functions.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// The functors with an arity in this range whose cost and predicate traits equal `kTraits`.
template <int kMinArity, int kMaxArity, unsigned kTraits>
struct FunctorSet {
  static constexpr bool Holds(fn::Traits traits) {
    return traits.arity >= kMinArity && traits.arity <= kMaxArity &&
           (traits.bits & (fn::kExpensive | fn::kVeryExpensive | fn::kPredicate)) == kTraits;
  }
  template <class F>
  static constexpr bool kHolds = Holds(F::kTraits);

  template <class Value>
  using Functors = base::Filtered<base::FunctorsOf<Value>, FunctorSet>;
  template <class Value>
  using Op = FunctorSwitch<Value, Functors<Value>>;
};

template <class... Wanted>
struct NamedSet {
  static bool Holds(base::Function function) {
    return ((function == base::kFunction<Wanted>) || ...);
  }
  template <class F>
  static constexpr bool kHolds = (std::is_same_v<F, Wanted> || ...);

  using Functors = base::Filtered<base::AllFunctors, NamedSet>;
};

// Whether the tensors among the inputs have the formula's dtype.
inline bool IsUniform(const base::Formula& formula) {
  for (std::size_t k = 1; k < core::kMaxOperands; ++k) {
    if (formula.operands[k].data != nullptr && formula.operands[k].dtype != formula.dtype)
      return false;
  }
  return true;
}

// For a binary functor on floats: whether input `k` is a narrower tensor, of a half type if `size`
// is 2 and of bytes if it is 1, while the other input has the formula's dtype. Models often mix
// float32, the half types and masks in this way, and the narrow input converts exactly.
inline bool IsOnlyNarrow(const base::Formula& formula, std::size_t k, std::size_t size) {
  const DataType dtype = formula.operands[k].dtype;
  const bool is_half = dtype == DataType::kFloat16 || dtype == DataType::kBFloat16;
  const bool is_byte =
      dtype == DataType::kBool || dtype == DataType::kInt8 || dtype == DataType::kUInt8;
  return (size == 2 ? is_half : is_byte) && size < ElementSize(formula.dtype) &&
         formula.operands[k].data != nullptr && formula.operands[3 - k].dtype == formula.dtype;
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
