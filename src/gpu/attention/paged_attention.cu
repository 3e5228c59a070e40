// Paged attention in two launches, whatever the batch holds. In `FlashAttention`, blocks take the
// tasks of ops/attention/partition.h in turns: FlashAttention-2 for a prompt, and Flash-Decoding
// for a sequence with few queries. The lengths are only on the device, so each block finds its
// tasks by a scan of the sequences. `FinishAttention` then merges the splits in order, reports bad
// data, and zeroes the tokens of no sequence.

#include <algorithm>
#include <cstdint>

#include "gpu/attention/alignment.h"
#include "gpu/attention/attention.h"
#include "gpu/attention/block_attention.cuh"
#include "gpu/primitives/block_scan.cuh"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/record.cuh"
#include "gpu/runtime/device_info.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace attention {
namespace {

using base::attention::Problem;
using base::attention::Sequence;

// Walks the list of all sequences' tasks, with a sequence for each lane. Every warp has its own
// cursor, so they need no barrier.
class TaskCursor {
 public:
  // Finds task number `wanted`, if there is one. It must be no lower than at the call before.
  template <int kPromptRows>
  __device__ bool Seek(const Problem& problem, std::int64_t wanted, Task& task) {
    for (; first_sequence_ < problem.sequences; first_sequence_ += kLogicalWarp) {
      const int s = first_sequence_ + static_cast<int>(LaneId());
      const Sequence own = s < problem.sequences ? problem.SequenceAt(s) : Sequence{};
      const auto count = static_cast<unsigned>(Partition(problem, own, kPromptRows).tasks());
      const unsigned through = WarpInclusiveSum(count);
      const std::int64_t index = wanted - tasks_before_;
      if (const std::uint32_t beyond = OwnWarpBits(Ballot(index < through)); beyond != 0) {
        const unsigned owner = FirstPhysicalLane() + __ffs(static_cast<int>(beyond)) - 1;
        const Sequence sequence =
            ShuffleWords(own, [&](std::uint32_t word) { return Shuffle(word, owner); });
        task = Partition(problem, sequence, kPromptRows)
                   .TaskAt(problem, static_cast<int>(index - Shuffle(through - count, owner)));
        return true;
      }
      tasks_before_ += Shuffle(through, FirstPhysicalLane() + kLogicalWarp - 1);
    }
    return false;
  }

 private:
  int first_sequence_ = 0;
  std::int64_t tasks_before_ = 0;
};

// Neighbouring blocks take the same task for different key heads, and so read the same pages.
template <class T, int kWidth>
__global__ void __launch_bounds__(kBlockThreads)
    FlashAttention(TRIOPS_GRID_CONSTANT const Arguments arguments) {
  using Prompt = BlockAttention<T, kWidth, false>;
  const auto key_heads = static_cast<unsigned>(arguments.key_heads);
  const auto key_head = static_cast<int>(blockIdx.x % key_heads);
  GridDependencySync();
  TaskCursor cursor;
  Task task;
  for (std::int64_t i = blockIdx.x / key_heads;
       i < arguments.max_tasks && cursor.Seek<Prompt::kRows>(arguments, i, task);
       i += gridDim.x / key_heads) {
    if (task.is_split) {
      BlockAttention<T, kWidth, true>(arguments, task, key_head).Run();
    } else {
      Prompt(arguments, task, key_head).Run();
    }
    __syncthreads();
  }
}

// A thread merges a few columns of one head, for each query of the sequence. `item` numbers those.
template <class T>
__device__ void MergeSplits(const Arguments& arguments, int s, int item) {
  constexpr int kBatch = 8;  // So many splits are loaded before the first is used.
  const auto& partials = arguments.partials;
  const int head = item * PartialResult::kColumns / partials.row_length;
  const int column = item * PartialResult::kColumns % partials.row_length;
  const Sequence sequence = arguments.SequenceAt(s);
  const int splits = Partition(arguments, sequence, kFragmentRows).splits();
  if (splits == 1 || head >= arguments.heads) return;
  for (int query = 0; query < sequence.queries; ++query) {
    const std::int64_t index = partials.IndexOf(sequence, {query, head}, splits);
    const Normalizer* const normalizers = partials.normalizers + index;
    const float* const sums = partials.rows + index * partials.row_length + column;
    PartialResult result = PartialResult::OfNoKeys();
    for (int first = 0; first < splits; first += kBatch) {
      PartialResult parts[kBatch];
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        const int split = std::min(first + i, splits - 1);
        parts[i] = PartialResult::Load(normalizers + split, sums + split * partials.row_length);
      }
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        if (first + i < splits) result.Merge(parts[i], arguments.log2_scale);
      }
    }
    result.Finish<T>(arguments, sequence, {query, head}, column);
  }
}

__device__ void CheckSequence(const Problem& problem, int s, const FaultSink& faults) {
  if (const Problem::Flaw flaw = problem.Check(s); flaw.is_found)
    return RecordFault(faults, flaw.kind, flaw.value, flaw.limit);
  const Sequence sequence = problem.SequenceAt(s);
  if (sequence.queries == 0) return;
  const auto used = problem.UsedEntries(sequence);
  // The loop has no branch, so its loads overlap.
  std::int64_t bad_entry = -1;
#pragma unroll 4
  for (std::int64_t entry = used.begin + threadIdx.x; entry < used.end; entry += kBlockThreads)
    bad_entry = problem.IsPage(problem.Page(s, entry)) ? +bad_entry : +entry;
  if (bad_entry >= 0)
    RecordFault(faults, core::Fault::Kind::kIndexOutOfRange, problem.Page(s, bad_entry),
                problem.pages);
}

