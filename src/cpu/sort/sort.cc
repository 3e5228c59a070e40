// A radix sort of items. Those that fit a core's cache are sorted from the lowest digit up. A
// longer row is first dealt into buckets by its highest bits, which is its only trip through
// memory, and the members of its team then take buckets in turn. Only bits in which the keys differ
// cost a pass.
//
// Highway's VQSort does not serve here: it takes one thread, and in 1.0.3 a system call for each
// row.

#include "cpu/sort/sort.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <functional>

#include "cpu/primitives/block.h"
#include "cpu/sort/keys.h"
#include "cpu/sort/method.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

constexpr std::int64_t kCachedItems = 1 << 16;
constexpr int kBinBits = 12;
constexpr std::int64_t kSmallestBucket = 4096;
// Buckets have about this share of the items each. Any two neighbours exceed it.
constexpr std::int64_t kBucketShares = 512;
constexpr std::size_t kMaxBuckets = 2 * kBucketShares + 3;

using Wide = Keys<std::uint64_t>;

// Items that belong at `positions`, and as much room beside them.
struct Pile {
  std::int64_t count() const { return positions.size(); }

  Item* items;
  Item* spare;
  Span positions;
  Coding coding;
  bool is_in_row = false;  // If so, `items` is only room too.
};

struct Buckets {
  Span operator[](std::size_t bucket) const { return {starts[bucket], starts[bucket + 1]}; }

  std::size_t count = 0;
  std::array<std::int64_t, kMaxBuckets + 1> starts;
};

class RowSort {
 public:
  RowSort(const Row& row, std::int64_t count, const Results& results, Range<std::uint64_t> keys)
      : row_(row),
        count_(count),
        results_(results),
        coding_(Coding::For(keys, BitsOf(static_cast<std::uint64_t>(row.length - 1)))) {}

  const Coding& coding() const { return coding_; }

  void SortAlone(const Pile& pile) const {
    Write(Order(pile.items, pile.spare, pile.count(), pile.coding), pile.positions);
  }

  void Sort(const Team& team, const Pile& pile, Range<Item> range) const {
    const Field field = Field::Of(range, pile.coding);
    if (field.width() > 0) return SortBuckets(team, pile, Deal(team, pile, field));
    const Span share = team.Share(pile.count());
    if (pile.coding.dropped == 0) {
      return ForEachBlock(pile, share, [&](const Item* items, Span block) {
        Write(items, {pile.positions.begin + block.begin, pile.positions.begin + block.end});
      });
    }
    const Coding finer = pile.coding.Within(range.low);
    Recode(pile.items + share.begin, share.size(), finer);
    Sort(team, {pile.items, pile.spare, pile.positions, finer});
  }

 private:
  void Sort(const Team& team, const Pile& pile) const {
    const Span share = team.Share(pile.count());
    Sort(team, pile,
         team.Reduce(Wide::RangeOf(pile.items + share.begin, share.size()), std::bit_or{}));
  }

  // Returns which of the two arrays holds the sorted items.
  Item* Order(Item* items, Item* spare, std::int64_t count, const Coding& coding) const {
    Field field{0, coding.index_bits, 64};
    Item* sorted = spare;
    if (count <= kFewItems) {
      SortFewItems(items, count, sorted);
    } else {
      field = Field::Of(Wide::RangeOf(items, count), coding).Top(kRadixBits);
      sorted = field.width() == 0 ? items : RadixSort(items, spare, count, field);
    }
    const bool is_spent = field.low == coding.index_bits;
    if (is_spent && coding.dropped == 0) return sorted;

    // Wide keys that tie so far are sorted by their remaining bits.
    Item* const other = sorted == items ? spare : items;
    for (std::int64_t first = 0, end = 1; first < count; first = end++) {
      while (end < count && field.In(sorted[end]) == field.In(sorted[first])) ++end;
      if (end - first == 1) continue;
      const Coding finer = is_spent ? coding.Within(sorted[first]) : coding;
      if (is_spent) Recode(sorted + first, end - first, finer);
      if (std::is_sorted(sorted + first, sorted + end) && finer.dropped == 0) continue;
      if (Order(sorted + first, other + first, end - first, finer) != sorted + first)
        std::copy(other + first, other + end, sorted + first);
    }
    return sorted;
  }

