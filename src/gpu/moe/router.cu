// Top-k gating, for all three routers. A warp takes a token: it turns the logits into ranking
// keys, drops the worst groups, selects the best experts (warp_select.cuh), and computes their
// weights from their logits. `RouteInRegisters` gives each lane 4 to 16 consecutive experts, and
// serves a k of up to 32 if a power of two of lanes make a group. `RouteInMemory` serves the rest.

#include <algorithm>
#include <array>
#include <bit>

#include "gpu/moe/moe.h"
#include "gpu/moe/tuning.h"
#include "gpu/moe/warp_select.cuh"
#include "gpu/moe/warp_tasks.cuh"
#include "gpu/primitives/pack.cuh"
#include "vendor_math.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using base::RoutingProblem;
namespace routing = math::routing;
using routing::Item;
using routing::Scoring;
using Library = math::fn::Library<OwnMath>;

// The key of an expert whose group is dropped, or which has been picked. It is below all others.
constexpr std::uint32_t kExcluded = 0;

// A lane's consecutive floats, of any of the routers' dtypes. Loading them is apart from widening
// them, so that the logits and the bias are in flight together.
template <int kCount>
class LaneFloats {
 public:
  // Loads from element `first` on, where `left` exist. The others are NaN, and so rank last.
  __device__ __forceinline__ void Load(const void* data, DataType dtype, std::int64_t first,
                                       int left) {
    if (dtype == DataType::kFloat32) {
      LoadWords(static_cast<const std::uint32_t*>(data) + first, left, wide_);
    } else {
      LoadWords(static_cast<const std::uint16_t*>(data) + first, left, narrow_);
    }
  }

  __device__ __forceinline__ std::array<float, kCount> Widen(DataType dtype) const {
    if (dtype == DataType::kBFloat16) return WidenAs<math::BFloat16>(narrow_);
    return dtype == DataType::kFloat16 ? WidenAs<math::Float16>(narrow_) : WidenAs<float>(wide_);
  }

 private:
  template <class Word>
  __device__ __forceinline__ static void LoadWords(const Word* from, int left,
                                                   Pack<Word, kCount>& pack) {
    using Loaded = Pack<Word, kCount>;
    if (left >= kCount && reinterpret_cast<std::uintptr_t>(from) % alignof(Loaded) == 0)
        [[likely]] {
      pack = *reinterpret_cast<const Loaded*>(from);
    } else {
      pack = Loaded::From([&](int i) { return i < left ? from[i] : static_cast<Word>(~0U); });
    }
  }

  template <class T, class Words>
  __device__ __forceinline__ static std::array<float, kCount> WidenAs(const Words& words) {
    std::array<float, kCount> floats;
#pragma unroll
    for (int i = 0; i < kCount; ++i) floats[i] = math::Widen<Halves>(math::FromBits<T>(words[i]));
    return floats;
  }

  Pack<std::uint32_t, kCount> wide_{};
  Pack<std::uint16_t, kCount> narrow_{};
};

// As `WarpReduce`, for the first `lanes` only. Most models pick at most 8 experts.
template <class Combine>
__device__ __forceinline__ float ReduceFirst(unsigned lanes, float value, const Combine& combine) {
#pragma unroll
  for (unsigned distance = 1; distance < kLogicalWarp; distance *= 2) {
    if (distance == 8 && lanes <= 8) break;
    value = combine(value, ShuffleXor(value, distance));
  }
  return value;
}

// The normalizer of the logits that `for_each` visits on the first `lanes`. Only those get it.
template <class ForEach>
__device__ __forceinline__ routing::Normalizer Normalize(Scoring scoring, unsigned lanes,
                                                         const ForEach& for_each) {
  float shift = routing::kMasked;
  for_each([&](float logit) { shift = fmaxf(shift, routing::Exponent(scoring, logit)); });
  shift = ReduceFirst(lanes, shift, [](float a, float b) { return fmaxf(a, b); });
  float sum = 0;
  for_each([&](float logit) { sum += routing::Term(Library{}, scoring, logit, shift); });
  return {shift, ReduceFirst(lanes, sum, [](float a, float b) { return a + b; })};
}

template <std::size_t kCount>
__device__ __forceinline__ std::array<float, kCount> Masked(const RoutingProblem& problem,
                                                            std::array<float, kCount> logits) {
#pragma unroll
  for (float& logit : logits) logit = routing::MaskAbove(problem.largest_logit, logit);
  return logits;
}

