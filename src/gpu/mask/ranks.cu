// Ranks the flags of a mask by reduce-then-scan, for every compaction. `PackMaskBits` has a block
// for each tile: it packs the flags into a bitmap, and counts the true ones by word and by tile.
// `ScanMaskTiles` is one block, which takes the prefix sum over the tiles and checks the total. A
// later kernel finds the rank of any flag in three loads, from a fifth of a byte for each flag. No
// block waits for another, so nothing depends on the order in which they run.

#include "gpu/mask/compactor.h"
#include "gpu/primitives/block_scan.cuh"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/pack.cuh"
#include "gpu/primitives/record.cuh"
#include "gpu/runtime/host_count.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

// Bit `i` tells whether element `i` has any of the bits of `magnitude`; see `math::MagnitudeBits`.
template <class Word, int kSize>
__device__ std::uint32_t NonzeroBits(const Pack<Word, kSize>& pack, Word magnitude) {
  std::uint32_t bits = 0;
  if constexpr (sizeof(Word) == 1) {
#pragma unroll
    for (int w = 0; w < pack.kWords; ++w) {
      // The sum carries into the top bit of each byte that is not zero, and the product lines up
      // those four bits at the top of the word.
      const std::uint32_t word = pack.words[w];
      const std::uint32_t tops = (((word & 0x7f7f7f7f) + 0x7f7f7f7f) | word) & 0x80808080;
      bits |= (tops * 0x00204081) >> 28 << (4 * w);
    }
  } else {
#pragma unroll
    for (int i = 0; i < kSize; ++i) bits |= (pack[i] & magnitude) != 0 ? 1U << i : 0;
  }
  return bits;
}

constexpr unsigned kScanThreads = 1024;
constexpr int kScanItems = 8;

// Leaves each tile's own count in `before_tile`, for `ScanMaskTiles` to sum.
template <class Word>
__global__ void __launch_bounds__(kThreads)
    PackMaskBits(const Word* flags, const std::int64_t count, const Word magnitude,
                 const Ranks ranks) {
  constexpr int kSize = kPackBytes / sizeof(Word);
  constexpr int kPacksPerWord = kWordFlags / kSize;
  constexpr int kUnroll = kPacksPerWord < 4 ? kPacksPerWord : 4;
  constexpr int kStep = kThreads * kSize;
  __shared__ std::uint32_t words[kThreads];
  const std::int64_t start = std::int64_t{blockIdx.x} * kTileFlags;
  const int margin = reinterpret_cast<std::uintptr_t>(flags) % 4 == 0 ? 0 : kPackMargin<Word>;
  const auto is_whole = [&](std::int64_t first) {
    return first >= margin && first + kSize + margin <= count;
  };

  // Each thread turns 16-byte packs into bits, and neighbouring lanes OR theirs into a word. Packs
  // at the ends of the tensor are read element by element.
  for (int round = 0; round < kPacksPerWord; round += kUnroll) {
    Pack<Word, kSize> packs[kUnroll] = {};
    const std::int64_t own = start + (round * kThreads + threadIdx.x) * kSize;
    LoadPacks(packs, flags + own, kStep, [&](int u) { return is_whole(own + u * kStep); });
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      const unsigned pack = (round + u) * kThreads + threadIdx.x;
      const std::int64_t first = own + u * kStep;
      std::uint32_t bits = NonzeroBits(packs[u], magnitude);
      if (!is_whole(first)) {
#pragma unroll 1
        for (int i = 0; i < kSize && first + i < count; ++i)
          bits |= (flags[first + i] & magnitude) != 0 ? 1U << i : 0;
      }
      bits <<= pack % kPacksPerWord * kSize;
#pragma unroll
      for (unsigned lanes = 1; lanes < kPacksPerWord; lanes *= 2) bits |= ShuffleXor(bits, lanes);
      if (pack % kPacksPerWord == 0) words[pack / kPacksPerWord] = bits;
    }
  }
  __syncthreads();

  // Each thread now takes one word, and the block scans their counts.
  const std::uint32_t word = words[threadIdx.x];
  const Prefix<int> prefix = BlockPrefixSum(static_cast<int>(__popc(word)));
  const std::int64_t word_index = std::int64_t{blockIdx.x} * kThreads + threadIdx.x;
  ranks.words[word_index] = word;
  ranks.before_word[word_index] = static_cast<std::uint16_t>(prefix.before);
  if (threadIdx.x == 0) ranks.before_tile[blockIdx.x] = prefix.total;
}

