#pragma once

// The reductions of one tensor, and the registration of the whole family.

#include <cstdint>
#include <optional>
#include <type_traits>

#include "base/all_any.h"
#include "base/count_nonzero.h"
#include "base/extremes.h"
#include "base/norm.h"
#include "base/sum.h"
#include "base/trace.h"
#include "base/variance.h"
#include "infini/ops/registry.h"
#include "ops/create/diagonal_layout.h"
#include "ops/reduce/map_reduce_lowering.h"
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
  registry.Add<ops::Trace, Trace<Engines>>(type);
  registry.Add<Min, MinMax<Engines, Min, Statistic::kMin, math::fn::Minimum>>(type);
  registry.Add<Max, MinMax<Engines, Max, Statistic::kMax, math::fn::Maximum>>(type);
  registry.Add<ops::Renorm, Renorm<Engines>>(type);
  registry.Add<ops::Dist, Dist<Engines>>(type);
  registry.Add<ops::Equal, Equal<Engines>>(type);
}

}  // namespace infini::ops::inline triops_abi::lowering
