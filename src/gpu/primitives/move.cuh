#pragma once

// Kernels that copy elements between addresses which a router computes for each position. Gathers,
// index fills, compaction and scatter stores each have a router. Runs of contiguous elements move
// in units: the widest power of two, up to 16 bytes, that their alignment allows. A router has:
//
//   Probe(position)           issues the loads that the route depends on, such as an index
//   Resolve(probed, bad_data)  turns them into a `Route`, and notes bad data in `bad_data`
//   Report(bad_data)           records that bad data, at the end of the thread
//   kFills                    whether it only writes the filler, which may then be in device memory
//
// `Probe` is apart from `Resolve` so that a thread has all its loads in flight before it waits.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "core/dispatch/context.h"
#include "core/tensor/layout.h"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/pack.cuh"
#include "gpu/primitives/row_shares.cuh"
#include "ops/elementwise/engine.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

struct Route {
  const void* from;  // Null writes the filler.
  void* to;          // Null writes nothing.
};

// A pointer to elements whose size is known only at run time.
template <class Byte>
struct Elements {
  template <class Offset>
  __device__ Byte* operator+(Offset offset) const {
    return data + std::int64_t{offset} * size;
  }

  Byte* data;
  int size;
};

// How many units of one run a thread moves: 32 bytes, but at most 16 units.
constexpr int RunUnroll(std::size_t unit_bytes) {
  return std::min(static_cast<int>(32 / unit_bytes), 16);
}

// Finds the widest unit for runs of elements that are contiguous on both sides. It is the largest
// power of two that divides their length, every stride given to `Step`, and every address given to
// `At`: the lowest set bit in the OR of them all.
class Runs {
 public:
  Runs(std::int64_t length, std::size_t element_size)
      : length_(length), element_size_(element_size) {
    Step(length);
  }

  void Step(std::int64_t distance) {
    bits_ |= static_cast<std::uint64_t>(distance) * element_size_;
  }

  // Adds the outer strides of `operand`. The runs lie along the innermost axis.
  void Step(const core::Layout& layout, std::size_t operand) {
    for (std::size_t d = 1; d < layout.rank(); ++d) Step(layout.axes()[d].strides[operand]);
  }

  Runs At(const void* pointer) const {
    Runs runs = *this;
    runs.bits_ |= reinterpret_cast<std::uintptr_t>(pointer);
    return runs;
  }

  std::int64_t length() const { return length_; }
  std::size_t unit_bytes() const { return std::size_t{1} << std::countr_zero(bits_); }
  // A unit has `1 << unit_shift()` elements.
  int unit_shift() const { return std::countr_zero(bits_) - std::countr_zero(element_size_); }
  // Whether one run fills more than half of what a warp moves at a time.
  bool AreLong() const {
    return length_ >> unit_shift() > std::int64_t{kMinWarpSize} * RunUnroll(unit_bytes()) / 2;
  }

 private:
  std::int64_t length_;
  std::size_t element_size_;
  std::uint64_t bits_ = kPackBytes;
};

template <class Unit, class Count>
inline constexpr int kMoveUnroll = sizeof(Count) == 8 || sizeof(Unit) >= 8 ? 2 : 4;

// Repeats the lowest `size` bytes to fill 64 bits.
constexpr std::uint64_t Repeated(std::uint64_t bits, std::size_t size) {
  if (size < 2) bits |= bits << 8;
  if (size < 4) bits |= bits << 16;
  if (size < 8) bits |= bits << 32;
  return bits;
}

// A unit with the filler in each element. Only a router with `kFills` may have its filler in device
// memory. For the others it is an immediate, whose bits `Move` has already repeated.
template <class Unit, class Router>
__device__ Unit FillUnit(const core::Operand& filler) {
  const std::uint64_t bits =
      Router::kFills ? Repeated(LoadBits(filler), ElementSize(filler.dtype)) : +filler.bits;
  if constexpr (std::is_integral_v<Unit>) {
    return static_cast<Unit>(bits);
  } else {
    return Unit::From([bits](int) { return bits; });
  }
}

