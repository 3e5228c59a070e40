#include "ops/elementwise/copy_select.h"

#include "cpu/elementwise/find_loop.h"
#include "cpu/elementwise/worker.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

template <class Functor, bool kIsCommon, class Out, class... In>
Map::Kernel KernelOf(const Functor& functor, lowering::MoveTypes<kIsCommon, Out, In...> /*types*/) {
  return {FindLoop<Functor, Out, In...>(),
          &functor,
          1 + sizeof...(In),
          {math::kDataTypeOf<Out>, math::kDataTypeOf<In>...}};
}

}  // namespace

// On the host, a `WriteEnable` never has a flag.
void Map::Copy(const core::Context& /*context*/, core::Operand out, core::Operand src,
               lowering::WriteEnable /*enable*/) const {
  lowering::VisitCopyTypes(out, src, [&](auto types, const core::Operands& operands) {
    Execute(KernelOf(kCopyFunctor, types), operands);
  });
}

void Map::Select(const core::Context& /*context*/, core::Operand out, core::Operand condition,
                 core::Operand yes, core::Operand no, lowering::WriteEnable /*enable*/) const {
  lowering::VisitSelectTypes(out, condition, yes, no,
                             [&](auto types, const core::Operands& operands) {
                               Execute(KernelOf(kSelectFunctor, types), operands);
                             });
}

}  // namespace infini::ops::inline triops_abi::cpu
