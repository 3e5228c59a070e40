#pragma once

// The reductions that also need pointwise math.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/dist.h"
#include "base/equal.h"
#include "base/min_max.h"
#include "base/renorm.h"
#include "core/tensor/shape.h"
#include "ops/elementwise/pointwise_map.h"
#include "ops/reduce/reduction_step.h"

namespace infini::ops::inline triops_abi::lowering {

// A temporary for an elementwise result of `input` and `other`, in the memory order of the larger.
inline Temporary BroadcastTemporary(const Tensor& input, const Tensor& other, const Tensor& out,
                                    core::Workspace& workspace) {
  const Tensor::Shape shape = core::BroadcastShapes(input.shape(), other.shape()).value();
  const Tensor& larger = other.numel() > input.numel() ? other : input;
  const Tensor model{nullptr, shape, out.dtype(), out.device(),
                     core::BroadcastStrides(larger, shape.size())};
  return {base::DenseLike(model, out.dtype()), workspace};
}

// The dimensions of `tensor`, but for `kept`.
inline Dims AllDims(const Tensor& tensor, std::optional<std::int64_t> kept = std::nullopt) {
  Dims dims;
  for (std::int64_t d = 0; d < static_cast<std::int64_t>(tensor.ndim()); ++d) {
    if (d != kept) dims.push_back(d);
  }
  return dims;
}

template <class Engines, class Key, Statistic kStatistic, class Functor>
class MinMax final : public core::WithWorkspace<Key> {
 public:
  MinMax(const Tensor& input, const Tensor& other, const Tensor& out)
      : MinMax::WithWorkspace(input, other, out) {
    map_.emplace(*this->operands_);
  }
  MinMax(const Tensor& input, std::int64_t dim, bool keepdim, const Tensor& values,
         const Tensor& indices)
      : MinMax::WithWorkspace(input, dim, keepdim, values, indices) {
    step_.emplace(math::ReduceSpec{kStatistic}, input, this->dim_, &values, &indices,
                  this->workspace_);
  }
  MinMax(const Tensor& input, const Tensor& out) : MinMax::WithWorkspace(input, out) {
    step_.emplace(math::ReduceSpec{kStatistic}, input, this->dim_, &out, nullptr, this->workspace_);
  }

  void operator()(const Tensor& input, const Tensor& other, const Tensor& out) const override {
    map_->Run(Key::handle(), base::kFunction<Functor>, {input, other}, out);
  }
  void operator()(const Tensor& input, std::int64_t /*dim*/, bool /*keepdim*/, const Tensor& values,
                  const Tensor& indices) const override {
    step_->Run({Key::kName, values.device(), Key::handle()}, input.data(), values, indices);
  }
  void operator()(const Tensor& input, const Tensor& out) const override {
    step_->Run({Key::kName, out.device(), Key::handle()}, input.data(), out);
  }

 private:
  std::optional<PointwiseMap<Engines>> map_;
  std::optional<ReductionStep<Engines>> step_;
};

template <class Engines>
class Renorm final : public core::WithWorkspace<ops::Renorm> {
 public:
  using WithWorkspace::WithWorkspace;

  void operator()(const Tensor& input, double /*p*/, std::int64_t /*dim*/, double /*maxnorm*/,
                  const Tensor& out) const override {
    if (out.numel() == 0) return;
    const core::Context context(kName, out.device(), handle());
    const Tensor factors = factors_.In(context);
    norm_.Run(context, input.data(), norms_.In(context));
    factor_.Run(context, norms_.In(context).data(), factors);
    scale_.Run(handle(), base::kFunction<math::fn::Shrink>, {input, factors}, out);
  }

 private:
  // A temporary with one element for each slice along `dim_`.
  Temporary PerSlice(DataType dtype) {
    Tensor::Shape shape(input_.ndim(), 1);
    shape[static_cast<std::size_t>(dim_)] = input_.size(dim_);
    return {{nullptr, shape, dtype, input_.device()}, workspace_};
  }

