// Linear algebra. The last two dimensions of an array are a matrix, and the rest a batch.
//
// Each function takes `check_errors`. Those that cannot meet bad data have nothing to wait for.

#include <optional>
#include <string>

#include "base/cholesky.h"
#include "base/eig.h"
#include "base/lstsq.h"
#include "base/qr.h"
#include "base/solve.h"
#include "base/svd.h"
#include "binding.h"

namespace infini::ops::inline triops_abi::python {
namespace {

using MaybeText = std::optional<std::string>;

template <class Key>
void OfTriangle(Call& call, const Tensor& input, bool upper, bool checks) {
  call.CheckErrors(checks);
  call.Run<Key>(input, upper, call.Out(Key::InferOutput(input)));
}

void BindSystems(Module& module) {
  module.Def("linalg.solve(A, B, *, left=True, check_errors=True)",
             "The X of A X = B, or without `left` of X A = B.",
             [](Call& call, const Tensor& a, const Tensor& b, bool left, bool checks) {
               call.CheckErrors(checks);
               call.Run<linalg::Solve>(a, b, left,
                                       call.Out(linalg::Solve::InferOutput(a, b, left)));
             });
  module.Def(
      "linalg.solve_triangular(input, B, *, upper, left=True, unitriangular=False, "
      "check_errors=True)",
      "As `solve`, with one triangle of `input`. A 0 on its diagonal is no error.",
      [](Call& call, const Tensor& input, const Tensor& b, bool upper, bool left, bool unit,
         bool /*checks*/) {
        const Tensor out = call.Out(linalg::SolveTriangular::InferOutput(input, b, left));
        call.Run<linalg::SolveTriangular>(input, b, upper, left, unit, out);
      });
  module.Def("linalg.inv(A, *, check_errors=True)", "The inverse of each matrix.",
             [](Call& call, const Tensor& a, bool checks) {
               call.CheckErrors(checks);
               call.Run<linalg::Inv>(a, call.Out(linalg::Inv::InferOutput(a)));
             });
  module.Def(
      "cholesky_solve(input, input2, upper=False, *, check_errors=True)",
      "The X of A X = `input`, where `input2` is the Cholesky factor of A.",
      [](Call& call, const Tensor& input, const Tensor& factor, bool upper, bool /*checks*/) {
        const Tensor out = call.Out(CholeskySolve::InferOutput(input, factor));
        call.Run<CholeskySolve>(input, factor, upper, out);
      });
  module.Def("cholesky_inverse(input, upper=False, *, check_errors=True)",
             "The inverse of the matrix whose Cholesky factor is `input`.",
             OfTriangle<CholeskyInverse>);
  module.Def(
      "linalg.lstsq(input, b, rcond=None, *, driver=None, check_errors=True) -> "
      "(solution, residuals, rank, singular_values)",
      "The shortest X that minimises |input X - b|, for any rank. `driver` may be 'gels', which\n"
      "needs full rank, or on the CPU 'gelsy' (its default), 'gelsd' or 'gelss'. Results that it\n"
      "lacks are empty, and the residuals of a matrix whose rank is too low are NaN.",
      [](Call& call, const Tensor& input, const Tensor& b, std::optional<double> rcond,
         const MaybeText& driver, bool checks) {
        call.CheckErrors(checks);
        const auto specs = linalg::Lstsq::InferOutput(input, b, driver);
        const Tensor out[]{call.Out(specs[0]), call.Out(specs[1]), call.Out(specs[2]),
                           call.Out(specs[3])};
        call.Run<linalg::Lstsq>(input, b, rcond, driver, out[0], out[1], out[2], out[3]);
      });
}

void BindFactorisations(Module& module) {
  module.Def("linalg.cholesky(input, *, upper=False, check_errors=True)",
             "The triangular factor of a positive definite matrix, from that triangle of it.",
             OfTriangle<linalg::Cholesky>);
  module.Def("linalg.qr(A, mode='reduced', *, check_errors=True) -> (Q, R)",
             "An orthogonal and a triangular factor. `mode` is \"reduced\", \"complete\" or \"r\".",
             [](Call& call, const Tensor& a, const std::string& mode, bool /*checks*/) {
               const auto [q, r] = call.Out(linalg::Qr::InferOutput(a, mode));
               call.Run<linalg::Qr>(a, mode, q, r);
             });
  module.Def("geqrf(input, *, check_errors=True) -> (a, tau)",
             "R, and Q as Householder reflectors, as LAPACK has them.",
             [](Call& call, const Tensor& input, bool /*checks*/) {
               const auto [a, tau] = call.Out(Geqrf::InferOutput(input));
               call.Run<Geqrf>(input, a, tau);
             });
  module.Def("linalg.eigh(input, UPLO='L', *, check_errors=True) -> (eigenvalues, eigenvectors)",
             "Of a symmetric matrix, from its triangle \"L\" or \"U\", in ascending order.",
             [](Call& call, const Tensor& input, const std::string& uplo, bool checks) {
               call.CheckErrors(checks);
               const auto [values, vectors] = call.Out(linalg::Eigh::InferOutput(input));
               call.Run<linalg::Eigh>(input, uplo, values, vectors);
             });
  module.Def("linalg.eig(input, *, check_errors=True) -> (eigenvalues, eigenvectors)",
             "Of a real square matrix, as complex arrays, in no order.",
             [](Call& call, const Tensor& input, bool checks) {
               call.CheckErrors(checks);
               call.ReturnComplex();
               const auto [values, vectors] = call.Out(linalg::Eig::InferOutput(input));
               call.Run<linalg::Eig>(input, values, vectors);
             });
  module.Def(
      "linalg.svd(A, full_matrices=True, *, driver=None, check_errors=True) -> (U, S, Vh)",
      "A = U diag(S) Vh, with `S` in descending order. The driver \"gesvd\" is the most careful.",
      [](Call& call, const Tensor& a, bool full_matrices, const MaybeText& driver, bool checks) {
        call.CheckErrors(checks);
        const auto specs = linalg::Svd::InferOutput(a, full_matrices);
        const Tensor out[]{call.Out(specs[0]), call.Out(specs[1]), call.Out(specs[2])};
        call.Run<linalg::Svd>(a, full_matrices, driver, out[0], out[1], out[2]);
      });
}

}  // namespace

void BindLinalg(Module& module) {
  BindSystems(module);
  BindFactorisations(module);
}

}  // namespace infini::ops::inline triops_abi::python
