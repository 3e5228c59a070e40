#pragma once

// A fragment is the part of a destination's slice that one thread owns. The thread gathers all that
// goes there into registers, so it needs no atomics. A fragment is one of:
//
//   a pack   16 contiguous bytes, if the rows are aligned to that;
//   strided  4 elements a quarter of the slice's inner axis apart, so that a warp's loads coalesce;
//   single   one element or, for a store, the widest word that the alignment allows.

#include <array>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <type_traits>

#include "core/dispatch/small_call.h"
#include "gpu/primitives/move.cuh"
#include "gpu/primitives/pack.cuh"
#include "gpu/scatter/kernel_args.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter {

inline constexpr int kStridedElements = 4;

// How a call cuts the slice into fragments.
struct FragmentLayout {
  using Offsets = OffsetCalculator<Index64Rank6, 3>::Offsets;
  // A slice has no strides in the index, so strided fragments keep their number along the inner
  // axis in that place.
  static constexpr std::size_t kColumn = kIndex;

  // The byte offsets of a fragment's first element. There are `count.divisor()` fragments.
  __device__ Offsets At(std::uint64_t fragment) const { return slice(fragment << shift); }

  OffsetCalculator<Index64Rank6, 3> slice;
  math::Divider<std::uint64_t> count;
  int shift;  // Contiguous fragments have 2^shift elements.
  // These describe strided fragments. Only the first `num_full` along the inner axis have all their
  // elements, and the others lack the last. The pitches are the bytes from one element to the next.
  std::int64_t num_full = 0;
  std::int64_t out_pitch = 0, source_pitch = 0;
};

// The running totals of one fragment of `kSize` elements.
template <class R, int kSize, bool kIsStrided = false>
class Fragment {
  using T = typename R::Element;

 public:
  using Reducer = R;
  using Total = typename Reducer::Total;
  static constexpr bool kIsPack = kSize > 1 && !kIsStrided;
  using Stored = std::conditional_t<kIsPack, Pack<T, kSize>, std::array<T, kSize>>;
  struct alignas(kSize == 1 ? alignof(Total) : kPackBytes) Totals {
    Total of[kSize];
  };

  __device__ Fragment(const Reducer& reducer, const FragmentLayout& fragments,
                      const FragmentLayout::Offsets& at)
      : reducer_(reducer),
        fragments_(fragments),
        last_(at[FragmentLayout::kColumn] < fragments.num_full ? kSize - 1 : 0) {
#pragma unroll
    for (int i = 0; i < kSize; ++i) totals_.of[i] = reducer.Identity();
  }

  // Loads the fragment from `input` or `out`.
  __device__ Stored Load(const char* from) const { return Load(from, fragments_.out_pitch); }
  __device__ void Store(char* to, const Stored& stored) const {
    if constexpr (kIsPack) {
      stored.Store(reinterpret_cast<T*>(to));
    } else {
#pragma unroll
      for (int i = 0; i < kSize; ++i)
        *reinterpret_cast<T*>(to + ElementNumber(i) * fragments_.out_pitch) = stored[i];
    }
  }

  // For each `i` below `count` with `wanted(i)`, combines the `Loaded` at `find(i)` into the
  // totals: a `Stored` fragment of the source, or earlier `Totals`. Returns how many were wanted.
  template <class Loaded, class Wanted, class Find>
  __device__ __forceinline__ int Accumulate(int count, const Wanted& wanted, const Find& find) {
    // More loads in flight would take registers, and lose more in occupancy than they gain.
    constexpr int kUnroll = sizeof(Loaded) > 2 * kPackBytes             ? 1
                            : sizeof(Loaded) > kPackBytes || kIsStrided ? 2
                                                                        : 3;
    int taken = 0;
#pragma unroll 1
    for (int first = 0; first < count; first += kUnroll) {
      bool is_wanted[kUnroll];
      const char* found[kUnroll];
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
        const int i = std::min(first + u, count - 1);
        is_wanted[u] = wanted(i) && first + u < count;
        found[u] = find(i);
      }
      Loaded loaded[kUnroll];
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
        if (!is_wanted[u]) continue;
        if constexpr (std::is_same_v<Loaded, Stored>) {
          loaded[u] = Load(found[u], fragments_.source_pitch);
        } else {
          loaded[u] = *reinterpret_cast<const Loaded*>(found[u]);
        }
      }
      reducer_.Visit([&](auto combine) {
#pragma unroll
        for (int u = 0; u < kUnroll; ++u) {
          if (!is_wanted[u]) continue;
          ++taken;
#pragma unroll
          for (int i = 0; i < kSize; ++i)
            totals_.of[i] = combine(totals_.of[i], TotalOf(loaded[u], i));
        }
      });
    }
    return taken;
  }

  __device__ const Totals& totals() const { return totals_; }

  __device__ Stored Finish(const Stored& self, std::int64_t count) const {
    return From([&](int i) { return reducer_.Finish(self[i], totals_.of[i], count); });
  }

 private:
  template <class Make>
  __device__ static Stored From(const Make& element) {
    if constexpr (kIsPack) {
      return Stored::From(element);
    } else {
      Stored stored;
#pragma unroll
      for (int i = 0; i < kSize; ++i) stored[i] = element(i);
      return stored;
    }
  }

  // A missing last element is replaced by the first, which is then computed and stored twice.
  __device__ int ElementNumber(int i) const { return i > 0 && i == kSize - 1 ? +last_ : +i; }

  __device__ Stored Load(const char* from, [[maybe_unused]] std::int64_t pitch) const {
    if constexpr (kIsPack) {
      return *reinterpret_cast<const Stored*>(from);
    } else {
      return From(
          [&](int i) { return *reinterpret_cast<const T*>(from + ElementNumber(i) * pitch); });
    }
  }

  __device__ Total TotalOf(const Stored& stored, int i) const { return reducer_.Read(stored[i]); }
  __device__ static Total TotalOf(const Totals& totals, int i) { return totals.of[i]; }

  const Reducer& reducer_;
  const FragmentLayout& fragments_;
  int last_;
  Totals totals_;
};