// Whether this lane's group is among the best. Each has 2 to the `log_lanes` neighbouring lanes.
template <int kCount>
__device__ __forceinline__ bool IsGroupKept(const RoutingProblem& problem, unsigned log_lanes,
                                            const std::uint32_t (&keys)[kCount],
                                            WarpItemList list) {
  routing::BestTwo two;
#pragma unroll
  for (const std::uint32_t key : keys) two.Add(key);
#pragma unroll 1
  for (unsigned distance = 1; distance < 1U << log_lanes; distance *= 2) {
    const routing::BestTwo other{ShuffleXor(two.first, distance), ShuffleXor(two.second, distance)};
    two.Add(other.first);
    two.Add(other.second);
  }
  const unsigned group = LaneId() >> log_lanes;
  const Item item = routing::ItemOf(two.GroupKey(), group);
  if (LaneId() == group << log_lanes) list[group] = item;
  list.Close(kLogicalWarp >> log_lanes);
  const bool is_kept = list.RankOf(item, problem.groups) < problem.kept_groups;
  SyncWarp();
  return is_kept;
}

template <int kCount, bool kHasBias>
__global__ void __launch_bounds__(kStreamingThreads)
    RouteInRegisters(const RowTasks tokens, const RoutingProblem problem,
                     const RoutingProblem::Data data, const unsigned log_group_lanes) {
  struct alignas(kPackBytes) Scratch {
    Item list[kLogicalWarp * kCount + WarpItemList::kBatch];
    Pack<float, kCount> logits[kLogicalWarp];
    unsigned picks[kLogicalWarp];
  };
  __shared__ Scratch block_scratch[kTaskWarps];
  Scratch& scratch = block_scratch[WarpId()];
  const WarpItemList list(scratch.list);
  const unsigned task = WarpTask();
  const std::int64_t token = tokens.first_row + task;
  const unsigned first = LaneId() * kCount;
  GridDependencySync();
  if (task >= tokens.count) return;

  // Load.
  const auto left = static_cast<int>(problem.experts - first);
  LaneFloats<kCount> loaded, loaded_bias;
  loaded.Load(data.logits, problem.dtype, token * problem.token_stride + first, left);
  if constexpr (kHasBias) loaded_bias.Load(data.bias, problem.bias_type, first, left);
  const std::array logits = Masked(problem, loaded.Widen(problem.dtype));
  scratch.logits[LaneId()] = Pack<float, kCount>::From([&](int i) { return logits[i]; });
  routing::Normalizer normalizer;
  if (problem.NeedsSoftmax(data)) {
    normalizer = Normalize(Scoring::kSoftmax, kLogicalWarp, [&](const auto& body) {
#pragma unroll
      for (const float logit : logits) body(logit);
    });
  }

  // Make the keys.
  std::uint32_t keys[kCount];
  if constexpr (kHasBias) {
    const std::array bias = loaded_bias.Widen(problem.bias_type);
    routing::VisitScoring(problem.scoring, [&](Scoring scoring) {
#pragma unroll
      for (int i = 0; i < kCount; ++i)
        keys[i] = routing::BiasedKey(Library{}, scoring, logits[i], bias[i], normalizer);
    });
    const bool is_kept =
        !problem.DropsGroups() || IsGroupKept(problem, log_group_lanes, keys, list);
#pragma unroll
    for (std::uint32_t& key : keys) key = is_kept ? key : kExcluded;
  } else {
#pragma unroll
    for (int i = 0; i < kCount; ++i) keys[i] = routing::KeyOf(logits[i]);
  }

  // Select.
  const auto for_each_item = [&](const auto& body) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) body(routing::ItemOf(keys[i], first + i));
  };
  list.Select(problem.k, for_each_item,
              [&](unsigned rank, unsigned id) { scratch.picks[rank] = id; });

  // Weigh, with a lane for each pick.
  const bool has_pick = LaneId() < problem.k;
  const unsigned id = has_pick ? scratch.picks[LaneId()] : 0;
  const float logit = has_pick ? reinterpret_cast<float*>(scratch.logits)[id] : routing::kMasked;
  if (problem.renormalize) {
    const float exponent = routing::Exponent(problem.scoring, logit);
    normalizer.shift =
        kHasBias ? ReduceFirst(problem.k, exponent, [](float a, float b) { return fmaxf(a, b); })
                 : Shuffle(exponent, FirstPhysicalLane());
  }
  const float term = routing::Term(Library{}, problem.scoring, logit, normalizer.shift);
  if (problem.renormalize)
    normalizer.sum = ReduceFirst(problem.k, term, [](float a, float b) { return a + b; });
  if (has_pick) problem.Store(data, token, LaneId(), id, routing::Divided(term, normalizer.sum));
}