// Each of `blocks` zeroes whole tokens, a head by each warp.
template <class T>
__device__ void ZeroPaddingTokens(const Problem& problem, unsigned blocks) {
  const auto& strides = problem.out_strides;
  const auto zero = [&](base::Segments::Range tokens) {
    for (std::int64_t token = tokens.begin + blockIdx.x; token < tokens.end; token += blocks) {
#pragma unroll 1
      for (int head = static_cast<int>(WarpId()); head < problem.heads; head += kWarps) {
        T* const row = static_cast<T*>(problem.out) + strides.At(token, head);
#pragma unroll 1
        for (int d = static_cast<int>(LaneId()); d < problem.head_size; d += kLogicalWarp)
          row[d * strides.element] = T{};
      }
    }
  };
  const auto padding = problem.PaddingTokens();
  zero(padding[0]);
  zero(padding[1]);
}

// The first `checkers` blocks check a sequence each, and zero the padding. After them, each
// sequence has `mergers` blocks.
template <class T>
__global__ void __launch_bounds__(kBlockThreads)
    FinishAttention(TRIOPS_GRID_CONSTANT const Arguments arguments, const unsigned checkers,
                    const unsigned mergers, const FaultSink faults) {
  GridDependencySync();
  if (blockIdx.x >= checkers) {
    const unsigned block = blockIdx.x - checkers;
    return MergeSplits<T>(arguments, static_cast<int>(block / mergers),
                          static_cast<int>(block % mergers * kBlockThreads + threadIdx.x));
  }
  if (const auto s = static_cast<int>(blockIdx.x); s < arguments.sequences)
    CheckSequence(arguments, s, faults);
  ZeroPaddingTokens<T>(arguments, checkers);
}

Tiling TilingFor(const base::attention::Layout& layout, bool is_split, bool is_native) {
  return {static_cast<int>(ElementSize(layout.dtype)), WidthFor(layout.head_size), is_split,
          is_native};
}

bool AreHeadsPacked(const Problem& problem, const void* data,
                    const base::attention::PagedStrides& strides) {
  const std::int64_t pack = PackOf(problem.dtype);
  return problem.head_size % pack == 0 && IsPacked(data, problem.dtype, strides, pack);
}

template <class T>
auto KernelFor(int head_size) {
  const int width = WidthFor(head_size);
  return width == 64    ? FlashAttention<T, 64>
         : width == 128 ? FlashAttention<T, 128>
                        : FlashAttention<T, 256>;
}

}  // namespace
}  // namespace attention

Attention::Attention(const base::attention::Layout& layout, core::Workspace& workspace)
    : partition_(layout, workspace) {
  using attention::TilingFor;
  // The host cannot tell for which architecture the device's code was compiled. It provides for
  // either tiling, where the device has the memory for both.
  const bool may_be_native = MaxSharedBytes() >= attention::kNativeSharedBytes;
  int bytes = 0;
  for (const bool is_split : {false, true}) {
    bytes = std::max({bytes, TilingFor(layout, is_split, false).shared_bytes(),
                      TilingFor(layout, is_split, may_be_native).shared_bytes()});
  }
  shared_bytes_ = static_cast<std::size_t>(bytes);
  const std::int64_t split_tasks = partition_.MaxSplitTasks();
  max_tasks_ = partition_.MaxPromptTasks(TilingFor(layout, false, false).rows()) + split_tasks;

  // A prompt's tasks differ in length, so each gets a block, and the hardware balances them. Most
  // splits that the layout allows may not exist, so a device's worth of blocks shares those.
  std::int64_t resident =
      DeviceInfo::Current().multiprocessors * attention::kBlocksPerMultiprocessor;
  blocks_ =
      std::min(partition_.MaxPromptTasks(TilingFor(layout, false, may_be_native).rows()) +
                   std::min(split_tasks, std::max<std::int64_t>(resident / layout.key_heads, 1)),
               kMaxBlocks / layout.key_heads);
}

void Attention::Run(const core::Context& context, const base::attention::Problem& problem) const {
  using attention::AreHeadsPacked;
  using attention::kBlockThreads;
  const auto is_cache_packed = [&](int side) {
    return AreHeadsPacked(problem, problem.caches[side], problem.cache_strides[side]);
  };
  const attention::Arguments arguments{
      problem,
      partition_.PartialsIn(context),
      max_tasks_,
      AreHeadsPacked(problem, problem.query, {problem.query_strides, 0}),
      is_cache_packed(base::attention::kKeys) && is_cache_packed(base::attention::kValues),
      AreHeadsPacked(problem, problem.out, {problem.out_strides, 0})};
  const int checkers =
      std::max(problem.sequences, std::min(problem.tokens, attention::kMaxZeroingBlocks));
  const int items =
      problem.heads * arguments.partials.row_length / attention::PartialResult::kColumns;
  const int mergers = partition_.may_split() ? math::CeilDiv(items, kBlockThreads) : 0;
  base::attention::VisitElement(problem.dtype, [&]<class T>(T) {
    Launch(context, attention::KernelFor<T>(problem.head_size),
           WithPdl({blocks_ * problem.key_heads, kBlockThreads, shared_bytes_}), arguments);
    Launch(context, attention::FinishAttention<T>,
           WithPdl({checkers + std::int64_t{problem.sequences} * mergers, kBlockThreads}),
           arguments, checkers, mergers, SinkFor(context));
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
