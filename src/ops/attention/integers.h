#pragma once

// What is `constexpr` here is device code too.

#include <bit>
#include <cstdint>

#include "infini/ops/data_type.h"

namespace infini::ops::inline triops_abi::base::attention {

// Reads an array of int32 or int64, or none. A GPU thread stalls at the first use of a loaded
// value, and widening one is a use. So `Fetch` only loads, with no branch, and `Value` widens.
class Integers {
 public:
  struct Fetched {
    std::int32_t low = 0, high = 0;
  };

  Integers() = default;
  Integers(const void* data, DataType dtype)
      : words_(static_cast<const std::int32_t*>(data)),
        is_wide_(dtype == DataType::kInt64 ? 1 : 0) {
    static_assert(std::endian::native == std::endian::little);
  }

  constexpr explicit operator bool() const { return words_ != nullptr; }

  constexpr Fetched Fetch(std::int64_t i) const {
    const std::int32_t* const words = words_ + (i << is_wide_);
    return {words[0], words[is_wide_]};
  }

  constexpr std::int64_t Value(Fetched fetched) const {
    const std::int64_t high = is_wide_ != 0 ? +fetched.high : fetched.low >> 31;
    return high << 32 | static_cast<std::uint32_t>(fetched.low);
  }

  constexpr std::int64_t operator[](std::int64_t i) const { return Value(Fetch(i)); }

 private:
  const std::int32_t* words_ = nullptr;
  int is_wide_ = 0;
};

}  // namespace infini::ops::inline triops_abi::base::attention
