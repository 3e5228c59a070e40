// The probabilities of summarized rows, after all filters.
// 1. `ProbsFindCut`, with a block for each row, finds the last key that is kept, and the mass up to
//    it. Top-k is a radix select by count, and top-p one by mass.
// 2. `ProbsWrite` streams the logits again, with a team for each group.

#include "gpu/sampling/block_select.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling {
namespace {

__global__ void __launch_bounds__(kMaxSearchThreads)
    ProbsFindCut(const TRIOPS_GRID_CONSTANT Arguments arguments, RowCut* cuts) {
  const base::SamplingRequest* const loaded = LoadRequest(arguments, blockIdx.x);
  GridDependencySync();
  const BlockRow row(arguments, blockIdx.x, /*is_raw=*/false);
  if (loaded == nullptr || !CanDraw(row.max())) {
    if (threadIdx.x == 0) cuts[blockIdx.x] = {Cut(0), {0, 1}, 0};  // It keeps nothing.
    return;
  }
  const base::SamplingRequest& request = *loaded;
  const Weights weights(row.max(), request.temperature);
  const std::int32_t vocabulary = arguments.problem.vocabulary;
  const BlockSelect select(row);
  Key bound = MinPBound(row.max(), request.temperature, request.min_p);
  if (const std::int32_t count = request.KeptCount(vocabulary); count > 0)
    bound = select.ByCount(count, bound).high;
  Mass mass = 0;
  if (request.HasCut(vocabulary)) {
    row.Weigh(weights, bound);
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
  if (threadIdx.x == 0) cuts[blockIdx.x] = {Cut(bound), weights, 1 / static_cast<float>(mass)};
}

__global__ void __launch_bounds__(kThreads)
    ProbsWrite(const TRIOPS_GRID_CONSTANT Arguments arguments, const RowCut* cuts) {
  GridDependencySync();
  const OwnGroup own(arguments);
  if (own.is_spare) return;
  const RowCut row = cuts[own.row];
  Slice slice = RowReader(arguments, own.row).Load(own.group);
#pragma unroll
  for (int i = 0; i < Slice::kSize; ++i) {
    const float probability = row.weights.Probability(slice.logits[i], row.inverse_total);
    slice.logits[i] = row.cut.Keeps(slice.logits[i], slice.TokenAt(i)) ? probability : 0;
  }
  const base::StridedRows& out = arguments.data.out;
  const std::int32_t vocabulary = arguments.problem.vocabulary;
  float* const probs = &out.At<float>(own.row);
  if (slice.IsPacked(probs, out.column_stride, vocabulary)) {
#pragma unroll
    for (int i = 0; i < Slice::kSize; i += kQuad)
      Pack<float, kQuad>::From([&](int j) {
        return slice.logits[i + j];
      }).Store(probs + slice.TokenAt(i));
    return;
  }
#pragma unroll
  for (int i = 0; i < Slice::kSize; ++i) {
    if (slice.TokenAt(i) < vocabulary)
      probs[slice.TokenAt(i) * out.column_stride] = slice.logits[i];
  }
}

}  // namespace

void LaunchProbs(const core::Context& context, const Arguments& arguments, unsigned threads,
                 RowCut* cuts) {
  const base::SamplingProblem& problem = arguments.problem;
  Launch(context, ProbsFindCut,
         WithPdl({problem.rows, threads, BlockSelect::SharedBytes(problem, threads)}), arguments,
         cuts);
  Launch(context, ProbsWrite, WithPdl(OwnGroup::GridFor(problem)), arguments, cuts);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling
