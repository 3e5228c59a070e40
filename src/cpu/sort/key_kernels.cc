#include "cpu/sort/key_kernels.h"

#include "cpu/primitives/memory.h"
#include "cpu/primitives/set_bits.h"
#include "cpu/runtime/isa.h"
#include "math/order.h"
#include "math/types.h"

#define HWY_TARGET_INCLUDE "cpu/sort/key_kernels.cc"
#include <hwy/foreach_target.h>
// Highway's own headers must follow.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class Key>
using Tag = hn::CappedTag<Key, kKeyPadding>;

template <class Word, class Key>
HWY_INLINE void ReadWords(const RowView& row, Span span, Key* HWY_RESTRICT keys) {
  constexpr std::int64_t kGroup = 64;
  const math::Order<Word> order(row.dtype, row.descending);
  const Word* HWY_RESTRICT const words = static_cast<const Word*>(row.At(span.begin));
  const std::int64_t step = row.step;
  const std::int64_t count = span.size();
  if (step != 1 || count < kGroup) {
    for (std::int64_t i = 0; i < count; ++i) keys[i] = words[i * step];
    for (std::int64_t i = 0; i < count; ++i) keys[i] = order.Key(static_cast<Word>(keys[i]));
    return;
  }
  for (std::int64_t next = 0; next < count; next += kGroup) {
    const std::int64_t i = std::min(next, count - kGroup);  // The last group may overlap.
    Prefetch(words + i, 2 * kPrefetchBytes / sizeof(Word), kGroup);
    for (std::int64_t j = 0; j < kGroup; ++j) keys[i + j] = order.Key(words[i + j]);
  }
}

template <class Key>
HWY_FLATTEN void Read(const RowView& row, Span span, Key* keys) {
  const std::size_t size = ElementSize(row.dtype);
  if (size == 1) return ReadWords<std::uint8_t>(row, span, keys);
  if (size == 2) return ReadWords<std::uint16_t>(row, span, keys);
  if (size == 4) return ReadWords<std::uint32_t>(row, span, keys);
  if constexpr (sizeof(Key) == 8) ReadWords<std::uint64_t>(row, span, keys);
}

template <class Key>
HWY_FLATTEN KeyRange<Key> RangeOf(const Key* keys, std::int64_t count) {
  Key low = ~Key{0};
  Key high = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    low = keys[i] < low ? keys[i] : low;
    high = keys[i] > high ? keys[i] : high;
  }
  return {low, high};
}

template <class Key>
HWY_FLATTEN RangeCounts CountRange(const Key* keys, std::int64_t count, KeyRange<Key> range) {
  Key below = 0;
  Key through_low = 0;
  Key through_high = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    below += keys[i] < range.low;
    through_low += keys[i] <= range.low;
    through_high += keys[i] <= range.high;
  }
  return {static_cast<std::int64_t>(below), static_cast<std::int64_t>(through_low),
          static_cast<std::int64_t>(through_high)};
}

template <class Key>
HWY_FLATTEN void FoldMin(const Key* HWY_RESTRICT keys, std::int64_t count,
                         Key* HWY_RESTRICT least) {
  for (; count > 0; keys += kFoldedKeys, count -= kFoldedKeys) {
    const auto fold = [&](std::int64_t size) {
      for (std::int64_t i = 0; i < size; ++i) least[i] = keys[i] < least[i] ? keys[i] : least[i];
    };
    if (count <= kFoldedKeys) return fold(count);
    fold(kFoldedKeys);
  }
}

template <class Key>
HWY_FLATTEN std::int64_t Find(const Key* keys, std::int64_t count, Key key) {
  const Tag<Key> d;
  for (std::int64_t i = 0; i < count; i += static_cast<std::int64_t>(hn::Lanes(d))) {
    const auto lane = hn::FindFirstTrue(d, hn::Eq(hn::LoadU(d, keys + i), hn::Set(d, key)));
    if (lane >= 0) return std::min(i + lane, count);
  }
  return count;
}

