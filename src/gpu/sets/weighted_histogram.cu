// A privatized histogram of float32 weights, whose bits do not depend on the order of its atomics.
// Each block takes a chunk of the input, which is every n-th tile. For each tile:
// 1. An atomic maximum in shared memory finds the largest exponent in each bin.
// 2. Each weight is added in fixed point, with 38 bits below that exponent. Its two halves go to
//    32-bit atomics, which unlike 64-bit ones are single instructions, and a tile cannot overflow.
// 3. The thread that owns a bin adds the tile's sum to a float64 total.
// `MergeChunkSums` then adds the chunks' totals in a fixed tree.

#include <bit>
#include <limits>

#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/warp.cuh"
#include "gpu/sets/histogram.h"
#include "gpu/sets/tuning.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace sets {
namespace {

constexpr int kItems = 8;
constexpr std::int64_t kTile = kChunkThreads * kItems;
constexpr int kOwnedBins = base::kMaxWeightedBins / kChunkThreads;
constexpr int kHalfBits = 19;
static_assert(kTile << kHalfBits <= std::int64_t{1} << 31);
constexpr int kExtraBits = 2 * kHalfBits - 24;  // Below those of the largest weight.
constexpr unsigned kNotFinite = 255;            // The exponent of NaN and the infinities.

// The sum of one bin in one tile. If a weight is not finite, `high` counts the NaNs and positive
// infinities, and `low` the NaNs and negative ones. Three words are free of bank conflicts.
struct FixedSum {
  __device__ static unsigned ExponentOf(std::uint32_t bits) {
    return std::max(bits >> 23 & 255, 1U);
  }

  __device__ void Add(std::uint32_t bits) {
    const bool is_negative = bits >> 31 != 0;
    const unsigned own = ExponentOf(bits);
    const unsigned largest = exponent;
    if (largest == kNotFinite) {
      const bool is_nan = bits << 9 != 0;
      if (own == kNotFinite && (is_nan || !is_negative)) atomicAdd(&high, 1);
      if (own == kNotFinite && (is_nan || is_negative)) atomicAdd(&low, 1);
      return;
    }
    const std::int64_t significand = (bits & 0x7fffffff) - ((own - 1) << 23);
    const std::int64_t magnitude = significand << kExtraBits >> std::min(largest - own, 63U);
    const std::int64_t fixed = is_negative ? -magnitude : magnitude;
    atomicAdd(&high, static_cast<int>(fixed >> kHalfBits));
    atomicAdd(&low, static_cast<int>(fixed & ((1 << kHalfBits) - 1)));
  }

  __device__ double Value() const {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    if (exponent == kNotFinite) return (high != 0 ? +kInfinity : 0) - (low != 0 ? +kInfinity : 0);
    // A significand's lowest bit is worth 2^(exponent - 150), and a double's bias is 1023.
    const auto unit =
        std::bit_cast<double>(std::uint64_t{exponent + 1023 - 150 - kExtraBits} << 52);
    return (static_cast<double>(high) * (1 << kHalfBits) + low) * unit;
  }

  unsigned exponent;
  int high, low;
};

// A lone block writes `out`, and others write `totals[bin][chunk]`.
template <class Index>
__global__ void __launch_bounds__(kChunkThreads, kChunksPerMultiprocessor)
    SumChunkWeights(const Index* input, const std::uint32_t* weights, const std::int64_t count,
                    const unsigned bins, double* totals, float* out, const std::int64_t stride) {
  auto* const sums = static_cast<FixedSum*>(DynamicSharedMemory());
  for (unsigned bin = threadIdx.x; bin < bins; bin += kChunkThreads) sums[bin] = {};
  GridDependencySync();
  double owned[kOwnedBins] = {};
  for (std::int64_t start = blockIdx.x * kTile; start < count; start += gridDim.x * kTile) {
    const auto last = static_cast<unsigned>(std::min(count - start, +kTile)) - 1;
    Index loaded[kItems];
    std::uint32_t terms[kItems];
#pragma unroll
    for (unsigned u = 0; u < kItems; ++u) {
      const unsigned i = std::min(u * kChunkThreads + threadIdx.x, +last);
      loaded[u] = (input + start)[i];
      terms[u] = (weights + start)[i];
    }
    __syncthreads();
    unsigned targets[kItems];
#pragma unroll
    for (unsigned u = 0; u < kItems; ++u) {
      const bool counts = u * kChunkThreads + threadIdx.x <= last && loaded[u] < bins;
      targets[u] = counts ? static_cast<unsigned>(loaded[u]) : +bins;
      if (counts) atomicMax(&sums[targets[u]].exponent, FixedSum::ExponentOf(terms[u]));
    }
    __syncthreads();
#pragma unroll
    for (unsigned u = 0; u < kItems; ++u) {
      if (targets[u] < bins) sums[targets[u]].Add(terms[u]);
    }
    __syncthreads();
#pragma unroll
    for (unsigned u = 0; u < kOwnedBins; ++u) {
      const unsigned bin = u * kChunkThreads + threadIdx.x;
      if (bin >= bins) continue;
      owned[u] += sums[bin].Value();
      sums[bin] = {};
    }
  }
#pragma unroll
  for (unsigned u = 0; u < kOwnedBins; ++u) {
    const unsigned bin = u * kChunkThreads + threadIdx.x;
    if (bin >= bins) continue;
    if (gridDim.x == 1) {
      out[bin * stride] = static_cast<float>(owned[u]);
    } else {
      totals[bin * gridDim.x + blockIdx.x] = owned[u];
    }
  }
}

// A warp takes each bin.
__global__ void __launch_bounds__(kThreads)
    MergeChunkSums(const double* totals, const unsigned chunks, const unsigned bins, float* out,
                   const std::int64_t stride) {
  GridDependencySync();
  const unsigned bin = blockIdx.x * (kThreads / kLogicalWarp) + WarpId();
  double sum = 0;
#pragma unroll 8
  for (unsigned chunk = LaneId(); bin < bins && chunk < chunks; chunk += kLogicalWarp)
    sum += totals[bin * chunks + chunk];
  sum = WarpReduce(sum, [](double a, double b) { return a + b; });
  if (bin < bins && LaneId() == 0) out[bin * stride] = static_cast<float>(sum);
}

}  // namespace
}  // namespace sets

WeightedHistogram::WeightedHistogram(DataType dtype, std::int64_t count, core::Workspace& workspace)
    : dtype_(dtype),
      count_(count),
      chunks_(std::clamp<std::int64_t>(math::CeilDiv(count, sets::kTile), 1, sets::kMaxSumChunks)),
      totals_(workspace.Reserve<double>(chunks_ * base::kMaxWeightedBins)) {}

void WeightedHistogram::Run(const core::Context& context, const void* input, const void* weights,
                            const Tensor& out) const {
  const auto bins = static_cast<unsigned>(out.numel());
  auto* const sums = static_cast<float*>(out.data());
  const auto sum_chunks = [&]<class Index>(Index) {
    Launch(context, sets::SumChunkWeights<Index>,
           WithPdl({chunks_, sets::kChunkThreads, bins * sizeof(sets::FixedSum)}),
           static_cast<const Index*>(input), static_cast<const std::uint32_t*>(weights), count_,
           bins, totals_.In(context), sums, out.stride(0));
  };
  dtype_ == DataType::kInt32 ? sum_chunks(std::uint32_t{}) : sum_chunks(std::uint64_t{});
  if (chunks_ == 1) return;
  Launch(context, sets::MergeChunkSums, WithPdl({math::CeilDiv(bins, kThreads / kLogicalWarp)}),
         totals_.In(context), static_cast<unsigned>(chunks_), bins, sums, out.stride(0));
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
