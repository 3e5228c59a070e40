// A single-pass chained scan, for every layout and dtype. A block takes one tile (tiling.h), and a
// thread one slice of one column of it:
//
//   1. The block loads the tile into shared memory (shared_tile.cuh).
//   2. Each thread reduces its slice, and the block scans those totals.
//   3. If segments are longer than a tile, a look-back adds the earlier tiles (look_back.cuh).
//   4. Each thread scans its slice from its prefix, and the block stores the tile.
//
// The layout alone decides what is combined with what, so the bits are the same on every run.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "gpu/primitives/launch.cuh"
#include "gpu/scan/accumulator.cuh"
#include "gpu/scan/block_slices.cuh"
#include "gpu/scan/look_back.cuh"
#include "gpu/scan/scanner.h"
#include "gpu/scan/shared_tile.cuh"
#include "gpu/scan/warp_scan.cuh"
#include "math/scan_ops.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using base::ScanLayout;

constexpr std::size_t kInput = ScanLayout::kInput;
constexpr std::size_t kOut = ScanLayout::kOut;

// A thread reads this many items before it writes any, so that their latencies overlap.
constexpr unsigned kBatch = 4;

struct ScanCall {
  core::Operand input, out;
  bool multiplies;
  std::uint32_t first_tile;
  unsigned* tile_counter;  // Null unless tiles are chained.
  std::uint64_t* nodes;
};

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

template <class Op, class T>
__device__ void ScanSharedTile(const ScanTiling& tiling, const ScanTile& tile, T* smem,
                               void* scratch, std::uint64_t* nodes) {
  using Math = ScanMath<Op, T>;
  using Total = typename Math::Total;
  const unsigned positions = tile.rows * tile.length;
  const unsigned length = tiling.along.step;
  const unsigned pitch = tiling.pitch;
  if (tiling.slices == 1) {
#pragma unroll 1
    for (unsigned column = threadIdx.x; column < tile.columns; column += kThreads)
      ThreadScan(RunningTotal<Op, T>(), 0, length).Scan(smem + column, pitch, positions);
    return;
  }

  // Each thread reduces the part of its slice that lies in the segment where the slice ends.
  BlockSlices<Math> block(tiling, tile, static_cast<Total*>(scratch));
  const unsigned items = tiling.items;
  const unsigned first = block.slice * items;
  const unsigned end = block.is_active ? std::min(first + items, positions) : 0;
  // The offset of the slice's last item in its segment.
  const unsigned depth = tiling.by_length.Divide(first + items - 1).remainder;
  const Total own = Math::TotalOf(std::max(first, first + items - 1 - depth), end,
                                  [&](unsigned i) { return smem[i * pitch + block.column]; });

  // A segmented Sklansky scan of those totals. `rank` numbers the slices within a segment.
  const unsigned rank = block.is_active ? tiling.by_items.Divide(depth).quotient : 0;
  Total after = own;
  const Total* totals = block.Exchange(after);
  for (unsigned half = 1; half * items < length; half *= 2) {
    if ((rank & half) != 0)
      after = Math::Combine(totals[(block.slice - (rank & (half - 1)) - 1) * block.width], after);
    totals = block.Exchange(after);
  }

  // The thread's prefix comes from the slice before it, and from the earlier tiles.
  const unsigned offset_in_segment = tiling.by_length.Divide(first).remainder;
  Total before = Math::Identity();
  if (offset_in_segment != 0) before = totals[(block.slice - 1) * block.width];
  if (tiling.IsChained()) {
    LookBack(tiling, tile, block, reinterpret_cast<ScanNode<Total>*>(nodes),
             totals[(tiling.slices - 1) * block.width], [&](Total earlier) {
               before = Math::Combine(earlier, before);
               if constexpr (Math::kSumsFloats) after = Math::Combine(earlier, after);
             });
  }
  if (first >= end) return;
  RunningTotal<Op, T> total(before);
  // The total of the slice is known only if the slice lies within one segment.
  if (depth >= items - 1) total.EndAt(own, after);
  ThreadScan(total, offset_in_segment, length)
      .Scan(smem + first * pitch + block.column, pitch, end - first);
}

