// Which method serves which shape.

#include "gpu/backend.h"
#include "gpu/engines.h"
#include "gpu/sort/algorithms.h"
#include "gpu/sort/staging.h"
#include "ops/sort/lowering.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

// Whether sorting whole rows in a block is the quickest way to their best `k`.
bool SortsForTop(const SortProblem& problem, std::int64_t k) {
  const std::int64_t length = problem.rows.length;
  const std::int64_t capacity = BlockRadixSortCapacity(problem.dtype);
  // A tournament has a fixed cost for each row, and columns must first be transposed for it.
  if (length <= 384) return true;
  if (!IsColumnar(problem)) return length <= capacity && (length <= 768 ? 6 : 2) * k > length;
  return length <= capacity / 2 && (length <= capacity / kMinColumnsPerBlock ? 10 : 2) * k > length;
}

// The workspace of `topk` holds a quarter of its input, beyond 4 MiB.
std::int64_t RowsOfSlab(const SortProblem& problem) {
  constexpr std::int64_t kFixedBytes = (4 << 20) - 4096;
  const std::int64_t length = problem.rows.length;
  std::int64_t rows = problem.rows.count() / 4 +
                      kFixedBytes / length / static_cast<std::int64_t>(ElementSize(problem.dtype));
  while (rows > 1 && !core::Fits32Bits(rows * length)) rows /= 2;
  return rows;
}

SortMethod TopOfRows(const SortProblem& problem, core::Workspace& workspace, std::int64_t k) {
  const std::int64_t length = problem.rows.length;
  // Longer rows are read sooner by a tournament, unless a thread for each fills the GPU.
  constexpr std::int64_t kUsualRowOfFew = 1024;
  const bool has_many_columns = IsColumnar(problem) && 4 * problem.rows.count() >= kBusyThreads;
  if (k <= kMaxTopkWarpK && length <= (has_many_columns ? kMaxTopkWarpLength : kUsualRowOfFew))
    return PlanTopkWarp(problem, k);
  if (length <= kMaxBitonicLength) return PlanBitonicSort(problem, k);
  if (SortsForTop(problem, k)) return PlanBlockRadixSort(problem, k);
  if (k > kMaxHierarchicalK) {
    return WithTransposedInput(problem, workspace, [&](const SortProblem& along) {
      return length <= BlockRadixSortCapacity(problem.dtype) && 2 * k > length
                 ? PlanBlockRadixSort(along, k)
                 : PlanTopkRadix(along, workspace, k);
    });
  }
  // With a block for each, so few columns leave the cache time enough.
  constexpr std::int64_t kFewColumns = 128;
  const MethodPlanner play = [&](const SortProblem& rows) {
    return PlanTopkHierarchical(rows, workspace, k);
  };
  if (!problem.rows.IsAcrossRows(SortProblem::kInput) || problem.rows.count() <= kFewColumns ||
      UsesGroupMax(problem, k))
    return play(problem);
  return InSlabs(problem, RowsOfSlab(problem), [&](const SortProblem& slab) {
    return WithTransposedInput(slab, workspace, play);
  });
}

SortMethod KthOf(const SortProblem& problem, core::Workspace& workspace, std::int64_t rank,
                 NanPolicy nans) {
  if (problem.rows.length <= kMaxBitonicLength) return PlanBitonicKth(problem, {rank, nans});
  return WithTransposedInput(problem, workspace, [&](const SortProblem& along) {
    return PlanKthRadixSelect(along, workspace, {rank, nans});
  });
}

SortMethod ModeOf(const SortProblem& problem, core::Workspace& workspace) {
  if (problem.rows.length <= kMaxBitonicLength) return PlanModeSmemHash(problem);
  return WithTransposedInput(problem, workspace, [&](const SortProblem& along) {
    return along.rows.length <= kMaxModeSmemKeys ? PlanModeSmemHash(along)
                                                 : PlanModeGlobalHash(along, workspace);
  });
}

// Merging costs a search for each tile, and Onesweep a pass for each byte. While the GPU is far
// from full, the searches are nearly free and the passes are not.
bool Merges(const SortProblem& problem) {
  const base::RowLayout& rows = problem.rows;
  const auto has_up_to = [&](std::int64_t tiles) { return rows.length <= tiles * kMaxMergeTile; };
  const std::size_t size = ElementSize(problem.dtype);
  const std::int64_t elements = rows.count() * rows.length;
  if (!core::Fits32Bits(8 * elements)) return false;
  if (2 * elements <= kBusyThreads) return has_up_to(size < 4 ? 4 : 16);
  if (size < 8) return size == 4 && has_up_to(3);
  // Beside staged indices, the tiles would exceed the limit of the workspace.
  return rows.steps[SortProblem::kIndices] == 1 && has_up_to(4);
}

template <auto kChoose>
class Engine {
 public:
  template <class... Attributes>
  Engine(const SortProblem& problem, core::Workspace& workspace, Attributes... attributes)
      : method_(kChoose(problem, workspace, attributes...)) {}

  void Run(const core::Context& context, const Data& data) const { method_(context, data); }

 private:
  SortMethod method_;
};

struct RankingEngines : Engines {
  using Sorter = Engine<SortRows>;
  using TopK = Engine<TopOfRows>;
  using Kth = Engine<KthOf>;
  using Mode = Engine<ModeOf>;
};

}  // namespace

SortMethod SortRows(const SortProblem& problem, core::Workspace& workspace) {
  const std::int64_t length = problem.rows.length;
  const std::int64_t capacity = BlockRadixSortCapacity(problem.dtype);
  if (length <= kMaxBitonicLength) return PlanBitonicSort(problem, length);
  if (length <= (IsColumnar(problem) ? capacity / kMinColumnsPerBlock : capacity))
    return PlanBlockRadixSort(problem, length);
  const auto staged = [&](const SortProblem& rows) {
    return WithUnitSteps(rows, workspace, [&](const SortProblem& dense) {
      if (length <= capacity) return PlanBlockRadixSort(dense, length);
      return (Merges(rows) ? PlanMergeSort : PlanOnesweep)(dense, workspace);
    });
  };
  // Rows that need 64-bit counts take more workspace, and each fills the GPU.
  return OnesweepCountsFit32Bits(length) ? staged(problem) : InSlabs(problem, 1, staged);
}

void AddRankings(Registry& registry) {
  lowering::AddRankings<RankingEngines>(registry, kDeviceType);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
