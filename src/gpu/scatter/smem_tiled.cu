// Shared-memory scatter in tiles: stores and sums of single elements with a dense index, on
// segments that are too long for smem_multirow.cu, with more destinations than suit privatized.cu.
//
// A tile is 4096 consecutive destinations of a segment, or 2048 of float64, and has one block.
// 1. If a segment has several tiles, a first kernel partitions each chunk of 4096 positions by
//    tile, with a counting sort in shared memory, and writes it to the workspace.
// 2. A tile's block reads its part of every chunk, or else the whole segment, once for each pass of
//    smem_accumulate.cuh. It then writes its destinations.

#include "gpu/primitives/block_scan.cuh"
#include "gpu/scatter/smem_accumulate.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter {
namespace {

static_assert(kMaxSmemTiles < kThreads, "The partition has a thread for each tile");
constexpr int kItemsPerThread = 16;
constexpr unsigned kChunk = kItemsPerThread * kThreads;
constexpr unsigned kTileThreads = 512;

struct TiledParams {
  unsigned num_dests;
  int tile_bits;                       // A tile has 2^tile_bits destinations.
  math::Divider<std::uint32_t> tiles;  // The tiles and the chunks of one segment.
  math::Divider<std::uint32_t> chunks;
  int fraction_bits;
  unsigned sharing_shift;  // 2^sharing_shift warps share a partitioned chunk.
  // The partitioned chunks. An element's tag is its position in the chunk times `kSmemDests`, plus
  // its destination in the tile.
  std::uint32_t* tags;
  void* elements;
  std::uint16_t* ends;  // Where each tile's elements end in a chunk, as [segment, chunk, tile].
  const std::uint64_t* proceed;
};

template <class Word>
__global__ void __launch_bounds__(kThreads)
    ScatterPartitionByTile(const TRIOPS_GRID_CONSTANT Segments segments, const TiledParams params,
                           const Indices indices, const Pointers pointers) {
  constexpr unsigned kNone = ~0U;
  __shared__ unsigned starts[kThreads];
  if (IsStopped(params.proceed)) return;
  auto* const tags = static_cast<std::uint32_t*>(DynamicSharedMemory());
  auto* const sorted = reinterpret_cast<Word*>(tags + kChunk);
  const auto [segment, chunk] = params.chunks.Divide(blockIdx.x);
  const auto start = segments.starts(segment);
  const auto length = static_cast<unsigned>(segments.length);
  starts[threadIdx.x] = 0;
  __syncthreads();

  std::uint64_t loaded[kItemsPerThread];
  Word elements[kItemsPerThread];
#pragma unroll
  for (int u = 0; u < kItemsPerThread; ++u) {
    const unsigned position =
        std::min<unsigned>(chunk * kChunk + u * kThreads + threadIdx.x, length - 1);
    loaded[u] = indices.Load(start[kIndex] + position * segments.index_step);
    elements[u] = *reinterpret_cast<const Word*>(pointers.source + start[kSource] +
                                                 position * segments.source_step);
  }
  BadIndex bad;
  // Count the elements of each tile. `ranked` is the destination times `kChunk`, plus the rank of
  // the element among those of its tile. That rank is arbitrary, which the passes do not mind.
  unsigned ranked[kItemsPerThread];
#pragma unroll
  for (int u = 0; u < kItemsPerThread; ++u) {
    unsigned dest = 0;
    const bool is_good = indices.Resolve(loaded[u], dest, bad) &&
                         chunk * kChunk + u * kThreads + threadIdx.x < length;
    ranked[u] = is_good ? dest * kChunk + atomicAdd(&starts[dest >> params.tile_bits], 1U) : +kNone;
  }
  indices.Report(bad);
  __syncthreads();
  // Scan the counts, reorder the chunk in shared memory, and write it out coalesced.
  const unsigned own = starts[threadIdx.x];
  const auto [before, total] = BlockPrefixSum(own);
  starts[threadIdx.x] = before;
  if (threadIdx.x < params.tiles.divisor())
    params.ends[std::size_t{blockIdx.x} * params.tiles.divisor() + threadIdx.x] =
        static_cast<std::uint16_t>(before + own);
  __syncthreads();
#pragma unroll
  for (int u = 0; u < kItemsPerThread; ++u) {
    if (ranked[u] == kNone) continue;
    const unsigned dest = ranked[u] / kChunk;
    const unsigned offset = starts[dest >> params.tile_bits] + ranked[u] % kChunk;
    tags[offset] =
        (u * kThreads + threadIdx.x) * kSmemDests + (dest & ((1U << params.tile_bits) - 1));
    sorted[offset] = elements[u];
  }
  __syncthreads();
  const std::size_t first = std::size_t{segment} * length + chunk * kChunk;
#pragma unroll 4
  for (unsigned offset = threadIdx.x; offset < total; offset += kThreads) {
    params.tags[first + offset] = tags[offset];
    static_cast<Word*>(params.elements)[first + offset] = sorted[offset];
  }
}

// Where a block finds the elements of its tile: in the partitioned chunks, or in the operands.
struct TileInput {
  const std::uint32_t* tags;  // Null if the segment is not partitioned.
  const std::uint16_t* ends;
  unsigned num_tiles;
  bool is_first_tile;
  std::int64_t index;
  std::int64_t index_step;
  const char* elements;
  std::int64_t element_step;
  unsigned length;
  unsigned sharing_shift;
};

// Calls `visit(dest, element, position)` for each element of a tile, with all lanes of a physical
// warp together. An idle lane gets `kSmemDests` as `dest`.
template <class T, class Visit>
__device__ __forceinline__ BadIndex ForEachInTile(const TileInput& input, const Indices& indices,
                                                  const Visit& visit) {
  constexpr int kUnroll = 4;
  const unsigned lane = threadIdx.x % WarpSize();
  const unsigned round = kUnroll * WarpSize();
  const bool is_partitioned = input.tags != nullptr;
  const unsigned step = is_partitioned ? +kChunk : +round;
  const unsigned warp = threadIdx.x / WarpSize();
  const unsigned share = warp & ((1U << input.sharing_shift) - 1);
  BadIndex bad;
#pragma unroll 1
  for (unsigned first = (warp >> input.sharing_shift) * step; first < input.length;
       first += (kTileThreads / WarpSize() >> input.sharing_shift) * step) {
    unsigned begin = first;
    unsigned end = std::min(first + round, +input.length);
    if (is_partitioned) {
      const std::uint16_t* const ends = input.ends + first / kChunk * input.num_tiles;
      begin = first + (input.is_first_tile ? 0 : ends[-1]) + share * round;
      end = first + ends[0];
    }
#pragma unroll 1
    for (; begin < end; begin += round << input.sharing_shift) {
      std::uint64_t loaded[kUnroll];
      T elements[kUnroll];
      const auto offset = [&](int u) { return begin + u * WarpSize() + lane; };
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
        const unsigned at = std::min(offset(u), end - 1);
        loaded[u] =
            is_partitioned ? input.tags[at] : indices.Load(input.index + at * input.index_step);
        elements[u] = *reinterpret_cast<const T*>(input.elements + at * input.element_step);
      }
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
        if (begin + u * WarpSize() >= end) break;
        const auto tag = static_cast<unsigned>(loaded[u]);
        unsigned dest = tag % kSmemDests;
        const bool is_good =
            (is_partitioned || indices.Resolve(loaded[u], dest, bad)) && offset(u) < end;
        visit(is_good ? +dest : +kSmemDests, elements[u],
              is_partitioned ? first + tag / kSmemDests : offset(u));
      }
    }
  }
  return bad;
}

