// QR, eigenvalues and singular values. The factors are not unique, so each is judged by its shape,
// its orthogonality and the matrix that it gives back.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/batches.h"
#include "support/fixture.h"

#include "base/eig.h"
#include "base/qr.h"
#include "base/svd.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(FactorisationTest);

// Of any rank, and now and then so large or so small that its squares leave the dtype's range.
Batch AnyMatrices(MatrixDraw& g, Draw& draw, const Shape& batch, std::size_t m, std::size_t n) {
  const double extreme = g.dtype == kFloat32 ? 1e22 : 1e170;
  const double scale = draw.Of({1.0, 1.0, 1.0, extreme, 1 / extreme});
  return g.Input(batch, m, n, [&](std::uint64_t seed) {
    Matrix a = WithSingularValues(m, n, g.Spectrum(std::min(m, n), true), seed);
    for (double& value : a.values) value *= scale;
    return a;
  });
}

void ExpectQr(const Matrix& a, const Matrix& q, const Matrix& r, double tolerance) {
  EXPECT_TRUE(r.values == Triangle(r, true).values);
  EXPECT_LE(Unorthogonality(q), tolerance);
  EXPECT_LE(Distance(q * r, a), tolerance);
}

PROPERTY_TEST(FactorisationTest, Qr, 30) {
  MatrixDraw g(device(), draw);
  const Shape batch = g.AnyBatch();
  const std::size_t m = g.Size();
  const Batch a = AnyMatrices(g, draw, batch, m, g.Size());
  const std::string_view mode = draw.Of({"reduced", "complete"});
  const auto [q_spec, r_spec] = linalg::Qr::InferOutput(a.array, mode);
  Array q = g.Output(q_spec);
  Array r = g.Output(r_spec);
  RunPlanned<linalg::Qr>(device(), a.array, mode, q, r);
  const std::vector<Matrix> qs = MatricesOf(q);
  const std::vector<Matrix> rs = MatricesOf(r);
  for (std::size_t i = 0; i < qs.size(); ++i) ExpectQr(a.matrices[i], qs[i], rs[i], g.Tolerance());
  if (mode == "complete") return;
  Array alone = g.Output(r_spec);
  RunPlanned<linalg::Qr>(device(), a.array, "r", Like(g.dtype, {0}), alone);
  const std::vector<Matrix> same = MatricesOf(alone);
  for (std::size_t i = 0; i < qs.size(); ++i) {
    // Where the rank is short, rounding may lead to another R, of the same size.
    EXPECT_TRUE(same[i].values == Triangle(same[i], true).values);
    EXPECT_NEAR(Magnitude(same[i]), Magnitude(rs[i]), g.Tolerance() * Magnitude(rs[i]));
  }
}

PROPERTY_TEST(FactorisationTest, GeqrfLeavesReflectors, 15) {
  MatrixDraw g(device(), draw);
  const Shape batch = g.AnyBatch();
  const std::size_t m = g.Size();
  const Batch a = AnyMatrices(g, draw, batch, m, g.Size());
  const auto [factors_spec, tau_spec] = Geqrf::InferOutput(a.array);
  Array factors = g.Output(factors_spec);
  Array tau = g.Output(tau_spec);
  RunPlanned<Geqrf>(device(), a.array, factors, tau);
  const std::vector<Matrix> packed = MatricesOf(factors);
  const auto scales = VectorsOf(tau);
  for (std::size_t i = 0; i < packed.size(); ++i) {
    Matrix q = Identity(m);
    for (std::size_t j = 0; j < scales[i].size(); ++j) {
      Matrix v(m, 1);
      for (std::size_t row = j; row < m; ++row) v(row, 0) = row == j ? 1 : packed[i](row, j);
      q = q - q * v * Diagonal(1, 1, {scales[i][j]}) * Transposed(v);
    }
    ExpectQr(a.matrices[i], q, Triangle(packed[i], true), g.Tolerance());
  }
}

