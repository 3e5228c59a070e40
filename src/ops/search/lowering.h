#pragma once

// The engines of this family take contiguous arrays of one dtype. A tensor with other strides or
// another dtype passes through the workspace.

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/isin.h"
#include "base/searchsorted.h"
#include "core/tensor/shape.h"
#include "infini/ops/registry.h"
#include "ops/contiguous.h"
#include "ops/elementwise/formulate.h"
#include "ops/elementwise/functions.h"
#include "ops/index/lowering.h"
#include "ops/reduce/reduction_step.h"
#include "ops/row_major.h"
#include "ops/search/engine.h"
#include "ops/search/promotion.h"
#include "ops/temporary.h"

namespace infini::ops::inline triops_abi::lowering {

// What `Searchsorted` and `Bucketize` share.
template <class Engines>
class SortedSearch {
  using Map = typename Engines::Map;

 public:
  SortedSearch(const char* op, const Tensor& sequence, const Term& input, const Tensor& out,
               core::Workspace& workspace)
      : dtype_(input.tensor() != nullptr ? base::ComparedType(op, sequence, *input.tensor())
                                         : sequence.dtype()) {
    if (out.numel() == 0) return;
    sequence_.emplace(sequence, dtype_, workspace);
    if (input.tensor() != nullptr) input_.emplace(*input.tensor(), dtype_, workspace);
    out_.emplace(out, workspace);
    const auto count = static_cast<std::int64_t>(out.numel());
    const auto queries = sequence.ndim() == 1 ? count : static_cast<std::int64_t>(out.size(-1));
    const auto length = static_cast<std::int64_t>(sequence.size(-1));
    searcher_.emplace(base::SearchProblem{count / queries, length, queries, dtype_, out.dtype()},
                      workspace);
  }

  void Run(const core::Context& context, const Tensor& sequence, const Term& input, bool right,
           const Tensor& out) const {
    if (!searcher_) return;
    const base::NumberQuery query =
        input_ ? base::NumberQuery{{input_->Of(context, input.tensor()->data()), dtype_}, right}
               : base::QueryOf(*input.number(), right, dtype_);
    searcher_->Run(context, {sequence_->Of(context, sequence.data()), query.value,
                             out_->For(context, out), query.right});
    out_->Finish(context, out);
  }

 private:
  DataType dtype_;
  std::optional<Contiguous<Map>> sequence_, input_;
  std::optional<RowMajorResult<Map>> out_;
  std::optional<typename Engines::Searcher> searcher_;
};

// With a sorter, the rows are first gathered in its order, which checks all its indices.
template <class Engines>
class Searchsorted final : public core::WithWorkspace<ops::Searchsorted> {
 public:
  Searchsorted(const Tensor& sequence, const Term& input, const std::optional<Tensor>& sorter,
               bool out_int32, bool right, std::optional<std::string_view> side, const Tensor& out)
      : WithWorkspace(sequence, input, sorter, out_int32, right, side, out),
        search_(kName, sorter ? core::RowMajorLike(sequence) : sequence, input, out, workspace_) {
    if (!sorter || sequence.numel() == 0) return;
    sorted_.emplace(core::RowMajorLike(sequence), workspace_);
    const auto last = static_cast<std::int64_t>(sequence.ndim()) - 1;
    gather_.emplace(base::IndexedLayout::Gather(sequence, *sorter, last, sorted_->view()));
  }

  void operator()(const Tensor& sequence, const Term& input, const std::optional<Tensor>& sorter,
                  bool /*out_int32*/, bool /*right*/, std::optional<std::string_view> /*side*/,
                  const Tensor& out) const override {
    const core::Context context(kName, out.device(), handle());
    if (!gather_) return search_.Run(context, sequence, input, right_, out);
    const Tensor sorted = sorted_->In(context);
    ReadIndexed<Engines>(*gather_, context, sequence, *sorter, sorted);
    search_.Run(context, sorted, input, right_, out);
  }