  void Recode(Item* items, std::int64_t count, const Coding coding) const {
    KeyBlock<std::uint64_t> keys;
    for (; count > 0; items += kBlockKeys, count -= kBlockKeys) {
      const auto size = static_cast<std::size_t>(std::min(count, kBlockKeys));
      for (std::size_t i = 0; i < size; ++i) keys[i] = coding.Index(items[i]);
      Wide::LookUp(row_, keys.data(), static_cast<std::int64_t>(size));
      for (std::size_t i = 0; i < size; ++i)
        items[i] = coding.Encode(keys[i], coding.Index(items[i]));
      if (count <= kBlockKeys) return;
    }
  }

  template <class Visit>
  void ForEachBlock(const Pile& pile, Span span, const Visit& visit) const {
    if (!pile.is_in_row) return visit(pile.items + span.begin, span);
    Wide::Scan(row_, span, [&](Item* keys, Span block) {
      EncodeItems(coding_, block, keys);
      visit(keys, block);
      return true;
    });
  }

  // Moves the items to `pile.spare`. Counting them in many bins first, and joining neighbours into
  // buckets, evens out keys as skewed as those of floats.
  [[gnu::noinline]] Buckets Deal(const Team& team, const Pile& pile, Field field) const {
    using Bins = std::array<std::int64_t, 1 << kBinBits>;
    field = field.Top(std::min(BitsOf(static_cast<std::uint64_t>(pile.count())) - 6, kBinBits));
    const std::size_t bins = std::size_t{1} << field.width();
    const Span share = team.Share(pile.count());
    Bins mine{};
    ForEachBlock(pile, share, [&](const Item* items, Span block) {
      CountItems(items, block.size(), field, mine.data());
    });
    Bins all{};
    Bins before;
    team.Gather(mine, [&](int member, const Bins& its) {
      if (member == team.member()) std::copy_n(all.begin(), bins, before.begin());
      for (std::size_t bin = 0; bin < bins; ++bin) all[bin] += its[bin];
    });

    const std::int64_t size = std::max(pile.count() / kBucketShares + 1, kSmallestBucket);
    Buckets buckets;
    std::array<std::uint16_t, 1 << kBinBits> bucket_of;
    std::array<Item*, kMaxBuckets> ends;
    std::int64_t total = 0;
    for (std::size_t bin = 0; bin < bins; total += all[bin++]) {
      const std::int64_t start = bin == 0 ? 0 : buckets.starts[buckets.count - 1];
      const bool is_wanted = pile.positions.begin + start < count_;
      if (bin == 0 || (is_wanted && total > start && total + all[bin] - start > size)) {
        ends[buckets.count] = pile.spare + total;
        buckets.starts[buckets.count++] = total;
      }
      bucket_of[bin] = static_cast<std::uint16_t>(buckets.count - 1);
      ends[buckets.count - 1] += before[bin];
    }
    buckets.starts[buckets.count] = total;
    ForEachBlock(pile, share, [&](const Item* items, Span block) {
      DealItems(items, block.size(), field, bucket_of.data(), ends.data());
    });
    return buckets;
  }

