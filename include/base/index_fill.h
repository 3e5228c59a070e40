#pragma once

#include <cstdint>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class IndexFill;

template <>
struct Schema<IndexFill> {
  static constexpr const char* kName = "index_fill";
  static constexpr const char* kDoc =
      "`value` in the slices that `index` names along `dim`, and `input` elsewhere.";
  using Forms = FormList<Shorthand<Elementwise<arg::kInput>, In<arg::kIndex>, Number<arg::kValue>,
                                   IndexDim, OutLikeFirst<arg::kOut>>,
                         Form<Elementwise<arg::kInput>, In<arg::kIndex>, In<arg::kValue>, IndexDim,
                              OutLikeFirst<arg::kOut>>>;

  // An integer goes by way of the tensor form, which keeps it exact.
  static void Forward(const auto& next, const Tensor& input, const Tensor& index,
                      const Scalar& value, std::int64_t dim, const Tensor& out) {
    if (IsFloatingPoint(value.dtype())) {
      next(input, index, value.Visit([](auto x) { return static_cast<double>(x); }), dim, out);
    } else {
      next(input, index, value.AsTensor(), dim, out);
    }
  }
};

// `out` is `input` with `value` in the slices that `index` names along `dim`. Negative indices
// wrap. In place, it touches only those slices.
//
// A number is no part of a plan: an object that was made with a `double` or a host tensor may be
// called with either, and with a host tensor of any dtype.
class IndexFill : public Operator<IndexFill> {
 public:
  IndexFill(const Tensor input, const Tensor index, const double value, const int64_t dim,
            Tensor out);

  IndexFill(const Tensor input, const Tensor index, const Tensor value, const int64_t dim,
            Tensor out);

  static TensorSpec InferOutput(const Tensor& input, const Tensor& index, int64_t dim);
  static TensorSpec InferOutput(const Tensor& input, const Tensor& index, Unread /*value*/,
                                std::int64_t dim) {
    return InferOutput(input, index, dim);
  }

  virtual void operator()(const Tensor input, const Tensor index, const double value,
                          const int64_t dim, Tensor out) const = 0;

  virtual void operator()(const Tensor input, const Tensor index, const Tensor value,
                          const int64_t dim, Tensor out) const = 0;

 protected:
  Tensor::Shape input_shape_;
  Tensor::Strides input_strides_;
  DataType input_type_;

  Tensor::Shape index_shape_;
  Tensor::Strides index_strides_;
  DataType index_type_;

  Tensor::Shape value_shape_;
  Tensor::Strides value_strides_;
  DataType value_type_;

  Tensor::Shape out_shape_;
  Tensor::Strides out_strides_;
  DataType out_type_;

  int64_t dim_;  // Counted from the front.
  double value_{};
  int device_index_;
};

}  // namespace infini::ops::inline triops_abi
