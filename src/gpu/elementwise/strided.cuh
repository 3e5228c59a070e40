#pragma once

// Elementwise kernel for any strides that fit 32-bit offsets. A thread takes one to four elements,
// a block's width apart, and finds each with an `OffsetCalculator`. It is chosen for layouts that
// no other fast kernel takes, and for small calls: its code is short and waits for memory only
// once.

#include <array>
#include <cstdint>

#include "gpu/elementwise/args.cuh"
#include "gpu/elementwise/map.h"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/pack.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

template <class Args>
inline constexpr unsigned kStridedItems = decltype(Args::op)::kIsExpensive ? 1
                                          : Args::kWidest < 4              ? 4
                                                                           : 2;

template <class Op, class Out, class... In>
__global__ void __launch_bounds__(kThreads)
    ElementwiseStrided(const MapArgs<Op, Out, In...> args, const StridedGeometry geometry) {
  constexpr unsigned kItems = kStridedItems<decltype(args)>;
  const std::uint32_t first = blockIdx.x * (kThreads * kItems) + threadIdx.x;
  GridDependencySync(map_tuning::kPdlTriggerBlocks);
  if (first >= geometry.count || IsStopped(args.write_enable)) return;
  const auto exists = [&](unsigned u) { return first + u * kThreads < geometry.count; };
  const auto run = [&](std::array<typename In::Type, kItems>... inputs) {
    std::int32_t out_offsets[kItems];
#pragma unroll
    for (unsigned u = 0; u < kItems; ++u) {
      // An element beyond the end repeats the first, so it cannot raise a false division by zero.
      const auto offsets = geometry.offsets(first + (exists(u) ? u * kThreads : 0));
      out_offsets[u] = offsets[0];
      ((inputs[u] = LoadElement<typename In::Type>(args.operands[In::kIndex], offsets[In::kIndex])),
       ...);
    }
    const auto results = args(inputs...);
#pragma unroll
    for (unsigned u = 0; u < kItems; ++u) {
      if (exists(u)) args.out()[out_offsets[u]] = results[u];
    }
  };
  run(std::array<typename In::Type, kItems>{}...);
}

template <class Op, class Out, class... In>
void LaunchStrided(const core::Context& context, const MapArgs<Op, Out, In...>& args,
                   const StridedGeometry& geometry) {
  constexpr unsigned kBlock = kThreads * kStridedItems<MapArgs<Op, Out, In...>>;
  Launch(context, ElementwiseStrided<Op, Out, In...>,
         WithPdl({math::CeilDiv(geometry.count, kBlock)}), args, geometry);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
