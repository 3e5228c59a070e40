// Philox in vectors, and plain loops over its blocks that the compiler vectorises.

#include <algorithm>

#include "cpu/random/blocks.h"
#include "cpu/random/random.h"
#include "cpu/runtime/isa.h"

#define HWY_TARGET_INCLUDE "cpu/random/generator.cc"
#include <hwy/foreach_target.h>
// Highway's own headers must follow.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
void GenerateBlocks(math::RandomStream stream, std::int64_t first, std::int64_t count,
                    RandomBlocks& blocks) {
  for (std::int64_t i = 0; i < count; ++i) {
    const math::RandomBlock block = stream.Block(first + i);
    for (int w = 0; w < 4; ++w) blocks.words[w][i] = block[w];
  }
}
#else
// `math::Philox`, with each word in the low half of a 64-bit lane, where the multiplication takes
// it from. The high halves are never cleared. The compiler's own vector code takes twice as long.
void GenerateBlocks(math::RandomStream stream, std::int64_t first, std::int64_t count,
                    RandomBlocks& blocks) {
  namespace hn = hwy::HWY_NAMESPACE;
  constexpr int kRounds = 10;
  constexpr int kMaxLanes = 8;
  const hn::CappedTag<std::uint64_t, kMaxLanes> d;
  const hn::Repartition<std::uint32_t, decltype(d)> halves;
  const hn::Rebind<std::uint32_t, decltype(d)> narrow;
  HWY_ALIGN std::uint64_t keys[2][kRounds][kMaxLanes];
  for (std::uint64_t round = 0; round < kRounds; ++round) {
    hn::StoreU(hn::Set(d, stream.seed + round * 0x9E3779B9), d, keys[0][round]);
    hn::StoreU(hn::Set(d, (stream.seed >> 32) + round * 0xBB67AE85), d, keys[1][round]);
  }
  const auto firsts = hn::Iota(d, first);
  for (std::int64_t i = 0; i < count; i += static_cast<std::int64_t>(hn::Lanes(d))) {
    auto word0 = hn::Add(firsts, hn::Set(d, i));
    auto word1 = hn::ShiftRight<32>(word0);
    auto word2 = hn::Set(d, stream.offset);
    auto word3 = hn::ShiftRight<32>(word2);
    for (int round = 0; round < kRounds; ++round) {
      const auto product0 = hn::MulEven(hn::BitCast(halves, word0), hn::Set(halves, 0xD2511F53));
      const auto product1 = hn::MulEven(hn::BitCast(halves, word2), hn::Set(halves, 0xCD9E8D57));
      word0 = hn::Xor(hn::ShiftRight<32>(product1), hn::Xor(word1, hn::LoadU(d, keys[0][round])));
      word2 = hn::Xor(hn::ShiftRight<32>(product0), hn::Xor(word3, hn::LoadU(d, keys[1][round])));
      word1 = product1;
      word3 = product0;
    }
    hn::StoreU(hn::TruncateTo(narrow, word0), narrow, blocks.words[0] + i);
    hn::StoreU(hn::TruncateTo(narrow, word1), narrow, blocks.words[1] + i);
    hn::StoreU(hn::TruncateTo(narrow, word2), narrow, blocks.words[2] + i);
    hn::StoreU(hn::TruncateTo(narrow, word3), narrow, blocks.words[3] + i);
  }
}
#endif

template <class Distribution>
HWY_FLATTEN void Distribute(Distribution distribution, const RandomBlocks& blocks,
                            std::int64_t count, void* HWY_RESTRICT out) {
  using Word = math::WordOf<typename Distribution::Value>;
  constexpr int kValues = Distribution::kValues;
  const auto write = [&](std::int64_t block, int length) {
    const auto values = distribution(blocks[block]);
    for (int v = 0; v < length; ++v)
      static_cast<Word*>(out)[block * kValues + v] = std::bit_cast<Word>(values[v]);
  };
  for (std::int64_t i = 0; i < count / kValues; ++i) write(i, kValues);
  if (count % kValues != 0) write(count / kValues, static_cast<int>(count % kValues));
}

}  // namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::inline triops_abi::cpu {

void RandomBlocks::Generate(const math::RandomStream& stream, std::int64_t first,
                            std::int64_t count) {
  TRIOPS_DISPATCH(GenerateBlocks)(stream, first, count, *this);
}

void Generator::Fill(const core::Context& /*context*/, const base::RandomSource& source,
                     const math::Distribution& distribution, std::int64_t count, void* out) const {
  distribution.Visit([&]<class Distribution>(const Distribution& typed) {
    const auto distribute = TRIOPS_DISPATCH(Distribute<Distribution>);
    auto* const values = static_cast<typename Distribution::Value*>(out);
    ForEachChunk(source.Load(), count, Distribution::kValues,
                 [&](const RandomBlocks& blocks, std::int64_t first, std::int64_t length) {
                   distribute(typed, blocks, length, values + first);
                 });
  });
}

void Generator::ShuffleTies(const core::Context& /*context*/, const base::RandomSource& source,
                            std::int64_t count, const std::uint32_t* keys,
                            std::int64_t* indices) const {
  const math::RandomStream stream = source.Load();
  ParallelFor(count - 1, sizeof(*keys), [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      if (keys[i] == keys[i + 1]) [[unlikely]]
        math::ShuffleTiesAt(stream, keys, indices, count, i);
    }
  });
}

}  // namespace infini::ops::inline triops_abi::cpu
#endif
