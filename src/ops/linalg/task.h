#pragma once

#include <cstdint>
#include <optional>

#include "core/runtime/fault.h"
#include "infini/ops/data_type.h"
#include "infini/ops/error.h"

namespace infini::ops::inline triops_abi::base {

// Column-major matrices at equal distances. All that a task writes have no gaps between columns.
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

// With the operands that each takes as `a` to `d`. It overwrites those that LAPACK overwrites.
// The functions below rely on the order.
enum class Routine {
  // Ours, which touch each element by itself.
  kIdentity,      // matrix
  kKeepTriangle,  // matrix: keeps the triangle that `is_upper` names, and zeroes the rest
  kSymmetrize,    // matrix: copies that triangle to the other
  kCheckFinite,   // matrix: NaN or an infinity is a fault, and becomes 0 so that no iteration meets
                  // it
  // matrix, two sets of magnitudes, each broadcast or absent: times the `ScaleExponent`s of the
  // first, and over those of the second
  kScale,
  kLimitScale,  // the magnitudes of rows, or if `is_transposed` of columns; their matrix; see
                // `LimitedMagnitude`
  kBalance,     // the largest magnitude of a matrix; the matrix; the exponents of D. See balance.h
  kUnbalance,  // a row with an element for each eigenvector; real parts; imaginary parts; exponents
  kRandomProbe,         // column, norms: pseudo-random numbers, each at most its norm
  kUnpackEigenvectors,  // eigenvectors as geev leaves them, which become real parts; eigenvalues;
                        // imaginary parts
  // Ours too.
  kCheckRank,           // triangle, three columns; see `IsNearlySingular`
  kSolveRankDeficient,  // the same; sides; scratch. On a GPU only; see gpu/linalg/rank_deficient.cu
  kTrsmFallback,        // triangle, the solutions of a `kTrsm`, its sides; see trsm_fallback.h
  kCheckDiagonal,       // matrix: a 0 is the task's fault
  kSumSquares,          // matrix, a row with the sum of each column
  // The library's.
  kTrsm,    // triangle, sides
  kGetrf,   // matrix, pivots
  kGetrs,   // factors, pivots, sides
  kPotrf,   // matrix
  kPotri,   // factor. On the host only
  kGeqrf,   // matrix, tau
  kOrgqr,   // reflectors, tau
  kOrmqr,   // reflectors, tau, sides
  kSyevd,   // matrix, of which it reads the lower triangle; eigenvalues; on a GPU a copy of the
            // matrix
  kSyevj,   // the first two. On a GPU only
  kGeev,    // matrix; eigenvalues in two columns; real parts of the vectors; imaginary parts
  kGesvd,   // matrix that is not wide, S, U, Vᵀ
  kGesdd,   // the same. On the host only
  kGesvdj,  // the same, but V
  kGelsy,   // matrix, sides, rank as int64, singular values. On the host only, as are the next two
  kGelsd,   // and they leave NaN in place of the residuals of a matrix whose rank is too low
  kGelss,
};

constexpr bool IsAuxOp(Routine routine) { return routine <= Routine::kUnpackEigenvectors; }
constexpr bool IsLibraryRoutine(Routine routine) { return routine >= Routine::kTrsm; }
constexpr bool IsHouseholder(Routine routine) {
  return routine >= Routine::kGeqrf && routine <= Routine::kOrmqr;
}
constexpr bool IsIterative(Routine routine) { return routine >= Routine::kSyevd; }

// One routine, for each of `count` matrices. `a` is never empty.
struct Task {
  Routine routine{};
  DataType dtype{};
  std::int64_t count = 0;
  StridedBatch a{}, b{}, c{}, d{};

  bool is_upper = false;       // For `kScale`, whether it leaves what is below the diagonal.
  bool is_transposed = false;  // Whether the transpose of `a` is applied or inverted.
  bool is_on_right = false;
  bool has_unit_diagonal = false;
  double rcond = 0;
  double cutoff =
      0;  // For `kSolveRankDeficient`, the `rcond` for a matrix that is nearly singular.

  // For `kScale`, which takes magnitudes to the nearest from 2^`low` to 2^`high`.
  struct ExponentRange {
    int low = 0, high = 0;
  } range{}, undone_range{};
  bool takes_root = false;  // Whether it scales by the square root of all that.

  // What a failure means, if the task can fail.
  std::optional<core::Fault::Kind> fault{};
};

// The scratch memory of a `kSolveRankDeficient` of order `k`: two such matrices, and five columns.
constexpr std::int64_t RankDeficientScratchColumns(std::int64_t k) { return 2 * k + 5; }

// Calls `visitor` with a zero of the type that stores `dtype`.
template <class Visitor>
auto VisitReal(DataType dtype, const Visitor& visitor) {
  if (dtype == DataType::kFloat32) return visitor(float{});
  if (dtype == DataType::kFloat64) return visitor(double{});
  throw Error("linalg: expected float32 or float64");
}

}  // namespace infini::ops::inline triops_abi::base
