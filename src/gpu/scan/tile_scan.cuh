#pragma once

// A single-pass chained scan, for every layout. A block takes one tile (tiling.h), and a thread one
// slice of one column of it:
//
//   1. The block loads the tile into shared memory (shared_tile.cuh).
//   2. Each thread reduces its slice, and the block scans those totals.
//   3. If segments are longer than a tile, a look-back adds the earlier tiles (look_back.cuh).
//   4. Each thread scans its slice from its prefix, and the block stores the tile.
//
// The layout alone decides what is combined with what, so the bits are the same on every run.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "gpu/primitives/fill_words.cuh"
#include "gpu/primitives/launch.cuh"
#include "gpu/scan/accumulator.cuh"
#include "gpu/scan/block_slices.cuh"
#include "gpu/scan/look_back.cuh"
#include "gpu/scan/scan_grid.h"
#include "gpu/scan/shared_tile.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// Launches `kernel` with a block for each tile, and `extra_bytes` of shared memory after the tile.
template <class Call>
void LaunchOverTiles(const core::Context& context, void (*kernel)(Call, TileChain, ScanTiling),
                     const ScanGrid& grid, const std::type_identity_t<Call>& call,
                     std::size_t extra_bytes = 0) {
  const ScanTiling& tiling = grid.tiling();
  TileChain chain = grid.Chain(context);
  if (tiling.IsChained())
    FillWords(context, grid.words(context), grid.word_count(), std::uint64_t{0});
  for (std::int64_t first = 0; first < tiling.count; first += kMaxBlocks) {
    chain.first_tile = static_cast<std::uint32_t>(first);
    Launch(context, kernel,
           WithPdl({std::min(tiling.count - first, kMaxBlocks), kThreads,
                    tiling.shared_bytes + extra_bytes}),
           call, chain, tiling);
  }
}

// A block's tile, and a later one to prefetch. Blocks spend much of their time waiting for each
// other, and the prefetch keeps memory busy meanwhile. On an H200, a long scan takes 5% longer
// without it.
class ClaimedTiles {
 public:
  // It waits for the kernel before, and ends with a barrier.
  __device__ ClaimedTiles(const TileChain& chain, const ScanTiling& tiling) {
    __shared__ ScanTile tiles[2];
    GridDependencySync();
    if (threadIdx.x < 2) {
      std::uint32_t number = chain.first_tile + blockIdx.x + threadIdx.x * tiling.prefetch_distance;
      // Chained tiles are numbered as their blocks start, so none waits for one that is not
      // running.
      if (chain.tile_counter != nullptr && threadIdx.x == 0)
        number = atomicAdd(chain.tile_counter, 1U);
      tiles[threadIdx.x] = tiling.Tile(number);
    }
    __syncthreads();
    tiles_ = tiles;
  }

  __device__ const ScanTile& own() const { return tiles_[0]; }

  // The elements of `input` have `size` bytes.
  __device__ void PrefetchLater(const TileChain& chain, const ScanTiling& tiling, const void* input,
                                unsigned size) const {
    if (chain.first_tile + blockIdx.x >= tiling.prefetching_tiles) return;
    TileMover(tiling.input_walk, tiles_[1])
        .PrefetchTile(
            static_cast<const char*>(input) + tiles_[1].at[base::ScanLayout::kInput] * size, size,
            tiling.cache_lines_per_run);
  }

 private:
  const ScanTile* tiles_;
};

// A thread's positions in a tile of more than one slice.
struct Slice {
  template <class Math>
  __device__ Slice(const ScanTiling& tiling, const ScanTile& tile, const BlockSlices<Math>& block)
      : first(block.slice * tiling.items),
        end(block.is_active ? std::min(first + tiling.items, tile.rows * tile.length) : 0),
        depth(tiling.by_length.Divide(first + tiling.items - 1).remainder),
        last_segment(first + tiling.items - 1 - depth) {}

  unsigned first, end;
  unsigned depth;         // The offset of its last item in that item's segment,
  unsigned last_segment;  // and the position at which that segment begins.
};

// The totals of a thread's segment up to the start of its slice, and up to the end.
template <class Total>
struct SlicePrefix {
  Total before, after;
  unsigned offset_in_segment;  // That of the slice's first item, within the tile.
};

// `own` is the total of the part of the slice that lies in the segment where the slice ends.
template <class Math, class Total>
__device__ __forceinline__ SlicePrefix<Total> ScanSlices(const ScanTiling& tiling,
                                                         const ScanTile& tile,
                                                         BlockSlices<Math>& block,
                                                         const Slice& slice, Total own,
                                                         std::uint64_t* nodes) {
  // A segmented Sklansky scan of those totals. `rank` numbers the slices within a segment.
  const unsigned rank = block.is_active ? tiling.by_items.Divide(slice.depth).quotient : 0;
  Total after = own;
  const Total* totals = block.Exchange(after);
  for (unsigned half = 1; half * tiling.items < tiling.along.step; half *= 2) {
    if ((rank & half) != 0)
      after = Math::Combine(totals[(block.slice - (rank & (half - 1)) - 1) * block.width], after);
    totals = block.Exchange(after);
  }

  // The thread's prefix comes from the slice before it, and from the earlier tiles.
  const unsigned offset_in_segment = tiling.by_length.Divide(slice.first).remainder;
  Total before = Math::Identity();
  if (offset_in_segment != 0) before = totals[(block.slice - 1) * block.width];
  if (tiling.IsChained()) {
    LookBack(tiling, tile, block, reinterpret_cast<ScanNode<Total>*>(nodes),
             totals[(tiling.slices - 1) * block.width], [&](Total earlier) {
               before = Math::Combine(earlier, before);
               after = Math::Combine(earlier, after);
             });
  }
  return {before, after, offset_in_segment};
}

// Scans one thread's items in place, and restarts at each new segment.
template <class Op, class T>
class ThreadScan {
 public:
  __device__ ThreadScan(RunningTotal<Op, T> total, unsigned offset_in_segment, unsigned length)
      : total_(total), left_(length - offset_in_segment), length_(length) {}

  __device__ void Scan(T* item, unsigned pitch, unsigned count) {
    for (; count >= kBatch; count -= kBatch, item += kBatch * pitch) {
      T values[kBatch];
#pragma unroll
      for (unsigned u = 0; u < kBatch; ++u) values[u] = item[u * pitch];
      if (left_ >= kBatch) {
        left_ -= kBatch;
        total_.AddAll(values);
#pragma unroll
        for (unsigned u = 0; u < kBatch; ++u) item[u * pitch] = values[u];
      } else {
#pragma unroll
        for (unsigned u = 0; u < kBatch; ++u) item[u * pitch] = Step(values[u]);
      }
    }
#pragma unroll 1
    for (; count > 0; --count, item += pitch) *item = Step(*item);
  }

 private:
  // A thread reads this many items before it writes any, so that their latencies overlap.
  static constexpr unsigned kBatch = 4;

  __device__ T Step(T value) {
    if (left_ == 0) {
      left_ = length_;
      total_ = RunningTotal<Op, T>();
    }
    --left_;
    return total_.Add(value);
  }

  RunningTotal<Op, T> total_;
  unsigned left_, length_;
};

// Steps 2 to 4, in place. `scratch` has room for two totals of each thread.
template <class Op, class T>
__device__ void ScanSharedTile(const ScanTiling& tiling, const ScanTile& tile, T* smem,
                               void* scratch, std::uint64_t* nodes) {
  using Math = ScanMath<Op, T>;
  using Total = typename Math::Total;
  const unsigned length = tiling.along.step;
  const unsigned pitch = tiling.pitch;
  if (tiling.slices == 1) {
#pragma unroll 1
    for (unsigned column = threadIdx.x; column < tile.columns; column += kThreads)
      ThreadScan(RunningTotal<Op, T>(), 0, length)
          .Scan(smem + column, pitch, tile.rows * tile.length);
    return;
  }

  BlockSlices<Math> block(tiling, tile, static_cast<Total*>(scratch));
  const Slice slice(tiling, tile, block);
  const Total own = Math::TotalOf(std::max(slice.first, slice.last_segment), slice.end,
                                  [&](unsigned i) { return smem[i * pitch + block.column]; });
  const SlicePrefix<Total> prefix = ScanSlices(tiling, tile, block, slice, own, nodes);
  if (slice.first >= slice.end) return;
  RunningTotal<Op, T> total(prefix.before);
  // The total of the slice is known only if the slice lies within one segment.
  if (slice.depth >= tiling.items - 1) total.EndAt(own, prefix.after);
  ThreadScan(total, prefix.offset_in_segment, length)
      .Scan(smem + slice.first * pitch + block.column, pitch, slice.end - slice.first);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
