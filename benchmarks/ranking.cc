// Sorting and selection. Each workload on random data has siblings such as `topk.sampling/sorted`.

#include <utility>

#include "job.h"
#include "workloads.h"

#include "base/kthvalue.h"
#include "base/median.h"
#include "base/mode.h"
#include "base/sort.h"
#include "base/topk.h"

namespace infini::ops::bench {
namespace {

using enum DataType;

using MakeJob = std::function<Job(Inputs& g, const Tensor& x, std::int64_t dim)>;

struct Case {
  std::string name;
  double h100_target_us;
  Rows rows;
  MakeJob make;
};

template <class Key>
Job WithOutputs(Inputs& g, const TensorSpecPair& specs, const auto&... arguments) {
  return Planned<Key>(g, arguments..., g.Empty(specs[0]), g.Empty(specs[1]));
}

MakeJob Sorting(bool descending = false) {
  return [=](Inputs& g, const Tensor& x, std::int64_t dim) {
    return WithOutputs<Sort>(g, Sort::InferOutput(x, dim), x, dim, descending);
  };
}

MakeJob Top(std::int64_t k, bool largest = true) {
  return [=](Inputs& g, const Tensor& x, std::int64_t dim) {
    return WithOutputs<Topk>(g, Topk::InferOutput(x, k, dim), x, k, dim, largest);
  };
}

MakeJob Kth(std::int64_t k) {
  return [=](Inputs& g, const Tensor& x, std::int64_t dim) {
    return WithOutputs<Kthvalue>(g, Kthvalue::InferOutput(x, k, dim), x, k, dim, false);
  };
}

template <class Key>
Job OneOfEachRow(Inputs& g, const Tensor& x, std::int64_t dim) {
  return WithOutputs<Key>(g, Key::InferOutput(x, dim), x, dim, false);
}

// clang-format off
std::vector<Case> Cases() {
  return {
      // Shapes from real pipelines.
      {"sort.flat", 1150, {{32 * kM}}, Sorting()},
      {"sort.ids", 600, {{16 * kM}, kInt64, kM}, Sorting()},
      {"sort.short_rows", 150, {{262144, 64}}, Sorting()},
      {"sort.rows", 300, {{4096, 4096}}, Sorting()},
      {"sort.logits", 300, {{64, kVocabulary}}, Sorting(true)},
      {"sort.logits_bf16", 170, {{64, kVocabulary}, kBFloat16}, Sorting(true)},
      {"sort.columns", 290, {{1024, 16384}, kFloat32, 0, 0}, Sorting()},
      {"topk.one_row", 14, {{1, 151936}}, Top(50)},
      {"topk.sampling", 70, {{256, kVocabulary}}, Top(50)},
      {"topk.moe_router", 45, {{65536, 256}, kBFloat16}, Top(8)},
      {"topk.sparse_attention", 120, {{512, 65536}}, Top(2048)},
      {"topk.knn", 230, {{128, kM}, kFloat32, 1}, Top(100, false)},
      {"topk.flat", 150, {{64 * kM}}, Top(1000)},
      {"kthvalue.pruning", 90, {{16 * kM}}, Kth(4 * kM)},
      {"median.rows", 130, {{16384, 2049}}, OneOfEachRow<Median>},
      {"mode.votes", 80, {{262144, 33}, kInt64, 10}, OneOfEachRow<Mode>},
      {"mode.long_rows", 100, {{64, 65536}, kInt64, 1000}, OneOfEachRow<Mode>},
      // Other kinds of shape.
      {"sort.tiny_rows", 0, {{4 * kM, 4}}, Sorting()},
      {"sort.odd_rows", 0, {{65536, 257}}, Sorting()},
      {"sort.wide_rows", 0, {{2048, 8193}}, Sorting()},
      {"sort.long_columns", 0, {{65536, 256}, kFloat32, 0, 0}, Sorting()},
      {"sort.doubles", 0, {{8 * kM}, kFloat64}, Sorting()},
      {"sort.one_row", 0, {{1, 50257}}, Sorting()},
      {"sort.small", 0, {{16384}}, Sorting()},
      {"topk.neighbours", 0, {{16384, 1024}}, Top(20, false)},
      {"topk.beams", 0, {{64, 50257}, kBFloat16}, Top(4)},
      {"topk.classes", 0, {{150, 262144}, kFloat32, 0, 0}, Top(5)},
      {"topk.columns", 0, {{16384, 1024}, kFloat32, 0, 0}, Top(32)},
      {"topk.short_columns", 0, {{1024, 16384}, kFloat32, 0, 0}, Top(16)},
      {"topk.tenth", 0, {{16 * kM}}, Top(16 * kM / 10)},
      {"topk.thousands", 0, {{256, kVocabulary}}, Top(4096)},
      {"kthvalue.logits", 0, {{256, kVocabulary}}, Kth(1000)},
      {"median.windows", 0, {{2 * kM, 9}}, OneOfEachRow<Median>},
      {"median.columns", 0, {{1001, 16384}, kFloat32, 0, 0}, OneOfEachRow<Median>},
      {"mode.distinct", 0, {{4 * kM}}, OneOfEachRow<Mode>},
  };
}
// clang-format on

constexpr std::pair<Pattern, const char*> kPatterns[] = {
    {Pattern::kRandom, ""},        {Pattern::kAllEqual, "/equal"},
    {Pattern::kSorted, "/sorted"}, {Pattern::kReversed, "/reversed"},
    {Pattern::kFewValued, "/few"}, {Pattern::kMostlyMinusInf, "/masked"},
    {Pattern::kAllNan, "/nan"}};

}  // namespace

std::vector<Workload> RankingWorkloads(bool with_patterns) {
  std::vector<Workload> workloads;
  for (const Case& one : Cases()) {
    for (const auto& [pattern, suffix] : kPatterns) {
      const bool is_random = pattern == Pattern::kRandom;
      if (!is_random && !with_patterns) continue;
      if (pattern == Pattern::kAllNan && !IsFloatingPoint(one.rows.dtype)) continue;
      const auto make = [one, chosen = pattern](Inputs& g) {
        return one.make(g, g.Keys(one.rows, chosen), one.rows.dim);
      };
      workloads.push_back({one.name + suffix, is_random ? one.h100_target_us : 0, make});
    }
  }
  return workloads;
}

}  // namespace infini::ops::bench
