// Products of vectors and matrices.

#include "base/product.h"
#include "binding.h"

namespace infini::ops::inline triops_abi::python {
namespace {

template <class Key>
void RunProduct(Call& call, const Tensor& a, const Tensor& b) {
  call.Run<Key>(a, b, call.Out(Key::InferOutput(a, b)));
}

template <class Key>
void RunAdded(Call& call, const Tensor& input, const Tensor& a, const Tensor& b, const Scalar& beta,
              const Scalar& alpha) {
  call.Run<Key>(input, a, b, beta, alpha, call.Out(Key::InferOutput(input, a, b)));
}

}  // namespace

void BindProducts(Module& module) {
  module.Def("dot(input, tensor)", "The sum of the products of two vectors' elements.",
             RunProduct<Dot>);
  module.Def("mv(input, vec)", "The product of a matrix and a vector.", RunProduct<Mv>);
  module.Def("mm(input, mat2)", "The product of two matrices.", RunProduct<Mm>);
  module.Def("bmm(input, mat2)", "The products of two batches of matrices, pair by pair.",
             RunProduct<Bmm>);
  module.Def("addmv(input, mat, vec, *, beta=1, alpha=1)",
             "`beta * input + alpha * mv(mat, vec)`. With a `beta` of 0, `input` is not read.",
             RunAdded<Addmv>);
  module.Def("addmm(input, mat1, mat2, *, beta=1, alpha=1)",
             "`beta * input + alpha * mm(mat1, mat2)`. With a `beta` of 0, `input` is not read.",
             RunAdded<Addmm>);
  module.Def(
      "addr(input, vec1, vec2, *, beta=1, alpha=1)",
      "`beta * input`, plus `alpha` times the outer product of the vectors. With a `beta` of 0,\n"
      "`input` is not read.",
      RunAdded<Addr>);
  module.Def("addbmm(input, batch1, batch2, *, beta=1, alpha=1)",
             "`beta * input + alpha * bmm(batch1, batch2).sum(0)`. With a `beta` of 0, `input` is "
             "not\nread.",
             RunAdded<Addbmm>);
  module.Def(
      "baddbmm(input, batch1, batch2, *, beta=1, alpha=1)",
      "`beta * input + alpha * bmm(batch1, batch2)`. With a `beta` of 0, `input` is not read.",
      RunAdded<Baddbmm>);
}

}  // namespace infini::ops::inline triops_abi::python
