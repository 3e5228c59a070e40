#pragma once

// `Cat` of many small inputs that are strided or of another dtype, in one launch. Each input has
// whole blocks, and each thread copies one or four elements, a block's width apart. A block finds
// its input by binary search in a table that travels in the kernel's parameters. Dtypes are
// run-time values, so one kernel serves them all; dispatch.cu gives large inputs to the map engine.

#include <cstddef>
#include <cstdint>

#include "gpu/primitives/launch.cuh"
#include "math/scalars.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

struct StridedCatInput {
  static constexpr std::size_t kRank = 3;

  void* to;
  void* from;
  std::int32_t strides[kRank][2];
  std::uint32_t sizes[kRank];
  std::uint32_t first_block;
  DataType dtype;
};

struct StridedCatTable {
  static constexpr std::size_t kCapacity = 63;  // This many fit the 4 KiB of parameters.

  StridedCatInput inputs[kCapacity];
  int size;
  DataType dtype;
};

template <int kItems>
__global__ void __launch_bounds__(kThreads)
    CatStrided(const TRIOPS_GRID_CONSTANT StridedCatTable table) {
  int found = 0;
  for (int step = (StridedCatTable::kCapacity + 1) / 2; step > 0; step /= 2) {
    if (found + step < table.size && table.inputs[found + step].first_block <= blockIdx.x)
      found += step;
  }
  const StridedCatInput& input = table.inputs[found];
  const unsigned first = (blockIdx.x - input.first_block) * (kItems * kThreads) + threadIdx.x;

  bool exists[kItems];
  std::int32_t to[kItems], from[kItems];
#pragma unroll
  for (int u = 0; u < kItems; ++u) {
    const unsigned position = first + u * kThreads;
    const unsigned row = position / input.sizes[0];
    const unsigned at[] = {position % input.sizes[0], row % input.sizes[1], row / input.sizes[1]};
    const auto offset = [&](int k) {
      return static_cast<std::int32_t>(at[0] * input.strides[0][k] + at[1] * input.strides[1][k] +
                                       at[2] * input.strides[2][k]);
    };
    exists[u] = at[2] < input.sizes[2];
    to[u] = offset(0);
    from[u] = offset(1);
  }

  std::uint64_t bits[kItems] = {};
  math::VisitWord(ElementSize(input.dtype), [&]<class Word>(Word) {
#pragma unroll
    for (int u = 0; u < kItems; ++u) {
      if (exists[u]) bits[u] = static_cast<const Word*>(input.from)[from[u]];
    }
  });
  if (input.dtype != table.dtype) {
#pragma unroll
    for (std::uint64_t& element : bits)
      element = math::ScalarToBits(math::ScalarFromBits(element, input.dtype), table.dtype);
  }
  math::VisitWord(ElementSize(table.dtype), [&]<class Word>(Word) {
#pragma unroll
    for (int u = 0; u < kItems; ++u) {
      if (exists[u]) static_cast<Word*>(input.to)[to[u]] = static_cast<Word>(bits[u]);
    }
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
