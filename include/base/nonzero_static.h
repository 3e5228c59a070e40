#pragma once

#include <cstdint>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class NonzeroStatic;

template <>
struct Schema<NonzeroStatic> {
  static constexpr const char* kName = "nonzero_static";
  static constexpr const char* kDoc =
      "The first `size` rows of `nonzero`, padded with `fill_value`. It never waits for a GPU.";
  static constexpr char kSize[] = "size";
  static constexpr char kFillValue[] = "fill_value";
  using Forms = FormList<Form<In<arg::kInput>, Keyword<Integer<kSize>>,
                              Keyword<Default<Integer<kFillValue>, -1>>, Out<arg::kOut>>>;
};

// The coordinates of the first `size` non-zero elements, as int64 [size, input.ndim()]. If there
// are fewer, the remaining rows are full of `fill_value`.
class NonzeroStatic : public Operator<NonzeroStatic> {
 public:
  NonzeroStatic(const Tensor& input, std::int64_t size, std::int64_t fill_value, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, std::int64_t size, Unread /*fill_value*/ = {});

  virtual void operator()(const Tensor& input, std::int64_t size, std::int64_t fill_value,
                          const Tensor& out) const = 0;

 protected:
  Tensor input_, out_;
};

}  // namespace infini::ops::inline triops_abi
