// The probabilities of summarized rows, after all filters.
// 1. `ProbsFindCut`, with a block for each row, finds the last key that is kept, and the mass up to
//    it. Top-k is a radix select by count, and top-p one by mass.
// 2. `ProbsWrite` streams the logits again, with a team for each group.

#include "gpu/sampling/block_select.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling {
namespace {

__global__ void __launch_bounds__(kMaxSearchThreads)
    ProbsFindCut(const TRIOPS_GRID_CONSTANT Arguments arguments) {
  const RowSetup& setup = RowSetup::Load(arguments, blockIdx.x, /*is_raw=*/false);
  GridDependencySync();
  const BlockRow row(setup);
  if (!setup.is_valid || !CanDraw(row.max())) {
    if (threadIdx.x == 0) *setup.state = {0, 1, 0, 0};  // It keeps nothing.
    return;
  }
  const base::SamplingRequest& request = setup.request;
  const Weights weights(row.max(), request.temperature);
  const std::int32_t vocabulary = setup.vocabulary;
  const BlockSelect select(row);
  Key bound = MinPBound(row.max(), request.temperature, request.min_p);
  if (const std::int32_t count = request.KeptCount(vocabulary); count > 0)
    bound = select.ByCount(count, bound).high;
  Mass mass = 0;
  if (request.HasCut(vocabulary)) {
    row.Weigh(weights, bound, {}, [](std::int32_t /*group*/, Mass /*mass*/) { return false; });
    const Cut cut(bound);
    mass = BlockCdf(row.groups(), [&](std::int32_t g) { return row.WeighedMass(g, cut); }).total();
  } else {
    mass = row.WholeMass(weights);
  }
  if (const Mass limit = TopPLimit(request.top_p, mass); limit != kAllMass) {
    const KeyInterval<Mass> last = select.ByMass(weights, limit, bound);
    bound = last.high;
    mass = last.through;
  }
  if (threadIdx.x == 0) *setup.state = {bound, mass, row.max(), 0};
}

__device__ __forceinline__ void Store(const Slice& slice, float* row, std::int64_t stride,
                                      std::int32_t vocabulary) {
  if (slice.IsPacked(row, stride, vocabulary)) {
#pragma unroll
    for (int i = 0; i < Slice::kSize; i += kQuad) {
      const auto quad = Pack<float, kQuad>::From([&](int j) { return slice.logits[i + j]; });
      quad.Store(row + slice.TokenAt(i));
    }
    return;
  }
#pragma unroll
  for (int i = 0; i < Slice::kSize; ++i) {
    if (slice.TokenAt(i) < vocabulary) row[slice.TokenAt(i) * stride] = slice.logits[i];
  }
}

__global__ void __launch_bounds__(kThreads, 4)
    ProbsWrite(const TRIOPS_GRID_CONSTANT Arguments arguments) {
  GridDependencySync();
  const TeamShare share(arguments);
  const RowReader reader(arguments, share.row());
  const RowState state = arguments.states[share.row()];
  const Cut cut(state.bound);
  const Weights weights(state.max, arguments.data.RequestOf(share.row()).temperature);
  const float inverse_total = 1 / static_cast<float>(state.mass);
  const base::StridedRows& out = arguments.data.out;
  share.ForEach([&](std::int32_t group, bool is_spare) {
    if (is_spare) return;
    Slice slice = reader.Load(group);
#pragma unroll
    for (int i = 0; i < Slice::kSize; ++i) {
      const float probability = weights.Probability(slice.logits[i], inverse_total);
      slice.logits[i] = cut.Keeps(slice.logits[i], slice.TokenAt(i)) ? probability : 0;
    }
    Store(slice, &out.At<float>(share.row()), out.column_stride, arguments.problem.vocabulary);
  });
}

}  // namespace

void LaunchProbs(const core::Context& context, const Arguments& arguments, unsigned threads) {
  const base::SamplingProblem& problem = arguments.problem;
  Launch(context, ProbsFindCut,
         WithPdl({problem.rows, threads, BlockSelect::SharedBytes(problem, threads)}), arguments);
  Launch(context, ProbsWrite, WithPdl(TeamShare::GridFor(arguments)), arguments);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling
