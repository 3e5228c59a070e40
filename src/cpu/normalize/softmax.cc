// Softmax, log-softmax and logsumexp of a tile, in three passes over the cache: the maximum, the
// exponentials and their sum, and the results. Rows take the vectors lengthwise. Interleaved or
// short ones are columnar, with a row in each lane, and add their terms in the same order.

#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <type_traits>

#include "cpu/elementwise/fma_float_math.h"
#include "cpu/normalize/normalizers.h"
#include "cpu/normalize/tile_operand.h"
#include "cpu/primitives/independent.h"
#include "cpu/runtime/isa.h"
#include "math/log_sum.h"
#include "math/softmax.h"

#define HWY_TARGET_INCLUDE "cpu/normalize/softmax.cc"
#include <hwy/foreach_target.h>
// Highway's own headers must follow.
#include "cpu/normalize/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE {

// exp(x) for x <= 0, as 2^k times a Taylor polynomial on [-ln(2) / 2, ln(2) / 2]. It never computes
// a product that underflows to 0, which is slow on some processors, and common under a mask.
template <class D, class Real = hn::TFromD<D>>
HWY_INLINE hn::Vec<D> ExpOfNegative(D d, hn::Vec<D> x) {
  using Limits = std::numeric_limits<Real>;
  constexpr bool kIsFloat = std::is_same_v<Real, float>;
  constexpr int kDegree = kIsFloat ? 7 : 13;
  constexpr Real kLowest = kIsFloat ? -104 : -745.2;  // Below it, the result rounds to 0.
  // Its last bits are 0, so that multiples of it are exact without an FMA.
  constexpr Real kLn2High = kIsFloat ? 0x1.62e4p-1 : 0x1.62e42feep-1;
  constexpr auto kLn2Low =
      static_cast<Real>(kIsFloat ? 1.42860682030941723e-6 : 1.9082149292705877e-10);
  // 2^(k + 64) is normal even if the result is not. The polynomial has the other factor.
  constexpr Real kRounder = 1.5 / Limits::epsilon() + (Limits::max_exponent - 1) + 64;
  constexpr auto kCoefficients = [] {
    std::array<Real, kDegree + 1> coefficients{};
    double term = 0x1p-64;
    for (int n = 0; n <= kDegree; term /= ++n) coefficients[n] = static_cast<Real>(term);
    return coefficients;
  }();

  const auto shifted = hn::MulAdd(x, hn::Set(d, std::numbers::log2e_v<Real>), hn::Set(d, kRounder));
  const auto k = hn::Sub(shifted, hn::Set(d, kRounder));
  const auto r = hn::NegMulAdd(k, hn::Set(d, kLn2Low), hn::NegMulAdd(k, hn::Set(d, kLn2High), x));
  // The terms are taken in pairs, which halves the chain of dependent instructions.
  const auto pair = [&](int n) HWY_ATTR {
    return hn::MulAdd(hn::Set(d, kCoefficients[n + 1]), r, hn::Set(d, kCoefficients[n]));
  };
  auto sum = pair(kDegree - 1);
#pragma GCC unroll 8
  for (int n = kDegree - 3; n >= 0; n -= 2) sum = hn::MulAdd(sum, hn::Mul(r, r), pair(n));
  const auto power = hn::BitCast(
      d, hn::ShiftLeft<Limits::digits - 1>(hn::BitCast(hn::RebindToUnsigned<D>(), shifted)));
  const auto is_zero = hn::Lt(x, hn::Set(d, kLowest));
  return hn::Mul(hn::IfThenZeroElse(is_zero, sum), hn::IfThenZeroElse(is_zero, power));
}

template <class Real>
class SoftmaxWorker {
  using Kind = base::SoftmaxProblem::Kind;
  using Lanes = LaneLine<Real>;
  using Vector = typename Lanes::Vector;

 public:
  using Partial = math::LogSum<Real>;
  using Merge = math::LogSumExp;

