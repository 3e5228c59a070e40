#include "ops/sampling/requests.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace infini::ops::testing {
namespace {

using enum DataType;

double Uniform(Draw& draw) { return (static_cast<double>(draw.Below(1 << 30)) + 1) / (1 << 30); }

// Mostly a few tokens, so that some are repeated, and padding.
std::vector<Real> AnyTokens(Draw& draw, std::size_t count, std::size_t vocabulary) {
  const std::size_t range = draw.OneIn(2) ? vocabulary : std::min<std::size_t>(vocabulary, 40);
  std::vector<Real> tokens(count);
  for (Real& token : tokens) token = draw.OneIn(8) ? -1 : static_cast<Real>(draw.Below(range));
  return tokens;
}

}  // namespace

std::vector<Real> AnyLogits(Draw& draw, Logits kind, DataType dtype, std::size_t vocabulary) {
  const Draw::Unguided unguided(draw);
  const auto logit = [&](std::size_t token) -> double {
    const double bell = 2 * (Uniform(draw) + Uniform(draw) + Uniform(draw)) - 3;
    switch (kind) {
      case Logits::kFlat:
        return bell;
      case Logits::kPeaked:
        return -1.5 * std::log(Uniform(draw));
      case Logits::kAllEqual:
        return -3;
      case Logits::kFewValued:
        return draw.Of({0.0, -0.0, 1.0, -2.0});
      case Logits::kMostlyBanned:
        return draw.OneIn(40) ? bell : -INFINITY;
      case Logits::kRising:
        return 8.0 * static_cast<double>(token) / static_cast<double>(vocabulary);
      case Logits::kExtreme:
        break;
    }
    if (draw.OneIn(4 * vocabulary)) return draw.Of<double>({NAN, INFINITY, INFINITY, 3e38});
    const double scaled = bell * draw.Of({1e-40, 1e-3, 30.0, 1e4});
    return scaled - (draw.OneIn(9) ? 1e30 : 0);
  };
  std::vector<Real> logits(vocabulary);
  for (std::size_t t = 0; t < vocabulary; ++t) logits[t] = Decode(Encode(logit(t), dtype), dtype);
  return logits;
}

std::vector<Request> AnyRequests(Draw& draw, DataType dtype, std::size_t rows,
                                 std::size_t vocabulary) {
  const std::size_t words = draw.OneIn(3) ? (vocabulary + 31) / 32 : 0;
  const std::size_t biases = draw.OneIn(3) ? draw.Of({1, 7, 90}) : 0;
  const std::size_t length = draw.OneIn(3) ? draw.Of({1, 20, 150}) : 0;
  const Draw::Unguided unguided(draw);
  const auto real = [&](double usual, double most) {
    return static_cast<float>(draw.OneIn(2) ? usual : most * Uniform(draw));
  };
  // Two statements, so that every compiler draws in the same order.
  const auto difference = [&](double most) {
    const float first = real(0, most);
    return first - real(0, most);
  };
  const auto bits = [&] { return static_cast<std::int64_t>(draw.Below(~std::size_t{0})); };
  std::vector<Request> requests(rows);
  for (Request& r : requests) {
    r.logits = AnyLogits(draw, kAllLogits[draw.Below(std::size(kAllLogits))], dtype, vocabulary);
    r.seed = bits();
    r.position = draw.OneIn(8) ? bits() : static_cast<std::int64_t>(draw.Below(9999));
    const bool is_strict = draw.OneIn(3);
    for (std::size_t w = 0; w < words; ++w)
      r.allowed.push_back(static_cast<std::int32_t>(bits() & (is_strict ? bits() & bits() : -1)));
    r.bias_tokens = AnyTokens(draw, biases, vocabulary);
    for (std::size_t i = 0; i < biases; ++i)
      r.bias.push_back(draw.OneIn(9) ? -INFINITY : difference(6));
    r.history = AnyTokens(draw, length, vocabulary);
    r.prompt_length = static_cast<std::int64_t>(draw.Below(length + 2));
    r.repetition_penalty = real(1, 3);
    r.frequency_penalty = difference(1);
    r.presence_penalty = difference(2);
    r.temperature = draw.OneIn(8) ? draw.Of({0.0F, 0.0F, 1e-42F, 1e-4F, 1e5F}) : real(1, 2);
    r.min_p = draw.OneIn(2) ? 0 : draw.OneIn(8) ? draw.Of({1.0F, 1e-40F}) : real(0, 0.3);
    const std::size_t most = draw.Of<std::size_t>({1, 1, 9, 300, vocabulary + 2});
    r.top_k = static_cast<std::int64_t>(draw.Below(most));
    r.top_p = draw.OneIn(8) ? draw.Of({1e-30F, 0.999999F, 0.9F}) : real(1, 1);
  }
  return requests;
}

