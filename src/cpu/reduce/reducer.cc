#include "cpu/reduce/reducer.h"

#include <algorithm>

#include "cpu/elementwise/map.h"
#include "cpu/primitives/block.h"
#include "cpu/primitives/memory.h"
#include "cpu/primitives/walk.h"
#include "cpu/reduce/tuning.h"
#include "cpu/runtime/parallel.h"
#include "math/divider.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

using base::ReducedLayout;
using math::CeilDiv;

constexpr std::size_t kInput = ReducedLayout::kInput;

template <std::size_t kSize>
struct alignas(kCacheLine) Bytes {
  char data[kSize];
};
using Totals = Bytes<kMaxTotals * kMaxTotalBytes>;
using Results = Bytes<kMaxTotals * sizeof(std::int64_t)>;

bool IsNarrow(const core::Layout& kept) { return kept.inner().size < kMinColumns; }

core::Layout SegmentsOf(const core::Layout& kept) {
  if (!IsNarrow(kept)) return kept.Outer();
  core::Layout::Axes axes = kept.axes();
  if (axes.size() > 1) axes.erase(axes.begin() + 1);
  return core::Layout(axes);
}

// Writes `count` contiguous results of the dtype `from`.
void Store(const core::Operand& out, std::int64_t offset, std::int64_t stride, void* results,
           DataType from, std::int64_t count) {
  const std::size_t size = ElementSize(out.dtype);
  char* const to = static_cast<char*>(out.data) + offset * static_cast<std::int64_t>(size);
  const Converter convert(out.dtype, from);
  if (stride == 1 || count == 1) return convert(to, results, count);
  Results converted;
  convert(converted.data, results, count);
  UnpackBlock(to, converted.data, {count, 1, stride, 0}, size);
}

}  // namespace

Reducer::Reducer(const ReducedLayout& layout, const math::ReduceSpec& spec,
                 core::Workspace& workspace)
    : spec_(spec),
      loops_(ReduceLoops::For(spec)),
      element_size_(static_cast<std::int64_t>(ElementSize(spec.dtype))),
      reduced_(layout.reduced),
      runs_(reduced_.Outer()),
      segment_(IsNarrow(layout.kept) ? layout.kept.Outer().inner() : layout.kept.inner()),
      segments_(SegmentsOf(layout.kept)),
      interleaved_(IsNarrow(layout.kept) ? layout.kept.inner().size : 1),
      reads_columns_(
          segment_.size >= kMinColumns && reduced_.count() > 0 &&
          (reduced_.count() < kMinRowLength || (layout.IsAcrossOutputs() && interleaved_ == 1))) {
  SizeTasks();
  if (splits_ > 1) {
    partials_ = workspace.Reserve<char>(splits_ * layout.kept.count() *
                                        static_cast<std::int64_t>(loops_->total_size));
  }
}

void Reducer::SizeTasks() {
  const std::int64_t count = std::max<std::int64_t>(reduced_.count(), 1);
  const std::int64_t run = std::max<std::int64_t>(reduced_.inner().size, 1);
  if (reads_columns_) {
    const std::int64_t rows = std::min(run, loops_->column_run);
    const std::int64_t widest = segment_.strides[kInput] == 1
                                    ? kMaxTotals
                                    : std::min(kStagedBytes / (rows * element_size_), kMaxTotals);
    // The groups are about equally wide, so that the threads get equal work.
    const std::int64_t even =
        CeilDiv(segment_.size, std::max<std::int64_t>(CeilDiv(segment_.size, widest), 1));
    group_size_ = std::min({segment_.size, widest, CeilDiv(even, kCacheLine) * kCacheLine});
    const std::int64_t groups = CeilDiv(segment_.size, group_size_) * segments_.count();
    const std::int64_t longest = kRunsPerTask * std::max<std::int64_t>(rows, kMinCountedRows);
    const std::int64_t shortest =
        std::max<std::int64_t>(kTaskBytes / (group_size_ * element_size_), kMinSplitRows);
    split_length_ = std::min(longest, std::max(count / CeilDiv(kWantedTasks, groups), shortest));
    split_length_ = CeilDiv(split_length_, rows) * rows;
  } else {
    split_length_ =
        kRunsPerTask * (run < ReducedLayout::kLongRun
                            ? loops_->row_run / run * run
                            : std::clamp(run, loops_->row_run / kMaxRunShrink, loops_->row_run));
    group_size_ =
        std::clamp<std::int64_t>(kTaskBytes / (std::min(split_length_, count) * element_size_), 1,
                                 std::min(segment_.size, kMaxTotals));
  }
  split_length_ = std::min(split_length_, count);
  groups_per_segment_ = CeilDiv(segment_.size, group_size_);
  splits_ = CeilDiv(count, split_length_);
}

