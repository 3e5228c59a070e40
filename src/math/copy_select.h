#pragma once

// The functors of `Map::Copy` and `Map::Select`, which keep every bit of an element.

#include <type_traits>

#include "math/convert.h"
#include "math/half.h"
#include "math/types.h"

namespace infini::ops::inline triops_abi::math {

// A functor gets its arguments widened, unless it derives from this: then values keep their bits.
struct MovesBits {};

template <class Out, class Halves = PortableHalves, class Functor, class... In>
constexpr Out Apply(const Functor& functor, In... in) {
  if constexpr (std::is_base_of_v<MovesBits, Functor>) {
    return Convert<Out, Halves>(functor(in...));
  } else {
    return Convert<Out, Halves>(functor(Widen<Halves>(in)...));
  }
}

struct Identity : MovesBits {
  constexpr auto operator()(auto x) const { return x; }
};

struct Select : MovesBits {
  template <class T>
  constexpr T operator()(Bool condition, T x, T y) const {
    return condition.byte != 0 ? x : y;
  }
};

}  // namespace infini::ops::inline triops_abi::math
