// Gathers and fills by index. Random access waits for memory, so the loops prefetch the indices,
// the table and the output. `ReadRows` serves indices that each select a contiguous row, and
// `ReadElements` all others.

#include "cpu/index/indexed.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "cpu/index/bounds.h"
#include "cpu/index/tuning.h"
#include "cpu/primitives/block.h"
#include "cpu/primitives/memory.h"
#include "cpu/primitives/short_rows.h"
#include "cpu/primitives/walk.h"
#include "cpu/runtime/parallel.h"
#include "math/divider.h"
#include "math/types.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

using base::IndexedLayout;

constexpr std::size_t kOut = IndexedLayout::kOut;
constexpr std::size_t kIndex = IndexedLayout::kIndex;
constexpr std::size_t kTable = IndexedLayout::kTable;

std::int64_t Wrapped(std::int64_t index, std::int64_t size) {
  return index < 0 ? index + size : index;
}

// Calls `visitor` with a function from a good index to its offset in the table.
template <class Visitor>
void VisitAxis(const IndexedLayout& layout, const Visitor& visitor) {
  const std::int64_t size = layout.axis.count();
  const std::int64_t stride = layout.axis.inner().strides[0];
  if (layout.axis.rank() > 1) {
    const core::Layout::Axes& axes = layout.axis.axes();
    std::array<math::Divider<std::uint64_t>, Tensor::kMaxRank> sizes;
    for (std::size_t d = 0; d < axes.size(); ++d)
      sizes[d] = math::Divider<std::uint64_t>(axes[d].size);
    visitor([&sizes, axis = axes.data(), last = axes.size() - 1, size](std::int64_t i) {
      auto rest = static_cast<std::uint64_t>(Wrapped(i, size));
      std::int64_t offset = 0;
      for (std::size_t d = 0; d < last; ++d) {
        const auto [quotient, coordinate] = sizes[d].Divide(rest);
        offset += static_cast<std::int64_t>(coordinate) * axis[d].strides[0];
        rest = quotient;
      }
      return offset + static_cast<std::int64_t>(rest) * axis[last].strides[0];
    });
  } else if (!layout.wraps && stride == 1) {
    visitor([](std::int64_t i) { return i; });
  } else if (stride == 1) {
    visitor([size](std::int64_t i) { return i + (i >> 63 & size); });
  } else {
    visitor([size, stride](std::int64_t i) { return Wrapped(i, size) * stride; });
  }
}

// How `ReadRows` steps through a run of rows. Offsets are in bytes, except those of the index.
struct RowSteps {
  std::int64_t out, index, table;
  std::int64_t length, stride;  // Those of the indexed axis.
  // So many rows ahead, so many bytes of the table's row and of the output's are prefetched.
  std::int64_t ahead, table_bytes, out_bytes;
};

// The arguments are passed by value, so that the compiler knows that the stores do not change them.
template <class Index, class Copy>
[[gnu::noinline]] void CopyIndexedRows(char* to, const char* table, const Index* index,
                                       std::int64_t count, const RowSteps step, const Copy copy) {
  const auto source = [=](std::int64_t i) {
    return i * step.table + Wrapped(index[i * step.index], step.length) * step.stride;
  };
  std::int64_t i = 0;
  for (; step.table_bytes > 0 && i + step.ahead < count; ++i) {
    Prefetch(table, source(i + step.ahead), step.table_bytes);
    Prefetch(to, (i + step.ahead) * step.out, step.out_bytes);
    copy(to + i * step.out, table + source(i));
  }
  for (; i < count; ++i) copy(to + i * step.out, table + source(i));
}

