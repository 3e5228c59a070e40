// `quantile` and `nanquantile`. A radix select narrows a range of keys down to the rank below the
// quantile (nan_ranks.cuh). One more look at the keys then finds the smallest in that range and the
// smallest above it, between which the quantile lies.
//
//   SelectQuantilesInBlock   a block holds a row in registers, and takes the quantiles in turn
//   FinishQuantile           follows the multi-block `RadixSelect`, and reads its candidate lists
//   LookUpQuantiles          a thread takes one quantile of a row that is sorted already

#include <limits>

#include "gpu/primitives/record.cuh"
#include "gpu/select/algorithms.h"
#include "gpu/select/nan_ranks.cuh"
#include "gpu/select/radix_select.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

// Finds the smallest key from a range's `low` on, and the smallest above its `high`, as distances
// from those bounds. For smaller keys the unsigned differences wrap, and so never win the minimum.
template <class Key>
struct Distances {
  template <class Range>
  __device__ void Add(const Range& range, Key key) {
    from_low = std::min(+from_low, key - range.low);
    beyond_high = std::min(+beyond_high, key - range.high - 1);
  }

  // Merges the warp's distances into two words. These hold the minima inverted, so that they can
  // begin as zeros.
  __device__ void MergeInto(UInt64* inverted) const {
    const UInt64 first = WarpMin(from_low);
    const UInt64 second = WarpMin(beyond_high);
    if (LaneId() != 0) return;
    atomicMax(&inverted[0], ~first);
    atomicMax(&inverted[1], ~second);
  }

  Key from_low = ~Key{0};
  Key beyond_high = ~Key{0};
};

// Whether the quantile needs an element above the resolved `range`.
template <class Range>
__device__ bool NeedsNext(const Range& range, math::QuantilePlace place) {
  return place.weight > 0 && range.num_below + range.num_inside == 1;
}

template <class Word, class Range>
__device__ FloatOf<Word> Interpolated(const Range& range, const QuantileState& state,
                                      const OrderOf<Word>& order) {
  if (state.place.rank < 0) return std::numeric_limits<FloatOf<Word>>::quiet_NaN();
  const auto element = [&](UInt64 key) {
    return math::FromBits<FloatOf<Word>>(order.Bits(static_cast<Word>(key)));
  };
  const UInt64 low = range.low + (range.low == range.high ? 0 : ~state.inverted_distances[0]);
  const UInt64 high =
      NeedsNext(range, state.place) ? range.high + 1 + ~state.inverted_distances[1] : low;
  return state.place.Between(element(low), element(high));
}

// Stores the result of `query`, and reports a bad `q`.
template <class Word>
__device__ void Write(const DeviceRows& rows, const Data& data, const DeviceRows::Starts& at,
                      const QuantileQuery& query, const FaultSink& faults, FloatOf<Word> result) {
  if (const double q = query.Fraction<Word>(); !math::IsFraction(q))
    RecordFault(faults, core::Fault::Kind::kNotAFraction, q, 0);
  static_cast<FloatOf<Word>*>(
      data.values)[at[SortProblem::kValues] + query.position * rows.steps[SortProblem::kValues]] =
      result;
}

struct QuantileCall {
  QuantileQuery query;
  FaultSink faults;
};

template <class Word>
__global__ void __launch_bounds__(kMaxBlockThreads)
    SelectQuantilesInBlock(const TRIOPS_GRID_CONSTANT DeviceRows rows, const Data data,
                           const OrderOf<Word> order, const QuantileCall given,
                           const unsigned bin_bits) {
  using Key = KeyOf<Word>;
  __shared__ Histogram<Key, unsigned> histogram;
  __shared__ QuantileState state;
  __shared__ QuantileCall call;  // In scalar registers, it would spill on AMD.
  const DeviceRows::Starts at = rows.StartsOf(rows.Block());
  const KeyBatch<Word> batch(
      rows.Input<Word>(data, at), order,
      PacksFrom(WarpId() * kLogicalWarp * KeyBatch<Word>::kPacks + LaneId(), kLogicalWarp));
  histogram.Clear(bin_bits);
  if (threadIdx.x == 0) call = given;
  __syncthreads();

  for (auto left = static_cast<int>(given.query.spec.count); left > 0; --left) {
    KeyRange<Key, unsigned> range = FirstRange<Word, unsigned>(QuantileRank(), order);
    while (!range.IsResolved(0)) {
      histogram.Accumulate(range, bin_bits, [&](const auto& visit) { batch.ForEach(visit); });
      range = NextRange<Word>(
          histogram, range, bin_bits, QuantileRank(), order, [&](std::int64_t numbers) {
            const math::QuantilePlace place = call.query.PlaceAmong<Word>(numbers, rows.length);
            if (threadIdx.x == 0) state = {place, {}};
            return place.rank;
          });
    }
    Distances<Key> distances;
    batch.ForEach([&](Key key, int) { distances.Add(range, key); });
    distances.MergeInto(state.inverted_distances);
    __syncthreads();
    if (threadIdx.x != 0) continue;
    Write<Word>(rows, data, at, call.query, call.faults, Interpolated<Word>(range, state, order));
    ++call.query.position;
  }
}

