// One element of each row by its rank. A row that fits in a block's registers is read once, and a
// longer one once for each pass.

#include "gpu/select/radix_select.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

constexpr unsigned kMaxBlockThreads = 1024;

template <class Word>
__global__ void __launch_bounds__(kMaxBlockThreads)
    SelectInRegisters(const TRIOPS_GRID_CONSTANT Rows rows, const Data data,
                      const OrderOf<Word> order, const Goal goal, const unsigned bin_bits) {
  using Key = KeyOf<Word>;
  __shared__ Census<Key, unsigned> census;
  __shared__ unsigned first;
  const Rows::Starts at = rows.StartsOf(rows.Block());
  const Row<Word> row = rows.Input<Word>(data, at);
  const auto pack_at =
      PacksFrom(WarpId() * kLogicalWarp * Batch<Word>::kPacks + LaneId(), kLogicalWarp);
  const Batch<Word> batch(row, order, pack_at);
  census.Clear(bin_bits);
  if (threadIdx.x == 0) first = ~0U;
  __syncthreads();

  Bracket<Key, unsigned> bracket{0, 0, kLastKey<Word>, 0, ~0U};
  while (!bracket.IsTight(0)) {
    census.Take(bracket, bin_bits, [&](const auto& visit) { batch.ForEach(visit); });
    bracket = census.Choose(bracket, bin_bits, goal, order);
  }
  const auto mine = static_cast<unsigned>(bracket.FirstIn(batch, row, pack_at));
  if (const unsigned of_team = WarpMin(mine); LaneId() == 0) atomicMin(&first, of_team);
  __syncthreads();
  if (mine == first) rows.Put(data, at, 0, row[mine], mine);
}

}  // namespace

Method KthOfRows(const SortProblem& ranking, core::Workspace& workspace, Goal goal) {
  return ForWidth(ranking, [&]<class Word>(Word, OrderOf<Word> order) -> Method {
    const Rows rows(ranking);
    const std::int64_t teams =
        math::CeilDiv(Row<Word>::MostPacks(rows.length), kLogicalWarp * Batch<Word>::kPacks);
    if (teams * kLogicalWarp <= kMaxBlockThreads) {
      const Grid grid{rows.count, static_cast<unsigned>(teams * kLogicalWarp)};
      return [=](const core::Context& context, const Data& data) {
        LaunchOverRows(context, SelectInRegisters<Word>, grid, rows, data, order, goal,
                       BinBitsFor(grid.threads));
      };
    }
    return [search = Search<Word>(ranking, workspace), goal](const core::Context& context,
                                                             const Data& data) {
      search.Narrow(context, data, goal, 0);
      search.Find(context, data);
    };
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
