#pragma once

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Eye;

template <>
struct Schema<Eye> {
  static constexpr const char* kName = "eye";
  using Forms = FormList<Form<Out<arg::kOut>>>;
};

// Writes ones on the main diagonal of a matrix, square or not, and zeros elsewhere.
class Eye : public Operator<Eye> {
 public:
  explicit Eye(const Tensor& out);

  virtual void operator()(const Tensor& out) const = 0;

 protected:
  Tensor out_;
};

}  // namespace infini::ops::inline triops_abi
