#pragma once

// A cell is what one thread owns of a target's slice: a pack where the rows are aligned to that,
// and otherwise one element. The thread pulls in all that goes there, so nothing is atomic.

#include <array>
#include <cstdint>
#include <type_traits>

#include "gpu/kernel/move.h"
#include "gpu/kernel/pack.h"
#include "gpu/scatter/places.h"

namespace infini::ops::TRIOPS_VENDOR {

template <class T, int kSize>
class Cell {
 public:
  using Element = T;
  using Merger = GpuMerger<T>;
  using Total = typename Merger::Total;
  using Stored = std::conditional_t<kSize == 1, T, Pack<T, kSize>>;
  struct alignas(kSize == 1 ? sizeof(Total) : kPackBytes) Totals {
    Total of[kSize];
  };

  __device__ explicit Cell(const Merger& merger) : merger_(merger) {
#pragma unroll
    for (int i = 0; i < kSize; ++i) totals_.of[i] = merger.Identity();
  }

  __device__ static Stored Load(const char* from) { return *reinterpret_cast<const Stored*>(from); }
  __device__ static void Store(char* to, const Stored& stored) {
    if constexpr (kSize == 1) {
      *reinterpret_cast<T*>(to) = stored;
    } else {
      stored.Store(reinterpret_cast<T*>(to));
    }
  }

  // Folds in the cell at `find(i)`, a `Stored` one or `Totals`, for each `i` below `count` that is
  // `wanted`. Returns how many those are.
  template <class Loaded, class Wanted, class Find>
  __device__ __forceinline__ int Take(int count, const Wanted& wanted, const Find& find) {
    // More loads at once would cost more threads than they make up for.
    constexpr int kUnroll = sizeof(Loaded) > kPackBytes ? 2 : 3;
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
        if (is_wanted[u]) loaded[u] = *reinterpret_cast<const Loaded*>(found[u]);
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
    const auto finish = [&](int i) {
      return merger_.Finish(ElementOf(self, i), totals_.of[i], count);
    };
    if constexpr (kSize == 1) {
      return finish(0);
    } else {
      return Stored::From(finish);
    }
  }

 private:
  __device__ static T ElementOf(const Stored& stored, int i) {
    if constexpr (kSize == 1) {
      return stored;
    } else {
      return stored[i];
    }
  }
  __device__ static Total TotalOf(const Stored& stored, int i) {
    return Merger::Read(ElementOf(stored, i));
  }
  __device__ static Total TotalOf(const Totals& totals, int i) { return totals.of[i]; }

  const Merger& merger_;
  Totals totals_;
};

// How a call cuts its slice into cells.
struct Cells {
  // `cell` counts from 0 up to `count.divisor()`.
  __device__ auto At(std::uint64_t cell) const { return slice(cell << shift); }

  Indexer<Far, 3> slice;
  math::Divider<std::uint64_t> count;
  int shift;
};

class CellPlan {
 public:
  explicit CellPlan(const ScatterLayout& layout)
      : slice_(InBytes(layout.slice, layout.dtype)),
        count_(layout.slice.count()),
        runs_(RowLength(layout), ElementSize(layout.dtype)),
        dtype_(layout.dtype),
        merge_(layout.merge) {
    for (const std::size_t k : {ScatterLayout::kOut, ScatterLayout::kSource}) {
      runs_.Step(layout.slice, k);
      for (const core::Axis& axis : layout.lines.axes()) runs_.Step(axis.strides[k]);
    }
    runs_.Step(layout.along.strides[ScatterLayout::kSource]);
    runs_.Step(layout.axis.inner().strides[0]);
  }

  // Calls `visitor(std::type_identity<Cell>, cells)`. Plain writes take the widest word that fits.
  template <class Visitor>
  void Visit(const ScatterLayout::Data& data, const Visitor& visitor) const {
    const Runs runs = runs_.At(data.out).At(data.input).At(data.source);
    const bool is_plain = merge_ == Merge::kReplace;
    const auto with = [&]<class C>(std::type_identity<C> cell, int shift) {
      visitor(cell, Cells{slice_, math::Divider<std::uint64_t>(count_ >> shift), shift});
    };
    const DataType word =
        math::VisitWord(runs.unit_bytes(), []<class W>(W) { return math::kDataTypeOf<W>; });
    math::VisitMerged(is_plain ? word : dtype_, merge_, [&]<class T>(T) {
      // Arithmetic on short integers is too rare to compile packs for.
      if constexpr (GpuMerger<T>::kIsFloat || sizeof(T) >= 4) {
        if (runs.unit_bytes() == kPackBytes)
          return with(std::type_identity<Cell<T, kPackBytes / sizeof(T)>>{}, runs.unit_shift());
      }
      with(std::type_identity<Cell<T, 1>>{}, is_plain ? runs.unit_shift() : 0);
    });
  }

 private:
  Indexer<Far, 3> slice_;
  std::int64_t count_;
  Runs runs_;
  DataType dtype_;
  Merge merge_;
};

}  // namespace infini::ops::TRIOPS_VENDOR
