// Batched LU, Cholesky, Householder QR and one-sided Jacobi for matrices up to 32 × 32, in one
// launch. A thread group owns a matrix: one thread up to order 4, and otherwise 8, 16 or 32 lanes.
// A block finds the addresses of its matrices, and copies them into zero-padded tiles in shared
// memory, coalesced whatever their strides. Each group then runs the algorithm of math/small in its
// registers, and the block copies the results out.

#include "gpu/linalg/small_matrices.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <limits>

#include "gpu/linalg/small_groups.cuh"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/offset_calculator.h"
#include "gpu/primitives/record.cuh"
#include "math/divider.h"
#include "ops/linalg/task.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::small {
namespace {

using math::small::Tile;

// One warp of an AMD GPU. The tiles of its groups take up to 34 KB of shared memory.
constexpr int kBlockThreads = 64;

// An operand in global memory, as runs along its smaller stride. Those are the lines of its tile,
// or if `is_transposed` they cross them.
struct GlobalOperand {
  void* data;
  std::int64_t run_stride;
  std::int64_t stride;
  int lines;
  int length;
  Tile tile;
  bool is_transposed;
};

struct Arguments {
  Job job;
  GlobalOperand operands[core::kMaxOperands];
  int num_inputs;
  int num_operands;
  int last_num_rhs;
  math::Divider<std::uint64_t> groups_per_matrix;
  std::uint64_t groups;
  core::Fault::Kind fault;
  FaultSink faults;
  OffsetCalculator<Index64> offset_calculator;
};

// The address and the extents of one group's matrix.
template <class Real>
struct alignas(16) MatrixRef {
  Real* first;
  int runs;
  int length;
};

template <Algorithm kAlgorithm, class Group>
struct SharedStorage {
  using Real = typename Group::Real;
  static constexpr int kOrder = Group::kOrder;
  static constexpr int kGroups = kBlockThreads / Group::kLanes;
  // If each thread has its own tile, an odd size avoids bank conflicts between them.
  static constexpr int kTileSize = TilesOf<Group>::kSize + (Group::kLanes == 1 ? 1 : 0);
  static constexpr int kTiles = kAlgorithm == Algorithm::kCholesky ? 1 : 2;

  __device__ TilesOf<Group> TilesFor(int group) {
    return {tiles[0][group], tiles[kTiles - 1][group]};
  }

  __device__ void Locate(const Arguments& args) {
    if (threadIdx.x >= kGroups) return;
    const std::uint64_t group = std::uint64_t{blockIdx.x} * kGroups + threadIdx.x;
    const bool exists = group < args.groups;
    const auto offsets = args.offset_calculator(exists ? group : 0);
    const bool is_last_group = kAlgorithm == Algorithm::kSolve && args.last_num_rhs != 0 &&
                               args.groups_per_matrix.Divide(group + 1).remainder == 0;
#pragma unroll
    for (int k = 0; k < static_cast<int>(core::kMaxOperands); ++k) {
      const GlobalOperand& operand = args.operands[k];
      const int lines = exists ? operand.lines : 0;
      const int length = k > 0 && is_last_group ? +args.last_num_rhs : +operand.length;
      matrices[k][threadIdx.x] = {static_cast<Real*>(operand.data) + offsets[k],
                                  Select(operand.is_transposed, length, lines),
                                  Select(operand.is_transposed, lines, length)};
    }
  }

  // Calls `move(tile, index, data, offset, is_inside)` for this thread's share of an operand's
  // tiles. Consecutive threads go along a run, so their accesses coalesce.
  template <class Move>
  __device__ void ForElements(const GlobalOperand& operand, int k, const Move& move) {
    constexpr int kRuns = std::min(kBlockThreads / kOrder, kOrder);
    constexpr int kTogether = kBlockThreads / (kRuns * kOrder);
    constexpr int kPitch = TilesOf<Group>::kPitch;
    const int thread = static_cast<int>(threadIdx.x);
    const int i = thread % kOrder;
    const int first_run = thread / kOrder % kRuns;
    const int run_pitch = operand.is_transposed ? 1 : kPitch;
    Real* const start = TilesFor(0).Start(operand.tile) + i * (kPitch + 1 - run_pitch);
#pragma unroll 4
    for (int step = 0; step < kGroups / kTogether; ++step) {
      const int group = step * kTogether + thread / (kRuns * kOrder);
      const MatrixRef<Real> matrix = matrices[k][group];
      const int runs = i < matrix.length ? matrix.runs : 0;
      std::int64_t offset = i * operand.stride + first_run * operand.run_stride;
#pragma unroll
      for (int pass = 0; pass < kOrder / kRuns; ++pass, offset += kRuns * operand.run_stride) {
        const int run = first_run + pass * kRuns;
        move(start, group * kTileSize + run * run_pitch, matrix.first, offset, run < runs);
      }
    }
  }

