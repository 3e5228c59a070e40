// Softmax, log-softmax and logsumexp of rows that stay in registers (row_tiling.h), so that memory
// is read once and written once. The lanes of a chunk load it, reduce its maximum and then the sum
// of its exponentials, and write the results. The blocks of a row of several chunks exchange their
// partial sums through the workspace, while each keeps its chunk. Where they cannot, one launch
// writes the partials, another merges them, and a third reads the row again, with the same bits.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <utility>

#include "gpu/normalize/merge_partials.cuh"
#include "gpu/normalize/normalizers.h"
#include "gpu/normalize/row_fragment.cuh"
#include "gpu/normalize/tuning.h"
#include "gpu/primitives/fill_words.cuh"
#include "gpu/primitives/launch.cuh"
#include "gpu/runtime/device_info.h"
#include "math/log_sum.h"
#include "math/softmax.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using Kind = base::SoftmaxProblem::Kind;
using math::LogSum;

template <class T>
constexpr int kPacksOf = row_tuning::LimitsFor(row_tuning::kSoftmaxLimits, sizeof(T)).packs;

// A partial of floats is one 64-bit word. Its maximum is never a NaN, so this pattern marks one
// that has not been written yet, and no separate flag is needed.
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

// The sum of the exponentials that are below 1, and the number of those that are 1. Apart from the
// ones, the small terms keep their precision for `log1p`.
template <class Real>
struct Exponentials {
  Real smaller;
  Real largest;
};

// exp(x - max), which is 0 in a chunk of nothing but -inf.
template <class Out, class Real>
__device__ __forceinline__ Real Term(Real x, Real max) {
  return ExpFor<Out>(x - std::fmax(max, std::numeric_limits<Real>::lowest()));
}

// With `keeps_terms`, each element is replaced by its term, if the fragment can hold that.
template <class Out, class Lane, class Fragment, class Real = RealOf<Out>>
__device__ __forceinline__ LogSum<Real> LogSumOf(const Lane& lane, Fragment& x, bool keeps_terms) {
  constexpr Real kLowest = -std::numeric_limits<Real>::infinity();
  Real max = kLowest;
  lane.ForEachElement([&](int u, int i) { max = std::fmax(max, x(u, i)); });
  max = lane.Reduce(max, kLowest, [](Real a, Real b) { return std::fmax(a, b); });

  using Sums = Exponentials<Real>;
  Sums sums{};
  const auto add = [&](int u, int i) {
    const Real term = Term<Out>(x(u, i), max);
    const bool is_largest = x(u, i) == max;
    sums.smaller += is_largest ? 0 : term;
    if (is_largest) sums.largest += 1;
    return keeps_terms ? term : x(u, i);
  };
  if constexpr (Fragment::kKeepsReals) {
    x.Assign(lane, add);
  } else {
    lane.ForEachElement(add);
  }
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

// How many of the largest blocks a multiprocessor should hold, which limits the registers.
template <class Out, bool kIsPacked>
constexpr int kMinBlocks = kIsPacked && math::Half<Out> ? row_tuning::kLeanBlocks : 2;

template <class In, class Out, bool kIsPacked, int kPacks>
__global__ void __launch_bounds__(row_tuning::kSoftmaxLimits.whole_lanes,
                                  (kMinBlocks<Out, kIsPacked>))
    SoftmaxRows(const TRIOPS_GRID_CONSTANT SoftmaxArgs<In, Out, kIsPacked> args) {
  using Real = RealOf<In>;
  const RowPass pass = kPacks == 1 ? RowPass::kWhole : args.pass;
  RowLane<kIsPacked, kPacks> lane(args.grid);
  const unsigned chunks = args.grid.tiling.chunks;
  const unsigned own_chunk = lane.chunk();
  GridDependencySync();

  // Load and reduce. The loop repeats only if a block that this one waits for is not resident.
  // This one then computes that block's partial too, so it needs no guarantee of progress.
  RowFragment<In, kIsPacked, kPacks> x;
  LogSum<Real> partial, total;
  for (int polls = row_tuning::kMaxPolls;; polls = 0) {
    x.Load(lane, args.input + lane.start(base::kRowInput), args.in_step,
           -std::numeric_limits<Real>::infinity());
    total = partial = LogSumOf<Out>(lane, x, args.kind == Kind::kSoftmax);
    if (pass == RowPass::kWhole) break;
    if (pass == RowPass::kApply) {
      total = args.partials[lane.row()];
      break;
    }
    LogSum<Real>* const partials = args.partials + lane.row() * chunks;
    if (sizeof(Real) == 8 || pass == RowPass::kPartials) {
      if (lane.IsLeader()) partials[lane.chunk()] = partial;
      return;
    }
    if constexpr (sizeof(Real) == 4) {
      auto* const words = reinterpret_cast<std::uint64_t*>(partials);
      if (lane.IsLeader())
        StoreRelaxed(words + lane.chunk(), std::bit_cast<std::uint64_t>(partial));
      const Gathered gathered = GatherPartials(words, chunks, polls);
      total = gathered.total;
      if (gathered.missing == chunks && lane.chunk() == own_chunk) break;
      lane.MoveTo(gathered.missing == chunks ? own_chunk : gathered.missing);
    }
  }

  // Write.
  Out* const out = args.out + lane.start(base::kRowOut);
  RowFragment<Out, kIsPacked, kPacks> result;
  if (args.kind == Kind::kSoftmax) {
    Real factor = 1 / (1 + math::RestOrNan(total));
    if (pass != RowPass::kWhole) factor *= std::exp(partial.max - total.max);
    result.Store(lane, out, args.out_step, [&](int u, int i) {
      return (x.kKeepsReals ? x(u, i) : Term<Out>(x(u, i), partial.max)) * factor;
    });
  } else if (args.kind == Kind::kLogSoftmax) {
    const Real log = std::log1p(math::RestOrNan(total));
    result.Store(lane, out, args.out_step, [&](int u, int i) { return x(u, i) - total.max - log; });
  } else if (lane.IsLeader()) {
    *out = Logarithm<Out>(total);
  }
}

// The last step of `logsumexp` for rows of several chunks.
template <class Out>
struct StoreLogarithm {
  __device__ void operator()(std::int64_t row, const LogSum<RealOf<Out>>& total) const {
    out[grid.StartsOf(row)[base::kRowOut]] = Logarithm<Out>(total);
  }

  Out* out;
  RowGrid<false> grid;
};

}  // namespace

