#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>

#include "infini/ops/catalogue.h"

namespace infini::ops::inline triops_abi::catalogue {

// The arguments of one call, on the stack, each none at first. Only `count` of them are
// constructed, since constructing all `kMaxParameters` would take 100 ns.
struct Values {
  explicit Values(std::size_t count) : used(all, count) {
    for (Value& value : used) std::construct_at(&value, std::monostate());
  }
  Values(const Values&) = delete;
  Values& operator=(const Values&) = delete;
  ~Values() { std::ranges::destroy(used); }

  union {
    Value all[detail::kMaxParameters];
  };
  std::span<Value> used;
};

}  // namespace infini::ops::inline triops_abi::catalogue
