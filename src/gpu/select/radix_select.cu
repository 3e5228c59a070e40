// Multi-block MSD radix select with 11-bit digits, for the selections and `topk` of long
// rows. If the rows are few, several blocks share each. One launch is then one pass: the blocks add
// their histograms in global memory, and the last to finish picks the next range. A block that has
// a row to itself makes all passes in one launch. Once few keys are left in the range, each block
// copies its own to a candidate list, and later passes read only that.

#include "gpu/select/radix_select.cuh"

#include "gpu/select/nan_ranks.cuh"
#include "gpu/select/tuning.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using select_tuning::kElementsPerCandidate;

// A block counts in 32 bits.
constexpr std::int64_t kMaxChunk = std::int64_t{1} << 30;

// Lists this block's elements that lie in `range`. Returns their number, or `kNone` if too many.
template <class Word, class Key>
__device__ __forceinline__ unsigned ListCandidates(const RowView<Word>& row,
                                                   const OrderOf<Word>& order,
                                                   const KeyRange<Key, UInt64>& range,
                                                   const RowChunk& chunk, unsigned pass,
                                                   Candidate<Key>* list, unsigned capacity) {
  __shared__ unsigned length;
  if (threadIdx.x == 0) length = 0;
  __syncthreads();
  ForEachBatch(row, order, chunk, pass, [&](const KeyBatch<Word>& batch, const auto& pack_at) {
    unsigned hits = batch.MaskOf([&](Key key) { return range.Contains(key); });
    if (hits == 0) return;
    for (unsigned slot = atomicAdd(&length, static_cast<unsigned>(__popc(hits)));
         hits != 0 && slot < capacity; hits &= hits - 1, ++slot) {
      const int i = __ffs(static_cast<int>(hits)) - 1;
      list[slot] = {static_cast<UInt64>(batch.IndexOf(i, row, pack_at)), batch.KeyAt(i)};
    }
  });
  __syncthreads();
  return length <= capacity ? length : CandidateLists<Key>::kNone;
}

struct PassParams {
  RankQuery query;
  UInt64 max_kept;
  unsigned chunks;
  unsigned pass;
  std::int64_t length;
  QuantileQuery quantile;
  QuantileScratch scratch;  // A block's copy points at its own entries.
};

template <class Word>
__global__ void __launch_bounds__(kSelectThreads, 2)
    RadixSelectPass(const TRIOPS_GRID_CONSTANT DeviceRows rows, const Data data,
                    const OrderOf<Word> order, const PassParams given,
                    const CandidateLists<KeyOf<Word>> lists, SelectState<KeyOf<Word>>* states,
                    Histogram<KeyOf<Word>, UInt64>* histograms) {
  using Key = KeyOf<Word>;
  __shared__ Histogram<Key, unsigned> histogram;
  __shared__ PassParams params;  // In scalar registers, it would spill on AMD.
  const RowChunk chunk(rows, given.chunks);
  if (threadIdx.x == 0) {
    params = given;
    if (given.scratch.rows != nullptr)
      params.scratch = {given.scratch.rows + chunk.row, given.scratch.list_has_next + chunk.block};
  }
  __syncthreads();
  GridDependencySync();
  SelectState<Key>& state = states[chunk.row];
  KeyRange<Key, UInt64> range = FirstRange<Word, UInt64>(params.query, order);
  if (params.pass > 0) range = state.range;
  if (range.IsResolved(params.max_kept)) return;
  histogram.Clear(kMaxBinBits);
  __syncthreads();

  const RowView<Word> row = rows.Input<Word>(data, rows.StartsOf(chunk.row));
  Candidate<Key>* const list = lists.candidates + chunk.block * lists.capacity;
  unsigned listed = params.pass > 0 ? lists.lengths[chunk.block] : lists.kNone;
  const auto rank_among = [&](std::int64_t numbers) {
    if (params.scratch.rows == nullptr) return MedianRank{}(numbers);
    const math::QuantilePlace place = params.quantile.PlaceAmong<Word>(numbers, params.length);
    if (threadIdx.x == 0) *params.scratch.rows = {place, {}};
    return place.rank;
  };
  for (unsigned pass = params.pass; !range.IsResolved(params.max_kept); ++pass) {
    // The `+ 1` leaves an eighth of each list spare, as keys are not spread evenly over the chunks.
    if (listed == lists.kNone &&
        range.num_inside < static_cast<UInt64>(params.length / (kElementsPerCandidate + 1))) {
      listed = ListCandidates(row, order, range, chunk, pass, list, lists.capacity);
      if (threadIdx.x == 0 && params.scratch.rows != nullptr)
        *params.scratch.list_has_next = range.num_below + range.num_inside > 1;
    }
    histogram.Accumulate(range, kMaxBinBits, [&](const auto& visit) {
      if (listed == lists.kNone) {
        return ForEachBatch(row, order, chunk, pass, [&](const KeyBatch<Word>& batch, const auto&) {
          batch.ForEach(visit);
        });
      }
#pragma unroll 4
      for (unsigned i = threadIdx.x; i < listed; i += kSelectThreads) visit(list[i].key, 0);
    });
    if (threadIdx.x == 0) lists.lengths[chunk.block] = listed;
    if (params.chunks == 1) {
      range = NextRange<Word>(histogram, range, kMaxBinBits, params.query, order, rank_among);
      continue;
    }
    // Add to the row's histogram. The last block picks the range for the next launch.
    Histogram<Key, UInt64>& row_histogram = histograms[chunk.row];
    for (unsigned bin = threadIdx.x; bin < histogram.kBins; bin += kSelectThreads) {
      if (histogram.counts[bin] != 0)
        atomicAdd(&row_histogram.counts[bin], UInt64{histogram.counts[bin]});
    }
    if (threadIdx.x == 0) row_histogram.UpdateMinMax(histogram.inverted_min, histogram.max_key);
    if (!ArrivesLast(&state.arrived, params.chunks)) return;
    range = NextRange<Word>(row_histogram, range, kMaxBinBits, params.query, order, rank_among);
    break;
  }
  if (threadIdx.x == 0) state = {range, 0, 0};
}

// Writes the lowest-indexed element in each row's range. A block searches its candidate list if it
// has one. Otherwise the blocks stride through the row together, and stop once a hit lies behind
// them.
template <class Word>
__global__ void __launch_bounds__(kSelectThreads, 2)
    FindFirstInKeyRange(const TRIOPS_GRID_CONSTANT DeviceRows rows, const Data data,
                        const OrderOf<Word> order, const unsigned chunks,
                        const CandidateLists<KeyOf<Word>> lists, SelectState<KeyOf<Word>>* states) {
  GridDependencySync();
  const RowChunk chunk(rows, chunks);
  auto& state = states[chunk.row];
  const auto range = state.range;
  const DeviceRows::Starts at = rows.StartsOf(chunk.row);
  const RowView<Word> row = rows.Input<Word>(data, at);
  const unsigned listed = lists.capacity > 0 ? lists.lengths[chunk.block] : lists.kNone;
  UInt64 mine = ~UInt64{0};
  if (listed != lists.kNone) {
    const auto* const list = lists.candidates + chunk.block * lists.capacity;
#pragma unroll 4
    for (unsigned i = threadIdx.x; i < listed; i += kSelectThreads) {
      const auto candidate = list[i];
      mine = std::min(mine, range.Contains(candidate.key) ? candidate.index : mine);
    }
  } else {
    const std::int64_t stride = chunks * kPacksPerBlock<Word>;
    for (std::int64_t first = chunk.index * kPacksPerBlock<Word>; first < row.packs();
         first += stride) {
      const UInt64 known = ~LoadRelaxed(&state.inverted_index);
      const auto pack_at = PacksFrom(first + threadIdx.x, kSelectThreads);
      mine = range.FirstIndexIn(KeyBatch<Word>(row, order, pack_at), row, pack_at);
      if (OwnWarpBits(Ballot(std::min(mine, known) <
                             static_cast<UInt64>(row.FirstIndexOf(first + stride)))) != 0)
        break;
    }
  }
  mine = WarpMin(mine);
  if (LaneId() == 0 && mine < ~LoadRelaxed(&state.inverted_index))
    atomicMax(&state.inverted_index, ~mine);
  if (!ArrivesLast(&state.arrived, chunks) || threadIdx.x != 0) return;
  const auto first = static_cast<std::int64_t>(~LoadRelaxed(&state.inverted_index));
  rows.Store(data, at, 0, row[first], first);
}

}  // namespace

template <class Word>
RadixSelect<Word>::RadixSelect(const SortProblem& problem, core::Workspace& workspace, bool narrows)
    : rows_(problem),
      order_(problem.dtype, problem.descending),
      chunks_(static_cast<unsigned>(
          std::max(std::min(select_tuning::TargetThreads() / kSelectThreads / rows_.count,
                            rows_.length / select_tuning::kMinChunk),
                   math::CeilDiv(rows_.length, kMaxChunk)))),
      // One-byte keys take one pass, and need no lists.
      capacity_(narrows && sizeof(Word) > 1
                    ? static_cast<unsigned>(rows_.length / chunks_ / kElementsPerCandidate + 1)
                    : 0),
      candidates_(workspace.Reserve<Candidate<Key>>(rows_.count * chunks_ * capacity_)),
      lengths_(workspace.Reserve<unsigned>(rows_.count * chunks_)),
      states_(workspace.Reserve<SelectState<Key>>(rows_.count)),
      histograms_(
          workspace.Reserve<Histogram<Key, UInt64>>(narrows && chunks_ > 1 ? rows_.count : 0)) {}

template <class Word>
void RadixSelect<Word>::Narrow(const core::Context& context, const Data& data, RankQuery query,
                               std::int64_t max_kept, const QuantileQuery& quantile,
                               QuantileScratch scratch) const {
  Histogram<Key, UInt64>* const histograms = histograms_.In(context);
  unsigned passes = 1;
  if (chunks_ > 1) {
    passes = math::CeilDiv<unsigned>(8 * sizeof(Word), kMaxBinBits);
    char* const begin = reinterpret_cast<char*>(states(context));
    ZeroBytes(context, begin,
              static_cast<std::size_t>(reinterpret_cast<char*>(histograms + rows_.count) - begin));
  }
  for (unsigned pass = 0; pass < passes; ++pass) {
    LaunchOverRows(
        context, RadixSelectPass<Word>, {rows_.count * chunks_, kSelectThreads, 0, pass > 0}, rows_,
        data, order_,
        {query, static_cast<UInt64>(max_kept), chunks_, pass, rows_.length, quantile, scratch},
        candidate_lists(context), states(context), histograms);
  }
}

template <class Word>
void RadixSelect<Word>::WriteFirstInRange(const core::Context& context, const Data& data) const {
  LaunchOverRows(context, FindFirstInKeyRange<Word>,
                 WithPdl({rows_.count * chunks_, kSelectThreads}), rows_, data, order_, chunks_,
                 candidate_lists(context), states(context));
}

template class RadixSelect<std::uint8_t>;
template class RadixSelect<std::uint16_t>;
template class RadixSelect<std::uint32_t>;
template class RadixSelect<std::uint64_t>;

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
