#pragma once

#include <cstdint>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class FillSliceWithIndex;

template <>
struct Schema<FillSliceWithIndex> {
  static constexpr const char* kName = "fill_slice_with_index";
  using Forms = FormList<Form<Integer<arg::kDim>, Out<arg::kOut>>>;
};

// Writes 0, 1, ..., n - 1 along `dim` of every slice of `out`, whose integer dtype must hold n - 1.
class FillSliceWithIndex : public Operator<FillSliceWithIndex> {
 public:
  FillSliceWithIndex(std::int64_t dim, const Tensor& out);

  virtual void operator()(std::int64_t dim, const Tensor& out) const = 0;

 protected:
  Tensor out_;
  std::int64_t dim_;  // Counted from the front.
};

}  // namespace infini::ops::inline triops_abi
