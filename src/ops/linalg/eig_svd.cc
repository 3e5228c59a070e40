// The programs of `Eigh`, `Eig` and `Svd`. A library's errors are relative to the norm of the
// matrix, which loses the small values of a graded one. So each program measures the grading, and
// takes one route for its whole batch: the library, the library in float64, or a slower method that
// keeps every exponent.

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/eig.h"
#include "base/svd.h"
#include "ops/linalg/linear_system.h"
#include "ops/linalg/programs.h"
#include "ops/linalg/scaling.h"
#include "ops/linalg/small_batch.h"

namespace infini::ops::inline triops_abi::base {
namespace {

using enum Routine;
using enum core::Fault::Kind;
using enum Program::Of;

constexpr DataType kDouble = DataType::kFloat64;
// The order of the norm that is the smallest magnitude.
constexpr double kMinNormOrder = -std::numeric_limits<double>::infinity();

bool IsDouble(const Matrices& a) { return a.layout.dtype() == kDouble; }

Matrices Widened(Program& program, const Matrices& a) {
  return program.Copy(program.Scratch(a, kDouble), a);
}

// Whether the program must measure the grading. A small matrix gets here only if the lowering has
// found it ungraded, and a vector has only one singular value.
bool MayBeGraded(const Tensor& a) {
  return a.numel() > 0 && !IsSmall(a) && std::min(a.size(-2), a.size(-1)) > 1;
}

struct Grading {
  Matrices largest;             // The largest magnitude of each matrix.
  Matrices is_graded;           // Too much for the library in the matrix's own dtype.
  Matrices is_strongly_graded;  // Too much for it in float64.
};

// A library's relative error is up to epsilon times the ratio of the scales. Float64 takes under
// twice as long as float32, so a float32 matrix switches to it at a low ratio. On one core,
// Jacobi's method takes 8 times as long as the library at order 40, and 50 times at 256. So above
// the order `kMaxQuickJacobi` it is used only once float64 would have just float32's digits left.
constexpr double kMaxRatioInFloat32 = 0x1p6;
constexpr double kMaxRatioInFloat64 = 0x1p30;
constexpr double kMaxRatioIfJacobiIsQuick = 0x1p24;
constexpr std::int64_t kMaxQuickJacobi = 128;

// `a` has no more columns than rows.
Grading MeasureGrading(Program& program, const Matrices& a, bool is_symmetric) {
  const double limit =
      IsDouble(a) && a.columns() <= kMaxQuickJacobi ? kMaxRatioIfJacobiIsQuick : kMaxRatioInFloat64;
  const Task check{.routine = kFlagGraded,
                   .rank = static_cast<int>(a.columns()),
                   .rcond = 1 / (IsDouble(a) ? limit : kMaxRatioInFloat32),
                   .cutoff = 1 / limit};
  const Matrices flags = program.Flags(2, a.layout.device());
  const Matrices columns = program.Norms(a, kColumns).Transposed();
  const Matrices rows = is_symmetric ? columns : program.Norms(a, kRows);
  const Matrices largest = program.Norms(columns, kMatrix);
  if (!is_symmetric) {
    program.Add(check, {largest, columns, flags});
    program.Add(check, {largest, rows, flags});
  }
  if (a.rows() == a.columns()) {
    program.Add({.routine = kDiagonalScales}, {columns, a, rows, largest});
    program.Add(check, {largest, columns, flags});
  }
  return {largest, flags.Rows(0, 1), flags.Rows(1, 2)};
}

// Runs `kJacobi` on the float64 matrix `b`, and returns the values. `traits` are the two numbers
// that `kJacobi` takes for each matrix: this fills the first, and the caller the second.
Matrices Jacobi(Program& program, const Matrices& b, const Matrices& v, const Matrices& traits,
                bool is_svd) {
  const ScaleFactors scale = Scaling::ForWholeRange(program).Fit(b, kMatrix);
  const Matrices least = program.Scratch(b, 1, b.columns());
  const Matrices values = program.Scratch(b, b.columns(), 1);
  program.Add({.routine = kLeastMagnitudes}, {least, b});
  program.Copy(traits.Rows(0, 1), program.Norms(least, kMatrix, kMinNormOrder));
  program.Add({.routine = kIdentity}, {v});
  program.Add({.routine = kJacobi, .is_ascending = !is_svd, .fault = kNoConvergence},
              {b, v, values, traits});
  if (is_svd) program.Add({.routine = kLeftVectors}, {b, v, values, traits});
  scale.Undo(values);
  return values;
}

// A matrix and its factors, A = U S Vᵀ. `Flipped` gives Aᵀ = V S Uᵀ, which makes a wide matrix
// tall.
struct SvdOperands {
  SvdOperands Flipped(bool is_wanted) const {
    return is_wanted ? SvdOperands{a.Transposed(), v, s, u} : *this;
  }

