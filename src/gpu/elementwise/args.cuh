#pragma once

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

// One input of a map, as a type: its elements, and its place among the operands.
template <class T, std::size_t kOperand>
struct Input {
  using Type = T;
  static constexpr std::size_t kIndex = kOperand;
};

// Marks op so low_unroll that it needs no long share to repay a thread's set-up. Memory is a
// percent faster with less in flight.
template <class Op>
struct LowUnroll : Op {};

template <class Op>
inline constexpr bool kIsLowUnroll = false;
template <class Op>
inline constexpr bool kIsLowUnroll<LowUnroll<Op>> = true;

// Whether the first input is a mask that picks one of the other two.
template <class Op>
inline constexpr bool kSelects = requires { requires Op::Selects::value; };

// What the kernels for the common layouts take besides their geometry. `In` are `Input`s. A `Op`
// maps several elements at once, so that it can choose what to do with one branch for them all.
template <class Op, class Out, class... In>
struct MapArgs {
  static constexpr std::size_t kWidest = std::max({sizeof(Out), sizeof(typename In::Type)...});
  static constexpr std::size_t kNarrowest = std::min({sizeof(Out), sizeof(typename In::Type)...});
  // Of its widest operand, a thread has this much in flight.
  static constexpr int kThreadBytes =
      kIsLowUnroll<Op> ? map_tuning::kLowUnrollBytesPerThread : map_tuning::kBytesPerThread;

  template <std::size_t kCount>
  __device__ __forceinline__ std::array<Out, kCount> operator()(
      const std::array<typename In::Type, kCount>&... in) const {
    return op.template Map<Out>(operands, in...);
  }
  constexpr Out* out() const { return static_cast<Out*>(operands[0].data); }

  core::Operands operands;
  const std::uint64_t* write_enable;
  Op op;
};

template <class Out, class... T, class Op, std::size_t... kI>
MapArgs<Op, Out, Input<T, kI + 1>...> MakeMapArgs(const Op& op, const core::Operands& operands,
                                                  lowering::WriteEnable enable,
                                                  std::index_sequence<kI...> /*inputs*/) {
  return {operands, enable.flag, op};
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
