#pragma once

// What a backend provides for the attention family. Each engine takes any strides and any
// alignment, with the same bits, and may have nothing to do. For bad data, the CPU throws before it
// writes to an output. A GPU records a fault, and accesses nothing outside the tensors.

#include <concepts>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "ops/attention/problems.h"

namespace infini::ops::inline triops_abi::lowering {

// A sequence's result depends on nothing but its own queries, keys and values.
template <class T>
concept AttentionEngine =
    std::constructible_from<T, const base::attention::Layout&, core::Workspace&> &&
    requires(const T engine, const core::Context& context,
             const base::attention::Problem& problem) { engine.Run(context, problem); };

// On a GPU, a token with a bad position stays as it is.
template <class T>
concept RotaryEngine =
    std::constructible_from<T, const base::attention::RotaryLayout&> &&
    requires(const T engine, const core::Context& context,
             const base::attention::RotaryData& data) { engine.Run(context, data); };

// On a GPU, a token with a bad slot is skipped.
template <class T>
concept CacheWriterEngine =
    std::constructible_from<T, const base::attention::CacheWriteLayout&> &&
    requires(const T engine, const core::Context& context,
             const base::attention::CacheWriteData& data) { engine.Run(context, data); };

template <class Engines>
concept AttentionEngines =
    AttentionEngine<typename Engines::Attention> && RotaryEngine<typename Engines::Rotary> &&
    CacheWriterEngine<typename Engines::CacheWriter>;

}  // namespace infini::ops::inline triops_abi::lowering
