// Run-length encoding by reduce-then-scan, which reads the input once.
// 1. `MarkHeads` compares each element with the one before. A ballot packs a warp's head flags into
//    a word of a bitmap, and the block counts them by word and by tile.
// 2. `ScanHeadTiles` is one block, which takes the prefix sum over the tiles and checks the total.
// 3. `WriteRuns` has a block for each tile. It lists the tile's heads (mask/true_list.cuh) and
//    writes their runs, and finds each element's run from the bitmap alone.

#include "gpu/mask/true_list.cuh"
#include "gpu/primitives/block_scan.cuh"
#include "gpu/primitives/record.cuh"
#include "gpu/runtime/device_info.h"
#include "gpu/runtime/host_count.h"
#include "gpu/sets/chunk.cuh"
#include "gpu/sets/groupers.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace sets {
namespace {

using Rule = HeadRanker::Rule;

constexpr unsigned kScanThreads = 1024;

// A number of elements that an earlier kernel may have chosen.
struct Extent {
  __device__ std::int64_t Get() const {
    return on_device != nullptr ? static_cast<std::int64_t>(*on_device) : +count;
  }

  std::int64_t count;
  const std::uint64_t* on_device;
};

template <class Word>
__global__ void __launch_bounds__(kThreads)
    MarkHeads(const Word* input, const Extent extent, const Rule rule, const WideOrder<Word> order,
              const bool is_integer, const Heads heads) {
  constexpr unsigned kUnroll = 8;
  GridDependencySync();
  const std::int64_t count = extent.Get();
  for (std::int64_t tile = blockIdx.x; tile * kTileFlags < count; tile += gridDim.x) {
    const Word* const elements = input + tile * kTileFlags;
    const auto last =
        static_cast<int>(std::min<std::int64_t>(count - tile * kTileFlags, kTileFlags)) - 1;
    const int lowest = tile == 0 ? 0 : -1;
    // The very first flag is a head whatever it holds, so it need not have been written.
    const int first_written = tile == 0 && rule == Rule::kFirstOrNonzero ? 1 : 0;
    // A warp takes 32 words, and lane i keeps the i-th.
    std::uint32_t word = 0;
#pragma unroll 1
    for (unsigned round = 0; round < kLogicalWarp; round += kUnroll) {
      const auto first =
          static_cast<int>((WarpId() * kLogicalWarp + round) * kWordFlags + LaneId());
      Word own[kUnroll] = {};
      Word previous[kUnroll] = {};
#pragma unroll
      for (unsigned u = 0; u < kUnroll; ++u) {
        const int i = std::min(first + static_cast<int>(u * kWordFlags), +last);
        if (i >= first_written) own[u] = elements[i];
        if (rule == Rule::kDiffersFromPrevious) previous[u] = elements[std::max(i - 1, +lowest)];
      }
      const auto keep = [&](unsigned u, bool is_head) {
        const std::uint32_t bits = OwnWarpBits(Ballot(is_head));
        if (LaneId() == round + u) word = bits;
      };
      if (is_integer) {
#pragma unroll
        for (unsigned u = 0; u < kUnroll; ++u) keep(u, own[u] != previous[u]);
      } else {
#pragma unroll
        for (unsigned u = 0; u < kUnroll; ++u) {
          const WideKey<Word> key = order.Key(own[u]);
          keep(u, key != order.Key(previous[u]) || order.IsNan(key));
        }
      }
    }
    const int flags = last + 1 - static_cast<int>(threadIdx.x * kWordFlags);
    if (flags < static_cast<int>(kWordFlags)) word &= flags > 0 ? (1U << flags) - 1 : 0;
    if (tile == 0 && threadIdx.x == 0 && rule != Rule::kNonzero) word |= 1;

    const Prefix<int> prefix = BlockPrefixSum(static_cast<int>(__popc(word)));
    heads.words[tile * kThreads + threadIdx.x] = word;
    heads.before_word[tile * kThreads + threadIdx.x] = static_cast<std::uint16_t>(prefix.before);
    if (threadIdx.x == 0) heads.before_tile[tile] = prefix.total;
    if (word != 0 && prefix.before == 0) {
      heads.first_in_tile[tile] =
          static_cast<std::uint16_t>(threadIdx.x * kWordFlags + __ffs(static_cast<int>(word)) - 1);
    }
    __syncthreads();
  }
}

// Turns the counts of the tiles into their exclusive prefix sum.
__global__ void __launch_bounds__(kScanThreads)
    ScanHeadTiles(std::int64_t* before_tile, const Extent extent, const base::CountCheck check,
                  const FaultSink faults) {
  constexpr int kItems = 4;
  GridDependencySync();
  if (IsStopped(extent.on_device)) return;
  const std::int64_t tiles = math::CeilDiv(extent.Get(), kTileFlags);
  std::int64_t total = 0;
  for (std::int64_t start = 0; start < tiles; start += kScanThreads * kItems) {
    const std::int64_t first = start + threadIdx.x * kItems;
    int counts[kItems];
    int sum = 0;
#pragma unroll
    for (int u = 0; u < kItems; ++u) {
      counts[u] = first + u < tiles ? static_cast<int>(before_tile[first + u]) : 0;
      sum += counts[u];
    }
    Prefix<int> prefix = BlockPrefixSum(sum);
#pragma unroll
    for (int u = 0; u < kItems; ++u) {
      if (first + u < tiles) before_tile[first + u] = total + prefix.before;
      prefix.before += counts[u];
    }
    total += prefix.total;
    __syncthreads();
  }
  if (threadIdx.x != 0) return;
  before_tile[tiles] = total;
  if (check.count != nullptr) *check.count = total;
  if (check.IsBad(total)) RecordFault(faults, check.fault, total, check.size);
}

// The position of the first head after this block's tile, or `count`. It is nearly always in the
// next tile, and else found by a binary search.
__device__ std::int64_t NextHead(const Heads& heads, std::int64_t count) {
  std::int64_t tile = blockIdx.x + 1;
  std::int64_t end = gridDim.x;
  const std::int64_t rank = heads.before_tile[tile];
  if (rank == heads.before_tile[end]) return count;
  for (std::int64_t probe = tile + 1; probe > tile && probe < end; probe = (tile + end) / 2) {
    if (heads.before_tile[probe] == rank) {
      tile = probe;
    } else {
      end = probe;
    }
  }
  return tile * kTileFlags + heads.first_in_tile[tile];
}

template <class Word>
__global__ void __launch_bounds__(kThreads)
    WriteRuns(const Word* input, const std::int64_t count, const std::int64_t* positions,
              const Heads heads, const base::GroupOutputs out, const std::uint64_t* proceed) {
  constexpr unsigned kUnroll = 4;
  GridDependencySync();
  if (IsStopped(proceed)) return;
  const TrueList list(heads, INT64_MAX);
  const auto kept =
      static_cast<unsigned>(std::clamp<std::int64_t>(out.capacity - list.Rank(0), 0, list.size()));
  for (unsigned first = threadIdx.x; first < kept; first += kUnroll * kThreads) {
    Word values[kUnroll] = {};
    std::int64_t firsts[kUnroll] = {};
#pragma unroll
    for (unsigned u = 0; u < kUnroll; ++u) {
      if (first + u * kThreads >= kept) continue;
      const auto at = list.Position<std::int64_t>(first + u * kThreads);
      if (out.values != nullptr) values[u] = input[at];
      if (out.firsts != nullptr) firsts[u] = positions != nullptr ? +positions[at] : +at;
    }
#pragma unroll
    for (unsigned u = 0; u < kUnroll; ++u) {
      const unsigned i = first + u * kThreads;
      if (i >= kept) continue;
      const std::int64_t run = list.Rank(i);
      if (out.values != nullptr)
        static_cast<Word*>(out.values)[run * out.values_stride] = values[u];
      if (out.firsts != nullptr) out.firsts[run] = firsts[u];
      if (out.counts != nullptr && i + 1 < list.size()) {
        out.counts[run * out.counts_stride] =
            list.Position<std::int64_t>(i + 1) - list.Position<std::int64_t>(i);
      }
    }
  }
  if (out.counts != nullptr && threadIdx.x == kThreads - 1 && kept > 0 && kept == list.size()) {
    out.counts[list.Rank(kept - 1) * out.counts_stride] =
        NextHead(heads, count) - list.Position<std::int64_t>(kept - 1);
  }

  if (out.inverse == nullptr) return;
  const std::int64_t start = std::int64_t{blockIdx.x} * kTileFlags;
  const std::int64_t end = std::min(start + kTileFlags, +count);
  for (std::int64_t first = start + threadIdx.x; first < end; first += kUnroll * kThreads) {
    std::int64_t targets[kUnroll];
    unsigned through[kUnroll];  // The tile's heads up to the element.
#pragma unroll
    for (unsigned u = 0; u < kUnroll; ++u) {
      const auto i = static_cast<std::uint64_t>(std::min(first + u * kThreads, end - 1));
      targets[u] = positions != nullptr ? +positions[i] : static_cast<std::int64_t>(i);
      through[u] = heads.before_word[i / kWordFlags] +
                   __popc(heads.words[i / kWordFlags] << (kWordFlags - 1 - i % kWordFlags));
    }
#pragma unroll
    for (unsigned u = 0; u < kUnroll; ++u) {
      if (first + u * kThreads < end) out.inverse[targets[u]] = list.Rank(through[u]) - 1;
    }
  }
}

}  // namespace

