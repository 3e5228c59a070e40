#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>

#include "base/all_any.h"
#include "base/count_nonzero.h"
#include "base/dist.h"
#include "base/equal.h"
#include "base/extremes.h"
#include "base/min_max.h"
#include "base/norm.h"
#include "base/renorm.h"
#include "base/sum.h"
#include "base/trace.h"
#include "base/variance.h"
#include "core/tensor/shape.h"
#include "infini/ops/registry.h"
#include "ops/create/diagonal_layout.h"
#include "ops/elementwise/pointwise_map.h"
#include "ops/reduce/aminmax.h"
#include "ops/reduce/reduction_step.h"

namespace infini::ops::inline triops_abi::lowering {

// A reduction with one output. `Attributes` are the types of its parameters between input and out.
template <class Engines, class Key, Statistic kStatistic, class... Attributes>
class Reduce final : public core::WithWorkspace<Key> {
 public:
  using Reduce::WithWorkspace::WithWorkspace;

  void operator()(const Tensor& input, Attributes... /*planned*/,
                  const Tensor& out) const override {
    const core::Operand none;
    const core::Operand result = out;
    reduction_.Run({Key::kName, out.device(), Key::handle()}, input.data(),
                   kGivesIndices ? none : result, kGivesIndices ? result : none);
  }

 private:
  static constexpr bool kGivesIndices = std::is_same_v<Key, Argmin> || std::is_same_v<Key, Argmax>;

  double Parameter() const {
    if constexpr (kStatistic == Statistic::kNorm) return this->p_;
    if constexpr (kStatistic == Statistic::kVar || kStatistic == Statistic::kStd)
      return this->correction_;
    return 0;
  }

  ReductionStep<Engines> reduction_{{kStatistic, Parameter()},
                                    this->input_,
                                    this->dim_,
                                    kGivesIndices ? nullptr : &this->out_,
                                    kGivesIndices ? &this->out_ : nullptr,
                                    this->workspace_};
};

template <class Engines>
class Trace final : public core::WithWorkspace<ops::Trace> {
 public:
  using WithWorkspace::WithWorkspace;

  void operator()(const Tensor& input, const Tensor& out) const override {
    sum_.Run({kName, out.device(), handle()}, input.data(), out);
  }

 private:
  ReductionStep<Engines> sum_{{Statistic::kSum}, base::DiagonalOf(input_, 0), 0, &out_, nullptr,
                              workspace_};
};

// A temporary for an elementwise result of `input` and `other`, in the memory order of the larger.
inline Temporary BroadcastTemporary(const Tensor& input, const Tensor& other, const Tensor& out,
                                    core::Workspace& workspace) {
  const Tensor::Shape shape = core::BroadcastShapes(input.shape(), other.shape()).value();
  const Tensor& larger = other.numel() > input.numel() ? other : input;
  const Tensor model{nullptr, shape, out.dtype(), out.device(),
                     core::BroadcastStrides(larger, shape.size())};
  return {base::DenseLike(model, out.dtype()), workspace};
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

template <class Engines>
void AddReduce(Registry& registry, Device::Type type) {
  using enum math::ReduceSpec::Kind;
  using List = const Dims&;
  using Axis = std::optional<std::int64_t>;
  using Real = std::optional<double>;
  using linalg::VectorNorm;
  registry.Add<CountNonzero, Reduce<Engines, CountNonzero, kNonzeros, List>>(type);
  registry.Add<Sum, Reduce<Engines, Sum, kSum, List, bool>>(type);
  registry.Add<Prod, Reduce<Engines, Prod, kProduct, List, bool>>(type);
  registry.Add<Mean, Reduce<Engines, Mean, kMean, List, bool>>(type);
  registry.Add<Var, Reduce<Engines, Var, kVar, List, Real, bool>>(type);
  registry.Add<Std, Reduce<Engines, Std, kStd, List, Real, bool>>(type);
  registry.Add<Amin, Reduce<Engines, Amin, kMin, List, bool>>(type);
  registry.Add<Amax, Reduce<Engines, Amax, kMax, List, bool>>(type);
  registry.Add<Argmin, Reduce<Engines, Argmin, kMin, Axis, bool>>(type);
  registry.Add<Argmax, Reduce<Engines, Argmax, kMax, Axis, bool>>(type);
  registry.Add<All, Reduce<Engines, All, kAll, List, bool>>(type);
  registry.Add<Any, Reduce<Engines, Any, kAny, List, bool>>(type);
  registry.Add<Norm, Reduce<Engines, Norm, kNorm, Real, List, bool>>(type);
  registry.Add<VectorNorm, Reduce<Engines, VectorNorm, kNorm, double, List, bool>>(type);
  registry.Add<ops::Aminmax, Aminmax<Engines>>(type);
  registry.Add<ops::Trace, Trace<Engines>>(type);
  registry.Add<Min, MinMax<Engines, Min, Statistic::kMin, math::fn::Minimum>>(type);
  registry.Add<Max, MinMax<Engines, Max, Statistic::kMax, math::fn::Maximum>>(type);
  registry.Add<ops::Renorm, Renorm<Engines>>(type);
  registry.Add<ops::Dist, Dist<Engines>>(type);
  registry.Add<ops::Equal, Equal<Engines>>(type);
}

}  // namespace infini::ops::inline triops_abi::lowering
