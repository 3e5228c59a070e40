// Loads and stores that convert halves, and horizontal sums. A file includes this once for each
// instruction set.

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "cpu/runtime/isa.h"
#include "math/convert.h"

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Highway's portable conversions of float16 lose infinities and NaN.
constexpr bool kConvertsFloat16 = TRIOPS_HAS_SIMD;

template <class D, class T>
HWY_INLINE hn::Vec<D> LoadWidened(D d, const T* from) {
  if constexpr (std::is_same_v<T, math::BFloat16>) {
    const auto halves = hn::LoadU(hn::Rebind<std::uint16_t, D>(), &from->bits);
    return hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToUnsigned<D>(), halves)));
  } else if constexpr (std::is_same_v<T, math::Float16> && kConvertsFloat16) {
    const hn::Rebind<hwy::float16_t, D> halves;
    return hn::PromoteTo(d, hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(from)));
  } else if constexpr (std::is_same_v<T, math::Float16>) {
    std::array<float, hn::MaxLanes(D())> lanes;
    for (std::size_t i = 0; i < lanes.size(); ++i) lanes[i] = math::Widen(from[i]);
    return hn::LoadU(d, lanes.data());
  } else {
    return hn::LoadU(d, from);
  }
}

// It rounds as `math::Convert` does. For float16 it needs `kConvertsFloat16`.
template <class D, class T>
HWY_INLINE void StoreNarrowed(hn::Vec<D> vector, D d, T* to) {
  if constexpr (std::is_same_v<T, math::BFloat16>) {
    const hn::RebindToUnsigned<D> words;
    const hn::Rebind<std::uint16_t, D> halves;
    const auto bits = hn::BitCast(words, vector);
    const auto upper = hn::ShiftRight<16>(bits);
    const auto half_ulp = hn::Add(hn::And(upper, hn::Set(words, 1)), hn::Set(words, 0x7fff));
    const auto rounded =
        hn::IfThenElse(hn::RebindMask(words, hn::IsNaN(vector)), hn::Set(words, 0x7fc0),
                       hn::ShiftRight<16>(hn::Add(bits, half_ulp)));
    hn::StoreU(hn::DemoteTo(halves, hn::BitCast(hn::RebindToSigned<D>(), rounded)), halves,
               &to->bits);
  } else if constexpr (std::is_same_v<T, math::Float16>) {
    const hn::Rebind<hwy::float16_t, D> halves;
    hn::StoreU(hn::DemoteTo(halves, vector), halves, reinterpret_cast<hwy::float16_t*>(to));
  } else {
    hn::StoreU(vector, d, to);
  }
}

// `StoreLaneSums` stores the sum of the lanes of each of four vectors of floats, all added in the
// same order. Adding them while they are transposed takes less than half the instructions of four
// separate sums.
#if HWY_TARGET == HWY_SCALAR
template <class D>
HWY_INLINE void StoreLaneSums(D /*d*/, const hn::Vec<D>* vectors, hn::TFromD<D>* to) {
  for (int v = 0; v < 4; ++v) to[v] = hn::GetLane(vectors[v]);
}
#else
// Adds up the blocks of 16 bytes.
template <class D>
HWY_INLINE void StoreBlockSum(D d, hn::Vec<D> vector, hn::TFromD<D>* to) {
  if constexpr (hn::MaxLanes(D()) * sizeof(*to) == 16) {
    hn::StoreU(vector, d, to);
  } else {
    const hn::Half<D> half;
    StoreBlockSum(half, hn::Add(hn::LowerHalf(half, vector), hn::UpperHalf(half, vector)), to);
  }
}

template <class D>
HWY_INLINE hn::Vec<D> AddInterleaved(D d, hn::Vec<D> a, hn::Vec<D> b) {
  return hn::Add(hn::InterleaveLower(d, a, b), hn::InterleaveUpper(d, a, b));
}

template <class D>
HWY_INLINE void StoreLaneSums(D d, const hn::Vec<D>* vectors, hn::TFromD<D>* to) {
  if constexpr (sizeof(*to) == 8) {
    StoreBlockSum(d, AddInterleaved(d, vectors[0], vectors[1]), to);
    StoreBlockSum(d, AddInterleaved(d, vectors[2], vectors[3]), to + 2);
  } else {
    const auto even = AddInterleaved(d, vectors[0], vectors[2]);
    const auto odd = AddInterleaved(d, vectors[1], vectors[3]);
    StoreBlockSum(d, AddInterleaved(d, even, odd), to);
  }
}
#endif

}  // namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
