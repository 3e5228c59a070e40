// The program of `Lstsq`.

#include <algorithm>
#include <cmath>

#include "core/runtime/fail.h"
#include "ops/linalg/linear_system.h"
#include "ops/linalg/programs.h"
#include "ops/linalg/scaling.h"

namespace infini::ops::inline triops_abi::base {
namespace {

using enum Routine;
using enum core::Fault::Kind;
using enum Program::Of;

// Undoes a broadcast: cuts the batch dimensions of `a` down to those of `like`.
Matrices Unbroadcast(Matrices a, const Tensor& like) {
  for (std::int64_t d = -3; d >= -static_cast<std::int64_t>(a.layout.ndim()); --d)
    a = a.Slice(d, 0, static_cast<std::int64_t>(std::min(a.layout.size(d), like.size(d))));
  return a;
}

// Computes the three columns that `IsNearlySingular` reads, for the R of a matrix whose columns
// have `norms`.
Matrices Probe(Program& program, const Matrices& r, const Matrices& norms) {
  const Matrices probes = program.Scratch(r, r.rows(), 3);
  const Matrices y = probes.Columns(1, 2);
  program.Add({.routine = kRandomProbe},
              {y, program.Copy(probes.Columns(0, 1), norms.Transposed())});
  program.Add({.routine = kTrsm, .is_upper = true, .is_transposed = true}, {r, y});
  program.Add({.routine = kTrsm, .is_upper = true}, {r, program.Copy(probes.Columns(2, 3), y)});
  return probes;
}

// A tall matrix is Q R, and x = R⁻¹ Qᵀ b. A wide one is Rᵀ Qᵀ, and x = Q R⁻ᵀ b.
//
// Without an `rcond`, each column is judged against its own norm, so the units of a feature do not
// matter. A matrix then counts as rank-deficient only if it is singular within the rounding error
// of one dot product. Its rank is found with a larger cutoff, the error of all k steps of QR.
void FitByQr(Program& program, const Matrices& factors, bool is_wide, const Matrices& x,
             const LstsqOptions& options) {
  const std::int64_t k = factors.columns();
  const Matrices tau = program.Scratch(factors, k, 1);
  const Matrices r = factors.Rows(0, k);
  Matrices norms = program.Norms(factors, kColumns, 2);
  if (options.has_rcond) norms = program.Norms(norms, kMatrix);
  program.Add({.routine = kGeqrf}, {factors, tau});
  const Matrices probes = Probe(program, r, norms);

  const double epsilon = EpsilonOf(factors.layout.dtype());
  const double of_sums =
      epsilon * std::max(8.0, std::sqrt(static_cast<double>(factors.rows())) / 2);
  Task check{.is_transposed = is_wide, .rcond = options.rcond, .cutoff = options.rcond};
  if (!options.has_rcond) {
    check.rcond = of_sums;
    check.cutoff = std::max(4 * of_sums, epsilon * static_cast<double>(k));
  }
  if (!is_wide) program.Add({.routine = kOrmqr, .is_transposed = true}, {factors, tau, x});
  if (options.needs_full_rank) {
    check.routine = kCheckRank;
    check.fault = kRankDeficient;
    program.Add(check, {r, probes});
  } else {
    check.routine = kSolveRankDeficient;
    program.Add(check, {r, probes, x, program.Scratch(r, k, RankDeficientScratchColumns(k))});
  }
  program.Add({.routine = kTrsm, .is_upper = true, .is_transposed = is_wide}, {r, x.Rows(0, k)});
  if (is_wide) program.Add({.routine = kOrmqr}, {factors, tau, x});
}

}  // namespace

Program LstsqProgram(const Tensor& a, const Tensor& b, const Tensor& solution,
                     const Tensor& residuals, const Tensor& rank, const Tensor& singular_values,
                     const LstsqOptions& options) {
  using Driver = linalg::Lstsq::Driver;
  const Driver driver = options.driver;
  Program program(linalg::Lstsq::kName);
  if (driver != Driver::kGels && !a.device().IsHost()) {
    core::Fail(program.op(),
               R"(driver reveals the rank, which only the CPU does; expected "gels" on {})",
               a.device().ToString());
  }
  const LinearSystem system(a, b, solution);
  const bool has_rhs = system.x.size(-1) > 0 && Matrices(2, system.x).count() > 0;
  // Without right-hand sides there is still a rank. LAPACK finds it only if it has a column to
  // solve for, so it gets one of zeros.
  const Matrices all(0, has_rhs ? system.a : a);
  if (all.count() == 0) return program;
  if (!has_rhs && a.numel() == 0) {
    if (rank.numel() > 0) program.Zero({4, AsColumns(AsColumns(rank))});
    return program;
  }
  const std::int64_t m = all.rows();
  const std::int64_t n = all.columns();
  const Matrices x =
      program.Scratch(all, std::max(m, n), has_rhs ? Matrices(1, system.b).columns() : 1);
  program.Zero(x.Rows(has_rhs ? m : 0, x.rows()));
  if (has_rhs) program.Copy(x.Rows(0, m), {1, system.b});

  const Matrices input = SingleIfBroadcast(all, x);
  // QR takes a wide matrix as its transpose.
  const Matrices source = input.Transposed(driver == Driver::kGels && m < n);
  const Matrices factors = program.CheckFinite(program.Copy(program.Scratch(source), source));
  const Scaling scaling = Scaling::ForSquares(program, factors, /*squares_twice=*/true);
  // Scaling each column would change the numerical rank, and which solution has the least norm.
  const bool is_unique = options.needs_full_rank && !options.has_rcond && m >= n;
  const ScaleFactors scale = scaling.Fit(factors, is_unique ? kColumns : kMatrix).Transposed();
  const ScaleFactors rhs = Scaling::ForElimination(program, x).FitKeepingSmallest(x, kColumns);
  if (driver == Driver::kGels) {
    FitByQr(program, factors, m < n, x, options);
  } else {
    const Matrices ranks = program.Scratch(input, 1, 1, DataType::kInt64);
    const Matrices values = program.Scratch(input, std::min(m, n), 1);
    const Routine routine =
        driver == Driver::kGelsy ? kGelsy : (driver == Driver::kGelsd ? kGelsd : kGelss);
    if (values.rows() == 0) program.Zero(ranks);
    program.Add({.routine = routine, .rcond = options.rcond, .fault = kNoConvergence},
                {factors, x, ranks, values});
    if (rank.numel() > 0) program.Copy({4, AsColumns(AsColumns(rank))}, Unbroadcast(ranks, a));
    if (singular_values.numel() > 0) {
      scale.Undo(values);
      program.Copy({5, AsColumns(singular_values)}, Unbroadcast(values, a));
    }
  }
  scale.ApplyAndUndo(x.Rows(0, n), rhs);

  if (has_rhs) program.Copy({2, system.x}, x.Rows(0, n));
  if (residuals.numel() > 0) {
    const Matrices result = Matrices(3, AsColumns(residuals)).Transposed();
    const Matrices sums = program.DenseOrScratch(result);
    rhs.Undo(x.Rows(n, m));
    program.Add({.routine = kSumSquares}, {x.Rows(n, m), sums});
    program.Copy(result, sums);
  }
  return program;
}

}  // namespace infini::ops::inline triops_abi::base
