// A stable merge sort of slices, by comparisons. It moves entries, each of which has a slice's
// index and the keys of its first 8 bytes, and reads the rest of two slices only if those tie.
//
// Each launch of `MergeSlices` doubles the length of the sorted runs. A worker finds where its
// outputs begin by a binary search along the merge path, and then merges a few entries. A worker is
// a thread, or for wide slices a physical warp, whose lanes compare side by side.

#include <bit>
#include <utility>

#include "gpu/primitives/launch.cuh"
#include "gpu/runtime/device_info.h"
#include "gpu/sets/groupers.h"
#include "gpu/sets/tuning.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace sets {
namespace {

using base::SliceEntry;

template <class Word>
struct SliceWorker {
  __device__ unsigned lanes() const { return uses_warps ? WarpSize() : 1; }
  __device__ bool is_leader() const { return !uses_warps || threadIdx.x % WarpSize() == 0; }

  template <class Body>
  __device__ void ForEachTask(std::int64_t tasks, const Body& body) const {
    const unsigned per_block = kThreads / lanes();
    for (std::int64_t task = std::int64_t{blockIdx.x} * per_block + threadIdx.x / lanes();
         task < tasks; task += std::int64_t{gridDim.x} * per_block)
      body(task);
  }

  // As `base::Slices::Compare`.
  __device__ int Compare(const SliceEntry& a, const SliceEntry& b, bool splits_nans) const {
    if (a.prefix != b.prefix) return a.prefix < b.prefix ? -1 : 1;
    const std::int64_t from = splits_nans ? 0 : +base::Slices<Word>::kPrefixElements;
    if (!uses_warps) return slices.Compare(a.index, b.index, from, splits_nans);
    for (std::int64_t first = from; first < slices.width; first += WarpSize()) {
      const std::int64_t j = std::min(first + threadIdx.x % WarpSize(), slices.width - 1);
      const Word x = slices.Key(a.index, j);
      const Word y = slices.Key(b.index, j);
      const auto differing = Ballot(x != y || (splits_nans && slices.order.IsNan(x)));
      if (differing != 0) return (Ballot(x < y) & differing & (0 - differing)) != 0 ? -1 : 1;
    }
    return 0;
  }

  base::Slices<Word> slices;
  bool uses_warps;
};

// Merges pairs of sorted runs of `run` entries. `items` divides twice that. Without `from`, the
// runs are single slices.
template <class Word>
__global__ void __launch_bounds__(kThreads)
    MergeSlices(const SliceWorker<Word> worker, const std::int64_t count, const std::int64_t run,
                const std::int64_t items, const SliceEntry* from, SliceEntry* to) {
  GridDependencySync();
  const auto entry = [&](std::int64_t i) -> SliceEntry {
    if (from == nullptr) return worker.slices.Entry(i);
    return from[i];
  };
  worker.ForEachTask(math::CeilDiv(count, items), [&](std::int64_t task) {
    const std::int64_t first = task * items;
    const std::int64_t begin = first & ~(2 * run - 1);
    const std::int64_t middle = std::min(begin + run, +count);
    const std::int64_t end = std::min(middle + run, +count);
    // Of the outputs before `first`, the left run gives those before `left`.
    const auto right_of = [=](std::int64_t left) { return middle + first - left; };
    std::int64_t left = std::max(+begin, first - (end - middle));
    for (std::int64_t limit = std::min(+first, +middle); left < limit;) {
      const std::int64_t probe = (left + limit) / 2;
      if (worker.Compare(entry(probe), entry(right_of(probe) - 1), false) <= 0) {
        left = probe + 1;
      } else {
        limit = probe;
      }
    }
    std::int64_t right = right_of(left);
    SliceEntry a = entry(std::min(+left, middle - 1));
    SliceEntry b = entry(std::min(+right, end - 1));
    for (std::int64_t i = first; i < std::min(first + items, +end); ++i) {
      const bool takes_left = right == end || (left < middle && worker.Compare(a, b, false) <= 0);
      if (worker.is_leader())
        to[i] = {takes_left ? +a.prefix : +b.prefix, takes_left ? +a.index : +b.index};
      if (takes_left) {
        a = entry(std::min(+(++left), middle - 1));
      } else {
        b = entry(std::min(+(++right), end - 1));
      }
    }
  });
}

template <class Word>
__global__ void __launch_bounds__(kThreads)
    MarkSliceHeads(const SliceWorker<Word> worker, const std::int64_t count,
                   const SliceEntry* sorted, std::int64_t* indices, std::uint8_t* heads) {
  GridDependencySync();
  worker.ForEachTask(count, [&](std::int64_t i) {
    const bool is_head = i == 0 || worker.Compare(sorted[i - 1], sorted[i], true) != 0;
    if (!worker.is_leader()) return;
    indices[i] = sorted[i].index;
    heads[i] = is_head ? 1 : 0;
  });
}

}  // namespace
}  // namespace sets

SliceSorter::SliceSorter(DataType dtype, std::int64_t count, std::int64_t width,
                         core::Workspace& workspace)
    : dtype_(dtype),
      count_(count),
      width_(width),
      uses_warps_(width >= (count <= sets::kMaxFewSlices ? sets::kMinFewWarpSliceWidth
                                                         : sets::kMinWarpSliceWidth)),
      entries_(workspace.Reserve<base::SliceEntry>(2 * count)) {
  const std::int64_t threads = count * (uses_warps_ ? kMinWarpSize : 1);
  const std::int64_t items = std::clamp<std::int64_t>(
      2 * threads / DeviceInfo::Current().BusyThreads(), 1, sets::kMaxMergeItems);
  items_ = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(items)));
}

void SliceSorter::Run(const core::Context& context, const void* input, std::int64_t* indices,
                      std::uint8_t* heads) const {
  if (count_ == 0) return;
  const auto grid = [&](std::int64_t tasks) {
    return WithPdl(TileGrid(tasks * (uses_warps_ ? kMinWarpSize : 1), 1));
  };
  math::VisitWord(ElementSize(dtype_), [&]<class Word>(Word) {
    const sets::SliceWorker<Word> worker{{static_cast<const Word*>(input), width_, {dtype_, false}},
                                         uses_warps_};
    base::SliceEntry* sorted = entries_.In(context);
    base::SliceEntry* spare = sorted + count_;
    for (std::int64_t run = 1; run == 1 || run < count_; run *= 2) {
      const std::int64_t items = std::min(items_, 2 * run);
      Launch(context, sets::MergeSlices<Word>, grid(math::CeilDiv(count_, items)), worker, count_,
             run, items, run == 1 ? nullptr : sorted, spare);
      std::swap(sorted, spare);
    }
    Launch(context, sets::MarkSliceHeads<Word>, grid(count_), worker, count_, sorted, indices,
           heads);
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
