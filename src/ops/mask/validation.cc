// Validation and output inference of the operators that apply or find a mask.

#include <optional>

#include "base/masked_fill.h"
#include "base/masked_scatter.h"
#include "base/masked_select.h"
#include "base/nonzero.h"
#include "base/nonzero_static.h"
#include "base/where.h"
#include "core/tensor/operand.h"
#include "core/tensor/promotion.h"
#include "ops/check.h"
#include "ops/describe.h"

namespace infini::ops::inline triops_abi {
namespace {

using base::Check;

TensorSpec InferMasked(const Check& check, const Tensor& input, const Tensor& mask) {
  check.Mask("mask", mask);
  return {check.Broadcast("input", input.shape(), "mask", mask.shape()), input.dtype()};
}

}  // namespace

Tensor Sizing::Allocate(const char* op, const Tensor& bound, std::int64_t size,
                        std::int64_t dim) const {
  if (!*allocate) Check(op).Fail("the allocator is empty; expected a function");
  TensorSpec spec{bound.shape(), bound.dtype()};
  if (bound.ndim() > 0) spec.shape[static_cast<std::size_t>(dim)] = static_cast<std::size_t>(size);
  const Tensor out((*allocate)(spec), spec.shape, spec.dtype, bound.device());
  const auto address = reinterpret_cast<std::uintptr_t>(out.data());
  if (out.numel() > 0 && (address == 0 || address % out.element_size() != 0)) {
    Check(op).Fail("the allocator returned {:#x}; expected aligned memory for {}", address,
                   out.ToString());
  }
  return out;
}

TensorSpec MaskedFill::InferOutput(const Tensor& input, const Tensor& mask, Unread /*value*/) {
  return InferMasked(Check(kName), input, mask);
}

MaskedFill::MaskedFill(const Tensor& input, const Tensor& mask, const Tensor& value,
                       const Tensor& out)
    : input_(input.WithData(nullptr)),
      mask_(mask.WithData(nullptr)),
      value_(value.WithData(nullptr)),
      out_(out.WithData(nullptr)) {
  const Check check(kName);
  check.Out(out, InferOutput(input, mask));
  check.Value(value, out);
  check.SameDeviceOrHostScalar("input", input, out);
  check.SameDeviceOrHostScalar("mask", mask, out);
}

TensorSpec MaskedSelect::InferOutput(const Tensor& input, const Tensor& mask) {
  const TensorSpec all = InferMasked(Check(kName), input, mask);
  return {{all.size_in_bytes() / input.element_size()}, input.dtype()};
}

Tensor Schema<MaskedSelect>::Bound(const Tensor& input, const Tensor& mask) {
  const TensorSpec bound = MaskedSelect::InferOutput(input, mask);
  return {nullptr, bound.shape, bound.dtype, input.device()};
}

MaskedSelect::MaskedSelect(const Tensor& input, const Tensor& mask, const Tensor& out,
                           const Sizing& sizing)
    : input_(input.WithData(nullptr)), mask_(mask.WithData(nullptr)), out_(out.WithData(nullptr)) {
  const Check check(kName);
  check.SizedByData(InferOutput(input, mask), out, sizing.count);
  check.SameDevice("input", input, out);
  check.SameDevice("mask", mask, out);
}

TensorSpec MaskedScatter::InferOutput(const Tensor& input, const Tensor& mask,
                                      const Tensor& source) {
  const Check check(kName);
  check.Type("source", source, input.dtype());
  return InferMasked(check, input, mask);
}

MaskedScatter::MaskedScatter(const Tensor& input, const Tensor& mask, const Tensor& source,
                             const Tensor& out)
    : input_(input.WithData(nullptr)),
      mask_(mask.WithData(nullptr)),
      source_(source.WithData(nullptr)),
      out_(out.WithData(nullptr)) {
  const Check check(kName);
  check.Out(out, InferOutput(input, mask, source));
  check.SameDevice("input", input, out);
  check.SameDevice("mask", mask, out);
  check.SameDevice("source", source, out);
}

TensorSpec Nonzero::InferOutput(const Tensor& input) {
  return {{input.numel(), input.ndim()}, DataType::kInt64};
}

Tensor Schema<Nonzero>::Bound(const Tensor& input) {
  const TensorSpec bound = Nonzero::InferOutput(input);
  return {nullptr, bound.shape, bound.dtype, input.device()};
}

Nonzero::Nonzero(const Tensor& input, const Tensor& out, const Sizing& sizing)
    : input_(input.WithData(nullptr)), out_(out.WithData(nullptr)) {
  const Check check(kName);
  check.SizedByData(InferOutput(input), out, sizing.count);
  check.SameDevice("input", input, out);
}

TensorSpec NonzeroStatic::InferOutput(const Tensor& input, std::int64_t size,
                                      Unread /*fill_value*/) {
  Check(kName).NotNegative("size", size);
  return {{static_cast<std::size_t>(size), input.ndim()}, DataType::kInt64};
}

NonzeroStatic::NonzeroStatic(const Tensor& input, std::int64_t size, std::int64_t /*fill_value*/,
                             const Tensor& out)
    : input_(input.WithData(nullptr)), out_(out.WithData(nullptr)) {
  const Check check(kName);
  check.Out(out, InferOutput(input, size));
  check.SameDevice("input", input, out);
}

Tensor Schema<Where>::AsTensor(const Term& term, const Term& peer, std::uint64_t& bits,
                               const Tensor* out) {
  if (term.tensor() != nullptr) return *term.tensor();
  const DataType own = term.number()->dtype();
  const Tensor* const tensor = peer.tensor();
  const std::optional<DataType> promoted =
      tensor != nullptr ? core::ResultType(own, core::Strength::kNumber, tensor->dtype(),
                                           core::StrengthOf(*tensor))
                        : core::ResultType(own, core::Strength::kNumber, peer.number()->dtype(),
                                           core::Strength::kNumber);
  DataType dtype = promoted.value_or(own);
  if (tensor == nullptr && IsFloatingPoint(dtype)) dtype = core::DefaultFloat();
  if (out != nullptr) Check(kName).Type("out", *out, dtype);
  bits = core::FillOperand(kName, term.number()->AsTensor(), dtype).bits;
  return {&bits, {}, dtype};
}

TensorSpec Where::InferOutput(const Tensor& condition, const Tensor& input, const Tensor& other) {
  const Check check(kName);
  check.Mask("condition", condition);
  const std::optional<DataType> dtype = core::ResultType(input.dtype(), core::StrengthOf(input),
                                                         other.dtype(), core::StrengthOf(other));
  if (!dtype) {
    check.Fail("input has dtype {} and other {}; expected two that one dtype can hold",
               ToString(input.dtype()), ToString(other.dtype()));
  }
  const Tensor::Shape both = check.Broadcast("input", input.shape(), "other", other.shape());
  return {check.Broadcast("input and other", both, "condition", condition.shape()), *dtype};
}

Where::Where(const Tensor& condition, const Tensor& input, const Tensor& other, const Tensor& out)
    : condition_(condition.WithData(nullptr)),
      input_(input.WithData(nullptr)),
      other_(other.WithData(nullptr)),
      out_(out.WithData(nullptr)) {
  const Check check(kName);
  check.Out(out, InferOutput(condition, input, other));
  check.SameDeviceOrHostScalar("condition", condition, out);
  check.SameDeviceOrHostScalar("input", input, out);
  check.SameDeviceOrHostScalar("other", other, out);
}

std::vector<catalogue::Entry> catalogue::MaskFamily() {
  return Describe<Where, MaskedFill, MaskedSelect, MaskedScatter, Nonzero, NonzeroStatic>("mask");
}

}  // namespace infini::ops::inline triops_abi
