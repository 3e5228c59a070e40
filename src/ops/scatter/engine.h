#pragma once

#include <concepts>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "ops/scatter/scatter_layout.h"

namespace infini::ops::inline triops_abi::lowering {

// `Engines::Scatterer(layout, is_deterministic, workspace)` plans a `ScatterLayout`, which may be
// empty, and reserves its scratch memory. `Run` then:
//
// - checks every index, even if nothing is written. The CPU throws before it writes; a GPU skips
//   the index and records a fault.
// - copies `input` to `out`, unless they are the same. In place, it writes only the destinations
//   that an index names.
// - combines elements as `math::ScatterReducer` does. For a store the highest position wins.
//
// If `TakesNullInput()`, a null `input` makes every destination start from zero, in the same pass.
// With `is_deterministic`, the order of a float sum depends on the layout and the indices alone.
template <class T>
concept ScatterEngine =
    std::constructible_from<T, const base::ScatterLayout&, bool, core::Workspace&> &&
    requires(const T& engine, const core::Context& context, const base::ScatterLayout::Data& data) {
      engine.Run(context, data);
      { engine.TakesNullInput() } -> std::same_as<bool>;
    };

}  // namespace infini::ops::inline triops_abi::lowering
