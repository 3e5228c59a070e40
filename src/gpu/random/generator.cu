#include <algorithm>

#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/pack.cuh"
#include "gpu/random/random.h"
#include "gpu/runtime/device_info.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

// A large call gives each thread this many blocks of Philox. They share its round keys, which are a
// third of the work of one block alone.
constexpr int kBlocksPerThread = 4;

// The values that a thread stores at once. Two threads make the same block if it gives 32 bytes: on
// an H200 that takes 0.6 of the time of two stores that each fill half a sector.
template <class Distribution>
constexpr int kStored =
    std::min<int>(Distribution::kValues, kPackBytes / sizeof(typename Distribution::Value));

// Fills an array from a distribution, in a grid-stride loop. A thread turns a block of Philox into
// up to four neighbouring values, and stores them as one pack if the array is aligned to that.
template <class Distribution>
__global__ void FillKernel(base::RandomSource source, Distribution distribution,
                           std::uint64_t count, typename Distribution::Value* out) {
  using Value = typename Distribution::Value;
  constexpr int kSize = kStored<Distribution>;
  constexpr int kParts = Distribution::kValues / kSize;
  GridDependencySync();
  const math::RandomStream stream = source.Load();
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(out) % (kSize * sizeof(Value)) == 0;
  ForEachTile<1>(math::CeilDiv(count, kSize), [&](std::uint64_t i) {
    const auto values = distribution(stream.Block(i / kParts));
    const auto own = [&](int v) -> Value {
      const Value first = values[v], last = values[(kParts - 1) * kSize + v];
      return i % kParts == 0 ? first : last;
    };
    const std::uint64_t at = i * kSize;
    if (is_aligned && at + kSize <= count) return Pack<Value, kSize>::From(own).Store(out + at);
#pragma unroll
    for (int v = 0; v < kSize; ++v) {
      if (at + v < count) out[at + v] = own(v);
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
    const std::int64_t packs = math::CeilDiv(count, kStored<Distribution>);
    const Grid grid = TileGrid(packs, packs > kReferenceBusyThreads ? kBlocksPerThread : 1);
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
