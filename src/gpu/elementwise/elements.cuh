#pragma once

// Maps any strides, with a few elements for each thread. Its code is short and waits for memory
// once, and that is what counts in a small call.

#include <array>
#include <cstdint>

#include "gpu/elementwise/call.cuh"
#include "gpu/elementwise/map.h"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/pack.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

template <class Call>
inline constexpr unsigned kElementsOfEach = decltype(Call::work)::kIsLong ? 1
                                            : Call::kWidest < 4           ? 4
                                                                          : 2;

template <class Work, class Out, class... In>
__global__ void __launch_bounds__(kThreads)
    MapElements(const MapCall<Work, Out, In...> call, const ElementGeometry elements) {
  constexpr unsigned kEach = kElementsOfEach<decltype(call)>;
  const std::uint32_t first = blockIdx.x * (kThreads * kEach) + threadIdx.x;
  GridDependencySync(kLastBriefBlocks);
  if (first >= elements.count || IsStopped(call.proceed)) return;
  const auto exists = [&](unsigned u) { return first + u * kThreads < elements.count; };
  const auto run = [&](std::array<typename In::Type, kEach>... inputs) {
    std::int32_t targets[kEach];
#pragma unroll
    for (unsigned u = 0; u < kEach; ++u) {
      // One that does not exist repeats the first, and so brings no bad data of its own.
      const auto offsets = elements.places(first + (exists(u) ? u * kThreads : 0));
      targets[u] = offsets[0];
      ((inputs[u] = LoadElement<typename In::Type>(call.operands[In::kIndex], offsets[In::kIndex])),
       ...);
    }
    const auto results = call(inputs...);
#pragma unroll
    for (unsigned u = 0; u < kEach; ++u) {
      if (exists(u)) call.out()[targets[u]] = results[u];
    }
  };
  run(std::array<typename In::Type, kEach>{}...);
}

template <class Work, class Out, class... In>
void LaunchElements(const core::Context& context, const MapCall<Work, Out, In...>& call,
                    const ElementGeometry& elements) {
  constexpr unsigned kBlock = kThreads * kElementsOfEach<MapCall<Work, Out, In...>>;
  Launch(context, MapElements<Work, Out, In...>, WithPdl({math::CeilDiv(elements.count, kBlock)}),
         call, elements);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
