#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/pack.cuh"
#include "gpu/random/random.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

// The blocks of Philox for each thread. They share its round keys, which are a third of the work
// of one block alone.
constexpr int kFillUnroll = 4;

// Fills an array from a distribution. A thread turns each of its blocks of Philox into up to four
// neighbouring values, and stores them as one pack if the array is aligned to that.
template <class Distribution>
__global__ void FillKernel(base::RandomSource source, Distribution distribution,
                           std::uint64_t count, typename Distribution::Value* out) {
  using Value = typename Distribution::Value;
  constexpr int kValues = Distribution::kValues;
  constexpr std::size_t kBytes = kValues * sizeof(Value);
  GridDependencySync();
  const math::RandomStream stream = source.Load();
  ForEachTile<kFillUnroll>(math::CeilDiv(count, kValues), [&](std::uint64_t first) {
#pragma unroll
    for (int u = 0; u < kFillUnroll; ++u) {
      const std::uint64_t block = first + u * kThreads;
      const std::uint64_t at = block * kValues;
      if (at >= count) return;
      const auto values = distribution(stream.Block(block));
      if constexpr (kBytes >= sizeof(std::uint32_t)) {
        if (at + kValues <= count && reinterpret_cast<std::uintptr_t>(out) % kBytes == 0) {
          Pack<Value, kValues>::From([&](int v) { return values[v]; }).Store(out + at);
          continue;
        }
      }
#pragma unroll
      for (int v = 0; v < kValues; ++v) {
        if (at + v < count) out[at + v] = values[v];
      }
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
    const Grid grid = TileGrid(math::CeilDiv(count, Distribution::kValues), kFillUnroll);
    Launch(context, FillKernel<Distribution>, WithPdl(grid), source, typed, count,
           static_cast<typename Distribution::Value*>(out));
  });
}

void Generator::ShuffleTies(const core::Context& context, const base::RandomSource& source,
                            std::int64_t count, const std::uint32_t* keys,
                            std::int64_t* indices) const {
  Launch(context, ShuffleTiesKernel, WithPdl(TileGrid(count - 1, 1)), source, count, keys, indices);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
