#include "base/linear.h"
#include "base/matmul.h"
#include "base/product.h"
#include "core/tensor/promotion.h"
#include "core/tensor/shape.h"
#include "ops/check.h"
#include "ops/describe.h"

namespace infini::ops::inline triops_abi {
namespace detail {
namespace {

constexpr auto kAbsent = std::string_view::npos;

void CheckRank(const base::Check& check, const Factor& factor, const Tensor& tensor) {
  constexpr const char* kKinds[] = {"a vector", "a matrix", "a batch of matrices"};
  if (tensor.ndim() == factor.letters.size()) return;
  check.Fail("{} has shape {}; expected {}", factor.name, core::Bracketed(tensor.shape()),
             kKinds[factor.letters.size() - 1]);
}

void CheckBroadcasts(const base::Check& check, const char* name, const Tensor& addend,
                     const Tensor::Shape& shape) {
  if (core::BroadcastShapes(addend.shape(), shape) == shape) return;
  check.Fail("{} has shape {}; expected one that broadcasts to {}", name,
             core::Bracketed(addend.shape()), core::Bracketed(shape));
}

Tensor::Shape ShapeOf(const ProductRule& rule, const Tensor& a, const Tensor& b) {
  const base::Check check(rule.op);
  CheckRank(check, rule.a, a);
  CheckRank(check, rule.b, b);
  for (std::size_t d = 0; d < b.ndim(); ++d) {
    const std::size_t in_a = rule.a.letters.find(rule.b.letters[d]);
    if (in_a == kAbsent || a.shape()[in_a] == b.shape()[d]) continue;
    check.Fail("{} has shape {}; expected size {} in dimension {}, as {} has shape {}", rule.b.name,
               core::Bracketed(b.shape()), a.shape()[in_a], d, rule.a.name,
               core::Bracketed(a.shape()));
  }
  Tensor::Shape shape;
  for (const char letter : rule.out) {
    const std::size_t in_a = rule.a.letters.find(letter);
    shape.push_back(in_a != kAbsent ? a.shape()[in_a] : b.shape()[rule.b.letters.find(letter)]);
  }
  return shape;
}

DataType TypeOf(const ProductRule& rule, const Tensor* input, const Tensor& a, const Tensor& b) {
  const base::Check check(rule.op);
  if (rule.IsOuter() && input != nullptr) {
    auto dtype = core::PromoteTypes(a.dtype(), b.dtype());
    if (dtype) dtype = core::PromoteTypes(input->dtype(), *dtype);
    if (dtype) return *dtype;
    check.Fail("the dtypes are {}, {} and {}; expected ones that promote to a common dtype",
               ToString(input->dtype()), ToString(a.dtype()), ToString(b.dtype()));
  }
  if (a.dtype() == DataType::kBool)
    check.Fail("{} has dtype bool; expected an integer or a float", rule.a.name);
  check.Type(rule.b.name, b, a.dtype());
  if (input != nullptr) check.Type(arg::kInput, *input, a.dtype());
  return a.dtype();
}

}  // namespace

TensorSpec InferProduct(const ProductRule& rule, const Tensor* input, const Tensor& a,
                        const Tensor& b) {
  const Tensor::Shape shape = ShapeOf(rule, a, b);
  if (input != nullptr) CheckBroadcasts(base::Check(rule.op), arg::kInput, *input, shape);
  return {shape, TypeOf(rule, input, a, b)};
}

ProductOperands::ProductOperands(const ProductRule& rule, const Tensor* input, const Tensor& a,
                                 const Tensor& b, const Tensor& out)
    : ProductOperands(rule, input != nullptr ? std::optional(*input) : std::nullopt, a, b, out) {
  const base::Check check(rule.op);
  check.Out(out, InferProduct(rule, input, a, b));
  check.SameDevice(rule.a.name, a, out);
  check.SameDevice(rule.b.name, b, out);
  if (input != nullptr) check.SameDevice(arg::kInput, *input, out);
}

ProductOperands::ProductOperands(const ProductRule& rule, const std::optional<Tensor>& input,
                                 const Tensor& a, const Tensor& b, const Tensor& out)
    : rule(rule), a(a.WithData(nullptr)), b(b.WithData(nullptr)), out(out.WithData(nullptr)) {
  if (input) this->input = input->WithData(nullptr);
}

}  // namespace detail

namespace {

using detail::ProductOperands;
using detail::ProductRule;

// The rule of `input @ other`, in which a vector has neither the letter m nor n.
ProductRule MatmulRule(const char* op, const char* a_name, const Tensor& a, const char* b_name,
                       const Tensor& b) {
  const base::Check check(op);
  for (const auto& [name, rank] : {std::pair(a_name, a.ndim()), std::pair(b_name, b.ndim())}) {
    if (rank == 0) check.Fail("{} has shape []; expected at least one dimension", name);
  }
  const bool has_m = a.ndim() > 1;
  const bool has_n = b.ndim() > 1;
  return {op,
          {a_name, has_m ? "mk" : "k"},
          {b_name, has_n ? "kn" : "k"},
          std::string_view("mn").substr(has_m ? 0 : 1, (has_m ? 1 : 0) + (has_n ? 1 : 0))};
}

// The shape of a product by a `MatmulRule`. Errors show the factors as the caller gave them.
Tensor::Shape MatmulShape(const ProductRule& rule, const Tensor& a, bool transposes_a,
                          const Tensor& b, bool transposes_b) {
  const base::Check check(rule.op);
  const std::size_t k = a.size(transposes_a ? -2 : -1);
  const std::size_t k_in_b = b.ndim() - (b.ndim() == 1 || transposes_b ? 1 : 2);
  if (b.shape()[k_in_b] != k) {
    check.Fail("{} has shape {}; expected size {} in dimension {}, as {} has shape {}", rule.b.name,
               core::Bracketed(b.shape()), k, k_in_b, rule.a.name, core::Bracketed(a.shape()));
  }
  const auto batch = [](const Tensor& tensor, const detail::Factor& factor) {
    return Tensor::Shape(tensor.shape().begin(), tensor.shape().end() - factor.letters.size());
  };
  std::optional<Tensor::Shape> shape = core::BroadcastShapes(batch(a, rule.a), batch(b, rule.b));
  if (!shape) {
    check.Fail("{} has shape {} and {} has shape {}; expected batches that broadcast", rule.a.name,
               core::Bracketed(a.shape()), rule.b.name, core::Bracketed(b.shape()));
  }
  if (a.ndim() > 1) shape->push_back(a.size(transposes_a ? -1 : -2));
  if (b.ndim() > 1) shape->push_back(b.size(transposes_b ? -2 : -1));
  return *shape;
}

Tensor Transposed(const Tensor& tensor, bool is_wanted) {
  return is_wanted && tensor.ndim() > 1 ? tensor.Transpose(-2, -1) : tensor;
}

ProductRule LinearRule(const Tensor& input, const Tensor& weight) {
  ProductRule rule = MatmulRule(Linear::kName, arg::kInput, input, arg::kWeight, weight);
  rule.has_independent_rows = IsFloatingPoint(weight.dtype());  // Integers are exact in any order.
  return rule;
}

void CheckGoesWithWeight(const char* name, DataType dtype, const Tensor& weight) {
  const bool is_half = IsFloatingPoint(weight.dtype()) && weight.element_size() == 2;
  if (dtype == weight.dtype() || (is_half && dtype == DataType::kFloat32)) return;
  base::Check(Linear::kName)
      .Fail("{} has dtype {}; expected {}{}, as weight has dtype {}", name, ToString(dtype),
            ToString(weight.dtype()), is_half ? " or float32" : "", ToString(weight.dtype()));
}

}  // namespace

TensorSpec Matmul::InferOutput(const Tensor& input, const Tensor& other) {
  const ProductRule rule = MatmulRule(kName, arg::kInput, input, arg::kOther, other);
  return {MatmulShape(rule, input, false, other, false),
          detail::TypeOf(rule, nullptr, input, other)};
}

Matmul::Matmul(const Tensor& input, const Tensor& other, const Tensor& out)
    : operands_(MatmulRule(kName, arg::kInput, input, arg::kOther, other), std::nullopt, input,
                other, out) {
  const base::Check check(kName);
  check.Out(out, InferOutput(input, other));
  check.SameDevice(arg::kInput, input, out);
  check.SameDevice(arg::kOther, other, out);
}

TensorSpec Gemm::InferOutput(const Tensor& a, const Tensor& b, const std::optional<Tensor>& c,
                             Unread /*alpha*/, Unread /*beta*/, std::optional<std::int64_t> trans_a,
                             std::optional<std::int64_t> trans_b) {
  const base::Check check(kName);
  for (const auto& [name, factor] : {std::pair(arg::kLowerA, &a), std::pair(arg::kLowerB, &b)}) {
    if (factor->ndim() >= 2) continue;
    check.Fail("{} has shape {}; expected a matrix or a batch of matrices", name,
               core::Bracketed(factor->shape()));
  }
  const ProductRule rule = MatmulRule(kName, arg::kLowerA, a, arg::kLowerB, b);
  const TensorSpec y{MatmulShape(rule, a, trans_a.value_or(0) != 0, b, trans_b.value_or(0) != 0),
                     detail::TypeOf(rule, nullptr, a, b)};
  if (c) {
    check.Type(Schema<Gemm>::kC, *c, y.dtype);
    detail::CheckBroadcasts(check, Schema<Gemm>::kC, *c, y.shape);
  }
  return y;
}

Gemm::Gemm(const Tensor& a, const Tensor& b, const std::optional<Tensor>& c,
           const std::optional<Scalar>& /*alpha*/, const std::optional<Scalar>& /*beta*/,
           std::optional<std::int64_t> trans_a, std::optional<std::int64_t> trans_b,
           const Tensor& y)
    : operands_({kName, {arg::kLowerA, "mk"}, {arg::kLowerB, "kn"}, "mn"}, c,
                Transposed(a, trans_a.value_or(0) != 0), Transposed(b, trans_b.value_or(0) != 0),
                y) {
  const base::Check check(kName);
  constexpr const char* kY = Schema<Gemm>::kY;
  check.Out(kY, y, InferOutput(a, b, c, {}, {}, trans_a, trans_b));
  check.SameDevice(arg::kLowerA, a, kY, y);
  check.SameDevice(arg::kLowerB, b, kY, y);
  if (c) check.SameDevice(Schema<Gemm>::kC, *c, kY, y);
}

TensorSpec Linear::InferOutput(const Tensor& input, const Tensor& weight,
                               const std::optional<Tensor>& bias, std::optional<DataType> dtype) {
  const base::Check check(kName);
  if (weight.ndim() > 2)
    check.Fail("weight has shape {}; expected a matrix", core::Bracketed(weight.shape()));
  const TensorSpec out{MatmulShape(LinearRule(input, weight), input, false, weight, true),
                       dtype.value_or(input.dtype())};
  if (weight.dtype() == DataType::kBool)
    check.Fail("weight has dtype bool; expected an integer or a float");
  CheckGoesWithWeight(arg::kInput, input.dtype(), weight);
  CheckGoesWithWeight(arg::kOut, out.dtype, weight);
  if (bias) {
    CheckGoesWithWeight(Schema<Linear>::kBias, bias->dtype(), weight);
    detail::CheckBroadcasts(check, Schema<Linear>::kBias, *bias, out.shape);
  }
  return out;
}

Linear::Linear(const Tensor& input, const Tensor& weight, const std::optional<Tensor>& bias,
               const Tensor& out)
    : operands_(LinearRule(input, weight), bias, input, Transposed(weight, true), out) {
  const base::Check check(kName);
  check.Out(out, InferOutput(input, weight, bias, out.dtype()));
  check.SameDevice(arg::kInput, input, out);
  check.SameDevice(arg::kWeight, weight, out);
  if (bias) check.SameDevice(Schema<Linear>::kBias, *bias, out);
}

TensorSpec GroupedLinear::InferOutput(const Tensor& rows, const Tensor& weights,
                                      const Tensor& offsets) {
  using Names = Schema<GroupedLinear>;
  const base::Check check(kName);
  const ProductRule rule{kName, {Names::kRows, "mk"}, {Names::kWeights, "bnk"}, "mn"};
  const Tensor::Shape shape = detail::ShapeOf(rule, rows, weights);
  if (!IsFloatingPoint(rows.dtype()) || rows.dtype() == DataType::kFloat64)
    check.Fail("rows has dtype {}; expected float16, bfloat16 or float32", ToString(rows.dtype()));
  check.Type(Names::kWeights, weights, rows.dtype());
  check.Index("offsets", offsets);
  check.Shape(Names::kOffsets, offsets, {weights.size(0) + 1});
  return {shape, rows.dtype()};
}

GroupedLinear::GroupedLinear(const Tensor& rows, const Tensor& weights, const Tensor& offsets,
                             const Tensor& out) {
  using Names = Schema<GroupedLinear>;
  const base::Check check(kName);
  check.Out(out, InferOutput(rows, weights, offsets));
  check.SameDevice(Names::kRows, rows, out);
  check.SameDevice(Names::kWeights, weights, out);
  check.SameDevice(Names::kOffsets, offsets, out);
}

std::vector<catalogue::Entry> catalogue::MatmulFamily() {
  return Describe<Dot, Mv, Mm, Bmm, Addmv, Addmm, Addr, Addbmm, Baddbmm, Matmul, Gemm, Linear,
                  GroupedLinear>("matmul");
}

}  // namespace infini::ops::inline triops_abi
