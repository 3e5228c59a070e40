#pragma once

#include <cstdint>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class FillSliceWithIndex;

template <>
struct Schema<FillSliceWithIndex> {
  static constexpr const char* kName = "fill_slice_with_index";
  static constexpr const char* kDoc =
      "A tensor like `input`, an integer one, with 0, 1, 2, ... along `dim`.";
  using Forms = FormList<CppOnly<Form<Integer<arg::kDim>, Out<arg::kOut>>>,
                         Form<Model<arg::kInput>, Integer<arg::kDim>, OutLikeFirst<arg::kOut>>>;
};

// Writes 0, 1, ..., n - 1 along `dim` of every slice of `out`, whose integer dtype must hold n - 1.
class FillSliceWithIndex : public Operator<FillSliceWithIndex> {
 public:
  FillSliceWithIndex(std::int64_t dim, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, Unread /*dim*/) {
    return {input.shape(), input.dtype()};
  }

  virtual void operator()(std::int64_t dim, const Tensor& out) const = 0;

 protected:
  Tensor out_;
  std::int64_t dim_;  // Counted from the front.
};

}  // namespace infini::ops::inline triops_abi
