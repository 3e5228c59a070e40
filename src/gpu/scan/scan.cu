// `cumsum` and `cumprod` of every dtype, by the chained scan of tile_scan.cuh or by
// register_scan.cuh.

#include <cstdint>
#include <type_traits>

#include "gpu/primitives/launch.cuh"
#include "gpu/scan/log_scan.h"
#include "gpu/scan/register_scan.cuh"
#include "gpu/scan/scanner.h"
#include "gpu/scan/tile_scan.cuh"
#include "math/scan_ops.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using base::ScanLayout;

constexpr std::size_t kInput = ScanLayout::kInput;
constexpr std::size_t kOut = ScanLayout::kOut;

struct ScanCall {
  core::Operand input, out;
  bool multiplies;
};

template <class T>
__global__ void __launch_bounds__(kThreads, kResidentBlocks)
    ScanTiles(const ScanCall call, const TileChain chain,
              const TRIOPS_GRID_CONSTANT ScanTiling tiling) {
  // It is sized for products, whose totals are the larger.
  __shared__ typename ScanMath<math::Product, T>::Total scratch[2 * kThreads];
  const ClaimedTiles tiles(chain, tiling);
  const ScanTile& tile = tiles.own();
  const auto size = static_cast<unsigned>(ElementSize(call.input.dtype));
  const auto input = [&] { return static_cast<char*>(call.input.data) + tile.at[kInput] * size; };
  const auto out = [&] { return static_cast<T*>(call.out.data) + tile.at[kOut]; };
  T* const smem = SharedTileFor(tiling, input(), call.input.dtype != call.out.dtype, out());

  tiles.PrefetchLater(chain, tiling, call.input.data, size);
  LoadSharedTile({tiling.input_walk, tile}, input(), call.input.dtype, call.out.dtype, smem);
  __syncthreads();
  if (call.multiplies) {
    ScanSharedTile<math::Product>(tiling, tile, smem, scratch, chain.nodes);
  } else {
    ScanSharedTile<math::Sum>(tiling, tile, smem, scratch, chain.nodes);
  }
  __syncthreads();
  StoreSharedTile({tiling.out_walk, tile}, out(), smem);
}

// Integers of one width share a kernel.
template <class T>
using Scanned = std::conditional_t<IsFloatingPoint(math::kDataTypeOf<T>), T, math::WordOf<T>>;

// Calls `visitor` with the sum or the product, and a zero of the type that `dtype` is scanned as.
template <class Visitor>
void VisitScan(base::ScanKind kind, DataType dtype, const Visitor& visitor) {
  math::VisitType(dtype, [&]<class T>(T) {
    if (kind == base::ScanKind::kSum) return visitor(math::Sum{}, Scanned<T>{});
    return visitor(math::Product{}, Scanned<T>{});
  });
}

}  // namespace

int Scanner::SharedTileBytes() { return kResidentBytes; }

int Scanner::NodeWords(DataType dtype) const {
  if (kind_ == base::ScanKind::kLogSumExp) return LogScanNodeWords(dtype);
  int words = 0;
  VisitScan(kind_, dtype, [&]<class Op, class T>(Op, T) {
    words = ScanNode<typename ScanMath<Op, T>::Total>::kWords;
  });
  return words;
}

void Scanner::Run(const core::Context& context, const Tensor& input, const Tensor& out) const {
  if (kind_ == base::ScanKind::kLogSumExp)
    return RunLogScan(context, short_segments_, grid_, input, out);
  if (short_segments_) {
    return VisitScan(kind_, out.dtype(), [&]<class Op, class T>(Op, T) {
      LaunchShortSegments<Op, T, ShortSegments::kMaxItems>(context, *short_segments_, input, out);
    });
  }
  const auto kernel =
      math::VisitType(out.dtype(), []<class T>(T) { return &ScanTiles<Scanned<T>>; });
  LaunchOverTiles(context, kernel, grid_, {input, out, kind_ == base::ScanKind::kProduct});
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
