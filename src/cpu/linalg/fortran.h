#pragma once

#include <cstddef>
#include <type_traits>

namespace infini::ops::inline triops_abi::cpu {

// Calls a routine of LAPACK, which takes its numbers by address, and after them the length of each
// string. Ours are all one letter.
template <class Result, class... Parameters, class... Arguments>
void CallFortran(Result (*routine)(Parameters...), Arguments... arguments) {
  if constexpr (sizeof...(Arguments) < sizeof...(Parameters)) {
    CallFortran(routine, arguments..., std::size_t{1});
  } else {
    const auto pass = []<class Parameter, class T>(std::type_identity<Parameter>, T& argument) {
      if constexpr (std::is_convertible_v<T, Parameter>) {
        return argument;
      } else {
        return &argument;
      }
    };
    routine(pass(std::type_identity<Parameters>{}, arguments)...);
  }
}

}  // namespace infini::ops::inline triops_abi::cpu
