// The factorisations of matrices whose rows or columns differ widely in scale.

#include <algorithm>
#include <cmath>
#include <complex>
#include <functional>
#include <numeric>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "ops/linalg/solvers.h"
#include "support/fixture.h"

#include "base/eig.h"
#include "base/lstsq.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(GradedMatrixTest);

DEVICE_TEST(GradedMatrixTest, EigBalancesAMatrixOfHugeAndTinyElements) {
  for (const auto& [dtype, huge] :
       {std::pair{kFloat32, 1e24}, {kFloat32, 1e30}, {kFloat32, 3e37}, {kFloat64, 1e300}}) {
    Array values = Empty(dtype, {2, 2});
    Array vectors = Empty(dtype, {2, 2, 2});
    linalg::Eig::Call(Make(dtype, {2, 2}, {3, huge, 1 / huge, 3}), values, vectors);
    const Matrix found = MatricesOf(values)[0];
    ExpectEachNear({std::min(found(0, 0), found(1, 0)), std::max(found(0, 0), found(1, 0))}, {2, 4},
                   1e-5);
    // The eigenvector of 3 ± 1 is (1, ±1 / huge).
    const std::vector<Matrix> rows = MatricesOf(vectors);
    for (const std::size_t i : {0, 1}) {
      ExpectEachNear({std::fabs(rows[0](i, 0)), rows[1](i, 0) / rows[0](i, 0)},
                     {1, (found(i, 0) - 3) / huge}, 1e-5);
    }
  }
}

// The reference: Jacobi's method in extended precision, until no rotation is left. Ascending.
Doubles EigenvaluesOf(const Matrix& matrix) {
  const std::size_t n = matrix.rows;
  std::vector<Real> a(matrix.values.begin(), matrix.values.end());
  for (bool has_rotated = true; has_rotated;) {
    has_rotated = false;
    for (std::size_t p = 0; p < n; ++p) {
      for (std::size_t q = 0; q < p; ++q) {
        const Real off = a[p * n + q];
        if (off * off <= 1e-36L * std::fabs(a[p * n + p] * a[q * n + q])) continue;
        const Real angle = std::atan(2 * off / (a[q * n + q] - a[p * n + p])) / 2;
        const Real cosine = std::cos(angle);
        const Real sine = std::sin(angle);
        for (const auto& [along, across] : {std::pair<std::size_t, std::size_t>{n, 1}, {1, n}}) {
          for (std::size_t i = 0; i < n; ++i) {
            Real& first = a[i * along + p * across];
            Real& second = a[i * along + q * across];
            first = cosine * first - sine * std::exchange(second, sine * first + cosine * second);
          }
        }
        a[p * n + q] = a[q * n + p] = 0;
        has_rotated = true;
      }
    }
  }
  Doubles values(n);
  for (std::size_t i = 0; i < n; ++i) values[i] = static_cast<double>(a[i * n + i]);
  std::ranges::sort(values);
  return values;
}

// D A D, which stays symmetric to the bit.
Matrix Congruent(Matrix a, const Doubles& scales) {
  for (std::size_t r = 0; r < a.rows; ++r) {
    for (std::size_t c = 0; c < a.columns; ++c) a(r, c) *= scales[r] * scales[c];
  }
  return a;
}

void Shuffle(Draw& draw, auto& values) {
  for (std::size_t i = values.size(); i > 1; --i) std::swap(values[i - 1], values[draw.Below(i)]);
}

// From 1 down to 1 / `range`, by equal ratios or in one step: falling, rising or shuffled.
Doubles AnyScales(Draw& draw, std::size_t n, double range) {
  draw.Note("order " + std::to_string(n) + ", over 10^" + std::to_string(std::log10(range)));
  Doubles scales = Graded(n, range);
  if (draw.OneIn(3)) {
    const std::size_t num_large = draw.OneIn(2) ? 1 : 1 + draw.Below(n - 1);
    for (std::size_t i = 0; i < n; ++i) scales[i] = i < num_large ? 1 : 1 / range;
  }
  if (draw.OneIn(2)) std::ranges::reverse(scales);
  if (draw.OneIn(2)) Shuffle(draw, scales);
  return scales;
}

