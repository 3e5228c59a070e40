#pragma once

// One block's work on one task. Shared memory holds the task's queries, and a ring of stages
// through which tiles of keys and of values pass in turns, copied asynchronously from their pages.
// Rows that are beyond the task, or on a page that does not exist, become zeros without being read.

#include <cstdint>

#include "gpu/attention/partial_result.cuh"
#include "gpu/attention/tuning.h"
#include "gpu/attention/warp_attention.cuh"
#include "gpu/primitives/matrix.cuh"
#include "gpu/primitives/units.cuh"
#include "ops/attention/partition.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::attention {

using base::attention::Normalizer;
using base::attention::Partition;
using base::attention::RowPlace;
using base::attention::Task;

struct Arguments : base::attention::Problem {
  base::attention::Partials partials;
  std::int64_t max_tasks;  // For each key head.
  // Whether the heads of each are contiguous, aligned and whole packs.
  bool is_query_packed, are_caches_packed, is_out_packed;
};

template <class T, int kWidth, bool kIsSplit>
class BlockAttention {
  static constexpr Tiling kTiling{sizeof(T), kWidth, kIsSplit, MatrixUnit::kIsNative};
  static constexpr int kPitch = kTiling.pitch / sizeof(T);
  static constexpr int kTileKeys = kTiling.keys;
  static constexpr int kKeyWarps = kTiling.key_warps;
  static constexpr int kWarpKeys = kTileKeys / kKeyWarps;
  static constexpr int kWarpRows = kTiling.warp_rows();
  static constexpr int kBusyWarps = kTiling.row_warps * kKeyWarps;
  static constexpr int kStages = kTiling.stages;
  static constexpr int kPack = kPackBytes / sizeof(T);
  using Warp = WarpAttention<T, kWidth, kPitch, kTiling.fragments, kWarpKeys>;

 public:
  static constexpr int kRows = kTiling.rows();

  __device__ BlockAttention(const Arguments& arguments, const Task& task, int key_head)
      : arguments_(arguments), task_(task), key_head_(key_head) {}

  __device__ void Run() {
    // Step 2t of the pipeline is the keys of tile t, and the next step its values.
    CopyQueries();
#pragma unroll 1
    for (int step = 0; step < kStages - 1; ++step)
      CopyStep(task_.first_key + step / 2 * kTileKeys, step % 2, step);

    Warp warp(arguments_.head_size, arguments_.log2_scale);
    const bool is_busy = kBusyWarps == kWarps || WarpId() < kBusyWarps;
    // Every row sees the keys between these two.
    const int first_common = arguments_.FirstKey(PositionOf(task_.rows - 1));
    const int last_common = PositionOf(0);
    for (int key = task_.first_key; key < task_.end_key; key += kTileKeys) {
      const T* const keys = NextStep<base::attention::kKeys>(key);
      if (is_busy) {
        warp.Score(queries() + first_row() * kPitch, keys + first_key() * kPitch);
        if (key < first_common || key + kTileKeys - 1 > last_common) {
          warp.Mask([&](int row) { return PositionOf(first_row() + row) - key - first_key(); },
                    arguments_.window);
        }
        warp.UpdateSoftmax();
      }
      const T* const values = NextStep<base::attention::kValues>(key);
      if (is_busy) warp.AddValues(values + first_key() * kPitch);
    }

    if constexpr (kIsSplit) {
      MergeWarps(warp, is_busy);
    } else if (is_busy) {
      WriteRows(warp);
    }
  }

 private:
  __device__ static T* queries() { return static_cast<T*>(DynamicSharedMemory()); }
  __device__ static T* stage(int index) { return queries() + (kRows + index * kTileKeys) * kPitch; }
  // The warp's own rows of the task, and its own keys of a tile, start here.
  __device__ static int first_row() {
    return kIsSplit ? 0 : static_cast<int>(WarpId()) * kWarpRows;
  }
  __device__ static int first_key() {
    return kIsSplit ? static_cast<int>(WarpId()) * kWarpKeys : 0;
  }