std::vector<double> Adjusted(const Request& request) {
  // Each step is rounded to float32, as that decides the ties.
  std::vector<float> x(request.logits.begin(), request.logits.end());
  for (std::size_t i = 0; i < request.bias.size(); ++i) {
    if (request.bias_tokens[i] < 0) continue;
    float& logit = x[static_cast<std::size_t>(request.bias_tokens[i])];
    const auto bias = static_cast<float>(request.bias[i]);
    logit = bias == -INFINITY && !std::isnan(logit) ? bias : logit + bias;
  }
  std::vector<int> seen(x.size()), generated(x.size());
  for (std::size_t i = 0; i < request.history.size(); ++i) {
    if (request.history[i] < 0) continue;
    const auto token = static_cast<std::size_t>(request.history[i]);
    seen[token] = 1;
    generated[token] += static_cast<std::int64_t>(i) >= request.prompt_length ? 1 : 0;
  }
  for (std::size_t t = 0; t < x.size(); ++t) {
    const double r = request.repetition_penalty;
    if (seen[t] != 0) x[t] = static_cast<float>(x[t] > 0 ? x[t] / r : x[t] * r);
    const double penalty =
        double{request.frequency_penalty} * generated[t] + request.presence_penalty;
    if (generated[t] > 0) x[t] -= static_cast<float>(penalty);
    if (request.allowed.empty() || std::isnan(x[t])) continue;
    if ((static_cast<std::int64_t>(request.allowed[t / 32]) >> t % 32 & 1) == 0) x[t] = -INFINITY;
  }
  return {x.begin(), x.end()};
}

std::vector<std::size_t> Ranking(const std::vector<double>& logits) {
  std::vector<std::size_t> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](std::size_t a, std::size_t b) {
    return logits[a] != logits[b] ? logits[a] > logits[b] : a < b;
  });
  return order;
}

std::vector<double> NaiveProbs(const Request& request, std::size_t preferred_count) {
  const std::vector<double> x = Adjusted(request);
  std::vector<double> probs(x.size());
  if (std::ranges::any_of(x, [](double logit) { return std::isnan(logit); })) return probs;
  const std::vector<std::size_t> order = Ranking(x);
  const double max = x[order[0]];
  if (max == -INFINITY) return probs;

  const std::size_t k = request.temperature == 0 ? 1 : request.top_k;
  std::vector<double> weights;
  for (const std::size_t token : order) {
    const double exponent = x[token] == max ? 0 : (x[token] - max) / request.temperature;
    if (exponent < std::log(double{request.min_p}) || (k > 0 && weights.size() == k)) break;
    weights.push_back(std::exp(exponent));
  }
  const auto count_for = [&](double p) {
    const double needed = p * std::accumulate(weights.begin(), weights.end(), 0.0);
    std::size_t count = 0;
    for (double sum = 0; count < weights.size() && sum < needed;) sum += weights[count++];
    return count;
  };
  constexpr double kRounding = 1e-6;
  if (request.top_p < 1) {
    weights.resize(std::clamp(preferred_count, count_for(request.top_p * (1 - kRounding)),
                              count_for(request.top_p * (1 + kRounding))));
  }
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (std::size_t i = 0; i < weights.size(); ++i) probs[order[i]] = weights[i] / total;
  return probs;
}

