// `cummax` and `cummin`, by tile_scan.cuh or register_scan.cuh. A total is the largest key so far
// (`math::Extremes`) and its last index, so the kernels are compiled once for each width.
//
// Beside each element, a shared tile has 16 bits that say where its result came from: an offset in
// the tile, or the winner of the earlier tiles. They become indices as the tile is stored.

#include "gpu/scan/extreme_scanner.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "gpu/scan/register_scan.cuh"
#include "gpu/scan/tile_scan.cuh"
#include "gpu/scan/tuning.h"
#include "math/word_reducers.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

constexpr std::size_t kInput = base::ScanLayout::kInput;
constexpr std::size_t kOut = base::ScanLayout::kOut;

// An offset along the tile, or `kCarried` plus the element's column.
using Source = std::uint16_t;
constexpr unsigned kCarried = 1U << 15;
static_assert(kResidentBytes / (1 + sizeof(Source)) < kCarried / 2);

template <class Word>
struct ExtremeMath {
  using Register = std::common_type_t<Word, std::uint32_t>;
  using Key = std::make_signed_t<Register>;
  using Ranking = math::Extremes<Word, Register, Key>;

  // The index is in halves, so that a total has no padding for the look-back to pass on.
  struct Total {
    __device__ static Total Of(Key key, std::int64_t index) {
      return {key, static_cast<std::uint32_t>(index), static_cast<std::int32_t>(index >> 32)};
    }
    __device__ std::int64_t index() const { return std::int64_t{high} << 32 | low; }

    Key key;
    std::uint32_t low;
    std::int32_t high;
  };

  static constexpr Key kLowest = std::numeric_limits<Key>::lowest();

  __device__ static Total Identity() { return Total::Of(kLowest, -1); }
  __device__ static Total Combine(Total earlier, Total later) {
    const bool takes = later.key >= earlier.key && later.high >= 0;
    return {takes ? +later.key : +earlier.key, takes ? +later.low : +earlier.low,
            takes ? +later.high : +earlier.high};
  }
};

template <class Word>
struct ExtremeCall {
  typename ExtremeMath<Word>::Ranking ranking;
  const Word* input;
  Word* values;
  core::Operand indices;
};

// Scans one thread's items in place, and restarts at each new segment.
template <class Word>
struct RunningExtreme {
  using Math = ExtremeMath<Word>;

  __device__ void Scan(const typename Math::Ranking& ranking, const ScanTiling& tiling, Word* smem,
                       Source* sources, unsigned slot, unsigned count) {
#pragma unroll 4
    for (; count > 0; --count, ++offset, slot += tiling.pitch) {
      const Word element = smem[slot];
      const typename Math::Key offered = ranking.KeyOf(element);
      const bool restarts = offset == tiling.along.step;
      if (restarts) offset = 0;
      if (restarts || offered >= key) {
        key = offered;
        bits = element;
        source = offset;
      }
      smem[slot] = bits;
      sources[slot] = static_cast<Source>(source);
    }
  }

  unsigned offset = 0;  // That of the next item in its segment, within the tile.
  typename Math::Key key = Math::kLowest;
  Word bits = 0;
  unsigned source = 0;
};

// Steps 2 to 4 of tile_scan.cuh. `carried` gets the index that each column takes from earlier
// tiles.
template <class Word>
__device__ void ScanExtremesOfTile(const ExtremeCall<Word>& call, const ScanTiling& tiling,
                                   const ScanTile& tile, Word* smem, Source* sources,
                                   std::int64_t* carried, std::uint64_t* nodes) {
  using Math = ExtremeMath<Word>;
  using Total = typename Math::Total;
  if (tiling.slices == 1) {
#pragma unroll 1
    for (unsigned column = threadIdx.x; column < tile.columns; column += kThreads)
      RunningExtreme<Word>().Scan(call.ranking, tiling, smem, sources, column,
                                  tile.rows * tile.length);
    return;
  }

  __shared__ Total scratch[2 * kThreads];
  BlockSlices<Math> block(tiling, tile, scratch);
  const Slice slice(tiling, tile, block);
  const std::int64_t origin = std::int64_t{tile.piece} * tiling.along.step;
  const unsigned from = std::max(slice.first, slice.last_segment);
  typename Math::Key best = Math::kLowest;
  unsigned winner = 0;
#pragma unroll 4
  for (unsigned i = from; i < slice.end; ++i) {
    const typename Math::Key key = call.ranking.KeyOf(smem[i * tiling.pitch + block.column]);
    if (key >= best) winner = i;
    best = std::max(best, key);
  }
  const Total own = Total::Of(best, from < slice.end ? origin + (winner - slice.last_segment) : -1);
  const SlicePrefix<Total> prefix = ScanSlices(tiling, tile, block, slice, own, nodes);
  if (slice.first >= slice.end) return;

  const std::int64_t index = prefix.before.index();
  if (tiling.IsChained() && block.slice == 0) carried[block.column] = index;
  RunningExtreme<Word> running{
      prefix.offset_in_segment, prefix.before.key, call.ranking.ElementOf(prefix.before.key),
      index < origin ? kCarried + block.column : static_cast<unsigned>(index - origin)};
  if (index >= 0 && !call.ranking.IsExact(running.key)) {
    const unsigned row = tiling.by_length.Divide(slice.first).quotient;
    running.bits = call.input[tile.at[kInput] + row * tiling.rows.strides[kInput] +
                              (index - origin) * tiling.along.strides[kInput] +
                              block.column * tiling.columns.strides[kInput]];
  }
  running.Scan(call.ranking, tiling, smem, sources, slice.first * tiling.pitch + block.column,
               slice.end - slice.first);
}

// Where the sources begin in dynamic shared memory.
constexpr std::size_t SourcesOffset(const ScanTiling& tiling) {
  return (tiling.shared_bytes + 1) / sizeof(Source) * sizeof(Source);
}

template <class Word>
__global__ void __launch_bounds__(kThreads, kResidentBlocks)
    ScanExtremes(const ExtremeCall<Word> call, const TileChain chain,
                 const TRIOPS_GRID_CONSTANT ScanTiling tiling) {
  __shared__ std::int64_t carried[kMaxChainedColumns];
  const ClaimedTiles tiles(chain, tiling);
  const ScanTile& tile = tiles.own();
  const Word* const input = call.input + tile.at[kInput];
  Word* const smem = SharedTileFor(tiling, input, false, call.values + tile.at[kOut]);
  auto* const sources =
      reinterpret_cast<Source*>(static_cast<char*>(DynamicSharedMemory()) + SourcesOffset(tiling));

  tiles.PrefetchLater(chain, tiling, call.input, sizeof(Word));
  CopyToSharedTile({tiling.input_walk, tile}, input, smem);
  __syncthreads();
  ScanExtremesOfTile(call, tiling, tile, smem, sources, carried, chain.nodes);
  __syncthreads();

  const TileMover mover(tiling.out_walk, tile);
  StoreSharedTile(mover, call.values + tile.at[kOut], smem);
  const std::uint64_t origin = std::uint64_t{tile.piece} * tiling.along.step;
  const auto store = [&]<class Index>(Index) {
    Index* const indices = static_cast<Index*>(call.indices.data) + tile.at[kOut];
    mover.ForEachElement([&](std::int64_t offset, unsigned slot) {
      const unsigned source = sources[slot];
      StoreStreaming(indices + offset, source < kCarried
                                           ? static_cast<Index>(origin + source)
                                           : static_cast<Index>(carried[source - kCarried]));
    });
  };
  call.indices.dtype == DataType::kInt64 ? store(std::uint64_t{}) : store(std::uint32_t{});
}

