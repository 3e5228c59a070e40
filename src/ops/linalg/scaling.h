#pragma once

// Libraries overflow or underflow on matrices near the ends of the exponent range. So a program
// takes its operands into a window by powers of two, which is exact, and takes its results back.
// Ordinary matrices are inside already, and are only measured.

#include <type_traits>

#include "ops/linalg/program.h"

namespace infini::ops::inline triops_abi::base {

// The powers of two that take `magnitudes` into `window`: one for each row, column or matrix.
struct ScaleFactors {
  ScaleFactors Transposed() const { return {program, magnitudes.Transposed(), range}; }

  void Apply(const Matrices& a) const { ApplyAndUndo(a, None()); }
  // `task` is a `kScale`, which may have options.
  void Undo(const Matrices& a, Task task = {.routine = Routine::kScale}) const {
    None().ApplyAndUndo(a, *this, task);
  }
  // Multiplies `a` by these and divides it by `undone` in one step, so nothing overflows in
  // between.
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

// The window that a routine needs its operands in.
class Scaling {
 public:
  // For routines that square their elements. LAPACK scales those by itself, and needs only the room
  // of `ForElimination`. On a GPU, the iterations square those squares again.
  static Scaling ForSquares(Program& program, const Matrices& like, bool squares_twice = false) {
    const int reach = IsFloat(like) ? 16 : 128;
    if (like.layout.device().IsHost())
      return {program, {-reach, ForElimination(program, like).range_.high}};
    return {program, {-reach, squares_twice ? reach : 3 * reach}};
  }
  // The top leaves room for any condition number that leaves a digit, and no ratio within the
  // window underflows.
  static Scaling ForElimination(Program& program, const Matrices& like) {
    return {program, IsFloat(like) ? Task::ExponentRange{-24, 100} : Task::ExponentRange{-52, 968}};
  }
  // For the rows of a system, whose products with unknowns of any size must not overflow.
  static Scaling ForEquations(Program& program) { return {program, {-16, 16}}; }
  // For the columns of those rows. They go nearly to 1, so that their products with unknowns at the
  // bottom of the range do not underflow.
  static Scaling ForUnknowns(Program& program) { return {program, {-4, 1 << 11}}; }
  // For what cannot overflow, such as the matrix in Cholesky's method.
  static Scaling OnlyUp(Program& program) { return {program, {-24, 1 << 11}}; }

  // Scales these parts of `a` into the window, and returns their factors.
  ScaleFactors Fit(const Matrices& a, Program::Of parts) const {
    const ScaleFactors factors = For(program_.Norms(a, parts));
    factors.Apply(a);
    return factors;
  }

  // The same for rows or columns, but a huge one stops where its smallest element would be lost.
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
