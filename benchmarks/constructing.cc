#include <cstdint>
#include <vector>

#include "job.h"
#include "workloads.h"

#include "base/arange.h"
#include "base/cat.h"
#include "base/diagonal.h"
#include "base/eye.h"

namespace infini::ops::bench {
namespace {

using enum DataType;

Job CatJob(Inputs& g, const std::vector<Tensor>& tensors, std::int64_t dim) {
  Job job = Planned<Cat>(g, tensors, dim, g.Empty(Cat::InferOutput(tensors, dim)));
  for (const Tensor& tensor : tensors) job.bytes += StoredBytes(tensor);
  return job;
}

// The slices of `whole` along its first dimension.
std::vector<Tensor> Parts(const Tensor& whole) {
  std::vector<Tensor> parts;
  parts.reserve(whole.size(0));
  for (std::size_t i = 0; i < whole.size(0); ++i)
    parts.push_back(whole.Select(0, static_cast<std::int64_t>(i)));
  return parts;
}

// It counts the half of the input that stays.
Job TrilJob(Inputs& g, const Tensor& x, bool is_in_place = false) {
  Job job = Planned<Tril>(g, x, is_in_place ? x : g.Empty(Tril::InferOutput(x)));
  job.bytes = job.bytes / 4 * (is_in_place ? 1 : 3);
  return job;
}

}  // namespace

// clang-format off
std::vector<Workload> ConstructingWorkloads() {
  return {
      // Shapes from real pipelines.
      {"cat.heads", 132, JOB(CatJob(g, {g.Floats({524288, 128}, kBFloat16), g.Floats({524288, 64}, kBFloat16)}, 1))},
      {"tril.batch", 175, JOB(TrilJob(g, g.Floats({64, 1024, 1024})))},

      // Awkward shapes.
      {"cat.cache", 0, JOB(CatJob(g, {g.Floats({256, 2047, 128}, kBFloat16), g.Floats({256, 1, 128}, kBFloat16)}, 1))},
      {"cat.points", 0, JOB(CatJob(g, {g.Floats({8 * kM, 3}), g.Floats({8 * kM, 1})}, 1))},
      {"cat.columns", 0, JOB(CatJob(g, Parts(g.Floats({32, kM, 1})), 1))},
      {"cat.odd_widths", 0, JOB(CatJob(g, {g.Floats({524288, 127}, kBFloat16), g.Floats({524288, 62}, kBFloat16)}, 1))},
      {"cat.pixels", 0, JOB(CatJob(g, {g.Mask(0.5, {32 * kM, 3}), g.Mask(0.5, {32 * kM, 1})}, 1))},
      {"cat.odd_lengths", 0, JOB(CatJob(g, Parts(g.Floats({4, 16 * kM + 1}, kBFloat16)), 0))},
      {"cat.gradients", 0, JOB(CatJob(g, Parts(g.Floats({1000, 33333})), 0))},
      {"cat.tiny", 0, JOB(CatJob(g, Parts(g.Floats({1000, 10})), 0))},
      {"cat.promoted", 0, JOB(CatJob(g, {g.Floats({262144, 128}), g.Floats({262144, 64}, kBFloat16)}, 1))},
      {"tril.in_place", 0, JOB(TrilJob(g, g.Floats({64, 1024, 1024}), true))},
      {"tril.tiny", 0, JOB(TrilJob(g, g.Floats({4 * kM + 1, 3, 3})))},
      {"tril.odd_mask", 0, JOB(TrilJob(g, g.Mask(0.5, {16383, 16383})))},
      {"tril.shifted", 0, JOB(TrilJob(g, g.Floats({8192, 8193}).Slice(1, 1, 8193)))},
      {"tril.transposed", 0, JOB(TrilJob(g, g.Floats({8192, 8192}).Transpose(0, 1)))},
      {"diag.matrix", 0, JOB(Planned<Diag>(g, g.Floats({8192}), g.Empty({{8192, 8192}, kFloat32})))},
      {"eye.square", 0, JOB(Planned<Eye>(g, g.Empty({{8192, 8192}, kFloat32})))},
      {"arange.integers", 0, JOB(Planned<Arange>(g, 32 * kM, g.Empty({{32 * kM}, kInt64})))},
      {"arange.floats", 0, JOB(Planned<Arange>(g, 0, 1, 0x1p-26, g.Empty({{64 * kM}, kFloat32})))},
  };
}
// clang-format on

}  // namespace infini::ops::bench
