#pragma once

// The engines of this family take contiguous arrays, so a tensor with other strides, or with a
// dtype that they lack, passes through the workspace.

#include <cstdint>
#include <optional>

#include "base/multinomial.h"
#include "base/random.h"
#include "infini/ops/registry.h"
#include "math/categorical.h"
#include "ops/contiguous.h"
#include "ops/random/engine.h"
#include "ops/reduce/reduction_step.h"
#include "ops/row_major.h"
#include "ops/scan/scan_layout.h"
#include "ops/sort/sort_op.h"
#include "ops/temporary.h"

namespace infini::ops::inline triops_abi::lowering {

inline base::RandomSource SourceOf(const RandomState& state) {
  if (state.tensor == nullptr) return {{state.seed, state.offset}, nullptr, 0};
  return {{}, static_cast<const std::uint64_t*>(state.tensor->data()), state.tensor->stride(0)};
}

// Fills `out` in row-major order, with values that are made as `dtype`.
template <class Engines>
class RandomFill {
 public:
  RandomFill(const Tensor& out, DataType dtype, core::Workspace& workspace)
      : dtype_(dtype), out_(out, dtype, workspace) {}

  DataType dtype() const { return dtype_; }

  void Run(const core::Context& context, const RandomState& state,
           const math::Distribution& distribution, const Tensor& out) const {
    if (out.numel() == 0) return;
    generator_.Fill(context, SourceOf(state), distribution, static_cast<std::int64_t>(out.numel()),
                    out_.For(context, out));
    out_.Finish(context, out);
  }

 private:
  DataType dtype_;
  RowMajorResult<typename Engines::Map> out_;
  typename Engines::Generator generator_;
};

// `Rand` and `Randn`.
template <class Engines, class Key, math::Distribution::Kind kKind>
class RandomFloats final : public core::WithWorkspace<Key> {
 public:
  using RandomFloats::WithWorkspace::WithWorkspace;

  void operator()(const Dims& /*size*/, const RandomState& state,
                  const Tensor& out) const override {
    fill_.Run({Key::kName, out.device(), Key::handle()}, state, {kKind, out.dtype()}, out);
  }

 private:
  RandomFill<Engines> fill_{this->out_, this->out_.dtype(), this->workspace_};
};

template <class Engines>
class Randint final : public core::WithWorkspace<ops::Randint> {
 public:
  using WithWorkspace::WithWorkspace;

  void operator()(std::int64_t low, std::int64_t high, const Dims& /*size*/,
                  const RandomState& state, const Tensor& out) const override {
    const auto first = static_cast<std::uint64_t>(low);
    fill_.Run({kName, out.device(), handle()}, state,
              {math::Distribution::Kind::kIntegers, fill_.dtype(), first,
               static_cast<std::uint64_t>(high) - first},
              out);
  }

 private:
  // Floats are converted from integers that hold their whole range.
  DataType IntegerType() const {
    if (!IsFloatingPoint(out_.dtype())) return out_.dtype();
    return out_.dtype() == DataType::kFloat64 ? DataType::kInt64 : DataType::kInt32;
  }

  RandomFill<Engines> fill_{out_, IntegerType(), workspace_};
};

// Sorts the indices by random keys of 32 bits, and then shuffles the few whose keys are equal.
template <class Engines>
class Randperm final
    : public SortOp<ops::Randperm, typename Engines::Sorter, typename Engines::Map> {
 public:
  Randperm(std::int64_t n, const RandomState& state, const Tensor& out)
      : Randperm::SortOp(n, state, out),
        keys_({nullptr, out.shape(), DataType::kUInt32, out.device()}, this->workspace_),
        indices_(out, DataType::kInt64, this->workspace_) {
    const Tensor indices(nullptr, out.shape(), DataType::kInt64, out.device());
    this->MakeEngine(SortProblemOf(keys_.view(), 0, &keys_.view(), &indices));
  }

  void operator()(std::int64_t n, const RandomState& state, const Tensor& out) const override {
    if (n == 0) return;
    constexpr math::Distribution kAnyKey{math::Distribution::Kind::kIntegers, DataType::kUInt32, 0,
                                         std::uint64_t{1} << 32};
    const core::Context context = this->ContextOf(out);
    auto* const keys = static_cast<std::uint32_t*>(keys_.In(context).data());
    auto* const indices = static_cast<std::int64_t*>(indices_.For(context, out));
    generator_.Fill(context, SourceOf(state), kAnyKey, n, keys);
    this->Run(context, {keys, keys, indices});
    generator_.ShuffleTies(context, SourceOf(state), n, keys, indices);
    indices_.Finish(context, out);
  }

 private:
  Temporary keys_;
  RowMajorResult<typename Engines::Map> indices_;
  typename Engines::Generator generator_;
};

// A row-major matrix in the workspace, with a row for each row of weights.
inline Temporary RowsOf(const Tensor& weights, std::int64_t columns, DataType dtype,
                        core::Workspace& workspace) {
  const Tensor::Shape shape{weights.size(0), static_cast<Tensor::Size>(columns)};
  return {{nullptr, shape, dtype, weights.device()}, workspace};
}

// Draws with replacement, by inverting each row's running sum.
template <class Engines>
class InverseTransform {
 public:
  InverseTransform(const base::DrawProblem& problem, const Tensor& weights,
                   core::Workspace& workspace)
      : categorical_(problem),
        largest_(RowsOf(weights, 1, problem.dtype, workspace)),
        sums_(RowsOf(weights, math::FixedPointRow<float>::GroupsOf(problem.length),
                     DataType::kUInt64, workspace)),
        max_({Statistic::kMax}, weights, 1, &largest_.view(), nullptr, workspace) {
    if (sums_.view().size(1) > 1)
      scanner_.emplace(Multinomial::kName, base::ScanKind::kSum, sums_.view(), 1, sums_.view(),
                       workspace);
  }

