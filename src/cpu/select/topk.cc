// The first k of a long row. A sample, or a quick first pass, gives a bound that little more than k
// keys meet, in whatever order the row is. Those are listed, and whenever the list fills, it is cut
// back to its best k, which tightens the bound. Each member of a team does so for its share.

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "cpu/select/sample.h"
#include "cpu/sort/keys.h"
#include "cpu/sort/method.h"
#include "cpu/sort/rows.h"
#include "cpu/sort/sort.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

// The best keys so far and their indices, which ascend among equal keys.
template <class Key>
class Shortlist {
 public:
  static std::int64_t Bytes(std::int64_t k) { return 4 * Capacity(k) * std::int64_t{sizeof(Key)}; }

  Shortlist(std::int64_t k, void* memory)
      : k_(k),
        keys_(static_cast<Key*>(memory)),
        indices_(keys_ + Capacity(k)),
        spare_(indices_ + Capacity(k)) {}

  void Collect(const Row& row, Span span) {
    const bool folds = 2 * k_ <= kFoldedKeys && span.size() <= kLongestFolded;
    Collect(row, span, folds ? BoundByFolding(row, span) : BoundBySample(row, span));
    if (size_ < k_) Collect(row, span, ~Key{0});
    Cut();
  }

  // `later` holds higher indices.
  void Join(const Shortlist& later) {
    std::int64_t size = size_;
    for (std::int64_t i = 0; is_open_ && i < later.size_; ++i) {
      keys_[size] = later.keys_[i];
      indices_[size] = later.indices_[i];
      size += later.keys_[i] <= bound_;
    }
    size_ = size;
    if (IsFull()) Cut();
  }

  void Write(const Row& row, const Results& results) {
    Cut();
    SortListed(row, keys_, indices_, k_, results, reinterpret_cast<Item*>(spare_));
  }

 private:
  static constexpr std::int64_t kSmallestCut = 128;
  // Up to here, a second pass from the cache costs less than a sample.
  static constexpr std::int64_t kLongestFolded = 16384;

  // Room to join another list or to filter a block when nearly full.
  static std::int64_t Capacity(std::int64_t k) {
    return 2 * k + kSmallestCut + std::max(k, kBlockKeys) + 2 * kSlack;
  }
  bool IsFull() const { return size_ >= 2 * k_ + kSmallestCut; }

  // Of the best keys in many interleaved parts, the k-th is close to the k-th of all.
  Key BoundByFolding(const Row& row, Span span) {
    std::fill_n(keys_, kFoldedKeys, ~Key{0});
    Keys<Key>::Scan(row, span, [&](const Key* keys, Span block) {
      Keys<Key>::Fold(keys, block.size(), keys_);
      return true;
    });
    return Keys<Key>::Select(keys_, kFoldedKeys, k_ - 1, spare_);
  }

  // It is four standard deviations too loose.
  Key BoundBySample(const Row& row, Span span) {
    const std::int64_t size =
        std::min(std::clamp<std::int64_t>(k_ / 2, 256, 1024), span.size() / 8);
    const double expected = static_cast<double>(k_ * size) / static_cast<double>(span.size());
    const auto rank = static_cast<std::int64_t>(expected + 4 * std::sqrt(expected)) + 2;
    if (rank >= size) return ~Key{0};
    Sample(row, span, size, {0, size}, keys_);
    return Keys<Key>::Select(keys_, size, rank, spare_);
  }

  void Collect(const Row& row, Span span, Key bound) {
    size_ = 0;
    bound_ = bound;
    Keys<Key>::Scan(row, span, [&](const Key* keys, Span block) {
      size_ += Keys<Key>::Filter(keys, block, {0, bound_}, keys_ + size_, indices_ + size_);
      if (IsFull()) Cut();
      return is_open_;
    });
  }

  void Cut() {
    if (size_ <= k_) return;
    const Key last = Keys<Key>::Select(keys_, size_, k_ - 1, spare_);
    Key* const keys = spare_;
    Key* const places = spare_ + Capacity(k_);
    const Span all{0, size_};
    const std::int64_t better =
        last == 0 ? 0 : Keys<Key>::Filter(keys_, all, {0, last - 1}, keys, places);
    Keys<Key>::Filter(keys_, all, {last, last}, keys + better, places + better);
    std::transform(places, places + k_, places, [this](Key place) { return indices_[place]; });
    std::copy_n(keys, k_, keys_);
    std::copy_n(places, k_, indices_);
    size_ = k_;
    // A later key that ties with the last one loses.
    is_open_ = last > 0;
    bound_ = last - 1;
  }

  std::int64_t k_;
  Key *keys_, *indices_, *spare_;
  std::int64_t size_ = 0;
  Key bound_ = 0;
  bool is_open_ = true;  // Whether any key can still enter.
};

template <class Key>
class TopMethod final : public RowMethod {
 public:
  TopMethod(const base::SortProblem& ranking, const Goal& goal, core::Workspace& workspace)
      : RowMethod(ranking, goal, workspace,
                  {.grain = std::max<std::int64_t>(16384, 16 * goal.count),
                   .member_bytes = Shortlist<Key>::Bytes(goal.count)}) {}

 private:
  void Rank(const Team& team, const Row& row, const Results& results,
            const Scratch& scratch) const override {
    Shortlist<Key> list(goal_.count, scratch.member);
    list.Collect(row, team.Share(row.length));
    team.Gather(list, [&](int member, const Shortlist<Key>& its) {
      if (team.IsLeader() && member > 0) list.Join(its);
    });
    if (team.IsLeader()) list.Write(row, results);
  }
};

}  // namespace

std::unique_ptr<Method> MakeTop(const base::SortProblem& ranking, const Goal& goal,
                                core::Workspace& workspace) {
  return MakeForKey<TopMethod>(ranking, goal, workspace);
}

}  // namespace infini::ops::inline triops_abi::cpu
