#pragma once

// Vectorized elementwise kernel, for cheap functors whose operands are all contiguous and aligned,
// or immediates. A thread loads two 16-byte packs of each input, a block's width apart, applies the
// functor to both with one branch, and stores two packs. Only the thread at the end of the tensor
// goes element by element. With no row to locate, it has far fewer instructions than rows.cuh.

#include <array>
#include <cstdint>

#include "core/dispatch/small_call.h"
#include "gpu/elementwise/args.cuh"
#include "gpu/elementwise/map.h"
#include "gpu/elementwise/rows.cuh"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/pack.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

inline constexpr unsigned kPacksPerThread = 2;

template <class Op, class Out, class... In>
__global__ void __launch_bounds__(kStreamingThreads)
    ElementwiseContiguous(const std::uint32_t count, const MapArgs<Op, Out, In...> args) {
  constexpr unsigned kSize = kPackSize<decltype(args)>;
  constexpr unsigned kStep = kStreamingThreads * kSize;
  const std::uint32_t first = blockIdx.x * (kPacksPerThread * kStep) + threadIdx.x * kSize;
  GridDependencySync(map_tuning::kPdlTriggerBlocks);
  if (first >= count || IsStopped(args.write_enable)) return;
  // A pack or an element beyond the end repeats the thread's first, which needs no branch.
  const auto start = [&](unsigned u) {
    return first + u * kStep < count ? first + u * kStep : first;
  };
  const auto position = [&](unsigned u, unsigned i) {
    return start(u) + i < count ? start(u) + i : first;
  };
  const bool is_whole = start(1) + kSize <= count;
  const auto load = [&]<class T>(const core::Operand& operand, T) {
    const T* const data = static_cast<const T*>(operand.data);
    std::array<Pack<T, kSize>, kPacksPerThread> packs;
    if (data == nullptr) {
      for (auto& pack : packs)
        pack = pack.From([&](int) { return math::FromBits<T>(operand.bits); });
    } else if (is_whole) {
#pragma unroll
      for (unsigned u = 0; u < kPacksPerThread; ++u)
        packs[u] = *reinterpret_cast<const Pack<T, kSize>*>(data + start(u));
    } else {
#pragma unroll
      for (unsigned u = 0; u < kPacksPerThread; ++u)
        packs[u] = packs[u].From([&](unsigned i) { return data[position(u, i)]; });
    }
    return packs;
  };
  const auto unpack = [](const auto& packs) {
    std::array<decltype(packs[0][0]), kPacksPerThread * kSize> elements;
#pragma unroll
    for (unsigned i = 0; i < elements.size(); ++i) elements[i] = packs[i / kSize][i % kSize];
    return elements;
  };
  const auto results = [&](const auto&... packs) {
    return args(unpack(packs)...);
  }(load(args.operands[In::kIndex], typename In::Type{})...);
  if (is_whole) {
#pragma unroll
    for (unsigned u = 0; u < kPacksPerThread; ++u) {
      Pack<Out, kSize>::From([&](unsigned i) {
        return results[u * kSize + i];
      }).Store(args.out() + start(u));
    }
  } else {
#pragma unroll
    for (unsigned i = 0; i < results.size(); ++i)
      args.out()[position(i / kSize, i % kSize)] = results[i];
  }
}

// Returns false, and does nothing, if the operands do not suit this kernel.
template <class Op, class Out, class... In>
bool LaunchContiguous(const core::Context& context, const MapArgs<Op, Out, In...>& args,
                      const RowGeometry& rows) {
  constexpr int kSize = kPackSize<MapArgs<Op, Out, In...>>;
  const auto suits = [&]<class T>(std::size_t k, T) {
    return args.operands[k].data == nullptr ||
           (!rows.is_broadcast[k] && IsPackAligned<T>(args.operands[k], rows, kSize));
  };
  // A large select is faster in rows.cuh, which loads only the packs that the mask picks.
  if (kSelects<Op> && !core::IsSmallCall(rows.length)) return false;
  // A small select of 8-byte elements is faster in strided.cuh: here a thread's four elements take
  // two stores, which each fill only half of every 32-byte sector.
  if (kSelects<Op> && sizeof(Out) == 8) return false;
  if (rows.length % kSize != 0 && core::IsSmallCall(rows.length, map_tuning::kPartialPackWeight))
    return false;
  if (rows.count != 1 || !core::Fits32Bits(rows.length) || !suits(0, Out{}) ||
      !(suits(In::kIndex, typename In::Type{}) && ...))
    return false;
  constexpr unsigned kBlock = kStreamingThreads * kPacksPerThread * kSize;
  Launch(context, ElementwiseContiguous<Op, Out, In...>,
         WithPdl({math::CeilDiv(rows.length, kBlock), kStreamingThreads}),
         static_cast<std::uint32_t>(rows.length), args);
  return true;
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