  __device__ void Load(const GlobalOperand& operand, int k) {
    ForElements(operand, k, [](Real* tile, int index, Real* data, std::int64_t offset, bool is_in) {
      if (is_in) {
        CopyAsync(tile + index, data + offset);
      } else {
        tile[index] = 0;
      }
    });
  }

  __device__ void Store(const GlobalOperand& operand, int k) {
    ForElements(operand, k, [](Real* tile, int index, Real* data, std::int64_t offset, bool is_in) {
      if (is_in) data[offset] = tile[index];
    });
  }

  MatrixRef<Real> matrices[core::kMaxOperands][kGroups];
  Real tiles[kTiles][kGroups][kTileSize];
};

template <Algorithm kAlgorithm, class Real, int kOrder>
__global__ void __launch_bounds__(kBlockThreads)
    BatchedSmallLinalg(const TRIOPS_GRID_CONSTANT Arguments args) {
  using Group = GroupFor<Real, kOrder>;
  __shared__ SharedStorage<kAlgorithm, Group> block;
  block.Locate(args);
  __syncthreads();
#pragma unroll 1
  for (int k = 0; k < args.num_inputs; ++k) block.Load(args.operands[k], k);
  WaitForAsyncCopies();
  __syncthreads();

  // Compute, and record the first step at which the matrix failed, if any.
  const Group group;
  const int own = static_cast<int>(threadIdx.x) / Group::kLanes;
  const Job job = args.job;  // Without this copy, clang would copy all of `args` to scratch memory.
  const Real failure = Run<kAlgorithm>(group, job, block.TilesFor(own));
  if (group.Any(failure != 0)) {
    constexpr Real kNone = kOrder + 1;
    const Real first = -group.Max(-Select(failure == 0, kNone, failure));
    const std::uint64_t index = std::uint64_t{blockIdx.x} * block.kGroups + own;
    if (first != kNone && index < args.groups) {
      RecordFault(args.faults, args.fault, args.groups_per_matrix.Divide(index).quotient,
                  static_cast<int>(first));
    }
  }
  __syncthreads();
#pragma unroll 1
  for (int k = args.num_inputs; k < args.num_operands; ++k) block.Store(args.operands[k], k);
}

GlobalOperand GlobalOperandOf(const base::SmallBatch::Operand& operand, void* data,
                              DataType dtype) {
  const auto [tile, lines, length, line_stride, stride, start] = operand;
  const bool is_transposed = length == 1 || (lines > 1 && std::abs(line_stride) < std::abs(stride));
  return {static_cast<char*>(data) + start * static_cast<std::int64_t>(ElementSize(dtype)),
          is_transposed ? stride : line_stride,
          is_transposed ? line_stride : stride,
          lines,
          length,
          tile,
          is_transposed};
}

template <class Real, int kOrder = kSingleThreadOrder>
void LaunchForOrder(const core::Context& context, const Arguments& args, int capacity) {
  if constexpr (kOrder < math::small::kMaxOrder) {
    if (capacity > kOrder) return LaunchForOrder<Real, 2 * kOrder>(context, args, capacity);
  }
  const auto groups = static_cast<std::int64_t>(args.groups);
  const Grid grid{math::CeilDiv(groups, kBlockThreads / GroupFor<Real, kOrder>::kLanes),
                  kBlockThreads};
  math::small::VisitAlgorithm(
      args.job.algorithm, [&]<Algorithm kAlgorithm>(math::small::AlgorithmConstant<kAlgorithm>) {
        Launch(context, BatchedSmallLinalg<kAlgorithm, Real, kOrder>, grid, args);
      });
}

}  // namespace
}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::small

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

SmallMatrices::SmallMatrices(const base::SmallBatch& batch)
    : capacity_(std::max(small::kSingleThreadOrder,
                         static_cast<int>(std::bit_ceil(static_cast<unsigned>(batch.order()))))),
      batch_(batch.SplitRhs(capacity_)) {}

void SmallMatrices::Run(const core::Context& context, const base::SmallBatch::Data& data) const {
  small::Arguments args{.job = batch_.job,
                        .operands = {},
                        .num_inputs = static_cast<int>(batch_.inputs),
                        .num_operands = static_cast<int>(batch_.operands.size()),
                        .last_num_rhs = batch_.last_num_rhs,
                        .groups_per_matrix = math::Divider<std::uint64_t>(batch_.groups_per_matrix),
                        .groups = static_cast<std::uint64_t>(batch_.groups.count()),
                        .fault = batch_.fault(),
                        .faults = SinkFor(context),
                        .offset_calculator = OffsetCalculator<Index64>(batch_.groups)};
  for (std::size_t k = 0; k < batch_.operands.size(); ++k)
    args.operands[k] = small::GlobalOperandOf(batch_.operands[k], data[k], batch_.dtype);
  base::VisitReal(batch_.dtype,
                  [&]<class T>(T) { small::LaunchForOrder<T>(context, args, capacity_); });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
