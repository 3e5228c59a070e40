#pragma once

// Maps rows that are contiguous or broadcast, a pack at a time. Each row is cut so that the
// output's packs are aligned, and the inputs follow at whatever alignment they have. Only the ends
// of a row go element by element, so odd lengths and offset views run as fast as the rest.

#include <algorithm>
#include <cstdint>

#include "gpu/kernel/launch.h"
#include "gpu/kernel/pack.h"
#include "gpu/map/call.h"
#include "gpu/map/map.h"

namespace infini::ops::TRIOPS_VENDOR {

#ifndef X_PACK_UNROLL
#define X_PACK_UNROLL 2
#endif
inline constexpr int kPackUnroll = X_PACK_UNROLL;

// At least four elements, so that a one-byte operand fills a word.
template <class Call>
inline constexpr int kPackSize = std::max<int>(4, kPackBytes / Call::kWidest);

struct PackCuts {
  math::Divider<std::uint32_t> per_row;
  std::uint32_t count;
  int margin;  // How far a whole pack must stay from the ends of its row.
};

template <class In, int kSize>
struct PackInput {
  using T = typename In::Type;

  __device__ void Start(int u, const core::Operands& operands, const RowGeometry& rows,
                        const core::Offsets& row, std::int64_t column) {
    const core::Operand& operand = operands[In::kIndex];
    if (rows.repeats[In::kIndex]) {
      loads[u].StartRepeated(LoadElement<T>(operand, row[In::kIndex]));
    } else {
      loads[u].Start(static_cast<const T*>(operand.data) + row[In::kIndex] + column);
    }
  }

  __device__ Pack<T, kSize> Finish(int u, const RowGeometry& rows) const {
    return rows.repeats[In::kIndex] ? loads[u].FinishRepeated() : loads[u].Finish();
  }

  PackLoad<T, kSize> loads[kPackUnroll];
};

template <class Functor, class Out, class... In>
__global__ void __launch_bounds__(kThreads)
    MapPacks(const MapCall<Functor, Out, In...> call, const RowGeometry rows, const PackCuts cuts) {
  constexpr int kSize = kPackSize<decltype(call)>;
  using Result = Pack<Out, kSize>;
  if (IsStopped(call.proceed)) return;

  const auto locate = [&](std::uint32_t item, core::Offsets& row) {
    const auto [number, pack] = cuts.per_row.Divide(item);
    row = rows.starts(number);
    const auto misaligned = reinterpret_cast<std::uintptr_t>(call.out() + row[0]) % alignof(Result);
    return std::int64_t{pack} * kSize - static_cast<std::int64_t>(misaligned / sizeof(Out));
  };

  const auto run = [&](PackInput<In, kSize>... inputs) {
    const std::uint32_t first = blockIdx.x * (kThreads * kPackUnroll) + threadIdx.x;
    Out* targets[kPackUnroll];
    unsigned whole = 0;
#pragma unroll
    for (int u = 0; u < kPackUnroll; ++u) {
      if (first + u * kThreads >= cuts.count) break;
      core::Offsets row;
      const std::int64_t column = locate(first + u * kThreads, row);
      if (column < cuts.margin || column > rows.length - kSize - cuts.margin) continue;
      whole |= 1U << u;
      targets[u] = call.out() + row[0] + column;
      (inputs.Start(u, call.operands, rows, row, column), ...);
    }
#pragma unroll
    for (int u = 0; u < kPackUnroll; ++u) {
      if ((whole >> u & 1) == 0) continue;
      [&](const auto&... packs) {
        Result::From([&](int i) { return call(packs[i]...); }).Store(targets[u]);
      }(inputs.Finish(u, rows)...);
    }
    if (whole == (1U << kPackUnroll) - 1) return;
#pragma unroll 1
    for (int u = 0; u < kPackUnroll && first + u * kThreads < cuts.count; ++u) {
      if ((whole >> u & 1) != 0) continue;
      core::Offsets row;
      const std::int64_t column = locate(first + u * kThreads, row);
#pragma unroll 1
      for (std::int64_t i = std::max<std::int64_t>(column, 0);
           i < column + kSize && i < rows.length; ++i) {
        call.out()[row[0] + i] = call(LoadElement<typename In::Type>(
            call.operands[In::kIndex], row[In::kIndex] + (rows.repeats[In::kIndex] ? 0 : i))...);
      }
    }
  };
  run(PackInput<In, kSize>{}...);
}

// Whether every row of the operand starts on a pack of `size` elements.
template <class T>
bool IsPackAligned(const core::Operand& operand, const RowGeometry& rows, int size) {
  return (reinterpret_cast<std::uintptr_t>(operand.data) / sizeof(T) | rows.pitches) %
             static_cast<unsigned>(size) ==
         0;
}

// Returns false, and does nothing, if the rows do not suit this kernel.
template <class Functor, class Out, class... In>
bool LaunchPacks(const core::Context& context, const MapCall<Functor, Out, In...>& call,
                 const RowGeometry& rows) {
  constexpr int kSize = kPackSize<MapCall<Functor, Out, In...>>;
  const bool out_aligned = IsPackAligned<Out>(call.operands[0], rows, kSize);
  const bool aligned =
      out_aligned && ((rows.repeats[In::kIndex] ||
                       IsPackAligned<typename In::Type>(call.operands[In::kIndex], rows, kSize)) &&
                      ...);
  // In short rows, ragged ends would be most of the work.
  constexpr int kShortestRaggedRow = 8 * kSize;
  if ((!aligned || rows.length % kSize != 0) && rows.length < kShortestRaggedRow) return false;

  const std::int64_t per_row = math::CeilDiv(rows.length + (out_aligned ? 0 : kSize - 1), kSize);
  const std::int64_t count = per_row * rows.count;
  if (!core::Fits32Bits(count)) return false;
  const int margin = aligned ? 0 : std::max({kPackMargin<typename In::Type>...});
  Launch(
      context, MapPacks<Functor, Out, In...>, TileGrid(count, kPackUnroll), call, rows,
      PackCuts{math::Divider<std::uint32_t>(per_row), static_cast<std::uint32_t>(count), margin});
  return true;
}

}  // namespace infini::ops::TRIOPS_VENDOR
