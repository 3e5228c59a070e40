#pragma once

#include <cstdint>
#include <functional>

#include "cpu/runtime/parallel.h"
#include "ops/sets/engine.h"

namespace infini::ops::inline triops_abi::cpu {

// Throws if `check` finds `total` wrong, and else stores it where `check` asks.
void ApplyCountCheck(const core::Context& context, const base::CountCheck& check,
                     std::int64_t total);

// See `lowering::HistogramEngine`.
class Histogram {
 public:
  // Writes the bins of a span of at most `sets::kBatch` elements. It must not throw.
  using FindBins = std::function<void(Span span, std::uint64_t* bins)>;

  Histogram(DataType dtype, std::int64_t count, core::Workspace& workspace);

  math::KeyBounds Bounds(const core::Context& context, const void* input) const;
  void CheckBins(const core::Context& context, const void* input, std::int64_t minlength,
                 const base::CountCheck& check) const;
  void Count(const core::Context& context, const void* input, std::int64_t bins,
             std::int64_t* out) const;
  void CountBetween(const core::Context& context, const void* input, double min, double max,
                    std::int64_t bins, core::Operand out) const;
  static bool CountsInto(DataType dtype) { return dtype == DataType::kInt64; }
  void Encode(const core::Context& context, const void* input, const math::DigitCode& code,
              std::int64_t* out) const;

  // Calls `find` once for each element. A bin from `bins` on is left out.
  void CountBy(const core::Context& context, const FindBins& find, std::int64_t bins,
               std::int64_t* out, std::int64_t stride) const;

 private:
  DataType dtype_;
  std::int64_t count_;
  int threads_;
  std::int64_t private_bins_;  // Those of all threads.
  core::Workspace::Part<std::int64_t> tables_;
};

// See `lowering::WeightedHistogramEngine`.
class WeightedHistogram {
 public:
  WeightedHistogram(DataType dtype, std::int64_t count, core::Workspace& workspace);

  void Run(const core::Context& context, const void* input, const void* weights,
           const Tensor& out) const;

 private:
  DataType dtype_;
  std::int64_t count_;
  std::int64_t chunks_;
  core::Workspace::Part<double> tables_;
};

}  // namespace infini::ops::inline triops_abi::cpu
