// Reverses and rotates dimensions in one pass. A thread writes aligned 16-byte packs of the dense
// output. If a pack's elements adjoin in the input too, in either direction, it loads them at once.
// Otherwise, as at the end of a row or where the rotation wraps around, it gathers them singly.
// A small call takes `RollElements` instead, whose code is short and waits for memory only once.

#include "gpu/copy/roller.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <type_traits>

#include "core/dispatch/small_call.h"
#include "gpu/copy/tuning.h"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/offset_calculator.h"
#include "gpu/primitives/pack.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

constexpr int kRollUnroll = 2;
constexpr int kElementsPerThread = 4;

template <class W>
struct RollGeometry {
  using Count = typename W::Count;
  using Offset = typename W::Offset;

  struct Axis {
    __device__ Count Source(Count c) const { return c - shift + (c < shift ? size.divisor() : 0); }

    math::Divider<Count> size;
    Count shift;
    Offset stride;
  };

  // The input's offset for the first element of a row of the innermost axis, before its rotation.
  __device__ Offset RowStart(Count row) const {
    Offset offset = 0;
#pragma unroll 1
    for (int d = 1; d < rank; ++d) {
      const auto [rest, c] = axes[d].size.Divide(row);
      offset += static_cast<Offset>(axes[d].Source(c)) * axes[d].stride;
      row = rest;
    }
    return offset;
  }

  // The input's offset for an element of the output.
  __device__ Offset SourceOf(Count position) const {
    const auto [row, column] = axes[0].size.Divide(position);
    return RowStart(row) + static_cast<Offset>(axes[0].Source(column)) * axes[0].stride;
  }

  // How many rows after `row` each start one stride of the second axis after the one before.
  __device__ Count EvenRowsAfter(Count row) const {
    const Count c = axes[1].size.Divide(row).remainder;
    return axes[1].size.divisor() - 1 - std::max(+c, axes[1].Source(c));
  }

  Count count;
  Count skew;              // By how many elements the output starts after a pack does.
  Offset lowest, highest;  // Of the input's offsets.
  int rank;
  Axis axes[W::kRank];
};

// Loads the pack of the output that starts at `position`. Returns whether it has yet to be
// reversed.
template <class Word, class W>
__device__ __forceinline__ bool LoadRolled(const RollGeometry<W>& geometry, const Word* input,
                                           typename W::Count position,
                                           Pack<Word, kPackBytes / sizeof(Word)> (&pack)[1]) {
  using Offset = typename W::Offset;
  constexpr int kSize = kPackBytes / sizeof(Word);
  const auto& x = geometry.axes[0];
  auto [row, column] = x.size.Divide(position);
  Offset start = geometry.RowStart(row);
  const auto source = x.Source(column);
  if ((x.stride == 1 || x.stride == -1) && std::max(+column, +source) + kSize <= x.size.divisor()) {
    const Offset first =
        start + static_cast<Offset>(source) * x.stride - (x.stride < 0 ? kSize - 1 : 0);
    if (reinterpret_cast<std::uintptr_t>(input + first) % 4 == 0 ||
        (first - kPackMargin<Word> >= geometry.lowest &&
         first + kSize - 1 + kPackMargin<Word> <= geometry.highest)) {
      LoadPacks(pack, input + first, 0, [](int) { return true; });
      return x.stride < 0;
    }
  }
  // Each element is shifted in from the top, so the loop need not be unrolled in full.
  constexpr int kBits = 8 * sizeof(Word);
  std::uint64_t low = 0;
  std::uint64_t high = 0;
  auto even_rows = geometry.EvenRowsAfter(row);
#pragma unroll 4
  for (int i = 0; i < kSize; ++i, ++column) {
    if (column == x.size.divisor()) {
      column = 0;
      ++row;
      if (even_rows-- > 0) {
        start += geometry.axes[1].stride;
      } else {
        start = geometry.RowStart(row);
        even_rows = geometry.EvenRowsAfter(row);
      }
    }
    const std::uint64_t word = input[start + static_cast<Offset>(x.Source(column)) * x.stride];
    if constexpr (kBits == 64) {
      low = high;
      high = word;
    } else {
      low = low >> kBits | high << (64 - kBits);
      high = high >> kBits | word << (64 - kBits);
    }
  }
  pack[0] = {{static_cast<std::uint32_t>(low), static_cast<std::uint32_t>(low >> 32),
              static_cast<std::uint32_t>(high), static_cast<std::uint32_t>(high >> 32)}};
  return false;
}

