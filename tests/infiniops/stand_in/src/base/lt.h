#pragma once

#include "operator.h"

// NOLINTBEGIN(*-param*): InfiniOps passes tensors by value, and these constructors need none.
namespace infini::ops {

// Its result is bool in PyTorch.
class Lt : public Operator<Lt> {
 public:
  Lt(const Tensor input, const double other, Tensor out) {}

  virtual void operator()(const Tensor input, const double other, Tensor out) const = 0;
};

}  // namespace infini::ops
// NOLINTEND(*-param*)
