#pragma once

#include <concepts>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "ops/matmul/matmul_layout.h"

namespace infini::ops::inline triops_abi::lowering {

// `Engines::Matmul` computes out = alpha a b + beta addend, and rounds each output once.
//
// It is made for an operator's name, a device index and a layout with at least one output, in which
// K may be 0. It is fastest if `out` is contiguous along N. It reserves its scratch memory in the
// workspace, and throws an `UnsupportedError` if it needs a BLAS library that is missing.
template <class Engine>
concept MatmulEngine = std::constructible_from<Engine, const char*, int, const base::MatmulLayout&,
                                               core::Workspace&> &&
                       requires(const Engine& engine, const core::Context& context,
                                const base::MatmulData& data) { engine.Run(context, data); };

}  // namespace infini::ops::inline triops_abi::lowering
