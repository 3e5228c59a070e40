#pragma once

// From the arguments of a call to what the map engine runs. That is decided at the call, as it
// depends on the kinds and the values of numbers.

#include "base/pointwise.h"
#include "core/tensor/layout.h"
#include "infini/ops/scalar.h"
#include "infini/ops/tensor.h"
#include "ops/elementwise/formula.h"

namespace infini::ops::inline triops_abi::base {

// The dtype in which the inputs meet. Throws unless the rule takes it and `out` takes the result.
DataType CommonType(const detail::PointwiseRule& rule, const detail::Terms& terms,
                    const Tensor& out);

core::Layout LayoutOf(const detail::Pointwise& operands);

// `number` is for a functor that takes one.
Formula Formulate(Function function, const detail::PointwiseRule& rule, const detail::Terms& terms,
                  const Tensor& out, const Scalar& number);

// With `Less`, `LessEqual`, `Equal` or `NotEqual`. Integers are compared exactly.
Formula FormulateComparison(Function function, const Term& left, const Term& right,
                            const Tensor& out);

}  // namespace infini::ops::inline triops_abi::base
