#pragma once

// Maps any strides, with a few elements for each thread. Its code is short and waits for memory
// once, and that is what counts in a small args.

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
    ElementwiseStrided(const MapArgs<Op, Out, In...> args, const StridedGeometry elements) {
  constexpr unsigned kItems = kStridedItems<decltype(args)>;
  const std::uint32_t first = blockIdx.x * (kThreads * kItems) + threadIdx.x;
  GridDependencySync(map_tuning::kPdlTriggerBlocks);
  if (first >= elements.count || IsStopped(args.write_enable)) return;
  const auto exists = [&](unsigned u) { return first + u * kThreads < elements.count; };
  const auto run = [&](std::array<typename In::Type, kItems>... inputs) {
    std::int32_t out_offsets[kItems];
#pragma unroll
    for (unsigned u = 0; u < kItems; ++u) {
      // One that does not exist is_broadcast the first, and so brings no bad data of its own.
      const auto offsets = elements.offsets(first + (exists(u) ? u * kThreads : 0));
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
                   const StridedGeometry& elements) {
  constexpr unsigned kBlock = kThreads * kStridedItems<MapArgs<Op, Out, In...>>;
  Launch(context, ElementwiseStrided<Op, Out, In...>,
         WithPdl({math::CeilDiv(elements.count, kBlock)}), args, elements);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
