// Square systems, the Cholesky family and least squares, judged by their residuals.

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>

#include "support/batches.h"
#include "support/fixture.h"

#include "base/cholesky.h"
#include "base/lstsq.h"
#include "base/solve.h"

namespace infini::ops::testing {
namespace {

using enum DataType;
using linalg::Lstsq;

DEVICE_SUITE(SolveTest);

Batch Invertible(MatrixDraw& g, const Shape& batch, std::size_t m, std::size_t n) {
  return g.Input(batch, m, n, [&](std::uint64_t seed) {
    return WithSingularValues(m, n, g.Spectrum(std::min(m, n), false), seed);
  });
}

// Well conditioned with a unit diagonal too. The other triangle is NaN.
Batch Triangular(MatrixDraw& g, const Shape& batch, std::size_t n, bool upper) {
  return g.Input(batch, n, n, [&](std::uint64_t seed) {
    Matrix a = Random(n, n, seed);
    for (double& value : a.values) value /= 4;
    return Triangle(a - Diagonal(n, n, std::vector<double>(n, -2)), upper, NAN);
  });
}

Matrix Squared(const Matrix& stored, bool upper) {
  const Matrix factor = Triangle(stored, upper);
  return upper ? Transposed(factor) * factor : factor * Transposed(factor);
}

// Calls `visit(place, matrix)` for each matrix of `out`.
void ForEachMatrix(Array& out, const std::function<void(const Place&, const Matrix&)>& visit) {
  const std::vector<Matrix> matrices = MatricesOf(out);
  auto matrix = matrices.begin();
  ForEachPlace({out.shape().begin(), out.shape().end() - 2},
               [&](const Place& place) { visit(place, *matrix++); });
}

double SidedResidual(const Matrix& a, const Matrix& x, const Matrix& b, bool left) {
  return left ? Residual(a, x, b) : Residual(Transposed(a), Transposed(x), Transposed(b));
}

PROPERTY_TEST(SolveTest, SolvesFromEitherSide, 40) {
  MatrixDraw g(device(), draw);
  const Shape batch = g.AnyBatch();
  const std::size_t n = g.Size();
  const std::size_t k = g.Size();
  const bool left = draw.OneIn(2);
  const Batch a = Invertible(g, draw.OneIn(2) ? batch : draw.Part(batch), n, n);
  // With a whole batch, it cannot be mistaken for vectors.
  const Batch b = g.RandomInput(batch, left ? n : k, left ? k : n);
  Array x = g.Output(linalg::Solve::InferOutput(a.array, b.array, left));
  RunPlanned<linalg::Solve>(device(), a.array, b.array, left, x);
  ForEachMatrix(x, [&](const Place& at, const Matrix& got) {
    EXPECT_LE(SidedResidual(a.At(at), got, b.At(at), left), 5 * Epsilon(g.dtype));
  });
  EXPECT_TRUE(a.array.Matches() && b.array.Matches());
}

DEVICE_TEST(SolveTest, TakesVectors) {
  Array a = Empty(kFloat64, {2, 40, 40});
  const std::vector matrices{Random(40, 40, 1), Random(40, 40, 2)};
  Store(a, matrices);
  const std::vector sides{Random(40, 1, 3), Random(40, 1, 4)};
  Array b = Empty(kFloat64, {2, 40});
  Store(b, sides);
  for (const bool is_shared : {false, true}) {
    Array x = Empty(kFloat64, {2, 40});
    linalg::Solve::Call(a, is_shared ? b.tensor().Select(0, 1) : b.tensor(), x);
    const auto solutions = VectorsOf(x);
    for (std::size_t i = 0; i < 2; ++i) {
      Matrix got(40, 1);
      got.values = solutions[i];
      const Matrix& side = sides[is_shared ? 1 : i];
      EXPECT_LE(Residual(matrices[i], got, side), 1e-15);
    }
  }
}

PROPERTY_TEST(SolveTest, Inverts, 20) {
  MatrixDraw g(device(), draw);
  const std::size_t n = g.Size();
  const Batch a = Invertible(g, g.AnyBatch(), n, n);
  Array x = g.Output(linalg::Inv::InferOutput(a.array));
  RunPlanned<linalg::Inv>(device(), a.array, x);
  ForEachMatrix(x, [&](const Place& at, const Matrix& got) {
    // A stable inverse is one from the left or from the right, not both.
    EXPECT_LE(std::min(SidedResidual(a.At(at), got, Identity(n), true),
                       SidedResidual(a.At(at), got, Identity(n), false)),
              5 * Epsilon(g.dtype));
  });
}

PROPERTY_TEST(SolveTest, SolvesWithOneTriangle, 50) {
  MatrixDraw g(device(), draw);
  const Shape batch = g.AnyBatch();
  const std::size_t n = g.Size();
  const std::size_t k = g.Size();
  const bool upper = draw.OneIn(2);
  const bool left = draw.OneIn(2);
  const bool unit = draw.OneIn(2);
  const Batch a = Triangular(g, draw.OneIn(2) ? batch : draw.Part(batch), n, upper);
  const Batch b =
      g.RandomInput(draw.OneIn(2) ? batch : draw.Part(batch), left ? n : k, left ? k : n);
  Array x = g.Output(linalg::SolveTriangular::InferOutput(a.array, b.array, upper));
  RunPlanned<linalg::SolveTriangular>(device(), a.array, b.array, upper, left, unit, x);
  ForEachMatrix(x, [&](const Place& at, const Matrix& got) {
    Matrix triangle = Triangle(a.At(at), upper);
    for (std::size_t i = 0; unit && i < n; ++i) triangle(i, i) = 1;
    EXPECT_LE(SidedResidual(triangle, got, b.At(at), left), 5 * Epsilon(g.dtype));
  });
  EXPECT_TRUE(a.array.Matches());
}

PROPERTY_TEST(SolveTest, CholeskyReadsOneTriangleAndClearsTheOther, 25) {
  MatrixDraw g(device(), draw);
  const std::size_t n = g.Size();
  const bool upper = draw.OneIn(2);
  const Batch a = g.Input(g.AnyBatch(), n, n, [&](std::uint64_t seed) {
    return Triangle(WithEigenvalues(g.Spectrum(n, false), seed), upper, NAN);
  });
  Array out = g.Output(linalg::Cholesky::InferOutput(a.array));
  RunPlanned<linalg::Cholesky>(device(), a.array, upper, out);
  ForEachMatrix(out, [&](const Place& at, const Matrix& factor) {
    EXPECT_TRUE(factor.values == Triangle(factor, upper).values);
    EXPECT_LE(Distance(Triangle(Squared(factor, upper), upper), Triangle(a.At(at), upper)),
              5 * Epsilon(g.dtype));
  });
}

PROPERTY_TEST(SolveTest, SolvesAndInvertsByACholeskyFactor, 25) {
  MatrixDraw g(device(), draw);
  const Shape batch = g.AnyBatch();
  const std::size_t n = g.Size();
  const bool upper = draw.OneIn(2);
  const Batch factor = Triangular(g, draw.OneIn(2) ? batch : draw.Part(batch), n, upper);
  const Batch b = g.RandomInput(batch, n, g.Size());
  Array x = g.Output(CholeskySolve::InferOutput(b.array, factor.array));
  RunPlanned<CholeskySolve>(device(), b.array, factor.array, upper, x);
  ForEachMatrix(x, [&](const Place& at, const Matrix& got) {
    EXPECT_LE(Residual(Squared(factor.At(at), upper), got, b.At(at)), 5 * Epsilon(g.dtype));
  });
  Array inverse = g.Output(CholeskyInverse::InferOutput(factor.array));
  RunPlanned<CholeskyInverse>(device(), factor.array, upper, inverse);
  ForEachMatrix(inverse, [&](const Place& at, const Matrix& got) {
    EXPECT_LE(Residual(Squared(factor.At(at), upper), got, Identity(n)), 5 * Epsilon(g.dtype));
  });
}

// The residual of a best fit is orthogonal to the columns of `a`.
void ExpectBestFit(const Matrix& a, const Matrix& x, const Matrix& b, double tolerance) {
  const double scale = Magnitude(a) * (Magnitude(a) * Magnitude(x) + Magnitude(b));
  EXPECT_LE(Magnitude(Transposed(a) * (a * x - b)), tolerance * scale);
}

PROPERTY_TEST(SolveTest, FitsTallAndWideSystems, 40) {
  MatrixDraw g(device(), draw);
  const Shape batch = g.AnyBatch();
  const std::size_t m = g.Size();
  const std::size_t n = g.Size();
  const std::size_t k = draw.Of({0, 1, 1, 1, 3, 3, 9});
  const std::string_view driver =
      device().IsHost() ? draw.Of({"gels", "gelsy", "gelsd", "gelss"}) : "gels";
  const auto part = [&] {
    Shape shape = batch;
    for (std::size_t& size : shape) size = draw.OneIn(4) ? 1 : size;
    return shape;
  };
  const std::vector<double> spectrum = Graded(std::min(m, n), 10);
  const Batch a = g.Input(
      part(), m, n, [&](std::uint64_t seed) { return WithSingularValues(m, n, spectrum, seed); });
  const Batch b = g.RandomInput(part(), m, k);
  const auto specs = Lstsq::InferOutput(a.array, b.array, driver);
  Array x = g.Output(specs[0]);
  Array residuals = g.Output(specs[1]);
  Array rank = g.Output(specs[2]);
  Array values = g.Output(specs[3]);
  RunPlanned<Lstsq>(device(), a.array, b.array, std::nullopt, driver, x, residuals, rank, values);

  const std::vector<double> sums = Elements(residuals);
  auto sum = sums.begin();
  ForEachMatrix(x, [&](const Place& at, const Matrix& got) {
    ExpectBestFit(a.At(at), got, b.At(at), g.Tolerance());
    const Matrix leftover = a.At(at) * got - b.At(at);
    const Matrix squares = Transposed(leftover) * leftover;
    for (std::size_t j = 0; m > n && driver != "gelsy" && j < k; ++j)
      EXPECT_NEAR(*sum++, squares(j, j), g.Tolerance() * static_cast<double>(m));
  });
  EXPECT_TRUE(sum == sums.end());
  EXPECT_TRUE(rank.Holds(std::vector<Real>(Count(rank.shape()), std::min(m, n))));
  const std::vector<double> found = Elements(values);
  for (std::size_t i = 0; i < found.size(); ++i)
    EXPECT_NEAR(found[i], spectrum[i % spectrum.size()], g.Tolerance());
}

DEVICE_TEST(SolveTest, AWideSystemGetsItsShortestSolution) {
  for (const std::size_t count : {1, 4}) {
    // Of all solutions, the one in the span of the rows has the least norm.
    std::vector<Matrix> wide, shortest, sides;
    for (std::size_t i = 0; i < count; ++i) {
      wide.push_back(WithSingularValues(6, 40, Graded(6, 10), i));
      shortest.push_back(Transposed(wide[i]) * Random(6, 2, i));
      sides.push_back(wide[i] * shortest[i]);
    }
    Array a = Empty(kFloat64, {count, 6, 40});
    Array b = Empty(kFloat64, {count, 6, 2});
    Array x = Empty(kFloat64, {count, 40, 2});
    Store(a, wide);
    Store(b, sides);
    Lstsq::Call(a, b, x);
    const std::vector<Matrix> got = MatricesOf(x);
    for (std::size_t i = 0; i < count; ++i) EXPECT_LE(Distance(got[i], shortest[i]), 1e-13);
  }
}

DEVICE_TEST(SolveTest, OnlyTheHostRevealsARank) {
  const Matrix matrix = WithSingularValues(40, 5, {1, 0.5, 1e-3, 0, 0}, 1);
  const Matrix side = Random(40, 1, 2);
  Array a = Empty(kFloat64, {40, 5});
  Array b = Empty(kFloat64, {40});
  Store(a, {matrix});
  Store(b, {side});
  for (const std::string_view driver : {"gelsy", "gelsd", "gelss"}) {
    const auto specs = Lstsq::InferOutput(a, b, driver);
    Array x = Empty(kFloat64, {5});
    Array residuals = Empty(kFloat64, specs[1].shape);
    Array rank = Empty(kInt64, {});
    const Array values = Empty(kFloat64, specs[3].shape);
    if (!device().IsHost()) {
      EXPECT_REFUSED(Lstsq::Make(a, b, 0.1, driver, x, residuals, rank, values),
                     "linalg.lstsq: driver reveals the rank, which only the CPU does; expected "
                     "\"gels\" on " +
                         device().ToString());
      continue;
    }
    Lstsq::Call(a, b, 0.1, driver, x, residuals, rank, values);
    EXPECT_TRUE(rank.Holds({2})) << driver;
    Lstsq::Call(a, b, std::nullopt, driver, x, residuals, rank, values);
    EXPECT_TRUE(rank.Holds({3})) << driver;
    EXPECT_TRUE(residuals.Holds(std::vector<Real>(Count(residuals.shape()), NAN))) << driver;
    Matrix got(5, 1);
    got.values = Elements(x);
    ExpectBestFit(matrix, got, side, 1e-14);
    EXPECT_LE(Magnitude(got), 1e3 * Magnitude(side)) << driver;
  }
}

DEVICE_TEST(SolveTest, ABadMatrixIsReportedWithItsPlace) {
  for (const std::size_t count : {1, 5}) {
    for (const std::size_t n : {4, 35}) {
      const Array b = Make(kFloat32, {count, n, 1}, std::vector<Real>(count * n, 1));
      const Array x = Empty(kFloat32, {count, n, 1});
      const Array out = Empty(kFloat32, {count, n, n});
      Array a = Empty(kFloat32, {count, n, n});
      const auto spoil = [&](double pivot) {
        std::vector matrices(count, Identity(n));
        matrices[count / 2](2, 2) = pivot;
        Store(a, matrices);
      };
      const std::string which = ": matrix " + std::to_string(count / 2) + " of the batch ";
      const std::string singular = which + "is singular: pivot 3 is 0";
      spoil(0);
      EXPECT_EQ(BadData([&] { linalg::Solve::Call(a, b, x); }), "linalg.solve" + singular);
      EXPECT_EQ(BadData([&] { linalg::Inv::Call(a, out); }), "linalg.inv" + singular);
      EXPECT_EQ(BadData([&] { CholeskyInverse::Call(a, out); }), "cholesky_inverse" + singular);
      EXPECT_EQ(BadData([&] { linalg::SolveTriangular::Call(a, b, true, x); }), "no error");
      EXPECT_EQ(BadData([&] { CholeskySolve::Call(b, a, x); }), "no error");
      const Tensor none = Like(kFloat32, {0});
      EXPECT_EQ(
          BadData(
              [&] { Lstsq::Call(a, b, std::nullopt, "gels", x, none, Like(kInt64, {0}), none); }),
          "linalg.lstsq" + which + R"(does not have full rank, which the driver "gels" needs)");
      for (const double pivot : {0.0, -1.0, double{NAN}}) {
        spoil(pivot);
        EXPECT_EQ(BadData([&] { linalg::Cholesky::Call(a, out); }),
                  "linalg.cholesky" + which +
                      "is not positive definite: its leading minor of order 3 is not");
      }
      EXPECT_EQ(BadData([&] { Lstsq::Call(a, b, x); }),
                "linalg.lstsq: the iteration did not converge on matrix " +
                    std::to_string(count / 2) + " of the batch, which may hold NaN or an infinity");
    }
  }
}

DEVICE_TEST(SolveTest, Refusals) {
  const Tensor a = Like(kFloat32, {2, 3, 3});
  const Tensor b = Like(kFloat32, {2, 3, 4});
  const Tensor none = Like(kFloat32, {0});
  EXPECT_REFUSED(linalg::Inv::Make(Like(kFloat16, {3, 3}), a),
                 "linalg.inv: A has dtype float16; expected float32 or float64");
  EXPECT_REFUSED(linalg::Inv::Make(none, a),
                 "linalg.inv: A has shape [0]; expected at least 2 dimensions");
  EXPECT_REFUSED(linalg::Cholesky::Make(b, b),
                 "linalg.cholesky: input has shape [2, 3, 4]; expected square matrices");
  EXPECT_REFUSED(CholeskyInverse::Make(a, b),
                 "cholesky_inverse: out has shape [2, 3, 4]; expected [2, 3, 3]");
  EXPECT_REFUSED(linalg::Solve::Make(a, Like(kFloat64, {3}), b),
                 "linalg.solve: B has dtype float64; expected float32");
  EXPECT_REFUSED(
      linalg::Solve::Make(a, b, false, b),
      "linalg.solve: B has shape [2, 3, 4]; expected 3 columns, as A has shape [2, 3, 3]");
  EXPECT_REFUSED(
      linalg::Solve::Make(a, Like(kFloat32, {3}), false, b),
      "linalg.solve: B has shape [3], which holds vectors; expected matrices when left is false");
  EXPECT_REFUSED(linalg::SolveTriangular::Make(a, Like(kFloat32, {5, 3, 4}), true, b),
                 "linalg.solve_triangular: B has shape [5, 3, 4]; expected a batch that "
                 "broadcasts, as input has shape [2, 3, 3]");
  EXPECT_REFUSED(
      CholeskySolve::Make(Like(kFloat32, {4, 1}), a, b),
      "cholesky_solve: input has shape [4, 1]; expected 3 rows, as input2 has shape [2, 3, 3]");
  EXPECT_REFUSED(
      Lstsq::Make(a, Like(kFloat32, {3, 4}), b),
      "linalg.lstsq: b has shape [3, 4]; expected 3 dimensions, as input has, or the shape [2, 3]");
  EXPECT_REFUSED(
      Lstsq::Make(a, b, 0.1, "qr", b, none, none, none),
      R"(linalg.lstsq: driver is "qr"; expected one of "gels", "gelsy", "gelsd", "gelss")");
  const Tensor wide = Like(kFloat32, {33, std::size_t{1} << 31});
  EXPECT_REFUSED(
      linalg::Solve::Make(Like(kFloat32, {33, 33}), wide, wide),
      "linalg.solve: a matrix has a dimension of 2147483648; expected at most 2147483647");
  const Array square = Empty(kFloat32, {3, 3});
  EXPECT_REFUSED(linalg::Inv::Call(square, square),
                 "linalg.inv: out overlaps A; expected separate memory");
}

DEVICE_TEST(SolveTest, ATallSystemOfNothingTakesNoMemory) {
  const Tensor tall = Like(kFloat64, {1 << 30, 0});
  EXPECT_EQ(linalg::Lstsq::Make(tall, tall, Like(kFloat64, {0, 0}))->workspace_size_in_bytes(), 0);
}

DEVICE_TEST(SolveTest, EmptyMatricesTakeNoWorkspaceHoweverMany) {
  const Tensor empty = Like(kFloat32, {std::size_t{1} << 40, 0, 0});
  EXPECT_EQ(linalg::Cholesky::Make(empty, false, empty)->workspace_size_in_bytes(), 0U);
  EXPECT_EQ(linalg::Inv::Make(empty, empty)->workspace_size_in_bytes(), 0U);
}

}  // namespace
}  // namespace infini::ops::testing
