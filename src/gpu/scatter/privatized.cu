// Privatized scatter, as in a histogram: any operation, with a dense index into few destinations.
//
// Each warp has private bins in shared memory, one for each destination, and a chunk of a segment.
// 1. It takes 32 elements at a time. Lanes with the same destination reduce their values by
//    shuffles, and the first of them updates the bin.
// 2. The warps of a block that share a segment merge their bins in order.
// 3. If several blocks share a segment, a second kernel merges their partial bins.
// There are no atomics, so the order of a sum is fixed, and a skewed index costs little.
//
// Many bins would leave a small call few warps, and take long to clear and to merge. There, the
// blocks that share a segment split its destinations instead, and each reads all its positions.

#include <bit>

#include "gpu/primitives/warp.cuh"
#include "gpu/scatter/kernel_args.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter {
namespace {

constexpr int kItemsPerThread = 8;
constexpr std::int64_t kSharedBytes = 64 << 10;

template <class Total>
struct alignas(sizeof(Total) >= 8 ? 16 : 8) Bin {
  Total total;
  std::uint32_t count;
};

// The running merge of the bins of one destination, in the order of their positions.
template <class Reducer>
struct BinSum {
  using T = typename Reducer::Element;
  using Total = typename Reducer::Total;

  __device__ void Append(const Reducer& reducer, Total later, std::int64_t later_count) {
    if (later_count != 0) total = reducer(total, later);
    count += later_count;
  }

  __device__ void Write(const Reducer& reducer, const Pointers& pointers,
                        std::int64_t offset) const {
    if (count == 0 && !pointers.is_out_of_place()) return;
    T element{};
    if (count == 0 || reducer.reads_self())
      element = *reinterpret_cast<const T*>(pointers.input + offset);
    if (count != 0) element = reducer.Finish(element, total, count);
    *reinterpret_cast<T*>(pointers.out + offset) = element;
  }

