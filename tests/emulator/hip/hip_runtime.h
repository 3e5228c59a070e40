#pragma once

// HIP's kernel language as plain C++, under HIP's names.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "hip/hip_runtime_api.h"
#include "scheduler.h"

// NOLINTBEGIN(readability-identifier-naming)

// The tag shows in a kernel's symbol, so that coverage.sh can list them all.
#define __global__ __attribute__((abi_tag("kernel")))
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
// One block runs at a time.
#define __shared__ static
#define HIP_DYNAMIC_SHARED(type, name) \
  type* const name = static_cast<type*>(emulator::current.shared_memory);
#define __builtin_nontemporal_load(pointer) (*(pointer))
#define __hip_atomic_load(pointer, order, scope) (*(pointer))
#define __hip_atomic_store(pointer, value, order, scope) (*(pointer) = (value))
#define __builtin_amdgcn_fence(order, scope)

struct dim3 {
  explicit dim3(unsigned x) : x(x) {}
  unsigned x;
};
struct alignas(8) uint2 {
  unsigned x, y;
};
struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

#define threadIdx (emulator::current.thread)
#define blockIdx (emulator::current.block)
#define blockDim (emulator::current.threads)
#define gridDim (emulator::current.grid)
#define warpSize (emulator::current.wave)

inline void __syncthreads() { emulator::Barrier(); }
inline void __builtin_amdgcn_wave_barrier() { emulator::Exchange(0); }
inline void __threadfence() {}
inline void __threadfence_system() {}

inline unsigned __popc(unsigned x) { return static_cast<unsigned>(std::popcount(x)); }
inline unsigned __popcll(unsigned long long x) { return static_cast<unsigned>(std::popcount(x)); }
inline int __clz(int x) { return std::countl_zero(static_cast<unsigned>(x)); }
inline int __ffs(int x) { return __builtin_ffs(x); }
extern "C" inline float rsqrtf(float x) noexcept { return 1 / __builtin_sqrtf(x); }
inline float __fdividef(float x, float y) { return x / y; }

// Threads change over only at barriers and wave operations.
template <class T>
T atomicAdd(T* place, T value) {
  return std::exchange(*place, *place + value);
}
template <class T>
T atomicOr(T* place, T value) {
  return std::exchange(*place, *place | value);
}
template <class T>
T atomicMin(T* place, T value) {
  return std::exchange(*place, std::min(*place, value));
}
template <class T>
T atomicMax(T* place, T value) {
  return std::exchange(*place, std::max(*place, value));
}
template <class T>
T atomicCAS(T* place, T expected, T value) {
  return std::exchange(*place, *place == expected ? value : *place);
}
template <class T>
T atomicExch(T* place, T value) {
  return std::exchange(*place, value);
}

template <class T>
T __shfl(T value, int lane) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof(value));
  bits = emulator::Exchange(bits).values[static_cast<unsigned>(lane) % warpSize];
  std::memcpy(&value, &bits, sizeof(value));
  return value;
}
template <class T>
T __shfl_up(T value, unsigned distance) {
  const unsigned lane = threadIdx.x % warpSize;
  return __shfl(value, static_cast<int>(lane >= distance ? lane - distance : lane));
}
template <class T>
T __shfl_xor(T value, int lanes) {
  const unsigned lane = threadIdx.x % warpSize;
  const unsigned other = lane ^ static_cast<unsigned>(lanes);
  return __shfl(value, static_cast<int>(other < warpSize ? other : lane));
}
inline unsigned long long __ballot(int predicate) {
  return emulator::Exchange(predicate != 0 ? 1 : 0).odd;
}

template <class... Parameters, class... Arguments>
void hipLaunchKernelGGL(void (*kernel)(Parameters...), dim3 grid, dim3 block,
                        std::size_t shared_bytes, hipStream_t stream,
                        const Arguments&... arguments) {
  const emulator::Launch launch{reinterpret_cast<const void*>(kernel), grid.x, block.x,
                                shared_bytes};
  const auto closure = [=] { kernel(arguments...); };
  using Closure = decltype(closure);
  static_assert(std::is_trivially_destructible_v<Closure> &&
                alignof(Closure) <= alignof(std::max_align_t));
  const auto call = [](const void* bytes) { (*static_cast<Closure*>(bytes))(); };
  emulator::Submit(stream, launch, {call, &closure, sizeof(closure)});
}

// NOLINTEND(readability-identifier-naming)
