// Validation and output inference of the operators that find or count equal elements.

#include <cmath>
#include <limits>

#include "base/bincount.h"
#include "base/histc.h"
#include "base/unique.h"
#include "base/unique_consecutive.h"
#include "ops/check.h"
#include "ops/describe.h"

namespace infini::ops::inline triops_abi {

namespace {

using base::Check;
using Dim = std::optional<std::int64_t>;

double HistcEdge(const char* name, double edge, DataType dtype) {
  const bool is_narrow = IsFloatingPoint(dtype) && dtype != DataType::kFloat64;
  if (!std::isfinite(edge) || (is_narrow && std::abs(edge) > std::numeric_limits<float>::max())) {
    Check(Histc::kName)
        .Fail("{} is {}; expected a finite {}", name, edge, is_narrow ? "float32" : "number");
  }
  return is_narrow ? static_cast<float>(edge) : edge;
}

}  // namespace

std::array<TensorSpec, 3> detail::InferUnique(const char* op, const Tensor& input,
                                              bool return_inverse, bool return_counts, Dim dim) {
  if (dim) Check(op).Dim(*dim, input);
  const bool is_flat = ComparesElements(input, dim);
  const Tensor::Shape each{is_flat ? input.numel() : input.size(*dim)};
  const Tensor::Shape none{0};
  return {{{is_flat ? each : input.shape(), input.dtype()},
           {!return_inverse ? none
            : is_flat       ? input.shape()
                            : each,
            DataType::kInt64},
           {return_counts ? each : none, DataType::kInt64}}};
}

std::int64_t detail::CheckUnique(const char* op, const Tensor& input, bool return_inverse,
                                 bool return_counts, Dim dim, const Tensor& out,
                                 const Tensor& inverse, const Tensor& counts,
                                 const Sizing& sizing) {
  const Check check(op);
  const std::array expected = InferUnique(op, input, return_inverse, return_counts, dim);
  const std::int64_t axis = ComparesElements(input, dim) ? 0 : check.Dim(*dim, input);
  check.SizedByData(expected[0], out, sizing.count, static_cast<std::size_t>(axis));
  check.Out("inverse", inverse, expected[1]);
  check.Out("counts", counts, {{return_counts ? out.size(axis) : 0}, DataType::kInt64});
  check.SameDevice("input", input, out);
  check.SameDevice("inverse", inverse, out);
  check.SameDevice("counts", counts, out);
  return axis;
}

TensorSpec Bincount::InferOutput(const Tensor& input, const std::optional<Tensor>& weights,
                                 std::int64_t minlength) {
  const Check check(kName);
  check.Rank("input", input, 1);
  if (!IsInteger(input.dtype()))
    check.Fail("input has dtype {}; expected an integer dtype", ToString(input.dtype()));
  if (minlength < 0 || minlength > kMaxBins)
    check.Fail("minlength is {}; expected 0 to {}", minlength, kMaxBins);
  if (weights) check.Shape("weights", *weights, input.shape());
  const DataType dtype = !weights || input.numel() == 0           ? DataType::kInt64
                         : weights->dtype() == DataType::kFloat32 ? DataType::kFloat32
                                                                  : DataType::kFloat64;
  return {{static_cast<Tensor::Size>(minlength)}, dtype};
}

Tensor Schema<Bincount>::Shortest(const Tensor& input, const std::optional<Tensor>& weights,
                                  std::int64_t minlength) {
  const TensorSpec spec = Bincount::InferOutput(input, weights, minlength);
  return {nullptr, spec.shape, spec.dtype, input.device()};
}

Bincount::Bincount(const Tensor& input, const std::optional<Tensor>& weights,
                   std::int64_t minlength, const Tensor& out, const Sizing& sizing)
    : input_(input.WithData(nullptr)), minlength_(minlength), out_(out.WithData(nullptr)) {
  const Check check(kName);
  check.SizedByData(InferOutput(input, weights, minlength), out, sizing.count);
  check.SameDevice("input", input, out);
  if (!weights) return;
  check.SameDevice("weights", *weights, out);
  weights_ = weights->WithData(nullptr);
}

TensorSpec Histc::InferOutput(const Tensor& input, std::int64_t bins, Unread /*min*/,
                              Unread /*max*/) {
  const Check check(kName);
  if (input.dtype() == DataType::kBool) check.Fail("input has dtype bool; expected numbers");
  if (bins < 1 || bins > kMaxBins) check.Fail("bins is {}; expected 1 to {}", bins, kMaxBins);
  return {{static_cast<Tensor::Size>(bins)}, input.dtype()};
}

Histc::Histc(const Tensor& input, std::int64_t bins, double min, double max, const Tensor& out)
    : input_(input.WithData(nullptr)),
      bins_(bins),
      min_(HistcEdge("min", min, input.dtype())),
      max_(HistcEdge("max", max, input.dtype())),
      out_(out.WithData(nullptr)) {
  const Check check(kName);
  if (min > max) check.Fail("max is {}; expected at least {}, which is min", max, min);
  // Equal edges would stand for the range of the elements.
  if (min < max && min_ == max_)
    check.Fail("min is {} and max is {}; expected edges that differ in float32", min, max);
  check.Out(out, InferOutput(input, bins));
  check.SameDevice("input", input, out);
}

std::vector<catalogue::Entry> catalogue::SetsFamily() {
  return Describe<Unique, UniqueConsecutive, Bincount, Histc>("sets");
}

}  // namespace infini::ops::inline triops_abi