// Turns the counts of the tiles into their exclusive prefix sum.
__global__ void __launch_bounds__(kScanThreads)
    ScanMaskTiles(std::int64_t* before_tile, const std::int64_t tiles, const base::CountCheck check,
                  const FaultSink faults) {
  // Global loads and stores are striped, and each thread scans adjacent items in shared memory. One
  // word of padding for each thread avoids bank conflicts.
  constexpr int kRound = kScanThreads * kScanItems;
  __shared__ int counts[kScanThreads * (kScanItems + 1)];
  const auto padded = [](unsigned i) { return i + i / kScanItems; };
  std::int64_t total = 0;
  for (std::int64_t start = 0; start < tiles; start += kRound) {
#pragma unroll
    for (int u = 0; u < kScanItems; ++u) {
      const unsigned i = u * kScanThreads + threadIdx.x;
      counts[padded(i)] = start + i < tiles ? static_cast<int>(before_tile[start + i]) : 0;
    }
    __syncthreads();
    int* const items = counts + padded(threadIdx.x * kScanItems);
    int sum = 0;
    for (int u = 0; u < kScanItems; ++u) sum += items[u];
    Prefix<int> prefix = BlockPrefixSum(sum);
    for (int u = 0; u < kScanItems; ++u) {
      const int own = items[u];
      items[u] = prefix.before;
      prefix.before += own;
    }
    __syncthreads();
#pragma unroll
    for (int u = 0; u < kScanItems; ++u) {
      const unsigned i = u * kScanThreads + threadIdx.x;
      if (start + i < tiles) before_tile[start + i] = total + counts[padded(i)];
    }
    total += prefix.total;
  }
  if (threadIdx.x != 0) return;
  before_tile[tiles] = total;
  total *= check.span;
  if (check.count != nullptr) *check.count = total;
  if (check.IsBad(total)) RecordFault(faults, check.fault, total, check.size);
}

}  // namespace

Compactor::Compactor(const Tensor& flags, core::Workspace& workspace)
    : count_(static_cast<std::int64_t>(flags.numel())),
      tiles_(MaskTiles(flags.numel())),
      dtype_(flags.dtype()),
      flags_(flags, workspace),
      words_(workspace.Reserve<std::uint32_t>(tiles_ * kThreads)),
      before_word_(workspace.Reserve<std::uint16_t>(tiles_ * kThreads)),
      before_tile_(workspace.Reserve<std::int64_t>(tiles_ + 1)) {}

Ranks Compactor::Rank(const core::Context& context, void* flags,
                      const base::CountCheck& check) const {
  const Ranks ranks{words_.In(context), before_word_.In(context), before_tile_.In(context)};
  math::VisitWord(ElementSize(dtype_), [&]<class Word>(Word) {
    Launch(context, PackMaskBits<Word>, {tiles_},
           static_cast<const Word*>(flags_.Of(context, flags)), count_,
           static_cast<Word>(math::MagnitudeBits(dtype_)), ranks);
  });
  Launch(context, ScanMaskTiles, {.blocks = 1, .threads = kScanThreads}, ranks.before_tile, tiles_,
         check, SinkFor(context));
  return ranks;
}

std::pair<Ranks, std::int64_t> Compactor::RankAndCount(const core::Context& context,
                                                       void* flags) const {
  const HostCount count(context);
  const Ranks ranks = Rank(context, flags, base::CountCheck::Store(1, count.address()));
  return {ranks, count.Wait()};
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
