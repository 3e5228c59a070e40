// Validation, type promotion and output inference of pointwise math, comparisons and `Cross`.

#include <algorithm>

#include "base/pointwise.h"

#include "base/activation.h"
#include "base/binary.h"
#include "base/compare.h"
#include "base/cross.h"
#include "base/ternary.h"
#include "base/unary.h"
#include "core/tensor/promotion.h"
#include "math/special.h"
#include "ops/check.h"
#include "ops/describe.h"
#include "ops/elementwise/formulate.h"

namespace infini::ops::inline triops_abi {
namespace {

using base::Check;
using core::KindOf;
using core::Strength;
using detail::Dtypes;
using detail::PointwiseRule;
using detail::Terms;

// A number counts as the default dtype of its kind.
DataType TypeOf(const Term& term) {
  if (term.tensor() != nullptr) return term.tensor()->dtype();
  const DataType own = term.number()->dtype();
  return IsFloatingPoint(own) ? core::DefaultFloat() : IsInteger(own) ? DataType::kInt64 : own;
}

bool IsGiven(const Term& term) { return term.tensor() != nullptr || term.number() != nullptr; }

// PyTorch's `result_type`: terms of one strength are promoted, and weaker ones count only if they
// are of a higher kind.
DataType Promote(const PointwiseRule& rule, const Terms& terms) {
  std::array<DataType, 3> by_strength{DataType::kBool, DataType::kBool, DataType::kBool};
  for (std::size_t k = 0; k < terms.size(); ++k) {
    if (!IsGiven(terms[k])) continue;
    const DataType own = TypeOf(terms[k]);
    if (rule.dtypes == Dtypes::kNoBools && own == DataType::kBool)
      Check(rule.op).Fail("{} has dtype bool; expected an integer or a float", rule.names[k]);
    const Tensor* const tensor = terms[k].tensor();
    DataType& peers = by_strength[static_cast<std::size_t>(
        tensor != nullptr ? core::StrengthOf(*tensor) : Strength::kNumber)];
    const std::optional<DataType> promoted = core::PromoteTypes(peers, own);
    if (!promoted) {
      Check(rule.op).Fail("{} has dtype {}; expected one that can be promoted with {}",
                          rule.names[k], ToString(own), ToString(peers));
    }
    peers = *promoted;
  }
  DataType result = by_strength[0];
  for (const DataType stronger : by_strength) {
    if (KindOf(stronger) >= KindOf(result)) result = stronger;
  }
  return result;
}

// Returns null if `dtypes` allows `dtype`, and otherwise what it allows, for the message.
const char* Expected(Dtypes dtypes, DataType dtype) {
  if (dtypes == Dtypes::kNumbers && dtype == DataType::kBool) return "an integer or a float";
  if (dtypes == Dtypes::kBits && IsFloatingPoint(dtype)) return "bool or an integer";
  if (dtypes == Dtypes::kIntegers && !IsInteger(dtype)) return "an integer";
  if (dtypes == Dtypes::kFloats && !IsFloatingPoint(dtype)) return "a float";
  return nullptr;
}

DataType PromoteAndCheck(const PointwiseRule& rule, const Terms& terms) {
  if (rule.names[1] != nullptr && !IsGiven(terms[1]) && !IsGiven(terms[2]))
    Check(rule.op).Fail("only input is given; expected {} too",
                        rule.names[2] != nullptr
                            ? fmt::format("{} or {}", rule.names[1], rule.names[2])
                            : rule.names[1]);
  const DataType dtype = Promote(rule, terms);
  if (const char* const expected = Expected(rule.dtypes, dtype)) {
    Check(rule.op).Fail("{} dtype {}; expected {}",
                        rule.names[1] == nullptr ? "input has" : "the inputs promote to",
                        ToString(dtype), expected);
  }
  return rule.dtypes == Dtypes::kToFloat && !IsFloatingPoint(dtype) ? core::DefaultFloat() : dtype;
}

DataType ResultOf(const PointwiseRule& rule, DataType common) {
  return rule.dtypes == Dtypes::kToBool ? DataType::kBool : common;
}

Tensor::Shape Broadcast(const PointwiseRule& rule, const Terms& terms) {
  Tensor::Shape shape;
  for (std::size_t k = 0; k < terms.size(); ++k) {
    if (const Tensor* const tensor = terms[k].tensor())
      shape = Check(rule.op).Broadcast(k < 2 ? rule.names[0] : "the inputs before it", shape,
                                       rule.names[k], tensor->shape());
  }
  return shape;
}

PointwiseRule DivRule(Div::Mode mode) {
  if (mode && mode != "trunc" && mode != "floor")
    Check(Div::kName).Fail(R"(rounding_mode is "{}"; expected "trunc", "floor" or none)", *mode);
  return {Div::kName, mode ? Dtypes::kNumbers : Dtypes::kToFloat, {arg::kInput, arg::kOther}};
}

PointwiseRule RoundRule(std::int64_t decimals) {
  return {Round::kName, decimals == 0 ? Dtypes::kNumbers : Dtypes::kFloats, {arg::kInput}};
}

constexpr PointwiseRule kPolygammaRule{Polygamma::kName, Dtypes::kToFloat, {arg::kInput}};
constexpr PointwiseRule kGeluRule{Gelu::kName, Dtypes::kFloats, {arg::kInput}};
constexpr PointwiseRule kClampRule{Clamp::kName, Dtypes::kAll, {arg::kInput, arg::kMin, arg::kMax}};
constexpr PointwiseRule kLerpRule{
    Lerp::kName, Dtypes::kFloats, {arg::kInput, arg::kEnd, arg::kWeight}};

constexpr Check kCross(Cross::kName);

std::int64_t VectorDim(const Tensor& input, std::optional<std::int64_t> dim) {
  if (dim) return kCross.Dim(*dim, input);
  const auto* const first = std::find(input.shape().begin(), input.shape().end(), 3);
  if (first == input.shape().end())
    kCross.Fail("input has shape {}; expected a dimension of size 3",
                core::Bracketed(input.shape()));
  return first - input.shape().begin();
}

}  // namespace

DataType base::CommonType(const PointwiseRule& rule, const Terms& terms, const Tensor& out) {
  const DataType common = PromoteAndCheck(rule, terms);
  core::CheckCast(rule.op, ResultOf(rule, common), out.dtype());
  return common;
}

TensorSpec detail::InferPointwise(const PointwiseRule& rule, const Terms& terms) {
  return {Broadcast(rule, terms), ResultOf(rule, PromoteAndCheck(rule, terms))};
}

detail::Pointwise::Pointwise(const PointwiseRule& rule, const Terms& terms, const Tensor& out)
    : rule(rule), out(out.WithData(nullptr)) {
  const Check check(rule.op);
  check.Shape("out", out, Broadcast(rule, terms));
  base::CommonType(rule, terms, out);
  for (std::size_t k = 0; k < terms.size(); ++k) {
    if (terms[k].tensor() == nullptr) continue;
    check.SameDeviceOrHostScalar(rule.names[k], *terms[k].tensor(), out);
    inputs[k] = terms[k].tensor()->WithData(nullptr);
  }
}

Round::Round(const Tensor& input, std::int64_t decimals, const Tensor& out)
    : operands_(RoundRule(decimals), {input}, out), decimals_(decimals) {}

TensorSpec Round::InferOutput(const Tensor& input, std::int64_t decimals) {
  return detail::InferPointwise(RoundRule(decimals), {input});
}

Polygamma::Polygamma(const Tensor& input, std::int64_t n, const Tensor& out)
    : operands_(kPolygammaRule, {input}, out), n_(n) {
  constexpr int kHighest = math::fn::Polygamma::kHighestOrder;
  if (n < 0 || n > kHighest) Check(kName).Fail("n is {}; expected 0 to {}", n, kHighest);
}

TensorSpec Polygamma::InferOutput(const Tensor& input, Unread /*n*/) {
  return detail::InferPointwise(kPolygammaRule, {input});
}

Gelu::Gelu(const Tensor& input, std::string_view approximate, const Tensor& out)
    : operands_(kGeluRule, {input}, out), uses_tanh_(approximate == "tanh") {
  if (!uses_tanh_ && approximate != "none")
    Check(kName).Fail(R"(approximate is "{}"; expected "none" or "tanh")", approximate);
}

TensorSpec Gelu::InferOutput(const Tensor& input, Unread /*approximate*/) {
  return detail::InferPointwise(kGeluRule, {input});
}

SiluAndMul::SiluAndMul(const Tensor& input, const Tensor& out) : operands_(Validate(input, out)) {}

TensorSpec SiluAndMul::InferOutput(const Tensor& input) {
  TensorSpec spec = detail::InferPointwise({kName, Dtypes::kFloats, {arg::kInput}}, {input});
  if (spec.shape.empty() || spec.shape.back() % 2 != 0) {
    Check(kName).Fail("input has shape {}; expected an even last dimension",
                      core::Bracketed(spec.shape));
  }
  spec.shape.back() /= 2;
  return spec;
}

SiluAndMul::Halves::Halves(const Tensor& input)
    : gate(input.Slice(-1, 0, static_cast<std::int64_t>(input.size(-1) / 2))),
      up(input.Slice(-1, static_cast<std::int64_t>(input.size(-1) / 2), INT64_MAX)) {}

detail::Pointwise SiluAndMul::Validate(const Tensor& input, const Tensor& out) {
  Check(kName).Shape("out", out, InferOutput(input).shape);
  const auto [gate, up] = Halves(input);
  return {{kName, Dtypes::kFloats, {arg::kInput, arg::kInput}}, {gate, up}, out};
}

Div::Div(const Term& input, const Term& other, Mode rounding_mode, const Tensor& out)
    : operands_(DivRule(rounding_mode), {input, other}, out),
      rounding_(!rounding_mode             ? Rounding::kNone
                : rounding_mode == "trunc" ? Rounding::kTrunc
                                           : Rounding::kFloor) {}

TensorSpec Div::InferOutput(const Term& input, const Term& other, Mode rounding_mode) {
  return detail::InferPointwise(DivRule(rounding_mode), {input, other});
}

Clamp::Clamp(const Tensor& input, const Term& min, const Term& max, const Tensor& out)
    : operands_(kClampRule, {input, min, max}, out) {}

TensorSpec Clamp::InferOutput(const Tensor& input, const Term& min, const Term& max) {
  return detail::InferPointwise(kClampRule, {input, min, max});
}

Lerp::Lerp(const Tensor& input, const Tensor& end, const Term& weight, const Tensor& out)
    : operands_(kLerpRule, {input, end, weight}, out) {}

TensorSpec Lerp::InferOutput(const Tensor& input, const Tensor& end, const Term& weight) {
  return detail::InferPointwise(kLerpRule, {input, end, weight});
}

TensorSpec detail::InferComparison(const char* op, const Tensor& input, const Tensor& other) {
  return {Check(op).Broadcast("input", input.shape(), "other", other.shape()), DataType::kBool};
}

void detail::CheckComparison(const char* op, const Tensor& input, const Tensor& other,
                             const Tensor& out) {
  const Check check(op);
  check.Shape("out", out, InferComparison(op, input, other).shape);
  const DataType dtype = out.dtype();
  if (dtype != DataType::kBool && dtype != DataType::kUInt8 && dtype != input.dtype()) {
    check.Fail("out has dtype {}; expected bool, uint8 or {}, the dtype of input", ToString(dtype),
               ToString(input.dtype()));
  }
  check.SameDeviceOrHostScalar("input", input, out);
  check.SameDeviceOrHostScalar("other", other, out);
}

TensorSpec Cross::InferOutput(const Tensor& input, const Tensor& other,
                              std::optional<std::int64_t> dim) {
  if (input.dtype() == DataType::kBool)
    kCross.Fail("input has dtype bool; expected an integer or a float");
  kCross.Type("other", other, input.dtype());
  if (other.ndim() != input.ndim())
    kCross.Fail("other has {} dimensions; expected {}, as input has", other.ndim(), input.ndim());
  const std::int64_t axis = VectorDim(input, dim);
  for (const Tensor* tensor : {&input, &other}) {
    if (tensor->ndim() > 0 && tensor->size(axis) == 3) continue;
    kCross.Fail("{} has shape {}; expected size 3 in dimension {}",
                tensor == &input ? "input" : "other", core::Bracketed(tensor->shape()), axis);
  }
  return {kCross.Broadcast("input", input.shape(), "other", other.shape()), input.dtype()};
}

Cross::Cross(const Tensor& input, const Tensor& other, std::optional<std::int64_t> dim,
             const Tensor& out)
    : input_(input.WithData(nullptr)),
      other_(other.WithData(nullptr)),
      out_(out.WithData(nullptr)),
      dim_(VectorDim(input, dim)) {
  kCross.Out(out, InferOutput(input, other, dim));
  kCross.SameDevice("input", input, out);
  kCross.SameDevice("other", other, out);
}

std::vector<catalogue::Entry> catalogue::ElementwiseFamily() {
#define TRIOPS_KEY(Key, ...) Key,
  return Describe<TRIOPS_UNARY_OPERATORS(TRIOPS_KEY) TRIOPS_BINARY_OPERATORS(TRIOPS_KEY) Add, Sub,
                  Div, Round, Polygamma, Gelu, SiluAndMul, Clamp, Lerp, Addcmul, Addcdiv, Lt, Gt,
                  Le, Ge, Eq, Ne, Cross>("elementwise");
#undef TRIOPS_KEY
}

}  // namespace infini::ops::inline triops_abi
