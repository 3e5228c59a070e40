// Warp-level top-k in registers, for k up to 8 in short rows or in very many columns. 1 to 32
// neighbouring lanes share a row. Each lane keeps its best eight items sorted, and folds in the
// next eight with a sorting network and a bitonic merge. At the end the lanes merge their items by
// shuffles. With one lane for each row, the columns of a matrix are read coalesced.

#include <bit>

#include "gpu/primitives/warp.cuh"
#include "gpu/select/algorithms.h"
#include "gpu/select/tuning.h"
#include "gpu/sort/sorting_network.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

// Keeps the smallest eight of two sorted sets, in order.
template <class Word>
__device__ __forceinline__ void Merge(ThreadItems<Word>& best, const ThreadItems<Word>& other) {
  best.KeepMinOrMax(false, other.Reversed());
  best.SortBitonic();
}

template <class Word>
__global__ void __launch_bounds__(kStreamingThreads)
    TopkWarp(const TRIOPS_GRID_CONSTANT DeviceRows rows, const Data data, const OrderOf<Word> order,
             const unsigned log_lanes, const unsigned k) {
  constexpr int kSize = ThreadItems<Word>::kSize;
  static_assert(kSize == kMaxTopkWarpK);
  const unsigned lanes = 1U << log_lanes;
  const unsigned lane = threadIdx.x & (lanes - 1);
  const std::int64_t index = (rows.Block() * kStreamingThreads + threadIdx.x) >> log_lanes;
  const DeviceRows::Starts at = rows.StartsOf(std::min(index, rows.count - 1));
  const RowView<Word> row = rows.Input<Word>(data, at);

  ThreadItems<Word> best;
#pragma unroll
  for (KeyIndex<Word>& entry : best.entries) entry = best.Padding();
  const auto packs = static_cast<unsigned>(row.packs());
  for (unsigned pack = lane; pack < packs; pack += lanes * KeyBatch<Word>::kPacks) {
    const KeyBatch<Word> batch(row, order, PacksFrom(pack, lanes));
#pragma unroll
    for (int first = 0; first < batch.kSize; first += kSize) {
      ThreadItems<Word> next;
#pragma unroll
      for (int i = first; i < first + kSize; ++i) {
        const auto column = static_cast<unsigned>(batch.IndexOf(i, row, PacksFrom(pack, lanes)));
        next.entries[i - first] =
            batch.IsValid(i) ? KeyIndex<Word>::Of(batch.keys[i], column) : best.Padding();
      }
      next.Sort();
      Merge(best, next);
    }
  }
  for (unsigned distance = 1; distance < lanes; distance *= 2)
    Merge(best, best.ShuffledXor(distance));

  if (index >= rows.count) return;
  // Pick `entries[position]` by selects, as indexing would spill the items to memory.
  for (unsigned position = lane; position < k; position += lanes) {
    unsigned column = 0;
#pragma unroll
    for (unsigned i = 0; i < kSize; ++i) column = i == position ? best.entries[i].index() : column;
    rows.Store(data, at, position, row[column], column);
  }
}

}  // namespace

SortMethod PlanTopkWarp(const SortProblem& problem, std::int64_t k) {
  const DeviceRows rows(problem);
  return VisitKeyWidth(problem, [&]<class Word>(Word, OrderOf<Word> order) {
    // Enough lanes to fill the GPU, as long as each has a batch to load.
    const std::int64_t min_lanes =
        problem.rows.IsColumnar(SortProblem::kInput) ? 1 : select_tuning::kMinLanesPerRow;
    const std::int64_t wanted =
        std::min({std::max(min_lanes, DeviceInfo::Current().BusyThreads() / rows.count),
                  math::CeilDiv(rows.length, KeyBatch<Word>::kSize), std::int64_t{kLogicalWarp}});
    const auto log_lanes = static_cast<unsigned>(std::bit_width(static_cast<unsigned>(wanted)) - 1);
    const Grid grid{math::CeilDiv(rows.count << log_lanes, kStreamingThreads), kStreamingThreads};
    return [=](const core::Context& context, const Data& data) {
      LaunchOverRows(context, TopkWarp<Word>, grid, rows, data, order, log_lanes,
                     static_cast<unsigned>(k));
    };
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