Reducer::Group Reducer::GroupAt(std::int64_t number) const {
  const std::int64_t rest = number / interleaved_;
  const std::int64_t segment = rest / groups_per_segment_ * interleaved_ + number % interleaved_;
  const std::int64_t first = rest % groups_per_segment_ * group_size_;
  Group group{segments_.OffsetsAt(segment), std::min(group_size_, segment_.size - first),
              segment * segment_.size + first};
  for (std::size_t k = 0; k < core::kMaxOperands; ++k) group.at[k] += first * segment_.strides[k];
  return group;
}

void Reducer::Run(const core::Context& context, const base::ReducedData& data) const {
  const std::int64_t groups = segments_.count() * groups_per_segment_;
  const auto total_size = static_cast<std::int64_t>(loops_->total_size);
  const auto partial = [&](const Group& group, std::int64_t split) {
    return partials_.In(context) +
           (split * segments_.count() * segment_.size + group.position) * total_size;
  };
  const std::int64_t task_bytes = group_size_ * (split_length_ * element_size_ + kOutputCostBytes);
  ParallelFor(groups * splits_, task_bytes, [&](std::int64_t first_task, std::int64_t end_task) {
    Totals totals;
    for (std::int64_t task = first_task; task < end_task; ++task) {
      const std::int64_t rest = task / interleaved_;
      const std::int64_t split = rest % splits_;
      const Group group = GroupAt(rest / splits_ * interleaved_ + task % interleaved_);
      const std::int64_t begin = split * split_length_;
      const std::int64_t end = std::min(begin + split_length_, reduced_.count());
      if (begin == end) {
        loops_->Clear(totals.data, group.count);
      } else {
        const char* input = static_cast<const char*>(data.input) + group.at[kInput] * element_size_;
        (this->*(reads_columns_ ? &Reducer::ReduceColumns : &Reducer::ReduceRows))(
            input, group.count, begin, end, totals.data);
      }
      if (splits_ == 1) {
        Write(data, group, totals.data);
      } else {
        std::copy_n(totals.data, group.count * total_size, partial(group, split));
      }
    }
  });
  if (splits_ == 1) return;
  ParallelFor(groups, splits_ * group_size_ * total_size,
              [&](std::int64_t begin, std::int64_t end) {
                for (std::int64_t number = begin; number < end; ++number) {
                  const Group group = GroupAt(number);
                  // With one group the splits are contiguous, so one call merges a whole level of
                  // the tree.
                  const std::int64_t at_once = groups == 1 ? splits_ : 1;
                  for (std::int64_t left = splits_; left > 1; left = CeilDiv(left, 2)) {
                    for (std::int64_t split = 0; split < left / 2; split += at_once) {
                      loops_->Merge(partial(group, split), partial(group, split + CeilDiv(left, 2)),
                                    group.count * std::min(at_once, left / 2));
                    }
                  }
                  Write(data, group, partial(group, 0));
                }
              });
}

void Reducer::ReduceColumns(const char* input, std::int64_t count, std::int64_t begin,
                            std::int64_t end, void* totals) const {
  const core::Offsets& step = reduced_.inner().strides;
  Bytes<kStagedBytes> staged;
  Totals fresh;
  ForEachRun(reduced_, begin, end, [&](const cpu::Run& run) {
    for (std::int64_t first = 0; first < run.length; first += loops_->column_run) {
      ReducedRows rows{input + (run.at[kInput] + first * step[kInput]) * element_size_,
                       step[kInput],
                       std::min(loops_->column_run, run.length - first),
                       count,
                       run.at[ReducedLayout::kIndex] + first * step[ReducedLayout::kIndex],
                       step[ReducedLayout::kIndex]};
      const bool is_last = run.position + first + rows.count == reduced_.count();
      std::int64_t next = is_last ? count - first * rows.pitch : rows.count * rows.pitch;
      if (segment_.strides[kInput] != 1) {
        PackBlock(staged.data, rows.data, {count, rows.count, segment_.strides[kInput], rows.pitch},
                  static_cast<std::size_t>(element_size_));
        rows.data = staged.data;
        rows.pitch = count;
        next = 0;
      }
      const bool is_first = run.position + first == begin;
      loops_->ReduceColumns(rows, next, is_first ? totals : fresh.data);
      if (!is_first) loops_->Merge(totals, fresh.data, count);
    }
  });
}

