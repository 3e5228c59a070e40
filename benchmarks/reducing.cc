#include <cstdint>

#include "job.h"
#include "workloads.h"

#include "base/all_any.h"
#include "base/min_max.h"
#include "base/norm.h"
#include "base/sum.h"
#include "base/variance.h"

namespace infini::ops::bench {
namespace {

using enum DataType;

template <class Key = Sum, class Dim = Dims>
Job ReduceJob(Inputs& g, const Tensor& x, const Dim& dim) {
  return Planned<Key>(g, x, dim, g.Empty(Key::InferOutput(x, dim)));
}

Job MaxJob(Inputs& g, const Tensor& x, std::int64_t dim) {
  const auto [values, indices] = Max::InferOutput(x, dim);
  return Planned<Max>(g, x, dim, g.Empty(values), g.Empty(indices));
}

Job NormJob(Inputs& g, const Tensor& x, double p, std::int64_t dim) {
  return Planned<Norm>(g, x, p, dim, g.Empty(Norm::InferOutput(x, p, dim)));
}

}  // namespace

// clang-format off
std::vector<Workload> ReducingWorkloads() {
  return {
      // Shapes from real pipelines.
      {"sum.all", 180, JOB(ReduceJob(g, g.Floats({128 * kM}), 0))},
      {"sum.columns", 95, JOB(ReduceJob(g, g.Floats({32768, 4096}, kBFloat16), 0))},
      {"sum.short_rows", 138, JOB(ReduceJob(g, g.Floats({16 * kM, 5}), 1))},
      {"argmax.greedy", 28, JOB(ReduceJob<Argmax>(g, g.Floats({256, kVocabulary}, kBFloat16), 1))},
      {"max.classes", 145, JOB(MaxJob(g, g.Floats({16, 21, 512, 512}), 1))},
      {"var.rows", 98, JOB(ReduceJob<Var>(g, g.Floats({32768, 4096}, kBFloat16), 1))},
      {"norm.rows", 134, JOB(NormJob(g, g.Floats({262144, 384}), 2, 1))},
      {"all.rows", 95, JOB(ReduceJob<All>(g, g.Mask(0.9999, {65536, 4096}), 1))},

      // Awkward shapes.
      {"sum.odd_rows", 0, JOB(ReduceJob(g, g.Floats({2048, 50257}, kBFloat16), 1))},
      {"sum.odd_columns", 0, JOB(ReduceJob(g, g.Floats({2048, 50257}, kBFloat16), 0))},
      {"sum.shifted", 0, JOB(ReduceJob(g, g.Floats({64 * kM + 1}).Slice(0, 1, INT64_MAX), 0))},
      {"sum.points", 0, JOB(ReduceJob(g, g.Floats({16 * kM, 3}), 0))},
      {"sum.lengths", 0, JOB(ReduceJob(g, g.Integers(100, {16384, 4096}, kInt32), 1))},
      {"amax.layers", 0, JOB(ReduceJob<Amax>(g, g.Floats({3, 16 * kM}), 0))},
      {"var.channels", 0, JOB(ReduceJob<Var>(g, g.Floats({256, 64, 56, 56}), Dims{0, 2, 3}))},
      {"norm.cubic", 0, JOB(NormJob(g, g.Floats({16384, 4096}), 3, 1))},
  };
}
// clang-format on

}  // namespace infini::ops::bench
