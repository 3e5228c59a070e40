// Comparisons and logic, in the common layouts.

#include <cstdint>
#include <type_traits>

#include "gpu/elementwise/bytes.cuh"
#include "gpu/elementwise/outer.cuh"
#include "gpu/elementwise/sets.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

bool Map::RunPredicate(const core::Context& context, const base::Formula& formula) const {
  using Predicates = FunctorSet<1, 2, fn::kPredicate>;
  using math::Bool, std::uint16_t, std::uint32_t;
  const core::Operands& operands = formula.operands;
  // 0 and 1 are the same byte in all three one-byte dtypes.
  if (ElementSize(operands[0].dtype) != 1) return false;

  if (formula.dtype == DataType::kFloat32) {
    const Predicates::Work<float> work(context, formula);
    if (IsOnlyNarrow(formula, 1, 2))
      return RunCommon<false, Bool, uint16_t, uint32_t>(context, work, operands);
    if (IsOnlyNarrow(formula, 2, 2))
      return RunCommon<false, Bool, uint32_t, uint16_t>(context, work, operands);
  }
  if (!IsUniform(formula)) return false;

  return math::VisitWord(ElementSize(formula.dtype), [&]<class W>(W) {
    if constexpr (sizeof(W) == 1) {
      const Bytewise<Predicates::Functors<std::int32_t>> work(formula);
      return RunCommon<true, Bool, W, W>(context, work, operands);
    } else {
      const auto run = [&]<class Value>(Value) {
        const Predicates::Work<Value> work(context, formula);
        return LaunchOuter<W>(context, work, operands, layout_) ||
               RunCommon<true, Bool, W, W>(context, work, operands);
      };
      using Real = std::conditional_t<sizeof(W) == 8, double, float>;
      using Whole = std::conditional_t<sizeof(W) == 8, std::int64_t, std::int32_t>;
      return IsFloatingPoint(formula.dtype) ? run(Real{}) : run(Whole{});
    }
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
