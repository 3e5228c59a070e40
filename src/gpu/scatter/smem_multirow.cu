// Short lines, as many to a block as fit its shared memory. Each thread loads its elements once, in
// the order of their addresses, and holds them through both sweeps.

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "core/dispatch/small_call.h"
#include "gpu/scatter/smem_accumulate.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

constexpr int kEach = 8;
constexpr unsigned kMaxBundlers = kWindow / kEach;
static_assert(kThreads * kEach == kDoubleBundle);

// Numbers the steps along a block's lines: line by line, or across them if that is how they lie.
struct Numbering {
  struct Place {
    std::uint32_t line;
    std::uint32_t step;
  };

  Numbering(std::int64_t lines, std::int64_t steps, bool is_across)
      : inner(is_across ? lines : steps),
        count(static_cast<unsigned>(lines * steps)),
        is_across(is_across) {}

  __device__ Place PlaceOf(unsigned number) const {
    const auto [outer, rest] = inner.Divide(number);
    return {is_across ? +rest : +outer, is_across ? +outer : +rest};
  }

  __device__ unsigned NumberOf(unsigned line, unsigned step) const {
    return is_across ? step * inner.divisor() + line : line * inner.divisor() + step;
  }

  math::Divider<std::uint32_t> inner;
  unsigned count;
  bool is_across;
};

// Offsets are in elements.
struct Bundles {
  Numbering entries;
  Numbering targets;
  unsigned lines;
  unsigned each;
  int index_step;
  int source_step;
  int target_step;
  int fraction_bits;
  OffsetCalculator<Index32, 3> starts;
};

template <class T, class Rule>
__global__ void __launch_bounds__(kMaxBundlers, 2)
    MergeBundles(const TRIOPS_GRID_CONSTANT Bundles bundles, const Indices indices,
                 const Memory memory, const GpuMerger<T> merger) {
  const unsigned first_line = blockIdx.x * bundles.each;
  const unsigned lines = std::min(bundles.lines - first_line, +bundles.each);
  const auto for_entries = [&](const auto& visit) {
#pragma unroll
    for (int u = 0; u < kEach; ++u) {
      if (u * blockDim.x >= bundles.entries.count) break;
      visit(u, u * blockDim.x + threadIdx.x);
    }
  };

  std::uint64_t loaded[kEach] = {};
  T elements[kEach] = {};
  unsigned targets[kEach];  // At first the line.
  for_entries([&](int u, unsigned entry) {
    const auto [line, step] = bundles.entries.PlaceOf(entry);
    targets[u] = entry < bundles.entries.count ? +line : +lines;
    if (targets[u] >= lines) return;
    const auto start = bundles.starts(first_line + line);
    const auto position = static_cast<int>(step);
    loaded[u] = indices.Load(start[ScatterLayout::kIndex] + position * bundles.index_step);
    elements[u] = reinterpret_cast<const T*>(
        memory.source)[start[ScatterLayout::kSource] + position * bundles.source_step];
  });
  const Sweeps<T, Rule> sweeps(bundles.targets.count, bundles.fraction_bits, merger);
  __syncthreads();

  BadIndex bad;
  for_entries([&](int u, unsigned entry) {
    unsigned step = 0;
    const bool is_good = indices.Resolve(loaded[u], step, bad) && targets[u] < lines;
    targets[u] = is_good ? bundles.targets.NumberOf(targets[u], step) : +kWindow;
    sweeps.Mark(targets[u], elements[u], entry);
  });
  indices.Report(bad);
  __syncthreads();
  for_entries([&](int u, unsigned entry) { sweeps.Collect(targets[u], elements[u], entry); });
  __syncthreads();

  sweeps.template Write<kEach>(
      bundles.targets.count, memory, [&](unsigned target, std::int64_t& offset) {
        const auto [line, step] = bundles.targets.PlaceOf(target);
        const int start =
            bundles.starts(first_line + std::min(+line, lines - 1))[ScatterLayout::kOut];
        offset = (start + static_cast<int>(step) * bundles.target_step) * std::int64_t{sizeof(T)};
        return line < lines;
      });
}

// Whether the lines are closer to one another than their steps are, in one operand.
bool LiesAcross(const core::Layout& lines, const core::Axis& steps, std::size_t operand) {
  const std::int64_t apart = std::abs(lines.inner().strides[operand]);
  return lines.inner().size > 1 && apart < std::abs(steps.strides[operand]);
}

}  // namespace

std::optional<Writer> WriteBundles(const ScatterLayout& layout) {
  const core::Layout lines = Joined({layout.lines, layout.slice});
  const core::Axis along = layout.along;
  const core::Axis axis = layout.axis.inner();
  const std::int64_t steps_span = std::max(core::Layout({along}).Span(), layout.axis.Span());
  if (!Index32::Fits(lines) || !core::Fits32Bits(lines.Span() + steps_span)) return std::nullopt;

  // An index is the wider of the two, unless the lines share it.
  const bool is_shared = lines.inner().strides[ScatterLayout::kIndex] == 0;
  const bool reads_across =
      LiesAcross(lines, along, is_shared ? ScatterLayout::kSource : ScatterLayout::kIndex);
  const bool writes_across = LiesAcross(lines, axis, ScatterLayout::kOut);
  const bool is_across = reads_across || writes_across;

  // Smaller blocks overlap their phases better, but lines that lie across need to be many.
  const std::int64_t longer = std::max(along.size, axis.size);
  const unsigned threads =
      longer <= (is_across ? 64 : 1024) || AddsDoubles(layout) ? kThreads : kMaxBundlers;
  constexpr std::int64_t kBusyBlocks = 512;
  const bool is_tiny = core::IsSmallCall(layout.count(), 32);
  const std::int64_t fewest =
      std::max<std::int64_t>(threads / longer, is_across && !is_tiny ? 32 : 1);
  std::int64_t each =
      std::min(threads * kEach / longer, std::max(fewest, lines.count() / kBusyBlocks));
  if (is_across) each -= each % std::min<std::int64_t>(std::bit_floor<std::uint64_t>(each), 32);
  each = std::min(each, lines.count());
  const std::int64_t blocks = math::CeilDiv(lines.count(), each);
  if (blocks * threads > kMaxThreads) return std::nullopt;

  const Bundles bundles{{each, along.size, reads_across},
                        {each, axis.size, writes_across},
                        static_cast<unsigned>(lines.count()),
                        static_cast<unsigned>(each),
                        static_cast<int>(along.strides[ScatterLayout::kIndex]),
                        static_cast<int>(along.strides[ScatterLayout::kSource]),
                        static_cast<int>(axis.strides[ScatterLayout::kOut]),
                        FractionBits(layout),
                        OffsetCalculator<Index32, 3>(lines)};
  return Writer{[=](const core::Context& context, const ScatterLayout::Data& data) {
                  VisitRule<true>(layout, [&]<class T, class Rule>(T, Rule) {
                    Launch(context, MergeBundles<T, Rule>,
                           {blocks, threads, Sweeps<T, Rule>::BytesFor(bundles.targets.count)},
                           bundles, IndicesOf(context, layout, data), Memory(data),
                           MergerOf<T>(layout, data));
                  });
                },
                true};
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
