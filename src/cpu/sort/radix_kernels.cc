#include "cpu/sort/radix_kernels.h"

#include <utility>

#include "cpu/primitives/memory.h"
#include "cpu/runtime/isa.h"
#include "math/order.h"

#define HWY_TARGET_INCLUDE "cpu/sort/radix_kernels.cc"
#include <hwy/foreach_target.h>
// Highway's own headers must follow.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE {

// Items per step of the vectorised loops.
constexpr std::int64_t kGroup = 64;

HWY_FLATTEN void Encode(ItemCodec codec, Span span, Item* keys) {
  for (std::int64_t i = 0; i < span.size(); ++i)
    keys[i] = codec.Encode(keys[i], static_cast<std::uint64_t>(span.begin + i));
}

HWY_FLATTEN void RankSort(const Item* HWY_RESTRICT items, std::int64_t count,
                          Item* HWY_RESTRICT sorted) {
  constexpr std::int64_t kAtOnce = 16;
  for (std::int64_t first = 0; first < count; first += kAtOnce) {
    const std::int64_t size = std::min(kAtOnce, count - first);
    Item group[kAtOnce] = {};
    Item ranks[kAtOnce] = {};
    for (std::int64_t j = 0; j < size; ++j) group[j] = items[first + j];
    for (std::int64_t i = 0; i < count; ++i) {
#pragma omp simd
      for (std::int64_t j = 0; j < kAtOnce; ++j) ranks[j] += items[i] < group[j];
    }
    for (std::int64_t j = 0; j < size; ++j) sorted[ranks[j]] = group[j];
  }
}

constexpr int kDigitBits = 12;

// Counts all digits in one pass. Then it scatters the items by each digit, from the lowest, and
// skips those in which all items agree.
template <int kDigits>
HWY_INLINE Item* SortByDigits(Item* items, Item* spare, std::int64_t count, const BitField field) {
  const int width = (field.width() + kDigits - 1) / kDigits;
  const Item mask = (Item{1} << width) - 1;
  std::uint32_t counts[kDigits]
                      [1 << std::min(kDigitBits, (kMaxRadixSortBits + kDigits - 1) / kDigits)];
  for (auto& digit : counts) std::fill_n(digit, mask + 1, 0);
#pragma GCC unroll 2
  for (std::int64_t i = 0; i < count; ++i) {
    Item rest = field.In(items[i]);
    for (int digit = 0; digit < kDigits; ++digit, rest >>= width) ++counts[digit][rest & mask];
  }
  for (int digit = 0; digit < kDigits; ++digit) {
    const BitField rest{field.base, field.low + digit * width, field.high};
    std::uint32_t* const ends = counts[digit];
    if (ends[rest.In(items[0]) & mask] == count) continue;
    std::uint32_t start = 0;
#pragma GCC unroll 4
    for (Item value = 0; value <= mask; ++value) start += std::exchange(ends[value], start);
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < count; ++i) {
      const Item item = items[i];
      spare[ends[rest.In(item) & mask]++] = item;
    }
    std::swap(items, spare);
  }
  return items;
}

HWY_FLATTEN Item* LsdRadixSort(Item* items, Item* spare, std::int64_t count, BitField field) {
  // A digit with more values than there are items costs more than another pass.
  const int widest = std::min(BitsOf(static_cast<std::uint64_t>(count)), kDigitBits);
  if (field.width() <= widest) return SortByDigits<1>(items, spare, count, field);
  if (field.width() <= 2 * widest) return SortByDigits<2>(items, spare, count, field);
  if (field.width() <= 3 * widest) return SortByDigits<3>(items, spare, count, field);
  return SortByDigits<4>(items, spare, count, field);
}

// Calls `visit(items, count)` for runs of items in one bin: a whole group if it can, or else single
// items. In a sorted or nearly constant row, each update of a counter would otherwise wait for the
// one before.
template <class Visit>
HWY_INLINE void ForEachRunInBin(const Item* items, std::int64_t count, const BitField field,
                                const Visit& visit) {
  const Item* const end = items + count;
  for (; end - items >= kGroup; items += kGroup) {
    const std::uint64_t bin = field.In(items[0]);
    std::uint64_t others = field.In(items[kGroup - 1]) ^ bin;
    if (others == 0) {
      for (std::int64_t i = 0; i < kGroup; ++i) others |= field.In(items[i]) ^ bin;
    }
    if (others == 0) {
      visit(items, kGroup);
      continue;
    }
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < kGroup; ++i) visit(items + i, 1);
  }
  for (; items < end; ++items) visit(items, 1);
}

HWY_FLATTEN void Histogram(const Item* items, std::int64_t count, BitField field,
                           std::int64_t* counts) {
  ForEachRunInBin(items, count, field,
                  [=](const Item* some, std::int64_t size) { counts[field.In(*some)] += size; });
}

