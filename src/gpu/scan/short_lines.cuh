#pragma once

// Small calls on short lines, which would spend most of their time in setting up a tile. Up to a
// team shares a line. Each lane scans a stretch of it in registers, and the lanes then pass their
// totals on.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>

#include "core/dispatch/small_call.h"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/offset_calculator.h"
#include "gpu/primitives/warp.cuh"
#include "gpu/scan/total.cuh"
#include "ops/sort/row_layout.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

struct ShortLines {
  static constexpr int kLongestStretch = 16;

  // Empty if the call does not suit this kernel. `dim` is counted from the front.
  static std::optional<ShortLines> Of(const Tensor& input, std::int64_t dim, const Tensor& out) {
    if (input.dtype() != out.dtype() || !core::IsSmallCall(out.numel(), 2)) return std::nullopt;
    const auto lines = base::RowLayout::Of(input, dim, {&out});
    const core::Layout along({core::Axis{lines.length, lines.steps}});
    if (lines.length > kLogicalWarp * kLongestStretch || !Index32::Fits(lines.starts) ||
        !core::Fits32Bits(lines.starts.Span() + along.Span()))
      return std::nullopt;
    const auto length = static_cast<unsigned>(lines.length);
    const unsigned lanes = std::min(std::bit_ceil(math::CeilDiv(length, 2)), kLogicalWarp);
    return ShortLines{static_cast<unsigned>(lines.count()),
                      static_cast<unsigned>(std::countr_zero(lanes)),
                      static_cast<int>(length),
                      static_cast<int>(math::CeilDiv(length, lanes)),
                      static_cast<int>(lines.steps[0]),
                      static_cast<int>(lines.steps[1]),
                      OffsetCalculator<Index32, 2>(lines.starts)};
  }

  Grid grid() const {
    return WithPdl({math::CeilDiv(count << lane_bits, kStreamingThreads), kStreamingThreads});
  }

  unsigned count;
  unsigned lane_bits;
  int length;
  int stretch;
  int input_step, out_step;
  OffsetCalculator<Index32, 2> starts;
};

template <class Fold, class T>
__global__ void __launch_bounds__(kStreamingThreads)
    ScanShortLines(const T* input, T* out, const ShortLines lines) {
  using Math = ScanMath<Fold, T>;
  using Total = typename Math::Total;
  const unsigned thread = blockIdx.x * kStreamingThreads + threadIdx.x;
  const unsigned line = thread >> lines.lane_bits;
  const unsigned lane = thread - (line << lines.lane_bits);
  const auto start = lines.starts(std::min(line, lines.count - 1));
  const int first = static_cast<int>(lane) * lines.stretch;
  const int length = line < lines.count ? lines.length - first : 0;
  const auto for_stretch = [&](const auto& visit) {
#pragma unroll
    for (int i = 0; i < ShortLines::kLongestStretch; ++i) {
      if (i >= lines.stretch) break;
      if (i < length) visit(i);
    }
  };

  T elements[ShortLines::kLongestStretch] = {};
  GridDependencySync();
  for_stretch([&](int i) { elements[i] = input[start[0] + (first + i) * lines.input_step]; });
  Total own = Math::Identity();
  for_stretch([&](int i) { own = Math::Append(own, elements[i]); });
  // A Sklansky scan of the lanes' totals.
  Total after = own;
#pragma unroll 1
  for (unsigned half = 1; half >> lines.lane_bits == 0; half *= 2) {
    const unsigned source = (threadIdx.x % WarpSize() & ~half) | (half - 1);
    const Total earlier = ShuffleWords(after, [=](auto word) { return Shuffle(word, source); });
    if ((lane & half) != 0) after = Math::Combine(earlier, after);
  }
  Total before = ShuffleWords(after, [](auto word) { return ShuffleUp(word, 1); });
  if (lane == 0) before = Math::Identity();
  RunningTotal<Fold, T> total(before);
  total.EndAt(own, after);
  for_stretch(
      [&](int i) { out[start[1] + (first + i) * lines.out_step] = total.Add(elements[i]); });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