// As the covariances of features in different units.
PROPERTY_TEST(GradedMatrixTest, AGradedPositiveDefiniteMatrixKeepsTheDigitsOfEachValue, 80) {
  const DataType dtype = draw.Of({kFloat32, kFloat64});
  const Solvers solvers(device(), dtype, draw.Of({1, 1, 3}));
  const std::size_t n = draw.OneIn(4) ? 32 : 2 + draw.Below(draw.Of({7, 31}));
  const double range = draw.Of({1e4, 1e8, dtype == kFloat32 ? 1e15 : 1e100});
  const Doubles scales = AnyScales(draw, n, range);
  const Matrix a = solvers.Rounded(Congruent(WithEigenvalues(Graded(n, 4), draw.seed()), scales));
  const double tolerance = 80 * Epsilon(dtype);
  Doubles exact = EigenvaluesOf(a);
  const Solvers::Factors eigh = solvers.Eigh(a);
  ExpectFactors("eigh", eigh, a, tolerance);
  ExpectEachNear(DiagonalOf(eigh.middle), exact, tolerance);
  std::ranges::reverse(exact);
  const Solvers::Factors svd = solvers.Svd(a);
  ExpectFactors("svd", svd, a, tolerance);
  ExpectEachNear(DiagonalOf(svd.middle), exact, tolerance);
}

DEVICE_TEST(GradedMatrixTest, OneHugeElementHidesNoOther) {
  for (const auto& [dtype, huge] : {std::pair{kFloat32, 1e8}, {kFloat64, 1e17}}) {
    const Solvers solvers(device(), dtype);
    const Matrix a = Of(3, 3, {huge, 0, 0, 0, 2, 1, 0, 1, 2});
    ExpectEachNear(DiagonalOf(solvers.Eigh(a).middle), {1, 3, huge}, 1e-6);
    ExpectEachNear(DiagonalOf(solvers.Svd(a).middle), {huge, 3, 1}, 1e-6);
  }
  const Solvers solvers(device(), kFloat32);
  ExpectEachNear(DiagonalOf(solvers.Svd(Diagonal(2, 2, {1e12, 1e-12})).middle), {1e12, 1e-12},
                 1e-6);
  ExpectEachNear({std::fabs(solvers.Qr(Of(3, 2, {1, 1, 0, 0, 0, 1e-17})).middle(1, 1))}, {1e-17},
                 1e-6);
  const Matrix pair = Of(2, 2, {2e38, 1e38, 1e38, 2e38});
  ExpectEachNear(solvers.Solve<linalg::Lstsq>(pair, Of(2, 1, {3e38, 3e38})).values, {1, 1}, 1e-5);
}

DEVICE_TEST(GradedMatrixTest, ValuesMayLieAtBothEndsOfTheRange) {
  for (const auto& [dtype, huge, tiny] :
       {std::tuple{kFloat32, 3e38, 1.2345678e-37}, {kFloat64, 1.7e308, 1.2345678e-307}}) {
    for (const std::size_t n : {2, 3, 9, 32, 40}) {
      for (const double correlation : {0.0, 0.01, 0.5}) {
        const Solvers solvers(device(), dtype, n % 2 + 1);
        const double covariance = correlation * std::sqrt(huge * tiny);
        const Matrix a =
            solvers.Rounded(Embedded(Of(2, 2, {huge, covariance, covariance, tiny}), n));
        const Doubles ends{huge, tiny * (1 - correlation * correlation)};
        const Doubles rising = DiagonalOf(solvers.Eigh(a).middle);
        const Doubles falling = DiagonalOf(solvers.Svd(a).middle);
        ExpectEachNear({rising.back(), rising.front()}, ends, 16 * Epsilon(dtype));
        ExpectEachNear({falling.front(), falling.back()}, ends, 16 * Epsilon(dtype));
      }
    }
  }
}

DEVICE_TEST(GradedMatrixTest, TheRowsOfASmallMatrixMaySpanTheWholeRange) {
  for (const auto& [dtype, huge] : {std::pair{kFloat32, 1e30}, {kFloat64, 1e300}}) {
    for (const std::size_t n : {2, 3, 9, 32}) {
      const Solvers solvers(device(), dtype, n % 2 + 1);
      // Its rows are orthogonal, so their lengths are the singular values.
      const Matrix a =
          solvers.Rounded(Embedded(Of(2, 2, {3 * huge, 4 * huge, -4 / huge, 3 / huge}), n));
      const Solvers::Factors svd = solvers.Svd(a);
      ExpectFactors("svd", svd, a, kEpsilons * Epsilon(dtype));
      const Doubles values = DiagonalOf(svd.middle);
      ExpectEachNear({values.front(), values.back()}, {5 * huge, 5 / huge}, 16 * Epsilon(dtype));
    }
  }
}

DEVICE_TEST(GradedMatrixTest, OneHugeElementHidesNoOtherInALargeMatrix) {
  for (const auto& [dtype, huge] : {std::pair{kFloat32, 1e8}, {kFloat64, 1e17}}) {
    const Solvers solvers(device(), dtype, 2);
    const Matrix tall = solvers.Rounded(Random(50, 40, 1) * Diagonal(40, 40, Graded(40, huge)));
    ExpectFactors("svd", solvers.Svd(tall), tall, kEpsilons * Epsilon(dtype));
    const Matrix a = Embedded(Of(3, 3, {huge, 0, 0, 0, 2, 1, 0, 1, 2}), 40);
    Doubles exact = Padded({huge, 3}, 40).values;
    ExpectEachNear(DiagonalOf(solvers.Svd(a).middle), exact, 1e-5);
    std::ranges::reverse(exact);
    ExpectEachNear(DiagonalOf(solvers.Eigh(a).middle), exact, 1e-5);
  }
}

DEVICE_TEST(GradedMatrixTest, TheEigenvectorsOfALargeGradedMatrixAreOrthogonal) {
  constexpr std::size_t kOrder = 100;
  Doubles spectrum(kOrder, 1.5);
  std::fill_n(spectrum.begin(), kOrder / 2, -1.5);
  for (const DataType dtype : {kFloat32, kFloat64}) {
    const Solvers solvers(device(), dtype);
    const Matrix graded = Congruent(WithEigenvalues(spectrum, 1), Graded(kOrder, 1e12));
    for (const Matrix& a :
         {solvers.Rounded(graded), Of(kOrder, kOrder, Doubles(kOrder * kOrder, 1))})
      ExpectFactors("eigh", solvers.Eigh(a), a, kEpsilons * Epsilon(dtype));
  }
}

// Odd and even, and just beyond the kernels for small matrices.
std::size_t LargeOrder(Draw& draw) { return draw.Of<std::size_t>({33, 34}); }

// Of each route: the library in float64, and Jacobi's method.
double AnyRange(Draw& draw, DataType dtype) {
  return dtype == kFloat32 ? draw.Of({1e2, 1e4, 1e8, 1e15}) : draw.Of({1e4, 1e8, 1e15, 1e100});
}

PROPERTY_TEST(GradedMatrixTest, ALargeSymmetricMatrixKeepsTheDigitsOfEachValue, 12) {
  const DataType dtype = draw.Of({kFloat32, kFloat64});
  const Solvers solvers(device(), dtype, draw.Of({1, 1, 2}));
  const std::size_t n = LargeOrder(draw);
  // A dominant diagonal determines the values well, whatever its signs.
  Matrix core = WithEigenvalues(Graded(n, 2), draw.seed());
  for (std::size_t i = 0, step = draw.Of<std::size_t>({0, 1, 3}); step > 0 && i < n; i += step)
    core(i, i) = -core(i, i);
  const Matrix a = solvers.Rounded(Congruent(core, AnyScales(draw, n, AnyRange(draw, dtype))));
  const double tolerance = 80 * Epsilon(dtype);
  Doubles exact = EigenvaluesOf(a);
  const Solvers::Factors eigh = solvers.Eigh(a);
  ExpectFactors("eigh", eigh, a, tolerance);
  ExpectEachNear(DiagonalOf(eigh.middle), exact, tolerance);
  // The vectors of the small values are accurate too.
  ExpectEachNear(DiagonalOf(eigh.right * (a * eigh.left)), exact, tolerance);
  for (double& value : exact) value = std::fabs(value);
  std::ranges::sort(exact, std::greater{});
  const Solvers::Factors svd = solvers.Svd(a);
  ExpectFactors("svd", svd, a, tolerance);
  ExpectEachNear(DiagonalOf(svd.middle), exact, tolerance);
}

