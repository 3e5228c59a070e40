#pragma once

// The device side of the vendor interface, for CUDA. See src/gpu/README.md.

#include <cuda_runtime.h>

#include <cstdint>

#include "math/half.h"
#include "math/types.h"
#include "vendor_api.h"

// Keeps a small kernel parameter that is indexed at run time from being copied to local memory.
#define TRIOPS_GRID_CONSTANT __grid_constant__

namespace infini::ops::inline triops_abi::nvidia {

inline constexpr unsigned kMinWarpSize = 32;

__device__ inline unsigned WarpSize() { return 32; }

// Every lane of the warp must take part.
template <class T>
__device__ T ShuffleUp(T value, unsigned distance) {
  return __shfl_up_sync(~0U, value, distance);
}

template <class T>
__device__ T ShuffleXor(T value, unsigned lanes) {
  return __shfl_xor_sync(~0U, value, static_cast<int>(lanes));
}

template <class T>
__device__ T Shuffle(T value, unsigned lane) {
  return __shfl_sync(~0U, value, static_cast<int>(lane));
}

// Returns a mask with each lane's vote.
__device__ inline std::uint32_t Ballot(bool vote) { return __ballot_sync(~0U, vote); }

// The mask of the lanes whose `value` agrees with this lane's in `bit`. It is in PTX because nvcc
// makes twice as many instructions from C++.
__device__ inline std::uint32_t MatchBit(unsigned value, unsigned bit) {
  std::uint32_t lanes;
  asm volatile(
      "{ .reg .pred set; and.b32 %0, %1, %2; setp.ne.u32 set, %0, 0;"
      "vote.sync.ballot.b32 %0, set, -1; @!set not.b32 %0, %0; }"
      : "=r"(lanes)
      : "r"(value), "r"(bit));
  return lanes;
}

// Orders the lanes' accesses to shared memory.
__device__ inline void SyncWarp() { __syncwarp(); }

// Relaxed atomic loads and stores, for a word that other blocks access while the kernel runs.
template <class T>
__device__ T LoadRelaxed(const T* from) {
  if constexpr (sizeof(T) == 4) {
    std::uint32_t bits;
    asm volatile("ld.relaxed.gpu.u32 %0, [%1];" : "=r"(bits) : "l"(from) : "memory");
    return bits;
  } else {
    std::uint64_t bits;
    asm volatile("ld.relaxed.gpu.u64 %0, [%1];" : "=l"(bits) : "l"(from) : "memory");
    return bits;
  }
}

__device__ inline void StoreRelaxed(std::uint32_t* to, std::uint32_t bits) {
  asm volatile("st.relaxed.gpu.u32 [%0], %1;" ::"l"(to), "r"(bits) : "memory");
}

__device__ inline void StoreRelaxed(std::uint64_t* to, std::uint64_t bits) {
  asm volatile("st.relaxed.gpu.u64 [%0], %1;" ::"l"(to), "l"(bits) : "memory");
}

// For data that is not needed again, and should not push other data out of the cache.
template <class T>
__device__ T LoadStreaming(const T* from) {
  return __ldcs(from);
}

template <class T>
__device__ void StoreStreaming(T* to, const T& value) {
  __stcs(to, value);
}

// A hint that some block will soon read this line of global memory.
__device__ inline void Prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(address)));
}

// A vector store in one instruction. nvcc may split a plain assignment into 32-bit stores.
__device__ inline void StoreVector(uint2* to, uint2 v) {
  asm volatile("st.global.v2.u32 [%0], {%1, %2};" ::"l"(__cvta_generic_to_global(to)), "r"(v.x),
               "r"(v.y)
               : "memory");
}

__device__ inline void StoreVector(uint4* to, uint4 v) {
  asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(__cvta_generic_to_global(to)),
               "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w)
               : "memory");
}

// Both halves of programmatic dependent launch (PDL). It waits for the previous kernel, if this one
// was launched while that still ran. It also lets the next kernel launch once the grid's `last`
// blocks have got here and all earlier ones have ended. Only those blocks give that signal, because
// blocks that do so are dispatched at half the rate.
__device__ inline void GridDependencySync([[maybe_unused]] unsigned last = 2048) {
#if __CUDA_ARCH__ >= 900
  if (gridDim.x - blockIdx.x <= last)
    asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

__device__ inline void* DynamicSharedMemory() {
  extern __shared__ uint4 memory[];
  return memory;
}

// Occupancy: a multiprocessor holds `kResidentBlocks` blocks that each take about `kResidentBytes`
// of shared memory.
inline constexpr int kResidentBlocks = 5;
inline constexpr int kResidentBytes = 32 << 10;

// Starts to copy one value from global to shared memory, by `cp.async` where the architecture and
// the size allow. The thread calls `WaitForAsyncCopies` before the barrier after which the block
// reads the value.
template <class T>
__device__ void CopyAsync(T* to, const T* from) {
#if __CUDA_ARCH__ >= 800
  const auto shared = static_cast<std::uint32_t>(__cvta_generic_to_shared(to));
  const std::size_t global = __cvta_generic_to_global(from);
  if constexpr (sizeof(T) == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared), "l"(global) : "memory");
  } else if constexpr (sizeof(T) >= 4) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(shared), "l"(global),
                 "n"(sizeof(T))
                 : "memory");
  } else {
    *to = *from;
  }
#else
  *to = *from;
#endif
}

__device__ inline void WaitForAsyncCopies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// Conversions of the half types. They are in PTX because cuda_fp16.h and cuda_bf16.h would add
// seconds to compiling each file.
struct Halves {
  __device__ static float ToFloat(math::BFloat16 x) { return math::PortableHalves::ToFloat(x); }

  __device__ static float ToFloat(math::Float16 x) {
    float result;
    asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(x.bits));
    return result;
  }

  __device__ static math::BFloat16 ToBFloat16(float x) {
#if __CUDA_ARCH__ >= 800
    math::BFloat16 result;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(result.bits) : "f"(x));
    return result;
#else
    return math::PortableHalves::ToBFloat16(x);
#endif
  }

  __device__ static math::Float16 ToFloat16(float x) {
    math::Float16 result;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result.bits) : "f"(x));
    return result;
  }
};

template <class... Parameters>
cudaError_t LaunchKernel(void (*kernel)(Parameters...), unsigned blocks, unsigned threads,
                         std::size_t shared_bytes, bool enable_pdl, void* stream,
                         const Parameters&... arguments) {
  void* pointers[] = {const_cast<Parameters*>(&arguments)...};
  return LaunchByAddress(reinterpret_cast<const void*>(kernel), blocks, threads, shared_bytes,
                         enable_pdl, stream, pointers);
}

}  // namespace infini::ops::inline triops_abi::nvidia
