#pragma once

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Eye;

template <>
struct Schema<Eye> {
  static constexpr const char* kName = "eye";
  static constexpr const char* kDoc =
      "A matrix of `n` by `m`, or a square one, with ones on its diagonal.";
  using Forms =
      FormList<CppOnly<Form<Out<arg::kOut>>>,
               Shorthand<Integer<arg::kN>, Default<AttributeOrNone<arg::kM, std::int64_t>>,
                         DtypeKeyword, Out<arg::kOut>>>;

  static void Forward(const auto& next, std::int64_t n, std::optional<std::int64_t> m,
                      const Tensor& out) {
    CheckShape(n, m, out);
    next(out);
  }

  static void CheckShape(std::int64_t n, std::optional<std::int64_t> m, const Tensor& out);
};

// Writes ones on the main diagonal of a matrix, square or not, and zeros elsewhere.
class Eye : public Operator<Eye> {
 public:
  explicit Eye(const Tensor& out);

  // Without `dtype`, it is float32.
  static TensorSpec InferOutput(std::int64_t n, std::optional<std::int64_t> m = std::nullopt,
                                std::optional<DataType> dtype = std::nullopt);

  virtual void operator()(const Tensor& out) const = 0;

 protected:
  Tensor out_;
};

}  // namespace infini::ops::inline triops_abi
