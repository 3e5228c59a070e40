#pragma once

// How a block of the attention kernel is tiled. It was tuned on an H200.

#include <algorithm>

#include "gpu/tuning.h"
#include "ops/attention/partition.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::attention {

// A warp needs up to 255 registers, so a multiprocessor holds two blocks of four warps.
inline constexpr int kWarps = 4;
inline constexpr int kBlockThreads = 32 * kWarps;
inline constexpr int kBlocksPerMultiprocessor = 2;

// Every GPU with tensor cores for bfloat16 gives a block 99 KiB, and all others give 64.
inline constexpr int kNativeSharedBytes = 99 << 10;
inline constexpr int kPortableSharedBytes = 64 << 10;

// A stage of the pipeline holds a tile of keys or of values, of up to this size.
inline constexpr int kMaxStageBytes = 16 << 10;
inline constexpr int kMaxStages = 6;

// Starting a task takes as long as four tiles of keys. So a task has several splits if there are
// enough pairs of a sequence and a key head, in proportion to the blocks that run at once.
constexpr int SplitShiftFor(double pairs_per_block) {
  return pairs_per_block >= 1 ? 2 : pairs_per_block >= 0.125 ? 1 : 0;
}

// Tokens of no sequence are zeroed by up to this many blocks, which all start at once.
inline constexpr int kMaxZeroingBlocks = 256;

// Shared memory starts with the addresses of the rows to be copied: of up to 128 queries, and of
// two chunks of keys and values. A chunk has a key for each thread. The task and the normalizers of
// 8 rows for each warp follow, in a multiple of 128 bytes that keeps the tiles aligned.
inline constexpr int kMaxRows = 128;
inline constexpr int kChunkKeys = kBlockThreads;
inline constexpr int kPassedRows = 8;
inline constexpr int kStateBytes = (kMaxRows + 2 * 2 * kChunkKeys) * sizeof(void*) + 3 * 128;

// The rows that one matrix instruction takes.
inline constexpr int kFragmentRows = base::attention::kSplitTileRows;

// Heads are padded with zeros to the width of a kernel.
constexpr int WidthFor(int head_size) {
  return head_size <= 64 ? 64 : head_size <= 128 ? 128 : 256;
}

// The warps of a prompt's task share a tile of keys, and each has its own rows. Those of a split
// share the rows, and each has its own part of the keys. Any other warps only copy. Of all this,
// only `keys` and `key_warps` order a sum, and they depend only on the kind of matrix unit.
struct Tiling {
  constexpr Tiling(int element_size, int width, bool is_split, bool is_native)
      : row_bytes(width * element_size),
        keys(std::min(is_split ? +kChunkKeys : +base::attention::kMaxTileKeys,
                      kMaxStageBytes / row_bytes)) {
    const int budget = is_native ? +kNativeSharedBytes : +kPortableSharedBytes;
    if (is_split) {
      // A product takes 16 keys of halves, or 8 of floats.
      key_warps = std::min(+kWarps, keys / (element_size == 2 ? 16 : 8));
    } else {
      // Two fragments of rows halve the loads of keys, if their sums fit in the registers.
      fragments = row_bytes <= (is_native ? 256 : 128) ? 2 : 1;
      // The portable product of halves needs registers of its own, so it gets fewer scores.
      if (!is_native && element_size == 2) keys /= 2;
      row_warps = kWarps;
      while (shared_bytes() > budget) row_warps /= 2;
    }
    // The first copies may reach the second chunk's first keys, but not its values.
    const int max_stages = std::min(+kMaxStages, 2 * kChunkKeys / keys + 2);
    stages = std::min(max_stages, ((budget - kStateBytes) / row_bytes - rows()) / keys);
  }

  constexpr int warp_rows() const { return fragments * kFragmentRows; }
  constexpr int rows() const { return row_warps * warp_rows(); }
  constexpr int shared_bytes() const { return kStateBytes + (rows() + stages * keys) * row_bytes; }

  int row_bytes;
  int keys;
  int row_warps = 1, key_warps = 1;
  int fragments = 1;
  int stages = 2;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::attention