  static void Run(const RowTiles& tiles, const core::Context& context,
                  const base::SoftmaxProblem& problem, const base::SoftmaxProblem::Data& data) {
    tiles.Run<SoftmaxWorker>(context, problem, data);
  }

  SoftmaxWorker(const base::SoftmaxProblem& problem, const base::SoftmaxProblem::Data& data)
      : kind_(problem.kind),
        input_(data.input, problem.dtype, {values_, scratch_}),
        out_(data.out, problem.out_type, {values_, scratch_}) {}

  void Whole(const RowTile& tile) {
    Partial totals[row_tuning::kMaxTileRows];
    const TileLines<Real> x = Read(tile);
    Sum(tile, x, totals);
    Finish(tile, x, totals, totals);
  }

  void Reduce(const RowTile& tile, Partial* partials) { Sum(tile, Read(tile), partials); }

  void Write(const RowTile& tile, const Partial* partials, const Partial* totals) {
    if (kind_ == Kind::kLogsumexp && tile.begin > 0) return;
    Finish(tile, kind_ == Kind::kLogSoftmax ? Read(tile) : TileLines<Real>{}, partials, totals);
  }

 private:
  // A columnar tile of a whole segment.
  static constexpr std::int64_t kCapacity = row_tuning::kSoftmaxSegmentBytes / sizeof(Real) *
                                            row_tuning::kMinColumnarLines * Lanes::kLanes;

  // exp(x - max), which is 0 in a segment of nothing but -inf.
  static HWY_INLINE Vector Term(Vector x, Vector max) {
    const typename Lanes::Tag d;
    return ExpOfNegative(d,
                         hn::Sub(x, hn::Max(max, hn::Set(d, std::numeric_limits<Real>::lowest()))));
  }

  // Counts the terms that are the largest, and adds up the others.
  static HWY_INLINE void Accumulate(Vector x, Vector max, Vector term, Vector& smaller,
                                    Vector& largest) {
    const auto is_largest = hn::Eq(x, max);
    smaller = hn::Add(smaller, hn::IfThenZeroElse(is_largest, term));
    largest = hn::Add(largest, hn::IfThenElseZero(is_largest, hn::Set(typename Lanes::Tag(), 1)));
  }

  // `terms` may be `row`. It calls `prefetch()` for each cache line.
  static HWY_INLINE Partial SumRow(const Real* row, std::int64_t length, Real* terms,
                                   auto prefetch) {
    const Real max = Largest(row, length, [](Vector x) HWY_ATTR { return x; });
    const Vector each_max = hn::Set(typename Lanes::Tag(), max);
    Lanes smaller(0), largest(0);
    ForEachVector(
        row, length, terms, [&](Vector x) HWY_ATTR { return Term(x, each_max); },
        [&](std::int64_t k, Vector x, Vector term) HWY_ATTR {
          if (k == 0) prefetch();
          Accumulate(x, each_max, term, smaller.vectors[k], largest.vectors[0]);
        });
    return {max, smaller.Fold(AddLanes{}) + (largest.Fold(AddLanes{}) - 1)};
  }

