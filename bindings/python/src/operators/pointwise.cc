// Pointwise math.

#include "base/pointwise.h"

#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <variant>

#include "base/binary.h"
#include "base/cross.h"
#include "base/ternary.h"
#include "base/unary.h"
#include "binding.h"
#include "infini/ops/error.h"

namespace infini::ops::inline triops_abi::python {
namespace {

// Which inputs of a binary operator may be numbers.
enum class Numbers { kNeither, kSecond, kEither };

Term TermOf(const Operand& operand) {
  return std::visit([](const auto& held) { return Term(held); }, operand);
}

Term TermOf(const Tensor& tensor) { return tensor; }

// The result, with the order of the dimensions of those inputs that are arrays.
Tensor Out(Call& call, const TensorSpec& spec, const Term& a, const Term& b = {},
           const Term& c = {}) {
  static const Scalar kZero = 0;
  static const Tensor kNumber = kZero.AsTensor();
  const auto array = [](const Term& term) {
    return term.tensor() != nullptr ? term.tensor() : &kNumber;
  };
  return call.Out(spec, {array(a), array(b), array(c)});
}

template <class Key, class... Rest>
void RunBinary(Call& call, const Term& input, const Term& other, const Rest&... rest) {
  if (other.number() != nullptr && input.number() != nullptr)
    throw Error(Key::kName + std::string(": both inputs are numbers; expected at least one array"));
  if (other.number() != nullptr) return call.Run<Key>(*input.tensor(), *other.number(), rest...);
  if (input.number() != nullptr) return call.Run<Key>(*input.number(), *other.tensor(), rest...);
  call.Run<Key>(*input.tensor(), *other.tensor(), rest...);
}

template <class Key>
void Unary(Call& call, const Tensor& input) {
  call.Run<Key>(input, Out(call, Key::InferOutput(input), input));
}

template <class Key, Numbers kNumbers, class... Alpha>
void Binary(Call& call,
            const std::conditional_t<kNumbers == Numbers::kEither, Operand, Tensor>& input,
            const std::conditional_t<kNumbers == Numbers::kNeither, Tensor, Operand>& other,
            const Alpha&... alpha) {
  const Term a = TermOf(input);
  const Term b = TermOf(other);
  RunBinary<Key>(call, a, b, alpha..., Out(call, Key::InferOutput(a, b), a, b));
}

template <class Key>
void ScaledTernary(Call& call, const Tensor& input, const Tensor& tensor1, const Tensor& tensor2,
                   const Scalar& value) {
  const Tensor out = Out(call, Key::InferOutput(input, tensor1, tensor2), input, tensor1, tensor2);
  call.Run<Key>(input, tensor1, tensor2, value, out);
}

template <class Bound>
void Bounded(Call& call, const Tensor& input, const std::optional<Bound>& min,
             const std::optional<Bound>& max) {
  call.Run<Clamp>(input, min, max, Out(call, Clamp::InferOutput(input, min, max), input, min, max));
}

}  // namespace

void BindPointwise(Module& module) {
#define TRIOPS_BIND_UNARY(Key, name, dtypes, result) \
  module.Def(name "(input)", result " of each element.", Unary<Key>);
#define TRIOPS_BIND_BINARY(Key, name, dtypes, second, numbers, result)                       \
  module.Def(std::string(name "(input, ") + arg::second + ")", result ", for each element.", \
             Binary<Key, Numbers::numbers>);
  TRIOPS_UNARY_OPERATORS(TRIOPS_BIND_UNARY)
  TRIOPS_BINARY_OPERATORS(TRIOPS_BIND_BINARY)

  module.Def(
      "round(input, *, decimals=0)",
      "Each element at the nearest multiple of `10 ** -decimals`; a half goes to the even one.",
      [](Call& call, const Tensor& input, std::int64_t decimals) {
        call.Run<Round>(input, decimals, Out(call, Round::InferOutput(input, decimals), input));
      });
  module.Def("polygamma(n, input)", "The `n`-th derivative of `digamma`, of each element.",
             [](Call& call, std::int64_t n, const Tensor& input) {
               call.Run<Polygamma>(input, n, Out(call, Polygamma::InferOutput(input), input));
             });
  module.Def("add(input, other, *, alpha=1)", "`input + alpha * other`, for each element.",
             &Binary<Add, Numbers::kEither, Scalar>);
  module.Def("sub(input, other, *, alpha=1)", "`input - alpha * other`, for each element.",
             &Binary<Sub, Numbers::kEither, Scalar>);
  module.Def("div(input, other, *, rounding_mode=None)",
             "`input / other`, for each element. `rounding_mode` may be 'trunc' or 'floor'.",
             [](Call& call, const Operand& input, const Operand& other,
                const std::optional<std::string>& rounding_mode) {
               const Term a = TermOf(input);
               const Term b = TermOf(other);
               RunBinary<Div>(call, a, b, rounding_mode,
                              Out(call, Div::InferOutput(a, b, rounding_mode), a, b));
             });
  module.Def("clamp(input, min=None, max=None)",
             "`input`, but at least `min`, and then at most `max`.", Bounded<Tensor>);
  module.Def("clamp(input, min=None, max=None)", "The bounds are arrays, or else numbers.",
             Bounded<Scalar>);
  module.Def("addcmul(input, tensor1, tensor2, *, value=1)",
             "`input + value * tensor1 * tensor2`, for each element.", ScaledTernary<Addcmul>);
  module.Def("addcdiv(input, tensor1, tensor2, *, value=1)",
             "`input + value * tensor1 / tensor2`, for each element.", ScaledTernary<Addcdiv>);
  module.Def("lerp(input, end, weight)", "`input + weight * (end - input)`, for each element.",
             [](Call& call, const Tensor& input, const Tensor& end, const Operand& weight) {
               const Term share = TermOf(weight);
               const Tensor out =
                   Out(call, Lerp::InferOutput(input, end, share), input, end, share);
               std::visit([&](const auto& held) { call.Run<Lerp>(input, end, held, out); }, weight);
             });
  module.Def(
      "cross(input, other, dim=None)",
      "The cross products along `dim`, or along the first dimension of size 3.",
      [](Call& call, const Tensor& input, const Tensor& other, std::optional<std::int64_t> dim) {
        call.Run<Cross>(input, other, dim, call.Out(Cross::InferOutput(input, other, dim)));
      });
}

}  // namespace infini::ops::inline triops_abi::python
