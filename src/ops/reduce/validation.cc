// Validation and output inference of the reductions.

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/all_any.h"
#include "base/aminmax.h"
#include "base/count_nonzero.h"
#include "base/dist.h"
#include "base/equal.h"
#include "base/min_max.h"
#include "base/norm.h"
#include "base/renorm.h"
#include "base/sum.h"
#include "base/trace.h"
#include "base/variance.h"
#include "core/tensor/promotion.h"
#include "ops/check.h"
#include "ops/describe.h"

namespace infini::ops::inline triops_abi {
namespace {

using base::Check;

Dims ReducedDims(const Check& check, const Tensor& input, const Dims& given) {
  Dims dims;
  for (const std::int64_t dim : given) {
    const std::int64_t wrapped = check.Dim(dim, input);
    if (std::find(dims.begin(), dims.end(), wrapped) != dims.end()) {
      check.Fail("dim is {}; expected dimension {} only once", core::Bracketed(given), wrapped);
    }
    dims.push_back(wrapped);
  }
  if (input.ndim() == 0) return {};
  if (given.MeansAll()) {
    for (std::size_t d = 0; d < input.ndim(); ++d) dims.push_back(static_cast<std::int64_t>(d));
  }
  std::sort(dims.begin(), dims.end());
  return dims;
}

Tensor::Shape ReducedShape(const Check& check, const Tensor& input, const Dims& dim, bool keepdim) {
  Tensor::Shape shape = input.shape();
  const Dims reduced = ReducedDims(check, input, dim);
  for (std::size_t i = reduced.size(); i-- > 0;) {
    Tensor::Size* const size = shape.begin() + reduced[i];
    *size = 1;
    if (!keepdim) shape.erase(size);
  }
  return shape;
}

void CheckNotEmpty(const Check& check, const Tensor& input, const Dims& dim) {
  if (input.numel() > 0) return;
  for (const std::int64_t d : ReducedDims(check, input, dim)) {
    if (input.size(d) == 0)
      check.Fail<IndexError>("input has size 0 in dimension {}; expected at least 1", d);
  }
}

bool NeedsElements(double order) { return order < 0 || std::isinf(order); }

DataType IntegersWidened(DataType dtype) {
  return IsFloatingPoint(dtype) ? dtype : DataType::kInt64;
}

}  // namespace

double Schema<Norm>::OrderNamed(std::string_view p) {
  if (p != "fro") core::Fail(kName, R"(p is "{}"; expected a number or "fro")", p);
  return 2;
}

namespace detail {

Dims CheckReduction(const char* op, const Tensor& input, const Dims& dim, const Tensor& out,
                    const TensorSpec& expected) {
  const Check check(op);
  check.Out(out, expected);
  check.SameDevice("input", input, out);
  return ReducedDims(check, input, dim);
}

TensorSpec InferTotal(const char* op, bool is_mean, const Tensor& input, const Dims& dim,
                      bool keepdim, std::optional<DataType> dtype) {
  const Check check(op);
  if (is_mean) check.Floats(dtype ? "out" : "input", dtype.value_or(input.dtype()));
  return {ReducedShape(check, input, dim, keepdim), dtype.value_or(IntegersWidened(input.dtype()))};
}

TensorSpec InferVariance(const char* op, const Tensor& input, const Dims& dim, bool keepdim) {
  const Check check(op);
  check.Floats("input", input.dtype());
  return {ReducedShape(check, input, dim, keepdim), input.dtype()};
}

TensorSpec InferAllOrAny(const char* op, const Tensor& input, const Dims& dim, bool keepdim,
                         DataType preferred) {
  return {ReducedShape(Check(op), input, dim, keepdim),
          preferred == DataType::kUInt8 ? preferred : DataType::kBool};
}

TensorSpec InferExtreme(const char* op, const Tensor& input, const Dims& dim, bool keepdim) {
  const Check check(op);
  CheckNotEmpty(check, input, dim);
  return {ReducedShape(check, input, dim, keepdim), input.dtype()};
}

TensorSpec InferIndices(const char* op, const Tensor& input, const Dims& dim, bool keepdim,
                        DataType preferred) {
  const Tensor::Shape shape = InferExtreme(op, input, dim, keepdim).shape;
  const std::size_t length = dim.empty() || input.ndim() == 0 ? input.numel() : input.size(dim[0]);
  const bool fits = length - 1 <= std::numeric_limits<std::int32_t>::max();
  return {shape, fits && preferred == DataType::kInt32 ? preferred : DataType::kInt64};
}

Dims CheckValuesAndIndices(const char* op, const char* const (&names)[2], const Tensor& input,
                           std::int64_t dim, bool keepdim, const Tensor& values,
                           const Tensor& indices) {
  const Check check(op);
  check.Out(names[0], values, InferExtreme(op, input, dim, keepdim));
  check.Out(names[1], indices, InferIndices(op, input, dim, keepdim, indices.dtype()));
  check.SameDevice(names[0], values, "input", input);
  check.SameDevice(names[1], indices, "input", input);
  return ReducedDims(check, input, dim);
}

TensorSpec InferNorm(const char* op, const Tensor& input, double order, const Dims& dim,
                     bool keepdim, std::optional<DataType> dtype) {
  const Check check(op);
  check.Floats("input", input.dtype());
  if (dtype && core::PromoteTypes(input.dtype(), *dtype) != dtype) {
    check.Fail("out has dtype {}; expected {} or a wider one", ToString(*dtype),
               ToString(input.dtype()));
  }
  if (NeedsElements(order)) CheckNotEmpty(check, input, dim);
  return {ReducedShape(check, input, dim, keepdim), dtype.value_or(input.dtype())};
}

}  // namespace detail

TensorSpec CountNonzero::InferOutput(const Tensor& input, const Dims& dim) {
  return {ReducedShape(Check(kName), input, dim, false), DataType::kInt64};
}

TensorSpec Renorm::InferOutput(const Tensor& input, double p, std::int64_t dim, double maxnorm) {
  const Check check(kName);
  if (input.ndim() < 2)
    check.Fail("input has shape {}; expected two dimensions or more",
               core::Bracketed(input.shape()));
  check.Floats("input", input.dtype());
  if (!(p > 0)) check.Fail("p is {}; expected a positive number", p);
  if (!(maxnorm >= 0)) check.Fail("maxnorm is {}; expected 0 or more", maxnorm);
  check.Dim(dim, input);
  return {input.shape(), input.dtype()};
}

Renorm::Renorm(const Tensor& input, double p, std::int64_t dim, double maxnorm, const Tensor& out)
    : input_(input.WithData(nullptr)), out_(out.WithData(nullptr)), p_(p), maxnorm_(maxnorm) {
  const Check check(kName);
  check.Out(out, InferOutput(input, p, dim, maxnorm));
  check.SameDevice("input", input, out);
  dim_ = check.Dim(dim, input);
}

TensorSpec Dist::InferOutput(const Tensor& input, const Tensor& other, double p) {
  const Check check(kName);
  const auto [shape, dtype] = detail::InferPointwise(kRule, {input, other});
  if (NeedsElements(p)) CheckNotEmpty(check, {nullptr, shape, dtype}, {});
  return {{}, dtype};
}

Dist::Dist(const Tensor& input, const Tensor& other, double p, const Tensor& out)
    : input_(input.WithData(nullptr)),
      other_(other.WithData(nullptr)),
      out_(out.WithData(nullptr)),
      p_(p) {
  const Check check(kName);
  check.Out(out, InferOutput(input, other, p));
  check.SameDeviceOrHostScalar("input", input, out);
  check.SameDeviceOrHostScalar("other", other, out);
}

TensorSpec Equal::InferOutput(const Tensor& /*input*/, const Tensor& /*other*/) {
  return {{}, DataType::kBool};
}

Equal::Equal(const Tensor& input, const Tensor& other, const Tensor& out)
    : input_(input.WithData(nullptr)),
      other_(other.WithData(nullptr)),
      out_(out.WithData(nullptr)) {
  const Check check(kName);
  check.Out(out, InferOutput(input, other));
  check.SameDeviceOrHostScalar("input", input, out);
  check.SameDeviceOrHostScalar("other", other, out);
}

TensorSpec Trace::InferOutput(const Tensor& input) {
  if (input.ndim() != 2)
    Check(kName).Fail("input has shape {}; expected a matrix", core::Bracketed(input.shape()));
  return {{}, IntegersWidened(input.dtype())};
}

Trace::Trace(const Tensor& input, const Tensor& out)
    : input_(input.WithData(nullptr)), out_(out.WithData(nullptr)) {
  detail::CheckReduction(kName, input, {}, out, InferOutput(input));
}

TensorSpecPair Aminmax::InferOutput(const Tensor& input, std::optional<std::int64_t> dim,
                                    bool keepdim) {
  const TensorSpec spec = detail::InferExtreme(kName, input, dim ? Dims{*dim} : Dims{}, keepdim);
  return {spec, spec};
}

Aminmax::Aminmax(const Tensor& input, std::optional<std::int64_t> dim, bool keepdim,
                 const Tensor& min, const Tensor& max)
    : input_(input.WithData(nullptr)), min_(min.WithData(nullptr)), max_(max.WithData(nullptr)) {
  const Check check(kName);
  const TensorSpec expected = InferOutput(input, dim, keepdim)[0];
  check.Out("min", min, expected);
  check.Out("max", max, expected);
  check.SameDevice("min", min, "input", input);
  check.SameDevice("max", max, "input", input);
  dim_ = ReducedDims(check, input, dim ? Dims{*dim} : Dims{});
}

std::vector<catalogue::Entry> catalogue::ReduceFamily() {
  return Describe<Sum, Prod, Mean, Var, Std, Amin, Amax, Aminmax, Argmin, Argmax, Min, Max, All,
                  Any, CountNonzero, Norm, linalg::VectorNorm, Renorm, Dist, Equal, Trace>(
      "reduce");
}

}  // namespace infini::ops::inline triops_abi
