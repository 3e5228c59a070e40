// Runs a sorting network on a batch of short rows, with one row in each SIMD lane. A key and its
// index share a lane of 32 bits if the batch's range of keys allows it, or else one of 64 bits. If
// even that is too narrow, keys and indices are in separate vectors.

#include "cpu/sort/network_kernels.h"

#include <optional>

#include "cpu/runtime/isa.h"
#include "cpu/sort/key_kernels.h"
#include "cpu/sort/radix_kernels.h"
#include "math/types.h"

#define HWY_TARGET_INCLUDE "cpu/sort/network_kernels.cc"
#include <hwy/foreach_target.h>
// Highway's own headers must follow.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// `Lane` is signed, as AVX2 compares only signed integers.
template <class Lane>
class LaneSorter {
 public:
  LaneSorter(std::int64_t length, const NetworkBatch& batch)
      : length_(length),
        width_(batch.width),
        keys_(static_cast<Lane*>(batch.values)),
        indices_(static_cast<Lane*>(batch.spare)) {}

  // Packs each key with its index, sorts, and unpacks the first `count` positions.
  template <class Key>
  void SortPacked(const Key* HWY_RESTRICT keys, Key base, int index_bits,
                  std::span<const Comparator> network, std::int64_t count) const {
    Lane* HWY_RESTRICT const items = keys_;
    const std::int64_t width = width_;
    for (std::int64_t i = 0, end = length_ * width; i < end; ++i)
      items[i] = static_cast<Lane>(keys[i] - base) << index_bits;
    for (std::int64_t position = 0; position < length_; ++position) {
      const auto index = hn::Set(d, static_cast<Lane>(position));
      for (Lane* at = items + position * width; at < items + (position + 1) * width; at += Step())
        hn::Store(hn::Or(hn::Load(d, at), index), d, at);
    }
    const auto sort = [&](const std::int64_t pitch) HWY_ATTR {
      for (const auto [low, high] : network) {
        for (std::int64_t i = 0; i < pitch; i += Step()) {
          const auto a = hn::Load(d, items + low * pitch + i);
          const auto b = hn::Load(d, items + high * pitch + i);
          hn::Store(hn::Min(a, b), d, items + low * pitch + i);
          hn::Store(hn::Max(a, b), d, items + high * pitch + i);
        }
      }
    };
    // The usual width gets a copy of the loop with a constant pitch.
    width == kMaxLanes ? sort(kMaxLanes) : sort(width);
    Lane* HWY_RESTRICT const indices = indices_;
    for (std::int64_t i = 0; i < count * width; ++i) {
      indices[i] = items[i] & ((Lane{1} << index_bits) - 1);
      items[i] >>= index_bits;
    }
  }

  void SortPairs(const std::uint64_t* HWY_RESTRICT wide, std::uint64_t base,
                 std::span<const Comparator> network) const {
    Lane* const keys = keys_;
    Lane* const indices = indices_;
    const std::int64_t width = width_;
    for (std::int64_t i = 0, end = length_ * width; i < end; ++i)
      keys[i] = static_cast<Lane>(wide[i] - base);
    for (std::int64_t position = 0; position < length_; ++position)
      std::fill_n(indices + position * width, width, position);
    for (const auto [low, high] : network) {
      for (std::int64_t a = low * width, b = high * width; a < (low + 1) * width;
           a += Step(), b += Step()) {
        const auto key_a = hn::Load(d, keys + a);
        const auto key_b = hn::Load(d, keys + b);
        const auto index_a = hn::Load(d, indices + a);
        const auto index_b = hn::Load(d, indices + b);
        const auto swaps =
            hn::Or(hn::Gt(key_a, key_b), hn::And(hn::Eq(key_a, key_b), hn::Gt(index_a, index_b)));
        hn::Store(hn::IfThenElse(swaps, key_b, key_a), d, keys + a);
        hn::Store(hn::IfThenElse(swaps, key_a, key_b), d, keys + b);
        hn::Store(hn::IfThenElse(swaps, index_b, index_a), d, indices + a);
        hn::Store(hn::IfThenElse(swaps, index_a, index_b), d, indices + b);
      }
    }
  }

  // For the k-th element or the mode, moves its index to position 0. `nan` is the key of NaN, if
  // any row holds one.
  HWY_NOINLINE void SelectIndex(const RowQuery& query, std::optional<Lane> nan) const {
    for (std::int64_t row = 0; row < width_ && query.kind != RowQuery::Kind::kSortedPrefix;
         row += Step()) {
      const bool is_rank = query.kind == RowQuery::Kind::kKth;
      hn::Store(is_rank ? IndexOfKth(row, query, nan) : IndexOfMode(row, nan), d, indices_ + row);
    }
  }

  HWY_NOINLINE void Write(const base::SortProblem& problem, std::int64_t count,
                          const NetworkBatch& batch) const {
    const Lane* HWY_RESTRICT const indices = indices_;
    const std::int64_t width = width_;
    math::VisitWord(ElementSize(problem.dtype), [&]<class Word>(Word) HWY_ATTR {
      const Word* HWY_RESTRICT const input = static_cast<const Word*>(batch.input);
      Word* HWY_RESTRICT const values = static_cast<Word*>(batch.values);
      for (std::int64_t first = 0; first < count * width; first += width) {
#pragma GCC unroll 4
        for (std::int64_t row = 0; row < width; ++row)
          values[first + row] = input[indices[first + row] * width + row];
      }
    });
    if (problem.index_type == DataType::kInt64) {
      std::copy_n(indices, count * width, static_cast<std::int64_t*>(batch.indices));
    } else {
      std::copy_n(indices, count * width, static_cast<std::int32_t*>(batch.indices));
    }
  }

