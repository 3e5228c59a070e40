// Validation and output inference of the operators that build a matrix from its diagonal, or a
// tensor from nothing.

#include <cmath>
#include <limits>

#include "base/arange.h"

#include "base/diagonal.h"
#include "base/eye.h"
#include "core/tensor/numbers.h"
#include "core/tensor/promotion.h"
#include "math/scalars.h"
#include "ops/check.h"
#include "ops/create/diagonal_layout.h"
#include "ops/describe.h"

namespace infini::ops::inline triops_abi {
namespace {

using base::Check;
using core::Bracketed;

constexpr auto kLargestSize = static_cast<std::size_t>(std::numeric_limits<std::int64_t>::max());

using core::Text;
using core::ToDouble;

bool IsFloat(const Scalar& number) { return IsFloatingPoint(number.dtype()); }

// Rounds towards zero. A float must be below 2^64 in magnitude.
__int128_t ToInteger(const Scalar& number) {
  return number.Visit([](auto x) { return static_cast<__int128_t>(x); });
}

// The number of elements of an `arange`. For integers it is computed exactly. As in PyTorch, floats
// are truncated to integers for that if the dtype is int64.
std::size_t CountSteps(const Scalar& start, const Scalar& end, const Scalar& step, DataType dtype) {
  const Check check(Arange::kName);
  for (const auto& [name, number] : {std::pair{"start", start}, {"end", end}, {"step", step}}) {
    if (!std::isfinite(ToDouble(number)))
      check.Fail("{} is {}; expected a finite number", name, Text(number));
    if (IsInteger(dtype) && IsFloat(number) && math::Overflows(number, DataType::kInt64))
      check.Fail("{} is {}; expected a number that fits in int64", name, Text(number));
  }
  const bool has_floats = IsFloat(start) || IsFloat(end) || IsFloat(step);
  if (ToDouble(step) == 0 || (dtype == DataType::kInt64 && ToInteger(step) == 0)) {
    check.Fail("step is {}; expected one that is not 0 as {}", Text(step), ToString(dtype));
  }
  const double distance = has_floats ? ToDouble(end) - ToDouble(start)
                                     : static_cast<double>(ToInteger(end) - ToInteger(start));
  if (distance != 0 && (distance < 0) != (ToDouble(step) < 0)) {
    check.Fail("step is {}; expected one that leads from {} to {}", Text(step), Text(start),
               Text(end));
  }
  const double steps = std::ceil(distance / ToDouble(step));
  if (steps >= 0x1p63) check.Fail("the range has {} elements; expected fewer than 2^63", steps);
  if (has_floats && dtype != DataType::kInt64) return static_cast<std::size_t>(steps);
  const __int128_t whole = ToInteger(end) - ToInteger(start);
  return static_cast<std::size_t>(whole / ToInteger(step) + (whole % ToInteger(step) != 0 ? 1 : 0));
}

}  // namespace

TensorSpec Diag::InferOutput(const Tensor& input, std::int64_t diagonal) {
  const Check check(kName);
  if (input.ndim() == 2) return {base::DiagonalOf(input, diagonal).shape(), input.dtype()};
  if (input.ndim() != 1)
    check.Fail("input has shape {}; expected a vector or a matrix", Bracketed(input.shape()));
  const auto bits = static_cast<std::size_t>(diagonal);
  const std::size_t side = input.numel() + (diagonal < 0 ? 0 - bits : bits);
  if (side > kLargestSize) check.Fail("diagonal is {}; the size overflows 64 bits", diagonal);
  return {{side, side}, input.dtype()};
}

Diag::Diag(const Tensor& input, std::int64_t diagonal, const Tensor& out)
    : input_(input.WithData(nullptr)), out_(out.WithData(nullptr)), diagonal_(diagonal) {
  const Check check(kName);
  check.Out(out, InferOutput(input, diagonal));
  check.SameDevice("input", input, out);
}

TensorSpec detail::InferTriangle(const char* op, const Tensor& input) {
  if (input.ndim() < 2)
    Check(op).Fail("input has shape {}; expected at least two dimensions",
                   Bracketed(input.shape()));
  return {input.shape(), input.dtype()};
}

void detail::CheckTriangle(const char* op, const Tensor& input, const Tensor& out) {
  const Check check(op);
  check.Out(out, InferTriangle(op, input));
  check.SameDevice("input", input, out);
}

TensorSpec Eye::InferOutput(std::int64_t n, std::optional<std::int64_t> m,
                            std::optional<DataType> dtype) {
  const auto size_of = [](const char* name, std::int64_t size) {
    Check(kName).NotNegative(name, size);
    return static_cast<std::size_t>(size);
  };
  return {{size_of("n", n), size_of("m", m.value_or(n))}, dtype.value_or(core::DefaultFloat())};
}

void Schema<Eye>::CheckShape(std::int64_t n, std::optional<std::int64_t> m, const Tensor& out) {
  Check(kName).Shape("out", out, Eye::InferOutput(n, m).shape);
}

Eye::Eye(const Tensor& out) : out_(out.WithData(nullptr)) {
  if (out.ndim() != 2)
    Check(kName).Fail("out has shape {}; expected a matrix", Bracketed(out.shape()));
}

TensorSpec Arange::InferOutput(const Scalar& start, const Scalar& end, const Scalar& step,
                               std::optional<DataType> dtype) {
  const bool has_floats = IsFloat(start) || IsFloat(end) || IsFloat(step);
  const DataType type = dtype.value_or(has_floats ? core::DefaultFloat() : DataType::kInt64);
  if (type == DataType::kBool) Check(kName).Fail("the dtype is bool; expected a number");
  return {{CountSteps(start, end, step, type)}, type};
}

Arange::Arange(const Scalar& start, const Scalar& end, const Scalar& step, const Tensor& out)
    : out_(out.WithData(nullptr)) {
  CheckNumbers(start, end, step);
}

void Arange::CheckNumbers(const Scalar& start, const Scalar& end, const Scalar& step) const {
  Check(kName).Out(out_, InferOutput(start, end, step, out_.dtype()));
}

std::vector<catalogue::Entry> catalogue::CreateFamily() {
  return Describe<Arange, Eye, Diag, Tril, Triu>("create");
}

}  // namespace infini::ops::inline triops_abi
