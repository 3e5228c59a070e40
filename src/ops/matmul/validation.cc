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
  if (input != nullptr && core::BroadcastShapes(input->shape(), shape) != shape) {
    base::Check(rule.op).Fail("input has shape {}; expected one that broadcasts to {}",
                              core::Bracketed(input->shape()), core::Bracketed(shape));
  }
  return {shape, TypeOf(rule, input, a, b)};
}

ProductOperands::ProductOperands(const ProductRule& rule, const Tensor* input, const Tensor& a,
                                 const Tensor& b, const Tensor& out)
    : rule(rule), a(a.WithData(nullptr)), b(b.WithData(nullptr)), out(out.WithData(nullptr)) {
  const base::Check check(rule.op);
  check.Out(out, InferProduct(rule, input, a, b));
  check.SameDevice(rule.a.name, a, out);
  check.SameDevice(rule.b.name, b, out);
  if (input == nullptr) return;
  check.SameDevice(arg::kInput, *input, out);
  this->input = input->WithData(nullptr);
}

}  // namespace detail

std::vector<catalogue::Entry> catalogue::MatmulFamily() {
  return Describe<Dot, Mv, Mm, Bmm, Addmv, Addmm, Addr, Addbmm, Baddbmm>("matmul");
}

}  // namespace infini::ops::inline triops_abi
