#pragma once

// Libraries overflow or underflow on matrices near the ends of the exponent range. So a program
// takes its operands into a window by powers of two, which is exact, and takes its results back.
// Ordinary matrices are inside already, and are only measured.

#include <optional>

#include "base/solver/program.h"

namespace infini::ops::inline triops_abi::base {

class Scaling {
 public:
  // For routines that square their elements. LAPACK scales those by itself, and needs only the room
  // of `ForElimination`. On a GPU, the iterations square those squares again.
  static Scaling ForSquares(Program& program, const Matrices& like, bool squares_twice = false) {
    const int reach = IsFloat(like) ? 16 : 128;
    if (like.layout.device().IsHost())
      return {program, {-reach, ForElimination(program, like).task_.window.high}};
    return {program, {-reach, squares_twice ? reach : 3 * reach}};
  }
  // The top leaves room for any condition number that leaves a digit, and no ratio within the
  // window underflows.
  static Scaling ForElimination(Program& program, const Matrices& like) {
    return {program, IsFloat(like) ? Task::Window{-24, 100} : Task::Window{-52, 968}};
  }
  // For the rows of a system, whose products with unknowns of any size must not overflow.
  static Scaling ForEquations(Program& program) { return {program, {-16, 16}}; }
  // For what cannot overflow: the matrix in Cholesky's method, and the columns of scaled rows.
  static Scaling OnlyUp(Program& program) { return {program, {-24, 1 << 11}}; }

  // Scales these parts of `a` into the window. Returns their former magnitudes, which stand for the
  // factors below.
  Matrices Fit(const Matrices& a, Program::Of parts) const {
    const Matrices magnitudes = program_.Norms(a, parts);
    Apply(a, magnitudes);
    return magnitudes;
  }

  // The same for rows or columns, but a huge one stops where its smallest element would be lost.
  Matrices FitGently(const Matrices& a, Program::Of parts) const {
    const Matrices magnitudes = program_.Norms(a, parts);
    program_.Add({.routine = Routine::kTemper,
                  .is_transposed = parts == Program::Of::kColumns,
                  .window = task_.window},
                 {magnitudes, a});
    Apply(a, magnitudes);
    return magnitudes;
  }

  // Multiplies `a` by the factors of `applied`, and divides it by those of `undone`.
  void Apply(const Matrices& a, const Matrices& applied,
             const std::optional<Matrices>& undone = std::nullopt) const {
    program_.Add(task_, {a, applied, undone.value_or(applied.None())});
  }
  void Undo(const Matrices& a, const Matrices& undone) const { Apply(a, undone.None(), undone); }

  // For an `Apply` whose `undone` was fitted by `other`.
  Scaling Undoing(const Scaling& other) const {
    Scaling scaling = *this;
    scaling.task_.undone_window = other.task_.window;
    return scaling;
  }
  Scaling OfUpperTriangle() const {
    Scaling scaling = *this;
    scaling.task_.is_upper = true;
    return scaling;
  }
  Scaling ByRoots() const {
    Scaling scaling = *this;
    scaling.task_.takes_root = true;
    return scaling;
  }

 private:
  static bool IsFloat(const Matrices& like) { return like.layout.dtype() == DataType::kFloat32; }

  Scaling(Program& program, Task::Window window)
      : program_(program),
        task_{.routine = Routine::kScale, .window = window, .undone_window = window} {}

  Program& program_;
  Task task_;
};

}  // namespace infini::ops::inline triops_abi::base
