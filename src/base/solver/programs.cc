// A row-major matrix is the column-major one of its transpose, and most routines have a form for
// that. Then the only copy is the one that keeps the input from being overwritten.

#include "base/solver/programs.h"

#include <algorithm>
#include <limits>

#include "base/cholesky.h"
#include "base/eig.h"
#include "base/linear_system.h"
#include "base/qr.h"
#include "base/solve.h"
#include "core/fail.h"

namespace infini::ops::inline triops_abi::base {
namespace {

using enum Routine;
using enum core::Fault::Kind;

// The matrices of `a` that a batch of the shape of `like` begins with.
Matrices Shrunk(Matrices a, const Tensor& like) {
  for (std::int64_t d = -3; d >= -static_cast<std::int64_t>(a.layout.ndim()); --d)
    a = a.Slice(d, 0, static_cast<std::int64_t>(std::min(a.layout.size(d), like.size(d))));
  return a;
}

// If the whole batch has the same `a`, that one: it is factored once, for all sides of `x`.
Matrices Shared(const Matrices& a, const Matrices& x) {
  if (x.count() * x.columns() > std::numeric_limits<int>::max()) return a;
  Matrices one = a;
  for (std::int64_t d = 0; d + 2 < static_cast<std::int64_t>(a.layout.ndim()); ++d) {
    if (a.layout.size(d) > 1 && a.layout.stride(d) != 0) return a;
    one = one.Slice(d, 0, 1);
  }
  return one;
}

// A triangular matrix as a library can read it, and the options that make it the one that was
// given.
struct Triangle {
  Triangle(Program& program, const Matrices& a, bool upper)
      : is_transposed(!a.IsStack() && a.Transposed().IsStack()),
        is_upper(upper != is_transposed),
        stack(a.IsStack() || is_transposed ? a.Transposed(is_transposed)
                                           : program.Copy(program.Scratch(a), a)) {}

  // Solves with it, or with its transpose. With `by_rows`, `x` holds the transposes of the sides.
  void Solve(Program& program, const Matrices& x, bool by_rows, bool transposed,
             bool unit = false) const {
    program.Add({.routine = kTrsm,
                 .is_upper = is_upper,
                 .is_transposed = (is_transposed != transposed) != by_rows,
                 .is_on_right = by_rows,
                 .has_unit_diagonal = unit},
                {stack, x});
  }

