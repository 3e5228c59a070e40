// Pointwise math on floats, in the common layouts.

#include <cstdint>

#include "gpu/map/sets.h"

namespace infini::ops::TRIOPS_VENDOR {

bool Map::RunFloats(const core::Context& context, const base::Formula& formula) const {
  using Short = FunctorSet<2, 2, fn::kPlain>;
  using std::uint16_t, std::uint32_t;
  const fn::Traits traits = base::TraitsOf(formula.function);
  const core::Operands& operands = formula.operands;
  if (operands[0].dtype != formula.dtype) return false;

  // Models mix float32 and the half types all the time.
  if (Short::Holds(traits)) {
    const Short::Work<float> work(context, formula);
    if (IsOnlyHalf(formula, 1))
      return RunCommon<false, uint32_t, uint16_t, uint32_t>(context, work, operands);
    if (IsOnlyHalf(formula, 2))
      return RunCommon<false, uint32_t, uint32_t, uint16_t>(context, work, operands);
  }
  if (!IsUniform(formula)) return false;

  const auto run = [&]<class Value, class W>(Value, W) {
    const auto work = [&]<class Set>(Set) {
      return typename Set::template Work<Value>(context, formula);
    };
    if (traits.arity == 3)
      return RunCommon<false, W, W, W, W>(context, work(FunctorSet<3, 3, fn::kPlain>{}), operands);
    if (Short::Holds(traits)) return RunCommon<true, W, W, W>(context, work(Short{}), operands);
    if (traits.arity == 2)
      return RunCommon<false, W, W, W>(context, work(FunctorSet<2, 2, fn::kLong>{}), operands);
    if (traits.Has(fn::kLong))
      return RunCommon<false, W, W>(context, work(FunctorSet<1, 1, fn::kLong>{}), operands);
    return RunCommon<false, W, W>(context, work(FunctorSet<1, 1, fn::kPlain>{}), operands);
  };
  if (formula.dtype == DataType::kFloat64) return run(double{}, std::uint64_t{});
  return formula.dtype == DataType::kFloat32 ? run(float{}, uint32_t{}) : run(float{}, uint16_t{});
}

}  // namespace infini::ops::TRIOPS_VENDOR
