#pragma once

// What a backend provides for the elementwise family. An engine is made once, with the plan, and
// its const methods may then be called from any thread.

#include <concepts>
#include <cstdint>

#include "core/dispatch/context.h"
#include "core/tensor/layout.h"
#include "core/tensor/operand.h"
#include "ops/elementwise/formula.h"

namespace infini::ops::inline triops_abi::lowering {

// Makes a write depend on a flag in device memory, which an earlier kernel has set: if the flag is
// 0, nothing is written. Without a flag, as always on the host, the write takes place.
struct WriteEnable {
  const std::uint64_t* flag = nullptr;
};

// Computes each output element from the matching input elements. Operand 0 of the layout is the
// output, and the inputs follow in the order of the arguments. An input may be an immediate, or the
// output itself. Operands of different dtypes are converted as they are loaded and stored.
template <class Map>
concept MapEngine =
    std::constructible_from<Map, const core::Layout&> &&
    requires(const Map map, const core::Context& context, const base::Formula& formula,
             core::Operand out, core::Operand condition, core::Operand x, core::Operand y,
             WriteEnable enable) {
      map.Apply(context, formula);                        // A comparison or pointwise math.
      map.Copy(context, out, x, enable);                  // out = x
      map.Select(context, out, condition, x, y, enable);  // out = condition ? x : y
    };

// Cross products of vectors of three. The layout walks the first components of the output and the
// two inputs, and `steps` are their strides from one component to the next.
template <class CrossProduct>
concept CrossProductEngine =
    std::constructible_from<CrossProduct, const core::Layout&, const core::Offsets& /*steps*/> &&
    requires(const CrossProduct cross, const core::Context& context,
             const core::Operands& operands) { cross.Run(context, operands); };

template <class Engines>
concept ElementwiseEngines =
    MapEngine<typename Engines::Map> && CrossProductEngine<typename Engines::CrossProduct>;

}  // namespace infini::ops::inline triops_abi::lowering