  bool is_transposed;
  bool is_upper;
  Matrices stack;
};

// Solves with the triangle once for each of `transposes`.
Program Substitute(const char* op, const LinearSystem& system, bool upper, bool unit,
                   std::initializer_list<bool> transposes) {
  Program program(op);
  if (system.x.numel() == 0) return program;
  const Matrices out(2, system.x);
  const Triangle triangle(program, Shared({0, system.a}, out), upper);
  const bool by_rows = out.IsByRows() && triangle.stack.count() == out.count();
  const Matrices x = program.Room(out.Transposed(by_rows));
  program.Copy(x.Transposed(by_rows), {1, system.b});
  for (const bool transposed : transposes) triangle.Solve(program, x, by_rows, transposed, unit);
  program.Copy(out, x.Transposed(by_rows));
  return program;
}

// Overwrites `x` with the solutions.
void Eliminate(Program& program, const Matrices& a, const Matrices& x, bool transposed) {
  const Matrices factors = program.Copy(program.Scratch(a), a);
  const Matrices pivots = program.Scratch(a, a.rows(), 1, DataType::kInt32);
  program.Add({.routine = kGetrf, .fault = kSingular}, {factors, pivots});
  program.Add({.routine = kGetrs, .is_transposed = transposed}, {factors, pivots, x});
}

Matrices Screened(Program& program, const Matrices& a) {
  program.Add({.routine = kScreen, .fault = kNoConvergence}, {a});
  return a;
}

// A tall `a` is Q R, and x = R⁻¹ Qᵀ b. A wide one is Rᵀ Qᵀ, and x = Q R⁻ᵀ b.
void FitByQr(Program& program, const Matrices& a, const Matrices& x) {
  const bool is_wide = a.rows() < a.columns();
  const Matrices tall = a.Transposed(is_wide);
  const Matrices factors = Screened(program, program.Copy(program.Scratch(tall), tall));
  const Matrices tau = program.Scratch(a, tall.columns(), 1);
  const Matrices r = factors.Rows(0, tall.columns());
  program.Add({.routine = kGeqrf}, {factors, tau});
  program.Add({.routine = kCheckDiagonal, .fault = kRankDeficient}, {r});
  if (!is_wide) program.Add({.routine = kOrmqr, .is_transposed = true}, {factors, tau, x});
  program.Add({.routine = kTrsm, .is_upper = true, .is_transposed = is_wide},
              {r, x.Rows(0, tall.columns())});
  if (is_wide) program.Add({.routine = kOrmqr}, {factors, tau, x});
}

}  // namespace

Program SolveProgram(const Tensor& a, const Tensor& b, const Tensor& out, bool left) {
  Program program(linalg::Solve::kName);
  if (out.numel() == 0) return program;
  const LinearSystem system(a, b, out, left);
  const Matrices x = program.Copy(program.Room({2, system.x}), {1, system.b});
  Eliminate(program, Shared({0, system.a}, x), x, false);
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
  const Matrices x = program.Room(result);
  program.Add({.routine = kIdentity}, {x});
  Eliminate(program, {0, a}, x, by_rows);
  program.Copy(result, x);
  return program;
}

Program CholeskyProgram(const Tensor& a, const Tensor& out, bool upper) {
  Program program(linalg::Cholesky::kName);
  // A GPU's library factors the lower triangle faster, by more than two transposes cost.
  const bool flips = out.device().IsHost() ? Matrices(1, out).IsByRows() : upper;
  const Matrices result = Matrices(1, out).Transposed(flips);
  const Matrices factor = program.Copy(program.Room(result), Matrices(0, a).Transposed(flips));
  // LAPACK leaves the other triangle alone, and its threads would be in the way of ours afterwards.
  const auto clear = [&] {
    program.Add({.routine = kClear, .is_upper = upper != flips}, {factor});
  };
  if (out.device().IsHost()) clear();
  program.Add({.routine = kPotrf, .is_upper = upper != flips, .fault = kNotPositiveDefinite},
              {factor});
  if (!out.device().IsHost()) clear();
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
  const Matrices x = program.Room(result);
  const Triangle triangle(program, {0, factor}, upper);
  program.Add({.routine = kCheckDiagonal, .fault = kSingular}, {triangle.stack});
  if (out.device().IsHost()) {
    program.Add({.routine = kPotri, .is_upper = triangle.is_upper},
                {program.Copy(x, triangle.stack)});
  } else {
    program.Add({.routine = kIdentity}, {x});
    for (const bool transposed : {upper, !upper}) triangle.Solve(program, x, false, transposed);
  }
  program.Add({.routine = kMirror, .is_upper = triangle.is_upper}, {x});
  program.Copy(result, x);
  return program;
}

Program QrProgram(const Tensor& a, const Tensor& r, const Tensor& q) {
  Program program(linalg::Qr::kName);
  const Matrices input(0, a);
  const bool has_q = q.ndim() > 1;
  const std::int64_t width = has_q ? Matrices(2, q).columns() : 0;
  // Q takes the place of the reflectors.
  const Matrices room =
      has_q && width >= input.columns() ? program.Room({2, q}) : program.Scratch(input);
  const Matrices factors = program.Copy(room.Columns(0, input.columns()), input);
  const Matrices tau = program.Scratch(input, std::min(input.rows(), input.columns()), 1);
  program.Add({.routine = kGeqrf}, {factors, tau});

  const bool by_rows = Matrices(1, r).IsByRows();
  const Matrices result = Matrices(1, r).Transposed(by_rows);
  const Matrices triangle = program.Copy(
      program.Room(result), factors.Rows(0, Matrices(1, r).rows()).Transposed(by_rows));
  program.Add({.routine = kClear, .is_upper = !by_rows}, {triangle});
  program.Copy(result, triangle);

  if (has_q) {
    program.Add({.routine = tau.rows() > 0 ? kOrgqr : kIdentity}, {room.Columns(0, width), tau});
    program.Copy({2, q}, room.Columns(0, width));
  }
  return program;
}

Program GeqrfProgram(const Tensor& a, const Tensor& factors, const Tensor& tau) {
  Program program(Geqrf::kName);
  const Matrices room = program.Copy(program.Room({1, factors}), {0, a});
  const Matrices scales = program.Room({2, AsColumns(tau)});
  program.Add({.routine = kGeqrf}, {room, scales});
  program.Copy({1, factors}, room);
  program.Copy({2, AsColumns(tau)}, scales);
  return program;
}

Program LstsqProgram(const Tensor& a, const Tensor& b, const Tensor& solution,
                     const Tensor& residuals, const Tensor& rank, const Tensor& singular_values,
                     linalg::Lstsq::Driver driver, double rcond) {
  using Driver = linalg::Lstsq::Driver;
  Program program(linalg::Lstsq::kName);
  if (driver != Driver::kGels && !a.device().IsHost()) {
    core::Fail(program.op(),
               R"(driver reveals the rank, which only the CPU does; expected "gels" on {})",
               a.device().ToString());
  }
  const LinearSystem system(a, b, solution);
  const bool has_sides = system.x.size(-1) > 0 && Matrices(2, system.x).count() > 0;
  // Without sides there is still a rank, which LAPACK finds only if it has a column to solve for.
  const Matrices all(0, has_sides ? system.a : a);
  if (all.count() == 0) return program;
  if (!has_sides && a.numel() == 0) {
    if (rank.numel() > 0) program.Zero({4, AsColumns(AsColumns(rank))});
    return program;
  }
  const std::int64_t m = all.rows();
  const std::int64_t n = all.columns();
  const Matrices x =
      program.Scratch(all, std::max(m, n), has_sides ? Matrices(1, system.b).columns() : 1);
  program.Zero(x.Rows(has_sides ? m : 0, x.rows()));
  if (has_sides) program.Copy(x.Rows(0, m), {1, system.b});

  const Matrices input = Shared(all, x);
  if (driver == Driver::kGels) {
    FitByQr(program, input, x);
  } else {
    const Matrices factors = Screened(program, program.Copy(program.Scratch(input), input));
    const Matrices ranks = program.Scratch(input, 1, 1, DataType::kInt64);
    const Matrices values = program.Scratch(input, std::min(m, n), 1);
    const Routine routine =
        driver == Driver::kGelsy ? kGelsy : (driver == Driver::kGelsd ? kGelsd : kGelss);
    if (values.rows() == 0) program.Zero(ranks);
    program.Add({.routine = routine, .rcond = rcond, .fault = kNoConvergence},
                {factors, x, ranks, values});
    if (rank.numel() > 0) program.Copy({4, AsColumns(AsColumns(rank))}, Shrunk(ranks, a));
    if (singular_values.numel() > 0)
      program.Copy({5, AsColumns(singular_values)}, Shrunk(values, a));
  }

  if (has_sides) program.Copy({2, system.x}, x.Rows(0, n));
  if (residuals.numel() > 0) {
    const Matrices result = Matrices(3, AsColumns(residuals)).Transposed();
    const Matrices sums = program.Room(result);
    program.Add({.routine = kSumSquares}, {x.Rows(n, m), sums});
    program.Copy(result, sums);
  }
  return program;
}

Program EighProgram(const Tensor& a, const Tensor& values, const Tensor& vectors, bool upper) {
  Program program(linalg::Eigh::kName);
  const Matrices room = program.Copy(program.Room({2, vectors}), Matrices(0, a).Transposed(upper));
  const Matrices found = program.Room({1, AsColumns(values)});
  program.Add({.routine = kClear}, {room});
  program.Add({.routine = kSyevd, .fault = kNoConvergence}, {Screened(program, room), found});
  program.Copy({1, AsColumns(values)}, found);
  program.Copy({2, vectors}, room);
  return program;
}

Program EigProgram(const Tensor& a, const Tensor& values, const Tensor& vectors) {
  Program program(linalg::Eig::kName);
  const Matrices input(0, a);
  const Matrices room = Screened(program, program.Copy(program.Scratch(input), input));
  const Matrices found = program.Scratch(input, input.rows(), 2);
  const Matrices real = program.Scratch(input);
  const Matrices imaginary = program.Scratch(input);
  program.Add({.routine = kGeev, .fault = kNoConvergence}, {room, found, real, imaginary});
  program.Copy({1, values}, found);
  const Matrices first(2, vectors.Select(-1, 0));
  Matrices second = first;
  second.home = Matrices(2, vectors).Columns(1, 2).home;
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
  const Matrices room = Screened(program, program.Copy(program.Scratch(input), input));
  const Matrices values = program.Room({2, AsColumns(s)});
  const Matrices lefts = program.Room(left);
  const Matrices rights = program.Room(right);
  if (input.columns() == 0) program.Add({.routine = kIdentity}, {lefts});
  program.Add({.routine = routine, .fault = kNoConvergence}, {room, values, lefts, rights});
  program.Copy({2, AsColumns(s)}, values);
  program.Copy(left, lefts);
  program.Copy(right, rights);
  return program;
}

}  // namespace infini::ops::inline triops_abi::base
