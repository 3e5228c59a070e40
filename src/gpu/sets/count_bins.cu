// A privatized histogram. Each block counts one chunk of the input with atomics in shared memory,
// and at the end adds its counts to those in global memory.
//
// Up to 32 Ki bins have a counter each. For more, shared memory is a direct-mapped cache: a slot
// belongs to the first bin that asks for it, and other bins go to global memory at once. A frequent
// bin is likely to come first, and slots that are seldom used are freed now and then. So few of a
// skewed input's atomics meet at one address in L2, where they would run one at a time.

#include "gpu/primitives/record.cuh"
#include "gpu/sets/chunk.cuh"
#include "math/hash.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace sets {
namespace {

constexpr unsigned kSharedWords = 16 << 10;
constexpr int kSlotBits = 13;  // Half of the words are the slots' counts, and half their bins.
constexpr unsigned kSlots = 1U << kSlotBits;
constexpr unsigned kFreeSlot = ~0U;
// After each epoch, a slot is freed unless it has had more than one element for each epoch so far.
constexpr unsigned kEpochElements = 4 * kSlots;

// Counts in global memory, of 64 or 32 bits.
struct Counters {
  __device__ void Add(std::uint64_t bin, unsigned count) const {
    if (is_wide) {
      atomicAdd(static_cast<Atomic64*>(data) + bin, Atomic64{count});
    } else {
      atomicAdd(static_cast<unsigned*>(data) + bin, count);
    }
  }

  void* data;
  bool is_wide;
};

// Two bins share a word. Before either can overflow, the large counts are moved to global memory.
template <class Word, class BinOf>
__device__ __forceinline__ void CountInHalfWords(const Word* input, std::int64_t count,
                                                 unsigned bins, const Counters& counters,
                                                 const BinOf& bin_of) {
  constexpr unsigned kMaxKept = 8000;
  constexpr unsigned kEpochTiles = (UINT16_MAX - kMaxKept - kPackBytes * 2) / kTileElements<Word>;
  auto* const words = static_cast<unsigned*>(DynamicSharedMemory());
  auto* const counts = static_cast<std::uint16_t*>(DynamicSharedMemory());
  for (unsigned word = threadIdx.x; 2 * word < bins; word += kChunkThreads) words[word] = 0;
  __syncthreads();
  const auto flush = [&](unsigned max_kept) {
    __syncthreads();
    for (unsigned bin = threadIdx.x; bin < bins; bin += kChunkThreads) {
      if (counts[bin] <= max_kept) continue;
      counters.Add(bin, counts[bin]);
      counts[bin] = 0;
    }
    __syncthreads();
  };
  const auto visit = [&](Word bits) {
    if (const auto bin = bin_of(bits); bin < bins) atomicAdd(&words[bin / 2], 1U << bin % 2 * 16);
  };
  ForEachInChunk<false>(input, count, visit, [&](unsigned tiles) {
    if (tiles % kEpochTiles == 0) flush(kMaxKept);
  });
  flush(0);
}

// `bin_of(element)` gives `bins` or more for one that is left out.
template <class Word, class BinOf>
__device__ __forceinline__ void CountChunk(const Word* input, std::int64_t count,
                                           std::uint64_t bins, const Counters& counters,
                                           const BinOf& bin_of) {
  auto* const counts = static_cast<unsigned*>(DynamicSharedMemory());
  if (bins <= kSharedWords) {
    const auto size = static_cast<unsigned>(bins);
    for (unsigned bin = threadIdx.x; bin < size; bin += kChunkThreads) counts[bin] = 0;
    __syncthreads();
    const auto visit = [&](Word bits) {
      if (const auto bin = bin_of(bits); bin < size) atomicAdd(&counts[bin], 1U);
    };
    ForEachInChunk<false>(input, count, visit, [](unsigned) {});
    __syncthreads();
    for (unsigned bin = threadIdx.x; bin < size; bin += kChunkThreads) {
      if (counts[bin] != 0) counters.Add(bin, counts[bin]);
    }
    return;
  }

  if (bins <= 2 * kSharedWords)
    return CountInHalfWords(input, count, static_cast<unsigned>(bins), counters, bin_of);

  unsigned* const owners = counts + kSlots;
  for (unsigned slot = threadIdx.x; slot < kSlots; slot += kChunkThreads) {
    counts[slot] = 0;
    owners[slot] = kFreeSlot;
  }
  __syncthreads();
  const auto free_slots = [&](unsigned max_count) {
    __syncthreads();
    for (unsigned slot = threadIdx.x; slot < kSlots; slot += kChunkThreads) {
      if (counts[slot] == 0 || counts[slot] > max_count) continue;
      counters.Add(owners[slot], counts[slot]);
      counts[slot] = 0;
      owners[slot] = kFreeSlot;
    }
    __syncthreads();
  };
  const auto visit = [&](Word bits) {
    const std::uint64_t bin = bin_of(bits);
    if (bin >= bins) return;
    const auto tag = static_cast<unsigned>(bin);
    const unsigned slot = math::Probes<unsigned>(tag, 0).First() >> (32 - kSlotBits);
    if (bin < kFreeSlot) {
      unsigned owner = static_cast<volatile unsigned*>(owners)[slot];
      if (owner == kFreeSlot) owner = atomicCAS(&owners[slot], +kFreeSlot, tag);
      if (owner == kFreeSlot || owner == tag) {
        atomicAdd(&counts[slot], 1U);
        return;
      }
    }
    counters.Add(bin, 1);
  };
  ForEachInChunk<false>(input, count, visit, [&](unsigned tiles) {
    constexpr unsigned kEpochTiles = kEpochElements / kTileElements<Word>;
    if (tiles % kEpochTiles == 0) free_slots(tiles / kEpochTiles);
  });
  free_slots(~0U);
}

// `device_window` replaces `window` unless it is null.
template <class Word>
__global__ void __launch_bounds__(kChunkThreads, kChunksPerMultiprocessor)
    CountKeys(const Word* input, const std::int64_t count, const WideOrder<Word> order,
              KeyWindow window, const KeyWindow* device_window, const Counters counters) {
  GridDependencySync();
  if (device_window != nullptr) window = *device_window;
  if (window.bins == 0) return;
  CountChunk(input, count, window.bins, counters,
             [&](Word bits) { return std::uint64_t{order.Key(bits)} - window.lowest; });
}

// If there are `chunks`, their bounds replace `min` and `max`.
template <class T, class Real = decltype(math::Widen(T{}))>
__global__ void __launch_bounds__(kChunkThreads, kChunksPerMultiprocessor)
    CountEqualBins(const math::WordOf<T>* input, const std::int64_t count, Real min, Real max,
                   const ChunkBounds chunks, const std::int64_t bins, std::int64_t* out,
                   const FaultSink faults) {
  GridDependencySync();
  if (chunks.chunks > 0) {
    const math::KeyBounds bounds = MergeBounds(chunks);
    min = math::FloatOfKey<T>(bounds.lowest);
    max = math::FloatOfKey<T>(bounds.highest);
    const Real edge = math::IsFiniteEdge(max) ? min : max;
    if (!math::IsFiniteEdge(edge)) {
      if (blockIdx.x == 0 && threadIdx.x == 0) {
        RecordFault(faults, core::Fault::Kind::kRangeNotFinite, static_cast<double>(edge), 0);
      }
      return;
    }
  }
  const math::EqualBins<Real> edges(min, max, bins);
  CountChunk(input, count, static_cast<std::uint64_t>(bins), {out, true},
             [&](math::WordOf<T> bits) {
               return edges.BinOf(math::Widen<Halves>(math::FromBits<T>(bits)));
             });
}

Grid CountGrid(std::int64_t chunks, std::int64_t max_bins) {
  const auto words = static_cast<std::size_t>(std::min<std::int64_t>(max_bins, kSharedWords));
  return WithPdl({chunks, kChunkThreads, words * sizeof(unsigned)});
}

void ClearBins(const core::Context& context, std::int64_t* out, std::int64_t bins) {
  ZeroBytes(context, out, static_cast<std::size_t>(bins) * sizeof(std::int64_t));
}

}  // namespace
}  // namespace sets

