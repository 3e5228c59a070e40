#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "core/dispatch/context.h"
#include "core/tensor/operand.h"
#include "vendor_kernel.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// One input of a map, as a type: its elements, and its place among the operands.
template <class T, std::size_t kPlace>
struct Input {
  using Type = T;
  static constexpr std::size_t kIndex = kPlace;
};

// Marks work so light that it needs no long share to repay a thread's set-up. Memory is a percent
// faster with less in flight.
template <class Work>
struct Light : Work {};

template <class Work>
inline constexpr bool kIsLight = false;
template <class Work>
inline constexpr bool kIsLight<Light<Work>> = true;

// For `GridDependencySync`, in kernels whose blocks take little longer than it takes to start them.
inline constexpr unsigned kLastBriefBlocks = 256;

// Whether the first input is a mask that picks one of the other two.
template <class Work>
inline constexpr bool kSelects = requires { requires Work::Selects::value; };

// What the kernels for the common layouts take besides their geometry. `In` are `Input`s. A `Work`
// maps several elements at once, so that it can choose what to do with one branch for them all.
template <class Work, class Out, class... In>
struct MapCall {
  static constexpr std::size_t kWidest = std::max({sizeof(Out), sizeof(typename In::Type)...});
  static constexpr std::size_t kNarrowest = std::min({sizeof(Out), sizeof(typename In::Type)...});
  // Of its widest operand, a thread has this much in flight.
  static constexpr int kThreadBytes = kIsLight<Work> ? 32 : 64;

  template <std::size_t kCount>
  __device__ __forceinline__ std::array<Out, kCount> operator()(
      const std::array<typename In::Type, kCount>&... in) const {
    return work.template Map<Out>(operands, in...);
  }
  constexpr Out* out() const { return static_cast<Out*>(operands[0].data); }

  core::Operands operands;
  const std::uint64_t* proceed;
  Work work;
};

template <class Out, class... T, class Work, std::size_t... kI>
MapCall<Work, Out, Input<T, kI + 1>...> MakeMapCall(const core::Context& context, const Work& work,
                                                    const core::Operands& operands,
                                                    std::index_sequence<kI...> /*places*/) {
  return {operands, context.proceed, work};
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
