// RMS norm and layer norm of rows that stay in registers (row_tiling.h), so that memory is read
// once and written once. The lanes of a row issue all their loads, add the residual, reduce the
// moments (math/moments.h) and write the results. A row whose squares leave the range is scaled by
// a power of two and reduced again. For rows of several chunks, one launch writes the chunks'
// moments, another merges them, and a third reads the row again.

#include <cmath>
#include <cstdint>

#include "gpu/normalize/merge_partials.cuh"
#include "gpu/normalize/normalizers.h"
#include "gpu/normalize/row_fragment.cuh"
#include "gpu/normalize/tuning.h"
#include "gpu/primitives/launch.cuh"
#include "math/moments.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

using math::Moments;

template <class T>
constexpr int kPacksOf = row_tuning::LimitsFor(row_tuning::kNormLimits, sizeof(T)).packs;

// A chunk as the `Row` of `math::MomentsOf`. Its places without an element hold 0.
template <class Lane, class Fragment, class Real>
struct ChunkSums {
  __device__ Real count() const { return static_cast<Real>(lane.count()); }
  __device__ Real first() const { return first_element; }

  __device__ __forceinline__ Real Sum(Real scale, Real pivot) const {
    return Total<Real>(
        [&](Real sum, int u, int i) { return sum + Difference(u, i, scale, pivot); });
  }

  __device__ __forceinline__ Real SumOfSquares(Real scale) const {
    return Total<Real>(
        [&](Real sum, int u, int i) { return std::fma(x(u, i) * scale, x(u, i) * scale, sum); });
  }

  __device__ __forceinline__ math::Deviations<Real> Deviations(Real scale, Real pivot) const {
    using Sums = math::Deviations<Real>;
    return Total<Sums>([&](Sums sums, int u, int i) {
      const Real difference = Difference(u, i, scale, pivot);
      return Sums{sums.sum + difference, std::fma(difference, difference, sums.squares)};
    });
  }

  __device__ __forceinline__ Real LargestMagnitude() const {
    Real max = 0;
    lane.ForEachElement([&](int u, int i) { max = std::fmax(max, std::fabs(x(u, i))); });
    return lane.Reduce(max, Real{0}, [](Real a, Real b) { return std::fmax(a, b); });
  }

  __device__ __forceinline__ Real Difference(int u, int i, Real scale, Real pivot) const {
    return lane.Has(u, i) ? std::fma(x(u, i), scale, -pivot) : 0;
  }

  template <class Sums, class Step>
  __device__ __forceinline__ Sums Total(const Step& step) const {
    Sums sums{};
    lane.ForEachElement([&](int u, int i) { sums = step(sums, u, i); });
    return lane.Reduce(sums, Sums{}, [](Sums a, Sums b) { return a + b; });
  }

  const Lane& lane;
  const Fragment& x;
  Real first_element;
};

__device__ __forceinline__ float InverseRoot(float x) { return rsqrtf(x); }
__device__ __forceinline__ double InverseRoot(double x) { return 1 / std::sqrt(x); }

template <class T, class Parameter, bool kIsPacked>
struct NormArgs {
  const T* input;
  T* out;
  T* residual;
  const Parameter *weight, *bias;
  Moments<RealOf<T>>* partials;  // One for each chunk, or in `kApply` for each row.
  math::Epsilon<RealOf<T>> eps;
  RowPass pass;
  RowGrid<kIsPacked> grid;
};

