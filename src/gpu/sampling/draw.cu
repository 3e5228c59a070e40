// Draws a token from each summarized row, with one block, as docs/contributing/sampling.md defines.
// - A small k: sort the first k keys, which lie in the k best groups. Top-p and the draw are then
//   searches in their running sums.
// - Any other row, by rejection: pick a group by its mass, and then a token in it. Weigh the tokens
//   before that one. If they fill top-p, draw again among them.
// Where rows are few, several blocks make the same first pick and share its weighing, and the last
// to finish goes on alone. One more block for each row finds the best tokens for logprobs.

#include "gpu/sampling/block_select.cuh"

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

__device__ __forceinline__ std::int32_t DrawFromList(const BlockRow& row,
                                                     const SamplingRequest& request,
                                                     std::int32_t count, Key bound) {
  const Weights weights(row.max(), request.temperature);
  const Mass whole = request.is_joint ? row.WholeMass(weights) : 0;
  const BlockSelect select(row);
  const Key* const keys = select.sorted();
  const BlockCdf cdf(static_cast<std::int32_t>(select.SortFirst(count, bound)),
                     [&](std::int32_t i) { return weights(LogitOf(keys[i])); });
  Mass kept = cdf.total();
  if (const Mass limit = TopPLimit(request.top_p, request.is_joint ? whole : kept); limit < kept) {
    const CdfItem last = cdf.Find(limit - 1);
    kept = last.before + last.mass;
  }
  return TokenOf(keys[cdf.Find(request.UniformBelow(kept, 0)).index]);
}

// The key at `target` in the running sums of the groups, of which `group` holds it.
__device__ __forceinline__ Key PickInGroup(const BlockRow& row, const Weights& weights,
                                           const Cut& cut, const CdfItem& group, Mass target) {
  __shared__ float logits[kGroupSize];
  const std::int32_t first = group.index * kGroupSize;
  for (auto i = static_cast<std::int32_t>(threadIdx.x); i < kGroupSize; i += blockDim.x)
    logits[i] = row.reader().At(first + i);
  const BlockCdf cdf(kGroupSize, [&](std::int32_t i) {
    return cut.Keeps(logits[i], first + i) ? weights(logits[i]) : 0;
  });
  const std::int32_t place =
      cdf.Find(Rescale(target - group.before, group.mass, cdf.total())).index;
  return KeyOf(logits[place], first + place);
}

__device__ __forceinline__ std::int32_t DrawByRejection(const BlockRow& row,
                                                        const SamplingRequest& request,
                                                        std::int32_t vocabulary, Key bound,
                                                        Share share, unsigned* arrivals) {
  const Weights weights(row.max(), request.temperature);
  const Mass whole = request.is_joint ? row.WholeMass(weights) : 0;
  if (const std::int32_t count = request.KeptCount(vocabulary); count > 0)
    bound = BlockSelect(row).ByCount(count, bound).high;
  Mass limit = kAllMass;
  for (std::uint32_t round = 0;; ++round) {
    const bool needs_weighing = round > 0 || request.HasCut(vocabulary);
    if (needs_weighing) {
      row.Weigh(weights, bound, share);
      if (share.parts > 1 && !IsLastToArrive(arrivals, share.parts)) return kElsewhere;
      share = {};
    }
    const Cut cut(bound);
    const BlockCdf groups(row.groups(), [&](std::int32_t group) {
      return needs_weighing ? row.WeighedMass(group, cut) : weights.OfGroup(row.summary(group));
    });
    // After the first round, `bound` lies just before the key that was picked.
    if (round > 0 && groups.total() < limit) return TokenOf(bound + 1);
    if (round == 0) limit = TopPLimit(request.top_p, request.is_joint ? whole : groups.total());
    const Mass target = request.UniformBelow(groups.total(), round);
    const Key key = PickInGroup(row, weights, cut, groups.Find(target), target);
    if (limit == kAllMass) return TokenOf(key);
    bound = key - 1;
  }
}

