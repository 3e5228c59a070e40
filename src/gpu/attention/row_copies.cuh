#pragma once

// Copies rows between global and shared memory, by way of a table of their addresses. One thread
// finds each address, from a page number that it has fetched a chunk of keys ahead. So the copies
// never wait for the block table, and take few instructions.

#include <cstdint>

#include "gpu/attention/swizzle.cuh"
#include "gpu/attention/tuning.h"
#include "gpu/primitives/matrix.cuh"
#include "gpu/primitives/units.cuh"
#include "ops/attention/partition.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::attention {

// The address of a row in global memory. It is 0 for a row of zeros.
using RowAddress = std::uintptr_t;

struct RowAddresses {
  RowAddress queries[kMaxRows];
  RowAddress cached[2][2 * kChunkKeys];  // A ring for the keys, and one for the values.
};

// How the elements of each row lie in global memory.
struct RowFormat {
  int size;
  std::int64_t stride;
  bool is_packed;  // They are contiguous, aligned and whole packs.
};

// The block copies `kCount` rows to `tile`, and pads each with zeros to `kWidth` elements. Packed
// rows are copied asynchronously, 128 bytes by each eight threads.
template <int kCount, int kWidth, class T>
__device__ void CopyRows(T* tile, const RowAddress* addresses, RowFormat format) {
  using Layout = Swizzle<T, kWidth>;
  constexpr unsigned kPack = Layout::kPack;
  constexpr unsigned kThreadsPerRow = 8;
  constexpr unsigned kRowsAtOnce = kBlockThreads / kThreadsPerRow;
  const unsigned thread = TileThreadId();
  const auto size = static_cast<unsigned>(format.size);
  if (format.is_packed) {
    const unsigned row = thread / kThreadsPerRow, column = thread % kThreadsPerRow * kPack;
    RowAddress from[kCount / kRowsAtOnce];
#pragma unroll
    for (unsigned r = 0; r < kCount; r += kRowsAtOnce) from[r / kRowsAtOnce] = addresses[row + r];
#pragma unroll
    for (unsigned r = 0; r < kCount; r += kRowsAtOnce) {
      const RowAddress start = from[r / kRowsAtOnce];
#pragma unroll
      for (unsigned c = 0; c < kWidth; c += kThreadsPerRow * kPack) {
        CopyAsyncOrZero(tile + Layout::Beyond(Layout::At(row, column), r, c),
                        reinterpret_cast<const void*>(start + column * sizeof(T) + c * sizeof(T)),
                        start != 0 && column + c < size);
      }
    }
    return;
  }
#pragma unroll 1
  for (unsigned i = thread; i < kCount * kWidth; i += kBlockThreads) {
    const unsigned row = i / kWidth, column = i % kWidth;
    const auto* const from = reinterpret_cast<const T*>(addresses[row]);
    tile[Layout::At(row, column)] =
        from != nullptr && column < size ? from[column * format.stride] : T{};
  }
}

// A warp copies `kCount` rows from `tile` to global memory, but for those without an address.
template <int kCount, int kWidth, class T>
__device__ void StoreRows(const RowAddress* addresses, const T* tile, RowFormat format) {
  using Layout = Swizzle<T, kWidth>;
  constexpr unsigned kPack = Layout::kPack;
  constexpr unsigned kPacksPerLane = kCount * kWidth / kPack / kLogicalWarp;
  const unsigned lane = TileThreadId() % kLogicalWarp;
  const auto size = static_cast<unsigned>(format.size);
  if (format.is_packed) {
    // All loads come first, since the compiler does not move one across a store.
    RowAddress to[kPacksPerLane];
    uint4 packs[kPacksPerLane];
#pragma unroll
    for (unsigned p = 0; p < kPacksPerLane; ++p) {
      const unsigned i = (p * kLogicalWarp + lane) * kPack, row = i / kWidth, column = i % kWidth;
      to[p] = addresses[row] != 0 && column < size ? addresses[row] + column * sizeof(T) : 0;
      packs[p] = *reinterpret_cast<const uint4*>(tile + Layout::At(row, column));
    }
#pragma unroll
    for (unsigned p = 0; p < kPacksPerLane; ++p) {
      if (to[p] != 0) StoreUnit(reinterpret_cast<uint4*>(to[p]), packs[p]);
    }
    return;
  }
#pragma unroll 1
  for (unsigned i = lane; i < kCount * kWidth; i += kLogicalWarp) {
    const unsigned row = i / kWidth, column = i % kWidth;
    auto* const to = reinterpret_cast<T*>(addresses[row]);
    if (to != nullptr && column < size) to[column * format.stride] = tile[Layout::At(row, column)];
  }
}

// One thread's key of a chunk, whose page number is on its way.
class PendingKey {
 public:
  __device__ PendingKey(const base::attention::Problem& problem, const base::attention::Task& task,
                        int chunk) {
    if (const int key = KeyOf(task, chunk); key < task.end_key)
      page_ = problem.FetchPage(task.sequence.index, problem.by_page_size.Divide(key).quotient);
  }

  // A key beyond the task, or on a page that does not exist, gets rows of zeros.
  template <class T>
  __device__ void Publish(const base::attention::Problem& problem,
                          const base::attention::Task& task, int chunk, int key_head,
                          RowAddresses& addresses) const {
    const int key = KeyOf(task, chunk);
    const std::int64_t page = problem.table.Value(page_);
    const bool exists = key < task.end_key && problem.IsPage(page);
#pragma unroll
    for (int side = 0; side < 2; ++side) {
      const std::int64_t offset = problem.cache_strides[side].At(
          exists ? page : 0, problem.by_page_size.Divide(key).remainder, key_head);
      addresses.cached[side][chunk % 2 * kChunkKeys + threadIdx.x] =
          exists
              ? reinterpret_cast<RowAddress>(static_cast<const T*>(problem.caches[side]) + offset)
              : 0;
    }
  }

 private:
  __device__ static int KeyOf(const base::attention::Task& task, int chunk) {
    return task.first_key + chunk * kChunkKeys + static_cast<int>(threadIdx.x);
  }

  base::attention::Integers::Fetched page_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::attention
