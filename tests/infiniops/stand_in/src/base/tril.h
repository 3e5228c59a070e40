#pragma once

#include "operator.h"

// NOLINTBEGIN(*-param*): InfiniOps passes tensors by value, and these constructors need none.
namespace infini::ops {

// Its one call translates a parameter that Triops lacks, and its virtual function has another name.
class Tril : public Operator<Tril> {
 public:
  Tril(const Tensor input, const bool strict, Tensor out) {}

  void operator()(const Tensor input, const bool strict, Tensor out) const {
    Run(input, strict ? -1 : 0, out);
  }

 protected:
  virtual void Run(const Tensor input, const int64_t diagonal, Tensor out) const = 0;
};

}  // namespace infini::ops
// NOLINTEND(*-param*)
