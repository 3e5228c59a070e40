#pragma once

#include <cstdint>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Kthvalue;

template <>
struct Schema<Kthvalue> {
  static constexpr const char* kName = "kthvalue";
  static constexpr const char* kDoc =
      "The `k`-th smallest along `dim`, counted from 1, and the first index that holds it.";
  using Forms =
      FormList<Form<In<arg::kInput>, Integer<arg::kK>, Default<Integer<arg::kDim>, -1>,
                    Default<Flag<arg::kKeepdim>, false>, Out<arg::kValues>, Out<arg::kIndices>>>;
};

// The first element along `dim` that equals the `k`-th smallest, counted from 1 in the order of
// `Sort`, and its index.
class Kthvalue : public Operator<Kthvalue> {
 public:
  Kthvalue(const Tensor& input, std::int64_t k, std::int64_t dim, bool keepdim,
           const Tensor& values, const Tensor& indices);

  static TensorSpecPair InferOutput(const Tensor& input, std::int64_t k, std::int64_t dim = -1,
                                    bool keepdim = false);

  virtual void operator()(const Tensor& input, std::int64_t k, std::int64_t dim, bool keepdim,
                          const Tensor& values, const Tensor& indices) const = 0;

 protected:
  Tensor input_, values_, indices_;
  std::int64_t k_;
  std::int64_t dim_;  // Counted from the front.
};

}  // namespace infini::ops::inline triops_abi
