#pragma once

// The vector loops of the sets family. Each takes the elements of `span` from a contiguous array,
// and writes from `out[0]` on.

#include <cstdint>

#include "cpu/runtime/parallel.h"
#include "math/binning.h"

namespace infini::ops::inline triops_abi::cpu::sets {

// 64 keys of a bitmap.
struct BitmapWord {
  std::uint64_t bits;
  std::int64_t before;  // The set bits of the earlier words.
};

math::KeyBounds BoundsOf(DataType dtype, const void* input, Span span);

// `span` counts numbers, and not their digits.
void EncodeDigits(DataType dtype, const void* input, Span span, const math::DigitCode& code,
                  std::uint64_t* out);

// By `math::EqualBins`, for floats.
void FindEqualBins(DataType dtype, const void* input, Span span, double min, double max,
                   std::int64_t bins, std::uint64_t* out);

// Sets `before` in each word, and returns the number of set bits.
std::int64_t RankWords(BitmapWord* words, std::int64_t count);

// Replaces each of `count` bit positions by the number of set bits before it.
void RankBits(const BitmapWord* words, std::uint64_t* positions, std::int64_t count);

}  // namespace infini::ops::inline triops_abi::cpu::sets
