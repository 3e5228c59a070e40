#include "cpu/mask/ranks.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/runtime/fault.h"
#include "cpu/mask/compactor.h"
#include "cpu/primitives/block.h"
#include "cpu/primitives/memory.h"
#include "cpu/primitives/set_bits.h"
#include "cpu/runtime/isa.h"
#include "cpu/runtime/parallel.h"
#include "math/divider.h"
#include "math/types.h"

#define HWY_TARGET_INCLUDE "cpu/mask/ranks.cc"
#include <hwy/foreach_target.h>
// Highway's own headers must follow.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Packs one chunk of flags into `words`, and returns how many are true. Only `count` flags exist.
template <class Word>
HWY_FLATTEN std::int64_t PackChunk(const Word* flags, std::int64_t count, Word magnitude,
                                   std::uint64_t* words) {
  const hn::CappedTag<Word, kWordFlags> d;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
  std::int64_t total = 0;
  for (std::int64_t first = 0; first < kChunkFlags; first += kWordFlags) {
    std::uint64_t word = 0;
    if (first + kWordFlags <= count) {
      Prefetch(flags + first, kPrefetchBytes / sizeof(Word), kWordFlags);
      for (std::int64_t i = 0; i < kWordFlags; i += lanes) {
        const auto is_zero =
            hn::Eq(hn::And(hn::LoadU(d, flags + first + i), hn::Set(d, magnitude)), hn::Zero(d));
        std::uint64_t zeros = 0;
        hn::StoreMaskBits(d, is_zero, reinterpret_cast<std::uint8_t*>(&zeros));
        word |= zeros << i;
      }
      word = ~word;
    } else {
      for (std::int64_t i = first; i < count; ++i)
        word |= std::uint64_t{(flags[i] & magnitude) != 0} << (i - first);
    }
    words[first / kWordFlags] = word;
    total += std::popcount(word);
  }
  return total;
}

// Looks up the set bits of each byte in a table, as a loop over them would mispredict on every
// word.
HWY_FLATTEN std::int64_t ListChunk(const std::uint64_t* words,
                                   std::uint16_t* HWY_RESTRICT offsets) {
  const hn::CappedTag<std::uint16_t, 8> d;
  std::uint16_t* next = offsets;
  auto first = hn::Zero(d);
  for (std::int64_t w = 0; w < kChunkFlags / kWordFlags; ++w) {
    const std::uint64_t word = words[w];
    if (word == 0) {
      first = hn::Add(first, hn::Set(d, kWordFlags));
      continue;
    }
#pragma GCC unroll 8
    for (int shift = 0; shift < kWordFlags; shift += 8, first = hn::Add(first, hn::Set(d, 8))) {
      const auto byte = static_cast<std::uint32_t>(word >> shift & 0xff);
      for (std::size_t i = 0; i < 8; i += hn::Lanes(d))
        hn::StoreU(hn::Add(first, hn::LoadU(d, &kSetBitPositions[byte][i])), d, next + i);
      next += std::popcount(byte);
    }
  }
  return next - offsets;
}

template <class Word>
HWY_FLATTEN std::int64_t Compress(const Ranks ranks, Word* to, std::int64_t to_stride,
                                  std::int64_t capacity, const Word* from, std::int64_t from_stride,
                                  std::int64_t first, std::int64_t count) {
  const hn::CappedTag<Word, kWordFlags> d;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
  [[maybe_unused]] const bool has_vectors = to_stride == 1 && from_stride == 1;
  std::int64_t done = 0;
  for (std::int64_t start = 0; start < count && done < capacity; start += kWordFlags) {
    std::uint64_t word = ranks.At(first + start, std::min(count - start, kWordFlags));
    // Only these cases use the compress instruction. Highway emulates the others with tables, which
    // is slower than the scalar loop below.
    if constexpr ((sizeof(Word) == 2 || sizeof(Word) == 4) && HWY_TARGET == HWY_AVX3) {
      if (has_vectors && start + kWordFlags <= count && done + kWordFlags <= capacity &&
          std::popcount(word) * lanes > kWordFlags) {
        Prefetch(from + start, kPrefetchBytes / sizeof(Word), kWordFlags);
        Prefetch(to + done, kPrefetchBytes / sizeof(Word), std::popcount(word));
        for (std::int64_t i = 0; i < kWordFlags; i += lanes) {
          const std::uint64_t part = word >> i & ~std::uint64_t{0} >> (kWordFlags - lanes);
          const auto keep = hn::LoadMaskBits(d, reinterpret_cast<const std::uint8_t*>(&part));
          hn::StoreU(hn::Compress(hn::LoadU(d, from + start + i), keep), d, to + done);
          done += std::popcount(part);
        }
        continue;
      }
    }
    for (; word != 0 && done < capacity; word &= word - 1)
      to[done++ * to_stride] = from[(start + std::countr_zero(word)) * from_stride];
  }
  return done;
}

