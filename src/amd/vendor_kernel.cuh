#pragma once

// The device side of the vendor interface, for HIP. See src/gpu/README.md. It keeps to what
// ROCm 5.7, 6 and 7 share.

#include <hip/hip_runtime.h>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "core/dispatch/plan_log.h"
#include "math/half.h"
#include "math/types.h"
#include "vendor_api.h"

// HIP needs no `__grid_constant__`: its kernels always read their parameters in place.
#define TRIOPS_GRID_CONSTANT

namespace infini::ops::inline triops_abi::amd {

inline constexpr unsigned kMinWarpSize = 32;

// 64 on CDNA and 32 on RDNA. Only device code knows the width, and from ROCm 7 on it is not a
// constant expression.
__device__ inline unsigned WarpSize() { return static_cast<unsigned>(warpSize); }

// Every lane of the wave must take part.
template <class T>
__device__ T ShuffleUp(T value, unsigned distance) {
  return __shfl_up(value, distance);
}

template <class T>
__device__ T ShuffleXor(T value, unsigned lanes) {
  return __shfl_xor(value, static_cast<int>(lanes));
}

template <class T>
__device__ T Shuffle(T value, unsigned lane) {
  return __shfl(value, static_cast<int>(lane));
}

// Returns a mask with each lane's vote.
__device__ inline std::uint64_t Ballot(bool vote) { return __ballot(vote ? 1 : 0); }

// The mask of the lanes whose `value` agrees with this lane's in `bit`.
__device__ inline std::uint64_t MatchBit(unsigned value, unsigned bit) {
  const bool is_set = (value & bit) != 0;
  return Ballot(is_set) ^ (is_set ? 0 : ~std::uint64_t{0});
}

// Orders the lanes' accesses to shared memory. A wave runs in step, so it costs no instruction.
__device__ inline void SyncWarp() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

// Relaxed atomic loads and stores, for a word that other blocks access while the kernel runs.
template <class T>
__device__ T LoadRelaxed(const T* from) {
  return __hip_atomic_load(from, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

template <class T>
__device__ void StoreRelaxed(T* to, std::type_identity_t<T> bits) {
  __hip_atomic_store(to, bits, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

// For data that is not needed again, and should not push other data out of the cache.
template <class T>
__device__ T LoadStreaming(const T* from) {
  return __builtin_nontemporal_load(from);
}

// These two are only hints. HIP has no instruction for them that serves every architecture and
// type.
template <class T>
__device__ void StoreStreaming(T* to, const T& value) {
  *to = value;
}

__device__ inline void Prefetch(const void* /*address*/) {}

template <class Vector>
__device__ void StoreVector(Vector* to, const Vector& value) {
  *to = value;
}

// HIP has no programmatic dependent launch, so the previous kernel has always ended.
__device__ inline void GridDependencySync(unsigned /*last*/ = 0) {}

__device__ inline void* DynamicSharedMemory() {
  HIP_DYNAMIC_SHARED(uint4, memory)
  return memory;
}

// Occupancy: a compute unit holds `kResidentBlocks` blocks that each take about `kResidentBytes` of
// shared memory.
inline constexpr int kResidentBlocks = 3;
inline constexpr int kResidentBytes = 16 << 10;

// Copies one value from global to shared memory, here synchronously. The thread calls
// `WaitForAsyncCopies` before the barrier after which the block reads the value.
template <class T>
__device__ void CopyAsync(T* to, const T* from) {
  *to = *from;
}

__device__ inline void WaitForAsyncCopies() {}

// Before gfx950 there is no instruction for bfloat16.
struct Halves : math::PortableHalves {
  using PortableHalves::ToFloat;

  __device__ static float ToFloat(math::Float16 x) {
    return static_cast<float>(std::bit_cast<_Float16>(x));
  }
  __device__ static math::Float16 ToFloat16(float x) {
    return std::bit_cast<math::Float16>(static_cast<_Float16>(x));
  }
};

template <class... Parameters>
hipError_t LaunchKernel(void (*kernel)(Parameters...), unsigned blocks, unsigned threads,
                        std::size_t shared_bytes, bool /*enable_pdl*/, void* stream,
                        const Parameters&... arguments) {
  if (core::Notes::AreWanted()) {
    core::Notes::Add(hipKernelNameRefByPtr(reinterpret_cast<const void*>(kernel),
                                           static_cast<hipStream_t>(stream)));
  }
  hipLaunchKernelGGL(kernel, dim3(blocks), dim3(threads), shared_bytes,
                     static_cast<hipStream_t>(stream), arguments...);
  // From ROCm 7 on, `hipGetLastError` would also return an older error of some other library.
#if HIP_VERSION_MAJOR >= 7
  return hipExtGetLastError();
#else
  return hipGetLastError();
#endif
}

}  // namespace infini::ops::inline triops_abi::amd
