#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/tensor/layout.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi::base {

// `Cat` sees `out` as rows, one for each place in the dimensions that lie further out in memory
// than `dim`. Most inputs are strips: they have the dtype of `out`, and fill a contiguous stretch
// of each row from a contiguous stretch of their own. A backend moves all strips together, in the
// order of `out`, so that narrow ones cost no partial writes. Distances are in elements, and inputs
// without elements are left out.
struct CatLayout {
  struct Strip {
    std::size_t index;    // In `tensors`.
    std::int64_t offset;  // Of its first element in `out`.
    std::int64_t width;
    std::int64_t pitch;  // Between its own rows.
  };

  // Any other input, as a copy into `out`.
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