// B D has the singular values of D Bᵀ, and their squares are the eigenvalues of D Bᵀ B D.
PROPERTY_TEST(GradedMatrixTest, GradedRowsOrColumnsKeepTheDigitsOfEachSingularValue, 12) {
  const DataType dtype = draw.Of({kFloat32, kFloat64});
  const Solvers solvers(device(), dtype, draw.Of({1, 1, 2}));
  const std::size_t n = draw.OneIn(3) ? 2 + draw.Below(15) : LargeOrder(draw);
  const std::size_t m = n + draw.Of({0, 0, 40});
  const double range = std::max(AnyRange(draw, dtype), dtype == kFloat64 ? 1e8 : 0);
  const Matrix tall = solvers.Rounded(WithSingularValues(m, n, Graded(n, 2), draw.seed()) *
                                      Diagonal(n, n, AnyScales(draw, n, range)));
  const double tolerance = 80 * Epsilon(dtype);
  Doubles exact = EigenvaluesOf(Transposed(tall) * tall);
  for (double& value : exact) value = std::sqrt(value);
  std::ranges::reverse(exact);
  const Matrix a = draw.OneIn(2) ? tall : Transposed(tall);
  const Solvers::Factors svd = solvers.Svd(a);
  ExpectFactors("svd", svd, a, tolerance);
  ExpectEachNear(DiagonalOf(svd.middle), exact, tolerance);
}

PROPERTY_TEST(GradedMatrixTest, QrKeepsTheDigitsOfEachColumn, 12) {
  const DataType dtype = draw.Of({kFloat32, kFloat64});
  const Solvers solvers(device(), dtype, draw.Of({1, 2}));
  const std::size_t n = draw.Of<std::size_t>({3, 12, 40});
  const Doubles scales = AnyScales(draw, n, dtype == kFloat32 ? 1e30 : 1e280);
  const Matrix b = WithSingularValues(n + draw.Of({0, 9}), n, Graded(n, 2), draw.seed());
  Solvers::Factors qr = solvers.Qr(b * Diagonal(n, n, scales));
  for (std::size_t i = 0; i < n * n; ++i) qr.middle.values[i] /= scales[i % n];
  ExpectFactors("qr", qr, b, 80 * Epsilon(dtype));
}

PROPERTY_TEST(GradedMatrixTest, AGradedMatrixMayBeSingular, 4) {
  const DataType dtype = draw.Of({kFloat32, kFloat64});
  const Solvers solvers(device(), dtype);
  const std::size_t n = LargeOrder(draw);
  Doubles scales = AnyScales(draw, n, 1e12);
  for (std::size_t i = draw.Below(4); i > 0; --i) scales[draw.Below(n)] = 0;
  Matrix thin = Random(n, draw.Of({1, 3, 20}), draw.seed());
  for (double& value : thin.values) value = std::round(2 * value);
  const Matrix core = thin * Transposed(thin);
  const Matrix symmetric = solvers.Rounded(Congruent(core, scales));
  const double tolerance = kEpsilons * Epsilon(dtype);
  ExpectFactors("eigh", solvers.Eigh(symmetric), symmetric, tolerance);
  const Matrix a = solvers.Rounded(Diagonal(n, n, scales) * core);
  ExpectFactors("svd", solvers.Svd(a), a, tolerance);
}

// An orthogonal matrix times a diagonal one, which has the singular values. The rows of a small
// matrix have a narrower range.
DEVICE_TEST(GradedMatrixTest, SingularValuesMaySpanAllExponents) {
  constexpr std::size_t kColumns = 5;
  for (const auto& [dtype, huge, rows] :
       {std::tuple<DataType, double, std::size_t>{kFloat32, 1e15, 5},
        {kFloat32, 1e35, 36},
        {kFloat64, 1e145, 5},
        {kFloat64, 1e300, 36}}) {
    const Doubles scales{1, 1 / huge, huge, 2 / huge, huge / 2};
    const Matrix core = WithSingularValues(kColumns, kColumns, Doubles(kColumns, 1), 1);
    const Matrix units = Diagonal(rows, kColumns, scales);
    for (const Matrix& tall :
         {units * core, WithSingularValues(rows, rows, Doubles(rows, 1), 1) * units}) {
      Array a = Empty(dtype, {rows, kColumns});
      Store(a, {tall});
      Array u = Empty(dtype, {rows, rows});
      Array s = Empty(dtype, {kColumns});
      Array vh = Empty(dtype, {kColumns, kColumns});
      linalg::Svd::Call(a, u, s, vh);
      const double tolerance = 80 * Epsilon(dtype);
      ExpectEachNear(Elements(s), {huge, huge / 2, 1, 2 / huge, 1 / huge}, tolerance);
      ExpectFactors("svd",
                    {MatricesOf(u)[0], Diagonal(rows, kColumns, Elements(s)), MatricesOf(vh)[0]},
                    tall, tolerance);
    }
  }
}

