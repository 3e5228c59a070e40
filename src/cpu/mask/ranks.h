#pragma once

// Numbers the true flags of a mask, for `masked_select`, `masked_scatter` and `nonzero`. One pass
// packs the flags into bits and counts them by chunk. Each thread can then start anywhere, and the
// second pass reads an eighth of a byte for each flag.

#include <cstddef>
#include <cstdint>

namespace infini::ops::inline triops_abi::cpu {

inline constexpr std::int64_t kWordFlags = 64;
inline constexpr std::int64_t kChunkFlags = 4096;

struct Ranks {
  // The `count` flags from `first` on, which are at most 64.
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

  // Writes the places of the true flags within a chunk, and up to 8 more values. Returns how many.
  std::int64_t List(std::int64_t chunk, std::uint16_t* offsets) const;

  // Copies the elements of the true flags among the `count` from `first` on. It stops after
  // `capacity` of them, and returns how many it copied. The rest of that room may be overwritten.
  std::int64_t Compress(void* to, std::int64_t to_stride, std::int64_t capacity, const void* from,
                        std::int64_t from_stride, std::size_t element_size, std::int64_t first,
                        std::int64_t count) const;

  // The reverse: `to` gets the next element of `packed` at each true flag, and that of `from` at
  // the others. Returns how many of `packed` it used.
  std::int64_t Expand(void* to, std::int64_t to_stride, const void* packed, const void* from,
                      std::int64_t from_stride, std::size_t element_size, std::int64_t first,
                      std::int64_t count) const;

  const std::uint64_t* words;
  const std::int64_t* before_chunk;  // One more than there are chunks.
};

}  // namespace infini::ops::inline triops_abi::cpu
