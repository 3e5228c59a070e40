#pragma once

// What a backend provides for the search family. All arrays are contiguous, and both sides of a
// comparison have `dtype`.

#include <concepts>
#include <cstdint>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "core/tensor/operand.h"
#include "infini/ops/data_type.h"

namespace infini::ops::inline triops_abi::base {

// Each of `rows` sorted sequences has its own `queries` values to place. There is at least one.
struct SearchProblem {
  struct Data {
    const void* sequences;
    core::Operand values;  // It may be an immediate if there is only one.
    void* out;
    bool right;
  };

  std::int64_t count() const { return rows * queries; }

  std::int64_t rows;
  std::int64_t length;  // Of a sequence. It may be 0.
  std::int64_t queries;
  DataType dtype;
  DataType index_type;  // int64, or int32 where that holds `length`.
};

// There is at least one element, and one test element.
struct MembershipProblem {
  struct Data {
    const void* elements;
    const void* tests;
    std::uint8_t* out;
    bool invert;
  };

  std::int64_t elements;
  std::int64_t tests;
  DataType dtype;
};

}  // namespace infini::ops::inline triops_abi::base

namespace infini::ops::inline triops_abi::lowering {

template <class Engine, class Problem>
concept EngineOfProblem =
    std::constructible_from<Engine, const Problem&, core::Workspace&> &&
    requires(const Engine engine, const core::Context& context,
             const typename Problem::Data& data) { engine.Run(context, data); };

// `Searcher` writes how many elements of its sequence are less than each value, or with `right` not
// greater, as `math::Order` says. If a sequence is out of order, it writes any number from 0 to
// `length`, but the same one on every run.
//
// `Membership` writes 1 for each element that equals a test element and 0 for the others, or with
// `invert` the opposite. No NaN equals another.
template <class Engines>
concept SearchEngines = EngineOfProblem<typename Engines::Searcher, base::SearchProblem> &&
                        EngineOfProblem<typename Engines::Membership, base::MembershipProblem>;

}  // namespace infini::ops::inline triops_abi::lowering
