// Validation and output inference of the operators that copy, fill, join or rotate whole tensors.

#include <algorithm>
#include <string>

#include "base/cat.h"
#include "base/copy.h"
#include "base/fill.h"
#include "base/fill_slice_with_index.h"
#include "base/flip.h"
#include "base/roll.h"
#include "base/zero.h"
#include "core/tensor/promotion.h"
#include "core/tensor/shape.h"
#include "math/scalars.h"
#include "ops/check.h"
#include "ops/describe.h"

namespace infini::ops::inline triops_abi {

using base::Check;
using core::Bracketed;

namespace {

// As in PyTorch, `Cat` skips a tensor of shape [0], whatever the shapes of the others.
bool IsEmptyVector(const Tensor& tensor) { return tensor.ndim() == 1 && tensor.numel() == 0; }

std::string NameAt(std::size_t i) { return fmt::format("tensors[{}]", i); }

std::uint32_t FlippedDims(const Tensor& input, const Dims& dims) {
  const Check check(Flip::kName);
  std::uint32_t flipped = 0;
  for (const std::int64_t dim : dims) {
    const std::uint32_t bit = 1U << check.Dim(dim, input);
    if ((flipped & bit) != 0) check.Fail("dims names dimension {} twice; expected it once", dim);
    flipped |= bit;
  }
  return flipped;
}

InlineVector<std::int64_t> ReducedShifts(const Tensor& input, const Dims& shifts,
                                         const Dims& dims) {
  const Check check(Roll::kName);
  if (shifts.size() != std::max<std::size_t>(dims.size(), 1)) {
    check.Fail("shifts has {} entries; expected {}", shifts.size(),
               dims.empty() ? "1, as there are no dims" : "as many as dims");
  }
  if (input.ndim() == 0 && !dims.empty())
    check.Fail<IndexError>("dims has {}; expected none for a 0-dim input", dims[0]);
  InlineVector<std::int64_t> reduced(dims.empty() ? 1 : input.ndim());
  for (std::size_t i = 0; i < shifts.size(); ++i) {
    const std::int64_t dim = dims.empty() ? 0 : check.Dim(dims[i], input);
    const auto size = static_cast<std::int64_t>(dims.empty() ? input.numel() : input.size(dim));
    std::int64_t& shift = reduced[static_cast<std::size_t>(dim)];
    if (size > 0) shift = (shift + shifts[i] % size + size) % size;
  }
  return reduced;
}

}  // namespace

TensorSpec Fill::InferOutput(const Tensor& input, Unread /*value*/) {
  return {input.shape(), input.dtype()};
}

Fill::Fill(const Tensor& input, const Tensor& value, const Tensor& out)
    : value_(value.WithData(nullptr)), out_(out.WithData(nullptr)) {
  const Check check(kName);
  check.Out(out, InferOutput(input));
  check.Value(value, out);
  check.SameDevice("input", input, out);
}

Zero::Zero(const Tensor& out) : out_(out.WithData(nullptr)) {}

FillSliceWithIndex::FillSliceWithIndex(std::int64_t dim, const Tensor& out)
    : out_(out.WithData(nullptr)), dim_(Check(kName).Dim(dim, out)) {
  const Check check(kName);
  if (!IsInteger(out.dtype()))
    check.Fail("out has dtype {}; expected an integer", ToString(out.dtype()));
  const std::size_t size = core::AtLeastVector(out).size(dim_);
  if (size > 0 && math::Overflows(size - 1, out.dtype())) {
    check.Fail("out has dtype {}; expected one that holds {}, the last index",
               ToString(out.dtype()), size - 1);
  }
}

Copy::Copy(const Tensor& src, bool /*non_blocking*/, const Tensor& out)
    : src_(src.WithData(nullptr)), out_(out.WithData(nullptr)) {
  const Check check(kName);
  if (core::BroadcastShapes(src.shape(), out.shape()) != out.shape()) {
    check.Fail("src has shape {}; expected one that broadcasts to {}, the shape of out",
               core::Bracketed(src.shape()), core::Bracketed(out.shape()));
  }
  if (src.device() != Device{} && out.device() != Device{}) check.SameDevice("src", src, out);
}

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
    // uint64 and a signed integer have a common dtype only if another tensor is a float.
    const auto is_float = [](const Tensor& other) { return IsFloatingPoint(other.dtype()); };
    if (!promoted && std::ranges::none_of(tensors, is_float)) {
      check.Fail("{} has dtype {}; expected one that promotes with {}", NameAt(i),
                 ToString(tensor.dtype()), ToString(spec.dtype));
    }
    spec.dtype = promoted.value_or(spec.dtype);
    if (IsEmptyVector(tensor)) continue;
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
    if (__builtin_add_overflow(total, before, &total) || total > std::size_t{INT64_MAX})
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
  if (!IsEmptyVector(out)) dim_ = check.Dim(dim, out);
  tensors_.reserve(tensors.size());
  for (const Tensor& tensor : tensors) {
    if (tensor.device() != out.device())
      check.SameDevice(NameAt(tensors_.size()).c_str(), tensor, out);
    tensors_.push_back(tensor.WithData(nullptr));
  }
}

TensorSpec Flip::InferOutput(const Tensor& input, const Dims& /*dims*/) {
  return {input.shape(), input.dtype()};
}

Flip::Flip(const Tensor& input, const Dims& dims, const Tensor& out)
    : input_(input.WithData(nullptr)),
      out_(out.WithData(nullptr)),
      flipped_(FlippedDims(input, dims)) {
  const Check check(kName);
  check.Out(out, InferOutput(input, dims));
  check.SameDevice("input", input, out);
}

TensorSpec Roll::InferOutput(const Tensor& input, const Dims& /*shifts*/, const Dims& /*dims*/) {
  return {input.shape(), input.dtype()};
}

Roll::Roll(const Tensor& input, const Dims& shifts, const Dims& dims, const Tensor& out)
    : input_(input.WithData(nullptr)),
      out_(out.WithData(nullptr)),
      is_flat_(dims.empty()),
      shifts_(ReducedShifts(input, shifts, dims)) {
  const Check check(kName);
  check.Out(out, InferOutput(input, shifts, dims));
  check.SameDevice("input", input, out);
}

std::vector<catalogue::Entry> catalogue::CopyFamily() {
  return Describe<Copy, Fill, Zero, FillSliceWithIndex, Cat, Flip, Roll>("copy");
}

}  // namespace infini::ops::inline triops_abi
