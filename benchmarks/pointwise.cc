#include "job.h"
#include "workloads.h"

#include "base/binary.h"
#include "base/cross.h"
#include "base/ternary.h"
#include "base/unary.h"

namespace infini::ops::bench {
namespace {

using enum DataType;

template <class Key>
Job MathJob(Inputs& g, const auto&... inputs) {
  return Planned<Key>(g, inputs..., g.Empty(Key::InferOutput(inputs...)));
}

}  // namespace

// clang-format off
std::vector<Workload> PointwiseWorkloads() {
  return {
      // Shapes from real pipelines.
      {"add.flat", 260, JOB(MathJob<Add>(g, g.Floats({64 * kM}), g.Floats({64 * kM})))},
      {"add.transposed", 265, JOB(MathJob<Add>(g, g.Floats({8192, 8192}), g.Floats({8192, 8192}).Transpose(0, 1)))},
      {"mul.channel_scale", 178, JOB(MathJob<Mul>(g, g.Floats({32768, 4096}, kBFloat16), g.Floats({4096}, kBFloat16)))},
      {"sigmoid.bf16", 176, JOB(MathJob<Sigmoid>(g, g.Floats({128 * kM}, kBFloat16)))},
      {"exp.flat", 177, JOB(MathJob<Exp>(g, g.Floats({64 * kM})))},

      // Other functions, mixed dtypes and awkward shapes.
      {"tanh.bf16", 0, JOB(MathJob<Tanh>(g, g.Floats({128 * kM}, kBFloat16)))},
      {"clamp.relu6", 0, JOB(MathJob<Clamp>(g, g.Floats({128 * kM}, kFloat16), 0, 6))},
      {"add.mixed", 0, JOB(MathJob<Add>(g, g.Floats({64 * kM}), g.Floats({64 * kM}, kBFloat16)))},
      {"mul.mask", 0, JOB(MathJob<Mul>(g, g.Floats({64 * kM}), g.Mask(0.5, {64 * kM})))},
      {"add.points", 0, JOB(MathJob<Add>(g, g.Floats({16 * kM, 3}), g.Floats({3})))},
      {"lerp.transposed", 0, JOB(MathJob<Lerp>(g, g.Floats({8192, 8192}), g.Floats({8192, 8192}).Transpose(0, 1), 0.1))},
      {"remainder.ids", 0, JOB(MathJob<Remainder>(g, g.Integers(kM, {32 * kM}), 1000))},
      {"cross.points", 0, JOB(MathJob<Cross>(g, g.Floats({16 * kM, 3}), g.Floats({16 * kM, 3})))},
  };
}
// clang-format on

}  // namespace infini::ops::bench
