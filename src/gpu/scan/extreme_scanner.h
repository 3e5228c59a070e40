#pragma once

#include <cstdint>
#include <optional>

#include "gpu/scan/scan_grid.h"
#include "gpu/scan/short_segments.h"
#include "math/reduce_spec.h"
#include "ops/scan/engine.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// See `lowering::ExtremeScannerEngine`.
class ExtremeScanner {
 public:
  ExtremeScanner(const char* op, bool is_min, const Tensor& input, std::int64_t dim,
                 const Tensor& values, core::Workspace& workspace);

  void Run(const core::Context& context, const Tensor& input, const Tensor& values,
           const Tensor& indices) const;

 private:
  math::ReduceSpec spec_;
  std::optional<ShortSegments> short_segments_;
  ScanGrid grid_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
