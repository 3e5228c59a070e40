// The SIMD microkernels of products. The GEMM keeps 4 rows by 1 or 2 vectors of `out` in registers,
// or a lone row by 4 vectors, and at each step of K adds a broadcast element of `a` times a vector
// of `b`. The GEMV takes four dot products at a time along K. Both mask the last vector of a row,
// so any shape runs in place and alignment does not change a result.

#include "cpu/matmul/microkernels.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "cpu/matmul/tuning.h"
#include "cpu/primitives/prefetch_l1.h"
#include "cpu/runtime/isa.h"
#include "infini/ops/error.h"
#include "math/convert.h"

#define HWY_TARGET_INCLUDE "cpu/matmul/microkernels.cc"
#include <hwy/foreach_target.h>
// Highway's own headers must follow.
#include <hwy/highway.h>

#include "cpu/primitives/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::matmul::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Count = std::int64_t;

// Loads and stores the first `count` lanes of a vector. Only on x86 do Highway's masked accesses
// leave the memory beyond those untouched.
template <class D>
class PartialVector {
  using T = hn::TFromD<D>;
  static constexpr Count kLanes = hn::MaxLanes(D());

 public:
  HWY_INLINE explicit PartialVector(Count count)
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
HWY_INLINE V MultiplyAdd(V a, V b, V sum) {
  if constexpr (std::is_floating_point_v<hn::TFromV<V>>) {
    return hn::MulAdd(a, b, sum);
  } else {
    return hn::Add(hn::Mul(a, b), sum);
  }
}

// Computes the columns from `first` to `last`, in register tiles that are `kWidth` vectors wide. A
// tile that reaches beyond M repeats the last row, and does not store it.
template <class D, int kWidth, int kHeight = kRegisterTileRows>
HWY_NOINLINE void GemmColumns(const base::MatmulLayout& given, const base::MatmulData& data,
                              Count first, Count last) {
  using T = hn::TFromD<D>;
  constexpr Count kLanes = hn::MaxLanes(D());
  const D d;
  const auto [batch, rows, columns, k] = given.axes;
  const auto alpha = hn::Set(d, math::FromBits<T>(data.alpha));
  const auto beta = hn::Set(d, math::FromBits<T>(data.beta));
  const auto pointers = data.pointers;
  for (Count item = 0; item < batch.size; ++item) {
    const auto matrix = [&, steps = batch.strides](std::size_t operand) {
      return static_cast<T*>(pointers[operand]) + item * steps[operand];
    };
    for (Count i = 0; i < rows.size; i += kHeight) {
      const T* a[kHeight];
#pragma GCC unroll 4
      for (int r = 0; r < kHeight; ++r)
        a[r] = matrix(kA) + std::min(i + r, rows.size - 1) * rows.strides[kA];
      for (Count j = first; j < last; j += kWidth * kLanes) {
        const PartialVector<D> end(last - j - (kWidth - 1) * kLanes);
        const auto load = [&](const T* from, int v) HWY_ATTR {
          return v + 1 < kWidth ? hn::LoadU(d, from + v * kLanes) : end.Load(from + v * kLanes);
        };
        hn::Vec<D> sums[kHeight * kWidth];
#pragma GCC unroll 8
        for (auto& sum : sums) sum = hn::Zero(d);
        for (Count l = 0; l < k.size; ++l) {
          const T* const b = matrix(kB) + l * k.strides[kB] + j;
          hn::Vec<D> y[kWidth];
#pragma GCC unroll 4
          for (int v = 0; v < kWidth; ++v) y[v] = load(b, v);
#pragma GCC unroll 8
          for (int s = 0; s < kHeight * kWidth; ++s)
            sums[s] =
                MultiplyAdd(hn::Set(d, a[s / kWidth][l * k.strides[kA]]), y[s % kWidth], sums[s]);
        }
#pragma GCC unroll 8
        for (int s = 0; s < kHeight * kWidth; ++s) {
          const Count row = i + s / kWidth;
          const int v = s % kWidth;
          if (row >= rows.size) break;
          auto result = hn::Mul(alpha, sums[s]);
          if (pointers[kAddend] != nullptr)
            result = MultiplyAdd(beta, load(matrix(kAddend) + row * rows.strides[kAddend] + j, v),
                                 result);
          T* const to = matrix(kOut) + row * rows.strides[kOut] + j + v * kLanes;
          v + 1 < kWidth ? hn::StoreU(result, d, to) : end.Store(result, to);
        }
      }
    }
  }
}

template <class T>
void RegisterTileGemm(const base::MatmulLayout& layout, const base::MatmulData& data) {
  using Wide = hn::CappedTag<T, 64 / sizeof(T)>;
  using Narrow = hn::CappedTag<T, 16 / sizeof(T)>;
  constexpr Count kLanes = hn::MaxLanes(Wide());
  const Count columns = layout.size(kN);
  const Count done = layout.size(kM) == 1 ? columns / (4 * kLanes) * (4 * kLanes) : 0;
  if (done > 0) GemmColumns<Wide, 4, 1>(layout, data, 0, done);
  const Count rest = columns % (2 * kLanes) > kLanes ? 0 : columns % (2 * kLanes);
  if (done < columns - rest) GemmColumns<Wide, 2>(layout, data, done, columns - rest);
  // On an EPYC, products with four columns take 21% to 29% longer in wide vectors.
  if (rest > static_cast<Count>(hn::MaxLanes(Narrow()))) {
    GemmColumns<Wide, 1>(layout, data, columns - rest, columns);
  } else if (rest > 0) {
    GemmColumns<Narrow, 1>(layout, data, columns - rest, columns);
  }
}

// GCC's intrinsics would add integers as signed ones, which may not wrap.
template <class D, class T = hn::TFromD<D>>
HWY_INLINE T HorizontalSum(D d, hn::Vec<D> vector) {
  if constexpr (std::is_floating_point_v<T>) {
    return hn::GetLane(hn::SumOfLanes(d, vector));
  } else {
    std::array<T, hn::MaxLanes(D())> lanes;
    hn::StoreU(vector, d, lanes.data());
    return std::accumulate(lanes.begin(), lanes.end(), T{0});
  }
}

// Takes the dot products of a vector with `kCount` rows that are `pitch` apart. Four independent
// accumulators hide the latency of the multiply-add.
template <class D, int kCount>
class DotProducts {
  using T = hn::TFromD<D>;
  static constexpr Count kLanes = hn::MaxLanes(D());
  static constexpr Count kStep = 4 / kCount * kLanes;

