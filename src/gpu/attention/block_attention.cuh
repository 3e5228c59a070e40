#pragma once

// One block's work on one task. Shared memory holds the task's queries, and a ring of stages
// through which tiles of keys and of values pass in turns, copied asynchronously from their pages.
// Step 2t of that pipeline is the keys of tile t, and the next step its values.

#include <array>
#include <cstdint>

#include "gpu/attention/non_finite.cuh"
#include "gpu/attention/partial_result.cuh"
#include "gpu/attention/row_copies.cuh"
#include "gpu/attention/tuning.h"
#include "gpu/attention/warp_attention.cuh"
#include "gpu/primitives/matrix.cuh"
#include "ops/attention/partition.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::attention {

using base::attention::HidesKeys;
using base::attention::Normalizer;
using base::attention::Partition;
using base::attention::RowPlace;
using base::attention::Task;

struct Arguments : base::attention::Problem {
  base::attention::Partials partials;
  math::Divider<std::uint32_t> by_key_heads;
  // All of these are for each key head. The first blocks take the prompts' tasks.
  unsigned prompt_blocks, split_blocks;
  std::array<std::int64_t, 2> max_prompt_tasks;  // With the portable tiling, and the native one.
  std::int64_t max_split_tasks;
  int split_shift;  // See `TaskSize`.
  // Whether the heads of each are contiguous, aligned and whole packs.
  bool is_query_packed, are_caches_packed, is_out_packed;
};

// The start of a block's shared memory. The task is here to spare registers: the compiler cannot
// keep what it derives from the task across a barrier.
struct alignas(kPackBytes) BlockState {
  __device__ static BlockState& Get() { return *static_cast<BlockState*>(DynamicSharedMemory()); }

  // Of a row in the query or in the result.
  template <class T>
  __device__ RowAddress AddressOf(const Arguments& arguments, int row, const void* data,
                                  const base::attention::HeadStrides& strides) const {
    if (row >= task.rows) return 0;
    const RowPlace place = RowPlace::Of(arguments, key_head, task.first_row + row);
    return reinterpret_cast<RowAddress>(static_cast<const T*>(data) +
                                        place.In(strides, task.sequence));
  }

  // Finds the task's queries and its first two chunks of keys, and starts to fetch the third.
  template <class T>
  __device__ PendingKey LocateRows(const Arguments& arguments) {
    const PendingKey first(arguments, task, 0), second(arguments, task, 1),
        third(arguments, task, 2);
    addresses.queries[threadIdx.x] = AddressOf<T>(arguments, static_cast<int>(threadIdx.x),
                                                  arguments.query, arguments.query_strides);
    first.Publish<T>(arguments, task, 0, key_head, addresses);
    second.Publish<T>(arguments, task, 1, key_head, addresses);
    return third;
  }

  RowAddresses addresses;
  Normalizer passed[kWarps][kPassedRows];  // From the warps of a split to its merge.
  Task task;
  int key_head;
  bool finds_non_finite[kWarps];
};
static_assert(sizeof(BlockState) <= kStateBytes);

template <class T, int kWidth, bool kIsSplit>
class BlockAttention {
  static constexpr Tiling kTiling{sizeof(T), kWidth, kIsSplit, MatrixUnit::kIsNative};

  static constexpr int kTileKeys = kTiling.keys;
  static constexpr int kKeyWarps = kTiling.key_warps;
  static constexpr int kWarpKeys = kTileKeys / kKeyWarps;
  static constexpr int kWarpRows = kTiling.warp_rows();
  static constexpr int kBusyWarps = kTiling.row_warps * kKeyWarps;
  static constexpr int kStages = kTiling.stages;

  using Warp = WarpAttention<T, kWidth, kTiling.fragments, kWarpKeys>;

 public:
  static constexpr int kRows = kTiling.rows();
  static_assert(kRows <= kMaxRows && kMaxRows == kBlockThreads);

  __device__ BlockAttention(const Arguments& arguments, PendingKey pending)
      : arguments_(arguments), pending_(pending) {}

  __device__ void Run() {
    StartPipeline();
    if constexpr (kIsSplit) {
      for (int key = task_.first_key, split = task_.first_split; key < task_.end_key; ++split) {
        Warp warp(arguments_.head_size, arguments_.log2_scale);
        for (const int end = key + std::min(+task_.split_keys, task_.end_key - key); key < end;
             key += kTileKeys)
          AddTile(warp, key);
        FinishSplit(warp, split);
      }
    } else {
      Warp warp(arguments_.head_size, arguments_.log2_scale);
      for (int key = task_.first_key; key < task_.end_key; key += kTileKeys) AddTile(warp, key);
      if (is_busy()) WriteRows(warp);
    }
  }