  __device__ int PositionOf(int row) const {
    return Partition::PositionOf(arguments_, task_.sequence, task_.first_row + row);
  }
  __device__ RowPlace PlaceOf(int row) const {
    return RowPlace::Of(arguments_, key_head_, task_.first_row + row);
  }

  // Copies `kCount` rows to shared memory, a quarter by each warp. One lane finds the address of
  // each, `locate(row)`, which is null for a row of zeros. Eight lanes then copy 128 bytes
  // together.
  template <int kCount, class Locate>
  __device__ void CopyRows(T* tile, const Locate& locate, bool is_packed,
                           std::int64_t stride) const {
    constexpr int kShare = kCount / kWarps;
    constexpr int kLanesPerRow = 8;
    const int lane = static_cast<int>(LaneId()), first = static_cast<int>(WarpId()) * kShare;
    const auto own = reinterpret_cast<std::uint64_t>(locate(first + lane % kShare));
    const auto source_of = [&](int row) {
      return reinterpret_cast<const T*>(Shuffle(own, FirstPhysicalLane() + row));
    };
    if (is_packed) {
#pragma unroll
      for (int r = 0; r < kShare; r += kLogicalWarp / kLanesPerRow) {
        const int row = r + lane / kLanesPerRow;
        const T* const from = source_of(row);
#pragma unroll
        for (int c = 0; c < kWidth; c += kLanesPerRow * kPack) {
          const int column = c + lane % kLanesPerRow * kPack;
          const bool is_wanted = from != nullptr && column < arguments_.head_size;
          CopyAsyncOrZero(tile + (first + row) * kPitch + column, Advance(from, column), is_wanted);
        }
      }
      return;
    }
#pragma unroll 1
    for (int row = 0; row < kShare; ++row) {
      const T* const from = source_of(row);
#pragma unroll
      for (int c = 0; c < kWidth; c += kLogicalWarp) {
        const bool is_wanted = from != nullptr && c + lane < arguments_.head_size;
        tile[(first + row) * kPitch + c + lane] = is_wanted ? from[(c + lane) * stride] : T{};
      }
    }
  }

