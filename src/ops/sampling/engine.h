#pragma once

// What a backend provides for sampling, and the arguments of a call as plain data that a kernel can
// take. docs/contributing/sampling.md defines the draw, which every backend follows to the bit.

#include <concepts>
#include <cstdint>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "core/runtime/fault.h"
#include "infini/ops/data_type.h"
#include "math/convert.h"
#include "math/divider.h"
#include "math/sampling.h"

namespace infini::ops::inline triops_abi::base {

// The most of the best tokens that a call can ask the logprobs of.
inline constexpr std::int32_t kMaxTopCount = 1024;

// There is at least one row. Rows are those of the outputs.
struct SamplingProblem {
  enum class Result { kTokens, kTokensAndLogprobs, kProbs };

  constexpr std::int32_t groups() const {
    return math::CeilDiv(vocabulary, math::sampling::kGroupSize);
  }
  constexpr bool HasEdits() const { return bias_width + history_width > 0; }
  constexpr bool HasLogprobs() const { return result == Result::kTokensAndLogprobs; }
  constexpr bool HasProbs() const { return result == Result::kProbs; }

  Result result;
  std::int64_t rows;
  std::int64_t source_rows;  // Those of the logits.
  std::int32_t vocabulary;
  std::int32_t top_count;
  std::int32_t bias_width;
  std::int32_t history_width;
};

// A matrix or a vector of any strides. It is absent if `data` is null.
struct StridedRows {
  constexpr explicit operator bool() const { return data != nullptr; }

  template <class T>
  constexpr T& At(std::int64_t row, std::int64_t column = 0) const {
    return static_cast<T*>(data)[row * row_stride + column * column_stride];
  }

  constexpr std::int64_t Integer(std::int64_t row, std::int64_t column = 0) const {
    if (dtype == DataType::kInt32) return At<std::int32_t>(row, column);
    return At<std::int64_t>(row, column);
  }

  constexpr float Real(std::int64_t row, std::int64_t column = 0) const {
    if (dtype == DataType::kFloat32) return At<float>(row, column);
    if (dtype == DataType::kBFloat16) return math::Widen(At<math::BFloat16>(row, column));
    if (dtype == DataType::kFloat16) return math::Widen(At<math::Float16>(row, column));
    return static_cast<float>(At<double>(row, column));
  }

  void* data = nullptr;
  std::int64_t row_stride = 0;
  std::int64_t column_stride = 0;
  DataType dtype{};
};

// The parameters of one row.
struct SamplingRequest {
  // Up to this k, a token is drawn from a sorted list. Like `kGroupSize`, it is part of the result.
  static constexpr std::int32_t kMaxListed = 256;

  // Calls `report(kind, value)` for each parameter that is out of its range.
  template <class Report>
  constexpr void Check(const Report& report) const {
    using Kind = core::Fault::Kind;
    const auto expect = [&](Kind kind, float value, float least, float most) {
      if (!(value >= least && value <= most)) report(kind, Scalar(value));
    };
    constexpr float kLeast = std::numeric_limits<float>::denorm_min();
    constexpr float kMost = math::sampling::kLargest;
    if (prompt_length < 0) report(Kind::kBadPromptLength, Scalar(prompt_length));
    expect(Kind::kBadRepetitionPenalty, penalties.repetition, kLeast, kMost);
    expect(Kind::kBadPenalty, penalties.frequency, -kMost, kMost);
    expect(Kind::kBadPenalty, penalties.presence, -kMost, kMost);
    expect(Kind::kBadTemperature, temperature, 0, kMost);
    expect(Kind::kBadMinP, min_p, 0, 1);
    if (top_k < 0) report(Kind::kBadTopK, Scalar(top_k));
    expect(Kind::kBadTopP, top_p, kLeast, 1);
  }

