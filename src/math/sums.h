#pragma once

#include <cstdint>
#include <type_traits>

namespace infini::ops::inline triops_abi::math {

// The type in which products of `T`, a float or an unsigned integer, are accumulated.
template <class T>
using SumOf = std::conditional_t<std::is_integral_v<T>,
                                 std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>,
                                 std::conditional_t<sizeof(T) == 8, double, float>>;

}  // namespace infini::ops::inline triops_abi::math
