// The programs of `Eigh`, `Eig` and `Svd`.

#include "base/eig.h"
#include "base/svd.h"
#include "ops/linalg/linear_system.h"
#include "ops/linalg/programs.h"
#include "ops/linalg/scaling.h"

namespace infini::ops::inline triops_abi::base {
namespace {

using enum Routine;
using enum core::Fault::Kind;
using enum Program::Of;

}  // namespace

Program EighProgram(const Tensor& a, const Tensor& values, const Tensor& vectors, bool upper) {
  Program program(linalg::Eigh::kName);
  const Matrices dense =
      program.Copy(program.DenseOrScratch({2, vectors}), Matrices(0, a).Transposed(upper));
  const Matrices found = program.DenseOrScratch({1, AsColumns(values)});
  program.Add({.routine = kKeepTriangle}, {dense});
  const Scaling scaling = Scaling::ForSquares(program, dense, /*squares_twice=*/true);
  const ScaleFactors scale = scaling.Fit(program.CheckFinite(dense), kMatrix);
  // A GPU keeps a copy, in case it must redo the matrix by Jacobi's method.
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
  // A wide matrix is factored as Aᵀ = V S Uᵀ: tall ones are faster, and cuSOLVER's gesvd takes no
  // others. Square ones are transposed too, which suits row-major outputs. That happens whatever
  // the layout, so that the signs of the vectors do not depend on it.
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
  if (routine != kGesvd && input.columns() > 0) {
    const Matrices is_graded = values.Rows(0, 1);
    const Matrices columns = program.Norms(dense, kColumns);
    const Matrices largest = program.Norms(columns, kMatrix);
    program.Zero(is_graded);
    program.Add({.routine = kFlagGraded}, {columns, largest, is_graded});
    program.Add({.routine = kFlagGraded}, {program.Norms(dense, kRows), largest, is_graded});
  }
  program.Add({.routine = routine, .fault = kNoConvergence}, {dense, values, lefts, rights});
  scale.Undo(values);
  program.Copy({2, AsColumns(s)}, values);
  program.Copy(left, lefts);
  program.Copy(right, rights);
  return program;
}

}  // namespace infini::ops::inline triops_abi::base
