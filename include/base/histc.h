#pragma once

#include <cstdint>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Histc;

template <>
struct Schema<Histc> {
  static constexpr const char* kName = "histc";
  static constexpr const char* kDoc =
      "How many elements lie in each of `bins` equal parts of the range from `min` to `max`. If "
      "those are equal, the range is that of the elements.";
  static constexpr char kBins[] = "bins";
  using Forms = FormList<
      Form<In<arg::kInput>, Default<Integer<kBins>, 100>, Default<Attribute<arg::kMin, double>, 0>,
           Default<Attribute<arg::kMax, double>, 0>, Out<arg::kOut>>>;
};

// A bin includes its lower edge, and the last one its upper edge too. NaN and elements outside the
// range are left out; if the range comes from the elements, one that is not finite is bad data.
// Counts are kept in integers, and converted once to the dtype of `input`, which may not be bool.
class Histc : public Operator<Histc> {
 public:
  static constexpr std::int64_t kMaxBins = (std::int64_t{1} << 31) - 1;

  Histc(const Tensor& input, std::int64_t bins, double min, double max, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, std::int64_t bins = 100, Unread min = {},
                                Unread max = {});

  virtual void operator()(const Tensor& input, std::int64_t bins, double min, double max,
                          const Tensor& out) const = 0;

 protected:
  Tensor input_;
  std::int64_t bins_;
  // As the elements are compared with them: truncated for integers, and else rounded to float32
  // unless the elements are float64.
  double min_, max_;
  Tensor out_;
};

}  // namespace infini::ops::inline triops_abi