template <class Word, class W>
__global__ void __launch_bounds__(kThreads)
    RollKernel(const TRIOPS_GRID_CONSTANT RollGeometry<W> geometry, const Word* input, Word* out) {
  using Count = typename W::Count;
  constexpr int kSize = kPackBytes / sizeof(Word);
  using Packed = Pack<Word, kSize>;
  GridDependencySync();
  const Count end = geometry.count + geometry.skew;
  ForEachTile<kRollUnroll>(math::CeilDiv<Count>(end, kSize), [&](Count first) {
    Packed packs[kRollUnroll][1] = {};
    bool is_whole[kRollUnroll];
    bool is_reversed[kRollUnroll];
#pragma unroll
    for (int u = 0; u < kRollUnroll; ++u) {
      const Count at = (first + u * kThreads) * kSize;
      is_whole[u] = at >= geometry.skew && at + kSize <= end;
      is_reversed[u] = is_whole[u] && LoadRolled(geometry, input, at - geometry.skew, packs[u]);
    }
#pragma unroll
    for (int u = 0; u < kRollUnroll; ++u) {
      const Count at = (first + u * kThreads) * kSize;
      if (is_whole[u]) {
        const Packed& pack = packs[u][0];
        const Packed ordered =
            is_reversed[u] ? Packed::From([&](int i) { return pack[kSize - 1 - i]; }) : pack;
        ordered.Store(out + (at - geometry.skew));
        continue;
      }
      // The output's first and last pack may be partial.
#pragma unroll 1
      for (Count i = std::max(+at, +geometry.skew); i < at + kSize && i < end; ++i)
        out[i - geometry.skew] = input[geometry.SourceOf(i - geometry.skew)];
    }
  });
}

template <class Word>
__global__ void __launch_bounds__(kThreads)
    RollElements(const TRIOPS_GRID_CONSTANT RollGeometry<Index32> geometry, const Word* input,
                 Word* out) {
  GridDependencySync();
  ForEachTile<kElementsPerThread>(geometry.count, [&](std::uint32_t first) {
    Word elements[kElementsPerThread];
#pragma unroll
    for (int u = 0; u < kElementsPerThread; ++u)
      elements[u] = input[geometry.SourceOf(std::min(first + u * kThreads, geometry.count - 1))];
#pragma unroll
    for (int u = 0; u < kElementsPerThread; ++u) {
      if (first + u * kThreads < geometry.count) out[first + u * kThreads] = elements[u];
    }
  });
}

// Gathering packs singly is slow to start, and the slower the more elements a pack has.
bool PrefersElements(const base::RollLayout& layout) {
  const base::RollLayout::Axis& x = layout.axes[0];
  const auto size = static_cast<std::int64_t>(layout.element_size);
  const bool loads_packs =
      std::abs(x.stride) == 1 && (size >= 4 || (x.size | x.shift) * size % kPackBytes == 0);
  return core::IsSmallCall(layout.count, loads_packs ? kRollPacksWeight : 1);
}

}  // namespace

void Roller::Run(const core::Context& context, const void* input, void* out) const {
  if (layout_.count == 0) return;
  std::int64_t lowest = 0;
  std::int64_t highest = 0;
  for (const base::RollLayout::Axis& axis : layout_.axes)
    (axis.stride < 0 ? lowest : highest) += (axis.size - 1) * axis.stride;
  const bool fits_32_bits = layout_.axes.size() <= Index32::kRank &&
                            core::Fits32Bits(layout_.count) &&
                            core::Fits32Bits(highest - lowest + kPackBytes);
  VisitIndexWidth(fits_32_bits, [&]<class W>(W) {
    using Count = typename W::Count;
    using Offset = typename W::Offset;
    const auto skew = static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(out) % kPackBytes /
                                                layout_.element_size);
    RollGeometry<W> geometry{static_cast<Count>(layout_.count),
                             static_cast<Count>(skew),
                             static_cast<Offset>(lowest),
                             static_cast<Offset>(highest),
                             0,
                             {}};
    for (const base::RollLayout::Axis& axis : layout_.axes) {
      geometry.axes[geometry.rank++] = {math::Divider<Count>(axis.size),
                                        static_cast<Count>(axis.shift),
                                        static_cast<Offset>(axis.stride)};
    }
    math::VisitWord(layout_.element_size, [&]<class Word>(Word) {
      const Word* const from = static_cast<const Word*>(input) + layout_.origin;
      if constexpr (std::is_same_v<W, Index32>) {
        if (PrefersElements(layout_)) {
          return Launch(context, RollElements<Word>,
                        WithPdl(TileGrid(layout_.count, kElementsPerThread)), geometry, from,
                        static_cast<Word*>(out));
        }
      }
      const std::int64_t packs = math::CeilDiv(layout_.count + skew, kPackBytes / sizeof(Word));
      Launch(context, RollKernel<Word, W>, WithPdl(TileGrid(packs, kRollUnroll)), geometry, from,
             static_cast<Word*>(out));
    });
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