  // The norms and the factors stay in float32 for the half types, so that they are not rounded.
  DataType real_ = math::fn::ComputeType(input_.dtype());
  Temporary norms_ = PerSlice(std::isinf(p_) ? input_.dtype() : real_);
  Temporary factors_ = PerSlice(real_);
  ReductionStep<Engines> norm_{{.kind = Statistic::kNorm, .parameter = p_, .keeps_overflow = true},
                               input_,
                               AllDims(input_, dim_),
                               &norms_.view(),
                               nullptr,
                               workspace_};
  ReductionStep<Engines> factor_{{Statistic::kRenormFactor, maxnorm_},
                                 norms_.view(),
                                 {},
                                 &factors_.view(),
                                 nullptr,
                                 workspace_};
  PointwiseMap<Engines> scale_{
      {{kName, detail::Dtypes::kAll, {arg::kInput, arg::kOther}}, {input_, factors_.view()}, out_}};
};

template <class Engines>
class Dist final : public core::WithWorkspace<ops::Dist> {
 public:
  using WithWorkspace::WithWorkspace;

  void operator()(const Tensor& input, const Tensor& other, double /*p*/,
                  const Tensor& out) const override {
    const core::Context context(kName, out.device(), handle());
    const Tensor differences = differences_.In(context);
    subtract_.Run(handle(), base::kFunction<math::fn::Sub>, {input, other}, differences, 1);
    norm_.Run(context, differences.data(), out);
  }

 private:
  Temporary differences_ = BroadcastTemporary(input_, other_, out_, workspace_);
  PointwiseMap<Engines> subtract_{{kRule, {input_, other_}, differences_.view()}};
  ReductionStep<Engines> norm_{{Statistic::kNorm, p_},
                               differences_.view(),
                               AllDims(differences_.view()),
                               &out_,
                               nullptr,
                               workspace_};
};

template <class Engines>
class Equal final : public core::WithWorkspace<ops::Equal> {
 public:
  Equal(const Tensor& input, const Tensor& other, const Tensor& out)
      : WithWorkspace(input, other, out) {
    if (input.shape() != other.shape()) return;
    matches_ = BroadcastTemporary(input, other, out, workspace_);
    const core::Layout layout = core::Layout::Elementwise(matches_->view(), {&input, &other});
    compare_.emplace(layout);
    all_.emplace(math::ReduceSpec{Statistic::kAll}, matches_->view(), AllDims(input), &out, nullptr,
                 workspace_);
    if (Engines::kIsHost && layout.count() > kMinProbedElements) {
      probe_length_ = std::min(layout.inner().size, kProbeLength);
      probe_.emplace(core::Layout({core::Axis{probe_length_, layout.inner().strides}}));
    }
  }

  void operator()(const Tensor& input, const Tensor& other, const Tensor& out) const override {
    const core::Context context(kName, out.device(), handle());
    const auto write_false = [&] {
      write_false_.Copy(context, out, core::Operand::Immediate(0, out.dtype()));
    };
    if (!matches_) return write_false();
    const Tensor matches = matches_->In(context);
    const base::Formula formula =
        base::FormulateComparison(base::kFunction<math::fn::Equal>, input, other, matches);
    if (probe_) {
      probe_->Apply(context, formula);
      const auto* const first = static_cast<const char*>(matches.data());
      if (std::count(first, first + probe_length_, 0) > 0) return write_false();
    }
    compare_->Apply(context, formula);
    all_->Run(context, matches.data(), out);
  }

 private:
  // Tensors that differ usually do so near their start. On the host, a large comparison therefore
  // probes this many elements first, and may return early. On an EPYC, 4 Mi floats then take 4 us
  // instead of 1.5 ms.
  static constexpr std::int64_t kProbeLength = 1024;
  static constexpr std::int64_t kMinProbedElements = 16 * kProbeLength;

  typename Engines::Map write_false_{core::Layout::Elementwise(out_, {})};
  std::optional<Temporary> matches_;
  std::optional<typename Engines::Map> compare_, probe_;
  std::int64_t probe_length_ = 0;
  std::optional<ReductionStep<Engines>> all_;
};

}  // namespace infini::ops::inline triops_abi::lowering
