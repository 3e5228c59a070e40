#pragma once

#include <cstdint>

#include "gpu/primitives/block_scan.cuh"
#include "gpu/sampling/kernels.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling {

struct CdfItem {
  std::int32_t index;
  Mass before;  // The sum over the items before it.
  Mass mass;
};

// The running sums of `mass_at(0)` to `mass_at(count - 1)`. Each thread of the block takes a run of
// items, and keeps only the sums at its ends. All threads must make it, and call `Find`. Both begin
// with a barrier.
template <class MassAt>
class BlockCdf {
 public:
  __device__ __forceinline__ BlockCdf(std::int32_t count, const MassAt& mass_at)
      : mass_at_(mass_at) {
    __syncthreads();
    // The size of a block is a power of two.
    const std::int32_t run = ((count - 1) >> (__ffs(static_cast<int>(blockDim.x)) - 1)) + 1;
    begin_ = static_cast<std::int32_t>(threadIdx.x) * run;
    end_ = std::min(begin_ + run, +count);
#pragma unroll 1
    for (std::int32_t i = begin_; i < end_; ++i) own_ += mass_at(i);
    SyncWarp();  // Shuffles are several times slower in a warp that has not reconverged.
    prefix_ = BlockPrefixSum(own_);
  }

  __device__ Mass total() const { return prefix_.total; }

  // The item at which the running sum exceeds `target`, which must be below the total.
  __device__ __forceinline__ CdfItem Find(Mass target) const {
    __shared__ CdfItem found;
    __syncthreads();
    if (target - prefix_.before < own_) {
      CdfItem item{begin_, prefix_.before, own_};
      // The last item of the run has what the others leave, and needs no second look.
#pragma unroll 1
      for (; item.index + 1 < end_; ++item.index) {
        const Mass mass = mass_at_(item.index);
        if (target - item.before < mass) {
          item.mass = mass;
          break;
        }
        item.before += mass;
        item.mass -= mass;
      }
      found = item;
    }
    __syncthreads();
    return found;
  }

 private:
  MassAt mass_at_;
  std::int32_t begin_, end_;
  Mass own_ = 0;
  Prefix<Mass> prefix_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling
