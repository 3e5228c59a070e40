// The best k of a row, for any k: radix selection finds the last key that gets in, the winners are
// copied to the workspace in their order, and a stable sort of those finishes.

#include "gpu/select/radix_select.cuh"
#include "gpu/sort/staging.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

struct Tally {
  Long below, inside;
};

// The packs of this block, which begin at a multiple of what it loads at once.
template <class Word>
struct Chunk {
  __device__ Chunk(const Row<Word>& row, const Share& share) {
    const std::int64_t size = math::CeilDiv(row.packs(), share.chunks * kStep<Word>) * kStep<Word>;
    begin = share.chunk * size;
    end = std::min(begin + size, row.packs());
  }

  std::int64_t begin, end;
};

template <class Word>
__global__ void __launch_bounds__(kSearchThreads, 2)
    CountWinners(const TRIOPS_GRID_CONSTANT Rows rows, const Data data, const OrderOf<Word> order,
                 const unsigned chunks, const Finding<KeyOf<Word>>* findings, Tally* tallies) {
  const Share share(rows, chunks);
  const auto bracket = findings[share.row].bracket;
  const Row<Word> row = rows.Input<Word>(data, rows.StartsOf(share.row));
  const Chunk<Word> chunk(row, share);
  unsigned below = 0;
  unsigned inside = 0;
  for (std::int64_t first = chunk.begin; first < chunk.end; first += kStep<Word>) {
    const Batch<Word> batch(row, order, PacksFrom(first + threadIdx.x, kSearchThreads));
    below += __popc(batch.Where([&](KeyOf<Word> key) { return key < bracket.low; }));
    inside += __popc(batch.Where([&](KeyOf<Word> key) { return bracket.Holds(key); }));
  }
  const Long both = BlockPrefixSum(Long{below} << 32 | inside).total;
  if (threadIdx.x == 0) tallies[share.block] = {both >> 32, both & ~0U};
}

template <class Word>
struct Winners {
  Word* elements;
  std::int64_t* indices;
  std::int64_t k;
};

template <class Word>
__global__ void __launch_bounds__(kSearchThreads, 2)
    CopyWinners(const TRIOPS_GRID_CONSTANT Rows rows, const Data data, const OrderOf<Word> order,
                const unsigned chunks, const Finding<KeyOf<Word>>* findings, const Tally* tallies,
                const Winners<Word> winners) {
  const Share share(rows, chunks);
  const auto bracket = findings[share.row].bracket;
  Sieve<KeyOf<Word>, Long> sieve{bracket.low, bracket.high,
                                 static_cast<Long>(winners.k) - bracket.below};
  Tally earlier{0, 0};
  for (std::int64_t block = share.row * chunks + threadIdx.x; block < share.block;
       block += kSearchThreads) {
    earlier.below += tallies[block].below;
    earlier.inside += tallies[block].inside;
  }
  sieve.below = BlockPrefixSum(earlier.below).total;
  __syncthreads();
  sieve.inside = BlockPrefixSum(earlier.inside).total;

  const Row<Word> row = rows.Input<Word>(data, rows.StartsOf(share.row));
  const Chunk<Word> chunk(row, share);
  // The winners of a step pass through here, to be written side by side.
  __shared__ std::uint16_t positions[kSearchThreads * Batch<Word>::kSize];
  for (std::int64_t first = chunk.begin; first < chunk.end; first += kStep<Word>) {
    const Long kept = sieve.kept();
    sieve.Pass(Batch<Word>(row, order, PacksFrom(first + threadIdx.x * Batch<Word>::kPacks)),
               [&](Long slot, int i) {
                 positions[slot - kept] =
                     static_cast<std::uint16_t>(threadIdx.x * Batch<Word>::kSize + i);
               });
    for (unsigned i = threadIdx.x; i < sieve.kept() - kept; i += kSearchThreads) {
      const std::int64_t source = row.FirstOf(first) + positions[i];
      const std::int64_t target = share.row * winners.k + static_cast<std::int64_t>(kept + i);
      winners.elements[target] = row[source];
      winners.indices[target] = source;
    }
  }
}

// The sort gave indices into the winners.
template <class Index>
__global__ void __launch_bounds__(kThreads)
    TraceIndices(const TRIOPS_GRID_CONSTANT Rows rows, Index* indices, const std::int64_t* sources,
                 const math::Divider<std::uint64_t> inner, const bool is_across) {
  const std::int64_t position = rows.Block() * kThreads + threadIdx.x;
  if (position >= rows.count * rows.length) return;
  const auto [outer, rest] = inner.Divide(static_cast<std::uint64_t>(position));
  const auto row = static_cast<std::int64_t>(is_across ? rest : outer);
  const auto place = static_cast<std::int64_t>(is_across ? outer : rest);
  Index& index = indices[rows.StartsOf(row)[SortProblem::kIndices] +
                         place * rows.steps[SortProblem::kIndices]];
  index = static_cast<Index>(sources[row * rows.length + index]);
}

}  // namespace

Method TopMany(const SortProblem& ranking, core::Workspace& workspace, std::int64_t k) {
  SortProblem of_winners = ranking;
  of_winners.rows.length = k;
  of_winners.rows = Densified(of_winners.rows, SortProblem::kInput);
  const Method sort = SortRows(of_winners, workspace);
  const Rows rows(ranking);
  const Rows winner_rows(of_winners);
  const bool is_across = ranking.rows.IsAcrossRows(SortProblem::kIndices);
  const math::Divider<std::uint64_t> inner(is_across ? rows.count : k);
  return ForWidth(ranking, [&]<class Word>(Word, OrderOf<Word> order) {
    const Search<Word> search(ranking, workspace);
    const Grid grid{rows.count * search.chunks(), kSearchThreads};
    const auto tallies = workspace.Reserve<Tally>(grid.blocks);
    const auto elements = workspace.Reserve<Word>(rows.count * k);
    const auto indices = workspace.Reserve<std::int64_t>(rows.count * k);
    return [=](const core::Context& context, const Data& data) {
      const Winners<Word> winners{elements.In(context), indices.In(context), k};
      search.Narrow(context, data, {k - 1, Nans::kRankLast}, k);
      if (search.chunks() > 1)
        LaunchOverRows(context, CountWinners<Word>, grid, rows, data, order, search.chunks(),
                       search.findings(context), tallies.In(context));
      LaunchOverRows(context, CopyWinners<Word>, grid, rows, data, order, search.chunks(),
                     search.findings(context), tallies.In(context), winners);
      sort(context, {winners.elements, data.values, data.indices});
      const auto trace = [&]<class Index>(Index* out) {
        LaunchOverRows(context, TraceIndices<Index>, {math::CeilDiv(rows.count * k, kThreads)},
                       winner_rows, out, winners.indices, inner, is_across);
      };
      if (rows.has_long_indices) return trace(static_cast<std::int64_t*>(data.indices));
      trace(static_cast<std::int32_t*>(data.indices));
    };
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
