#pragma once

// Every functor that a `Formula` can name. A backend compiles them in sets of its own choice, and
// picks one by its number at run time.

#include <array>
#include <cstddef>
#include <type_traits>

#include "base/pointwise_table.h"
#include "math/activations.h"
#include "math/arithmetic.h"
#include "math/elementary.h"
#include "math/function.h"
#include "math/predicates.h"
#include "math/special.h"
#include "ops/elementwise/formula.h"

namespace infini::ops::inline triops_abi::base {

namespace fn = math::fn;

// A list of types. `operator+` and `Filter` are only declared, for use in `decltype`.
template <class... F>
struct FunctorList {
  template <class... G>
  FunctorList<F..., G...> operator+(FunctorList<G...> more) const;

  template <class Wanted>
  static constexpr Function Find() {
    int index = 0;
    static_cast<void>(((std::is_same_v<Wanted, F> || (++index, false)) || ...));
    return static_cast<Function>(index);
  }

  static constexpr std::array<fn::Traits, sizeof...(F)> kTraits{F::kTraits...};
};

template <class Wanted, class... F>
auto Filter(FunctorList<F...> list)
    -> decltype((FunctorList<>{} + ... +
                 std::conditional_t<Wanted::template kHolds<F>, FunctorList<F>, FunctorList<>>{}));

// The functors `F` of `List` for which `Wanted::kHolds<F>`.
template <class List, class Wanted>
using Filtered = decltype(Filter<Wanted>(List{}));

#define TRIOPS_FUNCTOR(Key, ...) fn::Key,
using AllFunctors = FunctorList<
    TRIOPS_UNARY_OPERATORS(TRIOPS_FUNCTOR) TRIOPS_BINARY_OPERATORS(TRIOPS_FUNCTOR) fn::Add, fn::Sub,
    fn::Div, fn::TruncDiv, fn::FloorDiv, fn::Clamp, fn::Lerp, fn::Addcmul, fn::Addcdiv, fn::Round,
    fn::RoundDecimals, fn::Shrink, fn::Trigamma, fn::Polygamma, fn::Same, fn::Choose, fn::Square,
    fn::Cube, fn::InverseSquare, fn::Gelu, fn::GeluTanh, fn::SiluAndMul, fn::Less, fn::LessEqual,
    fn::Equal, fn::NotEqual, fn::AcrossSigns<fn::Less>, fn::AcrossSigns<fn::LessEqual>,
    fn::AcrossSigns<fn::Equal>, fn::AcrossSigns<fn::NotEqual>>;
#undef TRIOPS_FUNCTOR

template <class F>
inline constexpr Function kFunction = AllFunctors::Find<F>();

inline fn::Traits TraitsOf(Function function) {
  return AllFunctors::kTraits[static_cast<std::size_t>(function)];
}

// Calls `visitor` with the functor that `function` names. Returns false if the list lacks that.
template <class... F, class Visitor>
[[gnu::always_inline]] constexpr bool VisitFunctor(FunctorList<F...> /*list*/,
                                                   [[maybe_unused]] Function function,
                                                   [[maybe_unused]] const Visitor& visitor) {
  return ((function == kFunction<F> && (visitor(F{}), true)) || ...);
}

template <class T>
struct IsDefinedFor {
  template <class F>
  static constexpr bool kHolds = fn::IsDefined<F, T>();
};

// The functors that take values of the type `T`.
template <class T>
using FunctorsOf = Filtered<AllFunctors, IsDefinedFor<T>>;

}  // namespace infini::ops::inline triops_abi::base
