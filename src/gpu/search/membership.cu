// `Isin` by a `math::KeySet`. The kernels choose between its bitmap and its hash table from the
// range of the test elements, so the host never waits.
//
// A set of a few thousand takes one launch: each block of `LookUpInSharedSet` builds its own in
// shared memory. A larger one is in global memory, and takes three: `PrepareGlobalSet` clears it
// and finds the range of each block's test elements, `FillGlobalSet` inserts them, and
// `LookUpInGlobalSet` streams through the elements.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "core/runtime/hash_seed.h"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/warp.cuh"
#include "gpu/runtime/device_info.h"
#include "gpu/search/searchers.h"
#include "gpu/search/tuning.h"
#include "math/key_set.h"
#include "math/order.h"
#include "math/types.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using math::KeyInterval;
using math::KeySet;

template <class Key>
constexpr int kUnroll = search_tuning::kLookupBytes / sizeof(Key);

// The most blocks of `PrepareGlobalSet`. The bounds of all test elements follow those of its
// blocks.
constexpr unsigned kMaxPreparingBlocks = 2 * kThreads;

template <class Key>
struct Atomics {
  // NOLINTNEXTLINE(google-runtime-int): the vendors' atomics take this type, and not `uint64_t`.
  using Native = std::conditional_t<sizeof(Key) == 8, unsigned long long, unsigned>;

  __device__ static Key Load(Key* word) { return LoadRelaxed(reinterpret_cast<Native*>(word)); }
  __device__ static void Or(Key* word, Native bits) {
    atomicOr(reinterpret_cast<Native*>(word), bits);
  }
  __device__ static Key CompareAndSwap(Key* word, Native expected, Native value) {
    return atomicCAS(reinterpret_cast<Native*>(word), expected, value);
  }
};

template <class Word>
struct MembershipArguments {
  using Key = math::SetKey<Word>;

  __device__ KeySet<Key> SetIn(void* memory, KeyInterval<Key> bounds) const {
    return {static_cast<Key*>(memory), size_bits, bounds, seed};
  }

  const Word* elements;
  const Word* tests;
  std::uint8_t* out;
  std::int64_t element_count;
  std::int64_t test_count;
  math::Order<Word, Key> order;
  int size_bits;
  std::uint32_t seed;
  bool invert;
};

// Calls `visit(key)` for the test elements that fall to this thread, if `blocks` share them and
// this is the `block`th.
template <class Word, class Visit>
__device__ __forceinline__ void ForEachTestKey(const MembershipArguments<Word>& a, unsigned block,
                                               unsigned blocks, const Visit& visit) {
  for (std::int64_t i = block * kThreads + threadIdx.x; i < a.test_count; i += blocks * kThreads)
    visit(a.order.Key(a.tests[i]));
}

// Combines the bounds of the block's threads, and gives the result to all. A kernel calls it once.
template <class Key>
__device__ KeyInterval<Key> BlockBounds(KeyInterval<Key> own) {
  constexpr unsigned kWarps = kThreads / kLogicalWarp;
  __shared__ Key lows[kWarps];
  __shared__ Key highs[kWarps];
  const Key low = WarpMin(own.low);
  const Key high = ~WarpMin<Key>(~own.high);
  if (LaneId() == 0) {
    lows[WarpId()] = low;
    highs[WarpId()] = high;
  }
  __syncthreads();
  for (unsigned warp = 0; warp < kWarps; ++warp) own.Add({lows[warp], highs[warp]});
  return own;
}

// A thread beyond the end looks for 0, and stores nothing.
template <bool kIsBitmap, class Word, class Key>
__device__ __forceinline__ void LookUp(const MembershipArguments<Word>& a, const KeySet<Key>& set) {
  constexpr int kCount = kUnroll<Key>;
  ForEachTile<kCount>(a.element_count, [&](std::int64_t first) {
    const auto left =
        static_cast<unsigned>(std::min<std::int64_t>(a.element_count - first, kCount * kThreads));
    const Word* const elements = a.elements + first;
    std::uint8_t* const out = a.out + first;
    Word loaded[kCount] = {};
#pragma unroll
    for (int u = 0; u < kCount; ++u) {
      if (u * kThreads < left) loaded[u] = LoadStreaming(elements + u * kThreads);
    }
    Key keys[kCount];
    Key words[kCount];
#pragma unroll
    for (int u = 0; u < kCount; ++u) {
      keys[u] = a.order.Key(loaded[u]);
      words[u] = set.template FirstWord<kIsBitmap>(keys[u]);
    }
#pragma unroll
    for (int u = 0; u < kCount; ++u) {
      const bool is_member =
          set.template Contains<kIsBitmap>(keys[u], words[u]) && !a.order.IsNan(keys[u]);
      if (u * kThreads < left) out[u * kThreads] = is_member != a.invert ? 1 : 0;
    }
  });
}

template <class Word, class Key>
__device__ __forceinline__ void LookUpAll(const MembershipArguments<Word>& a,
                                          const KeySet<Key>& set) {
  if (set.is_bitmap()) {
    LookUp<true>(a, set);
  } else {
    LookUp<false>(a, set);
  }
}

