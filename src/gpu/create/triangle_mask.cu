// `Triu` and `Tril`. The batch is treated as one flat run of the widest units that alignment
// allows, and a unit may cross the ends of rows and of matrices, so odd widths and tiny matrices
// cost nothing extra. A thread computes a bit mask of the bytes to keep in each of its units, loads
// the unit only if it keeps any, and stores it with the rest zeroed. In place, it skips the units
// that it would keep whole. A transposed or misaligned input is first copied by the map engine.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "core/dispatch/small_call.h"
#include "gpu/create/triangle_mask.h"
#include "gpu/create/tuning.h"
#include "gpu/primitives/offset_calculator.h"
#include "gpu/primitives/units.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

template <class W>
struct DiagonalMask {
  using Count = typename W::Count;
  using Offset = typename W::Offset;

  // Returns a bit for each byte of the `length` elements from `position`, set if the byte is kept.
  __device__ unsigned Kept(Count position, Offset length) const {
    const auto [line, column] = columns.Divide(position);
    Count row = rows.Divide(line).remainder;
    const auto width = static_cast<Offset>(columns.divisor());
    const auto below = [&](Offset i) {
      return (1U << (std::clamp(i, Offset{0}, length) << size_shift)) - 1;
    };
    // Most units lie within one row, and on one side of the diagonal.
    const auto first = static_cast<Offset>(column);
    const Offset to_edge = static_cast<Offset>(row) + offset - first;
    if (length <= width - first && (to_edge <= 0 || to_edge >= length))
      return (to_edge <= 0) == keeps_right ? below(length) : 0;
    unsigned right = 0;
#pragma unroll 1
    for (Offset start = -first; start < length; start += width) {
      const Offset edge = std::clamp(static_cast<Offset>(row) + offset, Offset{0}, width);
      right |= below(start + width) - below(start + edge);
      row = row + 1 == rows.divisor() ? 0 : row + 1;
    }
    return keeps_right ? right : below(length) - right;
  }

  math::Divider<Count> columns;
  math::Divider<Count> rows;
  Offset offset;
  int size_shift;
  bool keeps_right;
};

// Expands each of the four lowest bits to a byte of 0xff or 0. The first product moves bit `i` to
// bit `8 * i`.
__device__ inline std::uint32_t ByteMask(unsigned bits) {
  return ((bits & 15) * 0x204081 & 0x01010101) * 0xff;
}

template <class Unit>
__device__ Unit Masked(Unit unit, unsigned kept) {
  if constexpr (std::is_integral_v<Unit>) {
    return static_cast<Unit>(unit & (std::uint64_t{ByteMask(kept >> 4)} << 32 | ByteMask(kept)));
  } else {
    return {unit.x & ByteMask(kept), unit.y & ByteMask(kept >> 4), unit.z & ByteMask(kept >> 8),
            unit.w & ByteMask(kept >> 12)};
  }
}

template <class W>
constexpr int kTriangleUnroll = sizeof(typename W::Count) == 8 ? 2 : 4;

// Takes `count` units, from the element at `begin`.
template <class Unit, class W>
__global__ void __launch_bounds__(kThreads)
    TriuTril(const Elements<char> out, const Elements<const char> input,
             const TRIOPS_GRID_CONSTANT OffsetCalculator<W, 2> offsets, const DiagonalMask<W> mask,
             const typename W::Count begin, const typename W::Count count) {
  using Count = typename W::Count;
  constexpr int kUnroll = kTriangleUnroll<W>;
  constexpr unsigned kAll = (1U << sizeof(Unit)) - 1;
  const int length = static_cast<int>(sizeof(Unit)) >> mask.size_shift;
  ForEachTile<kUnroll>(count, [&](Count first) {
    Unit units[kUnroll] = {};
    Unit* destinations[kUnroll] = {};
    unsigned kept[kUnroll] = {};
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      if (first + u * kThreads >= count) continue;
      const Count position = begin + (first + u * kThreads) * length;
      kept[u] = mask.Kept(position, length);
      if (kept[u] == kAll && input.data == out.data) continue;
      const auto at = offsets(position);
      destinations[u] = reinterpret_cast<Unit*>(out + at[0]);
      if (kept[u] != 0) units[u] = *reinterpret_cast<const Unit*>(input + at[1]);
    }
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      if (kept[u] != 0 && kept[u] != kAll) units[u] = Masked(units[u], kept[u]);
      if (destinations[u] != nullptr) StoreUnit(destinations[u], units[u]);
    }
  });
}

// Finds the widest unit. The length of a single contiguous run does not limit it, as a second
// launch takes the remainder.
Runs RunsOf(const core::Layout& walk, const void* from, const Tensor& out) {
  const core::Axis& inner = walk.inner();
  if (inner.strides[0] != 1 || inner.strides[1] != 1) return {1, out.element_size()};
  Runs runs(walk.rank() == 1 ? 0 : inner.size, out.element_size());
  runs.Step(walk, 0);
  runs.Step(walk, 1);
  return runs.At(from).At(out.data());
}

}  // namespace

TriangleMask::TriangleMask(base::TriangleLayout layout)
    : layout_(std::move(layout)),
      copy_(layout_.box),
      is_small_(core::IsSmallCall(layout_.copying.count())),
      is_tiny_(core::IsSmallCall(layout_.copying.count(), create_tuning::kTinyWeight)) {}

void TriangleMask::Run(const core::Context& context, const Tensor& input, const Tensor& out) const {
  if (out.numel() == 0) return;
  if (input.data() != out.data()) {
    // One pass does it all, unless the map engine would read the input faster; see tuning.h.
    const bool has_many_edges = layout_.columns < create_tuning::kShortRow &&
                                2 * layout_.ChangedCount() > layout_.copying.count();
    const std::size_t min_unit =
        std::min(RunsOf(layout_.in_place, out.data(), out).unit_bytes(),
                 std::size_t{has_many_edges ? create_tuning::kMinShortRowUnitBytes
                                            : create_tuning::kMinUnitBytes});
    const std::size_t unit = RunsOf(layout_.copying, input.data(), out).unit_bytes();
    if (is_small_ || (!layout_.copying.TransposedAxis(1) && unit >= min_unit))
      return Walk(context, layout_.copying, input.data(), out);
    copy_.Copy(context, layout_.BoxOf(out, 0), layout_.BoxOf(input, 1));
  }
  Walk(context, layout_.in_place, out.data(), out);
}

void TriangleMask::Walk(const core::Context& context, const core::Layout& walk, const void* from,
                        const Tensor& out) const {
  VisitIndexWidth(Index32::Fits(walk), [&]<class W>(W) {
    using Count = typename W::Count;
    const auto size = static_cast<int>(out.element_size());
    const DiagonalMask<W> mask{math::Divider<Count>(layout_.columns),
                               math::Divider<Count>(layout_.rows),
                               static_cast<typename W::Offset>(layout_.offset),
                               std::countr_zero(out.element_size()), layout_.keeps_right};
    const std::int64_t end =
        from != out.data()
            ? walk.count()
            : std::min(math::CeilDiv<std::int64_t>(layout_.ChangedCount(), kPackBytes) * kPackBytes,
                       walk.count());
    const auto launch = [&](const Runs& runs, std::int64_t begin) {
      const std::int64_t count = (end - begin) >> runs.unit_shift();
      VisitUnit(runs, [&]<class Unit>(Unit) {
        Launch(context, TriuTril<Unit, W>, TileGrid(count, kTriangleUnroll<W>),
               {static_cast<char*>(out.data()), size}, {static_cast<const char*>(from), size},
               OffsetCalculator<W, 2>(walk), mask, static_cast<Count>(begin),
               static_cast<Count>(count));
      });
      return begin + (count << runs.unit_shift());
    };
    // A tiny call goes element by element, and so does a small one if wide units would leave a
    // remainder for a second launch.
    const Runs runs = RunsOf(walk, from, out);
    const bool is_whole = end % (1 << runs.unit_shift()) == 0;
    const std::int64_t done = is_tiny_ || (is_small_ && !is_whole) ? 0 : launch(runs, 0);
    if (done < end) launch({1, out.element_size()}, done);
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
