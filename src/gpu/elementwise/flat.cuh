#pragma once

// Maps tensors that are contiguous and aligned, and numbers. With no row to find, a thread has far
// fewer instructions than in packs.cuh, and picks its functor once for both its packs.

#include <array>
#include <cstdint>

#include "core/dispatch/small_call.h"
#include "gpu/elementwise/call.cuh"
#include "gpu/elementwise/map.h"
#include "gpu/elementwise/packs.cuh"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/pack.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

inline constexpr unsigned kFlatPacks = 2;

template <class Work, class Out, class... In>
__global__ void __launch_bounds__(kStreamingThreads)
    MapFlat(const std::uint32_t count, const MapCall<Work, Out, In...> call) {
  constexpr unsigned kSize = kPackSize<decltype(call)>;
  constexpr unsigned kStep = kStreamingThreads * kSize;
  const std::uint32_t first = blockIdx.x * (kFlatPacks * kStep) + threadIdx.x * kSize;
  GridDependencySync(kLastBriefBlocks);
  if (first >= count || IsStopped(call.proceed)) return;
  // A pack or an element that does not exist repeats the thread's first.
  const auto start = [&](unsigned u) {
    return first + u * kStep < count ? first + u * kStep : +first;
  };
  const auto place = [&](unsigned u, unsigned i) {
    return start(u) + i < count ? start(u) + i : +first;
  };
  const bool is_whole = start(1) + kSize <= count;
  const auto load = [&]<class T>(const core::Operand& operand, T) {
    const T* const data = static_cast<const T*>(operand.data);
    std::array<Pack<T, kSize>, kFlatPacks> packs;
    if (data == nullptr) {
      for (auto& pack : packs)
        pack = pack.From([&](int) { return math::FromBits<T>(operand.bits); });
    } else if (is_whole) {
#pragma unroll
      for (unsigned u = 0; u < kFlatPacks; ++u)
        packs[u] = *reinterpret_cast<const Pack<T, kSize>*>(data + start(u));
    } else {
#pragma unroll
      for (unsigned u = 0; u < kFlatPacks; ++u)
        packs[u] = packs[u].From([&](unsigned i) { return data[place(u, i)]; });
    }
    return packs;
  };
  const auto unpack = [](const auto& packs) {
    std::array<decltype(packs[0][0]), kFlatPacks * kSize> elements;
#pragma unroll
    for (unsigned i = 0; i < elements.size(); ++i) elements[i] = packs[i / kSize][i % kSize];
    return elements;
  };
  const auto results = [&](const auto&... packs) {
    return call(unpack(packs)...);
  }(load(call.operands[In::kIndex], typename In::Type{})...);
  if (is_whole) {
#pragma unroll
    for (unsigned u = 0; u < kFlatPacks; ++u) {
      Pack<Out, kSize>::From([&](unsigned i) {
        return results[u * kSize + i];
      }).Store(call.out() + start(u));
    }
  } else {
#pragma unroll
    for (unsigned i = 0; i < results.size(); ++i)
      call.out()[place(i / kSize, i % kSize)] = results[i];
  }
}

// Returns false, and does nothing, if the operands do not suit this kernel.
template <class Work, class Out, class... In>
bool LaunchFlat(const core::Context& context, const MapCall<Work, Out, In...>& call,
                const RowGeometry& rows) {
  constexpr int kSize = kPackSize<MapCall<Work, Out, In...>>;
  const auto suits = [&]<class T>(std::size_t k, T) {
    return call.operands[k].data == nullptr ||
           (!rows.repeats[k] && IsPackAligned<T>(call.operands[k], rows, kSize));
  };
  // A large selection gains more from packs.cuh, which reads only what the mask picks.
  if (kSelects<Work> && !core::IsSmallCall(rows.length)) return false;
  // A tiny call would wait for the code that takes a last, partial pack.
  if (rows.length % kSize != 0 && core::IsSmallCall(rows.length, 16)) return false;
  if (rows.count != 1 || !core::Fits32Bits(rows.length) || !suits(0, Out{}) ||
      !(suits(In::kIndex, typename In::Type{}) && ...))
    return false;
  constexpr unsigned kBlock = kStreamingThreads * kFlatPacks * kSize;
  Launch(context, MapFlat<Work, Out, In...>,
         WithPdl({math::CeilDiv(rows.length, kBlock), kStreamingThreads}),
         static_cast<std::uint32_t>(rows.length), call);
  return true;
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