template <class T>
__global__ void __launch_bounds__(kThreads, kResidentBlocks)
    ScanTiles(const ScanCall call, const TRIOPS_GRID_CONSTANT ScanTiling tiling) {
  // It is sized for products, whose totals are the larger.
  __shared__ typename ScanMath<math::Product, T>::Total scratch[2 * kThreads];
  // This block's tile, and a later one to prefetch. Blocks spend much of their time waiting for
  // each other, and the prefetch keeps memory busy meanwhile. On an H200, a long scan takes 5%
  // longer without it.
  __shared__ ScanTile tiles[2];
  if (threadIdx.x < 2) {
    std::uint32_t number = call.first_tile + blockIdx.x + threadIdx.x * tiling.prefetch_distance;
    // Chained tiles are numbered as their blocks start, so none waits for one that is not running.
    if (call.tile_counter != nullptr && threadIdx.x == 0) number = atomicAdd(call.tile_counter, 1U);
    tiles[threadIdx.x] = tiling.Tile(number);
  }
  __syncthreads();
  const ScanTile& tile = tiles[0];
  const auto size = static_cast<unsigned>(ElementSize(call.input.dtype));
  const auto input = [&](const ScanTile& of) {
    return static_cast<char*>(call.input.data) + of.at[kInput] * size;
  };
  const auto out = [&] { return static_cast<T*>(call.out.data) + tile.at[kOut]; };
  T* const smem = SharedTileFor(tiling, input(tile), call.input.dtype != call.out.dtype, out());

  if (call.first_tile + blockIdx.x < tiling.prefetching_tiles)
    TileMover(tiling.input_walk, tiles[1])
        .PrefetchTile(input(tiles[1]), size, tiling.cache_lines_per_run);
  LoadSharedTile({tiling.input_walk, tile}, input(tile), call.input.dtype, call.out.dtype, smem);
  __syncthreads();
  if (call.multiplies) {
    ScanSharedTile<math::Product>(tiling, tile, smem, scratch, call.nodes);
  } else {
    ScanSharedTile<math::Sum>(tiling, tile, smem, scratch, call.nodes);
  }
  __syncthreads();
  StoreSharedTile({tiling.out_walk, tile}, out(), smem);
}

// Integers of one width share a kernel.
template <class T>
using Scanned = std::conditional_t<IsFloatingPoint(math::kDataTypeOf<T>), T, math::WordOf<T>>;

// Calls `visitor` with the operator of `kind`, and a zero of the type that `dtype` is scanned as.
template <class Visitor>
void VisitScan(base::ScanKind kind, DataType dtype, const Visitor& visitor) {
  math::VisitType(dtype, [&]<class T>(T) {
    switch (kind) {
      case base::ScanKind::kSum:
        return visitor(math::Sum{}, Scanned<T>{});
      case base::ScanKind::kProduct:
        return visitor(math::Product{}, Scanned<T>{});
    }
  });
}

}  // namespace

int Scanner::SharedTileBytes() { return kResidentBytes; }

int Scanner::NodeWords(DataType dtype) const {
  int words = 0;
  VisitScan(kind_, dtype, [&]<class Op, class T>(Op, T) {
    words = ScanNode<typename ScanMath<Op, T>::Total>::kWords;
  });
  return words;
}

void Scanner::Run(const core::Context& context, const Tensor& input, const Tensor& out) const {
  if (short_segments_) {
    const ShortSegments& segments = *short_segments_;
    const unsigned threads = segments.count << segments.lane_bits;
    const Grid grid = WithPdl({math::CeilDiv(threads, kStreamingThreads), kStreamingThreads});
    return VisitScan(kind_, out.dtype(), [&]<class Op, class T>(Op, T) {
      Launch(context, ScanShortSegments<Op, T>, grid, static_cast<const T*>(input.data()),
             static_cast<T*>(out.data()), segments);
    });
  }
  ScanCall call{input, out, kind_ == base::ScanKind::kProduct, 0, nullptr, nullptr};
  const auto kernel =
      math::VisitType(out.dtype(), []<class T>(T) { return &ScanTiles<Scanned<T>>; });
  if (tiling_.IsChained()) {
    std::uint64_t* const words = words_.In(context);
    ZeroBytes(context, words, static_cast<std::size_t>(word_count_) * sizeof(*words));
    call.tile_counter = reinterpret_cast<unsigned*>(words);
    call.nodes = words + kCounterWords;
  }
  for (std::int64_t first = 0; first < tiling_.count; first += kMaxBlocks) {
    call.first_tile = static_cast<std::uint32_t>(first);
    Launch(context, kernel,
           {std::min(tiling_.count - first, kMaxBlocks), kThreads, tiling_.shared_bytes}, call,
           tiling_);
  }
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
