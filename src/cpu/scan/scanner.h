#pragma once

// The scan engine. Segments are grouped into strips of adjacent columns or of short rows. A thread
// scans a strip from end to end, in tiles that stay in the L1 cache (stager.h, tile_scan.h).
//
// A few long strips are also cut into chunks that fit a core's cache, for a chained scan: a thread
// reduces its chunk, waits for the carries of the chunk before, passes its own on, and then scans
// the chunk from the cache. So memory is still read only once.

#include <cstddef>
#include <cstdint>

#include "cpu/primitives/block.h"
#include "ops/scan/engine.h"

namespace infini::ops::inline triops_abi::cpu {

// How a scan is cut into strips, chunks and tiles. It depends on the layouts alone.
struct ScanPartition {
  // A box of [rows, length, columns] within one entry of the batch.
  struct Box {
    core::Offsets at;
    std::int64_t rows, length, columns;
  };

  ScanPartition(const Tensor& input, std::int64_t dim, const Tensor& out);

  Box Strip(std::int64_t number) const;
  // A tile of operand `k`, in the two dimensions that `ScanTile` takes.
  Block BlockOf(const Box& tile, std::size_t k) const;

  base::ScanLayout layout;
  std::int64_t rows = 1, columns = 1;  // The shape of a strip.
  std::int64_t tile_rows = 1, tile_length = 1;
  std::int64_t column_groups = 0, row_groups = 0, strips = 0;
  std::int64_t strip_bytes = 1;
  std::int64_t chunk_length = 0;  // 0 if strips stay whole.
};

// See `lowering::ScannerEngine`.
class Scanner {
 public:
  Scanner(const char* op, base::ScanKind kind, const Tensor& input, std::int64_t dim,
          const Tensor& out, core::Workspace& workspace);

  void Run(const core::Context& context, const Tensor& input, const Tensor& out) const;

 private:
  base::ScanKind kind_;
  ScanPartition partition_;
};

}  // namespace infini::ops::inline triops_abi::cpu
