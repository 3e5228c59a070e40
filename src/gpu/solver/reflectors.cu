// No vendor has batched routines that form or apply Q, and a loop over hundreds of matrices is all
// launches. So a block takes a whole matrix through Householder's unblocked steps, in the cache: a
// few lanes take each column, and the block meets once or twice for each reflector.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "gpu/solver/grids.h"
#include "gpu/solver/reflectors.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using base::Routine;
using base::Task;

constexpr unsigned kMostReflectingThreads = 512;

// I - tau v vᵀ, where v is 1 in its first row, and `scale` times the column below that.
template <class T>
struct Reflector {
  T tau;
  T scale = 1;
  T beta = 0;  // What it leaves of its own column.
};

// The lanes that share a column. All groups of a block go through the same shuffles.
struct ColumnGroup {
  template <class T, class Combine>
  __device__ T Reduce(T value, const Combine& combine) const {
    for (int distance = 1; distance < lanes; distance *= 2)
      value = combine(value, ShuffleXor(value, distance));
    return value;
  }

  template <class T>
  __device__ T Sum(T value) const {
    return Reduce(value, [](T a, T b) { return a + b; });
  }

  // The reflector that clears all of `x` but its first element. Squares are scaled into range.
  template <class T>
  __device__ Reflector<T> Clearing(const T* x, int rows) const {
    const auto larger = [](T a, T b) { return b > a || b != b ? T{b} : T{a}; };  // Keeps NaN.
    T below = 0;
    for (int row = 1 + lane; row < rows; row += lanes) below = larger(below, std::fabs(x[row]));
    below = Reduce(below, larger);
    const T alpha = x[0];
    if (below < std::numeric_limits<T>::min()) return {0, 1, alpha};
    const T unit = 1 / larger(below, std::fabs(alpha));
    T sum = 0;
    for (int row = lane; row < rows; row += lanes) sum += (x[row] * unit) * (x[row] * unit);
    const T beta = -std::copysign(std::sqrt(Sum(sum)) / unit, alpha);
    return {(beta - alpha) / beta, 1 / (alpha - beta), beta};
  }

  template <class T>
  __device__ void Apply(const Reflector<T>& h, const T* v, T* x, int rows) const {
    const auto element = [&](int row) { return row == 0 ? T{1} : v[row] * h.scale; };
    T dot = 0;
#pragma unroll 4
    for (int row = lane; row < rows; row += lanes) dot += element(row) * x[row];
    dot = Sum(dot) * h.tau;
#pragma unroll 4
    for (int row = lane; row < rows; row += lanes) x[row] -= dot * element(row);
  }

  int lane;
  int lanes;
};

template <class T>
__global__ void __launch_bounds__(kMostReflectingThreads)
    ReflectMatrices(const Routine routine, const bool is_forward, const std::int64_t count,
                    const base::Stack a, const base::Stack tau, const base::Stack target,
                    const int lanes) {
  const auto thread = static_cast<int>(threadIdx.x);
  const auto threads = static_cast<int>(blockDim.x);
  const ColumnGroup group{thread % lanes, lanes};
  const int k = tau.rows;
  for (std::int64_t matrix = blockIdx.x; matrix < count; matrix += gridDim.x) {
    if (routine == Routine::kOrgqr) {
      for (int at = k * a.rows + thread; at < a.columns * a.rows; at += threads)
        a.At<T>(matrix)[at] = at % a.rows == at / a.rows ? 1 : 0;
      __syncthreads();
    }
    for (int step = 0; step < k; ++step) {
      const int i = is_forward ? step : k - 1 - step;
      T* const v = a.At<T>(matrix, i) + i;
      const int rows = a.rows - i;
      Reflector<T> h{};
      if (routine == Routine::kGeqrf) {
        h = group.Clearing(v, rows);
      } else {
        h.tau = tau.At<T>(matrix)[i];
      }
      for (int first = routine == Routine::kOrmqr ? 0 : i + 1; first < target.columns;
           first += threads / lanes) {
        const int column = first + thread / lanes;
        const bool exists = column < target.columns;
        group.Apply(h, v, target.At<T>(matrix, exists ? column : 0) + i, exists ? rows : 0);
      }
      __syncthreads();
      // Column i is now free to take its final values. No later step of geqrf looks at it.
      if (routine == Routine::kGeqrf) {
        if (thread == 0) tau.At<T>(matrix)[i] = h.tau;
        for (int row = thread; row < rows; row += threads)
          v[row] = row == 0 ? T{h.beta} : v[row] * h.scale;
      } else if (routine == Routine::kOrgqr) {
        for (int row = thread - i; row < rows; row += threads)
          v[row] = row < 0 ? 0 : (row == 0 ? 1 - h.tau : -h.tau * v[row]);
        __syncthreads();
      }
    }
  }
}

}  // namespace

bool SuitsReflectors(const Task& task) {
  if (!base::Reflects(task.routine)) return false;
  // In the time that the vendor's routine takes for a column, a block reflects about this many
  // elements. Beyond 32 times that, the matrices of all blocks no longer fit the cache.
  constexpr std::int64_t kElementsPerLaunch = 1 << 13;
  const std::int64_t elements =
      std::int64_t{task.a.rows} * std::max(task.a.columns, task.c.columns);
  return task.count > 1 && elements <= std::min<std::int64_t>(task.count, 32) * kElementsPerLaunch;
}

void RunReflectors(const core::Context& context, const Task& task) {
  const unsigned lanes = LanesFor(task.a.rows);
  const base::Stack& target = task.routine == Routine::kOrmqr ? task.c : task.a;
  const Grid grid =
      BlockGrid(task.count, std::int64_t{lanes} * target.columns, kMostReflectingThreads);
  base::VisitReal(task, [&]<class T>(T) {
    Launch(context, ReflectMatrices<T>, grid, task.routine,
           task.routine == Routine::kGeqrf || task.is_transposed, task.count, task.a, task.b,
           target, static_cast<int>(lanes));
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
