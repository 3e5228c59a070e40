// Which method serves which shape.

#include "gpu/engines.h"
#include "base/lowering/sorting.h"
#include "gpu/backend.h"
#include "gpu/sort/methods.h"
#include "gpu/sort/staging.h"

namespace infini::ops::TRIOPS_VENDOR {
namespace {

Method TopOfRows(const Ranking& ranking, core::Workspace& workspace, std::int64_t k) {
  const std::int64_t length = ranking.rows.length;
  // Longer rows are read sooner by a tournament, unless a thread for each fills the GPU.
  constexpr std::int64_t kUsualRowOfFew = 1024;
  const bool has_many_columns = IsAcross(ranking) && 4 * ranking.rows.count() >= kBusyThreads;
  if (k <= kFew && length <= (has_many_columns ? kLongestRowOfFew : kUsualRowOfFew))
    return TopFew(ranking, k);
  if (length <= kLongestShortRow) return SortShortRows(ranking, k);
  if (length <= BlockSortCapacity(ranking.dtype) && 2 * k > length)
    return SortBlockRows(ranking, k);
  if (k <= kMostWinners) return TopByTournament(ranking, workspace, k);
  return WithInputAlongRows(ranking, workspace,
                            [&](const Ranking& along) { return TopMany(along, workspace, k); });
}

Method KthOf(const Ranking& ranking, core::Workspace& workspace, std::int64_t rank, Nans nans) {
  if (ranking.rows.length <= kLongestShortRow) return KthOfShortRows(ranking, {rank, nans});
  return WithInputAlongRows(ranking, workspace, [&](const Ranking& along) {
    return KthOfRows(along, workspace, {rank, nans});
  });
}

Method ModeOf(const Ranking& ranking, core::Workspace& workspace) {
  if (ranking.rows.length <= kLongestShortRow) return ModeOfTileRows(ranking);
  return WithInputAlongRows(ranking, workspace, [&](const Ranking& along) {
    return along.rows.length <= kModeTile ? ModeOfTileRows(along)
                                          : ModeOfLongRows(along, workspace);
  });
}

template <auto kChoose>
class Engine {
 public:
  template <class... Attributes>
  Engine(const Ranking& ranking, core::Workspace& workspace, Attributes... attributes)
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

Method SortRows(const Ranking& ranking, core::Workspace& workspace) {
  const std::int64_t length = ranking.rows.length;
  const std::int64_t capacity = BlockSortCapacity(ranking.dtype);
  if (length <= kLongestShortRow) return SortShortRows(ranking, length);
  if (length <= (IsAcross(ranking) ? capacity / kRowsAcross : capacity))
    return SortBlockRows(ranking, length);
  const auto staged = [&](const Ranking& rows) {
    return WithUnitSteps(rows, workspace, [&](const Ranking& dense) {
      return length <= capacity ? SortBlockRows(dense, length) : SortLongRows(dense, workspace);
    });
  };
  // Rows that need 64-bit counts take more workspace, and each fills the GPU.
  return HasNarrowCounts(length) ? staged(ranking) : RowByRow(ranking, staged);
}

void AddRankings(Registry& registry) {
  lowering::AddRankings<RankingEngines>(registry, kDeviceType);
}

}  // namespace infini::ops::TRIOPS_VENDOR
