#pragma once

// The part of `Scanner` that runs `logcumsumexp`.

#include <optional>

#include "gpu/scan/scan_grid.h"
#include "gpu/scan/short_segments.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

int LogScanNodeWords(DataType dtype);
void RunLogScan(const core::Context& context, const std::optional<ShortSegments>& short_segments,
                const ScanGrid& grid, const Tensor& input, const Tensor& out);

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
