// Writes by index through atomics whose order does not matter, or need not be repeatable. For plain
// writes, each target learns the highest position that names it, and the winners are then moved.
//
// Atomics on one address take turns. So where a block sees indices repeat, the first places that it
// meets get a slot in shared memory, which takes their atomics until the block ends. The most
// frequent places come early.

#include "gpu/primitives/move.cuh"
#include "gpu/primitives/warp.cuh"
#include "gpu/scatter/places.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using core::Layout;

constexpr int kEach = 4;
constexpr unsigned kTile = kEach * kThreads;
constexpr int kSlotBits = 11;

// The operands of a walk over what is written, ordered by the first.
enum Walked : std::size_t { kValue, kIndex, kTable };

// As many tiles as leave the GPU a few rounds of blocks. But those that run at once should be on
// few lines, whose targets then stay in the cache.
std::int64_t TilesOfBlock(std::int64_t count, std::int64_t length) {
  if (count <= 2 * kTile) return 2;
  return std::clamp<std::int64_t>(std::min(count / 2048, length / 512) / kTile, 1, 32);
}

struct Pushing {
  Pushing(const Layout& walk, std::int64_t length, std::int64_t target_step)
      : walk(walk),
        count(walk.count()),
        target_step(target_step),
        per_block(kTile * TilesOfBlock(count, length)),
        may_crowd(walk.inner().strides[kIndex] != 0 || walk.inner().size < per_block / 16) {}

  OffsetCalculator<Far, 3> walk;
  std::int64_t count;
  std::int64_t target_step;
  std::int64_t per_block;
  bool may_crowd;  // Of wide rows, a block has too few to meet often.
};

struct Claim {
  using Value = unsigned;

  __device__ static Value Identity() { return 0; }
  __device__ static Value Combine(Value a, Value b) { return a < b ? +b : +a; }
  __device__ static void Push(Value* to, Value value) { atomicMax(to, value); }
  __device__ Value Load(std::int64_t position) const { return static_cast<Value>(position + 1); }
  __device__ void Prepare() const {
    for (unsigned i = threadIdx.x; i < to_clear; i += kThreads) table[i] = 0;
  }

  Value* table;
  unsigned to_clear;  // A lone block clears the table itself.
};

template <class T>
struct Add {
  using Value = T;

  __device__ static Value Identity() { return static_cast<T>(-0.0); }
  __device__ static Value Combine(Value a, Value b) { return a + b; }
  __device__ static void Push(Value* to, Value value) { atomicAdd(to, value); }
  __device__ Value Load(std::int64_t offset) const { return source[offset] * alpha; }
  __device__ void Prepare() const {}

  T* table;
  const T* source;
  T alpha;
};

