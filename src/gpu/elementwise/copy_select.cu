#include "ops/elementwise/copy_select.h"

#include <array>
#include <cstddef>
#include <type_traits>

#include "gpu/elementwise/dispatch.cuh"
#include "math/copy_select.h"
#include "ops/elementwise/functions.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

// The op of a kernel that has one functor.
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

template <class Out, class... In, class Functor>
void Map::Run(const core::Context& context, const Functor& functor,
              const core::Operands& operands) const {
  std::size_t k = 0;
  const bool has_types = operands[0].dtype == math::kDataTypeOf<Out> &&
                         ((operands[++k].dtype == math::kDataTypeOf<In>) && ...);
  if (has_types && TryFastKernels<true, Out, In...>(context, SingleFunctor<Functor>{}, operands))
    return;
  RunMixed<Out, In...>(context, functor, operands);
}

template <class Out, class... In, class Functor>
void Map::RunMixed(const core::Context& context, const Functor& /*functor*/,
                   const core::Operands& operands) const {
  if constexpr (std::is_same_v<Functor, math::Identity>) {
    RunGeneric(context, AsSigned({base::kFunction<math::fn::Same>, operands[1].dtype, operands}));
  } else {
    RunGeneric(context, AsSigned({base::kFunction<math::fn::Choose>, operands[0].dtype, operands}));
  }
}

void Map::Copy(const core::Context& context, core::Operand out, core::Operand src) const {
  lowering::RunCopy(*this, context, out, src);
}

void Map::Select(const core::Context& context, core::Operand out, core::Operand condition,
                 core::Operand yes, core::Operand no) const {
  lowering::RunSelect(*this, context, out, condition, yes, no);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