// A strided fragment reads each index once for four elements. But a small call needs the threads
// more, and with a transposed source and long segments each element would walk its own cache lines.
// On an H200, misaligned rows take up to 2.2 times as long in single elements.
inline bool SuitsStridedFragments(const ScatterLayout& layout) {
  const core::Axis& slice = layout.slice.inner();
  const bool source_is_transposed =
      std::abs(layout.positions.strides[kSource]) < std::abs(slice.strides[kSource]);
  return layout.merge != Merge::kReplace && slice.size >= kMinWarpSize &&
         !core::IsSmallCall(layout.count()) &&
         (!source_is_transposed || layout.positions.size <= kMinWarpSize);
}

// Chooses the kind of fragment. That depends on the alignment of the pointers, and so on the call.
class FragmentPlan {
 public:
  explicit FragmentPlan(const ScatterLayout& layout)
      : slice_(InBytes(layout.slice, layout.dtype)),
        count_(layout.slice.count()),
        runs_(layout.RowLength(), ElementSize(layout.dtype)),
        dtype_(layout.dtype),
        merge_(layout.merge),
        include_self_(layout.include_self) {
    if (SuitsStridedFragments(layout)) {
      core::Layout::Axes axes = InBytes(layout.slice, layout.dtype).axes();
      const core::Axis inner = axes[0];
      const std::int64_t columns = math::CeilDiv(inner.size, kStridedElements);
      axes[0].size = columns;
      axes[0].strides[FragmentLayout::kColumn] = 1;
      const core::Layout firsts(axes);
      strided_ = {OffsetCalculator<Index64Rank6, 3>(firsts),
                  math::Divider<std::uint64_t>(firsts.count()),
                  0,
                  inner.size - (kStridedElements - 1) * columns,
                  columns * inner.strides[kOut],
                  columns * inner.strides[kSource]};
    }
    for (const std::size_t k : {kOut, kSource}) {
      runs_.Step(layout.slice, k);
      for (const core::Axis& axis : layout.segments.axes()) runs_.Step(axis.strides[k]);
    }
    runs_.Step(layout.positions.strides[kSource]);
    runs_.Step(layout.destinations.inner().strides[0]);
  }

  // The elements in all fragments of a slice, including those that strided fragments repeat.
  std::int64_t padded_slice_size() const {
    return strided_ ? static_cast<std::int64_t>(strided_->count.divisor()) * kStridedElements
                    : count_;
  }

  // Calls `visitor(std::type_identity<Fragment>, fragments, reducer)`.
  template <class Visitor>
  void Visit(const ScatterLayout::Data& data, const Visitor& visitor) const {
    const Runs runs = runs_.At(data.out).At(data.input).At(data.source);
    const bool is_store = merge_ == Merge::kReplace;
    const DataType word =
        math::VisitWord(runs.unit_bytes(), []<class W>(W) { return math::kDataTypeOf<W>; });
    const auto visit = [&]<class R>(const R& reducer) {
      using T = typename R::Element;
      const auto with = [&]<class F>(std::type_identity<F> fragment, int shift) {
        visitor(fragment,
                FragmentLayout{slice_, math::Divider<std::uint64_t>(count_ >> shift), shift},
                reducer);
      };
      // Integer means, and arithmetic on short integers, are too rare to compile packs for.
      if constexpr (R::kIsFloat || (sizeof(T) >= 4 && !R::kIsWide)) {
        if (runs.unit_bytes() == kPackBytes)
          return with(std::type_identity<Fragment<R, kPackBytes / sizeof(T)>>{}, runs.unit_shift());
      }
      if constexpr (!R::kIsWide && (R::kIsFloat || sizeof(T) == 1)) {
        if (strided_)
          return visitor(std::type_identity<Fragment<R, kStridedElements, true>>{}, *strided_,
                         reducer);
      }
      with(std::type_identity<Fragment<R, 1>>{}, is_store ? runs.unit_shift() : 0);
    };
    math::VisitScatterReducer<Halves, float>(is_store ? word : dtype_, merge_, include_self_,
                                             data.alpha, visit);
  }

 private:
  OffsetCalculator<Index64Rank6, 3> slice_;
  std::int64_t count_;
  Runs runs_;
  DataType dtype_;
  Merge merge_;
  bool include_self_;
  std::optional<FragmentLayout> strided_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter
