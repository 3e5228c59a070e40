#pragma once

#include <cstdint>

#include "gpu/primitives/block_scan.cuh"
#include "gpu/sampling/kernels.h"
#include "gpu/sampling/tuning.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling {

struct CdfItem {
  std::int32_t index;
  Mass before;  // The sum over the items before it.
  Mass mass;
};

// The running sums of `mass_at(0)` to `mass_at(count - 1)`. Each thread of the block takes a run of
// items, and keeps only the sums at its ends. All threads must make it, and call `Find`. Both begin
// with a barrier.
//
// With `kMayBeLong`, the lanes of a warp interleave long runs, so that their loads coalesce. `Find`
// then finds the warp first, and sums its items again. It can be called only once.
template <class MassAt, bool kMayBeLong = false>
class BlockCdf {
 public:
  __device__ __forceinline__ BlockCdf(std::int32_t count, const MassAt& mass_at)
      : mass_at_(mass_at), count_(count) {
    Sum<kMayBeLong ? kCdfBatch : 1>(0, count);
    total_ = prefix_.total;
  }

  __device__ Mass total() const { return total_; }

  // The item at which the running sum exceeds `target`, which must be below the total.
  __device__ __forceinline__ CdfItem Find(Mass target) {
    __shared__ CdfItem found;
    while (IsInterleaved()) {
      const Mass before_warp = Shuffle(prefix_.before, FirstPhysicalLane());
      __syncthreads();
      if (target - prefix_.before < own_)
        found = {begin_ - static_cast<std::int32_t>(LaneId()), before_warp, 0};
      __syncthreads();
      const CdfItem warp = found;
      Sum<1>(warp.index, std::min(run_ * kWarp, count_ - warp.index));
      prefix_.before += warp.before;
    }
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
  static constexpr std::int32_t kWarp = kLogicalWarp;

  __device__ bool IsInterleaved() const { return kMayBeLong && run_ > kMaxCdfRun; }

  // A thread loads `kBatch` items at a time.
  template <int kBatch>
  __device__ __forceinline__ void Sum(std::int32_t first, std::int32_t count) {
    __syncthreads();
    // The size of a block is a power of two.
    run_ = ((count - 1) >> (__ffs(static_cast<int>(blockDim.x)) - 1)) + 1;
    const std::int32_t step = IsInterleaved() ? +kWarp : 1;
    const std::int32_t lane = IsInterleaved() ? static_cast<std::int32_t>(LaneId()) : 0;
    begin_ = first + (static_cast<std::int32_t>(threadIdx.x) - lane) * run_ + lane;
    end_ = std::min(begin_ + run_ * step, first + count);
    own_ = 0;
#pragma unroll 1
    for (std::int32_t i = begin_; i < end_; i += kBatch * step) {
#pragma unroll
      for (int b = 0; b < kBatch; ++b) {
        const bool is_inside = i + b * step < end_;
        const Mass mass = mass_at_(is_inside ? i + b * step : i);
        own_ += is_inside ? mass : 0;
      }
    }
    SyncWarp();  // Shuffles are several times slower in a warp that has not reconverged.
    prefix_ = BlockPrefixSum(own_);
  }

  MassAt mass_at_;
  std::int32_t count_, run_, begin_, end_;
  Mass own_, total_;
  Prefix<Mass> prefix_;
};

template <class MassAt>
__device__ __forceinline__ BlockCdf<MassAt, true> LongCdf(std::int32_t count,
                                                          const MassAt& mass_at) {
  return {count, mass_at};
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling
