#pragma once

// What a backend provides for the create family.

#include <concepts>
#include <cstdint>

#include "core/dispatch/context.h"
#include "core/tensor/operand.h"
#include "infini/ops/tensor.h"
#include "math/progression.h"
#include "ops/create/diagonal_layout.h"
#include "ops/elementwise/engine.h"

namespace infini::ops::inline triops_abi::lowering {

// Writes the first `count` of `values` to elements of `out` that are `stride` apart.
template <class Engines>
concept HasIota = requires(const core::Context& context, core::Operand out, std::int64_t count,
                           std::int64_t stride, math::Progression values) {
  Engines::Iota(context, out, count, stride, values);
};

// Copies the triangle of each matrix that a `TriangleLayout` keeps, and writes zeros to the rest.
// `out` may be `input`, and may be empty.
template <class Mask>
concept TriangleMaskEngine =
    std::constructible_from<Mask, base::TriangleLayout> &&
    requires(const Mask mask, const core::Context& context, const Tensor& input,
             const Tensor& out) { mask.Run(context, input, out); };

template <class Engines>
concept CreateEngines = MapEngine<typename Engines::Map> && HasIota<Engines> &&
                        TriangleMaskEngine<typename Engines::TriangleMask>;

}  // namespace infini::ops::inline triops_abi::lowering
