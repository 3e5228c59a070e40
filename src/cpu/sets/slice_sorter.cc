// A comparison sort of slices. Each thread sorts a share of the entries, and pairs of sorted shares
// are then merged in rounds. Ties go by the index, so the shares do not affect the result.

#include <algorithm>
#include <bit>
#include <utility>

#include "cpu/sets/groupers.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

using base::SliceEntry;

// The cost of sorting a slice, as bytes moved.
constexpr std::int64_t kBytesPerSlice = 256;

// `compare` is `base::Slices::Compare` beyond the prefixes. Returns the array that is sorted.
const SliceEntry* SortEntries(SliceEntry* from, SliceEntry* to, std::int64_t count,
                              const std::function<int(std::int64_t, std::int64_t)>& compare) {
  const auto precedes = [&](const SliceEntry& a, const SliceEntry& b) {
    if (a.prefix != b.prefix) return a.prefix < b.prefix;
    const int sign = compare(a.index, b.index);
    return sign != 0 ? sign < 0 : a.index < b.index;
  };
  const int threads =
      std::min(ThreadsFor(static_cast<double>(count) * kBytesPerSlice), ThreadCount());
  const std::int64_t shares = std::bit_floor(static_cast<unsigned>(threads));
  const auto start = [&](std::int64_t share) { return Span{0, count}.Part(share, shares).begin; };
  ParallelFor(shares, kBytesPerThread, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t share = begin; share < end; ++share)
      std::sort(from + start(share), from + start(share + 1), precedes);
  });
  for (std::int64_t half = 1; half < shares; half *= 2) {
    ParallelFor(shares / (2 * half), kBytesPerThread, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t first = 2 * half * begin; first < 2 * half * end; first += 2 * half) {
        SliceEntry* const middle = from + start(first + half);
        std::merge(from + start(first), middle, middle, from + start(first + 2 * half),
                   to + start(first), precedes);
      }
    });
    std::swap(from, to);
  }
  return from;
}

}  // namespace

void SliceSorter::Run(const core::Context& context, const void* input, std::int64_t* indices,
                      std::uint8_t* heads) const {
  if (count_ == 0) return;
  SliceEntry* const entries = entries_.In(context);
  math::VisitWord(ElementSize(dtype_), [&]<class Word>(Word) {
    const base::Slices<Word> slices{static_cast<const Word*>(input), width_, {dtype_, false}};
    ParallelFor(count_, kBytesPerSlice, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) entries[i] = slices.Entry(i);
    });
    const auto compare = [&](std::int64_t a, std::int64_t b) {
      return slices.Compare(a, b, slices.kPrefixElements, false);
    };
    const SliceEntry* const sorted =
        SortEntries(entries, entries + count_, count_, std::cref(compare));
    ParallelFor(count_, kBytesPerSlice, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) {
        indices[i] = sorted[i].index;
        heads[i] = i == 0 || sorted[i - 1].prefix != sorted[i].prefix ||
                   slices.Compare(sorted[i - 1].index, sorted[i].index, 0, true) != 0;
      }
    });
  });
}

}  // namespace infini::ops::inline triops_abi::cpu
