#pragma once

// The caches: their sizes, reading ahead into them, and writing around them.

#include <cstdint>

namespace infini::ops::inline triops_abi::cpu {

inline constexpr std::int64_t kCacheLine = 64;
// Data of this size stays in a core's own caches.
inline constexpr std::int64_t kCachedBytes = 256 << 10;

inline std::int64_t BytesToNextLine(const void* address) {
  return static_cast<std::int64_t>((0 - reinterpret_cast<std::uintptr_t>(address)) % kCacheLine);
}

// The processor's own prefetching stops at each page, and leaves one core well short of what it can
// move. Streaming loops ask for what lies this far ahead.
inline constexpr std::int64_t kPrefetchBytes = 2048;
// A stream up to this size was probably just written or read, so prefetches only cost time.
inline constexpr std::int64_t kMaxUnfetchedBytes = 4 << 20;

// Asks for the element at `offset`, which may lie outside the tensor.
template <class T>
void Prefetch(const T* data, std::int64_t offset) {
  const auto address =
      reinterpret_cast<std::uintptr_t>(data) + static_cast<std::uintptr_t>(offset) * sizeof(T);
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
  asm volatile("");  // GCC drops a loop that only prefetches.
}

// Asks for `count` elements from there, but for a last line that the next request will begin with.
template <class T>
void Prefetch(const T* data, std::int64_t offset, std::int64_t count) {
  for (std::int64_t i = 0; i < count; i += kCacheLine / sizeof(T)) Prefetch(data, offset + i);
}

// Whether to write an output around the cache. An ordinary store first reads its line, which is
// wasted if the line will not stay. But that read costs only where enough cores fill the memory
// bus; one core by itself is slower with streamed stores.
bool PaysToStream(std::int64_t output_bytes);

// As `memcpy`, around the cache. A thread calls `FinishStreaming` before others may read.
void StreamBytes(void* to, const void* from, std::int64_t size);
void FinishStreaming();

}  // namespace infini::ops::inline triops_abi::cpu
