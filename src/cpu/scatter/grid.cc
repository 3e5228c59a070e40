#include "cpu/scatter/grid.h"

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

#define HWY_TARGET_INCLUDE "cpu/scatter/grid.cc"
#include <hwy/foreach_target.h>
// Highway's own headers must follow.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::scatter::HWY_NAMESPACE {

// Returns whether all indices are in range.
template <class Index>
bool FindSlots(std::uint32_t* HWY_RESTRICT slots, const void* indices, Block block, Numbering by) {
  std::make_unsigned_t<Index> highest = 0;  // Counted from the lowest that is allowed.
  const auto slot_of = [&](Index index) {
    highest = std::max(highest,
                       static_cast<decltype(highest)>(static_cast<decltype(highest)>(index) -
                                                      static_cast<decltype(highest)>(by.lowest)));
    const auto low = static_cast<std::int32_t>(index);
    return (static_cast<std::uint32_t>(low) +
            static_cast<std::uint32_t>(low < 0 ? by.targets : 0)) *
           by.target_step;
  };
  const Index* const first = static_cast<const Index*>(indices);
  if (block.columns < 8 && block.rows > block.columns) {  // Too short for a vector.
    for (std::int64_t c = 0; c < block.columns; ++c) {
      auto origin = static_cast<std::uint32_t>(c) * by.column_step;
      for (std::int64_t r = 0; r < block.rows; ++r, origin += by.row_step) {
        slots[r * block.columns + c] =
            slot_of(first[r * block.row_stride + c * block.column_stride]) + origin;
      }
    }
  } else {
    for (std::int64_t r = 0; r < block.rows; ++r, slots += block.columns) {
      const Index* const row = first + r * block.row_stride;
      auto origin = static_cast<std::uint32_t>(r) * by.row_step;
      for (std::int64_t c = 0; c < block.columns; ++c, origin += by.column_step)
        slots[c] = slot_of(row[c * block.column_stride]) + origin;
    }
  }
  return highest < static_cast<std::uint64_t>(by.targets - by.lowest);
}

