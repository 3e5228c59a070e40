#pragma once

// Vectorized elementwise kernel for rows along which each input is contiguous or broadcast, at any
// alignment. All packs of a thread lie in one row (`RowPartition`), so it computes the row's
// offsets once. The packs start where the output is aligned, and `LoadPacks` shifts misaligned
// inputs into place. A thread issues all its loads, then computes and stores pack by pack; the last
// threads of a row then do its two ends element by element. So odd lengths and offset views run as
// fast as the rest. It is chosen for all but small calls.

#include <algorithm>
#include <array>
#include <cstdint>

#include "gpu/elementwise/args.cuh"
#include "gpu/elementwise/map.h"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/pack.cuh"
#include "gpu/primitives/row_shares.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// The elements of a pack: 16 bytes of the widest operand, but at least 4 of the narrowest.
template <class Args>
inline constexpr int kPackSize = std::max<int>(kPackBytes / Args::kWidest, 4 / Args::kNarrowest);

template <class Args>
inline constexpr int kPackUnroll = map_tuning::kBytesPerThread / (kPackSize<Args> * Args::kWidest);

// A thread's packs of one input.
template <class In, int kSize, int kUnroll>
struct PackInput {
  using Packed = Pack<typename In::Type, kSize>;

  // This thread's column of packs in shared memory.
  __device__ static Packed* SharedPacks() {
    __shared__ Packed storage[kUnroll * kStreamingThreads];
    return storage + threadIdx.x;
  }

  __device__ __forceinline__ void SpillToShared() const {
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) SharedPacks()[u * kStreamingThreads] = packs[u];
  }

  __device__ __forceinline__ static std::array<typename In::Type, kSize> Unpack(const Packed pack) {
    std::array<typename In::Type, kSize> elements;
#pragma unroll
    for (int i = 0; i < kSize; ++i) elements[i] = pack[i];
    return elements;
  }

  Packed packs[kUnroll];
};

template <class Op, class Out, class... In>
__global__ void __launch_bounds__(kStreamingThreads)
    ElementwiseRows(const MapArgs<Op, Out, In...> args, const RowGeometry rows,
                    const RowPartition shares, const int margin) {
  constexpr int kSize = kPackSize<decltype(args)>;
  constexpr int kUnroll = kPackUnroll<decltype(args)>;
  using Result = Pack<Out, kSize>;
  GridDependencySync(map_tuning::kPdlTriggerBlocks);
  if (shares.IsIdle() || IsStopped(args.write_enable)) return;

  const RowPartition::Share share = shares.Own<kUnroll>();
  const core::Offsets row = rows.starts(share.row);
  // `column` is where the thread's first pack starts. It is negative at the start of a row that is
  // not aligned.
  const auto misaligned = static_cast<int>(reinterpret_cast<std::uintptr_t>(args.out() + row[0]) %
                                           alignof(Result) / sizeof(Out));
  const std::int64_t column = std::int64_t{share.first} * kSize - misaligned;
  const int step = shares.step() * kSize;
  // The row's ends relative to `column`, clamped to fit an int: no thread reaches as far as 2^20.
  const int begin = static_cast<int>(-std::min<std::int64_t>(column, 1 << 20));
  const int end = static_cast<int>(std::min<std::int64_t>(rows.length - column, 1 << 20));
  // Whether pack `u`, and the `margin` that a misaligned load reads around it, lie within the row.
  const auto is_whole = [&](int u) {
    return u * step >= begin + margin && u * step + kSize + margin <= end;
  };
  Out* const out = args.out() + row[0] + column;

  const auto load = [&]<class Which>(PackInput<Which, kSize, kUnroll>& input,
                                     const auto& is_wanted) {
    constexpr std::size_t k = Which::kIndex;
    if (rows.is_broadcast[k]) return;
    LoadPacks(input.packs,
              static_cast<const typename Which::Type*>(args.operands[k].data) + row[k] + column,
              step, is_wanted);
  };
  // Broadcasting a value waits for its load, so it comes after the wide loads have been issued.
  const auto broadcast = [&]<class Which>(PackInput<Which, kSize, kUnroll>& input) {
    constexpr std::size_t k = Which::kIndex;
    if (!rows.is_broadcast[k]) return;
    const auto value = LoadElement<typename Which::Type>(args.operands[k], row[k]);
    for (auto& pack : input.packs) pack = pack.From([value](int) { return value; });
  };
  const auto run = [&](PackInput<In, kSize, kUnroll>... inputs) {
    if constexpr (kSelects<Op>) {
      // A pack that the mask does not pick is not read.
      [&](auto& mask, auto& yes, auto& no) {
        load(mask, is_whole);
        broadcast(mask);
        const auto picks = [&](int u, bool value) {
          bool found = false;
          for (int i = 0; i < kSize; ++i) found |= (mask.packs[u][i].byte != 0) == value;
          return found && is_whole(u);
        };
        load(yes, [&](int u) { return picks(u, true); });
        load(no, [&](int u) { return picks(u, false); });
        broadcast(yes);
        broadcast(no);
      }(inputs...);
    } else {
      (load(inputs, is_whole), ...);
      (broadcast(inputs), ...);
    }
    const auto map = [&](int u, const auto&... elements) {
      const auto results = args(elements...);
      Result::From([&](int i) { return results[i]; }).Store(out + u * step);
    };
    if constexpr (Op::kIsExpensive) {
      // Unrolling would repeat the large code for each pack. A rolled loop cannot index registers,
      // so the packs go through shared memory.
      (inputs.SpillToShared(), ...);
#pragma unroll 1
      for (int u = 0; u < kUnroll; ++u) {
        if (is_whole(u)) map(u, inputs.Unpack(inputs.SharedPacks()[u * kStreamingThreads])...);
      }
    } else {
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
        if (is_whole(u)) map(u, inputs.Unpack(inputs.packs[u])...);
      }
    }
  };
  run(PackInput<In, kSize, kUnroll>{}...);

  // The last threads of a row share the elements before its first whole pack and after its last.
  if (!share.is_last) return;
  const int head = (margin + misaligned + kSize - 1) / kSize * kSize - misaligned;
  const int tail = margin + static_cast<int>((rows.length - margin + misaligned) & (kSize - 1));