// In registers, a total carries its element along, which then need not be read again.
template <class Word>
struct ShortExtremeMath {
  struct Total {
    typename ExtremeMath<Word>::Key key;
    typename ExtremeMath<Word>::Register element;
    std::make_signed_t<decltype(element)> index;
  };

  // Only lanes beyond the end of a segment have this as a later total, and no result needs theirs.
  __device__ static Total Identity() { return {ExtremeMath<Word>::kLowest, 0, 0}; }
  __device__ static Total Combine(Total earlier, Total later) {
    const bool takes = later.key >= earlier.key;
    return {takes ? +later.key : +earlier.key, takes ? +later.element : +earlier.element,
            takes ? +later.index : +earlier.index};
  }
};

template <class Word>
__global__ void __launch_bounds__(ShortSegments::kMaxLanes)
    ScanShortExtremes(const ExtremeCall<Word> call,
                      const TRIOPS_GRID_CONSTANT ShortSegments segments) {
  using Math = ShortExtremeMath<Word>;
  const SegmentLane<ShortSegments::kMaxCostlyItems> lane(segments);
  Word elements[ShortSegments::kMaxCostlyItems] = {};
  typename Math::Total total = Math::Identity();
  const auto append = [&](int i) {
    total = Math::Combine(total, {call.ranking.KeyOf(elements[i]), elements[i], lane.Index(i)});
  };
  GridDependencySync();
  lane.ForEach([&](int i) { elements[i] = call.input[lane.InInput(i)]; });
  lane.ForEach(append);
  total = lane.template Scan<Math>(total);
  lane.ForEach([&](int i) {
    append(i);
    call.values[lane.InOut(i)] = static_cast<Word>(total.element);
    if (call.indices.dtype == DataType::kInt64) {
      static_cast<std::int64_t*>(call.indices.data)[lane.InOut(i)] = total.index;
    } else {
      static_cast<std::int32_t*>(call.indices.data)[lane.InOut(i)] =
          static_cast<std::int32_t>(total.index);
    }
  });
}

// The elements of a tile share its memory with their sources.
ScanTiling::Bytes TileBytes(int size) {
  return {size, size, kResidentBytes * size / (size + int{sizeof(Source)}), true};
}

int NodeWords(std::size_t size) {
  return math::VisitWord(
      size, []<class Word>(Word) { return ScanNode<typename ExtremeMath<Word>::Total>::kWords; });
}

}  // namespace

ExtremeScanner::ExtremeScanner(const char* op, bool is_min, const Tensor& input, std::int64_t dim,
                               const Tensor& values, core::Workspace& workspace)
    : spec_{.kind = is_min ? math::ReduceSpec::Kind::kMin : math::ReduceSpec::Kind::kMax,
            .dtype = input.dtype()},
      short_segments_(ShortSegments::Plan(input, dim, values, ShortSegments::kMaxCostlyItems)),
      grid_(op, base::ScanLayout::Of(input, dim, values),
            TileBytes(static_cast<int>(input.element_size())), NodeWords(input.element_size()),
            workspace) {}

void ExtremeScanner::Run(const core::Context& context, const Tensor& input, const Tensor& values,
                         const Tensor& indices) const {
  const ScanTiling& tiling = grid_.tiling();
  const std::size_t slots = std::size_t{tiling.rows.step} * tiling.along.step * tiling.pitch;
  math::VisitWord(input.element_size(), [&]<class Word>(Word) {
    const ExtremeCall<Word> call{typename ExtremeMath<Word>::Ranking(spec_),
                                 static_cast<const Word*>(input.data()),
                                 static_cast<Word*>(values.data()), indices};
    if (short_segments_) {
      return Launch(context, ScanShortExtremes<Word>,
                    GridOf<typename ShortExtremeMath<Word>::Total>(*short_segments_), call,
                    *short_segments_);
    }
    LaunchOverTiles(context, ScanExtremes<Word>, grid_, call,
                    SourcesOffset(tiling) - tiling.shared_bytes + slots * sizeof(Source));
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
