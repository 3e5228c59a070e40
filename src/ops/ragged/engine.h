#pragma once

// What a backend provides for the ragged family. For bad data, the CPU throws before it writes to
// an output. A GPU records a fault, and writes nothing outside the outputs.

#include <concepts>
#include <cstdint>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "ops/ragged/problems.h"

namespace infini::ops::inline triops_abi::lowering {

// Runs a `SegmentLayout`, which may be empty, and checks its segments and indices. On a GPU, a bad
// index reads NaN. The order of a sum depends on the layout and the segments alone.
template <class T>
concept SegmentReducerEngine =
    std::constructible_from<T, const base::SegmentLayout&, core::Workspace&> &&
    requires(const T engine, const core::Context& context, const base::SegmentLayout::Data& data) {
      engine.Run(context, data);
    };

// `Check` checks segments of one batch, and writes where they end to `total`, unless that is null.
// `CheckAndWait` returns that end instead. `Run` checks nothing.
template <class T>
concept RepeaterEngine =
    std::default_initializable<T> &&
    requires(const T engine, const core::Context& context, const base::Segments& segments,
             std::int64_t* total, const base::RepeatProblem& problem) {
      engine.Check(context, segments, total);
      { engine.CheckAndWait(context, segments) } -> std::same_as<std::int64_t>;
      engine.Run(context, problem);
    };

// The steps of a `BagInversion` before and after the sort. `WriteKeys` checks the indices.
template <class T>
concept BagInverterEngine =
    std::default_initializable<T> &&
    requires(const T engine, const core::Context& context, const base::BagInversion& inversion) {
      engine.WriteKeys(context, inversion);
      engine.WriteLists(context, inversion);
    };

template <class Engines>
concept RaggedEngines =
    SegmentReducerEngine<typename Engines::SegmentReducer> &&
    RepeaterEngine<typename Engines::Repeater> && BagInverterEngine<typename Engines::BagInverter>;

}  // namespace infini::ops::inline triops_abi::lowering