#pragma unroll 1
  for (int j = static_cast<int>(share.first) & (shares.step() - 1); j < head + tail;
       j += shares.step()) {
    const std::int64_t i = j < head ? j : rows.length - tail + (j - head);
    args.out()[row[0] + i] = args(std::array<typename In::Type, 1>{LoadElement<typename In::Type>(
        args.operands[In::kIndex],
        row[In::kIndex] + (rows.is_broadcast[In::kIndex] ? 0 : i))}...)[0];
  }
}

// Whether every row of the operand starts on a pack of `size` elements.
template <class T>
bool IsPackAligned(const core::Operand& operand, const RowGeometry& rows, int size) {
  return (reinterpret_cast<std::uintptr_t>(operand.data) / sizeof(T) | rows.stride_bits) %
             static_cast<unsigned>(size) ==
         0;
}

// Returns false, and does nothing, if the rows do not suit this kernel.
template <class Op, class Out, class... In>
bool LaunchRows(const core::Context& context, const MapArgs<Op, Out, In...>& args,
                const RowGeometry& rows) {
  constexpr int kSize = kPackSize<MapArgs<Op, Out, In...>>;
  const bool out_aligned = IsPackAligned<Out>(args.operands[0], rows, kSize);
  const bool aligned =
      out_aligned && ((rows.is_broadcast[In::kIndex] ||
                       IsPackAligned<typename In::Type>(args.operands[In::kIndex], rows, kSize)) &&
                      ...);
  const bool is_ragged = !aligned || rows.length % kSize != 0;
  if (is_ragged && rows.length < map_tuning::kMinRaggedRowPacks * kSize) return false;

  constexpr int kUnroll = kPackUnroll<MapArgs<Op, Out, In...>>;
  const std::int64_t per_row = math::CeilDiv(rows.length + (out_aligned ? 0 : kSize - 1), kSize);
  const auto shares = RowPartition::Plan(rows.count, per_row, kUnroll);
  if (!shares) return false;
  const int margin = aligned ? 0 : std::max({kPackMargin<typename In::Type>...});
  Launch(context, ElementwiseRows<Op, Out, In...>, WithPdl(shares->grid()), args, rows, *shares,
         margin);
  return true;
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