PROPERTY_TEST(FactorisationTest, EighReadsOneTriangle, 20) {
  MatrixDraw g(device(), draw);
  const std::size_t n = g.Size();
  const bool upper = draw.OneIn(2);
  std::vector<double> spectrum = g.Spectrum(n, true);
  for (std::size_t i = 0; i < n; i += 3) spectrum[i] = -spectrum[i];
  std::ranges::sort(spectrum);
  const Batch a = g.Input(g.AnyBatch(), n, n, [&](std::uint64_t seed) {
    return Triangle(WithEigenvalues(spectrum, seed), upper, NAN);
  });
  const auto [values_spec, vectors_spec] = linalg::Eigh::InferOutput(a.array);
  Array values = g.Output(values_spec);
  Array vectors = g.Output(vectors_spec);
  RunPlanned<linalg::Eigh>(device(), a.array, upper ? "U" : "L", values, vectors);
  const auto found = VectorsOf(values);
  const std::vector<Matrix> v = MatricesOf(vectors);
  for (std::size_t i = 0; i < v.size(); ++i) {
    const Matrix diagonal = Diagonal(n, n, found[i]);
    EXPECT_TRUE(std::ranges::is_sorted(found[i]));
    EXPECT_LE(Distance(diagonal, Diagonal(n, n, spectrum)), g.Tolerance());
    EXPECT_LE(Unorthogonality(v[i]), g.Tolerance());
    EXPECT_LE(Distance(Triangle(v[i] * diagonal * Transposed(v[i]), upper),
                       Triangle(a.matrices[i], upper)),
              g.Tolerance());
  }
}

PROPERTY_TEST(FactorisationTest, EigGivesComplexPairs, 15) {
  MatrixDraw g(device(), draw);
  const std::size_t n = g.Size();
  const Batch a = g.Input(g.AnyBatch(), n, n, [&](std::uint64_t seed) {
    return draw.OneIn(4) ? WithEigenvalues(g.Spectrum(n, true), seed) : Random(n, n, seed);
  });
  const auto [values_spec, vectors_spec] = linalg::Eig::InferOutput(a.array);
  Array values = g.Output(values_spec);
  Array vectors = g.Output(vectors_spec);
  RunPlanned<linalg::Eig>(device(), a.array, values, vectors);
  const std::vector<Matrix> w = MatricesOf(values);
  const std::vector<double> elements = Elements(vectors);
  for (std::size_t i = 0; i < w.size(); ++i) {
    // With the two parts in neighbouring columns, a value acts as a block of 2 × 2.
    Matrix v(n, 2 * n);
    std::copy_n(elements.data() + i * v.values.size(), v.values.size(), v.values.data());
    Matrix blocks(2 * n, 2 * n);
    const Matrix squares = Transposed(v) * v;
    double trace = 0;
    for (std::size_t j = 0; j < n; ++j) {
      blocks(2 * j, 2 * j) = blocks(2 * j + 1, 2 * j + 1) = w[i](j, 0);
      blocks(2 * j, 2 * j + 1) = w[i](j, 1);
      blocks(2 * j + 1, 2 * j) = -w[i](j, 1);
      EXPECT_NEAR(squares(2 * j, 2 * j) + squares(2 * j + 1, 2 * j + 1), 1, g.Tolerance());
      trace += w[i](j, 0) - a.matrices[i](j, j);
    }
    EXPECT_LE(Residual(a.matrices[i], v, v * blocks), g.Tolerance());
    EXPECT_LE(std::abs(trace), g.Tolerance() * Magnitude(a.matrices[i]));
  }
}

