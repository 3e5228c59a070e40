#pragma once

#include <cstdint>
#include <optional>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Sort;

template <>
struct Schema<Sort> {
  static constexpr const char* kName = "sort";
  using Forms =
      FormList<Form<In<arg::kInput>, Integer<arg::kDim>, Flag<arg::kDescending>, Out<arg::kValues>,
                    Out<arg::kIndices>>,
               Shorthand<In<arg::kInput>, Optional<arg::kStable, bool>, Integer<arg::kDim>,
                         Flag<arg::kDescending>, Out<arg::kValues>, Out<arg::kIndices>>,
               Shorthand<In<arg::kInput>, Out<arg::kValues>, Out<arg::kIndices>>>;

  // Every sort is stable.
  template <class Next>
  static void Forward(const Next& next, const Tensor& input, std::optional<bool> /*stable*/,
                      std::int64_t dim, bool descending, const Tensor& values,
                      const Tensor& indices) {
    next(input, dim, descending, values, indices);
  }

  template <class Next>
  static void Forward(const Next& next, const Tensor& input, const Tensor& values,
                      const Tensor& indices) {
    next(input, -1, false, values, indices);
  }
};

// Sorts along `dim`, stably in both directions. NaN ranks above everything, -0.0 equals 0.0, and
// values keep their bits. `indices` is int64, or int32 if that holds them.
class Sort : public Operator<Sort> {
 public:
  Sort(const Tensor& input, std::int64_t dim, bool descending, const Tensor& values,
       const Tensor& indices);

  static TensorSpecPair InferOutput(const Tensor& input, std::int64_t dim = -1);

  virtual void operator()(const Tensor& input, std::int64_t dim, bool descending,
                          const Tensor& values, const Tensor& indices) const = 0;

 protected:
  Tensor input_, values_, indices_;
  std::int64_t dim_;  // Counted from the front.
  bool descending_;
};

}  // namespace infini::ops::inline triops_abi
