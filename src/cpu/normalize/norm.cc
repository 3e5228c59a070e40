// RMS norm and layer norm of a tile, row by row in the cache: the residual is added, the moments
// are reduced (math/moments.h), and the results are written. A row whose squares leave the range is
// scaled by a power of two and reduced again.

#include <algorithm>
#include <cmath>

#include "cpu/normalize/normalizers.h"
#include "cpu/normalize/tile_operand.h"
#include "cpu/primitives/independent.h"
#include "cpu/runtime/isa.h"
#include "math/moments.h"

#define HWY_TARGET_INCLUDE "cpu/normalize/norm.cc"
#include <hwy/foreach_target.h>
// Highway's own headers must follow.
#include "cpu/normalize/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE {

// A segment as the `Row` of `math::MomentsOf`.
template <class Real>
class SegmentSums {
  using Lanes = Line<Real>;
  using Vector = typename Lanes::Vector;

 public:
  SegmentSums(const Real* row, std::int64_t length) : row_(row), length_(length) {}

  Real count() const { return static_cast<Real>(length_); }
  Real first() const { return row_[0]; }

  Real Sum(Real scale, Real pivot) const { return Deviations(scale, pivot).sum; }
  Real SumOfSquares(Real scale) const { return Deviations(scale, 0).squares; }

  math::Deviations<Real> Deviations(Real scale, Real pivot) const {
    const typename Lanes::Tag d;
    const std::int64_t whole = length_ / Lanes::kLanes * Lanes::kLanes;
    math::Deviations<double> total{};
    for (std::int64_t i = whole; i < length_; ++i) {
      const double gap = row_[i] * scale - pivot;
      total = total + math::Deviations<double>{gap, gap * gap};
    }
    for (std::int64_t begin = 0; begin < whole; begin += row_tuning::kSumBlock) {
      Lanes sums(0), squares(0);
      ForEachVector(row_ + begin, std::min(row_tuning::kSumBlock, whole - begin), Real{0}, nullptr,
                    [&](std::int64_t k, Vector x) HWY_ATTR {
                      const Vector gap = hn::MulSub(x, hn::Set(d, scale), hn::Set(d, pivot));
                      sums.vectors[k] = hn::Add(sums.vectors[k], gap);
                      squares.vectors[k] = hn::MulAdd(gap, gap, squares.vectors[k]);
                    });
      total = total + math::Deviations<double>{sums.Fold(AddLanes{}), squares.Fold(AddLanes{})};
    }
    return {static_cast<Real>(total.sum), static_cast<Real>(total.squares)};
  }

  Real LargestMagnitude() const {
    Lanes maxima(0);
    ForEachVector(row_, length_, Real{0}, nullptr, [&](std::int64_t k, Vector x) HWY_ATTR {
      maxima.vectors[k] = hn::Max(hn::Abs(x), maxima.vectors[k]);
    });
    return maxima.Fold(MaxOfLanes{});
  }

 private:
  const Real* row_;
  std::int64_t length_;
};

template <class Real>
class NormWorker {
 public:
  using Partial = math::Moments<Real>;
  using Merge = math::MergeMoments;

  static void Run(const RowTiles& tiles, const core::Context& context,
                  const base::NormProblem& problem, const base::NormProblem::Data& data) {
    tiles.Run<NormWorker>(context, problem, data);
  }

  NormWorker(const base::NormProblem& problem, const base::NormProblem::Data& data)
      : centers_(problem.centers),
        eps_(problem.eps),
        input_(data.input, problem.dtype, {buffers_[0], scratch_}),
        out_(data.out, problem.dtype, {buffers_[0], scratch_}),
        residual_(data.residual, problem.dtype, {buffers_[1], scratch_}),
        weight_(data.weight, problem.parameter_type, {buffers_[2], scratch_}),
        bias_(data.bias, problem.parameter_type, {buffers_[3], scratch_}) {}

  HWY_FLATTEN void Whole(const RowTile& tile) {
    const Lines<Real> x = ReadSum(tile);
    Finish(tile, x, [&](std::int64_t r) HWY_ATTR {
      const SegmentSums<Real> sums(x[r], tile.length);
      const Partial moments = MomentsOf(sums, 1);
      return eps_.IsInRange(moments) ? moments : ScaledMomentsOf(sums);
    });
  }

  // Partials are always scaled, as merging them squares the gaps between their means.
  void Reduce(const RowTile& tile, Partial* partials) {
    const Lines<Real> x = ReadSum(tile);
    for (std::int64_t r = 0; r < tile.rows; ++r) partials[r] = ScaledMomentsOf({x[r], tile.length});
  }

  HWY_FLATTEN void Write(const RowTile& tile, const Partial* /*partials*/, const Partial* totals) {
    Finish(tile,
           residual_.IsGiven() ? Read(residual_, tile, base::kRowResidual)
                               : Read(input_, tile, base::kRowInput),
           [&](std::int64_t r) { return totals[r]; });
  }

