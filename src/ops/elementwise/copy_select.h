#pragma once

// Picks the C++ types with which a map engine runs `Copy` and `Select`. Operands of one dtype are
// moved as unsigned words, so four instantiations serve all dtypes.

#include <type_traits>

#include "core/tensor/operand.h"
#include "math/types.h"

namespace infini::ops::inline triops_abi::lowering {

// The element types of the output and the inputs. An operand that has another dtype must be
// converted to or from them. Unless `kIsCommon`, they are too rare to compile fast kernels for.
template <bool kIsCommon, class Out, class... In>
struct MoveTypes {};

// Both functions call `visitor(MoveTypes, operands)` once.
template <class Visitor>
void VisitCopyTypes(core::Operand out, core::Operand src, const Visitor& visitor) {
  if (src.dtype == out.dtype) {
    // g++ 13 crashes if this is built inside the lambda.
    const core::Operands words{out.AsWords(), src.AsWords()};
    return math::VisitWord(ElementSize(out.dtype), [&]<class Word>(Word) {
      visitor(MoveTypes<true, Word, Word>{}, words);
    });
  }
  // Of the conversions, only those between float32 and the half types are common in models.
  const core::Operands operands{out, src};
  math::VisitType(out.dtype, [&]<class To>(To) {
    const auto convert = [&]<class From>(From) {
      if (src.dtype != math::kDataTypeOf<From>) return false;
      visitor(MoveTypes<true, To, From>{}, operands);
      return true;
    };
    if constexpr (math::Half<To>) {
      if (convert(float{})) return;
    } else if constexpr (std::is_same_v<To, float>) {
      if (convert(math::BFloat16{}) || convert(math::Float16{})) return;
    }
    visitor(MoveTypes<false, To, To>{}, operands);
  });
}

template <class Visitor>
void VisitSelectTypes(core::Operand out, core::Operand condition, core::Operand yes,
                      core::Operand no, const Visitor& visitor) {
  condition = condition.As(DataType::kBool);
  // The inputs of an integer output are integers or bools. They convert to the same bits whether
  // the output is signed or not, so a word serves for both.
  if (!IsFloatingPoint(out.dtype) || (yes.dtype == out.dtype && no.dtype == out.dtype)) {
    const auto words = [&](core::Operand operand) {
      return operand.dtype == out.dtype ? operand.AsWords() : operand;
    };
    return math::VisitWord(ElementSize(out.dtype), [&]<class Word>(Word) {
      visitor(MoveTypes<true, Word, math::Bool, Word, Word>{},
              core::Operands{words(out), condition, words(yes), words(no)});
    });
  }
  math::VisitType(out.dtype, [&]<class T>(T) {
    if constexpr (IsFloatingPoint(math::kDataTypeOf<T>))
      visitor(MoveTypes<false, T, math::Bool, T, T>{}, core::Operands{out, condition, yes, no});
  });
}

}  // namespace infini::ops::inline triops_abi::lowering
