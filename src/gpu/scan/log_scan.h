#pragma once

// The part of `Scanner` that runs `logcumsumexp`.

#include "gpu/scan/scan_grid.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

int LogScanNodeWords(DataType dtype);
void RunLogScan(const core::Context& context, const ScanGrid& grid, const Tensor& input,
                const Tensor& out);

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
