// Comparisons and logic, in the common layouts.

#include <cstdint>
#include <type_traits>

#include "gpu/map/outer.h"
#include "gpu/map/sets.h"

namespace infini::ops::TRIOPS_VENDOR {

bool Map::RunPredicate(const core::Context& context, const base::Formula& formula) const {
  using Predicates = FunctorSet<1, 2, fn::kPredicate>;
  using math::Bool, std::uint16_t, std::uint32_t;
  core::Operands operands = formula.operands;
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

  // Logic needs no true to be made 1 first.
  const bool is_logic = formula.function == base::kFunction<fn::LogicalAnd> ||
                        formula.function == base::kFunction<fn::LogicalOr> ||
                        formula.function == base::kFunction<fn::LogicalNot>;
  if (is_logic && formula.dtype == DataType::kBool)
    operands[1].dtype = operands[2].dtype = DataType::kUInt8;

  const auto run = [&]<class Value, class W>(Value, W) {
    const Predicates::Work<Value> work(context, formula);
    if constexpr (sizeof(W) > 1) {
      if (LaunchOuter<W>(context, work, operands, layout_)) return true;
    }
    return RunCommon<true, Bool, W, W>(context, work, operands);
  };
  return math::VisitWord(ElementSize(formula.dtype), [&]<class W>(W word) {
    if constexpr (sizeof(W) > 1) {
      if (IsFloatingPoint(formula.dtype))
        return run(std::conditional_t < sizeof(W) == 8, double, float > {}, word);
    }
    return run(std::conditional_t < sizeof(W) == 8, std::int64_t, std::int32_t > {}, word);
  });
}

}  // namespace infini::ops::TRIOPS_VENDOR
