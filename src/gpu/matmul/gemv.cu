// GEMV and dot products, chosen when M or N is 1 and the matrix is laid out along K, and for tiny
// products of any shape. A group of 1 to 256 threads computes one output, or one split of it if
// there are too few outputs to fill the GPU. Each thread accumulates 16-byte packs, the group adds
// its sums by shuffles and shared memory, and `SplitKReduce` adds the splits. An element's index
// alone decides where it enters that tree, so alignment does not change a result.

#include <algorithm>
#include <bit>
#include <cstdint>

#include "core/dispatch/small_call.h"
#include "gpu/matmul/epilogue.cuh"
#include "gpu/matmul/kernels.h"
#include "gpu/matmul/tuning.h"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/pack.cuh"
#include "gpu/primitives/warp.cuh"
#include "math/convert.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::matmul {
namespace {

using math::CeilDiv;

// The packs of each factor that a thread loads at a time.
constexpr int kUnroll = 4;

// A thread's lane within its group, and the group's split and (batch, M, N) index.
struct GemvThread {
  __device__ explicit GemvThread(const GemvGrid& grid) {
    const unsigned thread = blockIdx.x * kThreads + threadIdx.x;
    lane = thread & ((1U << grid.lane_bits) - 1);
    group = thread >> grid.lane_bits;
    const auto by_splits = grid.splits.Divide(group);
    const auto by_columns = grid.columns.Divide(by_splits.quotient);
    const auto by_rows = grid.rows.Divide(by_columns.quotient);
    split = by_splits.remainder;
    index = {by_rows.quotient, by_rows.remainder, by_columns.remainder};
  }

  template <class T>
  __device__ T* In(const GemvGrid& grid, const base::MatmulData& data, std::size_t operand) const {
    std::int64_t offset = 0;
#pragma unroll
    for (int d = 0; d < 3; ++d) offset += index[d] * grid.axes[d].strides[operand];
    return static_cast<T*>(data.pointers[operand]) + offset;
  }

  unsigned lane, group, split;
  std::array<unsigned, 3> index;
};

// Adds the sums of a group's lanes. The total goes to `partials` if K is split, and otherwise
// through the epilogue to `out`.
template <class T>
__device__ __forceinline__ void ReduceAndStore(const GemvGrid& grid, const base::MatmulData& data,
                                               const GemvThread& self, SumOf<T> sum,
                                               SumOf<T>* partials) {
  const unsigned lanes = 1U << grid.lane_bits;
  for (unsigned distance = 1; distance < lanes && distance < kLogicalWarp; distance *= 2)
    sum += ShuffleXor(sum, distance);
  if (lanes > kLogicalWarp) {
    __shared__ SumOf<T> sums[kThreads / kLogicalWarp];
    if (LaneId() == 0) sums[WarpId()] = sum;
    __syncthreads();
    for (unsigned t = 1; t < lanes / kLogicalWarp && self.lane == 0; ++t) sum += sums[WarpId() + t];
  }
  if (self.lane != 0 || self.group >= grid.count) return;
  if (partials != nullptr) {
    partials[self.group] = sum;
  } else {
    const bool has_addend = data.pointers[kAddend] != nullptr;
    *self.In<T>(grid, data, kOut) =
        Epilogue(data, sum, has_addend, has_addend ? self.In<T>(grid, data, kAddend) : nullptr);
  }
}

// `LoadPacks` reads a misaligned row as aligned 4-byte words, and so up to 3 bytes beyond either
// end. That is safe for a row that starts in [begin, end): other rows of the tensor surround it.
struct OverreadBounds {
  OverreadBounds(const base::MatmulLayout& layout, const void* data, std::size_t operand) {
    std::int64_t lowest = 0;
    std::int64_t highest = 0;
    for (const std::size_t d : {kBatch, kM, kN}) {
      const std::int64_t reach = (layout.size(d) - 1) * layout.stride(operand, d);
      (reach < 0 ? lowest : highest) += reach;
    }
    const auto address = [&](std::int64_t offset) {
      return reinterpret_cast<std::uintptr_t>(data) +
             static_cast<std::uintptr_t>(offset) * ElementSize(layout.dtype);
    };
    begin = address(lowest) + 3;
    end = address(highest) - 2;
  }

  __device__ bool Allows(const void* row) const {
    const auto address = reinterpret_cast<std::uintptr_t>(row);
    return address % 4 == 0 || (address >= begin && address < end);
  }

