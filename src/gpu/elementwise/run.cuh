#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <variant>

#include "core/dispatch/small_call.h"
#include "gpu/elementwise/call.cuh"
#include "gpu/elementwise/elements.cuh"
#include "gpu/elementwise/flat.cuh"
#include "gpu/elementwise/map.h"
#include "gpu/elementwise/packs.cuh"
#include "gpu/elementwise/tiles.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

template <bool kHasTiles, class Out, class... In, class Work>
bool Map::RunCommon(const core::Context& context, const Work& work,
                    const core::Operands& operands) const {
  const auto call =
      MakeMapCall<Out, In...>(context, work, operands, std::index_sequence_for<In...>{});
  const auto* tiles = std::get_if<TileGeometry>(&fast_);
  const auto* rows = std::get_if<RowGeometry>(&fast_);
  if constexpr (!Work::kIsLong) {
    if (rows != nullptr && LaunchFlat(context, call, *rows)) return true;
  }
  // Tiles and long functors repay their kernels' longer start at fewer elements.
  const bool has_long_sides = tiles != nullptr && std::min(tiles->x.size, tiles->y.size) >= 32;
  const int weight = has_long_sides ? 8 : Work::kIsLong ? 4 : 1;
  if (!elements_ || !core::IsSmallCall(layout_.count(), weight)) {
    if constexpr (kHasTiles) {
      if (tiles != nullptr) return LaunchTiles(context, call, *tiles);
    }
    if (rows != nullptr && LaunchPacks(context, call, *rows)) return true;
  }
  if (elements_) LaunchElements(context, call, *elements_);
  return elements_.has_value();
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
