// Each launch is one pass: the blocks of a row add their counts in global memory, and the last to
// finish chooses the next bracket. A block that has a row to itself makes all passes at once.
// Once few keys are inside the bracket, a block lists its own, and reads the row no more.

#include "gpu/select/radix_select.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

// Less is not worth the adding of a block's counts.
constexpr std::int64_t kSmallestChunk = 16384;
// A block counts in 32 bits.
constexpr std::int64_t kLargestChunk = std::int64_t{1} << 30;

// A shortlist has room for one element in so many.
constexpr std::int64_t kShortening = 8;

// Returns the length of this block's list, or `kNone` if it has no room.
template <class Word, class Key>
__device__ __forceinline__ unsigned Shortlist(const Row<Word>& row, const OrderOf<Word>& order,
                                              const Bracket<Key, Long>& bracket, const Share& share,
                                              unsigned pass, Candidate<Key>* list,
                                              unsigned capacity) {
  __shared__ unsigned length;
  if (threadIdx.x == 0) length = 0;
  __syncthreads();
  ForEachBatch(row, order, share, pass, [&](const Batch<Word>& batch, const auto& pack_at) {
    unsigned hits = batch.Where([&](Key key) { return bracket.Holds(key); });
    if (hits == 0) return;
    for (unsigned slot = atomicAdd(&length, static_cast<unsigned>(__popc(hits)));
         hits != 0 && slot < capacity; hits &= hits - 1, ++slot) {
      const int i = __ffs(static_cast<int>(hits)) - 1;
      list[slot] = {static_cast<Long>(batch.IndexOf(i, row, pack_at)), batch.KeyAt(i)};
    }
  });
  __syncthreads();
  return length <= capacity ? length : Shortlists<Key>::kNone;
}

// Whether this is the last of `blocks` to get here. That one sees what the others wrote before,
// and leaves `arrived` at 0 again.
__device__ inline bool ArrivesLast(unsigned* arrived, unsigned blocks) {
  __shared__ bool is_last;
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) {
    is_last = atomicAdd(arrived, 1U) == blocks - 1;
    if (is_last) *arrived = 0;
  }
  __syncthreads();
  if (is_last) __threadfence();
  return is_last;
}

struct Narrowing {
  Goal goal;
  Long room;
  unsigned chunks;
  unsigned pass;
};

template <class Word>
__global__ void __launch_bounds__(kSearchThreads, 2)
    NarrowRows(const TRIOPS_GRID_CONSTANT Rows rows, const Data data, const OrderOf<Word> order,
               const Narrowing given, const Shortlists<KeyOf<Word>> lists,
               Finding<KeyOf<Word>>* findings, Census<KeyOf<Word>, Long>* censuses) {
  using Key = KeyOf<Word>;
  __shared__ Census<Key, unsigned> census;
  __shared__ Narrowing plan;  // AMD has too few scalar registers for it.
  if (threadIdx.x == 0) plan = given;
  __syncthreads();
  GridDependencySync();
  const Share share(rows, given.chunks);
  Finding<Key>& finding = findings[share.row];
  Bracket<Key, Long> bracket{0, 0, kLastKey<Word>, 0, ~Long{0}};
  if (plan.pass > 0) bracket = finding.bracket;
  if (bracket.IsTight(plan.room)) return;
  census.Clear(kMaxBinBits);
  __syncthreads();

  const Row<Word> row = rows.Input<Word>(data, rows.StartsOf(share.row));
  Candidate<Key>* const list = lists.candidates + share.block * lists.capacity;
  unsigned listed = plan.pass > 0 ? lists.lengths[share.block] : lists.kNone;
  for (unsigned pass = plan.pass; !bracket.IsTight(plan.room); ++pass) {
    if (listed == lists.kNone &&
        bracket.inside < static_cast<Long>(row.length / (kShortening + 1))) {
      listed = Shortlist(row, order, bracket, share, pass, list, lists.capacity);
    }
    census.Take(bracket, kMaxBinBits, [&](const auto& visit) {
      if (listed == lists.kNone) {
        return ForEachBatch(row, order, share, pass,
                            [&](const Batch<Word>& batch, const auto&) { batch.ForEach(visit); });
      }
#pragma unroll 4
      for (unsigned i = threadIdx.x; i < listed; i += kSearchThreads) visit(list[i].key, 0);
    });
    if (threadIdx.x == 0) lists.lengths[share.block] = listed;
    if (plan.chunks == 1) {
      bracket = census.Choose(bracket, kMaxBinBits, plan.goal, order);
      continue;
    }
    Census<Key, Long>& shared = censuses[share.row];
    for (unsigned bin = threadIdx.x; bin < census.kBins; bin += kSearchThreads) {
      if (census.counts[bin] != 0) atomicAdd(&shared.counts[bin], Long{census.counts[bin]});
    }
    if (threadIdx.x == 0) shared.Widen(census.inverted_lowest, census.highest);
    if (!ArrivesLast(&finding.arrived, plan.chunks)) return;
    bracket = shared.Choose(bracket, kMaxBinBits, plan.goal, order);
    break;
  }
  if (threadIdx.x == 0) finding = {bracket, 0, 0};
}