  std::uintptr_t begin, end;
};

template <class T>
__device__ SumOf<T> WideProduct(T p, T q) {
  return SumOf<T>{math::Widen<Halves>(p)} * SumOf<T>{math::Widen<Halves>(q)};
}

// For factors that are contiguous along K. The splits interleave along K, so that neighbouring
// blocks read neighbouring memory. Split 0 also takes the elements after the last whole pack.
template <class T>
__global__ void __launch_bounds__(kThreads, sizeof(T) == 4 ? 4 : 3)
    GemvPacked(const GemvGrid grid, const std::int64_t k, const base::MatmulData data,
               const OverreadBounds left, const OverreadBounds right, SumOf<T>* partials) {
  constexpr int kSize = kPackBytes / sizeof(T);
  GridDependencySync();
  const GemvThread self(grid);
  SumOf<T> sums[kUnroll] = {};
  if (self.group < grid.count) {
    const T* const a = self.In<T>(grid, data, kA);
    const T* const b = self.In<T>(grid, data, kB);
    const std::int64_t whole = k / kSize * kSize;
    const int margin = left.Allows(a) && right.Allows(b) ? 0 : kPackMargin<T>;
    const int step = kSize << grid.lane_bits;
    const std::int64_t stride = std::int64_t{grid.splits.divisor()} * kUnroll * step;
#pragma unroll 1
    for (std::int64_t first = std::int64_t{self.split} * kUnroll * step + self.lane * kSize;
         first < whole; first += stride) {
      const auto is_pack = [&](int u) {
        return first + u * step >= margin && first + u * step + kSize + margin <= k;
      };
      Pack<T, kSize> x[kUnroll] = {};
      Pack<T, kSize> y[kUnroll] = {};
      LoadPacks(x, a + first, step, is_pack);
      LoadPacks(y, b + first, step, is_pack);
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
        if (is_pack(u)) {
#pragma unroll
          for (int i = 0; i < kSize; ++i) sums[u] += WideProduct(x[u][i], y[u][i]);
        } else if (margin > 0 && first + u * step < whole) {
#pragma unroll 1
          for (int i = u * step; i < u * step + kSize; ++i)
            sums[u] += WideProduct(a[first + i], b[first + i]);
        }
      }
    }
#pragma unroll 1
    for (std::int64_t i = whole + self.lane; self.split == 0 && i < k; i += 1 << grid.lane_bits)
      sums[0] += WideProduct(a[i], b[i]);
  }
  ReduceAndStore<T>(grid, data, self, (sums[0] + sums[1]) + (sums[2] + sums[3]), partials);
}

// For any stride along K, and for small calls: it loads single elements.
template <class T>
__global__ void __launch_bounds__(kThreads)
    GemvStrided(const GemvGrid grid, const core::Axis k, const base::MatmulData data,
                SumOf<T>* partials) {
  constexpr int kEach = 2 * kUnroll;
  GridDependencySync();
  const GemvThread self(grid);
  SumOf<T> sum = 0;
  const std::int64_t step = std::int64_t{grid.splits.divisor()} << grid.lane_bits;
  const std::int64_t first = (std::int64_t{self.split} << grid.lane_bits) + self.lane;
  const T* a = self.In<T>(grid, data, kA);
  const T* b = self.In<T>(grid, data, kB);
#pragma unroll 1
  for (std::int64_t i = first; i < k.size && self.group < grid.count;) {
    T x[kEach] = {};
    T y[kEach] = {};
#pragma unroll
    for (int u = 0; u < kEach; ++u, i += step) {
      if (i >= k.size) continue;
      x[u] = a[i * k.strides[kA]];
      y[u] = b[i * k.strides[kB]];
    }
    SumOf<T> some = 0;
#pragma unroll
    for (int u = 0; u < kEach; ++u) some += WideProduct(x[u], y[u]);
    sum += some;
  }
  ReduceAndStore<T>(grid, data, self, sum, partials);
}

template <class T>
__global__ void __launch_bounds__(kThreads)
    SplitKReduce(const GemvGrid grid, const unsigned splits, const base::MatmulData data,
                 const SumOf<T>* partials) {
  const GemvThread self(grid);
  GridDependencySync();
  SumOf<T> sum = 0;
#pragma unroll 16
  for (unsigned split = self.lane; split < splits && self.group < grid.count;
       split += 1U << grid.lane_bits)
    sum += partials[self.group * splits + split];
  ReduceAndStore<T>(grid, data, self, sum, nullptr);
}

