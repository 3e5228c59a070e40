#pragma once

// The two engines that this backend has so far. The SDK's ops/<family>/engine.h states what each
// must do.

#include <cstdint>
#include <utility>

#include "ops/missing_engines.h"

namespace acme {

using namespace infini::ops;

// It gives the comparisons, pointwise math, `Fill`, `Where` and more. Most other lowerings use it
// too.
class Map {
 public:
  explicit Map(core::Layout layout) : layout_(std::move(layout)) {}

  void Apply(const core::Context& context, const base::Formula& formula) const;
  void Copy(const core::Context& context, core::Operand out, core::Operand x,
            lowering::WriteEnable enable = {}) const;
  void Select(const core::Context& context, core::Operand out, core::Operand condition,
              core::Operand x, core::Operand y, lowering::WriteEnable enable = {}) const;

 private:
  core::Layout layout_;
};

// It gives `Sort` and `Argsort`.
class Sorter {
 public:
  Sorter(const base::SortProblem& problem, core::Workspace& workspace);

  void Run(const core::Context& context, const base::SortProblem::Data& data) const;

 private:
  base::SortProblem problem_;
  core::Workspace::Part<std::uint64_t> elements_;  // The bits of one row.
  core::Workspace::Part<std::int64_t> order_;
};

struct Engines : lowering::MissingEngines {
  using Map = acme::Map;
  using Sorter = acme::Sorter;
};

}  // namespace acme
