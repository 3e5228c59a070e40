#pragma once

#include <cstdint>
#include <optional>

#include "base/sizing.h"
#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Bincount;

template <>
struct Schema<Bincount> {
  static constexpr const char* kName = "bincount";
  static constexpr const char* kDoc =
      "How often each integer from 0 up occurs in a vector, or the sum of its `weights`. To "
      "allocate the result, a GPU waits for the largest element.";
  static constexpr char kWeights[] = "weights";
  static constexpr char kMinlength[] = "minlength";

  template <class Result>
  using With = Shorthand<In<arg::kInput>, Default<InOrNone<kWeights>>,
                         Default<Integer<kMinlength>, 0>, Result>;
  // It has no defaults, or three tensors could mean either `weights, out` or `out, count`.
  using WithCount = Shorthand<In<arg::kInput>, InOrNone<kWeights>, Integer<kMinlength>,
                              Out<arg::kOut>, Out<arg::kCount>>;
  using Forms =
      FormList<CppOnly<With<Out<arg::kOut>>>, CppOnly<WithCount>, With<Allocated<arg::kOut>>>;

  static void Forward(const auto& next, const Tensor& input, const std::optional<Tensor>& weights,
                      std::int64_t minlength, const Tensor& out, const Sizing& sizing = {}) {
    next(input, weights, minlength, out, sizing);
  }

  static void Forward(const auto& next, const Tensor& input, const std::optional<Tensor>& weights,
                      std::int64_t minlength, const Allocator& out) {
    next(input, weights, minlength, Shortest(input, weights, minlength), Sizing(out));
  }

  static Tensor Shortest(const Tensor& input, const std::optional<Tensor>& weights,
                         std::int64_t minlength);
};

// The result has a bin for each value up to the largest element, and at least `minlength`. A
// negative element is bad data. Counts are int64. Sums are float32 for float32 weights and
// otherwise float64, but an empty input always gives int64, as in PyTorch.
//
// The number of bins is treated as in `MaskedSelect`: it must be the size of `out`, or that size is
// a capacity and it goes to `count`, or `out` comes from an `Allocator`. What a capacity has beyond
// the bins is set to 0.
class Bincount : public Operator<Bincount> {
 public:
  // A result of 1 TiB. More bins are refused without asking the allocator.
  static constexpr std::int64_t kMaxBins = std::int64_t{1} << 37;

  Bincount(const Tensor& input, const std::optional<Tensor>& weights, std::int64_t minlength,
           const Tensor& out, const Sizing& sizing);

  // The result has `minlength` bins here, since the shapes give no upper bound.
  static TensorSpec InferOutput(const Tensor& input,
                                const std::optional<Tensor>& weights = std::nullopt,
                                std::int64_t minlength = 0);

  virtual void operator()(const Tensor& input, const std::optional<Tensor>& weights,
                          std::int64_t minlength, const Tensor& out,
                          const Sizing& sizing) const = 0;

 protected:
  Tensor input_;
  std::optional<Tensor> weights_;
  std::int64_t minlength_;
  Tensor out_;
};

}  // namespace infini::ops::inline triops_abi
