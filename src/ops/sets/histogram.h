#pragma once

// `Bincount` and `Histc`. The histogram engine counts. Float32 weights in few bins have an engine
// of their own, and the scatter engine adds the rest.

#include <algorithm>
#include <cstdint>
#include <list>
#include <optional>

#include "base/bincount.h"
#include "base/histc.h"
#include "base/scatter.h"
#include "core/runtime/fault.h"
#include "ops/check.h"
#include "ops/contiguous.h"
#include "ops/mask/lowering.h"
#include "ops/row_major.h"
#include "ops/scatter/scatter_layout.h"
#include "ops/sets/engine.h"
#include "ops/temporary.h"

namespace infini::ops::inline triops_abi::lowering {

// Sums weights by their index. A scatter is planned for a number of bins, which with an allocator
// is known only at the call. So there are plans for a series of sizes, and the smallest that
// suffices adds into a table in the workspace. Beyond the last, the bins far outnumber the weights,
// and a plan for the most bins that there can be adds into `out`: in place, it touches only the
// bins that are named.
template <class Engines>
class WeightSums {
 public:
  // Plans for just `bins`, or without them for any number.
  WeightSums(const Tensor& index, DataType dtype, std::optional<std::int64_t> bins,
             bool is_deterministic, core::Workspace& workspace)
      : index_(index), dtype_(dtype), is_deterministic_(is_deterministic) {
    if (bins) {
      plans_.emplace_back(*this, *bins, workspace);
    } else {
      workspace.Share(
          [&] {
            AddPlans(dtype == DataType::kFloat32 ? 2 * base::kMaxWeightedBins : kSmallestTable,
                     workspace);
          },
          [&] {
            sparse_.emplace(LayoutFor(Bins(ops::Bincount::kMaxBins)), is_deterministic, workspace);
          });
    }
  }

  // Returns the sums of at least `bins` bins, or null if no table has that many.
  void* SumInTable(const core::Context& context, const void* index, const void* weights,
                   std::int64_t bins) const {
    for (const TablePlan& plan : plans_) {
      const Tensor table = plan.table.In(context);
      if (static_cast<std::int64_t>(table.numel()) < bins) continue;
      void* const input = plan.scatterer.TakesNullInput() ? nullptr : table.data();
      if (input != nullptr) plan.clear.Copy(context, table, core::Operand::Immediate(0, dtype_));
      plan.scatterer.Run(context, {table.data(), input, index, weights});
      return table.data();
    }
    return nullptr;
  }

  void SumInPlace(const core::Context& context, const void* index, const void* weights,
                  const Tensor& out) const {
    typename Engines::Map(core::Layout::Elementwise(out, {}))
        .Copy(context, out, core::Operand::Immediate(0, dtype_));
    sparse_->Run(context, {out.data(), out.data(), index, weights});
  }

 private:
  static constexpr std::int64_t kSmallestTable = 32;

  struct TablePlan {
    TablePlan(const WeightSums& sums, std::int64_t bins, core::Workspace& workspace)
        : table(sums.Bins(bins), workspace),
          clear(core::Layout::Elementwise(table.view(), {})),
          scatterer(sums.LayoutFor(table.view()), sums.is_deterministic_, workspace) {}

    Temporary table;
    typename Engines::Map clear;
    typename Engines::Scatterer scatterer;
  };

  void AddPlans(std::int64_t bins, core::Workspace& workspace) {
    workspace.Share([&] { plans_.emplace_back(*this, bins, workspace); },
                    [&] {
                      if (bins < static_cast<std::int64_t>(index_.numel()))
                        AddPlans(2 * bins, workspace);
                    });
  }

  Tensor Bins(std::int64_t bins) const {
    return {nullptr, {static_cast<Tensor::Size>(bins)}, dtype_, index_.device()};
  }

  base::ScatterLayout LayoutFor(const Tensor& table) const {
    const Tensor weights(nullptr, index_.shape(), dtype_, index_.device());
    return base::ScatterLayout::Slices({.input = table,
                                        .index = index_,
                                        .source = weights,
                                        .out = table,
                                        .dim = 0,
                                        .merge = Merge::kAdd,
                                        .include_self = true});
  }

  Tensor index_;
  DataType dtype_;
  bool is_deterministic_;
  std::list<TablePlan> plans_;
  std::optional<typename Engines::Scatterer> sparse_;
};

template <class Engines>
class Bincount final : public core::WithWorkspace<ops::Bincount> {
  using Map = typename Engines::Map;

 public:
  Bincount(const Tensor& input, const std::optional<Tensor>& weights, std::int64_t minlength,
           const Tensor& out, const Sizing& sizing)
      : WithWorkspace(input, weights, minlength, out, sizing) {
    const bool allocates = sizing.allocate != nullptr;
    if (!weights || input.numel() == 0) {
      counts_.emplace(out, workspace_);
      return;
    }
    dense_weights_.emplace(*weights, out.dtype(), workspace_);
    Tensor index(nullptr, input.shape(), input.dtype(), input.device());
    const bool may_be_few = out.dtype() == DataType::kFloat32 &&
                            static_cast<std::int64_t>(out.numel()) <= base::kMaxWeightedBins;
    const bool is_index = input.dtype() == DataType::kInt64 || input.dtype() == DataType::kInt32;
    if (!is_index || (!allocates && !may_be_few)) {
      index = {nullptr, input.shape(), DataType::kInt64, input.device()};
      index_.emplace(index, workspace_);
    }
    workspace_.Share(
        [&] {
          if (may_be_few)
            few_sums_.emplace(index.dtype(), static_cast<std::int64_t>(input.numel()), workspace_);
        },
        [&] {
          if (may_be_few && !allocates) return;
          // Elements that `out` has no bin for go to one more.
          const auto bins = static_cast<std::int64_t>(out.numel()) + 1;
          sums_.emplace(index, out.dtype(), allocates ? std::nullopt : std::optional(bins),
                        config().deterministic(), workspace_);
          if (!allocates) copy_out_.emplace(CopyFromDense(out));
        });
  }

  void operator()(const Tensor& input, const std::optional<Tensor>& weights,
                  std::int64_t /*minlength*/, const Tensor& bound,
                  const Sizing& sizing) const override {
    const core::Context context(kName, input.device(), handle());
    const void* elements = elements_.Of(context, input.data());
    const bool allocates = sizing.allocate != nullptr;
    if (!allocates)
      histogram_.CheckBins(context, elements, minlength_, CountCheckOf(sizing, 1, bound.numel()));
    const Tensor out =
        allocates ? sizing.Allocate(kName, bound, BinsFor(context, elements)) : bound;
    const auto bins = static_cast<std::int64_t>(out.numel());
    if (bins == 0) return;

    if (counts_) {
      histogram_.Count(context, elements, bins,
                       static_cast<std::int64_t*>(counts_->For(context, out)));
      return counts_->Finish(context, out);
    }
    if (index_) {
      auto* const index = static_cast<std::int64_t*>(index_->In(context).data());
      histogram_.Encode(context, elements,
                        {.lowest = zero_key_, .limit = static_cast<std::uint64_t>(bins)}, index);
      elements = index;
    }
    const void* const terms = dense_weights_->Of(context, weights->data());
    if (few_sums_ && bins <= base::kMaxWeightedBins)
      return few_sums_->Run(context, elements, terms, out);
    void* const table = sums_->SumInTable(context, elements, terms, bins);
    if (table == nullptr) return sums_->SumInPlace(context, elements, terms, out);
    if (copy_out_) return copy_out_->Copy(context, out, {table, out.dtype()});
    Map(CopyFromDense(out)).Copy(context, out, {table, out.dtype()});
  }

 private:
  static core::Layout CopyFromDense(const Tensor& out) {
    const Tensor dense(nullptr, out.shape(), out.dtype(), out.device());
    return core::Layout::Elementwise(out, {&dense});
  }

  // Waits for the device.
  std::int64_t BinsFor(const core::Context& context, const void* elements) const {
    const math::KeyBounds bounds = histogram_.Bounds(context, elements);
    const std::int64_t bins = bounds.BinsFromZero(zero_key_, minlength_);
    if (bounds.lowest < zero_key_) {
      core::Throw({core::Fault::Kind::kNegativeElement, kName,
                   static_cast<std::int64_t>(bounds.lowest - zero_key_), 0});
    }
    if (bins > kMaxBins) {
      base::Check(kName).Fail(
          "input has the element {}; expected less than {}, the most bins that "
          "a result may have",
          bounds.highest - zero_key_, kMaxBins);
    }
    return bins;
  }

  std::uint64_t zero_key_ = math::KeyOfZero(input_.dtype());
  Contiguous<Map> elements_{input_, workspace_};
  typename Engines::Histogram histogram_{input_.dtype(), static_cast<std::int64_t>(input_.numel()),
                                         workspace_};
  std::optional<RowMajorResult<Map>> counts_;  // Without weights.
  std::optional<Temporary> index_;
  std::optional<Contiguous<Map>> dense_weights_;
  std::optional<typename Engines::WeightedHistogram> few_sums_;
  std::optional<WeightSums<Engines>> sums_;
  std::optional<Map> copy_out_;
};

template <class Engines>
class Histc final : public core::WithWorkspace<ops::Histc> {
 public:
  Histc(const Tensor& input, std::int64_t bins, double min, double max, const Tensor& out)
      : WithWorkspace(input, bins, min, max, out) {
    if (out.IsContiguous() && histogram_.CountsInto(out.dtype())) return;
    counts_.emplace(Tensor(nullptr, out.shape(), DataType::kInt64, out.device()), workspace_);
    convert_.emplace(core::Layout::Elementwise(out, {&counts_->view()}));
  }

  void operator()(const Tensor& input, std::int64_t /*bins*/, double /*min*/, double /*max*/,
                  const Tensor& out) const override {
    const core::Context context(kName, input.device(), handle());
    const Tensor counts = counts_ ? counts_->In(context) : out;
    histogram_.CountBetween(context, elements_.Of(context, input.data()), min_, max_, bins_,
                            counts);
    if (convert_) convert_->Copy(context, out, counts);
  }

 private:
  DataType dtype_ = IsFloatingPoint(input_.dtype()) ? input_.dtype() : DataType::kFloat64;
  Contiguous<typename Engines::Map> elements_{input_, dtype_, workspace_};
  typename Engines::Histogram histogram_{dtype_, static_cast<std::int64_t>(input_.numel()),
                                         workspace_};
  std::optional<Temporary> counts_;
  std::optional<typename Engines::Map> convert_;
};

}  // namespace infini::ops::inline triops_abi::lowering