// Excludes the experts outside the best groups. A lane takes a group at a time.
__device__ void DropGroups(const RoutingProblem& problem, std::uint32_t* keys, WarpItemList list) {
  const unsigned size = problem.experts / problem.groups;
  for (unsigned group = LaneId(); group < problem.groups; group += kLogicalWarp) {
    routing::BestTwo two;
    for (unsigned i = 0; i < size; ++i) two.Add(keys[group * size + i]);
    list[group] = routing::ItemOf(two.GroupKey(), group);
  }
  list.Close(problem.groups);
  for (unsigned group = LaneId(); group < problem.groups; group += kLogicalWarp) {
    if (list.RankOf(list[group], problem.groups) < problem.kept_groups) continue;
    for (unsigned i = 0; i < size; ++i) keys[group * size + i] = kExcluded;
  }
  SyncWarp();
}

// The logits and the keys are in shared memory, or else in `workspace`. The lanes take turns, with
// a few consecutive experts at a time. It selects 32 experts in a round.
template <bool kIsShared>
__global__ void __launch_bounds__(kStreamingThreads)
    RouteInMemory(const RowTasks tokens, const RoutingProblem problem,
                  const RoutingProblem::Data data, const RouterScratch scratch,
                  char* const workspace) {
  constexpr int kCount = moe_tuning::kMemoryLaneExperts;
  using Logits = Pack<float, kCount>;
  using Keys = Pack<std::uint32_t, kCount>;
  const unsigned task = WarpTask();
  const std::int64_t token = tokens.first_row + task;
  GridDependencySync();
  if (task >= tokens.count) return;
  auto* const logits = reinterpret_cast<float*>(
      kIsShared ? static_cast<char*>(DynamicSharedMemory()) + WarpId() * scratch.bytes
                : workspace + task * scratch.bytes);
  auto* const keys = reinterpret_cast<std::uint32_t*>(logits + scratch.padded_experts);
  auto* const items = reinterpret_cast<Item*>(keys + scratch.padded_experts);
  auto* const picks = reinterpret_cast<unsigned*>(items + scratch.list_size);
  const WarpItemList list(items);
  const auto for_each_turn = [&](const auto& body) {
#pragma unroll 1
    for (unsigned turn = 0; turn < problem.experts; turn += kLogicalWarp * kCount) {
      const unsigned first = turn + LaneId() * kCount;
      body(first, *reinterpret_cast<Logits*>(logits + first),
           *reinterpret_cast<Keys*>(keys + first));
    }
  };

  // Load, and make the keys.
  for_each_turn([&](unsigned first, Logits& own_logits, Keys& own_keys) {
    LaneFloats<kCount> loaded;
    loaded.Load(data.logits, problem.dtype, token * problem.token_stride + first,
                static_cast<int>(problem.experts - first));
    const std::array values = Masked(problem, loaded.Widen(problem.dtype));
    own_logits = Logits::From([&](int i) { return values[i]; });
    own_keys = Keys::From([&](int i) { return routing::KeyOf(values[i]); });
  });
  routing::Normalizer normalizer;
  if (problem.NeedsSoftmax(data)) {
    normalizer = Normalize(Scoring::kSoftmax, kLogicalWarp, [&](const auto& body) {
      for_each_turn([&](unsigned /*first*/, const Logits own_logits, const Keys& /*keys*/) {
#pragma unroll
        for (int i = 0; i < kCount; ++i) body(own_logits[i]);
      });
    });
  }
  if (data.bias != nullptr) {
    for_each_turn([&](unsigned first, const Logits own_logits, Keys& own_keys) {
      LaneFloats<kCount> loaded;
      loaded.Load(data.bias, problem.bias_type, first, static_cast<int>(problem.experts - first));
      const std::array bias = loaded.Widen(problem.bias_type);
      routing::VisitScoring(problem.scoring, [&](Scoring scoring) {
        own_keys = Keys::From([&](int i) {
          return routing::BiasedKey(Library{}, scoring, own_logits[i], bias[i], normalizer);
        });
      });
    });
  }
  SyncWarp();
  if (problem.DropsGroups()) DropGroups(problem, keys, list);

  // Select.
  const auto for_each_item = [&](const auto& body) {
    for_each_turn([&](unsigned first, const Logits& /*logits*/, const Keys own_keys) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) body(routing::ItemOf(own_keys[i], first + i));
    });
  };
