#pragma once

// `Embedding`, and its gradient.

#include <cstdint>
#include <optional>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Embedding;
class EmbeddingDenseBackward;

template <>
struct Schema<Embedding> {
  static constexpr const char* kName = "embedding";
  static constexpr const char* kDoc =
      "The row of `weight` for each index in `input`, as in `torch.nn.functional`. `max_norm` is "
      "refused, and the other options have no effect on this result.";
  static constexpr char kPaddingIdx[] = "padding_idx";
  static constexpr char kMaxNorm[] = "max_norm";
  static constexpr char kNormType[] = "norm_type";
  static constexpr char kScaleGradByFreq[] = "scale_grad_by_freq";
  static constexpr char kSparse[] = "sparse";
  using Forms = FormList<Shorthand<
      In<arg::kInput>, In<arg::kWeight>, Default<Ignored<Optional<kPaddingIdx, std::int64_t>>>,
      Default<Optional<kMaxNorm, double>>, Default<Ignored<Number<kNormType>>, 2>,
      Default<Ignored<Switch<kScaleGradByFreq>>, false>, Default<Ignored<Switch<kSparse>>, false>,
      Out<arg::kOut>>>;

  static void Forward(const auto& next, const Tensor& input, const Tensor& weight,
                      std::optional<double> max_norm, const Tensor& out) {
    if (max_norm) RefuseMaxNorm(*max_norm);
    next(input, weight, out);
  }

  [[noreturn]] static void RefuseMaxNorm(double max_norm);
};

template <>
struct Schema<EmbeddingDenseBackward> {
  static constexpr const char* kName = "embedding_dense_backward";
  static constexpr const char* kDoc =
      "The gradient of `embedding` for a weight of `num_weights` rows: each is the sum of the rows "
      "of `grad_output` with its index, or their mean with `scale_grad_by_freq`. Row `padding_idx` "
      "is zero, if there is one.";
  static constexpr char kGradOutput[] = "grad_output";
  static constexpr char kNumWeights[] = "num_weights";
  using Forms =
      FormList<Form<In<kGradOutput>, In<arg::kIndices>, Integer<kNumWeights>,
                    Default<Integer<Schema<Embedding>::kPaddingIdx>, -1>,
                    Default<Flag<Schema<Embedding>::kScaleGradByFreq>, false>, Out<arg::kOut>>>;
};

// `out` is `weight[input]`, for a matrix and int32 or int64 indices of any rank. A negative index
// is out of range.
class Embedding : public Operator<Embedding> {
 public:
  Embedding(const Tensor& input, const Tensor& weight, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, const Tensor& weight,
                                Unread /*padding_idx*/ = {}, Unread /*max_norm*/ = {},
                                Unread /*norm_type*/ = {}, Unread /*scale_grad_by_freq*/ = {},
                                Unread /*sparse*/ = {});

  virtual void operator()(const Tensor& input, const Tensor& weight, const Tensor& out) const = 0;

 protected:
  Tensor input_, weight_, out_;
};

// `grad_output` has floats, in the shape of `indices` and one more dimension. Sums have a fixed
// order, and the half types take them in float32. A `padding_idx` that names no row, such as -1,
// has no effect.
class EmbeddingDenseBackward : public Operator<EmbeddingDenseBackward> {
 public:
  EmbeddingDenseBackward(const Tensor& grad_output, const Tensor& indices, std::int64_t num_weights,
                         std::int64_t padding_idx, bool scale_grad_by_freq, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& grad_output, const Tensor& indices,
                                std::int64_t num_weights, Unread /*padding_idx*/ = {},
                                Unread /*scale_grad_by_freq*/ = {});

  virtual void operator()(const Tensor& grad_output, const Tensor& indices,
                          std::int64_t num_weights, std::int64_t padding_idx,
                          bool scale_grad_by_freq, const Tensor& out) const = 0;

 protected:
  Tensor grad_output_, indices_, out_;
  bool scale_grad_by_freq_;
};

}  // namespace infini::ops::inline triops_abi
