// Validation and output inference of linear algebra.

#include <algorithm>
#include <initializer_list>

#include "base/cholesky.h"
#include "base/eig.h"
#include "base/lstsq.h"
#include "base/qr.h"
#include "base/solve.h"
#include "base/svd.h"
#include "core/tensor/shape.h"
#include "ops/check.h"
#include "ops/describe.h"
#include "ops/linalg/linear_system.h"
#include "ops/linalg/task.h"

namespace infini::ops::inline triops_abi {
namespace {

using base::BatchOf;
using base::Check;
using Size = Tensor::Size;

struct Named {
  const char* name;
  const Tensor& tensor;
};

void CheckMatrices(const Check& check, Named a) {
  if (a.tensor.dtype() != DataType::kFloat32 && a.tensor.dtype() != DataType::kFloat64)
    check.Fail("{} has dtype {}; expected float32 or float64", a.name, ToString(a.tensor.dtype()));
  if (a.tensor.ndim() < 2) {
    check.Fail("{} has shape {}; expected at least 2 dimensions", a.name,
               core::Bracketed(a.tensor.shape()));
  }
}

TensorSpec CheckSquare(const Check& check, Named a) {
  CheckMatrices(check, a);
  if (a.tensor.size(-2) != a.tensor.size(-1)) {
    check.Fail("{} has shape {}; expected square matrices", a.name,
               core::Bracketed(a.tensor.shape()));
  }
  return {a.tensor.shape(), a.tensor.dtype()};
}

TensorSpec Spec(Tensor::Shape batch, std::initializer_list<Size> sizes, DataType dtype) {
  for (const Size size : sizes) batch.push_back(size);
  return {batch, dtype};
}

TensorSpec PerMatrix(const Tensor& a, std::initializer_list<Size> sizes) {
  return Spec(BatchOf(a), sizes, a.dtype());
}

// Checks the right-hand sides `b`, and returns the batch shape of the solution.
Tensor::Shape CheckRhs(const Check& check, Named a, Named b, bool left, bool are_vectors) {
  check.Type(b.name, b.tensor, a.tensor.dtype());
  const Tensor rhs = are_vectors ? base::AsColumns(b.tensor) : b.tensor;
  CheckMatrices(check, {b.name, rhs});
  const int dim = left ? -2 : -1;
  const auto batch = core::BroadcastShapes(BatchOf(a.tensor), BatchOf(rhs));
  if (rhs.size(dim) == a.tensor.size(dim) && batch) return *batch;
  const char* const lines = are_vectors ? "elements" : left ? "rows" : "columns";
  check.Fail("{} has shape {}; expected {}, as {} has shape {}", b.name,
             core::Bracketed(b.tensor.shape()),
             batch ? fmt::format("{} {}", a.tensor.size(dim), lines) : "a batch that broadcasts",
             a.name, core::Bracketed(a.tensor.shape()));
}

TensorSpec InferSolution(const Check& check, Named a, Named b, bool left) {
  CheckSquare(check, a);
  const Tensor::Shape batch = CheckRhs(check, a, b, left, false);
  return Spec(batch, {b.tensor.size(-2), b.tensor.size(-1)}, a.tensor.dtype());
}

bool HasVectorForEach(const Tensor& a, const Tensor& b) {
  return b.shape() == PerMatrix(a, {a.size(-2)}).shape;
}

// Returns the layout of `out`.
Tensor Checked(const Check& check, Named out, const TensorSpec& expected, Named input) {
  check.Out(out.name, out.tensor, expected);
  check.SameDevice(out.name, out.tensor, input.name, input.tensor);
  return out.tensor.WithData(nullptr);
}

template <std::size_t kCount>
void CheckOutputs(const Check& check, const std::array<Named, kCount>& outputs,
                  const std::array<TensorSpec, kCount>& expected, Named input) {
  for (std::size_t i = 0; i < kCount; ++i) Checked(check, outputs[i], expected[i], input);
}

// The index of `given` among the `choices`.
std::ptrdiff_t Choice(const Check& check, const char* name, std::string_view given,
                      std::initializer_list<std::string_view> choices) {
  const auto* const found = std::ranges::find(choices, given);
  if (found == choices.end())
    check.Fail(R"({} is "{}"; expected one of "{}")", name, given,
               fmt::join(choices.begin(), choices.end(), R"(", ")"));
  return found - choices.begin();
}

linalg::Qr::Mode ModeNamed(std::string_view mode) {
  return static_cast<linalg::Qr::Mode>(
      Choice(Check(linalg::Qr::kName), "mode", mode, {"reduced", "complete", "r"}));
}

linalg::Lstsq::Driver DriverFor(const Tensor& input, std::optional<std::string_view> driver) {
  return static_cast<linalg::Lstsq::Driver>(
      Choice(Check(linalg::Lstsq::kName), "driver",
             driver.value_or(input.device().IsHost() ? "gelsy" : "gels"),
             {"gels", "gelsy", "gelsd", "gelss"}));
}

}  // namespace

TensorSpec linalg::Solve::InferOutput(const Tensor& a, const Tensor& b, bool left) {
  const Check check(kName);
  CheckSquare(check, {"A", a});
  if (b.ndim() != 1 && !HasVectorForEach(a, b))
    return InferSolution(check, {"A", a}, {"B", b}, left);
  if (!left) {
    check.Fail("B has shape {}, which holds vectors; expected matrices when left is false",
               core::Bracketed(b.shape()));
  }
  return Spec(CheckRhs(check, {"A", a}, {"B", b}, true, true), {a.size(-1)}, a.dtype());
}

linalg::Solve::Solve(const Tensor& a, const Tensor& b, bool left, const Tensor& out)
    : a_(a.WithData(nullptr)),
      b_(b.WithData(nullptr)),
      out_(Checked(Check(kName), {"out", out}, InferOutput(a, b, left), {"A", a})),
      left_(left) {
  Check(kName).SameDevice("B", b, "A", a);
}

TensorSpec linalg::SolveTriangular::InferOutput(const Tensor& input, const Tensor& b,
                                                Unread /*upper*/, std::optional<bool> left,
                                                Unread /*unitriangular*/) {
  const bool fits_only_right = input.ndim() > 1 && b.ndim() > 1 && b.size(-2) != input.size(-1) &&
                               b.size(-1) == input.size(-1);
  return InferSolution(Check(kName), {"input", input}, {"B", b}, left.value_or(!fits_only_right));
}

linalg::SolveTriangular::SolveTriangular(const Tensor& input, const Tensor& b, bool upper,
                                         bool left, bool unitriangular, const Tensor& out)
    : input_(input.WithData(nullptr)),
      b_(b.WithData(nullptr)),
      out_(Checked(Check(kName), {"out", out}, InferOutput(input, b, upper, left),
                   {"input", input})),
      upper_(upper),
      left_(left),
      unitriangular_(unitriangular) {
  Check(kName).SameDevice("B", b, "input", input);
}

TensorSpec linalg::Inv::InferOutput(const Tensor& a) { return CheckSquare(Check(kName), {"A", a}); }

linalg::Inv::Inv(const Tensor& a, const Tensor& out)
    : a_(a.WithData(nullptr)),
      out_(Checked(Check(kName), {"out", out}, InferOutput(a), {"A", a})) {}

TensorSpec linalg::Cholesky::InferOutput(const Tensor& input, Unread /*upper*/) {
  return CheckSquare(Check(kName), {"input", input});
}

linalg::Cholesky::Cholesky(const Tensor& input, bool upper, const Tensor& out)
    : input_(input.WithData(nullptr)),
      out_(Checked(Check(kName), {"out", out}, InferOutput(input), {"input", input})),
      upper_(upper) {}

TensorSpec CholeskySolve::InferOutput(const Tensor& input, const Tensor& input2, Unread /*upper*/) {
  return InferSolution(Check(kName), {"input2", input2}, {"input", input}, true);
}

CholeskySolve::CholeskySolve(const Tensor& input, const Tensor& input2, bool upper,
                             const Tensor& out)
    : input_(input.WithData(nullptr)),
      input2_(input2.WithData(nullptr)),
      out_(Checked(Check(kName), {"out", out}, InferOutput(input, input2), {"input", input})),
      upper_(upper) {
  Check(kName).SameDevice("input2", input2, "input", input);
}

TensorSpec CholeskyInverse::InferOutput(const Tensor& input, Unread /*upper*/) {
  return CheckSquare(Check(kName), {"input", input});
}

CholeskyInverse::CholeskyInverse(const Tensor& input, bool upper, const Tensor& out)
    : input_(input.WithData(nullptr)),
      out_(Checked(Check(kName), {"out", out}, InferOutput(input), {"input", input})),
      upper_(upper) {}

TensorSpecPair linalg::Qr::InferOutput(const Tensor& a, std::string_view mode) {
  CheckMatrices(Check(kName), {"A", a});
  const Mode kind = ModeNamed(mode);
  const Size inner = kind == Mode::kComplete ? a.size(-2) : std::min(a.size(-2), a.size(-1));
  return {kind == Mode::kR ? TensorSpec{{0}, a.dtype()} : PerMatrix(a, {a.size(-2), inner}),
          PerMatrix(a, {inner, a.size(-1)})};
}

linalg::Qr::Qr(const Tensor& a, std::string_view mode, const Tensor& q, const Tensor& r)
    : a_(a.WithData(nullptr)),
      q_(q.WithData(nullptr)),
      r_(r.WithData(nullptr)),
      mode_(ModeNamed(mode)) {
  CheckOutputs(Check(kName), {{{"Q", q}, {"R", r}}}, InferOutput(a, mode), {"A", a});
}

TensorSpecPair Geqrf::InferOutput(const Tensor& input) {
  CheckMatrices(Check(kName), {"input", input});
  return {TensorSpec{input.shape(), input.dtype()},
          PerMatrix(input, {std::min(input.size(-2), input.size(-1))})};
}

Geqrf::Geqrf(const Tensor& input, const Tensor& a, const Tensor& tau)
    : input_(input.WithData(nullptr)), a_(a.WithData(nullptr)), tau_(tau.WithData(nullptr)) {
  CheckOutputs(Check(kName), {{{"a", a}, {"tau", tau}}}, InferOutput(input), {"input", input});
}

TensorSpecPair linalg::Eigh::InferOutput(const Tensor& input, Unread /*uplo*/) {
  const TensorSpec vectors = CheckSquare(Check(kName), {"input", input});
  return {PerMatrix(input, {input.size(-1)}), vectors};
}

linalg::Eigh::Eigh(const Tensor& input, std::string_view uplo, const Tensor& eigvals,
                   const Tensor& eigvecs)
    : input_(input.WithData(nullptr)),
      eigvals_(eigvals.WithData(nullptr)),
      eigvecs_(eigvecs.WithData(nullptr)),
      upper_(Choice(Check(kName), "UPLO", uplo, {"L", "U", "l", "u"}) % 2 == 1) {
  CheckOutputs(Check(kName), {{{"eigvals", eigvals}, {"eigvecs", eigvecs}}}, InferOutput(input),
               {"input", input});
}

TensorSpecPair linalg::Eig::InferOutput(const Tensor& input) {
  CheckSquare(Check(kName), {"input", input});
  const Size n = input.size(-1);
  return {PerMatrix(input, {n, 2}), PerMatrix(input, {n, n, 2})};
}

linalg::Eig::Eig(const Tensor& input, const Tensor& eigenvalues, const Tensor& eigenvectors)
    : input_(input.WithData(nullptr)),
      eigenvalues_(eigenvalues.WithData(nullptr)),
      eigenvectors_(eigenvectors.WithData(nullptr)) {
  CheckOutputs(Check(kName), {{{"eigenvalues", eigenvalues}, {"eigenvectors", eigenvectors}}},
               InferOutput(input), {"input", input});
}

std::array<TensorSpec, 3> linalg::Svd::InferOutput(const Tensor& a, bool full_matrices,
                                                   Unread /*driver*/) {
  CheckMatrices(Check(kName), {"A", a});
  const Size m = a.size(-2);
  const Size n = a.size(-1);
  const Size k = std::min(m, n);
  return {PerMatrix(a, {m, full_matrices ? m : k}), PerMatrix(a, {k}),
          PerMatrix(a, {full_matrices ? n : k, n})};
}

linalg::Svd::Svd(const Tensor& a, bool full_matrices, std::optional<std::string_view> driver,
                 const Tensor& u, const Tensor& s, const Tensor& vh)
    : a_(a.WithData(nullptr)),
      u_(u.WithData(nullptr)),
      s_(s.WithData(nullptr)),
      vh_(vh.WithData(nullptr)),
      full_matrices_(full_matrices),
      driver_(static_cast<Driver>(
          driver ? 1 + Choice(Check(kName), "driver", *driver, {"gesvd", "gesvdj", "gesvda"})
                 : 0)) {
  CheckOutputs(Check(kName), {{{"U", u}, {"S", s}, {"Vh", vh}}}, InferOutput(a, full_matrices),
               {"A", a});
}

std::array<TensorSpec, 4> linalg::Lstsq::InferOutput(const Tensor& input, const Tensor& b,
                                                     std::optional<std::string_view> driver) {
  const Check check(kName);
  CheckMatrices(check, {"input", input});
  const bool are_vectors = HasVectorForEach(input, b);
  if (!are_vectors && b.ndim() != input.ndim()) {
    check.Fail("b has shape {}; expected {} dimensions, as input has, or the shape {}",
               core::Bracketed(b.shape()), input.ndim(),
               core::Bracketed(PerMatrix(input, {input.size(-2)}).shape));
  }
  const Tensor::Shape batch = CheckRhs(check, {"input", input}, {"b", b}, true, are_vectors);
  const Driver method = DriverFor(input, driver);
  const DataType dtype = input.dtype();
  const Size m = input.size(-2);
  const Size n = input.size(-1);
  const Size num_rhs = are_vectors ? 1 : b.size(-1);
  const TensorSpec none{{0}, dtype};
  return {are_vectors ? Spec(batch, {n}, dtype) : Spec(batch, {n, num_rhs}, dtype),
          m > n && method != Driver::kGelsy ? Spec(batch, {num_rhs}, dtype) : none,
          TensorSpec{method == Driver::kGels ? none.shape : BatchOf(input), DataType::kInt64},
          method >= Driver::kGelsd ? PerMatrix(input, {std::min(m, n)}) : none};
}

linalg::Lstsq::Lstsq(const Tensor& input, const Tensor& b, std::optional<double> rcond,
                     std::optional<std::string_view> driver, const Tensor& solution,
                     const Tensor& residuals, const Tensor& rank, const Tensor& singular_values)
    : input_(input.WithData(nullptr)),
      b_(b.WithData(nullptr)),
      solution_(solution.WithData(nullptr)),
      residuals_(residuals.WithData(nullptr)),
      rank_(rank.WithData(nullptr)),
      singular_values_(singular_values.WithData(nullptr)),
      driver_(DriverFor(input, driver)),
      has_driver_(driver.has_value()),
      has_rcond_(rcond.value_or(-1) >= 0) {
  const Check check(kName);
  const std::array<Named, 4> outputs{{{"solution", solution},
                                      {"residuals", residuals},
                                      {"rank", rank},
                                      {"singular_values", singular_values}}};
  std::array expected = InferOutput(input, b, driver);
  for (std::size_t i = 1; i < outputs.size(); ++i) {
    if (outputs[i].tensor.shape() == Tensor::Shape{0}) expected[i].shape = {0};
  }
  CheckOutputs(check, outputs, expected, {"input", input});
  check.SameDevice("b", b, "input", input);
  // With fewer than 8 epsilons, rounding errors alone would give small singular matrices full rank.
  const std::size_t steps = std::max<std::size_t>({input.size(-2), input.size(-1), 8});
  rcond_ = has_rcond_ ? *rcond : base::EpsilonOf(input.dtype()) * static_cast<double>(steps);
}

std::vector<catalogue::Entry> catalogue::LinalgFamily() {
  return Describe<linalg::Solve, linalg::SolveTriangular, linalg::Inv, linalg::Cholesky,
                  CholeskySolve, CholeskyInverse, linalg::Qr, Geqrf, linalg::Eigh, linalg::Eig,
                  linalg::Svd, linalg::Lstsq>("linalg");
}

}  // namespace infini::ops::inline triops_abi