 private:
  SortedSearch<Engines> search_;
  std::optional<Temporary> sorted_;
  std::optional<typename Engines::Indexed> gather_;
};

template <class Engines>
class Bucketize final : public core::WithWorkspace<ops::Bucketize> {
 public:
  Bucketize(const Term& input, const Tensor& boundaries, bool out_int32, bool right,
            const Tensor& out)
      : WithWorkspace(input, boundaries, out_int32, right, out),
        search_(kName, boundaries, input, out, workspace_) {}

  void operator()(const Term& input, const Tensor& boundaries, bool /*out_int32*/, bool right,
                  const Tensor& out) const override {
    search_.Run({kName, out.device(), handle()}, boundaries, input, right, out);
  }

 private:
  SortedSearch<Engines> search_;
};

// A number or a 0-dim tensor needs no set. As the test element it makes `Isin` an `Eq`, and as the
// element an `Eq` and an `Any`. With `invert`, those are `Ne` and `All`.
template <class Engines>
class Isin final : public core::WithWorkspace<ops::Isin> {
  using Map = typename Engines::Map;

 public:
  Isin(const Term& elements, const Term& tests, bool invert, const Tensor& out)
      : WithWorkspace(elements, tests, invert, out) {
    if (out.numel() == 0) return;
    if (IsSingle(tests)) {
      compare_.emplace(core::Layout::Elementwise(out, {elements.tensor(), tests.tensor()}));
    } else if (tests.tensor()->numel() == 0) {
      fill_.emplace(core::Layout::Elementwise(out, {}));
    } else if (IsSingle(elements)) {
      const Tensor& matches =
          matches_.emplace(base::DenseLike(*tests.tensor(), DataType::kBool), workspace_).view();
      compare_.emplace(core::Layout::Elementwise(matches, {elements.tensor(), tests.tensor()}));
      reduce_.emplace(math::ReduceSpec{invert ? Statistic::kAll : Statistic::kAny}, matches,
                      AllDims(matches), &out, nullptr, workspace_);
    } else {
      const DataType dtype = base::ComparedType(kName, *elements.tensor(), *tests.tensor());
      elements_.emplace(*elements.tensor(), dtype, workspace_);
      tests_.emplace(*tests.tensor(), dtype, workspace_);
      out_.emplace(out, workspace_);
      membership_.emplace(
          base::MembershipProblem{static_cast<std::int64_t>(out.numel()),
                                  static_cast<std::int64_t>(tests.tensor()->numel()), dtype},
          workspace_);
    }
  }

  void operator()(const Term& elements, const Term& tests, bool invert,
                  const Tensor& out) const override {
    const core::Context context(kName, out.device(), handle());
    if (membership_) {
      membership_->Run(context, {elements_->Of(context, elements.tensor()->data()),
                                 tests_->Of(context, tests.tensor()->data()),
                                 static_cast<std::uint8_t*>(out_->For(context, out)), invert});
      out_->Finish(context, out);
    } else if (compare_) {
      const Tensor matches = matches_ ? matches_->In(context) : out;
      const base::Function function =
          invert ? base::kFunction<math::fn::NotEqual> : base::kFunction<math::fn::Equal>;
      compare_->Apply(context, base::FormulateComparison(function, elements, tests, matches));
      if (reduce_) reduce_->Run(context, matches.data(), out);
    } else if (fill_) {
      fill_->Copy(context, out, core::Operand::Immediate(invert ? 1 : 0, out.dtype()));
    }
  }

 private:
  static bool IsSingle(const Term& term) {
    return term.tensor() == nullptr || term.tensor()->ndim() == 0;
  }

  std::optional<Map> compare_, fill_;
  std::optional<Temporary> matches_;
  std::optional<ReductionStep<Engines>> reduce_;
  std::optional<Contiguous<Map>> elements_, tests_;
  std::optional<RowMajorResult<Map>> out_;
  std::optional<typename Engines::Membership> membership_;
};

template <class Engines>
void AddSearch(Registry& registry, Device::Type type) {
  registry.Add<ops::Searchsorted, Searchsorted<Engines>>(type);
  registry.Add<ops::Bucketize, Bucketize<Engines>>(type);
  registry.Add<ops::Isin, Isin<Engines>>(type);
}

}  // namespace infini::ops::inline triops_abi::lowering
