#pragma once

#include <cstdint>
#include <optional>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Sort;

template <>
struct Schema<Sort> {
  static constexpr const char* kName = "sort";
  static constexpr const char* kDoc =
      "Sorts along `dim`, always stably. NaN ranks above everything.";
  using Stable = Ignored<Optional<arg::kStable, bool>>;
  using Forms = FormList<
      Form<In<arg::kInput>, Default<Integer<arg::kDim>, -1>, Default<Flag<arg::kDescending>, false>,
           Keyword<Default<Stable>>, OutLikeFirst<arg::kValues>, OutLikeFirst<arg::kIndices>>,
      CppOnly<Form<In<arg::kInput>, Stable, Integer<arg::kDim>, Flag<arg::kDescending>,
                   Out<arg::kValues>, Out<arg::kIndices>>>>;
};

// Sorts along `dim`, stably in both directions. NaN ranks above everything, -0.0 equals 0.0, and
// values keep their bits. `indices` is int64, or int32 if that holds them.
class Sort : public Operator<Sort> {
 public:
  Sort(const Tensor& input, std::int64_t dim, bool descending, const Tensor& values,
       const Tensor& indices);

  static TensorSpecPair InferOutput(const Tensor& input, schema::Exactly<std::int64_t> dim = -1,
                                    Unread descending = {}, Unread stable = {});
  static TensorSpecPair InferOutput(const Tensor& input, Unread /*stable*/,
                                    schema::Exactly<std::int64_t> dim, Unread /*descending*/) {
    return InferOutput(input, dim);
  }

  virtual void operator()(const Tensor& input, std::int64_t dim, bool descending,
                          const Tensor& values, const Tensor& indices) const = 0;

 protected:
  Tensor input_, values_, indices_;
  std::int64_t dim_;  // Counted from the front.
  bool descending_;
};

}  // namespace infini::ops::inline triops_abi
