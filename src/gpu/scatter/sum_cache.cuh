#pragma once

// Atomics on one cache line run one at a time. So a block of global_fixed_point.cu has a
// direct-mapped cache in shared memory, whose slots belong to the first destinations that ask for
// them. A frequent destination is likely to be among those.

#include <algorithm>
#include <cstddef>

#include "gpu/scatter/smem_accumulate.cuh"
#include "math/hash.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter {

inline constexpr unsigned kNoDest = ~0U;

// A block's sums and keys of some destinations, in its dynamic shared memory.
struct SumCache {
  static constexpr std::size_t kSlotBytes = sizeof(SplitSum64) + 2 * sizeof(unsigned);

  // Clears it. A barrier must follow.
  __device__ explicit SumCache(int slot_bits)
      : bits(slot_bits),
        sums(static_cast<SplitSum64*>(DynamicSharedMemory())),
        owners(reinterpret_cast<unsigned*>(sums + size())),
        max_keys(owners + size()) {
    for (unsigned slot = threadIdx.x; slot < size(); slot += blockDim.x) {
      sums[slot] = {};
      owners[slot] = kNoDest;
      max_keys[slot] = 0;
    }
  }

  __device__ unsigned size() const { return 1U << bits; }
  // The largest cache takes all the shared memory that a block may have. So the last slot has no
  // owner, and its key is free to count with.
  __device__ unsigned* counter() const { return max_keys + size() - 1; }

  // The slot that `dest` owns or now takes, or else `kSmemDests`.
  __device__ unsigned Claim(unsigned dest) const {
    if (dest == kNoDest) return kSmemDests;
    // Neighbours get neighbouring slots, so that the atomics of a sorted index coalesce.
    const unsigned offset = math::Probes<unsigned>(dest >> bits, 0).First() >> (32 - bits);
    const unsigned slot = std::min((dest + offset) & (size() - 1), size() - 2);
    unsigned owner = static_cast<volatile unsigned*>(owners)[slot];
    if (owner == kNoDest) owner = atomicCAS(&owners[slot], +kNoDest, dest);
    return owner == kNoDest || owner == dest ? slot : +kSmemDests;
  }

  // All lanes of a physical warp must call it together.
  __device__ void Add(unsigned slot, unsigned long long term) const {
    if (Ballot(slot != kSmemDests) != 0) SplitSum64::Add<true>(sums, slot, term);
  }

  int bits;
  SplitSum64* sums;
  unsigned* owners;
  unsigned* max_keys;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter
