#pragma once

// The arguments that the scatter kernels share, and how they are launched.

#include <algorithm>
#include <cstdint>

#include "gpu/primitives/indices.cuh"
#include "gpu/primitives/launch.cuh"
#include "gpu/scatter/methods.h"
#include "math/scatter_reducer.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter {

// `layout` with the strides of `out` and of the source in bytes.
inline core::Layout InBytes(const core::Layout& layout, DataType dtype) {
  core::Layout::Axes axes = layout.axes();
  for (core::Axis& axis : axes) {
    for (const std::size_t k : {kOut, kSource})
      axis.strides[k] *= static_cast<std::int64_t>(ElementSize(dtype));
  }
  return core::Layout(axes);
}

// The segments of a layout. Offsets into the index are in elements, and all others in bytes.
struct Segments {
  Segments(const ScatterLayout& layout, const core::Layout& segments)
      : starts(InBytes(segments, layout.dtype)),
        count(segments.count()),
        length(layout.positions.size),
        index_step(layout.positions.strides[kIndex]),
        source_step(layout.positions.strides[kSource] * layout.element_size()),
        dest_step(layout.destinations.inner().strides[0] * layout.element_size()) {}

  OffsetCalculator<Index64Rank6, 3> starts;
  std::int64_t count;
  std::int64_t length;
  std::int64_t index_step;
  std::int64_t source_step;
  std::int64_t dest_step;
};

struct Pointers {
  explicit Pointers(const ScatterLayout::Data& data)
      : out(static_cast<char*>(data.out)),
        input(static_cast<const char*>(data.input)),
        source(static_cast<const char*>(data.source)) {}

  constexpr bool is_out_of_place() const { return input != out; }

  char* out;
  const char* input;
  const char* source;
};

template <class T>
using GpuReducer = math::ScatterReducer<T, Halves>;

template <class T>
GpuReducer<T> ReducerOf(const ScatterLayout& layout, const ScatterLayout::Data& data) {
  return {layout.dtype, layout.merge, layout.include_self, data.alpha};
}

// Calls `visitor` with the reducer of any operation, wide ones included.
template <class Visitor>
auto VisitReducer(const ScatterLayout& layout, const Scalar& alpha, const Visitor& visitor) {
  return math::VisitScatterReducer<Halves, float>(layout.dtype, layout.merge, layout.include_self,
                                                  alpha, visitor);
}

// Calls `visitor` with the reducer of a sum of float32 or of a half type.
template <class Visitor>
void VisitFloatSum(const ScatterLayout& layout, const ScatterLayout::Data& data,
                   const Visitor& visitor) {
  math::VisitType(layout.dtype, [&]<class T>(T) {
    if constexpr (math::Half<T> || std::is_same_v<T, float>) visitor(ReducerOf<T>(layout, data));
  });
}

inline Indices IndicesOf(const core::Context& context, const ScatterLayout& layout,
                         const ScatterLayout::Data& data) {
  return {context, data.index, layout.index_type, layout.destinations.count(), layout.wraps};
}

// The part of a `LaunchThreads` that one grid runs.
struct ThreadRange {
  __device__ std::uint64_t ThreadId() const {
    return first + (blockIdx.x * kStreamingThreads + threadIdx.x);
  }
  // Waits for the previous kernel, and returns whether this thread lies beyond the end.
  __device__ bool SyncAndTestIdle() const {
    GridDependencySync();
    return ThreadId() >= end;
  }

  std::uint64_t first;
  std::uint64_t end;
};

// Runs `kernel(range, arguments...)` on `count` threads, in small blocks as their work varies. Over
// 2^31 threads take several launches: a grid-stride loop would cost a third more registers.
template <class... Parameters>
void LaunchThreads(const core::Context& context, void (*kernel)(ThreadRange, Parameters...),
                   std::int64_t count, const std::type_identity_t<Parameters>&... arguments) {
  constexpr std::int64_t kMax = std::int64_t{1} << 31;
  for (std::int64_t first = 0; first < count; first += kMax) {
    const std::int64_t blocks = math::CeilDiv(std::min(count - first, kMax), kStreamingThreads);
    Launch(context, kernel, WithPdl({blocks, kStreamingThreads}),
           {static_cast<std::uint64_t>(first), static_cast<std::uint64_t>(count)}, arguments...);
  }
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter
