#pragma once

// From an operator's validated arguments to what its engine takes.

#include <cstdint>

#include "base/sample.h"
#include "ops/sampling/engine.h"

namespace infini::ops::inline triops_abi::base {

SamplingProblem SamplingProblemOf(SamplingProblem::Result result, const Tensor& logits,
                                  const SamplingFilters& filters, const Tensor& out,
                                  std::int64_t top_count);

// Throws if a number is out of its range.
SamplingData SamplingDataOf(const char* op, const Tensor& logits, const PerRow<std::int64_t>& seed,
                            const PerRow<std::int64_t>& position, const SamplingFilters& filters,
                            const Tensor& out);

// A 0-dim tensor serves all rows.
StridedRows RowsOf(const Tensor& tensor);

}  // namespace infini::ops::inline triops_abi::base
