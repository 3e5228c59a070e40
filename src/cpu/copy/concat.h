#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/dispatch/context.h"
#include "cpu/elementwise/map.h"
#include "ops/copy/cat_layout.h"

namespace infini::ops::inline triops_abi::cpu {

// See `lowering::ConcatEngine`.
class Concat {
 public:
  explicit Concat(const base::CatLayout& layout);

  void Run(const core::Context& context, const std::vector<Tensor>& tensors,
           const Tensor& out) const;

 private:
  // Distances are in bytes. `begin` and `end` are its columns if all strips are laid side by side.
  struct Strip {
    std::size_t index;
    std::int64_t offset, pitch, begin, end;
  };
  struct StridedInput {
    std::size_t index;
    std::int64_t offset;
    Map map;
  };

  void CopyTile(const std::vector<Tensor>& tensors, char* out, std::int64_t top, std::int64_t left,
                bool streams) const;

  std::vector<StridedInput> large_;  // All threads work on each of these.
  std::vector<StridedInput> small_;  // One thread copies each of these.
  std::int64_t small_bytes_ = 0;
  std::vector<Strip> strips_;
  std::int64_t rows_ = 0, pitch_ = 0, width_ = 0;
  std::int64_t tile_rows_ = 0, tile_width_ = 0;
  bool is_dense_ = true;  // Whether every tile is contiguous in `out`.
};

}  // namespace infini::ops::inline triops_abi::cpu
