// Picks the element widths and the set of functors for pointwise math on floats. `W` is the
// unsigned word as which an element is loaded, and `Value` the type in which it is computed.

#include <cstdint>
#include <utility>
#include <variant>

#include "gpu/elementwise/functor_sets.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

bool Map::TryFloats(const core::Context& context, const base::Formula& formula) const {
  using CheapBinary = FunctorSet<2, 2, fn::kPlain>;
  using std::uint8_t, std::uint16_t, std::uint32_t;
  const fn::Traits traits = base::TraitsOf(formula.function);
  const core::Operands& operands = formula.operands;
  if (operands[0].dtype != formula.dtype) return false;

  // Mixed inputs: float32 with a half type, or either with a mask of bytes.
  if (CheapBinary::Holds(traits) && formula.dtype != DataType::kFloat64) {
    const CheapBinary::Op<float> op(context, formula);
    const auto mix = [&]<class Wide, class Narrow>(Wide, Narrow) {
      if (ElementSize(formula.dtype) != sizeof(Wide)) return false;
      if (IsOnlyNarrow(formula, 1, sizeof(Narrow)))
        return TryFastKernels<false, Wide, Narrow, Wide>(context, op, operands);
      return IsOnlyNarrow(formula, 2, sizeof(Narrow)) &&
             TryFastKernels<false, Wide, Wide, Narrow>(context, op, operands);
    };
    if (mix(uint32_t{}, uint16_t{}) || mix(uint32_t{}, uint8_t{}) || mix(uint16_t{}, uint8_t{}))
      return true;
  }
  if (!IsUniform(formula)) return false;

  const auto run = [&]<class Value, class W>(Value, W) {
    const auto op = [&]<class Set>(Set) {
      return typename Set::template Op<Value>(context, formula);
    };
    if (traits.arity == 3)
      return TryFastKernels<false, W, W, W, W>(context, op(FunctorSet<3, 3, fn::kPlain>{}),
                                               operands);
    if (CheapBinary::Holds(traits))
      return TryFastKernels<true, W, W, W>(context, op(CheapBinary{}), operands);
    if constexpr (sizeof(W) == 2) {
      // The second input of these is often a number, which a unary kernel keeps in its parameters
      // instead of in registers and shared memory. On an H200, bfloat16 `fmod` takes 29% longer
      // without it.
      using WithScalar = NamedSet<fn::Pow, fn::Fmod, fn::Remainder>;
      if (WithScalar::Holds(formula.function) && operands[2].data == nullptr) {
        return TryFastKernels<false, W, W>(
            context, FunctorSwitch<Value, WithScalar::Functors>(context, formula), operands);
      }
    }
    if constexpr (sizeof(W) < 8) {
      // Models call `gelu` in every layer. Alone in a kernel, its code is short enough for the
      // contiguous one, which the other expensive functors cannot take.
      using OnlyGelu = NamedSet<fn::Gelu>;
      const auto* rows = std::get_if<RowGeometry>(&geometry_);
      if (OnlyGelu::Holds(formula.function) && rows != nullptr) {
        const FunctorSwitch<Value, OnlyGelu::Functors> gelu(context, formula);
        const auto args = MakeMapArgs<W, W>(gelu, operands, {}, std::index_sequence<0>{});
        if (LaunchContiguous(context, args, *rows)) return true;
      }
    }
    if (traits.arity == 2)
      return TryFastKernels<false, W, W, W>(context, op(FunctorSet<2, 2, fn::kExpensive>{}),
                                            operands);
    if (traits.Has(fn::kExpensive))
      return TryFastKernels<false, W, W>(context, op(FunctorSet<1, 1, fn::kExpensive>{}), operands);
    return TryFastKernels<false, W, W>(context, op(FunctorSet<1, 1, fn::kPlain>{}), operands);
  };
  if (formula.dtype == DataType::kFloat64) return run(double{}, std::uint64_t{});
  return formula.dtype == DataType::kFloat32 ? run(float{}, uint32_t{}) : run(float{}, uint16_t{});
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