// Each index selects a short contiguous row. Later rows are prefetched while this one is copied.
template <class Index>
void ReadRows(const IndexedLayout& layout, const char* table, const Index* index, char* out) {
  const auto size = static_cast<std::int64_t>(layout.element_size);
  const std::int64_t bytes = layout.RunLength() * size;
  const core::Layout rows = layout.walk.Outer();
  const core::Offsets step = rows.inner().strides;
  const std::int64_t prefetched = std::min<std::int64_t>(bytes, index_tuning::kRowPrefetchBytes);
  const std::int64_t ahead = std::min<std::int64_t>(index_tuning::kBytesInFlight / prefetched,
                                                    index_tuning::kMaxRowsAhead);
  const bool is_large = layout.walk.count() * size > kMaxUnfetchedBytes;
  const std::int64_t table_bytes = layout.axis.Span() * size;
  const bool prefetches = bytes <= index_tuning::kMaxShortRowBytes
                              ? table_bytes > index_tuning::kMaxUnfetchedShortRowTableBytes
                              : is_large || table_bytes > index_tuning::kMaxUnfetchedTableBytes;
  const bool fills_lines = bytes >= index_tuning::kMinStreamedRowBytes ||
                           (bytes % kCacheLine == 0 && BytesToNextLine(out) == 0);
  const bool streams = fills_lines && PaysToStream(bytes * rows.count());
  const RowSteps steps{.out = step[kOut] * size,
                       .index = step[kIndex],
                       .table = step[kTable] * size,
                       .length = layout.axis.count(),
                       .stride = layout.axis.inner().strides[0] * size,
                       .ahead = ahead,
                       .table_bytes = prefetches ? prefetched : 0,
                       .out_bytes = is_large && !streams ? prefetched : 0};

  ParallelFor(rows.count(), 2 * bytes + kCacheLine, [&](std::int64_t begin, std::int64_t end) {
    ForEachRun(rows, begin, end, [&](const Run& run) {
      const auto read = [&](const auto copy) {
        CopyIndexedRows(out + run.at[kOut] * size, table + run.at[kTable] * size,
                        index + run.at[kIndex], run.length, steps, copy);
      };
      if (!streams) return VisitRowCopy(bytes, read);
      read([bytes](char* to, const char* from) { StreamBytes(to, from, bytes); });
    });
    if (streams) FinishStreaming();
  });
}

// What `ReadInBatches` prefetches of the table, and how it stores.
struct PrefetchPlan {
  std::int64_t next_row = 0;   // The offset of a later row.
  std::int64_t per_batch = 0;  // How many elements of that row to prefetch with each batch.
  bool each_element = false;   // Prefetch each element, as the row exceeds the cache.
  bool streams = false;
};

template <class Word>
constexpr std::int64_t kBatch = index_tuning::kBatchBytes / std::max<std::int64_t>(sizeof(Word), 4);

// Gathers from contiguous indices to a contiguous output. Each batch prefetches a few cache lines
// of every stream.
template <class Word, class Index, class Locate>
void ReadInBatches(const Word* from, const Index* indices, Word* to, std::int64_t count,
                   const Locate locate, PrefetchPlan ahead) {
  constexpr std::int64_t kSize = sizeof(Word);
  alignas(kCacheLine) Word staged[kBatch<Word>];
  std::int64_t size = kBatch<Word>;
  if (ahead.streams) size -= (kCacheLine - BytesToNextLine(to)) % kCacheLine / kSize;
  for (std::int64_t first = 0; first < count; first += size, size = kBatch<Word>) {
    size = std::min(size, count - first);
    const Index* const some = indices + first;
    Prefetch(some, kPrefetchBytes / sizeof(Index), size);
    Prefetch(from, ahead.next_row, ahead.per_batch);
    ahead.next_row += ahead.per_batch;
    if (!ahead.streams) Prefetch(to, first + kPrefetchBytes / kSize, size);
    // Sorted or clustered indices find their elements in the cache. Three samples detect that.
    const std::int64_t end = std::min(size + kBatch<Word>, count - first);
    const auto is_far = [&](std::int64_t i) {
      return std::abs(locate(some[i]) - locate(some[0])) * kSize > kPrefetchBytes;
    };
    if (ahead.each_element && (is_far(end / 2) || is_far(end - 1))) {
      for (std::int64_t i = size; i < end; ++i) Prefetch(from, locate(some[i]));
    }
    Word* const out = ahead.streams ? staged : to + first;
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < size; ++i) out[i] = from[locate(some[i])];
    if (ahead.streams) StreamBytes(to + first, staged, size * kSize);
  }
}

// The arguments are passed by value, as in `CopyIndexedRows`.
template <class Word, class Index, class Locate>
void ReadStrided(const Word* from, const Index* indices, Word* to, std::int64_t count,
                 const core::Offsets step, const Locate locate) {
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < count; ++i)
    to[i * step[kOut]] = from[i * step[kTable] + locate(indices[i * step[kIndex]])];
}

