// The element at one rank. A row that fits a core's cache goes through quickselect. Of a longer
// one, a sample gives two keys that very likely enclose the answer (Floyd and Rivest). One pass
// counts the keys up to each and lists the few in between, which leaves little to select from.

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>

#include "cpu/select/sample.h"
#include "cpu/sort/keys.h"
#include "cpu/sort/method.h"
#include "cpu/sort/rows.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

constexpr std::int64_t kGrain = 16384;
constexpr std::int64_t kShortestSampled = 2 * kGrain;

std::int64_t SampleSize(std::int64_t length) {
  return std::clamp<std::int64_t>(length / 128, 1024, 65536);
}

// The two keys are four standard deviations out, so they enclose at most 4 / sqrt(sample size).
std::int64_t Capacity(std::int64_t length) {
  if (length < kShortestSampled) return length;
  return static_cast<std::int64_t>(7 * static_cast<double>(length) /
                                   std::sqrt(static_cast<double>(SampleSize(length))));
}

template <class Key>
class KthMethod final : public RowMethod {
 public:
  KthMethod(const base::SortProblem& ranking, const Goal& goal, core::Workspace& workspace)
      : RowMethod(
            ranking, goal, workspace,
            {kGrain, 4 * (Capacity(ranking.rows.length) + kSlack) * std::int64_t{sizeof(Key)}}),
        capacity_(Capacity(ranking.rows.length)) {}

 private:
  struct List {
    Key *keys, *indices, *spare;
  };

  struct Survey {
    friend Survey operator+(const Survey& a, const Survey& b) {
      return {a.tallies + b.tallies, a.listed + b.listed, a.has_nan || b.has_nan};
    }

    Tallies tallies;
    std::int64_t listed = 0;  // Those beyond the capacity are lost.
    bool has_nan = false;
  };

  void Rank(const Team& team, const Row& row, const Results& results,
            const Scratch& scratch) const override {
    Key* const keys = static_cast<Key*>(scratch.team);
    const List list{keys, keys + capacity_ + kSlack, keys + 2 * (capacity_ + kSlack)};
    const std::int64_t index =
        row.length < kShortestSampled ? FindDirectly(row, list) : FindBySample(team, row, list);
    if (team.IsLeader()) results.Write(row, index);
  }

  std::optional<std::uint64_t> WinningKey(const Row& row) const {
    return goal_.nans == base::Nans::kWin ? row.NanKey() : std::nullopt;
  }

  std::int64_t FindDirectly(const Row& row, const List& list) const {
    Keys<Key>::Read(row, {0, row.length}, list.keys);
    const std::optional<std::uint64_t> nan = WinningKey(row);
    const Key key = nan && Keys<Key>::RangeOf(list.keys, row.length).high == *nan
                        ? static_cast<Key>(*nan)
                        : Keys<Key>::Select(list.keys, row.length, goal_.rank, list.spare);
    return Keys<Key>::Find(list.keys, row.length, key);
  }

  // Only the leader's result counts.
  std::int64_t FindBySample(const Team& team, const Row& row, const List& list) const {
    const std::int64_t rank = goal_.rank;
    Range<Key> known{0, ~Key{0}};
    // Should the sample mislead, each further pass halves the keys that are still possible.
    for (Range<Key> guess = Estimate(team, row, list);;
         guess = {known.low, known.low + (known.high - known.low) / 2}) {
      const auto [tallies, listed, has_nan] = Pass(team, row, guess, list);
      if (has_nan) return Keys<Key>::FindInRow(team, row, static_cast<Key>(*row.NanKey()));
      if (rank < tallies.below) {
        known.high = guess.low - 1;
      } else if (rank >= tallies.to_high) {
        known.low = guess.high + 1;
      } else if (rank < tallies.to_low || rank >= tallies.to_low + listed) {
        return Keys<Key>::FindInRow(team, row, rank < tallies.to_low ? guess.low : guess.high);
      } else if (listed > capacity_) {
        known = guess;
      } else {
        return team.IsLeader() ? FindListed(list, listed, rank - tallies.to_low) : 0;
      }
    }
  }

  Range<Key> Estimate(const Team& team, const Row& row, const List& list) const {
    const std::int64_t size = SampleSize(row.length);
    Sample(row, {0, row.length}, size, team.Share(size), list.keys);
    team.Wait();
    Range<Key> guess{0, ~Key{0}};
    if (team.IsLeader()) {
      const double share = static_cast<double>(goal_.rank) / static_cast<double>(row.length);
      const double middle = share * static_cast<double>(size);
      const double margin = 4 * std::sqrt(middle * (1 - share)) + 3;
      const auto low = static_cast<std::int64_t>(middle - margin);
      const auto high = static_cast<std::int64_t>(middle + margin);
      if (low > 0) guess.low = Keys<Key>::Select(list.keys, size, low, list.spare);
      if (high < size) guess.high = Keys<Key>::Select(list.keys, size, high, list.spare);
    }
    return team.Leaders(guess);
  }

  // Lists the keys that lie strictly inside `guess`, in any order.
  Survey Pass(const Team& team, const Row& row, Range<Key> guess, const List& list) const {
    struct Progress {
      std::atomic<std::int64_t> read{0}, listed{0};
    } own;
    Progress& progress = *team.Leaders(&own);
    const std::optional<std::uint64_t> nan = WinningKey(row);
    Survey survey;
    std::array<Key, 2 * kBlockKeys + kSlack> held, indices;
    std::int64_t size = 0;
    const auto flush = [&] {
      if (const std::int64_t at = progress.listed.fetch_add(size); at + size <= capacity_) {
        std::copy_n(held.begin(), size, list.keys + at);
        std::copy_n(indices.begin(), size, list.indices + at);
      }
      survey.listed += std::exchange(size, 0);
    };
    const auto visit = [&](const Key* keys, Span block) {
      survey.has_nan = nan && Keys<Key>::RangeOf(keys, block.size()).high == *nan;
      survey.tallies = survey.tallies + Keys<Key>::Tally(keys, block.size(), guess);
      if (guess.high - guess.low > 1) {
        size += Keys<Key>::Filter(keys, block, {guess.low + 1, guess.high - 1}, held.data() + size,
                                  indices.data() + size);
      }
      if (size >= kBlockKeys) flush();
      return !survey.has_nan;
    };
    // Members take short stretches in turn, as a sorted row has all the listed keys in one place.
    const std::int64_t stretch = std::max(row.length / 1024, kGrain / 2);
    for (std::int64_t first;
         !survey.has_nan && (first = progress.read.fetch_add(stretch)) < row.length;)
      Keys<Key>::Scan(row, {first, std::min(first + stretch, row.length)}, visit);
    flush();
    return team.Reduce(survey, std::plus{});
  }

  static std::int64_t FindListed(const List& list, std::int64_t count, std::int64_t rank) {
    const Key key = Keys<Key>::Select(list.keys, count, rank, list.spare);
    Key first = ~Key{0};
    for (std::int64_t i = 0; (i += Keys<Key>::Find(list.keys + i, count - i, key)) < count; ++i)
      first = std::min(first, list.indices[i]);
    return static_cast<std::int64_t>(first);
  }

  std::int64_t capacity_;
};

}  // namespace

std::unique_ptr<Method> MakeKth(const base::SortProblem& ranking, const Goal& goal,
                                core::Workspace& workspace) {
  return MakeForKey<KthMethod>(ranking, goal, workspace);
}

}  // namespace infini::ops::inline triops_abi::cpu