  void SortBuckets(const Team& team, const Pile& dealt, const Buckets& buckets) const {
    const auto pile_of = [&](std::size_t bucket) {
      const auto [begin, end] = buckets[bucket];
      const std::int64_t first = dealt.positions.begin;
      return Pile{
          dealt.spare + begin, dealt.items + begin, {first + begin, first + end}, dealt.coding};
    };
    const auto needs_team = [&](const Pile& pile) {
      return team.size() > 1 &&
             pile.count() > std::max(dealt.count() / team.size(), 2 * kSortGrain);
    };
    std::atomic<std::size_t> counter{0};
    std::atomic<std::size_t>& next = *team.Leaders(&counter);
    // The spare room of a finished bucket is still in this core's cache.
    Item* warm = nullptr;
    std::int64_t warm_count = 0;
    for (std::size_t bucket = next++; bucket < buckets.count; bucket = next++) {
      Pile pile = pile_of(bucket);
      if (pile.positions.begin >= count_ || pile.count() == 0 || needs_team(pile)) continue;
      if (pile.count() > warm_count) {
        warm = pile.spare;
        warm_count = pile.count();
      }
      pile.spare = warm;
      if (pile.count() <= kCachedItems) {
        SortAlone(pile);
      } else {
        Sort({}, pile);
      }
    }
    team.Wait();
    for (std::size_t bucket = 0; bucket < buckets.count; ++bucket) {
      const Pile pile = pile_of(bucket);
      if (pile.positions.begin < count_ && needs_team(pile)) Sort(team, pile);
    }
  }

  void Write(const Item* items, Span positions) const {
    WriteItems(items, {positions.begin, std::min(positions.end, count_)}, coding_, row_, results_);
  }

  const Row& row_;
  std::int64_t count_;
  const Results& results_;
  Coding coding_;
};

class SortMethod final : public RowMethod {
 public:
  SortMethod(const base::SortProblem& ranking, const Goal& goal, core::Workspace& workspace)
      : RowMethod(ranking, goal, workspace, {kSortGrain, SortRowBytes(ranking)}) {}

 private:
  void Rank(const Team& team, const Row& row, const Results& results,
            const Scratch& scratch) const override {
    Item* const items = static_cast<Item*>(scratch.team);
    Row source = row;
    if (results.values == row.data) {
      // Values are read from the input to the end, so a sort in place needs a copy.
      source.data = items + 2 * row.length;
      source.step = 1;
      const Span share = team.Share(row.length);
      PackBlock(const_cast<void*>(source.At(share.begin)), row.At(share.begin),
                {share.size(), 1, row.step, 0}, ElementSize(row.dtype));
    }
    SortRow(team, source, goal_.count, results, items);
  }
};

}  // namespace

void SortRow(const Team& team, const Row& row, std::int64_t count, const Results& results,
             Item* items) {
  const Span all{0, row.length};
  if (team.size() == 1 && row.length <= kCachedItems) {
    Wide::Read(row, all, items);
    const RowSort sort(row, count, results, Wide::RangeOf(items, row.length));
    EncodeItems(sort.coding(), all, items);
    return sort.SortAlone({items, items + row.length, all, sort.coding()});
  }
  Range<std::uint64_t> keys;
  Wide::Scan(row, team.Share(row.length), [&](const std::uint64_t* some, Span block) {
    keys = keys | Wide::RangeOf(some, block.size());
    return true;
  });
  keys = team.Reduce(keys, std::bit_or{});
  const RowSort sort(row, count, results, keys);
  sort.Sort(team, {items, items + row.length, all, sort.coding(), true},
            {0, sort.coding().Encode(keys.high, 0)});
}

template <class Key>
void SortListed(const Row& row, const Key* keys, const Key* indices, std::int64_t count,
                const Results& results, Item* items) {
  const Range<Key> range = Keys<Key>::RangeOf(keys, count);
  const RowSort sort(row, count, results, {range.low, range.high});
  const Coding coding = sort.coding();
  for (std::int64_t i = 0; i < count; ++i) items[i] = coding.Encode(keys[i], indices[i]);
  sort.SortAlone({items, items + count, {0, count}, coding});
}

template void SortListed(const Row&, const std::uint32_t*, const std::uint32_t*, std::int64_t,
                         const Results&, Item*);
template void SortListed(const Row&, const std::uint64_t*, const std::uint64_t*, std::int64_t,
                         const Results&, Item*);

std::unique_ptr<Method> MakeSort(const base::SortProblem& ranking, const Goal& goal,
                                 core::Workspace& workspace) {
  return std::make_unique<SortMethod>(ranking, goal, workspace);
}

}  // namespace infini::ops::inline triops_abi::cpu