// Gathers many runs in one loop, where each is too short to repay a call. On an EPYC, runs of two
// take 3.5 times as long one by one.
template <class Word, class Index, class Locate>
void ReadShortRuns(const core::Layout& walk, const Word* table, const Index* index, Word* out,
                   const Locate& locate) {
  const core::Axis inner = walk.inner();
  const core::Layout rows = walk.Outer();
  const core::Offsets pitch = rows.inner().strides;
  const std::int64_t bytes = inner.size * std::int64_t{sizeof(Index) + 2 * sizeof(Word)};
  ParallelFor(rows.count(), bytes, [&](std::int64_t begin, std::int64_t end) {
    ForEachRun(rows, begin, end, [=](const Run run) {
      // Local copies, for the same reason as in `CopyIndexedRows`.
      const auto [count, step] = inner;
      const core::Offsets next = pitch;
      const Locate offset_of = locate;
      const Word* const from = table + run.at[kTable];
      const Index* const indices = index + run.at[kIndex];
      Word* const to = out + run.at[kOut];
      if (next[kIndex] == 0) {
        for (std::int64_t row = 0; row < run.length; row += index_tuning::kRunsPerColumnCopy) {
          const std::int64_t height = std::min(index_tuning::kRunsPerColumnCopy, run.length - row);
          for (std::int64_t i = 0; i < count; ++i) {
            const std::int64_t column = i * step[kTable] + offset_of(indices[i * step[kIndex]]);
            CopyStrided(to + (row * next[kOut] + i * step[kOut]), next[kOut],
                        from + (row * next[kTable] + column), next[kTable], height);
          }
        }
        return;
      }
      for (std::int64_t row = 0; row < run.length; ++row) {
        for (std::int64_t i = 0; i < count; ++i) {
          const auto at = [&, step = step](std::size_t k) { return row * next[k] + i * step[k]; };
          to[at(kOut)] = from[at(kTable) + offset_of(indices[at(kIndex)])];
        }
      }
    });
  });
}

template <class Word, class Index, class Locate>
void ReadElements(const IndexedLayout& layout, const core::Layout& walk, const Word* table,
                  const Index* index, Word* out, const Locate& locate) {
  constexpr std::int64_t kSize = sizeof(Word);
  if (walk.count() == 0) return;
  const core::Offsets step = walk.inner().strides;
  const std::int64_t reads = walk.inner().size;
  if (reads < index_tuning::kMinBatchedReads) return ReadShortRuns(walk, table, index, out, locate);
  const std::int64_t length = layout.axis.count();
  const bool is_batched = step[kOut] == 1 && step[kIndex] == 1 && step[kTable] == 0;
  // Random reads that cover a contiguous row would miss on each of its lines in turn, so the whole
  // row is prefetched. On an EPYC, a gather takes up to 46% longer without that.
  const bool covers_row =
      step[kTable] == 0 && layout.axis.Span() < length && walk.rank() > 1 &&
      length * kSize <= std::min(reads * kCacheLine / index_tuning::kMinReadsPerLine,
                                 index_tuning::kCachedRowBytes);
  PrefetchPlan ahead{.each_element = layout.axis.Span() * kSize > index_tuning::kCachedRowBytes,
                     .streams = is_batched &&
                                reads >= index_tuning::kMinStreamedBatches * kBatch<Word> &&
                                PaysToStream(walk.count() * kSize)};
  if (is_batched && covers_row && length * kSize <= kCachedBytes) {
    ahead.next_row = walk.axes()[1].strides[kTable] * math::CeilDiv(kPrefetchBytes, length * kSize);
    ahead.per_batch = math::CeilDiv(length, math::CeilDiv(reads, kBatch<Word>));
  }

  ParallelFor(walk.count(), sizeof(Index) + 2 * kSize, [&](std::int64_t begin, std::int64_t end) {
    ForEachRun(walk, begin, end, [=](const Run run) {
      const Word* const from = table + run.at[kTable];
      const Index* const indices = index + run.at[kIndex];
      Word* const to = out + run.at[kOut];
      if (step[kIndex] == 0)
        return CopyStrided(to, step[kOut], from + locate(*indices), step[kTable], run.length);
      if (covers_row && (ahead.per_batch == 0 || run.position == begin)) Prefetch(from, 0, length);
      if (is_batched) return ReadInBatches(from, indices, to, run.length, locate, ahead);
      ReadStrided(from, indices, to, run.length, step, locate);
    });
    if (ahead.streams) FinishStreaming();
  });
}

// Calls `read(walk, at)` for parts of the layout's walk. Reads down the columns of a wide table go
// in bands of columns, so that a band of the table stays in the cache. On an EPYC, they take up to
// 1.9 times as long without bands.
template <class Read>
void ForEachBand(const IndexedLayout& layout, const Read& read) {
  const auto size = static_cast<std::int64_t>(layout.element_size);
  const std::int64_t width = index_tuning::kBandBytes / size;
  const auto [columns, step] = layout.walk.inner();
  const bool is_down_columns = step[kIndex] != 0 && step[kTable] != 0 && layout.walk.rank() > 1 &&
                               layout.walk.rank() < Tensor::kMaxRank &&
                               layout.walk.axes()[1].strides[kTable] == 0;
  if (!is_down_columns || columns < 2 * width ||
      columns * layout.axis.count() * size <= index_tuning::kMaxUnbandedBytes)
    return read(layout.walk, core::Offsets{});
  const auto times = [&, step = step](std::int64_t count) {
    return core::Offsets{count * step[0], count * step[1], count * step[2]};
  };
  core::Layout::Axes axes = layout.walk.axes();
  axes[0].size = columns % width;
  if (axes[0].size > 0) read(core::Layout(axes), times(columns / width * width));
  core::Layout::Axes bands{{width, step}, axes[1], {columns / width, times(width)}};
  for (std::size_t d = 2; d < axes.size(); ++d) bands.push_back(axes[d]);
  read(core::Layout(bands), core::Offsets{});
}

