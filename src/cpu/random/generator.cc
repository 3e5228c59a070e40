// Plain loops, which the compiler vectorises for each instruction set.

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

HWY_FLATTEN void GenerateBlocks(math::RandomStream stream, std::int64_t first, std::int64_t count,
                                RandomBlocks& blocks) {
  for (std::int64_t i = 0; i < count; ++i) {
    const math::RandomBlock block = stream.Block(first + i);
    for (int w = 0; w < 4; ++w) blocks.words[w][i] = block[w];
  }
}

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
