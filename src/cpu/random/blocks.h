#pragma once

#include <algorithm>
#include <cstdint>

#include "cpu/runtime/parallel.h"
#include "math/distributions.h"
#include "math/divider.h"

namespace infini::ops::inline triops_abi::cpu {

// Consecutive blocks of a stream. Philox and what uses its bits are separate loops, since each
// vectorises in its own way. They meet in this buffer, which stays in the L1 cache.
struct RandomBlocks {
  static constexpr std::int64_t kCapacity = 128;

  void Generate(const math::RandomStream& stream, std::int64_t first, std::int64_t count);

  math::RandomBlock operator[](std::int64_t i) const {
    return {words[0][i], words[1][i], words[2][i], words[3][i]};
  }

  alignas(64) std::uint32_t words[4][kCapacity];
};

// Divides `count` items among threads and into chunks, and calls `body(blocks, first, length)` for
// each chunk. A block serves `per_block` items, and `blocks` starts with that of item `first`.
template <class Body>
void ForEachChunk(const math::RandomStream& stream, std::int64_t count, std::int64_t per_block,
                  const Body& body) {
  // Making a block and using it takes about as long as this much memory traffic.
  constexpr std::int64_t kBytesPerBlock = 64;
  const std::int64_t chunk = RandomBlocks::kCapacity * per_block;
  ParallelFor(math::CeilDiv(count, chunk), RandomBlocks::kCapacity * kBytesPerBlock,
              [&](std::int64_t begin, std::int64_t end) {
                RandomBlocks blocks;
                for (std::int64_t i = begin; i < end; ++i) {
                  const std::int64_t length = std::min(chunk, count - i * chunk);
                  blocks.Generate(stream, i * RandomBlocks::kCapacity,
                                  math::CeilDiv(length, per_block));
                  body(blocks, i * chunk, length);
                }
              });
}

}  // namespace infini::ops::inline triops_abi::cpu
