// Branchless binary search in batches. All rows have one length, so a batch of queries takes each
// step together, whichever rows they belong to. No branch mispredicts, and the cache misses of a
// step overlap. The batches do not depend on the threads, so neither does the result for a row that
// is out of order.

#include <algorithm>
#include <bit>
#include <cstdint>

#include "cpu/primitives/memory.h"
#include "cpu/runtime/parallel.h"
#include "cpu/search/searchers.h"
#include "cpu/search/tuning.h"
#include "math/divider.h"
#include "math/order.h"
#include "math/types.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

using search_tuning::kBatch;

// Advances each of `count` positions past those of its next `length` keys that are below its bound.
template <class Word, class KeyAt>
void Bisect(const KeyAt key_at, std::int64_t length, const Word* __restrict bounds,
            std::int64_t* __restrict positions, std::int64_t count) {
  while (length > 0) {
    const std::int64_t step = (length + 1) / 2;
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < count; ++i)
      positions[i] += step & -std::int64_t{key_at(positions[i] + step - 1) < bounds[i]};
    length /= 2;
  }
}

// Searches the batches of one thread.
template <class Word>
class BatchSearch {
 public:
  BatchSearch(const base::SearchProblem& problem, const base::SearchProblem::Data& data)
      : problem_(problem), data_(data), order_(problem.dtype, false) {}

  void Run(std::int64_t first, std::int64_t count) {
    LoadBounds(first, count);
    const Span rows{first / problem_.queries, (first + count - 1) / problem_.queries + 1};
    FindRowStarts(first - rows.begin * problem_.queries, count);
    const Word* const elements =
        static_cast<const Word*>(data_.sequences) + rows.begin * problem_.length;
    if (Stage(elements, rows.size() * problem_.length)) {
      Search([keys = keys_](std::int64_t i) { return keys[i]; }, rows, count);
    } else if (IsInteger(problem_.dtype)) {
      // Their keys differ from their bits at most in the sign.
      Search(
          [elements, sign = order_.Key(0)](std::int64_t i) -> Word { return elements[i] ^ sign; },
          rows, count);
    } else {
      Search([elements, order = order_](std::int64_t i) { return order.Key(elements[i]); }, rows,
             count);
    }
    if (problem_.index_type == DataType::kInt32) {
      Store(static_cast<std::int32_t*>(data_.out) + first, count);
    } else {
      Store(static_cast<std::int64_t*>(data_.out) + first, count);
    }
  }

 private:
  // A search from the right is one from the left for the next key. After the highest that is 0,
  // which `Store` corrects.
  void LoadBounds(std::int64_t first, std::int64_t count) {
    const auto immediate = static_cast<Word>(data_.values.bits);
    const Word* const values = data_.values.data != nullptr
                                   ? static_cast<const Word*>(data_.values.data) + first
                                   : &immediate;
    const math::Order<Word> order = order_;
    const Word right = data_.right ? 1 : 0;
    for (std::int64_t i = 0; i < count; ++i)
      bounds_[i] = static_cast<Word>(order.Key(values[i]) + right);
  }

  // `skipped` queries of the first row belong to earlier batches.
  void FindRowStarts(std::int64_t skipped, std::int64_t count) {
    if (problem_.queries == 1) {
      for (std::int64_t i = 0; i < count; ++i) starts_[i] = i * problem_.length;
      return;
    }
    std::int64_t start = 0;
    for (std::int64_t i = -skipped; i < count; i += problem_.queries, start += problem_.length) {
      std::fill(starts_ + std::max<std::int64_t>(i, 0),
                starts_ + std::min(i + problem_.queries, count), start);
    }
  }

  // Fills `keys_` with the keys of `elements` if that pays, and returns whether it holds them.
  bool Stage(const Word* elements, std::int64_t count) {
    if (count > search_tuning::kMaxStagedKeys ||
        problem_.length > search_tuning::kMaxElementsPerQuery * problem_.queries)
      return false;
    if (elements == staged_ && count <= staged_count_) return true;
    const math::Order<Word> order = order_;
    for (std::int64_t i = 0; i < count; ++i) keys_[i] = order.Key(elements[i]);
    staged_ = elements;
    staged_count_ = count;
    return true;
  }

  template <class KeyAt>
  void Search(const KeyAt& key_at, Span rows, std::int64_t count) {
    std::int64_t range[2] = {0, problem_.length};
    // Queries that are sorted or close together need only the part between their extremes.
    if (rows.size() == 1 && count == kBatch && range[1] >= search_tuning::kMinNarrowedLength) {
      Word extremes[2] = {bounds_[0], bounds_[0]};
      for (const Word bound : bounds_) {
        extremes[0] = std::min(extremes[0], bound);
        extremes[1] = std::max(extremes[1], bound);
      }
      range[1] = 0;
      Bisect(key_at, problem_.length, extremes, range, 2);
      // The top of the whole row's search tree is the same for every batch, and so is cached.
      if (range[1] - range[0] > problem_.length / 16) {
        range[0] = 0;
        range[1] = problem_.length;
      }
    }
    for (std::int64_t i = 0; i < count; ++i) positions_[i] = starts_[i] + range[0];
    Bisect(key_at, range[1] - range[0], bounds_, positions_, count);
  }

  template <class Index>
  void Store(Index* __restrict out, std::int64_t count) const {
    const Word right = data_.right ? 1 : 0;
    const std::int64_t length = problem_.length;
    for (std::int64_t i = 0; i < count; ++i)
      out[i] = static_cast<Index>(bounds_[i] < right ? length : positions_[i] - starts_[i]);
  }

  const base::SearchProblem problem_;
  const base::SearchProblem::Data data_;
  const math::Order<Word> order_;
  const Word* staged_ = nullptr;
  std::int64_t staged_count_ = 0;
  Word bounds_[kBatch];
  // Both count from the start of the batch's first row.
  std::int64_t starts_[kBatch];
  std::int64_t positions_[kBatch];
  Word keys_[search_tuning::kMaxStagedKeys];
};

}  // namespace

void Searcher::Run(const core::Context& /*context*/, const base::SearchProblem::Data& data) const {
  const std::int64_t count = problem_.count();
  const auto steps =
      static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(problem_.length)));
  const auto row_bytes = problem_.length * static_cast<std::int64_t>(ElementSize(problem_.dtype));
  // In rows that outgrow the cache, most steps fetch a line.
  const std::int64_t step_cost =
      problem_.rows * row_bytes > kCachedBytes ? kCacheLine : search_tuning::kBytesPerStep;
  const std::int64_t cost = kBatch * step_cost * (steps + 2);
  math::VisitWord(ElementSize(problem_.dtype), [&]<class Word>(Word) {
    ParallelFor(math::CeilDiv(count, kBatch), cost, [&](std::int64_t begin, std::int64_t end) {
      BatchSearch<Word> search(problem_, data);
      for (std::int64_t first = begin * kBatch; first < end * kBatch; first += kBatch)
        search.Run(first, std::min(kBatch, count - first));
    });
  });
}

}  // namespace infini::ops::inline triops_abi::cpu