void Reducer::ReduceRows(const char* input, std::int64_t count, std::int64_t begin,
                         std::int64_t end, void* totals) const {
  const std::int64_t length = reduced_.inner().size;
  const core::Offsets& step = reduced_.inner().strides;
  Bytes<kStagedBytes> staged;
  const std::int64_t capacity = kStagedBytes / element_size_;
  // Packs a block of each output's elements into a contiguous row, and reduces that.
  const auto add_staged = [&](std::int64_t offset, const Block& block, std::int64_t index) {
    const std::int64_t size = block.rows * block.columns;
    const std::int64_t at_once = block.rows == 1 ? capacity / size : 1;
    for (std::int64_t i = 0; i < count; i += at_once) {
      const std::int64_t rows = std::min(at_once, count - i);
      PackBlock(
          staged.data, input + (offset + i * segment_.strides[kInput]) * element_size_,
          rows == 1 ? block : Block{size, rows, block.column_stride, segment_.strides[kInput]},
          static_cast<std::size_t>(element_size_));
      loops_->AddRows(
          {staged.data, size, rows, size, index, step[ReducedLayout::kIndex]},
          static_cast<char*>(totals) + static_cast<std::size_t>(i) * loops_->total_size);
    }
  };
  loops_->Clear(totals, count);
  if (reduced_.rank() > 1 && length < ReducedLayout::kLongRun) {
    const std::int64_t pitch = runs_.inner().strides[kInput];
    return ForEachRun(runs_, begin / length, end / length, [&](const cpu::Run& runs) {
      for (std::int64_t first = 0; first < runs.length; first += capacity / length) {
        add_staged(runs.at[kInput] + first * pitch,
                   {length, std::min(capacity / length, runs.length - first), step[kInput], pitch},
                   (runs.position + first) * length);
      }
    });
  }
  ForEachRun(reduced_, begin, end, [&](const cpu::Run& run) {
    const std::int64_t index = run.at[ReducedLayout::kIndex];
    if (step[kInput] == 1) {
      return loops_->AddRows({input + run.at[kInput] * element_size_, segment_.strides[kInput],
                              count, run.length, index, step[ReducedLayout::kIndex]},
                             totals);
    }
    for (std::int64_t first = 0; first < run.length; first += capacity) {
      add_staged(run.at[kInput] + first * step[kInput],
                 {std::min(capacity, run.length - first), 1, step[kInput], 0},
                 index + first * step[ReducedLayout::kIndex]);
    }
  });
}

void Reducer::Write(const base::ReducedData& data, const Group& group, const void* totals) const {
  if (spec_.kind == math::ReduceSpec::Kind::kMinMax) return WriteBounds(data, group, totals);
  Results results;
  loops_->Finish(totals, results.data, group.count);
  const bool selects = spec_.SelectsElement();
  const std::size_t operand = selects ? ReducedLayout::kIndices : ReducedLayout::kOut;
  if (!selects || data.indices.data != nullptr) {
    Store(selects ? data.indices : data.out, group.at[operand], segment_.strides[operand],
          results.data, loops_->result_type, group.count);
  }
  if (!selects || data.out.data == nullptr) return;
  math::VisitWord(ElementSize(spec_.dtype), [&]<class Word>(Word) {
    CopySelected<Word>(data, group, reinterpret_cast<const std::int64_t*>(results.data));
  });
}

void Reducer::WriteBounds(const base::ReducedData& data, const Group& group,
                          const void* totals) const {
  Bytes<2 * sizeof(Results)> pairs;
  loops_->Finish(totals, pairs.data, group.count);
  math::VisitWord(ElementSize(spec_.dtype), [&]<class Word>(Word) {
    const auto store = [&](void* out, std::size_t operand, int bound) {
      CopyStrided(static_cast<Word*>(out) + group.at[operand], segment_.strides[operand],
                  reinterpret_cast<const Word*>(pairs.data) + bound, 2, group.count);
    };
    store(data.out.data, ReducedLayout::kOut, 0);
    store(data.indices.data, ReducedLayout::kIndices, 1);
  });
}

template <class Word>
void Reducer::CopySelected(const base::ReducedData& data, const Group& group,
                           const std::int64_t* indices) const {
  const Word* const input = static_cast<const Word*>(data.input) + group.at[kInput];
  Word* const out = static_cast<Word*>(data.out.data) + group.at[ReducedLayout::kOut];
  const auto bits = static_cast<Word>(spec_.SelectedBits());
  const core::Offsets across = segment_.strides;
  const std::int64_t stride = reduced_.inner().strides[kInput];
  const bool is_flat = reduced_.rank() == 1;
  for (std::int64_t i = 0, count = group.count; i < count; ++i) {
    const std::int64_t offset =
        is_flat ? indices[i] * stride : reduced_.OffsetsAt(indices[i])[kInput];
    out[i * across[ReducedLayout::kOut]] = input[i * across[kInput] + offset] & bits;
  }
}

}  // namespace infini::ops::inline triops_abi::cpu
