#pragma once

// What the functors of comparisons and of pointwise math have in common. A functor is written once
// for all backends. It takes values of one type: float, double, or an integer of any width.

#include <concepts>
#include <cstdint>
#include <type_traits>

#include "infini/ops/data_type.h"
#include "math/types.h"

namespace infini::ops::inline triops_abi::math::fn {

enum Trait : unsigned {
  kPlain = 0,
  kExpensive = 1 << 0,      // Dozens of instructions, so kernels do not unroll it.
  kComposite = 1 << 1,      // It calls other functors through a `Library`, its first argument.
  kTakesNumber = 1 << 2,    // A number of the call, such as `alpha`, follows its inputs.
  kKeepsNumbers = 1 << 3,   // An input that is a number is not rounded to a half type first.
  kDivides = 1 << 4,        // An integer 0 as the second input is bad data.
  kIgnoresSign = 1 << 5,    // Signed and unsigned integers give the same bits.
  kPredicate = 1 << 6,      // It gives a bool.
  kVeryExpensive = 1 << 7,  // Hundreds of instructions, so the layout hardly matters.
};

struct Traits {
  constexpr bool Has(Trait trait) const { return (bits & trait) != 0; }

  int arity;
  unsigned bits;
};

template <int kArity, unsigned kBits>
struct Functor {
  static constexpr Traits kTraits{kArity, kBits};
};

template <unsigned kBits = kPlain>
using Unary = Functor<1, kBits>;
template <unsigned kBits = kPlain>
using Binary = Functor<2, kBits>;
template <unsigned kBits = kPlain>
using Ternary = Functor<3, kBits>;

template <class T>
concept Real = std::floating_point<T>;
template <class T>
concept Integer = std::integral<T>;

// Applies functors. A backend replaces a functor by giving its `Own` class a static `Of(functor,
// inputs...)`. Composite functors then use the replacement too.
template <class Own>
struct Library {
  template <class F, class... T>
  constexpr auto operator()(F functor, T... inputs) const {
    if constexpr (requires { Own::Of(functor, inputs...); }) {
      return Own::Of(functor, inputs...);
    } else if constexpr (F::kTraits.Has(kComposite)) {
      return functor(*this, inputs...);
    } else {
      return functor(inputs...);
    }
  }
};

// Applies `F` to as many of the arguments as it takes.
template <class Own, class F, class T>
constexpr auto Evaluate([[maybe_unused]] T x, [[maybe_unused]] T y, [[maybe_unused]] T z,
                        [[maybe_unused]] T number) {
  constexpr int kArity = F::kTraits.arity;
  constexpr int kCount = kArity + (F::kTraits.Has(kTakesNumber) ? 1 : 0);
  if constexpr (kCount == 1) {
    return Library<Own>{}(F{}, x);
  } else if constexpr (kCount == 2) {
    return Library<Own>{}(F{}, x, kArity == 2 ? y : number);
  } else if constexpr (kCount == 3) {
    return Library<Own>{}(F{}, x, y, kArity == 3 ? z : number);
  } else {
    return Library<Own>{}(F{}, x, y, z, number);
  }
}

template <class F, class... T>
concept Accepts = requires(F functor, T... x) { functor(x...); } ||
                  requires(F functor, T... x) { functor(Library<F>{}, x...); };

// Whether `F` is defined for values of the type `T`.
template <class F, class T>
constexpr bool IsDefined() {
  constexpr int kCount = F::kTraits.arity + (F::kTraits.Has(kTakesNumber) ? 1 : 0);
  if constexpr (kCount == 1) {
    return Accepts<F, T>;
  } else if constexpr (kCount == 2) {
    return Accepts<F, T, T>;
  } else if constexpr (kCount == 3) {
    return Accepts<F, T, T, T>;
  } else {
    return Accepts<F, T, T, T, T>;
  }
}

// The dtype in which values of `dtype` are computed. It holds them all.
constexpr DataType ComputeType(DataType dtype) {
  // clang-format off
  switch (dtype) {
    case DataType::kBool: case DataType::kInt8: case DataType::kInt16:
    case DataType::kUInt8: case DataType::kUInt16: return DataType::kInt32;
    case DataType::kUInt32: return DataType::kInt64;
    case DataType::kFloat16: case DataType::kBFloat16: return DataType::kFloat32;
    case DataType::kInt32: case DataType::kInt64: case DataType::kUInt64:
    case DataType::kFloat32: case DataType::kFloat64: break;
  }
  // clang-format on
  return dtype;
}

// Calls `visitor` with a zero of the compute type of `dtype`, which is one of these five.
template <class Visitor>
constexpr auto VisitComputeType(DataType dtype, const Visitor& visitor) {
  const DataType type = ComputeType(dtype);
  if (type == DataType::kFloat32) return visitor(float{});
  if (type == DataType::kFloat64) return visitor(double{});
  if (type == DataType::kInt32) return visitor(std::int32_t{});
  if (type == DataType::kInt64) return visitor(std::int64_t{});
  return visitor(std::uint64_t{});
}

}  // namespace infini::ops::inline triops_abi::math::fn
