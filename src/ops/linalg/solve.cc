// A row-major matrix is the column-major one of its transpose, and most routines have a form for
// that. Then the only copy is the one that keeps the input from being overwritten.

#include "ops/linalg/programs.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/cholesky.h"
#include "base/eig.h"
#include "base/qr.h"
#include "base/solve.h"
#include "ops/linalg/linear_system.h"
#include "ops/linalg/scaling.h"

namespace infini::ops::inline triops_abi::base {
namespace {

using enum Routine;
using enum core::Fault::Kind;
using enum Program::Of;

// A triangular matrix as a library can read it, and the options that make it the one that was
// given.
struct Triangle {
  Triangle(Program& program, const Matrices& a, bool upper)
      : is_transposed(!a.IsStridedBatch() && a.Transposed().IsStridedBatch()),
        is_upper(upper != is_transposed),
        batch(a.IsStridedBatch() || is_transposed ? a.Transposed(is_transposed)
                                                  : program.Copy(program.Scratch(a), a)) {}

  // Solves with it, or with its transpose. With `by_rows`, `x` holds the transposes of the sides.
  // `sides` may say where another copy of those lies.
  void Solve(Program& program, const Matrices& x, bool by_rows, bool transposed, bool unit = false,
             std::optional<Matrices> rhs = std::nullopt) const {
    const bool is_usable =
        rhs && rhs->IsStridedBatch() && (batch.count() == x.count() || rhs->IsDense());
    if (!is_usable) rhs = program.Copy(program.Scratch(x), x);
    Task task{.routine = kTrsm,
              .is_upper = is_upper,
              .is_transposed = (is_transposed != transposed) != by_rows,
              .is_on_right = by_rows,
              .has_unit_diagonal = unit};
    program.Add(task, {batch, x});
    task.routine = kTrsmFallback;
    program.Add(task, {batch, x, *rhs});
  }

