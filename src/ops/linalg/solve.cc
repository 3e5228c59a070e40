// The programs of `Solve`, `SolveTriangular`, `Inv` and the Cholesky family.

#include <optional>
#include <utility>

#include "base/cholesky.h"
#include "base/solve.h"
#include "ops/linalg/linear_system.h"
#include "ops/linalg/programs.h"
#include "ops/linalg/scaling.h"

namespace infini::ops::inline triops_abi::base {
namespace {

using enum Routine;
using enum core::Fault::Kind;
using enum Program::Of;

// A triangular matrix in a layout that a library can read, which may be its transpose or a copy.
struct Triangle {
  Triangle(Program& program, const Matrices& a, bool upper)
      : is_transposed(!a.IsStridedBatch() && a.Transposed().IsStridedBatch()),
        is_upper(upper != is_transposed),
        batch(a.IsStridedBatch() || is_transposed ? a.Transposed(is_transposed)
                                                  : program.Copy(program.Scratch(a), a)) {}

  // Solves in place with the triangle or its transpose. With `by_rows`, `x` holds the transposed
  // right-hand sides. `kTrsmFallback` needs the original right-hand sides. They are copied, unless
  // `rhs` has them in a usable layout.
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

// Overwrites `x` with the solutions. It factors the equilibrated matrix R A C, for diagonal R and
// C.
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
  // LAPACK leaves the other triangle alone, so the host clears it first: afterwards, OpenBLAS's
  // threads would still be spinning on the cores that ours need.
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

}  // namespace infini::ops::inline triops_abi::base
