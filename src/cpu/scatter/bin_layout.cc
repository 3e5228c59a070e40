#include "cpu/scatter/bin_layout.h"

#include <algorithm>
#include <cstdlib>
#include <type_traits>
#include <utility>

#include "cpu/primitives/block.h"
#include "cpu/primitives/independent.h"
#include "cpu/primitives/memory.h"
#include "cpu/primitives/walk.h"
#include "cpu/runtime/isa.h"
#include "math/divider.h"
#include "math/types.h"

#define HWY_TARGET_INCLUDE "cpu/scatter/bin_layout.cc"
#include <hwy/foreach_target.h>
// Highway's own headers must follow.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::scatter::HWY_NAMESPACE {

// Longer rows fill enough vectors by themselves.
constexpr std::int64_t kMaxFlatColumns = 32;

// Writes the bin of each index of `block`, and returns whether all are in range.
template <class Index>
bool FindBins(std::uint32_t* HWY_RESTRICT bins, const void* indices, Block block, BinNumbering by) {
  // Relative to `by.lowest`, so one comparison checks both ends.
  std::make_unsigned_t<Index> highest = 0;
  const auto bin_of = [&](Index index) {
    highest = std::max(highest,
                       static_cast<decltype(highest)>(static_cast<decltype(highest)>(index) -
                                                      static_cast<decltype(highest)>(by.lowest)));
    const auto low = static_cast<std::int32_t>(index);
    return (static_cast<std::uint32_t>(low) +
            static_cast<std::uint32_t>(low < 0 ? by.num_dests : 0)) *
           by.dest_step;
  };
  const Index* const first = static_cast<const Index*>(indices);
  const bool is_shared = block.row_stride == 0;
  if (block.rows > 1 && (is_shared || (block.IsDense() && block.columns <= kMaxFlatColumns))) {
    // Vectors span the rows here. The first row is extended by doubling, which takes no division.
    const std::int64_t count = block.rows * block.columns;
    for (std::int64_t c = 0; c < block.columns; ++c) {
      bins[c] = static_cast<std::uint32_t>(c) * by.column_step +
                (is_shared ? bin_of(first[c * block.column_stride]) : 0);
    }
    std::uint32_t step = by.row_step;
    for (std::int64_t done = block.columns; done < count; done *= 2, step *= 2) {
      const std::int64_t more = std::min(done, count - done);
      TRIOPS_INDEPENDENT
      for (std::int64_t i = 0; i < more; ++i) bins[done + i] = bins[i] + step;
    }
    if (!is_shared) {
      for (std::int64_t i = 0; i < count; ++i) bins[i] += bin_of(first[i]);
    }
  } else if (block.columns < 8 && block.rows > block.columns) {  // Too short for a vector.
    for (std::int64_t c = 0; c < block.columns; ++c) {
      auto origin = static_cast<std::uint32_t>(c) * by.column_step;
      for (std::int64_t r = 0; r < block.rows; ++r, origin += by.row_step) {
        bins[r * block.columns + c] =
            bin_of(first[r * block.row_stride + c * block.column_stride]) + origin;
      }
    }
  } else {
    for (std::int64_t r = 0; r < block.rows; ++r, bins += block.columns) {
      const Index* const row = first + r * block.row_stride;
      auto origin = static_cast<std::uint32_t>(r) * by.row_step;
      for (std::int64_t c = 0; c < block.columns; ++c, origin += by.column_step)
        bins[c] = bin_of(row[c * block.column_stride]) + origin;
    }
  }
  return highest < static_cast<std::uint64_t>(by.num_dests - by.lowest);
}

