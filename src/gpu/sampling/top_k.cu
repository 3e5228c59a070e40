// The top-k of summarized rows, with a block for each, or several for a large k. The first k keys
// lie in the k best groups, so a radix select among the groups' maxima leaves few logits to read.
// - A row with a small k, or a greedy one, is finished here. The block sorts its first k keys.
//   Top-p and the draw are then searches in their running sums.
// - For a larger k, and for probabilities, it only finds the last key, and leaves the rest to the
//   next kernel. Where rows are few, several blocks share that.
// - For logprobs, another block sorts the row's first raw keys, and sums its raw mass.

#include "gpu/sampling/block_select.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling {
namespace {

// `whole` is the row's mass, which only the joint order needs.
__device__ __forceinline__ std::int32_t DrawFromList(const Key* keys, std::int32_t size,
                                                     const base::SamplingRequest& request,
                                                     const Weights& weights, Mass whole) {
  BlockCdf cdf(size, [&](std::int32_t i) { return weights(LogitOf(keys[i])); });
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

// Without `kMayList` it only selects, and all its code fits the first 64 KiB.
template <bool kScansLists, bool kMayList = true>
__global__ void __launch_bounds__(kMaxSearchThreads, kSearchBlocksPerProcessor)
    SampleTopK(const TRIOPS_GRID_CONSTANT Arguments arguments,
               const math::Divider<std::uint32_t> parts) {
  const base::SamplingProblem& problem = arguments.problem;
  const auto first_raw = static_cast<std::uint32_t>(problem.rows) * parts.divisor();
  const bool is_raw = kMayList && blockIdx.x >= first_raw;
  const Share::Place place(blockIdx.x, parts);
  const std::uint32_t index = is_raw ? blockIdx.x - first_raw : +place.row;
  const RowSetup& setup =
      RowSetup::Load(arguments, index, {place.part, parts}, kScansLists, is_raw);
  const base::SamplingRequest& request = setup.request;
  const std::int32_t count = is_raw ? setup.top_count : request.KeptCount(setup.vocabulary);
  const bool is_listed =
      is_raw || (kMayList && request.IsListed(setup.vocabulary) && !problem.HasProbs());
  if (!is_raw && place.part > 0 && (is_listed || count <= 0)) return;
  GridDependencySync();
  if (!is_raw && count <= 0) return;

  const BlockRow row(setup, kScansLists);
  const BlockSelect select(row);
  const bool has_tokens = CanDraw(row.max()) && (is_raw || setup.is_valid);
  Key bound = is_raw || !has_tokens ? LastKeyOf(-kInfinity)
                                    : MinPBound(row.max(), request.temperature, request.min_p);
  if (is_listed) {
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
  if (!is_listed && has_tokens) [[unlikely]] {
    RowBarrier barrier = setup.BarrierAt(&RowExchange::top_k_barrier);
    if (select.ByCount(count, bound, barrier) && threadIdx.x == 0) setup.state->bound = bound;
  }
}

}  // namespace

void LaunchTopK(const core::Context& context, const Arguments& arguments, RowBlocks blocks,
                bool may_list) {
  const base::SamplingProblem& problem = arguments.problem;
  const Grid grid{problem.rows * (blocks.parts.divisor() + (problem.HasLogprobs() ? 1 : 0)),
                  blocks.threads, BlockSelect::SharedBytes(arguments, blocks.threads)};
  const auto kernel = arguments.ScansLists() ? SampleTopK<true>
                      : may_list             ? SampleTopK<false>
                                             : SampleTopK<false, false>;
  Launch(context, kernel, WithPdl(grid), arguments, blocks.parts);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling
