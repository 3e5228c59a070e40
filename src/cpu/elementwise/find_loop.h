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

}  // namespace infini::ops::inline triops_abi::cpu
