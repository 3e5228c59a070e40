// Rejection sampling from summarized rows, with a block for each row that has no small k.
// 1. Pick a group by its mass, and then a token in it.
// 2. For top-p, weigh the tokens before that one: sum their masses. If they fill the nucleus, pick
//    again among them.
// Where rows are few, several blocks share the weighings (row_barrier.cuh). The kernel also writes
// the logprob of every row's token.

#include "gpu/sampling/block_row.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling {
namespace {

using base::SamplingRequest;

// Stands for a token that another block of the row writes.
constexpr std::int32_t kElsewhere = -2;

// Sums the mass that a weighing finds beyond its bound. Once that exceeds what top-p drops, the
// pick lies in the nucleus, and the rest of the row need not be read. At a p of 0.95 that takes a
// fifth of a flat row on average. All threads must make it, and ask `IsEnough`.
class DroppedMass {
 public:
  // `total` is the mass before the weighing. The margin is far above the error of the summaries.
  __device__ DroppedMass(Mass total, Mass limit)
      : shift_(BitWidth(total >> 31)),
        needed_(
            static_cast<unsigned>((total - std::min(+limit, +total) + (total >> 12)) >> shift_)) {
    if (threadIdx.x == 0) Sum() = 0;
    __syncthreads();
  }

  // Returns whether it is enough by now.
  __device__ bool Add(Mass before, Mass after) const {
    const auto dropped = static_cast<unsigned>((before > after ? before - after : 0) >> shift_);
    return atomicAdd(&Sum(), dropped) + dropped > needed_;
  }

  __device__ bool IsEnough() const {
    __syncthreads();
    return Sum() > needed_;
  }

 private:
  __device__ static unsigned& Sum() {
    __shared__ unsigned sum;
    return sum;
  }

