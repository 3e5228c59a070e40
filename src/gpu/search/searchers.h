#pragma once

#include <cstdint>
#include <optional>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "math/divider.h"
#include "ops/search/engine.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// How the blocks of `TreeSearch` divide a `SearchProblem`. A block takes all queries of several
// rows, or a chunk of those of one row.
struct SearchTiling {
  std::int64_t rows;
  std::int64_t queries;  // Of a row.
  unsigned length;
  unsigned rows_per_block = 1;
  unsigned chunks;  // The blocks for each row.
  unsigned chunk;   // The most queries of a block.
  math::Divider<unsigned> by_queries;
  unsigned key_bytes;
  int levels;                // A row's tree holds 2^levels keys.
  int segment_bits = 0;      // Each of them ends a segment of 2^segment_bits elements.
  int bucket_bits = 0;       // A segment has 2^bucket_bits buckets, or with 0 there is no table.
  unsigned buckets = 0;      // Of a row.
  unsigned max_scanned = 0;  // A range of up to this many elements is scanned, and not bisected.
};

// See `lowering::SearchEngines` for both.
class Searcher {
 public:
  Searcher(const base::SearchProblem& problem, core::Workspace& workspace);

  void Run(const core::Context& context, const base::SearchProblem::Data& data) const;

 private:
  base::SearchProblem problem_;
  std::optional<SearchTiling> tiling_;
  core::Workspace::Part<std::uint16_t> bucket_starts_;
};

class Membership {
 public:
  Membership(const base::MembershipProblem& problem, core::Workspace& workspace);

  void Run(const core::Context& context, const base::MembershipProblem::Data& data) const;

 private:
  base::MembershipProblem problem_;
  bool is_in_shared_memory_;
  std::int64_t set_bytes_;
  std::int64_t max_blocks_;
  core::Workspace::Part<char> set_, bounds_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