  // The same for a vector of columns, from `first` on. Short rows are always summed here, so they
  // need not imitate the lanes of `SumRow`.
  static HWY_INLINE void SumColumns(const TileLines<Real> x, std::int64_t first,
                                    std::int64_t length, const TileLines<Real> terms, Real* maxima,
                                    Real* rests, auto prefetch) {
    const typename Lanes::Tag d;
    Vector max = hn::LoadU(d, x[0] + first);
    for (std::int64_t i = 1; i < length; ++i) max = hn::Max(hn::LoadU(d, x[i] + first), max);
    Vector largest = hn::Zero(d);
    const auto add = [&](std::int64_t i, Vector& sum) HWY_ATTR {
      prefetch();
      const Vector element = hn::LoadU(d, x[i] + first);
      const Vector term = Term(element, max);
      hn::StoreU(term, d, terms[i] + first);
      Accumulate(element, max, term, sum, largest);
    };
    Vector smaller = hn::Zero(d);
    if (length < row_tuning::kMinUntransposedLength) {
      for (std::int64_t i = 0; i < length; ++i) add(i, smaller);
    } else {
      Vector sums[Lanes::kLanes];
      for (Vector& sum : sums) sum = hn::Zero(d);
      for (std::int64_t i = 0; i < length; ++i) add(i, sums[LaneOf<Real>(i, length)]);
      for (std::int64_t half = Lanes::kLanes / 2; half > 0; half /= 2) {
        for (std::int64_t k = 0; k < half; ++k) sums[k] = hn::Add(sums[k], sums[k + half]);
      }
      smaller = sums[0];
    }
    hn::StoreU(max, d, maxima + first);
    hn::StoreU(hn::Add(smaller, hn::Sub(largest, hn::Set(d, 1))), d, rests + first);
  }

  TileLines<Real> Read(const RowTile& tile) const {
    return input_.Read(tile.at[base::kRowInput], tile.BlockOf(base::kRowInput), tile.is_columnar);
  }

  TileOperand<Real> Out(const RowTile& tile) const {
    return tile.kept != nullptr ? out_.WithValues(static_cast<Real*>(tile.kept)) : out_;
  }

  TileLines<Real> Results(const RowTile& tile) const {
    return Out(tile).Place(tile.at[base::kRowOut], tile.BlockOf(base::kRowOut), tile.is_columnar);
  }

  // A softmax leaves the exponentials in the place of its results. The others discard them, by
  // writing all lines to one.
  HWY_FLATTEN void Sum(const RowTile& tile, const TileLines<Real>& x, Partial* partials) {
    const TileLines<Real> terms =
        kind_ == Kind::kSoftmax ? Results(tile) : TileLines<Real>{scratch_, 0};
    // The exponentials take long enough to hide the loads of the next tile, and of the place of
    // this one's results. The loops over row `r` advance by `stride` elements.
    const std::int64_t rows = tile.rows;
    const std::int64_t stride = tile.is_columnar ? 1 : Lanes::kLanes;
    const std::int64_t next_tile = tile.is_columnar
                                       ? rows * tile.row_strides[base::kRowInput]
                                       : rows * tile.length * tile.steps[base::kRowInput];
    const auto prefetcher = [&](std::int64_t r) {
      const auto of = [&](const TileOperand<Real>& operand, std::size_t k, std::int64_t ahead) {
        return operand.PrefetchFrom(tile.at[k] + r * tile.row_strides[k] + ahead,
                                    stride * tile.steps[k]);
      };
      return [input = of(input_, base::kRowInput, next_tile),
              out = of(out_, base::kRowOut, 0)]() mutable {
        input.Next();
        out.Next();
      };
    };
    if (!tile.is_columnar) {
      for (std::int64_t r = 0; r < rows; ++r)
        partials[r] = SumRow(x[r], tile.length, terms[r], prefetcher(r));
      return;
    }
    Real maxima[row_tuning::kMaxTileRows], rests[row_tuning::kMaxTileRows];
    for (std::int64_t r = 0; r < rows; r += Lanes::kWidth)
      SumColumns(x, r, tile.length, terms, maxima, rests, prefetcher(r));
    for (std::int64_t r = 0; r < rows; ++r) partials[r] = {maxima[r], rests[r]};
  }

  static HWY_INLINE Real Log1p(Real x) {
    if constexpr (HWY_NATIVE_FMA && std::is_same_v<Real, float>) {
      return FmaFloatMath::Of(fn::Log1p{}, x);
    } else {
      return std::log1p(x);
    }
  }

