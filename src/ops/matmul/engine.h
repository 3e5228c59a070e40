#pragma once

#include <concepts>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "ops/matmul/matmul_layout.h"
#include "ops/ragged/segments.h"

namespace infini::ops::inline triops_abi::lowering {

// `Engines::Matmul` computes out = alpha a b + beta addend, and rounds each output once.
//
// It is made for an operator's name, a device index and a layout with at least one output, in which
// K may be 0, and whose rows are not grouped. It is fastest if `out` is contiguous along N. It
// reserves its scratch memory in the workspace, and throws an `UnsupportedError` if it needs a BLAS
// library that is missing.
template <class Engine>
concept MatmulEngine = std::constructible_from<Engine, const char*, int, const base::MatmulLayout&,
                                               core::Workspace&> &&
                       requires(const Engine& engine, const core::Context& context,
                                const base::MatmulData& data) { engine.Run(context, data); };

// `Engines::GroupedMatmul` multiplies segment s of the rows of `a` by matrix s of `b`, and writes
// zeros to the rows of no segment. There is no addend, and alpha is 1.
//
// Its layout has `MatmulRows::kGrouped`, is of float16, bfloat16 or float32, and may be empty. It
// checks the offsets: the CPU throws before it writes, and a GPU records a fault and writes nothing
// outside `out`.
template <class Engine>
concept GroupedMatmulEngine =
    std::constructible_from<Engine, const char*, const base::MatmulLayout&, core::Workspace&> &&
    requires(const Engine& engine, const core::Context& context, const base::MatmulData& data,
             const base::Segments& segments) { engine.Run(context, data, segments); };

}  // namespace infini::ops::inline triops_abi::lowering