HWY_FLATTEN void Partition(const Item* items, std::int64_t count, BitField field,
                           const std::uint16_t* buckets, Item** ends) {
  ForEachRunInBin(items, count, field, [=](const Item* HWY_RESTRICT some, std::int64_t size) {
    Item*& end = ends[buckets[field.In(*some)]];
    Item* HWY_RESTRICT const to = std::exchange(end, end + size);
    for (std::int64_t i = 0; i < size; ++i) to[i] = some[i];
    Prefetch(to, 2 * std::max<std::int64_t>(size, kCacheLine / sizeof(Item)), size);
  });
}

// Sets `out[i * step]` to `value(i)`.
template <class T, class Value>
HWY_INLINE void Store(T* HWY_RESTRICT out, std::int64_t step, std::int64_t count,
                      const Value& value) {
  std::int64_t i = 0;
  for (; step == 1 && i + kGroup <= count; i += kGroup) {
    Prefetch(out + i, kPrefetchBytes / sizeof(T), kGroup);
#pragma omp simd
    for (std::int64_t j = i; j < i + kGroup; ++j) out[j] = static_cast<T>(value(j));
  }
  for (; i < count; ++i) out[i * step] = static_cast<T>(value(i));
}

template <class Index>
HWY_INLINE void WriteIndices(const Item* items, Span positions, const ItemCodec codec,
                             const RowOutput& output) {
  Store(static_cast<Index*>(output.indices) + positions.begin * output.index_step,
        output.index_step, positions.size(), [=](std::int64_t i) { return codec.Index(items[i]); });
}

template <class Word>
HWY_INLINE void WriteValues(const Item* items, Span positions, const ItemCodec codec,
                            const RowView row, const RowOutput& output) {
  const math::Order<Word> order(row.dtype, row.descending);
  const Word* const words = static_cast<const Word*>(row.data);
  const std::int64_t step = output.value_step;
  const auto key = [=](std::int64_t i) { return static_cast<Word>(codec.Key(items[i])); };
  for (std::int64_t first = 0; first < positions.size(); first += kGroup) {
    const std::int64_t count = std::min(kGroup, positions.size() - first);
    Word* const out = static_cast<Word*>(output.values) + (positions.begin + first) * step;
    // Only zero and NaN (and true) have several bit patterns. A group that may hold one of those is
    // gathered from the input.
    const auto may_hold = [&](Word bits) {
      const Word some = order.Key(bits);
      return !order.IsExact(some) && key(first) <= some && some <= key(first + count - 1);
    };
    if (codec.dropped_bits == 0 && !may_hold(0) && !may_hold(static_cast<Word>(~Word{0}))) {
      Store(out, step, count, [=](std::int64_t i) { return order.Bits(key(first + i)); });
      continue;
    }
    for (std::int64_t i = 0; i < count; ++i)
      out[i * step] = words[static_cast<std::int64_t>(codec.Index(items[first + i])) * row.step];
  }
}

HWY_FLATTEN void Write(const Item* items, Span positions, const ItemCodec& codec,
                       const RowView& row, const RowOutput& output) {
  const std::size_t size = output.values != nullptr ? ElementSize(row.dtype) : 0;
  if (size == 1) WriteValues<std::uint8_t>(items, positions, codec, row, output);
  if (size == 2) WriteValues<std::uint16_t>(items, positions, codec, row, output);
  if (size == 4) WriteValues<std::uint32_t>(items, positions, codec, row, output);
  if (size == 8) WriteValues<std::uint64_t>(items, positions, codec, row, output);
  if (output.indices == nullptr) return;
  if (output.index_type == DataType::kInt64)
    return WriteIndices<std::int64_t>(items, positions, codec, output);
  WriteIndices<std::int32_t>(items, positions, codec, output);
}

}  // namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::inline triops_abi::cpu {

void EncodeItems(const ItemCodec& codec, Span span, Item* keys) {
  TRIOPS_DISPATCH(Encode)(codec, span, keys);
}

void RankSortItems(const Item* items, std::int64_t count, Item* sorted) {
  TRIOPS_DISPATCH(RankSort)(items, count, sorted);
}

Item* RadixSort(Item* items, Item* spare, std::int64_t count, BitField field) {
  return TRIOPS_DISPATCH(LsdRadixSort)(items, spare, count, field);
}

void HistogramItems(const Item* items, std::int64_t count, BitField field, std::int64_t* counts) {
  TRIOPS_DISPATCH(Histogram)(items, count, field, counts);
}

void PartitionItems(const Item* items, std::int64_t count, BitField field,
                    const std::uint16_t* buckets, Item** ends) {
  TRIOPS_DISPATCH(Partition)(items, count, field, buckets, ends);
}

void WriteItems(const Item* items, Span positions, const ItemCodec& codec, const RowView& row,
                const RowOutput& output) {
  TRIOPS_DISPATCH(Write)(items, positions, codec, row, output);
}

}  // namespace infini::ops::inline triops_abi::cpu
#endif
