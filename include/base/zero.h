#pragma once

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Zero;

template <>
struct Schema<Zero> {
  static constexpr const char* kName = "zero";
  using Forms = FormList<Form<Out<arg::kOut>>>;
};

// Writes zeros.
class Zero : public Operator<Zero> {
 public:
  explicit Zero(const Tensor& out);

  virtual void operator()(const Tensor& out) const = 0;

 protected:
  Tensor out_;
};

}  // namespace infini::ops::inline triops_abi
