// Plain loops, which the compiler vectorises for each instruction set.

#include "cpu/sets/key_loops.h"

#include <algorithm>
#include <bit>

#include "cpu/primitives/memory.h"
#include "cpu/runtime/isa.h"
#include "cpu/sets/tuning.h"

#define HWY_TARGET_INCLUDE "cpu/sets/key_loops.cc"
#include <hwy/foreach_target.h>
// Highway's own headers must follow.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::sets::HWY_NAMESPACE {

// Prefetches `count` elements of a later batch.
template <class T>
void PrefetchAhead(const T* input, std::int64_t count) {
  Prefetch(input, 2 * kPrefetchBytes / sizeof(T), count);
}

// A tree over four vectors hides the latency of AVX2's 64-bit comparisons, which are signed.
template <class Word>
math::KeyBounds IntegerBounds(Word key_of_zero, const Word* input, std::int64_t count) {
  namespace hn = hwy::HWY_NAMESPACE;
  using Signed = std::make_signed_t<Word>;
  constexpr auto kSign = static_cast<Word>(Word{1} << (8 * sizeof(Word) - 1));
  const auto flip = static_cast<Signed>(key_of_zero ^ kSign);
  const auto* const elements = reinterpret_cast<const Signed*>(input);
  const hn::CappedTag<Signed, kCacheLine / sizeof(Word)> d;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
  auto lowest = static_cast<Signed>(elements[0] ^ flip);
  Signed highest = lowest;
  auto lows = hn::Set(d, lowest);
  auto highs = lows;
  const auto flips = hn::Set(d, flip);
  std::int64_t i = 0;
  for (; i + 4 * lanes <= count; i += 4 * lanes) {
    PrefetchAhead(elements + i, 4 * lanes);
    const auto a = hn::Xor(hn::LoadU(d, elements + i), flips);
    const auto b = hn::Xor(hn::LoadU(d, elements + i + lanes), flips);
    const auto c = hn::Xor(hn::LoadU(d, elements + i + 2 * lanes), flips);
    const auto e = hn::Xor(hn::LoadU(d, elements + i + 3 * lanes), flips);
    lows = hn::Min(lows, hn::Min(hn::Min(a, b), hn::Min(c, e)));
    highs = hn::Max(highs, hn::Max(hn::Max(a, b), hn::Max(c, e)));
  }
  Signed low_lanes[kCacheLine / sizeof(Word)];
  Signed high_lanes[kCacheLine / sizeof(Word)];
  hn::StoreU(lows, d, low_lanes);
  hn::StoreU(highs, d, high_lanes);
  lowest = *std::min_element(low_lanes, low_lanes + lanes);
  highest = *std::max_element(high_lanes, high_lanes + lanes);
  for (; i < count; ++i) {
    lowest = std::min(lowest, static_cast<Signed>(elements[i] ^ flip));
    highest = std::max(highest, static_cast<Signed>(elements[i] ^ flip));
  }
  return {static_cast<Word>(static_cast<Word>(lowest) ^ kSign),
          static_cast<Word>(static_cast<Word>(highest) ^ kSign), 0};
}

template <class Word>
math::KeyBounds Bounds(DataType dtype, const Word* input, std::int64_t count) {
  const math::Order<Word> order(dtype, false);
  if (IsInteger(dtype) && count > 0) return IntegerBounds(order.Key(0), input, count);
  Word lowest = static_cast<Word>(~Word{0});
  Word highest = 0;
  Word inexact = 0;
  for (std::int64_t first = 0; first < count; first += kBatch) {
    const std::int64_t end = std::min(first + kBatch, count);
    PrefetchAhead(input + first, end - first);
    for (std::int64_t i = first; i < end; ++i) {
      const Word key = order.Key(input[i]);
      lowest = std::min(lowest, key);
      highest = std::max(highest, key);
      inexact |= order.Bits(key) ^ input[i];
    }
  }
  return {lowest, highest, order.IsNan(highest) ? 1 : std::uint64_t{inexact}};
}

template <class Word>
void Encode(DataType dtype, const Word* input, std::int64_t count, math::DigitCode code,
            std::uint64_t* __restrict out) {
  const math::Order<Word> order(dtype, false);
  if (code.digits != 1 || !IsInteger(dtype)) {
    for (std::int64_t i = 0; i < count; ++i) out[i] = code.Encode(order, input + i * code.digits);
    return;
  }
  const Word flip = order.Key(0);
  PrefetchAhead(input, std::min(count, +kBatch));
  for (std::int64_t i = 0; i < count; ++i)
    out[i] = std::min(static_cast<Word>(input[i] ^ flip) - code.lowest, +code.limit);
}

template <class T>
void EqualBins(const T* input, std::int64_t count, double min, double max, std::int64_t bins,
               std::uint64_t* __restrict out) {
  using Real = decltype(math::Widen(T{}));
  const math::EqualBins<Real> edges(static_cast<Real>(min), static_cast<Real>(max), bins);
  PrefetchAhead(input, count);
  for (std::int64_t i = 0; i < count; ++i) out[i] = edges.BinOf(math::Widen(input[i]));
}

std::int64_t SumWords(BitmapWord* words, std::int64_t count) {
  std::int64_t total = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    words[i].before = total;
    total += __builtin_popcountll(words[i].bits);
  }
  return total;
}

void LookUpBits(const BitmapWord* words, std::uint64_t* positions, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) {
    const BitmapWord& word = words[positions[i] / 64];
    const std::uint64_t below = (std::uint64_t{1} << positions[i] % 64) - 1;
    positions[i] =
        static_cast<std::uint64_t>(word.before + __builtin_popcountll(word.bits & below));
  }
}

}  // namespace infini::ops::inline triops_abi::cpu::sets::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::inline triops_abi::cpu::sets {

math::KeyBounds BoundsOf(DataType dtype, const void* input, Span span) {
  return math::VisitWord(ElementSize(dtype), [&]<class Word>(Word) {
    return TRIOPS_DISPATCH(Bounds<Word>)(dtype, static_cast<const Word*>(input) + span.begin,
                                         span.size());
  });
}

void EncodeDigits(DataType dtype, const void* input, Span span, const math::DigitCode& code,
                  std::uint64_t* out) {
  math::VisitWord(ElementSize(dtype), [&]<class Word>(Word) {
    TRIOPS_DISPATCH(Encode<Word>)
    (dtype, static_cast<const Word*>(input) + span.begin * code.digits, span.size(), code, out);
  });
}

void FindEqualBins(DataType dtype, const void* input, Span span, double min, double max,
                   std::int64_t bins, std::uint64_t* out) {
  math::VisitFloat(dtype, [&]<class T>(T) {
    TRIOPS_DISPATCH(EqualBins<T>)
    (static_cast<const T*>(input) + span.begin, span.size(), min, max, bins, out);
  });
}

std::int64_t RankWords(BitmapWord* words, std::int64_t count) {
  return TRIOPS_DISPATCH(SumWords)(words, count);
}

void RankBits(const BitmapWord* words, std::uint64_t* positions, std::int64_t count) {
  TRIOPS_DISPATCH(LookUpBits)(words, positions, count);
}

}  // namespace infini::ops::inline triops_abi::cpu::sets
#endif