template <class T, class Parameter, bool kIsPacked, bool kCenters>
__global__ void __launch_bounds__(row_tuning::kNormLimits.whole_lanes)
    NormRows(const TRIOPS_GRID_CONSTANT NormArgs<T, Parameter, kIsPacked> args) {
  using Real = RealOf<T>;
  using Lane = RowLane<kIsPacked, kPacksOf<T>>;
  using Fragment = RowFragment<T, kIsPacked, kPacksOf<T>>;
  const Lane lane(args.grid);
  // The partials' launch has left the sum in the residual.
  const bool has_residual = !kCenters && args.residual != nullptr;
  const bool is_added = has_residual && args.pass == RowPass::kApply;
  const T* const input = is_added ? args.residual + lane.start(base::kRowResidual)
                                  : args.input + lane.start(base::kRowInput);
  GridDependencySync();

  // Load.
  Fragment x;
  RowFragment<Parameter, kIsPacked, kPacksOf<T>> weight, bias;
  x.Load(lane, input, 1, 0);
  weight.Load(lane, args.weight, 1, 1);
  if constexpr (kCenters) bias.Load(lane, args.bias, 1, 0);
  const Real first = kCenters ? math::Widen<Halves>(input[lane.begin()]) : 0;
  if (has_residual && !is_added) {
    T* const residual = args.residual + lane.start(base::kRowResidual);
    Fragment old;
    old.Load(lane, residual, 1, 0);
    x.Store(lane, residual, 1, [&](int u, int i) { return old(u, i) + x(u, i); });
  }

  // Reduce. Partials are always scaled, as merging them squares the gaps between their means.
  const ChunkSums<Lane, Fragment, Real> sums{lane, x, first};
  Moments<Real> moments{};
  if (args.pass == RowPass::kWhole) moments = math::MomentsOf<kCenters>(sums, Real{1});
  const bool needs_scale = args.pass != RowPass::kWhole || !args.eps.IsInRange(moments);
  if (Ballot(needs_scale) != 0) [[unlikely]] {
    if (args.pass == RowPass::kApply) {
      moments = args.partials[lane.row()];
    } else {
      const Real scale = args.eps.ScaleFor(sums.LargestMagnitude());
      const Moments<Real> scaled = math::MomentsOf<kCenters>(sums, scale);
      if (needs_scale) moments = scaled;
    }
    if (args.pass == RowPass::kPartials) {
      if (lane.IsLeader())
        args.partials[lane.row() * args.grid.tiling.chunks + lane.chunk()] = moments;
      return;
    }
  }

  // Write.
  const Real factor = InverseRoot(args.eps.AddedTo(moments));
  Fragment result;
  result.Store(lane, args.out + lane.start(base::kRowOut), 1, [&](int u, int i) {
    if constexpr (kCenters) {
      const Real centered = std::fma(x(u, i), moments.scale, -moments.pivot) - moments.offset;
      return std::fma(centered * factor, weight(u, i), bias(u, i));
    } else {
      return x(u, i) * moments.scale * factor * weight(u, i);
    }
  });
}

}  // namespace

RowNorm::RowNorm(const base::NormProblem& problem, core::Workspace& workspace)
    : problem_(problem),
      plan_(problem.rows,
            row_tuning::LimitsFor(row_tuning::kNormLimits, ElementSize(problem.dtype)),
            problem.dtype == DataType::kFloat64 ? sizeof(Moments<double>) : sizeof(Moments<float>),
            workspace) {}

void RowNorm::Run(const core::Context& context, const base::NormProblem::Data& data) const {
  const bool allows_packs =
      plan_.AllowsPacks({{const_cast<void*>(data.input), problem_.dtype},
                         {data.out, problem_.dtype},
                         {data.residual, problem_.dtype},
                         {const_cast<void*>(data.weight), problem_.parameter_type},
                         {const_cast<void*>(data.bias), problem_.parameter_type}});
  VisitRowTypes(problem_.dtype, problem_.parameter_type, allows_packs,
                [&]<class T, class Parameter, class IsPacked>(T, Parameter, IsPacked) {
                  RunAs<T, Parameter, IsPacked::value>(context, data);
                });
}

template <class T, class Parameter, bool kIsPacked>
void RowNorm::RunAs(const core::Context& context, const base::NormProblem::Data& data) const {
  using Partial = Moments<RealOf<T>>;
  const auto kernel = problem_.centers ? NormRows<T, Parameter, kIsPacked, true>
                                       : NormRows<T, Parameter, kIsPacked, false>;
  const auto launch = [&](RowPass pass, Partial* statistics) {
    Launch(context, kernel, WithPdl({plan_.blocks(), plan_.threads()}),
           {static_cast<const T*>(data.input), static_cast<T*>(data.out),
            static_cast<T*>(data.residual), static_cast<const Parameter*>(data.weight),
            static_cast<const Parameter*>(data.bias), statistics,
            math::Epsilon<RealOf<T>>(problem_.eps), pass, plan_.grid<kIsPacked>()});
  };
  if (plan_.tiling().chunks == 1) return launch(RowPass::kWhole, nullptr);
  Partial* const partials = plan_.partials<Partial>(context);
  launch(RowPass::kPartials, partials);
  launch(RowPass::kApply, MergeRows<math::MergeMoments>(context, plan_.tiling(), partials));
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