template <class Op>
__global__ void __launch_bounds__(kThreads)
    PushTiles(const TRIOPS_GRID_CONSTANT Pushing pushing, const Indices indices, const Op op) {
  using Value = typename Op::Value;
  using Place = unsigned long long;
  constexpr Place kNowhere = 1ULL << 63;
  __shared__ Place places[1 << kSlotBits];
  __shared__ Value values[1 << kSlotBits];
  __shared__ bool has_repeats;
  if (threadIdx.x == 0) has_repeats = false;
  GridDependencySync();
  op.Prepare();
  __syncthreads();
  const auto takes = [&](unsigned slot, Place place) {
    const Place holder = atomicCAS(&places[slot], kNowhere, place);
    return holder == kNowhere || holder == place;
  };

  BadIndex bad;
  const std::int64_t begin = blockIdx.x * pushing.per_block;
  const std::int64_t end = std::min(begin + pushing.per_block, pushing.count);
#pragma unroll 1
  for (std::int64_t first = begin; first < end; first += kTile) {
    std::uint64_t loaded[kEach];
    std::int64_t offsets[kEach];
    Value value[kEach];
#pragma unroll
    for (int u = 0; u < kEach; ++u) {
      const auto at =
          pushing.walk(std::min<std::int64_t>(first + u * kThreads + threadIdx.x, end - 1));
      loaded[u] = indices.Load(at[kIndex]);
      value[u] = op.Load(at[kValue]);
      offsets[u] = at[kTable];
    }
    if (first == begin && pushing.may_crowd) {
      for (int u = 1; u < kEach; ++u) {
        for (int v = 0; v < u; ++v) {
          if (loaded[u] == loaded[v]) has_repeats = true;
        }
      }
      __syncthreads();
      for (unsigned slot = threadIdx.x; has_repeats && slot < 1U << kSlotBits; slot += kThreads) {
        places[slot] = kNowhere;
        values[slot] = Op::Identity();
      }
      __syncthreads();
    }
#pragma unroll
    for (int u = 0; u < kEach; ++u) {
      std::int64_t target = 0;
      const bool is_good =
          indices.Resolve(loaded[u], target, bad) && first + u * kThreads + threadIdx.x < end;
      const Place place = is_good ? offsets[u] + target * pushing.target_step : +kNowhere;
      if (!has_repeats) {
        if (is_good) Op::Push(op.table + static_cast<std::int64_t>(place), value[u]);
        continue;
      }
      // Even shared memory is slow if a whole warp has one place.
      const bool are_alike = Ballot(place != Shuffle(place, 0)) == 0;
      if (are_alike)
        value[u] = WarpReduce(value[u], [](Value a, Value b) { return Op::Combine(a, b); });
      if (!is_good || (are_alike && LaneId() != 0)) continue;
      const unsigned hash = static_cast<unsigned>(place) * 0x9e3779b1U;
      unsigned slot = hash >> (32 - kSlotBits);
      if (takes(slot, place) || takes(slot = (hash * 0x85ebca6bU) >> (32 - kSlotBits), place)) {
        Op::Push(&values[slot], value[u]);
      } else {
        Op::Push(op.table + static_cast<std::int64_t>(place), value[u]);
      }
    }
  }
  indices.Report(bad);
  if (!has_repeats) return;
  __syncthreads();
  for (unsigned slot = threadIdx.x; slot < 1U << kSlotBits; slot += kThreads) {
    if (places[slot] != kNowhere)
      Op::Push(op.table + static_cast<std::int64_t>(places[slot]), values[slot]);
  }
}

template <class Op>
void Push(const core::Context& context, const Pushing& pushing, const Indices& indices,
          const Op& op) {
  Launch(context, PushTiles<Op>, WithPdl({math::CeilDiv(pushing.count, pushing.per_block)}),
         pushing, indices, op);
}

// The fourth operand of a walk over the targets.
constexpr std::size_t kWinner = 3;

// Gives each target its winner. It walks the targets, or where those are too many the indices; then
// duplicates write the same thing.
template <class W>
struct WinnerRouter {
  using Count = typename W::Count;
  using Trouble = BadIndex;
  static constexpr bool kFills = false;

  struct Probed {
    std::uint64_t loaded;
    typename OffsetCalculator<W>::Offsets at;
  };

  __device__ Probed Probe(Count position) const {
    const auto at = walk(position);
    return {walks_targets ? winners[at[kWinner]] : indices.Load(at[ScatterLayout::kIndex]), at};
  }

  __device__ Route Resolve(const Probed& probed, BadIndex& bad) const {
    auto winner = static_cast<unsigned>(probed.loaded);
    std::int64_t out = probed.at[ScatterLayout::kOut];
    if (!walks_targets) {
      std::int64_t target = 0;
      winner =
          indices.Resolve(probed.loaded, target, bad) ? winners[probed.at[kWinner] + target] : 0;
      out += target * target_step;
    }
    if (winner == 0 && !memory.copies()) return {};
    if (winner == 0) return {memory.input + out, memory.out + out};
    return {memory.source + probed.at[ScatterLayout::kSource] + (winner - 1) * source_step,
            memory.out + out};
  }

  __device__ void Report(const BadIndex& /*bad*/) const {}  // The claims have done that.

  OffsetCalculator<W> walk;
  bool walks_targets;
  Indices indices;
  const unsigned* winners;
  Memory memory;
  std::int64_t source_step;
  std::int64_t target_step;
};

Layout Line(std::int64_t size, const core::Offsets& strides) {
  return Layout({core::Axis{size, strides}});
}

