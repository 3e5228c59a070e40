// Dot products, of vectors or of the rows of matrices with vectors, at the speed of memory. A group
// of up to a block's threads reads one in packs, and a tree adds their sums. The same tree adds the
// parts of a long product. An element's place alone decides where it enters the tree, so the
// alignment does not change a result.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <utility>

#include "core/dispatch/small_call.h"
#include "gpu/matmul/epilogue.cuh"
#include "gpu/matmul/methods.h"
#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/pack.cuh"
#include "gpu/primitives/warp.cuh"
#include "math/convert.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::blas {
namespace {

using math::CeilDiv;

// The packs of each factor that a thread loads at a time.
constexpr int kUnroll = 4;
// They keep memory busy, and all run at once.
constexpr std::int64_t kWantedThreads = 1 << 16;
// Shorter rows are better served by the other methods.
constexpr std::int64_t kMinBytes = 48;

// A thread's place among the `Groups`.
struct Member {
  __device__ explicit Member(const Groups& groups) {
    const unsigned thread = blockIdx.x * kThreads + threadIdx.x;
    lane = thread & ((1U << groups.lane_bits) - 1);
    group = thread >> groups.lane_bits;
    const auto by_parts = groups.parts.Divide(group);
    const auto by_columns = groups.columns.Divide(by_parts.quotient);
    const auto by_rows = groups.rows.Divide(by_columns.quotient);
    part = by_parts.remainder;
    place = {by_rows.quotient, by_rows.remainder, by_columns.remainder};
  }

  template <class T>
  __device__ T* In(const Groups& groups, const base::ProductData& data, std::size_t k) const {
    std::int64_t offset = 0;
#pragma unroll
    for (int d = 0; d < 3; ++d) offset += place[d] * groups.axes[d].strides[k];
    return static_cast<T*>(data.pointers[k]) + offset;
  }

