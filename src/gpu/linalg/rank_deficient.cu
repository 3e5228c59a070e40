// The minimum-norm solution of R x = c, or of Rᵀ x = c, for a triangle R that is nearly singular.
// It is a complete orthogonal decomposition, as in LAPACK's gelsy:
//
//   R P = Q [W; 0]   QR with column pivoting, up to the rank r
//   Wᵀ = Z [S; 0]    a plain QR, so that R = Q [Sᵀ 0; 0 0] Zᵀ Pᵀ
//
// A block takes a matrix, and skips it unless `IsNearlySingular` holds, which is rare. It then
// solves in place and makes R the identity, so the library's trsm that follows changes nothing. The
// host never learns which happened, so a graph can capture the call.

#include <cstdint>
#include <limits>

#include "gpu/linalg/grids.cuh"
#include "gpu/linalg/householder.cuh"
#include "gpu/linalg/kernels.h"
#include "ops/linalg/checks.h"
#include "ops/linalg/trsm_fallback.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using base::StridedBatch;
using base::Task;

// Calls `visit(row, column)` for this thread's share of a matrix.
template <class Visit>
__device__ void ForEachElement(int rows, int columns, const Visit& visit) {
  for (int at = static_cast<int>(threadIdx.x); at < rows * columns;
       at += static_cast<int>(blockDim.x))
    visit(at % rows, at / rows);
}

template <class T>
__device__ void Swap(T& a, T& b) {
  const T kept = a;
  a = b;
  b = kept;
}

template <class T>
class Decomposition {
 public:
  __device__ Decomposition(const StridedBatch& scratch, int lanes)
      : k_(scratch.rows),
        group_{static_cast<int>(threadIdx.x) % lanes, lanes},
        scratch_(scratch.At<T>(0)) {}

  // Returns the rank: the steps until no column has more than `cutoff` of its norm left.
  __device__ int Factor(const StridedBatch& r, const T* norms, T cutoff) const {
    const StridedBatch w = Matrix(0, k_);
    ForEachElement(k_, k_, [&](int row, int column) {
      w.At<T>(0, column)[row] = row <= column ? r.At<T>(0, column)[row] : 0;
      if (row == 0) Vector(kNorms)[column] = norms[column];
    });
    int rank = 0;
    for (; rank < k_; ++rank) {
      const int pivot = FindPivot(rank, cutoff);
      if (pivot < 0) break;
      ForEachElement(k_, 1,
                     [&](int row, int) { Swap(w.At<T>(0, rank)[row], w.At<T>(0, pivot)[row]); });
      if (threadIdx.x == 0) {
        Swap(Vector(kNorms)[rank], Vector(kNorms)[pivot]);
        Vector(kPivots)[rank] = static_cast<T>(pivot);
      }
      __syncthreads();
      ReflectColumns(group_, true, w, Vector(kTaus), rank, w, rank + 1);
    }
    __syncthreads();
    const StridedBatch s = Matrix(1, rank < k_ ? rank : 0);
    ForEachElement(k_, s.columns, [&](int row, int column) {
      s.At<T>(0, column)[row] = row >= column ? w.At<T>(0, row)[column] : 0;
    });
    __syncthreads();
    for (int i = 0; i < s.columns; ++i)
      ReflectColumns(group_, true, s, Vector(kTaus + 1), i, s, i + 1);
    __syncthreads();
    return rank;
  }

  // Overwrites the first k rows of `x` with the solutions.
  __device__ void Solve(int rank, bool is_transposed, const StridedBatch& x) const {
    // At full rank there is no Z, and W itself is the triangle.
    const bool is_full = rank == k_;
    const int steps_of_z = is_full ? 0 : rank;
    if (is_transposed) Permute(rank, true, x);
    Reflect(is_transposed ? 1 : 0, is_transposed ? steps_of_z : rank, true, x);
    Task triangle{.a = Matrix(is_full ? 0 : 1, rank),
                  .b = x,
                  .c = x,
                  .is_upper = true,
                  .is_transposed = is_full == is_transposed};
    triangle.a.rows = rank;
    // Each right-hand side has a group of lanes. A group without one still reaches every barrier.
    const int groups = static_cast<int>(blockDim.x) / group_.lanes;
    for (int first = 0; first < x.columns; first += groups) {
      const int rhs_index = first + static_cast<int>(threadIdx.x) / group_.lanes;
      const bool exists = rhs_index < x.columns;
      base::TriangularSystem<T>(triangle, 0, exists ? rhs_index : first)
          .SubstituteInPlace(exists ? +group_.lane : +k_, group_.lanes, [] { __syncthreads(); });
    }
    ForEachElement(k_ - rank, x.columns,
                   [&](int row, int rhs_index) { x.At<T>(0, rhs_index)[rank + row] = 0; });
    __syncthreads();
    Reflect(is_transposed ? 0 : 1, is_transposed ? rank : steps_of_z, false, x);
    if (!is_transposed) Permute(rank, false, x);
  }