Batch::Batch(Device device, DataType dtype, const std::vector<Request>& requests, Draw* layouts)
    : device_(device), layouts_(layouts) {
  const auto upload = [&](DataType type, const Shape& shape,
                          const auto& value_at) -> const Tensor& {
    return inputs_.emplace_back(Empty(type, shape)).Fill([&](const Place& at) {
      return Encode(static_cast<Real>(value_at(at)), type);
    });
  };
  const auto each = [&](DataType type, auto member) -> const Tensor& {
    return upload(type, {requests.size()},
                  [&](const Place& at) { return requests[at[0]].*member; });
  };
  const auto lists = [&](DataType type, std::vector<Real> Request::* member) -> const Tensor& {
    return upload(type, {requests.size(), (requests[0].*member).size()},
                  [&](const Place& at) { return (requests[at[0]].*member)[at[1]]; });
  };
  const auto either = [&](DataType a, DataType b) {
    return layouts != nullptr && layouts->OneIn(2) ? b : a;
  };
  lists(dtype, &Request::logits);
  each(kInt64, &Request::seed);
  each(kInt64, &Request::position);
  if (!requests[0].allowed.empty()) filters_.allowed = lists(kInt32, &Request::allowed);
  if (!requests[0].bias.empty()) {
    filters_.bias_tokens = lists(either(kInt32, kInt64), &Request::bias_tokens);
    filters_.bias = lists(either(kFloat32, kFloat64), &Request::bias);
  }
  if (!requests[0].history.empty())
    filters_.history = lists(either(kInt64, kInt32), &Request::history);
  filters_.prompt_length = each(either(kInt64, kInt32), &Request::prompt_length);
  filters_.repetition_penalty = each(kFloat32, &Request::repetition_penalty);
  filters_.frequency_penalty = each(kFloat32, &Request::frequency_penalty);
  filters_.presence_penalty = each(kFloat32, &Request::presence_penalty);
  filters_.temperature = each(either(kFloat32, kFloat64), &Request::temperature);
  filters_.min_p = each(kFloat32, &Request::min_p);
  filters_.top_k = each(either(kInt64, kInt32), &Request::top_k);
  filters_.top_p = each(kFloat32, &Request::top_p);
}

Array Batch::Empty(DataType dtype, const Shape& shape) const {
  return layouts_ != nullptr ? layouts_->Output(dtype, shape) : Array(device_, dtype, shape);
}

Array Batch::Tokens() const {
  Array tokens = Empty(kInt64, inputs_[1].shape());
  RunPlanned<Sample>(device_, inputs_[0], inputs_[1], inputs_[2], filters_, tokens);
  EXPECT_TRUE(tokens.Fetch().Matches());
  return tokens;
}

Array Batch::Probs() const {
  Array probs = Empty(kFloat32, inputs_[0].shape());
  RunPlanned<SamplingProbs>(device_, inputs_[0], filters_, probs);
  EXPECT_TRUE(probs.Fetch().Matches());
  return probs;
}

std::vector<Array> Batch::WithLogprobs(std::size_t n) const {
  std::vector<Array> outs;
  for (const TensorSpec& spec : SampleWithLogprobs::InferOutput(inputs_[0], n))
    outs.push_back(Empty(spec.dtype, Shape(spec.shape)));
  RunPlanned<SampleWithLogprobs>(device_, inputs_[0], n, inputs_[1], inputs_[2], filters_, outs[0],
                                 outs[1], outs[2], outs[3]);
  for (Array& out : outs) EXPECT_TRUE(out.Fetch().Matches());
  EXPECT_TRUE(inputs_[0].Matches());
  return outs;
}

}  // namespace infini::ops::testing