  // Sets each result of the tile to `result(element of from, row)`.
  template <class Result>
  HWY_INLINE void Transform(const RowTile& tile, const TileLines<Real>& from,
                            const Result& result) {
    const TileLines<Real> to = Results(tile);
    const Block block = tile.BlockOf(base::kRowOut);
    const std::int64_t columns = block.columns;
    for (std::int64_t line = 0; line < block.rows; ++line) {
      const Real* const in = from[line];
      Real* const out = to[line];
      if (tile.is_columnar) {
        TRIOPS_INDEPENDENT
        for (std::int64_t r = 0; r < columns; ++r) out[r] = result(in[r], r);
      } else {
        TRIOPS_INDEPENDENT
        for (std::int64_t i = 0; i < columns; ++i) out[i] = result(in[i], line);
      }
    }
    Out(tile).Write(tile.at[base::kRowOut], block, tile.is_columnar);
  }

  HWY_FLATTEN void Finish(const RowTile& tile, const TileLines<Real>& x, const Partial* partials,
                          const Partial* totals) {
    const std::int64_t rows = tile.rows;
    if (kind_ == Kind::kLogsumexp) {
      const Block block{rows, 1, tile.row_strides[base::kRowOut], 0};
      Real* const out = out_.Place(tile.at[base::kRowOut], block).data;
      for (std::int64_t r = 0; r < rows; ++r) out[r] = totals[r].max + Log1p(totals[r].rest);
      return out_.Write(tile.at[base::kRowOut], block);
    }
    if (kind_ == Kind::kLogSoftmax) {
      Real maxima[row_tuning::kMaxTileRows], logs[row_tuning::kMaxTileRows];
      for (std::int64_t r = 0; r < rows; ++r) {
        maxima[r] = totals[r].max;
        logs[r] = Log1p(math::RestOrNan(totals[r]));
      }
      return Transform(tile, x, [&](Real element, std::int64_t r) HWY_ATTR {
        return element - maxima[r] - logs[r];
      });
    }
    Real factors[row_tuning::kMaxTileRows];
    for (std::int64_t r = 0; r < rows; ++r) factors[r] = 1 / (1 + math::RestOrNan(totals[r]));
    if (partials != totals) {  // A segment's exponentials are relative to its own maximum.
      for (std::int64_t r = 0; r < rows; ++r)
        factors[r] *= std::exp(partials[r].max - totals[r].max);
    }
    Transform(tile, Results(tile),
              [&](Real term, std::int64_t r) HWY_ATTR { return term * factors[r]; });
  }

  Kind kind_;
  alignas(kCacheLine) Real values_[kCapacity];
  alignas(
      kCacheLine) Real scratch_[kCapacity / 2];  // Only the half types need it for a whole tile.
  TileOperand<Real> input_, out_;
};

}  // namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::inline triops_abi::cpu {
namespace {

RowTiles::Options OptionsFor(const base::SoftmaxProblem& problem) {
  const bool is_double = problem.dtype == DataType::kFloat64;
  return {.real_size = is_double ? 8 : 4,
          .segment_bytes = row_tuning::kSoftmaxSegmentBytes,
          .partial_size = is_double ? sizeof(math::LogSum<double>) : sizeof(math::LogSum<float>),
          .may_be_columnar = true,
          .keeps_tiles = problem.kind == base::SoftmaxProblem::Kind::kSoftmax,
          .writes_in_place =
              ElementSize(problem.out_type) > 2 && problem.rows.steps[base::kRowOut] == 1};
}

}  // namespace

RowSoftmax::RowSoftmax(const base::SoftmaxProblem& problem, core::Workspace& workspace)
    : problem_(problem), tiles_(problem.rows, OptionsFor(problem), workspace) {}

void RowSoftmax::Run(const core::Context& context, const base::SoftmaxProblem::Data& data) const {
  const auto run = problem_.dtype == DataType::kFloat64
                       ? TRIOPS_DISPATCH(SoftmaxWorker<double>::Run)
                       : TRIOPS_DISPATCH(SoftmaxWorker<float>::Run);
  run(tiles_, context, problem_, data);
}

}  // namespace infini::ops::inline triops_abi::cpu
#endif
