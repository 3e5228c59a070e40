// `Map::Copy` and `Map::Select`, on the same kernels as pointwise math.

#include "ops/elementwise/copy_select.h"

#include <array>
#include <cstddef>
#include <type_traits>

#include "gpu/elementwise/dispatch.cuh"
#include "math/copy_select.h"
#include "ops/elementwise/functions.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

// The op (see args.cuh) of a kernel that has only one functor.
template <class Functor>
struct SingleFunctor {
  static constexpr bool kIsExpensive = false;
  using Selects = std::is_same<Functor, math::Select>;

  template <class Out, std::size_t kCount, class... In>
  __device__ __forceinline__ static std::array<Out, kCount> Map(
      const core::Operands& /*operands*/, const std::array<In, kCount>&... in) {
    std::array<Out, kCount> out;
#pragma unroll
    for (std::size_t i = 0; i < kCount; ++i) out[i] = math::Apply<Out, Halves>(Functor{}, in[i]...);
    return out;
  }
};

}  // namespace

template <class Functor, bool kIsCommon, class Out, class... In>
void Map::RunMove(const core::Context& context,
                  lowering::MoveTypes<kIsCommon, Out, In...> /*types*/,
                  const base::Formula& formula, lowering::WriteEnable enable) const {
  if constexpr (kIsCommon) {
    const core::Operands& operands = formula.operands;
    std::size_t k = 0;
    const bool has_types = operands[0].dtype == math::kDataTypeOf<Out> &&
                           ((operands[++k].dtype == math::kDataTypeOf<In>) && ...);
    if (has_types &&
        TryFastKernels<true, Out, In...>(context, SingleFunctor<Functor>{}, operands, enable))
      return;
  }
  RunGeneric(context, AsSigned(formula), enable);
}

void Map::Copy(const core::Context& context, core::Operand out, core::Operand src,
               lowering::WriteEnable enable) const {
  lowering::VisitCopyTypes(out, src, [&](auto types, const core::Operands& operands) {
    const base::Formula formula{base::kFunction<math::fn::Same>, operands[1].dtype, operands};
    RunMove<math::Identity>(context, types, formula, enable);
  });
}

void Map::Select(const core::Context& context, core::Operand out, core::Operand condition,
                 core::Operand yes, core::Operand no, lowering::WriteEnable enable) const {
  lowering::VisitSelectTypes(
      out, condition, yes, no, [&](auto types, const core::Operands& operands) {
        const base::Formula formula{base::kFunction<math::fn::Choose>, operands[0].dtype, operands};
        RunMove<math::Select>(context, types, formula, enable);
      });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