 public:
  HWY_INLINE DotProducts(Count pitch, Count count)
      : pitch_(pitch),
        whole_(count / kLanes * kLanes),
        ahead_(std::max<Count>(kPrefetchBytes / sizeof(T) / kCount,
                               count < kMinLongDot ? kRowsAhead * pitch : 0)),
        has_tail_(whole_ < count),
        tail_(count - whole_) {}

  HWY_INLINE std::array<T, kCount> Of(const T* first, const T* shared) const {
    const D d;
    hn::Vec<D> sums[] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
    Count l = 0;
    for (; l + kStep <= whole_; l += kStep) {
#pragma GCC unroll 4
      for (int v = 0; v < 4; ++v) {
        const Count at = l + v / kCount * kLanes;
        const T* const own = first + v % kCount * pitch_ + at;
        PrefetchToL1(own, ahead_);
        if (kCount == 1) PrefetchToL1(shared, at + ahead_);
        sums[v] = MultiplyAdd(hn::LoadU(d, own), hn::LoadU(d, shared + at), sums[v]);
      }
    }
    for (; kCount == 1 && l < whole_; l += kLanes)
      sums[0] = MultiplyAdd(hn::LoadU(d, first + l), hn::LoadU(d, shared + l), sums[0]);
    if (has_tail_) {
      const auto x = tail_.Load(shared + whole_);
#pragma GCC unroll 4
      for (int v = 0; v < kCount; ++v)
        sums[v] = MultiplyAdd(tail_.Load(first + v * pitch_ + whole_), x, sums[v]);
    }
    if (kCount == 1) sums[0] = hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3]));
    std::array<T, kCount> totals;
    if constexpr (kCount == 4 && std::is_floating_point_v<T>) {
      cpu::HWY_NAMESPACE::StoreLaneSums(d, sums, totals.data());
    } else {
#pragma GCC unroll 4
      for (int v = 0; v < kCount; ++v) totals[v] = HorizontalSum(d, sums[v]);
    }
    return totals;
  }

 private:
  Count pitch_, whole_, ahead_;
  bool has_tail_;
  PartialVector<D> tail_;
};

