#pragma once

#include "operator.h"

// NOLINTBEGIN(*-param*,*-naming): as in the other headers, and `A` is PyTorch's name.
namespace infini::ops::linalg {

// It is in a namespace, and needs a workspace.
class Inv : public Operator<Inv> {
 public:
  Inv(const Tensor A, Tensor out) {}

  virtual void operator()(const Tensor A, Tensor out) const = 0;
};

}  // namespace infini::ops::linalg
// NOLINTEND(*-param*,*-naming)
