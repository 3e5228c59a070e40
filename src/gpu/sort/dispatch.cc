// Which method serves which shape.

#include "gpu/backend.h"
#include "gpu/engines.h"
#include "gpu/sort/methods.h"
#include "gpu/sort/staging.h"
#include "ops/sort/lowering.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

// Whether sorting whole rows in a block is the quickest way to their best `k`.
bool SortsForTop(const SortProblem& ranking, std::int64_t k) {
  const std::int64_t length = ranking.rows.length;
  const std::int64_t capacity = BlockSortCapacity(ranking.dtype);
  // A tournament has a fixed cost for each row, and columns must first be transposed for it.
  if (length <= 384) return true;
  if (!IsAcross(ranking)) return length <= capacity && (length <= 768 ? 6 : 2) * k > length;
  return length <= capacity / 2 && (length <= capacity / kRowsAcross ? 10 : 2) * k > length;
}

// The workspace of `topk` holds a quarter of its input, beyond 4 MiB.
std::int64_t RowsOfSlab(const SortProblem& ranking) {
  constexpr std::int64_t kFixedBytes = (4 << 20) - 4096;
  const std::int64_t length = ranking.rows.length;
  std::int64_t rows = ranking.rows.count() / 4 +
                      kFixedBytes / length / static_cast<std::int64_t>(ElementSize(ranking.dtype));
  while (rows > 1 && !core::Fits32Bits(rows * length)) rows /= 2;
  return rows;
}

Method TopOfRows(const SortProblem& ranking, core::Workspace& workspace, std::int64_t k) {
  const std::int64_t length = ranking.rows.length;
  // Longer rows are read sooner by a tournament, unless a thread for each fills the GPU.
  constexpr std::int64_t kUsualRowOfFew = 1024;
  const bool has_many_columns = IsAcross(ranking) && 4 * ranking.rows.count() >= kBusyThreads;
  if (k <= kFew && length <= (has_many_columns ? kLongestRowOfFew : kUsualRowOfFew))
    return TopFew(ranking, k);
  if (length <= kLongestShortRow) return SortShortRows(ranking, k);
  if (SortsForTop(ranking, k)) return SortBlockRows(ranking, k);
  if (k > kMaxWinners) {
    return WithInputAlongRows(ranking, workspace, [&](const SortProblem& along) {
      return length <= BlockSortCapacity(ranking.dtype) && 2 * k > length
                 ? SortBlockRows(along, k)
                 : TopMany(along, workspace, k);
    });
  }
  // With a block for each, so few columns leave the cache time enough.
  constexpr std::int64_t kFewColumns = 128;
  const MakeMethod play = [&](const SortProblem& rows) {
    return TopByTournament(rows, workspace, k);
  };
  if (!ranking.rows.IsAcrossRows(SortProblem::kInput) || ranking.rows.count() <= kFewColumns ||
      PlaysGroups(ranking, k))
    return play(ranking);
  return InSlabs(ranking, RowsOfSlab(ranking), [&](const SortProblem& slab) {
    return WithInputAlongRows(slab, workspace, play);
  });
}

Method KthOf(const SortProblem& ranking, core::Workspace& workspace, std::int64_t rank, Nans nans) {
  if (ranking.rows.length <= kLongestShortRow) return KthOfShortRows(ranking, {rank, nans});
  return WithInputAlongRows(ranking, workspace, [&](const SortProblem& along) {
    return KthOfRows(along, workspace, {rank, nans});
  });
}

Method ModeOf(const SortProblem& ranking, core::Workspace& workspace) {
  if (ranking.rows.length <= kLongestShortRow) return ModeOfTileRows(ranking);
  return WithInputAlongRows(ranking, workspace, [&](const SortProblem& along) {
    return along.rows.length <= kModeTile ? ModeOfTileRows(along)
                                          : ModeOfLongRows(along, workspace);
  });
}

// Merging costs a search for each tile, and Onesweep a pass for each byte. While the GPU is far
// from full, the searches are nearly free and the passes are not.
bool Merges(const SortProblem& ranking) {
  const base::RowLayout& rows = ranking.rows;
  const auto has_up_to = [&](std::int64_t tiles) { return rows.length <= tiles * kMergedTile; };
  const std::size_t size = ElementSize(ranking.dtype);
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
  Engine(const SortProblem& ranking, core::Workspace& workspace, Attributes... attributes)
      : method_(kChoose(ranking, workspace, attributes...)) {}

  void Run(const core::Context& context, const Data& data) const { method_(context, data); }

 private:
  Method method_;
};

struct RankingEngines : Engines {
  using Sorter = Engine<SortRows>;
  using Top = Engine<TopOfRows>;
  using Kth = Engine<KthOf>;
  using Commonest = Engine<ModeOf>;
};

}  // namespace

Method SortRows(const SortProblem& ranking, core::Workspace& workspace) {
  const std::int64_t length = ranking.rows.length;
  const std::int64_t capacity = BlockSortCapacity(ranking.dtype);
  if (length <= kLongestShortRow) return SortShortRows(ranking, length);
  if (length <= (IsAcross(ranking) ? capacity / kRowsAcross : capacity))
    return SortBlockRows(ranking, length);
  const auto staged = [&](const SortProblem& rows) {
    return WithUnitSteps(rows, workspace, [&](const SortProblem& dense) {
      if (length <= capacity) return SortBlockRows(dense, length);
      return (Merges(rows) ? SortMergedRows : SortLongRows)(dense, workspace);
    });
  };
  // Rows that need 64-bit counts take more workspace, and each fills the GPU.
  return HasNarrowCounts(length) ? staged(ranking) : InSlabs(ranking, 1, staged);
}

void AddRankings(Registry& registry) {
  lowering::AddRankings<RankingEngines>(registry, kDeviceType);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
