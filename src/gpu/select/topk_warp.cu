// The best eight or fewer of each of many rows. A few lanes share a row. Each keeps its best in
// registers, and merges the row into them eight at a time; at the end the lanes merge theirs. With
// one lane for each row, a strided dimension is coalesced.

#include <bit>

#include "gpu/primitives/warp.cuh"
#include "gpu/sort/network.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

// Of two sorted octets, keeps the best eight.
template <class Word>
__device__ __forceinline__ void Merge(Octet<Word>& best, const Octet<Word>& other) {
  best.Keep(false, other.Reversed());
  best.SortBitonic();
}

template <class Word>
__global__ void __launch_bounds__(kStreamingThreads)
    KeepFew(const TRIOPS_GRID_CONSTANT Rows rows, const Data data, const OrderOf<Word> order,
            const unsigned log_lanes, const unsigned k) {
  constexpr int kSize = Octet<Word>::kSize;
  static_assert(kSize == kFew);
  const unsigned lanes = 1U << log_lanes;
  const unsigned lane = threadIdx.x & (lanes - 1);
  const std::int64_t index = (rows.Block() * kStreamingThreads + threadIdx.x) >> log_lanes;
  const Rows::Starts at = rows.StartsOf(std::min(index, rows.count - 1));
  const Row<Word> row = rows.Input<Word>(data, at);

  Octet<Word> best;
#pragma unroll
  for (Entry<Word>& entry : best.entries) entry = best.Padding();
  const auto packs = static_cast<unsigned>(row.packs());
  for (unsigned pack = lane; pack < packs; pack += lanes * Batch<Word>::kPacks) {
    const Batch<Word> batch(row, order, PacksFrom(pack, lanes));
#pragma unroll
    for (int first = 0; first < batch.kSize; first += kSize) {
      Octet<Word> next;
#pragma unroll
      for (int i = first; i < first + kSize; ++i) {
        const auto column = static_cast<unsigned>(batch.IndexOf(i, row, PacksFrom(pack, lanes)));
        next.entries[i - first] =
            batch.Has(i) ? Entry<Word>::Of(batch.keys[i], column) : best.Padding();
      }
      next.Sort();
      Merge(best, next);
    }
  }
  for (unsigned distance = 1; distance < lanes; distance *= 2) Merge(best, best.FromLane(distance));

  if (index >= rows.count) return;
  for (unsigned place = lane; place < k; place += lanes) {
    unsigned column = 0;
#pragma unroll
    for (unsigned i = 0; i < kSize; ++i) column = i == place ? best.entries[i].index() : column;
    rows.Put(data, at, place, row[column], column);
  }
}

}  // namespace

Method TopFew(const SortProblem& ranking, std::int64_t k) {
  const Rows rows(ranking);
  return ForWidth(ranking, [&]<class Word>(Word, OrderOf<Word> order) {
    // Enough lanes to read whole cache lines and to fill the GPU, while each has a batch to load.
    const std::int64_t for_lines = ranking.rows.IsAcrossRows(SortProblem::kInput) ? 1 : 4;
    const std::int64_t wanted =
        std::min({std::max(for_lines, kBusyThreads / rows.count),
                  math::CeilDiv(rows.length, Batch<Word>::kSize), std::int64_t{kLogicalWarp}});
    const auto log_lanes = static_cast<unsigned>(std::bit_width(static_cast<unsigned>(wanted)) - 1);
    const Grid grid{math::CeilDiv(rows.count << log_lanes, kStreamingThreads), kStreamingThreads};
    return [=](const core::Context& context, const Data& data) {
      LaunchOverRows(context, KeepFew<Word>, grid, rows, data, order, log_lanes,
                     static_cast<unsigned>(k));
    };
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