HeadRanker::HeadRanker(Rule rule, DataType dtype, std::int64_t max_count,
                       core::Workspace& workspace)
    : rule_(rule), dtype_(dtype), max_count_(max_count) {
  const std::int64_t tiles = math::CeilDiv(max_count, kTileFlags);
  // Most tiles of a table are usually beyond its end, and their blocks would only take time.
  blocks_ = rule == Rule::kNonzero ? std::min(tiles, DeviceInfo::Current().BusyThreads() / kThreads)
                                   : tiles;
  words_ = workspace.Reserve<std::uint32_t>(tiles * kThreads);
  before_word_ = workspace.Reserve<std::uint16_t>(tiles * kThreads);
  first_in_tile_ = workspace.Reserve<std::uint16_t>(tiles);
  before_tile_ = workspace.Reserve<std::int64_t>(tiles + 1);
}

Heads HeadRanker::Rank(const core::Context& context, const void* input, const std::uint64_t* count,
                       const base::CountCheck& check) const {
  const Heads heads{{words_.In(context), before_word_.In(context), before_tile_.In(context)},
                    first_in_tile_.In(context)};
  const Extent extent{max_count_, count};
  math::VisitWord(ElementSize(dtype_), [&]<class Word>(Word) {
    Launch(context, MarkHeads<Word>, WithPdl({blocks_}), static_cast<const Word*>(input), extent,
           rule_, {dtype_, false}, IsInteger(dtype_), heads);
  });
  Launch(context, ScanHeadTiles, WithPdl({1, kScanThreads}), heads.before_tile, extent, check,
         SinkFor(context));
  return heads;
}

}  // namespace sets

RunEncoder::RunEncoder(base::RunInput kind, DataType dtype, std::int64_t count,
                       core::Workspace& workspace)
    : dtype_(dtype),
      count_(count),
      ranker_(kind == base::RunInput::kElements ? sets::Rule::kDiffersFromPrevious
                                                : sets::Rule::kFirstOrNonzero,
              dtype, count, workspace) {}

void RunEncoder::Run(const core::Context& context, const void* input, const std::int64_t* positions,
                     const base::GroupSink& sink, const std::uint64_t* proceed) const {
  std::optional<HostCount> runs;
  const base::CountCheck check =
      sink.check ? *sink.check : base::CountCheck::Store(1, runs.emplace(context).address());
  const sets::Heads heads = ranker_.Rank(context, input, proceed, check);
  const base::GroupOutputs out = sink.outputs(runs ? runs->Wait() : 0);
  math::VisitWord(ElementSize(dtype_), [&]<class Word>(Word) {
    Launch(context, sets::WriteRuns<Word>, WithPdl({math::CeilDiv(count_, kTileFlags)}),
           static_cast<const Word*>(input), count_, positions, heads, out, proceed);
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
