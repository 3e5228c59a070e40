// `quantile` and `nanquantile`. Each quantile selects one rank of a row (row_selector.h), and the
// next rank if it lies between the two. In rows that are sorted already, it only looks them up.

#include <cstdint>
#include <limits>
#include <memory>

#include "cpu/primitives/walk.h"
#include "cpu/runtime/parallel.h"
#include "cpu/select/algorithms.h"
#include "cpu/select/row_selector.h"
#include "cpu/select/tuning.h"
#include "cpu/sort/row_method.h"
#include "math/convert.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

using base::QuantileSpec;
using base::SortProblem;

template <class T, class Key>
class SelectedQuantiles final : public RowMethod {
 public:
  SelectedQuantiles(const SortProblem& problem, const QuantileSpec& spec,
                    core::Workspace& workspace)
      : RowMethod(
            problem, {.kind = RowQuery::Kind::kKth, .count = spec.count}, workspace,
            {select_tuning::kSelectGrain, RowSelector<Key>::ScratchBytes(problem.rows.length)}),
        spec_(spec) {}

 private:
  using Word = math::WordOf<T>;

  void ProcessRow(const Team& team, const RowView& row, const RowOutput& output,
                  const Scratch& scratch) const override {
    const auto& fractions = *static_cast<const base::Fractions*>(output.indices);
    const math::QuantileRule& rule = spec_.rule;
    RowSelector<Key> selector(
        team, row, rule.ignores_nans ? base::NanPolicy::kIgnore : base::NanPolicy::kPropagate,
        scratch.team);
    const auto element_at = [&](std::int64_t rank) {
      constexpr math::Order<Word> kOrder(math::kDataTypeOf<T>, false);
      return math::FromBits<T>(kOrder.Bits(static_cast<Word>(selector.KeyAt(rank))));
    };
    for (std::int64_t i = 0; i < spec_.count; ++i) {
      const double q = fractions.At<T>(i);
      selector.AimAt(q);
      T result = std::numeric_limits<T>::quiet_NaN();
      if (!rule.GivesNan(selector.numbers(), row.length)) {
        const math::QuantilePlace place = rule.PlaceOf(q, selector.numbers());
        const T low = element_at(place.rank);
        result = place.Between(low, place.weight > 0 ? element_at(place.rank + 1) : low);
      }
      if (team.IsLeader()) static_cast<T*>(output.values)[i * output.value_step] = result;
    }
  }

  QuantileSpec spec_;
};

template <class T>
class SortedQuantiles final : public SortMethod {
 public:
  SortedQuantiles(const SortProblem& problem, const QuantileSpec& spec)
      : rows_(problem.rows), spec_(spec) {}

  void Run(const core::Context& /*context*/, const SortProblem::Data& data) const override {
    ParallelFor(rows_.count(), spec_.count * kCacheLine, [&](std::int64_t begin, std::int64_t end) {
      ForEachRun(rows_.starts, begin, end, [&](const cpu::Run& run) { LookUp(data, run); });
    });
  }

 private:
  void LookUp(const SortProblem::Data& data, const cpu::Run& run) const {
    constexpr std::size_t kInput = SortProblem::kInput;
    constexpr std::size_t kValues = SortProblem::kValues;
    const auto& fractions = *static_cast<const base::Fractions*>(data.indices);
    const core::Offsets& across = rows_.starts.inner().strides;
    for (std::int64_t r = 0; r < run.length; ++r) {
      const T* const row = static_cast<const T*>(data.input) + run.at[kInput] + r * across[kInput];
      T* const out = static_cast<T*>(data.values) + run.at[kValues] + r * across[kValues];
      for (std::int64_t i = 0; i < spec_.count; ++i) {
        out[i * rows_.steps[kValues]] =
            spec_.rule.OfSorted(fractions.At<T>(i), row, rows_.steps[kInput], rows_.length);
      }
    }
  }

  base::RowLayout rows_;
  QuantileSpec spec_;
};

template <class T>
std::shared_ptr<SortMethod> Plan(const SortProblem& problem, const QuantileSpec& spec,
                                 core::Workspace& workspace) {
  if (spec.is_sorted) return std::make_shared<SortedQuantiles<T>>(problem, spec);
  // A key must also hold an index.
  if (core::Fits32Bits(problem.rows.length))
    return std::make_shared<SelectedQuantiles<T, math::WordOf<T>>>(problem, spec, workspace);
  return std::make_shared<SelectedQuantiles<T, std::uint64_t>>(problem, spec, workspace);
}

}  // namespace

std::shared_ptr<SortMethod> PlanQuantiles(const SortProblem& problem, const QuantileSpec& spec,
                                          core::Workspace& workspace) {
  return problem.dtype == DataType::kFloat32 ? Plan<float>(problem, spec, workspace)
                                             : Plan<double>(problem, spec, workspace);
}

}  // namespace infini::ops::inline triops_abi::cpu