  int shift_;
  unsigned needed_;
};

// The key at `target` in the running sums of the groups, of which `group` holds it.
__device__ __forceinline__ Key PickInGroup(const BlockRow& row, const Weights& weights,
                                           const Cut& cut, const CdfItem& group, Mass target) {
  __shared__ float logits[kGroupSize];
  const std::int32_t first = group.index * kGroupSize;
  const RowSetup& setup = row.setup();
  if (row.scans_lists()) {
    Slice slice{};
    if (threadIdx.x < kSubwarpLanes) slice = setup.reader.Load(group.index);
    setup.scanner.Apply(slice, group.index, 1, [](unsigned i) { return i; });
#pragma unroll
    for (int i = 0; i < Slice::kSize; ++i) {
      if (threadIdx.x < kSubwarpLanes) logits[slice.TokenAt(i) - first] = slice.logits[i];
    }
  } else {
#pragma unroll 1
    for (auto i = static_cast<std::int32_t>(threadIdx.x); i < kGroupSize; i += blockDim.x)
      logits[i] = setup.reader.At(first + i);
  }
  BlockCdf cdf(kGroupSize, [&](std::int32_t i) {
    return cut.Keeps(logits[i], first + i) ? weights(logits[i]) : 0;
  });
  const std::int32_t place =
      cdf.Find(Rescale(target - group.before, group.mass, cdf.total())).index;
  return KeyOf(logits[place], first + place);
}

// What a round of rejection leaves for the next.
struct Candidates {
  Key bound;   // After the first round, it lies just before the key that was picked.
  Mass total;  // Of the keys that the pick was made from.
  Mass limit;
};

// `bound` is that of min-p and top-k.
__device__ __forceinline__ std::int32_t DrawByRejection(const BlockRow& row,
                                                        const SamplingRequest& request,
                                                        bool has_cut, Key bound,
                                                        RowBarrier& barrier) {
  const Weights weights(row.max(), request.temperature);
  const Mass whole = request.is_joint ? row.WholeMass(weights) : 0;
  Candidates left{bound, 0, kAllMass};
  bool is_weighed = false;
  const auto mass_of = [&](std::int32_t group) {
    return is_weighed ? row.WeighedMass(group) : weights.OfGroup(row.summary(group));
  };
  for (std::uint32_t round = 0;; ++round) {
    if (round > 0 || has_cut) {
      const DroppedMass dropped(left.total, left.limit);
      const unsigned read =
          row.Weigh(weights, left.bound, barrier.share(), [&](std::int32_t group, Mass mass) {
            return round > 0 && dropped.Add(mass_of(group), mass);
          });
      // A block that returns here never arrives, so no other goes on with its masses.
      if (dropped.IsEnough()) return TokenOf(left.bound + 1);
      is_weighed = true;
      const RowBarrier::Role role = barrier.Arrive(request.top_p < 1 ? read : 0, left);
      if (role == RowBarrier::Role::kLeave) return kElsewhere;
      if (role == RowBarrier::Role::kFollow) continue;
    }
    auto groups = LongCdf(row.groups(), mass_of);
    left.total = groups.total();
    if (round > 0 && left.total < left.limit) return TokenOf(left.bound + 1);
    if (round == 0) left.limit = TopPLimit(request.top_p, request.is_joint ? whole : +left.total);
    const Mass target = request.UniformBelow(left.total, round);
    const Key key = PickInGroup(row, weights, Cut(left.bound), groups.Find(target), target);
    if (left.limit == kAllMass) return TokenOf(key);
    left.bound = key - 1;
    // Without a weighing, all blocks have made the same pick.
    if (is_weighed) barrier.Release(left);
  }
}

__device__ __forceinline__ std::int32_t Draw(const RowSetup& setup, bool scans_lists) {
  const SamplingRequest& request = setup.request;
  const BlockRow row(setup, scans_lists);
  if (!setup.is_valid || !CanDraw(row.max())) return setup.share.part == 0 ? -1 : kElsewhere;
  const Key bound = request.KeptCount(setup.vocabulary) > 0
                        ? setup.state->bound
                        : MinPBound(row.max(), request.temperature, request.min_p);
  RowBarrier barrier = setup.BarrierAt(&RowExchange::top_p_barrier);
  const std::int32_t token =
      DrawByRejection(row, request, request.HasCut(setup.vocabulary), bound, barrier);
  if (token != kElsewhere) barrier.Dismiss();
  return token;
}

template <bool kScansLists>
__global__ void __launch_bounds__(kMaxSearchThreads, kSearchBlocksPerProcessor)
    SampleRejection(const TRIOPS_GRID_CONSTANT Arguments arguments,
                    const math::Divider<std::uint32_t> parts) {
  const base::SamplingProblem& problem = arguments.problem;
  const Share::Place place(blockIdx.x, parts);
  const std::uint32_t index = place.row;
  const RowSetup& setup = RowSetup::Load(arguments, index, {place.part, parts}, kScansLists);
  if (place.part > 0 && !setup.request.NeedsWeighing(setup.vocabulary)) return;
  GridDependencySync();
  std::int32_t token = kElsewhere;
  if (!setup.request.IsListed(setup.vocabulary)) {
    token = Draw(setup, kScansLists);
    if (threadIdx.x == 0 && token != kElsewhere) arguments.data.SetToken(index, token);
  } else if (problem.HasLogprobs()) {
    token = static_cast<std::int32_t>(arguments.data.out.Integer(index));
  }
  if (threadIdx.x != 0 || token == kElsewhere || !problem.HasLogprobs()) return;
  arguments.data.logprobs.At<float>(index) =
      token >= 0 ? Logprob(setup.reader.RawAt(token), setup.state->max, setup.state->mass) : kNan;
}

}  // namespace

void LaunchRejection(const core::Context& context, const Arguments& arguments, RowBlocks blocks) {
  const Grid grid{arguments.problem.rows * blocks.parts.divisor(), blocks.threads,
                  BlockRow::SharedBytes(arguments.ScansLists(), blocks.threads)};
  Launch(context, arguments.ScansLists() ? SampleRejection<true> : SampleRejection<false>,
         WithPdl(grid), arguments, blocks.parts);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling
