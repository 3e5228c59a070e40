#pragma once

// `Softmax`, `LogSoftmax` and `Logsumexp`. They work relative to each row's maximum, so no
// exponential overflows. The half types are computed in float32 and rounded once.

#include <cstdint>
#include <optional>

#include "base/reduction.h"
#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

namespace detail {

TensorSpec InferSoftmax(const char* op, const Tensor& input, std::int64_t dim,
                        std::optional<DataType> dtype);
// Returns `dim` counted from the front.
std::int64_t CheckSoftmax(const char* op, const Tensor& input, std::int64_t dim, const Tensor& out);
// The dtype of the result. Only a half type may have the flag.
DataType DtypeByFlag(const char* op, const Tensor& input, bool half_to_float);

// The second form is ATen's `_softmax`.
template <class Key>
struct SoftmaxSchema {
  static constexpr char kHalfToFloat[] = "half_to_float";
  using Forms = FormList<
      Form<Elementwise<arg::kInput>, Integer<arg::kDim>, Default<DtypeOfOut<>>, Out<arg::kOut>>,
      CppOnly<Shorthand<Elementwise<arg::kInput>, Integer<arg::kDim>, Flag<kHalfToFloat>,
                        Out<arg::kOut>>>>;

  static void Forward(const auto& next, const Tensor& input, std::int64_t dim, bool half_to_float,
                      const Tensor& out) {
    CheckDtypeOfOut(Schema<Key>::kName, out, DtypeByFlag(Schema<Key>::kName, input, half_to_float));
    next(input, dim, out);
  }
};

}  // namespace detail

// The input is first converted to the dtype of `out`, which is a float, and is `dtype` if that is
// given. A row gives NaN throughout if it has a NaN or +inf, or nothing but -inf.
template <class Key>
class SoftmaxAlong : public Operator<Key> {
 public:
  SoftmaxAlong(const Tensor& input, std::int64_t dim, const Tensor& out)
      : input_(input.WithData(nullptr)),
        out_(out.WithData(nullptr)),
        dim_(detail::CheckSoftmax(Key::kName, input, dim, out)) {}

  static TensorSpec InferOutput(const Tensor& input, std::int64_t dim,
                                std::optional<DataType> dtype = std::nullopt) {
    return detail::InferSoftmax(Key::kName, input, dim, dtype);
  }
  static TensorSpec InferOutput(const Tensor& input, std::int64_t dim,
                                schema::Exactly<bool> half_to_float) {
    return InferOutput(input, dim, detail::DtypeByFlag(Key::kName, input, half_to_float));
  }

  virtual void operator()(const Tensor& input, std::int64_t dim, const Tensor& out) const = 0;

 protected:
  Tensor input_, out_;
  std::int64_t dim_;  // Counted from the front.
};

class Softmax;
class LogSoftmax;
class Logsumexp;

template <>
struct Schema<Softmax> : detail::SoftmaxSchema<Softmax> {
  static constexpr const char* kName = "softmax";
  static constexpr const char* kDoc =
      "The exponentials, divided by their sum along `dim`. Integers need a floating-point `dtype`.";
};

template <>
struct Schema<LogSoftmax> : detail::SoftmaxSchema<LogSoftmax> {
  static constexpr const char* kName = "log_softmax";
  static constexpr const char* kDoc = "The logarithm of `softmax`, without its underflow.";
};

template <>
struct Schema<Logsumexp> {
  static constexpr const char* kName = "logsumexp";
  static constexpr const char* kDoc =
      "The logarithm of the sum of the exponentials along `dim`, without overflow.";
  using Forms = FormList<Form<In<arg::kInput>, DimList<arg::kDim>,
                              Default<Flag<arg::kKeepdim>, false>, Out<arg::kOut>>>;
};

// exp(input) / sum(exp(input)) along `dim`.
class Softmax : public SoftmaxAlong<Softmax> {
 public:
  using SoftmaxAlong::SoftmaxAlong;
};

// input - log(sum(exp(input))) along `dim`.
class LogSoftmax : public SoftmaxAlong<LogSoftmax> {
 public:
  using SoftmaxAlong::SoftmaxAlong;
};

// log(sum(exp(input))) over `dim`, which is -inf of no elements. Bool and the integers give
// float32.
class Logsumexp : public Reduction<Logsumexp> {
 public:
  Logsumexp(const Tensor& input, const Dims& dim, bool keepdim, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, const Dims& dim, bool keepdim = false);

  virtual void operator()(const Tensor& input, const Dims& dim, bool keepdim,
                          const Tensor& out) const = 0;
};

}  // namespace infini::ops::inline triops_abi
