// A privatized histogram of float32 weights. The input is cut into chunks by its size alone, each
// is summed in a float64 table of its own, and the tables are added in order.

#include <algorithm>

#include "cpu/primitives/memory.h"
#include "cpu/sets/histogram.h"
#include "cpu/sets/tuning.h"
#include "math/divider.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

// Tables are whole cache lines apart.
constexpr std::int64_t kLineBins = kCacheLine / sizeof(double);

template <class Index>
void SumChunk(const Index* input, const float* weights, Span span, Index bins, double* table) {
  std::fill_n(table, bins, 0.0);
  constexpr std::int64_t kStep = kCacheLine / sizeof(float);
  for (std::int64_t first = span.begin; first < span.end; first += kStep) {
    Prefetch(input, first + kPrefetchBytes / sizeof(float), kStep);
    Prefetch(weights, first + kPrefetchBytes / sizeof(float));
    for (std::int64_t i = first, end = std::min(first + kStep, span.end); i < end; ++i) {
      if (input[i] < bins) table[input[i]] += weights[i];
    }
  }
}

}  // namespace

WeightedHistogram::WeightedHistogram(DataType dtype, std::int64_t count, core::Workspace& workspace)
    : dtype_(dtype),
      count_(count),
      chunks_(std::clamp<std::int64_t>(count / sets::kMinSumChunk, 1, sets::kMaxSumChunks)),
      tables_(workspace.Reserve<double>(chunks_ * base::kMaxWeightedBins)) {}

void WeightedHistogram::Run(const core::Context& context, const void* input, const void* weights,
                            const Tensor& out) const {
  const auto bins = static_cast<std::int64_t>(out.numel());
  const std::int64_t pitch = math::CeilDiv(bins, kLineBins) * kLineBins;
  double* const tables = tables_.In(context);
  ParallelFor(chunks_, kBytesPerThread, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t chunk = begin; chunk < end; ++chunk) {
      const auto sum = [&]<class Index>(Index) {
        SumChunk(static_cast<const Index*>(input), static_cast<const float*>(weights),
                 Span{0, count_}.Part(chunk, chunks_), static_cast<Index>(bins),
                 tables + chunk * pitch);
      };
      dtype_ == DataType::kInt32 ? sum(std::uint32_t{}) : sum(std::uint64_t{});
    }
  });
  for (std::int64_t chunk = 1; chunk < chunks_; ++chunk) {
    for (std::int64_t bin = 0; bin < bins; ++bin) tables[bin] += tables[chunk * pitch + bin];
  }
  const std::int64_t stride = out.stride(0);
  for (std::int64_t bin = 0; bin < bins; ++bin)
    static_cast<float*>(out.data())[bin * stride] = static_cast<float>(tables[bin]);
}

}  // namespace infini::ops::inline triops_abi::cpu
