#pragma once

// The pointwise operators that take tensors and numbers and nothing else. A row declares the class,
// registers it on every backend with the functor of its name in src/math, and enters it in the
// catalogue.

// X(class, name, the `Dtypes` that it takes, its result)
#define TRIOPS_UNARY_OPERATORS(X)                                  \
  X(Abs, "abs", kAll, "The absolute value")                        \
  X(Neg, "neg", kNumbers, "The negative")                          \
  X(Sign, "sign", kAll, "The sign, as -1, 0 or 1,")                \
  X(Ceil, "ceil", kNumbers, "The ceiling")                         \
  X(Floor, "floor", kNumbers, "The floor")                         \
  X(Trunc, "trunc", kNumbers, "The whole part")                    \
  X(Frac, "frac", kFloats, "The fractional part")                  \
  X(Reciprocal, "reciprocal", kToFloat, "The reciprocal")          \
  X(Sqrt, "sqrt", kToFloat, "The square root")                     \
  X(Rsqrt, "rsqrt", kToFloat, "The reciprocal of the square root") \
  X(Exp, "exp", kToFloat, "The exponential")                       \
  X(Expm1, "expm1", kToFloat, "One less than the exponential")     \
  X(Log, "log", kToFloat, "The natural logarithm")                 \
  X(Log2, "log2", kToFloat, "The binary logarithm")                \
  X(Log10, "log10", kToFloat, "The decimal logarithm")             \
  X(Log1p, "log1p", kToFloat, "`log(1 + x)`")                      \
  X(Sin, "sin", kToFloat, "The sine")                              \
  X(Cos, "cos", kToFloat, "The cosine")                            \
  X(Tan, "tan", kToFloat, "The tangent")                           \
  X(Asin, "asin", kToFloat, "The inverse sine")                    \
  X(Acos, "acos", kToFloat, "The inverse cosine")                  \
  X(Atan, "atan", kToFloat, "The inverse tangent")                 \
  X(Sinh, "sinh", kToFloat, "The hyperbolic sine")                 \
  X(Cosh, "cosh", kToFloat, "The hyperbolic cosine")               \
  X(Tanh, "tanh", kToFloat, "The hyperbolic tangent")              \
  X(Sigmoid, "sigmoid", kToFloat, "The logistic function")         \
  X(Relu, "relu", kNumbers, "`max(x, 0)`")                         \
  X(Silu, "silu", kFloats, "`x * sigmoid(x)`")                     \
  X(Erf, "erf", kToFloat, "The error function")                    \
  X(Erfc, "erfc", kToFloat, "The complementary error function")    \
  X(Erfinv, "erfinv", kToFloat, "The inverse error function")      \
  X(Lgamma, "lgamma", kToFloat, "`log(abs(gamma(x)))`")            \
  X(Digamma, "digamma", kToFloat, "The derivative of `lgamma`")    \
  X(BitwiseNot, "bitwise_not", kBits, "The inverted bits")         \
  X(LogicalNot, "logical_not", kToBool, "The logical negation")

// X(class, name, its `Dtypes`, its second parameter, which of the two may be a number in PyTorch,
// its result)
#define TRIOPS_BINARY_OPERATORS(X)                                                               \
  X(Mul, "mul", kAll, kOther, kEither, "`input * other`")                                        \
  X(Fmod, "fmod", kNumbers, kOther, kSecond, "The remainder with the sign of `input`")           \
  X(Remainder, "remainder", kNumbers, kOther, kEither, "The remainder with the sign of `other`") \
  X(Pow, "pow", kAll, kExponent, kEither, "`input ** exponent`")                                 \
  X(Maximum, "maximum", kAll, kOther, kNeither, "The greater of the two, or NaN")                \
  X(Minimum, "minimum", kAll, kOther, kNeither, "The lesser of the two, or NaN")                 \
  X(ClampMin, "clamp_min", kAll, kMin, kSecond, "`input`, but at least `min`")                   \
  X(ClampMax, "clamp_max", kAll, kMax, kSecond, "`input`, but at most `max`")                    \
  X(Atan2, "atan2", kToFloat, kOther, kNeither, "The angle of the point (`other`, `input`)")     \
  X(BitwiseAnd, "bitwise_and", kBits, kOther, kEither, "`input & other`")                        \
  X(BitwiseOr, "bitwise_or", kBits, kOther, kEither, "`input | other`")                          \
  X(BitwiseXor, "bitwise_xor", kBits, kOther, kEither, "`input ^ other`")                        \
  X(BitwiseLeftShift, "bitwise_left_shift", kIntegers, kOther, kEither, "`input << other`")      \
  X(BitwiseRightShift, "bitwise_right_shift", kIntegers, kOther, kEither, "`input >> other`")    \
  X(LogicalAnd, "logical_and", kToBool, kOther, kNeither, "Whether both are non-zero")           \
  X(LogicalOr, "logical_or", kToBool, kOther, kNeither, "Whether either is non-zero")
