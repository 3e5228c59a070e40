#pragma once

#include <cstdint>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "core/runtime/fault.h"
#include "gpu/scan/tiling.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// What the blocks of one launch need to find their tiles, and each other.
struct TileChain {
  std::uint32_t first_tile;
  unsigned* tile_counter;  // Null unless tiles are chained.
  std::uint64_t* nodes;
};

// The tiles of a scan, and the memory of their look-back. tile_scan.cuh launches a kernel on them.
class ScanGrid {
 public:
  // A node of the look-back has `node_words`.
  ScanGrid(const char* op, const base::ScanLayout& layout, ScanTiling::Bytes bytes, int node_words,
           core::Workspace& workspace)
      : tiling_(layout, bytes) {
    if (tiling_.count > ScanTiling::kMaxTiles)
      core::ThrowVendorError(op, "plan the scan", "the tensor is too large");
    if (!tiling_.IsChained()) return;
    word_count_ = kCounterWords + tiling_.node_count * node_words;
    words_ = workspace.Reserve<std::uint64_t>(word_count_);
  }

  const ScanTiling& tiling() const { return tiling_; }

  // The tile counter and the nodes. They must be zeros when the chain starts.
  std::uint64_t* words(const core::Context& context) const { return words_.In(context); }
  std::int64_t word_count() const { return word_count_; }

  TileChain Chain(const core::Context& context) const {
    if (!tiling_.IsChained()) return {};
    return {0, reinterpret_cast<unsigned*>(words(context)), words(context) + kCounterWords};
  }

 private:
  // The tile counter has a cache line to itself, ahead of the look-back nodes.
  static constexpr std::int64_t kCounterWords = core::Workspace::kAlignment / sizeof(std::uint64_t);

  ScanTiling tiling_;
  std::int64_t word_count_ = 0;
  core::Workspace::Part<std::uint64_t> words_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
