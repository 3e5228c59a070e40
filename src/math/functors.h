#pragma once

// What the map engines apply to each element, written once for all backends.

#include <concepts>
#include <type_traits>
#include <utility>

#include "math/convert.h"
#include "math/half.h"
#include "math/types.h"

namespace infini::ops::math {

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

// The two types of a comparison differ only for uint64 and int64, which no third type holds.
struct Less {
  template <class T>
  constexpr bool operator()(T x, T y) const {
    return x < y;
  }
  constexpr bool operator()(auto x, auto y) const { return std::cmp_less(x, y); }
};

struct LessEqual {
  template <class T>
  constexpr bool operator()(T x, T y) const {
    return x <= y;
  }
  constexpr bool operator()(auto x, auto y) const { return std::cmp_less_equal(x, y); }
};

struct Equal {
  static constexpr bool kIgnoresSign = true;

  template <class T>
  constexpr bool operator()(T x, T y) const {
    return x == y;
  }
  constexpr bool operator()(auto x, auto y) const { return std::cmp_equal(x, y); }
};

struct NotEqual {
  static constexpr bool kIgnoresSign = true;

  constexpr bool operator()(auto x, auto y) const { return !Equal{}(x, y); }
};

// Whether a functor treats signed and unsigned integers alike, so that they can share a kernel.
template <class Functor>
concept IgnoresSign = Functor::kIgnoresSign;

}  // namespace infini::ops::math
