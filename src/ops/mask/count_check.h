#pragma once

#include <cstdint>

#include "core/runtime/fault.h"

namespace infini::ops::inline triops_abi::base {

// What `Compactor::Rank` does with the number of selected elements, which is `span` for each true
// flag. It is passed to a kernel, so the count need not reach the host.
struct CountCheck {
  // Writes the number to `count`, which is on the device of the flags, unless that is null.
  static CountCheck Store(std::int64_t span, std::int64_t* count) {
    return {span, count, 0, core::Fault::Kind::kWrongOutputSize, false};
  }

  // Reports bad data unless the number is the `size` of an output.
  static CountCheck Exactly(std::int64_t span, std::int64_t size) {
    return {span, nullptr, size, core::Fault::Kind::kWrongOutputSize, true};
  }

  // Reports bad data unless the number is the `size` that goes with a mask in a subscript.
  static CountCheck Matches(std::int64_t span, std::int64_t size) {
    return {span, nullptr, size, core::Fault::Kind::kWrongMaskCount, true};
  }

  // Reports bad data if the number exceeds the `size` of a source.
  static CountCheck AtMost(std::int64_t span, std::int64_t size) {
    return {span, nullptr, size, core::Fault::Kind::kShortSource, true};
  }

  constexpr bool IsBad(std::int64_t total) const {
    return is_checked && (fault == core::Fault::Kind::kShortSource ? total > size : total != size);
  }

  std::int64_t span;
  std::int64_t* count;
  std::int64_t size;
  core::Fault::Kind fault;
  bool is_checked;
};

}  // namespace infini::ops::inline triops_abi::base
