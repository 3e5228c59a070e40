#include "cpu/reduce/reducer.h"

#include <algorithm>

#include "cpu/elementwise/map.h"
#include "cpu/primitives/block.h"
#include "cpu/primitives/memory.h"
#include "cpu/primitives/walk.h"
#include "cpu/runtime/parallel.h"
#include "math/divider.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

using base::ReducedLayout;
using math::CeilDiv;

constexpr std::size_t kInput = ReducedLayout::kInput;

// Fewer columns than this, and rows shorter than this, are all overhead.
constexpr std::int64_t kMinColumns = 8;
constexpr std::int64_t kShortestRow = 32;
// A task merges about this many runs one after the other.
constexpr std::int64_t kRunsPerTask = 16;
constexpr std::int64_t kTaskBytes = 64 << 10;
// Enough to keep many threads busy.
constexpr std::int64_t kWantedTasks = 64;
constexpr std::int64_t kStagedBytes = 16 << 10;

template <std::size_t kSize>
struct alignas(kCacheLine) Bytes {
  char data[kSize];
};
using Totals = Bytes<kMaxTotals * kLargestTotal>;
using Results = Bytes<kMaxTotals * sizeof(std::int64_t)>;

bool IsNarrow(const core::Layout& kept) { return kept.inner().size < kMinColumns; }

core::Layout LinesOf(const core::Layout& kept) {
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

Reducer::Reducer(const ReducedLayout& layout, const math::Recipe& recipe,
                 core::Workspace& workspace)
    : recipe_(recipe),
      loops_(ReducingLoops::For(recipe)),
      element_size_(static_cast<std::int64_t>(ElementSize(recipe.dtype))),
      reduced_(layout.reduced),
      runs_(reduced_.Outer()),
      line_(IsNarrow(layout.kept) ? layout.kept.Outer().inner() : layout.kept.inner()),
      lines_(LinesOf(layout.kept)),
      interleaved_(IsNarrow(layout.kept) ? layout.kept.inner().size : 1),
      reads_columns_(
          line_.size >= kMinColumns && reduced_.count() > 0 &&
          (reduced_.count() < kShortestRow || (layout.IsAcrossOutputs() && interleaved_ == 1))) {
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
    const std::int64_t widest = line_.strides[kInput] == 1
                                    ? kMaxTotals
                                    : std::min(kStagedBytes / (rows * element_size_), kMaxTotals);
    group_ = std::min(line_.size, widest);
    const std::int64_t groups = CeilDiv(line_.size, group_) * lines_.count();
    const std::int64_t longest = kRunsPerTask * std::max<std::int64_t>(rows, 4);
    const std::int64_t shortest = std::max<std::int64_t>(kTaskBytes / (group_ * element_size_), 64);
    stretch_ = std::min(longest, std::max(count / CeilDiv(kWantedTasks, groups), shortest));
    stretch_ = CeilDiv(stretch_, rows) * rows;
  } else {
    stretch_ = kRunsPerTask * (run < ReducedLayout::kLongRun
                                   ? loops_->row_run / run * run
                                   : std::clamp(run, loops_->row_run / 4, loops_->row_run));
    group_ = std::clamp<std::int64_t>(kTaskBytes / (std::min(stretch_, count) * element_size_), 1,
                                      std::min(line_.size, kMaxTotals));
  }
  stretch_ = std::min(stretch_, count);
  groups_per_line_ = CeilDiv(line_.size, group_);
  splits_ = CeilDiv(count, stretch_);
}

Reducer::Group Reducer::GroupAt(std::int64_t number) const {
  const std::int64_t rest = number / interleaved_;
  const std::int64_t line = rest / groups_per_line_ * interleaved_ + number % interleaved_;
  const std::int64_t first = rest % groups_per_line_ * group_;
  Group group{lines_.OffsetsAt(line), std::min(group_, line_.size - first),
              line * line_.size + first};
  for (std::size_t k = 0; k < core::kMaxOperands; ++k) group.at[k] += first * line_.strides[k];
  return group;
}

