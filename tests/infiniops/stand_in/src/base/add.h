#pragma once

#include "operator.h"

// NOLINTBEGIN(*-param*): InfiniOps passes tensors by value, and these constructors need none.
namespace infini::ops {

// The short call is not virtual, and has a constructor of its own.
class Add : public Operator<Add> {
 public:
  Add(const Tensor input, const Tensor other, const double alpha, Tensor out) {}
  Add(const Tensor input, const Tensor other, Tensor out) {}

  virtual void operator()(const Tensor input, const Tensor other, const double alpha,
                          Tensor out) const = 0;
  void operator()(const Tensor input, const Tensor other, Tensor out) const {
    (*this)(input, other, 1.0, out);
  }
};

}  // namespace infini::ops
// NOLINTEND(*-param*)