// The kernel for short runs. A thread routes each of its units separately, loads them all, and then
// stores them all.
template <class Unit, class Router>
__global__ void __launch_bounds__(kThreads)
    MoveUnits(const Router router, const typename Router::Count count, const int unit_shift,
              const core::Operand filler, const std::uint64_t* const proceed) {
  using Count = typename Router::Count;
  constexpr int kUnroll = kMoveUnroll<Unit, Count>;
  GridDependencySync();
  if (IsStopped(proceed)) return;
  const Unit fill = FillUnit<Unit, Router>(filler);
  typename Router::BadData bad_data{};

  ForEachTile<kUnroll>(count, [&](Count first) {
    // Beyond the end, a thread moves its own first unit again.
    typename Router::Probed probed[kUnroll];
#pragma unroll
    for (int u = 0; u < kUnroll; ++u)
      probed[u] =
          router.Probe((first + u * kThreads < count ? first + u * kThreads : first) << unit_shift);
    Unit units[kUnroll];
    void* destinations[kUnroll];
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      const Route route = router.Resolve(probed[u], bad_data);
      units[u] = fill;
      if (route.from != nullptr) units[u] = *static_cast<const Unit*>(route.from);
      destinations[u] = route.to;
    }
    if constexpr (Router::kFills && std::is_integral_v<Unit>) {
      // A partial write to a sector that is not in the cache is slower than a read followed by that
      // write, so the destination is read first. On an H200, a sparse fill takes up to twice as
      // long without that.
      Unit old[kUnroll] = {};
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
        if (destinations[u] != nullptr) old[u] = *static_cast<const Unit*>(destinations[u]);
      }
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
        if (old[u] == fill) destinations[u] = nullptr;
      }
    }
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      if (destinations[u] != nullptr) *static_cast<Unit*>(destinations[u]) = units[u];
    }
  });
  router.Report(bad_data);
}

// The kernel for long runs. All units of a thread lie in one run, so the thread calls the router
// only once. On an H200, misaligned rows take up to 2.8 times as long in `MoveUnits`.
template <class Unit, class Router>
__global__ void __launch_bounds__(kStreamingThreads)
    MoveRuns(const Router router, const RowPartition shares, const std::uint32_t run_units,
             const int unit_shift, const core::Operand filler, const std::uint64_t* const proceed) {
  using Count = typename Router::Count;
  constexpr int kUnroll = RunUnroll(sizeof(Unit));
  constexpr int kStep = kMinWarpSize;  // It equals `shares.step()` for runs this long.
  GridDependencySync();
  if (shares.IsIdle() || IsStopped(proceed)) return;
  const RowPartition::Share share = shares.Own<kUnroll>();
  if (share.first >= run_units) return;
  typename Router::BadData bad_data{};
  const Route route = router.Resolve(
      router.Probe((Count{share.row} * run_units + share.first) << unit_shift), bad_data);
  if (route.to != nullptr) {
    const auto left = static_cast<int>(run_units - share.first);
    const Unit fill = FillUnit<Unit, Router>(filler);
    Unit units[kUnroll];
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      units[u] = fill;
      if (route.from != nullptr && u * kStep < left)
        units[u] = static_cast<const Unit*>(route.from)[u * kStep];
    }
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      if (u * kStep < left) static_cast<Unit*>(route.to)[u * kStep] = units[u];
    }
  }
  router.Report(bad_data);
}

// Moves the elements at the positions from 0 up to `count`.
template <class Router>
void Move(const core::Context& context, const Router& router, std::int64_t count, const Runs& runs,
          core::Operand filler = {}, lowering::WriteEnable enable = {}) {
  if (count == 0) return;
  if (!Router::kFills) filler.bits = Repeated(filler.bits, ElementSize(filler.dtype));
  using Count = typename Router::Count;
  const int shift = runs.unit_shift();
  const std::int64_t run_units = runs.length() >> shift;
  const auto launch = [&]<class Unit>(Unit) {
    if (runs.AreLong()) {
      if (const auto shares =
              RowPartition::Plan(count / runs.length(), run_units, RunUnroll(sizeof(Unit)))) {
        return Launch(context, MoveRuns<Unit, Router>, WithPdl(shares->grid()), router, *shares,
                      static_cast<std::uint32_t>(run_units), shift, filler, enable.flag);
      }
    }
    Launch(context, MoveUnits<Unit, Router>,
           WithPdl(TileGrid(count >> shift, kMoveUnroll<Unit, Count>)), router,
           static_cast<Count>(count >> shift), shift, filler, enable.flag);
  };
  if (runs.unit_bytes() == kPackBytes) return launch(Pack<std::uint64_t, kPackBytes / 8>{});
  math::VisitWord(runs.unit_bytes(), launch);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
