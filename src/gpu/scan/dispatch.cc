// Picks the scan kernel: warp_scan.cuh for small sums and products of short segments that need no
// conversion, and tile_scan.cuh for everything else, with the tiles that tiling.cc chooses.

#include <algorithm>
#include <bit>

#include "core/dispatch/small_call.h"
#include "gpu/scan/scanner.h"
#include "gpu/scan/tuning.h"
#include "ops/row_layout.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

std::optional<ShortSegments> PlanShortSegments(const Tensor& input, std::int64_t dim,
                                               const Tensor& out) {
  constexpr unsigned kMaxLanes = ShortSegments::kMaxLanes;
  if (input.dtype() != out.dtype() || !core::IsSmallCall(out.numel(), kWarpScanWeight))
    return std::nullopt;
  const auto segments = base::RowLayout::Of(input, dim, {&out});
  const core::Layout along({core::Axis{segments.length, segments.steps}});
  if (segments.length > kMaxLanes * ShortSegments::kMaxItems || !Index32::Fits(segments.starts) ||
      !core::Fits32Bits(segments.starts.Span() + along.Span()))
    return std::nullopt;
  const auto length = static_cast<unsigned>(segments.length);
  const unsigned lanes =
      std::min(std::bit_ceil(math::CeilDiv(length, kMinItemsPerLane)), kMaxLanes);
  return ShortSegments{static_cast<unsigned>(segments.count()),
                       static_cast<unsigned>(std::countr_zero(lanes)),
                       static_cast<int>(length),
                       static_cast<int>(math::CeilDiv(length, lanes)),
                       static_cast<int>(segments.steps[0]),
                       static_cast<int>(segments.steps[1]),
                       OffsetCalculator<Index32, 2>(segments.starts)};
}

}  // namespace

Scanner::Scanner(const char* op, base::ScanKind kind, const Tensor& input, std::int64_t dim,
                 const Tensor& out, core::Workspace& workspace)
    : kind_(kind),
      short_segments_(kind == base::ScanKind::kLogSumExp ? std::nullopt
                                                         : PlanShortSegments(input, dim, out)),
      grid_(op, base::ScanLayout::Of(input, dim, out),
            {static_cast<int>(input.element_size()), static_cast<int>(out.element_size()),
             SharedTileBytes(), kind == base::ScanKind::kLogSumExp},
            NodeWords(out.dtype()), workspace) {}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
