#pragma once

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "math/reduce_spec.h"
#include "ops/reduce/reduced_layout.h"

namespace infini::ops::inline triops_abi::lowering {

// Computes `spec` for each output of `layout`, and converts the results to the dtypes of the
// outputs. There is at least one output, which may have no elements. `spec` must come from
// `base::ResolveSpec`; lowerings use `ReductionStep`, which sees to that. For `kMinMax`, both
// outputs have the dtype of the input, and the maximum takes the place of the indices.
//
// The order in which floats are combined depends on the layout alone.
template <class R>
concept ReducerEngine = requires(const R reducer, const base::ReducedLayout layout,
                                 const math::ReduceSpec spec, core::Workspace& workspace,
                                 const core::Context& context, const base::ReducedData data) {
  R(layout, spec, workspace);
  reducer.Run(context, data);
};

}  // namespace infini::ops::inline triops_abi::lowering