 private:
  // The vectors that follow the two matrices. Pivots are swaps, as in LAPACK's getrf.
  enum { kNorms, kRemainders, kPivots, kTaus };

  __device__ StridedBatch Matrix(int which, int columns) const {
    return {scratch_ + std::int64_t{which} * k_ * k_, 0, k_, k_, columns};
  }
  __device__ T* Vector(int which) const { return scratch_ + (2 * std::int64_t{k_} + which) * k_; }

  // The column from `step` on that has most of its norm left in the rows from there, or -1.
  __device__ int FindPivot(int step, T cutoff) const {
    const int groups = static_cast<int>(blockDim.x) / group_.lanes;
    __syncthreads();
    for (int first = step; first < k_; first += groups) {
      const int column = first + static_cast<int>(threadIdx.x) / group_.lanes;
      const T norm = column < k_ ? Vector(kNorms)[column] : 0;
      T sum = 0;
      for (int row = step + group_.lane; row < k_ && norm > 0; row += group_.lanes) {
        const T part = Matrix(0, k_).template At<T>(0, column)[row] / norm;
        sum += part * part;
      }
      sum = group_.Sum(sum);
      if (column < k_ && group_.lane == 0) Vector(kRemainders)[column] = sum;
    }
    __syncthreads();
    int pivot = -1;
    T most = cutoff * cutoff;
    for (int column = step; column < k_; ++column) {
      if (!(Vector(kRemainders)[column] > most)) continue;
      most = Vector(kRemainders)[column];
      pivot = column;
    }
    return pivot;
  }

  // Applies Q (0) or Z (1), or with `is_forward` its transpose.
  __device__ void Reflect(int which, int steps, bool is_forward, const StridedBatch& x) const {
    for (int step = 0; step < steps; ++step) {
      ReflectColumns(group_, false, Matrix(which, steps), Vector(kTaus + which),
                     is_forward ? step : steps - 1 - step, x, 0);
    }
  }

  // Applies P, or with `is_forward` its transpose.
  __device__ void Permute(int steps, bool is_forward, const StridedBatch& x) const {
    ForEachElement(1, x.columns, [&](int, int rhs_index) {
      for (int step = 0; step < steps; ++step) {
        const int i = is_forward ? step : steps - 1 - step;
        Swap(x.At<T>(0, rhs_index)[i], x.At<T>(0, rhs_index)[static_cast<int>(Vector(kPivots)[i])]);
      }
    });
    __syncthreads();
  }

  int k_;
  ColumnGroup group_;
  T* scratch_;
};

template <class T>
__global__ void __launch_bounds__(kMaxQrThreads)
    SolveRankDeficient(const TRIOPS_GRID_CONSTANT Task task, const int lanes) {
  const int k = task.a.rows;
  for (std::int64_t matrix = blockIdx.x; matrix < task.count; matrix += gridDim.x) {
    if (!base::IsNearlySingular<T>(task, matrix)) continue;
    const StridedBatch r = MatrixOf<T>(task.a, matrix);
    const StridedBatch x = MatrixOf<T>(task.c, matrix);
    const Decomposition<T> decomposition(MatrixOf<T>(task.d, matrix), lanes);
    const int rank = decomposition.Factor(r, task.b.At<T>(matrix), static_cast<T>(task.cutoff));
    decomposition.Solve(rank, task.is_transposed, x);
    ForEachElement(k, k, [&](int row, int column) {
      if (row <= column) r.At<T>(0, column)[row] = row == column ? 1 : 0;
    });
    // The residuals are summed from the rows after the solution. A deficient rank makes them NaN.
    if (rank == k || task.is_transposed || x.rows == k) continue;
    ForEachElement(1, x.columns, [&](int, int rhs_index) {
      x.At<T>(0, rhs_index)[k] = std::numeric_limits<T>::quiet_NaN();
    });
  }
}

}  // namespace

void RunSolveRankDeficient(const core::Context& context, const Task& task) {
  const unsigned lanes = LanesFor(task.a.rows);
  const Grid grid = BlockGrid(
      task.count, std::int64_t{lanes} * std::max(task.a.rows, task.c.columns), kMaxQrThreads);
  base::VisitReal(task.dtype, [&]<class T>(T) {
    Launch(context, SolveRankDeficient<T>, grid, task, static_cast<int>(lanes));
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