Grid GridOf(const GemvGrid& grid) {
  return {CeilDiv<std::int64_t>(std::int64_t{grid.count} << grid.lane_bits, kThreads)};
}

unsigned LanesFor(std::int64_t count, unsigned most) {
  return std::bit_ceil(static_cast<unsigned>(std::min<std::int64_t>(count, most)));
}

// The outputs that the plan is made for. The sums of independent rows must not depend on M.
std::int64_t PlannedOutputs(const base::MatmulLayout& layout) {
  return layout.rows == base::MatmulRows::kIndependent ? layout.size(kN) : layout.outputs();
}

bool ReadsPacks(const base::MatmulLayout& layout) {
  return !core::IsSmallCall(PlannedOutputs(layout) * layout.size(kK), kGemvSmallCallWeight) &&
         layout.IsDense(kA, kK) && layout.IsDense(kB, kK);
}

// Gives each output a warp or less, or up to a block if the rows are few or long.
GemvGrid PlanGemvGrid(const base::MatmulLayout& layout) {
  const auto bytes = layout.size(kK) * static_cast<std::int64_t>(ElementSize(layout.dtype));
  const auto iterations = ReadsPacks(layout) ? CeilDiv<std::int64_t>(bytes / kPackBytes, kUnroll)
                                             : CeilDiv<std::int64_t>(layout.size(kK), 2 * kUnroll);
  const std::int64_t wanted = CeilDiv(kGemvThreads, PlannedOutputs(layout));
  const unsigned lanes = LanesFor(
      std::min(iterations,
               std::max({std::int64_t{kLogicalWarp}, wanted, iterations / kGemvIterationsPerLane})),
      kThreads);
  return {layout, lanes,
          std::clamp<std::int64_t>(iterations / lanes / kMinIterationsPerSplit, 1,
                                   CeilDiv<std::int64_t>(wanted, lanes))};
}

}  // namespace

GemvGrid::GemvGrid(const base::MatmulLayout& layout, unsigned lanes, std::int64_t splits)
    : axes{layout.axes[kBatch], layout.axes[kM], layout.axes[kN]},
      splits(splits),
      columns(layout.size(kN)),
      rows(layout.size(kM)),
      count(static_cast<std::uint32_t>(layout.outputs() * splits)),
      lane_bits(static_cast<unsigned>(std::countr_zero(lanes))) {}

SplitK::SplitK(const base::MatmulLayout& layout, std::int64_t splits, core::Workspace& workspace)
    : dtype_(layout.dtype), splits_(splits) {
  if (splits == 1) return;
  grid_.emplace(layout, LanesFor(CeilDiv<std::int64_t>(splits, kPartialsPerLane), kThreads), 1);
  sums_ = workspace.Reserve<char>(layout.outputs() * splits *
                                  static_cast<std::int64_t>(ElementSize(base::SumType(dtype_))));
}

void SplitK::Reduce(const core::Context& context, const base::MatmulData& data) const {
  if (!grid_) return;
  math::VisitFloatOrWord(dtype_, [&]<class T>(T) {
    Launch(context, SplitKReduce<T>, WithPdl(GridOf(*grid_)), *grid_,
           static_cast<unsigned>(splits_), data, static_cast<const SumOf<T>*>(In(context)));
  });
}

Gemv::Gemv(const base::MatmulLayout& layout, core::Workspace& workspace)
    : layout_(layout),
      reads_packs_(ReadsPacks(layout)),
      grid_(PlanGemvGrid(layout)),
      split_k_(layout, grid_.splits.divisor(), workspace) {}

void Gemv::Run(const core::Context& context, const base::MatmulData& data) const {
  const auto bounds = [&](std::size_t operand) {
    return OverreadBounds(layout_, data.pointers[operand], operand);
  };
  math::VisitFloatOrWord(layout_.dtype, [&]<class T>(T) {
    auto* const partials = static_cast<SumOf<T>*>(split_k_.In(context));
    if (!reads_packs_)
      return Launch(context, GemvStrided<T>, GridOf(grid_), grid_, layout_.axes[kK], data,
                    partials);
    Launch(context, GemvPacked<T>, GridOf(grid_), grid_, layout_.size(kK), data, bounds(kA),
           bounds(kB), partials);
  });
  split_k_.Reduce(context, data);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::matmul
