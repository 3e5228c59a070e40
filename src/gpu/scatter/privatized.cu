// Single elements into few targets, as for a histogram. Each team has bins of its own in shared
// memory, and takes a stretch of a line 32 elements at a time: lanes that meet merge in a tree, and
// the first of them updates the bin. The teams' bins are then merged in order. Nothing is atomic,
// so the order is fixed and skew costs little.

#include <bit>

#include "gpu/primitives/warp.cuh"
#include "gpu/scatter/places.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

constexpr int kSteps = 8;  // That a team loads at once.
constexpr std::int64_t kSharedBytes = 64 << 10;

template <class Total>
struct alignas(sizeof(Total) >= 8 ? 16 : 8) Bin {
  Total total;
  std::uint32_t count;
};

// A bin that many are merged into.
template <class Merger>
struct Tally {
  using T = typename Merger::Element;
  using Total = typename Merger::Total;

  __device__ void Append(const Merger& merger, Total later, std::int64_t later_count) {
    if (later_count != 0) total = merger(total, later);
    count += later_count;
  }

  __device__ void Write(const Merger& merger, const Memory& memory, std::int64_t offset) const {
    if (count == 0 && !memory.copies()) return;
    T element{};
    if (count == 0 || merger.reads_self())
      element = *reinterpret_cast<const T*>(memory.input + offset);
    if (count != 0) element = merger.Finish(element, total, count);
    *reinterpret_cast<T*>(memory.out + offset) = element;
  }

  Total total;
  std::int64_t count = 0;
};

struct Binning {
  unsigned bins;
  unsigned stretch;                    // The positions of a team.
  unsigned sharing_shift;              // Two to this power teams of a block share a line.
  math::Divider<std::uint64_t> parts;  // The blocks that share a line.
  void* partial;                       // With several parts, their bins: by line, bin and part.
};

template <class T>
__device__ T ShuffleInTeam(T value, unsigned lane) {
  return ShuffleWords(value,
                      [lane](auto word) { return Shuffle(word, FirstPhysicalLane() + lane); });
}

// Gives the first lane of each set of `peers` the fold of them all, by pointer jumping.
template <class Merger, class Total>
__device__ Total FoldPeers(const Merger& merger, Total value, std::uint32_t peers) {
  const std::uint32_t later = peers & ~1U << LaneId();
  auto next = static_cast<unsigned>(__ffs(static_cast<int>(later)));  // From 1; 0 is none.
#pragma unroll 1
  while (Ballot(next != 0) != 0) {
    const unsigned lane = (next - 1) % kLogicalWarp;
    const Total other = ShuffleInTeam(value, lane);
    const unsigned further = ShuffleInTeam(next, lane);
    if (next != 0) {
      value = merger(value, other);
      next = further;
    }
  }
  return value;
}

