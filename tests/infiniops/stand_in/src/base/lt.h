#pragma once

#include "operator.h"

namespace infini::ops {

// Its result is bool in PyTorch.
class Lt : public Operator<Lt> {
 public:
  Lt(const Tensor input, const double other, Tensor out) {}

  virtual void operator()(const Tensor input, const double other, Tensor out) const = 0;
};

}  // namespace infini::ops