// A sum of doubles needs more registers.
template <class T>
constexpr int kMinBlocksPerSm = std::is_same_v<T, double> ? 2 : 3;

template <class T, class Policy>
__global__ void __launch_bounds__(kTileThreads, kMinBlocksPerSm<T>)
    ScatterSmemTiled(const TRIOPS_GRID_CONSTANT Segments segments, const TiledParams params,
                     const Indices indices, const Pointers pointers, const GpuReducer<T> reducer) {
  constexpr unsigned kTileDests = std::is_same_v<T, double> ? kSmemDoubleDests : kSmemDests;
  const auto [segment, tile] = params.tiles.Divide(blockIdx.x);
  const unsigned num_dests = std::min(params.num_dests - tile * kTileDests, +kTileDests);
  const SmemAccumulator<T, Policy> accumulator(num_dests, params.fraction_bits, reducer);
  const auto start = segments.starts(segment);
  const auto length = static_cast<unsigned>(segments.length);
  const unsigned num_tiles = params.tiles.divisor();
  TileInput input{nullptr,
                  nullptr,
                  num_tiles,
                  tile == 0,
                  start[kIndex],
                  segments.index_step,
                  pointers.source + start[kSource],
                  segments.source_step,
                  length,
                  params.sharing_shift};
  if (params.tags != nullptr) {
    input.tags = params.tags + std::size_t{segment} * length;
    input.ends = params.ends + std::size_t{segment} * params.chunks.divisor() * num_tiles + tile;
    input.elements =
        static_cast<const char*>(params.elements) + std::size_t{segment} * length * sizeof(T);
    input.element_step = sizeof(T);
  }
  GridDependencySync();
  if (IsStopped(params.proceed)) return;
  __syncthreads();
  indices.Report(ForEachInTile<T>(input, indices,
                                  [&](auto... element) { accumulator.UpdateMax(element...); }));
  __syncthreads();
  ForEachInTile<T>(input, indices, [&](auto... element) { accumulator.Accumulate(element...); });
  __syncthreads();
  const std::int64_t first = start[kOut] + tile * kTileDests * segments.dest_step;
  accumulator.template Write<kTileDests / kTileThreads>(
      num_dests, pointers, [&](unsigned dest, std::int64_t& offset) {
        offset = first + dest * segments.dest_step;
        return true;
      });
}

}  // namespace

