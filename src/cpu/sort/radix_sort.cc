// A hybrid radix sort of items (radix_kernels.h), for all rows that no sorting network takes. Items
// that fit a core's cache get an LSD sort. A longer row, or one that a team shares, first gets an
// MSD partition into buckets, which is its only trip through memory, and the team's members then
// take buckets in turn. Only bits in which the keys differ cost a pass. If only a prefix is wanted,
// the buckets behind it are not sorted.
//
// Highway's VQSort does not serve here: it uses one thread, and in 1.0.3 a system call for each
// row.

#include "cpu/sort/radix_sort.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <functional>

#include "cpu/primitives/block.h"
#include "cpu/sort/algorithms.h"
#include "cpu/sort/key_kernels.h"
#include "cpu/sort/tuning.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

using namespace sort_tuning;

constexpr int kBinBits = 12;
// Any two neighbouring buckets together exceed the target size, which bounds their number.
constexpr std::size_t kMaxBuckets = 2 * kTargetBuckets + 3;

using Keys64 = KeyKernels<std::uint64_t>;

// The items that belong at `positions` of the sorted row, and a spare array of the same size.
struct Segment {
  std::int64_t count() const { return positions.size(); }

  Item* items;
  Item* spare;
  Span positions;
  ItemCodec codec;
  bool is_unread = false;  // The items are still to be read from the row, and `items` is spare too.
};

struct Buckets {
  Span operator[](std::size_t bucket) const { return {starts[bucket], starts[bucket + 1]}; }

  std::size_t count = 0;
  std::array<std::int64_t, kMaxBuckets + 1> starts;
};

// Sorts one row, and writes the first `count` of its elements.
class RowSort {
 public:
  RowSort(const RowView& row, std::int64_t count, const RowOutput& output,
          KeyRange<std::uint64_t> keys)
      : row_(row),
        count_(count),
        output_(output),
        codec_(ItemCodec::For(keys, BitsOf(static_cast<std::uint64_t>(row.length - 1)))) {}

  const ItemCodec& codec() const { return codec_; }

  // Sorts and writes a segment that fits the cache, on this thread.
  void SortAlone(const Segment& segment) const {
    Write(SortInCache(segment.items, segment.spare, segment.count(), segment.codec),
          segment.positions);
  }

  // Sorts and writes a segment of any size, whose items lie in `range`.
  void Sort(const Team& team, const Segment& segment, KeyRange<Item> range) const {
    const BitField field = BitField::Of(range, segment.codec);
    if (field.width() > 0) return SortBuckets(team, segment, Partition(team, segment, field));
    const Span share = team.Share(segment.count());
    // All keys tie in the bits that the items hold. They are in order, unless bits were dropped.
    if (segment.codec.dropped_bits == 0) {
      return ForEachItemBlock(segment, share, [&](const Item* items, Span block) {
        Write(items, {segment.positions.begin + block.begin, segment.positions.begin + block.end});
      });
    }
    const ItemCodec finer = segment.codec.ForTiesWith(range.low);
    Reencode(segment.items + share.begin, share.size(), finer);
    Sort(team, {segment.items, segment.spare, segment.positions, finer});
  }

 private:
  void Sort(const Team& team, const Segment& segment) const {
    const Span share = team.Share(segment.count());
    Sort(team, segment,
         team.Reduce(Keys64::RangeOf(segment.items + share.begin, share.size()), std::bit_or{}));
  }

  // Sorts the items, and returns whichever of the two arrays holds the result.
  Item* SortInCache(Item* items, Item* spare, std::int64_t count, const ItemCodec& codec) const {
    BitField field{0, codec.index_bits, 64};
    Item* sorted = spare;
    if (count <= kMaxRankSortItems) {
      RankSortItems(items, count, sorted);
    } else {
      field = BitField::Of(Keys64::RangeOf(items, count), codec).Top(kMaxRadixSortBits);
      sorted = field.width() == 0 ? items : RadixSort(items, spare, count, field);
    }
    const bool used_all_bits = field.low == codec.index_bits;
    if (used_all_bits && codec.dropped_bits == 0) return sorted;

    // Runs of wide keys that tie so far are sorted by their remaining bits.
    Item* const other = sorted == items ? spare : items;
    for (std::int64_t first = 0, end = 1; first < count; first = end++) {
      while (end < count && field.In(sorted[end]) == field.In(sorted[first])) ++end;
      if (end - first == 1) continue;
      const ItemCodec finer = used_all_bits ? codec.ForTiesWith(sorted[first]) : codec;
      if (used_all_bits) Reencode(sorted + first, end - first, finer);
      if (std::is_sorted(sorted + first, sorted + end) && finer.dropped_bits == 0) continue;
      if (SortInCache(sorted + first, other + first, end - first, finer) != sorted + first)
        std::copy(other + first, other + end, sorted + first);
    }
    return sorted;
  }

  // Reads the items' keys from the row again, and packs them with `codec`.
  void Reencode(Item* items, std::int64_t count, const ItemCodec codec) const {
    KeyBlock<std::uint64_t> keys;
    for (; count > 0; items += kBlockKeys, count -= kBlockKeys) {
      const auto size = static_cast<std::size_t>(std::min(count, kBlockKeys));
      for (std::size_t i = 0; i < size; ++i) keys[i] = codec.Index(items[i]);
      Keys64::Gather(row_, keys.data(), static_cast<std::int64_t>(size));
      for (std::size_t i = 0; i < size; ++i)
        items[i] = codec.Encode(keys[i], codec.Index(items[i]));
      if (count <= kBlockKeys) return;
    }
  }

  template <class Visit>
  void ForEachItemBlock(const Segment& segment, Span span, const Visit& visit) const {
    if (!segment.is_unread) return visit(segment.items + span.begin, span);
    Keys64::ForEachBlock(row_, span, [&](Item* keys, Span block) {
      EncodeItems(codec_, block, keys);
      visit(keys, block);
      return true;
    });
  }

  // The MSD pass, which moves the items to `segment.spare`. It builds a fine histogram first, and
  // joins neighbouring bins into buckets, which evens out keys as skewed as those of floats.
  [[gnu::noinline]] Buckets Partition(const Team& team, const Segment& segment,
                                      BitField field) const {
    using Bins = std::array<std::int64_t, 1 << kBinBits>;
    field = field.Top(std::min(
        BitsOf(static_cast<std::uint64_t>(segment.count())) - 1 - kMinItemsPerBinLog2, kBinBits));
    const std::size_t bins = std::size_t{1} << field.width();
    const Span share = team.Share(segment.count());
    Bins mine{};
    ForEachItemBlock(segment, share, [&](const Item* items, Span block) {
      HistogramItems(items, block.size(), field, mine.data());
    });
    Bins all{};
    Bins before;
    team.Gather(mine, [&](int member, const Bins& its) {
      if (member == team.member()) std::copy_n(all.begin(), bins, before.begin());
      for (std::size_t bin = 0; bin < bins; ++bin) all[bin] += its[bin];
    });

    // `ends` is where this member appends to each bucket: behind the items of earlier members.
    const std::int64_t size = std::max(segment.count() / kTargetBuckets + 1, kMinBucket);
    Buckets buckets;
    std::array<std::uint16_t, 1 << kBinBits> bucket_of;
    std::array<Item*, kMaxBuckets> ends;
    std::int64_t total = 0;
    for (std::size_t bin = 0; bin < bins; total += all[bin++]) {
      const std::int64_t start = bin == 0 ? 0 : buckets.starts[buckets.count - 1];
      const bool is_wanted = segment.positions.begin + start < count_;
      if (bin == 0 || (is_wanted && total > start && total + all[bin] - start > size)) {
        ends[buckets.count] = segment.spare + total;
        buckets.starts[buckets.count++] = total;
      }
      bucket_of[bin] = static_cast<std::uint16_t>(buckets.count - 1);
      ends[buckets.count - 1] += before[bin];
    }
    buckets.starts[buckets.count] = total;
    ForEachItemBlock(segment, share, [&](const Item* items, Span block) {
      PartitionItems(items, block.size(), field, bucket_of.data(), ends.data());
    });
    return buckets;
  }

  void SortBuckets(const Team& team, const Segment& parent, const Buckets& buckets) const {
    const auto segment_of = [&](std::size_t bucket) {
      const auto [begin, end] = buckets[bucket];
      const std::int64_t first = parent.positions.begin;
      return Segment{
          parent.spare + begin, parent.items + begin, {first + begin, first + end}, parent.codec};
    };
    const auto needs_team = [&](const Segment& segment) {
      return team.size() > 1 &&
             segment.count() > std::max(parent.count() / team.size(), 2 * kSortGrain);
    };
    // Members take the small buckets in turn, and then sort each large one together.
    std::atomic<std::size_t> counter{0};
    std::atomic<std::size_t>& next = *team.Broadcast(&counter);
    // Reuse the spare array of a finished bucket, which is still in this core's cache. On an EPYC,
    // a long row takes up to 11% longer without that.
    Item* warm = nullptr;
    std::int64_t warm_count = 0;
    for (std::size_t bucket = next++; bucket < buckets.count; bucket = next++) {
      Segment segment = segment_of(bucket);
      if (segment.positions.begin >= count_ || segment.count() == 0 || needs_team(segment))
        continue;
      if (segment.count() > warm_count) {
        warm = segment.spare;
        warm_count = segment.count();
      }
      segment.spare = warm;
      if (segment.count() <= kMaxCachedItems) {
        SortAlone(segment);
      } else {
        Sort({}, segment);
      }
    }
    team.Wait();
    for (std::size_t bucket = 0; bucket < buckets.count; ++bucket) {
      const Segment segment = segment_of(bucket);
      if (segment.positions.begin < count_ && needs_team(segment)) Sort(team, segment);
    }
  }

  void Write(const Item* items, Span positions) const {
    WriteItems(items, {positions.begin, std::min(positions.end, count_)}, codec_, row_, output_);
  }

  const RowView& row_;
  std::int64_t count_;
  const RowOutput& output_;
  ItemCodec codec_;
};

class RadixSortMethod final : public RowMethod {
 public:
  RadixSortMethod(const base::SortProblem& problem, const RowQuery& query,
                  core::Workspace& workspace)
      : RowMethod(problem, query, workspace, {kSortGrain, SortRowBytes(problem)}) {}

 private:
  void ProcessRow(const Team& team, const RowView& row, const RowOutput& output,
                  const Scratch& scratch) const override {
    Item* const items = static_cast<Item*>(scratch.team);
    RowView source = row;
    if (output.values == row.data) {
      // Values are gathered from the input until the end, so a sort in place needs a copy of it.
      source.data = items + 2 * row.length;
      source.step = 1;
      const Span share = team.Share(row.length);
      PackBlock(const_cast<void*>(source.At(share.begin)), row.At(share.begin),
                {share.size(), 1, row.step, 0}, ElementSize(row.dtype));
    }
    SortRow(team, source, query_.count, output, items);
  }
};

}  // namespace

void SortRow(const Team& team, const RowView& row, std::int64_t count, const RowOutput& output,
             Item* items) {
  const Span all{0, row.length};
  if (team.size() == 1 && row.length <= kMaxCachedItems) {
    Keys64::Read(row, all, items);
    const RowSort sort(row, count, output, Keys64::RangeOf(items, row.length));
    EncodeItems(sort.codec(), all, items);
    return sort.SortAlone({items, items + row.length, all, sort.codec()});
  }
  KeyRange<std::uint64_t> keys;
  Keys64::ForEachBlock(row, team.Share(row.length), [&](const std::uint64_t* some, Span block) {
    keys = keys | Keys64::RangeOf(some, block.size());
    return true;
  });
  keys = team.Reduce(keys, std::bit_or{});
  const RowSort sort(row, count, output, keys);
  sort.Sort(team, {items, items + row.length, all, sort.codec(), true},
            {0, sort.codec().Encode(keys.high, 0)});
}

template <class Key>
void SortCandidates(const RowView& row, const Key* keys, const Key* indices, std::int64_t count,
                    const RowOutput& output, Item* items) {
  const KeyRange<Key> range = KeyKernels<Key>::RangeOf(keys, count);
  const RowSort sort(row, count, output, {range.low, range.high});
  const ItemCodec codec = sort.codec();
  for (std::int64_t i = 0; i < count; ++i) items[i] = codec.Encode(keys[i], indices[i]);
  sort.SortAlone({items, items + count, {0, count}, codec});
}

template void SortCandidates(const RowView&, const std::uint32_t*, const std::uint32_t*,
                             std::int64_t, const RowOutput&, Item*);
template void SortCandidates(const RowView&, const std::uint64_t*, const std::uint64_t*,
                             std::int64_t, const RowOutput&, Item*);

std::shared_ptr<SortMethod> PlanRadixSort(const base::SortProblem& problem, const RowQuery& query,
                                          core::Workspace& workspace) {
  return std::make_shared<RadixSortMethod>(problem, query, workspace);
}

}  // namespace infini::ops::inline triops_abi::cpu
