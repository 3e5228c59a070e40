// `kthvalue` and the medians by radix select (key_range.cuh), for rows too long for a bitonic sort.
// If a row fits in a block's registers, one block loads it once, narrows the range of keys with
// histograms in shared memory, and writes the first element in the final range. Longer rows go to
// the multi-block `RadixSelect`.

#include "gpu/select/algorithms.h"
#include "gpu/select/nan_ranks.cuh"
#include "gpu/select/radix_select.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

template <class Word>
__global__ void __launch_bounds__(kMaxBlockThreads)
    KthRadixSelect(const TRIOPS_GRID_CONSTANT DeviceRows rows, const Data data,
                   const OrderOf<Word> order, const RankQuery query, const unsigned bin_bits) {
  using Key = KeyOf<Word>;
  __shared__ Histogram<Key, unsigned> histogram;
  __shared__ unsigned first;
  const DeviceRows::Starts at = rows.StartsOf(rows.Block());
  const RowView<Word> row = rows.Input<Word>(data, at);
  const auto pack_at =
      PacksFrom(WarpId() * kLogicalWarp * KeyBatch<Word>::kPacks + LaneId(), kLogicalWarp);
  const KeyBatch<Word> batch(row, order, pack_at);
  histogram.Clear(bin_bits);
  if (threadIdx.x == 0) first = ~0U;
  __syncthreads();

  KeyRange<Key, unsigned> range = FirstRange<Word, unsigned>(query, order);
  while (!range.IsResolved(0)) {
    histogram.Accumulate(range, bin_bits, [&](const auto& visit) { batch.ForEach(visit); });
    range = NextRange<Word>(histogram, range, bin_bits, query, order, MedianRank{});
  }
  const auto mine = static_cast<unsigned>(range.FirstIndexIn(batch, row, pack_at));
  if (const unsigned of_warp = WarpMin(mine); LaneId() == 0) atomicMin(&first, of_warp);
  __syncthreads();
  if (mine == first) rows.Store(data, at, 0, row[mine], mine);
}

}  // namespace

SortMethod PlanKthRadixSelect(const SortProblem& problem, core::Workspace& workspace,
                              RankQuery query) {
  return VisitKeyWidth(problem, [&]<class Word>(Word, OrderOf<Word> order) -> SortMethod {
    const DeviceRows rows(problem);
    if (const std::int64_t threads = ThreadsToHold<Word>(rows.length);
        threads <= kMaxBlockThreads) {
      const Grid grid{rows.count, static_cast<unsigned>(threads)};
      return [=](const core::Context& context, const Data& data) {
        LaunchOverRows(context, KthRadixSelect<Word>, grid, rows, data, order, query,
                       BinBitsFor(grid.threads));
      };
    }
    return [select = RadixSelect<Word>(problem, workspace), query](const core::Context& context,
                                                                   const Data& data) {
      select.Narrow(context, data, query, 0);
      select.WriteFirstInRange(context, data);
    };
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
