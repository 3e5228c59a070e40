// The sums stay in registers, and are scaled and written once. The last vector of a row is masked,
// so any shape runs in place and the alignment does not change a result.

#include "cpu/matmul/loops.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "cpu/primitives/memory.h"
#include "cpu/runtime/isa.h"
#include "math/convert.h"

#define HWY_TARGET_INCLUDE "cpu/matmul/loops.cc"
#include <hwy/foreach_target.h>
// Highway's own headers must follow.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::blas::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Count = std::int64_t;

// Up to a vector's worth of elements. Only on x86 does a mask keep Highway from touching the rest.
template <class D>
class Part {
  using T = hn::TFromD<D>;
  static constexpr Count kLanes = hn::MaxLanes(D());

 public:
  HWY_INLINE explicit Part(Count count)
      : count_(static_cast<std::size_t>(std::min(count, kLanes))) {}

  HWY_INLINE hn::Vec<D> Load(const T* from) const {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
    return hn::MaskedLoad(hn::FirstN(D(), count_), D(), from);
#else
    if (count_ == kLanes) return hn::LoadU(D(), from);
    T lanes[kLanes] = {};
    for (std::size_t i = 0; i < count_; ++i) lanes[i] = from[i];
    return hn::LoadU(D(), lanes);
#endif
  }

  HWY_INLINE void Store(hn::Vec<D> vector, T* to) const {
#if HWY_TARGET == HWY_AVX3
    hn::BlendedStore(vector, hn::FirstN(D(), count_), D(), to);
#else
    if (count_ == kLanes) return hn::StoreU(vector, D(), to);
    T lanes[kLanes];
    hn::StoreU(vector, D(), lanes);
    for (std::size_t i = 0; i < kLanes; ++i) {
      if (i < count_) to[i] = lanes[i];
    }
#endif
  }

 private:
  std::size_t count_;
};

template <class V>
HWY_INLINE V AddProduct(V a, V b, V sum) {
  if constexpr (std::is_floating_point_v<hn::TFromV<V>>) {
    return hn::MulAdd(a, b, sum);
  } else {
    return hn::Add(hn::Mul(a, b), sum);
  }
}

// Columns from `first` to `last`, in strips of `kWidth` vectors and 4 rows. Beyond the last row a
// strip repeats that one.
template <class D, int kWidth>
HWY_NOINLINE void MultiplyStrips(const base::ProductLayout& given, const base::ProductData& data,
                                 Count first, Count last) {
  using T = hn::TFromD<D>;
  constexpr int kHeight = 4;
  constexpr Count kLanes = hn::MaxLanes(D());
  const D d;
  const auto [batch, rows, columns, depth] = given.axes;
  const auto alpha = hn::Set(d, math::FromBits<T>(data.alpha));
  const auto beta = hn::Set(d, math::FromBits<T>(data.beta));
  const auto pointers = data.pointers;
  for (Count item = 0; item < batch.size; ++item) {
    const auto matrix = [&, steps = batch.strides](std::size_t k) {
      return static_cast<T*>(pointers[k]) + item * steps[k];
    };
    for (Count i = 0; i < rows.size; i += kHeight) {
      const T* a[kHeight];
#pragma GCC unroll 4
      for (int r = 0; r < kHeight; ++r)
        a[r] = matrix(kLeft) + std::min(i + r, rows.size - 1) * rows.strides[kLeft];
      for (Count j = first; j < last; j += kWidth * kLanes) {
        const Part<D> end(last - j - (kWidth - 1) * kLanes);
        const auto load = [&](const T* from, int v) HWY_ATTR {
          return v + 1 < kWidth ? hn::LoadU(d, from + v * kLanes) : end.Load(from + v * kLanes);
        };
        hn::Vec<D> sums[kHeight * kWidth];
#pragma GCC unroll 8
        for (auto& sum : sums) sum = hn::Zero(d);
        for (Count l = 0; l < depth.size; ++l) {
          const T* const b = matrix(kRight) + l * depth.strides[kRight] + j;
          hn::Vec<D> y[kWidth];
#pragma GCC unroll 2
          for (int v = 0; v < kWidth; ++v) y[v] = load(b, v);
#pragma GCC unroll 8
          for (int s = 0; s < kHeight * kWidth; ++s)
            sums[s] = AddProduct(hn::Set(d, a[s / kWidth][l * depth.strides[kLeft]]), y[s % kWidth],
                                 sums[s]);
        }
#pragma GCC unroll 8
        for (int s = 0; s < kHeight * kWidth; ++s) {
          const Count row = i + s / kWidth;
          const int v = s % kWidth;
          if (row >= rows.size) break;
          auto result = hn::Mul(alpha, sums[s]);
          if (pointers[kAddend] != nullptr)
            result = AddProduct(beta, load(matrix(kAddend) + row * rows.strides[kAddend] + j, v),
                                result);
          T* const to = matrix(kOut) + row * rows.strides[kOut] + j + v * kLanes;
          v + 1 < kWidth ? hn::StoreU(result, d, to) : end.Store(result, to);
        }
      }
    }
  }
}

template <class T>
void Strips(const base::ProductLayout& layout, const base::ProductData& data) {
  using Wide = hn::CappedTag<T, 64 / sizeof(T)>;
  using Narrow = hn::CappedTag<T, 16 / sizeof(T)>;
  constexpr Count kLanes = hn::MaxLanes(Wide());
  const Count columns = layout.size(kColumn);
  const Count rest = columns % (2 * kLanes) > kLanes ? 0 : columns % (2 * kLanes);
  if (rest < columns) MultiplyStrips<Wide, 2>(layout, data, 0, columns - rest);
  if (rest > static_cast<Count>(hn::MaxLanes(Narrow()))) {
    MultiplyStrips<Wide, 1>(layout, data, columns - rest, columns);
  } else if (rest > 0) {
    MultiplyStrips<Narrow, 1>(layout, data, columns - rest, columns);
  }
}

