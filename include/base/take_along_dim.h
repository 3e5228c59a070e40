#pragma once

#include <cstdint>
#include <optional>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class TakeAlongDim;

template <>
struct Schema<TakeAlongDim> {
  static constexpr const char* kName = "take_along_dim";
  static constexpr const char* kDoc =
      "As `gather`, but the other dimensions broadcast. Without `dim`, a vector of the elements at "
      "the row-major positions `indices`.";
  using Forms = FormList<Form<In<arg::kInput>, In<arg::kIndices>,
                              Default<AttributeOrNone<arg::kDim, std::int64_t>>, Out<arg::kOut>>>;
};

// With `dim`, the two inputs have one rank. Negative indices wrap.
class TakeAlongDim : public Operator<TakeAlongDim> {
 public:
  TakeAlongDim(const Tensor& input, const Tensor& indices, std::optional<std::int64_t> dim,
               const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, const Tensor& indices,
                                std::optional<std::int64_t> dim = std::nullopt);

  virtual void operator()(const Tensor& input, const Tensor& indices,
                          std::optional<std::int64_t> dim, const Tensor& out) const = 0;

 protected:
  Tensor input_, indices_, out_;
  std::optional<std::int64_t> dim_;  // Counted from the front.
};

}  // namespace infini::ops::inline triops_abi