PROPERTY_TEST(FactorisationTest, Svd, 40) {
  MatrixDraw g(device(), draw);
  const Shape batch = g.AnyBatch();
  const std::size_t m = g.Size();
  const Batch a = AnyMatrices(g, draw, batch, m, draw.OneIn(3) ? m : g.Size());
  const bool full = draw.OneIn(2);
  const auto driver = draw.Of<std::optional<std::string_view>>({{}, {}, "gesvd", "gesvdj"});
  const auto specs = linalg::Svd::InferOutput(a.array, full);
  Array u = g.Output(specs[0]);
  Array s = g.Output(specs[1]);
  Array vh = g.Output(specs[2]);
  RunPlanned<linalg::Svd>(device(), a.array, full, driver, u, s, vh);
  const std::vector<Matrix> left = MatricesOf(u);
  const auto values = VectorsOf(s);
  const std::vector<Matrix> right = MatricesOf(vh);
  // The rotations of cuSOLVER's gesvdj lose more than reflections do.
  const int slack = device().type() == Device::Type::kNvidia && driver != "gesvd" ? 4 : 1;
  for (std::size_t i = 0; i < left.size(); ++i) {
    EXPECT_TRUE(std::is_sorted(values[i].rbegin(), values[i].rend()));
    EXPECT_TRUE(values[i].empty() || values[i].back() >= 0);
    EXPECT_LE(Unorthogonality(left[i]), g.Tolerance());
    EXPECT_LE(Unorthogonality(Transposed(right[i])), g.Tolerance());
    const Matrix middle = Diagonal(left[i].columns, right[i].rows, values[i]);
    EXPECT_LE(Distance(left[i] * middle * right[i], a.matrices[i]), slack * g.Tolerance());
  }
}

DEVICE_TEST(FactorisationTest, LongColumnsAreCutIntoPieces) {
  Array a = Empty(kFloat64, {1100, 3});
  Array q = Empty(kFloat64, {1100, 3});
  Array r = Empty(kFloat64, {3, 3});
  Matrix matrix = Random(1100, 3, 1);
  Store(a, {matrix});
  linalg::Qr::Call(a, q, r);
  ExpectQr(matrix, MatricesOf(q)[0], MatricesOf(r)[0], 1e-14);
  matrix(1099, 2) = NAN;
  Store(a, {matrix});
  const Array s = Empty(kFloat64, {3});
  EXPECT_NE(BadData([&] { linalg::Svd::Call(a, false, q, s, r); }), "no error");
}

DEVICE_TEST(FactorisationTest, NanAndInfinityEndNoIteration) {
  for (const std::size_t n : {3, 33}) {
    for (const double bad : {double{NAN}, double{-INFINITY}}) {
      std::vector matrices(3, WithEigenvalues(Graded(n, 10), 1));
      matrices[1](n - 1, 1) = bad;
      Array a = Empty(kFloat32, {3, n, n});
      Store(a, matrices);
      const Array values = Empty(kFloat32, {3, n});
      const Array left = Empty(kFloat32, {3, n, n});
      const Array right = Empty(kFloat32, {3, n, n});
      const Array complex_values = Empty(kFloat32, {3, n, 2});
      const Array complex_vectors = Empty(kFloat32, {3, n, n, 2});
      const std::string message =
          ": the iteration did not converge on matrix 1 of the batch, which may hold NaN or an "
          "infinity";
      EXPECT_EQ(BadData([&] { linalg::Eigh::Call(a, values, left); }), "linalg.eigh" + message);
      EXPECT_EQ(BadData([&] { linalg::Svd::Call(a, left, values, right); }),
                "linalg.svd" + message);
      EXPECT_EQ(BadData([&] { linalg::Eig::Call(a, complex_values, complex_vectors); }),
                "linalg.eig" + message);
    }
  }
}

DEVICE_TEST(FactorisationTest, ANanAmongZerosReachesR) {
  for (const std::size_t n : {3, 33}) {
    std::vector matrices(2, Identity(n));
    matrices[1](n - 1, 0) = NAN;
    Array a = Empty(kFloat32, {2, n, n});
    Store(a, matrices);
    const Array q = Empty(kFloat32, {2, n, n});
    Array r = Empty(kFloat32, {2, n, n});
    linalg::Qr::Call(a, q, r);
    const std::vector<Matrix> rs = MatricesOf(r);
    EXPECT_EQ(std::abs(rs[0](0, 0)), 1) << n;
    EXPECT_TRUE(std::isnan(rs[1](0, 0))) << n;
  }
}

