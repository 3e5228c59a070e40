// Repeatable float sums of single elements into one long line, by integer atomics in global memory.
// It is the fixed-point sum of smem_accumulate.cuh, for more destinations than shared memory holds.
//
// 1. An `atomicMax` finds the largest magnitude that each destination gets.
// 2. Each element is scaled by that to fixed point, and added with a 64-bit `atomicAdd`.
// 3. A thread for each destination converts its sum, and adds it to `input`.
//
// Atomics on one address run one at a time. So in the first two kernels, a block has a
// direct-mapped cache in shared memory, whose slots belong to the first destinations that ask for
// them. A frequent destination is likely to be among those.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "gpu/scatter/smem_accumulate.cuh"
#include "math/hash.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter {
namespace {

using Sum = unsigned long long;  // NOLINT(google-runtime-int)

constexpr int kItemsInFlight = 4;
constexpr int kRounds = 4;
constexpr std::int64_t kTile = std::int64_t{kThreads} * kItemsInFlight * kRounds;
constexpr int kSlotBits = 9;
constexpr unsigned kSlots = 1U << kSlotBits;
constexpr unsigned kNoDest = ~0U;

struct Line {
  std::int64_t length, index_step, source_step;  // The steps are in elements.
  int fraction_bits;
  Sum* sums;
  unsigned* max_keys;
};

// The slot that `dest` owns or now takes, or else `kSmemDests`.
__device__ unsigned ClaimSlot(unsigned* owners, unsigned dest) {
  if (dest == kNoDest) return kSmemDests;
  const unsigned slot = math::Probes<unsigned>(dest, 0).First() >> (32 - kSlotBits);
  unsigned owner = static_cast<volatile unsigned*>(owners)[slot];
  if (owner == kNoDest) owner = atomicCAS(&owners[slot], +kNoDest, dest);
  return owner == kNoDest || owner == dest ? slot : +kSmemDests;
}

// Phase 1, or with `kAdds` phase 2.
template <class T, bool kAdds>
__global__ void __launch_bounds__(kThreads)
    ScatterFixedPointPass(const Line line, const Indices indices, const T* source,
                          const GpuReducer<T> reducer) {
  __shared__ unsigned owners[kSlots];
  __shared__ std::conditional_t<kAdds, SplitSum64, unsigned> cached[kSlots];
  for (unsigned slot = threadIdx.x; slot < kSlots; slot += kThreads) {
    owners[slot] = kNoDest;
    cached[slot] = {};
  }
  __syncthreads();
  GridDependencySync();

  BadIndex bad;
  const std::int64_t end = std::min((blockIdx.x + 1) * kTile, +line.length);
#pragma unroll 1
  for (std::int64_t first = blockIdx.x * kTile; first < end; first += kThreads * kItemsInFlight) {
    std::uint64_t loaded[kItemsInFlight];
    T elements[kItemsInFlight];
#pragma unroll
    for (int u = 0; u < kItemsInFlight; ++u) {
      const std::int64_t position = std::min(first + (u * kThreads + threadIdx.x), end - 1);
      loaded[u] = indices.Load(position * line.index_step);
      elements[u] = source[position * line.source_step];
    }
    unsigned dests[kItemsInFlight];
    unsigned max_keys[kItemsInFlight] = {};
#pragma unroll
    for (int u = 0; u < kItemsInFlight; ++u) {
      const bool is_good = indices.Resolve(loaded[u], dests[u], bad);
      if (kAdds) max_keys[u] = line.max_keys[dests[u]];
      if (!is_good || first + (u * kThreads + threadIdx.x) >= end) dests[u] = kNoDest;
    }
#pragma unroll
    for (int u = 0; u < kItemsInFlight; ++u) {
      const float element = reducer.Read(elements[u]);
      const unsigned slot = ClaimSlot(owners, dests[u]);
      const bool is_global = slot == kSmemDests && dests[u] != kNoDest;
      if constexpr (kAdds) {
        const Sum term = FixedPointFloatSum::Term(line.fraction_bits, max_keys[u], element);
        if (is_global) atomicAdd(line.sums + dests[u], term);
        SplitSum64::Add<true>(cached, slot, term);
      } else {
        const unsigned key = FixedPointFloatSum::Key(element, 0);
        if (is_global) atomicMax(line.max_keys + dests[u], key);
        if (slot < kSlots && key > static_cast<volatile unsigned*>(cached)[slot])
          atomicMax(cached + slot, key);
      }
    }
  }
  if (!kAdds) indices.Report(bad);
  __syncthreads();

  for (unsigned slot = threadIdx.x; slot < kSlots; slot += kThreads) {
    if (owners[slot] == kNoDest) continue;
    if constexpr (kAdds) {
      atomicAdd(line.sums + owners[slot], Sum{cached[slot].Value()});
    } else {
      atomicMax(line.max_keys + owners[slot], cached[slot]);
    }
  }
}

// Phase 3.
template <class T>
__global__ void __launch_bounds__(kThreads)
    ScatterFixedPointFinish(const Line line, const unsigned num_dests, const T* input, T* out,
                            const std::int64_t dest_step, const GpuReducer<T> reducer) {
  GridDependencySync();
  const unsigned dest = blockIdx.x * kThreads + threadIdx.x;
  if (dest >= num_dests) return;
  const unsigned key = line.max_keys[dest];
  const Sum sum = line.sums[dest];
  const T self = input[dest * dest_step];
  if (key != 0) {
    const SplitSum64 halves{static_cast<unsigned>(sum), static_cast<unsigned>(sum >> 32)};
    out[dest * dest_step] =
        reducer.AsSum().Finish(self, FixedPointFloatSum::Total(line.fraction_bits, halves, key), 1);
  } else if (input != out) {
    out[dest * dest_step] = self;
  }
}

}  // namespace

Method PlanGlobalFixedPoint(const ScatterLayout& layout, core::Workspace& workspace) {
  const std::int64_t dests = layout.destinations.count();
  // The keys follow the sums, so that one call clears both.
  const std::int64_t words = dests + math::CeilDiv(dests, 2);
  const auto table = workspace.Reserve<Sum>(words);
  const auto run = [=](const core::Context& context, const ScatterLayout::Data& data) {
    Sum* const sums = table.In(context);
    const Line line{layout.positions.size,
                    layout.positions.strides[kIndex],
                    layout.positions.strides[kSource],
                    FractionBits(layout),
                    sums,
                    reinterpret_cast<unsigned*>(sums + dests)};
    ZeroBytes(context, sums, static_cast<std::size_t>(words) * sizeof(Sum));
    VisitFloatSum(layout, data, [&]<class T>(const GpuReducer<T>& reducer) {
      for (const auto kernel : {ScatterFixedPointPass<T, false>, ScatterFixedPointPass<T, true>}) {
        Launch(context, kernel, WithPdl({math::CeilDiv(line.length, kTile)}), line,
               IndicesOf(context, layout, data), static_cast<const T*>(data.source), reducer);
      }
      Launch(context, ScatterFixedPointFinish<T>, WithPdl(TileGrid(dests, 1)), line,
             static_cast<unsigned>(dests), static_cast<const T*>(data.input),
             static_cast<T*>(data.out), layout.destinations.inner().strides[0], reducer);
    });
  };
  return {.run = run, .visits_all_destinations = true};
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter
