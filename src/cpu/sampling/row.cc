#include "cpu/sampling/row.h"

#include <algorithm>
#include <array>
#include <bit>

namespace infini::ops::inline triops_abi::cpu::sampling {
namespace {

// A round of the radix select resolves this many bits. Its histogram takes 16 KiB of the L1 cache.
constexpr int kRadixBits = 11;
// Sorting this many keys takes less time than another pass over a large vocabulary.
constexpr std::size_t kMaxSortedCandidates = 2048;

// Keeps the smallest `count` of the keys that it is given, in memory for twice as many.
class FirstKeys {
 public:
  FirstKeys(std::size_t count, Key bound, Key* memory)
      : count_(count), bound_(bound), keys_(memory) {}

  // No key above this one can be among them.
  const Key& bound() const { return bound_; }

  void Add(Key key) {
    if (key > bound_) return;
    keys_[size_++] = key;
    if (size_ == 2 * count_) Prune();
  }

  std::span<Key> Prune() {
    if (size_ >= count_) {
      std::nth_element(keys_, keys_ + count_ - 1, keys_ + size_);
      bound_ = keys_[count_ - 1];
      size_ = count_;
    }
    return {keys_, size_};
  }

 private:
  std::size_t count_;
  std::size_t size_ = 0;
  Key bound_;
  Key* keys_;
};

}  // namespace

Row::Row(const Arguments& arguments, std::int64_t row, int thread, bool is_raw, EditWindow* edits)
    : arguments_(arguments),
      row_(row),
      source_(arguments.data.SourceOf(row)),
      groups_(arguments.problem.groups()),
      is_masked_(!is_raw && arguments.data.allowed),
      edits_(edits),
      summaries_(is_raw ? arguments.scratch.RawSummaries(thread)
                        : arguments.scratch.Summaries(thread)),
      masses_(arguments.scratch.Masses(thread), groups_) {}

Row Row::Raw(const Arguments& arguments, std::int64_t row, int thread) {
  Row raw(arguments, row, thread, /*is_raw=*/true, nullptr);
  raw.SummarizeGroups(1, /*needs_masses=*/true);
  return raw;
}

Row Row::Adjusted(const Arguments& arguments, std::int64_t row, int thread,
                  const base::SamplingRequest& request, EditWindow* edits) {
  Row adjusted(arguments, row, thread, /*is_raw=*/false, edits);
  adjusted.SummarizeGroups(request.temperature,
                           request.NeedsWholeMass(arguments.problem.vocabulary));
  return adjusted;
}

void Row::Load(std::int32_t group, Group& logits) const {
  const base::SamplingData& data = arguments_.data;
  const std::int32_t first = group * kGroupSize;
  const int count = std::min(arguments_.problem.vocabulary - first, kGroupSize);
  arguments_.loops.load(data.logits.data,
                        source_ * data.logits.row_stride + first * data.logits.column_stride,
                        data.logits.column_stride, count, logits);
  if (edits_ != nullptr) edits_->Apply(group, logits);
  if (is_masked_) {
    GroupBits allowed{};
    for (int w = 0; 32 * w < count; ++w)
      allowed[w] = data.allowed.At<std::uint32_t>(row_, group * base::kWordsPerGroup + w);
    arguments_.loops.mask(allowed, logits);
  }
}

void Row::SummarizeGroups(float temperature, bool needs_masses) {
  const Cut all(LastKeyOf(-kInfinity));
  Key first = LastKeyOf(-kInfinity);
  Group logits;
  for (std::int32_t group = 0; group < groups_; ++group) {
    Load(group, logits);
    const float max = arguments_.loops.max(logits);
    const Weights weights(max, temperature);
    summaries_[group] =
        Summarize(max, needs_masses ? arguments_.loops.weigh(logits, 0, all, weights) : 0);
    first = std::min(first, summaries_[group].FirstKey(group));
  }
  max_ = LogitOf(first);
  weights_ = {max_, temperature};
}

Mass Row::WeighAll() const {
  Mass total = 0;
  for (std::int32_t group = 0; group < groups_; ++group)
    total += masses_[group] = weights_.OfGroup(summaries_[group]);
  return total;
}

Mass Row::Weigh(Key bound) const {
  const Cut cut(bound);
  Mass total = 0;
  Group logits;
  for (std::int32_t group = 0; group < groups_; ++group) {
    masses_[group] = 0;
    if (!cut.Keeps(summaries_[group].max, group * kGroupSize)) continue;
    Load(group, logits);
    total += masses_[group] = arguments_.loops.weigh(logits, group * kGroupSize, cut, weights_);
  }
  return total;
}

template <class Visit>
void Row::ForEachKey(Key low, const Key& high, const Visit& visit) const {
  const float most = LogitOf(low);
  Group logits;
  for (std::int32_t group = 0; group < groups_; ++group) {
    if (summaries_[group].FirstKey(group) > high) continue;
    Load(group, logits);
    // Branch-free compaction, as which logits lie in the range is unpredictable.
    const float least = LogitOf(high);
    std::array<std::uint8_t, kGroupSize> places;
    std::size_t count = 0;
    for (int i = 0; i < kGroupSize; ++i) {
      places[count] = static_cast<std::uint8_t>(i);
      const float logit = logits[i];
      count += (logit >= least) & (logit <= most);
    }
    for (const int i : std::span(places.data(), count)) {
      const Key key = KeyOf(logits[i], group * kGroupSize + i);
      if (key >= low && key <= high) visit(key);
    }
  }
}

// The first `count` groups hold at least as many tokens up to the last of their keys.
std::span<const Key> Row::SortFirst(std::int32_t count, Key bound, Key* memory) const {
  FirstKeys groups(count, bound, memory);
  for (std::int32_t group = 0; group < groups_; ++group)
    groups.Add(summaries_[group].LastKey(group));
  groups.Prune();
  FirstKeys tokens(count, groups.bound(), memory);
  ForEachKey(KeyOf(max_, 0), tokens.bound(), [&](Key key) { tokens.Add(key); });
  const std::span<Key> keys = tokens.Prune();
  std::ranges::sort(keys);
  return keys;
}

// Radix select of the key at which the measures add up to `needed`. Each pass narrows the range of
// keys to one bin of a histogram, until few enough are left to sort.
template <class Measure>
Key Row::Select(Mass needed, Key bound, const Measure& measure) const {
  Key low = KeyOf(max_, 0);
  Key high = bound;
  std::array<Key, kMaxSortedCandidates> candidates;
  for (;;) {
    const int shift = std::max(static_cast<int>(std::bit_width(high - low)) - kRadixBits, 0);
    std::array<Mass, 1 << kRadixBits> bins{};
    std::size_t count = 0;
    Key last = low;
    ForEachKey(low, high, [&](Key key) {
      last = std::max(last, key);
      bins[(key - low) >> shift] += measure(key);
      candidates[count++ % candidates.size()] = key;
    });
    if (count <= candidates.size()) {
      std::sort(candidates.data(), candidates.data() + count);
      for (const Key key : std::span(candidates.data(), count)) {
        if (measure(key) >= needed) return key;
        needed -= measure(key);
      }
      return bound;
    }
    Key bin = 0;
    for (; bin < bins.size() && bins[bin] < needed; ++bin) needed -= bins[bin];
    if (bin == bins.size()) return bound;
    low += bin << shift;
    high = std::min(last, low + (Key{1} << shift) - 1);
  }
}

Key Row::SelectByCount(std::int32_t count, Key bound) const {
  if (count > base::kMaxTopCount) return Select(count, bound, [](Key) { return Mass{1}; });
  std::array<Key, kSortedKeys> memory;
  return SortFirst(count, bound, memory.data()).back();
}

Key Row::SelectByMass(Mass limit, Key bound) const {
  return Select(limit, bound, [&](Key key) { return MassOf(LogitOf(key)); });
}

}  // namespace infini::ops::inline triops_abi::cpu::sampling
