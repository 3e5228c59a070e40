// Scatter by sort and segmented reduction. It takes any operation and layout, and is chosen for
// wide rows and for sparse indices: in place, no cost grows with the number of destinations.
//
// 1. Each segment is sorted stably by destination. An entry is a destination with its position, and
//    the entries of one destination form a run.
// 2. A run is reduced pairwise, in a tree whose nodes are aligned in the sorted segment. Chunks
//    that lie within one run are such nodes, and all threads reduce them first, so that a long run
//    holds up no thread.
// 3. The thread that has a run's first entry reduces its rows in L1, and writes the result once. A
//    store copies only the last row.
// 4. Out of place, the rows that no index names are copied from `input`.

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>
#include <utility>

#include "cpu/primitives/memory.h"
#include "cpu/primitives/walk.h"
#include "cpu/runtime/parallel.h"
#include "cpu/scatter/accumulator.h"
#include "cpu/scatter/methods.h"
#include "cpu/sort/sorter.h"
#include "math/divider.h"

namespace infini::ops::inline triops_abi::cpu::scatter {
namespace {

// A leaf of the reduction tree is this many rows, which are added in sequence.
constexpr std::int64_t kLeaf = 32;
// A sorted segment is cut into about 256 chunks, each a power of two and at least two leaves.
constexpr std::int64_t kMaxChunks = 256;
constexpr std::int64_t kSmallestChunk = 2 * kLeaf;
constexpr std::int64_t kMaxAhead = 12;  // The prefetch distance, in rows.
constexpr std::size_t kSegment = 3;     // A fourth operand, whose offset is the segment's number.

// The offsets of all indices, segment by segment.
core::Layout IndicesOf(const ScatterLayout& layout) {
  core::Layout::Axes axes{{layout.positions.size, {layout.positions.strides[kIndex]}}};
  for (const core::Axis& axis : layout.segments.axes())
    axes.push_back({axis.size, {axis.strides[kIndex]}});
  return core::Layout(axes);
}

// A matrix is the rows that one segment scatters. A slice of several rows makes one for each.
core::Layout MatricesOf(const ScatterLayout& layout) {
  core::Layout::Axes axes = (layout.RowLength() > 1 ? layout.slice.Outer() : layout.slice).axes();
  std::int64_t segments = 1;
  for (core::Axis axis : layout.segments.axes()) {
    axis.strides[kSegment] = std::exchange(segments, segments * axis.size);
    axes.push_back(axis);
  }
  return core::Layout(axes);
}

base::SortProblem SortProblemOf(std::int64_t segments, std::int64_t length) {
  const core::Layout starts(core::Layout::Axes{{segments, {length, length, length}}});
  return {{starts, length, {1, 1, 1}}, DataType::kInt64, DataType::kInt64};
}

class ScatterSortReduce final : public Method {
 public:
  ScatterSortReduce(const ScatterLayout& layout, core::Workspace& workspace)
      : layout_(layout),
        indices_(IndicesOf(layout)),
        matrices_(MatricesOf(layout)),
        length_(layout.positions.size),
        width_(layout.RowLength()),
        element_size_(layout.element_size()),
        total_size_(TotalSize(layout)),
        panels_(math::CeilDiv(width_ * total_size_, kPanelBytes)),
        panel_width_(math::CeilDiv(width_, panels_ * kCacheLine) * kCacheLine),
        chunk_size_(static_cast<std::int64_t>(std::bit_ceil(
            static_cast<std::uint64_t>(std::max(length_ / kMaxChunks, kSmallestChunk))))),
        chunks_(layout.merge == Merge::kReplace ? 0 : length_ / chunk_size_),
        threads_(ThreadsFor(static_cast<double>(matrices_.count() * length_) *
                            static_cast<double>(2 * width_ * element_size_ + kCacheLine))),
        sorted_dests_(workspace.Reserve<std::int64_t>(indices_.count())),
        positions_(workspace.Reserve<std::int64_t>(indices_.count())) {
    panels_ = math::CeilDiv(width_, panel_width_);  // Rounding the width up may have saved a panel.
    workspace.Share(
        [&] {
          unsorted_dests_ = workspace.Reserve<std::int64_t>(indices_.count());
          sorter_.emplace(SortProblemOf(layout.segments.count(), length_), workspace);
        },
        [&] {
          chunk_totals_ =
              workspace.Reserve<char>(matrices_.count() * chunks_ * width_ * total_size_);
        });
  }

  bool CopiesInput() const override {
    return layout_.covers_out && width_ * element_size_ >= kMinGapCopyRowBytes;
  }

