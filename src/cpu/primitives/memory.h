#pragma once

// Cache sizes, software prefetching, and non-temporal (streaming) stores.

#include <cstdint>

namespace infini::ops::inline triops_abi::cpu {

inline constexpr std::int64_t kCacheLine = 64;
// Data of this size stays in a core's private caches.
inline constexpr std::int64_t kCachedBytes = 256 << 10;

inline std::int64_t BytesToNextLine(const void* address) {
  return static_cast<std::int64_t>((0 - reinterpret_cast<std::uintptr_t>(address)) % kCacheLine);
}

// The hardware prefetcher stops at each page, which leaves one core well short of its bandwidth.
// Streaming loops therefore prefetch this far ahead.
inline constexpr std::int64_t kPrefetchBytes = 2048;
// An array up to this size is probably still in the cache, so prefetching it only costs time.
inline constexpr std::int64_t kMaxUnfetchedBytes = 4 << 20;

// Prefetches the element at `offset`, which may lie outside the tensor.
template <class T>
void Prefetch(const T* data, std::int64_t offset) {
  const auto address =
      reinterpret_cast<std::uintptr_t>(data) + static_cast<std::uintptr_t>(offset) * sizeof(T);
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
  asm volatile("");  // GCC drops a loop that only prefetches.
}

// Prefetches `count` elements from `offset` on. A last, partial cache line may be left to the next
// call, which starts in it.
template <class T>
void Prefetch(const T* data, std::int64_t offset, std::int64_t count) {
  for (std::int64_t i = 0; i < count; i += kCacheLine / sizeof(T)) Prefetch(data, offset + i);
}

// Whether non-temporal stores pay for an output. An ordinary store first reads its cache line,
// which is wasted if the line will be evicted. That read matters only if enough cores saturate the
// memory bus: a single core is slower with non-temporal stores.
bool PaysToStream(std::int64_t output_bytes);

// A `memcpy` with non-temporal stores. The thread must call `FinishStreaming` before others read.
void StreamBytes(void* to, const void* from, std::int64_t size);
void FinishStreaming();

}  // namespace infini::ops::inline triops_abi::cpu
