#pragma once

#include <cstdint>
#include <optional>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Cross;

template <>
struct Schema<Cross> {
  static constexpr const char* kName = "cross";
  static constexpr const char* kDoc =
      "The cross products along `dim`, or along the first dimension of size 3.";
  using Forms = FormList<Form<In<arg::kInput>, In<arg::kOther>,
                              Default<AttributeOrNone<arg::kDim, std::int64_t>>, Out<arg::kOut>>>;
};

// The cross products of the vectors along `dim`, or else along the first dimension in which `input`
// has size 3. The inputs have one rank and one dtype, which is not bool, and they broadcast.
class Cross : public Operator<Cross> {
 public:
  Cross(const Tensor& input, const Tensor& other, std::optional<std::int64_t> dim,
        const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, const Tensor& other,
                                std::optional<std::int64_t> dim = std::nullopt);

  virtual void operator()(const Tensor& input, const Tensor& other, std::optional<std::int64_t> dim,
                          const Tensor& out) const = 0;

 protected:
  Tensor input_, other_, out_;
  std::int64_t dim_;  // Counted from the front.
};

}  // namespace infini::ops::inline triops_abi