DEVICE_TEST(GradedMatrixTest, OneGradedMatrixInABatchIsEnough) {
  constexpr std::size_t kOrder = 33;
  const Matrix core = WithEigenvalues(Graded(kOrder, 2), 1);
  for (const double scale : {1e4, 1e12}) {
    const Matrix graded = Congruent(core, Padded({1, 1, scale}, kOrder).values);
    Array a = Empty(kFloat32, {3, kOrder, kOrder});
    Store(a, {core, graded, core});
    Array values = Empty(kFloat32, {3, kOrder});
    linalg::Eigh::Call(a, values, Empty(kFloat32, {3, kOrder, kOrder}));
    const std::vector<Doubles> found = VectorsOf(values);
    ExpectEachNear(found[1], EigenvaluesOf(graded), 1e-5);
    ExpectEachNear(found[2], EigenvaluesOf(core), 1e-5);
  }
}

using Complex = std::complex<Real>;

struct Eigenpair {
  Complex value;
  std::vector<Complex> vector;
};

// Solves for `a` as the second matrix of a batch.
std::vector<Eigenpair> Eig(Device device, DataType dtype, const Matrix& a) {
  const std::size_t n = a.rows;
  Array input(device, dtype, {2, n, n});
  Store(input, {Identity(n), a});
  Array values(device, dtype, {2, n, 2});
  Array vectors(device, dtype, {2, n, n, 2});
  RunPlanned<linalg::Eig>(device, input, values, vectors);
  const Matrix found = MatricesOf(values)[1];
  const std::vector<Matrix> rows = MatricesOf(vectors);
  std::vector<Eigenpair> pairs(n);
  for (std::size_t k = 0; k < n; ++k) {
    pairs[k].value = {found(k, 0), found(k, 1)};
    for (std::size_t i = n; i < 2 * n; ++i)
      pairs[k].vector.emplace_back(rows[i](k, 0), rows[i](k, 1));
  }
  return pairs;
}

// Each vector has unit length, and each row of A v = λ v holds to the scale of that row.
void ExpectEigenpairs(const Matrix& a, const std::vector<Eigenpair>& pairs, double tolerance) {
  for (const auto& [value, vector] : pairs) {
    Real squares = 0;
    for (std::size_t i = 0; i < a.rows; ++i) {
      Complex residual = -value * vector[i];
      Real scale = std::abs(value);
      for (std::size_t j = 0; j < a.rows; ++j) {
        residual += Real{a(i, j)} * vector[j];
        scale += std::fabs(a(i, j));
      }
      EXPECT_LE(std::abs(residual), tolerance * scale) << "row " << i << " for " << value;
      squares += std::norm(vector[i]);
    }
    EXPECT_NEAR(static_cast<double>(squares), 1, tolerance);
  }
}