  Matrices a, u, s, v;
};

// `dense` is a copy of the matrix, in the dtype to work in.
void SvdByLibrary(Program& program, const SvdOperands& svd, const Matrices& dense,
                  const Matrices& largest, Routine routine) {
  const DataType dtype = dense.layout.dtype();
  const Matrices right = svd.v.Transposed(routine != kGesvdj);
  const Matrices values = program.DenseOrScratch(svd.s, dtype);
  const Matrices lefts = program.DenseOrScratch(svd.u, dtype);
  const Matrices rights = program.DenseOrScratch(right, dtype);
  if (dense.columns() == 0) program.Add({.routine = kIdentity}, {lefts});
  const ScaleFactors scale =
      Scaling::ForSquares(program, dense, /*squares_twice=*/true).For(largest);
  scale.Apply(dense);
  program.Add({.routine = routine, .fault = kNoConvergence}, {dense, values, lefts, rights});
  scale.Undo(values);
  program.Copy(svd.s, values);
  program.Copy(svd.u, lefts);
  program.Copy(right, rights);
}

void SvdByJacobi(Program& program, const SvdOperands& svd) {
  const std::int64_t n = svd.a.columns();
  const Matrices u = program.DenseOrScratch(svd.u, kDouble);
  const Matrices v = program.DenseOrScratch(svd.v, kDouble);
  const Matrices b = program.CheckFinite(program.Copy(u.Columns(0, n), svd.a));
  // Diagonalising BᵀB would lose the small values of a matrix that is graded on both sides, such as
  // a covariance. So the singular values of a symmetric matrix are found as eigenvalues.
  const Matrices traits = program.Scratch(b, 2, 1);
  program.Zero(traits);
  if (b.rows() == n) {
    program.Add({.routine = kMarkAsymmetric, .rcond = 4 * EpsilonOf(svd.a.layout.dtype())},
                {b, traits.Rows(1, 2)});
  } else {
    program.Add({.routine = kIdentity}, {traits.Rows(1, 2)});
  }
  program.Copy(svd.s, program.Norms(Jacobi(program, b, v, traits, /*is_svd=*/true), kRows));
  // QR gives U its columns for the values that are 0, and those beyond n. It may negate the others.
  const Matrices tau = program.Scratch(b, n, 1);
  program.Add({.routine = kGeqrf}, {b, tau});
  program.Add({.routine = kApplySigns},
              {v, program.Copy(program.Scratch(tau), b.Rows(0, n).Diagonal())});
  program.Add({.routine = kOrgqr}, {u, tau});
  program.Copy(svd.u, u);
  program.Copy(svd.v, v);
}

}  // namespace

Program EighProgram(const Tensor& a, const Tensor& values, const Tensor& vectors, bool upper) {
  Program program(linalg::Eigh::kName);
  const Matrices all_values(1, AsColumns(values));
  const Matrices all_vectors(2, vectors);
  const auto load = [&](const Matrices& to) {
    program.Add({.routine = kSymmetrize}, {program.Copy(to, Matrices(0, a).Transposed(upper))});
    return program.CheckFinite(to);
  };
  const auto by_library = [&](const Matrices& dense, const Matrices& largest) {
    const Matrices found = program.DenseOrScratch(all_values, dense.layout.dtype());
    const ScaleFactors scale =
        Scaling::ForSquares(program, dense, /*squares_twice=*/true).For(largest);
    scale.Apply(dense);
    program.Add({.routine = kSyevd, .fault = kNoConvergence}, {dense, found});
    scale.Undo(found);
    program.Copy(all_values, found);
    program.Copy(all_vectors, dense);
  };
  const Matrices dense = load(program.DenseOrScratch(all_vectors));
  if (!MayBeGraded(a)) {
    by_library(dense, program.Norms(dense, kMatrix));
    return program;
  }

  const Grading grading = MeasureGrading(program, dense, /*is_symmetric=*/true);
  // cuSOLVER's reduction to tridiagonal form squares its columns without scaling. In a singular
  // matrix some of those squares underflow, and its reflectors are then not orthogonal. The norms
  // of the eigenvectors reveal that: sound ones of order 600 are within 10 epsilons of 1.
  const auto by_library_and_check = [&](const Matrices& matrix, const Matrices& largest) {
    by_library(matrix, largest);
    if (a.device().IsHost()) return;
    const double epsilons = std::max(32.0, 2 * std::sqrt(static_cast<double>(matrix.rows())));
    program.Add({.routine = kFlagNotUnit, .rcond = epsilons * EpsilonOf(dense.layout.dtype())},
                {program.Norms(matrix, kColumns, 2), grading.is_strongly_graded});
  };
  const Matrices wide = program.Scratch(dense, kDouble);
  const auto in_float64 = [&] {
    by_library_and_check(program.Copy(wide, dense), Widened(program, grading.largest));
  };
  program.If(
      grading.is_graded,
      [&] {
        if (!IsDouble(dense)) program.If(grading.is_strongly_graded, [] {}, in_float64);
      },
      [&] { by_library_and_check(dense, grading.largest); });
  program.If(grading.is_strongly_graded, [&] {
    const Matrices v = program.DenseOrScratch(dense, kDouble);
    const Matrices traits = program.Scratch(wide, 2, 1);
    program.Zero(traits);
    program.Copy(all_values, Jacobi(program, load(wide), v, traits, /*is_svd=*/false));
    program.Copy(all_vectors, v);
  });
  return program;
}

Program EigProgram(const Tensor& a, const Tensor& values, const Tensor& vectors) {
  Program program(linalg::Eig::kName);
  if (a.numel() == 0) return program;
  const auto solve = [&](Routine routine, const Matrices& dense, const ScaleFactors& scale) {
    const Matrices found = program.Scratch(dense, dense.rows(), 2);
    const Matrices real = program.Scratch(dense);
    const Matrices imaginary = program.Scratch(dense);
    scale.Apply(dense);
    program.Add({.routine = routine, .fault = kNoConvergence}, {dense, found, real, imaginary});
    scale.Undo(found);
    program.Copy({1, values}, found);
    const Matrices first(2, vectors.Select(-1, 0));
    Matrices second = first;
    second.address = Matrices(2, vectors).Columns(1, 2).address;
    program.Copy(first, real);
    program.Copy(second, imaginary);
  };
  const Matrices input(0, a);
  const Matrices dense = program.CheckFinite(program.Copy(program.Scratch(input), input));
  const Grading grading = MeasureGrading(program, dense, /*is_symmetric=*/false);
  // geev is accurate while no element is below `rcond` squared times the largest. That is a third
  // of the negative exponents.
  program.Add({.routine = kFlagTiny, .rcond = IsDouble(dense) ? 0x1p-170 : 0x1p-21},
              {dense, grading.largest, program.Norms(dense.Diagonal(), kMatrix, kMinNormOrder),
               grading.is_strongly_graded});
  const auto as_given = [&] {
    solve(kGeev, dense, Scaling::ForSquares(program, dense).For(grading.largest));
  };
  const auto in_float64 = [&] {
    const Matrices wide = Widened(program, dense);
    solve(kGeev, wide, Scaling::ForSquares(program, wide).For(Widened(program, grading.largest)));
  };
  const auto by_blocks = [&] {
    solve(kUnscaledGeev, IsDouble(dense) ? dense : Widened(program, dense),
          Scaling::ForWholeRange(program).For(Widened(program, grading.largest)));
  };
  program.If(grading.is_strongly_graded, by_blocks, [&] {
    IsDouble(dense) ? as_given() : program.If(grading.is_graded, in_float64, as_given);
  });
  return program;
}

Program SvdProgram(const Tensor& a, const Tensor& u, const Tensor& s, const Tensor& vh,
                   Routine routine) {
  Program program(linalg::Svd::kName);
  const SvdOperands given{{0, a}, {1, u}, {2, AsColumns(s)}, Matrices(3, vh).Transposed()};
  // Tall matrices are faster, and cuSOLVER's gesvd takes no others. Square ones are transposed too,
  // which suits row-major outputs. That happens whatever the layout, so that the signs of the
  // vectors do not depend on it.
  const SvdOperands svd = given.Flipped(a.size(-2) <= a.size(-1));
  const Matrices dense = program.CheckFinite(program.Copy(program.Scratch(svd.a), svd.a));
  if (!MayBeGraded(a)) {
    SvdByLibrary(program, svd, dense, program.Norms(dense, kMatrix), routine);
    return program;
  }

  const Grading grading = MeasureGrading(program, dense, /*is_symmetric=*/false);
  // Jacobi's method is fastest if the columns are graded, as those of a data matrix are.
  const auto by_jacobi = [&] { SvdByJacobi(program, given.Flipped(a.size(-2) < a.size(-1))); };
  const auto in_float64 = [&] {
    SvdByLibrary(program, svd, Widened(program, dense), Widened(program, grading.largest), routine);
  };
  program.If(
      grading.is_graded,
      [&] {
        IsDouble(dense) ? by_jacobi()
                        : program.If(grading.is_strongly_graded, by_jacobi, in_float64);
      },
      [&] { SvdByLibrary(program, svd, dense, grading.largest, routine); });
  return program;
}

}  // namespace infini::ops::inline triops_abi::base
