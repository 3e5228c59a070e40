// Softmax, log-softmax and logsumexp of rows that stay in registers (row_tiling.h), so that memory
// is read once and written once. The lanes of a chunk load it, reduce its maximum and then the sum
// of its exponentials, and write the results. The blocks of a row of several chunks exchange their
// partial sums through the workspace, while each keeps its chunk. Where they cannot, one launch
// writes the partials, another merges them, and a third reads the row again, with the same bits.

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <numbers>

#include "gpu/normalize/merge_partials.cuh"
#include "gpu/normalize/normalizers.h"
#include "gpu/normalize/row_fragment.cuh"
#include "gpu/normalize/tuning.h"
#include "gpu/primitives/launch.cuh"
#include "math/log_sum.h"
#include "math/softmax.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using Kind = base::SoftmaxProblem::Kind;
using math::LogSum;

template <class T>
constexpr int kPacksOf = row_tuning::LimitsFor(row_tuning::kSoftmaxLimits, sizeof(T)).packs;

// A partial of floats is one word, which tells by itself whether it has been written: its maximum
// is never a NaN.
constexpr std::uint64_t kUnwritten = ~std::uint64_t{0};

// Half the instructions of `exp` are accurate enough for a result of a half type.
template <class Out, class Real>
__device__ __forceinline__ Real ExpFor(Real x) {
  if constexpr (math::Half<Out>) {
    return exp2f(x * std::numbers::log2e_v<float>);
  } else {
    return std::exp(x);
  }
}

// The exponentials that are below 1, and how many are 1.
template <class Real>
struct Exponentials {
  Real smaller;
  Real largest;
};

template <class Out, class Lane, class Fragment, class Real = RealOf<Out>>
__device__ __forceinline__ LogSum<Real> LogSumOf(const Lane& lane, const Fragment& x) {
  constexpr Real kLowest = -std::numeric_limits<Real>::infinity();
  Real max = kLowest;
  lane.ForEachElement([&](int u, int i) { max = std::fmax(max, x(u, i)); });
  max = lane.Reduce(max, kLowest, [](Real a, Real b) { return std::fmax(a, b); });

  using Sums = Exponentials<Real>;
  Sums sums{};
  lane.ForEachElement([&](int u, int i) {
    const Real term = ExpFor<Out>(x(u, i) - max);
    const bool is_largest = x(u, i) == max;
    sums.smaller += is_largest ? 0 : term;
    if (is_largest) sums.largest += 1;
  });
  sums = lane.Reduce(sums, Sums{}, [](Sums a, Sums b) {
    return Sums{a.smaller + b.smaller, a.largest + b.largest};
  });
  return {max, sums.smaller + (sums.largest - 1)};
}

// What the blocks of a row have written so far.
struct Gathered {
  LogSum<float> total;  // Valid if nothing is missing.
  unsigned missing;     // The first chunk without a partial, or the number of chunks.
};

// The first warp waits a limited time for the `count` partials of the row, and merges them.
__device__ __forceinline__ Gathered GatherPartials(const std::uint64_t* partials, unsigned count,
                                                   int polls) {
  __shared__ Gathered shared;
  if (WarpId() == 0) {
    unsigned missing = count;
    const auto total = WarpMerge<LogSum<float>, math::LogSumExp>(count, [&](unsigned chunk) {
      std::uint64_t bits = LoadRelaxed(partials + chunk);
      for (; bits == kUnwritten && polls > 0; --polls) bits = LoadRelaxed(partials + chunk);
      if (bits == kUnwritten) missing = std::min(+missing, +chunk);
      return std::bit_cast<LogSum<float>>(bits);
    });
    missing = WarpMin(missing);
    if (LaneId() == 0) shared = {total, missing};
  }
  __syncthreads();
  return shared;
}

template <class Out, class Real>
__device__ __forceinline__ Out Logarithm(const LogSum<Real>& total) {
  return math::Convert<Out, Halves>(total.max + std::log1p(total.rest));
}

template <class In, class Out, bool kIsPacked>
struct SoftmaxArgs {
  const In* input;
  Out* out;
  LogSum<RealOf<In>>* partials;  // One for each chunk, or in `kApply` for each row.
  Kind kind;
  RowPass pass;
  RowGrid<kIsPacked> grid;
  std::int64_t in_step, out_step;
};

template <class In, class Out, bool kIsPacked>
__global__ void __launch_bounds__(row_tuning::kSoftmaxLimits.whole_lanes, 2)
    SoftmaxRows(const TRIOPS_GRID_CONSTANT SoftmaxArgs<In, Out, kIsPacked> args) {
  using Real = RealOf<In>;
  RowLane<kIsPacked, kPacksOf<In>> lane(args.grid);
  const auto chunks = static_cast<unsigned>(args.grid.tiling.chunks);
  const unsigned own_chunk = lane.chunk();
  GridDependencySync();

  // Load and reduce. The loop repeats only if a block that this one waits for is not resident.
  // This one then computes that block's partial too, so it needs no guarantee of progress.
  RowFragment<In, kIsPacked, kPacksOf<In>> x;
  LogSum<Real> total;
  for (int polls = row_tuning::kMaxPolls;; polls = 0) {
    x.Load(lane, args.input + lane.start(base::kRowInput), args.in_step,
           -std::numeric_limits<Real>::infinity());
    if (args.pass == RowPass::kApply) {
      total = args.partials[lane.row()];
      break;
    }
    total = LogSumOf<Out>(lane, x);
    if (args.pass == RowPass::kWhole) break;
    LogSum<Real>* const partials = args.partials + lane.row() * chunks;
    if (sizeof(Real) == 8 || args.pass == RowPass::kPartials) {
      if (lane.IsLeader()) partials[lane.chunk()] = total;
      return;
    }
    if constexpr (sizeof(Real) == 4) {
      auto* const words = reinterpret_cast<std::uint64_t*>(partials);
      if (lane.IsLeader()) StoreRelaxed(words + lane.chunk(), std::bit_cast<std::uint64_t>(total));
      const Gathered gathered = GatherPartials(words, chunks, polls);
      total = gathered.total;
      if (gathered.missing == chunks && lane.chunk() == own_chunk) break;
      lane.MoveTo(gathered.missing == chunks ? own_chunk : gathered.missing);
    }
  }

  // Write.
  Out* const out = args.out + lane.start(base::kRowOut);
  RowFragment<Out, kIsPacked, kPacksOf<In>> result;
  if (args.kind == Kind::kSoftmax) {
    const Real factor = 1 / (1 + math::RestOrNan(total));
    result.Store(lane, out, args.out_step,
                 [&](int u, int i) { return ExpFor<Out>(x(u, i) - total.max) * factor; });
  } else if (args.kind == Kind::kLogSoftmax) {
    const Real log = std::log1p(math::RestOrNan(total));
    result.Store(lane, out, args.out_step, [&](int u, int i) { return x(u, i) - total.max - log; });
  } else if (lane.IsLeader()) {
    *out = Logarithm<Out>(total);
  }
}

__global__ void __launch_bounds__(kThreads)
    ClearPartials(std::uint64_t* words, std::int64_t count) {
  GridDependencySync();
  ForEachTile<1>(count, [&](std::int64_t i) { words[i] = kUnwritten; });
}

// The last step of `logsumexp` for rows of several chunks.
template <class Out>
struct StoreLogarithm {
  __device__ void operator()(std::int64_t row, const LogSum<RealOf<Out>>& total) const {
    out[starts(static_cast<std::uint64_t>(row))[base::kRowOut]] = Logarithm<Out>(total);
  }

  Out* out;
  decltype(RowGrid<false>::starts) starts;
};

}  // namespace

RowSoftmax::RowSoftmax(const base::SoftmaxProblem& problem, core::Workspace& workspace)
    : problem_(problem),
      plan_(problem.rows,
            row_tuning::LimitsFor(row_tuning::kSoftmaxLimits, ElementSize(problem.dtype)),
            problem.dtype == DataType::kFloat64 ? sizeof(LogSum<double>) : sizeof(LogSum<float>),
            workspace) {}

void RowSoftmax::Run(const core::Context& context, const base::SoftmaxProblem::Data& data) const {
  const bool allows_packs = plan_.AllowsPacks(
      {{const_cast<void*>(data.input), problem_.dtype},
       {problem_.kind == Kind::kLogsumexp ? nullptr : data.out, problem_.out_type}});
  VisitRowTypes(problem_.dtype, problem_.out_type, allows_packs,
                [&]<class In, class Out, class IsPacked>(In, Out, IsPacked) {
                  RunAs<In, Out, IsPacked::value>(context, data);
                });
}

template <class In, class Out, bool kIsPacked>
void RowSoftmax::RunAs(const core::Context& context, const base::SoftmaxProblem::Data& data) const {
  using Partial = LogSum<RealOf<In>>;
  const RowTiling& tiling = plan_.tiling();
  Partial* const partials = plan_.partials<Partial>(context);
  const auto launch = [&](RowPass pass, Partial* statistics) {
    Launch(context, SoftmaxRows<In, Out, kIsPacked>, WithPdl({plan_.blocks(), plan_.threads()}),
           {static_cast<const In*>(data.input), static_cast<Out*>(data.out), statistics,
            problem_.kind, pass, plan_.grid<kIsPacked>(), problem_.rows.steps[base::kRowInput],
            problem_.rows.steps[base::kRowOut]});
  };
  if (tiling.chunks == 1) return launch(RowPass::kWhole, nullptr);

  // In place, a block that helps another could read what that one has overwritten.
  const bool cooperates = problem_.kind != Kind::kLogsumexp && sizeof(Partial) == 8 &&
                          tiling.rows_per_block == 1 && tiling.chunks <= row_tuning::kMaxMerged &&
                          data.input != data.out;
  if (cooperates) {
    const std::int64_t count = tiling.rows * tiling.chunks;
    Launch(context, ClearPartials, WithPdl(TileGrid(count, 1)),
           reinterpret_cast<std::uint64_t*>(partials), count);
    return launch(RowPass::kCooperative, partials);
  }

  launch(RowPass::kPartials, partials);
  if (problem_.kind != Kind::kLogsumexp)
    return launch(RowPass::kApply, MergeRows<math::LogSumExp>(context, tiling, partials));
  MergeRows<math::LogSumExp>(context, tiling, partials, [&](Partial* /*place*/) {
    return StoreLogarithm<Out>{static_cast<Out*>(data.out), plan_.grid<false>().starts};
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
