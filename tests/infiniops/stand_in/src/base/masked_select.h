#pragma once

#include "operator.h"

// NOLINTBEGIN(*-param*): InfiniOps passes tensors by value, and these constructors need none.
namespace infini::ops {

// It takes a mask, and the size of its result depends on the data.
class MaskedSelect : public Operator<MaskedSelect> {
 public:
  MaskedSelect(const Tensor input, const Tensor mask, Tensor out) {}

  virtual void operator()(const Tensor input, const Tensor mask, Tensor out) const = 0;
};

}  // namespace infini::ops
// NOLINTEND(*-param*)