// GCC's intrinsics would add integers as signed ones, which may not wrap.
template <class D, class T = hn::TFromD<D>>
HWY_INLINE T Total(D d, hn::Vec<D> vector) {
  if constexpr (std::is_floating_point_v<T>) {
    return hn::GetLane(hn::SumOfLanes(d, vector));
  } else {
    std::array<T, hn::MaxLanes(D())> lanes;
    hn::StoreU(vector, d, lanes.data());
    return std::accumulate(lanes.begin(), lanes.end(), T{0});
  }
}

// The products of `shared` with `kCount` vectors that are `pitch` apart. Four sums are under way.
template <class D, int kCount, class T = hn::TFromD<D>>
HWY_INLINE std::array<T, kCount> Dot(const T* first, Count pitch, const T* shared, Count count) {
  constexpr Count kLanes = hn::MaxLanes(D());
  constexpr Count kStep = 4 / kCount * kLanes;
  // Short vectors that adjoin are fetched as one stream.
  const Count ahead =
      std::max<Count>(kPrefetchBytes / sizeof(T) / kCount, count < 256 ? 8 * pitch : 0);
  const D d;
  hn::Vec<D> sums[] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
  Count l = 0;
  for (; l + kStep <= count; l += kStep) {
#pragma GCC unroll 4
    for (int v = 0; v < 4; ++v) {
      const Count at = l + v / kCount * kLanes;
      const T* const own = first + v % kCount * pitch + at;
      Prefetch(own, ahead);
      if (kCount == 1) Prefetch(shared, at + ahead);
      sums[v] = AddProduct(hn::LoadU(d, own), hn::LoadU(d, shared + at), sums[v]);
    }
  }
  for (; l < count; l += kLanes) {
    const Part<D> part(count - l);
#pragma GCC unroll 4
    for (int v = 0; v < kCount; ++v)
      sums[v] = AddProduct(part.Load(first + v * pitch + l), part.Load(shared + l), sums[v]);
  }
  if (kCount == 1) sums[0] = hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3]));
  std::array<T, kCount> totals;
#pragma GCC unroll 4
  for (int v = 0; v < kCount; ++v) totals[v] = Total(d, sums[v]);
  return totals;
}

// The longer side is the outer loop, so that each of its vectors is fetched once. It takes those
// from `begin` to `end`, `kCount` at a time.
template <class D, int kCount>
HWY_NOINLINE void MultiplyVectors(const base::ProductLayout& layout, const base::ProductData& data,
                                  Count begin, Count end) {
  using T = hn::TFromD<D>;
  const bool is_tall = layout.size(kRow) >= layout.size(kColumn);
  const std::size_t many = is_tall ? kLeft : kRight;
  const core::Axis batch = layout.axes[kBatch];
  const core::Axis outer = layout.axes[is_tall ? kRow : kColumn];
  const core::Axis inner = layout.axes[is_tall ? kColumn : kRow];
  const Count depth = layout.size(kDepth);
  const auto alpha = math::FromBits<T>(data.alpha);
  const auto beta = math::FromBits<T>(data.beta);
  const auto pointers = data.pointers;
  for (Count item = 0; item < batch.size; ++item) {
    for (Count i = begin; i < end; i += kCount) {
      for (Count j = 0; j < inner.size; ++j) {
        const auto at = [&](std::size_t k) {
          return static_cast<T*>(pointers[k]) + item * batch.strides[k] + i * outer.strides[k] +
                 j * inner.strides[k];
        };
        const auto dots =
            Dot<D, kCount>(at(many), outer.strides[many], at(kLeft + kRight - many), depth);
#pragma GCC unroll 4
        for (int v = 0; v < kCount; ++v) {
          T result = alpha * dots[v];
          if (pointers[kAddend] != nullptr)
            result += beta * at(kAddend)[v * outer.strides[kAddend]];
          at(kOut)[v * outer.strides[kOut]] = result;
        }
      }
    }
  }
}

template <class T>
void Dots(const base::ProductLayout& layout, const base::ProductData& data) {
  using Wide = hn::CappedTag<T, 64 / sizeof(T)>;
  using Narrow = hn::CappedTag<T, 16 / sizeof(T)>;
  const Count count = std::max(layout.size(kRow), layout.size(kColumn));
  const Count whole = count / 4 * 4;
  const bool is_short = layout.size(kDepth) * sizeof(T) <= 32;
  (is_short ? MultiplyVectors<Narrow, 4> : MultiplyVectors<Wide, 4>)(layout, data, 0, whole);
  MultiplyVectors<Wide, 1>(layout, data, whole, count);
}

}  // namespace infini::ops::inline triops_abi::cpu::blas::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::inline triops_abi::cpu::blas {
namespace {

template <class Visitor>
Loop VisitSum(DataType dtype, const Visitor& visitor) {
  if (dtype == DataType::kFloat32) return visitor(float{});
  if (dtype == DataType::kFloat64) return visitor(double{});
  return dtype == DataType::kUInt32 ? visitor(std::uint32_t{}) : visitor(std::uint64_t{});
}

}  // namespace

Loop StripLoop(DataType dtype) {
  return VisitSum(dtype, []<class T>(T) { return TRIOPS_DISPATCH(Strips<T>); });
}

Loop DotLoop(DataType dtype) {
  return VisitSum(dtype, []<class T>(T) { return TRIOPS_DISPATCH(Dots<T>); });
}

}  // namespace infini::ops::inline triops_abi::cpu::blas
#endif
