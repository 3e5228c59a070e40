#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

#include "base/quantile.h"
#include "core/runtime/fault.h"
#include "core/tensor/numbers.h"
#include "ops/contiguous.h"
#include "ops/reduce/reduced_layout.h"
#include "ops/select/engine.h"
#include "ops/sort/sort_op.h"
#include "ops/temporary.h"

namespace infini::ops::inline triops_abi::lowering {

// Selects each quantile. For short rows or many quantiles, it sorts into the workspace instead.
template <class Engines, class Key>
class Quantile final : public core::WithWorkspace<Key> {
 public:
  Quantile(const Tensor& input, const Tensor& q, std::optional<std::int64_t> dim, bool keepdim,
           std::string_view interpolation, const Tensor& out)
      : Quantile::WithWorkspace(input, q, dim, keepdim, interpolation, out) {
    if (out.numel() == 0) return;
    Tensor rows = this->dim_ ? this->input_ : AsOneRow(this->input_);
    const std::int64_t along = this->dim_.value_or(0);
    const auto length = static_cast<std::int64_t>(core::AtLeastVector(rows).size(along));
    const auto count = static_cast<std::int64_t>(q.numel());
    if (length > 1 && Engines::Quantiles::PrefersSorted(length, count))
      rows = PlanSort(rows, along);

    const Tensor first = !this->dim_     ? Tensor(nullptr, {}, out.dtype(), out.device())
                         : q.ndim() == 0 ? out
                                         : out.Select(0, 0);
    base::SortProblem problem = SortProblemOf(rows, along, &first, nullptr);
    problem.rows.steps[base::SortProblem::kValues] = count > 1 ? out.stride(0) : 0;
    const math::QuantileRule rule{
        this->interpolation_, std::is_same_v<Key, Nanquantile>,
        input.dtype() == DataType::kFloat32 && length <= math::QuantileRule::kMaxFloatLength};
    quantiles_.emplace(problem, this->workspace_,
                       base::QuantileSpec{rule, count, length == 1 || sorter_.has_value()});
  }

  void operator()(const Tensor& input, const Tensor& q, std::optional<std::int64_t> /*dim*/,
                  bool /*keepdim*/, std::string_view /*interpolation*/,
                  const Tensor& out) const override {
    if (!quantiles_) return;
    base::Fractions fractions = FractionsOf(q);
    const core::Context context(Key::kName, out.device(), Key::handle());
    const void* rows = flat_ ? flat_->Of(context, input.data()) : input.data();
    if (sorter_) {
      void* const sorted = sorted_->In(context).data();
      sorter_->Run(context, {rows, sorted, order_->In(context).data()});
      rows = sorted;
    }
    quantiles_->Run(context, {rows, out.data(), &fractions});
  }

 private:
  // The order of the elements does not matter, so evenly spaced ones need no copy.
  Tensor AsOneRow(const Tensor& input) {
    const core::Layout layout = core::Layout::AnyOrder(input.shape(), {input.strides()});
    if (layout.rank() > 1) flat_.emplace(input, this->workspace_);
    return {nullptr,
            {input.numel()},
            input.dtype(),
            input.device(),
            {flat_ ? 1 : layout.inner().strides[0]}};
  }

  // Returns the layout of the sorted rows.
  Tensor PlanSort(const Tensor& rows, std::int64_t along) {
    const bool is_short = core::Fits32Bits(static_cast<std::int64_t>(rows.size(along)));
    sorted_.emplace(base::DenseLike(rows, rows.dtype()), this->workspace_);
    order_.emplace(base::DenseLike(rows, is_short ? DataType::kInt32 : DataType::kInt64),
                   this->workspace_);
    sorter_.emplace(SortProblemOf(rows, along, &sorted_->view(), &order_->view()),
                    this->workspace_);
    return sorted_->view();
  }

  // Also checks each `q` that the host can read.
  static base::Fractions FractionsOf(const Tensor& q) {
    const base::Fractions fractions =
        core::IsHostScalar(q) ? base::Fractions{nullptr, 0, core::ToDouble(core::ReadHostScalar(q))}
                              : base::Fractions{q.data(), q.ndim() > 0 ? q.stride(0) : 0, 0};
    if (!Engines::kIsHost && fractions.data != nullptr) return fractions;
    for (std::int64_t i = 0; i < static_cast<std::int64_t>(q.numel()); ++i) {
      const double each =
          q.dtype() == DataType::kFloat32 ? fractions.At<float>(i) : fractions.At<double>(i);
      if (!math::IsFraction(each))
        core::Throw({core::Fault::Kind::kNotAFraction, Key::kName, each, 0});
    }
    return fractions;
  }

  std::optional<Contiguous<typename Engines::Map>> flat_;
  std::optional<Temporary> sorted_, order_;
  std::optional<typename Engines::Sorter> sorter_;
  std::optional<typename Engines::Quantiles> quantiles_;
};

}  // namespace infini::ops::inline triops_abi::lowering
