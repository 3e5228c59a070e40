#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/sample.h"
#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class TopKTopPSamplingFromLogits;

template <>
struct Schema<TopKTopPSamplingFromLogits> {
  static constexpr const char* kName = "top_k_top_p_sampling_from_logits";
  static constexpr const char* kDoc =
      "`sample` with FlashInfer's parameters. Each output has random numbers of its own.";
  static constexpr char kOrder[] = "filter_apply_order";
  static constexpr char kTopKFirst[] = "top_k_first";
  static constexpr char kDeterministic[] = "deterministic";
  static constexpr char kCheckNan[] = "check_nan";
  static constexpr char kOffset[] = "offset";

  using Forms =
      FormList<Form<detail::sampling::Logits, InPerRow<detail::sampling::kTopK, std::int64_t>,
                    InPerRow<detail::sampling::kTopP, double>,
                    FrontEndDefault<InOrNone<arg::kIndices>, nullptr>,
                    FrontEndDefault<Attribute<kOrder, std::string_view>, kTopKFirst>,
                    Ignored<FrontEndDefault<Switch<kDeterministic>, true>>,
                    FrontEndDefault<Flag<kCheckNan>, false>,
                    FrontEndDefault<Optional<detail::sampling::kSeed, std::int64_t>, nullptr>,
                    Default<Optional<kOffset, std::int64_t>>, Out<arg::kOut>>>;
};

// Output i is drawn from row `indices[i]` of `logits`, or without `indices` from row i. `out` has
// the dtype of `indices`, or else is int32. `top_p` is a share of what `top_k` has left in the
// order "top_k_first", and of the whole mass in the order "joint".
//
// A token depends on `seed`, `offset` and i. Triops keeps no random state, so `seed` must be given.
// `check_nan` is refused: a row with a NaN gives -1.
class TopKTopPSamplingFromLogits : public Operator<TopKTopPSamplingFromLogits> {
 public:
  TopKTopPSamplingFromLogits(const Tensor& logits, const PerRow<std::int64_t>& top_k,
                             const PerRow<double>& top_p, const std::optional<Tensor>& indices,
                             std::string_view filter_apply_order, bool check_nan,
                             std::optional<std::int64_t> seed, std::optional<std::int64_t> offset,
                             const Tensor& out);

  static TensorSpec InferOutput(const Tensor& logits, Unread top_k, Unread top_p,
                                const std::optional<Tensor>& indices,
                                Unread filter_apply_order = {}, Unread deterministic = {},
                                Unread check_nan = {}, Unread seed = {}, Unread offset = {});

  virtual void operator()(const Tensor& logits, const PerRow<std::int64_t>& top_k,
                          const PerRow<double>& top_p, const std::optional<Tensor>& indices,
                          std::string_view filter_apply_order, bool check_nan,
                          std::optional<std::int64_t> seed, std::optional<std::int64_t> offset,
                          const Tensor& out) const = 0;
};

}  // namespace infini::ops::inline triops_abi
