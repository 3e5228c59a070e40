// Pointwise math on floats, in the common layouts.

#include <cstdint>

#include "gpu/elementwise/sets.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

bool Map::RunFloats(const core::Context& context, const base::Formula& formula) const {
  using Short = FunctorSet<2, 2, fn::kPlain>;
  using std::uint8_t, std::uint16_t, std::uint32_t;
  const fn::Traits traits = base::TraitsOf(formula.function);
  const core::Operands& operands = formula.operands;
  if (operands[0].dtype != formula.dtype) return false;

  if (Short::Holds(traits) && formula.dtype != DataType::kFloat64) {
    const Short::Work<float> work(context, formula);
    const auto mix = [&]<class Full, class Part>(Full, Part) {
      if (ElementSize(formula.dtype) != sizeof(Full)) return false;
      if (IsOnlyNarrow(formula, 1, sizeof(Part)))
        return RunCommon<false, Full, Part, Full>(context, work, operands);
      return IsOnlyNarrow(formula, 2, sizeof(Part)) &&
             RunCommon<false, Full, Full, Part>(context, work, operands);
    };
    if (mix(uint32_t{}, uint16_t{}) || mix(uint32_t{}, uint8_t{}) || mix(uint16_t{}, uint8_t{}))
      return true;
  }
  if (!IsUniform(formula)) return false;

  const auto run = [&]<class Value, class W>(Value, W) {
    const auto work = [&]<class Set>(Set) {
      return typename Set::template Work<Value>(context, formula);
    };
    const auto light = [&]<class Set>(Set set) { return Light<decltype(work(set))>{work(set)}; };
    if (traits.arity == 3)
      return RunCommon<false, W, W, W, W>(context, light(FunctorSet<3, 3, fn::kPlain>{}), operands);
    if (Short::Holds(traits)) return RunCommon<true, W, W, W>(context, light(Short{}), operands);
    if constexpr (sizeof(W) < 8) {
      // These often take a number, which then needs neither registers nor shared memory.
      using ByNumber = NamedSet<fn::Pow, fn::Fmod, fn::Remainder>;
      if (ByNumber::Holds(formula.function) && operands[2].data == nullptr) {
        return RunCommon<false, W, W>(context, Choice<Value, ByNumber::Functors>(context, formula),
                                      operands);
      }
    }
    if (traits.arity == 2)
      return RunCommon<false, W, W, W>(context, work(FunctorSet<2, 2, fn::kLong>{}), operands);
    if (traits.Has(fn::kLong))
      return RunCommon<false, W, W>(context, work(FunctorSet<1, 1, fn::kLong>{}), operands);
    return RunCommon<false, W, W>(context, light(FunctorSet<1, 1, fn::kPlain>{}), operands);
  };
  if (formula.dtype == DataType::kFloat64) return run(double{}, std::uint64_t{});
  return formula.dtype == DataType::kFloat32 ? run(float{}, uint32_t{}) : run(float{}, uint16_t{});
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
