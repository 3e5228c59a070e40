// Chooses among the methods of binary_search.cu, and sizes their blocks and trees.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>

#include "core/dispatch/small_call.h"
#include "core/tensor/layout.h"
#include "gpu/search/searchers.h"
#include "gpu/search/tuning.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

namespace tuning = search_tuning;

// The table has 16-bit offsets within a segment.
constexpr int kMaxBucketedSegmentBits = 16;

int CeilLog2(std::int64_t n) {
  return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(n - 1)));
}

// Replaces the tree of a whole row by one of samples, and adds buckets where they pay.
void PlanSamples(SearchTiling& t) {
  const int length_bits = t.levels;
  t.levels = CeilLog2(std::min(std::min<std::int64_t>(t.queries, t.chunk) / tuning::kQueriesPerKey,
                               tuning::kMaxSampleBytes / t.key_bytes));
  t.segment_bits = length_bits - t.levels;
  if (t.length <= tuning::kMaxCachedRowBytes / t.key_bytes) return;
  t.max_scanned = tuning::kMaxScanned;
  if (t.segment_bits > kMaxBucketedSegmentBits ||
      t.length > tuning::kMaxElementsPerBucketQuery * t.queries)
    return;
  t.segment_bits = std::clamp(tuning::kWantedSegmentBits, t.segment_bits,
                              t.segment_bits + tuning::kMaxDroppedLevels);
  t.levels = length_bits - t.segment_bits;
  t.bucket_bits = t.segment_bits - tuning::kElementsPerBucketBits;
  t.buckets = math::CeilDiv(t.length, 1U << t.segment_bits) << t.bucket_bits;
}

// Empty where `PlainSearch` is the better method.
std::optional<SearchTiling> PlanTrees(const base::SearchProblem& problem) {
  const auto [rows, length, queries, dtype, index_type] = problem;
  if (queries == 1 || core::IsSmallCall(problem.count(), tuning::kSmallCallWeight) || length == 0 ||
      !core::Fits32Bits(length))
    return std::nullopt;

  const unsigned key_bytes = ElementSize(dtype) == 8 ? 8 : 4;
  const std::int64_t max_keys = tuning::kMaxSharedBytes / key_bytes;
  const int levels = CeilLog2(length);
  // A block gets enough queries to repay its setup and its tree, unless the GPU would then idle.
  const std::int64_t enough =
      std::max(tuning::kMinShare,
               tuning::kAmpleQueriesPerKey * std::min(std::int64_t{1} << levels, max_keys));
  const std::int64_t share =
      std::clamp(problem.count() / tuning::kWantedBlocks, tuning::kTile, enough);
  const std::int64_t even_share = math::CeilDiv(queries, math::CeilDiv(queries, share));
  const std::int64_t chunk = math::CeilDiv(even_share, tuning::kTile) * tuning::kTile;
  SearchTiling t{.rows = rows,
                 .queries = queries,
                 .length = static_cast<unsigned>(length),
                 .chunks = static_cast<unsigned>(math::CeilDiv(queries, chunk)),
                 .chunk = static_cast<unsigned>(chunk),
                 .by_queries = math::Divider<unsigned>(std::min(queries, chunk)),
                 .key_bytes = key_bytes,
                 .levels = levels};
  if (length <= std::min(max_keys, tuning::kMaxElementsPerQuery * std::min(queries, chunk))) {
    t.rows_per_block = static_cast<unsigned>(
        std::clamp<std::int64_t>(tuning::kTile / queries, 1, max_keys >> levels));
    return t;
  }
  if (queries < kThreads || core::IsSmallCall(problem.count())) return std::nullopt;
  PlanSamples(t);
  return t;
}

}  // namespace

Searcher::Searcher(const base::SearchProblem& problem, core::Workspace& workspace)
    : problem_(problem), tiling_(PlanTrees(problem)) {
  if (tiling_) bucket_starts_ = workspace.Reserve<std::uint16_t>(tiling_->rows * tiling_->buckets);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