  bool Run(const core::Context& context, const ScatterLayout::Data& data) const override {
    Sort(context, data.index);
    const std::int64_t out_bytes = layout_.whole.count() * element_size_;
    const bool streams = data.input != data.out && width_ * element_size_ >= kMinStreamedRowBytes &&
                         PaysToStream(out_bytes);
    const auto run = [&](const Accumulator& accumulator) {
      const Call call{context, data, accumulator, streams};
      if (HasChunkWithinOneRun(context))
        ForPanels(&ScatterSortReduce::ReduceChunks, call, chunks_, threads_);
      ForPanels(width_ < kMinRowLength ? &ScatterSortReduce::WriteElements
                                       : &ScatterSortReduce::WriteRows,
                call, length_, threads_);
      if (data.input != data.out) CopyGaps(call, ThreadsFor(2 * static_cast<double>(out_bytes)));
    };
    WithAccumulator(layout_, data.alpha, std::cref(run));
    return true;
  }

 private:
  struct Call {
    const core::Context& context;
    const ScatterLayout::Data& data;
    const Accumulator& accumulator;
    bool streams;  // Whether `out` is written with non-temporal stores.
  };

  // A panel is as many columns of one matrix as keep their totals in L1.
  struct Panel {
    const Call& call;
    char* out;
    const char* input;
    const char* source;
    char* chunk_totals;
    const std::int64_t* dests;
    const std::int64_t* positions;
    std::int64_t width;
  };

  void Sort(const core::Context& context, const void* index) const {
    std::int64_t* const unsorted = unsorted_dests_.In(context);
    const std::int64_t stride = indices_.inner().strides[0];
    const std::int64_t num_dests = layout_.destinations.count();
    ParallelFor(indices_.count(), kBytesPerElement, [&](std::int64_t begin, std::int64_t end) {
      ForEachRun(indices_, begin, end, [&](const cpu::Run& run) {
        const auto copy = [=](const auto* from) {
          for (std::int64_t i = 0; i < run.length; ++i)
            unsorted[run.position + i] = Wrapped(from[run.at[0] + i * stride], num_dests);
        };
        if (layout_.index_type == DataType::kInt64)
          return copy(static_cast<const std::int64_t*>(index));
        copy(static_cast<const std::int32_t*>(index));
      });
    });
    sorter_->Run(context, {unsorted, sorted_dests_.In(context), positions_.In(context)});
  }

  Panel PanelAt(const Call& call, std::int64_t matrix, std::int64_t column) const {
    const core::Offsets at = matrices_.OffsetsAt(matrix);
    return {call,
            static_cast<char*>(call.data.out) + (at[kOut] + column) * element_size_,
            static_cast<const char*>(call.data.input) + (at[kOut] + column) * element_size_,
            static_cast<const char*>(call.data.source) + (at[kSource] + column) * element_size_,
            chunk_totals_.In(call.context) + (matrix * chunks_ * width_ + column) * total_size_,
            sorted_dests_.In(call.context) + at[kSegment] * length_,
            positions_.In(call.context) + at[kSegment] * length_,
            std::min(panel_width_, width_ - column)};
  }

  // Calls `visit(group, some_items)` on threads, for `count` items in each group.
  template <class Visit>
  static void ForGroups(std::int64_t groups, std::int64_t count, int threads, const Visit& visit) {
    ShareOut(groups * count, threads, [&](int /*thread*/, Span tasks) {
      for (std::int64_t group = tasks.begin / count; group * count < tasks.end; ++group) {
        visit(group, Span{std::max<std::int64_t>(tasks.begin - group * count, 0),
                          std::min(tasks.end - group * count, count)});
      }
      FinishStreaming();
    });
  }

  void ForPanels(void (ScatterSortReduce::*work)(const Panel&, Span) const, const Call& call,
                 std::int64_t count, int threads) const {
    ForGroups(matrices_.count() * panels_, count, threads, [&](std::int64_t panel, Span items) {
      (this->*work)(PanelAt(call, panel / panels_, panel % panels_ * panel_width_), items);
    });
  }

  bool IsWithinOneRun(const std::int64_t* dests, std::int64_t chunk) const {
    return dests[chunk * chunk_size_] == dests[(chunk + 1) * chunk_size_ - 1];
  }

  bool HasChunkWithinOneRun(const core::Context& context) const {
    for (std::int64_t i = 0; i < layout_.segments.count() * chunks_; ++i) {
      if (IsWithinOneRun(sorted_dests_.In(context) + i / chunks_ * length_, i % chunks_))
        return true;
    }
    return false;
  }

