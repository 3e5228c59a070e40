#pragma once

// The compaction engine. ranks.cu ranks the flags, and each operator has a file that uses the
// ranks. The plans of those hold device code, which `Impl` keeps out of this header.

#include <cstdint>
#include <memory>
#include <utility>

#include "gpu/elementwise/map.h"
#include "gpu/tuning.h"
#include "math/divider.h"
#include "ops/contiguous.h"
#include "ops/mask/engine.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

inline constexpr unsigned kWordFlags = 32;
// A block takes one tile, with a thread for each word.
inline constexpr unsigned kTileFlags = kThreads * kWordFlags;

struct Ranks {
  std::uint32_t* words;
  std::uint16_t* before_word;  // The true flags before each word, within its tile.
  std::int64_t* before_tile;   // The true flags before each tile, and then their total.
};

inline std::int64_t MaskTiles(std::size_t flags) {
  return math::CeilDiv(static_cast<std::int64_t>(flags), kTileFlags);
}

// See `lowering::CompactorEngine`.
class Compactor {
 public:
  using Ranks = TRIOPS_VENDOR::Ranks;
  class Select;
  class Scatter;
  class Nonzero;

  Compactor(const Tensor& flags, core::Workspace& workspace);

  Ranks Rank(const core::Context& context, void* flags, const base::CountCheck& check) const;
  std::pair<Ranks, std::int64_t> RankAndCount(const core::Context& context, void* flags) const;

 private:
  std::int64_t count_;
  std::int64_t tiles_;
  DataType dtype_;
  lowering::Contiguous<Map> flags_;
  core::Workspace::Part<std::uint32_t> words_;
  core::Workspace::Part<std::uint16_t> before_word_;
  core::Workspace::Part<std::int64_t> before_tile_;
};

class Compactor::Select {
 public:
  Select(const base::MaskedLayout& layout, const Tensor& out);

  void Run(const core::Context& context, const Ranks& ranks, const Tensor& input,
           const Tensor& out) const;

 private:
  struct Impl;
  std::shared_ptr<const Impl> impl_;
};

class Compactor::Scatter {
 public:
  Scatter(const base::MaskedLayout& layout, const Tensor& input, const Tensor& source,
          const Tensor& out, core::Workspace& workspace);

  void Run(const core::Context& context, const Ranks& ranks, const Tensor& input,
           const Tensor& source, const Tensor& out) const;

 private:
  struct Impl;
  std::shared_ptr<const Impl> impl_;
};

class Compactor::Nonzero {
 public:
  explicit Nonzero(const Tensor::Shape& shape);

  void Run(const core::Context& context, const Ranks& ranks, const Tensor& out) const;

 private:
  struct Impl;
  std::shared_ptr<const Impl> impl_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
