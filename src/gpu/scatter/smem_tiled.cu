// Single elements on long lines, with more targets than a team has bins for. A block owns a window
// of a line's targets, and merges what goes there by sweeps.
//
// If a line has several windows, each tile of its elements is first sorted by window.

#include "gpu/primitives/block_scan.cuh"
#include "gpu/scatter/smem_accumulate.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

static_assert(kMaxWindowed / kWindow < kThreads, "A thread counts for each window");
constexpr int kDealt = 16;  // By each thread.
constexpr unsigned kTile = kDealt * kThreads;
constexpr unsigned kSweepers = 512;

struct Windows {
  unsigned targets;
  math::Divider<std::uint32_t> count;  // For each line, as the tiles are.
  math::Divider<std::uint32_t> tiles;
  int fraction_bits;
  unsigned sharing_shift;  // Two to this power warps share a sorted tile.
  // The sorted tiles. A tag is the place in the tile times `kWindow`, plus that in the window.
  std::uint32_t* tags;
  void* elements;
  std::uint16_t* ends;  // Of each window in each tile.
};

template <class Word>
__global__ void __launch_bounds__(kThreads)
    DealTiles(const TRIOPS_GRID_CONSTANT Lines lines, const Windows windows, const Indices indices,
              const Memory memory) {
  constexpr unsigned kNone = ~0U;
  __shared__ unsigned starts[kThreads];
  auto* const tags = static_cast<std::uint32_t*>(DynamicSharedMemory());
  auto* const sorted = reinterpret_cast<Word*>(tags + kTile);
  const auto [line, tile] = windows.tiles.Divide(blockIdx.x);
  const auto start = lines.starts(line);
  const auto length = static_cast<unsigned>(lines.length);
  starts[threadIdx.x] = 0;
  __syncthreads();

  std::uint64_t loaded[kDealt];
  Word elements[kDealt];
#pragma unroll
  for (int u = 0; u < kDealt; ++u) {
    const unsigned position =
        std::min<unsigned>(tile * kTile + u * kThreads + threadIdx.x, length - 1);
    loaded[u] = indices.Load(start[ScatterLayout::kIndex] + position * lines.index_step);
    elements[u] = *reinterpret_cast<const Word*>(memory.source + start[ScatterLayout::kSource] +
                                                 position * lines.source_step);
  }
  BadIndex bad;
  unsigned ranked[kDealt];  // The target times `kTile`, plus the rank in its window.
#pragma unroll
  for (int u = 0; u < kDealt; ++u) {
    unsigned target = 0;
    const bool is_good = indices.Resolve(loaded[u], target, bad) &&
                         tile * kTile + u * kThreads + threadIdx.x < length;
    ranked[u] = is_good ? target * kTile + atomicAdd(&starts[target / kWindow], 1U) : +kNone;
  }
  indices.Report(bad);
  __syncthreads();
  const unsigned own = starts[threadIdx.x];
  const auto [before, total] = BlockPrefixSum(own);
  starts[threadIdx.x] = before;
  if (threadIdx.x < windows.count.divisor())
    windows.ends[std::size_t{blockIdx.x} * windows.count.divisor() + threadIdx.x] =
        static_cast<std::uint16_t>(before + own);
  __syncthreads();
#pragma unroll
  for (int u = 0; u < kDealt; ++u) {
    if (ranked[u] == kNone) continue;
    const unsigned target = ranked[u] / kTile;
    const unsigned place = starts[target / kWindow] + ranked[u] % kTile;
    tags[place] = (u * kThreads + threadIdx.x) * kWindow + target % kWindow;
    sorted[place] = elements[u];
  }
  __syncthreads();
  const std::size_t first = std::size_t{line} * length + tile * kTile;
#pragma unroll 4
  for (unsigned place = threadIdx.x; place < total; place += kThreads) {
    windows.tags[first + place] = tags[place];
    static_cast<Word*>(windows.elements)[first + place] = sorted[place];
  }
}

// Where a block finds the elements of its window: on their line, or in its sorted tiles.
struct Feed {
  const std::uint32_t* tags;  // Null if the line is not dealt.
  const std::uint16_t* ends;
  unsigned windows;
  bool is_first;
  std::int64_t index;
  std::int64_t index_step;
  const char* elements;
  std::int64_t element_step;
  unsigned length;
  unsigned sharing_shift;
};

// Calls `visit(target, element, position)` for all that goes to a window, with all lanes of a warp
// at once. Those that have nothing get the target `kWindow`.
template <class T, class Visit>
__device__ __forceinline__ BadIndex SweepWindow(const Feed& feed, const Indices& indices,
                                                const Visit& visit) {
  constexpr int kUnroll = 4;
  const unsigned lane = threadIdx.x % WarpSize();
  const unsigned round = kUnroll * WarpSize();
  const bool is_dealt = feed.tags != nullptr;
  const unsigned step = is_dealt ? +kTile : +round;
  const unsigned warp = threadIdx.x / WarpSize();
  const unsigned share = warp & ((1U << feed.sharing_shift) - 1);
  BadIndex bad;
#pragma unroll 1
  for (unsigned first = (warp >> feed.sharing_shift) * step; first < feed.length;
       first += (kSweepers / WarpSize() >> feed.sharing_shift) * step) {
    unsigned begin = first;
    unsigned end = std::min(first + round, +feed.length);
    if (is_dealt) {
      const std::uint16_t* const ends = feed.ends + first / kTile * feed.windows;
      begin = first + (feed.is_first ? 0 : ends[-1]) + share * round;
      end = first + ends[0];
    }
#pragma unroll 1
    for (; begin < end; begin += round << feed.sharing_shift) {
      std::uint64_t loaded[kUnroll];
      T elements[kUnroll];
      const auto place = [&](int u) { return begin + u * WarpSize() + lane; };
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
        const unsigned at = std::min(place(u), end - 1);
        loaded[u] = is_dealt ? feed.tags[at] : indices.Load(feed.index + at * feed.index_step);
        elements[u] = *reinterpret_cast<const T*>(feed.elements + at * feed.element_step);
      }
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
        if (begin + u * WarpSize() >= end) break;
        const auto tag = static_cast<unsigned>(loaded[u]);
        unsigned target = tag % kWindow;
        const bool is_good =
            (is_dealt || indices.Resolve(loaded[u], target, bad)) && place(u) < end;
        visit(is_good ? +target : +kWindow, elements[u],
              is_dealt ? first + tag / kWindow : place(u));
      }
    }
  }
  return bad;
}

template <class T, class Rule>
__global__ void __launch_bounds__(kSweepers, 3)
    MergeWindows(const TRIOPS_GRID_CONSTANT Lines lines, const Windows windows,
                 const Indices indices, const Memory memory, const GpuMerger<T> merger) {
  const auto [line, window] = windows.count.Divide(blockIdx.x);
  const unsigned targets = std::min(windows.targets - window * kWindow, +kWindow);
  const Sweeps<T, Rule> sweeps(targets, windows.fraction_bits, merger);
  const auto start = lines.starts(line);
  const auto length = static_cast<unsigned>(lines.length);
  const unsigned count = windows.count.divisor();
  Feed feed{nullptr,
            nullptr,
            count,
            window == 0,
            start[ScatterLayout::kIndex],
            lines.index_step,
            memory.source + start[ScatterLayout::kSource],
            lines.source_step,
            length,
            windows.sharing_shift};
  if (windows.tags != nullptr) {
    feed.tags = windows.tags + std::size_t{line} * length;
    feed.ends = windows.ends + std::size_t{line} * windows.tiles.divisor() * count + window;
    feed.elements =
        static_cast<const char*>(windows.elements) + std::size_t{line} * length * sizeof(T);
    feed.element_step = sizeof(T);
  }
  GridDependencySync();
  __syncthreads();
  indices.Report(SweepWindow<T>(feed, indices, [&](auto... element) { sweeps.Mark(element...); }));
  __syncthreads();
  SweepWindow<T>(feed, indices, [&](auto... element) { sweeps.Collect(element...); });
  __syncthreads();
  const std::int64_t first = start[ScatterLayout::kOut] + window * kWindow * lines.target_step;
  sweeps.template Write<kWindow / kSweepers>(targets, memory,
                                             [&](unsigned target, std::int64_t& offset) {
                                               offset = first + target * lines.target_step;
                                               return true;
                                             });
}

}  // namespace

Writer WriteThroughWindows(const ScatterLayout& layout, core::Workspace& workspace) {
  const Lines lines(layout, Joined({layout.lines, layout.slice}));
  const std::int64_t count = math::CeilDiv(layout.axis.count(), kWindow);
  const std::int64_t tiles = math::CeilDiv(lines.length, kTile);
  const std::int64_t dealt = count > 1 ? layout.count() : 0;
  const auto tags = workspace.Reserve<std::uint32_t>(dealt);
  const auto elements =
      workspace.Reserve<char>(dealt * static_cast<std::int64_t>(ElementSize(layout.dtype)));
  const auto ends = workspace.Reserve<std::uint16_t>(count > 1 ? lines.count * tiles * count : 0);
  // A window's part of a tile feeds a warp for each 128 elements. Wide warps are only eight.
  const auto sharers =
      static_cast<std::uint64_t>(std::clamp<std::int64_t>(kTile / 128 / count, 1, 8));
  const Windows geometry{static_cast<unsigned>(layout.axis.count()),
                         math::Divider<std::uint32_t>(count),
                         math::Divider<std::uint32_t>(tiles),
                         FractionBits(layout),
                         count > 1 ? static_cast<unsigned>(std::bit_width(sharers)) - 1 : 0,
                         nullptr,
                         nullptr,
                         nullptr};

  return {
      [=](const core::Context& context, const ScatterLayout::Data& data) {
        const Indices indices = IndicesOf(context, layout, data);
        VisitRule<false>(layout, [&]<class T, class Rule>(T, Rule) {
          Windows windows = geometry;
          if (count > 1) {
            windows.tags = tags.In(context);
            windows.elements = elements.In(context);
            windows.ends = ends.In(context);
            Launch(context, DealTiles<math::WordOf<T>>,
                   {lines.count * tiles, kThreads, kTile * (4 + sizeof(T))}, lines, windows,
                   indices, Memory(data));
          }
          const std::size_t bytes = Sweeps<T, Rule>::BytesFor(std::min(windows.targets, +kWindow));
          Launch(context, MergeWindows<T, Rule>, WithPdl({lines.count * count, kSweepers, bytes}),
                 lines, windows, indices, Memory(data), MergerOf<T>(layout, data));
        });
      },
      true};
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
