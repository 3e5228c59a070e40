#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/dispatch/context.h"
#include "gpu/elementwise/map.h"
#include "ops/copy/cat_layout.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// See `lowering::ConcatEngine`.
class Concat {
 public:
  explicit Concat(base::CatLayout layout);

  void Run(const core::Context& context, const std::vector<Tensor>& tensors,
           const Tensor& out) const;

 private:
  // The strips of one launch.
  struct Batch {
    std::vector<base::CatLayout::Strip> strips;
    std::int64_t width = 0;
  };
  struct MappedInput {
    std::size_t index;
    std::int64_t offset;
    Map map;
  };

  base::CatLayout layout_;  // Of the inputs, it keeps only the small strided ones.
  std::int64_t min_threads_;
  std::vector<Batch> batches_;
  std::vector<MappedInput> mapped_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