#pragma unroll 1
  for (unsigned done = 0; done < problem.k; done += kLogicalWarp) {
    const auto pick = [&](unsigned rank, unsigned id) {
      picks[done + rank] = id;
      keys[id] = kExcluded;
    };
    list.Select(std::min(problem.k - done, +kLogicalWarp), for_each_item, pick);
  }

  // Weigh.
  if (problem.renormalize) {
    normalizer = Normalize(problem.scoring, problem.k, [&](const auto& body) {
#pragma unroll 1
      for (unsigned j = LaneId(); j < problem.k; j += kLogicalWarp) body(logits[picks[j]]);
    });
  }
#pragma unroll 1
  for (unsigned j = LaneId(); j < problem.k; j += kLogicalWarp) {
    problem.Store(data, token, j, picks[j],
                  routing::Weight(Library{}, problem.scoring, logits[picks[j]], normalizer));
  }
}

// The experts of a lane in `RouteInRegisters`, or 0 if that cannot run the problem.
int LaneExperts(const RoutingProblem& problem) {
  const unsigned group_size = problem.experts / problem.groups;
  for (unsigned count = 4; count <= moe_tuning::kMaxLaneExperts; count *= 2) {
    const bool lanes_make_groups = group_size >= count && std::has_single_bit(group_size);
    if (problem.experts <= count * kLogicalWarp && problem.k <= kLogicalWarp &&
        (!problem.DropsGroups() || lanes_make_groups))
      return static_cast<int>(count);
  }
  return 0;
}

RouterScratch ScratchFor(const RoutingProblem& problem) {
  constexpr int kTurn = kLogicalWarp * moe_tuning::kMemoryLaneExperts;
  const std::int64_t padded = math::CeilDiv<std::int64_t>(problem.experts, kTurn) * kTurn;
  const std::int64_t candidates = padded / kLogicalWarp * std::min(problem.k, kLogicalWarp);
  const std::int64_t list_size =
      std::max<std::int64_t>({candidates, problem.groups, kLogicalWarp}) + WarpItemList::kBatch;
  const std::int64_t words = 2 * padded + 2 * list_size + problem.k;
  return {padded, list_size, math::CeilDiv(4 * words, kPackBytes) * kPackBytes};
}

template <int kCount>
auto RegisterKernel(bool has_bias) {
  return has_bias ? RouteInRegisters<kCount, true> : RouteInRegisters<kCount, false>;
}

}  // namespace

ExpertRouter::ExpertRouter(const RoutingProblem& problem, core::Workspace& workspace)
    : problem_(problem), lane_experts_(LaneExperts(problem)), scratch_(ScratchFor(problem)) {
  if (kTaskWarps * scratch_.bytes <= moe_tuning::kMaxRouterSharedBytes) return;
  workspace_tokens_ =
      std::clamp<std::int64_t>(moe_tuning::kMaxRouterWorkspace / scratch_.bytes, 1, problem.tokens);
  workspace_ = workspace.Reserve<char>(workspace_tokens_ * scratch_.bytes);
}

void ExpertRouter::Run(const core::Context& context, const RoutingProblem::Data& data) const {
  const bool has_workspace = workspace_tokens_ > 0;
  const auto launch = [&](const RowTasks& tokens) {
    if (has_workspace) {
      return Launch(context, RouteInMemory<false>, WarpTaskGrid(tokens.count), tokens, problem_,
                    data, scratch_, workspace_.In(context));
    }
    if (lane_experts_ == 0) {
      const auto shared_bytes = static_cast<std::size_t>(kTaskWarps * scratch_.bytes);
      return Launch(context, RouteInMemory<true>, WarpTaskGrid(tokens.count, shared_bytes), tokens,
                    problem_, data, scratch_, nullptr);
    }
    const bool has_bias = data.bias != nullptr;
    const auto kernel = lane_experts_ == 4   ? RegisterKernel<4>(has_bias)
                        : lane_experts_ == 8 ? RegisterKernel<8>(has_bias)
                                             : RegisterKernel<16>(has_bias);
    const unsigned group_lanes = problem_.experts / problem_.groups / lane_experts_;
    Launch(context, kernel, WarpTaskGrid(tokens.count), tokens, problem_, data,
           static_cast<unsigned>(std::countr_zero(group_lanes)));
  };
  LaunchRowTasks(problem_.tokens, 1, launch, has_workspace ? workspace_tokens_ : problem_.tokens);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