 private:
  __device__ static bool is_busy() { return kBusyWarps == kWarps || WarpId() < kBusyWarps; }
  __device__ static RowAddresses& addresses() { return BlockState::Get().addresses; }
  __device__ static T* queries() {
    return static_cast<T*>(DynamicSharedMemory()) + kStateBytes / sizeof(T);
  }
  __device__ static T* stage(int index) { return queries() + (kRows + index * kTileKeys) * kWidth; }
  // The warp's own rows of the task, and its own keys of a tile, start here.
  __device__ static int first_row() {
    return kIsSplit ? 0 : static_cast<int>(WarpId()) * kWarpRows;
  }
  __device__ static int first_key() {
    return kIsSplit ? static_cast<int>(WarpId()) * kWarpKeys : 0;
  }

  // For each of the warp's rows, the last key that it sees, counted from the warp's first key in
  // the tile at `key`.
  __device__ auto LastKeys(int key) const {
    return [this, key](int row) {
      return Partition::PositionOf(arguments_, task_.sequence,
                                   task_.first_row + first_row() + row) -
             key - first_key();
    };
  }
  __device__ RowPlace PlaceOf(int row) const {
    return RowPlace::Of(arguments_, key_head_, task_.first_row + row);
  }

  // Copies the queries, and fills all stages but one.
  __device__ void StartPipeline() const {
    CopyRows<kRows, kWidth>(
        queries(), addresses().queries,
        {arguments_.head_size, arguments_.query_strides.element, arguments_.is_query_packed});
#pragma unroll 1
    for (int step = 0; step < kStages - 1; ++step) CopyStep(step / 2 * kTileKeys, step % 2, step);
  }

  // Starts to copy the keys or the values from the task's key number `offset` on, as one group,
  // which may be empty.
  __device__ void CopyStep(int offset, int side, int to_stage) const {
    if (task_.first_key + offset < task_.end_key) {
      CopyRows<kTileKeys, kWidth>(
          stage(to_stage),
          addresses().cached[side] + static_cast<unsigned>(offset) % (2 * kChunkKeys),
          {arguments_.head_size, arguments_.cache_strides[side].element,
           arguments_.are_caches_packed});
    }
    CommitCopies();
  }

  // Waits for a side of the tile at `key`, and refills the stage that all warps have just left.
  // Once the copies of values enter a chunk, the next chunk takes the addresses' other half.
  template <int kSide>
  __device__ T* NextStep(int key) {
    constexpr int kAhead = kSide + kStages - 1;
    static_assert((kStages - 1) / 2 * kTileKeys <= kChunkKeys,
                  "No chunk may be due before the loop.");
    const int offset = key - task_.first_key + kAhead / 2 * kTileKeys;
    WaitForCopies<kStages - 2>();
    __syncthreads();
    if (kAhead % 2 == base::attention::kValues && offset % kChunkKeys == 0 && offset > 0 &&
        task_.first_key + offset + kChunkKeys < task_.end_key) {
      const int chunk = offset / kChunkKeys + 1;
      pending_.Publish<T>(arguments_, task_, chunk, key_head_, addresses());
      pending_ = {arguments_, task_, chunk + 1};
    }
    CopyStep(offset, kAhead % 2, stage_);
    stage_ = stage_ + 1 < kStages ? stage_ + 1 : 0;
    return stage(stage_);
  }

  __device__ void AddTile(Warp& warp, int key) {
    const T* const keys = NextStep<base::attention::kKeys>(key);
    const bool hides_keys = HidesKeys(arguments_, task_, key, key + kTileKeys);
    if (is_busy()) {
      warp.Score(queries() + first_row() * kWidth, keys + first_key() * kWidth);
      if (hides_keys) warp.Mask(LastKeys(key), arguments_.window);
      warp.UpdateSoftmax(task_.sequence.weight_shift());
    }
    T* const values = NextStep<base::attention::kValues>(key);
    // A lone query sees all keys but those beyond the task, whose values are zeros.
    if (hides_keys && (!kIsSplit || task_.sequence.queries > 1)) [[unlikely]]
      SetNonFiniteValuesApart(warp, values, key);
    if (is_busy()) warp.AddValues(values + first_key() * kWidth);
  }

  // See `HidesKeys`.
  __device__ void SetNonFiniteValuesApart(Warp& warp, T* values, int key) const {
    if (!HasNonFinite<kTileKeys * kWidth>(values, BlockState::Get().finds_non_finite)) return;
    if (is_busy())
      warp.AddNonFiniteValues(values + first_key() * kWidth, LastKeys(key), arguments_.window);
    __syncthreads();
    ZeroNonFinite<kTileKeys * kWidth>(values);
    __syncthreads();
  }

  __device__ static void StorePair(float* to, float x, float y) {
    *reinterpret_cast<Pack<float, 2>*>(to) =
        Pack<float, 2>::From([&](int i) { return i == 0 ? x : y; });
  }
  template <math::Half Half>
  __device__ static void StorePair(Half* to, float x, float y) {
    *reinterpret_cast<std::uint32_t*>(to) = PackHalves<Half>(x, y);
  }

  // A warp's results replace its queries, and leave shared memory in whole rows.
  __device__ void WriteRows(Warp& warp) const {
    T* const rows = queries() + first_row() * kWidth;
    SyncWarp();
#pragma unroll
    for (int r = 0; r < Warp::kRows; ++r) {
      const float inverse = 1 / warp.NormalizerOf(r).sum;
      warp.ForEachPair(r, [&](int column, float x, float y) {
        StorePair(rows + Swizzle<T, kWidth>::At(Warp::RowOf(r), column), x * inverse, y * inverse);
      });
    }
    RowAddress* const to = addresses().queries + first_row();
    if (const int row = first_row() + static_cast<int>(LaneId()); LaneId() < kWarpRows)
      to[LaneId()] =
          BlockState::Get().AddressOf<T>(arguments_, row, arguments_.out, arguments_.out_strides);
    SyncWarp();
    StoreRows<kWarpRows, kWidth>(
        to, rows, {arguments_.head_size, arguments_.out_strides.element, arguments_.is_out_packed});
  }

  // The warps have the same rows for different keys. They pass their sums, eight rows at a time,
  // through the stage that they have just used, while the copies for the next split go on.
  __device__ float* PassedSums(int warp_id, int row) const {
    static_assert(kKeyWarps * kPassedRows * sizeof(float) <= kTileKeys * sizeof(T));
    return reinterpret_cast<float*>(stage(stage_)) + (warp_id * kPassedRows + row) * kWidth;
  }

  __device__ __forceinline__ void Pass(Warp& warp, int r) const {
    const Normalizer normalizer = warp.NormalizerOf(r);
    if (Warp::RowOf(r) >= task_.rows) return;
    if (FragmentColumn() == 0) BlockState::Get().passed[WarpId()][Warp::RowOf(0)] = normalizer;
    float* const to = PassedSums(static_cast<int>(WarpId()), Warp::RowOf(0));
    warp.ForEachPair(r, [&](int column, float x, float y) { StorePair(to + column, x, y); });
  }

  __device__ void FinishSplit(Warp& warp, int split) const {
#pragma unroll
    for (int r = 0; r < Warp::kRows; ++r) {
      const int first = r * kPassedRows;
      if (first >= task_.rows) return;
      __syncthreads();
      if (is_busy()) Pass(warp, r);
      __syncthreads();
      const int count = std::min(+kPassedRows, task_.rows - first) * kWidth;
#pragma unroll 1
      for (int i = static_cast<int>(threadIdx.x) * PartialResult::kColumns; i < count;
           i += kBlockThreads * PartialResult::kColumns) {
        if (i % kWidth < arguments_.head_size) MergeWarps(first + i / kWidth, i % kWidth, split);
      }
    }
  }

  __device__ void MergeWarps(int row, int column, int split) const {
    const auto part = [&](int warp_id) {
      return PartialResult::Load(&BlockState::Get().passed[warp_id][row % kPassedRows],
                                 PassedSums(warp_id, row % kPassedRows) + column);
    };
    PartialResult result = part(0);
#pragma unroll
    for (int w = 1; w < kKeyWarps; ++w) result.Merge(part(w), arguments_.log2_scale);
    if (task_.splits == 1)
      return result.Finish<T>(arguments_, task_.sequence, PlaceOf(row), column);
    const auto& partials = arguments_.partials;
    const std::int64_t index = partials.IndexOf(task_.sequence, PlaceOf(row), task_.splits) + split;
    if (column == 0) partials.normalizers[index] = result.normalizer;
    result.sums.Store(partials.rows + index * partials.row_length + column);
  }

  const Arguments& arguments_;
  const Task& task_ = BlockState::Get().task;
  const int& key_head_ = BlockState::Get().key_head;
  PendingKey pending_;       // Of the first chunk whose addresses are not yet in shared memory.
  int stage_ = kStages - 1;  // That of the latest step.
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::attention
