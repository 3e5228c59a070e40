#pragma once

// Turns the arguments of a call into the `Formula` that a map engine runs. This happens at each
// call, because a plan serves all numbers: their kind (bool, integer or float) changes the dtype,
// and their value may pick a cheaper functor.

#include "base/pointwise.h"
#include "core/tensor/layout.h"
#include "infini/ops/scalar.h"
#include "infini/ops/tensor.h"
#include "ops/elementwise/formula.h"

namespace infini::ops::inline triops_abi::base {

// The promoted dtype of the inputs. Throws if the rule refuses it, or `out` cannot take the result.
DataType CommonType(const detail::PointwiseRule& rule, const detail::Terms& terms,
                    const Tensor& out);

core::Layout LayoutOf(const detail::Pointwise& operands);

// `number` is for a functor that takes one.
Formula Formulate(Function function, const detail::PointwiseRule& rule, const detail::Terms& terms,
                  const Tensor& out, const Scalar& number);

// `function` is `Less`, `LessEqual`, `Equal` or `NotEqual`. Integers are compared exactly.
Formula FormulateComparison(Function function, const Term& left, const Term& right,
                            const Tensor& out);

}  // namespace infini::ops::inline triops_abi::base
