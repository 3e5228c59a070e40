#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "cpu/elementwise/map.h"
#include "cpu/runtime/isa.h"
#include "math/copy_select.h"
#include "math/types.h"

#define HWY_TARGET_INCLUDE "cpu/elementwise/loop-inl.h"
#include <hwy/foreach_target.h>

#include "cpu/elementwise/loop-inl.h"

namespace infini::ops::inline triops_abi::cpu {

template <class Functor, class Out, class... In>
Loop FindLoop() {
  using Signature = Out(Functor, In...);
  return TRIOPS_DISPATCH(LoopOf<Signature>::Run);
}

template <class Out, class... In, class Functor>
void Map::Run(const core::Context& /*context*/, const Functor& functor,
              const core::Operands& operands) const {
  Execute({FindLoop<Functor, Out, In...>(),
           &functor,
           1 + sizeof...(In),
           {math::kDataTypeOf<Out>, math::kDataTypeOf<In>...}},
          operands);
}

}  // namespace infini::ops::inline triops_abi::cpu