template <class Merger>
__global__ void __launch_bounds__(kThreads)
    FillBins(const TRIOPS_GRID_CONSTANT Lines lines, const Binning binning, const Indices indices,
             const Memory memory, const Merger merger) {
  using T = typename Merger::Element;
  using Total = typename Merger::Total;
  auto* const bins = static_cast<Bin<Total>*>(DynamicSharedMemory()) + WarpId() * binning.bins;
  for (unsigned bin = LaneId(); bin < binning.bins; bin += kLogicalWarp)
    bins[bin] = {merger.Identity(), 0};
  SyncWarp();

  const unsigned sharing = 1U << binning.sharing_shift;
  const unsigned share = WarpId() % sharing;
  const auto [line, part] =
      binning.parts.Divide((std::uint64_t{blockIdx.x} * (blockDim.x / kLogicalWarp) + WarpId()) >>
                           binning.sharing_shift);
  const bool has_line = static_cast<std::int64_t>(line) < lines.count;
  const auto start = lines.starts(has_line ? +line : 0);
  const auto first =
      static_cast<std::int64_t>((part * sharing + share) * binning.stretch + LaneId());
  const auto left = static_cast<int>(
      has_line ? std::min<std::int64_t>(lines.length - first, binning.stretch - LaneId()) : 0);
  std::int64_t index = start[ScatterLayout::kIndex] + first * lines.index_step;
  std::int64_t source = start[ScatterLayout::kSource] + first * lines.source_step;
  BadIndex bad;
  for (int done = 0; done < static_cast<int>(binning.stretch); done += kSteps * kLogicalWarp) {
    std::uint64_t loaded[kSteps];
    T elements[kSteps] = {};
#pragma unroll
    for (int s = 0; s < kSteps; ++s) {
      if (done + s * static_cast<int>(kLogicalWarp) < left) {
        loaded[s] = indices.Load(index);
        elements[s] = *reinterpret_cast<const T*>(memory.source + source);
      }
      index += kLogicalWarp * lines.index_step;
      source += kLogicalWarp * lines.source_step;
    }
    unsigned keys[kSteps] = {};
    std::uint32_t peers[kSteps];
#pragma unroll
    for (int s = 0; s < kSteps; ++s) {
      const bool is_good = done + s * static_cast<int>(kLogicalWarp) < left &&
                           indices.Resolve(loaded[s], keys[s], bad);
      peers[s] = OwnWarpBits(Ballot(is_good)) & (is_good ? ~0U : 0);
    }
#pragma unroll 1
    for (unsigned bit = 1; bit < binning.bins; bit *= 2) {
#pragma unroll
      for (int s = 0; s < kSteps; ++s) peers[s] &= OwnWarpBits(MatchBit(keys[s], bit));
    }
#pragma unroll
    for (int s = 0; s < kSteps; ++s) {
      const Total total = FoldPeers(merger, merger.Read(elements[s]), peers[s]);
      if ((peers[s] & -peers[s]) == 1U << LaneId()) {
        const Bin<Total> bin = bins[keys[s]];
        bins[keys[s]] = {merger(bin.total, total), bin.count + __popc(peers[s])};
      }
      SyncWarp();
    }
  }
  indices.Report(bad);
  __syncthreads();

  if (!has_line) return;
  const Bin<Total>* const shared = bins - share * binning.bins;
#pragma unroll 4
  for (unsigned bin = share * kLogicalWarp + LaneId(); bin < binning.bins;
       bin += sharing * kLogicalWarp) {
    Tally<Merger> tally{shared[bin].total, shared[bin].count};
#pragma unroll 1
    for (unsigned other = bin + binning.bins; other < sharing * binning.bins; other += binning.bins)
      tally.Append(merger, shared[other].total, shared[other].count);
    if (binning.partial == nullptr) {
      tally.Write(merger, memory, start[ScatterLayout::kOut] + bin * lines.target_step);
    } else {
      static_cast<Bin<Total>*>(
          binning.partial)[(line * binning.bins + bin) * binning.parts.divisor() + part] = {
          tally.total, static_cast<std::uint32_t>(tally.count)};
    }
  }
}

// Two to the power of `lane_bits` lanes of a team for each target.
template <class Merger>
__global__ void __launch_bounds__(kThreads)
    MergeBins(const TRIOPS_GRID_CONSTANT Lines lines, const Binning binning,
              const math::Divider<std::uint64_t> per_line, const unsigned lane_bits,
              const Memory memory, const Merger merger) {
  using Total = typename Merger::Total;
  GridDependencySync();
  const std::uint64_t target = (std::uint64_t{blockIdx.x} * kThreads + threadIdx.x) >> lane_bits;
  const unsigned lanes = 1U << lane_bits;
  const unsigned own = threadIdx.x & (lanes - 1);
  const auto [line, bin] = per_line.Divide(target);
  const bool exists = static_cast<std::int64_t>(line) < lines.count;
  const auto parts = static_cast<unsigned>(exists ? binning.parts.divisor() : 0);
  const unsigned each = (parts + lanes - 1) >> lane_bits;
  Tally<Merger> tally{merger.Identity()};
#pragma unroll 4
  for (unsigned part = own * each; part < std::min(parts, (own + 1) * each); ++part) {
    const Bin<Total> later = static_cast<const Bin<Total>*>(binning.partial)[target * parts + part];
    tally.Append(merger, later.total, later.count);
  }
#pragma unroll 1
  for (unsigned distance = 1; distance < lanes; distance *= 2) {
    const unsigned lane = LaneId() ^ distance;
    const Total total = ShuffleInTeam(tally.total, lane);
    tally.Append(merger, total, ShuffleInTeam(tally.count, lane));
  }
  if (exists && own == 0)
    tally.Write(merger, memory,
                lines.starts(line)[ScatterLayout::kOut] +
                    static_cast<std::int64_t>(bin) * lines.target_step);
}

}  // namespace

