#include <type_traits>

#include "cpu/elementwise/find_loop.h"

namespace infini::ops::inline triops_abi::cpu {

Converter::Converter(DataType to, DataType from) {
  loop_ = math::VisitType(from, [to]<class From>(From) {
    return math::VisitType(to, []<class To>(To) {
      // An integer or a bool gives the same bits in a signed and in an unsigned integer, so those
      // share a loop. A float does not.
      constexpr bool kWraps = std::is_integral_v<To> && !IsFloatingPoint(math::kDataTypeOf<From>);
      return FindLoop<math::Identity, std::conditional_t<kWraps, math::WordOf<To>, To>, From>();
    });
  });
}

}  // namespace infini::ops::inline triops_abi::cpu
