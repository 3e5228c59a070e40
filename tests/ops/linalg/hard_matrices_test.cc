// The solvers on matrices at the ends of the exponent range, on graded ones, and on those of a
// deficient rank.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <tuple>
#include <type_traits>
#include <vector>

#include "support/batches.h"
#include "support/fixture.h"
#include "support/scales.h"

#include "base/cholesky.h"
#include "base/eig.h"
#include "base/lstsq.h"
#include "base/qr.h"
#include "base/solve.h"
#include "base/svd.h"

namespace infini::ops::testing {
namespace {

using enum DataType;
using Doubles = std::vector<double>;

DEVICE_SUITE(HardMatrixTest);

Matrix Of(std::size_t rows, std::size_t columns, const Doubles& values) {
  Matrix a(rows, columns);
  a.values = values;
  return a;
}

Matrix Scaled(Matrix a, int exponent) {
  for (double& value : a.values) value = std::ldexp(value, exponent);
  return a;
}

// Runs the solvers on one matrix in a batch of copies, and returns the results for the last.
class Solvers {
 public:
  Solvers(Device device, DataType dtype, std::size_t count = 1)
      : device_(device), dtype_(dtype), count_(count) {}

  Matrix Rounded(Matrix a) const {
    for (double& value : a.values)
      value = static_cast<double>(Decode(Encode(value, dtype_), dtype_));
    return a;
  }

  struct Factors {
    Matrix left, middle, right;
  };

  Factors Qr(const Matrix& a) const {
    const std::size_t k = std::min(a.rows, a.columns);
    Array q = Out({a.rows, k});
    Array r = Out({k, a.columns});
    RunPlanned<linalg::Qr>(device_, In(a), q, r);
    return {Last(q), Last(r), Identity(a.columns)};
  }
  Factors Eigh(const Matrix& a) const {
    Array values = Out({a.rows});
    Array vectors = Out({a.rows, a.rows});
    RunPlanned<linalg::Eigh>(device_, In(a), values, vectors);
    const Matrix v = Last(vectors);
    return {v, Diagonal(a.rows, a.rows, VectorsOf(values).back()), Transposed(v)};
  }
  Factors Svd(const Matrix& a) const {
    const std::size_t k = std::min(a.rows, a.columns);
    Array u = Out({a.rows, k});
    Array s = Out({k});
    Array vh = Out({k, a.columns});
    RunPlanned<linalg::Svd>(device_, In(a), false, u, s, vh);
    return {Last(u), Diagonal(k, k, VectorsOf(s).back()), Last(vh)};
  }

  template <class Key, class... Options>
  Matrix Solve(const Matrix& a, const Matrix& b, const Options&... options) const {
    Array x =
        std::is_same_v<Key, CholeskySolve> ? Out({a.rows, a.columns}) : Out({a.columns, b.columns});
    RunPlanned<Key>(device_, In(a), In(b), options..., x);
    return Last(x);
  }
  template <class Key>
  Matrix Square(const Matrix& a) const {
    Array out = Out({a.rows, a.rows});
    RunPlanned<Key>(device_, In(a), out);
    return Last(out);
  }

 private:
  Array Out(Shape sizes) const {
    sizes.insert(sizes.begin(), count_);
    return {device_, dtype_, sizes};
  }
  Array In(const Matrix& a) const {
    Array array = Out({a.rows, a.columns});
    Store(array, std::vector(count_, a));
    return array;
  }
  static Matrix Last(Array& array) { return MatricesOf(array).back(); }

  Device device_;
  DataType dtype_;
  std::size_t count_;
};

// `exponent` is the scale of `a`, which is taken off before the factors are multiplied.
void ExpectFactors(const char* name, const Solvers::Factors& factors, const Matrix& a,
                   double tolerance, int exponent = 0) {
  EXPECT_LE(Unorthogonality(factors.left), tolerance) << name;
  EXPECT_LE(Unorthogonality(Transposed(factors.right)), tolerance) << name;
  EXPECT_LE(Distance(factors.left * Scaled(factors.middle, -exponent) * factors.right,
                     Scaled(a, -exponent)),
            tolerance)
      << name;
}

Doubles DiagonalOf(const Matrix& a) {
  Doubles values(a.rows);
  for (std::size_t i = 0; i < a.rows; ++i) values[i] = a(i, i);
  return values;
}

void ExpectEachNear(const Doubles& got, const Doubles& exact, double tolerance) {
  ASSERT_EQ(got.size(), exact.size());
  for (std::size_t i = 0; i < got.size(); ++i)
    EXPECT_NEAR(got[i], exact[i], tolerance * std::fabs(exact[i])) << "value " << i;
}

// Of each kernel for small matrices, and of the libraries.
std::size_t AnyOrder(Draw& draw) { return draw.Of<std::size_t>({2, 3, 4, 7, 12, 17, 32, 33, 40}); }

// cuSOLVER's gesvdj needs this many epsilons.
constexpr double kEpsilons = 400;

PROPERTY_TEST(HardMatrixTest, FactorsDoNotDependOnTheScale, 50) {
  const Format& format = FormatOf(draw.Of({kFloat32, kFloat64}));
  const Solvers solvers(device(), format.dtype, draw.Of({1, 1, 3}));
  const std::size_t n = AnyOrder(draw);
  const std::size_t m = n + draw.Of({0, 0, 1, 9});
  const int exponent = format.AnyExponent(draw);
  draw.Note("order " + std::to_string(n) + ", times 2^" + std::to_string(exponent));
  const double tolerance = kEpsilons * Epsilon(format.dtype);
  const Doubles spectrum = Graded(n, 10);
  const Matrix a =
      solvers.Rounded(Scaled(WithSingularValues(m, n, spectrum, draw.seed()), exponent));
  ExpectFactors("qr", solvers.Qr(a), a, tolerance, exponent);
  ExpectFactors("svd", solvers.Svd(a), a, tolerance, exponent);
  const Matrix s = solvers.Rounded(Scaled(WithEigenvalues(spectrum, draw.seed()), exponent));
  ExpectFactors("eigh", solvers.Eigh(s), s, tolerance, exponent);
  const Matrix root = solvers.Square<linalg::Cholesky>(s);
  EXPECT_LE(Distance(Scaled(root, -exponent) * Transposed(root), Scaled(s, -exponent)), tolerance);
}

PROPERTY_TEST(HardMatrixTest, SolutionsDoNotDependOnTheScale, 50) {
  const Format& format = FormatOf(draw.Of({kFloat32, kFloat64}));
  const Solvers solvers(device(), format.dtype, draw.Of({1, 1, 3}));
  const std::size_t n = AnyOrder(draw);
  const int exponent = format.AnyExponent(draw);
  draw.Note("order " + std::to_string(n) + ", times 2^" + std::to_string(exponent));
  const double tolerance = kEpsilons * Epsilon(format.dtype);
  const Matrix x = WithSingularValues(n, 2, {1, 1}, draw.seed());
  const auto solve = [&]<class Key>(const Matrix& a, const auto&... options) {
    const Matrix found =
        solvers.Solve<Key>(Scaled(a, exponent), Scaled(a * x, exponent), options...);
    EXPECT_LE(Distance(found, x), tolerance) << Key::kName;
  };
  const Matrix a = WithSingularValues(n, n, Graded(n, 2), draw.seed());
  solve.operator()<linalg::Solve>(a);
  solve.operator()<linalg::SolveTriangular>(Triangle(WithEigenvalues(Graded(n, 2), 1), true), true);
  solve.operator()<linalg::Lstsq>(WithSingularValues(n + draw.Of({0, 9}), n, Graded(n, 2), 1));
  const Matrix inverse = solvers.Square<linalg::Inv>(Scaled(a, exponent));
  EXPECT_LE(Distance(a * Scaled(inverse, exponent), Identity(n)), 10 * tolerance);
}

DEVICE_TEST(HardMatrixTest, ACholeskyFactorAndItsSideMayShareAnExtremeScale) {
  for (const DataType dtype : {kFloat32, kFloat64}) {
    const int far = FormatOf(dtype).highest_exponent - 7;
    for (const auto& [n, exponent] :
         {std::pair<std::size_t, int>{3, far}, {3, -far}, {12, -far}, {40, far}, {40, -far}}) {
      const Matrix factor = Triangle(WithEigenvalues(Graded(n, 2), 1), false);
      const Matrix x = Random(n, n, 2);
      const Matrix b = factor * Transposed(factor) * x;
      const Matrix found = Solvers(device(), dtype)
                               .Solve<CholeskySolve>(Scaled(b, exponent), Scaled(factor, exponent));
      EXPECT_LE(Distance(Scaled(found, exponent), x), kEpsilons * Epsilon(dtype)) << n;
    }
  }
}

DEVICE_TEST(HardMatrixTest, EquationsAndUnknownsMayEachHaveTheirOwnUnit) {
  const Solvers solvers(device(), kFloat32);
  for (const std::size_t n : {4, 9, 40}) {
    const Matrix a = WithEigenvalues(Graded(n, 2), 1);
    const Matrix x = Random(n, 1, 2);
    const Matrix units = Scaled(Diagonal(n, n, Graded(n, 0x1p200)), 100);
    EXPECT_LE(Distance(solvers.Solve<linalg::Solve>(units * a, units * a * x), x), 1e-3) << n;
    EXPECT_LE(Distance(units * solvers.Solve<linalg::Solve>(a * units, a * x), x), 1e-5) << n;
    EXPECT_LE(Distance(a * solvers.Square<linalg::Inv>(units * a) * units, Identity(n)), 1e-3) << n;
    EXPECT_LE(Distance(units * solvers.Square<linalg::Inv>(a * units) * a, Identity(n)), 1e-3) << n;
    const Matrix generic = solvers.Solve<linalg::Solve>(units * a, Identity(n));
    EXPECT_LE(Distance(a * generic * units, Identity(n)), 1e-3) << n;
  }
}

// `corner` in the first rows and columns of an identity.
Matrix Embedded(const Matrix& corner, std::size_t n) {
  Matrix a = Identity(n);
  for (std::size_t r = 0; r < corner.rows; ++r) {
    for (std::size_t c = 0; c < corner.columns; ++c) a(r, c) = corner(r, c);
  }
  return a;
}

Matrix Padded(Doubles column, std::size_t n) {
  column.resize(n, 1);
  return Of(n, 1, column);
}

DEVICE_TEST(HardMatrixTest, ScalingLosesNoSmallElementBesideAHugeOne) {
  for (const std::size_t n : {2, 9, 40}) {
    const Solvers solvers(device(), kFloat32, n % 2 + 1);
    const Matrix one = Identity(n);
    const Matrix b = Padded({1e38, 1.2345678e-37}, n);
    ExpectEachNear(solvers.Solve<linalg::Solve>(one, b).values, b.values, 1e-6);
    ExpectEachNear(solvers.Solve<linalg::SolveTriangular>(one, b, true).values, b.values, 1e-6);
    ExpectEachNear(solvers.Solve<CholeskySolve>(b, one).values, b.values, 1e-6);
    const Matrix milder = Padded({1e30, 1e-30}, n);
    ExpectEachNear(solvers.Solve<linalg::Lstsq>(one, milder).values, milder.values, 1e-6);
    const Matrix wide = Diagonal(n, n, b.values);
    const Doubles ones(n, 1);
    ExpectEachNear(solvers.Solve<linalg::Solve>(wide, b).values, ones, 1e-6);
    ExpectEachNear(solvers.Solve<linalg::SolveTriangular>(wide, b, true).values, ones, 1e-6);
    const Matrix root = solvers.Square<linalg::Cholesky>(wide);
    ExpectEachNear(DiagonalOf(root * root), b.values, 1e-6);
    const double unit = 1e37;
    const Matrix inverse =
        solvers.Square<linalg::Inv>(Embedded(Of(2, 2, {unit, 1 / unit, unit, 2 / unit}), n));
    ExpectEachNear({inverse(0, 0), inverse(1, 1)}, {2 / unit, unit}, 1e-6);
    const Matrix r = solvers.Qr(Embedded(Of(2, 2, {1, 1e25, 0, 1e-25}), n)).middle;
    ExpectEachNear({std::fabs(r(1, 1))}, {1e-25}, 1e-6);
  }
}

DEVICE_TEST(HardMatrixTest, TheTermsOfAnEquationMayOverflowWhereItsUnknownsFit) {
  for (const std::size_t n : {2, 9, 40}) {
    const Solvers solvers(device(), kFloat32, n % 2 + 1);
    const Matrix a = Embedded(Of(2, 2, {1e30, 1e30, 0, 1}), n);
    const Matrix b = Padded({0, 1e10}, n);
    const Doubles x = Padded({-1e10, 1e10}, n).values;
    ExpectEachNear(solvers.Solve<linalg::Solve>(a, b).values, x, 1e-6);
    ExpectEachNear(solvers.Solve<linalg::SolveTriangular>(a, b, true).values, x, 1e-6);
    const Matrix factor = Embedded(Of(2, 2, {1e20, 0, 1e20, 1}), n);
    ExpectEachNear(solvers.Solve<CholeskySolve>(Padded({0, 1e20}, n), factor).values,
                   Padded({-1e20, 1e20}, n).values, 1e-6);
  }
}

DEVICE_TEST(HardMatrixTest, EigBalancesAMatrixOfHugeAndTinyElements) {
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

// As the covariances of features in different units.
PROPERTY_TEST(HardMatrixTest, AGradedPositiveDefiniteMatrixKeepsTheDigitsOfEachValue, 80) {
  const DataType dtype = draw.Of({kFloat32, kFloat64});
  const Solvers solvers(device(), dtype, draw.Of({1, 1, 3}));
  const std::size_t n = draw.OneIn(4) ? 32 : 2 + draw.Below(draw.Of({7, 31}));
  const double range = draw.Of({1e4, 1e8, dtype == kFloat32 ? 1e15 : 1e100});
  Doubles scales = Graded(n, range);
  if (draw.OneIn(3)) std::fill(scales.begin() + 1, scales.end(), 1 / range);
  if (draw.OneIn(2)) std::ranges::reverse(scales);
  for (std::size_t i = draw.OneIn(2) ? n : 0; i > 1; --i)
    std::swap(scales[i - 1], scales[draw.Below(i)]);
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

DEVICE_TEST(HardMatrixTest, OneHugeElementHidesNoOther) {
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

DEVICE_TEST(HardMatrixTest, ValuesMayLieAtBothEndsOfTheRange) {
  for (const auto& [dtype, huge, tiny] :
       {std::tuple{kFloat32, 3e38, 1.2345678e-37}, {kFloat64, 1.7e308, 1.2345678e-307}}) {
    for (const std::size_t n : {2, 3, 9, 32}) {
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

DEVICE_TEST(HardMatrixTest, OneHugeElementHidesNoOtherInALargeMatrix) {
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

DEVICE_TEST(HardMatrixTest, ASubnormalPivotIsDividedBy) {
  for (const auto& [dtype, tiny] : {std::pair{kFloat32, 1e-39}, {kFloat64, 1e-310}}) {
    for (const std::size_t n : {2, 9, 32, 33}) {
      const Solvers solvers(device(), dtype, n % 2 + 1);
      Doubles diagonal(n, 1);
      diagonal.back() = tiny;
      const Matrix a = Diagonal(n, n, diagonal);
      const Matrix b = Of(n, 1, diagonal);
      ExpectEachNear(solvers.Solve<linalg::Solve>(a, b).values, Doubles(n, 1), 1e-6);
      ExpectEachNear(solvers.Solve<linalg::SolveTriangular>(a, b, true).values, Doubles(n, 1),
                     1e-6);
    }
  }
}

DEVICE_TEST(HardMatrixTest, TheEigenvectorsOfALargeGradedMatrixAreOrthogonal) {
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

Matrix SmallIntegers(Draw& draw, std::size_t rows, std::size_t columns) {
  Matrix a(rows, columns);
  for (double& value : a.values) value = static_cast<double>(draw.Below(7)) - 3;
  return a;
}

// Of all solutions, the one in the span of the rows has the least norm.
PROPERTY_TEST(HardMatrixTest, ADeficientRankGivesTheShortestSolution, 50) {
  const DataType dtype = draw.Of({kFloat32, kFloat64});
  const Solvers solvers(device(), dtype, draw.Of({1, 1, 3}));
  const std::size_t m = AnyOrder(draw);
  const std::size_t n = AnyOrder(draw);
  const std::size_t rank = draw.Below(std::min(m, n));
  draw.Note(std::to_string(m) + " by " + std::to_string(n) + " of rank " + std::to_string(rank));
  const Matrix a = WithSingularValues(m, n, Graded(rank, 4), draw.seed());
  const Matrix shortest = Transposed(a) * SmallIntegers(draw, m, 2);
  EXPECT_LE(Distance(solvers.Solve<linalg::Lstsq>(a, a * shortest), shortest),
            kEpsilons * Epsilon(dtype));
}

DEVICE_TEST(HardMatrixTest, EqualColumnsShareTheirWeight) {
  const Matrix x = Solvers(device(), kFloat32)
                       .Solve<linalg::Lstsq>(Of(3, 2, {1, 1, 2, 2, 3, 3}), Of(3, 1, {2, 4, 6}));
  ExpectEachNear(x.values, {1, 1}, 1e-5);
}

PROPERTY_TEST(HardMatrixTest, FactorsOfADeficientRankAreOrthogonal, 30) {
  const DataType dtype = draw.Of({kFloat32, kFloat64});
  const Solvers solvers(device(), dtype, draw.Of({1, 3}));
  const std::size_t n = AnyOrder(draw);
  const Matrix thin = SmallIntegers(draw, n, 1 + draw.Below(n / 2));
  const Matrix a = thin * Transposed(thin);
  const double tolerance = kEpsilons * Epsilon(dtype);
  ExpectFactors("qr", solvers.Qr(a), a, tolerance);
  ExpectFactors("eigh", solvers.Eigh(a), a, tolerance);
  ExpectFactors("svd", solvers.Svd(a), a, tolerance);
}

}  // namespace
}  // namespace infini::ops::testing
