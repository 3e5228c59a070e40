#pragma once

// Finds the keys at given ranks of one row. A row that fits a core's cache goes through a SIMD
// quickselect. A longer one takes the Floyd-Rivest algorithm: a sample gives two keys that very
// likely enclose the answer, one pass of the team counts the keys up to each and lists the few in
// between, and a quickselect of that list finishes. That pass also serves the neighbouring ranks.

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>

#include "cpu/select/sample.h"
#include "cpu/select/tuning.h"
#include "cpu/sort/key_kernels.h"
#include "ops/sort/sort_problem.h"

namespace infini::ops::inline triops_abi::cpu {

// Each member of the team makes one, and all make the same calls.
template <class Key>
class RowSelector {
 public:
  static std::int64_t ScratchBytes(std::int64_t length) {
    return 4 * (Capacity(length) + kKeyPadding) * std::int64_t{sizeof(Key)};
  }

  // The team shares `scratch`.
  RowSelector(const Team& team, const RowView& row, base::NanPolicy nans, void* scratch)
      : team_(team),
        row_(row),
        nan_(nans == base::NanPolicy::kRankLast ? std::nullopt : row.NanKey()),
        stops_at_nan_(nans == base::NanPolicy::kPropagate),
        capacity_(Capacity(row.length)),
        keys_(static_cast<Key*>(scratch)),
        indices_(keys_ + capacity_ + kKeyPadding),
        spare_(indices_ + capacity_ + kKeyPadding) {}

  // Reads the row, for ranks near this fraction of its numbers. It must precede the other calls.
  void AimAt(double fraction) {
    if (IsLong()) return CountAndFilter(EstimateRange(fraction));
    if (std::exchange(has_keys_, true)) return;
    Kernels::Read(row_, {0, row_.length}, keys_);
    pass_.nans = NansIn(keys_, row_.length);
  }

  // How many elements are not NaN. With `kPropagate` it only tells whether that is all of them, and
  // `KeyAt` may follow only if it is. With `kRankLast` it is the row's length.
  std::int64_t numbers() const { return row_.length - pass_.nans; }

  Key KeyAt(std::int64_t rank) {
    if (!IsLong()) return Kernels::Select(keys_, row_.length, rank, spare_);
    // Should the sample mislead, each further pass halves the keys that are still possible.
    for (KeyRange<Key> known{0, ~Key{0}};;
         CountAndFilter({known.low, known.low + (known.high - known.low) / 2})) {
      const auto [counts, listed, nans] = pass_;
      if (rank < counts.below) {
        known.high = guess_.low - 1;
      } else if (rank >= counts.through_high) {
        known.low = guess_.high + 1;
      } else if (rank < counts.through_low || rank >= counts.through_low + listed) {
        return rank < counts.through_low ? guess_.low : guess_.high;
      } else if (listed > capacity_) {
        known = guess_;
      } else {
        return team_.Broadcast(
            team_.IsLeader() ? Kernels::Select(keys_, listed, rank - counts.through_low, spare_)
                             : 0);
      }
    }
  }

  // The lowest index of `key`, which is that of a NaN or the last result of `KeyAt`. It is valid
  // only in the team's leader.
  std::int64_t FirstIndexOf(Key key) const {
    if (!IsLong()) return Kernels::Find(keys_, row_.length, key);
    if (key <= guess_.low || key >= guess_.high || key == nan_)
      return Kernels::FindInRow(team_, row_, key);
    const std::int64_t count = team_.IsLeader() ? pass_.listed : 0;
    Key first = ~Key{0};
    for (std::int64_t i = 0; (i += Kernels::Find(keys_ + i, count - i, key)) < count; ++i)
      first = std::min(first, indices_[i]);
    return static_cast<std::int64_t>(first);
  }

 private:
  using Kernels = KeyKernels<Key>;

  struct PassResult {
    friend PassResult operator+(const PassResult& a, const PassResult& b) {
      return {a.counts + b.counts, a.listed + b.listed, a.nans + b.nans};
    }

    RangeCounts counts;
    std::int64_t listed = 0;  // It may exceed the capacity, and then the list is incomplete.
    std::int64_t nans = 0;
  };