  // How many tokens top-k keeps, or 0 for all. A greedy row keeps one.
  constexpr std::int32_t KeptCount(std::int32_t vocabulary) const {
    if (temperature == 0) return 1;
    return top_k < vocabulary ? static_cast<std::int32_t>(top_k) : 0;
  }
  constexpr bool IsListed(std::int32_t vocabulary) const {
    return KeptCount(vocabulary) > 0 && KeptCount(vocabulary) <= kMaxListed;
  }
  // Whether a filter comes before top-p. If none does, the summaries have the masses to draw from.
  constexpr bool HasCut(std::int32_t vocabulary) const {
    return min_p > 0 || KeptCount(vocabulary) > 0;
  }
  // Whether a draw sums the masses up to some bound.
  constexpr bool NeedsWeighing(std::int32_t vocabulary) const {
    return !IsListed(vocabulary) && (HasCut(vocabulary) || top_p < 1);
  }
  constexpr bool NeedsWholeMass(std::int32_t vocabulary) const {
    return is_joint || !HasCut(vocabulary);
  }

  constexpr math::sampling::Mass UniformBelow(math::sampling::Mass total,
                                              std::uint32_t round) const {
    return math::sampling::UniformBelow(total, static_cast<std::uint64_t>(seed),
                                        static_cast<std::uint64_t>(position), stream, round);
  }

  std::int64_t seed = 0;
  std::int64_t position = 0;
  std::uint32_t stream = 0;
  std::int64_t prompt_length = 0;
  math::sampling::Penalties penalties;
  float temperature = 1;
  float min_p = 0;
  std::int64_t top_k = 0;
  float top_p = 1;
  bool is_joint = false;  // Whether `top_p` is a share of the whole mass.
};

struct SamplingData {
  // Loads what is given by row. A kernel loads only the members that it then uses.
  constexpr SamplingRequest RequestOf(std::int64_t row) const {
    SamplingRequest request = numbers;
    if (seed) request.seed = seed.Integer(row);
    if (position) request.position = position.Integer(row);
    if (has_stream_per_row) request.stream = static_cast<std::uint32_t>(row);
    if (prompt_length) request.prompt_length = prompt_length.Integer(row);
    if (repetition_penalty) request.penalties.repetition = repetition_penalty.Real(row);
    if (frequency_penalty) request.penalties.frequency = frequency_penalty.Real(row);
    if (presence_penalty) request.penalties.presence = presence_penalty.Real(row);
    if (temperature) request.temperature = temperature.Real(row);
    if (min_p) request.min_p = min_p.Real(row);
    if (top_k) request.top_k = top_k.Integer(row);
    if (top_p) request.top_p = top_p.Real(row);
    return request;
  }

  // The row of the logits that an output is drawn from. It may be out of range.
  constexpr std::int64_t SourceOf(std::int64_t row) const {
    return indices ? indices.Integer(row) : row;
  }

  constexpr void SetToken(std::int64_t row, std::int32_t token) const {
    if (out.dtype == DataType::kInt32) {
      out.At<std::int32_t>(row) = token;
    } else {
      out.At<std::int64_t>(row) = token;
    }
  }

  StridedRows logits, indices, allowed, bias_tokens, bias, history;
  // What is the same for all rows. It has been checked, and has the default of each other member.
  SamplingRequest numbers;
  StridedRows seed, position, prompt_length, repetition_penalty, frequency_penalty,
      presence_penalty, temperature, min_p, top_k, top_p;
  bool has_stream_per_row = false;
  StridedRows out;  // The tokens, or the probabilities.
  StridedRows logprobs, top_tokens, top_logprobs;
};

}  // namespace infini::ops::inline triops_abi::base

namespace infini::ops::inline triops_abi::lowering {

// `Sampler` writes all outputs of the problem. It checks what is given by row: the parameters, the
// indices and the lists of tokens.
template <class Engine>
concept SamplerEngine =
    std::constructible_from<Engine, const base::SamplingProblem&, core::Workspace&> &&
    requires(const Engine engine, const core::Context& context, const base::SamplingData& data) {
      engine.Run(context, data);
    };

}  // namespace infini::ops::inline triops_abi::lowering
