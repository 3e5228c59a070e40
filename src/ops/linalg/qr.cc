// The programs of `Qr` and `Geqrf`.

#include <algorithm>

#include "base/qr.h"
#include "ops/linalg/linear_system.h"
#include "ops/linalg/programs.h"
#include "ops/linalg/scaling.h"

namespace infini::ops::inline triops_abi::base {
namespace {

using enum Routine;
using enum Program::Of;

// Scaling a column scales that column of R, and leaves the reflectors as they are.
void FactorQr(Program& program, const Matrices& a, const Matrices& tau) {
  const ScaleFactors columns = Scaling::ForSquares(program, a).Fit(a, kColumns);
  program.Add({.routine = kGeqrf}, {a, tau});
  columns.Undo(a, {.routine = kScale, .is_upper = true});
}

}  // namespace

Program QrProgram(const Tensor& a, const Tensor& r, const Tensor& q) {
  Program program(linalg::Qr::kName);
  const Matrices input(0, a);
  const bool has_q = q.ndim() > 1;
  const std::int64_t width = has_q ? Matrices(2, q).columns() : 0;
  // orgqr overwrites the reflectors with Q, so they are computed in Q's memory if they fit.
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

}  // namespace infini::ops::inline triops_abi::base
