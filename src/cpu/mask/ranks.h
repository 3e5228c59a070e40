#pragma once

// The first pass of compaction packs the flags into a bitmap, and takes a prefix sum of the true
// flags in each chunk. In the second pass a thread can then start anywhere, and reads only one bit
// for each flag.

#include <cstddef>
#include <cstdint>

namespace infini::ops::inline triops_abi::cpu {

inline constexpr std::int64_t kWordFlags = 64;
inline constexpr std::int64_t kChunkFlags = 4096;

struct Ranks {
  // The bits of `count` flags from `first` on. `count` is from 1 to 64.
  std::uint64_t At(std::int64_t first, std::int64_t count) const {
    const std::uint64_t* const word = words + (first >> 6);
    const auto shift = static_cast<int>(first & 63);
    const std::uint64_t bits = shift + count <= kWordFlags
                                   ? word[0] >> shift
                                   : word[0] >> shift | word[1] << (kWordFlags - shift);
    return bits & ~std::uint64_t{0} >> (kWordFlags - count);
  }

  // How many flags before `flag` are true.
  std::int64_t Rank(std::int64_t flag) const;

  // Writes the offsets of the true flags within a chunk, and returns their number. It may overwrite
  // 8 more entries.
  std::int64_t List(std::int64_t chunk, std::uint16_t* offsets) const;

  // For the `count` flags from `first` on, copies the elements of the true ones, and returns their
  // number. It stops after `capacity` elements, and may overwrite the rest of that capacity.
  std::int64_t Compress(void* to, std::int64_t to_stride, std::int64_t capacity, const void* from,
                        std::int64_t from_stride, std::size_t element_size, std::int64_t first,
                        std::int64_t count) const;

  // The reverse: `to` gets the next element of `packed` at each true flag, and that of `from` at
  // the others. Returns how many of `packed` it used.
  std::int64_t Expand(void* to, std::int64_t to_stride, const void* packed, const void* from,
                      std::int64_t from_stride, std::size_t element_size, std::int64_t first,
                      std::int64_t count) const;

  const std::uint64_t* words;
  const std::int64_t* before_chunk;  // The true flags before each chunk, and then their total.
};

}  // namespace infini::ops::inline triops_abi::cpu
