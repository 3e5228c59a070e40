#pragma once

#include <cstdint>
#include <optional>

#include "base/median.h"

namespace infini::ops::inline triops_abi {

class Nanmedian;

template <>
struct Schema<Nanmedian> {
  static constexpr const char* kName = "nanmedian";
  static constexpr const char* kDoc =
      "As `median`, of the elements that are not NaN. It is the first NaN only if all are.";
  using Forms = Schema<Median>::Forms;
};

// As `Median`, but it leaves out the NaNs, unless there is nothing else.
class Nanmedian : public Operator<Nanmedian> {
 public:
  Nanmedian(const Tensor& input, std::int64_t dim, bool keepdim, const Tensor& values,
            const Tensor& indices);
  Nanmedian(const Tensor& input, const Tensor& out);

  static TensorSpecPair InferOutput(const Tensor& input, std::int64_t dim, bool keepdim = false);
  static TensorSpec InferOutput(const Tensor& input) { return Median::InferOutput(input); }

  virtual void operator()(const Tensor& input, std::int64_t dim, bool keepdim, const Tensor& values,
                          const Tensor& indices) const = 0;
  virtual void operator()(const Tensor& input, const Tensor& out) const = 0;

 protected:
  Tensor input_, values_;
  std::optional<Tensor> indices_;  // Empty in the short form.
  std::int64_t dim_ = 0;           // Counted from the front.
};

}  // namespace infini::ops::inline triops_abi
