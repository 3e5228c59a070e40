#pragma once

// `Linear` and `GroupedLinear`. In Triops's own kernels, the bits of a row of the result depend
// neither on the other rows nor on their number.

#include <optional>

#include "base/product.h"
#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Linear;
class GroupedLinear;

template <>
struct Schema<Linear> {
  static constexpr const char* kName = "linear";
  static constexpr const char* kDoc =
      "`input @ weight.T + bias`. With a half `weight`, the others may be float32. Without "
      "`dtype`, the result has that of `input`.";
  static constexpr char kBias[] = "bias";

  using Forms = FormList<Form<In<arg::kInput>, In<arg::kWeight>, Default<InOrNone<kBias>>,
                              Default<DtypeOfOut<>>, Out<arg::kOut>>>;
};

// `input` is [..., inputs], `weight` is [outputs, inputs], and `bias` is [outputs]. As in PyTorch,
// `weight` may also be a vector, which gives one output without a dimension, and `bias` may be
// broadcast. All have the dtype of `weight`. If that is float16 or bfloat16, each of the others may
// be float32 instead.
class Linear : public Operator<Linear> {
 public:
  Linear(const Tensor& input, const Tensor& weight, const std::optional<Tensor>& bias,
         const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, const Tensor& weight,
                                const std::optional<Tensor>& bias = std::nullopt,
                                std::optional<DataType> dtype = std::nullopt);

  virtual void operator()(const Tensor& input, const Tensor& weight,
                          const std::optional<Tensor>& bias, const Tensor& out) const = 0;

 protected:
  detail::ProductOperands operands_;
};

template <>
struct Schema<GroupedLinear> {
  static constexpr const char* kName = "grouped_linear";
  static constexpr const char* kDoc =
      "`rows[offsets[e]:offsets[e + 1]] @ weights[e].T` for each expert `e`. Rows of no expert "
      "give zeros.";
  static constexpr char kRows[] = "rows";
  static constexpr char kWeights[] = "weights";
  static constexpr char kOffsets[] = "offsets";

  using Forms = FormList<Form<In<kRows>, In<kWeights>, In<kOffsets>, Out<arg::kOut>>>;
};

// `rows` is [rows, inputs] and `weights` is [experts, outputs, inputs], both of float16, bfloat16
// or float32. `offsets` is int32 or int64, and has experts + 1 entries. They are read on the
// device, and are bad data if they decrease, are negative, or exceed the number of rows.
class GroupedLinear : public Operator<GroupedLinear> {
 public:
  GroupedLinear(const Tensor& rows, const Tensor& weights, const Tensor& offsets,
                const Tensor& out);

  static TensorSpec InferOutput(const Tensor& rows, const Tensor& weights, const Tensor& offsets);

  virtual void operator()(const Tensor& rows, const Tensor& weights, const Tensor& offsets,
                          const Tensor& out) const = 0;
};

}  // namespace infini::ops::inline triops_abi
