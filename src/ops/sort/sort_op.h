#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "core/tensor/map_of.h"
#include "core/tensor/operand.h"
#include "ops/sort/sort_problem.h"

namespace infini::ops::inline triops_abi::lowering {

inline base::SortProblem SortProblemOf(const Tensor& input, std::int64_t dim, const Tensor* values,
                                       const Tensor* indices, bool descending = false) {
  return {base::RowLayout::Of(input, dim, {values, indices}), input.dtype(),
          indices != nullptr ? indices->dtype() : DataType::kInt64, descending};
}

// Rows of one element are their own result, at index 0.
template <class Map>
class SingleElementRows {
 public:
  explicit SingleElementRows(const base::SortProblem& problem)
      : dtype_(problem.dtype),
        index_type_(problem.index_type),
        copy_(core::MapOf(problem.rows.starts,
                          {base::SortProblem::kValues, base::SortProblem::kInput})),
        zero_(core::MapOf(problem.rows.starts, {base::SortProblem::kIndices})) {}

  void Run(const core::Context& context, const base::SortProblem::Data& data) const {
    if (data.values != nullptr)
      copy_.Copy(context, {data.values, dtype_}, {const_cast<void*>(data.input), dtype_});
    if (data.indices != nullptr)
      zero_.Copy(context, {data.indices, index_type_}, core::Operand::Immediate(0, index_type_));
  }

 private:
  DataType dtype_, index_type_;
  Map copy_, zero_;
};

// The base of the operators that run one engine over a `SortProblem`. It makes the engine only if
// there are rows, and they have more than one element.
template <class Key, class Engine, class Map>
class SortOp : public core::WithWorkspace<Key> {
 public:
  using SortOp::WithWorkspace::WithWorkspace;

 protected:
  template <class... Attributes>
  void MakeEngine(const base::SortProblem& problem, Attributes... attributes) {
    if (problem.rows.count() == 0) return;
    if (problem.rows.length == 1)
      single_elements_ = std::make_unique<SingleElementRows<Map>>(problem);
    if (problem.rows.length > 1) engine_.emplace(problem, this->workspace_, attributes...);
  }

  core::Context ContextOf(const Tensor& input) const {
    return {Key::kName, input.device(), Key::handle()};
  }

  void Run(const core::Context& context, const base::SortProblem::Data& data) const {
    if (single_elements_) single_elements_->Run(context, data);
    if (engine_) engine_->Run(context, data);
  }

 private:
  std::unique_ptr<SingleElementRows<Map>> single_elements_;
  std::optional<Engine> engine_;
};

}  // namespace infini::ops::inline triops_abi::lowering
