// Sums of single elements by a sorted index, as a reduction by key: one pass, in a fixed order and
// without atomics. It is tried in large calls whose other method would make several passes, or read
// down columns. The device decides, and the kernels of the method that loses return at once.
//
// 1. One block checks a sample of the index. A call in place cannot undo its writes, so it checks
//    the whole index too. Out of place, `input` is copied.
// 2. A warp takes a chunk of a segment, or a thread does if the segments are interleaved. It sums
//    each run of equal indices by a segmented scan, and adds the sum to `out`.
// 3. The first and the last run of a chunk may go on in its neighbours, so they are written to a
//    list. That list is sorted too, and is the input of the next launch, until one chunk remains.
//
// If phase 2 or 3 finds an index that is bad or out of order, the other method overwrites `out`.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "gpu/elementwise/map.h"
#include "gpu/primitives/warp.cuh"
#include "gpu/scatter/kernel_args.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter {
namespace {

constexpr int kItemsInFlight = 4;

// What the device has found out about the index. Exactly one of the words is not 0.
struct Verdict {
  __device__ void Set(bool sorted) const {
    *is_sorted = sorted ? 1 : 0;
    *is_unsorted = sorted ? 0 : 1;
  }

  std::uint64_t* is_sorted;
  std::uint64_t* is_unsorted;
};

// Every `spacing`-th index that has a successor in its segment, `count` in all, in memory order.
struct Pairs {
  OffsetCalculator<Index64Rank6, 1> offsets;
  std::int64_t index_step;
  std::int64_t count;
  std::int64_t spacing;
};

// Phase 1. The sample has one block, and makes the first verdict.
__global__ void __launch_bounds__(kThreads)
    ScatterCheckSorted(const TRIOPS_GRID_CONSTANT Pairs pairs, const Indices indices,
                       const Verdict verdict, const bool is_sample) {
  GridDependencySync();
  if (is_sample) {
    if (threadIdx.x == 0) verdict.Set(true);
    __syncthreads();
  } else if (IsStopped(verdict.is_sorted)) {
    return;
  }
  bool is_sorted = true;
  BadIndex bad;  // The other method reports it.
  ForEachTile<kItemsInFlight>(pairs.count, [&](std::int64_t first) {
    std::uint64_t loaded[kItemsInFlight][2];
#pragma unroll
    for (int u = 0; u < kItemsInFlight; ++u) {
      const std::int64_t at =
          pairs.offsets(std::min(first + u * kThreads, pairs.count - 1) * pairs.spacing)[0];
      loaded[u][0] = indices.Load(at);
      loaded[u][1] = indices.Load(at + pairs.index_step);
    }
#pragma unroll
    for (const auto& pair : loaded) {
      std::int64_t earlier = 0;
      std::int64_t later = 0;
      indices.Resolve(pair[0], earlier, bad);
      indices.Resolve(pair[1], later, bad);
      is_sorted &= earlier <= later;
    }
  });
  if (!is_sorted || bad.found) verdict.Set(false);
}

// The sum of a run of equal indices, or of a part of one.
template <class Total>
struct alignas(16) Run {
  std::int64_t dest;
  Total total;
};

// Narrow integers are summed in a whole register.
template <class T>
using RunTotal = std::common_type_t<typename GpuReducer<T>::Total, unsigned>;

// One launch of `ScatterSumRuns`. Its lists of runs are [segment, run] arrays.
struct Level {
  std::int64_t Chunks() const { return math::CeilDiv(length, std::int64_t{rounds} << lane_bits); }

