// Validation and output inference of the operators that build a tensor from parts or from nothing.

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>

#include "base/arange.h"
#include "base/cat.h"
#include "base/diagonal.h"
#include "base/eye.h"
#include "core/tensor/numbers.h"
#include "core/tensor/promotion.h"
#include "math/scalars.h"
#include "ops/check.h"
#include "ops/create/diagonal_layout.h"

namespace infini::ops::inline triops_abi {
namespace {

using base::Check;
using core::Bracketed;

constexpr auto kLargestSize = static_cast<std::size_t>(std::numeric_limits<std::int64_t>::max());

bool GoesWithAnyShape(const Tensor& tensor) { return tensor.ndim() == 1 && tensor.numel() == 0; }

std::string NameAt(std::size_t i) { return fmt::format("tensors[{}]", i); }

using core::Text;
using core::ToDouble;

bool IsFloat(const Scalar& number) { return IsFloatingPoint(number.dtype()); }

// Towards zero. A float must be below 2^64 in magnitude.
__int128_t ToInteger(const Scalar& number) {
  return number.Visit([](auto x) { return static_cast<__int128_t>(x); });
}

// Integers count exactly. As in PyTorch, so do the whole parts of floats if the dtype is int64.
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

TensorSpec Cat::InferOutput(const std::vector<Tensor>& tensors, std::int64_t dim) {
  const Check check(kName);
  if (tensors.empty()) check.Fail("tensors is empty; expected at least one");
  TensorSpec spec{{0}, tensors[0].dtype()};
  std::optional<std::size_t> first;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const Tensor& tensor = tensors[i];
    if (tensor.ndim() == 0)
      check.Fail("{} has shape []; expected at least one dimension", NameAt(i));
    const std::optional<DataType> promoted = core::PromoteTypes(spec.dtype, tensor.dtype());
    // uint64 and a signed integer meet only in a float.
    const auto is_float = [](const Tensor& other) { return IsFloatingPoint(other.dtype()); };
    if (!promoted && std::ranges::none_of(tensors, is_float)) {
      check.Fail("{} has dtype {}; expected one that promotes with {}", NameAt(i),
                 ToString(tensor.dtype()), ToString(spec.dtype));
    }
    spec.dtype = promoted.value_or(spec.dtype);
    if (GoesWithAnyShape(tensor)) continue;
    if (!first) {
      first = i;
      dim = check.Dim(dim, tensor);
      spec.shape = tensor.shape();
      continue;
    }
    Tensor::Size& total = spec.shape[static_cast<std::size_t>(dim)];
    const Tensor::Size before = total;
    if (tensor.ndim() == spec.shape.size()) total = tensor.size(dim);
    if (tensor.shape() != spec.shape) {
      check.Fail("{} has shape {}; expected {}, the shape of {}, in all but dimension {}",
                 NameAt(i), Bracketed(tensor.shape()), Bracketed(tensors[*first].shape()),
                 NameAt(*first), dim);
    }
    if (__builtin_add_overflow(total, before, &total) || total > kLargestSize)
      check.Fail("the size of dimension {} overflows 64 bits", dim);
  }
  return spec;
}

Cat::Cat(const std::vector<Tensor>& tensors, std::int64_t dim, const Tensor& out)
    : out_(out.WithData(nullptr)) {
  const Check check(kName);
  const TensorSpec spec = InferOutput(tensors, dim);
  check.Shape("out", out, spec.shape);
  core::CheckCast(kName, spec.dtype, out.dtype());
  if (!GoesWithAnyShape(out)) dim_ = check.Dim(dim, out);
  tensors_.reserve(tensors.size());
  for (const Tensor& tensor : tensors) {
    if (tensor.device() != out.device())
      check.SameDevice(NameAt(tensors_.size()).c_str(), tensor, out);
    tensors_.push_back(tensor.WithData(nullptr));
  }
}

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

}  // namespace infini::ops::inline triops_abi
