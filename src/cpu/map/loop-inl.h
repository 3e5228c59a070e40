// The loop of a functor, which the compiler vectorises. run.h includes this once for each target.

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE {

template <class Functor, class Out, class... In, std::size_t... kI>
HWY_INLINE void Apply(const Functor functor, const Arrays arrays, std::int64_t count,
                      std::index_sequence<kI...> /*places*/) {
  // GCC narrows a comparison to bytes by shuffles if it knows that true is 1, and by its masks,
  // which is twice as fast, if it does not.
  constexpr bool kIsPredicate =
      std::is_same_v<Out, math::Bool> && !std::is_base_of_v<math::MovesBits, Functor>;
  std::uint8_t one = 1;
  asm("" : "+r"(one));

  // The wrappers of bool and the half types are moved as integers, which vectorise.
  using math::WordOf;
#pragma GCC ivdep
  for (std::int64_t i = 0; i < count; ++i) {
    const auto result = std::bit_cast<WordOf<Out>>(math::Apply<Out>(
        functor, std::bit_cast<In>(static_cast<const WordOf<In>*>(arrays[kI + 1])[i])...));
    static_cast<WordOf<Out>*>(arrays[0])[i] = kIsPredicate ? (result != 0 ? one : 0) : result;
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

}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
