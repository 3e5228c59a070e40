#pragma once

// Maps operands of any strides and dtypes. Loads go by width and conversions by dtype, each behind
// one branch for all of a thread's elements.

#include <algorithm>
#include <cstdint>

#include "gpu/kernel/indexer.h"
#include "gpu/kernel/launch.h"
#include "gpu/map/call.h"
#include "math/convert.h"

namespace infini::ops::TRIOPS_VENDOR {

// The rare 64-bit kernel is kept small.
template <class W, std::size_t kInputs>
inline constexpr int kElementUnroll = sizeof(typename W::Count) == 8 ? 1
                                      : kInputs == 1                 ? 8
                                                                     : 4;

template <class In, int kUnroll>
struct ElementInput {
  using T = typename In::Type;

  template <class Offsets>
  __device__ void Load(const core::Operands& operands, const Offsets (&offsets)[kUnroll]) {
    const core::Operand& operand = operands[In::kIndex];
    for (std::uint64_t& value : bits) value = operand.bits;
    if (operand.data == nullptr) return;
    math::VisitWord(ElementSize(operand.dtype), [&]<class Word>(Word) {
#pragma unroll
      for (int u = 0; u < kUnroll; ++u)
        bits[u] = static_cast<const Word*>(operand.data)[offsets[u][In::kIndex]];
    });
  }

  __device__ void Convert(const core::Operands& operands) {
    math::VisitType(operands[In::kIndex].dtype, [&]<class From>(From) {
#pragma unroll
      for (int u = 0; u < kUnroll; ++u)
        bits[u] = math::ToBits(math::Convert<T, Halves>(math::FromBits<From>(bits[u])));
    });
  }

  __device__ T operator[](int u) const { return math::FromBits<T>(bits[u]); }

  std::uint64_t bits[kUnroll];
};

template <class W, class Functor, class Out, class... In>
__global__ void __launch_bounds__(kThreads)
    MapElements(const MapCall<Functor, Out, In...> call, const Indexer<W> indexer,
                const typename W::Count count) {
  using Count = typename W::Count;
  constexpr int kUnroll = kElementUnroll<W, sizeof...(In)>;
  if (IsStopped(call.proceed)) return;

  const auto run = [&](Count first, ElementInput<In, kUnroll>... inputs) {
    // Beyond the end, a thread reads its own first element again.
    typename Indexer<W>::Offsets offsets[kUnroll];
#pragma unroll
    for (int u = 0; u < kUnroll; ++u)
      offsets[u] = indexer(first + u * kThreads < count ? first + u * kThreads : first);
    (inputs.Load(call.operands, offsets), ...);
    (inputs.Convert(call.operands), ...);

    const core::Operand& out = call.operands[0];
    std::uint64_t results[kUnroll];
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) results[u] = math::ToBits(call(inputs[u]...));
    if constexpr (!std::is_base_of_v<math::MovesBits, Functor>) {  // Those write `Out` itself.
      math::VisitType(out.dtype, [&]<class To>(To) {
        for (std::uint64_t& bits : results)
          bits = math::ToBits(math::Convert<To, Halves>(math::FromBits<Out>(bits)));
      });
    }
    math::VisitWord(ElementSize(out.dtype), [&]<class Word>(Word) {
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
        if (first + u * kThreads < count)
          static_cast<Word*>(out.data)[offsets[u][0]] = static_cast<Word>(results[u]);
      }
    });
  };
  ForEachTile<kUnroll>(count, [&](Count first) { run(first, ElementInput<In, kUnroll>{}...); });
}

template <class W, class Functor, class Out, class... In>
void LaunchElements(const core::Context& context, const MapCall<Functor, Out, In...>& call,
                    const Indexer<W>& indexer, std::int64_t count) {
  Launch(context, MapElements<W, Functor, Out, In...>,
         TileGrid(count, kElementUnroll<W, sizeof...(In)>), call, indexer,
         static_cast<typename W::Count>(count));
}

}  // namespace infini::ops::TRIOPS_VENDOR