DEVICE_TEST(FactorisationTest, TheLayoutOfItsFactorsDoesNotChangeTheSignsOfAnSvd) {
  constexpr std::size_t kOrder = 33;
  std::vector<double> spectrum(kOrder);
  std::iota(spectrum.begin(), spectrum.end(), 1);
  Array a = Empty(kFloat64, {kOrder, kOrder});
  Store(a, {WithSingularValues(kOrder, kOrder, spectrum, 1)});
  const Array s = Empty(kFloat64, {kOrder});
  const Array vh = Empty(kFloat64, {kOrder, kOrder});
  Array by_rows = Empty(kFloat64, {kOrder, kOrder});
  Array by_columns(device(), kFloat64, {kOrder, kOrder}, {.strides = {1, kOrder}});
  linalg::Svd::Call(a, by_rows, s, vh);
  linalg::Svd::Call(a, by_columns, s, vh);
  EXPECT_LE(Distance(MatricesOf(by_rows)[0], MatricesOf(by_columns)[0]), 1e-12);
}

DEVICE_TEST(FactorisationTest, AnIterationOfALibraryIsNotCaptured) {
  if (device().IsHost()) GTEST_SKIP() << "only a GPU waits";
  Array a = Empty(kFloat32, {33, 33});
  Store(a, {Identity(33)});
  Array values = Empty(kFloat32, {33});
  const Array vectors = Empty(kFloat32, {33, 33});
  const Stream stream(device());
  const auto call = [&](const Handle& handle) { linalg::Eigh::Call(handle, a, values, vectors); };
  EXPECT_REFUSED(Graph(stream, call).Launch(stream),
                 "linalg.eigh: the stream is being captured; expected no capture, since this call "
                 "waits for the device");
  call(stream.handle());
  stream.Synchronize();
  EXPECT_TRUE(values.Holds(std::vector<Real>(33, 1)));
}

DEVICE_TEST(FactorisationTest, APlanIsMadeAfterTheStreamOfTheLastCallIsGone) {
  Array a = Empty(kFloat32, {35, 35});
  Store(a, {Identity(35)});
  {
    const Stream stream(device());
    const Array values = Empty(kFloat32, {35});
    const Array vectors = Empty(kFloat32, {35, 35});
    linalg::Eigh::Call(stream.handle(), a, values, vectors);
    stream.Synchronize();
  }
  Array values = Empty(kFloat32, {2, 2});
  RunPlanned<linalg::Eig>(device(), Make(kFloat32, {2, 2}, {2, 0, 0, 2}), values,
                          Empty(kFloat32, {2, 2, 2}));
  EXPECT_TRUE(values.Holds({2, 0, 2, 0}));
}

DEVICE_TEST(FactorisationTest, Refusals) {
  const Tensor a = Like(kFloat32, {4, 3});
  const Tensor square = Like(kFloat32, {3, 3});
  const Tensor vector = Like(kFloat32, {3});
  EXPECT_REFUSED(linalg::Qr::Make(a, "thin", a, square),
                 R"(linalg.qr: mode is "thin"; expected one of "reduced", "complete", "r")");
  EXPECT_REFUSED(linalg::Qr::Make(a, "complete", a, square),
                 "linalg.qr: Q has shape [4, 3]; expected [4, 4]");
  EXPECT_REFUSED(Geqrf::Make(a, a, Like(kFloat64, {3})),
                 "geqrf: tau has dtype float64; expected float32");
  EXPECT_REFUSED(linalg::Eigh::Make(square, "X", vector, square),
                 R"(linalg.eigh: UPLO is "X"; expected one of "L", "U", "l", "u")");
  EXPECT_REFUSED(linalg::Eig::Make(square, vector, square),
                 "linalg.eig: eigenvalues has shape [3]; expected [3, 2]");
  EXPECT_REFUSED(linalg::Svd::Make(Like(kInt32, {4, 3}), a, vector, square),
                 "linalg.svd: A has dtype int32; expected float32 or float64");
  EXPECT_REFUSED(linalg::Svd::Make(a, false, "fast", a, vector, square),
                 R"(linalg.svd: driver is "fast"; expected one of "gesvd", "gesvdj", "gesvda")");
  const Tensor huge = Like(kFloat32, {50000, 50000});
  EXPECT_REFUSED(
      linalg::Eigh::Make(huge, Like(kFloat32, {50000}), huge),
      device().IsHost()
          ? "linalg.eigh: a matrix is 50000 by 50000; expected one whose scratch memory LAPACK can "
            "count in 32 bits"
          : "linalg.eigh: a matrix has 2500000000 elements; expected at most 2147483647 on a GPU");
}

}  // namespace
}  // namespace infini::ops::testing
