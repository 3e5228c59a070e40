#pragma once

#include <cstdint>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class SortKeyValue;

template <>
struct Schema<SortKeyValue> {
  static constexpr const char* kName = "sort_key_value";
  static constexpr const char* kDoc =
      "Sorts `keys` as `sort` does, and moves `values`, of any dtype, with them.";
  using Forms =
      FormList<Form<Elementwise<arg::kKeys>, Elementwise<arg::kValues>,
                    Default<Integer<arg::kDim>, -1>, Default<Flag<arg::kDescending>, false>,
                    OutLikeFirst<arg::kOutKeys>, OutLikeFirst<arg::kOutValues>>>;
};

// Sorts `keys` as `Sort` does, and moves `values`, of the same shape and any dtype, with them. It
// may run in place.
class SortKeyValue : public Operator<SortKeyValue> {
 public:
  SortKeyValue(const Tensor& keys, const Tensor& values, std::int64_t dim, bool descending,
               const Tensor& out_keys, const Tensor& out_values);

  static TensorSpecPair InferOutput(const Tensor& keys, const Tensor& values, std::int64_t dim = -1,
                                    Unread descending = {});

  virtual void operator()(const Tensor& keys, const Tensor& values, std::int64_t dim,
                          bool descending, const Tensor& out_keys,
                          const Tensor& out_values) const = 0;

 protected:
  Tensor keys_, values_, out_keys_, out_values_;
  std::int64_t dim_;  // Counted from the front.
  bool descending_;
};

}  // namespace infini::ops::inline triops_abi