// Block-triangular up to a permutation, with the exact eigenvalues: each block is [x], [x -x; x x]
// or [2x x; x 2x] for its own scale x. An element above the blocks has the smaller scale of its row
// and column.
std::pair<Matrix, std::vector<Complex>> WithBlocks(Draw& draw, Doubles scales) {
  const std::size_t n = scales.size();
  const auto least = static_cast<std::size_t>(std::ranges::min_element(scales) - scales.begin());
  const auto most = static_cast<std::size_t>(std::ranges::max_element(scales) - scales.begin());
  const bool is_triangular = draw.OneIn(3);
  const double coupling = draw.Of({0.0, 0.125});
  Matrix a(n, n);
  std::vector<Complex> exact;
  for (std::size_t i = 0; i < n; i = exact.size()) {
    const double x = scales[i];
    // A block of two replaces the scale of its second row, which must not be an end of the range.
    const bool is_single = is_triangular || i + 1 == n || i + 1 == least || i + 1 == most;
    const std::size_t kind = is_single ? 0 : draw.Below(3);
    for (std::size_t row = 0; row < i; ++row) a(row, i) = coupling * std::min(scales[row], x);
    a(i, i) = kind == 2 ? 2 * x : x;
    if (kind == 0) {
      exact.emplace_back(x);
      continue;
    }
    scales[i + 1] = a(i + 1, i) = x;
    a(i, i + 1) = kind == 1 ? -x : x;
    a(i + 1, i + 1) = a(i, i);
    exact.push_back(kind == 1 ? Complex(x, x) : x);
    exact.push_back(kind == 1 ? Complex(x, -x) : 3 * x);
  }
  std::vector<std::size_t> order(n);
  std::iota(order.begin(), order.end(), 0);
  if (draw.OneIn(2)) Shuffle(draw, order);
  Matrix permuted = a;
  for (std::size_t i = 0; i < n * n; ++i) permuted.values[i] = a(order[i / n], order[i % n]);
  return {draw.OneIn(2) ? Transposed(permuted) : permuted, exact};
}

PROPERTY_TEST(GradedMatrixTest, EachBlockOfEigHasItsOwnScale, 40) {
  const DataType dtype = draw.Of({kFloat32, kFloat64});
  const std::size_t n = draw.Of<std::size_t>({2, 3, 6, 12, 80});
  const double top = dtype == kFloat32 ? 1e37 : 1e306;
  const double huge =
      draw.Of({top, top, 1.0, 1e12 / top, dtype == kFloat32 ? 1e5 / top : 1e50 / top});
  // They fall from `huge` to 1 / `top`, and no two are equal.
  Doubles scales = AnyScales(draw, n, top);
  for (std::size_t i = 0; i < n; ++i) {
    const double depth = -std::log(scales[i]) / std::log(top);
    scales[i] = std::exp(std::lerp(std::log(huge), -std::log(top), depth)) *
                (1 + static_cast<double>(i) / static_cast<double>(3 * n));
  }
  auto [a, exact] = WithBlocks(draw, scales);
  const double tolerance = 80 * Epsilon(dtype);
  const std::vector<Eigenpair> pairs = Eig(device(), dtype, a);
  ExpectEigenpairs(a, pairs, tolerance);
  for (const Eigenpair& pair : pairs) {
    const auto error = [&](Complex value) { return std::abs(pair.value / value - Real{1}); };
    const auto nearest = std::ranges::min_element(exact, {}, error);
    EXPECT_LE(error(*nearest), tolerance) << pair.value;
    exact.erase(nearest);
  }
}

// The tiny element leads to the method for wide ranges.
PROPERTY_TEST(GradedMatrixTest, ATinyElementDoesNotDisturbADenseOrDefectiveMatrix, 12) {
  const DataType dtype = draw.Of({kFloat32, kFloat64});
  const std::size_t n = draw.Of<std::size_t>({3, 9, 40});
  Matrix a = Random(n, n, draw.seed());
  if (draw.OneIn(2)) {
    a = Triangle(a, true);
    for (std::size_t i = 0; i < n; ++i) a(i, i) = static_cast<double>(i % 2);
  }
  a(0, 0) = 0;
  a(0, n - 1) = dtype == kFloat32 ? 1e-30 : 1e-300;
  ExpectEigenpairs(a, Eig(device(), dtype, a), kEpsilons * Epsilon(dtype));
}

DEVICE_TEST(GradedMatrixTest, EigKeepsBothEndsOfTheRange) {
  for (const auto& [dtype, huge, tiny] :
       {std::tuple{kFloat32, 1e38, 1e-30}, {kFloat64, 1.7e308, 1e-300}}) {
    for (const double corner : {0.0, 1.0, huge}) {
      Array values = Empty(dtype, {2, 2});
      linalg::Eig::Call(Make(dtype, {2, 2}, {huge, corner, 0, tiny}), values,
                        Empty(dtype, {2, 2, 2}));
      ExpectEachNear(Elements(values), {huge, 0, tiny, 0}, Epsilon(dtype));
    }
  }
}

}  // namespace
}  // namespace infini::ops::testing
