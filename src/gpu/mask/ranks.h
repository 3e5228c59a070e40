#pragma once

// Numbers the true flags of a mask, for `masked_select`, `masked_scatter` and `nonzero`. One pass
// packs the flags into bits and counts them by word and by tile; a second sums the tiles. Any
// thread can then find any flag's rank in three loads, from a fifth of a byte for each flag. No
// block waits for another, and nothing depends on the order in which they run.

#include <cstdint>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "gpu/elementwise/map.h"
#include "gpu/tuning.h"
#include "infini/ops/tensor.h"
#include "ops/contiguous.h"
#include "ops/mask/count_check.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

inline constexpr unsigned kWordFlags = 32;
// A block has a thread for each word of a tile.
inline constexpr unsigned kTileFlags = kThreads * kWordFlags;

struct Ranks {
  std::uint32_t* words;
  std::uint16_t* before_word;  // Within its tile.
  std::int64_t* before_tile;   // One more than there are tiles: the last is the total.
};

class Ranker {
 public:
  // A flag is true if it is not zero.
  Ranker(const Tensor& flags, core::Workspace& workspace);

  std::int64_t tiles() const { return tiles_; }

  Ranks Run(const core::Context& context, void* flags, const base::CountCheck& check) const;

  // For an `out` of `span` elements to each true flag. With an allocator it waits, and replaces
  // `out`.
  Ranks Run(const core::Context& context, void* flags, std::int64_t span, const Sizing& sizing,
            Tensor& out) const;

 private:
  std::int64_t count_;
  std::int64_t tiles_;
  DataType dtype_;
  lowering::Contiguous<Map> flags_;
  core::Workspace::Part<std::uint32_t> words_;
  core::Workspace::Part<std::uint16_t> before_word_;
  core::Workspace::Part<std::int64_t> before_tile_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
