// A block copies its matrices into shared memory in the order of their addresses, whatever their
// strides. Each team then works on one in its registers, and the block copies the results out.

#include "gpu/linalg/small_matrices.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <limits>

#include "gpu/linalg/small_teams.cuh"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/offset_calculator.h"
#include "gpu/primitives/record.cuh"
#include "math/divider.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::small {
namespace {

using math::small::Tile;

// One wide warp. The two largest tiles for each of its teams take 34 KB.
constexpr int kBlockThreads = 64;

// An operand as runs of neighbours in memory: its lines, or if `is_crosswise` the other way.
struct Port {
  void* data;
  std::int64_t run_stride;
  std::int64_t stride;
  int lines;
  int length;
  Tile tile;
  bool is_crosswise;
};

struct Work {
  Job job;
  Port ports[core::kMaxOperands];
  int inputs;
  int operands;
  int last_sides;
  math::Divider<std::uint64_t> teams_for_each;
  std::uint64_t teams;
  core::Fault::Kind fault;
  FaultSink faults;
  OffsetCalculator<Index64> indexer;
};

// Where a team's matrix is, and how much of it.
template <class Real>
struct alignas(16) Corner {
  Real* first;
  int runs;
  int length;
};

template <Task kTask, class Team>
struct Block {
  using Real = typename Team::Real;
  static constexpr int kOrder = Team::kOrder;
  static constexpr int kWarps = kBlockThreads / Team::kLanes;
  // Lanes that each have a tile must meet different banks too.
  static constexpr int kTileSize = TilesOf<Team>::kSize + (Team::kLanes == 1 ? 1 : 0);
  static constexpr int kTiles = kTask == Task::kCholesky ? 1 : 2;

  __device__ TilesOf<Team> TilesFor(int team) { return {tiles[0][team], tiles[kTiles - 1][team]}; }

  __device__ void Locate(const Work& work) {
    if (threadIdx.x >= kWarps) return;
    const std::uint64_t team = std::uint64_t{blockIdx.x} * kWarps + threadIdx.x;
    const bool exists = team < work.teams;
    const auto offsets = work.indexer(exists ? team : 0);
    const bool is_cut = kTask == Task::kSolve && work.last_sides != 0 &&
                        work.teams_for_each.Divide(team + 1).remainder == 0;
#pragma unroll
    for (int k = 0; k < static_cast<int>(core::kMaxOperands); ++k) {
      const Port& port = work.ports[k];
      const int lines = exists ? port.lines : 0;
      const int length = k > 0 && is_cut ? +work.last_sides : +port.length;
      corners[k][threadIdx.x] = {static_cast<Real*>(port.data) + offsets[k],
                                 Select(port.is_crosswise, length, lines),
                                 Select(port.is_crosswise, lines, length)};
    }
  }

  // Calls `move(in_tile, corner, offset, is_inside)` for this thread's share of an operand's tiles.
  template <class Move>
  __device__ void ForElements(const Port& port, int k, const Move& move) {
    constexpr int kRuns = std::min(kBlockThreads / kOrder, kOrder);
    constexpr int kTogether = kBlockThreads / (kRuns * kOrder);
    constexpr int kPitch = TilesOf<Team>::kPitch;
    const int thread = static_cast<int>(threadIdx.x);
    const int i = thread % kOrder;
    const int first_run = thread / kOrder % kRuns;
    const int run_pitch = port.is_crosswise ? 1 : kPitch;
    Real* const start = TilesFor(0).Start(port.tile) + i * (kPitch + 1 - run_pitch);
#pragma unroll 4
    for (int step = 0; step < kWarps / kTogether; ++step) {
      const int team = step * kTogether + thread / (kRuns * kOrder);
      const Corner<Real> corner = corners[k][team];
      const int runs = i < corner.length ? corner.runs : 0;
      std::int64_t offset = i * port.stride + first_run * port.run_stride;
#pragma unroll
      for (int pass = 0; pass < kOrder / kRuns; ++pass, offset += kRuns * port.run_stride) {
        const int run = first_run + pass * kRuns;
        move(start, team * kTileSize + run * run_pitch, corner.first, offset, run < runs);
      }
    }
  }

  __device__ void Load(const Port& port, int k) {
    ForElements(port, k, [](Real* tile, int place, Real* data, std::int64_t offset, bool is_in) {
      if (is_in) {
        CopyAsync(tile + place, data + offset);
      } else {
        tile[place] = 0;
      }
    });
  }

