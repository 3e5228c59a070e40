#pragma once

// One step of unblocked Householder QR on a column-major matrix in global memory, by one block. A
// few lanes take each column, and each reflector needs one or two barriers.

#include <cmath>
#include <cstdint>
#include <limits>

#include "ops/linalg/task.h"
#include "vendor_kernel.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

inline constexpr unsigned kMaxQrThreads = 512;

// I - tau v vᵀ, where v is 1 in its first row, and `scale` times the column below that.
template <class T>
struct Reflector {
  T tau;
  T scale = 1;
  T beta = 0;  // The diagonal element of R.
};

// The lanes that share a column. All groups of a warp must reach the same shuffles.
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

  // The reflector that zeroes all of `x` but its first element, as larfg. The norm is scaled.
  template <class T>
  __device__ Reflector<T> MakeReflector(const T* x, int rows) const {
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

// Applies the reflector in column `i` of `a` to the columns of `target` from `first` on. With
// `clears` it first computes that reflector, and afterwards stores it and its `tau`, as geqrf does.
// On return the block sees all writes to `target`; those to column `i` need one more barrier.
template <class T>
__device__ void ReflectColumns(const ColumnGroup& group, bool clears, const base::StridedBatch& a,
                               T* tau, int i, const base::StridedBatch& target, int first) {
  const auto thread = static_cast<int>(threadIdx.x);
  const auto threads = static_cast<int>(blockDim.x);
  T* const v = a.At<T>(0, i) + i;
  const int rows = a.rows - i;
  const Reflector<T> h = clears ? group.MakeReflector(v, rows) : Reflector<T>{tau[i]};
  for (; first < target.columns; first += threads / group.lanes) {
    const int column = first + thread / group.lanes;
    const bool exists = column < target.columns;
    group.Apply(h, v, target.At<T>(0, exists ? column : 0) + i, exists ? rows : 0);
  }
  __syncthreads();
  if (!clears) return;
  if (thread == 0) tau[i] = h.tau;
  for (int row = thread; row < rows; row += threads)
    v[row] = row == 0 ? T{h.beta} : v[row] * h.scale;
}

// One matrix of a batch, as a batch of its own.
template <class T>
__device__ base::StridedBatch MatrixOf(base::StridedBatch batch, std::int64_t matrix) {
  batch.data = batch.At<T>(matrix);
  return batch;
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
