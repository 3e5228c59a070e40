#pragma once

#include <utility>
#include <variant>

#include "gpu/map/call.h"
#include "gpu/map/elements.h"
#include "gpu/map/map.h"
#include "gpu/map/outer.h"
#include "gpu/map/packs.h"
#include "gpu/map/tiles.h"

namespace infini::ops::TRIOPS_VENDOR {

template <class Out, class... In, class Functor>
void Map::Run(const core::Context& context, const Functor& functor,
              const core::Operands& operands) const {
  const auto call =
      MakeMapCall<Out, In...>(context, functor, operands, std::index_sequence_for<In...>{});
  std::size_t k = 0;
  if (operands[0].dtype == math::kDataTypeOf<Out> &&
      ((operands[++k].dtype == math::kDataTypeOf<In>) && ...)) {
    if (const auto* rows = std::get_if<RowGeometry>(&fast_)) {
      if constexpr (sizeof...(In) == 2 && sizeof(Out) < decltype(call)::kWidest) {
        if (LaunchOuter(context, call, layout_)) return;
      }
      if (LaunchPacks(context, call, *rows)) return;
    } else if (const auto* tiles = std::get_if<TileGeometry>(&fast_)) {
      if (LaunchTiles(context, call, *tiles)) return;
    }
  }
  RunMixed<Out, In...>(context, functor, operands);
}

template <class Out, class... In, class Functor>
void Map::RunMixed(const core::Context& context, const Functor& functor,
                   const core::Operands& operands) const {
  const auto call =
      MakeMapCall<Out, In...>(context, functor, operands, std::index_sequence_for<In...>{});
  if (narrow_) return LaunchElements(context, call, *narrow_, layout_.count());
  LaunchElements(context, call, Indexer<Wide>(layout_), layout_.count());
}

}  // namespace infini::ops::TRIOPS_VENDOR