  char* TotalsOf(const Panel& panel, std::int64_t chunk) const {
    return panel.chunk_totals + chunk * width_ * total_size_;
  }

  void ReduceChunks(const Panel& panel, Span chunks) const {
    for (std::int64_t chunk = chunks.begin; chunk < chunks.end; ++chunk) {
      if (IsWithinOneRun(panel.dests, chunk))
        ReduceHalves(panel, {chunk * chunk_size_, (chunk + 1) * chunk_size_},
                     TotalsOf(panel, chunk));
    }
  }

  void Reduce(const Panel& panel, Span run, char* totals) const {
    if (run.size() <= kLeaf) {
      panel.call.accumulator.ReduceRows(
          totals, {panel.source, panel.positions + run.begin, run.size(), length_ - run.begin,
                   layout_.positions.strides[kSource], panel.width});
    } else if (run.size() == chunk_size_ && run.begin % chunk_size_ == 0) {
      std::copy_n(TotalsOf(panel, run.begin / chunk_size_), panel.width * total_size_, totals);
    } else {
      ReduceHalves(panel, run, totals);
    }
  }

  [[gnu::noinline]] void ReduceHalves(const Panel& panel, Span run, char* totals) const {
    // Split at the most aligned entry, so that each chunk within the run becomes a node.
    const auto differing = static_cast<std::uint64_t>(run.begin ^ (run.end - 1));
    const std::int64_t middle =
        (run.end - 1) & -static_cast<std::int64_t>(std::bit_floor(differing));
    alignas(kCacheLine) char later[kPanelBytes];
    Reduce(panel, {run.begin, middle}, totals);
    Reduce(panel, {middle, run.end}, later);
    panel.call.accumulator.CombineTotals(totals, later, panel.width);
  }

  std::int64_t EndOfRun(const std::int64_t* dests, std::int64_t entry) const {
    const std::int64_t dest = dests[entry];
    // Most runs are short, so a linear search comes before the binary one.
    const std::int64_t near = std::min(entry + kLeaf, length_);
    while (++entry < near) {
      if (dests[entry] != dest) return entry;
    }
    return std::upper_bound(dests + entry, dests + length_, dest) - dests;
  }

  std::int64_t ByteOffsetOf(std::int64_t dest) const {
    const core::Layout& axis = layout_.destinations;
    return (axis.rank() == 1 ? dest * axis.inner().strides[kOut] : axis.OffsetsAt(dest)[kOut]) *
           element_size_;
  }

  static void CopyBytes(const Call& call, char* to, const char* from, std::int64_t bytes) {
    constexpr std::int64_t kStep = 1024;
    // A long copy goes in prefetched steps that end on a cache line. On an EPYC, long gaps between
    // rows take 10% longer in one `memcpy`.
    for (std::int64_t step = 0; bytes > 0; to += step, from += step, bytes -= step) {
      step = bytes > 2 * kPrefetchBytes ? kStep + BytesToNextLine(to) : bytes;
      if (step < bytes) Prefetch(from, kPrefetchBytes, kStep);
      if (call.streams) {
        StreamBytes(to, from, step);
      } else {
        if (step < bytes) Prefetch(to, kPrefetchBytes, kStep);
        std::memcpy(to, from, static_cast<std::size_t>(step));
      }
    }
  }

  const char* RowAt(const Panel& panel, std::int64_t entry) const {
    return panel.source +
           panel.positions[entry] * layout_.positions.strides[kSource] * element_size_;
  }

  // Calls `visit(run, next)` for each run that begins in `entries`. `next` is an entry to prefetch.
  template <class Visit>
  void ForEachRunAt(const Panel& panel, Span entries, std::int64_t ahead,
                    const Visit& visit) const {
    Span run{0, entries.begin == 0 ? 0 : EndOfRun(panel.dests, entries.begin - 1)};
    while (run.end < entries.end) {
      run = {run.end, EndOfRun(panel.dests, run.end)};
      visit(run, std::min(std::max(run.end, run.begin + ahead), length_ - 1));
    }
  }

  [[gnu::noinline]] void WriteRun(const Panel& panel, Span run) const {
    const Call& call = panel.call;
    const std::int64_t offset = ByteOffsetOf(panel.dests[run.begin]);
    if (layout_.merge == Merge::kReplace)
      return CopyBytes(call, panel.out + offset, RowAt(panel, run.end - 1),
                       panel.width * element_size_);
    alignas(kCacheLine) char totals[kPanelBytes];
    alignas(kCacheLine) char finished[kPanelBytes];
    Reduce(panel, run, totals);
    call.accumulator.FinishRow(call.streams ? finished : panel.out + offset, panel.input + offset,
                               totals, panel.width, run.size());
    if (call.streams) StreamBytes(panel.out + offset, finished, panel.width * element_size_);
  }

