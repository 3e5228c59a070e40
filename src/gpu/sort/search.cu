// Each launch is one pass: the blocks of a row add their counts in global memory, and the last to
// finish chooses the next bracket. A block that has a row to itself makes all passes at once.

#include "gpu/sort/search.h"

namespace infini::ops::TRIOPS_VENDOR {
namespace {

// Less is not worth the adding of a block's counts.
constexpr std::int64_t kSmallestChunk = 16384;
// A block counts in 32 bits.
constexpr std::int64_t kLargestChunk = std::int64_t{1} << 30;

template <class Word>
constexpr std::int64_t kStep = kSearchThreads * Batch<Word>::kPacks;

struct Narrowing {
  Goal goal;
  Long room;
  unsigned chunks;
  unsigned pass;
};

template <class Word>
__global__ void __launch_bounds__(kSearchThreads, 2)
    NarrowRows(const TRIOPS_GRID_CONSTANT Rows rows, const Data data, const OrderOf<Word> order,
               const Narrowing plan, Finding<KeyOf<Word>>* findings,
               Census<KeyOf<Word>, Long>* censuses) {
  using Key = KeyOf<Word>;
  __shared__ Census<Key, unsigned> census;
  const unsigned index = blockIdx.x / plan.chunks;
  Finding<Key>& finding = findings[index];
  Bracket<Key, Long> bracket{0, 0, kLastKey<Word>, 0, ~Long{0}};
  if (plan.pass > 0) bracket = finding.bracket;
  if (bracket.IsTight(plan.room)) return;
  census.Clear(kMostBinBits);
  __syncthreads();

  const Row<Word> row = rows.Input<Word>(data, rows.StartsOf(index));
  const std::int64_t steps = math::CeilDiv(row.packs(), kStep<Word>);
  for (unsigned pass = plan.pass; !bracket.IsTight(plan.room); ++pass) {
    census.Take(bracket, kMostBinBits, [&](const auto& visit) {
      for (std::int64_t step = blockIdx.x % plan.chunks; step < steps; step += plan.chunks) {
        // Each pass starts where the last ended, which the cache still holds.
        const std::int64_t first = (pass % 2 == 0 ? step : steps - 1 - step) * kStep<Word>;
        Batch<Word>(row, order, PacksFrom(first + threadIdx.x, kSearchThreads)).ForEach(visit);
      }
    });
    if (plan.chunks == 1) {
      bracket = census.Choose(bracket, kMostBinBits, plan.goal, order);
      continue;
    }
    Census<Key, Long>& shared = censuses[index];
    for (unsigned bin = threadIdx.x; bin < census.kBins; bin += kSearchThreads) {
      if (census.counts[bin] != 0) atomicAdd(&shared.counts[bin], Long{census.counts[bin]});
    }
    if (threadIdx.x == 0) shared.Widen(census.inverted_lowest, census.highest);
    if (!ArrivesLast(&finding.arrived, plan.chunks)) return;
    bracket = shared.Choose(bracket, kMostBinBits, plan.goal, order);
    break;
  }
  if (threadIdx.x == 0) finding = {bracket, 0, 0};
}

// The blocks move through the row side by side, and stop where a hit lies before them.
template <class Word>
__global__ void __launch_bounds__(kSearchThreads, 2)
    FindFirst(const TRIOPS_GRID_CONSTANT Rows rows, const Data data, const OrderOf<Word> order,
              const unsigned chunks, Finding<KeyOf<Word>>* findings) {
  const unsigned index = blockIdx.x / chunks;
  auto& finding = findings[index];
  const auto bracket = finding.bracket;
  const Rows::Starts at = rows.StartsOf(index);
  const Row<Word> row = rows.Input<Word>(data, at);
  for (std::int64_t first = blockIdx.x % chunks * kStep<Word>; first < row.packs();
       first += chunks * kStep<Word>) {
    const Long known = ~LoadFresh(&finding.inverted_index);
    const auto pack_at = PacksFrom(first + threadIdx.x, kSearchThreads);
    const Long mine = bracket.FirstIn(Batch<Word>(row, order, pack_at), row, pack_at);
    const auto next = static_cast<Long>(row.FirstOf(first + chunks * kStep<Word>));
    if (OfTeam(Ballot(std::min(mine, known) < next)) == 0) continue;
    const Long of_team = TeamMin(mine);
    if (TeamLane() == 0 && of_team < ~LoadFresh(&finding.inverted_index))
      atomicMax(&finding.inverted_index, ~of_team);
    break;
  }
  if (!ArrivesLast(&finding.arrived, chunks) || threadIdx.x != 0) return;
  const auto first = static_cast<std::int64_t>(~LoadFresh(&finding.inverted_index));
  rows.Put(data, at, 0, row[first], first);
}

}  // namespace

template <class Word>
Search<Word>::Search(const Ranking& ranking, core::Workspace& workspace)
    : rows_(ranking),
      order_(ranking.dtype, ranking.descending),
      chunks_(static_cast<unsigned>(std::max(
          std::min(kBusyThreads / 2 / kSearchThreads / rows_.count, rows_.length / kSmallestChunk),
          math::CeilDiv(rows_.length, kLargestChunk)))),
      findings_(workspace.Reserve<Finding<Key>>(rows_.count)),
      censuses_(workspace.Reserve<Census<Key, Long>>(chunks_ > 1 ? rows_.count : 0)) {}

template <class Word>
void Search<Word>::Narrow(const core::Context& context, const Data& data, Goal goal,
                          std::int64_t room) const {
  Census<Key, Long>* const censuses = censuses_.In(context);
  unsigned passes = 1;
  if (chunks_ > 1) {
    passes = math::CeilDiv<unsigned>(8 * sizeof(Word), kMostBinBits);
    char* const begin = reinterpret_cast<char*>(findings(context));
    ZeroBytes(context, begin,
              static_cast<std::size_t>(reinterpret_cast<char*>(censuses + rows_.count) - begin));
  }
  for (unsigned pass = 0; pass < passes; ++pass) {
    Launch(context, NarrowRows<Word>, {rows_.count * chunks_, kSearchThreads}, rows_, data, order_,
           {goal, static_cast<Long>(room), chunks_, pass}, findings(context), censuses);
  }
}

template <class Word>
void Search<Word>::Find(const core::Context& context, const Data& data) const {
  Launch(context, FindFirst<Word>, {rows_.count * chunks_, kSearchThreads}, rows_, data, order_,
         chunks_, findings(context));
}

template class Search<std::uint8_t>;
template class Search<std::uint16_t>;
template class Search<std::uint32_t>;
template class Search<std::uint64_t>;

}  // namespace infini::ops::TRIOPS_VENDOR