Method PlanSmemTiled(const ScatterLayout& layout, Proceed proceed, core::Workspace& workspace) {
  const Segments segments(layout, layout.ElementSegments());
  const auto tile_dests = static_cast<unsigned>(SmemDestsOf(layout));
  const std::int64_t num_tiles = math::CeilDiv(layout.destinations.count(), tile_dests);
  const std::int64_t chunks = math::CeilDiv(segments.length, kChunk);
  const std::int64_t num_partitioned = num_tiles > 1 ? layout.count() : 0;
  const auto tags = workspace.Reserve<std::uint32_t>(num_partitioned);
  const auto elements = workspace.Reserve<char>(num_partitioned * layout.element_size());
  const auto ends =
      workspace.Reserve<std::uint16_t>(num_tiles > 1 ? segments.count * chunks * num_tiles : 0);
  // A tile's part of a chunk gets a warp for each 128 elements, one round of loads. A block has
  // only 8 warps if they are 64 lanes wide. On an H200, segments of two tiles take 2.3 times as
  // long with one warp for each chunk.
  const auto sharers =
      static_cast<std::uint64_t>(std::clamp<std::int64_t>(kChunk / 128 / num_tiles, 1, 8));
  const TiledParams geometry{static_cast<unsigned>(layout.destinations.count()),
                             std::countr_zero(tile_dests),
                             math::Divider<std::uint32_t>(num_tiles),
                             math::Divider<std::uint32_t>(chunks),
                             FractionBits(layout),
                             num_tiles > 1 ? static_cast<unsigned>(std::bit_width(sharers)) - 1 : 0,
                             nullptr,
                             nullptr,
                             nullptr,
                             nullptr};

  const auto run = [=](const core::Context& context, const ScatterLayout::Data& data) {
    const Indices indices = IndicesOf(context, layout, data);
    VisitPolicy(layout, [&]<class T, class Policy>(T, Policy) {
      TiledParams params = geometry;
      params.proceed = proceed.In(context);
      if (num_tiles > 1) {
        params.tags = tags.In(context);
        params.elements = elements.In(context);
        params.ends = ends.In(context);
        Launch(context, ScatterPartitionByTile<math::WordOf<T>>,
               {segments.count * chunks, kThreads, kChunk * (4 + sizeof(T))}, segments, params,
               indices, Pointers(data));
      }
      const std::size_t bytes =
          SmemAccumulator<T, Policy>::BytesFor(std::min(params.num_dests, tile_dests));
      Launch(context, ScatterSmemTiled<T, Policy>,
             WithPdl({segments.count * num_tiles, kTileThreads, bytes}), segments, params, indices,
             Pointers(data), ReducerOf<T>(layout, data));
    });
  };
  return Method{.run = run, .visits_all_destinations = true, .can_be_stopped = true};
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter
