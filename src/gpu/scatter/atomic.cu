// Scatter with global atomics, for long segments that suit no method in shared memory.
//
//   sum      One `atomicAdd` for each element. Floats come here only if they need not be
//   repeatable. extreme  A compare-and-swap loop for each element that changes its destination.
//   store    `atomicMax` finds the last position of each destination, its winner. `Move` (move.cuh)
//            then copies each winner's slice.
//
// A block takes consecutive tiles of the source. Atomics on one address serialize, so a block that
// sees an index repeat in its first tile aggregates them in a hash table in shared memory, which it
// flushes at the end. Slots go to the first destinations to arrive, which tend to be frequent.

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <initializer_list>

#include "core/dispatch/small_call.h"
#include "gpu/primitives/move.cuh"
#include "gpu/primitives/warp.cuh"
#include "gpu/runtime/device_info.h"
#include "gpu/scatter/kernel_args.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter {
namespace {

using core::Layout;

constexpr int kItemsPerThread = 4;
constexpr unsigned kTile = kItemsPerThread * kThreads;
constexpr int kSlotBits = 11;

// The operands of an `AtomicWalk`, besides `kIndex`: where `Op` loads its value, and where the
// segment begins in the table that takes the atomics.
constexpr std::size_t kValue = 0;
constexpr std::size_t kTable = 2;

std::int64_t TilesPerBlock(std::int64_t count, std::int64_t length) {
  if (count <= kMaxOneBlockTiles * kTile) return kMaxOneBlockTiles;
  const std::int64_t blocks =
      kAtomicWaves * math::CeilDiv(DeviceInfo::Current().BusyThreads(), kThreads);
  const std::int64_t per_block = std::min(count / blocks, length / kMinAtomicBlocksPerSegment);
  return std::clamp<std::int64_t>(per_block / kTile, 1, kMaxAtomicTilesPerBlock);
}

// The `count` elements that the kernel visits, on segments of `length` positions.
struct AtomicWalk {
  AtomicWalk(const Layout& walk, std::int64_t length, std::int64_t dest_step)
      : offsets(walk),
        count(walk.count()),
        dest_step(dest_step),
        per_block(kTile * TilesPerBlock(count, length)),
        may_collide(walk.inner().strides[kIndex] != 0 ||
                    walk.inner().size < per_block / kMinCollidingRows) {}

  OffsetCalculator<Index64Rank6, 3> offsets;
  std::int64_t count;
  std::int64_t dest_step;
  std::int64_t per_block;
  // Whether the block should look for repeats; not if it has only a few wide rows.
  bool may_collide;
};

// The `Op` of a store. The table gets each destination's highest position plus 1, or keeps 0.
struct MaxPosition {
  using Value = unsigned;

  __device__ static Value Identity() { return 0; }
  __device__ static Value Combine(Value a, Value b) { return a < b ? +b : +a; }
  __device__ static void Atomic(Value* to, Value value) { atomicMax(to, value); }
  __device__ Value Load(std::int64_t position) const { return static_cast<Value>(position + 1); }
  __device__ void Prepare() const {
    for (unsigned i = threadIdx.x; i < to_clear; i += kThreads) table[i] = 0;
  }

  Value* table;
  unsigned to_clear;  // A grid of one block clears this many words itself.
};

// The `Op` of a sum, whose table is `out`.
template <class T>
struct AddSource {
  using Value = T;

  __device__ static Value Identity() { return static_cast<T>(-0.0); }
  __device__ static Value Combine(Value a, Value b) { return a + b; }
  __device__ static void Atomic(Value* to, Value value) { atomicAdd(to, value); }
  __device__ Value Load(std::int64_t offset) const { return source[offset] * alpha; }
  __device__ void Prepare() const {}

  T* table;
  const T* source;
  T alpha;
};

// The `Op` of a minimum or a maximum, whose table is `out`. It swaps only a value that changes.
template <class T>
struct ExtremeOfSource {
  using Value = T;
  using Word = std::conditional_t<sizeof(T) == 8, unsigned long long, unsigned>;

  __device__ Value Identity() const { return reducer.Identity(); }
  // Of two NaNs it keeps the higher bits, so that not even those depend on the order.
  __device__ Value Combine(Value a, Value b) const {
    if (a != a && b != b) return std::bit_cast<Word>(a) < std::bit_cast<Word>(b) ? +b : +a;
    return reducer(a, b);
  }
  __device__ void Atomic(Value* to, Value value) const {
    Word seen = *reinterpret_cast<volatile Word*>(to);
    for (;;) {
      const auto wanted = std::bit_cast<Word>(Combine(std::bit_cast<T>(seen), value));
      if (wanted == seen) return;
      const Word found = atomicCAS(reinterpret_cast<Word*>(to), seen, wanted);
      if (found == seen) return;
      seen = found;
    }
  }
  __device__ Value Load(std::int64_t offset) const { return source[offset]; }
  __device__ void Prepare() const {}

  T* table;
  const T* source;
  GpuReducer<T> reducer;
};

template <class Op>
__global__ void __launch_bounds__(kThreads)
    ScatterAtomic(const TRIOPS_GRID_CONSTANT AtomicWalk walk, const Indices indices, const Op op) {
  using Value = typename Op::Value;
  using Offset = unsigned long long;
  constexpr Offset kEmpty = 1ULL << 63;
  __shared__ Offset slot_offsets[1 << kSlotBits];
  __shared__ Value slot_values[1 << kSlotBits];
  __shared__ bool has_repeats;
  if (threadIdx.x == 0) has_repeats = false;
  GridDependencySync();
  op.Prepare();
  __syncthreads();
  const auto claim_slot = [&](unsigned slot, Offset offset) {
    const Offset holder = atomicCAS(&slot_offsets[slot], kEmpty, offset);
    return holder == kEmpty || holder == offset;
  };

  BadIndex bad;
  const std::int64_t begin = blockIdx.x * walk.per_block;
  const std::int64_t end = std::min(begin + walk.per_block, walk.count);
#pragma unroll 1
  for (std::int64_t first = begin; first < end; first += kTile) {
    std::uint64_t loaded[kItemsPerThread];
    std::int64_t bases[kItemsPerThread];
    Value value[kItemsPerThread];
#pragma unroll
    for (int u = 0; u < kItemsPerThread; ++u) {
      const auto at =
          walk.offsets(std::min<std::int64_t>(first + u * kThreads + threadIdx.x, end - 1));
      loaded[u] = indices.Load(at[kIndex]);
      value[u] = op.Load(at[kValue]);
      bases[u] = at[kTable];
    }
    // Sample the first tile: if any thread holds one index twice, the block uses its hash table.
    if (first == begin && walk.may_collide) {
      for (int u = 1; u < kItemsPerThread; ++u) {
        for (int v = 0; v < u; ++v) {
          if (loaded[u] == loaded[v]) has_repeats = true;
        }
      }
      __syncthreads();
      for (unsigned slot = threadIdx.x; has_repeats && slot < 1U << kSlotBits; slot += kThreads) {
        slot_offsets[slot] = kEmpty;
        slot_values[slot] = op.Identity();
      }
      __syncthreads();
    }
#pragma unroll
    for (int u = 0; u < kItemsPerThread; ++u) {
      std::int64_t dest = 0;
      bool is_good =
          indices.Resolve(loaded[u], dest, bad) && first + u * kThreads + threadIdx.x < end;
      const Offset offset = is_good ? bases[u] + dest * walk.dest_step : +kEmpty;
      if (!has_repeats) {
        // Of a run of one destination in a warp, only the last position can win.
        if constexpr (std::is_same_v<Op, MaxPosition>) {
          const unsigned next = (threadIdx.x + 1) % WarpSize();
          const bool is_same = Shuffle(offset, next) == offset;
          if (Shuffle(value[u], next) > value[u] && is_same) is_good = false;
        }
        if (is_good) op.Atomic(op.table + static_cast<std::int64_t>(offset), value[u]);
        continue;
      }
      // Shared-memory atomics serialize too, so a warp with one destination reduces it first.
      const bool is_warp_uniform = Ballot(offset != Shuffle(offset, 0)) == 0;
      if (is_warp_uniform)
        value[u] = WarpReduce(value[u], [&](Value a, Value b) { return op.Combine(a, b); });
      if (!is_good || (is_warp_uniform && LaneId() != 0)) continue;
      // Try two slots, by multiplicative hashing, and then fall back on global memory.
      const unsigned hash = static_cast<unsigned>(offset) * 0x9e3779b1U;
      unsigned slot = hash >> (32 - kSlotBits);
      if (claim_slot(slot, offset) ||
          claim_slot(slot = (hash * 0x85ebca6bU) >> (32 - kSlotBits), offset)) {
        op.Atomic(&slot_values[slot], value[u]);
      } else {
        op.Atomic(op.table + static_cast<std::int64_t>(offset), value[u]);
      }
    }
  }
  indices.Report(bad);
  if (!has_repeats) return;
  __syncthreads();
  for (unsigned slot = threadIdx.x; slot < 1U << kSlotBits; slot += kThreads) {
    if (slot_offsets[slot] != kEmpty)
      op.Atomic(op.table + static_cast<std::int64_t>(slot_offsets[slot]), slot_values[slot]);
  }
}

template <class Op>
void LaunchAtomic(const core::Context& context, const AtomicWalk& walk, const Indices& indices,
                  const Op& op) {
  Launch(context, ScatterAtomic<Op>, WithPdl({math::CeilDiv(walk.count, walk.per_block)}), walk,
         indices, op);
}

// The fourth operand of the router's walk: the offset in the table of winners.
constexpr std::size_t kWinner = 3;

// The router (move.cuh) that copies each destination's winner, or `input` if it has none. With a
// dense index it walks the destinations. Otherwise it walks the positions, and those that share a
// destination all copy the same winner.
template <class W>
struct ScatterStoreRouter {
  using Count = typename W::Count;
  using BadData = BadIndex;
  static constexpr bool kFills = false;

  struct Probed {
    std::uint64_t loaded;
    typename OffsetCalculator<W>::Offsets at;
  };

  __device__ Probed Probe(Count position) const {
    const auto at = walk(position);
    return {walks_dests ? winners[at[kWinner]] : indices.Load(at[kIndex]), at};
  }

  __device__ Route Resolve(const Probed& probed, BadIndex& bad) const {
    auto winner = static_cast<unsigned>(probed.loaded);
    std::int64_t out = probed.at[kOut];
    if (!walks_dests) {
      std::int64_t dest = 0;
      winner = indices.Resolve(probed.loaded, dest, bad)
                   ? winners[probed.at[kWinner] + dest * winner_step]
                   : 0;
      out += dest * dest_step;
    }
    if (winner == 0 && !pointers.is_out_of_place()) return {};
    if (winner == 0) return {pointers.input + out, pointers.out + out};
    return {pointers.source + probed.at[kSource] + (winner - 1) * source_step, pointers.out + out};
  }

  __device__ void Report(const BadIndex& /*bad*/) const {}  // `ScatterAtomic` has reported it.

  OffsetCalculator<W> walk;
  bool walks_dests;
  Indices indices;
  const unsigned* winners;
  Pointers pointers;
  std::int64_t source_step;
  std::int64_t dest_step;
  std::int64_t winner_step;
};

// The axes of all `parts`, in the memory order of the first operand.
Layout Joined(std::initializer_list<Layout> parts) {
  Layout::Axes axes;
  for (const Layout& part : parts) {
    for (const core::Axis& axis : part.axes()) axes.push_back(axis);
  }
  return Layout::AnyOrder(axes);
}

Layout OneAxis(std::int64_t size, const core::Offsets& strides) {
  return Layout({core::Axis{size, strides}});
}

// `layout` with the strides of each axis replaced by `restride(axis)`.
template <class Restride>
Layout Restrided(const Layout& layout, Restride restride) {
  Layout::Axes axes = layout.axes();
  for (core::Axis& axis : axes) axis.strides = restride(axis);
  return Layout(axes);
}

}  // namespace

Method PlanAtomicReduce(const ScatterLayout& layout) {
  const auto walked = [](const core::Axis& axis) {
    return core::Offsets{axis.strides[kSource], axis.strides[kIndex], axis.strides[kOut]};
  };
  AtomicWalk walk(
      Joined({Restrided(layout.slice, walked),
              Restrided(OneAxis(layout.positions.size, layout.positions.strides), walked),
              Restrided(layout.segments, walked)}),
      layout.positions.size, layout.destinations.inner().strides[0]);
  if (layout.merge != Merge::kAdd && core::IsSmallCall(layout.count(), kUnhashedExtremeWeight))
    walk.may_collide = false;
  return {[layout, walk](const core::Context& context, const ScatterLayout::Data& data) {
    math::VisitScatterType(layout.dtype, layout.merge, [&]<class Stored>(Stored) {
      if constexpr (sizeof(Stored) >= 4) {
        if (layout.merge != Merge::kAdd) {
          return LaunchAtomic(context, walk, IndicesOf(context, layout, data),
                              ExtremeOfSource<Stored>{static_cast<Stored*>(data.out),
                                                      static_cast<const Stored*>(data.source),
                                                      ReducerOf<Stored>(layout, data)});
        }
        using T =
            std::conditional_t<std::is_same_v<Stored, std::uint64_t>, unsigned long long, Stored>;
        const auto alpha = data.alpha.Visit([](auto x) { return math::Convert<Stored>(x); });
        LaunchAtomic(
            context, walk, IndicesOf(context, layout, data),
            AddSource<T>{static_cast<T*>(data.out), static_cast<const T*>(data.source), alpha});
      }
    });
  }};
}

Method PlanAtomicStore(const ScatterLayout& layout, core::Workspace& workspace) {
  const auto winners = workspace.Reserve<unsigned>(NumDestinations(layout));
  // Phase 1 fills the table of winners. A small one is in the memory order of `out`, and is filled
  // in that of the index, so that all accesses but the random ones coalesce. A large one is a
  // [segment, destination] array, and is filled segment by segment, which keeps the atomics in L2.
  const bool is_small = NumDestinations(layout) <= kMaxInterleavedWinners;
  const std::int64_t dest_step = layout.destinations.inner().strides[0];
  const auto is_inner = [&](const core::Axis& axis) {
    return is_small && std::abs(axis.strides[kOut]) < std::abs(dest_step);
  };
  std::int64_t winner_step = 1;
  for (const core::Axis& axis : layout.segments.axes())
    winner_step *= is_inner(axis) ? axis.size : 1;
  std::int64_t inner_pitch = 1;
  std::int64_t outer_pitch = winner_step * layout.destinations.count();
  const Layout segments = Restrided(layout.segments, [&](core::Axis axis) {
    std::int64_t& pitch = is_inner(axis) ? inner_pitch : outer_pitch;
    axis.strides[kWinner] = std::exchange(pitch, pitch * axis.size);
    return axis.strides;
  });
  const std::int64_t index_step = layout.positions.strides[kIndex];
  Layout::Axes axes{core::Axis{layout.positions.size, {1, index_step}}};
  for (const core::Axis& axis : segments.axes())
    axes.push_back({axis.size, {0, axis.strides[kIndex], axis.strides[kWinner]}});
  if (is_small) {
    std::sort(axes.begin(), axes.end(), [](const core::Axis& a, const core::Axis& b) {
      return std::abs(a.strides[kIndex]) < std::abs(b.strides[kIndex]);
    });
  }
  const AtomicWalk claims(Layout(axes), layout.positions.size, winner_step);

  // Phase 2 moves the winners, in whole rows where the slice is contiguous.
  const bool walks_dests = IsDense(layout);
  const std::int64_t source_step = layout.positions.strides[kSource];
  const Layout walk =
      Joined({layout.slice, segments,
              walks_dests ? OneAxis(layout.destinations.count(), {dest_step, 0, 0, winner_step})
                          : OneAxis(layout.positions.size, {0, index_step})});
  const std::int64_t size = layout.element_size();
  Runs runs(walk.inner().strides == core::Offsets{1, 0, 1} ? walk.inner().size : 1, size);
  runs.Step(walk, kOut);
  runs.Step(walk, kSource);
  runs.Step(source_step);
  runs.Step(dest_step);
  const Layout bytes = InBytes(walk, layout.dtype);
  const bool is_one_block =
      claims.count <= claims.per_block && NumDestinations(layout) <= kMaxClearedTiles * kTile;

  return VisitIndexWidth<Index64Rank6>(Index32::Fits(bytes), [&]<class W>(W) {
    const OffsetCalculator<W> offsets(bytes);
    const auto run = [=](const core::Context& context, const ScatterLayout::Data& data) {
      const Indices indices = IndicesOf(context, layout, data);
      if (!is_one_block)
        ZeroBytes(context, winners.In(context), NumDestinations(layout) * sizeof(unsigned));
      LaunchAtomic(context, claims, indices,
                   MaxPosition{winners.In(context),
                               is_one_block ? static_cast<unsigned>(NumDestinations(layout)) : 0});
      const ScatterStoreRouter<W> router{
          offsets,        walks_dests,        indices,          winners.In(context),
          Pointers(data), source_step * size, dest_step * size, winner_step};
      Move(context, router, walk.count(), runs.At(data.out).At(data.input).At(data.source));
    };
    return Method{run, walks_dests};
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter
