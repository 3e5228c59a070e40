// `mode` of rows that no sorting network takes. Each member of a team counts its share of the keys
// in a small hash table, and the leader merges the tables. If a table overflows, the row is sorted
// instead, and searched for its longest run. A last pass finds the first index of that key.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>

#include "core/runtime/hash_seed.h"
#include "cpu/select/algorithms.h"
#include "cpu/select/tuning.h"
#include "cpu/sort/key_kernels.h"
#include "cpu/sort/radix_sort.h"
#include "cpu/sort/row_method.h"
#include "cpu/sort/tuning.h"
#include "math/hash.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

using Key = std::uint64_t;

struct KeyCount {
  Key key = 0;
  std::int64_t count = 0;
};

KeyCount MoreFrequent(const KeyCount& a, const KeyCount& b) {
  return b.count > a.count || (b.count == a.count && b.key < a.key) ? b : a;
}

// Open addressing, at most a quarter full. A slot holds only the 16-bit number of an entry, plus
// one, so that little memory must be cleared for each row.
class CountTable {
 public:
  static std::int64_t Bytes(std::int64_t length) {
    return Slots(length) * std::int64_t{sizeof(Slot)} +
           (Capacity(length) + 1) * std::int64_t{sizeof(KeyCount)};
  }

  CountTable(std::int64_t length, void* memory)
      : shift_(64 - std::countr_zero(static_cast<std::uint64_t>(Slots(length)))),
        capacity_(Capacity(length)),
        entries_(static_cast<KeyCount*>(memory)),
        slots_(reinterpret_cast<Slot*>(entries_ + capacity_ + 1)) {
    std::fill_n(slots_, Slots(length), 0);
  }

  bool Overflows() const { return size_ > capacity_; }

  // Adds `entry_at(i)` for each `i` below `count`, and stops if the table overflows.
  template <class EntryAt>
  void Add(std::int64_t count, const EntryAt& entry_at) {
    CountTable local = *this;  // The stores below could otherwise alias the members.
    for (std::int64_t i = 0; i < count && !local.Overflows(); ++i) local.Add(entry_at(i));
    size_ = local.size_;
  }

  // If `other` overflows, its entries alone make this one overflow too.
  void Merge(const CountTable& other) {
    Add(other.size_, [&](std::int64_t i) { return other.entries_[i]; });
  }

  KeyCount MostFrequent(std::optional<Key> ignored) const {
    KeyCount best;
    for (std::int64_t i = 0; i < size_; ++i) {
      if (entries_[i].key != ignored) best = MoreFrequent(best, entries_[i]);
    }
    return best;
  }

 private:
  using Slot = std::uint16_t;

  static std::int64_t Slots(std::int64_t length) {
    return static_cast<std::int64_t>(
        std::bit_ceil(4 * std::clamp<std::uint64_t>(length, 2, select_tuning::kMaxModeKeys)));
  }
  static std::int64_t Capacity(std::int64_t length) { return Slots(length) / 4; }

  void Add(const KeyCount& more) {
    math::Probes<Key> probes(more.key, seed_);
    std::uint64_t at = probes.First() >> shift_;
    for (; slots_[at] != 0; at = probes.Next() >> shift_) {
      KeyCount& entry = entries_[slots_[at] - 1];
      if (entry.key == more.key) [[likely]] {
        entry.count += more.count;
        return;
      }
    }
    entries_[size_] = more;
    slots_[at] = static_cast<Slot>(++size_);
  }

  int shift_;
  std::int64_t capacity_;
  KeyCount* entries_;
  Slot* slots_;
  std::int64_t size_ = 0;
  Key seed_ = core::HashSeed();
};

std::optional<KeyCount> ModeByHashing(const Team& team, const RowView& row, void* memory) {
  CountTable table(row.length, memory);
  KeyKernels<Key>::ForEachBlock(row, team.Share(row.length), [&](const Key* keys, Span block) {
    table.Add(block.size(), [keys](std::int64_t i) { return KeyCount{keys[i], 1}; });
    return !table.Overflows();
  });
  team.Gather(table, [&](int member, const CountTable& theirs) {
    if (team.IsLeader() && member > 0) table.Merge(theirs);
  });
  std::optional<KeyCount> best;
  if (team.IsLeader() && !table.Overflows()) best = table.MostFrequent(row.NanKey());
  return team.Broadcast(best);
}

// The start of the run of equal keys that holds `position`, by binary search.
std::int64_t StartOfRun(const RowView& sorted, std::int64_t position) {
  if (position == 0 || position == sorted.length) return position;
  const auto key_at = [&](std::int64_t index) {
    auto key = static_cast<Key>(index);
    KeyKernels<Key>::Gather(sorted, &key, 1);
    return key;
  };
  const Key key = key_at(position);
  std::int64_t low = 0;
  while (low < position) {
    const std::int64_t middle = low + (position - low) / 2;
    if (key_at(middle) < key) {
      low = middle + 1;
    } else {
      position = middle;
    }
  }
  return low;
}

KeyCount ModeBySorting(const Team& team, const RowView& row, Item* items) {
  Item* const values = items + 2 * row.length;
  SortRow(team, row, row.length, {values, nullptr}, items);
  team.Wait();
  const RowView sorted{values, row.length, 1, row.dtype, false};
  const Span share = team.Share(row.length);
  const std::optional<Key> nan = row.NanKey();
  KeyCount best;
  KeyCount run;
  // Each member takes whole runs. The mask resets the count at a new key, without a branch.
  KeyKernels<Key>::ForEachBlock(
      sorted, {StartOfRun(sorted, share.begin), StartOfRun(sorted, share.end)},
      [&](const Key* keys, Span block) {
        KeyCount now = run;
        for (std::int64_t i = 0; i < block.size(); ++i) {
          now = {keys[i], (now.count & -std::int64_t{keys[i] == now.key}) + 1};
          if (now.count > best.count && now.key != nan) best = now;
        }
        run = now;
        return true;
      });
  return team.Reduce(best, MoreFrequent);
}

class ModeMethod final : public RowMethod {
 public:
  ModeMethod(const base::SortProblem& problem, const RowQuery& query, core::Workspace& workspace)
      : RowMethod(problem, query, workspace,
                  {sort_tuning::kSortGrain, SortRowBytes(problem),
                   CountTable::Bytes(problem.rows.length)}) {}

 private:
  void ProcessRow(const Team& team, const RowView& row, const RowOutput& output,
                  const Scratch& scratch) const override {
    std::optional<KeyCount> best = ModeByHashing(team, row, scratch.member);
    if (!best) best = ModeBySorting(team, row, static_cast<Item*>(scratch.team));
    // Only a row of NaNs has no entry.
    const std::int64_t index =
        best->count == 0 ? 0 : KeyKernels<Key>::FindInRow(team, row, best->key);
    if (team.IsLeader()) output.Write(row, index);
  }
};

}  // namespace

std::shared_ptr<SortMethod> PlanMode(const base::SortProblem& problem, const RowQuery& query,
                                     core::Workspace& workspace) {
  return std::make_shared<ModeMethod>(problem, query, workspace);
}

}  // namespace infini::ops::inline triops_abi::cpu
