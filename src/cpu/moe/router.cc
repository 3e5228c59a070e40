// Routes one token at a time, with its logits and their ranking items in the L1 cache. Each of the
// best few experts takes a pass over the items that finds the greatest below the last one. Such
// passes have no branch on the data, so the compiler vectorises them.

#include <algorithm>
#include <functional>

#include "cpu/elementwise/fma_float_math.h"
#include "cpu/elementwise/libm_math.h"
#include "cpu/elementwise/map.h"
#include "cpu/moe/moe.h"
#include "cpu/primitives/memory.h"
#include "cpu/runtime/isa.h"
#include "cpu/runtime/parallel.h"
#include "math/divider.h"

#define HWY_TARGET_INCLUDE "cpu/moe/router.cc"
#include <hwy/foreach_target.h>
// Highway's own headers must follow.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE {

using base::RoutingProblem;
namespace routing = math::routing;
using routing::Item;
using routing::Scoring;

// Routes tokens on one thread.
class TokenRouter {
  static constexpr bool kHasFma = TRIOPS_HAS_SIMD;
  using Library = math::fn::Library<std::conditional_t<kHasFma, FmaFloatMath, LibmMath>>;
  // Beyond this many, a heap is faster than a pass for each.
  static constexpr unsigned kMaxPasses = 32;

 public:
  // The scratch memory has three arrays of items and two of floats, each with one for each expert.
  static constexpr std::int64_t kBytesPerExpert = 3 * sizeof(Item) + 2 * sizeof(float);

  static HWY_FLATTEN void Run(const RoutingProblem& problem, const RoutingProblem::Data& data,
                              void* scratch, Span tokens) {
    const TokenRouter router(problem, data, static_cast<Item*>(scratch));
    if (data.bias != nullptr) ToFloats(problem.bias_type)(router.bias_, data.bias, problem.experts);
    const Converter to_floats = ToFloats(problem.dtype);
    const auto stride =
        problem.token_stride * static_cast<std::int64_t>(ElementSize(problem.dtype));
    for (std::int64_t token = tokens.begin; token < tokens.end; ++token) {
      to_floats(router.logits_, static_cast<const char*>(data.logits) + token * stride,
                problem.experts);
      router.Route(token);
    }
  }

 private:
  TokenRouter(const RoutingProblem& problem, const RoutingProblem::Data& data, Item* scratch)
      : problem_(problem),
        data_(data),
        items_(scratch),
        group_items_(items_ + problem.experts),
        best_(group_items_ + problem.experts),
        logits_(reinterpret_cast<float*>(best_ + problem.experts)),
        bias_(logits_ + problem.experts) {}

  static Converter ToFloats(DataType dtype) { return {DataType::kFloat32, dtype}; }

  void Route(std::int64_t token) const {
    const unsigned experts = problem_.experts;
    const float largest = problem_.largest_logit;
    float* const logits = logits_;
#pragma omp simd
    for (std::size_t e = 0; e < experts; ++e) logits[e] = routing::MaskAbove(largest, logits[e]);
    routing::Normalizer normalizer;
    if (problem_.NeedsSoftmax(data_))
      normalizer = Normalize(Scoring::kSoftmax, experts, [=](std::size_t e) { return logits[e]; });

    MakeItems(normalizer);
    if (problem_.DropsGroups()) DropGroups();
    FindBest(items_, experts, problem_.k);

    const auto picked = [&](std::size_t j) { return logits[routing::IdIn(best_[j])]; };
    if (problem_.renormalize) normalizer = Normalize(problem_.scoring, problem_.k, picked);
    for (unsigned j = 0; j < problem_.k; ++j) {
      problem_.Store(data_, token, j, routing::IdIn(best_[j]),
                     routing::Weight(Library{}, problem_.scoring, picked(j), normalizer));
    }
  }