template <class Word>
HWY_FLATTEN std::int64_t Expand(const Ranks ranks, Word* to, std::int64_t to_stride,
                                const Word* packed, const Word* from, std::int64_t from_stride,
                                std::int64_t first, std::int64_t count) {
  std::int64_t done = 0;
  for (std::int64_t start = 0; start < count; start += kWordFlags) {
    const std::int64_t length = std::min(count - start, kWordFlags);
    std::uint64_t word = ranks.At(first + start, length);
    Word* const out = to + start * to_stride;
    if (word == ~std::uint64_t{0}) {
      CopyStrided(out, to_stride, packed + done, 1, kWordFlags);
      done += kWordFlags;
      continue;
    }
    Prefetch(out, kPrefetchBytes / sizeof(Word), kWordFlags);
    if (to != from) CopyStrided(out, to_stride, from + start * from_stride, from_stride, length);
    for (; word != 0; word &= word - 1) out[std::countr_zero(word) * to_stride] = packed[done++];
  }
  return done;
}

}  // namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::inline triops_abi::cpu {

std::int64_t Ranks::Rank(std::int64_t flag) const {
  std::int64_t rank = before_chunk[flag / kChunkFlags];
  for (std::int64_t first = flag / kChunkFlags * kChunkFlags; first < flag; first += kWordFlags) {
    rank += std::popcount(At(first, std::min(flag - first, kWordFlags)));
  }
  return rank;
}

std::int64_t Ranks::List(std::int64_t chunk, std::uint16_t* offsets) const {
  return TRIOPS_DISPATCH(ListChunk)(words + chunk * (kChunkFlags / kWordFlags), offsets);
}

std::int64_t Ranks::Compress(void* to, std::int64_t to_stride, std::int64_t capacity,
                             const void* from, std::int64_t from_stride, std::size_t element_size,
                             std::int64_t first, std::int64_t count) const {
  return math::VisitWord(element_size, [&]<class Word>(Word) {
    return TRIOPS_DISPATCH(Compress<Word>)(*this, static_cast<Word*>(to), to_stride, capacity,
                                           static_cast<const Word*>(from), from_stride, first,
                                           count);
  });
}

std::int64_t Ranks::Expand(void* to, std::int64_t to_stride, const void* packed, const void* from,
                           std::int64_t from_stride, std::size_t element_size, std::int64_t first,
                           std::int64_t count) const {
  return math::VisitWord(element_size, [&]<class Word>(Word) {
    return TRIOPS_DISPATCH(Expand<Word>)(*this, static_cast<Word*>(to), to_stride,
                                         static_cast<const Word*>(packed),
                                         static_cast<const Word*>(from), from_stride, first, count);
  });
}

Compactor::Compactor(const Tensor& flags, core::Workspace& workspace)
    : count_(static_cast<std::int64_t>(flags.numel())),
      chunks_(math::CeilDiv(count_, kChunkFlags)),
      dtype_(flags.dtype()),
      flags_(flags, workspace),
      words_(workspace.Reserve<std::uint64_t>(chunks_ * (kChunkFlags / kWordFlags))),
      before_chunk_(workspace.Reserve<std::int64_t>(chunks_ + 1)) {}

Ranks Compactor::Rank(const core::Context& context, void* flags,
                      const base::CountCheck& check) const {
  std::uint64_t* const words = words_.In(context);
  std::int64_t* const before = before_chunk_.In(context);
  math::VisitWord(ElementSize(dtype_), [&]<class Word>(Word) {
    const auto* const data = static_cast<const Word*>(flags_.Of(context, flags));
    const auto magnitude = static_cast<Word>(math::MagnitudeBits(dtype_));
    const auto pack = TRIOPS_DISPATCH(PackChunk<Word>);
    ParallelFor(chunks_, kChunkFlags * sizeof(Word), [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t chunk = begin; chunk < end; ++chunk) {
        const std::int64_t first = chunk * kChunkFlags;
        before[chunk + 1] =
            pack(data + first, count_ - first, magnitude, words + first / kWordFlags);
      }
    });
  });
  before[0] = 0;
  std::partial_sum(before, before + chunks_ + 1, before);
  const std::int64_t total = before[chunks_] * check.span;
  if (check.IsBad(total)) core::Throw({check.fault, context.op, total, check.size});
  if (check.count != nullptr) *check.count = total;
  return {words, before};
}

std::pair<Ranks, std::int64_t> Compactor::RankAndCount(const core::Context& context,
                                                       void* flags) const {
  std::int64_t count = 0;
  const Ranks ranks = Rank(context, flags, base::CountCheck::Store(1, &count));
  return {ranks, count};
}

}  // namespace infini::ops::inline triops_abi::cpu
#endif
