#pragma once

// Batches of random requests, and what a naive loop in float64 makes of them.

#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

#include "base/sample.h"
#include "support/fixture.h"

namespace infini::ops::testing {

enum class Logits { kFlat, kPeaked, kAllEqual, kFewValued, kMostlyBanned, kRising, kExtreme };

inline constexpr Logits kAllLogits[] = {
    Logits::kFlat,         Logits::kPeaked, Logits::kAllEqual, Logits::kFewValued,
    Logits::kMostlyBanned, Logits::kRising, Logits::kExtreme};

struct Request {
  std::vector<Real> logits;
  std::int64_t seed = 0, position = 0;
  std::vector<Real> allowed{}, bias_tokens{}, bias{}, history{};
  std::int64_t prompt_length = 0;
  float repetition_penalty = 1, frequency_penalty = 0, presence_penalty = 0;
  float temperature = 1, min_p = 0;
  std::int64_t top_k = 0;
  float top_p = 1;
};

// Values that `dtype` holds exactly.
std::vector<Real> AnyLogits(Draw& draw, Logits kind, DataType dtype, std::size_t vocabulary);

// They agree in the lengths of their lists.
std::vector<Request> AnyRequests(Draw& draw, DataType dtype, std::size_t rows,
                                 std::size_t vocabulary);

// The logits after the mask, the bias and the penalties. A NaN stays.
std::vector<double> Adjusted(const Request& request);

// The tokens from the most probable on, and of ties the lowest first.
std::vector<std::size_t> Ranking(const std::vector<double>& logits);

// Rounding decides on a token at the very edge of top-p. There it keeps as near to
// `preferred_count` tokens as it may.
std::vector<double> NaiveProbs(const Request& request, std::size_t preferred_count = 0);

// Requests on a device, with a tensor for each parameter. With `layouts`, any strides are drawn.
class Batch {
 public:
  Batch(Device device, DataType dtype, const std::vector<Request>& requests,
        Draw* layouts = nullptr);

  Array Tokens() const;
  Array Probs() const;
  // The tokens, their logprobs, the best tokens and theirs.
  std::vector<Array> WithLogprobs(std::size_t n) const;

 private:
  Array Empty(DataType dtype, const Shape& shape) const;

  Device device_;
  Draw* layouts_;
  std::deque<Array> inputs_;  // The logits, the seeds and the positions come first.
  SamplingFilters filters_;
};

}  // namespace infini::ops::testing