// Stores the `values` that are hit. The others get `self`, or in place are not written at all.
template <class Word>
void StoreBins(Word* out, const Word* self, std::int64_t stride, Word* HWY_RESTRICT values,
               const std::uint32_t* HWY_RESTRICT is_hit, std::int64_t bins) {
  if (stride == 1 && out != self) {
    TRIOPS_INDEPENDENT
    for (std::int64_t i = 0; i < bins; ++i) {
      const Word value = values[i];
      const Word old = self[i];
      out[i] = is_hit[i] != 0 ? value : old;
    }
  } else if (stride == 1 && HWY_TARGET <= HWY_AVX3) {  // AVX-512 has masked stores of every width.
    for (std::int64_t i = 0; i < bins; ++i) {
      if (is_hit[i] != 0) out[i] = values[i];
    }
  } else if (out != self) {  // A branch would be mispredicted, so this selects by a mask.
    for (std::int64_t i = 0; i < bins; ++i) {
      const Word old = self[i * stride];
      out[i * stride] = static_cast<Word>(old ^ ((old ^ values[i]) & (Word{0} - (is_hit[i] != 0))));
    }
  } else {  // For the same reason, this first lists the bins that are hit.
    std::uint16_t hits[kBatch];
    std::int64_t count = 0;
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < bins; ++i) {
      hits[count] = static_cast<std::uint16_t>(i);
      count += is_hit[i] != 0 ? 1 : 0;
    }
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < count; ++i) out[hits[i] * stride] = values[hits[i]];
  }
}

}  // namespace infini::ops::inline triops_abi::cpu::scatter::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::inline triops_abi::cpu::scatter {
namespace {

// The segments, with the axis first that groups lie along.
core::Layout GroupedSegments(const ScatterLayout& layout) {
  core::Layout::Axes axes = layout.ElementSegments().axes();
  const std::int64_t neighbours = axes[0].size;
  if (axes.size() > 1 && neighbours < std::min(kMinNeighbours, axes[1].size) &&
      neighbours * layout.positions.size <= kMaxTinyGroupElements)
    std::swap(axes[0], axes[1]);
  return core::Layout(axes);
}

std::int64_t GroupSize(const core::Layout& segments, const ScatterLayout& layout) {
  const std::int64_t num_dests = layout.destinations.count();
  const std::int64_t width =
      AreInterleaved(segments, layout)
          ? std::clamp(kSmallTableBins / num_dests / kMinInterleavedGroup * kMinInterleavedGroup,
                       kMinInterleavedGroup, kMaxInterleavedGroup)
          : kBatch / std::max(num_dests, layout.positions.size);
  return std::clamp<std::int64_t>(width, 1, segments.inner().size);
}

// Prefetches the block after this one, as the hardware does not follow the stride between its rows.
void PrefetchRows(const char* data, const Block& block, std::int64_t size) {
  if (block.rows == 1 || std::abs(block.row_stride) * size <= kCacheLine) return;
  const std::int64_t bytes = block.column_stride == 1 ? block.columns * size : 1;
  for (std::int64_t r = block.rows; r < 2 * block.rows; ++r)
    Prefetch(data, r * block.row_stride * size, bytes);
}

}  // namespace

TablePool::TablePool(const ScatterLayout& layout, std::int64_t tables, std::int64_t bins,
                     core::Workspace& workspace)
    : sum_size_(Table::SumSize(layout)),
      pitch_((math::CeilDiv(bins, kCacheLine) + 2) * kCacheLine),  // Padded against false sharing.
      sums_(workspace.Reserve<char>(tables * pitch_ * sum_size_)),
      counts_(workspace.Reserve<std::uint32_t>(tables * pitch_)) {}

Table TablePool::At(const core::Context& context, std::int64_t table) const {
  return Table{sums_.In(context), counts_.In(context), sum_size_}.From(table * pitch_);
}

bool BinLayout::Fits32Bits(const ScatterLayout& layout) {
  return core::Fits32Bits(layout.destinations.count()) &&
         core::Fits32Bits(layout.destinations.count() *
                          GroupSize(GroupedSegments(layout), layout)) &&
         (layout.merge != Merge::kMean || core::Fits32Bits(layout.positions.size));
}

BinLayout::BinLayout(const ScatterLayout& layout)
    : layout_(layout),
      segments_(GroupedSegments(layout)),
      outer_(segments_.Outer()),
      interleaved_(AreInterleaved(segments_, layout)),
      group_size_(GroupSize(segments_, layout)),
      groups_per_run_(math::CeilDiv(segments_.inner().size, group_size_)),
      full_offsets_(OffsetsOfBins(group_size_)),
      last_offsets_(OffsetsOfBins((segments_.inner().size - 1) % group_size_ + 1)) {}

core::Layout BinLayout::OffsetsOfBins(std::int64_t segments) const {
  const core::Axis across{segments, {segments_.inner().strides[kOut]}};
  core::Layout::Axes axes;
  if (interleaved_) axes.push_back(across);
  for (const core::Axis& axis : layout_.destinations.axes()) axes.push_back(axis);
  if (!interleaved_) axes.push_back(across);
  return core::Layout(axes);
}

std::int64_t BinLayout::Chunks() const {
  const std::int64_t worthwhile =
      std::min(elements() / std::max(kMinChunkElements, kMinElementsPerBin * bins()),
               math::CeilDiv(kEnoughTables, groups()));
  return std::max(worthwhile, math::CeilDiv(layout_.positions.size, kMaxInTable));
}

BinLayout::Group BinLayout::GroupAt(std::int64_t number) const {
  const core::Axis& inner = segments_.inner();
  const std::int64_t first = number % groups_per_run_ * group_size_;
  Group group{outer_.OffsetsAt(number / groups_per_run_),
              std::min(group_size_, inner.size - first)};
  for (const std::size_t k : {kOut, kIndex, kSource}) group.at[k] += first * inner.strides[k];
  return group;
}

