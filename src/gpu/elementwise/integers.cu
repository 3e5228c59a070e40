// Picks the element width and the set of functors for pointwise math on bool and the integers.
// Unary functors share the binary kernels, with an immediate as the unused input.

#include <cstdint>
#include <type_traits>

#include "gpu/elementwise/functor_sets.cuh"
#include "gpu/elementwise/swar.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

bool Map::TryIntegers(const core::Context& context, const base::Formula& formula) const {
  const fn::Traits traits = base::TraitsOf(formula.function);
  const core::Operands& operands = formula.operands;
  if (operands[0].dtype != formula.dtype || !IsUniform(formula)) return false;

  using SwarFunctors = NamedSet<fn::BitwiseNot, fn::BitwiseAnd, fn::BitwiseOr, fn::BitwiseXor,
                                fn::Maximum, fn::Minimum, fn::ClampMin, fn::ClampMax, fn::Clamp>;
  using Byte = std::uint8_t;
  if (ElementSize(formula.dtype) == 1 && SwarFunctors::Holds(formula.function) &&
      TryFastKernels<false, Byte, Byte, Byte, Byte>(
          context, SwarSwitch<SwarFunctors::Functors>(formula), operands))
    return true;

  return math::VisitWord(ElementSize(formula.dtype), [&]<class W>(W) {
    using Value = std::conditional_t<sizeof(W) == 8, std::int64_t, std::int32_t>;
    const auto op = [&]<class Set>(Set) {
      return typename Set::template Op<Value>(context, formula);
    };
    if (traits.arity == 3)
      return TryFastKernels<false, W, W, W, W>(context, op(FunctorSet<3, 3, fn::kPlain>{}),
                                               operands);
    if (traits.Has(fn::kExpensive))
      return TryFastKernels<false, W, W, W>(context, op(FunctorSet<1, 2, fn::kExpensive>{}),
                                            operands);
    return TryFastKernels<true, W, W, W>(context, op(FunctorSet<1, 2, fn::kPlain>{}), operands);
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
