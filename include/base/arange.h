#pragma once

#include <optional>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Arange;

template <>
struct Schema<Arange> {
  static constexpr const char* kName = "arange";
  static constexpr const char* kDoc =
      "`start`, `start + step`, ... short of `end`, computed in float64 or int64.";
  using Forms = FormList<Form<Number<arg::kStart>, Number<arg::kEnd>,
                              Default<Number<arg::kStep>, 1>, DtypeKeyword, Out<arg::kOut>>,
                         Shorthand<Number<arg::kEnd>, DtypeKeyword, Out<arg::kOut>>>;

  static void Forward(const auto& next, const Scalar& end, const Tensor& out) {
    next(0, end, 1, out);
  }
};

// Writes `start`, `start + step`, ... short of `end` into a vector of any dtype but bool. For an
// integer dtype, `start` and `step` lose their fractions and the elements wrap.
class Arange : public Operator<Arange> {
 public:
  Arange(const Scalar& start, const Scalar& end, const Scalar& step, const Tensor& out);

  // Without `dtype`, it is float32 if one of the numbers is a float, and else int64.
  static TensorSpec InferOutput(const Scalar& start, const Scalar& end, const Scalar& step = 1,
                                std::optional<DataType> dtype = std::nullopt);
  static TensorSpec InferOutput(const Scalar& end, std::optional<DataType> dtype = std::nullopt) {
    return InferOutput(0, end, 1, dtype);
  }

  virtual void operator()(const Scalar& start, const Scalar& end, const Scalar& step,
                          const Tensor& out) const = 0;

 protected:
  // Throws unless the numbers fill `out`. They are no part of a plan, so each call must ask.
  void CheckNumbers(const Scalar& start, const Scalar& end, const Scalar& step) const;

  Tensor out_;
};

}  // namespace infini::ops::inline triops_abi
