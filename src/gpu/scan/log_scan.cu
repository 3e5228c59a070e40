// `logcumsumexp`, by tile_scan.cuh or register_scan.cuh. A total is a `math::LogSum`, so an element
// costs one exponential when its slice is reduced, and another and a logarithm when it is scanned.

#include "gpu/scan/log_scan.h"

#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <type_traits>

#include "gpu/scan/register_scan.cuh"
#include "gpu/scan/tile_scan.cuh"
#include "math/log_sum.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// log(1 + x) for a finite x >= 0 or NaN, within two ulps. The library's also serves negative and
// infinite arguments, and takes nearly twice the instructions.
__device__ inline float Log1pOfRest(float x) {
  // 1 + x = 2^k (1 + f), with 1 + f between sqrt(1/2) and sqrt(2). `exponent` is k * 2^23.
  constexpr std::uint32_t kOne = 0x3f800000;
  constexpr std::uint32_t kRootOfHalf = 0x3f3504f3;
  const std::uint32_t exponent = (std::bit_cast<std::uint32_t>(1 + x) - kRootOfHalf) & 0xff800000;
  const auto scale = std::bit_cast<float>(kOne - exponent);
  const float f = std::fma(x, scale, scale - 1);
  // A minimax fit of (log(1 + f) - f) / f^2 on that range.
  float tail = 0.0873485133F;
  tail = std::fma(tail, f, -0.143076211F);
  tail = std::fma(tail, f, 0.149180159F);
  tail = std::fma(tail, f, -0.16570498F);
  tail = std::fma(tail, f, 0.199620679F);
  tail = std::fma(tail, f, -0.250017554F);
  tail = std::fma(tail, f, 0.333339512F);
  tail = std::fma(tail, f, -0.499999911F);
  return std::fma(static_cast<float>(exponent), std::numbers::ln2_v<float> * 0x1p-23F,
                  std::fma(tail * f, f, f));
}

__device__ inline double Log1pOfRest(double x) { return std::log1p(x); }

template <class T>
struct ScanMath<math::LogSumExp, T> {
  using Number = std::conditional_t<math::Half<T>, float, T>;
  using Total = math::LogSum<Number>;
  static constexpr bool kSumsFloats = false;
  static constexpr bool kIsScaled = false;

  __device__ static Total Identity() { return math::LogSumExp::Identity<Number>(); }
  __device__ static Total Combine(Total earlier, Total later) {
    return math::LogSumExp{}(earlier, later);
  }
  __device__ static Total Append(Total total, T element) {
    return total.With(math::Convert<Number, Halves>(element));
  }
  template <class Element>
  __device__ static Total TotalOf(unsigned first, unsigned end, const Element& element) {
    Total total = Identity();
    [[maybe_unused]] constexpr int kUnroll = sizeof(T) == 8 ? 1 : 4;
#pragma unroll kUnroll
    for (unsigned i = first; i < end; ++i) total = Append(total, element(i));
    return total;
  }
  __device__ static T Result(Total total) {
    return math::Convert<T, Halves>(total.max + Log1pOfRest(total.rest));
  }
};

namespace {

struct LogScanCall {
  const void* input;
  void* out;
};

// The functions of a double need more registers than full occupancy leaves.
template <class T>
__global__ void __launch_bounds__(kThreads, sizeof(T) == 8 ? 2 : kResidentBlocks)
    ScanLogSums(const LogScanCall call, const TileChain chain,
                const TRIOPS_GRID_CONSTANT ScanTiling tiling) {
  __shared__ typename ScanMath<math::LogSumExp, T>::Total scratch[2 * kThreads];
  const ClaimedTiles tiles(chain, tiling);
  const ScanTile& tile = tiles.own();
  const T* const input = static_cast<const T*>(call.input) + tile.at[base::ScanLayout::kInput];
  const auto out = [&] { return static_cast<T*>(call.out) + tile.at[base::ScanLayout::kOut]; };
  T* const smem = SharedTileFor(tiling, input, false, out());

  tiles.PrefetchLater(chain, tiling, call.input, sizeof(T));
  CopyToSharedTile({tiling.input_walk, tile}, input, smem);
  __syncthreads();
  ScanSharedTile<math::LogSumExp>(tiling, tile, smem, scratch, chain.nodes);
  __syncthreads();
  StoreSharedTile({tiling.out_walk, tile}, out(), smem);
}

}  // namespace

int LogScanNodeWords(DataType dtype) {
  return dtype == DataType::kFloat64 ? ScanNode<math::LogSum<double>>::kWords
                                     : ScanNode<math::LogSum<float>>::kWords;
}

void RunLogScan(const core::Context& context, const std::optional<ShortSegments>& short_segments,
                const ScanGrid& grid, const Tensor& input, const Tensor& out) {
  math::VisitType(out.dtype(), [&]<class T>(T) {
    if constexpr (IsFloatingPoint(math::kDataTypeOf<T>)) {
      if (!short_segments)
        return LaunchOverTiles(context, ScanLogSums<T>, grid, {input.data(), out.data()});
      LaunchShortSegments<math::LogSumExp, T, ShortSegments::kMaxCostlyItems>(
          context, *short_segments, input, out);
    }
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
