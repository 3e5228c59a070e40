// Sorts the positions of each line by target. The rows of a target are then one run, which is
// folded in the cache and written once; a copy reads only its last row. Nothing grows with the
// number of targets.
//
// A run is folded as a tree whose nodes are aligned in the sorted line. Pieces of the line that lie
// within one run are such nodes, and all threads fold them first, so a long run holds up no thread.

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "cpu/primitives/memory.h"
#include "cpu/primitives/walk.h"
#include "cpu/runtime/parallel.h"
#include "cpu/scatter/folder.h"
#include "cpu/scatter/merger.h"
#include "cpu/scatter/method.h"
#include "cpu/sort/method.h"
#include "math/divider.h"

namespace infini::ops::inline triops_abi::cpu::scatter {
namespace {

constexpr std::int64_t kLeaf = 32;  // Rows that are folded one after the other.
constexpr std::int64_t kSmallestPiece = 2 * kLeaf;
constexpr std::int64_t kMaxPieces = 256;
// Narrower rows are copied faster all at once, with those that get written.
constexpr std::int64_t kNarrowestCopyBytes = 128;
constexpr std::int64_t kNarrowestStreamBytes = 512;
constexpr std::int64_t kMaxAhead = 12;  // Rows that are prefetched.
constexpr std::size_t kLine = 3;        // The operand that numbers the lines.

// Each index of each line.
core::Layout IndicesOf(const ScatterLayout& layout) {
  core::Layout::Axes axes{{layout.along.size, {layout.along.strides[kIndex]}}};
  for (const core::Axis& axis : layout.lines.axes())
    axes.push_back({axis.size, {axis.strides[kIndex]}});
  return core::Layout(axes);
}

// Each line, for each row in the slice.
core::Layout SheetsOf(const ScatterLayout& layout) {
  core::Layout::Axes axes = (RowWidth(layout) > 1 ? layout.slice.Outer() : layout.slice).axes();
  std::int64_t lines = 1;
  for (core::Axis axis : layout.lines.axes()) {
    axis.strides[kLine] = std::exchange(lines, lines * axis.size);
    axes.push_back(axis);
  }
  return core::Layout(axes);
}

std::unique_ptr<Method> MakeSorter(std::int64_t lines, std::int64_t length,
                                   core::Workspace& workspace) {
  const core::Layout starts(core::Layout::Axes{{lines, {length, length, length}}});
  return MakeWholeSort({{starts, length, {1, 1, 1}}, DataType::kInt64, DataType::kInt64},
                       workspace);
}

class Runs final : public Writer {
 public:
  Runs(const ScatterLayout& layout, core::Workspace& workspace)
      : layout_(layout),
        indices_(IndicesOf(layout)),
        sheets_(SheetsOf(layout)),
        length_(layout.along.size),
        width_(RowWidth(layout)),
        size_(static_cast<std::int64_t>(ElementSize(layout.dtype))),
        total_size_(TotalSize(layout)),
        bands_(math::CeilDiv(width_ * total_size_, kBandBytes)),
        band_(math::CeilDiv(width_, bands_ * kCacheLine) * kCacheLine),
        piece_(static_cast<std::int64_t>(std::bit_ceil(
            static_cast<std::uint64_t>(std::max(length_ / kMaxPieces, kSmallestPiece))))),
        pieces_(layout.merge == Merge::kReplace ? 0 : length_ / piece_),
        threads_(ThreadsFor(static_cast<double>(sheets_.count() * length_) *
                            static_cast<double>(2 * width_ * size_ + kCacheLine))),
        sorter_(MakeSorter(layout.lines.count(), length_, workspace)),
        named_(workspace.Reserve<std::int64_t>(indices_.count())),
        targets_(workspace.Reserve<std::int64_t>(indices_.count())),
        positions_(workspace.Reserve<std::int64_t>(indices_.count())),
        of_pieces_(workspace.Reserve<char>(sheets_.count() * pieces_ * width_ * total_size_)) {
    bands_ = math::CeilDiv(width_, band_);
  }

  bool Copies() const override { return layout_.covers && width_ * size_ >= kNarrowestCopyBytes; }

  bool Run(const core::Context& context, const ScatterLayout::Data& data) const override {
    Sort(context, data.index);
    const std::int64_t out_bytes = layout_.whole.count() * size_;
    const bool streams = data.input != data.out && width_ * size_ >= kNarrowestStreamBytes &&
                         PaysToStream(out_bytes);
    const auto run = [&](const Folder& folder) {
      const Call call{context, data, folder, streams};
      if (HasSolidPiece(context)) ForBands(&Runs::FoldPieces, call, pieces_, threads_);
      ForBands(width_ < kNarrowestRow ? &Runs::WriteElements : &Runs::WriteRows, call, length_,
               threads_);
      if (data.input != data.out) CopyGaps(call, ThreadsFor(2 * static_cast<double>(out_bytes)));
    };
    WithFolder(layout_, data.alpha, std::cref(run));
    return true;
  }

 private:
  struct Call {
    const core::Context& context;
    const ScatterLayout::Data& data;
    const Folder& folder;
    bool streams;
  };

  // As many columns of one sheet as have totals that stay in the first-level cache.
  struct Band {
    const Call& call;
    char* out;
    const char* input;
    const char* source;
    char* of_pieces;
    const std::int64_t* targets;
    const std::int64_t* positions;
    std::int64_t width;
  };

  void Sort(const core::Context& context, const void* index) const {
    std::int64_t* const named = named_.In(context);
    const std::int64_t stride = indices_.inner().strides[0];
    const std::int64_t targets = layout_.axis.count();
    ParallelFor(indices_.count(), 16, [&](std::int64_t begin, std::int64_t end) {
      ForEachRun(indices_, begin, end, [&](const cpu::Run& run) {
        const auto copy = [=](const auto* from) {
          for (std::int64_t i = 0; i < run.length; ++i)
            named[run.position + i] = Wrapped(from[run.at[0] + i * stride], targets);
        };
        if (layout_.index_type == DataType::kInt64)
          return copy(static_cast<const std::int64_t*>(index));
        copy(static_cast<const std::int32_t*>(index));
      });
    });
    sorter_->Run(context, {named, targets_.In(context), positions_.In(context)});
  }

  Band BandAt(const Call& call, std::int64_t sheet, std::int64_t column) const {
    const core::Offsets at = sheets_.OffsetsAt(sheet);
    return {call,
            static_cast<char*>(call.data.out) + (at[kOut] + column) * size_,
            static_cast<const char*>(call.data.input) + (at[kOut] + column) * size_,
            static_cast<const char*>(call.data.source) + (at[kSource] + column) * size_,
            of_pieces_.In(call.context) + (sheet * pieces_ * width_ + column) * total_size_,
            targets_.In(call.context) + at[kLine] * length_,
            positions_.In(call.context) + at[kLine] * length_,
            std::min(band_, width_ - column)};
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

  void ForBands(void (Runs::*work)(const Band&, Span) const, const Call& call, std::int64_t count,
                int threads) const {
    ForGroups(sheets_.count() * bands_, count, threads, [&](std::int64_t band, Span items) {
      (this->*work)(BandAt(call, band / bands_, band % bands_ * band_), items);
    });
  }

  bool IsSolid(const std::int64_t* targets, std::int64_t piece) const {
    return targets[piece * piece_] == targets[(piece + 1) * piece_ - 1];
  }

  bool HasSolidPiece(const core::Context& context) const {
    for (std::int64_t i = 0; i < layout_.lines.count() * pieces_; ++i) {
      if (IsSolid(targets_.In(context) + i / pieces_ * length_, i % pieces_)) return true;
    }
    return false;
  }

  char* TotalsOf(const Band& band, std::int64_t piece) const {
    return band.of_pieces + piece * width_ * total_size_;
  }

  void FoldPieces(const Band& band, Span pieces) const {
    for (std::int64_t piece = pieces.begin; piece < pieces.end; ++piece) {
      if (IsSolid(band.targets, piece))
        FoldHalves(band, {piece * piece_, (piece + 1) * piece_}, TotalsOf(band, piece));
    }
  }

  void Fold(const Band& band, Span run, char* totals) const {
    if (run.size() <= kLeaf) {
      band.call.folder.FoldRows(
          totals, {band.source, band.positions + run.begin, run.size(), length_ - run.begin,
                   layout_.along.strides[kSource], band.width});
    } else if (run.size() == piece_ && run.begin % piece_ == 0) {
      std::copy_n(TotalsOf(band, run.begin / piece_), band.width * total_size_, totals);
    } else {
      FoldHalves(band, run, totals);
    }
  }

  [[gnu::noinline]] void FoldHalves(const Band& band, Span run, char* totals) const {
    const auto differing = static_cast<std::uint64_t>(run.begin ^ (run.end - 1));
    const std::int64_t middle =
        (run.end - 1) & -static_cast<std::int64_t>(std::bit_floor(differing));
    alignas(kCacheLine) char later[kBandBytes];
    Fold(band, {run.begin, middle}, totals);
    Fold(band, {middle, run.end}, later);
    band.call.folder.FoldTotals(totals, later, band.width);
  }

  std::int64_t EndOfRun(const std::int64_t* targets, std::int64_t entry) const {
    const std::int64_t target = targets[entry];
    const std::int64_t near = std::min(entry + kLeaf, length_);
    while (++entry < near) {
      if (targets[entry] != target) return entry;
    }
    return std::upper_bound(targets + entry, targets + length_, target) - targets;
  }

  std::int64_t BytesTo(std::int64_t target) const {
    const core::Layout& axis = layout_.axis;
    return (axis.rank() == 1 ? target * axis.inner().strides[kOut] : axis.OffsetsAt(target)[kOut]) *
           size_;
  }

  static void CopyBytes(const Call& call, char* to, const char* from, std::int64_t bytes) {
    constexpr std::int64_t kStep = 1024;
    // A long stretch goes in steps that end with a cache line, and is fetched ahead.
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

  const char* RowAt(const Band& band, std::int64_t entry) const {
    return band.source + band.positions[entry] * layout_.along.strides[kSource] * size_;
  }

  // Calls `visit(run, next)` for the runs that begin at `entries`. `next` is an entry to prefetch.
  template <class Visit>
  void ForEachRunAt(const Band& band, Span entries, std::int64_t ahead, const Visit& visit) const {
    Span run{0, entries.begin == 0 ? 0 : EndOfRun(band.targets, entries.begin - 1)};
    while (run.end < entries.end) {
      run = {run.end, EndOfRun(band.targets, run.end)};
      visit(run, std::min(std::max(run.end, run.begin + ahead), length_ - 1));
    }
  }

  [[gnu::noinline]] void WriteRun(const Band& band, Span run) const {
    const Call& call = band.call;
    const std::int64_t offset = BytesTo(band.targets[run.begin]);
    if (layout_.merge == Merge::kReplace)
      return CopyBytes(call, band.out + offset, RowAt(band, run.end - 1), band.width * size_);
    alignas(kCacheLine) char totals[kBandBytes];
    alignas(kCacheLine) char finished[kBandBytes];
    Fold(band, run, totals);
    call.folder.FinishRow(call.streams ? finished : band.out + offset, band.input + offset, totals,
                          band.width, run.size());
    if (call.streams) StreamBytes(band.out + offset, finished, band.width * size_);
  }

  void WriteRows(const Band& band, Span entries) const {
    const std::int64_t bytes = std::min(band.width * size_, kPrefetchBytes);
    const std::int64_t ahead = std::min(kPrefetchBytes / bytes, kMaxAhead);
    ForEachRunAt(band, entries, ahead, [&](Span run, std::int64_t next) {
      const std::int64_t offset = BytesTo(band.targets[next]);
      if (!band.call.streams) Prefetch(band.out, offset, bytes);
      if (layout_.merge == Merge::kReplace) {
        Prefetch(RowAt(band, next), 0, bytes);
      } else if (band.input != band.out) {
        Prefetch(band.input, offset, bytes);
      }
      WriteRun(band, run);
    });
  }

  // For rows that are too narrow to repay the calls to a `Folder`. They are in place by now.
  void WriteElements(const Band& band, Span entries) const {
    VisitMerger(layout_, band.call.data.alpha, [&]<class Merger>(const Merger& merger) {
      using T = typename Merger::Element;
      ForEachRunAt(band, entries, kMaxAhead, [&](Span run, std::int64_t next) {
        Prefetch(band.out, BytesTo(band.targets[next]));
        Prefetch(RowAt(band, next), 0);
        if (run.size() > kLeaf) return WriteRun(band, run);
        T* const out = reinterpret_cast<T*>(band.out + BytesTo(band.targets[run.begin]));
        for (std::int64_t j = 0; j < band.width; ++j)
          out[j] = FinishShort(merger, band, run, j, out[j]);
      });
    });
  }

  template <class Merger, class T>
  [[gnu::noinline]] T FinishShort(const Merger& merger, const Band& band, Span run,
                                  std::int64_t column, T self) const {
    const auto term = [&](std::int64_t entry) {
      return merger.Read(reinterpret_cast<const T*>(RowAt(band, entry))[column]);
    };
    auto total = term(run.begin);
    for (std::int64_t i = run.begin + 1; i < run.end; ++i) total = merger(total, term(i));
    return merger.Finish(self, total, run.size());
  }

  // The rows that no index names.
  void CopyGaps(const Call& call, int threads) const {
    const bool adjoin = layout_.axis.inner().strides[kOut] == width_;
    const auto copy = [&](std::int64_t sheet, Span bytes) {
      const Band band = BandAt(call, sheet, 0);
      const std::int64_t row = width_ * size_;
      std::int64_t entry =
          std::lower_bound(band.targets, band.targets + length_, bytes.begin / row) - band.targets;
      for (std::int64_t at = bytes.begin; at < bytes.end;) {
        const std::int64_t target = at / row;
        const std::int64_t named = entry < length_ ? band.targets[entry] : layout_.axis.count();
        const std::int64_t end =
            std::min((adjoin && named > target ? named : target + 1) * row, bytes.end);
        if (named == target) {
          entry = EndOfRun(band.targets, entry);
        } else {
          const std::int64_t offset = BytesTo(target) + at - target * row;
          CopyBytes(call, band.out + offset, band.input + offset, end - at);
        }
        at = end;
      }
    };
    ForGroups(sheets_.count(), layout_.axis.count() * width_ * size_, threads, copy);
  }

  ScatterLayout layout_;
  core::Layout indices_, sheets_;
  std::int64_t length_;  // Of a line.
  std::int64_t width_;   // Of a row.
  std::int64_t size_, total_size_;
  std::int64_t bands_, band_;
  std::int64_t piece_, pieces_;
  int threads_;
  std::unique_ptr<Method> sorter_;
  core::Workspace::Part<std::int64_t> named_, targets_, positions_;
  core::Workspace::Part<char> of_pieces_;
};

}  // namespace

std::unique_ptr<Writer> MakeRuns(const ScatterLayout& layout, core::Workspace& workspace) {
  return std::make_unique<Runs>(layout, workspace);
}

}  // namespace infini::ops::inline triops_abi::cpu::scatter