  // `pointer + count`, which for a null pointer would be undefined.
  __device__ static const void* Advance(const T* pointer, int count) {
    return reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(pointer) +
                                         count * sizeof(T));
  }

  __device__ void CopyQueries() const {
    const auto& strides = arguments_.query_strides;
    const auto locate = [&](int row) -> const T* {
      if (row >= task_.rows) return nullptr;
      return static_cast<const T*>(arguments_.query) + PlaceOf(row).In(strides, task_.sequence);
    };
    CopyRows<kRows>(queries(), locate, arguments_.is_query_packed, strides.element);
  }

  // Starts to copy the keys or the values from `key` on, as one group, which may be empty.
  __device__ void CopyStep(int key, int side, int to_stage) const {
    const auto& strides = arguments_.cache_strides[side];
    const auto locate = [&](int row) -> const T* {
      if (key + row >= task_.end_key) return nullptr;
      const auto [entry, place] = arguments_.by_page_size.Divide(key + row);
      const std::int64_t page = arguments_.Page(task_.sequence.index, entry);
      if (!arguments_.IsPage(page)) return nullptr;
      return static_cast<const T*>(arguments_.caches[side]) + strides.At(page, place, key_head_);
    };
    if (key < task_.end_key)
      CopyRows<kTileKeys>(stage(to_stage), locate, arguments_.are_caches_packed, strides.element);
    CommitCopies();
  }

  // Waits for a side of the tile at `key`, and refills the stage that all warps have just left.
  template <int kSide>
  __device__ const T* NextStep(int key) {
    constexpr int kAhead = kSide + kStages - 1;
    WaitForCopies<kStages - 2>();
    __syncthreads();
    CopyStep(key + kAhead / 2 * kTileKeys, kAhead % 2, stage_);
    stage_ = stage_ + 1 < kStages ? stage_ + 1 : 0;
    return stage(stage_);
  }

  // A warp's results replace its queries, and leave shared memory in whole rows.
  __device__ void WriteRows(Warp& warp) const {
    T* const rows = queries() + first_row() * kPitch;
    warp.ForEachResult([&](int row, Normalizer normalizer) {
      return [to = rows + row * kPitch, inverse = 1 / normalizer.sum](int column, float x,
                                                                      float y) {
        if constexpr (math::Half<T>) {
          *reinterpret_cast<std::uint32_t*>(to + column) = PackHalves<T>(x * inverse, y * inverse);
        } else {
          to[column] = x * inverse;
          to[column + 1] = y * inverse;
        }
      };
    });
    SyncWarp();
    const auto& strides = arguments_.out_strides;
#pragma unroll 2
    for (int i = static_cast<int>(LaneId()) * kPack; i < kWarpRows * kWidth;
         i += kLogicalWarp * kPack) {
      const int row = i / kWidth, column = i % kWidth;
      if (first_row() + row >= task_.rows || column >= arguments_.head_size) continue;
      const T* const from = rows + row * kPitch + column;
      T* const to = static_cast<T*>(arguments_.out) + column * strides.element +
                    PlaceOf(first_row() + row).In(strides, task_.sequence);
      if (arguments_.is_out_packed) {
        StoreUnit(reinterpret_cast<uint4*>(to), *reinterpret_cast<const uint4*>(from));
        continue;
      }
#pragma unroll 1
      for (int e = 0; e < kPack && column + e < arguments_.head_size; ++e)
        to[e * strides.element] = from[e];
    }
  }

  // The warps have the same rows for different keys. They pass their results through the stages,
  // each row's sums followed by its normalizer.
  __device__ void MergeWarps(Warp& warp, bool is_busy) const {
    constexpr int kColumns = PartialResult::kColumns;
    constexpr int kRowFloats = kWidth + kColumns;
    static_assert(kKeyWarps * kRows * kRowFloats * sizeof(float) <=
                  kStages * kTileKeys * kPitch * sizeof(T));
    const auto row_of = [](int warp_id, int row) {
      return reinterpret_cast<float*>(stage(0)) + (warp_id * kRows + row) * kRowFloats;
    };
    const auto normalizer_of = [](float* row) {
      return reinterpret_cast<Normalizer*>(row + kWidth);
    };
    __syncthreads();
    if (is_busy) {
      warp.ForEachResult([&](int row, Normalizer normalizer) {
        float* const to = row_of(static_cast<int>(WarpId()), row);
        if (FragmentColumn() == 0) *normalizer_of(to) = normalizer;
        return [to, is_wanted = row < task_.rows](int column, float x, float y) {
          if (is_wanted)
            *reinterpret_cast<Pack<float, 2>*>(to + column) =
                Pack<float, 2>::From([&](int i) { return i == 0 ? x : y; });
        };
      });
    }
    __syncthreads();

    const auto& partials = arguments_.partials;
#pragma unroll 1
    for (int i = static_cast<int>(threadIdx.x) * kColumns; i < task_.rows * kWidth;
         i += kBlockThreads * kColumns) {
      const int row = i / kWidth, column = i % kWidth;
      if (column >= arguments_.head_size) continue;
      const auto part = [&](int w) {
        return PartialResult::Load(normalizer_of(row_of(w, row)), row_of(w, row) + column);
      };
      PartialResult result = part(0);
#pragma unroll
      for (int w = 1; w < kKeyWarps; ++w) result.Merge(part(w), arguments_.log2_scale);
      if (task_.splits == 1) {
        result.Finish<T>(arguments_, task_.sequence, PlaceOf(row), column);
        continue;
      }
      const std::int64_t index =
          partials.IndexOf(task_.sequence, PlaceOf(row), task_.splits) + task_.split;
      if (column == 0) partials.normalizers[index] = result.normalizer;
      result.sums.Store(partials.rows + index * partials.row_length + column);
    }
  }

  const Arguments& arguments_;
  Task task_;
  int key_head_;
  int stage_ = kStages - 1;  // That of the latest step.
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::attention
