#pragma once

#include <cstddef>
#include <type_traits>

namespace infini::ops::inline triops_abi::cpu {

// Calls a Fortran routine. It takes numbers by address, and after its declared arguments the length
// of each string, which for us is always 1.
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