  __device__ void Store(const Port& port, int k) {
    ForElements(port, k, [](Real* tile, int place, Real* data, std::int64_t offset, bool is_in) {
      if (is_in) data[offset] = tile[place];
    });
  }

  Corner<Real> corners[core::kMaxOperands][kWarps];
  Real tiles[kTiles][kWarps][kTileSize];
};

template <Task kTask, class Real, int kOrder>
__global__ void __launch_bounds__(kBlockThreads) RunTeams(const TRIOPS_GRID_CONSTANT Work work) {
  using Team = TeamFor<Real, kOrder>;
  __shared__ Block<kTask, Team> block;
  block.Locate(work);
  __syncthreads();
#pragma unroll 1
  for (int k = 0; k < work.inputs; ++k) block.Load(work.ports[k], k);
  WaitForAsyncCopies();
  __syncthreads();

  const Team team;
  const int own = static_cast<int>(threadIdx.x) / Team::kLanes;
  const Job job = work.job;  // Read in so many places, clang would copy all of `work` to memory.
  const Real failure = Run<kTask>(team, job, block.TilesFor(own));
  if (team.Any(failure != 0)) {
    constexpr Real kNone = kOrder + 1;
    const Real first = -team.Largest(-Select(failure == 0, kNone, failure));
    const std::uint64_t place = std::uint64_t{blockIdx.x} * block.kWarps + own;
    if (first != kNone && place < work.teams) {
      Record(work.faults, work.fault, work.teams_for_each.Divide(place).quotient,
             static_cast<int>(first));
    }
  }
  __syncthreads();
#pragma unroll 1
  for (int k = work.inputs; k < work.operands; ++k) block.Store(work.ports[k], k);
}

Port PortOf(const base::SmallBatch::Operand& operand, void* data, DataType dtype) {
  const auto [tile, lines, length, line_stride, stride, start] = operand;
  const bool is_crosswise = length == 1 || (lines > 1 && std::abs(line_stride) < std::abs(stride));
  return {static_cast<char*>(data) + start * static_cast<std::int64_t>(ElementSize(dtype)),
          is_crosswise ? stride : line_stride,
          is_crosswise ? line_stride : stride,
          lines,
          length,
          tile,
          is_crosswise};
}

template <class Real, int kOrder = kSoloOrder>
void LaunchTeams(const core::Context& context, const Work& work, int capacity) {
  if constexpr (kOrder < math::small::kLargestOrder) {
    if (capacity > kOrder) return LaunchTeams<Real, 2 * kOrder>(context, work, capacity);
  }
  const auto teams = static_cast<std::int64_t>(work.teams);
  const Grid grid{math::CeilDiv(teams, kBlockThreads / TeamFor<Real, kOrder>::kLanes),
                  kBlockThreads};
  math::small::VisitTask(work.job.task, [&]<Task kTask>(math::small::TaskConstant<kTask>) {
    Launch(context, RunTeams<kTask, Real, kOrder>, grid, work);
  });
}

}  // namespace
}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::small

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

SmallMatrices::SmallMatrices(const base::SmallBatch& batch)
    : capacity_(std::max(small::kSoloOrder,
                         static_cast<int>(std::bit_ceil(static_cast<unsigned>(batch.order()))))),
      batch_(batch.WithSidesOf(capacity_)) {}

void SmallMatrices::Run(const core::Context& context, const base::SmallBatch::Data& data) const {
  small::Work work{.job = batch_.job,
                   .ports = {},
                   .inputs = static_cast<int>(batch_.inputs),
                   .operands = static_cast<int>(batch_.operands.size()),
                   .last_sides = batch_.last_sides,
                   .teams_for_each = math::Divider<std::uint64_t>(batch_.teams_for_each),
                   .teams = static_cast<std::uint64_t>(batch_.teams.count()),
                   .fault = batch_.fault(),
                   .faults = SinkFor(context),
                   .indexer = OffsetCalculator<Index64>(batch_.teams)};
  for (std::size_t k = 0; k < batch_.operands.size(); ++k)
    work.ports[k] = small::PortOf(batch_.operands[k], data[k], batch_.dtype);
  if (batch_.dtype == DataType::kFloat32) {
    small::LaunchTeams<float>(context, work, capacity_);
  } else {
    small::LaunchTeams<double>(context, work, capacity_);
  }
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