// Stores the `values` whose mark is not 0, and `self` for the others unless that is `out`.
template <class Word>
void StoreSlots(Word* out, const Word* self, std::int64_t stride, Word* HWY_RESTRICT values,
                const std::uint32_t* HWY_RESTRICT marks, std::int64_t slots) {
  if (stride == 1 && out != self) {
    TRIOPS_INDEPENDENT
    for (std::int64_t i = 0; i < slots; ++i) {
      const Word value = values[i];
      const Word old = self[i];
      out[i] = marks[i] != 0 ? value : old;
    }
  } else if (stride == 1 && HWY_TARGET <= HWY_AVX3) {  // It has masked stores of every width.
    for (std::int64_t i = 0; i < slots; ++i) {
      if (marks[i] != 0) out[i] = values[i];
    }
  } else {  // Which slots are empty is too random for a branch.
    for (std::int64_t i = 0; i < slots; ++i) {
      const bool is_empty = marks[i] == 0;
      const Word* const sources[] = {values + i, self + i * stride};
      Word* const places[] = {out + i * stride, values + i};
      *places[is_empty && out == self] = *sources[is_empty];
    }
  }
}

}  // namespace infini::ops::inline triops_abi::cpu::scatter::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::inline triops_abi::cpu::scatter {
namespace {

// Interleaved lines fill a cache line at least, and more while their table stays small.
constexpr std::int64_t kMinInterleaved = 16;
constexpr std::int64_t kMaxInterleaved = 128;
constexpr std::int64_t kSmallTable = 1 << 13;
// In slots. The first fits any second-level cache.
constexpr std::int64_t kCachedTable = 1 << 15;
constexpr std::int64_t kLargestTable = 1 << 18;

// A chunk has this many elements, and this many for each slot, so that its table is a small part
// of its cost.
constexpr std::int64_t kSmallestChunk = 1 << 13;
constexpr std::int64_t kElementsPerSlot = 4;
constexpr std::int64_t kEnoughTables = 32;
constexpr std::int64_t kMinTables = 4;

std::int64_t BundleWidth(const core::Layout& lines, const ScatterLayout& layout) {
  const std::int64_t targets = layout.axis.count();
  const std::int64_t width =
      AreInterleaved(lines, layout)
          ? std::clamp(kSmallTable / targets / kMinInterleaved * kMinInterleaved, kMinInterleaved,
                       kMaxInterleaved)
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
    : sum_size_(Table::SumSize(layout)),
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
  return std::max(worthwhile, math::CeilDiv(layout_.along.size, kMaxInTable));
}

bool Grid::SuitsTables() const {
  return slots() <= kCachedTable ||
         (slots() <= kLargestTable && bundles() * Chunks() >= kMinTables);
}

Grid::Bundle Grid::BundleAt(std::int64_t number) const {
  const core::Axis& inner = lines_.inner();
  const std::int64_t first = number % bundles_per_run_ * width_;
  Bundle bundle{outer_.OffsetsAt(number / bundles_per_run_), std::min(width_, inner.size - first)};
  for (const std::size_t k : {kOut, kIndex, kSource}) bundle.at[k] += first * inner.strides[k];
  return bundle;
}

bool Grid::Read(const Bundle& bundle, const ScatterLayout::Data& data, Span positions,
                const std::function<void(const Batch&)>& visit) const {
  const auto find_slots = layout_.index_type == DataType::kInt64
                              ? TRIOPS_DISPATCH(FindSlots<std::int64_t>)
                              : TRIOPS_DISPATCH(FindSlots<std::int32_t>);
  const std::int64_t targets = layout_.axis.count();
  Numbering numbering{layout_.wraps ? -targets : 0, targets, 1, static_cast<std::uint32_t>(targets),
                      0};
  if (interleaved_) numbering = {0, targets, static_cast<std::uint32_t>(bundle.lines), 0, 1};
  const std::int64_t at_once = kBatch / bundle.lines;
  alignas(kCacheLine) std::uint32_t slots[kBatch];
  alignas(kCacheLine) std::uint64_t packed[kBatch];
  for (std::int64_t first = positions.begin; first < positions.end; first += at_once) {
    const std::int64_t count = std::min(at_once, positions.end - first);
    Batch batch{slots, nullptr, count * bundle.lines};
    // Also sees to it that what follows the block gets fetched.
    const auto find = [&](std::size_t k, const void* tensor, DataType dtype, const char*& next,
                          std::int64_t& step) {
      const std::int64_t along = layout_.along.strides[k];
      const std::int64_t across = lines_.inner().strides[k];
      const auto size = static_cast<std::int64_t>(ElementSize(dtype));
      const char* const start =
          static_cast<const char*>(tensor) + (bundle.at[k] + first * along) * size;
      const Block block = interleaved_ ? Block{bundle.lines, count, across, along}
                                       : Block{count, bundle.lines, along, across};
      next = block.IsDense() ? start + batch.count * size : start;
      step = block.IsDense() ? size : 0;
      if (!block.IsDense()) PrefetchRows(start, block, size);
      return std::pair(start, block);
    };
    const auto [indices, of_indices] =
        find(kIndex, data.index, layout_.index_type, batch.next_indices, batch.index_size);
    if (!find_slots(slots, indices, of_indices, numbering)) return false;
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

void Grid::Write(const Bundle& bundle, const ScatterLayout::Data& data, Span slots,
                 const Table& table, const Folder& folder) const {
  const core::Layout& places = bundle.lines == width_ ? full_ : last_;
  const std::int64_t stride = places.inner().strides[kOut];
  // With more axes, a run is a bundle's part of one row of `out`.
  const std::int64_t ahead =
      places.rank() > 1 ? 8 * places.axes()[1].strides[kOut] : kBatch * stride;
  math::VisitWord(ElementSize(layout_.dtype), [&]<class Word>(Word) {
    const auto store = TRIOPS_DISPATCH(StoreSlots<Word>);
    alignas(kCacheLine) Word values[kBatch];
    alignas(kCacheLine) std::uint32_t marks[kBatch];
    ForEachRun(places, slots.begin, std::min(slots.end, places.count()), [&](const Run& run) {
      for (std::int64_t i = 0; i < run.length; i += kBatch) {
        const std::int64_t offset = bundle.at[kOut] + run.at[kOut] + i * stride;
        const std::int64_t count = std::min(kBatch, run.length - i);
        const Table part = table.From(run.position + i - slots.begin);
        Word* const out = static_cast<Word*>(data.out) + offset;
        const Word* const self = static_cast<const Word*>(data.input) + offset;
        Prefetch(out, ahead, stride == 1 ? count : 1);
        if (self != out) Prefetch(self, ahead, stride == 1 ? count : 1);
        if (stride != 1) PackBlock(values, self, {count, 1, stride, 0}, sizeof(Word));
        folder.FinishSlots(values, marks, stride == 1 ? self : values, part, count);
        store(out, self, stride, values, marks, count);
      }
    });
  });
}

}  // namespace infini::ops::inline triops_abi::cpu::scatter
#endif
