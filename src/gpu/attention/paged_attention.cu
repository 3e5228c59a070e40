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
using base::attention::TaskSize;

// Walks the list of all the tasks of one kind, with a sequence for each lane. Every warp has its
// own cursor, so they need no barrier.
class TaskCursor {
 public:
  // Returns whether there is a task number `wanted`, which one thread then writes to `task`. The
  // number must be no lower than at the call before.
  __device__ bool Seek(const Problem& problem, TaskSize size, bool is_split, std::int64_t wanted,
                       Task& task) {
    for (; first_sequence_ < problem.sequences; first_sequence_ += kLogicalWarp) {
      const int s = first_sequence_ + static_cast<int>(LaneId());
      const Sequence own = s < problem.sequences ? problem.SequenceAt(s) : Sequence{};
      const Partition partition(problem, own);
      const auto count =
          static_cast<unsigned>(partition.is_split() == is_split ? partition.Tasks(size) : 0);
      const unsigned through = WarpInclusiveSum(count);
      const std::int64_t index = wanted - tasks_before_;
      if (const std::uint32_t beyond = OwnWarpBits(Ballot(index < through)); beyond != 0) {
        if (threadIdx.x + 1 == static_cast<unsigned>(__ffs(static_cast<int>(beyond))))
          task = partition.TaskAt(problem, size, static_cast<int>(index - (through - count)));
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
  BlockState& state = BlockState::Get();
  const auto [block, key_head] = arguments.by_key_heads.Divide(blockIdx.x);
  if (threadIdx.x == 0) state.key_head = static_cast<int>(key_head);
  const bool is_split = block >= arguments.prompt_blocks;
  const std::int64_t end = is_split ? +arguments.max_split_tasks
                                    : +arguments.max_prompt_tasks[MatrixUnit::kIsNative ? 1 : 0];
  // This waits first, and only then lets `FinishAttention` start, which relies on that.
  GridDependencySync(/*last=*/0);
  GridDependencySync();
  TaskCursor cursor;
  for (std::int64_t i = is_split ? block - arguments.prompt_blocks : +block;
       i < end &&
       cursor.Seek(arguments, {Prompt::kRows, arguments.split_shift}, is_split, i, state.task);
       i += is_split ? +arguments.split_blocks : +arguments.prompt_blocks) {
    __syncthreads();
    const PendingKey pending = state.LocateRows<T>(arguments);
    __syncthreads();
    // The code for decoding comes first, as a step is short enough to notice misses of the
    // instruction cache.
    if (state.task.is_split) {
      BlockAttention<T, kWidth, true>(arguments, pending).Run();
    } else {
      Prompt(arguments, pending).Run();
    }
    __syncthreads();
  }
}

// A thread merges a few columns of one head, for each query of the sequence. `item` numbers those.
template <class T>
__device__ void MergeSplits(const Arguments& arguments, int s, int item) {
  // This many splits are loaded before the first is used. With the portable unit, 16 would spill.
  constexpr int kBatch = MatrixUnit::kIsNative ? 16 : 8;
  const auto& partials = arguments.partials;
  const int head = item * PartialResult::kColumns / partials.row_length;
  const int column = item * PartialResult::kColumns % partials.row_length;
  const Sequence sequence = arguments.SequenceAt(s);
  const int splits = Partition(arguments, sequence).splits();
  GridDependencySync();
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
  const auto zero = [&](base::attention::Range tokens) {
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
// sequence has `mergers` blocks. The operator's inputs are complete when this kernel starts, so it
// waits for `FlashAttention` only before it reads the partial results, or ends.
template <class T>
__global__ void __launch_bounds__(kBlockThreads)
    FinishAttention(TRIOPS_GRID_CONSTANT const Arguments arguments, const unsigned checkers,
                    const unsigned mergers, const FaultSink faults) {
  __threadfence();  // Without a wait, this keeps stale lines of L1 from being read.
  if (blockIdx.x >= checkers) {
    const unsigned block = blockIdx.x - checkers;
    return MergeSplits<T>(arguments, static_cast<int>(block / mergers),
                          static_cast<int>(block % mergers * kBlockThreads + threadIdx.x));
  }
  if (const auto s = static_cast<int>(blockIdx.x); s < arguments.sequences)
    CheckSequence(arguments, s, faults);
  ZeroPaddingTokens<T>(arguments, checkers);
  GridDependencySync();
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
  for (const bool is_native : {false, true})
    max_prompt_tasks_[is_native ? 1 : 0] =
        partition_.MaxPromptTasks(TilingFor(layout, false, is_native).rows());

  // A prompt's tasks differ in length, so each gets a block, and the hardware balances them. Most
  // splits that the layout allows may not exist, so as many blocks as run at once share those.
  const int resident = DeviceInfo::Current().multiprocessors * attention::kBlocksPerMultiprocessor;
  prompt_blocks_ = static_cast<unsigned>(
      std::min(max_prompt_tasks_[may_be_native ? 1 : 0], kMaxBlocks / layout.key_heads));
  split_blocks_ = static_cast<unsigned>(
      std::min<std::int64_t>(partition_.MaxSplitTasks(), std::max(resident / layout.key_heads, 1)));
  split_shift_ =
      attention::SplitShiftFor(static_cast<double>(layout.sequences) * layout.key_heads / resident);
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
      math::Divider<std::uint32_t>(problem.key_heads),
      prompt_blocks_,
      split_blocks_,
      max_prompt_tasks_,
      partition_.MaxSplitTasks(),
      split_shift_,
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
           WithPdl({std::int64_t{prompt_blocks_ + split_blocks_} * problem.key_heads, kBlockThreads,
                    shared_bytes_}),
           arguments);
    Launch(context, attention::FinishAttention<T>,
           WithPdl({checkers + std::int64_t{problem.sequences} * mergers, kBlockThreads}),
           arguments, checkers, mergers, SinkFor(context));
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
