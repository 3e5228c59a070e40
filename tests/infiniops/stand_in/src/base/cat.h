#pragma once

#include "operator.h"

namespace infini::ops {

// It takes a list of tensors.
class Cat : public Operator<Cat> {
 public:
  Cat(const std::vector<Tensor> tensors, const int64_t dim, Tensor out) {}

  virtual void operator()(const std::vector<Tensor> tensors, const int64_t dim,
                          Tensor out) const = 0;
};

}  // namespace infini::ops
