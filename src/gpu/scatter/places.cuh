#pragma once

// What the kernels that write by index know of their layout and their call.

#include <algorithm>
#include <cstdint>

#include "gpu/index/indices.cuh"
#include "gpu/primitives/launch.cuh"
#include "gpu/scatter/methods.h"
#include "math/merge.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// With the strides of `out` and of the source in bytes.
inline core::Layout InBytes(const core::Layout& layout, DataType dtype) {
  core::Layout::Axes axes = layout.axes();
  for (core::Axis& axis : axes) {
    for (const std::size_t k : {ScatterLayout::kOut, ScatterLayout::kSource})
      axis.strides[k] *= static_cast<std::int64_t>(ElementSize(dtype));
  }
  return core::Layout(axes);
}

// The lines of a layout. Offsets are in bytes, but for those of the index.
struct Lines {
  Lines(const ScatterLayout& layout, const core::Layout& lines)
      : starts(InBytes(lines, layout.dtype)),
        count(lines.count()),
        length(layout.along.size),
        index_step(layout.along.strides[ScatterLayout::kIndex]),
        source_step(layout.along.strides[ScatterLayout::kSource] *
                    static_cast<std::int64_t>(ElementSize(layout.dtype))),
        target_step(layout.axis.inner().strides[0] *
                    static_cast<std::int64_t>(ElementSize(layout.dtype))) {}

  OffsetCalculator<Far, 3> starts;
  std::int64_t count;
  std::int64_t length;
  std::int64_t index_step;
  std::int64_t source_step;
  std::int64_t target_step;
};

struct Memory {
  explicit Memory(const ScatterLayout::Data& data)
      : out(static_cast<char*>(data.out)),
        input(static_cast<const char*>(data.input)),
        source(static_cast<const char*>(data.source)) {}

  constexpr bool copies() const { return input != out; }

  char* out;
  const char* input;
  const char* source;
};

template <class T>
using GpuMerger = math::Merger<T, Halves>;

template <class T>
GpuMerger<T> MergerOf(const ScatterLayout& layout, const ScatterLayout::Data& data) {
  return {layout.dtype, layout.merge, layout.include_self, data.alpha};
}

// For the methods that take every merge.
template <class Visitor>
auto VisitMerger(const ScatterLayout& layout, const Scalar& alpha, const Visitor& visitor) {
  return math::VisitMerger<Halves, float>(layout.dtype, layout.merge, layout.include_self, alpha,
                                          visitor);
}

inline Indices IndicesOf(const core::Context& context, const ScatterLayout& layout,
                         const ScatterLayout::Data& data) {
  return {context, data.index, layout.index_type, layout.axis.count(), layout.wraps};
}

// The threads of one launch, among those of all.
struct ThreadRange {
  __device__ std::uint64_t Own() const {
    return first + (blockIdx.x * kStreamingThreads + threadIdx.x);
  }
  // Waits for the kernel before, and tells whether this thread is one too many.
  __device__ bool JoinsIdle() const {
    GridDependencySync();
    return Own() >= end;
  }

  std::uint64_t first;
  std::uint64_t end;
};

// Runs `kernel(range, arguments...)` on `count` threads. They differ much in their work, so the
// blocks are small. A loop in the kernel, in place of this one, would cost it a third more
// registers.
template <class... Parameters>
void LaunchEach(const core::Context& context, void (*kernel)(ThreadRange, Parameters...),
                std::int64_t count, const std::type_identity_t<Parameters>&... arguments) {
  constexpr std::int64_t kMax = std::int64_t{1} << 31;
  for (std::int64_t first = 0; first < count; first += kMax) {
    const std::int64_t blocks = math::CeilDiv(std::min(count - first, kMax), kStreamingThreads);
    Launch(context, kernel, WithPdl({blocks, kStreamingThreads}),
           {static_cast<std::uint64_t>(first), static_cast<std::uint64_t>(count)}, arguments...);
  }
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
