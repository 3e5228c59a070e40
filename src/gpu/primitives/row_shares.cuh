#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>

#include "core/tensor/layout.h"
#include "gpu/primitives/launch.cuh"
#include "math/divider.h"
#include "vendor_kernel.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// Assigns the items of many rows to threads, so that all items of a thread lie in one row, which it
// then locates only once. A thread's items are `step()` apart, and its neighbours take those in
// between, so accesses coalesce.
class RowPartition {
 public:
  struct Share {
    std::uint32_t row;
    std::uint32_t first;  // The thread's first item. Any of its items may lie beyond the row.
    bool is_last;         // Whether it is among the last `step()` threads of its row.
  };

  // Returns nothing if a row's items, or the threads, cannot be counted in 32 bits.
  static std::optional<RowPartition> Plan(std::int64_t rows, std::int64_t items_per_row,
                                          int unroll) {
    // At least 4 threads go side by side, as fewer would split 32-byte sectors. More than a warp
    // would not coalesce any better.
    const std::int64_t wanted =
        std::max(math::CeilDiv(items_per_row, unroll), std::min<std::int64_t>(items_per_row, 4));
    RowPartition shares;
    shares.step_ =
        std::bit_ceil(static_cast<std::uint32_t>(std::min<std::int64_t>(wanted, kMinWarpSize)));
    const std::int64_t per_row =
        math::CeilDiv(items_per_row, std::int64_t{shares.step_} * unroll) * shares.step_;
    if (!core::Fits32Bits(items_per_row) || !core::Fits32Bits(per_row * rows)) return std::nullopt;
    shares.per_row_ = math::Divider<std::uint32_t>(per_row);
    shares.threads_ = static_cast<std::uint32_t>(per_row * rows);
    return shares;
  }

  Grid grid() const { return {math::CeilDiv(threads_, kStreamingThreads), kStreamingThreads}; }
  constexpr int step() const { return static_cast<int>(step_); }

  __device__ bool IsIdle() const { return Thread() >= threads_; }

  // The share of the calling thread, which must not be idle.
  template <int kUnroll>
  __device__ Share Own() const {
    const auto [row, place] = per_row_.Divide(Thread());
    const std::uint32_t lane = place & (step_ - 1);
    return {row, (place - lane) * kUnroll + lane, place + step_ >= per_row_.divisor()};
  }

 private:
  __device__ static std::uint32_t Thread() { return blockIdx.x * kStreamingThreads + threadIdx.x; }

  math::Divider<std::uint32_t> per_row_;
  std::uint32_t threads_ = 0;
  std::uint32_t step_ = 1;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
