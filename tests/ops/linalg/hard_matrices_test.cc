// The solvers on matrices at the ends of the exponent range, and on those of a deficient rank.

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "ops/linalg/solvers.h"
#include "support/fixture.h"
#include "support/scales.h"

#include "base/cholesky.h"
#include "base/lstsq.h"
#include "base/solve.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(HardMatrixTest);

// Of each kernel for small matrices, and of the libraries.
std::size_t AnyOrder(Draw& draw) { return draw.Of<std::size_t>({2, 3, 4, 7, 12, 17, 32, 33, 40}); }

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
