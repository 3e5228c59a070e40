// Reductions.

#include <cstdint>
#include <optional>
#include <string>

#include "base/all_any.h"
#include "base/dist.h"
#include "base/equal.h"
#include "base/extremes.h"
#include "base/min_max.h"
#include "base/norm.h"
#include "base/renorm.h"
#include "base/sum.h"
#include "base/trace.h"
#include "base/variance.h"
#include "binding.h"
#include "core/runtime/fail.h"

namespace infini::ops::inline triops_abi::python {
namespace {

using MaybeType = std::optional<DataType>;

template <class Key>
void Total(Call& call, const Tensor& input, const Dims& dim, bool keepdim, MaybeType dtype) {
  call.Run<Key>(input, dim, keepdim, dtype, call.Out(Key::InferOutput(input, dim, keepdim, dtype)));
}

template <class Key, class Dim = Dims>
void Reduce(Call& call, const Tensor& input, const Dim& dim, bool keepdim) {
  call.Run<Key>(input, dim, keepdim, call.Out(Key::InferOutput(input, dim, keepdim)));
}

template <class Key>
void BindSpread(Module& module, const char* doc) {
  const std::string name = Key::kName;
  module.Def(name + "(input, dim=None, *, correction=1, keepdim=False)", doc,
             [](Call& call, const Tensor& input, const Dims& dim, std::optional<double> correction,
                bool keepdim) {
               const Tensor out = call.Out(Key::InferOutput(input, dim, keepdim));
               call.Run<Key>(input, dim, correction, keepdim, out);
             });
  module.Def(name + "(input, dim, unbiased, keepdim=False)",
             "`unbiased` is a correction of 1 or 0.",
             [](Call& call, const Tensor& input, const Dims& dim, bool unbiased, bool keepdim) {
               const Tensor out = call.Out(Key::InferOutput(input, dim, keepdim));
               call.Run<Key>(input, dim, unbiased, keepdim, out);
             });
  module.Def(name + "(input, unbiased)", "Without `dim`, it takes all elements.",
             [](Call& call, const Tensor& input, bool unbiased) {
               call.Run<Key>(input, Dims{}, unbiased, false, call.Out(Key::InferOutput(input)));
             });
}

template <class Key>
void BindMinMax(Module& module, const char* doc, const char* pairwise_doc) {
  const std::string name = Key::kName;
  module.Def(name + "(input)", doc, [](Call& call, const Tensor& input) {
    call.Run<Key>(input, call.Out(Key::InferOutput(input)));
  });
  module.Def(name + "(input, other)", pairwise_doc,
             [](Call& call, const Tensor& input, const Tensor& other) {
               call.Run<Key>(input, other,
                             call.Out(Key::InferOutput(input, other), {&input, &other}));
             });
  module.Def(name + "(input, dim, keepdim=False) -> (values, indices)",
             "With `dim`, that of each row and the first index that holds it.",
             [](Call& call, const Tensor& input, std::int64_t dim, bool keepdim) {
               const auto [values, indices] = call.Out(Key::InferOutput(input, dim, keepdim));
               call.Run<Key>(input, dim, keepdim, values, indices);
             });
}

// For these two alone, PyTorch reduces nothing if `dim` is empty: so they reduce a new dimension.
template <class Key>
void Test(Call& call, const Tensor& input, const std::optional<Dims>& dim, bool keepdim) {
  if (!dim || !dim->empty()) return Reduce<Key>(call, input, dim.value_or(Dims{}), keepdim);
  Tensor::Shape shape = input.shape();
  Tensor::Strides strides = input.strides();
  shape.push_back(1);
  strides.push_back(1);
  Reduce<Key>(call, {input.data(), shape, input.dtype(), input.device(), strides}, -1, false);
}

template <class Key, class Order>
void Measure(Call& call, const Tensor& input, Order p, const Dims& dim, bool keepdim,
             MaybeType dtype) {
  const Tensor out = call.Out(Key::InferOutput(input, p, dim, keepdim, dtype));
  detail::CheckDtypeOfOut(Key::kName, out, dtype);
  call.Run<Key>(input, p, dim, keepdim, out);
}

}  // namespace

void BindReductions(Module& module) {
  module.Def("sum(input, dim=None, keepdim=False, *, dtype=None)",
             "The sum along `dim`, or of all. Without `dtype`, bool and integers give int64.",
             Total<Sum>);
  module.Def("prod(input, dim=None, keepdim=False, *, dtype=None)",
             "The product along `dim`, or of all. Without `dtype`, bool and integers give int64.",
             Total<Prod>);
  module.Def("mean(input, dim=None, keepdim=False, *, dtype=None)",
             "The mean along `dim`, or of all. Integers need a floating-point `dtype`.",
             Total<Mean>);
  BindSpread<Var>(module, "The sum of the squared distances from the mean, over n - `correction`.");
  BindSpread<Std>(module, "The square root of `var`.");
  BindMinMax<Min>(module, "The smallest element, or NaN.", "With `other`, it is `minimum`.");
  BindMinMax<Max>(module, "The largest element, or NaN.", "With `other`, it is `maximum`.");
  module.Def("amin(input, dim=None, keepdim=False)", "The smallest along `dim`, or NaN.",
             Reduce<Amin>);
  module.Def("amax(input, dim=None, keepdim=False)", "The largest along `dim`, or NaN.",
             Reduce<Amax>);
  module.Def("argmin(input, dim=None, keepdim=False)",
             "The first index of `amin`. Without `dim`, its row-major position.",
             Reduce<Argmin, std::optional<std::int64_t>>);
  module.Def("argmax(input, dim=None, keepdim=False)",
             "The first index of `amax`. Without `dim`, its row-major position.",
             Reduce<Argmax, std::optional<std::int64_t>>);
  module.Def("all(input, dim=None, keepdim=False)",
             "Whether all elements along `dim` are non-zero.", Test<All>);
  module.Def("any(input, dim=None, keepdim=False)", "Whether any element along `dim` is non-zero.",
             Test<Any>);
  module.Def("norm(input, p=2, dim=None, keepdim=False, *, dtype=None)", "As `linalg.vector_norm`.",
             Measure<Norm, std::optional<double>>);
  module.Def("norm(input, p, dim=None, keepdim=False, *, dtype=None)",
             "\"fro\" is the order 2. There is no nuclear norm.",
             [](Call& call, const Tensor& input, const std::string& p, const Dims& dim,
                bool keepdim, MaybeType dtype) {
               if (p != "fro") core::Fail("norm", "p is \"{}\"; expected a number or \"fro\"", p);
               Measure<Norm, std::optional<double>>(call, input, 2, dim, keepdim, dtype);
             });
  module.Def(
      "linalg.vector_norm(x, ord=2, dim=None, keepdim=False, *, dtype=None)",
      "The norm of any order along `dim`. Order 0 counts the non-zero elements, and inf and\n"
      "-inf give the largest and the smallest magnitude.",
      Measure<linalg::VectorNorm, double>);
  module.Def("renorm(input, p, dim, maxnorm)",
             "Scales down each slice along `dim` whose `p`-norm is above `maxnorm`.",
             [](Call& call, const Tensor& input, double p, std::int64_t dim, double maxnorm) {
               const Tensor out = call.Out(Renorm::InferOutput(input, p, dim, maxnorm));
               call.Run<Renorm>(input, p, dim, maxnorm, out);
             });
  module.Def("dist(input, other, p=2)", "The `p`-norm of `input - other`.",
             [](Call& call, const Tensor& input, const Tensor& other, double p) {
               call.Run<Dist>(input, other, p, call.Out(Dist::InferOutput(input, other, p)));
             });
  module.Def(
      "equal(input, other)",
      "Whether the shapes and all elements are equal, as a 0-dim array: no GPU is waited for.",
      [](Call& call, const Tensor& input, const Tensor& other) {
        call.Run<Equal>(input, other, call.Out(Equal::InferOutput(input, other)));
      });
  module.Def("trace(input)", "The sum of a matrix's diagonal.",
             [](Call& call, const Tensor& input) {
               call.Run<Trace>(input, call.Out(Trace::InferOutput(input)));
             });
}

}  // namespace infini::ops::inline triops_abi::python
