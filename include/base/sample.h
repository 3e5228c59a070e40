#pragma once

// Sampling of tokens from `logits`, which is [rows, vocabulary] in float32 or a half type:
//
//   Sample::Call(logits, seeds, position, {.temperature = temperatures, .top_k = 50}, tokens);
//
// A token depends only on its row's logits, filters, seed and position: not on the batch, the
// threads or the backend. A row with a NaN, or with no token left, gives -1. Tokens at +inf share
// all the mass. A parameter out of its range is an error, or bad data if it is on a GPU.

#include <array>
#include <cstdint>
#include <optional>

#include "base/per_row.h"
#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

// The filters, in the order in which they apply. Lists of tokens are int32 or int64, and are padded
// with -1. Real numbers are rounded to float32.
struct SamplingFilters {
  // int32 [rows, ceil(vocabulary / 32)]. Token t stays if bit t % 32 of word t / 32 is set.
  std::optional<Tensor> allowed{};
  // Both [rows, m]: tokens, and what is added to their logits. A bias of -inf bans a token.
  std::optional<Tensor> bias_tokens{};
  std::optional<Tensor> bias{};
  // [rows, length], of which the first `prompt_length` are the prompt.
  std::optional<Tensor> history{};
  PerRow<std::int64_t> prompt_length = 0;
  // Divides the positive logit of a token in `history`, and multiplies any other.
  PerRow<double> repetition_penalty = 1;
  // These are subtracted for each time that a token follows the prompt, and once if it does.
  PerRow<double> frequency_penalty = 0;
  PerRow<double> presence_penalty = 0;
  // Divides the logits. 0 takes the first largest.
  PerRow<double> temperature = 1;
  // Drops what is below this share of the largest probability.
  PerRow<double> min_p = 0;
  // Keeps exactly k tokens, and of ties the lowest. 0 keeps all.
  PerRow<std::int64_t> top_k = 0;
  // Keeps the shortest start of that order that has this share of the mass that is left.
  PerRow<double> top_p = 1;
};

namespace detail::sampling {

inline constexpr char kLogits[] = "logits";
inline constexpr char kSeed[] = "seed";
inline constexpr char kPosition[] = "position";
inline constexpr char kAllowed[] = "allowed";
inline constexpr char kBiasTokens[] = "bias_tokens";
inline constexpr char kBias[] = "bias";
inline constexpr char kHistory[] = "history";
inline constexpr char kPromptLength[] = "prompt_length";
inline constexpr char kRepetitionPenalty[] = "repetition_penalty";
inline constexpr char kFrequencyPenalty[] = "frequency_penalty";
inline constexpr char kPresencePenalty[] = "presence_penalty";
inline constexpr char kTemperature[] = "temperature";
inline constexpr char kMinP[] = "min_p";
inline constexpr char kTopK[] = "top_k";
inline constexpr char kTopP[] = "top_p";
inline constexpr char kTokens[] = "tokens";
inline constexpr char kLogprobs[] = "logprobs";
inline constexpr char kTopTokens[] = "top_tokens";
inline constexpr char kTopLogprobs[] = "top_logprobs";

template <class P, auto kValue = nullptr>
using Option = Keyword<FrontEndDefault<P, kValue>>;
using Logits = In<kLogits>;
using Seed = Keyword<InPerRow<kSeed, std::int64_t>>;
using Position = Option<InPerRow<kPosition, std::int64_t>, 0>;

// The schema of an operator that has filters between its `Leading` inputs and its `Results`. Plans
// and front ends see a parameter for each filter. C++ callers and backends see `SamplingFilters`.
template <class Leading, class Results>
struct FilteredSchema;

template <class... Leading, class... Results>
struct FilteredSchema<schema::List<Leading...>, schema::List<Results...>> {
  using Flat = Shorthand<
      Leading..., Option<InOrNone<kAllowed>>, Option<InOrNone<kBiasTokens>>,
      Option<InOrNone<kBias>>, Option<InOrNone<kHistory>>,
      Option<InPerRow<kPromptLength, std::int64_t>, 0>,
      Option<InPerRow<kRepetitionPenalty, double>, 1>,
      Option<InPerRow<kFrequencyPenalty, double>, 0>, Option<InPerRow<kPresencePenalty, double>, 0>,
      Option<InPerRow<kTemperature, double>, 1>, Option<InPerRow<kMinP, double>, 0>,
      Option<InPerRow<kTopK, std::int64_t>, 0>, Option<InPerRow<kTopP, double>, 1>, Results...>;
  using Forms = FormList<Flat>;

  static void Forward(const auto& next, const typename Leading::Type&... leading,
                      const std::optional<Tensor>& allowed,
                      const std::optional<Tensor>& bias_tokens, const std::optional<Tensor>& bias,
                      const std::optional<Tensor>& history,
                      const PerRow<std::int64_t>& prompt_length, const PerRow<double>& repetition,
                      const PerRow<double>& frequency, const PerRow<double>& presence,
                      const PerRow<double>& temperature, const PerRow<double>& min_p,
                      const PerRow<std::int64_t>& top_k, const PerRow<double>& top_p,
                      const typename Results::Type&... results) {
    next(leading...,
         SamplingFilters{allowed, bias_tokens, bias, history, prompt_length, repetition, frequency,
                         presence, temperature, min_p, top_k, top_p},
         results...);
  }

