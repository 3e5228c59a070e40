// Masks and comparisons.

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "base/compare.h"
#include "base/count_nonzero.h"
#include "base/masked_fill.h"
#include "base/masked_scatter.h"
#include "base/masked_select.h"
#include "base/nonzero.h"
#include "base/where.h"
#include "binding.h"
#include "core/tensor/operand.h"
#include "core/tensor/promotion.h"
#include "core/tensor/shape.h"

namespace infini::ops::inline triops_abi::python {
namespace {

template <class Key>
void BindComparison(Module& module, const char* doc) {
  module.Def(Key::kName + std::string("(input, other)"), doc,
             [](Call& call, const Tensor& input, const Operand& other) {
               const Tensor view = AsTensor(other);
               const Tensor out = call.Out(Key::InferOutput(input, view), {&input, &view});
               std::visit([&](const auto& held) { call.Run<Key>(input, held, out); }, other);
             });
}

// `Where` takes only tensors, so a number becomes a 0-dim one of the result's dtype, in `bits`.
Tensor Promoted(const Operand& operand, const Operand& peer, std::uint64_t& bits) {
  const Tensor own = AsTensor(operand);
  if (std::holds_alternative<Tensor>(operand)) return own;
  const Tensor other = AsTensor(peer);
  const bool has_array = std::holds_alternative<Tensor>(peer);
  const std::optional<DataType> promoted =
      core::ResultType(own.dtype(), core::Strength::kNumber, other.dtype(),
                       has_array ? core::StrengthOf(other) : core::Strength::kNumber);
  DataType dtype = promoted.value_or(own.dtype());
  if (!has_array && IsFloatingPoint(dtype)) dtype = core::DefaultFloat();
  bits = core::FillOperand(Where::kName, own, dtype).bits;
  return {&bits, {}, dtype};
}

void FindNonzero(Call& call, const Tensor& input, bool as_tuple) {
  const Tensor searched = as_tuple ? core::AtLeastVector(input) : input;
  call.Run<Nonzero>(searched, call.OutLater());
  if (as_tuple) call.ReturnColumns(searched.ndim());
}

}  // namespace

void BindMasks(Module& module) {
  module.Def("masked_fill(input, mask, value)",
             "`value` where `mask` is true, and `input` elsewhere.",
             [](Call& call, const Tensor& input, const Tensor& mask, const Operand& value) {
               const Tensor out = call.Out(MaskedFill::InferOutput(input, mask));
               call.Run<MaskedFill>(input, mask, AsTensor(value), out);
             });
  module.Def("masked_select(input, mask)",
             "The elements where `mask` is true, in row-major order. A GPU waits for their number.",
             [](Call& call, const Tensor& input, const Tensor& mask) {
               call.Run<MaskedSelect>(input, mask, call.OutLater());
             });
  module.Def("masked_scatter(input, mask, source)",
             "The next element of `source` where `mask` is true, and `input` elsewhere.",
             [](Call& call, const Tensor& input, const Tensor& mask, const Tensor& source) {
               const Tensor out = call.Out(MaskedScatter::InferOutput(input, mask, source));
               call.Run<MaskedScatter>(input, mask, source, out);
             });
  module.Def(
      "nonzero(input, *, as_tuple=False) -> Any",
      "The coordinates of the non-zero elements: a row for each, or with `as_tuple` a vector\n"
      "for each dimension. A GPU waits for their number.",
      FindNonzero);
  module.Def("count_nonzero(input, dim=None)",
             "The number of non-zero elements along `dim`, or in all.",
             [](Call& call, const Tensor& input, const Dims& dim) {
               call.Run<CountNonzero>(input, dim, call.Out(CountNonzero::InferOutput(input, dim)));
             });
  module.Def(
      "where(condition, input, other)", "`input` where `condition` is true, and `other` elsewhere.",
      [](Call& call, const Tensor& condition, const Operand& input, const Operand& other) {
        std::uint64_t bits[2];
        const Tensor a = Promoted(input, other, bits[0]);
        const Tensor b = Promoted(other, input, bits[1]);
        const Tensor out = call.Out(Where::InferOutput(condition, a, b), {&condition, &a, &b});
        call.Run<Where>(condition, a, b, out);
      });
  module.Def("where(condition) -> tuple[Array, ...]",
             "With only a condition, it is `nonzero(condition, as_tuple=True)`.",
             [](Call& call, const Tensor& condition) { FindNonzero(call, condition, true); });
  BindComparison<Lt>(module, "Whether `input < other`, for each element.");
  BindComparison<Gt>(module, "Whether `input > other`, for each element.");
  BindComparison<Le>(module, "Whether `input <= other`, for each element.");
  BindComparison<Ge>(module, "Whether `input >= other`, for each element.");
  BindComparison<Eq>(module, "Whether `input == other`, for each element.");
  BindComparison<Ne>(module, "Whether `input != other`, for each element.");
}

}  // namespace infini::ops::inline triops_abi::python