  bool is_transposed;
  bool is_upper;
  Matrices batch;
};

// Solves with the triangle once for each of `transposes`.
Program Substitute(const char* op, const LinearSystem& system, bool upper, bool unit,
                   std::initializer_list<bool> transposes) {
  Program program(op);
  if (system.x.numel() == 0) return program;
  const Matrices out(2, system.x);
  const Triangle triangle(program, SingleIfBroadcast({0, system.a}, out), upper);
  const bool by_rows = out.IsByRows() && triangle.batch.count() == out.count();
  const Matrices x = program.DenseOrScratch(out.Transposed(by_rows));
  program.Copy(x.Transposed(by_rows), {1, system.b});
  std::optional rhs = Matrices(1, system.b).Transposed(by_rows);
  for (const bool transposed : transposes)
    triangle.Solve(program, x, by_rows, transposed, unit, std::exchange(rhs, std::nullopt));
  program.Copy(out, x.Transposed(by_rows));
  return program;
}

// Overwrites `x` with the solutions. It factors R A C, for diagonal scales R and C.
void SolveByLu(Program& program, const Matrices& a, const Matrices& x, bool transposed) {
  const Matrices factors = program.Copy(program.Scratch(a), a);
  const Matrices pivots = program.Scratch(a, a.rows(), 1, DataType::kInt32);
  const ScaleFactors rows = Scaling::ForEquations(program).FitKeepingSmallest(factors, kRows);
  const ScaleFactors columns = Scaling::ForUnknowns(program).Fit(factors, kColumns).Transposed();
  program.Add({.routine = kGetrf, .fault = kSingular}, {factors, pivots});
  (transposed ? columns : rows).Apply(x);
  const ScaleFactors rhs = Scaling::ForElimination(program, a).FitKeepingSmallest(x, kColumns);
  program.Add({.routine = kGetrs, .is_transposed = transposed}, {factors, pivots, x});
  (transposed ? rows : columns).ApplyAndUndo(x, rhs);
}

// The scale of a column goes to R, and leaves the reflectors as they are.
void FactorQr(Program& program, const Matrices& a, const Matrices& tau) {
  const ScaleFactors columns = Scaling::ForSquares(program, a).Fit(a, kColumns);
  program.Add({.routine = kGeqrf}, {a, tau});
  columns.Undo(a, {.routine = kScale, .is_upper = true});
}

}  // namespace

Program SolveProgram(const Tensor& a, const Tensor& b, const Tensor& out, bool left) {
  Program program(linalg::Solve::kName);
  if (out.numel() == 0) return program;
  const LinearSystem system(a, b, out, left);
  const Matrices x = program.Copy(program.DenseOrScratch({2, system.x}), {1, system.b});
  SolveByLu(program, SingleIfBroadcast({0, system.a}, x), x, false);
  program.Copy({2, system.x}, x);
  return program;
}

Program SolveTriangularProgram(const Tensor& a, const Tensor& b, const Tensor& out, bool upper,
                               bool left, bool unitriangular) {
  return Substitute(linalg::SolveTriangular::kName, {a, b, out, left}, upper == left, unitriangular,
                    {false});
}

Program InvProgram(const Tensor& a, const Tensor& out) {
  Program program(linalg::Inv::kName);
  const bool by_rows = Matrices(1, out).IsByRows();
  const Matrices result = Matrices(1, out).Transposed(by_rows);
  const Matrices x = program.DenseOrScratch(result);
  program.Add({.routine = kIdentity}, {x});
  SolveByLu(program, {0, a}, x, by_rows);
  program.Copy(result, x);
  return program;
}

Program CholeskyProgram(const Tensor& a, const Tensor& out, bool upper) {
  Program program(linalg::Cholesky::kName);
  // A GPU's library factors the lower triangle faster, by more than two transposes cost.
  const bool flips = out.device().IsHost() ? Matrices(1, out).IsByRows() : upper;
  const Matrices result = Matrices(1, out).Transposed(flips);
  const Matrices factor =
      program.Copy(program.DenseOrScratch(result), Matrices(0, a).Transposed(flips));
  // LAPACK leaves the other triangle alone, and its threads would be in the way of ours afterwards.
  const auto clear = [&] {
    program.Add({.routine = kKeepTriangle, .is_upper = upper != flips}, {factor});
  };
  if (out.device().IsHost()) clear();
  const ScaleFactors scale =
      Scaling::OnlyUp(program).For(program.Norms(factor.Diagonal(), kMatrix));
  scale.Apply(factor);
  program.Add({.routine = kPotrf, .is_upper = upper != flips, .fault = kNotPositiveDefinite},
              {factor});
  if (!out.device().IsHost()) clear();
  scale.Undo(factor, {.routine = kScale, .takes_root = true});
  program.Copy(result, factor);
  return program;
}

Program CholeskySolveProgram(const Tensor& factor, const Tensor& b, const Tensor& out, bool upper) {
  return Substitute(CholeskySolve::kName, {factor, b, out}, upper, false, {upper, !upper});
}

Program CholeskyInverseProgram(const Tensor& factor, const Tensor& out, bool upper) {
  Program program(CholeskyInverse::kName);
  // The inverse is symmetric, so either way of storing it will do.
  const Matrices result = Matrices(1, out).Transposed(Matrices(1, out).IsByRows());
  const Matrices x = program.DenseOrScratch(result);
  const Triangle triangle(program, {0, factor}, upper);
  program.Add({.routine = kCheckDiagonal, .fault = kSingular}, {triangle.batch});
  if (out.device().IsHost()) {
    program.Add({.routine = kPotri, .is_upper = triangle.is_upper},
                {program.Copy(x, triangle.batch)});
  } else {
    program.Add({.routine = kIdentity}, {x});
    for (const bool transposed : {upper, !upper}) triangle.Solve(program, x, false, transposed);
  }
  program.Add({.routine = kSymmetrize, .is_upper = triangle.is_upper}, {x});
  program.Copy(result, x);
  return program;
}

Program QrProgram(const Tensor& a, const Tensor& r, const Tensor& q) {
  Program program(linalg::Qr::kName);
  const Matrices input(0, a);
  const bool has_q = q.ndim() > 1;
  const std::int64_t width = has_q ? Matrices(2, q).columns() : 0;
  // Q takes the place of the reflectors.
  const Matrices dense =
      has_q && width >= input.columns() ? program.DenseOrScratch({2, q}) : program.Scratch(input);
  const Matrices factors = program.Copy(dense.Columns(0, input.columns()), input);
  const Matrices tau = program.Scratch(input, std::min(input.rows(), input.columns()), 1);
  FactorQr(program, factors, tau);

  const bool by_rows = Matrices(1, r).IsByRows();
  const Matrices result = Matrices(1, r).Transposed(by_rows);
  const Matrices triangle = program.Copy(
      program.DenseOrScratch(result), factors.Rows(0, Matrices(1, r).rows()).Transposed(by_rows));
  program.Add({.routine = kKeepTriangle, .is_upper = !by_rows}, {triangle});
  program.Copy(result, triangle);

  if (has_q) {
    program.Add({.routine = tau.rows() > 0 ? kOrgqr : kIdentity}, {dense.Columns(0, width), tau});
    program.Copy({2, q}, dense.Columns(0, width));
  }
  return program;
}

Program GeqrfProgram(const Tensor& a, const Tensor& factors, const Tensor& tau) {
  Program program(Geqrf::kName);
  const Matrices dense = program.Copy(program.DenseOrScratch({1, factors}), {0, a});
  const Matrices scales = program.DenseOrScratch({2, AsColumns(tau)});
  FactorQr(program, dense, scales);
  program.Copy({1, factors}, dense);
  program.Copy({2, AsColumns(tau)}, scales);
  return program;
}

Program EighProgram(const Tensor& a, const Tensor& values, const Tensor& vectors, bool upper) {
  Program program(linalg::Eigh::kName);
  const Matrices dense =
      program.Copy(program.DenseOrScratch({2, vectors}), Matrices(0, a).Transposed(upper));
  const Matrices found = program.DenseOrScratch({1, AsColumns(values)});
  program.Add({.routine = kKeepTriangle}, {dense});
  const Scaling scaling = Scaling::ForSquares(program, dense, /*squares_twice=*/true);
  const ScaleFactors scale = scaling.Fit(program.CheckFinite(dense), kMatrix);
  const Matrices spare =
      a.device().IsHost() ? dense.None() : program.Copy(program.Scratch(dense), dense);
  program.Add({.routine = kSyevd, .fault = kNoConvergence}, {dense, found, spare});
  scale.Undo(found);
  program.Copy({1, AsColumns(values)}, found);
  program.Copy({2, vectors}, dense);
  return program;
}

Program EigProgram(const Tensor& a, const Tensor& values, const Tensor& vectors) {
  Program program(linalg::Eig::kName);
  const Matrices input(0, a);
  const Matrices dense = program.CheckFinite(program.Copy(program.Scratch(input), input));
  const Matrices found = program.Scratch(input, input.rows(), 2);
  const Matrices real = program.Scratch(input);
  const Matrices imaginary = program.Scratch(input);
  const Matrices exponents = program.Scratch(input, input.rows(), 1);
  const ScaleFactors scale = Scaling::ForSquares(program, dense).For(program.Norms(dense, kMatrix));
  if (input.rows() > 0) program.Add({.routine = kBalance}, {scale.magnitudes, dense, exponents});
  scale.Apply(dense);
  program.Add({.routine = kGeev, .fault = kNoConvergence}, {dense, found, real, imaginary});
  program.Add({.routine = kUnbalance}, {exponents.Transposed(), real, imaginary, exponents});
  scale.Undo(found);
  program.Copy({1, values}, found);
  const Matrices first(2, vectors.Select(-1, 0));
  Matrices second = first;
  second.address = Matrices(2, vectors).Columns(1, 2).address;
  program.Copy(first, real);
  program.Copy(second, imaginary);
  return program;
}

Program SvdProgram(const Tensor& a, const Tensor& u, const Tensor& s, const Tensor& vh,
                   Routine routine) {
  Program program(linalg::Svd::kName);
  // Aᵀ = V S Uᵀ. Tall matrices are the faster ones, and the only ones that cuSOLVER's gesvd takes.
  // Square ones flip to suit row-major factors; any others do too, or their signs would differ.
  const bool flips = a.size(-2) <= a.size(-1);
  const Matrices input = Matrices(0, a).Transposed(flips);
  const Matrices left = flips ? Matrices(3, vh).Transposed() : Matrices(1, u);
  const Matrices right =
      (flips ? Matrices(1, u).Transposed() : Matrices(3, vh)).Transposed(routine == kGesvdj);
  const Matrices dense = program.CheckFinite(program.Copy(program.Scratch(input), input));
  const Matrices values = program.DenseOrScratch({2, AsColumns(s)});
  const Matrices lefts = program.DenseOrScratch(left);
  const Matrices rights = program.DenseOrScratch(right);
  if (input.columns() == 0) program.Add({.routine = kIdentity}, {lefts});
  const Scaling scaling = Scaling::ForSquares(program, dense, /*squares_twice=*/true);
  const ScaleFactors scale = scaling.Fit(dense, kMatrix);
  program.Add({.routine = routine, .fault = kNoConvergence}, {dense, values, lefts, rights});
  scale.Undo(values);
  program.Copy({2, AsColumns(s)}, values);
  program.Copy(left, lefts);
  program.Copy(right, rights);
  return program;
}

}  // namespace infini::ops::inline triops_abi::base