// Highway 1.0.3's `Compress` copies a table to the stack at each call on AVX2, and for 64-bit
// lanes. So AVX2 uses our own table, and 64-bit lanes are compressed as pairs of 32-bit ones.
#if HWY_TARGET == HWY_AVX2
template <class D>
HWY_INLINE hn::Vec<D> Compress32(D d, hn::Vec<D> lanes, hn::Mask<D> mask) {
  std::uint8_t bits[8];
  hn::StoreMaskBits(d, mask, bits);
  const auto places = hn::LoadU(hn::Rebind<std::uint16_t, D>(), kSetBitPositions[bits[0]].data());
  return hn::TableLookupLanes(lanes, hn::IndicesFromVec(d, hn::PromoteTo(d, places)));
}
#else
template <class D>
HWY_INLINE hn::Vec<D> Compress32(D /*d*/, hn::Vec<D> lanes, hn::Mask<D> mask) {
  return hn::Compress(lanes, mask);
}
#endif

// Stores the lanes of `mask` at `to`, and returns their number. It overwrites a whole vector.
template <class D>
HWY_INLINE std::int64_t CompressStore(D d, hn::Vec<D> lanes, hn::Mask<D> mask, hn::TFromD<D>* to) {
#if HWY_TARGET == HWY_SCALAR
  hn::StoreU(lanes, d, to);
#else
  if constexpr (sizeof(*to) == 4) {
    hn::StoreU(Compress32(d, lanes, mask), d, to);
  } else {
    const hn::Repartition<std::uint32_t, D> halves;
    const auto both = hn::MaskFromVec(hn::BitCast(halves, hn::VecFromMask(d, mask)));
    hn::StoreU(hn::BitCast(d, Compress32(halves, hn::BitCast(halves, lanes), both)), d, to);
  }
#endif
  return static_cast<std::int64_t>(hn::CountTrue(d, mask));
}

template <class Key>
HWY_FLATTEN std::int64_t Filter(const Key* keys, Span span, KeyRange<Key> range, Key* kept,
                                Key* indices) {
  const Tag<Key> d;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
  const auto low = hn::Set(d, range.low);
  const auto width = hn::Set(d, static_cast<Key>(range.high - range.low));
  const auto iota = hn::Iota(d, 0);
  const auto passes = [&](std::int64_t i) HWY_ATTR {
    return hn::Not(hn::Gt(hn::Sub(hn::LoadU(d, keys + i), low), width));
  };
  std::int64_t size = 0;
  const auto keep = [&](std::int64_t i, hn::Mask<Tag<Key>> mask) HWY_ATTR {
    CompressStore(d, hn::Add(iota, hn::Set(d, static_cast<Key>(span.begin + i))), mask,
                  indices + size);
    size += CompressStore(d, hn::LoadU(d, keys + i), mask, kept + size);
  };
  std::int64_t i = 0;
  // One branch for four vectors is seldom taken if few keys pass, and nearly always if many do.
  for (; i + 4 * lanes <= span.size(); i += 4 * lanes) {
    const auto any = hn::Or(hn::Or(passes(i), passes(i + lanes)),
                            hn::Or(passes(i + 2 * lanes), passes(i + 3 * lanes)));
    if (hn::AllFalse(d, any)) continue;
    for (std::int64_t j = i; j < i + 4 * lanes; j += lanes) keep(j, passes(j));
  }
  for (; i < span.size(); i += lanes)
    keep(i, hn::And(passes(i), hn::FirstN(d, static_cast<std::size_t>(span.size() - i))));
  return size;
}

