#pragma once

// What a backend provides for the sets family. Every input is contiguous, and may be empty.

#include <concepts>
#include <cstdint>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "core/tensor/operand.h"
#include "infini/ops/tensor.h"
#include "math/binning.h"
#include "ops/sets/groups.h"

namespace infini::ops::inline triops_abi::base {

inline constexpr std::int64_t kMaxWeightedBins = 4096;

}  // namespace infini::ops::inline triops_abi::base

namespace infini::ops::inline triops_abi::lowering {

// Counts `count` elements of `dtype` into int64 bins, all of which it writes.
template <class H>
concept HistogramEngine =
    requires(const H histogram, DataType dtype, std::int64_t count, core::Workspace& workspace,
             const core::Context& context, const void* input, std::int64_t bins,
             const base::CountCheck check, std::int64_t* out, double edge, math::DigitCode code) {
      H(dtype, count, workspace);
      // Waits for the device.
      { histogram.Bounds(context, input) } -> std::same_as<math::KeyBounds>;
      // For integers. It reports a negative one as an index out of range, and applies `check` to
      // the number of bins that they need, which is at least `bins`. It never waits.
      histogram.CheckBins(context, input, bins, check);
      // For integers. Each is its own bin, and those without one are left out.
      histogram.Count(context, input, bins, out);
      // For floats, by `math::EqualBins`. If the edges are equal, it takes those of the elements,
      // and reports one that is not finite as a value that overflows.
      histogram.CountBetween(context, input, edge, edge, bins, core::Operand{out, dtype});
      // Whether those bins may have this dtype. They always may be int64.
      { histogram.CountsInto(dtype) } -> std::same_as<bool>;
      // Writes a number for each `code.digits` elements.
      histogram.Encode(context, input, code, out);
    };

// Sums float32 weights by `count` int32 or int64 elements, into a float32 vector `out` of 1 to
// `base::kMaxWeightedBins`. Elements without a bin are left out. The result depends on neither the
// threads nor the card.
template <class W>
concept WeightedHistogramEngine = requires(
    const W histogram, DataType dtype, std::int64_t count, core::Workspace& workspace,
    const core::Context& context, const void* input, const void* weights, const Tensor out) {
  W(dtype, count, workspace);
  histogram.Run(context, input, weights, out);
};

// Finds the runs of `count` elements. If `positions` is not null, element i stands for the one at
// `positions[i]`, in `firsts` and in `inverse`. Head flags have no values.
template <class R>
concept RunEncoderEngine =
    requires(const R encoder, base::RunInput kind, DataType dtype, std::int64_t count,
             core::Workspace& workspace, const core::Context& context, const void* input,
             const std::int64_t* positions, const base::GroupSink sink) {
      R(kind, dtype, count, workspace);
      encoder.Run(context, input, positions, sink);
    };

// Finds the groups of equal elements, in ascending `math::Order`. No NaN equals another.
template <class D>
concept DistinctEngine =
    requires(const D distinct, DataType dtype, std::int64_t count, core::Workspace& workspace,
             const core::Context& context, const void* input, const base::GroupSink sink) {
      D(dtype, count, workspace);
      distinct.Run(context, input, sink);
    };

// Sorts `count` slices of `width` elements, stably and lexicographically. It writes their indices,
// and a head flag for each sorted slice that differs from the one before or has a NaN.
template <class S>
concept SliceSorterEngine =
    requires(const S sorter, DataType dtype, std::int64_t count, std::int64_t width,
             core::Workspace& workspace, const core::Context& context, const void* input,
             std::int64_t* indices, std::uint8_t* heads) {
      S(dtype, count, width, workspace);
      sorter.Run(context, input, indices, heads);
    };

template <class E>
concept SetsEngines =
    HistogramEngine<typename E::Histogram> &&
    WeightedHistogramEngine<typename E::WeightedHistogram> &&
    RunEncoderEngine<typename E::RunEncoder> && DistinctEngine<typename E::Distinct> &&
    SliceSorterEngine<typename E::SliceSorter>;

}  // namespace infini::ops::inline triops_abi::lowering