 private:
  static constexpr std::int64_t kCapacity = row_tuning::kNormSegmentBytes / sizeof(Real);

  Partial MomentsOf(const SegmentSums<Real>& sums, Real scale) const {
    return centers_ ? math::MomentsOf<true>(sums, scale) : math::MomentsOf<false>(sums, scale);
  }

  [[gnu::noinline]] HWY_FLATTEN Partial ScaledMomentsOf(const SegmentSums<Real>& sums) const {
    return MomentsOf(sums, eps_.ScaleFor(sums.LargestMagnitude()));
  }

  [[gnu::noinline]] static Lines<Real> Read(const TileOperand<Real>& operand, const RowTile& tile,
                                            base::RowOperand which) {
    return operand.Read(tile.at[which], tile.BlockOf(which));
  }

  // The input, or the residual once the input has been added to it and the sum has been rounded.
  [[gnu::noinline]] Lines<Real> ReadSum(const RowTile& tile) {
    const Lines<Real> x = Read(input_, tile, base::kRowInput);
    if (!residual_.IsGiven()) return x;
    const Lines<Real> sums = Read(residual_, tile, base::kRowResidual);
    for (std::int64_t r = 0; r < tile.rows; ++r) {
      Real* const sum = sums[r];
      const Real* const term = x[r];
      for (std::int64_t i = 0; i < tile.length; ++i) sum[i] += term[i];
    }
    residual_.Write(tile.at[base::kRowResidual], tile.BlockOf(base::kRowResidual));
    return Read(residual_, tile, base::kRowResidual);
  }

  // The tile's part of a weight or a bias, or `absent` for each element.
  [[gnu::noinline]] static const Real* ReadParameter(const TileOperand<Real>& parameter,
                                                     const RowTile& tile, Real absent,
                                                     Real* buffer) {
    if (parameter.IsGiven()) return parameter.Read(tile.begin, {tile.length, 1, 1, 0}).data;
    std::fill_n(buffer, tile.length, absent);
    return buffer;
  }

  template <class MomentsOfRow>
  HWY_INLINE void Finish(const RowTile& tile, const Lines<Real>& x,
                         const MomentsOfRow& moments_of) {
    if (tile.begin != parameters_begin_) {
      parameters_begin_ = tile.begin;
      weights_ = ReadParameter(weight_, tile, 1, buffers_[2]);
      if (centers_) biases_ = ReadParameter(bias_, tile, 0, buffers_[3]);
    }
    const Block block = tile.BlockOf(base::kRowOut);
    const Lines<Real> results = out_.Place(tile.at[base::kRowOut], block);
    const Real* const weight = weights_;
    const Real* const bias = biases_;
    for (std::int64_t r = 0; r < tile.rows; ++r) {
      const Partial moments = moments_of(r);
      const Real factor = 1 / std::sqrt(eps_.AddedTo(moments));
      const Real* const in = x[r];
      Real* const out = results[r];
      if (centers_) {
        TRIOPS_INDEPENDENT
        for (std::int64_t i = 0; i < block.columns; ++i) {
          const Real centered = in[i] * moments.scale - moments.pivot - moments.offset;
          out[i] = centered * factor * weight[i] + bias[i];
        }
      } else {
        TRIOPS_INDEPENDENT
        for (std::int64_t i = 0; i < block.columns; ++i)
          out[i] = in[i] * moments.scale * factor * weight[i];
      }
    }
    out_.Write(tile.at[base::kRowOut], block);
  }

  bool centers_;
  math::Epsilon<Real> eps_;
  alignas(kCacheLine) Real buffers_[4][kCapacity];
  alignas(kCacheLine) Real scratch_[kCapacity / 2];  // For the half types.
  TileOperand<Real> input_, out_, residual_, weight_, bias_;
  std::int64_t parameters_begin_ = -1;  // The segment that the next two belong to.
  const Real* weights_ = nullptr;
  const Real* biases_ = nullptr;
};

}  // namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::inline triops_abi::cpu {
namespace {

template <class Real>
constexpr RowTiles::Options kOptions{sizeof(Real), row_tuning::kNormSegmentBytes,
                                     sizeof(math::Moments<Real>), /*may_be_columnar=*/false};

}  // namespace

RowNorm::RowNorm(const base::NormProblem& problem, core::Workspace& workspace)
    : problem_(problem),
      tiles_(problem.rows, problem.dtype == DataType::kFloat64 ? kOptions<double> : kOptions<float>,
             workspace) {}

void RowNorm::Run(const core::Context& context, const base::NormProblem::Data& data) const {
  const auto run = problem_.dtype == DataType::kFloat64 ? TRIOPS_DISPATCH(NormWorker<double>::Run)
                                                        : TRIOPS_DISPATCH(NormWorker<float>::Run);
  run(tiles_, context, problem_, data);
}

}  // namespace infini::ops::inline triops_abi::cpu
#endif
