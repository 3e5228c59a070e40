// A privatized histogram. Each block counts one chunk of the input with atomics in shared memory,
// and at the end adds its counts to those in global memory.
//
// Up to 32 Ki bins have a counter each. For more, shared memory is a direct-mapped cache: a slot
// belongs to the first bin that asks for it, and other bins go to global memory at once. A frequent
// bin is likely to come first, and slots that are seldom used are freed now and then. So few of a
// skewed input's atomics meet at one address in L2, where they would run one at a time.

#include <bit>
#include <limits>

#include "gpu/primitives/record.cuh"
#include "gpu/sets/chunk.cuh"
#include "math/hash.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace sets {
namespace {

constexpr unsigned kSharedWords = 16 << 10;
constexpr unsigned kMaxSlots = kSharedWords / 2;  // A slot has a count and a bin.
constexpr std::int64_t kElementsPerSlot = 8;
constexpr unsigned kFreeSlot = ~0U;
// After each epoch, a slot is freed unless it has had more than one element for each epoch so far.
constexpr unsigned kEpochElements = 4 * kMaxSlots;

// Counts in global memory, which are int64 or else of the type `Other`.
template <class Other>
struct Counters {
  __device__ void Add(std::uint64_t bin, unsigned count) const {
    if (is_int64) {
      atomicAdd(static_cast<Atomic64*>(data) + bin, Atomic64{count});
    } else {
      atomicAdd(static_cast<Other*>(data) + bin, static_cast<Other>(count));
    }
  }

  void* data;
  bool is_int64;
  int slot_bits;  // Those of each block's cache.
};

// Two bins share a word. Before either can overflow, the large counts are moved to global memory.
template <class Word, class Counters, class BinOf>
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
template <class Word, class Counters, class BinOf>
__device__ __forceinline__ void CountChunk(const Word* input, std::int64_t count,
                                           std::uint64_t bins, const Counters& counters,
                                           const BinOf& bin_of) {
  auto* const counts = static_cast<unsigned*>(DynamicSharedMemory());
  if (bins < kSharedWords) {
    const auto size = static_cast<unsigned>(bins);
    for (unsigned bin = threadIdx.x; bin < size; bin += kChunkThreads) counts[bin] = 0;
    __syncthreads();
    // One more counter takes what is left out, which saves a branch.
    const auto visit = [&](Word bits) {
      const auto bin = bin_of(bits);
      atomicAdd(&counts[bin < size ? static_cast<unsigned>(bin) : size], 1U);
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

  const unsigned slots = 1U << counters.slot_bits;
  unsigned* const owners = counts + slots;
  for (unsigned slot = threadIdx.x; slot < slots; slot += kChunkThreads) {
    counts[slot] = 0;
    owners[slot] = kFreeSlot;
  }
  __syncthreads();
  const auto free_slots = [&](unsigned max_count) {
    __syncthreads();
    for (unsigned slot = threadIdx.x; slot < slots; slot += kChunkThreads) {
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
    const unsigned slot = math::Probes<unsigned>(tag, 0).First() >> (32 - counters.slot_bits);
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
              KeyWindow window, const KeyWindow* device_window, const Counters<unsigned> counters) {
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
                   const ChunkBounds chunks, const std::int64_t bins, const Counters<Real> counters,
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
  CountChunk(input, count, static_cast<std::uint64_t>(bins), counters, [&](math::WordOf<T> bits) {
    return edges.BinOf(math::Widen<Halves>(math::FromBits<T>(bits)));
  });
}

void ClearBins(const core::Context& context, core::Operand out, std::int64_t bins) {
  ZeroBytes(context, out.data, static_cast<std::size_t>(bins) * ElementSize(out.dtype));
}

// A cache is cleared and flushed whole, so a short chunk gets a slot for every few elements.
int SlotBits(std::int64_t count, std::int64_t chunks) {
  const std::int64_t slots = count / std::max<std::int64_t>(chunks * kElementsPerSlot, 1);
  return std::countr_zero(std::bit_ceil(
      static_cast<unsigned>(std::clamp<std::int64_t>(slots, kChunkThreads, kMaxSlots))));
}

Grid CountGrid(std::int64_t count, std::int64_t chunks, std::int64_t bins) {
  const std::int64_t words = bins > 2 * kSharedWords
                                 ? std::int64_t{2} << SlotBits(count, chunks)
                                 : std::min<std::int64_t>(bins + 1, kSharedWords);
  return WithPdl({chunks, kChunkThreads, static_cast<std::size_t>(words) * sizeof(unsigned)});
}

}  // namespace
}  // namespace sets

void Histogram::Count(const core::Context& context, const void* input, std::int64_t bins,
                      std::int64_t* out) const {
  sets::ClearBins(context, {out, DataType::kInt64}, bins);
  math::VisitWord(ElementSize(dtype_), [&]<class Word>(Word) {
    Launch(context, sets::CountKeys<Word>, sets::CountGrid(count_, chunks_, bins),
           static_cast<const Word*>(input), count_, {dtype_, false},
           {math::KeyOfZero(dtype_), static_cast<std::uint64_t>(bins)}, nullptr,
           {out, true, sets::SlotBits(count_, chunks_)});
  });
}

void Histogram::CountWindow(const core::Context& context, const void* input,
                            const sets::KeyWindow* window, void* table) const {
  math::VisitWord(ElementSize(dtype_), [&]<class Word>(Word) {
    Launch(context, sets::CountKeys<Word>, sets::CountGrid(count_, chunks_, sets::kSharedWords),
           static_cast<const Word*>(input), count_, {dtype_, false}, {}, window,
           {table, sizeof(sets::TableEntry<Word>) == 8, sets::SlotBits(count_, chunks_)});
  });
}

// Float atomics are exact, in any order, while the counts fit the significand.
bool Histogram::CountsInto(DataType dtype) const {
  if (dtype != dtype_) return dtype == DataType::kInt64;
  return dtype == DataType::kFloat64 ||
         (dtype == DataType::kFloat32 && count_ <= 1 << std::numeric_limits<float>::digits);
}

void Histogram::CountBetween(const core::Context& context, const void* input, double min,
                             double max, std::int64_t bins, core::Operand out) const {
  sets::ClearBins(context, out, bins);
  const sets::ChunkBounds chunks = min == max ? BoundChunks(context, input) : sets::ChunkBounds{};
  math::VisitFloat(dtype_, [&]<class T>(T) {
    using Real = decltype(math::Widen(T{}));
    Launch(context, sets::CountEqualBins<T>, sets::CountGrid(count_, chunks_, bins),
           static_cast<const math::WordOf<T>*>(input), count_, static_cast<Real>(min),
           static_cast<Real>(max), chunks, bins,
           {out.data, out.dtype == DataType::kInt64, sets::SlotBits(count_, chunks_)},
           SinkFor(context));
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
