#include "cpu/primitives/block.h"

#include <algorithm>
#include <cstdlib>
#include <type_traits>
#include <utility>

#include "cpu/primitives/memory.h"
#include "cpu/runtime/isa.h"
#include "math/types.h"

#define HWY_TARGET_INCLUDE "cpu/primitives/block.cc"
#include <hwy/foreach_target.h>
// Highway's own headers must follow.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

#if HWY_TARGET == HWY_SCALAR
template <class Word>
constexpr std::int64_t kSquare = 1;

template <class D, class Word>
void TransposeSquares(D /*d*/, Word* to, std::int64_t /*to_pitch*/, const Word* from,
                      std::int64_t /*from_pitch*/) {
  *to = *from;
}
#else
template <class Word>
constexpr std::int64_t kSquare = 16 / sizeof(Word);

// Fills a vector with blocks of 16 bytes that are `step` elements apart.
template <class D, class Word>
HWY_INLINE hn::Vec<D> LoadBlocks(D d, const Word* from, [[maybe_unused]] std::int64_t step) {
  constexpr std::int64_t kBlocks = hn::MaxLanes(D()) / kSquare<Word>;
  if constexpr (kBlocks == 1) {
    return hn::LoadU(d, from);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, LoadBlocks(half, from + kBlocks / 2 * step, step),
                       LoadBlocks(half, from, step));
  }
}

// Transposes a square for each 16 bytes of a vector. They lie one below the other in `from`, and
// side by side in `to`. Interleaving the upper half of the rows with the lower one, log2(n) times,
// transposes n by n.
template <class D, class Word>
HWY_INLINE void TransposeSquares(D d, Word* to, std::int64_t to_pitch, const Word* from,
                                 std::int64_t from_pitch) {
  constexpr std::int64_t kSide = kSquare<Word>;
  hn::Vec<D> rows[kSide];
  for (std::int64_t i = 0; i < kSide; ++i)
    rows[i] = LoadBlocks(d, from + i * from_pitch, kSide * from_pitch);
  for (std::int64_t round = 1; round < kSide; round *= 2) {
    hn::Vec<D> mixed[kSide];
    for (std::int64_t i = 0; i < kSide / 2; ++i) {
      mixed[2 * i] = hn::InterleaveLower(d, rows[i], rows[i + kSide / 2]);
      mixed[2 * i + 1] = hn::InterleaveUpper(d, rows[i], rows[i + kSide / 2]);
    }
    for (std::int64_t i = 0; i < kSide; ++i) rows[i] = mixed[i];
  }
  for (std::int64_t i = 0; i < kSide; ++i) hn::StoreU(rows[i], d, to + i * to_pitch);
}
#endif

// A step of a transposition takes this many columns. More would evict one another from the L1
// cache if they lie a power of two apart.
constexpr std::size_t kStepColumns = 8;

template <class Word>
bool IsTransposed(const Block& block) {
  return block.row_stride == 1 && block.column_stride != 0 &&
         block.columns >= std::max<std::int64_t>(kSquare<Word>, kStepColumns) &&
         block.rows >= std::max<std::int64_t>(kSquare<Word>, 2);
}

// Transposes between a block with contiguous columns and a row-major buffer, from whichever is
// const. The columns are too short for the hardware prefetcher, so it prefetches them itself,
// unless they share cache lines.
template <class Dense, class Strided>
void MoveTransposed(Dense* dense, std::int64_t dense_pitch, Strided* strided, const Block& block) {
  constexpr bool kPacks = std::is_const_v<Strided>;
  constexpr std::int64_t kSide = kSquare<Dense>;
  const hn::CappedTag<std::remove_const_t<Dense>,
                      std::max<std::size_t>(kSide, kPacks ? kStepColumns : 1)>
      d;
  constexpr std::int64_t kWidth = hn::MaxLanes(d);
  constexpr std::int64_t kColumnsAhead = 16;
  const auto [columns, rows, pitch, one] = block;
  const bool prefetches = std::abs(pitch) * std::int64_t{sizeof(Dense)} >= kCacheLine;
  // The last square of each direction ends with the block, and so may overlap the one before.
  for (std::int64_t first = 0; first < columns; first += kWidth) {
    const std::int64_t c = std::min(first, columns - kWidth);
    for (std::int64_t i = 0; prefetches && i < kWidth; ++i)
      Prefetch(strided, (c + i + kColumnsAhead) * pitch, rows);
    for (std::int64_t top = 0; top < rows; top += kSide) {
      const std::int64_t r = std::min(top, rows - kSide);
      if constexpr (kPacks) {
        TransposeSquares(d, dense + r * dense_pitch + c, dense_pitch, strided + c * pitch + r,
                         pitch);
      } else {
        TransposeSquares(d, strided + c * pitch + r, pitch, dense + r * dense_pitch + c,
                         dense_pitch);
      }
    }
  }
}

template <class Word>
void CopyBlock(Word* HWY_RESTRICT to, const Block to_block, const Word* HWY_RESTRICT from,
               Block block) {
  const auto is_one_row = [](const Block& b) {
    return b.row_stride == b.columns * b.column_stride;
  };
  if (is_one_row(block) && is_one_row(to_block)) block.columns *= std::exchange(block.rows, 1);
  const std::int64_t columns = block.columns;
  if (block.column_stride == 1 && to_block.column_stride == 1 && columns > 2) {
    for (std::int64_t r = 0; r < block.rows; ++r) {
      Prefetch(from, r * block.row_stride + kPrefetchBytes / sizeof(Word));
      CopyRow(to + r * to_block.row_stride, from + r * block.row_stride, columns * sizeof(Word));
    }
    return;
  }
  // If the rows are too short for a vector, the inner loop goes down the columns, in bands of rows
  // that stay in the L1 cache.
  constexpr std::int64_t kBandRows = 64;
  if (columns < 8 && block.rows > columns) {
    for (std::int64_t top = 0; top < block.rows; top += kBandRows) {
      for (std::int64_t c = 0; c < columns; ++c) {
        CopyStrided(to + (top * to_block.row_stride + c * to_block.column_stride),
                    to_block.row_stride, from + (top * block.row_stride + c * block.column_stride),
                    block.row_stride, std::min(kBandRows, block.rows - top));
      }
    }
    return;
  }
  const bool is_mirrored = block.column_stride < 0 &&
                           block.row_stride == -columns * block.column_stride &&
                           block.row_stride * std::int64_t{sizeof(Word)} <= kPrefetchBytes;
  for (std::int64_t r = 0; r < block.rows; ++r) {
    Word* const out = to + r * to_block.row_stride;
    const Word* const in = from + r * block.row_stride;
    // Reading each row backwards, and the rows forwards, defeats the hardware prefetcher.
    if (is_mirrored) Prefetch(in, kPrefetchBytes / sizeof(Word), block.row_stride);
    if (to_block.column_stride != 1) {
      CopyStrided(out, to_block.column_stride, in, 1, columns);
    } else if (block.column_stride == 0) {
      std::fill_n(out, columns, *in);
    } else if (block.column_stride == 2) {
      CopyStrided(out, 1, in, 2, columns);
    } else if (block.column_stride == -1) {
      CopyStrided(out, 1, in, -1, columns);
    } else {
      CopyStrided(out, 1, in, block.column_stride, columns);
    }
  }
}

template <class Word>
HWY_FLATTEN void Pack(Word* dense, std::int64_t pitch, const Word* from, const Block& block) {
  if (IsTransposed<Word>(block)) return MoveTransposed(dense, pitch, from, block);
  CopyBlock(dense, {block.columns, block.rows, 1, pitch}, from, block);
}

template <class Word>
HWY_FLATTEN void Unpack(Word* to, const Word* dense, std::int64_t pitch, const Block& block) {
  if (IsTransposed<Word>(block)) return MoveTransposed(dense, pitch, to, block);
  CopyBlock(to, block, dense, {block.columns, block.rows, 1, pitch});
}

}  // namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::inline triops_abi::cpu {

void PackBlock(void* dense, std::int64_t pitch, const void* from, const Block& block,
               std::size_t element_size) {
  math::VisitWord(element_size, [&]<class Word>(Word) {
    TRIOPS_DISPATCH(Pack<Word>)(static_cast<Word*>(dense), pitch, static_cast<const Word*>(from),
                                block);
  });
}

void UnpackBlock(void* to, const void* dense, std::int64_t pitch, const Block& block,
                 std::size_t element_size) {
  math::VisitWord(element_size, [&]<class Word>(Word) {
    TRIOPS_DISPATCH(Unpack<Word>)(static_cast<Word*>(to), static_cast<const Word*>(dense), pitch,
                                  block);
  });
}

}  // namespace infini::ops::inline triops_abi::cpu
#endif
