// Rejection sampling from summarized rows, with a block for each row that has no small k.
// 1. Pick a group by its mass, and then a token in it.
// 2. For top-p, weigh the tokens before that one. If they fill the nucleus, pick again among them.
// Where rows are few, several blocks make the same first pick and share the first weighing, and the
// last to finish goes on alone. The kernel also writes the logprob of every row's token.

#include "gpu/sampling/block_row.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling {
namespace {

using base::SamplingRequest;

// In place of a token, where another block of the row writes it.
constexpr std::int32_t kElsewhere = -2;

// The last block to call this sees what all have stored before.
__device__ bool IsLastToArrive(unsigned* arrivals, unsigned blocks) {
  __shared__ bool is_last;
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    is_last = atomicAdd(arrivals, 1U) == blocks - 1;
    __threadfence();
  }
  __syncthreads();
  return is_last;
}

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
#pragma unroll 1
  for (auto i = static_cast<std::int32_t>(threadIdx.x); i < kGroupSize; i += blockDim.x)
    logits[i] = row.reader().At(first + i);
  const BlockCdf cdf(kGroupSize, [&](std::int32_t i) {
    return cut.Keeps(logits[i], first + i) ? weights(logits[i]) : 0;
  });
  const std::int32_t place =
      cdf.Find(Rescale(target - group.before, group.mass, cdf.total())).index;
  return KeyOf(logits[place], first + place);
}

// `bound` is that of min-p and top-k.
__device__ __forceinline__ std::int32_t DrawByRejection(const BlockRow& row,
                                                        const SamplingRequest& request,
                                                        bool has_cut, Key bound, Share share,
                                                        unsigned* arrivals) {
  const Weights weights(row.max(), request.temperature);
  const Mass whole = request.is_joint ? row.WholeMass(weights) : 0;
  Mass limit = kAllMass;
  Mass total = 0;
  bool is_weighed = false;
  const auto mass_of = [&](std::int32_t group) {
    return is_weighed ? row.WeighedMass(group, Cut(bound)) : weights.OfGroup(row.summary(group));
  };
  for (std::uint32_t round = 0;; ++round) {
    // After the first round, `bound` lies just before the key that was picked.
    if (round > 0 || has_cut) {
      const DroppedMass dropped(total, limit);
      row.Weigh(weights, bound, share, [&](std::int32_t group, Mass mass) {
        return round > 0 && dropped.Add(mass_of(group), mass);
      });
      // A block that leaves here never arrives, so no other goes on with its masses.
      if (dropped.IsEnough()) return TokenOf(bound + 1);
      if (share.parts > 1 && !IsLastToArrive(arrivals, share.parts)) return kElsewhere;
      share = {};
      is_weighed = true;
    }
    const BlockCdf groups(row.groups(), mass_of);
    total = groups.total();
    if (round > 0 && total < limit) return TokenOf(bound + 1);
    if (round == 0) limit = TopPLimit(request.top_p, request.is_joint ? whole : total);
    const Mass target = request.UniformBelow(total, round);
    const Key key = PickInGroup(row, weights, Cut(bound), groups.Find(target), target);
    if (limit == kAllMass) return TokenOf(key);
    bound = key - 1;
  }
}

__device__ __forceinline__ std::int32_t Draw(const RowSetup& setup, Share share) {
  const SamplingRequest& request = setup.request;
  const BlockRow row(setup);
  if (!setup.is_valid || !CanDraw(row.max())) return share.part == 0 ? -1 : kElsewhere;
  const Key bound = request.KeptCount(setup.vocabulary) > 0
                        ? setup.state->bound
                        : MinPBound(row.max(), request.temperature, request.min_p);
  return DrawByRejection(row, request, request.HasCut(setup.vocabulary), bound, share,
                         &setup.state->arrivals);
}

__global__ void __launch_bounds__(kMaxSearchThreads, 2)
    SampleRejection(const TRIOPS_GRID_CONSTANT Arguments arguments,
                    const math::Divider<std::uint32_t> rows, const unsigned parts) {
  const base::SamplingProblem& problem = arguments.problem;
  const auto [part, index] = rows.Divide(blockIdx.x);
  const RowSetup& setup = RowSetup::Load(arguments, index, /*is_raw=*/false);
  GridDependencySync();
  if (part > 0 && !setup.request.NeedsWeighing(setup.vocabulary)) return;
  std::int32_t token = kElsewhere;
  if (!setup.request.IsListed(setup.vocabulary)) {
    token = Draw(setup, {part, parts});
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
  const std::int64_t rows = arguments.problem.rows;
  Launch(context, SampleRejection, WithPdl({rows * blocks.parts, blocks.threads}), arguments,
         math::Divider<std::uint32_t>(rows), blocks.parts);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling
