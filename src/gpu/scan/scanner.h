#pragma once

#include <cstdint>
#include <optional>

#include "gpu/scan/scan_grid.h"
#include "gpu/scan/short_segments.h"
#include "ops/scan/engine.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// See `lowering::ScannerEngine`.
class Scanner {
 public:
  Scanner(const char* op, base::ScanKind kind, const Tensor& input, std::int64_t dim,
          const Tensor& out, core::Workspace& workspace);

  void Run(const core::Context& context, const Tensor& input, const Tensor& out) const;

 private:
  // What dispatch needs to know of the kernels: their shared memory, and the size of a node.
  static int SharedTileBytes();
  int NodeWords(DataType dtype) const;

  base::ScanKind kind_;
  std::optional<ShortSegments> short_segments_;
  ScanGrid grid_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
