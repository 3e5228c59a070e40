#pragma once

// What the two algorithms for `mode` share.

#include "core/runtime/hash_seed.h"
#include "gpu/sort/rows.cuh"
#include "math/hash.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// A candidate for the mode. The higher count wins, then the smaller key, then the lower column.
template <class Key, class Count>
struct KeyCount {
  __device__ static KeyCount None() { return {~Key{0}, 0, ~0U}; }

  __device__ void KeepBetter(const KeyCount& other) {
    const bool is_first = (other.key < key) | ((other.key == key) & (other.column < column));
    if ((other.count > count) | ((other.count == count) & is_first)) *this = other;
  }

  Key key;
  Count count;
  unsigned column;
};

// A tree reduction over a block whose thread t works on row `t % rows`, for a power of two of rows.
// Thread r < `rows` gets the best candidate of row r.
template <unsigned kBlock, class KeyCount>
__device__ KeyCount BlockArgMax(KeyCount best, unsigned rows) {
  __shared__ KeyCount partials[kBlock];
  for (unsigned half = kBlock / 2; half >= rows; half /= 2) {
    if (threadIdx.x - half < half) partials[threadIdx.x] = best;
    __syncthreads();
    if (threadIdx.x < half) best.KeepBetter(partials[threadIdx.x + half]);
  }
  return best;
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
