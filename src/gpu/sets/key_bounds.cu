// The least and the greatest key of an array, in one pass. `FindChunkBounds` has a block for each
// chunk, and the warps of whichever kernel comes next merge the chunks' bounds, so no memory is
// cleared and there are no atomics. `EncodeDigits` then turns keys into numbers within that range.

#include "gpu/primitives/record.cuh"
#include "gpu/runtime/device_info.h"
#include "gpu/runtime/host_count.h"
#include "gpu/sets/chunk.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace sets {
namespace {

// One physical warp on every vendor.
constexpr Grid kMergeGrid{.blocks = 1, .threads = 64, .enable_pdl = true};

template <class Word>
__global__ void __launch_bounds__(kChunkThreads)
    FindChunkBounds(const Word* input, const std::int64_t count, const WideOrder<Word> order,
                    const bool is_integer, math::KeyBounds* of_chunk) {
  using Key = WideKey<Word>;
  constexpr unsigned kWarps = kChunkThreads / kLogicalWarp;
  __shared__ math::KeyBounds of_warp[kWarps];
  GridDependencySync();
  Key lowest = ~Key{0};
  Key highest = 0;
  Key inexact = 0;
  const auto widen = [&](Key key) {
    lowest = std::min(+lowest, +key);
    highest = std::max(+highest, +key);
  };
  if (is_integer) {
    const Key flip = order.Key(0);
    ForEachInChunk<true>(input, count, [&](Word bits) { widen(bits ^ flip); }, [](unsigned) {});
  } else {
    const auto visit = [&](Word bits) {
      const Key key = order.Key(bits);
      widen(key);
      inexact |= order.Bits(static_cast<Word>(key)) ^ bits;
    };
    ForEachInChunk<true>(input, count, visit, [](unsigned) {});
    if (order.IsNan(highest)) inexact = 1;
  }
  const math::KeyBounds own = WarpBounds({lowest, highest, inexact});
  if (LaneId() == 0) of_warp[WarpId()] = own;
  __syncthreads();
  if (threadIdx.x >= WarpSize()) return;
  const math::KeyBounds all = MergeBounds({of_warp, kWarps});
  if (threadIdx.x == 0) of_chunk[blockIdx.x] = all;
}

__global__ void __launch_bounds__(kMergeGrid.threads)
    SendBounds(const ChunkBounds chunks, std::int64_t* lowest, std::int64_t* highest,
               std::int64_t* inexact) {
  GridDependencySync();
  const math::KeyBounds bounds = MergeBounds(chunks);
  if (threadIdx.x != 0) return;
  *lowest = static_cast<std::int64_t>(bounds.lowest);
  *highest = static_cast<std::int64_t>(bounds.highest);
  *inexact = static_cast<std::int64_t>(bounds.inexact);
}

__global__ void __launch_bounds__(kMergeGrid.threads)
    CheckBinCount(const ChunkBounds chunks, const std::uint64_t zero_key,
                  const std::int64_t minlength, const base::CountCheck check,
                  const FaultSink faults) {
  GridDependencySync();
  const math::KeyBounds bounds = MergeBounds(chunks);
  if (threadIdx.x != 0) return;
  const std::int64_t bins = bounds.BinsFromZero(zero_key, minlength);
  if (bounds.lowest < zero_key) {
    RecordFault(faults, core::Fault::Kind::kNegativeElement,
                static_cast<std::int64_t>(bounds.lowest - zero_key), 0);
  }
  if (check.count != nullptr) *check.count = bins;
  if (check.IsBad(bins)) RecordFault(faults, check.fault, bins, check.size);
}

constexpr int kEncodeUnroll = 2;

template <class Word>
__global__ void __launch_bounds__(kThreads)
    EncodeDigits(const Word* input, const std::int64_t count, const math::Order<Word> order,
                 const math::DigitCode code, std::int64_t* out) {
  GridDependencySync();
  ForEachTile<kEncodeUnroll>(count, [&](std::int64_t first) {
    std::uint64_t numbers[kEncodeUnroll];
#pragma unroll
    for (int u = 0; u < kEncodeUnroll; ++u)
      numbers[u] =
          code.Encode(order, input + std::min(first + u * kThreads, count - 1) * code.digits);
#pragma unroll
    for (int u = 0; u < kEncodeUnroll; ++u) {
      if (first + u * kThreads < count)
        out[first + u * kThreads] = static_cast<std::int64_t>(numbers[u]);
    }
  });
}

std::int64_t ChunksFor(DataType dtype, std::int64_t count) {
  // A block counts in 32 bits.
  constexpr std::int64_t kMaxChunkElements = std::int64_t{1} << 30;
  const std::int64_t bytes = count * static_cast<std::int64_t>(ElementSize(dtype));
  // A short input is spread over a few blocks all the same, with up to a pack for each thread.
  constexpr std::int64_t kShortChunkBytes = kChunkThreads * kPackBytes / 2;
  constexpr std::int64_t kMaxShortChunks = 16;
  const std::int64_t wanted =
      std::max(math::CeilDiv(bytes, kMinChunkBytes),
               std::min(math::CeilDiv(bytes, kShortChunkBytes), kMaxShortChunks));
  return std::max(
      std::min(wanted, kChunksPerMultiprocessor * DeviceInfo::Current().multiprocessors),
      math::CeilDiv(count, kMaxChunkElements));
}

}  // namespace
}  // namespace sets

Histogram::Histogram(DataType dtype, std::int64_t count, core::Workspace& workspace)
    : dtype_(dtype),
      count_(count),
      chunks_(sets::ChunksFor(dtype, count)),
      bounds_(workspace.Reserve<math::KeyBounds>(chunks_)) {}

sets::ChunkBounds Histogram::BoundChunks(const core::Context& context, const void* input) const {
  if (chunks_ == 0) return {nullptr, 0};
  math::VisitWord(ElementSize(dtype_), [&]<class Word>(Word) {
    Launch(context, sets::FindChunkBounds<Word>, WithPdl({chunks_, sets::kChunkThreads}),
           static_cast<const Word*>(input), count_, {dtype_, false}, IsInteger(dtype_),
           bounds_.In(context));
  });
  return {bounds_.In(context), static_cast<unsigned>(chunks_)};
}

math::KeyBounds Histogram::Bounds(const core::Context& context, const void* input) const {
  const HostCount lowest(context), highest(context), inexact(context);
  Launch(context, sets::SendBounds, sets::kMergeGrid, BoundChunks(context, input), lowest.address(),
         highest.address(), inexact.address());
  const auto first = static_cast<std::uint64_t>(lowest.Wait());
  return {first, static_cast<std::uint64_t>(*highest.address()),
          static_cast<std::uint64_t>(*inexact.address())};
}

void Histogram::CheckBins(const core::Context& context, const void* input, std::int64_t minlength,
                          const base::CountCheck& check) const {
  Launch(context, sets::CheckBinCount, sets::kMergeGrid, BoundChunks(context, input),
         math::KeyOfZero(dtype_), minlength, check, SinkFor(context));
}

void Histogram::Encode(const core::Context& context, const void* input, const math::DigitCode& code,
                       std::int64_t* out) const {
  const std::int64_t numbers = count_ / code.digits;
  math::VisitWord(ElementSize(dtype_), [&]<class Word>(Word) {
    Launch(context, sets::EncodeDigits<Word>, WithPdl(TileGrid(numbers, sets::kEncodeUnroll)),
           static_cast<const Word*>(input), numbers, {dtype_, false}, code, out);
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
