// `topk` by threshold filtering, for rows that no sorting network takes and k up to half the row. A
// sample, or a quick first pass, gives a threshold that little more than k keys meet, whatever the
// row's order. A SIMD filter lists those keys. Whenever the list fills, a quickselect prunes it to
// its best k, which tightens the threshold. Each member of a team does so for its share of the row,
// and the leader merges the lists and sorts the best k.

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "cpu/select/algorithms.h"
#include "cpu/select/sample.h"
#include "cpu/select/tuning.h"
#include "cpu/sort/key_kernels.h"
#include "cpu/sort/radix_sort.h"
#include "cpu/sort/row_method.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

using namespace select_tuning;

// The best keys so far, and their indices, which ascend among equal keys.
template <class Key>
class CandidateList {
 public:
  static std::int64_t Bytes(std::int64_t k) { return 4 * Capacity(k) * std::int64_t{sizeof(Key)}; }

  CandidateList(std::int64_t k, void* memory)
      : k_(k),
        keys_(static_cast<Key*>(memory)),
        indices_(keys_ + Capacity(k)),
        spare_(indices_ + Capacity(k)) {}

  void Collect(const RowView& row, Span span) {
    const bool folds = 2 * k_ <= kFoldedKeys && span.size() <= kMaxFoldedLength;
    Collect(row, span, folds ? ThresholdByFolding(row, span) : ThresholdBySample(row, span));
    // If the sample's threshold was too tight, start again without one.
    if (size_ < k_) Collect(row, span, ~Key{0});
    Prune();
  }

  // Appends the list of a later part of the row.
  void Merge(const CandidateList& later) {
    std::int64_t size = size_;
    for (std::int64_t i = 0; is_open_ && i < later.size_; ++i) {
      keys_[size] = later.keys_[i];
      indices_[size] = later.indices_[i];
      size += later.keys_[i] <= threshold_;
    }
    size_ = size;
    if (IsFull()) Prune();
  }

  void Write(const RowView& row, const RowOutput& output) {
    Prune();
    SortCandidates(row, keys_, indices_, k_, output, reinterpret_cast<Item*>(spare_));
  }

 private:
  // A nearly full list must have room for another list, or for a whole block of keys.
  static std::int64_t Capacity(std::int64_t k) {
    return 2 * k + kMinPruned + std::max(k, kBlockKeys) + 2 * kKeyPadding;
  }
  bool IsFull() const { return size_ >= 2 * k_ + kMinPruned; }

  // Takes the minimum of each of `kFoldedKeys` interleaved parts. At least k keys meet the k-th
  // smallest of those, and few more.
  Key ThresholdByFolding(const RowView& row, Span span) {
    std::fill_n(keys_, kFoldedKeys, ~Key{0});
    KeyKernels<Key>::ForEachBlock(row, span, [&](const Key* keys, Span block) {
      KeyKernels<Key>::FoldMin(keys, block.size(), keys_);
      return true;
    });
    return KeyKernels<Key>::Select(keys_, kFoldedKeys, k_ - 1, spare_);
  }

  // Estimates the k-th key from a sample, and loosens that by four standard deviations.
  Key ThresholdBySample(const RowView& row, Span span) {
    const std::int64_t size = TopkSampleSize(span.size(), k_);
    const double expected = static_cast<double>(k_ * size) / static_cast<double>(span.size());
    const auto rank = static_cast<std::int64_t>(expected + 4 * std::sqrt(expected)) + 2;
    if (rank >= size) return ~Key{0};
    Sample(row, span, size, {0, size}, keys_);
    return KeyKernels<Key>::Select(keys_, size, rank, spare_);
  }

  void Collect(const RowView& row, Span span, Key threshold) {
    size_ = 0;
    threshold_ = threshold;
    KeyKernels<Key>::ForEachBlock(row, span, [&](const Key* keys, Span block) {
      size_ +=
          KeyKernels<Key>::Filter(keys, block, {0, threshold_}, keys_ + size_, indices_ + size_);
      if (IsFull()) Prune();
      return is_open_;
    });
  }

  // Keeps the best k. Of the keys that tie with the k-th, those with the lowest indices stay.
  void Prune() {
    if (size_ <= k_) return;
    const Key last = KeyKernels<Key>::Select(keys_, size_, k_ - 1, spare_);
    Key* const keys = spare_;
    Key* const positions = spare_ + Capacity(k_);
    const Span all{0, size_};
    const std::int64_t better =
        last == 0 ? 0 : KeyKernels<Key>::Filter(keys_, all, {0, last - 1}, keys, positions);
    KeyKernels<Key>::Filter(keys_, all, {last, last}, keys + better, positions + better);
    std::transform(positions, positions + k_, positions,
                   [this](Key position) { return indices_[position]; });
    std::copy_n(keys, k_, keys_);
    std::copy_n(positions, k_, indices_);
    size_ = k_;
    // A later key that ties with the last one loses.
    is_open_ = last > 0;
    threshold_ = last - 1;
  }

  std::int64_t k_;
  Key *keys_, *indices_, *spare_;
  std::int64_t size_ = 0;
  Key threshold_ = 0;
  bool is_open_ = true;  // Whether any key can still enter.
};

template <class Key>
class TopkMethod final : public RowMethod {
 public:
  TopkMethod(const base::SortProblem& problem, const RowQuery& query, core::Workspace& workspace)
      : RowMethod(problem, query, workspace,
                  {.grain = TopkGrain(query.count),
                   .member_bytes = CandidateList<Key>::Bytes(query.count)}) {}

 private:
  void ProcessRow(const Team& team, const RowView& row, const RowOutput& output,
                  const Scratch& scratch) const override {
    CandidateList<Key> list(query_.count, scratch.member);
    list.Collect(row, team.Share(row.length));
    team.Gather(list, [&](int member, const CandidateList<Key>& its) {
      if (team.IsLeader() && member > 0) list.Merge(its);
    });
    if (team.IsLeader()) list.Write(row, output);
  }
};

}  // namespace

std::shared_ptr<SortMethod> PlanTopk(const base::SortProblem& problem, const RowQuery& query,
                                     core::Workspace& workspace) {
  return PlanForKeyWidth<TopkMethod>(problem, query, workspace);
}

}  // namespace infini::ops::inline triops_abi::cpu