  void Run(const core::Context& context, const base::RandomSource& source, void* weights,
           std::int64_t* out) const {
    const Tensor largest = largest_.In(context);
    const Tensor sums = sums_.In(context);
    auto* const words = static_cast<std::uint64_t*>(sums.data());
    max_.Run(context, weights, largest);
    categorical_.SumGroups(context, weights, largest.data(), words);
    if (scanner_) scanner_->Run(context, sums, sums);
    categorical_.Draw(context, source, weights, largest.data(), words, out);
  }

 private:
  typename Engines::Categorical categorical_;
  Temporary largest_, sums_;
  ReductionStep<Engines> max_;
  std::optional<typename Engines::Scanner> scanner_;
};

// Draws without replacement, as the largest of each row's `math::RaceKey`.
template <class Engines>
class ExponentialRace {
 public:
  ExponentialRace(const base::DrawProblem& problem, const Tensor& weights,
                  core::Workspace& workspace)
      : categorical_(problem),
        keys_(RowsOf(weights, problem.length, math::WordType(problem.dtype), workspace)),
        best_(RowsOf(weights, problem.samples, math::WordType(problem.dtype), workspace)),
        indices_(RowsOf(weights, problem.samples, DataType::kInt64, workspace)),
        topk_(SortProblemOf(keys_.view(), 1, &best_.view(), &indices_.view(), /*descending=*/true),
              workspace, problem.samples) {}

  void Run(const core::Context& context, const base::RandomSource& source, void* weights,
           std::int64_t* out) const {
    void* const keys = keys_.In(context).data();
    void* const best = best_.In(context).data();
    auto* const indices = static_cast<std::int64_t*>(indices_.In(context).data());
    categorical_.WriteKeys(context, source, weights, keys);
    topk_.Run(context, {keys, best, indices});
    categorical_.TakeWinners(context, best, indices, out);
  }

 private:
  typename Engines::Categorical categorical_;
  Temporary keys_, best_, indices_;
  typename Engines::TopK topk_;
};

// One draw is the same with and without replacement, and inverting the sum is the quicker way.
template <class Engines>
class DrawByWeight final : public core::WithWorkspace<Multinomial> {
 public:
  DrawByWeight(const Tensor& input, std::int64_t num_samples, bool replacement,
               const RandomState& state, const Tensor& out)
      : WithWorkspace(input, num_samples, replacement, state, out),
        weights_(input, WeightType(), workspace_),
        drawn_(out, workspace_) {
    if (out.numel() == 0) return;
    const Tensor::Size length = input.size(-1);
    const Tensor weights(nullptr, {input.numel() / length, length}, WeightType(), input.device());
    const base::DrawProblem problem{static_cast<std::int64_t>(weights.size(0)),
                                    static_cast<std::int64_t>(length), num_samples, WeightType()};
    if (replacement || num_samples == 1) {
      inverse_.emplace(problem, weights, workspace_);
    } else {
      race_.emplace(problem, weights, workspace_);
    }
  }

  void operator()(const Tensor& input, std::int64_t /*num_samples*/, bool /*replacement*/,
                  const RandomState& state, const Tensor& out) const override {
    if (out.numel() == 0) return;
    const core::Context context(kName, out.device(), handle());
    void* const weights = weights_.Of(context, input.data());
    auto* const drawn = static_cast<std::int64_t*>(drawn_.For(context, out));
    if (inverse_) inverse_->Run(context, SourceOf(state), weights, drawn);
    if (race_) race_->Run(context, SourceOf(state), weights, drawn);
    drawn_.Finish(context, out);
  }

 private:
  DataType WeightType() const {
    return input_.dtype() == DataType::kFloat64 ? DataType::kFloat64 : DataType::kFloat32;
  }

  Contiguous<typename Engines::Map> weights_;
  RowMajorResult<typename Engines::Map> drawn_;
  std::optional<InverseTransform<Engines>> inverse_;
  std::optional<ExponentialRace<Engines>> race_;
};

template <class Engines>
void AddRandom(Registry& registry, Device::Type type) {
  using Kind = math::Distribution::Kind;
  registry.Add<Rand, RandomFloats<Engines, Rand, Kind::kUniform>>(type);
  registry.Add<Randn, RandomFloats<Engines, Randn, Kind::kNormal>>(type);
  registry.Add<ops::Randint, Randint<Engines>>(type);
  registry.Add<ops::Randperm, Randperm<Engines>>(type);
  registry.Add<Multinomial, DrawByWeight<Engines>>(type);
}

}  // namespace infini::ops::inline triops_abi::lowering
