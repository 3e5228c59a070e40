#pragma once

// Selects up to 32 of a warp's items by a threshold. The k-th greatest of the lanes' maxima is a
// lower bound for the best k, and usually leaves only a few more. Those candidates are compacted
// into a list, and each finds its rank by counting the greater ones. The comparisons do not wait
// for each other, as the shuffles in k rounds of argmax would.

#include <algorithm>
#include <cstdint>

#include "gpu/primitives/warp.cuh"
#include "gpu/tuning.h"
#include "math/routing.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// A list of distinct items that a warp shares. It is read in batches, and so padded with zeros.
class WarpItemList {
  using Item = math::routing::Item;

 public:
  static constexpr unsigned kBatch = 8;

  // `memory` is aligned to a pack, and has room for one batch more than the items.
  __device__ explicit WarpItemList(Item* memory) : items_(memory) {}

  __device__ Item& operator[](unsigned i) const { return items_[i]; }

  // Pads the first `count` items, and shows them to all lanes.
  __device__ __forceinline__ void Close(unsigned count) const {
    if (LaneId() < kBatch) items_[count + LaneId()] = 0;
    SyncWarp();
  }

  // How many of the first `count` items are greater than `item`.
  __device__ __forceinline__ unsigned RankOf(Item item, unsigned count) const {
    unsigned rank = 0;
#pragma unroll 1
    for (unsigned first = 0; first < count; first += kBatch) rank += RankIn<kBatch>(item, first);
    return rank;
  }

  // Calls `pick(rank, id)` on some lane for each of the `k` greatest items. `for_each(body)` calls
  // `body` with each of this lane's items, of which all lanes have the same number. The list needs
  // room for those of `k` lanes, and for at least 32.
  template <class ForEach, class Pick>
  __device__ __forceinline__ void Select(unsigned k, const ForEach& for_each,
                                         const Pick& pick) const {
    // The threshold.
    Item best = 0;
    for_each([&](Item item) { best = std::max(+best, +item); });
    items_[LaneId()] = best;
    SyncWarp();
    const std::uint32_t owner = OwnWarpBits(Ballot(RankIn<kLogicalWarp>(best, 0) == k - 1));
    const Item threshold = Shuffle(best, FirstPhysicalLane() + __popc(owner - 1));
    SyncWarp();

    // The candidates.
    unsigned count = 0;
    for_each([&](Item item) {
      const std::uint32_t lanes = OwnWarpBits(Ballot(item >= threshold));
      if (item >= threshold) items_[count + __popc(lanes & ((1U << LaneId()) - 1))] = item;
      count += __popc(lanes);
    });
    Close(count);

    // Their ranks.
#pragma unroll 1
    for (unsigned i = LaneId(); i < count; i += kLogicalWarp) {
      const Item item = items_[i];
      const unsigned rank = RankOf(item, count);
      if (rank < k) pick(rank, math::routing::IdIn(item));
    }
    SyncWarp();
  }

 private:
  template <unsigned kCount>
  __device__ __forceinline__ unsigned RankIn(Item item, unsigned first) const {
    struct alignas(kPackBytes) Pair {
      Item a, b;
    };
    unsigned ranks[2] = {};
#pragma unroll
    for (unsigned i = 0; i < kCount / 2; ++i) {
      const Pair pair = reinterpret_cast<const Pair*>(items_ + first)[i];
      if (pair.a > item) ++ranks[0];
      if (pair.b > item) ++ranks[1];
    }
    return ranks[0] + ranks[1];
  }

  Item* items_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
