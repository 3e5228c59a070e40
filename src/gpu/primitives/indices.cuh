#pragma once

#include <cstdint>

#include "core/dispatch/context.h"
#include "gpu/primitives/record.cuh"
#include "ops/index/indexed_layout.h"
#include "vendor_kernel.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// A thread remembers its first bad index and reports it at its end, which keeps the reporting code
// out of its loops.
struct BadIndex {
  bool found = false;
  std::int64_t value = 0;
};

// Loads, wraps and checks the int32 or int64 indices of one call.
class Indices {
 public:
  Indices(const core::Context& context, const void* data, DataType dtype, std::int64_t size,
          bool wraps)
      : data_(data),
        size_(size),
        wrap_(wraps ? size : 0),
        is_64_bits_(dtype == DataType::kInt64),
        faults_(SinkFor(context)) {}

  Indices(const core::Context& context, const base::IndexedLayout& layout, const void* data)
      : Indices(context, data, layout.index_type, layout.axis.count(), layout.wraps) {
    // If each index is read only once and all of them address the same table, load them with a
    // streaming hint, which leaves the cache to the table.
    streams_loads_ =
        layout.indices.count() == layout.walk.count() && layout.walk.Span(layout.kTable) == 0;
  }

  // Returns the raw bits. Even the sign extension is left to `Resolve`, so that a thread can issue
  // several loads before it waits for the first.
  __device__ std::uint64_t Load(std::int64_t offset) const {
    if (is_64_bits_) return Fetch(static_cast<const std::uint64_t*>(data_) + offset);
    return Fetch(static_cast<const std::uint32_t*>(data_) + offset);
  }

  // `Load` and `Resolve` for kernels that know the index type at compile time.
  template <class Index>
  __device__ Index LoadAs(std::int32_t offset) const {
    return Fetch(static_cast<const Index*>(data_) + offset);
  }
  __device__ bool IsGood(std::int64_t index, std::uint32_t& position) const {
    const auto wrapped = static_cast<std::uint64_t>(index < 0 ? index + wrap_ : index);
    position = static_cast<std::uint32_t>(wrapped);
    return wrapped < static_cast<std::uint64_t>(size_);
  }

  // The index counted from the front, without a bounds check.
  __device__ std::int64_t Wrapped(std::uint64_t loaded) const {
    const std::int64_t index = Extended(loaded);
    return index < 0 ? index + wrap_ : index;
  }

  // Returns whether the index is in range. If it is, `position` gets it, counted from the front.
  // Otherwise `position` gets 0, and `bad` remembers the index.
  template <class Count>
  __device__ bool Resolve(std::uint64_t loaded, Count& position, BadIndex& bad) const {
    const std::int64_t index = Extended(loaded);
    const auto wrapped = static_cast<std::uint64_t>(Wrapped(loaded));
    const bool is_good = wrapped < static_cast<std::uint64_t>(size_);
    if (!is_good && !bad.found) bad = {true, index};
    position = is_good ? static_cast<Count>(wrapped) : 0;
    return is_good;
  }

  __device__ void Report(const BadIndex& bad) const {
    if (bad.found) RecordFault(faults_, core::Fault::Kind::kIndexOutOfRange, bad.value, size_);
  }

 private:
  __device__ std::int64_t Extended(std::uint64_t loaded) const {
    return is_64_bits_ ? static_cast<std::int64_t>(loaded) : static_cast<std::int32_t>(loaded);
  }

  template <class T>
  __device__ T Fetch(const T* index) const {
    return streams_loads_ ? LoadStreaming(index) : *index;
  }

  const void* data_;
  std::int64_t size_;
  std::int64_t wrap_;
  bool is_64_bits_;
  bool streams_loads_ = false;
  FaultSink faults_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