// Quickselect. Each round compresses the keys on either side of a pivot, and goes on with one side.
// The pivot is the median of three random keys, or their extreme for a rank in an outer quarter.
// After `kMaxRounds`, `std::nth_element` takes over, which bounds the worst case.
template <class Key>
HWY_FLATTEN Key Select(const Key* keys, std::int64_t count, std::int64_t rank, Key* spare) {
  constexpr int kMaxRounds = 96;
  const Tag<Key> d;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
  Key* const lower = spare;
  Key* const higher = spare + count + kKeyPadding;
  std::uint64_t random = 1;
  const auto draw = [&] {
    random = random * 6364136223846793005 + 1442695040888963407;
    return keys[(random >> 40) * static_cast<std::uint64_t>(count) >> 24];
  };
  for (int round = 0;; ++round) {
    const Key a = draw();
    const Key b = draw();
    const Key c = draw();
    const Key least = HWY_MIN(a, b);
    const Key most = HWY_MAX(a, b);
    const Key pivot = 4 * rank < count        ? HWY_MIN(least, c)
                      : 4 * rank >= 3 * count ? HWY_MAX(most, c)
                                              : HWY_MAX(least, HWY_MIN(most, c));
    const auto pivots = hn::Set(d, pivot);
    std::int64_t below = 0;
    std::int64_t above = 0;
    const auto split = [&](hn::Vec<Tag<Key>> some) HWY_ATTR {
      below += CompressStore(d, some, hn::Lt(some, pivots), lower + below);
      above += CompressStore(d, some, hn::Gt(some, pivots), higher + above);
    };
    std::int64_t i = 0;
    for (; i + lanes < count; i += lanes) split(hn::LoadU(d, keys + i));
    const auto is_left = hn::FirstN(d, static_cast<std::size_t>(count - i));
    split(hn::IfThenElse(is_left, hn::LoadU(d, keys + i), pivots));

    if (rank >= below && rank < count - above) return pivot;
    Key* const side = rank < below ? lower : higher;
    if (side == higher) rank -= count - above;
    count = side == lower ? below : above;
    keys = side;
    if (round == kMaxRounds) {
      std::nth_element(side, side + rank, side + count);
      return side[rank];
    }
  }
}

}  // namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::inline triops_abi::cpu {

std::optional<std::uint64_t> RowView::NanKey() const {
  if (!IsFloatingPoint(dtype)) return std::nullopt;
  return math::VisitWord(ElementSize(dtype), [&]<class Word>(Word) -> std::uint64_t {
    return math::Order<Word>(dtype, descending).Key(static_cast<Word>(~Word{0}));
  });
}

template <class Key>
void KeyKernels<Key>::Read(const RowView& row, Span span, Key* keys) {
  TRIOPS_DISPATCH(Read<Key>)(row, span, keys);
}

template <class Key>
void KeyKernels<Key>::Gather(const RowView& row, Key* indices, std::int64_t count) {
  math::VisitWord(ElementSize(row.dtype), [&]<class Word>(Word) {
    const math::Order<Word> order(row.dtype, row.descending);
    const Word* const words = static_cast<const Word*>(row.data);
    const std::int64_t step = row.step;
    // The loads have a loop of their own, so that many cache misses are in flight at once.
    for (std::int64_t i = 0; i < count; ++i)
      indices[i] = static_cast<Key>(words[static_cast<std::int64_t>(indices[i]) * step]);
    for (std::int64_t i = 0; i < count; ++i)
      indices[i] = static_cast<Key>(order.Key(static_cast<Word>(indices[i])));
  });
}

template <class Key>
KeyRange<Key> KeyKernels<Key>::RangeOf(const Key* keys, std::int64_t count) {
  return TRIOPS_DISPATCH(RangeOf<Key>)(keys, count);
}

template <class Key>
RangeCounts KeyKernels<Key>::CountRange(const Key* keys, std::int64_t count, KeyRange<Key> range) {
  return TRIOPS_DISPATCH(CountRange<Key>)(keys, count, range);
}

template <class Key>
void KeyKernels<Key>::FoldMin(const Key* keys, std::int64_t count, Key* least) {
  TRIOPS_DISPATCH(FoldMin<Key>)(keys, count, least);
}

template <class Key>
std::int64_t KeyKernels<Key>::Find(const Key* keys, std::int64_t count, Key key) {
  return TRIOPS_DISPATCH(Find<Key>)(keys, count, key);
}

template <class Key>
std::int64_t KeyKernels<Key>::Filter(const Key* keys, Span span, KeyRange<Key> range, Key* kept,
                                     Key* indices) {
  return TRIOPS_DISPATCH(Filter<Key>)(keys, span, range, kept, indices);
}

template <class Key>
Key KeyKernels<Key>::Select(const Key* keys, std::int64_t count, std::int64_t rank, Key* spare) {
  return TRIOPS_DISPATCH(Select<Key>)(keys, count, rank, spare);
}

template struct KeyKernels<std::uint32_t>;
template struct KeyKernels<std::uint64_t>;

}  // namespace infini::ops::inline triops_abi::cpu
#endif
