#pragma once

#include "operator.h"

// NOLINTBEGIN(*-param*): InfiniOps passes tensors by value, and these constructors need none.
namespace infini::ops {

// It takes a list of tensors.
class Cat : public Operator<Cat> {
 public:
  Cat(const std::vector<Tensor> tensors, const int64_t dim, Tensor out) {}

  virtual void operator()(const std::vector<Tensor> tensors, const int64_t dim,
                          Tensor out) const = 0;
};

}  // namespace infini::ops
// NOLINTEND(*-param*)
