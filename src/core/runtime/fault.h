#pragma once

#include <cstdint>

#include "infini/ops/error.h"
#include "infini/ops/scalar.h"

namespace infini::ops::inline triops_abi::core {

// Bad data that a kernel found. The comment of each kind says what `value` and `limit` hold. The
// CPU throws it at once; a GPU records it for a later call.
struct Fault {
  enum class Kind : std::int32_t {
    kIndexOutOfRange,  // The index, and the size that it indexes.
    kShortSource,      // The number of true elements, and the size of the source.
    kWrongOutputSize,  // The number of elements found, and the size of `out`.
    kWrongMaskCount,   // The number of true elements, and the number that the other operands have.
    kValueOverflows,   // The fill value, and the `DataType` of `out`.
    kDivisionByZero,   // Of integers. It has no value and no limit.
    kNotAFraction,     // The `q` of a quantile, and no limit.
    kBadLength,  // A length or a count. If it is not negative, it has made their sum overflow.
    kWrongTotalLength,  // The sum of the lengths, and the size that they must fill or fit.
    kBadOffset,         // An offset, and the size that the offsets divide.
    kNegativeElement,   // An element that is to be counted in a bin, and no limit.
    kRangeNotFinite,    // An edge of the elements' range, and no limit.
    kBadSequence,       // A sequence's length, and the most that its pages hold.
    // These have a value, and its row:
    kBadTemperature,
    kBadTopK,
    kBadTopP,
    kBadMinP,
    kBadRepetitionPenalty,
    kBadPenalty,  // For frequency or presence.
    kBadPromptLength,
    kBadWeight,      // Of a draw.
    kTooFewWeights,  // The number of weights above 0.
    // The rest have the matrix's place in its batch, counted in row-major order, and then:
    kSingular,             // The first pivot that is 0, counted from 1.
    kNotPositiveDefinite,  // The order of the first leading minor that is not.
    kRankDeficient,        // Nothing.
    kNoConvergence,        // Nothing.
  };

  Kind kind;
  const char* op;
  Scalar value;
  std::int64_t limit;
};

[[noreturn]] void Throw(const Fault& fault);

// Prints a fault to stderr at exit, if no call has thrown it.
void PrintUncollected(const Error& error);

// For a failed call to a vendor's runtime: "backend: could not do: reason".
[[noreturn]] void ThrowVendorError(const char* backend, const char* action, const char* reason);

}  // namespace infini::ops::inline triops_abi::core
