#pragma once

// `Cat` of many strips (see `CatLayout`) in one launch. Threads follow the order of the output, so
// stores coalesce however narrow the strips are, and move the widest unit that alignment allows. A
// thread finds its strip by binary search in a table, which travels in the kernel's parameters and
// so survives graph capture. One search serves several units: down the rows of a narrow strip, or
// along a row of a wide one. A small call gives each strip its own blocks, and needs no search.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "core/dispatch/small_call.h"
#include "gpu/copy/tuning.h"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/units.cuh"
#include "math/divider.h"
#include "ops/copy/cat_layout.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// This many fit the 4 KiB of a kernel's parameters.
inline constexpr int kMaxStrips = 160;

// Distances are in units, and columns count across the strips side by side.
template <class Unit, int kCapacity>
struct StripTable {
  struct Strip {
    const Unit* from;
    Unit* to;
    std::uint32_t end;  // The column after its last.
    std::int32_t pitch;
  };

  math::Divider<std::uint32_t> width;
  math::Divider<std::uint32_t> step;  // Between a thread's units, in row-major order.
  std::uint32_t down;                 // The rows in that step, or 0 if it is along a row.
  std::uint32_t units_per_thread;
  std::uint32_t units;
  int size;
  std::int64_t pitch;
  Strip strips[kCapacity];
};

// Units per thread. Narrow ones need more to amortize the search. Memory is slower with more than
// two 16-byte packs in flight.
template <class Unit>
inline constexpr std::uint32_t kStripUnroll =
    sizeof(Unit) == kPackBytes ? 2 : std::min<std::uint32_t>(64 / sizeof(Unit), 16);

template <class Unit, int kCapacity>
__global__ void __launch_bounds__(kStreamingThreads)
    CatContiguous(const TRIOPS_GRID_CONSTANT StripTable<Unit, kCapacity> table) {
  const std::uint32_t step = table.step.divisor();
  const auto [group, lane] = table.step.Divide(blockIdx.x * kStreamingThreads + threadIdx.x);
  std::uint32_t left = table.units_per_thread;
  for (std::uint32_t position = group * left * step + lane; left > 0 && position < table.units;) {
    const auto [row, column] = table.width.Divide(position);
    int low = 0;
    std::uint32_t begin = 0;
    for (int high = table.size - 1; low < high;) {
      const int middle = (low + high) / 2;
      if (const std::uint32_t end = table.strips[middle].end; end <= column) {
        low = middle + 1;
        begin = end;
      } else {
        high = middle;
      }
    }
    const auto& strip = table.strips[low];
    // Copy as many of the thread's remaining units as lie in this strip.
    const std::uint32_t room = table.down != 0 ? table.units - position : strip.end - column;
    const std::uint32_t count = std::min(left, table.step.Divide(room - 1).quotient + 1);
    const Unit* const from = strip.from + (std::int64_t{row} * strip.pitch + (column - begin));
    Unit* const to = strip.to + (row * table.pitch + (column - begin));
    const std::int64_t from_step = table.down != 0 ? std::int64_t{table.down} * strip.pitch : step;
    const std::int64_t to_step = table.down != 0 ? table.down * table.pitch : step;

    Unit units[kStripUnroll<Unit>];
#pragma unroll
    for (std::uint32_t u = 0; u < kStripUnroll<Unit>; ++u) {
      units[u] = Unit{};
      if (u < count) units[u] = from[u * from_step];
    }
#pragma unroll
    for (std::uint32_t u = 0; u < kStripUnroll<Unit>; ++u) {
      if (u < count) StoreUnit(to + u * to_step, units[u]);
    }
    left -= count;
    position += count * step;
  }
}

// Each strip has `blocks` blocks, which are enough for the widest, and a thread copies one unit.
template <class Unit>
__global__ void __launch_bounds__(kThreads)
    CatByStrips(const math::Divider<std::uint32_t> blocks, const std::uint32_t rows,
                const TRIOPS_GRID_CONSTANT StripTable<Unit, kMaxStrips> table) {
  const auto [number, block] = blocks.Divide(blockIdx.x);
  const auto& strip = table.strips[number];
  const std::uint32_t width = strip.end - (number > 0 ? table.strips[number - 1].end : 0);
  const std::uint32_t position = block * kThreads + threadIdx.x;
  const std::uint32_t row = position / width;
  const std::uint32_t column = position % width;
  if (row < rows)
    StoreUnit(strip.to + (row * table.pitch + column),
              strip.from[std::int64_t{row} * strip.pitch + column]);
}

// A unit has `1 << shift` elements. Threads take fewer units each if there would otherwise be fewer
// than `min_threads`.
template <class Unit, int kCapacity>
void LaunchStrips(const core::Context& context, const base::CatLayout& layout,
                  std::span<const base::CatLayout::Strip> strips, int shift,
                  std::int64_t min_threads, const std::vector<Tensor>& tensors, const Tensor& out) {
  constexpr std::int64_t kWideStrip =
      concat_tuning::kWideStripBlocks * kStreamingThreads * kStripUnroll<Unit>;

  StripTable<Unit, kCapacity> table{};
  std::int64_t width = 0;
  std::int64_t widest = 0;
  for (const base::CatLayout::Strip& strip : strips) {
    width += strip.width >> shift;
    widest = std::max(widest, strip.width >> shift);
    table.strips[table.size++] = {static_cast<const Unit*>(tensors[strip.index].data()),
                                  static_cast<Unit*>(out.data()) + (strip.offset >> shift),
                                  static_cast<std::uint32_t>(width),
                                  static_cast<std::int32_t>(strip.pitch >> shift)};
  }
  table.pitch = layout.pitch >> shift;
  if constexpr (kCapacity == kMaxStrips) {
    const std::int64_t blocks = math::CeilDiv(layout.rows * widest, kThreads);
    if (core::IsSmallCall(blocks * table.size * kThreads, concat_tuning::kByStripsWeight)) {
      return Launch(context, CatByStrips<Unit>, {blocks * table.size},
                    math::Divider<std::uint32_t>(blocks), static_cast<std::uint32_t>(layout.rows),
                    table);
    }
  }
  const std::int64_t units = layout.rows * width;
  const auto each = std::clamp<std::int64_t>(units / min_threads, 1, kStripUnroll<Unit>);
  const auto down = std::bit_ceil(
      static_cast<std::uint32_t>(math::CeilDiv<std::int64_t>(kStreamingThreads, width)));
  table.down = width < kWideStrip * table.size && layout.rows >= down * each ? down : 0;
  const std::int64_t step = table.down != 0 ? down * width : kStreamingThreads;
  table.width = math::Divider<std::uint32_t>(width);
  table.step = math::Divider<std::uint32_t>(step);
  table.units_per_thread = static_cast<std::uint32_t>(each);
  table.units = static_cast<std::uint32_t>(units);
  const std::int64_t threads = math::CeilDiv(units, step * each) * step;
  Launch(context, CatContiguous<Unit, kCapacity>,
         {math::CeilDiv(threads, kStreamingThreads), kStreamingThreads}, table);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
