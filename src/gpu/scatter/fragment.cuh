#pragma once

// A cell is what one thread owns of a target's slice: a pack where the rows are aligned to that, a
// few loose elements of another long slice, or else one element. The thread pulls in all that goes
// there, so nothing is atomic.

#include <array>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <type_traits>

#include "core/dispatch/small_call.h"
#include "gpu/primitives/move.cuh"
#include "gpu/primitives/pack.cuh"
#include "gpu/scatter/places.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

inline constexpr int kLooseElements = 4;

// How a call cuts its slice into cells.
struct Cells {
  // `cell` counts from 0 up to `count.divisor()`.
  __device__ auto At(std::uint64_t cell) const { return slice(cell << shift); }

  OffsetCalculator<Far, 3> slice;
  math::Divider<std::uint64_t> count;
  int shift;
  // The elements of a loose cell are `count` apart. Only the first `whole` cells have the last.
  std::uint64_t whole = 0;
  std::int64_t out_pitch = 0, source_pitch = 0;
};

template <class M, int kSize, bool kIsLoose = false>
class Cell {
  using T = typename M::Element;

 public:
  using Merger = M;
  using Total = typename Merger::Total;
  static constexpr bool kIsPack = kSize > 1 && !kIsLoose;
  using Stored = std::conditional_t<kIsPack, Pack<T, kSize>, std::array<T, kSize>>;
  struct alignas(kSize == 1 ? alignof(Total) : kPackBytes) Totals {
    Total of[kSize];
  };

  __device__ Cell(const Merger& merger, const Cells& cells, std::uint64_t cell)
      : merger_(merger), cells_(cells), last_(cell < cells.whole ? kSize - 1 : 0) {
#pragma unroll
    for (int i = 0; i < kSize; ++i) totals_.of[i] = merger.Identity();
  }

  // From `input` or `out`.
  __device__ Stored Load(const char* from) const { return Load(from, cells_.out_pitch); }
  __device__ void Store(char* to, const Stored& stored) const {
    if constexpr (kIsPack) {
      stored.Store(reinterpret_cast<T*>(to));
    } else {
#pragma unroll
      for (int i = 0; i < kSize; ++i)
        *reinterpret_cast<T*>(to + Place(i) * cells_.out_pitch) = stored[i];
    }
  }

  // Folds in the cell at `find(i)`, a `Stored` one or `Totals`, for each `i` below `count` that is
  // `wanted`. Returns how many those are.
  template <class Loaded, class Wanted, class Find>
  __device__ __forceinline__ int Take(int count, const Wanted& wanted, const Find& find) {
    // More loads at once would cost more threads than they make up for.
    constexpr int kUnroll = sizeof(Loaded) > 2 * kPackBytes           ? 1
                            : sizeof(Loaded) > kPackBytes || kIsLoose ? 2
                                                                      : 3;
    int taken = 0;
#pragma unroll 1
    for (int first = 0; first < count; first += kUnroll) {
      bool is_wanted[kUnroll];
      const char* found[kUnroll];
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
        const int i = std::min(first + u, count - 1);
        is_wanted[u] = wanted(i) && first + u < count;
        found[u] = find(i);
      }
      Loaded loaded[kUnroll];
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
        if (!is_wanted[u]) continue;
        if constexpr (std::is_same_v<Loaded, Stored>) {
          loaded[u] = Load(found[u], cells_.source_pitch);
        } else {
          loaded[u] = *reinterpret_cast<const Loaded*>(found[u]);
        }
      }
      merger_.Visit([&](auto fold) {
#pragma unroll
        for (int u = 0; u < kUnroll; ++u) {
          if (!is_wanted[u]) continue;
          ++taken;
#pragma unroll
          for (int i = 0; i < kSize; ++i)
            totals_.of[i] = fold(totals_.of[i], TotalOf(loaded[u], i));
        }
      });
    }
    return taken;
  }

  __device__ const Totals& totals() const { return totals_; }

  __device__ Stored Finish(const Stored& self, std::int64_t count) const {
    return From([&](int i) { return merger_.Finish(self[i], totals_.of[i], count); });
  }

 private:
  template <class Make>
  __device__ static Stored From(const Make& element) {
    if constexpr (kIsPack) {
      return Stored::From(element);
    } else {
      Stored stored;
#pragma unroll
      for (int i = 0; i < kSize; ++i) stored[i] = element(i);
      return stored;
    }
  }

  // An element that does not exist repeats the first.
  __device__ int Place(int i) const { return i > 0 && i == kSize - 1 ? +last_ : +i; }

  __device__ Stored Load(const char* from, [[maybe_unused]] std::int64_t pitch) const {
    if constexpr (kIsPack) {
      return *reinterpret_cast<const Stored*>(from);
    } else {
      return From([&](int i) { return *reinterpret_cast<const T*>(from + Place(i) * pitch); });
    }
  }

  __device__ Total TotalOf(const Stored& stored, int i) const { return merger_.Read(stored[i]); }
  __device__ static Total TotalOf(const Totals& totals, int i) { return totals.of[i]; }

  const Merger& merger_;
  const Cells& cells_;
  int last_;
  Totals totals_;
};

