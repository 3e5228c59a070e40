// The top-k of summarized rows, with a block for each. The first k keys lie in the k best groups,
// so a radix select among the groups' maxima leaves few logits to read.
// - A row with a small k, or a greedy one, is finished here. The block sorts its first k keys.
//   Top-p and the draw are then searches in their running sums.
// - For a larger k, the block only finds the last key, and leaves the draw to `SampleRejection`.
// - For logprobs, a second block sorts the row's first raw keys, and sums its raw mass.

#include "gpu/sampling/block_select.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling {
namespace {

// `whole` is the row's mass, which only the joint order needs.
__device__ __forceinline__ std::int32_t DrawFromList(const Key* keys, std::int32_t size,
                                                     const base::SamplingRequest& request,
                                                     const Weights& weights, Mass whole) {
  const BlockCdf cdf(size, [&](std::int32_t i) { return weights(LogitOf(keys[i])); });
  Mass kept = cdf.total();
  if (const Mass limit = TopPLimit(request.top_p, request.is_joint ? whole : kept); limit < kept) {
    const CdfItem last = cdf.Find(limit - 1);
    kept = last.before + last.mass;
  }
  return TokenOf(keys[cdf.Find(request.UniformBelow(kept, 0)).index]);
}

// A row without a token has no mass.
__device__ __forceinline__ void WriteBest(const base::SamplingData& data, std::uint32_t index,
                                          const Key* keys, std::int32_t count, float max,
                                          Mass mass) {
#pragma unroll 1
  for (auto i = static_cast<std::int32_t>(threadIdx.x); i < count; i += blockDim.x) {
    data.top_tokens.At<std::int64_t>(index, i) = mass > 0 ? TokenOf(keys[i]) : -1;
    data.top_logprobs.At<float>(index, i) = mass > 0 ? Logprob(LogitOf(keys[i]), max, mass) : kNan;
  }
}

__global__ void __launch_bounds__(kMaxSearchThreads, 2)
    SampleTopK(const TRIOPS_GRID_CONSTANT Arguments arguments) {
  const auto rows = static_cast<std::uint32_t>(arguments.problem.rows);
  const bool is_raw = blockIdx.x >= rows;
  const std::uint32_t index = blockIdx.x - (is_raw ? rows : 0);
  const RowSetup& setup = RowSetup::Load(arguments, index, is_raw);
  GridDependencySync();
  const base::SamplingRequest& request = setup.request;
  const std::int32_t count = is_raw ? setup.top_count : request.KeptCount(setup.vocabulary);
  if (!is_raw && count <= 0) return;

  const BlockRow row(setup);
  const BlockSelect select(row);
  const bool has_tokens = CanDraw(row.max()) && (is_raw || setup.is_valid);
  const Key bound = is_raw || !has_tokens
                        ? LastKeyOf(-kInfinity)
                        : MinPBound(row.max(), request.temperature, request.min_p);
  if (is_raw || request.IsListed(setup.vocabulary)) {
    const std::int32_t size = has_tokens && count > 0 ? select.SortFirst(count, bound) : 0;
    const Weights weights(row.max(), is_raw ? 1 : request.temperature);
    const Mass whole = has_tokens && (is_raw || request.is_joint) ? row.WholeMass(weights) : 0;
    if (is_raw) {
      if (threadIdx.x == 0) {
        setup.state->max = row.max();
        setup.state->mass = whole;
      }
      WriteBest(arguments.data, index, select.sorted(), count, row.max(), whole);
    } else {
      const std::int32_t token =
          has_tokens ? DrawFromList(select.sorted(), size, request, weights, whole) : -1;
      if (threadIdx.x == 0) arguments.data.SetToken(index, token);
    }
  }
  // As an `else`, nvcc would place this rare case ahead of the usual one's code.
  if (request.KeptCount(setup.vocabulary) > base::SamplingRequest::kMaxListed && has_tokens &&
      !is_raw) {
    const Key last = select.ByCount(count, bound).high;
    if (threadIdx.x == 0) setup.state->bound = last;
  }
}

}  // namespace

void LaunchTopK(const core::Context& context, const Arguments& arguments, unsigned threads) {
  const base::SamplingProblem& problem = arguments.problem;
  const Grid grid{problem.rows * (problem.HasLogprobs() ? 2 : 1), threads,
                  BlockSelect::SharedBytes(problem, threads)};
  Launch(context, SampleTopK, WithPdl(grid), arguments);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling
