#pragma once

// Picks the fast kernel for a layout: the contiguous one if it applies, else the strided one for a
// small call, else the transposing or the row kernel, and the strided one for what remains.

#include <algorithm>
#include <cstddef>
#include <utility>
#include <variant>

#include "core/dispatch/small_call.h"
#include "gpu/elementwise/args.cuh"
#include "gpu/elementwise/contiguous.cuh"
#include "gpu/elementwise/map.h"
#include "gpu/elementwise/rows.cuh"
#include "gpu/elementwise/strided.cuh"
#include "gpu/elementwise/transposed.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

template <bool kCanTranspose, class Out, class... In, class Op>
bool Map::TryFastKernels(const core::Context& context, const Op& op, const core::Operands& operands,
                         lowering::WriteEnable enable) const {
  const auto args = MakeMapArgs<Out, In...>(op, operands, enable, std::index_sequence_for<In...>{});
  const auto* tiles = std::get_if<TileGeometry>(&geometry_);
  const auto* rows = std::get_if<RowGeometry>(&geometry_);
  if constexpr (!Op::kIsExpensive) {
    if (rows != nullptr && LaunchContiguous(context, args, *rows)) return true;
  }
  const bool has_full_tiles =
      tiles != nullptr && std::min(tiles->x.size, tiles->y.size) >= map_tuning::kFullTileSide;
  const int weight = has_full_tiles     ? map_tuning::kTransposedWeight
                     : Op::kIsExpensive ? map_tuning::kExpensiveWeight
                                        : 1;
  if (!strided_ || !core::IsSmallCall(layout_.count(), weight)) {
    if constexpr (kCanTranspose) {
      if (tiles != nullptr) return LaunchTransposed(context, args, *tiles);
    }
    if (rows != nullptr && LaunchRows(context, args, *rows)) return true;
  }
  if (strided_) LaunchStrided(context, args, *strided_);
  return strided_.has_value();
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