  unsigned lane, group, part;
  std::array<unsigned, 3> place;
};

// Adds the group's sums, and writes that to `partial` if there is one, or else the result.
template <class T>
__device__ __forceinline__ void Conclude(const Groups& groups, const base::ProductData& data,
                                         const Member& member, math::SumOf<T> sum,
                                         math::SumOf<T>* partial) {
  const unsigned lanes = 1U << groups.lane_bits;
  for (unsigned distance = 1; distance < lanes && distance < kLogicalWarp; distance *= 2)
    sum += ShuffleXor(sum, distance);
  if (lanes > kLogicalWarp) {
    __shared__ math::SumOf<T> sums[kThreads / kLogicalWarp];
    if (LaneId() == 0) sums[WarpId()] = sum;
    __syncthreads();
    for (unsigned t = 1; t < lanes / kLogicalWarp && member.lane == 0; ++t)
      sum += sums[WarpId() + t];
  }
  if (member.lane != 0 || member.group >= groups.count) return;
  if (partial != nullptr) {
    partial[member.group] = sum;
  } else {
    const bool has_addend = data.pointers[kAddend] != nullptr;
    *member.In<T>(groups, data, kOut) =
        Result(data, sum, has_addend, has_addend ? member.In<T>(groups, data, kAddend) : nullptr);
  }
}

// The addresses between which a row may begin, if the words around its packs are to be read.
struct Interior {
  Interior(const base::ProductLayout& layout, const void* data, std::size_t operand) {
    std::int64_t lowest = 0;
    std::int64_t highest = 0;
    for (const std::size_t d : {kBatch, kRow, kColumn}) {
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
__device__ math::SumOf<T> Times(T p, T q) {
  return math::SumOf<T>{math::Widen<Halves>(p)} * math::SumOf<T>{math::Widen<Halves>(q)};
}

// The parts take turns along the depth, so that neighbouring blocks read neighbouring memory. The
// lanes of the first share what is left beyond the last whole pack.
template <class T>
__global__ void __launch_bounds__(kThreads, sizeof(T) == 4 ? 4 : 3)
    MultiplyRows(const Groups groups, const std::int64_t depth, const base::ProductData data,
                 const Interior left, const Interior right, math::SumOf<T>* partial) {
  constexpr int kSize = kPackBytes / sizeof(T);
  GridDependencySync();
  const Member member(groups);
  math::SumOf<T> sums[kUnroll] = {};
  if (member.group < groups.count) {
    const T* const a = member.In<T>(groups, data, kLeft);
    const T* const b = member.In<T>(groups, data, kRight);
    const std::int64_t whole = depth / kSize * kSize;
    const int margin = left.Allows(a) && right.Allows(b) ? 0 : kPackMargin<T>;
    const int step = kSize << groups.lane_bits;
    const std::int64_t stride = std::int64_t{groups.parts.divisor()} * kUnroll * step;
#pragma unroll 1
    for (std::int64_t first = std::int64_t{member.part} * kUnroll * step + member.lane * kSize;
         first < whole; first += stride) {
      const auto is_pack = [&](int u) {
        return first + u * step >= margin && first + u * step + kSize + margin <= depth;
      };
      Pack<T, kSize> x[kUnroll] = {};
      Pack<T, kSize> y[kUnroll] = {};
      LoadPacks(x, a + first, step, is_pack);
      LoadPacks(y, b + first, step, is_pack);
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
        if (is_pack(u)) {
#pragma unroll
          for (int i = 0; i < kSize; ++i) sums[u] += Times(x[u][i], y[u][i]);
        } else if (margin > 0 && first + u * step < whole) {
#pragma unroll 1
          for (int i = u * step; i < u * step + kSize; ++i)
            sums[u] += Times(a[first + i], b[first + i]);
        }
      }
    }
#pragma unroll 1
    for (std::int64_t i = whole + member.lane; member.part == 0 && i < depth;
         i += 1 << groups.lane_bits)
      sums[0] += Times(a[i], b[i]);
  }
  Conclude<T>(groups, data, member, (sums[0] + sums[1]) + (sums[2] + sums[3]), partial);
}

// The same for a factor with gaps, an element at a time.
template <class T>
__global__ void __launch_bounds__(kThreads)
    MultiplyStridedRows(const Groups groups, const core::Axis depth, const base::ProductData data,
                        math::SumOf<T>* partial) {
  constexpr int kEach = 2 * kUnroll;
  GridDependencySync();
  const Member member(groups);
  math::SumOf<T> sum = 0;
  const std::int64_t step = std::int64_t{groups.parts.divisor()} << groups.lane_bits;
  const std::int64_t first = (std::int64_t{member.part} << groups.lane_bits) + member.lane;
  const T* a = member.In<T>(groups, data, kLeft);
  const T* b = member.In<T>(groups, data, kRight);
#pragma unroll 1
  for (std::int64_t i = first; i < depth.size && member.group < groups.count;) {
    T x[kEach] = {};
    T y[kEach] = {};
#pragma unroll
    for (int u = 0; u < kEach; ++u, i += step) {
      if (i >= depth.size) continue;
      x[u] = a[i * depth.strides[kLeft]];
      y[u] = b[i * depth.strides[kRight]];
    }
    math::SumOf<T> some = 0;
#pragma unroll
    for (int u = 0; u < kEach; ++u) some += Times(x[u], y[u]);
    sum += some;
  }
  Conclude<T>(groups, data, member, sum, partial);
}

template <class T>
__global__ void __launch_bounds__(kThreads)
    AddParts(const Groups groups, const unsigned parts, const base::ProductData data,
             const math::SumOf<T>* partial) {
  const Member member(groups);
  GridDependencySync();
  math::SumOf<T> sum = 0;
#pragma unroll 16
  for (unsigned part = member.lane; part < parts && member.group < groups.count;
       part += 1U << groups.lane_bits)
    sum += partial[member.group * parts + part];
  Conclude<T>(groups, data, member, sum, nullptr);
}

Grid GridOf(const Groups& groups) {
  return {CeilDiv<std::int64_t>(std::int64_t{groups.count} << groups.lane_bits, kThreads)};
}

unsigned LanesFor(std::int64_t count, unsigned most) {
  return std::bit_ceil(static_cast<unsigned>(std::min<std::int64_t>(count, most)));
}

// A tiny call is sooner done with the short code for single elements.
bool ReadsPacks(const base::ProductLayout& layout) {
  return !core::IsSmallCall(layout.outputs() * layout.size(kDepth), 32) &&
         layout.IsDense(kLeft, kDepth) && layout.IsDense(kRight, kDepth);
}

// A team for each row, or a block if the rows are few or long.
Groups GroupsOfRows(const base::ProductLayout& layout) {
  const auto bytes = layout.size(kDepth) * static_cast<std::int64_t>(ElementSize(layout.dtype));
  const auto turns = ReadsPacks(layout) ? CeilDiv<std::int64_t>(bytes / kPackBytes, kUnroll)
                                        : CeilDiv<std::int64_t>(layout.size(kDepth), 2 * kUnroll);
  const std::int64_t wanted = CeilDiv(kWantedThreads, layout.outputs());
  const unsigned lanes = LanesFor(
      std::min(turns, std::max({std::int64_t{kLogicalWarp}, wanted, turns / 8})), kThreads);
  // A part has at least two turns, or it would not pay for the second kernel.
  return {layout, lanes,
          std::clamp<std::int64_t>(turns / lanes / 2, 1, CeilDiv<std::int64_t>(wanted, lanes))};
}

}  // namespace

Groups::Groups(const base::ProductLayout& layout, unsigned lanes, std::int64_t parts)
    : axes{layout.axes[kBatch], layout.axes[kRow], layout.axes[kColumn]},
      parts(parts),
      columns(layout.size(kColumn)),
      rows(layout.size(kRow)),
      count(static_cast<std::uint32_t>(layout.outputs() * parts)),
      lane_bits(static_cast<unsigned>(std::countr_zero(lanes))) {}

PartialSums::PartialSums(const base::ProductLayout& layout, std::int64_t parts,
                         core::Workspace& workspace)
    : dtype_(layout.dtype), parts_(parts) {
  if (parts == 1) return;
  groups_.emplace(layout, LanesFor(CeilDiv<std::int64_t>(parts, 4), kThreads), 1);
  sums_ = workspace.Reserve<char>(layout.outputs() * parts *
                                  static_cast<std::int64_t>(ElementSize(base::SumType(dtype_))));
}

void PartialSums::Finish(const core::Context& context, const base::ProductData& data) const {
  if (!groups_) return;
  math::VisitFloatOrWord(dtype_, [&]<class T>(T) {
    Launch(context, AddParts<T>, WithPdl(GridOf(*groups_)), *groups_, static_cast<unsigned>(parts_),
           data, static_cast<const math::SumOf<T>*>(In(context)));
  });
}

bool Dots::Serves(const base::ProductLayout& layout) {
  const auto bytes = layout.size(kDepth) * static_cast<std::int64_t>(ElementSize(layout.dtype));
  const auto [matrix, across] =
      layout.size(kRow) > 1 ? std::pair(kLeft, kRow) : std::pair(kRight, kColumn);
  const bool lies_along =
      layout.IsDense(matrix, kDepth) ||
      std::abs(layout.stride(matrix, kDepth)) < std::abs(layout.stride(matrix, across));
  return std::min(layout.size(kRow), layout.size(kColumn)) == 1 && bytes >= kMinBytes &&
         (lies_along || layout.outputs() == 1) && layout.outputs() < kMaxBlocks;
}

Dots::Dots(const base::ProductLayout& layout, core::Workspace& workspace)
    : layout_(layout),
      reads_packs_(ReadsPacks(layout)),
      groups_(GroupsOfRows(layout)),
      partial_(layout, groups_.parts.divisor(), workspace) {}

void Dots::Run(const core::Context& context, const base::ProductData& data) const {
  const auto interior = [&](std::size_t k) { return Interior(layout_, data.pointers[k], k); };
  math::VisitFloatOrWord(layout_.dtype, [&]<class T>(T) {
    auto* const partial = static_cast<math::SumOf<T>*>(partial_.In(context));
    if (!reads_packs_)
      return Launch(context, MultiplyStridedRows<T>, GridOf(groups_), groups_, layout_.axes[kDepth],
                    data, partial);
    Launch(context, MultiplyRows<T>, GridOf(groups_), groups_, layout_.size(kDepth), data,
           interior(kLeft), interior(kRight), partial);
  });
  partial_.Finish(context, data);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::blas
