#pragma once

// Launching kernels, and dividing items among their threads.
//
// Device code, here and in the headers that it shares with the host, often has a unary plus, as in
// `c ? +a : +b` or `std::min(+a, +b)`. It makes a copy. Without it the operand's address is taken,
// which can force a variable out of its register, and does not compile for a constant of the host.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "core/dispatch/context.h"
#include "gpu/runtime/status.h"
#include "gpu/tuning.h"
#include "math/divider.h"
#include "vendor_kernel.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

struct Grid {
  std::int64_t blocks;
  unsigned threads = kThreads;
  std::size_t shared_bytes = 0;
  // Programmatic dependent launch: the kernel may start while the previous one still runs, which
  // hides the gap between them. All its threads must call `GridDependencySync` before they touch
  // global memory.
  bool enable_pdl = false;
};

inline Grid WithPdl(Grid grid) {
  grid.enable_pdl = true;
  return grid;
}

// An empty grid launches nothing.
template <class... Parameters>
void Launch(const core::Context& context, void (*kernel)(Parameters...), Grid grid,
            const std::type_identity_t<Parameters>&... arguments) {
  if (grid.blocks == 0) return;
  if (grid.blocks * grid.threads > kMaxThreads)
    core::ThrowVendorError(context.op, "launch a kernel", "the tensor is too large");
  Check(LaunchKernel(kernel, static_cast<unsigned>(grid.blocks), grid.threads, grid.shared_bytes,
                     grid.enable_pdl, context.stream, arguments...),
        "launch a kernel", context.op);
}

inline void ZeroBytes(const core::Context& context, void* memory, std::size_t size) {
  Check(TRIOPS_GPU(MemsetAsync)(memory, 0, size, Native(context.stream)), "clear memory",
        context.op);
}

// The grid for `ForEachTile`.
inline Grid TileGrid(std::int64_t count, int unroll) {
  return {std::min(math::CeilDiv(count, std::int64_t{kThreads} * unroll), kMaxBlocks)};
}

// A grid-stride loop over `count` items, with `kUnroll` for each thread at a time. `body(first)`
// handles the items `first + u * kThreads`. The first of those exists, and the others may lie
// beyond the end.
template <int kUnroll, class Count, class Body>
__device__ __forceinline__ void ForEachTile(Count count, const Body& body) {
  constexpr Count kTile = Count{kThreads} * kUnroll;
  Count first = blockIdx.x * kTile + threadIdx.x;
  if constexpr (sizeof(Count) == 4) {  // Such a count never needs more than `kMaxBlocks`.
    if (first < count) body(first);
  } else {
    for (; first < count; first += gridDim.x * kTile) body(first);
  }
}

// Whether an earlier kernel has cancelled this one, by writing 0 to a flag in device memory.
// Without a flag it runs.
__device__ inline bool IsStopped(const std::uint64_t* proceed) {
  return proceed != nullptr && *proceed == 0;
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
