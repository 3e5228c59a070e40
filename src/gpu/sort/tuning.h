#pragma once

// The thresholds of sorting, measured on an H100 SXM. None of them affects a result.

#include <cstddef>
#include <cstdint>

#include "gpu/runtime/device_info.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sort_tuning {

// A block sorts columns without a transpose if it holds this many. With fewer, it wastes more of
// each 32-byte sector than the transpose costs.
inline constexpr unsigned kMinColumnsPerBlock = 4;

// With few rows, a block radix sort is faster with more threads for each row. Their number is
// doubled until a thread is down to about this many items, or the grid fills a quarter of the GPU.
inline constexpr unsigned kMinBlockSortItems = 4;
inline std::int64_t BlockSortThreads() { return DeviceInfo::Current().BusyThreads() / 4; }

// The merge sort costs a binary search for each tile of a row, and Onesweep a pass for each byte of
// a key. In a call of up to `SmallSortElements` the GPU is far from full, so the searches are
// nearly free, while each pass still takes about 9 us.
inline std::int64_t SmallSortElements() { return DeviceInfo::Current().BusyThreads() / 2; }
constexpr std::int64_t MaxMergeTiles(std::size_t element_size, bool is_small) {
  if (is_small) return element_size < 4 ? 4 : 16;
  return element_size < 4 ? 0 : element_size == 4 ? 3 : 4;
}

// The merge sort gives each tile its largest block while the grid fills at most half of the GPU.
inline std::int64_t MergeSortThreads() { return DeviceInfo::Current().BusyThreads() / 2; }

// A small Onesweep is faster with smaller tiles. They shrink until the grid fills a quarter of the
// GPU, or a thread is down to this many items.
inline constexpr std::int64_t kMinOnesweepItems = 5;
inline std::int64_t OnesweepThreads() { return DeviceInfo::Current().BusyThreads() / 4; }

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sort_tuning