// `layout` with the strides that `restride` makes of each axis.
template <class Restride>
Layout Restrided(const Layout& layout, Restride restride) {
  Layout::Axes axes = layout.axes();
  for (core::Axis& axis : axes) axis.strides = restride(axis);
  return Layout(axes);
}

}  // namespace

Writer AddAtomically(const ScatterLayout& layout) {
  const auto walked = [](const core::Axis& axis) {
    return core::Offsets{axis.strides[ScatterLayout::kSource], axis.strides[ScatterLayout::kIndex],
                         axis.strides[ScatterLayout::kOut]};
  };
  const Pushing pushing(Joined({Restrided(layout.slice, walked),
                                Restrided(Line(layout.along.size, layout.along.strides), walked),
                                Restrided(layout.lines, walked)}),
                        layout.along.size, layout.axis.inner().strides[0]);
  return {[layout, pushing](const core::Context& context, const ScatterLayout::Data& data) {
    math::VisitMerged(layout.dtype, layout.merge, [&]<class Stored>(Stored) {
      if constexpr (sizeof(Stored) >= 4) {
        using T =
            std::conditional_t<std::is_same_v<Stored, std::uint64_t>, unsigned long long, Stored>;
        const auto alpha = data.alpha.Visit([](auto x) { return math::Convert<Stored>(x); });
        Push(context, pushing, IndicesOf(context, layout, data),
             Add<T>{static_cast<T*>(data.out), static_cast<const T*>(data.source), alpha});
      }
    });
  }};
}

Writer WriteWinners(const ScatterLayout& layout, core::Workspace& workspace) {
  const auto winners = workspace.Reserve<unsigned>(TargetsOf(layout));
  // The table has the targets of a line together, and the lines in their order.
  std::int64_t pitch = layout.axis.count();
  const Layout lines = Restrided(layout.lines, [&pitch](core::Axis axis) {
    axis.strides[kWinner] = std::exchange(pitch, pitch * axis.size);
    return axis.strides;
  });
  const auto claimed = [](const core::Axis& axis) {
    return core::Offsets{0, axis.strides[ScatterLayout::kIndex], axis.strides[kWinner]};
  };
  const std::int64_t index_step = layout.along.strides[ScatterLayout::kIndex];
  const Pushing claims(
      Joined({Line(layout.along.size, {1, index_step}), Restrided(lines, claimed)}),
      layout.along.size, 1);

  const bool walks_targets = IsDense(layout);
  const std::int64_t source_step = layout.along.strides[ScatterLayout::kSource];
  const std::int64_t target_step = layout.axis.inner().strides[0];
  const Layout walk = Joined({layout.slice, lines,
                              walks_targets ? Line(layout.axis.count(), {target_step, 0, 0, 1})
                                            : Line(layout.along.size, {0, index_step})});
  const auto size = static_cast<std::int64_t>(ElementSize(layout.dtype));
  Runs runs(walk.inner().strides == core::Offsets{1, 0, 1} ? walk.inner().size : 1, size);
  runs.Step(walk, ScatterLayout::kOut);
  runs.Step(walk, ScatterLayout::kSource);
  runs.Step(source_step);
  runs.Step(target_step);
  const Layout bytes = InBytes(walk, layout.dtype);
  const bool is_lone = claims.count <= claims.per_block && TargetsOf(layout) <= 16 * kTile;

  return VisitIndexWidth<Far>(Index32::Fits(bytes), [&]<class W>(W) {
    const OffsetCalculator<W> indexer(bytes);
    const auto run = [=](const core::Context& context, const ScatterLayout::Data& data) {
      const Indices indices = IndicesOf(context, layout, data);
      if (!is_lone) ZeroBytes(context, winners.In(context), TargetsOf(layout) * sizeof(unsigned));
      Push(context, claims, indices,
           Claim{winners.In(context), is_lone ? static_cast<unsigned>(TargetsOf(layout)) : 0});
      const WinnerRouter<W> router{
          indexer,      walks_targets,      indices,           winners.In(context),
          Memory(data), source_step * size, target_step * size};
      Move(context, router, walk.count(), runs.At(data.out).At(data.input).At(data.source));
    };
    return Writer{run, walks_targets};
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
