#pragma once

// Each operator is one call of `Sampler`.

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/sample.h"
#include "base/top_k_top_p_sampling_from_logits.h"
#include "core/runtime/fail.h"
#include "infini/ops/registry.h"
#include "ops/sampling/arguments.h"
#include "ops/sampling/engine.h"

namespace infini::ops::inline triops_abi::lowering {

// A `Sampler`, unless there are no rows.
template <class Engines>
class SamplingStep {
 public:
  SamplingStep(core::Workspace& workspace, base::SamplingProblem::Result result,
               const Tensor& logits, const SamplingFilters& filters, const Tensor& out,
               std::int64_t top_count = 0) {
    if (out.numel() == 0) return;
    sampler_.emplace(base::SamplingProblemOf(result, logits, filters, out, top_count), workspace);
  }

  void Run(const core::Context& context, const base::SamplingData& data) const {
    if (sampler_) sampler_->Run(context, data);
  }

 private:
  std::optional<typename Engines::Sampler> sampler_;
};

template <class Engines>
class Sample final : public core::WithWorkspace<ops::Sample> {
 public:
  Sample(const Tensor& logits, const PerRow<std::int64_t>& seed,
         const PerRow<std::int64_t>& position, const SamplingFilters& filters, const Tensor& tokens)
      : WithWorkspace(logits, seed, position, filters, tokens),
        step_(workspace_, base::SamplingProblem::Result::kTokens, logits, filters, tokens) {}

  void operator()(const Tensor& logits, const PerRow<std::int64_t>& seed,
                  const PerRow<std::int64_t>& position, const SamplingFilters& filters,
                  const Tensor& tokens) const override {
    step_.Run({kName, tokens.device(), handle()},
              base::SamplingDataOf(kName, logits, seed, position, filters, tokens));
  }

 private:
  SamplingStep<Engines> step_;
};

template <class Engines>
class SampleWithLogprobs final : public core::WithWorkspace<ops::SampleWithLogprobs> {
 public:
  SampleWithLogprobs(const Tensor& logits, std::int64_t n, const PerRow<std::int64_t>& seed,
                     const PerRow<std::int64_t>& position, const SamplingFilters& filters,
                     const Tensor& tokens, const Tensor& logprobs, const Tensor& top_tokens,
                     const Tensor& top_logprobs)
      : WithWorkspace(logits, n, seed, position, filters, tokens, logprobs, top_tokens,
                      top_logprobs),
        step_(workspace_, base::SamplingProblem::Result::kTokensAndLogprobs, logits, filters,
              tokens, n) {}

  void operator()(const Tensor& logits, std::int64_t /*n*/, const PerRow<std::int64_t>& seed,
                  const PerRow<std::int64_t>& position, const SamplingFilters& filters,
                  const Tensor& tokens, const Tensor& logprobs, const Tensor& top_tokens,
                  const Tensor& top_logprobs) const override {
    base::SamplingData data = base::SamplingDataOf(kName, logits, seed, position, filters, tokens);
    data.logprobs = base::RowsOf(logprobs);
    data.top_tokens = base::RowsOf(top_tokens);
    data.top_logprobs = base::RowsOf(top_logprobs);
    step_.Run({kName, tokens.device(), handle()}, data);
  }

 private:
  SamplingStep<Engines> step_;
};

template <class Engines>
class SamplingProbs final : public core::WithWorkspace<ops::SamplingProbs> {
 public:
  SamplingProbs(const Tensor& logits, const SamplingFilters& filters, const Tensor& out)
      : WithWorkspace(logits, filters, out),
        step_(workspace_, base::SamplingProblem::Result::kProbs, logits, filters, out) {}

  void operator()(const Tensor& logits, const SamplingFilters& filters,
                  const Tensor& out) const override {
    step_.Run({kName, out.device(), handle()},
              base::SamplingDataOf(kName, logits, 0, 0, filters, out));
  }

 private:
  SamplingStep<Engines> step_;
};

template <class Engines>
class TopKTopPSamplingFromLogits final
    : public core::WithWorkspace<ops::TopKTopPSamplingFromLogits> {
 public:
  TopKTopPSamplingFromLogits(const Tensor& logits, const PerRow<std::int64_t>& top_k,
                             const PerRow<double>& top_p, const std::optional<Tensor>& indices,
                             std::string_view order, bool check_nan,
                             std::optional<std::int64_t> seed, std::optional<std::int64_t> offset,
                             const Tensor& out)
      : WithWorkspace(logits, top_k, top_p, indices, order, check_nan, seed, offset, out),
        step_(workspace_, base::SamplingProblem::Result::kTokens, logits, {}, out) {}

  void operator()(const Tensor& logits, const PerRow<std::int64_t>& top_k,
                  const PerRow<double>& top_p, const std::optional<Tensor>& indices,
                  std::string_view order, bool /*check_nan*/, std::optional<std::int64_t> seed,
                  std::optional<std::int64_t> offset, const Tensor& out) const override {
    if (!seed) core::Fail(kName, "seed is absent; expected one, as Triops keeps no random state");
    base::SamplingData data = base::SamplingDataOf(kName, logits, *seed, offset.value_or(0),
                                                   {.top_k = top_k, .top_p = top_p}, out);
    if (indices) data.indices = base::RowsOf(*indices);
    data.numbers.is_joint = order == "joint";
    data.has_stream_per_row = true;
    step_.Run({kName, out.device(), handle()}, data);
  }

 private:
  SamplingStep<Engines> step_;
};

template <class Engines>
void AddSampling(Registry& registry, Device::Type type) {
  registry.Add<ops::Sample, Sample<Engines>>(type);
  registry.Add<ops::SampleWithLogprobs, SampleWithLogprobs<Engines>>(type);
  registry.Add<ops::SamplingProbs, SamplingProbs<Engines>>(type);
  registry.Add<ops::TopKTopPSamplingFromLogits, TopKTopPSamplingFromLogits<Engines>>(type);
}

}  // namespace infini::ops::inline triops_abi::lowering
