#pragma once

// The two ways in which the map engine moves data. Operands of one dtype go by width alone.

#include <type_traits>

#include "core/dispatch/context.h"
#include "core/tensor/operand.h"
#include "math/copy_select.h"
#include "math/types.h"

namespace infini::ops::inline triops_abi::lowering {

template <class Map>
void RunCopy(const Map& map, const core::Context& context, core::Operand out, core::Operand src) {
  if (src.dtype == out.dtype) {
    return math::VisitWord(ElementSize(out.dtype), [&]<class Word>(Word) {
      map.template Run<Word, Word>(context, math::Identity{}, {out.AsWords(), src.AsWords()});
    });
  }
  // Models convert between float32 and the half types all the time, so these have their own
  // kernels.
  math::VisitType(out.dtype, [&]<class To>(To) {
    const auto convert = [&]<class From>(From) {
      if (src.dtype != math::kDataTypeOf<From>) return false;
      map.template Run<To, From>(context, math::Identity{}, {out, src});
      return true;
    };
    if constexpr (math::Half<To>) {
      if (convert(float{})) return;
    } else if constexpr (std::is_same_v<To, float>) {
      if (convert(math::BFloat16{}) || convert(math::Float16{})) return;
    }
    map.template RunMixed<To, To>(context, math::Identity{}, {out, src});
  });
}

template <class Map>
void RunSelect(const Map& map, const core::Context& context, core::Operand out,
               core::Operand condition, core::Operand yes, core::Operand no) {
  condition = condition.As(DataType::kBool);
  // Integers are promoted from integers and bools alone, and those convert to any width alike.
  if (!IsFloatingPoint(out.dtype) || (yes.dtype == out.dtype && no.dtype == out.dtype)) {
    const auto words = [&](core::Operand operand) {
      return operand.dtype == out.dtype ? operand.AsWords() : operand;
    };
    return math::VisitWord(ElementSize(out.dtype), [&]<class Word>(Word) {
      map.template Run<Word, math::Bool, Word, Word>(
          context, math::Select{}, {words(out), condition, words(yes), words(no)});
    });
  }
  math::VisitType(out.dtype, [&]<class T>(T) {
    if constexpr (IsFloatingPoint(math::kDataTypeOf<T>)) {
      map.template RunMixed<T, math::Bool, T, T>(context, math::Select{},
                                                 {out, condition, yes, no});
    }
  });
}

}  // namespace infini::ops::inline triops_abi::lowering