  Total total;
  std::int64_t count = 0;
};

struct PrivatizedParams {
  unsigned num_dests;
  unsigned num_bins;                   // They are fewer if the blocks split the destinations.
  unsigned chunk;                      // The positions of one warp.
  unsigned sharing_shift;              // 2^sharing_shift warps of a block share a segment.
  math::Divider<std::uint64_t> parts;  // The blocks that share a segment.
  void* partial;                       // Their bins, as [segment, bin, part], or null.
  const std::uint64_t* proceed;
};

template <class T>
__device__ T ShuffleInWarp(T value, unsigned lane) {
  return ShuffleWords(value,
                      [lane](auto word) { return Shuffle(word, FirstPhysicalLane() + lane); });
}

// Reduces each set of `peers`, a mask of lanes, into its first lane by pointer jumping.
template <class Reducer, class Total>
__device__ Total ReducePeers(const Reducer& reducer, Total value, std::uint32_t peers) {
  const std::uint32_t later = peers & ~1U << LaneId();
  // The next peer's lane plus 1, or 0.
  auto next = static_cast<unsigned>(__ffs(static_cast<int>(later)));
#pragma unroll 1
  while (Ballot(next != 0) != 0) {
    const unsigned lane = (next - 1) % kLogicalWarp;
    const Total other = ShuffleInWarp(value, lane);
    const unsigned further = ShuffleInWarp(next, lane);
    if (next != 0) {
      value = reducer(value, other);
      next = further;
    }
  }
  return value;
}

template <class Reducer>
__global__ void __launch_bounds__(kThreads)
    ScatterPrivatized(const TRIOPS_GRID_CONSTANT Segments segments, const PrivatizedParams params,
                      const Indices indices, const Pointers pointers, const Reducer reducer) {
  using T = typename Reducer::Element;
  using Total = typename Reducer::Total;
  if (IsStopped(params.proceed)) return;
  auto* const bins = static_cast<Bin<Total>*>(DynamicSharedMemory()) + WarpId() * params.num_bins;
  for (unsigned bin = LaneId(); bin < params.num_bins; bin += kLogicalWarp)
    bins[bin] = {reducer.Identity(), 0};
  SyncWarp();

  const unsigned sharing = 1U << params.sharing_shift;
  const unsigned share = WarpId() % sharing;
  const auto [segment, part] = params.parts.Divide(
      (std::uint64_t{blockIdx.x} * (blockDim.x / kLogicalWarp) + WarpId()) >> params.sharing_shift);
  const bool has_segment = static_cast<std::int64_t>(segment) < segments.count;
  const auto start = segments.starts(has_segment ? +segment : 0);
  const bool splits_dests = params.num_bins < params.num_dests;
  const unsigned first_dest = splits_dests ? static_cast<unsigned>(part) * params.num_bins : 0;
  const unsigned used_bins = std::min(params.num_dests - first_dest, +params.num_bins);
  const std::int64_t out = start[kOut] + first_dest * segments.dest_step;
  const auto first = static_cast<std::int64_t>(
      ((splits_dests ? 0 : part * sharing) + share) * params.chunk + LaneId());
  const auto left = static_cast<int>(
      has_segment ? std::min<std::int64_t>(segments.length - first, params.chunk - LaneId()) : 0);
  std::int64_t index = start[kIndex] + first * segments.index_step;
  std::int64_t source = start[kSource] + first * segments.source_step;
  // A warp may write many destinations in a row, and would wait for each of their old values.
  if (params.partial == nullptr && has_segment && params.num_bins > sharing * kLogicalWarp) {
#pragma unroll 1
    for (unsigned bin = share * kLogicalWarp + LaneId(); bin < used_bins;
         bin += sharing * kLogicalWarp)
      Prefetch(pointers.input + out + bin * segments.dest_step);
  }

  // Phase 1: accumulate this warp's chunk.
  BadIndex bad;
  for (int done = 0; done < static_cast<int>(params.chunk);
       done += kItemsPerThread * kLogicalWarp) {
    std::uint64_t loaded[kItemsPerThread];
    T elements[kItemsPerThread] = {};
#pragma unroll
    for (int s = 0; s < kItemsPerThread; ++s) {
      if (done + s * static_cast<int>(kLogicalWarp) < left) {
        loaded[s] = indices.Load(index);
        elements[s] = *reinterpret_cast<const T*>(pointers.source + source);
      }
      index += kLogicalWarp * segments.index_step;
      source += kLogicalWarp * segments.source_step;
    }
    // `peers` gets the lanes with the same destination, as `__match_any_sync` would, bit by bit.
    unsigned keys[kItemsPerThread] = {};
    std::uint32_t peers[kItemsPerThread];
#pragma unroll
    for (int s = 0; s < kItemsPerThread; ++s) {
      const bool is_good = done + s * static_cast<int>(kLogicalWarp) < left &&
                           indices.Resolve(loaded[s], keys[s], bad) &&
                           keys[s] - first_dest < params.num_bins;
      keys[s] -= first_dest;
      peers[s] = OwnWarpBits(Ballot(is_good)) & (is_good ? ~0U : 0);
    }
#pragma unroll 1
    for (unsigned bit = 1; bit < params.num_bins; bit *= 2) {
#pragma unroll
      for (int s = 0; s < kItemsPerThread; ++s) peers[s] &= OwnWarpBits(MatchBit(keys[s], bit));
    }
#pragma unroll
    for (int s = 0; s < kItemsPerThread; ++s) {
      const Total total = ReducePeers(reducer, reducer.Read(elements[s]), peers[s]);
      if ((peers[s] & -peers[s]) == 1U << LaneId()) {
        const Bin<Total> bin = bins[keys[s]];
        bins[keys[s]] = {reducer(bin.total, total), bin.count + __popc(peers[s])};
      }
      SyncWarp();
    }
  }
  indices.Report(bad);
  __syncthreads();

  // Phase 2: merge the bins of the warps that share this segment.
  if (!has_segment) return;
  const Bin<Total>* const shared = bins - share * params.num_bins;
#pragma unroll 4
  for (unsigned bin = share * kLogicalWarp + LaneId(); bin < used_bins;
       bin += sharing * kLogicalWarp) {
    BinSum<Reducer> sum{shared[bin].total, shared[bin].count};
#pragma unroll 1
    for (unsigned other = bin + params.num_bins; other < sharing * params.num_bins;
         other += params.num_bins)
      sum.Append(reducer, shared[other].total, shared[other].count);
    if (params.partial == nullptr) {
      sum.Write(reducer, pointers, out + bin * segments.dest_step);
    } else {
      static_cast<Bin<Total>*>(
          params.partial)[(segment * params.num_bins + bin) * params.parts.divisor() + part] = {
          sum.total, static_cast<std::uint32_t>(sum.count)};
    }
  }
}

// Phase 3. Each destination has 2^lane_bits lanes. Each lane merges a range of the partial bins,
// and a butterfly of shuffles then merges the lanes.
template <class Reducer>
__global__ void __launch_bounds__(kThreads)
    ScatterMergePrivatized(const TRIOPS_GRID_CONSTANT Segments segments,
                           const PrivatizedParams params,
                           const math::Divider<std::uint64_t> per_segment, const unsigned lane_bits,
                           const Pointers pointers, const Reducer reducer) {
  using Total = typename Reducer::Total;
  GridDependencySync();
  if (IsStopped(params.proceed)) return;
  const std::uint64_t dest = (std::uint64_t{blockIdx.x} * kThreads + threadIdx.x) >> lane_bits;
  const unsigned lanes = 1U << lane_bits;
  const unsigned own = threadIdx.x & (lanes - 1);
  const auto [segment, bin] = per_segment.Divide(dest);
  const bool exists = static_cast<std::int64_t>(segment) < segments.count;
  const auto parts = static_cast<unsigned>(exists ? params.parts.divisor() : 0);
  const unsigned each = (parts + lanes - 1) >> lane_bits;
  BinSum<Reducer> sum{reducer.Identity()};
#pragma unroll 4
  for (unsigned part = own * each; part < std::min(parts, (own + 1) * each); ++part) {
    const Bin<Total> later = static_cast<const Bin<Total>*>(params.partial)[dest * parts + part];
    sum.Append(reducer, later.total, later.count);
  }
#pragma unroll 1
  for (unsigned distance = 1; distance < lanes; distance *= 2) {
    const unsigned lane = LaneId() ^ distance;
    const Total total = ShuffleInWarp(sum.total, lane);
    sum.Append(reducer, total, ShuffleInWarp(sum.count, lane));
  }
  if (exists && own == 0)
    sum.Write(reducer, pointers,
              segments.starts(segment)[kOut] + static_cast<std::int64_t>(bin) * segments.dest_step);
}

}  // namespace

