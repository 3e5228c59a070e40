#pragma once

#include <cstdint>
#include <limits>
#include <optional>

#include "core/runtime/fault.h"
#include "infini/ops/data_type.h"
#include "infini/ops/error.h"

namespace infini::ops::inline triops_abi::base {

// A batch of column-major matrices, `stride` elements apart. `pitch` is LAPACK's leading dimension.
// A batch that a task writes has no gaps between its columns.
struct StridedBatch {
  template <class T>
  constexpr T* At(std::int64_t matrix, std::int64_t column = 0) const {
    return static_cast<T*>(data) + (matrix * stride + column * pitch);
  }

  void* data = nullptr;
  std::int64_t stride = 0;
  int pitch = 1;
  int rows = 0;
  int columns = 0;
};

// Each comment lists the operands `a` to `d` of a task. A library's routine overwrites those that
// LAPACK overwrites. The functions below rely on the order of this list.
enum class Routine {
  // The elementwise operations of aux_ops.h.
  kIdentity,      // matrix
  kKeepTriangle,  // matrix: keeps the triangle that `is_upper` names, and zeroes the rest
  kSymmetrize,    // matrix: copies that triangle to the other
  kCheckFinite,   // matrix: NaN or an infinity is a fault, and its chunk is zeroed
  // matrix, magnitudes, magnitudes: multiplies by the factors that scale the first into `range`,
  // and divides by those that scale the second into `undone_range`. Each is broadcast, or absent.
  kScale,
  kLimitScale,  // magnitudes of rows (of columns if `is_transposed`), matrix: `LimitedMagnitude`
  kLeastMagnitudes,  // a row for the `LeastMagnitude` of each column, matrix
  kDiagonalScales,   // magnitudes of columns, matrix, of rows, the largest: `DiagonalScale`
  // largest magnitude, scales, two flags: sets them if `IsGraded` by `rcond`, and by `cutoff`
  kFlagGraded,
  kFlagTiny,        // matrix, largest magnitude, least on the diagonal, flag: `IsTooSmallForGeev`
  kFlagNotUnit,     // norms, flag: sets it if one is further than `rcond` from 1
  kMarkAsymmetric,  // square matrix, a number for each: sets that to 1 if `IsAsymmetric`
  kLeftVectors,     // those of a finished `kJacobi`: turns B into U, up to orthogonality
  kApplySigns,      // matrix, a number for each column: negates the columns of negative ones
  kRandomProbe,     // column, norms: writes pseudo-random numbers, each at most its norm
  kUnpackEigenvectors,  // geev's vectors, which become real parts; eigenvalues; imaginary parts
  // Our other routines.
  kCheckRank,           // triangle, three columns: see `IsNearlySingular`
  kSolveRankDeficient,  // the same two, right-hand sides, scratch. GPU only: rank_deficient.cu
  kTrsmFallback,        // triangle, the solutions of a `kTrsm`, its right-hand sides
  kCheckDiagonal,       // matrix: a 0 on its diagonal is a fault
  kSumSquares,          // matrix, a row for the sum of squares of each column
  // B, V, values, and two traits: the least magnitude in A, and 0 if A is symmetric. See jacobi.h.
  kJacobi,
  // The library's routines.
  kTrsm,          // triangle, right-hand sides
  kGetrf,         // matrix, pivots
  kGetrs,         // factors, pivots, right-hand sides
  kPotrf,         // matrix
  kPotri,         // factor. Host only
  kGeqrf,         // matrix, tau
  kOrgqr,         // reflectors, tau
  kOrmqr,         // reflectors, tau, right-hand sides
  kSyevd,         // matrix, of which it reads the lower triangle; eigenvalues
  kGeev,          // matrix, eigenvalues in two columns, real parts of the vectors, imaginary parts
  kUnscaledGeev,  // the same in float64, each block at its own scale. It runs on the host
  kGesvd,         // matrix that is not wide, S, U, Vᵀ
  kGesdd,         // the same. Host only
  kGesvdj,        // the same, but with V for Vᵀ. GPU only
  // matrix, right-hand sides, rank as int64, singular values. These three are host only, and make
  // the residuals NaN for a matrix of deficient rank.
  kGelsy,
  kGelsd,
  kGelss,
};

constexpr bool IsAuxOp(Routine routine) { return routine <= Routine::kUnpackEigenvectors; }
constexpr bool IsLibraryRoutine(Routine routine) { return routine >= Routine::kTrsm; }
constexpr bool IsHouseholder(Routine routine) {
  return routine >= Routine::kGeqrf && routine <= Routine::kOrmqr;
}
constexpr bool IsIterative(Routine routine) { return routine >= Routine::kSyevd; }

// One routine, run on each of `count` matrices. `a` is never empty.
struct Task {
  Routine routine{};
  DataType dtype{};
  std::int64_t count = 0;
  StridedBatch a{}, b{}, c{}, d{};

  bool is_upper = false;       // For `kScale`, whether it scales only the upper triangle.
  bool is_transposed = false;  // Whether the transpose of `a` is applied or inverted.
  bool is_on_right = false;
  bool has_unit_diagonal = false;
  bool is_ascending = false;  // For `kJacobi`, whose values otherwise fall by magnitude.
  int rank = 0;               // For `kFlagGraded`, the smaller dimension of the matrix.
  double rcond = 0;
  double cutoff = 0;  // For `kSolveRankDeficient`, the `rcond` that decides the rank.

  // For `kScale`, which scales magnitudes into [2^`low`, 2^`high`].
  struct ExponentRange {
    int low = 0, high = 0;
  } range{}, undone_range{};
  bool takes_root = false;  // Whether `kScale` applies the square roots of its factors.

  // What a failure means, if the task can fail.
  std::optional<core::Fault::Kind> fault{};
};

// The scratch memory of a `kSolveRankDeficient` of order `k`: two matrices and five columns.
constexpr std::int64_t RankDeficientScratchColumns(std::int64_t k) { return 2 * k + 5; }

// Calls `visitor` with a zero of the type that stores `dtype`.
template <class Visitor>
auto VisitReal(DataType dtype, const Visitor& visitor) {
  if (dtype == DataType::kFloat32) return visitor(float{});
  if (dtype == DataType::kFloat64) return visitor(double{});
  throw Error("linalg: expected float32 or float64");
}

inline double EpsilonOf(DataType dtype) {
  return VisitReal(dtype, []<class T>(T) -> double { return std::numeric_limits<T>::epsilon(); });
}

}  // namespace infini::ops::inline triops_abi::base