  std::int64_t length;         // The elements or runs of each segment.
  int lane_bits;               // A chunk has 2^lane_bits lanes: a thread or a warp.
  int rounds;                  // The items of each lane.
  const void* from = nullptr;  // Null for the operands.
  void* to = nullptr;          // Null if a chunk is a whole segment.
};

// Takes the next item of each lane of a warp, and returns the run that is open before this lane's.
// `open` is that of lane 0, and becomes the one that is open after the last lane.
template <class Total>
__device__ __forceinline__ Run<Total> ScanRuns(Run<Total> item, Run<Total>& open) {
  const auto from_earlier = [](auto value, unsigned distance) {
    return ShuffleWords(value, [=](auto word) { return ShuffleUp(word, distance); });
  };
  const auto from_last = [](auto value) {
    return ShuffleWords(
        value, [](auto word) { return Shuffle(word, FirstPhysicalLane() + kLogicalWarp - 1); });
  };
  Run<Total> before{from_earlier(item.dest, 1), {}};
  if (LaneId() == 0 && item.dest == open.dest) item.total += open.total;
  const std::uint32_t heads = OwnWarpBits(Ballot(item.dest != before.dest)) | 1;
  const auto earlier_in_run =
      static_cast<unsigned>(__clz(static_cast<int>(heads << (31 - LaneId()))));
#pragma unroll
  for (unsigned distance = 1; distance < kLogicalWarp; distance *= 2) {
    const Total earlier = from_earlier(item.total, distance);
    if (distance <= earlier_in_run) item.total += earlier;
  }
  before.total = from_earlier(item.total, 1);
  if (LaneId() == 0) before = open;
  open = {from_last(item.dest), from_last(item.total)};
  return before;
}

// Phases 2 and 3. Neighbouring threads or warps take the same chunk of neighbouring segments.
template <class T>
__global__ void __launch_bounds__(kThreads)
    ScatterSumRuns(const TRIOPS_GRID_CONSTANT Segments segments, const Level level,
                   const std::int64_t chunks, const math::Divider<std::uint64_t> per_chunk,
                   const Indices indices, const Pointers pointers, const Verdict verdict,
                   const GpuReducer<T> reducer) {
  using Total = RunTotal<T>;
  constexpr auto kNothing = static_cast<Total>(-0.0);
  GridDependencySync();
  if (Ballot(IsStopped(verdict.is_sorted)) != 0) return;
  // A warp beyond the end stays for the shuffles, and writes nothing.
  const auto [number, segment] =
      per_chunk.Divide((std::uint64_t{blockIdx.x} * kThreads + threadIdx.x) >> level.lane_bits);
  const bool exists = static_cast<std::int64_t>(number) < chunks;
  const std::int64_t chunk = exists ? static_cast<std::int64_t>(number) : 0;
  const auto start = segments.starts(segment);
  const std::int64_t begin = chunk * level.rounds << level.lane_bits;
  const int last = static_cast<int>(std::min<std::int64_t>(level.length - begin, INT32_MAX)) - 1;
  const int lane = static_cast<int>(threadIdx.x) & ((1 << level.lane_bits) - 1);
  const auto* const runs = static_cast<const Run<Total>*>(level.from);
  const std::int64_t first_index = runs != nullptr
                                       ? static_cast<std::int64_t>(segment) * level.length + begin
                                       : start[kIndex] + begin * segments.index_step;
  const char* const source = pointers.source + start[kSource] + begin * segments.source_step;
  char* const out = pointers.out + start[kOut];
  Run<Total>* const ends = level.to != nullptr
                               ? static_cast<Run<Total>*>(level.to) + 2 * (segment * chunks + chunk)
                               : nullptr;
  const auto element = [&](std::int64_t dest) {
    return reinterpret_cast<T*>(out + dest * segments.dest_step);
  };
  const auto add_to = [&](T self, const Run<Total>& run) {
    *element(run.dest) =
        reducer.AsSum().Finish(self, static_cast<typename GpuReducer<T>::Total>(run.total), 1);
  };

  BadIndex bad;
  std::int64_t first_dest = 0;
  if (runs != nullptr) {
    first_dest = runs[first_index].dest;
  } else {
    indices.Resolve(indices.Load(first_index), first_dest, bad);
  }
  bool is_sorted = true;
  Run<Total> open{first_dest, kNothing};
#pragma unroll 1
  for (int round = 0; round < level.rounds; round += kItemsInFlight) {
    // Beyond the end, a lane adds nothing to the last run.
    const auto own = [&](int u) { return ((round + u) << level.lane_bits) + lane; };
    Run<Total> items[kItemsInFlight];
    if (runs != nullptr) {
#pragma unroll
      for (int u = 0; u < kItemsInFlight; ++u)
        items[u] = runs[first_index + std::min(own(u), +last)];
    } else {
      std::uint64_t loaded[kItemsInFlight];
      T terms[kItemsInFlight];
#pragma unroll
      for (int u = 0; u < kItemsInFlight; ++u) {
        const int position = std::min(own(u), +last);
        loaded[u] = indices.Load(first_index + position * segments.index_step);
        terms[u] = *reinterpret_cast<const T*>(source + position * segments.source_step);
      }
#pragma unroll
      for (int u = 0; u < kItemsInFlight; ++u) {
        indices.Resolve(loaded[u], items[u].dest, bad);
        items[u].total = reducer.Read(terms[u]);
      }
    }
    // An item with a new destination closes the run before it, which replaces it in `items`. A
    // negative destination marks the items that leave nothing to add to `out`.
    T self[kItemsInFlight] = {};
#pragma unroll
    for (int u = 0; u < kItemsInFlight; ++u) {
      Run<Total> item = items[u];
      if (own(u) > last) item.total = kNothing;
      Run<Total> before = open;
      if (level.lane_bits > 0) {
        before = ScanRuns(item, open);
      } else if (item.dest == open.dest) {
        open.total += item.total;
      } else {
        open = item;
      }
      is_sorted &= before.dest <= item.dest;
      const bool closes = exists && before.dest != item.dest;
      const bool is_listed = ends != nullptr && before.dest == first_dest;
      if (closes && is_listed) ends[0] = before;
      items[u] = {closes && !is_listed ? +before.dest : -1, before.total};
      if (items[u].dest >= 0) self[u] = *element(items[u].dest);
    }
#pragma unroll
    for (int u = 0; u < kItemsInFlight; ++u) {
      if (items[u].dest >= 0) add_to(self[u], items[u]);
    }
  }
  if (!is_sorted || bad.found) verdict.Set(false);
  if (!exists || lane != 0) return;
  if (ends == nullptr) {
    add_to(*element(open.dest), open);
  } else {
    if (open.dest == first_dest) ends[0] = {first_dest, kNothing};
    ends[1] = open;
  }
}

Pairs PairsOf(const ScatterLayout& layout, std::int64_t max_count) {
  const std::int64_t index_step = layout.positions.strides[kIndex];
  core::Layout::Axes axes{core::Axis{layout.positions.size - 1, {index_step}}};
  for (const core::Axis& axis : layout.segments.axes())
    axes.push_back({axis.size, {axis.strides[kIndex]}});
  const core::Layout pairs = core::Layout::AnyOrder(axes);
  const std::int64_t count = std::min(pairs.count(), max_count);
  return {OffsetCalculator<Index64Rank6, 1>(pairs), index_step, count, pairs.count() / count};
}

Level LevelOf(std::int64_t length, unsigned lanes) {
  const std::int64_t batches = math::CeilDiv(length, std::int64_t{lanes} * kItemsInFlight);
  return {length, std::countr_zero(lanes),
          static_cast<int>(std::min(batches * kItemsInFlight, +kMaxPresortedRounds))};
}

}  // namespace

