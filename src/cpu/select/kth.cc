// `kthvalue` and `median` of rows that no sorting network takes. A row that fits a core's cache
// goes through a SIMD quickselect. A longer one takes the Floyd-Rivest algorithm: a sample gives
// two keys that very likely enclose the answer, one pass of the team counts the keys up to each and
// lists the few in between, and a quickselect of that list finishes.

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>

#include "cpu/select/algorithms.h"
#include "cpu/select/sample.h"
#include "cpu/select/tuning.h"
#include "cpu/sort/key_kernels.h"
#include "cpu/sort/row_method.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

using namespace select_tuning;

// The size of the list. Each of the two keys is four standard deviations from the rank, so they
// enclose about 4 / sqrt(sample size) of the row at most; 7 leaves a margin.
std::int64_t Capacity(std::int64_t length) {
  if (length < kMinSampledLength) return length;
  return static_cast<std::int64_t>(7 * static_cast<double>(length) /
                                   std::sqrt(static_cast<double>(KthSampleSize(length))));
}

template <class Key>
class KthMethod final : public RowMethod {
 public:
  KthMethod(const base::SortProblem& problem, const RowQuery& query, core::Workspace& workspace)
      : RowMethod(problem, query, workspace,
                  {kSelectGrain,
                   4 * (Capacity(problem.rows.length) + kKeyPadding) * std::int64_t{sizeof(Key)}}),
        capacity_(Capacity(problem.rows.length)) {}

 private:
  struct List {
    Key *keys, *indices, *spare;
  };

  struct PassResult {
    friend PassResult operator+(const PassResult& a, const PassResult& b) {
      return {a.counts + b.counts, a.listed + b.listed, a.has_nan || b.has_nan};
    }

    RangeCounts counts;
    std::int64_t listed = 0;  // It may exceed the capacity, and then the list is incomplete.
    bool has_nan = false;
  };

  void ProcessRow(const Team& team, const RowView& row, const RowOutput& output,
                  const Scratch& scratch) const override {
    Key* const keys = static_cast<Key*>(scratch.team);
    const List list{keys, keys + capacity_ + kKeyPadding, keys + 2 * (capacity_ + kKeyPadding)};
    const std::int64_t index = row.length < kMinSampledLength ? FindByQuickselect(row, list)
                                                              : FindBySample(team, row, list);
    if (team.IsLeader()) output.Write(row, index);
  }

  std::optional<std::uint64_t> PropagatedNanKey(const RowView& row) const {
    return query_.nans == base::NanPolicy::kPropagate ? row.NanKey() : std::nullopt;
  }

  std::int64_t FindByQuickselect(const RowView& row, const List& list) const {
    KeyKernels<Key>::Read(row, {0, row.length}, list.keys);
    const std::optional<std::uint64_t> nan = PropagatedNanKey(row);
    const Key key = nan && KeyKernels<Key>::RangeOf(list.keys, row.length).high == *nan
                        ? static_cast<Key>(*nan)
                        : KeyKernels<Key>::Select(list.keys, row.length, query_.rank, list.spare);
    return KeyKernels<Key>::Find(list.keys, row.length, key);
  }

  // Returns the element's index, which is valid only in the team's leader.
  std::int64_t FindBySample(const Team& team, const RowView& row, const List& list) const {
    const std::int64_t rank = query_.rank;
    KeyRange<Key> known{0, ~Key{0}};
    // Should the sample mislead, each further pass halves the keys that are still possible.
    for (KeyRange<Key> guess = EstimateRange(team, row, list);;
         guess = {known.low, known.low + (known.high - known.low) / 2}) {
      const auto [counts, listed, has_nan] = CountAndFilter(team, row, guess, list);
      if (has_nan) return KeyKernels<Key>::FindInRow(team, row, static_cast<Key>(*row.NanKey()));
      if (rank < counts.below) {
        known.high = guess.low - 1;
      } else if (rank >= counts.through_high) {
        known.low = guess.high + 1;
      } else if (rank < counts.through_low || rank >= counts.through_low + listed) {
        return KeyKernels<Key>::FindInRow(team, row,
                                          rank < counts.through_low ? guess.low : guess.high);
      } else if (listed > capacity_) {
        known = guess;
      } else {
        return team.IsLeader() ? FindListed(list, listed, rank - counts.through_low) : 0;
      }
    }
  }