void Reducer::Run(const core::Context& context, const base::ReducedData& data) const {
  const std::int64_t groups = lines_.count() * groups_per_line_;
  const auto total_size = static_cast<std::int64_t>(loops_->total_size);
  const auto partial = [&](const Group& group, std::int64_t split) {
    return partials_.In(context) +
           (split * lines_.count() * line_.size + group.position) * total_size;
  };
  // An output costs about as much as 8 bytes of input.
  const std::int64_t task_bytes = group_ * (stretch_ * element_size_ + 8);
  ParallelFor(groups * splits_, task_bytes, [&](std::int64_t first_task, std::int64_t end_task) {
    Totals totals;
    for (std::int64_t task = first_task; task < end_task; ++task) {
      const std::int64_t rest = task / interleaved_;
      const std::int64_t split = rest % splits_;
      const Group group = GroupAt(rest / splits_ * interleaved_ + task % interleaved_);
      const std::int64_t begin = split * stretch_;
      const std::int64_t end = std::min(begin + stretch_, reduced_.count());
      if (begin == end) {
        loops_->Clear(totals.data, group.count);
      } else {
        const char* input = static_cast<const char*>(data.input) + group.at[kInput] * element_size_;
        (this->*(reads_columns_ ? &Reducer::FoldColumns : &Reducer::FoldRows))(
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
  ParallelFor(groups, splits_ * group_ * total_size, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t number = begin; number < end; ++number) {
      const Group group = GroupAt(number);
      // With one group, half of the totals lie side by side.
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

void Reducer::FoldColumns(const char* input, std::int64_t count, std::int64_t begin,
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
      if (line_.strides[kInput] != 1) {
        PackBlock(staged.data, rows.data, {count, rows.count, line_.strides[kInput], rows.pitch},
                  static_cast<std::size_t>(element_size_));
        rows.data = staged.data;
        rows.pitch = count;
        next = 0;
      }
      const bool is_first = run.position + first == begin;
      loops_->FoldColumns(rows, next, is_first ? totals : fresh.data);
      if (!is_first) loops_->Merge(totals, fresh.data, count);
    }
  });
}

void Reducer::FoldRows(const char* input, std::int64_t count, std::int64_t begin, std::int64_t end,
                       void* totals) const {
  const std::int64_t length = reduced_.inner().size;
  const core::Offsets& step = reduced_.inner().strides;
  Bytes<kStagedBytes> staged;
  const std::int64_t room = kStagedBytes / element_size_;
  // Adds a block of each output's elements as one row.
  const auto add_staged = [&](std::int64_t offset, const Block& block, std::int64_t index) {
    const std::int64_t size = block.rows * block.columns;
    const std::int64_t at_once = block.rows == 1 ? room / size : 1;
    for (std::int64_t i = 0; i < count; i += at_once) {
      const std::int64_t rows = std::min(at_once, count - i);
      PackBlock(staged.data, input + (offset + i * line_.strides[kInput]) * element_size_,
                rows == 1 ? block : Block{size, rows, block.column_stride, line_.strides[kInput]},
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
      for (std::int64_t first = 0; first < runs.length; first += room / length) {
        add_staged(runs.at[kInput] + first * pitch,
                   {length, std::min(room / length, runs.length - first), step[kInput], pitch},
                   (runs.position + first) * length);
      }
    });
  }
  ForEachRun(reduced_, begin, end, [&](const cpu::Run& run) {
    const std::int64_t index = run.at[ReducedLayout::kIndex];
    if (step[kInput] == 1) {
      return loops_->AddRows({input + run.at[kInput] * element_size_, line_.strides[kInput], count,
                              run.length, index, step[ReducedLayout::kIndex]},
                             totals);
    }
    for (std::int64_t first = 0; first < run.length; first += room) {
      add_staged(run.at[kInput] + first * step[kInput],
                 {std::min(room, run.length - first), 1, step[kInput], 0},
                 index + first * step[ReducedLayout::kIndex]);
    }
  });
}

void Reducer::Write(const base::ReducedData& data, const Group& group, const void* totals) const {
  Results results;
  loops_->Finish(totals, results.data, group.count);
  const bool picks = recipe_.Picks();
  const std::size_t operand = picks ? ReducedLayout::kIndices : ReducedLayout::kOut;
  if (!picks || data.indices.data != nullptr) {
    Store(picks ? data.indices : data.out, group.at[operand], line_.strides[operand], results.data,
          loops_->result_type, group.count);
  }
  if (!picks || data.out.data == nullptr) return;
  math::VisitWord(ElementSize(recipe_.dtype), [&]<class Word>(Word) {
    Pick<Word>(data, group, reinterpret_cast<const std::int64_t*>(results.data));
  });
}

template <class Word>
void Reducer::Pick(const base::ReducedData& data, const Group& group,
                   const std::int64_t* indices) const {
  const Word* const input = static_cast<const Word*>(data.input) + group.at[kInput];
  Word* const out = static_cast<Word*>(data.out.data) + group.at[ReducedLayout::kOut];
  const auto bits = static_cast<Word>(recipe_.PickedBits());
  const core::Offsets across = line_.strides;
  const std::int64_t stride = reduced_.inner().strides[kInput];
  const bool is_flat = reduced_.rank() == 1;
  for (std::int64_t i = 0, count = group.count; i < count; ++i) {
    const std::int64_t offset =
        is_flat ? indices[i] * stride : reduced_.OffsetsAt(indices[i])[kInput];
    out[i * across[ReducedLayout::kOut]] = input[i * across[kInput] + offset] & bits;
  }
}

}  // namespace infini::ops::inline triops_abi::cpu
