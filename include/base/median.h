#pragma once

#include <cstdint>
#include <optional>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Median;

template <>
struct Schema<Median> {
  static constexpr const char* kName = "median";
  static constexpr const char* kDoc =
      "The middle element, the lower of the middle two, or the first NaN. With `dim`, it gives "
      "that of each row and the first index that holds it.";
  using Forms =
      FormList<Form<In<arg::kInput>, Out<arg::kOut>>,
               Form<In<arg::kInput>, Integer<arg::kDim>, Default<Flag<arg::kKeepdim>, false>,
                    Out<arg::kValues>, Out<arg::kIndices>>>;
};

// As `Kthvalue` for the middle element, or the lower of the middle two; but the first NaN if there
// is one. The short form takes all elements, and of none gives NaN, or 0 in an integer dtype.
class Median : public Operator<Median> {
 public:
  Median(const Tensor& input, std::int64_t dim, bool keepdim, const Tensor& values,
         const Tensor& indices);
  Median(const Tensor& input, const Tensor& out);

  static TensorSpecPair InferOutput(const Tensor& input, std::int64_t dim, bool keepdim = false);
  static TensorSpec InferOutput(const Tensor& input);

  virtual void operator()(const Tensor& input, std::int64_t dim, bool keepdim, const Tensor& values,
                          const Tensor& indices) const = 0;
  virtual void operator()(const Tensor& input, const Tensor& out) const = 0;

 protected:
  Tensor input_, values_;
  std::optional<Tensor> indices_;  // Empty in the short form.
  std::int64_t dim_ = 0;           // Counted from the front.
};

}  // namespace infini::ops::inline triops_abi
