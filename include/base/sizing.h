#pragma once

#include <cstdint>
#include <optional>

#include "infini/ops/schema.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi {

// How a backend treats an `out` whose size in one dimension depends on the data.
struct Sizing {
  // It must have the right size.
  Sizing() = default;
  // It is a capacity, and the true size goes to `count`.
  Sizing(const Tensor& count) : count(count) {}
  // It is the upper bound and has no memory. The real one comes from `allocate`.
  explicit Sizing(const Allocator& allocate) : allocate(&allocate) {}

  // The contiguous tensor that is like `bound`, but `size` long in `dim`.
  Tensor Allocate(const char* op, const Tensor& bound, std::int64_t size,
                  std::int64_t dim = 0) const;

  std::optional<Tensor> count;
  const Allocator* allocate = nullptr;
};

}  // namespace infini::ops::inline triops_abi
