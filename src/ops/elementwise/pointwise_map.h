#pragma once

#include "base/pointwise.h"
#include "infini/ops/handle.h"
#include "ops/elementwise/formulate.h"
#include "ops/elementwise/functions.h"

namespace infini::ops::inline triops_abi::lowering {

// Runs pointwise math as a step of any operator:
//
//   PointwiseMap<Engines> map_{{rule, {input, other}, out}};
//   map_.Run(handle(), base::kFunction<math::fn::Maximum>, {input, other}, out);
template <class Engines>
class PointwiseMap {
 public:
  [[gnu::noinline]] explicit PointwiseMap(const detail::Pointwise& operands)
      : rule_(operands.rule), map_(base::LayoutOf(operands)) {}

  // `number` is for a functor that takes one.
  [[gnu::noinline]] void Run(const Handle& handle, base::Function function,
                             const detail::Terms& terms, const Tensor& out,
                             const Scalar& number = 0) const {
    map_.Apply({rule_.op, out.device(), handle},
               base::Formulate(function, rule_, terms, out, number));
  }

 private:
  detail::PointwiseRule rule_;
  typename Engines::Map map_;
};

}  // namespace infini::ops::inline triops_abi::lowering
