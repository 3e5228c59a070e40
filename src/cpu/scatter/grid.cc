#include "cpu/scatter/grid.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "cpu/isa.h"
#include "cpu/map/stage.h"
#include "cpu/walk.h"
#include "math/divider.h"
#include "math/types.h"

#define HWY_TARGET_INCLUDE "cpu/scatter/grid.cc"
#include <hwy/foreach_target.h>
// Highway's own headers must follow.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::scatter::HWY_NAMESPACE {

// A slot is the index times `scale`, and the offset of its place in the block `origins`.
template <class Index>
void FindSlots(std::uint32_t* HWY_RESTRICT slots, const void* indices, const Block block,
               const Block origins, std::uint32_t targets, std::uint32_t scale) {
  const auto step = static_cast<std::uint32_t>(origins.column_stride);
  for (std::int64_t r = 0; r < block.rows; ++r, slots += block.columns) {
    const Index* const row = static_cast<const Index*>(indices) + r * block.row_stride;
    auto origin = static_cast<std::uint32_t>(r * origins.row_stride);
    for (std::int64_t c = 0; c < block.columns; ++c, origin += step) {
      const auto index = static_cast<std::int32_t>(row[c * block.column_stride]);
      slots[c] = (static_cast<std::uint32_t>(index) + (index < 0 ? targets : 0)) * scale + origin;
    }
  }
}

// Stores the `values` whose count is not 0, and `self` for the others unless that is `out`.
template <class Word>
void StoreSlots(Word* out, const Word* self, std::int64_t stride, Word* HWY_RESTRICT values,
                const std::uint32_t* HWY_RESTRICT counts, std::int64_t slots) {
  if (stride == 1 && out != self) {
#pragma GCC ivdep
    for (std::int64_t i = 0; i < slots; ++i) {
      const Word value = values[i];
      const Word old = self[i];
      out[i] = counts[i] != 0 ? value : old;
    }
  } else if (stride == 1 && HWY_TARGET <= HWY_AVX3) {  // It has masked stores of every width.
    for (std::int64_t i = 0; i < slots; ++i) {
      if (counts[i] != 0) out[i] = values[i];
    }
  } else {  // Which slots are empty is too random for a branch.
    for (std::int64_t i = 0; i < slots; ++i) {
      const bool is_empty = counts[i] == 0;
      const Word* const sources[] = {values + i, self + i * stride};
      Word* const places[] = {out + i * stride, values + i};
      *places[is_empty && out == self] = *sources[is_empty];
    }
  }
}

}  // namespace infini::ops::cpu::scatter::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::cpu::scatter {
namespace {

// Interleaved lines fill a cache line at least, and more while their table stays small.
constexpr std::int64_t kFewestInterleaved = 16;
constexpr std::int64_t kMostInterleaved = 128;
constexpr std::int64_t kSmallTable = 1 << 13;
// In slots. The first fits any second-level cache.
constexpr std::int64_t kCachedTable = 1 << 15;
constexpr std::int64_t kLargestTable = 1 << 18;

// A chunk has this many elements, and this many for each slot, so that its table is a small part
// of its cost.
constexpr std::int64_t kSmallestChunk = 1 << 13;
constexpr std::int64_t kElementsPerSlot = 4;
constexpr std::int64_t kEnoughTables = 32;
constexpr std::int64_t kFewestTables = 4;

std::int64_t BundleWidth(const core::Layout& lines, const ScatterLayout& layout) {
  const std::int64_t targets = layout.axis.count();
  const std::int64_t width =
      AreInterleaved(lines, layout)
          ? std::clamp(kSmallTable / targets / kFewestInterleaved * kFewestInterleaved,
                       kFewestInterleaved, kMostInterleaved)
          : kBatch / std::max(targets, layout.along.size);
  return std::clamp<std::int64_t>(width, 1, lines.inner().size);
}

// The processor does not see ahead from one row of a block to the next.
void PrefetchRows(const char* data, const Block& block, std::int64_t size) {
  if (block.rows == 1 || std::abs(block.row_stride) * size <= kCacheLine) return;
  const std::int64_t bytes = block.column_stride == 1 ? block.columns * size : 1;
  for (std::int64_t r = block.rows; r < 2 * block.rows; ++r)
    Prefetch(data, r * block.row_stride * size, bytes);
}

}  // namespace

TableStock::TableStock(const ScatterLayout& layout, std::int64_t tables, std::int64_t slots,
                       core::Workspace& workspace)
    : sum_size_(Table::SumSize(layout.dtype, layout.merge)),
      pitch_((math::CeilDiv(slots, kCacheLine) + 2) * kCacheLine),  // Threads share no lines.
      sums_(workspace.Reserve<char>(tables * pitch_ * sum_size_)),
      counts_(workspace.Reserve<std::uint32_t>(tables * pitch_)) {}

Table TableStock::At(const core::Context& context, std::int64_t table) const {
  return Table{sums_.In(context), counts_.In(context), sum_size_}.From(table * pitch_);
}

bool Grid::CanCount(const ScatterLayout& layout) {
  return core::Fits32Bits(layout.axis.count()) &&
         core::Fits32Bits(layout.axis.count() * BundleWidth(AllLines(layout), layout)) &&
         (layout.merge != Merge::kMean || core::Fits32Bits(layout.along.size));
}

