#pragma once

// A batch for `PagedAttention`, with its tensors and the true result.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <random>
#include <vector>

#include "base/paged_attention.h"
#include "support/fixture.h"

namespace infini::ops::testing {

struct Request {
  std::size_t queries, length;
  std::uint64_t seed = 0;  // With the length, it decides the queries, keys and values.
};

struct AttentionSpec {
  DataType dtype = DataType::kFloat32;
  std::size_t group = 2, key_heads = 1, head_size = 8, page_size = 16;
  std::size_t window = 0;
  std::optional<double> scale = std::nullopt;
  double query_size = 2, value_size = 1;            // Keys are from -1 to 1.
  std::size_t tokens_before = 0, tokens_after = 0;  // These belong to no sequence.
  std::vector<Request> requests = {};
};

// The pages are shuffled. What no query sees is NaN, and so are the queries of no sequence. Entries
// of the block table that no query needs are out of range.
class AttentionCase {
 public:
  using MakeArray = std::function<Array(DataType, const Shape&)>;

  AttentionCase(const AttentionSpec& spec, Device device)
      : AttentionCase(spec, DataType::kInt32, [device](DataType dtype, const Shape& shape) {
          return Array(device, dtype, shape);
        }) {}

  AttentionCase(const AttentionSpec& spec, DataType index_type, const MakeArray& make)
      : spec(spec),
        query(make(spec.dtype, {Tokens(spec), spec.group * spec.key_heads, spec.head_size})),
        keys(make(spec.dtype, {Pages(spec), spec.page_size, spec.key_heads, spec.head_size})),
        values(make(spec.dtype, keys.shape())),
        table(make(index_type, {spec.requests.size(), TableWidth(spec)})),
        starts(make(index_type, {spec.requests.size() + 1})),
        lengths(make(index_type, {spec.requests.size()})),
        out(make(spec.dtype, query.shape())) {
    const std::uint64_t nan = Encode(NAN, spec.dtype);
    for (Array* array : {&query, &keys, &values}) array->Fill([&](const Place&) { return nan; });
    table.Fill([&](const Place& at) { return Encode(at[1] % 2 == 0 ? -1 : 1e9, index_type); });
    std::vector<std::size_t> free_pages(keys.shape()[0]);
    std::iota(free_pages.begin(), free_pages.end(), 0);
    std::ranges::shuffle(free_pages, std::mt19937_64(free_pages.size()));
    starts.Set({0}, spec.tokens_before);
    for (std::size_t s = 0; s < spec.requests.size(); ++s) AddRequest(s, free_pages);
    for (Array* array : {&query, &keys, &values, &table, &starts, &lengths}) array->Upload();
  }

  void Run() const {
    RunPlanned<PagedAttention>(out.device(), query, keys, values, table, starts, lengths,
                               spec.scale, spec.window, out);
  }

  // The bits of the result of request `s`.
  std::vector<std::uint64_t> ResultOf(std::size_t s) {
    const std::vector<std::uint64_t> all = out.Fetch().Flat();
    const std::size_t width = out.shape()[1] * out.shape()[2];
    return {all.data() + starts.Get({s}) * width, all.data() + starts.Get({s + 1}) * width};
  }

  // A half may be off by the rounding of the weights and of the result. Float32 rounds the scores.
  ::testing::AssertionResult IsRight() {
    if (auto keeps_gaps = out.Fetch().Matches(); !keeps_gaps) return keeps_gaps;
    const double tolerance = spec.dtype == DataType::kBFloat16  ? 0x1p-7
                             : spec.dtype == DataType::kFloat16 ? 0x1p-10
                                                                : 2e-6;
    std::vector<double> truth(Count(out.shape())), magnitudes(truth.size());
    for (std::size_t s = 0; s < spec.requests.size(); ++s) Solve(s, truth, magnitudes);
    const std::vector<std::uint64_t> got = out.Flat();
    for (std::size_t i = 0; i < truth.size(); ++i) {
      const Real value = Decode(got[i], spec.dtype);
      const double subnormal = spec.dtype == DataType::kFloat16 && magnitudes[i] > 0 ? 0x1p-22 : 0;
      if (std::abs(value - truth[i]) <= tolerance * magnitudes[i] + subnormal) continue;
      return ::testing::AssertionFailure() << "element " << i << " of " << out.tensor().ToString()
                                           << " is " << value << ", not " << truth[i];
    }
    return ::testing::AssertionSuccess();
  }

  AttentionSpec spec;
  Array query, keys, values, table, starts, lengths, out;

 private:
  // One request's tensors without pages, as [position][head][element].
  struct Dense {
    std::vector<double> queries, keys, values;
  };

  static std::size_t PagesOf(const AttentionSpec& spec, const Request& request) {
    return (request.length + spec.page_size - 1) / spec.page_size;
  }
  static std::size_t Tokens(const AttentionSpec& spec) {
    std::size_t tokens = spec.tokens_before + spec.tokens_after;
    for (const Request& request : spec.requests) tokens += request.queries;
    return tokens;
  }
  static std::size_t Pages(const AttentionSpec& spec) {
    std::size_t pages = 1;
    for (const Request& request : spec.requests) pages += PagesOf(spec, request);
    return pages;
  }
  static std::size_t TableWidth(const AttentionSpec& spec) {
    std::size_t width = 0;
    for (const Request& request : spec.requests) width = std::max(width, PagesOf(spec, request));
    return width;
  }

  std::size_t FirstSeen(std::size_t position) const {
    return spec.window == 0 || position < spec.window ? 0 : position + 1 - spec.window;
  }

  // Draws request `s`, and puts it into the tensors.
  void AddRequest(std::size_t s, std::vector<std::size_t>& free_pages) {
    const Request& request = spec.requests[s];
    std::mt19937_64 engine(request.seed + request.length);
    const auto draw = [&](std::vector<double>& dense, double size) {
      const std::uint64_t bits =
          Encode(std::uniform_real_distribution(-size, size)(engine), spec.dtype);
      dense.push_back(static_cast<double>(Decode(bits, spec.dtype)));
      return bits;
    };
    Dense& dense = dense_.emplace_back();
    const std::size_t first_token = starts.Get({s});
    starts.Set({s + 1}, first_token + request.queries);
    lengths.Set({s}, request.length);
    if (request.queries == 0) return;
    Place to;
    ForEachPlace({request.queries, query.shape()[1], spec.head_size}, [&](const Place& at) {
      query.Set(to = {first_token + at[0], at[1], at[2]}, draw(dense.queries, spec.query_size));
    });
    const std::size_t first_seen = FirstSeen(request.length - request.queries);
    for (std::size_t entry = first_seen / spec.page_size; entry < PagesOf(spec, request); ++entry) {
      table.Set({s, entry}, free_pages.back());
      free_pages.pop_back();
    }
    ForEachPlace({request.length, spec.key_heads, spec.head_size}, [&](const Place& at) {
      const std::uint64_t key = draw(dense.keys, 1), value = draw(dense.values, spec.value_size);
      if (at[0] < first_seen) return;
      to = {table.Get(to = {s, at[0] / spec.page_size}), at[0] % spec.page_size, at[1], at[2]};
      keys.Set(to, key);
      values.Set(to, value);
    });
  }

  // Writes the request's part of the result, and of the same for the values' magnitudes.
  void Solve(std::size_t s, std::vector<double>& truth, std::vector<double>& magnitudes) const {
    const Request& request = spec.requests[s];
    const Dense& dense = dense_[s];
    const std::size_t size = spec.head_size, heads = query.shape()[1];
    const double scale = spec.scale.value_or(1 / std::sqrt(size));
    for (std::size_t row = 0; row < request.queries * heads; ++row) {
      const std::size_t position = request.length - request.queries + row / heads;
      const auto start_of = [&](std::size_t key) {
        return (key * spec.key_heads + row % heads / spec.group) * size;
      };
      const double* const own = &dense.queries[row * size];
      std::vector<double> weights;
      for (std::size_t key = FirstSeen(position); key <= position; ++key)
        weights.push_back(scale *
                          std::inner_product(own, own + size, &dense.keys[start_of(key)], 0.0));
      const double largest = *std::ranges::max_element(weights);
      double total = 0;
      for (double& weight : weights) total += weight = std::exp(weight - largest);
      const std::size_t to = (starts.Get({s}) * heads + row) * size;
      for (std::size_t k = 0; k < weights.size(); ++k) {
        const double* const value = &dense.values[start_of(FirstSeen(position) + k)];
        for (std::size_t d = 0; d < size; ++d) {
          truth[to + d] += weights[k] / total * value[d];
          magnitudes[to + d] += weights[k] / total * std::abs(value[d]);
        }
      }
    }
  }

  std::vector<Dense> dense_;
};

}  // namespace infini::ops::testing