 private:
  using Tag = hn::CappedTag<Lane, kMaxLanes>;
  using Vector = hn::Vec<Tag>;
  static constexpr Tag d{};

  static std::int64_t Step() { return static_cast<std::int64_t>(hn::Lanes(d)); }

  Vector KeyAt(std::int64_t position, std::int64_t row) const {
    return hn::Load(d, keys_ + position * width_ + row);
  }
  Vector IndexAt(std::int64_t position, std::int64_t row) const {
    return hn::Load(d, indices_ + position * width_ + row);
  }

  Vector IndexOfKth(std::int64_t row, const RowQuery& query, std::optional<Lane> nan) const {
    std::int64_t position = query.rank;
    Vector key = KeyAt(position, row);
    if (nan && query.nans == base::NanPolicy::kPropagate) {
      position = length_ - 1;
      key = hn::IfThenElse(hn::Eq(KeyAt(position, row), hn::Set(d, *nan)), hn::Set(d, *nan), key);
    } else if (nan && query.nans == base::NanPolicy::kIgnore) {
      // The median is at the last position p for which position 2p holds a number.
      key = KeyAt(0, row);
      for (std::int64_t p = 1; p <= position; ++p)
        key = hn::IfThenElse(hn::Eq(KeyAt(2 * p, row), hn::Set(d, *nan)), key, KeyAt(p, row));
    }
    Vector index = hn::Zero(d);
    for (; position >= 0; --position)
      index = hn::IfThenElse(hn::Eq(KeyAt(position, row), key), IndexAt(position, row), index);
    return index;
  }

  // Scans from the largest key down. A run as long as the best replaces it, so the smallest key
  // wins, and the scan leaves a run at its lowest index.
  Vector IndexOfMode(std::int64_t row, std::optional<Lane> nan) const {
    Vector run = hn::Zero(d);
    Vector longest = run;
    Vector best = run;
    Vector previous = run;
    for (std::int64_t position = length_ - 1; position >= 0; --position) {
      const Vector key = KeyAt(position, row);
      run = hn::Add(hn::IfThenElseZero(hn::Eq(key, previous), run), hn::Set(d, 1));
      if (nan) run = hn::IfThenZeroElse(hn::Eq(key, hn::Set(d, *nan)), run);
      best = hn::IfThenElse(hn::Lt(run, longest), best, IndexAt(position, row));
      longest = hn::Max(longest, run);
      previous = key;
    }
    return best;
  }

  std::int64_t length_;
  std::int64_t width_;
  Lane* keys_;
  Lane* indices_;
};

// Masked elements, such as -inf, have a key far below all others. This raises the lowest key to
// just under the next one and returns it, which keeps the order and may let the range fit a lane.
// On an EPYC, such rows take 1.2 to 1.8 times as long without it.
template <class Key>
Key RaiseMinKey(Key* keys, std::int64_t count, Key lowest) {
  Key gap = ~Key{0};
  for (std::int64_t i = 0; i < count; ++i) gap = std::min<Key>(gap, keys[i] - lowest - 1);
  const Key raised = lowest + gap;
  for (std::int64_t i = 0; i < count; ++i) keys[i] = keys[i] < raised ? raised : keys[i];
  return raised;
}

template <class Key>
void SortLanes(const base::SortProblem& problem, const RowQuery& query,
               std::span<const Comparator> network, const NetworkBatch& batch) {
  const std::int64_t length = problem.rows.length;
  const RowView all{batch.input, length * batch.width, 1, problem.dtype, problem.descending};
  Key* const keys = static_cast<Key*>(batch.indices);
  KeyKernels<Key>::Read(all, {0, all.length}, keys);
  KeyRange<Key> range = KeyKernels<Key>::RangeOf(keys, all.length);
  const int index_bits = BitsOf(static_cast<std::uint64_t>(length - 1));
  if (BitsOf(range.high - range.low) + index_bits >= 64)
    range.low = RaiseMinKey(keys, all.length, range.low);
  const int bits = BitsOf(range.high - range.low) + index_bits;
  const std::int64_t count = query.kind == RowQuery::Kind::kSortedPrefix ? query.count : length;

  const auto finish = [&]<class Lane>(const LaneSorter<Lane>& sorter, Key base) HWY_ATTR {
    std::optional<Lane> nan;
    if (all.NanKey() == range.high) nan = static_cast<Lane>(range.high - base);
    sorter.SelectIndex(query, nan);
    sorter.Write(problem, query.count, batch);
  };
  if (bits < 32) {
    const LaneSorter<std::int32_t> sorter(length, batch);
    sorter.SortPacked(keys, range.low, index_bits, network, count);
    return finish(sorter, range.low);
  }
  const LaneSorter<std::int64_t> sorter(length, batch);
  Key base = range.low;
  if (bits < 64) {
    sorter.SortPacked(keys, base, index_bits, network, count);
  } else if constexpr (sizeof(Key) == 8) {
    // Flipping the top bit turns the unsigned order into the signed one.
    base = Key{1} << 63;
    sorter.SortPairs(keys, base, network);
  }
  finish(sorter, base);
}

}  // namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::inline triops_abi::cpu {

void SortBatch(const base::SortProblem& problem, const RowQuery& query,
               std::span<const Comparator> network, const NetworkBatch& batch) {
  if (ElementSize(problem.dtype) <= 4)
    return TRIOPS_DISPATCH(SortLanes<std::uint32_t>)(problem, query, network, batch);
  TRIOPS_DISPATCH(SortLanes<std::uint64_t>)(problem, query, network, batch);
}

}  // namespace infini::ops::inline triops_abi::cpu
#endif
