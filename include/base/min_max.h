#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "base/extremes.h"
#include "base/pointwise.h"

namespace infini::ops::inline triops_abi {

namespace detail {

// GCC 12 crashes on these braces in a template.
inline Terms BothOf(const Tensor& input, const Tensor& other) { return {input, other}; }

// `names` are those of the two outputs. Returns the reduced dimensions.
Dims CheckValuesAndIndices(const char* op, const char* const (&names)[2], const Tensor& input,
                           std::int64_t dim, bool keepdim, const Tensor& values,
                           const Tensor& indices);

template <const char* kValues, const char* kIndices>
struct MinMaxSchema {
  static constexpr const char* kOutputs[] = {kValues, kIndices};

  using Forms =
      FormList<Form<In<arg::kInput>, Out<arg::kOut>>,
               Form<Elementwise<arg::kInput>, Elementwise<arg::kOther>, OutLikeInputs<arg::kOut>>,
               Form<In<arg::kInput>, Integer<arg::kDim>, Default<Flag<arg::kKeepdim>, false>,
                    Out<kValues>, Out<kIndices>>>;
};

}  // namespace detail

// Three operators under one name: `Minimum` of two tensors; `Amin` and `Argmin` along `dim` at
// once; and `Amin` of all elements. Likewise for the largest.
template <class Key>
class MinMax : public Operator<Key> {
 public:
  MinMax(const Tensor& input, const Tensor& other, const Tensor& out)
      : input_(input.WithData(nullptr)),
        out_(out.WithData(nullptr)),
        operands_(std::in_place, kRule, detail::BothOf(input, other), out) {}
  MinMax(const Tensor& input, std::int64_t dim, bool keepdim, const Tensor& values,
         const Tensor& indices)
      : input_(input.WithData(nullptr)),
        out_(values.WithData(nullptr)),
        dim_(detail::CheckValuesAndIndices(Key::kName, Schema<Key>::kOutputs, input, dim, keepdim,
                                           values, indices)),
        indices_(indices.WithData(nullptr)) {}
  MinMax(const Tensor& input, const Tensor& out)
      : input_(input.WithData(nullptr)),
        out_(out.WithData(nullptr)),
        dim_(detail::CheckReduction(Key::kName, input, {}, out, InferOutput(input))) {}

  static TensorSpec InferOutput(const Tensor& input, const Tensor& other) {
    return detail::InferPointwise(kRule, detail::BothOf(input, other));
  }
  static TensorSpecPair InferOutput(const Tensor& input, std::int64_t dim, bool keepdim = false) {
    const TensorSpec values = detail::InferExtreme(Key::kName, input, dim, keepdim);
    return {values, {values.shape, DataType::kInt64}};
  }
  static TensorSpec InferOutput(const Tensor& input) {
    return detail::InferExtreme(Key::kName, input, {}, false);
  }

  virtual void operator()(const Tensor& input, const Tensor& other, const Tensor& out) const = 0;
  virtual void operator()(const Tensor& input, std::int64_t dim, bool keepdim, const Tensor& values,
                          const Tensor& indices) const = 0;
  virtual void operator()(const Tensor& input, const Tensor& out) const = 0;

 protected:
  static constexpr detail::PointwiseRule kRule{
      Schema<Key>::kName, detail::Dtypes::kAll, {arg::kInput, arg::kOther}};

  Tensor input_, out_;
  Dims dim_;  // As in `Reduction`.
  // Each of these is set only by the form that has that parameter.
  std::optional<detail::Pointwise> operands_;
  std::optional<Tensor> indices_;
};

class Min;
class Max;

template <>
struct Schema<Min> : detail::MinMaxSchema<arg::kMin, arg::kMinIndices> {
  static constexpr const char* kName = "min";
  static constexpr const char* kDoc =
      "The smallest element, or NaN. With `other`, it is `minimum`. With `dim`, it gives that of "
      "each row and the first index that holds it.";
};

template <>
struct Schema<Max> : detail::MinMaxSchema<arg::kMax, arg::kMaxIndices> {
  static constexpr const char* kName = "max";
  static constexpr const char* kDoc =
      "The largest element, or NaN. With `other`, it is `maximum`. With `dim`, it gives that of "
      "each row and the first index that holds it.";
};

// The smallest, or NaN.
class Min : public MinMax<Min> {
 public:
  using MinMax::MinMax;
};

// The largest, or NaN.
class Max : public MinMax<Max> {
 public:
  using MinMax::MinMax;
};

}  // namespace infini::ops::inline triops_abi
