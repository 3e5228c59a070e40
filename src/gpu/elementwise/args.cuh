#pragma once

// The arguments that the fast elementwise kernels share. A kernel only loads and stores, and leaves
// the computing to its `Op`, which has:
//
//   Map<Out>(operands, arrays...)  maps an array of elements from each input to an array of results
//   kIsExpensive                   whether its code is too large to repeat for each pack
//
// An op takes whole arrays so that it can pick its functor and dtype with one branch for them all.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "core/tensor/operand.h"
#include "gpu/elementwise/tuning.h"
#include "ops/elementwise/engine.h"
#include "vendor_kernel.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// Describes one input at compile time: its element type, and its index among the operands.
template <class T, std::size_t kOperand>
struct Input {
  using Type = T;
  static constexpr std::size_t kIndex = kOperand;
};

// Whether the first input is a mask that picks one of the other two.
template <class Op>
inline constexpr bool kSelects = requires { requires Op::Selects::value; };

// `In` are `Input`s.
template <class Op, class Out, class... In>
struct MapArgs {
  static constexpr std::size_t kWidest = std::max({sizeof(Out), sizeof(typename In::Type)...});
  static constexpr std::size_t kNarrowest = std::min({sizeof(Out), sizeof(typename In::Type)...});

  template <std::size_t kCount>
  __device__ __forceinline__ std::array<Out, kCount> operator()(
      const std::array<typename In::Type, kCount>&... in) const {
    return op.template Map<Out>(operands, in...);
  }
  constexpr Out* out() const { return static_cast<Out*>(operands[0].data); }

  core::Operands operands;
  const std::uint64_t* write_enable;  // See `lowering::WriteEnable`.
  Op op;
};

template <class Out, class... T, class Op, std::size_t... kI>
MapArgs<Op, Out, Input<T, kI + 1>...> MakeMapArgs(const Op& op, const core::Operands& operands,
                                                  lowering::WriteEnable enable,
                                                  std::index_sequence<kI...> /*inputs*/) {
  return {operands, enable.flag, op};
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