  // The reverse of `Forward`.
  static auto Spread(const auto& next, const typename Leading::Type&... leading,
                     const SamplingFilters& f, const typename Results::Type&... results) {
    return next(leading..., f.allowed, f.bias_tokens, f.bias, f.history, f.prompt_length,
                f.repetition_penalty, f.frequency_penalty, f.presence_penalty, f.temperature,
                f.min_p, f.top_k, f.top_p, results...);
  }
  struct Filters {
    using Type = SamplingFilters;
  };
  using Bundled = Overload<Bundle<Flat>, schema::List<Leading..., Filters>, schema::List<>,
                           schema::List<Results...>>;
};

}  // namespace detail::sampling

class Sample;

template <>
struct Schema<Sample> : detail::sampling::FilteredSchema<
                            schema::List<detail::sampling::Logits, detail::sampling::Seed,
                                         detail::sampling::Position>,
                            schema::List<Out<detail::sampling::kTokens>>> {
  static constexpr const char* kName = "sample";
  static constexpr const char* kDoc =
      "A token from each row of logits, after the filters. It depends only on the row, its "
      "parameters, `seed` and `position`.";
};

// `tokens` is int64 [rows]. Any 64 bits make a seed or a position. Rows that share both use the
// same random number, so give each request a seed of its own.
class Sample : public Operator<Sample> {
 public:
  Sample(const Tensor& logits, const PerRow<std::int64_t>& seed,
         const PerRow<std::int64_t>& position, const SamplingFilters& filters,
         const Tensor& tokens);

  static TensorSpec InferOutput(const Tensor& logits);
  static TensorSpec InferOutput(const Tensor& logits, const auto&... /*unread*/) {
    return InferOutput(logits);
  }

  virtual void operator()(const Tensor& logits, const PerRow<std::int64_t>& seed,
                          const PerRow<std::int64_t>& position, const SamplingFilters& filters,
                          const Tensor& tokens) const = 0;
};

class SampleWithLogprobs;

template <>
struct Schema<SampleWithLogprobs>
    : detail::sampling::FilteredSchema<
          schema::List<detail::sampling::Logits, Integer<arg::kN>, detail::sampling::Seed,
                       detail::sampling::Position>,
          schema::List<Out<detail::sampling::kTokens>, Out<detail::sampling::kLogprobs>,
                       Out<detail::sampling::kTopTokens>, Out<detail::sampling::kTopLogprobs>>> {
  static constexpr const char* kName = "sample_with_logprobs";
  static constexpr const char* kDoc =
      "The tokens of `sample` with their logprobs, and the `n` most probable tokens with theirs, "
      "all by the raw logits.";
};

// `logprobs` is float32 [rows], and NaN where the token is -1. `top_tokens` is int64 [rows, n] and
// `top_logprobs` float32, best first and of ties the lowest. They are -1 and NaN in a row that has
// a NaN, or only -inf. `n` is at most the vocabulary, and at most 1024.
class SampleWithLogprobs : public Operator<SampleWithLogprobs> {
 public:
  SampleWithLogprobs(const Tensor& logits, std::int64_t n, const PerRow<std::int64_t>& seed,
                     const PerRow<std::int64_t>& position, const SamplingFilters& filters,
                     const Tensor& tokens, const Tensor& logprobs, const Tensor& top_tokens,
                     const Tensor& top_logprobs);

  static std::array<TensorSpec, 4> InferOutput(const Tensor& logits, std::int64_t n);
  static std::array<TensorSpec, 4> InferOutput(const Tensor& logits, std::int64_t n,
                                               const auto&... /*unread*/) {
    return InferOutput(logits, n);
  }

  virtual void operator()(const Tensor& logits, std::int64_t n, const PerRow<std::int64_t>& seed,
                          const PerRow<std::int64_t>& position, const SamplingFilters& filters,
                          const Tensor& tokens, const Tensor& logprobs, const Tensor& top_tokens,
                          const Tensor& top_logprobs) const = 0;
};

class SamplingProbs;

template <>
struct Schema<SamplingProbs>
    : detail::sampling::FilteredSchema<schema::List<detail::sampling::Logits>,
                                       schema::List<Out<arg::kOut>>> {
  static constexpr const char* kName = "sampling_probs";
  static constexpr const char* kDoc = "The probabilities that `sample` draws from, in float32.";
};

// `out` has the shape of `logits`. A row whose token would be -1 is all zeros.
class SamplingProbs : public Operator<SamplingProbs> {
 public:
  SamplingProbs(const Tensor& logits, const SamplingFilters& filters, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& logits);
  static TensorSpec InferOutput(const Tensor& logits, const auto&... /*unread*/) {
    return InferOutput(logits);
  }

  virtual void operator()(const Tensor& logits, const SamplingFilters& filters,
                          const Tensor& out) const = 0;
};

}  // namespace infini::ops::inline triops_abi
