// Run-length decoding. Each thread writes one range of the output's rows, so a long run is shared.

#include <algorithm>
#include <bit>
#include <cstring>

#include "cpu/primitives/block.h"
#include "cpu/ragged/checks.h"
#include "cpu/ragged/ragged.h"
#include "math/types.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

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

void RepeatRows(const base::RepeatProblem problem, std::int64_t begin, std::int64_t end) {
  const std::int64_t segments = problem.segments.count;
  const std::int64_t bytes = problem.row_bytes;
  ForEachSegment(problem.segments, begin, end,
                 [=](std::int64_t batch, std::int64_t i, std::int64_t row, std::int64_t count) {
                   char* const to = static_cast<char*>(problem.out) + row * bytes;
                   if (i == segments) {
                     std::fill_n(to, count * bytes, 0);
                     return;
                   }
                   const char* const from =
                       static_cast<const char*>(problem.input) + (batch * segments + i) * bytes;
                   for (std::int64_t k = 0; k < count; ++k)
                     CopyRow(to + k * bytes, from, static_cast<std::size_t>(bytes));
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
  const auto bytes = static_cast<std::size_t>(problem.row_bytes);
  ParallelFor(problem.batches * problem.segments.length, problem.row_bytes,
              [&](std::int64_t begin, std::int64_t end) {
                if (bytes > 8 || !std::has_single_bit(bytes))
                  return RepeatRows(problem, begin, end);
                math::VisitWord(bytes,
                                [&]<class Word>(Word) { RepeatWords<Word>(problem, begin, end); });
              });
}

}  // namespace infini::ops::inline triops_abi::cpu