std::optional<Writer> WriteThroughBins(const ScatterLayout& layout, core::Workspace& workspace) {
  const Lines lines(layout, Joined({layout.lines, layout.slice}));
  const std::int64_t bins = layout.axis.count();
  const std::int64_t team_bytes = bins * VisitMerger(layout, 1, []<class M>(const M&) {
                                    return sizeof(Bin<typename M::Total>);
                                  });
  if (2 * team_bytes > kSharedBytes) return std::nullopt;
  const auto teams = static_cast<std::int64_t>(
      std::bit_floor(std::min<std::uint64_t>(kSharedBytes / team_bytes, kThreads / kLogicalWarp)));

  // A stretch outweighs the clearing of its bins. It is short enough to fill the GPU, and to keep
  // the sums in a bin accurate.
  constexpr std::int64_t kBusyTeams = 8192;
  constexpr std::int64_t kRound = kSteps * kLogicalWarp;
  const std::int64_t wanted = std::clamp(layout.count() / kBusyTeams, std::max(bins, kRound),
                                         std::max(4 * bins, 32 * kRound));
  const std::int64_t stretches = math::CeilDiv(lines.length, wanted);
  const std::int64_t sharing =
      std::min(teams, static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(stretches)));
  const std::int64_t parts = math::CeilDiv(stretches, sharing);
  const Binning binning{
      static_cast<unsigned>(bins),
      static_cast<unsigned>(math::CeilDiv(lines.length, parts * sharing * kLogicalWarp) *
                            kLogicalWarp),
      static_cast<unsigned>(std::countr_zero<std::uint64_t>(sharing)),
      math::Divider<std::uint64_t>(parts), nullptr};

  const Grid fill{math::CeilDiv(lines.count * parts * sharing, teams),
                  static_cast<unsigned>(teams * kLogicalWarp),
                  static_cast<std::size_t>(teams * team_bytes)};
  const auto lane_bits = static_cast<unsigned>(
      std::bit_width(std::min<std::uint64_t>(math::CeilDiv(parts, 4), kLogicalWarp) - 1));
  const Grid merge = WithPdl({math::CeilDiv(lines.count * bins, kThreads >> lane_bits)});

  if (fill.blocks > kMaxBlocks || (parts > 1 && merge.blocks > kMaxBlocks)) return std::nullopt;
  const auto partial = workspace.Reserve<char>(parts > 1 ? lines.count * parts * team_bytes : 0);

  return Writer{[=](const core::Context& context, const ScatterLayout::Data& data) {
                  Binning placed = binning;
                  if (parts > 1) placed.partial = partial.In(context);
                  VisitMerger(layout, data.alpha, [&]<class M>(const M& merger) {
                    Launch(context, FillBins<M>, fill, lines, placed,
                           IndicesOf(context, layout, data), Memory(data), merger);
                    if (parts > 1)
                      Launch(context, MergeBins<M>, merge, lines, placed,
                             math::Divider<std::uint64_t>(bins), lane_bits, Memory(data), merger);
                  });
                },
                true};
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