std::optional<Method> PlanPrivatized(const ScatterLayout& layout, Proceed proceed,
                                     core::Workspace& workspace) {
  const Segments segments(layout, layout.ElementSegments());
  const std::int64_t dests = layout.destinations.count();
  const bool splits_dests = SplitsPrivatizedDests(layout);
  const std::int64_t bins = splits_dests ? +kSplitPrivatizedBins : dests;
  const std::int64_t warp_bytes = bins * VisitReducer(layout, 1, []<class R>(const R&) {
                                    return sizeof(Bin<typename R::Total>);
                                  });
  if (2 * warp_bytes > kSharedBytes) return std::nullopt;
  const auto warps = static_cast<std::int64_t>(
      std::bit_floor(std::min<std::uint64_t>(kSharedBytes / warp_bytes, kThreads / kLogicalWarp)));

  // A chunk has at least as many positions as bins, to outweigh clearing and merging them. A small
  // call needs the warps more.
  constexpr std::int64_t kRound = kItemsPerThread * kLogicalWarp;
  const std::int64_t wanted =
      std::clamp(layout.count() / kPrivatizedWarps,
                 std::max(std::min(bins, layout.count() / (kSmallPartialBins / bins)), kRound),
                 std::max(kMaxPrivatizedTermsPerBin * bins, kMaxPrivatizedRounds * kRound));
  const std::int64_t chunks = math::CeilDiv(segments.length, splits_dests ? +kRound : wanted);
  const std::int64_t sharing =
      std::min(warps, static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(chunks)));
  const std::int64_t position_parts = splits_dests ? 1 : math::CeilDiv(chunks, sharing);
  const std::int64_t parts = splits_dests ? math::CeilDiv(dests, bins) : position_parts;
  const bool merges = position_parts > 1;
  const PrivatizedParams params{
      static_cast<unsigned>(dests),
      static_cast<unsigned>(bins),
      static_cast<unsigned>(
          math::CeilDiv(segments.length, position_parts * sharing * kLogicalWarp) * kLogicalWarp),
      static_cast<unsigned>(std::countr_zero<std::uint64_t>(sharing)),
      math::Divider<std::uint64_t>(parts),
      nullptr,
      nullptr};

  const Grid fill{math::CeilDiv(segments.count * parts * sharing, warps),
                  static_cast<unsigned>(warps * kLogicalWarp),
                  static_cast<std::size_t>(warps * warp_bytes)};
  const auto lane_bits = static_cast<unsigned>(std::bit_width(
      std::min<std::uint64_t>(math::CeilDiv(parts, kPartialBinsPerLane), kLogicalWarp) - 1));
  const Grid merge = WithPdl({math::CeilDiv(segments.count * bins, kThreads >> lane_bits)});

  if (fill.blocks > kMaxBlocks || (merges && merge.blocks > kMaxBlocks)) return std::nullopt;
  const auto partial = workspace.Reserve<char>(merges ? segments.count * parts * warp_bytes : 0);

  const auto run = [=](const core::Context& context, const ScatterLayout::Data& data) {
    PrivatizedParams bound = params;
    bound.proceed = proceed.In(context);
    if (merges) bound.partial = partial.In(context);
    VisitReducer(layout, data.alpha, [&]<class R>(const R& reducer) {
      Launch(context, ScatterPrivatized<R>, fill, segments, bound, IndicesOf(context, layout, data),
             Pointers(data), reducer);
      if (merges)
        Launch(context, ScatterMergePrivatized<R>, merge, segments, bound,
               math::Divider<std::uint64_t>(bins), lane_bits, Pointers(data), reducer);
    });
  };
  return Method{.run = run, .visits_all_destinations = true, .can_be_stopped = true};
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter
