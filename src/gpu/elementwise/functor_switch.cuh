#pragma once

// The op (see args.cuh) with which one kernel serves many functors and dtypes. The kernel loads and
// stores unsigned words, and the op branches on the dtype and on the functor once for each array of
// elements. The branches are uniform across the grid, so they cost little, and a new functor adds
// one case but no kernel.

#include <array>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <type_traits>

#include "core/dispatch/context.h"
#include "core/runtime/fault.h"
#include "gpu/primitives/record.cuh"
#include "math/convert.h"
#include "ops/elementwise/functions.h"
#include "vendor_kernel.cuh"
#include "vendor_math.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

namespace fn = math::fn;

// Calls `visitor` with a zero of the type that stores `dtype`, which is as wide as `Word` and is
// computed as `Value`. It knows only the dtypes that `HasFastKernels` and `IsOnlyNarrow` admit.
template <class Value, class Word, class Visitor>
__device__ __forceinline__ void VisitStored([[maybe_unused]] DataType dtype,
                                            const Visitor& visitor) {
  if constexpr (sizeof(Word) == sizeof(Value)) {
    visitor(Value{});
  } else if constexpr (sizeof(Word) == 1) {
    dtype == DataType::kBool   ? visitor(math::Bool{})
    : dtype == DataType::kInt8 ? visitor(std::int8_t{})
                               : visitor(std::uint8_t{});
  } else if constexpr (fn::Real<Value>) {
    dtype == DataType::kFloat16 ? visitor(math::Float16{}) : visitor(math::BFloat16{});
  } else {
    dtype == DataType::kInt16 ? visitor(std::int16_t{}) : visitor(std::uint16_t{});
  }
}

template <class... F>
constexpr bool AnyHas(base::FunctorList<F...> /*list*/, fn::Trait trait) {
  return (F::kTraits.Has(trait) || ...);
}

// Calls `visitor` with the functor that `function` names, which is among the `kCount` from `kFirst`
// in the list. nvcc would turn a switch into one comparison for each functor.
template <std::size_t kFirst, std::size_t kCount, class... F, class Visitor>
__device__ __forceinline__ void BinarySearchFunctor(base::FunctorList<F...> list,
                                                    [[maybe_unused]] base::Function function,
                                                    const Visitor& visitor) {
  constexpr std::size_t kHalf = kCount / 2;
  using Middle = std::tuple_element_t<kFirst + kHalf, std::tuple<F...>>;
  if constexpr (kCount == 1) {
    visitor(Middle{});
  } else if (function < base::kFunction<Middle>) {
    BinarySearchFunctor<kFirst, kHalf>(list, function, visitor);
  } else {
    BinarySearchFunctor<kFirst + kHalf, kCount - kHalf>(list, function, visitor);
  }
}

// One of `Functors`, on values of the type `V`.
template <class V, class Functors>
struct FunctorSwitch {
  using Value = V;
  template <std::size_t kCount>
  using Values = std::array<Value, kCount>;

  static constexpr bool kIsExpensive = AnyHas(Functors{}, fn::kExpensive);
  static constexpr bool kDivides = fn::Integer<Value> && AnyHas(Functors{}, fn::kDivides);

  FunctorSwitch(const core::Context& context, const base::Formula& formula)
      : function(formula.function), number(math::FromBits<Value>(formula.number)) {
    if (kDivides && base::TraitsOf(function).Has(fn::kDivides)) faults = SinkFor(context);
  }

  // Calls `F` with as many of three inputs as it takes, and notes an integer division by zero.
  template <class F>
  struct BoundFunctor {
    static constexpr int kArity = F::kTraits.arity;
    static constexpr bool kKeepsNumbers = F::kTraits.Has(fn::kKeepsNumbers);

    __device__ __forceinline__ auto operator()(Value x, Value y, Value z) const {
      if constexpr (kDivides && F::kTraits.Has(fn::kDivides)) has_zero_divisor |= y == 0;
      return fn::Evaluate<OwnMath, F>(x, y, z, number);
    }

    Value number;
    bool& has_zero_divisor;
  };

  template <class Visitor>
  __device__ __forceinline__ void Visit(const Visitor& visitor) const {
    bool has_zero_divisor = false;
    BinarySearchFunctor<0, Functors::kTraits.size()>(Functors{}, function, [&]<class F>(F) {
      visitor(BoundFunctor<F>{number, has_zero_divisor});
    });
    if constexpr (kDivides) {
      if (has_zero_divisor) RecordFault(faults, core::Fault::Kind::kDivisionByZero, 0, 0);
    }
  }

  template <class Word, std::size_t kCount>
  __device__ __forceinline__ static Values<kCount> Widen(const core::Operand& operand,
                                                         const std::array<Word, kCount>& words) {
    Values<kCount> values;
    VisitStored<Value, Word>(operand.dtype, [&]<class T>(T) {
#pragma unroll
      for (std::size_t i = 0; i < kCount; ++i)
        values[i] = math::Convert<Value, Halves>(math::FromBits<T>(words[i]));
    });
    return values;
  }

  // `Out` is `Bool` for a predicate, and otherwise an unsigned word. A binary functor that gets
  // only one array takes its second input from the immediate in `operands[2]`.
  template <class Out, std::size_t kCount, class... Word>
  __device__ __forceinline__ std::array<Out, kCount> Map(
      const core::Operands& operands, const std::array<Word, kCount>&... words) const {
    std::size_t k = 0;
    const Values<kCount> inputs[3] = {Widen(operands[++k], words)...};
    using First = std::tuple_element_t<0, std::tuple<Word...>>;
    const Value immediate =
        Widen(operands[2], std::array<First, 1>{static_cast<First>(operands[2].bits)})[0];
    using Result = std::conditional_t<std::is_same_v<Out, math::Bool>, bool, Value>;
    Result results[kCount];
    Visit([&]<class Apply>(const Apply& apply) {
      const auto input = [&](std::size_t j, std::size_t i) {
        const Value value = j < sizeof...(Word) ? inputs[j][i] : Value{immediate};
        // With half types, a float32 operand is an immediate that was not rounded
        // (`kKeepsNumbers`).
        constexpr bool kMayBeKept = Apply::kKeepsNumbers && fn::Real<Value> && sizeof(Out) == 2;
        const bool is_kept = kMayBeKept && operands[j + 1].dtype == DataType::kFloat32;
        return is_kept ? math::FromBits<Value>(operands[j + 1].bits) : Value{value};
      };
#pragma unroll
      for (std::size_t i = 0; i < kCount; ++i)
        results[i] = apply(input(0, i), input(1, i), input(2, i));
    });
    std::array<Out, kCount> out;
    const auto narrow = [&]<class T>(T) {
#pragma unroll
      for (std::size_t i = 0; i < kCount; ++i)
        out[i] = std::bit_cast<Out>(math::Convert<T, Halves>(results[i]));
    };
    if constexpr (std::is_same_v<Result, bool>) {
      narrow(Out{});
    } else {
      VisitStored<Value, Out>(operands[0].dtype, narrow);
    }
    return out;
  }

  base::Function function;
  Value number;
  FaultSink faults{};
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
