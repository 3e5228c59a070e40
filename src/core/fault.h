#pragma once

#include <cstdint>

#include "infini/ops/scalar.h"

namespace infini::ops::core {

// Bad data that a kernel met. The CPU throws it at once; a GPU records it for `Synchronize`.
struct Fault {
  enum class Kind : std::int32_t {
    kIndexOutOfRange,  // The index, and the size that it indexes.
    kShortSource,      // The number of true elements, and the size of the source.
    kWrongOutputSize,  // The number of elements found, and the size of `out`.
    kValueOverflows,   // The fill value, and the `DataType` of `out`.
  };

  Kind kind;
  const char* op;
  Scalar value;
  std::int64_t limit;
};

[[noreturn]] void Throw(const Fault& fault);

// For a failed call to a vendor's runtime: "backend: could not do: reason".
[[noreturn]] void ThrowVendorError(const char* backend, const char* action, const char* reason);

}  // namespace infini::ops::core