  // The size of the list. Each of the two keys is four standard deviations from the rank, so they
  // enclose about 4 / sqrt(sample size) of the row at most; 7 leaves a margin.
  static std::int64_t Capacity(std::int64_t length) {
    if (length < select_tuning::kMinSampledLength) return length;
    return static_cast<std::int64_t>(
        7 * static_cast<double>(length) /
        std::sqrt(static_cast<double>(select_tuning::KthSampleSize(length))));
  }

  bool IsLong() const { return row_.length >= select_tuning::kMinSampledLength; }

  std::int64_t NansIn(const Key* keys, std::int64_t count) const {
    if (!nan_ || Kernels::RangeOf(keys, count).high != *nan_) return 0;
    const auto nan = static_cast<Key>(*nan_);
    return count - Kernels::CountRange(keys, count, {nan, nan}).below;
  }

  KeyRange<Key> EstimateRange(double fraction) const {
    const std::int64_t size = select_tuning::KthSampleSize(row_.length);
    Sample(row_, {0, row_.length}, size, team_.Share(size), keys_);
    team_.Wait();
    KeyRange<Key> guess{0, ~Key{0}};
    if (team_.IsLeader()) {
      // The number of NaNs in the sample varies too, which the margin includes.
      const double middle = fraction * static_cast<double>(size - NansIn(keys_, size));
      const double margin = 4 * std::sqrt(middle * (1 - middle / static_cast<double>(size))) + 3;
      const auto low = static_cast<std::int64_t>(middle - margin);
      const auto high = static_cast<std::int64_t>(middle + margin);
      if (low > 0) guess.low = Kernels::Select(keys_, size, low, spare_);
      if (high < size) guess.high = Kernels::Select(keys_, size, high, spare_);
    }
    return team_.Broadcast(guess);
  }

  // Counts the keys up to each end of `guess`, and lists those strictly inside it, in any order.
  void CountAndFilter(KeyRange<Key> guess) {
    struct Progress {
      std::atomic<std::int64_t> read{0}, listed{0};
    } own;
    Progress& progress = *team_.Broadcast(&own);
    PassResult result;
    std::array<Key, 2 * kBlockKeys + kKeyPadding> buffer, indices;
    std::int64_t size = 0;
    const auto flush = [&] {
      if (const std::int64_t at = progress.listed.fetch_add(size); at + size <= capacity_) {
        std::copy_n(buffer.begin(), size, keys_ + at);
        std::copy_n(indices.begin(), size, indices_ + at);
      }
      result.listed += std::exchange(size, 0);
    };
    const auto goes_on = [&] { return !stops_at_nan_ || result.nans == 0; };
    const auto visit = [&](const Key* keys, Span block) {
      result.nans += NansIn(keys, block.size());
      result.counts = result.counts + Kernels::CountRange(keys, block.size(), guess);
      if (guess.high - guess.low > 1) {
        size += Kernels::Filter(keys, block, {guess.low + 1, guess.high - 1}, buffer.data() + size,
                                indices.data() + size);
      }
      if (size >= kBlockKeys) flush();
      return goes_on();
    };
    constexpr std::int64_t kMaxChunks = 1024;
    // Members take short chunks in turn, as a sorted row has all the listed keys in one place.
    const std::int64_t chunk = std::max(row_.length / kMaxChunks, select_tuning::kSelectGrain / 2);
    for (std::int64_t first; goes_on() && (first = progress.read.fetch_add(chunk)) < row_.length;)
      Kernels::ForEachBlock(row_, {first, std::min(first + chunk, row_.length)}, visit);
    flush();
    guess_ = guess;
    pass_ = team_.Reduce(result, std::plus{});
  }

  const Team& team_;
  const RowView& row_;
  std::optional<std::uint64_t> nan_;  // Empty unless NaNs are counted.
  bool stops_at_nan_;
  std::int64_t capacity_;
  Key *keys_, *indices_, *spare_;
  bool has_keys_ = false;  // Whether a short row has been read.
  // The range of the last pass over a long row, and what it found.
  KeyRange<Key> guess_;
  PassResult pass_;
};

}  // namespace infini::ops::inline triops_abi::cpu