  static routing::Normalizer Normalize(Scoring scoring, std::size_t count, const auto& logit_at) {
    float shift = routing::kMasked;
#pragma omp simd reduction(max : shift)
    for (std::size_t i = 0; i < count; ++i) {
      const float exponent = routing::Exponent(scoring, logit_at(i));
      shift = exponent > shift ? exponent : shift;
    }
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (std::size_t i = 0; i < count; ++i)
      sum += routing::Term(Library{}, scoring, logit_at(i), shift);
    return {shift, static_cast<float>(sum)};
  }

  void MakeItems(routing::Normalizer row) const {
    const auto make = [items = items_, count = problem_.experts](const auto& key_of) {
#pragma omp simd
      for (std::size_t e = 0; e < count; ++e)
        items[e] = routing::ItemOf(key_of(e), static_cast<unsigned>(e));
    };
    const float* const logits = logits_;
    if (data_.bias == nullptr)
      return make([=](std::size_t e) { return routing::KeyOf(logits[e]); });
    routing::VisitScoring(problem_.scoring, [&, bias = bias_](Scoring scoring) {
      make([=](std::size_t e) {
        return routing::BiasedKey(Library{}, scoring, logits[e], bias[e], row);
      });
    });
  }

  // Gives the experts outside the best groups the item 0, which is below all others.
  void DropGroups() const {
    const unsigned size = problem_.experts / problem_.groups;
    for (unsigned group = 0; group < problem_.groups; ++group) {
      FindBest(items_ + group * size, size, 2);
      const routing::BestTwo two{routing::KeyIn(best_[0]), routing::KeyIn(best_[1])};
      group_items_[group] = routing::ItemOf(two.GroupKey(), group);
    }
    FindBest(group_items_, problem_.groups, problem_.kept_groups);
    const Item last_kept = best_[problem_.kept_groups - 1];
    for (unsigned group = 0; group < problem_.groups; ++group) {
      if (group_items_[group] < last_kept) std::fill_n(items_ + group * size, size, 0);
    }
  }

  // Writes the `k` greatest of `items` to `best_`, in descending order.
  void FindBest(const Item* items, std::size_t count, unsigned k) const {
    if (k > kMaxPasses) {
      std::partial_sort_copy(items, items + count, best_, best_ + k, std::greater());
      return;
    }
    Item last = ~Item{0};
    for (unsigned j = 0; j < k; ++j) {
      // Items from `last` up wrap around, and so lie farther below it than all others.
      Item gap = ~Item{0};
      for (std::size_t i = 0; i < count; ++i) gap = std::min(gap, last - 1 - items[i]);
      best_[j] = last = last - 1 - gap;
    }
  }

  RoutingProblem problem_;
  RoutingProblem::Data data_;
  Item *items_, *group_items_, *best_;
  float *logits_, *bias_;
};

}  // namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::inline triops_abi::cpu {
namespace {

// Of one thread, in whole cache lines.
std::int64_t ScratchBytes(const base::RoutingProblem& problem) {
  constexpr std::int64_t kBytesPerExpert = HWY_NAMESPACE::TokenRouter::kBytesPerExpert;
  return math::CeilDiv(problem.experts * kBytesPerExpert, kCacheLine) * kCacheLine;
}

}  // namespace

ExpertRouter::ExpertRouter(const base::RoutingProblem& problem, core::Workspace& workspace)
    : problem_(problem),
      threads_(static_cast<int>(
          std::min<std::int64_t>(ThreadsFor(static_cast<double>(problem.tokens) *
                                            static_cast<double>(ScratchBytes(problem))),
                                 problem.tokens))),
      scratch_(workspace.Reserve<char>(threads_ * ScratchBytes(problem))) {}

void ExpertRouter::Run(const core::Context& context, const base::RoutingProblem::Data& data) const {
  const auto route = TRIOPS_DISPATCH(TokenRouter::Run);
  const int parts = std::min(threads_, ThreadCount());
  ParallelFor(parts, kBytesPerThread, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t part = begin; part < end; ++part) {
      route(problem_, data, scratch_.In(context) + part * ScratchBytes(problem_),
            Span{0, problem_.tokens}.Part(part, parts));
    }
  });
}

}  // namespace infini::ops::inline triops_abi::cpu
#endif