// Computes the outputs from `begin` to `end` along the longer of M and N, `kCount` at a time. That
// is the outer loop, so each row of the larger factor is read from memory once.
template <class D, int kCount>
HWY_NOINLINE void GemvRows(const base::MatmulLayout& layout, const base::MatmulData& data,
                           Count begin, Count end) {
  using T = hn::TFromD<D>;
  const bool is_tall = layout.size(kM) >= layout.size(kN);
  const std::size_t many = is_tall ? kA : kB;
  const std::size_t few = is_tall ? kB : kA;
  const core::Axis& outer = layout.axes[is_tall ? kM : kN];
  const core::Axis& inner = layout.axes[is_tall ? kN : kM];
  const Count pitch = outer.strides[many];
  const DotProducts<D, kCount> dots(pitch, layout.size(kK));
  const auto alpha = math::FromBits<T>(data.alpha);
  const auto beta = math::FromBits<T>(data.beta);
  for (Count item = 0; item < layout.size(kBatch); ++item) {
    const auto at = [&](std::size_t operand, Count i, Count j) {
      return static_cast<T*>(data.pointers[operand]) + item * layout.stride(operand, kBatch) +
             i * outer.strides[operand] + j * inner.strides[operand];
    };
    // The usual case has a loop of its own: for short rows, finding the operands is most of the
    // work.
    if (inner.size == 1 && outer.strides[kOut] == 1 && data.pointers[kAddend] == nullptr) {
      const T* const rows = at(many, 0, 0);
      const T* const vector = at(few, 0, 0);
      T* const out = at(kOut, 0, 0);
      for (Count i = begin; i < end; i += kCount) {
        const auto products = dots.Of(rows + i * pitch, vector);
        for (int v = 0; v < kCount; ++v) out[i + v] = alpha * products[v];
      }
      continue;
    }
    for (Count i = begin; i < end; i += kCount) {
      for (Count j = 0; j < inner.size; ++j) {
        const auto products = dots.Of(at(many, i, j), at(few, i, j));
        for (int v = 0; v < kCount; ++v) {
          T result = alpha * products[v];
          if (data.pointers[kAddend] != nullptr) result += beta * *at(kAddend, i + v, j);
          *at(kOut, i + v, j) = result;
        }
      }
    }
  }
}

template <class T>
void Gemv(const base::MatmulLayout& layout, const base::MatmulData& data) {
  using Wide = hn::CappedTag<T, 64 / sizeof(T)>;
  using Narrow = hn::CappedTag<T, 16 / sizeof(T)>;
  const Count count = std::max(layout.size(kM), layout.size(kN));
  const Count whole = count / 4 * 4;
  const bool is_short = layout.size(kK) * Count{sizeof(T)} <= kMaxNarrowDotBytes;
  (is_short ? GemvRows<Narrow, 4> : GemvRows<Wide, 4>)(layout, data, 0, whole);
  if (whole < count) GemvRows<Wide, 1>(layout, data, whole, count);
}

}  // namespace infini::ops::inline triops_abi::cpu::matmul::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::inline triops_abi::cpu::matmul {
namespace {

template <class Visitor>
Microkernel VisitSum(DataType dtype, const Visitor& visitor) {
  if (dtype == DataType::kFloat32) return visitor(float{});
  if (dtype == DataType::kFloat64) return visitor(double{});
  if (dtype == DataType::kUInt32) return visitor(std::uint32_t{});
  if (dtype == DataType::kUInt64) return visitor(std::uint64_t{});
  throw Error("matmul: no kernel accumulates in this dtype");
}

}  // namespace

Microkernel GemmKernel(DataType dtype) {
  return VisitSum(dtype, []<class T>(T) { return TRIOPS_DISPATCH(RegisterTileGemm<T>); });
}

Microkernel GemvKernel(DataType dtype) {
  return VisitSum(dtype, []<class T>(T) { return TRIOPS_DISPATCH(Gemv<T>); });
}

}  // namespace infini::ops::inline triops_abi::cpu::matmul
#endif
