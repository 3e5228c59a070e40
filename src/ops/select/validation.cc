// Validation and output inference of the operators that select by rank or by frequency.

#include "base/kthvalue.h"
#include "base/median.h"
#include "base/mode.h"
#include "base/nanmedian.h"
#include "base/quantile.h"
#include "base/topk.h"
#include "core/tensor/operand.h"
#include "ops/check.h"
#include "ops/describe.h"
#include "ops/sort/row_checks.h"

namespace infini::ops::inline triops_abi {
namespace {

using base::Check;
using base::WithIndices;

TensorSpecPair OneOfEachRow(const Check& check, const Tensor& input, std::int64_t dim,
                            bool keepdim) {
  if (LengthOf(check, input, dim) == 0)
    check.Fail<IndexError>("input has size 0 in dimension {}; expected at least 1", dim);
  Tensor::Shape shape = input.shape();
  if (!shape.empty()) {
    Tensor::Size* const size = shape.begin() + check.Dim(dim, input);
    *size = 1;
    if (!keepdim) shape.erase(size);
  }
  return WithIndices(shape, input.dtype());
}

}  // namespace

TensorSpecPair Topk::InferOutput(const Tensor& input, std::int64_t k, std::int64_t dim,
                                 Unread /*largest*/, Unread /*sorted*/) {
  const Check check(kName);
  const std::int64_t length = LengthOf(check, input, dim);
  if (k < 0 || k > length) check.Fail("k is {}; expected 0 to {}", k, length);
  Tensor::Shape shape = input.shape();
  if (!shape.empty()) shape.begin()[check.Dim(dim, input)] = static_cast<Tensor::Size>(k);
  return WithIndices(shape, input.dtype());
}

Topk::Topk(const Tensor& input, std::int64_t k, std::int64_t dim, bool largest,
           const Tensor& values, const Tensor& indices)
    : input_(input.WithData(nullptr)),
      values_(values.WithData(nullptr)),
      indices_(indices.WithData(nullptr)),
      k_(input.ndim() == 0 ? 1 : k),
      dim_(CheckOutputs(Check(kName), input, dim, values, indices, InferOutput(input, k, dim))),
      largest_(largest) {}

TensorSpecPair Kthvalue::InferOutput(const Tensor& input, std::int64_t k, std::int64_t dim,
                                     bool keepdim) {
  const Check check(kName);
  TensorSpecPair specs = OneOfEachRow(check, input, dim, keepdim);
  const std::int64_t length = LengthOf(check, input, dim);
  if (k < 1 || k > length) check.Fail("k is {}; expected 1 to {}", k, length);
  return specs;
}

Kthvalue::Kthvalue(const Tensor& input, std::int64_t k, std::int64_t dim, bool keepdim,
                   const Tensor& values, const Tensor& indices)
    : input_(input.WithData(nullptr)),
      values_(values.WithData(nullptr)),
      indices_(indices.WithData(nullptr)),
      k_(k),
      dim_(CheckOutputs(Check(kName), input, dim, values, indices,
                        InferOutput(input, k, dim, keepdim))) {}

TensorSpecPair detail::InferMedians(const char* op, const Tensor& input, std::int64_t dim,
                                    bool keepdim) {
  return OneOfEachRow(Check(op), input, dim, keepdim);
}

std::int64_t detail::CheckMedians(const char* op, const Tensor& input, std::int64_t dim,
                                  bool keepdim, const Tensor& values, const Tensor& indices) {
  return CheckOutputs(Check(op), input, dim, values, indices,
                      InferMedians(op, input, dim, keepdim));
}

void detail::CheckMedianOfAll(const char* op, const Tensor& input, const Tensor& out) {
  const Check check(op);
  check.Out(out, {{}, input.dtype()});
  check.SameDevice("input", input, out);
}

TensorSpecPair Mode::InferOutput(const Tensor& input, std::int64_t dim, bool keepdim) {
  return OneOfEachRow(Check(kName), input, dim, keepdim);
}

Mode::Mode(const Tensor& input, std::int64_t dim, bool keepdim, const Tensor& values,
           const Tensor& indices)
    : input_(input.WithData(nullptr)),
      values_(values.WithData(nullptr)),
      indices_(indices.WithData(nullptr)),
      dim_(CheckOutputs(Check(kName), input, dim, values, indices,
                        InferOutput(input, dim, keepdim))) {}

namespace detail {

TensorSpec InferQuantiles(const char* op, const Tensor& input, const Tensor& q,
                          std::optional<std::int64_t> dim, bool keepdim) {
  const Check check(op);
  if (input.dtype() != DataType::kFloat32 && input.dtype() != DataType::kFloat64)
    check.Fail("input has dtype {}; expected float32 or float64", ToString(input.dtype()));
  if (input.numel() == 0)
    check.Fail("input has shape {}; expected at least one element", core::Bracketed(input.shape()));
  if (q.ndim() > 1) check.Fail("q has {} dimensions; expected 0 or 1", q.ndim());
  if (!core::IsHostScalar(q)) check.Type("q", q, input.dtype());
  Tensor::Shape shape = q.shape();
  for (const Tensor::Size size : dim ? OneOfEachRow(check, input, *dim, keepdim)[0].shape
                                     : Tensor::Shape(keepdim ? input.ndim() : 0, 1))
    shape.push_back(size);
  if (shape.size() > Tensor::kMaxRank)
    check.Fail("out would have {} dimensions; expected at most {}", shape.size(), Tensor::kMaxRank);
  return {shape, input.dtype()};
}

std::optional<std::int64_t> CheckQuantiles(const char* op, const Tensor& input, const Tensor& q,
                                           std::optional<std::int64_t> dim, bool keepdim,
                                           const Tensor& out) {
  const Check check(op);
  check.Out(out, InferQuantiles(op, input, q, dim, keepdim));
  check.SameDevice("input", input, out);
  check.SameDeviceOrHostScalar("q", q, out);
  return dim ? std::optional(check.Dim(*dim, input)) : std::nullopt;
}

Interpolation InterpolationNamed(const char* op, std::string_view name) {
  if (name == "linear") return Interpolation::kLinear;
  if (name == "lower") return Interpolation::kLower;
  if (name == "higher") return Interpolation::kHigher;
  if (name == "midpoint") return Interpolation::kMidpoint;
  if (name == "nearest") return Interpolation::kNearest;
  Check(op).Fail(
      R"(interpolation is "{}"; expected "linear", "lower", "higher", "midpoint" or "nearest")",
      name);
}

}  // namespace detail

std::vector<catalogue::Entry> catalogue::SelectFamily() {
  return Describe<Topk, Kthvalue, Median, Nanmedian, Mode, Quantile, Nanquantile>("select");
}

}  // namespace infini::ops::inline triops_abi
