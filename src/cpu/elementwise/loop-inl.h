// The loop of a functor, which the compiler vectorises. find_loop.h includes this file once for
// each instruction set.

#include <hwy/highway.h>

#include "cpu/primitives/independent.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE {

// Elements are loaded and stored as integers, because the structs of bool and the half types do not
// vectorise. It is packed because a pair of bfloat16 may be aligned to only two bytes.
template <class T>
struct [[gnu::packed]] Stored {
  math::WordOf<T> word;
};

template <class Functor, class Out, class... In, std::size_t... kI>
HWY_INLINE void Apply(const Functor functor, const Arrays arrays, std::int64_t count,
                      std::index_sequence<kI...> /*places*/) {
  // The empty `asm` hides the value of `one`. If GCC knows that true is 1, it narrows comparisons
  // to bytes with shuffles; otherwise it uses their masks, which is twice as fast.
  constexpr bool kIsPredicate =
      std::is_same_v<Out, math::Bool> && !std::is_base_of_v<math::MovesBits, Functor>;
  std::uint8_t one = 1;
  asm("" : "+r"(one));

  TRIOPS_INDEPENDENT
  for (std::int64_t i = 0; i < count; ++i) {
    const auto result = std::bit_cast<math::WordOf<Out>>(math::Apply<Out>(
        functor, std::bit_cast<In>(
                     math::WordOf<In>{static_cast<const Stored<In>*>(arrays[kI + 1])[i].word})...));
    static_cast<Stored<Out>*>(arrays[0])[i].word = kIsPredicate ? (result != 0 ? one : 0) : result;
  }
}

template <class Signature>
struct LoopOf;

template <class Functor, class Out, class... In>
struct LoopOf<Out(Functor, In...)> {
  static HWY_FLATTEN void Run(const void* functor, const Arrays& arrays, std::int64_t count) {
    Apply<Functor, Out, In...>(*static_cast<const Functor*>(functor), arrays, count,
                               std::index_sequence_for<In...>{});
  }
};

#if TRIOPS_HAS_SIMD
// The compiler does not find the instructions that convert float16.
template <class To, class From>
struct HalfLoop {
  static void Run(const void* /*functor*/, const Arrays& arrays, std::int64_t count) {
    namespace hn = hwy::HWY_NAMESPACE;
    To* const to = static_cast<To*>(arrays[0]);
    const From* const from = static_cast<const From*>(arrays[1]);
    const hn::ScalableTag<float> d;
    constexpr std::int64_t kLanes = hn::MaxLanes(d);
    std::int64_t i = 0;
#pragma GCC unroll 4
    for (; i + kLanes <= count; i += kLanes) Convert(d, to + i, from + i);
    for (; i < count; ++i) Convert(hn::CappedTag<float, 1>(), to + i, from + i);
  }

  template <class D>
  static HWY_INLINE void Convert(D d, To* to, const From* from) {
    namespace hn = hwy::HWY_NAMESPACE;
    const hn::Rebind<hwy::float16_t, D> halves;
    if constexpr (sizeof(To) == 2) {
      hn::StoreU(hn::DemoteTo(halves, hn::LoadU(d, from)), halves, to);
    } else {
      hn::StoreU(hn::PromoteTo(d, hn::LoadU(halves, from)), d, to);
    }
  }
};

template <>
struct LoopOf<float(math::Identity, math::Float16)> : HalfLoop<float, hwy::float16_t> {};
template <>
struct LoopOf<math::Float16(math::Identity, float)> : HalfLoop<hwy::float16_t, float> {};
#endif

}  // namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