Grid::Grid(const ScatterLayout& layout)
    : layout_(layout),
      lines_(AllLines(layout)),
      outer_(lines_.Outer()),
      interleaved_(AreInterleaved(lines_, layout)),
      width_(BundleWidth(lines_, layout)),
      bundles_per_run_(math::CeilDiv(lines_.inner().size, width_)),
      full_(SlotsOf(width_)),
      last_(SlotsOf((lines_.inner().size - 1) % width_ + 1)) {}

core::Layout Grid::SlotsOf(std::int64_t lines) const {
  const core::Axis across{lines, {lines_.inner().strides[kOut]}};
  core::Layout::Axes axes;
  if (interleaved_) axes.push_back(across);
  for (const core::Axis& axis : layout_.axis.axes()) axes.push_back(axis);
  if (!interleaved_) axes.push_back(across);
  return core::Layout(axes);
}

std::int64_t Grid::Chunks() const {
  const std::int64_t worthwhile =
      std::min(elements() / std::max(kSmallestChunk, kElementsPerSlot * slots()),
               math::CeilDiv(kEnoughTables, bundles()));
  return std::max(worthwhile, math::CeilDiv(layout_.along.size, kMostInTable));
}

bool Grid::SuitsTables() const {
  return slots() <= kCachedTable ||
         (slots() <= kLargestTable && bundles() * Chunks() >= kFewestTables);
}

Grid::Bundle Grid::BundleAt(std::int64_t number) const {
  const core::Axis& inner = lines_.inner();
  const std::int64_t first = number % bundles_per_run_ * width_;
  Bundle bundle{outer_.OffsetsAt(number / bundles_per_run_), std::min(width_, inner.size - first)};
  for (const std::size_t k : {kOut, kIndex, kSource}) bundle.at[k] += first * inner.strides[k];
  return bundle;
}

void Grid::Read(const Bundle& bundle, const ScatterLayout::Data& data, Span positions,
                const Visit& visit) const {
  const auto find_slots = layout_.index_type == DataType::kInt64
                              ? TRIOPS_DISPATCH(FindSlots<std::int64_t>)
                              : TRIOPS_DISPATCH(FindSlots<std::int32_t>);
  const std::int64_t targets = layout_.axis.count();
  const Block origins = interleaved_ ? Block{0, 0, 1, 0} : Block{0, 0, 0, targets};
  const std::int64_t at_once = kBatch / bundle.lines;
  alignas(kCacheLine) std::uint32_t slots[kBatch];
  alignas(kCacheLine) std::uint64_t packed[kBatch];
  for (std::int64_t first = positions.begin; first < positions.end; first += at_once) {
    const std::int64_t count = std::min(at_once, positions.end - first);
    const auto find = [&](std::size_t k, const void* tensor, DataType dtype) {
      const std::int64_t along = layout_.along.strides[k];
      const std::int64_t across = lines_.inner().strides[k];
      const auto size = static_cast<std::int64_t>(ElementSize(dtype));
      const char* const start =
          static_cast<const char*>(tensor) + (bundle.at[k] + first * along) * size;
      const Block block = interleaved_ ? Block{bundle.lines, count, across, along}
                                       : Block{count, bundle.lines, along, across};
      if (!block.IsDense()) PrefetchRows(start, block, size);
      return std::pair(start, block);
    };
    const auto [indices, of_indices] = find(kIndex, data.index, layout_.index_type);
    find_slots(slots, indices, of_indices, origins, static_cast<std::uint32_t>(targets),
               static_cast<std::uint32_t>(interleaved_ ? bundle.lines : 1));
    const void* values = nullptr;
    if (data.source != nullptr) {
      const auto [source, block] = find(kSource, data.source, layout_.dtype);
      if (!block.IsDense()) PackBlock(packed, source, block, ElementSize(layout_.dtype));
      values = block.IsDense() ? static_cast<const void*>(source) : packed;
    }
    visit(slots, values, count * bundle.lines);
  }
}

void Grid::Write(const Bundle& bundle, const ScatterLayout::Data& data, Span slots,
                 const Table& table, const Folder& folder) const {
  const core::Layout& places = bundle.lines == width_ ? full_ : last_;
  const std::int64_t stride = places.inner().strides[kOut];
  // Short runs are a bundle's part of each row of `out`.
  const std::int64_t ahead = places.rank() > 1 ? 8 * places.axes()[1].strides[kOut] : 0;
  math::VisitWord(ElementSize(layout_.dtype), [&]<class Word>(Word) {
    const auto store = TRIOPS_DISPATCH(StoreSlots<Word>);
    alignas(kCacheLine) Word values[kBatch];
    ForEachRun(places, slots.begin, std::min(slots.end, places.count()), [&](const Run& run) {
      for (std::int64_t i = 0; i < run.length; i += kBatch) {
        const std::int64_t offset = bundle.at[kOut] + run.at[kOut] + i * stride;
        const std::int64_t count = std::min(kBatch, run.length - i);
        const Table part = table.From(run.position + i - slots.begin);
        Word* const out = static_cast<Word*>(data.out) + offset;
        const Word* const self = static_cast<const Word*>(data.input) + offset;
        Prefetch(out, ahead);
        Prefetch(self, ahead);
        if (stride != 1) PackBlock(values, self, {count, 1, stride, 0}, sizeof(Word));
        folder.FinishSlots(values, stride == 1 ? self : values, part, count);
        store(out, self, stride, values, part.counts, count);
      }
    });
  });
}

}  // namespace infini::ops::cpu::scatter
#endif
