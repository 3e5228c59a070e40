#pragma once

#include <fmt/format.h>

#include <string>

#include "infini/ops/scalar.h"

namespace infini::ops::inline triops_abi::core {

inline double ToDouble(const Scalar& number) {
  return number.Visit([](auto x) { return static_cast<double>(x); });
}

inline std::string Text(const Scalar& number) {
  return number.Visit([](auto x) { return fmt::to_string(x); });
}

}  // namespace infini::ops::inline triops_abi::core