  void WriteRows(const Panel& panel, Span entries) const {
    const std::int64_t bytes = std::min(panel.width * element_size_, kPrefetchBytes);
    const std::int64_t ahead = std::min(kPrefetchBytes / bytes, kMaxAhead);
    ForEachRunAt(panel, entries, ahead, [&](Span run, std::int64_t next) {
      const std::int64_t offset = ByteOffsetOf(panel.dests[next]);
      if (!panel.call.streams) Prefetch(panel.out, offset, bytes);
      if (layout_.merge == Merge::kReplace) {
        Prefetch(RowAt(panel, next), 0, bytes);
      } else if (panel.input != panel.out) {
        Prefetch(panel.input, offset, bytes);
      }
      WriteRun(panel, run);
    });
  }

  // For rows that are too narrow to repay the virtual calls of `Accumulator`. These are never wide
  // enough for `CopiesInput`, so this runs in place. On an EPYC, `WriteRows` takes up to twice as
  // long.
  void WriteElements(const Panel& panel, Span entries) const {
    VisitReducer(layout_, panel.call.data.alpha, [&]<class Reducer>(const Reducer& reducer) {
      using T = typename Reducer::Element;
      ForEachRunAt(panel, entries, kMaxAhead, [&](Span run, std::int64_t next) {
        Prefetch(panel.out, ByteOffsetOf(panel.dests[next]));
        Prefetch(RowAt(panel, next), 0);
        if (run.size() > kLeaf) return WriteRun(panel, run);
        T* const out = reinterpret_cast<T*>(panel.out + ByteOffsetOf(panel.dests[run.begin]));
        for (std::int64_t j = 0; j < panel.width; ++j)
          out[j] = FinishShort(reducer, panel, run, j, out[j]);
      });
    });
  }

  template <class Reducer, class T>
  [[gnu::noinline]] T FinishShort(const Reducer& reducer, const Panel& panel, Span run,
                                  std::int64_t column, T self) const {
    const auto term = [&](std::int64_t entry) {
      return reducer.Read(reinterpret_cast<const T*>(RowAt(panel, entry))[column]);
    };
    auto total = term(run.begin);
    for (std::int64_t i = run.begin + 1; i < run.end; ++i) total = reducer(total, term(i));
    return reducer.Finish(self, total, run.size());
  }

  // Copies the rows that no index names, adjacent ones together.
  void CopyGaps(const Call& call, int threads) const {
    const bool adjoin = layout_.destinations.inner().strides[kOut] == width_;
    const auto copy = [&](std::int64_t matrix, Span bytes) {
      const Panel panel = PanelAt(call, matrix, 0);
      const std::int64_t row = width_ * element_size_;
      std::int64_t entry =
          std::lower_bound(panel.dests, panel.dests + length_, bytes.begin / row) - panel.dests;
      for (std::int64_t at = bytes.begin; at < bytes.end;) {
        const std::int64_t dest = at / row;
        const std::int64_t next_hit =
            entry < length_ ? panel.dests[entry] : layout_.destinations.count();
        const std::int64_t end =
            std::min((adjoin && next_hit > dest ? next_hit : dest + 1) * row, bytes.end);
        if (next_hit == dest) {
          entry = EndOfRun(panel.dests, entry);
        } else {
          const std::int64_t offset = ByteOffsetOf(dest) + at - dest * row;
          CopyBytes(call, panel.out + offset, panel.input + offset, end - at);
        }
        at = end;
      }
    };
    ForGroups(matrices_.count(), layout_.destinations.count() * width_ * element_size_, threads,
              copy);
  }

  ScatterLayout layout_;
  core::Layout indices_, matrices_;
  std::int64_t length_;  // The positions of a segment.
  std::int64_t width_;   // The elements of a row.
  std::int64_t element_size_, total_size_;
  std::int64_t panels_, panel_width_;
  std::int64_t chunk_size_, chunks_;
  int threads_;
  std::optional<Sorter> sorter_;
  core::Workspace::Part<std::int64_t> unsorted_dests_, sorted_dests_, positions_;
  core::Workspace::Part<char> chunk_totals_;
};

}  // namespace

std::unique_ptr<Method> MakeSortReduce(const ScatterLayout& layout, core::Workspace& workspace) {
  return std::make_unique<ScatterSortReduce>(layout, workspace);
}

}  // namespace infini::ops::inline triops_abi::cpu::scatter
