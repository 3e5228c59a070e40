// The probabilities of summarized rows, after all filters.
// 1. `ProbsFindCut` finds the last key that is kept, and the mass up to it. It sums the masses that
//    top-k and min-p leave, and top-p is a radix select by mass. A row has a block, or several if
//    rows are few.
// 2. `ProbsWrite` streams the logits again, with a subwarp for each group.

#include "gpu/sampling/block_select.cuh"
#include "gpu/sampling/subwarp_groups.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling {
namespace {

__device__ __forceinline__ void SetCut(RowState& state, Key bound, Mass mass, float max) {
  if (threadIdx.x != 0) return;
  state.bound = bound;
  state.mass = mass;
  state.max = max;
}

template <bool kScansLists>
__global__ void __launch_bounds__(kMaxSearchThreads, kSearchBlocksPerProcessor)
    ProbsFindCut(const TRIOPS_GRID_CONSTANT Arguments arguments,
                 const math::Divider<std::uint32_t> parts) {
  const Share::Place place(blockIdx.x, parts);
  const RowSetup& setup = RowSetup::Load(arguments, place.row, {place.part, parts}, kScansLists);
  GridDependencySync();
  const BlockRow row(setup, kScansLists);
  if (!setup.is_valid || !CanDraw(row.max()))
    return SetCut(*setup.state, 0, 1, 0);  // Keep nothing.
  const base::SamplingRequest& request = setup.request;
  const Weights weights(row.max(), request.temperature);
  RowBarrier barrier = setup.BarrierAt(&RowExchange::top_p_barrier);
  Key bound = request.KeptCount(setup.vocabulary) > 0
                  ? setup.state->bound
                  : MinPBound(row.max(), request.temperature, request.min_p);
  Mass mass = 0;
  if (request.HasCut(setup.vocabulary)) {
    const unsigned read = row.Weigh(weights, bound, barrier.share(),
                                    [](std::int32_t /*group*/, Mass /*mass*/) { return false; });
    const RowBarrier::Role role = barrier.Arrive(request.top_p < 1 ? read : 0, mass);
    if (role == RowBarrier::Role::kLeave) return;
    if (role == RowBarrier::Role::kLead) {
      mass = LongCdf(row.groups(), [&](std::int32_t g) { return row.WeighedMass(g); }).total();
      barrier.Release(mass);
    }
  } else {
    mass = row.WholeMass(weights);
  }
  if (request.top_p < 1) {
    mass = TopPLimit(request.top_p, mass);
    if (!BlockSelect(row).ByMass(weights, mass, bound, barrier)) return;
  }
  SetCut(*setup.state, bound, mass, row.max());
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

template <bool kScansLists>
__global__ void __launch_bounds__(kMaxSearchThreads, kSearchBlocksPerProcessor)
    ProbsWrite(const TRIOPS_GRID_CONSTANT Arguments arguments) {
  GridDependencySync();
  const SubwarpGroups groups(arguments);
  const RowReader reader(arguments, groups.row());
  const RowState& state = arguments.states[groups.row()];
  const Cut cut(state.bound);
  const base::SamplingRequest request = arguments.data.RequestOf(groups.row());
  const Weights weights(state.max, request.temperature);
  const float inverse_total = 1 / static_cast<float>(state.mass);
  const base::StridedRows& out = arguments.data.out;
  groups.ForEach<kScansLists>(request, [&](std::int32_t group, bool is_spare, const auto& scan) {
    Slice slice = reader.Load(group);
    scan(slice);
    if (is_spare) return;
#pragma unroll
    for (int i = 0; i < Slice::kSize; ++i) {
      const float probability = weights.Probability(slice.logits[i], inverse_total);
      slice.logits[i] = cut.Keeps(slice.logits[i], slice.TokenAt(i)) ? probability : 0;
    }
    Store(slice, &out.At<float>(groups.row()), out.column_stride, arguments.problem.vocabulary);
  });
}

}  // namespace

void LaunchProbs(const core::Context& context, const Arguments& arguments, RowBlocks blocks) {
  const base::SamplingProblem& problem = arguments.problem;
  const Grid grid{problem.rows * blocks.parts.divisor(), blocks.threads,
                  BlockSelect::SharedBytes(arguments, blocks.threads)};
  const bool scans = arguments.ScansLists();
  Launch(context, scans ? ProbsFindCut<true> : ProbsFindCut<false>, WithPdl(grid), arguments,
         blocks.parts);
  Launch(context, scans ? ProbsWrite<true> : ProbsWrite<false>,
         WithPdl(SubwarpGroups::GridFor(arguments)), arguments);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling
