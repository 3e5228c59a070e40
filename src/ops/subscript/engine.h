#pragma once

#include <concepts>

#include "core/dispatch/context.h"
#include "ops/subscript/subscript_layout.h"

namespace infini::ops::inline triops_abi::lowering {

// Runs one `LinearLayout`, which may be empty, and checks each index against its own size. The CPU
// throws for a bad one. A device records it and writes -1, which later passes keep.
template <class T>
concept LinearizerEngine = std::constructible_from<T, const base::LinearLayout&> &&
                           requires(const T& engine, const core::Context& context,
                                    const base::LinearLayout::Pointers& indices,
                                    void* out) { engine.Run(context, indices, out); };

}  // namespace infini::ops::inline triops_abi::lowering