__device__ __forceinline__ std::int32_t Draw(const Arguments& arguments, std::uint32_t index,
                                             const RowSetup& setup, Share share) {
  const SamplingRequest& request = setup.request;
  const std::int32_t vocabulary = arguments.problem.vocabulary;
  const std::int32_t none = share.part == 0 ? -1 : kElsewhere;
  if (!setup.is_valid || (share.part > 0 && !request.NeedsWeighing(vocabulary))) return none;
  const BlockRow row(setup, arguments.scratch.Summaries(index), arguments.scratch.groups);
  if (!CanDraw(row.max())) return none;
  const Key bound = MinPBound(row.max(), request.temperature, request.min_p);
  if (request.IsListed(vocabulary))
    return DrawFromList(row, request, request.KeptCount(vocabulary), bound);
  return DrawByRejection(row, request, vocabulary, bound, share, &arguments.arrivals[index]);
}

__device__ __forceinline__ void WriteTopLogprobs(const Arguments& arguments, std::uint32_t index,
                                                 const RowSetup& setup) {
  const BlockRow row(setup, arguments.scratch.RawSummaries(index), arguments.scratch.groups);
  const auto count = static_cast<unsigned>(arguments.problem.top_count);
  const BlockSelect select(row);
  const bool has_tokens = CanDraw(row.max());
  if (has_tokens) select.SortFirst(count, LastKeyOf(-kInfinity));
  const Mass total = has_tokens ? row.WholeMass({row.max(), 1}) : 0;
  for (unsigned i = threadIdx.x; i < count; i += blockDim.x) {
    const Key key = select.sorted()[i];
    arguments.data.top_tokens.At<std::int64_t>(index, i) = has_tokens ? TokenOf(key) : -1;
    arguments.data.top_logprobs.At<float>(index, i) =
        has_tokens ? Logprob(LogitOf(key), row.max(), total) : kNan;
  }
}

__device__ __forceinline__ void WriteLogprob(const Arguments& arguments, std::uint32_t index,
                                             const RowSetup& setup, std::int32_t token) {
  float logprob = kNan;
  if (token >= 0) {
    const float logit = setup.reader.RawAt(token);
    const BlockRow row(setup, arguments.scratch.RawSummaries(index), arguments.scratch.groups);
    const Mass total = row.WholeMass({row.max(), 1});
    if (threadIdx.x == 0) logprob = Logprob(logit, row.max(), total);
  }
  if (threadIdx.x == 0) arguments.data.logprobs.At<float>(index) = logprob;
}

__global__ void __launch_bounds__(kMaxSearchThreads, 2)
    SampleDraw(const TRIOPS_GRID_CONSTANT Arguments arguments,
               const math::Divider<std::uint32_t> rows, const unsigned parts) {
  const auto [part, index] = rows.Divide(blockIdx.x);
  const bool finds_best = part == parts;
  const RowSetup& setup = RowSetup::Load(arguments, index, /*is_raw=*/finds_best);
  GridDependencySync();
  if (finds_best) return WriteTopLogprobs(arguments, index, setup);
  const std::int32_t token = Draw(arguments, index, setup, {part, parts});
  if (token == kElsewhere) return;
  if (threadIdx.x == 0) arguments.data.SetToken(index, token);
  if (arguments.problem.HasLogprobs()) WriteLogprob(arguments, index, setup, token);
}

}  // namespace

void LaunchDraw(const core::Context& context, const Arguments& arguments, RowBlocks blocks) {
  const base::SamplingProblem& problem = arguments.problem;
  const Grid grid{problem.rows * (blocks.parts + (problem.top_count > 0 ? 1 : 0)), blocks.threads,
                  BlockSelect::SharedBytes(problem, blocks.threads)};
  Launch(context, SampleDraw, WithPdl(grid), arguments, math::Divider<std::uint32_t>(problem.rows),
         blocks.parts);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling
