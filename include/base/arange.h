#pragma once

#include <optional>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Arange;

template <>
struct Schema<Arange> {
  static constexpr const char* kName = "arange";
  using Forms =
      FormList<Form<Number<arg::kStart>, Number<arg::kEnd>, Number<arg::kStep>, Out<arg::kOut>>,
               Shorthand<Number<arg::kStart>, Number<arg::kEnd>, Out<arg::kOut>>,
               Shorthand<Number<arg::kEnd>, Out<arg::kOut>>>;

  template <class Next>
  static void Forward(const Next& next, const Scalar& start, const Scalar& end, const Tensor& out) {
    next(start, end, 1, out);
  }
  template <class Next>
  static void Forward(const Next& next, const Scalar& end, const Tensor& out) {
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

  virtual void operator()(const Scalar& start, const Scalar& end, const Scalar& step,
                          const Tensor& out) const = 0;

 protected:
  // Throws unless the numbers fill `out`. They are no part of a plan, so each call must ask.
  void CheckNumbers(const Scalar& start, const Scalar& end, const Scalar& step) const;

  Tensor out_;
};

}  // namespace infini::ops::inline triops_abi