template <class Word>
__global__ void __launch_bounds__(kSelectThreads, 2)
    FinishQuantile(const TRIOPS_GRID_CONSTANT DeviceRows rows, const Data data,
                   const OrderOf<Word> order, const QuantileCall call, const unsigned chunks,
                   const CandidateLists<KeyOf<Word>> lists, SelectState<KeyOf<Word>>* states,
                   const QuantileScratch scratch) {
  using Key = KeyOf<Word>;
  __shared__ UInt64 inverted[2];
  if (threadIdx.x < 2) inverted[threadIdx.x] = 0;
  __syncthreads();
  GridDependencySync();
  const RowChunk chunk(rows, chunks);
  const KeyRange<Key, UInt64> range = states[chunk.row].range;
  QuantileState& state = scratch.rows[chunk.row];
  const DeviceRows::Starts at = rows.StartsOf(chunk.row);
  const bool needs_next = NeedsNext(range, state.place);

  Distances<Key> distances;
  if (const unsigned listed = lists.lengths[chunk.block];
      listed != lists.kNone && (!needs_next || scratch.list_has_next[chunk.block])) {
    const Candidate<Key>* const list = lists.candidates + chunk.block * lists.capacity;
#pragma unroll 4
    for (unsigned i = threadIdx.x; i < listed; i += kSelectThreads)
      distances.Add(range, list[i].key);
  } else if (needs_next || range.low != range.high) {
    ForEachBatch(rows.Input<Word>(data, at), order, chunk, 0,
                 [&](const KeyBatch<Word>& batch, const auto&) {
                   batch.ForEach([&](Key key, int) { distances.Add(range, key); });
                 });
  }
  distances.MergeInto(inverted);
  __syncthreads();
  if (threadIdx.x < 2) atomicMax(&state.inverted_distances[threadIdx.x], inverted[threadIdx.x]);
  if (!ArrivesLast(&states[chunk.row].arrived, chunks) || threadIdx.x != 0) return;
  const QuantileState merged{
      state.place,
      {LoadRelaxed(&state.inverted_distances[0]), LoadRelaxed(&state.inverted_distances[1])}};
  Write<Word>(rows, data, at, call.query, call.faults, Interpolated<Word>(range, merged, order));
}

template <class Word>
__global__ void __launch_bounds__(kThreads)
    LookUpQuantiles(const TRIOPS_GRID_CONSTANT DeviceRows rows, const Data data,
                    const QuantileCall call) {
  using Float = FloatOf<Word>;
  const std::int64_t item = rows.Block() * kThreads + threadIdx.x;
  QuantileQuery query = call.query;
  query.position = item < rows.count ? 0 : item / rows.count;
  if (query.position >= query.spec.count) return;
  const DeviceRows::Starts at = rows.StartsOf(item - query.position * rows.count);
  const Float* const row = static_cast<const Float*>(data.input) + at[SortProblem::kInput];
  const double q = query.Fraction<Word>();
  Write<Word>(rows, data, at, query, call.faults,
              math::IsFraction(q)
                  ? query.spec.rule.OfSorted(q, row, rows.steps[SortProblem::kInput], rows.length)
                  : std::numeric_limits<Float>::quiet_NaN());
}

template <class Word>
SortMethod Plan(const SortProblem& problem, core::Workspace& workspace,
                const base::QuantileSpec& spec) {
  const DeviceRows rows(problem);
  const OrderOf<Word> order(problem.dtype, false);
  const auto call_of = [spec](const core::Context& context, const Data& data) {
    const auto& q = *static_cast<const base::Fractions*>(data.indices);
    return QuantileCall{{spec, q, 0}, q.data != nullptr ? SinkFor(context) : FaultSink{}};
  };
  if (spec.is_sorted) {
    const Grid grid{math::CeilDiv(rows.count * spec.count, kThreads)};
    return [=](const core::Context& context, const Data& data) {
      LaunchOverRows(context, LookUpQuantiles<Word>, grid, rows, data, call_of(context, data));
    };
  }
  if (const std::int64_t threads = ThreadsToHold<Word>(rows.length); threads <= kMaxBlockThreads) {
    const Grid grid{rows.count, static_cast<unsigned>(threads)};
    return [=](const core::Context& context, const Data& data) {
      LaunchOverRows(context, SelectQuantilesInBlock<Word>, grid, rows, data, order,
                     call_of(context, data), BinBitsFor(grid.threads));
    };
  }
  const RadixSelect<Word> select(problem, workspace);
  const std::int64_t blocks = rows.count * select.chunks();
  return [=, states = workspace.Reserve<QuantileState>(rows.count),
          list_has_next = workspace.Reserve<bool>(blocks)](const core::Context& context,
                                                           const Data& data) {
    const QuantileScratch scratch{states.In(context), list_has_next.In(context)};
    for (QuantileCall call = call_of(context, data); call.query.position < spec.count;
         ++call.query.position) {
      select.Narrow(context, data, call.query, scratch);
      LaunchOverRows(context, FinishQuantile<Word>, WithPdl({blocks, kSelectThreads}), rows, data,
                     order, call, select.chunks(), select.candidate_lists(context),
                     select.states(context), scratch);
    }
  };
}

}  // namespace

SortMethod PlanQuantiles(const SortProblem& problem, core::Workspace& workspace,
                         const base::QuantileSpec& spec) {
  return problem.dtype == DataType::kFloat32 ? Plan<std::uint32_t>(problem, workspace, spec)
                                             : Plan<std::uint64_t>(problem, workspace, spec);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
