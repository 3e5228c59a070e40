// Validation and output inference of the operators that find equal elements.

#include "base/unique_consecutive.h"
#include "ops/check.h"
#include "ops/describe.h"

namespace infini::ops::inline triops_abi {

namespace {

using base::Check;

// Whether single elements are compared, and not whole slices.
bool IsFlat(const Tensor& input, std::optional<std::int64_t> dim) {
  return !dim || input.ndim() < 2;
}

}  // namespace

std::array<TensorSpec, 3> UniqueConsecutive::InferOutput(const Tensor& input, bool return_inverse,
                                                         bool return_counts,
                                                         std::optional<std::int64_t> dim) {
  if (dim) Check(kName).Dim(*dim, input);
  const bool is_flat = IsFlat(input, dim);
  const Tensor::Shape each{is_flat ? input.numel() : input.size(*dim)};
  const Tensor::Shape none{0};
  return {{{is_flat ? each : input.shape(), input.dtype()},
           {!return_inverse ? none
            : is_flat       ? input.shape()
                            : each,
            DataType::kInt64},
           {return_counts ? each : none, DataType::kInt64}}};
}

std::array<Tensor, 2> Schema<UniqueConsecutive>::Bounds(const Tensor& input, bool return_counts,
                                                        Dim dim) {
  const auto [out, inverse, counts] =
      UniqueConsecutive::InferOutput(input, false, return_counts, dim);
  return {{{nullptr, out.shape, out.dtype, input.device()},
           {nullptr, counts.shape, counts.dtype, input.device()}}};
}

UniqueConsecutive::UniqueConsecutive(const Tensor& input, bool return_inverse, bool return_counts,
                                     std::optional<std::int64_t> dim, const Tensor& out,
                                     const Tensor& inverse, const Tensor& counts,
                                     const Sizing& sizing, const Sizing& /*counts_sizing*/)
    : input_(input.WithData(nullptr)),
      out_(out.WithData(nullptr)),
      inverse_(inverse.WithData(nullptr)),
      counts_(counts.WithData(nullptr)),
      return_inverse_(return_inverse),
      return_counts_(return_counts),
      is_flat_(IsFlat(input, dim)),
      dim_(is_flat_ ? 0 : Check(kName).Dim(*dim, input)) {
  const Check check(kName);
  const std::array expected = InferOutput(input, return_inverse, return_counts, dim);
  check.SizedByData(expected[0], out, sizing.count, static_cast<std::size_t>(dim_));
  check.Out("inverse", inverse, expected[1]);
  check.Out("counts", counts, {{return_counts ? out.size(dim_) : 0}, DataType::kInt64});
  check.SameDevice("input", input, out);
  check.SameDevice("inverse", inverse, out);
  check.SameDevice("counts", counts, out);
}

std::vector<catalogue::Entry> catalogue::SetsFamily() {
  return Describe<UniqueConsecutive>("sets");
}

}  // namespace infini::ops::inline triops_abi