template <class Word>
__global__ void __launch_bounds__(kThreads, 4)
    LookUpInSharedSet(const MembershipArguments<Word> a) {
  using Key = math::SetKey<Word>;
  GridDependencySync();
  KeyInterval<Key> own;
  ForEachTestKey(a, 0, 1, [&](Key key) { own.Add({key, key}); });
  auto* const words = static_cast<Key*>(DynamicSharedMemory());
  const KeySet<Key> set = a.SetIn(words, BlockBounds(own));
  for (unsigned i = threadIdx.x; i < set.used(); i += kThreads) words[i] = 0;
  __syncthreads();
  ForEachTestKey(a, 0, 1, [&](Key key) { set.template Insert<Atomics<Key>>(key); });
  __syncthreads();
  LookUpAll(a, set);
}

template <class Word, class Key>
__global__ void __launch_bounds__(kThreads)
    PrepareGlobalSet(const MembershipArguments<Word> a, uint4* const memory,
                     KeyInterval<Key>* const bounds) {
  GridDependencySync();
  const std::uint64_t packs = (sizeof(Key) << a.size_bits) / sizeof(uint4);
  ForEachTile<1>(packs, [&](std::uint64_t i) { memory[i] = uint4{0, 0, 0, 0}; });
  KeyInterval<Key> own;
  ForEachTestKey(a, blockIdx.x, gridDim.x, [&](Key key) { own.Add({key, key}); });
  own = BlockBounds(own);
  if (threadIdx.x == 0) bounds[blockIdx.x] = own;
}

template <class Word, class Key>
__global__ void __launch_bounds__(kThreads)
    FillGlobalSet(const MembershipArguments<Word> a, void* const memory,
                  KeyInterval<Key>* const bounds, const unsigned preparing_blocks) {
  GridDependencySync();
  KeyInterval<Key> all;
  for (unsigned i = threadIdx.x; i < preparing_blocks; i += kThreads) all.Add(bounds[i]);
  all = BlockBounds(all);
  if (blockIdx.x == 0 && threadIdx.x == 0) bounds[kMaxPreparingBlocks] = all;
  const KeySet<Key> set = a.SetIn(memory, all);
  ForEachTestKey(a, blockIdx.x, gridDim.x,
                 [&](Key key) { set.template Insert<Atomics<Key>>(key); });
}

template <class Word, class Key>
__global__ void __launch_bounds__(kThreads, 4)
    LookUpInGlobalSet(const MembershipArguments<Word> a, void* const memory,
                      const KeyInterval<Key>* const bounds) {
  GridDependencySync();
  LookUpAll(a, a.SetIn(memory, bounds[kMaxPreparingBlocks]));
}

}  // namespace

Membership::Membership(const base::MembershipProblem& problem, core::Workspace& workspace)
    : problem_(problem), max_blocks_(DeviceInfo::Current().BusyThreads() / kThreads) {
  namespace tuning = search_tuning;
  math::VisitWord(ElementSize(problem.dtype), [&]<class Word>(Word) {
    using Key = math::SetKey<Word>;
    is_in_shared_memory_ = problem.tests <= tuning::kMaxSharedBytes / std::int64_t{2 * sizeof(Key)};
    set_bytes_ = math::KeySetBytes<Word>(
        problem.tests, tuning::kMinSetBytes,
        is_in_shared_memory_ ? tuning::kMaxSharedBytes : tuning::kRoomySetBytes);
    if (is_in_shared_memory_) return;
    set_ = workspace.Reserve<char>(set_bytes_);
    bounds_ = workspace.Reserve<char>((kMaxPreparingBlocks + 1) * sizeof(KeyInterval<Key>));
  });
}

void Membership::Run(const core::Context& context,
                     const base::MembershipProblem::Data& data) const {
  math::VisitWord(ElementSize(problem_.dtype), [&]<class Word>(Word) {
    using Key = math::SetKey<Word>;
    const MembershipArguments<Word> arguments{static_cast<const Word*>(data.elements),
                                              static_cast<const Word*>(data.tests),
                                              data.out,
                                              problem_.elements,
                                              problem_.tests,
                                              {problem_.dtype, false},
                                              KeySet<Key>::SizeBits(set_bytes_),
                                              core::HashSeed(),
                                              data.invert};
    const Grid tiles = WithPdl(TileGrid(problem_.elements, kUnroll<Key>));
    if (is_in_shared_memory_) {
      // Few blocks, since each builds the set.
      const Grid grid{std::min(tiles.blocks, 2 * max_blocks_), kThreads,
                      static_cast<std::size_t>(set_bytes_)};
      return Launch(context, LookUpInSharedSet<Word>, WithPdl(grid), arguments);
    }
    auto* const memory = reinterpret_cast<uint4*>(set_.In(context));
    auto* const bounds = reinterpret_cast<KeyInterval<Key>*>(bounds_.In(context));
    const std::int64_t filling = std::min(TileGrid(problem_.tests, 1).blocks, max_blocks_);
    const auto preparing =
        static_cast<unsigned>(std::min<std::int64_t>(filling, kMaxPreparingBlocks));
    Launch(context, PrepareGlobalSet<Word, Key>, WithPdl({preparing}), arguments, memory, bounds);
    Launch(context, FillGlobalSet<Word, Key>, WithPdl({filling}), arguments, memory, bounds,
           preparing);
    Launch(context, LookUpInGlobalSet<Word, Key>, tiles, arguments, memory, bounds);
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