// The blocks move through the row side by side, and stop where a hit lies before them.
template <class Word>
__global__ void __launch_bounds__(kSearchThreads, 2)
    FindFirst(const TRIOPS_GRID_CONSTANT Rows rows, const Data data, const OrderOf<Word> order,
              const unsigned chunks, const Shortlists<KeyOf<Word>> lists,
              Finding<KeyOf<Word>>* findings) {
  GridDependencySync();
  const Share share(rows, chunks);
  auto& finding = findings[share.row];
  const auto bracket = finding.bracket;
  const Rows::Starts at = rows.StartsOf(share.row);
  const Row<Word> row = rows.Input<Word>(data, at);
  const unsigned listed = lists.capacity > 0 ? lists.lengths[share.block] : lists.kNone;
  Long mine = ~Long{0};
  if (listed != lists.kNone) {
    const auto* const list = lists.candidates + share.block * lists.capacity;
#pragma unroll 4
    for (unsigned i = threadIdx.x; i < listed; i += kSearchThreads) {
      const auto candidate = list[i];
      mine = std::min(mine, bracket.Holds(candidate.key) ? candidate.index : mine);
    }
  } else {
    const std::int64_t stride = chunks * kStep<Word>;
    for (std::int64_t first = share.chunk * kStep<Word>; first < row.packs(); first += stride) {
      const Long known = ~LoadRelaxed(&finding.inverted_index);
      const auto pack_at = PacksFrom(first + threadIdx.x, kSearchThreads);
      mine = bracket.FirstIn(Batch<Word>(row, order, pack_at), row, pack_at);
      if (OwnWarpBits(
              Ballot(std::min(mine, known) < static_cast<Long>(row.FirstOf(first + stride)))) != 0)
        break;
    }
  }
  mine = WarpMin(mine);
  if (LaneId() == 0 && mine < ~LoadRelaxed(&finding.inverted_index))
    atomicMax(&finding.inverted_index, ~mine);
  if (!ArrivesLast(&finding.arrived, chunks) || threadIdx.x != 0) return;
  const auto first = static_cast<std::int64_t>(~LoadRelaxed(&finding.inverted_index));
  rows.Put(data, at, 0, row[first], first);
}

}  // namespace

template <class Word>
Search<Word>::Search(const SortProblem& ranking, core::Workspace& workspace, bool narrows)
    : rows_(ranking),
      order_(ranking.dtype, ranking.descending),
      chunks_(static_cast<unsigned>(std::max(
          std::min(kBusyThreads / 2 / kSearchThreads / rows_.count, rows_.length / kSmallestChunk),
          math::CeilDiv(rows_.length, kLargestChunk)))),
      // Bytes take one pass.
      capacity_(narrows && sizeof(Word) > 1
                    ? static_cast<unsigned>(rows_.length / chunks_ / kShortening + 1)
                    : 0),
      candidates_(workspace.Reserve<Candidate<Key>>(rows_.count * chunks_ * capacity_)),
      lengths_(workspace.Reserve<unsigned>(rows_.count * chunks_)),
      findings_(workspace.Reserve<Finding<Key>>(rows_.count)),
      censuses_(workspace.Reserve<Census<Key, Long>>(narrows && chunks_ > 1 ? rows_.count : 0)) {}

template <class Word>
void Search<Word>::Narrow(const core::Context& context, const Data& data, Goal goal,
                          std::int64_t room) const {
  Census<Key, Long>* const censuses = censuses_.In(context);
  unsigned passes = 1;
  if (chunks_ > 1) {
    passes = math::CeilDiv<unsigned>(8 * sizeof(Word), kMaxBinBits);
    char* const begin = reinterpret_cast<char*>(findings(context));
    ZeroBytes(context, begin,
              static_cast<std::size_t>(reinterpret_cast<char*>(censuses + rows_.count) - begin));
  }
  for (unsigned pass = 0; pass < passes; ++pass) {
    LaunchOverRows(context, NarrowRows<Word>, {rows_.count * chunks_, kSearchThreads, 0, pass > 0},
                   rows_, data, order_, {goal, static_cast<Long>(room), chunks_, pass},
                   shortlists(context), findings(context), censuses);
  }
}

template <class Word>
void Search<Word>::Find(const core::Context& context, const Data& data) const {
  LaunchOverRows(context, FindFirst<Word>, WithPdl({rows_.count * chunks_, kSearchThreads}), rows_,
                 data, order_, chunks_, shortlists(context), findings(context));
}

template class Search<std::uint8_t>;
template class Search<std::uint16_t>;
template class Search<std::uint32_t>;
template class Search<std::uint64_t>;

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
