#include "ops/elementwise/copy_select.h"

#include "cpu/elementwise/find_loop.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

template <class Functor, bool kIsCommon, class Out, class... In>
Map::Kernel KernelOf(lowering::MoveTypes<kIsCommon, Out, In...> /*types*/) {
  static constexpr Functor kFunctor{};
  return {FindLoop<Functor, Out, In...>(),
          &kFunctor,
          1 + sizeof...(In),
          {math::kDataTypeOf<Out>, math::kDataTypeOf<In>...}};
}

}  // namespace

// On the host, a `WriteEnable` never has a flag.
void Map::Copy(const core::Context& /*context*/, core::Operand out, core::Operand src,
               lowering::WriteEnable /*enable*/) const {
  lowering::VisitCopyTypes(out, src, [&](auto types, const core::Operands& operands) {
    Execute(KernelOf<math::Identity>(types), operands);
  });
}

void Map::Select(const core::Context& /*context*/, core::Operand out, core::Operand condition,
                 core::Operand yes, core::Operand no, lowering::WriteEnable /*enable*/) const {
  lowering::VisitSelectTypes(out, condition, yes, no,
                             [&](auto types, const core::Operands& operands) {
                               Execute(KernelOf<math::Select>(types), operands);
                             });
}

}  // namespace infini::ops::inline triops_abi::cpu
