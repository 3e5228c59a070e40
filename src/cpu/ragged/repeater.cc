// Run-length decoding. Each thread writes one range of the output's rows, so a long run is shared.

#include <algorithm>
#include <bit>
#include <cstring>

#include "cpu/primitives/block.h"
#include "cpu/ragged/checks.h"
#include "cpu/ragged/ragged.h"
#include "math/divider.h"
#include "math/types.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

// With fewer batches, or with longer runs on average, a list of the rows' segments does not pay.
constexpr std::int64_t kMinGatheredBatches = 4;
constexpr std::int64_t kMaxGatheredRun = 4;
// Such a list takes half of an L1 cache.
constexpr std::int64_t kListedRows = 2048;

// Calls `write(batch, segment, row, count)` for the runs that make up the rows from `begin` to
// `end` of all batches. The rows beyond the last segment come as one more.
template <class Write>
void ForEachSegment(const base::Segments segments, std::int64_t begin, std::int64_t end,
                    const Write& write) {
  for (std::int64_t batch = begin / segments.length; begin < end; ++batch) {
    const std::int64_t first = batch * segments.length;
    const std::int64_t stop = std::min(end - first, segments.length);
    std::int64_t row = begin - first;
    std::int64_t i = row == 0 ? 0 : base::PartitionPoint(0, segments.count, [&](std::int64_t s) {
      return segments.Bound(0, s + 1) <= row;
    });
    for (; row < stop; ++i) {
      const std::int64_t next =
          i < segments.count ? std::min(segments.Bound(0, i + 1), stop) : stop;
      write(batch, i, first + row, next - row);
      row = next;
    }
    begin = first + stop;
  }
}

// Rows of one word. A run is written in whole groups, whose excess the next runs overwrite, so
// short runs of varying length do not cost a mispredicted branch each.
template <class Word>
void RepeatWords(const base::RepeatProblem problem, std::int64_t begin, std::int64_t end) {
  constexpr std::int64_t kGroup = 16;
  const std::int64_t segments = problem.segments.count;
  char* const out = static_cast<char*>(problem.out);
  const char* const input = static_cast<const char*>(problem.input);
  // A row of several elements may be aligned to less than a word.
  const auto store = [out](std::int64_t row, Word word) {
    std::memcpy(out + row * std::int64_t{sizeof(Word)}, &word, sizeof(Word));
  };
  ForEachSegment(problem.segments, begin, end,
                 [=](std::int64_t batch, std::int64_t i, std::int64_t row, std::int64_t count) {
                   auto word = static_cast<Word>(i < segments ? i : 0);
                   if (problem.has_input && i < segments)
                     std::memcpy(&word, input + (batch * segments + i) * sizeof(Word),
                                 sizeof(Word));
                   const std::int64_t stop = row + count;
                   if (stop + kGroup > end) {
                     for (; row < stop; ++row) store(row, word);
                     return;
                   }
                   do {
                     for (std::int64_t k = 0; k < kGroup; ++k) store(row + k, word);
                     row += kGroup;
                   } while (row < stop);
                 });
}

// Several batches of short runs of words. Finding the runs costs more than copying them, so the
// segment of each row is listed once for a tile of rows, and every batch gathers by that list.
template <class Word>
void GatherWords(const base::RepeatProblem& problem) {
  const std::int64_t length = problem.segments.length;
  const std::int64_t batches = problem.batches;
  const std::int64_t tile_rows = std::min(length, kListedRows);
  const auto gather = [&, length, batches](std::int64_t begin, std::int64_t end) {
    constexpr std::int64_t kSize = sizeof(Word);
    const std::int64_t pitch = problem.segments.count * kSize;
    const char* const input = static_cast<const char*>(problem.input);
    char* const out = static_cast<char*>(problem.out);
    std::int64_t offsets[kListedRows];
    for (std::int64_t tile = begin / batches; tile * batches < end; ++tile) {
      const std::int64_t top = tile * tile_rows;
      const std::int64_t rows = std::min(tile_rows, length - top);
      ForEachSegment(
          problem.segments, top, top + rows,
          [&](std::int64_t /*batch*/, std::int64_t i, std::int64_t row, std::int64_t count) {
            std::fill_n(offsets + (row - top), count, i * kSize);
          });
      const std::int64_t last = std::min(end - tile * batches, batches);
      for (std::int64_t batch = std::max<std::int64_t>(begin - tile * batches, 0); batch < last;
           ++batch) {
        const char* const from = input + batch * pitch;
        char* const to = out + (batch * length + top) * kSize;
        for (std::int64_t r = 0; r < rows; ++r)
          std::memcpy(to + r * kSize, from + offsets[r], kSize);
      }
    }
  };
  ParallelFor(math::CeilDiv(length, tile_rows) * batches, 2 * tile_rows * sizeof(Word), gather);
}

// Writes the bytes `columns` of the rows from `begin` to `end`.
void RepeatRows(const base::RepeatProblem problem, std::int64_t begin, std::int64_t end,
                Span columns) {
  const std::int64_t segments = problem.segments.count;
  const std::int64_t bytes = problem.row_bytes;
  ForEachSegment(problem.segments, begin, end,
                 [=](std::int64_t batch, std::int64_t i, std::int64_t row, std::int64_t count) {
                   char* const to = static_cast<char*>(problem.out) + (row * bytes + columns.begin);
                   if (i == segments) {
                     for (std::int64_t k = 0; k < count; ++k)
                       std::fill_n(to + k * bytes, columns.size(), 0);
                     return;
                   }
                   const char* const from = static_cast<const char*>(problem.input) +
                                            ((batch * segments + i) * bytes + columns.begin);
                   for (std::int64_t k = 0; k < count; ++k)
                     CopyRow(to + k * bytes, from, static_cast<std::size_t>(columns.size()));
                 });
}

}  // namespace

void Repeater::Check(const core::Context& context, const base::Segments& segments,
                     std::int64_t* total) {
  CheckSegments(context, segments, 1);
  if (total != nullptr) *total = segments.Bound(0, segments.count);
}

std::int64_t Repeater::CheckAndWait(const core::Context& context, const base::Segments& segments) {
  std::int64_t total = 0;
  Check(context, segments, &total);
  return total;
}

void Repeater::Run(const core::Context& /*context*/, const base::RepeatProblem& problem) {
  const base::Segments& segments = problem.segments;
  const std::int64_t rows = problem.batches * segments.length;
  const std::int64_t bytes = problem.row_bytes;
  if (rows == 0) return;
  if (const auto size = static_cast<std::size_t>(bytes); size <= 8 && std::has_single_bit(size)) {
    const bool gathers = problem.has_input && problem.batches >= kMinGatheredBatches &&
                         segments.length <= kMaxGatheredRun * segments.count &&
                         segments.Bound(0, segments.count) >= segments.length;
    return math::VisitWord(size, [&]<class Word>(Word) {
      if (gathers) return GatherWords<Word>(problem);
      ParallelFor(rows, bytes, [&](std::int64_t begin, std::int64_t end) {
        RepeatWords<Word>(problem, begin, end);
      });
    });
  }
  // The threads divide the rows among them, or the bytes of a few huge rows.
  if (rows < bytes / kBytesPerThread) {
    return ParallelFor(bytes, rows, [&](std::int64_t begin, std::int64_t end) {
      RepeatRows(problem, 0, rows, {begin, end});
    });
  }
  ParallelFor(rows, bytes, [&](std::int64_t begin, std::int64_t end) {
    RepeatRows(problem, begin, end, {0, bytes});
  });
}

}  // namespace infini::ops::inline triops_abi::cpu