// The arguments are passed by value, as in `CopyIndexedRows`.
template <class Word, class Index>
void FillRun(Word* table, const Index* indices, std::int64_t count, const core::Offsets step,
             const core::Axis axis, Word word) {
  const auto at = [&](std::int64_t i) {
    return table + i * step[kTable] +
           Wrapped(indices[i * step[kIndex]], axis.size) * axis.strides[0];
  };
  if (step[kIndex] == 0 && step[kTable] == 1) {
    std::fill_n(at(0), count, word);
  } else {
    for (std::int64_t i = 0; i < count; ++i) *at(i) = word;
  }
}

}  // namespace

void Indexed::Mark(const core::Context& context, const void* index, std::uint8_t* marks) const {
  CheckBounds(context.op, layout_, index);
  if (marks == nullptr) return;
  const std::int64_t size = layout_.axis.count();
  const std::int64_t stride = layout_.indices.inner().strides[0];
  std::fill_n(marks, size, 0);
  VisitIndex(layout_, index, [&](const auto* indices) {
    ForEachRun(layout_.indices, 0, layout_.indices.count(), [&](const Run& run) {
      for (std::int64_t i = 0; i < run.length; ++i)
        marks[Wrapped(indices[run.at[0] + i * stride], size)] = 1;
    });
  });
}

void Indexed::Read(const core::Context& /*context*/, const void* table, const void* index,
                   core::Operand result) const {
  void* const out = result.data;
  const std::int64_t row_bytes =
      layout_.RunLength() * static_cast<std::int64_t>(layout_.element_size);
  VisitIndex(layout_, index, [&](const auto* indices) {
    if (layout_.RunLength() > 1 && row_bytes <= index_tuning::kMaxRowBytes) {
      return ReadRows(layout_, static_cast<const char*>(table), indices, static_cast<char*>(out));
    }
    math::VisitWord(layout_.element_size, [&]<class Word>(Word) {
      VisitAxis(layout_, [&](const auto& locate) {
        ForEachBand(layout_, [&](const core::Layout& walk, const core::Offsets& at) {
          ReadElements(layout_, walk, static_cast<const Word*>(table) + at[kTable],
                       indices + at[kIndex], static_cast<Word*>(out) + at[kOut], locate);
        });
      });
    });
  });
}

// Two threads may write the same slice of a repeated index, but they write the same bytes.
void Indexed::Fill(const core::Context& /*context*/, void* table, const void* index,
                   core::Operand value, lowering::WriteEnable /*enable*/) const {
  const core::Offsets step = layout_.walk.inner().strides;
  const std::int64_t size = layout_.axis.count();
  const std::int64_t stride = layout_.axis.inner().strides[0];
  VisitIndex(layout_, index, [&](const auto* indices) {
    math::VisitWord(layout_.element_size, [&]<class Word>(Word) {
      const auto word = static_cast<Word>(value.bits);
      const std::int64_t cost = layout_.RunLength() > 1 ? std::int64_t{sizeof(Word)} : kCacheLine;
      ParallelFor(layout_.walk.count(), cost, [&](std::int64_t begin, std::int64_t end) {
        ForEachRun(layout_.walk, begin, end, [=](const Run run) {
          FillRun(static_cast<Word*>(table) + run.at[kTable], indices + run.at[kIndex], run.length,
                  step, {size, {stride}}, word);
        });
      });
    });
  });
}

bool Indexed::PrefersMask(std::int64_t index_count, std::int64_t table_count) const {
  constexpr double kLine = kCacheLine;
  const auto size = static_cast<double>(layout_.element_size);
  const std::int64_t run = layout_.RunLength();
  const double fill_cost =
      static_cast<double>(layout_.walk.count()) * std::max(size, kLine / static_cast<double>(run));
  const auto row = static_cast<double>(run > 1 ? run : layout_.axis.count());
  const double per_element =
      run == 1 ? index_tuning::kRowBytes / std::max(row, index_tuning::kPackedRow)
      : run < index_tuning::kShortRun
          ? index_tuning::kPackingBytes
          : size * index_tuning::kBroadcastShare + index_tuning::kPackingBytes / row;
  // The mask is cleared and then read, and each index writes to it at random.
  const double mask_cost = per_element * static_cast<double>(table_count) +
                           2 * static_cast<double>(layout_.axis.count()) +
                           kLine * static_cast<double>(index_count);
  return mask_cost < fill_cost;
}

}  // namespace infini::ops::inline triops_abi::cpu
