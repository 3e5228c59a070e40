// One round of the one-sided Jacobi method of ops/linalg/jacobi.h, for strongly graded matrices. A
// block takes a pair of columns, and its threads share the rows: they reduce the pair's dot
// products in shared memory, and then rotate their own rows. Blocks of a converged matrix return at
// once.

#include <array>
#include <cstdint>

#include "gpu/linalg/grids.cuh"
#include "gpu/linalg/kernels.h"
#include "gpu/linalg/tuning.h"
#include "gpu/primitives/launch.cuh"
#include "ops/linalg/jacobi.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

__global__ void __launch_bounds__(kThreads)
    JacobiRound(const TRIOPS_GRID_CONSTANT base::Task task, const int sweep, const int round,
                int* last_sweeps) {
  constexpr int kMaxSums = 4;
  __shared__ double partials[kThreads + 1][kMaxSums];
  double* const totals = partials[kThreads];
  const auto lane = static_cast<int>(threadIdx.x);
  const auto lanes = static_cast<int>(blockDim.x);
  // Thread k combines element k of all threads, in a fixed order.
  const auto reduce = [&](auto values, const auto& combine) {
    constexpr int kCount = std::tuple_size_v<decltype(values)>;
    static_assert(kCount <= kMaxSums);
    for (int k = 0; k < kCount; ++k) partials[lane][k] = values[k];
    __syncthreads();
    if (lane < kCount) {
      double total = partials[0][lane];
      for (int other = 1; other < lanes; ++other) total = combine(total, partials[other][lane]);
      totals[lane] = total;
    }
    __syncthreads();
    for (int k = 0; k < kCount; ++k) values[k] = totals[k];
    return values;
  };
  const int pairs = task.a.columns / 2;
  for (std::int64_t i = blockIdx.x; i < task.count * pairs; i += gridDim.x) {
    const std::int64_t matrix = i / pairs;
    if (last_sweeps[matrix] < sweep) continue;
    const base::JacobiPair pair(task, matrix, round, static_cast<int>(i % pairs), lane, lanes,
                                reduce);
    if (pair.Update() && lane == 0) atomicExch(last_sweeps + matrix, sweep + 1);
  }
}

}  // namespace

void RunJacobiSweep(const core::Context& context, const base::Task& task, int sweep,
                    int* last_sweeps) {
  const Grid grid = BlockGrid(task.count * (task.a.columns / 2),
                              task.a.rows / linalg_tuning::kRowsPerLane + 1, kThreads);
  for (int round = 0; round < task.a.columns; ++round)
    Launch(context, JacobiRound, grid, task, sweep, round, last_sweeps);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