RowSoftmax::RowSoftmax(const base::SoftmaxProblem& problem, core::Workspace& workspace)
    : problem_(problem),
      plan_(problem.rows,
            row_tuning::LimitsFor(row_tuning::kSoftmaxLimits, ElementSize(problem.dtype)),
            problem.dtype == DataType::kFloat64 ? sizeof(LogSum<double>) : sizeof(LogSum<float>),
            workspace) {
  const RowTiling& tiling = plan_.tiling();
  const int resident = DeviceInfo::Current().multiprocessors * row_tuning::kMinResidentChunks;
  may_cooperate_ = problem.kind != Kind::kLogsumexp && problem.dtype != DataType::kFloat64 &&
                   tiling.rows_per_block == 1 &&
                   std::cmp_less_equal(tiling.chunks, std::min(resident, row_tuning::kMaxMerged));
}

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
  const bool is_one_pack = problem_.rows.length <= kRowPack && plan_.grid().is_matrix;
  const auto kernel = is_one_pack ? SoftmaxRows<In, Out, kIsPacked, 1>
                                  : SoftmaxRows<In, Out, kIsPacked, kPacksOf<In>>;
  const auto launch = [&](RowPass pass, Partial* statistics) {
    Launch(context, kernel, WithPdl({plan_.blocks(), plan_.threads()}),
           {static_cast<const In*>(data.input), static_cast<Out*>(data.out), statistics,
            problem_.kind, pass, plan_.grid(), problem_.rows.steps[base::kRowInput],
            problem_.rows.steps[base::kRowOut]});
  };
  if (tiling.chunks == 1) return launch(RowPass::kWhole, nullptr);

  // In place, a block that helps another could read what that one has overwritten.
  if (may_cooperate_ && data.input != data.out) {
    FillWords(context, reinterpret_cast<std::uint64_t*>(partials), tiling.rows * tiling.chunks,
              kUnwritten);
    return launch(RowPass::kCooperative, partials);
  }

  launch(RowPass::kPartials, partials);
  if (problem_.kind != Kind::kLogsumexp)
    return launch(RowPass::kApply, MergeRows<math::LogSumExp>(context, tiling, partials));
  MergeRows<math::LogSumExp>(context, tiling, partials, [&](Partial* /*place*/) {
    return StoreLogarithm<Out>{static_cast<Out*>(data.out), plan_.grid()};
  });
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
