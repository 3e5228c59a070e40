// Copies each token's row to the positions of its slots. A warp takes a chunk of a row, in the
// widest units that the alignment allows. `ScatterRows` follows the partition: it loads the chunk
// once, and stores it k times. For a decode step's few slots, `PermuteAllPairs` does without the
// partition, and so with one launch: while its chunk loads, a warp counts the slots that sort
// before its own. Further warps count those before each expert, which gives the offsets.

#include <type_traits>

#include "gpu/moe/moe.h"
#include "gpu/moe/tuning.h"
#include "gpu/moe/warp_tasks.cuh"
#include "gpu/primitives/units.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using base::PermuteProblem;
using moe_tuning::kCopyUnroll;

// A lane's units of one chunk. They are zero until they are loaded.
template <class Unit>
class ChunkUnits {
 public:
  static constexpr int kLaneStride = kLogicalWarp * sizeof(Unit);
  static constexpr int kBytes = kCopyUnroll * kLaneStride;

  __device__ ChunkUnits(const PermuteProblem& problem, std::int64_t chunk)
      : problem_(problem), first_(chunk * kBytes + LaneId() * std::int64_t{sizeof(Unit)}) {}

  __device__ __forceinline__ void Load(const void* input, std::int64_t token) {
    const char* const row = static_cast<const char*>(input) + token * problem_.input_stride_bytes;
#pragma unroll
    for (int u = 0; u < kCopyUnroll; ++u) {
      const std::int64_t at = first_ + u * kLaneStride;
      if (at < problem_.row_bytes) units_[u] = *reinterpret_cast<const Unit*>(row + at);
    }
  }

  __device__ __forceinline__ void Store(void* rows, std::int64_t position) const {
    char* const row = static_cast<char*>(rows) + position * problem_.row_bytes;
#pragma unroll
    for (int u = 0; u < kCopyUnroll; ++u) {
      const std::int64_t at = first_ + u * kLaneStride;
      if (at < problem_.row_bytes) StoreUnit(reinterpret_cast<Unit*>(row + at), units_[u]);
    }
  }

 private:
  const PermuteProblem& problem_;
  std::int64_t first_;
  Unit units_[kCopyUnroll] = {};
};

// `tasks` are the chunks of the tokens' rows.
template <class Unit>
__global__ void __launch_bounds__(kStreamingThreads)
    ScatterRows(const RowTasks tasks, const PermuteProblem problem,
                const PermuteProblem::Data data) {
  const unsigned task = WarpTask();
  const auto [token, chunk] = tasks[task];
  GridDependencySync();
  if (task >= tasks.count) return;
  const ChunkUnits<Unit> zeros(problem, chunk);
  ChunkUnits<Unit> units(problem, chunk);
  units.Load(data.input, token);
  const std::int64_t used_rows = data.partition.offsets[problem.experts];
#pragma unroll 1
  for (std::int64_t slot = token * problem.k; slot < (token + 1) * problem.k; ++slot) {
    const std::int32_t position = data.partition.inverse[slot];
    if (position >= 0) units.Store(data.rows, position);
    // There are as many rows as slots, so each slot also clears one row if that is unused.
    if (slot >= used_rows) zeros.Store(data.rows, slot);
  }
}

// What slots are sorted by. Those that are left out lie above the experts as unsigned numbers, so
// they come last and get the unused rows.
template <class Id>
__device__ int SortKey(Id id, int experts) {
  using Unsigned = std::make_unsigned_t<Id>;
  return static_cast<int>(std::min(static_cast<Unsigned>(id), static_cast<Unsigned>(experts)));
}

// `tasks` are the chunks of a row for each slot. They are followed by a task for each offset.
template <class Id>
__global__ void __launch_bounds__(kStreamingThreads)
    PermuteAllPairs(const RowTasks tasks, const PermuteProblem problem, const Id* const ids,
                    const math::Divider<unsigned> by_k, const PermuteProblem::Data data,
                    const FaultSink faults) {
  constexpr int kInFlight = moe_tuning::kAllPairsIds;
  constexpr int kLanes = kLogicalWarp;
  const auto slots = static_cast<int>(problem.slots());
  const auto experts = static_cast<int>(problem.experts);
  const unsigned task = WarpTask();
  const bool has_slot = task < tasks.count;
  const auto [row, chunk] = tasks[task];
  const int slot = has_slot ? static_cast<int>(row) : 0;
  GridDependencySync();
  if (task > tasks.count + experts) return;

  ChunkUnits<uint4> units(problem, chunk);
  if (has_slot) units.Load(data.input, by_k.Divide(slot).quotient);
  const Id id = has_slot ? ids[slot] : static_cast<Id>(task - tasks.count);
  int before = 0;
#pragma unroll 1
  for (auto first = static_cast<int>(LaneId()); first < slots; first += kInFlight * kLanes) {
    Id others[kInFlight];
#pragma unroll
    for (int u = 0; u < kInFlight; ++u)
      others[u] = u * kLanes < slots - first ? ids[first + u * kLanes] : -1;
    const int key = SortKey(id, experts);
#pragma unroll
    for (int u = 0; u < kInFlight; ++u) {
      if (SortKey(others[u], experts) < (u * kLanes < slot - first ? key + 1 : key)) ++before;
    }
  }
  const int position = WarpReduce(before, [](int a, int b) { return a + b; });

  if (!has_slot) {
    if (LaneId() == 0) data.partition.offsets[id] = position;
    return;
  }
  const bool is_valid = data.partition.ids.IsValid(id);
  if (is_valid) {
    units.Store(data.rows, position);
  } else {
    ChunkUnits<uint4>(problem, chunk).Store(data.rows, position);
  }
  if (chunk == 0 && LaneId() == 0) {
    data.partition.inverse[slot] = is_valid ? position : -1;
    ReportIfBad(faults, data.partition.ids, id);
  }
}

}  // namespace

void Permuter::Run(const core::Context& context, const PermuteProblem::Data& data) const {
  Runs runs(problem_.row_bytes, 1);
  runs.Step(problem_.input_stride_bytes);
  runs = runs.At(data.input).At(data.rows);
  const std::int64_t slots = problem_.slots();
  if (slots > 0 && slots <= moe_tuning::kMaxAllPairsSlots &&
      problem_.experts <= moe_tuning::kMaxAllPairsExperts &&
      problem_.row_bytes <= moe_tuning::kMaxAllPairsRowBytes && runs.unit_bytes() == kPackBytes) {
    const std::int64_t chunks = math::CeilDiv(problem_.row_bytes, ChunkUnits<uint4>::kBytes);
    return LaunchRowTasks(slots, chunks, [&](const RowTasks& tasks) {
      data.partition.ids.ids.Visit([&]<class Id>(Id* ids) {
        Launch(context, PermuteAllPairs<Id>, WarpTaskGrid(tasks.count + problem_.experts + 1),
               tasks, problem_, ids, math::Divider<unsigned>(problem_.k), data, SinkFor(context));
      });
    });
  }
  partitioner_.Run(context, data.partition);
  VisitUnit(runs, [&]<class Unit>(Unit) {
    const std::int64_t chunks = math::CeilDiv(problem_.row_bytes, ChunkUnits<Unit>::kBytes);
    LaunchRowTasks(problem_.tokens, chunks, [&](const RowTasks& tasks) {
      Launch(context, ScatterRows<Unit>, WarpTaskGrid(tasks.count), tasks, problem_, data);
    });
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
