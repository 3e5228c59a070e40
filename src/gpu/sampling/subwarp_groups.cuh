#pragma once

#include <algorithm>
#include <cstdint>
#include <new>

#include "gpu/sampling/list_scanner.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling {

// The groups of one subwarp, in a kernel that streams all logits. They lie in one row, which the
// subwarp then locates only once. In a call that scans its lists, the subwarps of a block take
// neighbouring groups of the same row, and all threads call every method.
class SubwarpGroups {
 public:
  static Grid GridFor(const Arguments& arguments) {
    const unsigned threads = arguments.stream_threads;
    return {math::CeilDiv(arguments.problem.rows * arguments.subwarps.divisor(),
                          threads / kSubwarpLanes),
            threads, arguments.ScansLists() ? threads * ListScanner::kBytesPerThread : 0};
  }

  __device__ explicit SubwarpGroups(const Arguments& arguments) : arguments_(arguments) {
    const std::uint32_t subwarp = (blockIdx.x * blockDim.x + threadIdx.x) / kSubwarpLanes;
    const std::uint32_t last =
        static_cast<std::uint32_t>(arguments.problem.rows) * arguments.subwarps.divisor() - 1;
    const auto place = arguments.subwarps.Divide(std::min(+subwarp, +last));
    row_ = place.quotient;
    first_ = subwarp > last ? arguments.scratch.groups : static_cast<std::int32_t>(place.remainder);
  }

  __device__ std::uint32_t row() const { return row_; }
  // This thread's number among those of its row.
  __device__ unsigned thread() const { return first_ * kSubwarpLanes + SubwarpLane(); }

  // Calls `visit(group, is_spare, scan)`, where `scan(slice)` applies lists that are scanned. A
  // subwarp that has run out repeats a group as a spare, so that whole warps take part in shuffles.
  template <bool kScansLists, class Visit>
  __device__ __forceinline__ void ForEach(const base::SamplingRequest& request,
                                          const Visit& visit) const {
    alignas(ListScanner) __shared__ char bytes[sizeof(ListScanner)];
    auto& scanner = *reinterpret_cast<ListScanner*>(bytes);
    if (kScansLists) {
      if (threadIdx.x == 0) new (&scanner) ListScanner(arguments_, row_, request);
      __syncthreads();
    }
    const std::int32_t last = arguments_.scratch.groups - 1;
    ForEachTurn([&](std::int32_t own) {
      visit(std::min(+own, +last), own > last, [&](Slice& slice) {
        const std::int32_t first = own - static_cast<std::int32_t>(threadIdx.x / kSubwarpLanes);
        if (!kScansLists || first > last) return;
        scanner.Apply(slice, first, blockDim.x / kSubwarpLanes, [](unsigned i) { return i; });
      });
    });
  }

  __device__ __forceinline__ void Prefetch(const RowReader& reader) const {
    ForEachTurn([&](std::int32_t group) { reader.PrefetchGroup(group); });
  }

 private:
  // The group may lie beyond the row.
  template <class Visit>
  __device__ __forceinline__ void ForEachTurn(const Visit& visit) const {
    const auto step = static_cast<std::int32_t>(arguments_.subwarps.divisor());
#pragma unroll 1
    for (std::int32_t skipped = 0; skipped < arguments_.scratch.groups; skipped += step)
      visit(first_ + skipped);
  }

  const Arguments& arguments_;
  std::uint32_t row_;
  std::int32_t first_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling
