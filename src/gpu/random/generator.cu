#include <algorithm>

#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/pack.cuh"
#include "gpu/primitives/warp.cuh"
#include "gpu/random/random.h"
#include "gpu/runtime/device_info.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

// A large call gives each thread this many blocks of Philox. They share its round keys, which are a
// third of the work of one block alone.
constexpr int kBlocksPerThread = 4;

// Fills an array from a distribution, in a grid-stride loop. A thread turns a block of Philox into
// up to four neighbouring values, and stores them as packs if the array is aligned to that.
// `blocks` is a multiple of the block size, so that whole warps take part in shuffles.
template <class Distribution>
__global__ void FillKernel(base::RandomSource source, Distribution distribution,
                           std::uint64_t blocks, std::uint64_t count,
                           typename Distribution::Value* out) {
  using Value = typename Distribution::Value;
  constexpr int kSize = std::min<int>(Distribution::kValues, kPackBytes / sizeof(Value));
  using Values = Pack<Value, kSize>;
  GridDependencySync();
  const math::RandomStream stream = source.Load();
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(out) % sizeof(Values) == 0;
  const auto store = [&](std::uint64_t index, const Values pack) {
    const std::uint64_t at = index * kSize;
    if (is_aligned && at + kSize <= count) return pack.Store(out + at);
#pragma unroll
    for (int v = 0; v < kSize; ++v) {
      if (at + v < count) out[at + v] = pack[v];
    }
  };
  ForEachTile<1>(blocks, [&](std::uint64_t i) {
    const auto values = distribution(stream.Block(i));
    if constexpr (kSize == Distribution::kValues) {
      store(i, Values::From([&](int v) { return values[v]; }));
    } else {
      // Two lanes swap a pack, and then store one block together, and the next. Stores that each
      // fill half of a 32-byte sector would take 1.7 times as long on an H200.
      const bool is_odd = i % 2 != 0;
      const auto either = [&](const Values even, const Values odd) {
        return Values::From([&](int v) { return is_odd ? +odd[v] : +even[v]; });
      };
      const Values front = Values::From([&](int v) { return values[v]; });
      const Values back = Values::From([&](int v) { return values[kSize + v]; });
      const Values swapped =
          ShuffleWords(either(back, front), [](std::uint32_t word) { return ShuffleXor(word, 1); });
      store(2 * i - i % 2, either(front, swapped));
      store(2 * i - i % 2 + 2, either(swapped, back));
    }
  });
}

// A thread looks at one sorted key. If a run of equal keys starts there, it shuffles their indices.
__global__ void ShuffleTiesKernel(base::RandomSource source, std::int64_t count,
                                  const std::uint32_t* keys, std::int64_t* indices) {
  GridDependencySync();
  ForEachTile<1>(count - 1, [&](std::int64_t i) {
    if (keys[i] == keys[i + 1]) math::ShuffleTiesAt(source.Load(), keys, indices, count, i);
  });
}

}  // namespace

void Generator::Fill(const core::Context& context, const base::RandomSource& source,
                     const math::Distribution& distribution, std::int64_t count, void* out) const {
  distribution.Visit<Halves>([&]<class Distribution>(const Distribution& typed) {
    const std::int64_t blocks = math::CeilDiv(count, Distribution::kValues * kThreads) * kThreads;
    const Grid grid = TileGrid(blocks, blocks > kReferenceBusyThreads ? kBlocksPerThread : 1);
    Launch(context, FillKernel<Distribution>, WithPdl(grid), source, typed, blocks, count,
           static_cast<typename Distribution::Value*>(out));
  });
}

void Generator::ShuffleTies(const core::Context& context, const base::RandomSource& source,
                            std::int64_t count, const std::uint32_t* keys,
                            std::int64_t* indices) const {
  Launch(context, ShuffleTiesKernel, WithPdl(TileGrid(count - 1, 1)), source, count, keys, indices);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