// They share the work on the indices. But a small call needs threads more, and each element would
// walk a cache line of its own if the source lies along long lines.
inline bool SuitsLooseCells(const ScatterLayout& layout) {
  const core::Axis& slice = layout.slice.inner();
  const bool lies_along = std::abs(layout.along.strides[ScatterLayout::kSource]) <
                          std::abs(slice.strides[ScatterLayout::kSource]);
  return layout.slice.rank() == 1 && slice.size >= kMinWarpSize &&
         !core::IsSmallCall(layout.count()) && (!lies_along || layout.along.size <= kMinWarpSize);
}

class CellPlan {
 public:
  explicit CellPlan(const ScatterLayout& layout)
      : slice_(InBytes(layout.slice, layout.dtype)),
        count_(layout.slice.count()),
        runs_(RowLength(layout), ElementSize(layout.dtype)),
        dtype_(layout.dtype),
        merge_(layout.merge),
        include_self_(layout.include_self) {
    if (SuitsLooseCells(layout)) {
      const std::int64_t cells = math::CeilDiv(count_, kLooseElements);
      const core::Offsets steps = InBytes(layout.slice, layout.dtype).inner().strides;
      loose_ = {slice_,
                math::Divider<std::uint64_t>(cells),
                0,
                static_cast<std::uint64_t>(count_ - (kLooseElements - 1) * cells),
                cells * steps[ScatterLayout::kOut],
                cells * steps[ScatterLayout::kSource]};
    }
    for (const std::size_t k : {ScatterLayout::kOut, ScatterLayout::kSource}) {
      runs_.Step(layout.slice, k);
      for (const core::Axis& axis : layout.lines.axes()) runs_.Step(axis.strides[k]);
    }
    runs_.Step(layout.along.strides[ScatterLayout::kSource]);
    runs_.Step(layout.axis.inner().strides[0]);
  }

  // The most elements that the cells of a slice may have together.
  std::int64_t room() const {
    return loose_ ? math::CeilDiv(count_, kLooseElements) * kLooseElements : count_;
  }

  // Calls `visitor(std::type_identity<Cell>, cells, merger)`. Plain writes take the widest word
  // that fits.
  template <class Visitor>
  void Visit(const ScatterLayout::Data& data, const Visitor& visitor) const {
    const Runs runs = runs_.At(data.out).At(data.input).At(data.source);
    const bool is_plain = merge_ == Merge::kReplace;
    const DataType word =
        math::VisitWord(runs.unit_bytes(), []<class W>(W) { return math::kDataTypeOf<W>; });
    const auto visit = [&]<class M>(const M& merger) {
      using T = typename M::Element;
      const auto with = [&]<class C>(std::type_identity<C> cell, int shift) {
        visitor(cell, Cells{slice_, math::Divider<std::uint64_t>(count_ >> shift), shift}, merger);
      };
      // Arithmetic on short integers, and means of any, are too rare to compile packs for.
      if constexpr (M::kIsFloat || (sizeof(T) >= 4 && !M::kIsWide)) {
        if (runs.unit_bytes() == kPackBytes)
          return with(std::type_identity<Cell<M, kPackBytes / sizeof(T)>>{}, runs.unit_shift());
      }
      if constexpr (M::kIsFloat && !M::kIsWide) {
        if (loose_)
          return visitor(std::type_identity<Cell<M, kLooseElements, true>>{}, *loose_, merger);
      }
      with(std::type_identity<Cell<M, 1>>{}, is_plain ? runs.unit_shift() : 0);
    };
    math::VisitMerger<Halves, float>(is_plain ? word : dtype_, merge_, include_self_, data.alpha,
                                     visit);
  }

 private:
  OffsetCalculator<Far, 3> slice_;
  std::int64_t count_;
  Runs runs_;
  DataType dtype_;
  Merge merge_;
  bool include_self_;
  std::optional<Cells> loose_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