  KeyRange<Key> EstimateRange(const Team& team, const RowView& row, const List& list) const {
    const std::int64_t size = KthSampleSize(row.length);
    Sample(row, {0, row.length}, size, team.Share(size), list.keys);
    team.Wait();
    KeyRange<Key> guess{0, ~Key{0}};
    if (team.IsLeader()) {
      const double share = static_cast<double>(query_.rank) / static_cast<double>(row.length);
      const double middle = share * static_cast<double>(size);
      const double margin = 4 * std::sqrt(middle * (1 - share)) + 3;
      const auto low = static_cast<std::int64_t>(middle - margin);
      const auto high = static_cast<std::int64_t>(middle + margin);
      if (low > 0) guess.low = KeyKernels<Key>::Select(list.keys, size, low, list.spare);
      if (high < size) guess.high = KeyKernels<Key>::Select(list.keys, size, high, list.spare);
    }
    return team.Broadcast(guess);
  }

  // Counts the keys up to each end of `guess`, and lists those strictly inside it, in any order.
  PassResult CountAndFilter(const Team& team, const RowView& row, KeyRange<Key> guess,
                            const List& list) const {
    struct Progress {
      std::atomic<std::int64_t> read{0}, listed{0};
    } own;
    Progress& progress = *team.Broadcast(&own);
    const std::optional<std::uint64_t> nan = PropagatedNanKey(row);
    PassResult result;
    std::array<Key, 2 * kBlockKeys + kKeyPadding> buffer, indices;
    std::int64_t size = 0;
    const auto flush = [&] {
      if (const std::int64_t at = progress.listed.fetch_add(size); at + size <= capacity_) {
        std::copy_n(buffer.begin(), size, list.keys + at);
        std::copy_n(indices.begin(), size, list.indices + at);
      }
      result.listed += std::exchange(size, 0);
    };
    const auto visit = [&](const Key* keys, Span block) {
      result.has_nan = nan && KeyKernels<Key>::RangeOf(keys, block.size()).high == *nan;
      result.counts = result.counts + KeyKernels<Key>::CountRange(keys, block.size(), guess);
      if (guess.high - guess.low > 1) {
        size += KeyKernels<Key>::Filter(keys, block, {guess.low + 1, guess.high - 1},
                                        buffer.data() + size, indices.data() + size);
      }
      if (size >= kBlockKeys) flush();
      return !result.has_nan;
    };
    constexpr std::int64_t kMaxChunks = 1024;
    // Members take short chunks in turn, as a sorted row has all the listed keys in one place.
    const std::int64_t chunk = std::max(row.length / kMaxChunks, kSelectGrain / 2);
    for (std::int64_t first;
         !result.has_nan && (first = progress.read.fetch_add(chunk)) < row.length;)
      KeyKernels<Key>::ForEachBlock(row, {first, std::min(first + chunk, row.length)}, visit);
    flush();
    return team.Reduce(result, std::plus{});
  }

  // The lowest index among the listed keys that equal the one at `rank` of the list.
  static std::int64_t FindListed(const List& list, std::int64_t count, std::int64_t rank) {
    const Key key = KeyKernels<Key>::Select(list.keys, count, rank, list.spare);
    Key first = ~Key{0};
    for (std::int64_t i = 0; (i += KeyKernels<Key>::Find(list.keys + i, count - i, key)) < count;
         ++i)
      first = std::min(first, list.indices[i]);
    return static_cast<std::int64_t>(first);
  }

  std::int64_t capacity_;
};

}  // namespace

std::shared_ptr<SortMethod> PlanKth(const base::SortProblem& problem, const RowQuery& query,
                                    core::Workspace& workspace) {
  return PlanForKeyWidth<KthMethod>(problem, query, workspace);
}

}  // namespace infini::ops::inline triops_abi::cpu
