#pragma once

// The tests' own arithmetic. A `long double` holds every value of every dtype exactly.

#include <array>
#include <cstdint>
#include <numbers>

#include "support/library.h"

namespace infini::ops::testing {

using Real = long double;

inline constexpr std::array kAllTypes{DataType::kBool,    DataType::kInt8,     DataType::kInt16,
                                      DataType::kInt32,   DataType::kInt64,    DataType::kUInt8,
                                      DataType::kUInt16,  DataType::kUInt32,   DataType::kUInt64,
                                      DataType::kFloat16, DataType::kBFloat16, DataType::kFloat32,
                                      DataType::kFloat64};

Real Decode(std::uint64_t bits, DataType dtype);

// Rounds to a float, by way of float32 for the half types. Truncates and wraps to an integer.
std::uint64_t Encode(Real value, DataType dtype);

// What `copy` makes of an element.
std::uint64_t Cast(std::uint64_t bits, DataType from, DataType to);

// The range of an integer dtype or bool.
Real Lowest(DataType dtype);
Real Highest(DataType dtype);

// PyTorch's `result_type`, where a 0-dim tensor is weaker than others. False if there is none.
bool Promote(DataType a, bool a_is_weak, DataType b, bool b_is_weak, DataType& result);

inline constexpr Real kPi = std::numbers::pi_v<Real>;

// The inverse error function, of a double or a `Real`.
template <class T>
T InverseErf(T x);

// The polygamma function of order 0, 1 or 2.
Real Psi(int n, Real x);

}  // namespace infini::ops::testing
