#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "core/context.h"
#include "core/operand.h"
#include "math/functors.h"
#include "vendor_kernel.h"

namespace infini::ops::TRIOPS_VENDOR {

// One input of a map, as a type: its elements, and its place among the operands.
template <class T, std::size_t kPlace>
struct Input {
  using Type = T;
  static constexpr std::size_t kIndex = kPlace;
};

// What every map kernel takes besides its geometry. `In` are `Input`s.
template <class Functor, class Out, class... In>
struct MapCall {
  static constexpr std::size_t kWidest = std::max({sizeof(Out), sizeof(typename In::Type)...});
  static constexpr std::size_t kNarrowest = std::min({sizeof(Out), sizeof(typename In::Type)...});

  __device__ Out operator()(typename In::Type... in) const {
    return math::Apply<Out, Halves>(functor, in...);
  }
  constexpr Out* out() const { return static_cast<Out*>(operands[0].data); }

  core::Operands operands;
  const std::uint64_t* proceed;
  Functor functor;
};

template <class Out, class... T, class Functor, std::size_t... kI>
MapCall<Functor, Out, Input<T, kI + 1>...> MakeMapCall(const core::Context& context,
                                                       const Functor& functor,
                                                       const core::Operands& operands,
                                                       std::index_sequence<kI...> /*places*/) {
  return {operands, context.proceed, functor};
}

}  // namespace infini::ops::TRIOPS_VENDOR
