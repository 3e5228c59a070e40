// Validation and output inference of `Flip` and `Roll`.

#include <algorithm>

#include "base/flip.h"
#include "base/roll.h"
#include "ops/check.h"
#include "ops/describe.h"

namespace infini::ops::inline triops_abi {
namespace {

using base::Check;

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

std::vector<catalogue::Entry> catalogue::RollOperators() { return Describe<Flip, Roll>("copy"); }

}  // namespace infini::ops::inline triops_abi
