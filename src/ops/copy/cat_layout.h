#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/tensor/layout.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi::base {

// `Cat` sees `out` as a matrix, with one row for each coordinate of the dimensions that have larger
// strides than `dim`. Most inputs are vertical strips of that matrix: they have the dtype of `out`,
// and their part of each row is contiguous on both sides. A backend copies all strips together, in
// the order of `out`, so that narrow ones cause no partial writes of cache lines. Distances are in
// elements, and empty inputs are left out.
struct CatLayout {
  struct Strip {
    std::size_t index;    // In `tensors`.
    std::int64_t offset;  // Of its first element in `out`.
    std::int64_t width;
    std::int64_t pitch;  // Between its own rows.
  };

  // An input that is strided or has another dtype. `layout` walks `out` and then the input.
  struct StridedInput {
    std::size_t index;
    std::int64_t offset;
    core::Layout layout;
  };

  CatLayout(const std::vector<Tensor>& tensors, std::int64_t dim, const Tensor& out);

  StridedInput AsStrided(const Strip& strip) const;

  std::int64_t element_size;  // Of `out`, in bytes.
  std::int64_t rows = 1;
  std::int64_t pitch = 0;  // Between the rows of `out`.
  std::vector<Strip> strips;
  std::vector<StridedInput> strided;
};

}  // namespace infini::ops::inline triops_abi::base
