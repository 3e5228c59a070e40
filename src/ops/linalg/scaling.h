#pragma once

// Libraries overflow or underflow on matrices near the ends of the exponent range. So a program
// scales its operands into a safe range by powers of two, which is exact, and unscales its results.
// Ordinary matrices are in range already, and only their norms are computed.

#include <type_traits>

#include "ops/linalg/program.h"

namespace infini::ops::inline triops_abi::base {

// The powers of two that scale `magnitudes` into `range`: one for each row, column or matrix.
struct ScaleFactors {
  ScaleFactors Transposed() const { return {program, magnitudes.Transposed(), range}; }

  void Apply(const Matrices& a) const { ApplyAndUndo(a, None()); }
  // `task` is a `kScale`, which may have options.
  void Undo(const Matrices& a, Task task = {.routine = Routine::kScale}) const {
    None().ApplyAndUndo(a, *this, task);
  }
  // Multiplies `a` by these and divides it by `undone` in one step, so no intermediate overflows.
  void ApplyAndUndo(const Matrices& a, const ScaleFactors& undone,
                    Task task = {.routine = Routine::kScale}) const {
    task.range = range;
    task.undone_range = undone.range;
    program.Add(task, {a, magnitudes, undone.magnitudes});
  }

  ScaleFactors None() const { return {program, magnitudes.None(), range}; }

  Program& program;
  Matrices magnitudes;
  Task::ExponentRange range;
};

// The range of exponents that a routine needs its operands in.
class Scaling {
 public:
  // For routines that square their elements. LAPACK scales those itself, and needs only the upper
  // limit of `ForElimination`. The iterative routines of a GPU square those squares again.
  static Scaling ForSquares(Program& program, const Matrices& like, bool squares_twice = false) {
    const int reach = IsFloat(like) ? 16 : 128;
    if (like.layout.device().IsHost())
      return {program, {-reach, ForElimination(program, like).range_.high}};
    return {program, {-reach, squares_twice ? reach : 3 * reach}};
  }
  // The upper limit leaves room for growth by a condition number of 1 / epsilon, and no ratio of
  // two numbers in this range underflows.
  static Scaling ForElimination(Program& program, const Matrices& like) {
    return {program, IsFloat(like) ? Task::ExponentRange{-24, 100} : Task::ExponentRange{-52, 968}};
  }
  // For the rows of a system, whose products with unknowns of any size must not overflow.
  static Scaling ForEquations(Program& program) { return {program, {-16, 16}}; }
  // For the columns of a system. They are scaled up nearly to 1, so that their products with tiny
  // unknowns do not underflow. 2^11 exceeds every exponent, so nothing is scaled down.
  static Scaling ForUnknowns(Program& program) { return {program, {-4, 1 << 11}}; }
  // For our float64 routines that square nothing. It lifts small elements clear of the subnormals.
  // If it must scale down to make room for a sum, they lose at most 4 bits.
  static Scaling ForWholeRange(Program& program) { return {program, {400, 1018}}; }
  // For an operand that cannot cause an overflow, and so is only scaled up, such as the matrix in
  // Cholesky's method.
  static Scaling OnlyUp(Program& program) { return {program, {-24, 1 << 11}}; }

  // Scales the rows, the columns or the whole of `a` into the range, and returns the factors.
  ScaleFactors Fit(const Matrices& a, Program::Of parts) const {
    const ScaleFactors factors = For(program_.Norms(a, parts));
    factors.Apply(a);
    return factors;
  }

  // The same for rows or columns, but none is scaled down so far that its smallest element is lost.
  ScaleFactors FitKeepingSmallest(const Matrices& a, Program::Of parts) const {
    const ScaleFactors factors = For(program_.Norms(a, parts));
    program_.Add({.routine = Routine::kLimitScale,
                  .is_transposed = parts == Program::Of::kColumns,
                  .range = range_},
                 {factors.magnitudes, a});
    factors.Apply(a);
    return factors;
  }

  ScaleFactors For(const Matrices& magnitudes) const { return {program_, magnitudes, range_}; }

 private:
  static bool IsFloat(const Matrices& like) {
    return VisitReal(like.layout.dtype(), []<class T>(T) { return std::is_same_v<T, float>; });
  }

  Scaling(Program& program, Task::ExponentRange range) : program_(program), range_(range) {}

  Program& program_;
  Task::ExponentRange range_;
};

}  // namespace infini::ops::inline triops_abi::base
