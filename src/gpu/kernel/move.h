#pragma once

// The move engine: it copies elements between places that a router works out for each position.
// Runs of elements that stay together move in the widest units that their alignment allows.
//
// A router has `Probe(position)`, which starts the loads that the route depends on, and
// `Resolve(probed, trouble)`, which uses them. `Report(trouble)` ends the thread.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "core/context.h"
#include "core/layout.h"
#include "gpu/kernel/launch.h"
#include "gpu/kernel/pack.h"

namespace infini::ops::TRIOPS_VENDOR {

struct Route {
  const void* from;  // Null writes the filler.
  void* to;          // Null writes nothing.
};

// Typed access to bytes whose element size is known only at run time.
template <class Byte>
struct Elements {
  template <class Offset>
  __device__ Byte* operator+(Offset offset) const {
    return data + std::int64_t{offset} * size;
  }

  Byte* data;
  int size;
};

// Finds the widest unit: a power of two that divides everything that is added to it.
class UnitSize {
 public:
  UnitSize(std::int64_t run_length, std::size_t element_size) : element_size_(element_size) {
    AddElements(run_length);
  }

  UnitSize& AddElements(std::int64_t distance) {
    bits_ |= static_cast<std::uint64_t>(distance) * element_size_;
    return *this;
  }

  // For an axis that runs lie along, this adds its length in place of its stride.
  UnitSize& AddStrides(const core::Layout& layout, std::size_t operand) {
    for (const core::Axis& axis : layout.axes()) {
      const bool holds_runs = &axis == &layout.inner() && axis.strides[operand] == 1;
      AddElements(holds_runs ? axis.size : axis.strides[operand]);
    }
    return *this;
  }

  UnitSize With(const void* pointer) const {
    UnitSize narrowed = *this;
    narrowed.bits_ |= reinterpret_cast<std::uintptr_t>(pointer);
    return narrowed;
  }

  std::size_t bytes() const { return std::size_t{1} << std::countr_zero(bits_); }
  std::size_t elements() const { return bytes() / element_size_; }

 private:
  std::size_t element_size_;
  std::uint64_t bits_ = kPackBytes;
};

#ifndef X_MOVE_WIDE
#define X_MOVE_WIDE 4
#endif
#ifndef X_MOVE_NARROW
#define X_MOVE_NARROW 8
#endif
template <class Unit, class Count>
inline constexpr int kMoveUnroll = sizeof(Count) == 8  ? 2
                                   : sizeof(Unit) >= 8 ? X_MOVE_WIDE
                                                       : X_MOVE_NARROW;

template <class Unit>
__device__ Unit Repeated(std::uint64_t bits, std::size_t size) {
  if (size < 2) bits |= bits << 8;
  if (size < 4) bits |= bits << 16;
  if (size < 8) bits |= bits << 32;
  if constexpr (std::is_integral_v<Unit>) {
    return static_cast<Unit>(bits);
  } else {
    return Unit::From([bits](int) { return bits; });
  }
}

template <class Unit, class Router>
__global__ void __launch_bounds__(kThreads)
    MoveUnits(const Router router, const typename Router::Count count, const unsigned unit_elements,
              const core::Operand filler, const std::uint64_t* const proceed) {
  using Count = typename Router::Count;
  constexpr int kUnroll = kMoveUnroll<Unit, Count>;
  if (IsStopped(proceed)) return;
  const Unit fill =
      Router::kFills ? Repeated<Unit>(LoadBits(filler), ElementSize(filler.dtype)) : Unit{};
  typename Router::Trouble trouble{};

  ForEachTile<kUnroll>(count, [&](Count first) {
    // Beyond the end, a thread moves its own first unit again.
    typename Router::Probed probed[kUnroll];
#pragma unroll
    for (int u = 0; u < kUnroll; ++u)
      probed[u] = router.Probe((first + u * kThreads < count ? first + u * kThreads : first) *
                               unit_elements);
    Unit units[kUnroll];
    void* targets[kUnroll];
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      const Route route = router.Resolve(probed[u], trouble);
      units[u] = fill;
      if (route.from != nullptr) units[u] = *static_cast<const Unit*>(route.from);
      targets[u] = route.to;
    }
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      if (targets[u] != nullptr) *static_cast<Unit*>(targets[u]) = units[u];
    }
  });
  router.Report(trouble);
}

// Routes the positions from 0 up to `count`. The filler is zero unless `Router::kFills`.
template <class Router>
void Move(const core::Context& context, const Router& router, std::int64_t count,
          const UnitSize& unit, core::Operand filler = {}) {
  using Count = typename Router::Count;
  const auto launch = [&]<class Unit>(Unit) {
    const auto units = count >> std::countr_zero(unit.elements());
    Launch(context, MoveUnits<Unit, Router>, TileGrid(units, kMoveUnroll<Unit, Count>), router,
           static_cast<Count>(units), static_cast<unsigned>(unit.elements()), filler,
           context.proceed);
  };
  if (unit.bytes() == kPackBytes) return launch(Pack<std::uint64_t, kPackBytes / 8>{});
  math::VisitWord(unit.bytes(), launch);
}

}  // namespace infini::ops::TRIOPS_VENDOR
