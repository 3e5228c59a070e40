// Picks the scan kernel: register_scan.cuh for small calls on short segments that need no
// conversion, and tile_scan.cuh for everything else, with the tiles that tiling.cc chooses.

#include <algorithm>
#include <bit>

#include "core/dispatch/small_call.h"
#include "gpu/scan/scanner.h"
#include "gpu/scan/tuning.h"
#include "ops/row_layout.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

std::optional<ShortSegments> ShortSegments::Plan(const Tensor& input, std::int64_t dim,
                                                 const Tensor& out, int max_items) {
  if (input.dtype() != out.dtype()) return std::nullopt;
  const auto segments = base::RowLayout::Of(input, dim, {&out});
  const core::Layout along({core::Axis{segments.length, segments.steps}});
  const bool fits_warp = segments.length <= kWarpScanLanes * max_items;
  const bool has_few_rows = segments.IsColumnar(0) && segments.length <= kMaxFewRows;
  const int weight = has_few_rows                          ? 1
                     : fits_warp && max_items == kMaxItems ? kWarpScanWeight
                                                           : kBlockScanWeight;
  if (!core::IsSmallCall(out.numel(), weight) ||
      segments.length > kMaxLanes * std::min(max_items, kMaxBlockScanItems) ||
      !Index32::Fits(segments.starts) || !core::Fits32Bits(segments.starts.Span() + along.Span()))
    return std::nullopt;
  const auto length = static_cast<unsigned>(segments.length);
  // Many columns have threads enough, and coalesce best with the fewest lanes.
  const bool has_many_columns = has_few_rows && !core::IsSmallCall(out.numel(), kBlockScanWeight);
  const unsigned items = has_many_columns ? static_cast<unsigned>(max_items) : kMinItemsPerLane;
  const unsigned lanes =
      std::min(std::bit_ceil(math::CeilDiv(length, items)), fits_warp ? kWarpScanLanes : kMaxLanes);
  return ShortSegments{static_cast<unsigned>(segments.count()),
                       static_cast<unsigned>(std::countr_zero(lanes)),
                       static_cast<int>(length),
                       static_cast<int>(math::CeilDiv(length, lanes)),
                       static_cast<int>(segments.steps[0]),
                       static_cast<int>(segments.steps[1]),
                       OffsetCalculator<Index32, 2>(segments.starts)};
}

Scanner::Scanner(const char* op, base::ScanKind kind, const Tensor& input, std::int64_t dim,
                 const Tensor& out, core::Workspace& workspace)
    : kind_(kind),
      short_segments_(ShortSegments::Plan(input, dim, out,
                                          kind == base::ScanKind::kLogSumExp
                                              ? ShortSegments::kMaxCostlyItems
                                              : ShortSegments::kMaxItems)),
      grid_(op, base::ScanLayout::Of(input, dim, out),
            {static_cast<int>(input.element_size()), static_cast<int>(out.element_size()),
             SharedTileBytes(), kind == base::ScanKind::kLogSumExp},
            NodeWords(out.dtype()), workspace) {}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
