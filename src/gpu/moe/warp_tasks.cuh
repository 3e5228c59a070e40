#pragma once

// Most kernels of the moe family give each warp one task, and have no barrier.

#include <algorithm>
#include <cstdint>

#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/record.cuh"
#include "gpu/primitives/warp.cuh"
#include "ops/moe/problems.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

inline constexpr unsigned kTaskWarps = kStreamingThreads / kLogicalWarp;

inline Grid WarpTaskGrid(std::int64_t tasks, std::size_t shared_bytes = 0) {
  return WithPdl({math::CeilDiv(tasks, kTaskWarps), kStreamingThreads, shared_bytes});
}

// The shuffle tells the compiler that all lanes have the same task. It then leaves out the check
// for divergence before each later shuffle, and a second copy of the code.
__device__ inline unsigned WarpTask() {
  return blockIdx.x * kTaskWarps + Shuffle(WarpId(), FirstPhysicalLane());
}

// The tasks of one launch: `per_row` for each of some consecutive rows.
struct RowTasks {
  struct Task {
    std::int64_t row;
    std::int64_t part;
  };

  __device__ Task operator[](unsigned task) const {
    const auto [row, part] = per_row.Divide(task);
    return {first_row + row, part};
  }

  std::int64_t first_row;
  unsigned count;
  math::Divider<unsigned> per_row;
};

// Calls `launch(tasks)` until all `rows` are done, with as many as a grid holds, or `max_rows`.
// An empty row has one task too.
template <class Launcher>
void LaunchRowTasks(std::int64_t rows, std::int64_t per_row, const Launcher& launch,
                    std::int64_t max_rows = INT32_MAX) {
  constexpr std::int64_t kMaxTasks = kMaxThreads / kStreamingThreads * kTaskWarps;
  // More than `kMaxTasks` for one row are refused by `Launch`.
  per_row = std::clamp<std::int64_t>(per_row, 1, kMaxTasks + 1);
  const std::int64_t step = std::clamp<std::int64_t>(kMaxTasks / per_row, 1, max_rows);
  for (std::int64_t first = 0; first < rows; first += step) {
    const auto count = static_cast<unsigned>(std::min(step, rows - first) * per_row);
    launch(RowTasks{first, count, math::Divider<unsigned>(per_row)});
  }
}

__device__ inline void ReportIfBad(const FaultSink& faults, const base::SlotIds& ids,
                                   std::int64_t id) {
  if (ids.IsBad(id)) [[unlikely]]
    RecordFault(faults, core::Fault::Kind::kIndexOutOfRange, id, ids.limit);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
