#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "infini/ops/merge.h"
#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

namespace detail {

// The names of the parameters that `EmbeddingBag` and its gradient share.
struct BagNames {
  static constexpr char kPerSampleWeights[] = "per_sample_weights";
  static constexpr char kPaddingIdx[] = "padding_idx";
  static constexpr char kScaleGradByFreq[] = "scale_grad_by_freq";
  static constexpr char kOffset2bag[] = "offset2bag";
  static constexpr char kBagSize[] = "bag_size";
};

}  // namespace detail

// The attributes of `EmbeddingBag`, whichever form gave them.
struct BagOptions {
  // `mode` is "sum", "mean" or "max". Throws if there is a `max_norm`.
  BagOptions(std::string_view mode, bool include_last_offset,
             std::optional<std::int64_t> padding_idx, std::optional<double> max_norm);
  // `mode` is 0, 1 or 2 for those three, and a negative `padding_idx` stands for none.
  BagOptions(std::int64_t mode, bool include_last_offset, std::int64_t padding_idx);

  Merge merge;
  bool include_last_offset;
  std::optional<std::int64_t> padding_idx;
};

// What `EmbeddingBag` records for its gradient. Each is int32 or int64.
struct BagRecords {
  // The bag of each index. It may have shape [0], if it is not wanted.
  const Tensor& offset2bag;
  // How many indices of each bag are not padding. It may be as long as `offsets`, and then ends in
  // 0 if that has a last offset.
  const Tensor& bag_size;
  // For "max", the row that gave each element of `out`. In an empty bag that is 0 on the host and
  // -1 on a device, as PyTorch's gradients expect. For other modes it is any vector, and gets
  // zeros.
  const Tensor& max_indices;
};

class EmbeddingBag;
class EmbeddingBagDenseBackward;

template <>
struct Schema<EmbeddingBag> : detail::BagNames {
  static constexpr const char* kName = "embedding_bag";
  static constexpr const char* kDoc =
      "The \"sum\", \"mean\" or \"max\" of the rows of `weight` that each bag of `input` names. "
      "The bags are the rows of a matrix, or the runs of a vector that start at `offsets`.";
  static constexpr char kOffsets[] = "offsets";
  static constexpr char kIncludeLastOffset[] = "include_last_offset";
  static constexpr char kMaxNorm[] = "max_norm";
  static constexpr char kNormType[] = "norm_type";
  static constexpr char kSparse[] = "sparse";
  static constexpr char kMean[] = "mean";

  using Forms =
      FormList<Shorthand<In<arg::kInput>, In<arg::kWeight>, Default<InOrNone<kOffsets>>,
                         Default<InOrNone<kPerSampleWeights>>,
                         MovedTo<3, Default<Attribute<arg::kMode, std::string_view>, kMean>>,
                         Default<Flag<kIncludeLastOffset>, false>,
                         Default<AttributeOrNone<kPaddingIdx, std::int64_t>>,
                         MovedTo<3, Default<AttributeOrNone<kMaxNorm, double>>>,
                         MovedTo<4, Ignored<Default<Attribute<kNormType, double>, 2>>>,
                         MovedTo<5, Ignored<Default<Flag<kScaleGradByFreq>, false>>>,
                         MovedTo<7, Ignored<Default<Flag<kSparse>, false>>>, Out<arg::kOut>>,
               // ATen's form, which also writes the records for training.
               CppOnly<Shorthand<In<arg::kWeight>, In<arg::kIndices>, In<kOffsets>,
                                 Ignored<Flag<kScaleGradByFreq>>, Integer<arg::kMode>,
                                 Ignored<Flag<kSparse>>, InOrNone<kPerSampleWeights>,
                                 Flag<kIncludeLastOffset>, Integer<kPaddingIdx>, Out<arg::kOut>,
                                 Out<kOffset2bag>, Out<kBagSize>, Out<arg::kMaxIndices>>>>;

  static void Forward(const auto& next, const Tensor& input, const Tensor& weight,
                      const std::optional<Tensor>& offsets,
                      const std::optional<Tensor>& per_sample_weights, std::string_view mode,
                      bool include_last_offset, std::optional<std::int64_t> padding_idx,
                      std::optional<double> max_norm, const Tensor& out) {
    next(input, weight, offsets, per_sample_weights,
         BagOptions(mode, include_last_offset, padding_idx, max_norm), out,
         std::optional<BagRecords>());
  }

  static void Forward(const auto& next, const Tensor& weight, const Tensor& indices,
                      const std::optional<Tensor>& offsets, std::int64_t mode,
                      const std::optional<Tensor>& per_sample_weights, bool include_last_offset,
                      std::int64_t padding_idx, const Tensor& out, const Tensor& offset2bag,
                      const Tensor& bag_size, const Tensor& max_indices) {
    next(indices, weight, offsets, per_sample_weights,
         BagOptions(mode, include_last_offset, padding_idx), out,
         std::optional(BagRecords{offset2bag, bag_size, max_indices}));
  }
};

// `weight` is a matrix of floats, and `input` and `offsets` are int32 or int64. Offsets start at 0
// and do not decrease; with `include_last_offset`, the last is the size of `input`.
// `per_sample_weights` has the shape of `input`, and scales the rows of a sum. An index that equals
// `padding_idx` is left out, and an empty bag gives zeros.
class EmbeddingBag : public Operator<EmbeddingBag> {
 public:
  EmbeddingBag(const Tensor& input, const Tensor& weight, const std::optional<Tensor>& offsets,
               const std::optional<Tensor>& per_sample_weights, const BagOptions& options,
               const Tensor& out, const std::optional<BagRecords>& records);

  static TensorSpec InferOutput(const Tensor& input, const Tensor& weight,
                                const std::optional<Tensor>& offsets = std::nullopt,
                                Unread per_sample_weights = {}, Unread mode = {},
                                bool include_last_offset = false, Unread padding_idx = {},
                                Unread max_norm = {}, Unread norm_type = {},
                                Unread scale_grad_by_freq = {}, Unread sparse = {});
  // The records have the shapes that PyTorch gives them on that device.
  static std::array<TensorSpec, 4> InferOutput(const Tensor& weight, const Tensor& indices,
                                               const Tensor& offsets, bool scale_grad_by_freq,
                                               std::int64_t mode, bool sparse,
                                               const std::optional<Tensor>& per_sample_weights,
                                               bool include_last_offset, std::int64_t padding_idx);

  virtual void operator()(const Tensor& input, const Tensor& weight,
                          const std::optional<Tensor>& offsets,
                          const std::optional<Tensor>& per_sample_weights,
                          const BagOptions& options, const Tensor& out,
                          const std::optional<BagRecords>& records) const = 0;

 protected:
  std::int64_t padding_ = -1;  // Counted from the front, and -1 if there is none.
};

template <>
struct Schema<EmbeddingBagDenseBackward> : detail::BagNames {
  static constexpr const char* kName = "embedding_bag_dense_backward";
  static constexpr const char* kDoc =
      "The gradient of `embedding_bag` with respect to `weight`, from what the forward pass has "
      "recorded. `mode` is 0 for a sum, 1 for a mean and 2 for a maximum.";
  static constexpr char kGrad[] = "grad";
  static constexpr char kMaximumIndices[] = "maximum_indices";
  static constexpr char kNumWeights[] = "num_weights";

  using Forms = FormList<
      Form<In<kGrad>, In<arg::kIndices>, In<kOffset2bag>, In<kBagSize>, In<kMaximumIndices>,
           Integer<kNumWeights>, Flag<kScaleGradByFreq>, Integer<arg::kMode>,
           InOrNone<kPerSampleWeights>, Default<Integer<kPaddingIdx>, -1>, Out<arg::kOut>>>;
};

// The records are those of `BagRecords`, and each mode reads only those that it needs: a sum
// `offset2bag`, a mean `bag_size` too, and a maximum `bag_size` and `maximum_indices`. In a sum or
// a mean, `scale_grad_by_freq` divides each row by the number of indices that name it. A negative
// `padding_idx` stands for none.
class EmbeddingBagDenseBackward : public Operator<EmbeddingBagDenseBackward> {
 public:
  EmbeddingBagDenseBackward(const Tensor& grad, const Tensor& indices, const Tensor& offset2bag,
                            const Tensor& bag_size, const Tensor& maximum_indices,
                            std::int64_t num_weights, bool scale_grad_by_freq, std::int64_t mode,
                            const std::optional<Tensor>& per_sample_weights,
                            std::int64_t padding_idx, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& grad, Unread indices, Unread offset2bag,
                                Unread bag_size, Unread maximum_indices, std::int64_t num_weights,
                                Unread scale_grad_by_freq = {}, Unread mode = {},
                                Unread per_sample_weights = {}, Unread padding_idx = {});

  virtual void operator()(const Tensor& grad, const Tensor& indices, const Tensor& offset2bag,
                          const Tensor& bag_size, const Tensor& maximum_indices,
                          std::int64_t num_weights, bool scale_grad_by_freq, std::int64_t mode,
                          const std::optional<Tensor>& per_sample_weights, std::int64_t padding_idx,
                          const Tensor& out) const = 0;

 protected:
  Merge merge_;
};

}  // namespace infini::ops::inline triops_abi
