#include <cstdint>

#include "job.h"
#include "workloads.h"

#include "base/cumulative.h"
#include "base/fill.h"
#include "base/masked_fill.h"

namespace infini::ops::bench {
namespace {

using enum DataType;

template <class Key = Cumsum>
Job ScanJob(Inputs& g, const Tensor& x, std::int64_t dim) {
  return Planned<Key>(g, x, dim, g.Empty(Key::InferOutput(x, dim)));
}

// Factors near 1, as what a ray's samples let through. Smaller ones would end in subnormals.
Tensor Transparencies(Inputs& g, const Tensor::Shape& shape) {
  const Tensor x = g.Empty({shape, kFloat32});
  Fill::Call(1.0, x);
  MaskedFill::Call(x, g.Mask(0.5, shape), 0.98, x);
  return x;
}

}  // namespace

// clang-format off
std::vector<Workload> ScanningWorkloads() {
  return {
      // Shapes from real pipelines.
      {"cumsum.flat", 225, JOB(ScanJob(g, g.Floats({64 * kM}), 0))},
      {"cumsum.top_p", 35, JOB(ScanJob(g, g.Floats({64, kVocabulary}), 1))},
      {"cumsum.short_rows", 180, JOB(ScanJob(g, g.Floats({2 * kM, 32}), 1))},
      {"cumsum.columns", 260, JOB(ScanJob(g, g.Floats({16384, 4096}), 0))},
      {"cumsum.expert_slots", 130, JOB(ScanJob(g, g.Integers(2, {262144, 64}), 0))},
      {"cumprod.rays", 135, JOB(ScanJob<Cumprod>(g, Transparencies(g, {262144, 192}), 1))},

      // Awkward shapes.
      {"cumsum.triples", 0, JOB(ScanJob(g, g.Floats({16 * kM, 3}), 1))},
      {"cumsum.points", 0, JOB(ScanJob(g, g.Floats({16 * kM, 3}), 0))},
      {"cumsum.odd_rows", 0, JOB(ScanJob(g, g.Floats({2048, 50257}, kBFloat16), 1))},
      {"cumsum.shifted", 0, JOB(ScanJob(g, g.Floats({64 * kM + 1}).Slice(0, 1, INT64_MAX), 0))},
      {"cumsum.sliced_rows", 0, JOB(ScanJob(g, g.Floats({262144, 193}).Slice(1, 1, 193), 1))},
      {"cumsum.layers", 0, JOB(ScanJob(g, g.Floats({4, 16 * kM}), 0))},
      {"cumsum.time_steps", 0, JOB(ScanJob(g, g.Floats({16, 4096, 2048}, kBFloat16), 1))},
      {"cumsum.transposed", 0, JOB(ScanJob(g, g.Floats({8192, 8192}).Transpose(0, 1), 1))},
      {"cumsum.mask", 0, JOB(ScanJob(g, g.Mask(0.5, {48 * kM}), 0))},
      {"cumsum.lengths", 0, JOB(ScanJob(g, g.Integers(100, {8192, 4096}, kInt32), 1))},
  };
}
// clang-format on

}  // namespace infini::ops::bench
