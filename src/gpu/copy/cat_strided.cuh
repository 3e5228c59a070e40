#pragma once

// `Cat` of many small inputs that are strided or of another dtype, in one launch. Each input has
// whole blocks, and each thread copies one element. A block finds its input by binary search in a
// table that travels in the kernel's parameters. Dtypes are run-time values, so there is only one
// kernel; dispatch.cu gives large inputs to the map engine instead.

#include <cstddef>
#include <cstdint>

#include "gpu/primitives/launch.cuh"
#include "math/scalars.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {  // The kernel is not a template. Only dispatch.cu includes this file.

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

__global__ void __launch_bounds__(kThreads)
    CatStrided(const TRIOPS_GRID_CONSTANT StridedCatTable table) {
  int found = 0;
  for (int step = (StridedCatTable::kCapacity + 1) / 2; step > 0; step /= 2) {
    if (found + step < table.size && table.inputs[found + step].first_block <= blockIdx.x)
      found += step;
  }
  const StridedCatInput& input = table.inputs[found];
  unsigned rest = (blockIdx.x - input.first_block) * kThreads + threadIdx.x;
  std::int32_t to = 0;
  std::int32_t from = 0;
#pragma unroll
  for (std::size_t d = 0; d < StridedCatInput::kRank; ++d) {
    const auto coordinate = static_cast<std::int32_t>(rest % input.sizes[d]);
    rest /= input.sizes[d];
    to += coordinate * input.strides[d][0];
    from += coordinate * input.strides[d][1];
  }
  if (rest != 0) return;
  std::uint64_t bits = math::VisitWord(ElementSize(input.dtype), [&]<class Word>(Word) {
    return std::uint64_t{static_cast<const Word*>(input.from)[from]};
  });
  if (input.dtype != table.dtype)
    bits = math::ScalarToBits(math::ScalarFromBits(bits, input.dtype), table.dtype);
  math::VisitWord(ElementSize(table.dtype), [&]<class Word>(Word) {
    static_cast<Word*>(input.to)[to] = static_cast<Word>(bits);
  });
}

}  // namespace
}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
