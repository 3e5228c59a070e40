#pragma once

// The arithmetic of the reductions, for all backends. It has two levels. An engine cuts the
// elements of an output into short runs, and accumulates each in a `Run`, which is cheap for each
// element. It then turns that into a `Total`, which is safe from overflow:
//
//   Run run = reducer.Begin(origin);     // `origin` is a value near the run's elements.
//   reducer.Add(run, element, offset);   // Offsets rise from 0 to at most 127.
//   Total total = reducer.End(run, count, index_of);  // `index_of(offset)` is for argmax.
//
// The engine combines totals with `Merge`, in a tree of its choice, and `Finish` gives the result.
// `Join` combines two runs. A `Run` is an array, so that a CPU can keep each field of many runs in
// a vector. Adding `Filler(origin)` changes nothing, and so pads a run to a fixed length.
//
// A `Rescaling` reducer also tells whether a run `IsInRange`. If it is not, the engine reads the
// run again with `ReduceRescaled`.
//
// The operator and the dtype are run-time data wherever that is free, so few reducers are compiled.

#include <type_traits>

#include "math/bounds_reducer.h"
#include "math/float_reducers.h"
#include "math/reduce_spec.h"
#include "math/word_reducers.h"

namespace infini::ops::inline triops_abi::math {

// Calls `visitor` with the reducer for `spec`, and a zero of the type that its elements are read
// as. `Register` and `Rank` are the narrowest types for those parameters of `Extremes`.
template <class Register, class Rank, class Visitor>
auto VisitReducer(const ReduceSpec& spec, const Visitor& visitor) {
  using enum ReduceSpec::Kind;
  const ReduceSpec::Kind kind = spec.kind;
  const auto visit_word = [&]<class Word>(Word zero) {
    using Wide = std::conditional_t<sizeof(Word) < sizeof(Register), Register, Word>;
    using KeptKey = std::common_type_t<Rank, std::make_signed_t<Word>>;
    if (kind == kMinMax) return visitor(Bounds<Word, Wide>(spec), zero);
    return spec.SelectsElement() ? visitor(Extremes<Word, Wide, KeptKey>(spec), zero)
                                 : visitor(IntegerSums<Word>(spec), zero);
  };
  const auto visit_float = [&]<class T>(T zero) {
    using Real = decltype(Widen(zero));
    if (kind == kVar || kind == kStd) return visitor(Moments<Real>(spec), zero);
    if (kind == kNorm && spec.parameter != 1 && spec.parameter != 2)
      return visitor(Powers<Real>(spec), zero);
    if (kind == kNorm || kind == kMean) return visitor(ScaledSums<Real>(spec), zero);
    if (kind == kProduct) return visitor(Products<Real>(spec), zero);
    return visitor(Sums<Real>(spec), zero);
  };
  const bool needs_only_bits =
      spec.SelectsElement() || kind == kMinMax || kind == kNonzeros || kind == kAll || kind == kAny;
  return VisitType(spec.dtype, [&]<class T>(T) {
    if constexpr (IsFloatingPoint(kDataTypeOf<T>)) {
      return needs_only_bits ? visit_word(WordOf<T>{}) : visit_float(T{});
    } else {
      return visit_word(WordOf<T>{});
    }
  });
}

}  // namespace infini::ops::inline triops_abi::math
