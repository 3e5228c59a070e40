// Single elements on many lines, with more targets than a team has bins for. A block owns a window
// of a line's targets in shared memory, where atomics are far quicker, and sweeps twice over what
// goes there. The first sweep gives each target the highest mark of its elements, and the second
// collects them by that mark. Neither depends on the order:
//
//   plain writes  The mark is the position, and the element that has the highest one stays.
//   sums          The mark is the magnitude. It scales the elements to integers, which add exactly.
//
// If a line has several windows, each tile of its elements is first sorted by window.

#include <bit>
#include <cmath>

#include "gpu/kernel/block_scan.h"
#include "gpu/scatter/places.h"

namespace infini::ops::TRIOPS_VENDOR {
namespace {

static_assert(kMostWindowed / kWindow < kThreads, "A thread counts for each window");
constexpr int kDealt = 16;  // By each thread.
constexpr unsigned kTile = kDealt * kThreads;
constexpr unsigned kSweepers = 512;

struct Windows {
  unsigned targets;
  math::Divider<std::uint32_t> count;  // For each line, as the tiles are.
  math::Divider<std::uint32_t> tiles;
  int fraction_bits;  // That a sum keeps beyond those of its largest element.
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

// Combines the values of a warp whose lanes all have one target, as atomics on one address take
// turns. Returns whether this lane is still to deliver its value.
template <class T, class Combine>
__device__ bool CombineIfAlike(unsigned target, T& value, const Combine& combine) {
  if (Ballot(target != Shuffle(target, 0)) != 0) return true;
  for (unsigned distance = 1; distance < WarpSize(); distance *= 2)
    value = combine(value, ShuffleXor(value, distance));
  return threadIdx.x % WarpSize() == 0;
}

template <class Word>
struct LastWins {
  using Slot = Word;

  __device__ static unsigned Mark(Word /*element*/, unsigned position) { return position + 1; }

  __device__ static void Collect(const Windows& /*windows*/, Slot* slots, unsigned target,
                                 unsigned mark, Word element, unsigned position) {
    if (target < kWindow && mark == position + 1) slots[target] = element;
  }

  __device__ static Word Total(const Windows& /*windows*/, Slot slot, unsigned /*mark*/) {
    return slot;
  }
};

template <class T>
struct ExactSum {
  // Shared memory adds only 32 bits in one step.
  struct Slot {
    unsigned low;
    unsigned high;
  };
  static constexpr unsigned kInfinity = 0x7f800000;
  static constexpr int kMantissa = 23;

  // Above 0, and least for -0.0.
  __device__ static unsigned Mark(T element, unsigned /*position*/) {
    const auto bits = std::bit_cast<unsigned>(GpuMerger<T>::Read(element));
    return 2 * std::min(bits & 0x7fffffff, kInfinity + 1) + 2 - (bits >> 31);
  }
  __device__ static unsigned MagnitudeOf(unsigned mark) { return (mark - 1) / 2; }
  __device__ static int ExponentOf(unsigned magnitude) {
    return std::max(static_cast<int>(magnitude >> kMantissa), 1);
  }

  __device__ static void Collect(const Windows& windows, Slot* slots, unsigned target,
                                 unsigned mark, T element, unsigned /*position*/) {
    const auto bits = std::bit_cast<unsigned>(GpuMerger<T>::Read(element));
    const unsigned magnitude = bits & 0x7fffffff;
    using Sum = unsigned long long;
    const Sum digits = magnitude - ((ExponentOf(magnitude) - 1) << kMantissa);
    const unsigned below = ExponentOf(MagnitudeOf(mark)) - ExponentOf(magnitude);
    Sum scaled = digits << windows.fraction_bits >> std::min(below, 63U);
    if (bits != magnitude) scaled = -scaled;
    // Beside an infinity, the two halves count those of each sign.
    if (MagnitudeOf(mark) >= kInfinity)
      scaled = magnitude != kInfinity ? 0 : bits == kInfinity ? 1 : Sum{1} << 32;
    if (!CombineIfAlike(target, scaled, [](Sum a, Sum b) { return a + b; }) || target >= kWindow)
      return;
    const auto low = static_cast<unsigned>(scaled);
    const unsigned carry = atomicAdd(&slots[target].low, low) + low < low ? 1 : 0;
    atomicAdd(&slots[target].high, static_cast<unsigned>(scaled >> 32) + carry);
  }

  __device__ static float Total(const Windows& windows, Slot slot, unsigned mark) {
    const unsigned magnitude = MagnitudeOf(mark);
    if (magnitude == 0) return mark == 1 ? -0.0F : 0.0F;
    if (magnitude >= kInfinity) {
      const bool is_nan = magnitude > kInfinity || (slot.low != 0 && slot.high != 0);
      return std::bit_cast<float>(is_nan          ? 0x7fc00000
                                  : slot.low != 0 ? +kInfinity
                                                  : kInfinity | 1U << 31);
    }
    const auto sum = static_cast<std::int64_t>(std::uint64_t{slot.high} << 32 | slot.low);
    return ldexpf(static_cast<float>(sum),
                  ExponentOf(magnitude) - 127 - kMantissa - windows.fraction_bits);
  }
};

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
  BadIndex bad;
#pragma unroll 1
  for (unsigned first = threadIdx.x / WarpSize() * step; first < feed.length;
       first += kSweepers / WarpSize() * step) {
    unsigned begin = first;
    unsigned end = std::min(first + round, +feed.length);
    if (is_dealt) {
      const std::uint16_t* const ends = feed.ends + first / kTile * feed.windows;
      begin = first + (feed.is_first ? 0 : ends[-1]);
      end = first + ends[0];
    }
#pragma unroll 1
    for (; begin < end; begin += round) {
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
  auto* const marks = static_cast<unsigned*>(DynamicSharedMemory());
  auto* const slots = reinterpret_cast<typename Rule::Slot*>(marks + targets + targets % 2);
  for (unsigned target = threadIdx.x; target < targets; target += kSweepers) {
    marks[target] = 0;
    slots[target] = {};
  }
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
            length};
  if (windows.tags != nullptr) {
    feed.tags = windows.tags + std::size_t{line} * length;
    feed.ends = windows.ends + std::size_t{line} * windows.tiles.divisor() * count + window;
    feed.elements =
        static_cast<const char*>(windows.elements) + std::size_t{line} * length * sizeof(T);
    feed.element_step = sizeof(T);
  }
  JoinChain();
  __syncthreads();
  const BadIndex bad =
      SweepWindow<T>(feed, indices, [marks](unsigned target, T element, unsigned position) {
        unsigned mark = Rule::Mark(element, position);
        if (CombineIfAlike(target, mark, [](unsigned a, unsigned b) { return a < b ? +b : +a; }) &&
            target < kWindow)
          atomicMax(marks + target, mark);
      });
  indices.Report(bad);
  __syncthreads();
  SweepWindow<T>(feed, indices, [&](unsigned target, T element, unsigned position) {
    Rule::Collect(windows, slots, target, marks[target % kWindow], element, position);
  });
  __syncthreads();

  constexpr int kEach = kWindow / kSweepers;
  const std::int64_t first =
      start[ScatterLayout::kOut] + (window * kWindow + threadIdx.x) * lines.target_step;
  unsigned mark[kEach];
  T self[kEach] = {};
#pragma unroll
  for (int u = 0; u < kEach; ++u) {
    const unsigned target = u * kSweepers + threadIdx.x;
    if (target >= targets) break;
    mark[u] = marks[target];
    if (mark[u] != 0 ? merger.reads_self() : memory.copies())
      self[u] =
          *reinterpret_cast<const T*>(memory.input + first + u * kSweepers * lines.target_step);
  }
#pragma unroll
  for (int u = 0; u < kEach; ++u) {
    const unsigned target = u * kSweepers + threadIdx.x;
    if (target >= targets) break;
    if (mark[u] != 0)
      self[u] = merger.Finish(self[u], Rule::Total(windows, slots[target], mark[u]), 1);
    if (mark[u] != 0 || memory.copies())
      *reinterpret_cast<T*>(memory.out + first + u * kSweepers * lines.target_step) = self[u];
  }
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
  // A sum has 63 bits: 24 for an element, and room for all of a line.
  const int fraction_bits =
      63 - 24 - static_cast<int>(std::bit_width(static_cast<std::uint64_t>(lines.length)));
  const Windows geometry{static_cast<unsigned>(layout.axis.count()),
                         math::Divider<std::uint32_t>(count),
                         math::Divider<std::uint32_t>(tiles),
                         fraction_bits,
                         nullptr,
                         nullptr,
                         nullptr};

  return {[=](const core::Context& context, const ScatterLayout::Data& data) {
            const Indices indices = IndicesOf(context, layout, data);
            math::VisitMerged(layout.dtype, layout.merge, [&]<class T>(T) {
              if constexpr (!std::is_same_v<T, double>) {
                using Rule = std::conditional_t<GpuMerger<T>::kIsFloat, ExactSum<T>, LastWins<T>>;
                Windows windows = geometry;
                if (count > 1) {
                  windows.tags = tags.In(context);
                  windows.elements = elements.In(context);
                  windows.ends = ends.In(context);
                  Launch(context, DealTiles<math::WordOf<T>>,
                         {lines.count * tiles, kThreads, kTile * (4 + sizeof(T))}, lines, windows,
                         indices, Memory(data));
                }
                const std::size_t bytes =
                    (std::min(windows.targets, +kWindow) + 1) * (4 + sizeof(typename Rule::Slot));
                Launch(context, MergeWindows<T, Rule>,
                       {lines.count * count, kSweepers, bytes, true}, lines, windows, indices,
                       Memory(data), MergerOf<T>(layout, data));
              }
            });
          },
          true};
}

}  // namespace infini::ops::TRIOPS_VENDOR
