// The vector operations of attention. task_loops.cc includes this file once for each instruction
// set.

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::attention::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, 16>;
using Vector = hn::Vec<Floats>;
constexpr Floats kFloats;
constexpr int kLanes = hn::MaxLanes(kFloats);

HWY_INLINE Vector Load(const float* from) { return hn::LoadU(kFloats, from); }
HWY_INLINE void Store(Vector vector, float* to) { hn::StoreU(vector, kFloats, to); }
HWY_INLINE Vector Splat(float x) { return hn::Set(kFloats, x); }

// The weight of a score that is `gap` above the maximum: 2^(gap scale - shift), or 0 if that is
// subnormal. It is 2^n times Taylor's series for the rest, whose relative error is below 2e-7.
HWY_INLINE Vector Weight(Vector gap, Vector log2_scale, float shift = 0) {
  // Adding this rounds to an integer, and leaves the biased exponent in the low bits.
  const Vector rounder = Splat(0x1.8p23F + 127 - shift);
  const Vector x = hn::Mul(gap, log2_scale);
  const Vector shifted = hn::Add(x, rounder);
  const Vector rest = hn::Sub(x, hn::Sub(shifted, rounder));
  Vector series = Splat(1.5403530e-4F);
#pragma GCC unroll 6
  for (const float term :
       {1.3333558e-3F, 9.6181291e-3F, 5.5504109e-2F, 0.24022651F, 0.69314718F, 1.0F})
    series = hn::MulAdd(series, rest, Splat(term));
  const auto exponent = hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), shifted));
  return hn::IfThenZeroElse(hn::Lt(x, Splat(shift - 125)),
                            hn::Mul(series, hn::BitCast(kFloats, exponent)));
}

// A matrix whose element (i, k) is at `data[i * row_stride + k * stride]`.
struct Factor {
  const float* data;
  std::ptrdiff_t row_stride, stride;
};

// The register tile of a GEMM, `kHeight` rows by `kWidth` vectors: c = start + a b, where
// `start(i, v)` gives vector v of row i. `b` and `c` have rows that are `pitch` apart.
template <int kHeight, int kWidth, class Start>
HWY_INLINE void Multiply(Factor a, const float* b, float* c, std::ptrdiff_t pitch, int depth,
                         const Start& start) {
  Vector sums[kHeight * kWidth];
#pragma GCC unroll 24
  for (int s = 0; s < kHeight * kWidth; ++s) sums[s] = start(s / kWidth, s % kWidth);
  for (int k = 0; k < depth; ++k, a.data += a.stride, b += pitch) {
    Vector row[kWidth];
#pragma GCC unroll 3
    for (int v = 0; v < kWidth; ++v) row[v] = Load(b + v * kLanes);
#pragma GCC unroll 24
    for (int s = 0; s < kHeight * kWidth; ++s)
      sums[s] = hn::MulAdd(Splat(a.data[s / kWidth * a.row_stride]), row[s % kWidth], sums[s]);
  }
#pragma GCC unroll 24
  for (int s = 0; s < kHeight * kWidth; ++s)
    Store(sums[s], c + s / kWidth * pitch + s % kWidth * kLanes);
}

// Stores the sum of each vector's lanes. Adding them while they are transposed takes less than half
// the instructions of four separate sums.
#if HWY_TARGET == HWY_SCALAR
HWY_INLINE void StoreSums(const Vector (&vectors)[4], float* to) {
  for (const Vector& vector : vectors) Store(vector, to++);
}
#else
// Adds up the groups of four lanes.
template <class D>
HWY_INLINE void StoreFolded(D d, hn::Vec<D> vector, float* to) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    hn::StoreU(vector, d, to);
  } else {
    const hn::Half<D> half;
    StoreFolded(half, hn::Add(hn::LowerHalf(half, vector), hn::UpperHalf(half, vector)), to);
  }
}

HWY_INLINE void StoreSums(const Vector (&vectors)[4], float* to) {
  const auto mix = [](Vector a, Vector b) HWY_ATTR {
    return hn::Add(hn::InterleaveLower(kFloats, a, b), hn::InterleaveUpper(kFloats, a, b));
  };
  StoreFolded(kFloats, mix(mix(vectors[0], vectors[2]), mix(vectors[1], vectors[3])), to);
}
#endif

// Highway's portable conversion of float16 takes NaN and the infinities for numbers.
constexpr bool kLoadsFloat16 = TRIOPS_HAS_SIMD;

// Converts the rows at `offsets`, of `size` elements each. They are whole vectors.
template <class T>
HWY_INLINE void WidenRows(float* to, int pitch, const T* data,
                          std::span<const std::int64_t> offsets, int size) {
  using Half =
      std::conditional_t<std::is_same_v<T, math::Float16>, hwy::float16_t, hwy::bfloat16_t>;
  for (const std::int64_t offset : offsets) {
    for (int d = 0; d < size; d += kLanes) {
      if constexpr (math::Half<T>) {
        const auto* const from = reinterpret_cast<const Half*>(data + offset + d);
        Store(hn::PromoteTo(kFloats, hn::LoadU(hn::Rebind<Half, Floats>(), from)), to + d);
      } else {
        Store(Load(data + offset + d), to + d);
      }
    }
    to += pitch;
  }
}

}  // namespace infini::ops::inline triops_abi::cpu::attention::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
