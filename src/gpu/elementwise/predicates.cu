// Picks the element widths and the kernel for comparisons and logical operators.

#include <cstdint>
#include <type_traits>

#include "gpu/elementwise/functor_sets.cuh"
#include "gpu/elementwise/outer_compare.cuh"
#include "gpu/elementwise/swar.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

bool Map::TryPredicate(const core::Context& context, const base::Formula& formula) const {
  using Predicates = FunctorSet<1, 2, fn::kPredicate>;
  using math::Bool, std::uint16_t, std::uint32_t;
  const core::Operands& operands = formula.operands;
  // 0 and 1 are the same byte in all three one-byte dtypes.
  if (ElementSize(operands[0].dtype) != 1) return false;

  // Mixed inputs: float32 with a half type.
  if (formula.dtype == DataType::kFloat32) {
    const Predicates::Op<float> op(context, formula);
    if (IsOnlyNarrow(formula, 1, 2))
      return TryFastKernels<false, Bool, uint16_t, uint32_t>(context, op, operands);
    if (IsOnlyNarrow(formula, 2, 2))
      return TryFastKernels<false, Bool, uint32_t, uint16_t>(context, op, operands);
  }
  if (!IsUniform(formula)) return false;

  return math::VisitWord(ElementSize(formula.dtype), [&]<class W>(W) {
    if constexpr (sizeof(W) == 1) {
      const SwarSwitch<Predicates::Functors<std::int32_t>> op(formula);
      return TryFastKernels<true, Bool, W, W>(context, op, operands);
    } else {
      const auto run = [&]<class Value>(Value) {
        const Predicates::Op<Value> op(context, formula);
        return LaunchOuterCompare<W>(context, op, operands, layout_) ||
               TryFastKernels<true, Bool, W, W>(context, op, operands);
      };
      using Real = std::conditional_t<sizeof(W) == 8, double, float>;
      using Integer = std::conditional_t<sizeof(W) == 8, std::int64_t, std::int32_t>;
      return IsFloatingPoint(formula.dtype) ? run(Real{}) : run(Integer{});
    }
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
