#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/tensor/layout.h"
#include "infini/ops/tensor.h"
#include "math/divider.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// An index width: the integer types in which a kernel counts and addresses, and the most axes that
// it takes. Few layouts keep more than six axes, and a kernel with small parameters launches
// sooner.
template <class CountType, class OffsetType, std::size_t kMaxAxes>
struct Width {
  using Count = CountType;
  using Offset = OffsetType;
  static constexpr std::size_t kRank = kMaxAxes;

  static bool Fits(const core::Layout& layout) {
    return layout.rank() <= kRank && (sizeof(Count) == 8 || core::Fits32Bits(layout.count())) &&
           (sizeof(Offset) == 8 || core::Fits32Bits(layout.Span()));
  }
};

using Index32 = Width<std::uint32_t, std::int32_t, 6>;
using Index64 = Width<std::uint64_t, std::int64_t, Tensor::kMaxRank>;
// For kernels that locate a row or a tile once for many elements, where 64-bit offsets cost little.
using Index32Offset64 = Width<std::uint32_t, std::int64_t, 6>;

// Calls `visitor` with an `Index32` if that fits, and otherwise with an `Other`.
template <class Other = Index64, class Visitor>
auto VisitIndexWidth(bool fits_32_bits, const Visitor& visitor) {
  return fits_32_bits ? visitor(Index32{}) : visitor(Other{});
}

// Turns a position in a `Layout` into the offsets of its first `kOperands` operands.
template <class W, std::size_t kOperands = core::kMaxOperands>
class OffsetCalculator {
 public:
  using Count = typename W::Count;
  using Offset = typename W::Offset;
  using Offsets = std::array<Offset, kOperands>;

  OffsetCalculator() = default;
  explicit OffsetCalculator(const core::Layout& layout)
      : inner_count_(static_cast<int>(layout.rank()) - 1) {
    for (std::size_t d = 0; d + 1 < layout.rank(); ++d) {
      inner_[d] = {math::Divider<Count>(layout.axes()[d].size), Narrowed(layout.axes()[d].strides)};
    }
    outermost_ = Narrowed(layout.axes().back().strides);
  }

  constexpr Offsets operator()(Count position) const {
    Offsets offsets{};
    // Up to two axes need no loop, and read their parameters at fixed addresses.
    if (inner_count_ > 0) {
      Step(inner_[0], position, offsets);
#pragma unroll 1
      for (int d = 1; d < inner_count_; ++d) Step(inner_[d], position, offsets);
    }
    Add(outermost_, position, offsets);
    return offsets;
  }

 private:
  struct Axis {
    math::Divider<Count> size;
    Offsets strides;
  };

  static Offsets Narrowed(const core::Offsets& strides) {
    Offsets narrowed;
    for (std::size_t k = 0; k < kOperands; ++k) narrowed[k] = static_cast<Offset>(strides[k]);
    return narrowed;
  }

  static constexpr void Add(const Offsets& strides, Count coordinate, Offsets& offsets) {
    for (std::size_t k = 0; k < kOperands; ++k)
      offsets[k] += static_cast<Offset>(coordinate) * strides[k];
  }

  static constexpr void Step(const Axis& axis, Count& position, Offsets& offsets) {
    const auto [rest, coordinate] = axis.size.Divide(position);
    Add(axis.strides, coordinate, offsets);
    position = rest;
  }

  int inner_count_ = 0;
  Offsets outermost_{};
  Axis inner_[W::kRank - 1]{};
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