void Histogram::Count(const core::Context& context, const void* input, std::int64_t bins,
                      std::int64_t* out) const {
  sets::ClearBins(context, out, bins);
  math::VisitWord(ElementSize(dtype_), [&]<class Word>(Word) {
    Launch(context, sets::CountKeys<Word>, sets::CountGrid(chunks_, bins),
           static_cast<const Word*>(input), count_, {dtype_, false},
           {math::KeyOfZero(dtype_), static_cast<std::uint64_t>(bins)}, nullptr, {out, true});
  });
}

void Histogram::CountWindow(const core::Context& context, const void* input,
                            const sets::KeyWindow* window, std::uint32_t* table) const {
  math::VisitWord(ElementSize(dtype_), [&]<class Word>(Word) {
    Launch(context, sets::CountKeys<Word>, sets::CountGrid(chunks_, sets::kSharedWords),
           static_cast<const Word*>(input), count_, {dtype_, false}, {}, window, {table, false});
  });
}

void Histogram::CountBetween(const core::Context& context, const void* input, double min,
                             double max, std::int64_t bins, std::int64_t* out) const {
  sets::ClearBins(context, out, bins);
  const sets::ChunkBounds chunks = min == max ? BoundChunks(context, input) : sets::ChunkBounds{};
  math::VisitFloat(dtype_, [&]<class T>(T) {
    using Real = decltype(math::Widen(T{}));
    Launch(context, sets::CountEqualBins<T>, sets::CountGrid(chunks_, bins),
           static_cast<const math::WordOf<T>*>(input), count_, static_cast<Real>(min),
           static_cast<Real>(max), chunks, bins, out, SinkFor(context));
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