Method PlanPresorted(const ScatterLayout& layout, const Method& fallback, Proceed proceed,
                     core::Workspace& workspace) {
  const Segments segments(layout, layout.ElementSegments());
  const Pairs sample = PairsOf(layout, std::int64_t{kThreads} * kItemsInFlight);
  const Pairs all = PairsOf(layout, INT64_MAX);
  const auto is_sorted = workspace.Reserve<std::uint64_t>(1);
  std::vector<Level> levels{
      LevelOf(segments.length, IsInterleaved(layout, kIndex) ? 1 : kLogicalWarp)};
  std::vector<core::Workspace::Part<Run<double>>> lists;  // No `Run` is larger.
  while (levels.back().Chunks() > 1) {
    levels.push_back(LevelOf(2 * levels.back().Chunks(), kLogicalWarp));
    lists.push_back(workspace.Reserve<Run<double>>(segments.count * levels.back().length));
  }

  Method method = fallback;
  method.run = [=, copy = Map(layout.whole)](const core::Context& context,
                                             const ScatterLayout::Data& data) {
    const Indices indices = IndicesOf(context, layout, data);
    const Verdict verdict{is_sorted.In(context), proceed.flag.value().In(context)};
    Launch(context, ScatterCheckSorted, WithPdl({1}), sample, indices, verdict, true);
    if (data.input == data.out) {
      Launch(context, ScatterCheckSorted,
             WithPdl({std::min(TileGrid(all.count, kItemsInFlight).blocks, kMaxSortedCheckBlocks)}),
             all, indices, verdict, false);
    } else {
      copy.Copy(context, {data.out, layout.dtype},
                data.input != nullptr ? core::Operand{const_cast<void*>(data.input), layout.dtype}
                                      : core::Operand::Immediate(0, layout.dtype),
                {verdict.is_sorted});
    }
    for (std::size_t i = 0; i < levels.size(); ++i) {
      Level level = levels[i];
      if (i > 0) level.from = lists[i - 1].In(context);
      if (i < lists.size()) level.to = lists[i].In(context);
      const std::int64_t threads = segments.count * level.Chunks() << level.lane_bits;
      math::VisitScatterType(layout.dtype, layout.merge, [&]<class T>(T) {
        Launch(context, ScatterSumRuns<T>, WithPdl({math::CeilDiv(threads, kThreads)}), segments,
               level, level.Chunks(), math::Divider<std::uint64_t>(segments.count), indices,
               Pointers(data), verdict, ReducerOf<T>(layout, data));
      });
    }
    fallback.run(context, data);
  };
  return method;
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter
