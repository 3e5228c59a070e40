#pragma once

#include <cstdint>

#include "base/indexed_layout.h"
#include "core/context.h"
#include "gpu/kernel/record.h"
#include "vendor_kernel.h"

namespace infini::ops::TRIOPS_VENDOR {

// A thread remembers a bad index and reports it last, which keeps that code out of its loops.
struct BadIndex {
  bool found = false;
  std::int64_t value = 0;
};

// The index tensor of one call.
class Indices {
 public:
  Indices(const core::Context& context, const base::IndexedLayout& layout, const void* data)
      : data_(data),
        size_(layout.axis.count()),
        wrap_(layout.wraps ? size_ : 0),
        is_64_bits_(layout.index_type == DataType::kInt64),
        // The cache is best spent on a table that is read many times over.
        spares_cache_(layout.indices.count() == layout.walk.count() &&
                      layout.walk.Span(layout.kTable) == 0),
        faults_(SinkFor(context)) {}

  // Leaves even the sign extension to `Resolve`, so that nothing waits for the load.
  __device__ std::uint64_t Load(std::int64_t offset) const {
    if (is_64_bits_) return Fetch(static_cast<const std::uint64_t*>(data_) + offset);
    return Fetch(static_cast<const std::uint32_t*>(data_) + offset);
  }

  // Whether the index is good; if so, `position` gets it, counted from the front.
  template <class Count>
  __device__ bool Resolve(std::uint64_t loaded, Count& position, BadIndex& bad) const {
    const std::int64_t index =
        is_64_bits_ ? static_cast<std::int64_t>(loaded) : static_cast<std::int32_t>(loaded);
    const auto wrapped = static_cast<std::uint64_t>(index < 0 ? index + wrap_ : index);
    const bool is_good = wrapped < static_cast<std::uint64_t>(size_);
    if (!is_good && !bad.found) bad = {true, index};
    position = is_good ? static_cast<Count>(wrapped) : 0;
    return is_good;
  }

  __device__ void Report(const BadIndex& bad) const {
    if (bad.found) Record(faults_, core::Fault::Kind::kIndexOutOfRange, bad.value, size_);
  }

 private:
  template <class T>
  __device__ T Fetch(const T* index) const {
    return spares_cache_ ? LoadOnce(index) : *index;
  }

  const void* data_;
  std::int64_t size_;
  std::int64_t wrap_;
  bool is_64_bits_;
  bool spares_cache_;
  FaultSink faults_;
};

}  // namespace infini::ops::TRIOPS_VENDOR
