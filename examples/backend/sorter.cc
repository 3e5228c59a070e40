// The sort engine. It copies one row at a time to the workspace, and sorts the row's indices there.

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>

#include "engines.h"
#include "math/types.h"

namespace acme {

// A constructor sees only layouts, and reserves the scratch memory that `Run` needs.
Sorter::Sorter(const base::SortProblem& problem, core::Workspace& workspace)
    : problem_(problem),
      elements_(workspace.Reserve<std::uint64_t>(problem.rows.length)),
      order_(workspace.Reserve<std::int64_t>(problem.rows.length)) {}

void Sorter::Run(const core::Context& context, const base::SortProblem::Data& data) const {
  using base::SortProblem;
  const base::RowLayout& rows = problem_.rows;
  std::int64_t* const order = order_.In(context);
  math::VisitWord(ElementSize(problem_.dtype), [&]<class Word>(Word) {
    Word* const elements = reinterpret_cast<Word*>(elements_.In(context));
    // `Order` maps the bits of any dtype to a key. Ties go by index, which makes the sort stable.
    const math::Order<Word> keys = problem_.order<Word>();
    const auto rank = [&](std::int64_t i) { return std::pair(keys.Key(elements[i]), i); };

    for (std::int64_t row = 0; row < rows.count(); ++row) {
      const core::Offsets start = rows.starts.OffsetsAt(row);
      const auto at = [&](std::size_t operand, std::int64_t i) {
        return start[operand] + i * rows.steps[operand];
      };
      for (std::int64_t i = 0; i < rows.length; ++i)
        elements[i] = static_cast<const Word*>(data.input)[at(SortProblem::kInput, i)];
      std::iota(order, order + rows.length, 0);
      std::ranges::sort(order, order + rows.length, {}, rank);
      for (std::int64_t i = 0; i < rows.length; ++i) {
        if (data.values != nullptr)
          static_cast<Word*>(data.values)[at(SortProblem::kValues, i)] = elements[order[i]];
        if (problem_.index_type == DataType::kInt64) {
          static_cast<std::int64_t*>(data.indices)[at(SortProblem::kIndices, i)] = order[i];
        } else {
          static_cast<std::int32_t*>(data.indices)[at(SortProblem::kIndices, i)] =
              static_cast<std::int32_t>(order[i]);
        }
      }
    }
  });
}

}  // namespace acme