bool BinLayout::Read(const Group& group, const ScatterLayout::Data& data, Span positions,
                     const std::function<void(const Batch&)>& visit) const {
  const auto find_bins = layout_.index_type == DataType::kInt64
                             ? TRIOPS_DISPATCH(FindBins<std::int64_t>)
                             : TRIOPS_DISPATCH(FindBins<std::int32_t>);
  const std::int64_t num_dests = layout_.destinations.count();
  const std::int64_t lowest = layout_.wraps ? -num_dests : 0;
  BinNumbering numbering{lowest, num_dests, 1, static_cast<std::uint32_t>(num_dests), 0};
  if (interleaved_) numbering = {lowest, num_dests, static_cast<std::uint32_t>(group.size), 0, 1};
  const std::int64_t at_once = kBatch / group.size;
  alignas(kCacheLine) std::uint32_t bins[kBatch];
  alignas(kCacheLine) std::uint64_t packed[kBatch];
  for (std::int64_t first = positions.begin; first < positions.end; first += at_once) {
    const std::int64_t count = std::min(at_once, positions.end - first);
    Batch batch{bins, nullptr, count * group.size};
    // Returns the start and shape of operand `k`'s block, and arranges to prefetch the next.
    const auto find = [&](std::size_t k, const void* tensor, DataType dtype, const char*& next,
                          std::int64_t& step) {
      const std::int64_t along = layout_.positions.strides[k];
      const std::int64_t across = segments_.inner().strides[k];
      const auto size = static_cast<std::int64_t>(ElementSize(dtype));
      const char* const start =
          static_cast<const char*>(tensor) + (group.at[k] + first * along) * size;
      const Block block = interleaved_ ? Block{group.size, count, across, along}
                                       : Block{count, group.size, along, across};
      next = block.IsDense() ? start + batch.count * size : start;
      step = block.IsDense() ? size : 0;
      if (!block.IsDense()) PrefetchRows(start, block, size);
      return std::pair(start, block);
    };
    const auto [indices, index_block] =
        find(kIndex, data.index, layout_.index_type, batch.next_indices, batch.index_size);
    if (!find_bins(bins, indices, index_block, numbering)) return false;
    batch.next_values = indices;
    if (data.source != nullptr) {
      const auto [source, block] =
          find(kSource, data.source, layout_.dtype, batch.next_values, batch.value_size);
      if (!block.IsDense()) PackBlock(packed, source, block, ElementSize(layout_.dtype));
      batch.values = block.IsDense() ? static_cast<const void*>(source) : packed;
    }
    visit(batch);
  }
  return true;
}

void BinLayout::Write(const Group& group, const ScatterLayout::Data& data, Span bins,
                      const Table& table, const Accumulator& accumulator) const {
  const core::Layout& offsets = group.size == group_size_ ? full_offsets_ : last_offsets_;
  const std::int64_t stride = offsets.inner().strides[kOut];
  // Prefetch the next batch or, if the group has only a part of each row of `out`, 8 rows ahead.
  const std::int64_t ahead =
      offsets.rank() > 1 ? 8 * offsets.axes()[1].strides[kOut] : kBatch * stride;
  math::VisitWord(ElementSize(layout_.dtype), [&]<class Word>(Word) {
    const auto store = TRIOPS_DISPATCH(StoreBins<Word>);
    alignas(kCacheLine) Word values[kBatch];
    alignas(kCacheLine) std::uint32_t is_hit[kBatch];
    ForEachRun(offsets, bins.begin, std::min(bins.end, offsets.count()), [&](const Run& run) {
      for (std::int64_t i = 0; i < run.length; i += kBatch) {
        const std::int64_t offset = group.at[kOut] + run.at[kOut] + i * stride;
        const std::int64_t count = std::min(kBatch, run.length - i);
        const Table part = table.From(run.position + i - bins.begin);
        Word* const out = static_cast<Word*>(data.out) + offset;
        const Word* const self = static_cast<const Word*>(data.input) + offset;
        Prefetch(out, ahead, stride == 1 ? count : 1);
        if (self != out) Prefetch(self, ahead, stride == 1 ? count : 1);
        if (stride != 1) PackBlock(values, self, {count, 1, stride, 0}, sizeof(Word));
        accumulator.FinishBins(values, is_hit, stride == 1 ? self : values, part, count);
        store(out, self, stride, values, is_hit, count);
      }
    });
  });
}

}  // namespace infini::ops::inline triops_abi::cpu::scatter
#endif
