// Our own kernels for batches of matrices up to 32 × 32: each size of thread group, layout and
// awkward kind of matrix, judged by residuals and orthogonality.

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "base/cholesky.h"
#include "base/eig.h"
#include "base/qr.h"
#include "base/solve.h"
#include "base/svd.h"
#include "support/fixture.h"
#include "support/matrices.h"

namespace infini::ops::testing {
namespace {

using enum DataType;
using Matrices = std::vector<Matrix>;

Shape Joined(Shape batch, const Shape& rest) {
  batch.insert(batch.end(), rest.begin(), rest.end());
  return batch;
}

Matrix Scaled(Matrix a, double factor) {
  for (double& x : a.values) x *= factor;
  return a;
}

// The random choices of one case.
class Trial {
 public:
  // The first cases reach every kernel. The largest are slow in the emulator, and so are rarer.
  Trial(Device device, Draw& draw, std::size_t index)
      : draw_(draw), dtype_(index % 2 == 0 ? kFloat32 : kFloat64) {
    const std::size_t band = index / 2 % (index % 32 < 8 ? 4 : 3);
    const std::size_t capacity = std::size_t{4} << band;
    order = capacity - draw.Below(band == 0 ? 4 : capacity / 2);
    batch = band == 0   ? draw.Of<Shape>({{}, {3, 5}, {70}})
            : band == 1 ? draw.Of<Shape>({{}, {2, 1, 3}, {9}})
                        : draw.Of<Shape>({{1}, {2}});
    // The host would leave the eigenvalues of so few to LAPACK.
    if (band >= 2 && device.IsHost()) batch[0] += 16;
    tolerance = (8 + 2 * static_cast<double>(order)) * Epsilon(dtype_);
  }

  bool Coin() { return draw_.OneIn(2); }
  std::uint64_t Seed() { return draw_.Below(1 << 30); }

  // The larger one is `order`.
  std::pair<std::size_t, std::size_t> Oblong() {
    const std::size_t other = draw_.OneIn(3) ? order : 1 + draw_.Below(order);
    return Coin() ? std::pair{order, other} : std::pair{other, order};
  }

  // Now and then more right-hand sides than one thread group takes.
  std::size_t Sides() {
    return order <= 4 && Coin() ? 33 + draw_.Below(4) : 1 + draw_.Below(order + 2);
  }

  // Graded, repeated, or with zeros.
  std::vector<double> Spectrum(std::size_t count, bool may_be_zero) {
    std::vector<double> values = Graded(count, draw_.Of({1.0, 10.0, 0.002 / Epsilon(dtype_)}));
    if (Coin()) std::fill_n(values.begin(), count / 2 + 1, 1.0);
    if (may_be_zero && Coin()) std::fill_n(values.rbegin(), 1 + draw_.Below(count), 0.0);
    return values;
  }

  // So far from 1 that squares overflow or vanish.
  double Scale() {
    const int far = dtype_ == kFloat32 ? 90 : 700;
    return std::ldexp(1, draw_.Of({0, 0, far, -far}));
  }

  Matrices Each(const std::function<Matrix()>& next) const {
    Matrices matrices;
    for (std::size_t i = 0; i < Count(batch); ++i) matrices.push_back(next());
    return matrices;
  }

  Array Output(const Shape& shape) { return draw_.Output(dtype_, Joined(batch, shape)); }

  Array Input(const Matrices& matrices, const std::function<Matrix(Matrix)>& change = {}) {
    Array array = Output({matrices[0].rows, matrices[0].columns});
    Matrices stored = matrices;
    if (change) std::ranges::transform(matrices, stored.begin(), change);
    Store(array, stored);
    return array;
  }

  // With NaN where the operator must not read.
  Array Triangles(const Matrices& matrices, bool upper) {
    return Input(matrices, [=](const Matrix& a) { return Triangle(a, upper, NAN); });
  }

  Matrices Sides(std::size_t count, bool left) {
    return Each([&] { return left ? Random(order, count, Seed()) : Random(count, order, Seed()); });
  }

  Matrix LowerFactor() {
    Matrix factor = Triangle(Random(order, order, Seed()), false);
    for (std::size_t i = 0; i < order; ++i) factor(i, i) = 2 + std::abs(factor(i, i));
    return factor;
  }

  void ExpectSolves(const Matrices& a, Array& out, const Matrices& b, bool left = true) const {
    const Matrices x = MatricesOf(out);
    for (std::size_t i = 0; i < x.size(); ++i) {
      EXPECT_LE(left ? Residual(a[i], x[i], b[i])
                     : Residual(Transposed(a[i]), Transposed(x[i]), Transposed(b[i])),
                tolerance);
    }
  }

  std::size_t order;
  Shape batch;
  double tolerance;

 private:
  Draw& draw_;
  DataType dtype_;
};

constexpr int kCases = 26;

DEVICE_SUITE(SmallMatrices);

PROPERTY_TEST(SmallMatrices, SolveAndInvLeaveSmallResiduals, kCases) {
  Trial t(device(), draw, draw.seed());
  const std::size_t n = t.order;
  const Matrices a =
      t.Each([&] { return WithSingularValues(n, n, t.Spectrum(n, false), t.Seed()); });
  const bool left = t.Coin();
  const Matrices b = t.Sides(t.Sides(), left);
  Array out = t.Output({b[0].rows, b[0].columns});
  RunPlanned<linalg::Solve>(device(), t.Input(a), t.Input(b), left, out);
  t.ExpectSolves(a, out, b, left);

  Array inverse = t.Output({n, n});
  RunPlanned<linalg::Inv>(device(), t.Input(a), inverse);
  t.ExpectSolves(a, inverse, t.Each([&] { return Identity(n); }));
}

DEVICE_TEST(SmallMatrices, EliminationPivots) {
  for (const std::size_t n : {2, 4, 7, 13, 32}) {
    Matrix a(n, n);  // A cycle, with a diagonal that would swamp it as a pivot.
    for (std::size_t i = 0; i < n; ++i) a(i, i) = i % 2 == 0 ? 1e-20 : 0, a((i + 1) % n, i) = 1;
    Array input = Empty(kFloat32, {n, n});
    Array out = Empty(kFloat32, {n, n});
    Store(input, {a});
    linalg::Inv::Call(input, out);
    EXPECT_LE(Distance(MatricesOf(out)[0], Transposed(a)), 1e-6);
  }
}

DEVICE_TEST(SmallMatrices, SolveBroadcastsBothSidesAndTakesVectors) {
  const Array a = Make(kFloat32, {2, 1, 2, 2}, {0, 1, 2, 0, 4, 0, 0, 8});
  Array out = Empty(kFloat32, {2, 3, 2, 1});
  linalg::Solve::Call(a, Make(kFloat32, {3, 2, 1}, {8, 16, 16, 32, 32, 64}), out);
  EXPECT_TRUE(out.Holds({8, 8, 16, 16, 32, 32, 2, 2, 4, 4, 8, 8}));
  Array vectors = Empty(kFloat32, {2, 1, 2});
  linalg::Solve::Call(a, Make(kFloat32, {2}, {8, 16}), vectors);
  EXPECT_TRUE(vectors.Holds({8, 8, 2, 2}));
  linalg::Solve::Call(a, Make(kFloat32, {2, 1, 2}, {1, 2, 4, 16}), vectors);
  EXPECT_TRUE(vectors.Holds({1, 1, 1, 2}));
}

PROPERTY_TEST(SmallMatrices, SolveTriangularReadsOneTriangle, kCases) {
  Trial t(device(), draw, draw.seed());
  const bool upper = t.Coin();
  const bool left = t.Coin();
  const bool is_unit = t.Coin();
  Matrices a = t.Each([&] { return upper ? Transposed(t.LowerFactor()) : t.LowerFactor(); });
  const Array input = t.Triangles(a, upper);
  for (Matrix& matrix : a) {
    for (std::size_t i = 0; is_unit && i < t.order; ++i) matrix(i, i) = 1;
  }
  const Matrices b = t.Sides(t.Sides(), left);
  Array out = t.Output({b[0].rows, b[0].columns});
  RunPlanned<linalg::SolveTriangular>(device(), input, t.Input(b), upper, left, is_unit, out);
  t.ExpectSolves(a, out, b, left);
}

PROPERTY_TEST(SmallMatrices, CholeskyFactorsSolvesAndInverts, kCases) {
  Trial t(device(), draw, draw.seed());
  const std::size_t n = t.order;
  const bool upper = t.Coin();
  const Matrices a = t.Each([&] { return WithEigenvalues(t.Spectrum(n, false), t.Seed()); });
  Array factor = t.Output({n, n});
  RunPlanned<linalg::Cholesky>(device(), t.Triangles(a, upper), upper, factor);
  const Matrices f = MatricesOf(factor);
  for (std::size_t i = 0; i < f.size(); ++i) {
    EXPECT_EQ(f[i].values, Triangle(f[i], upper).values);
    EXPECT_LE(Distance(upper ? Transposed(f[i]) * f[i] : f[i] * Transposed(f[i]), a[i]),
              t.tolerance);
  }

  const Matrices b = t.Sides(t.Sides(), true);
  Array out = t.Output({n, b[0].columns});
  RunPlanned<CholeskySolve>(device(), t.Input(b), t.Triangles(f, upper), upper, out);
  t.ExpectSolves(a, out, b);
  Array inverse = t.Output({n, n});
  RunPlanned<CholeskyInverse>(device(), t.Triangles(f, upper), upper, inverse);
  t.ExpectSolves(a, inverse, t.Each([&] { return Identity(n); }));
}

// The product of the reflectors in a packed form.
Matrix Unpacked(const Matrix& packed, const std::vector<double>& taus) {
  Matrix q = Identity(packed.rows);
  for (std::size_t k = 0; k < taus.size(); ++k) {
    Matrix v(packed.rows, 1);
    for (std::size_t i = k; i < packed.rows; ++i) v(i, 0) = i == k ? 1 : packed(i, k);
    q = q - q * v * Scaled(Transposed(v), taus[k]);
  }
  return q;
}

PROPERTY_TEST(SmallMatrices, QrIsOrthogonalAndTriangular, kCases) {
  Trial t(device(), draw, draw.seed());
  const auto [m, n] = t.Oblong();
  const std::size_t k = std::min(m, n);
  const double scale = t.Scale();
  const Matrices a =
      t.Each([&] { return WithSingularValues(m, n, t.Spectrum(k, true), t.Seed()); });
  const Array input = t.Input(a, [&](const Matrix& x) { return Scaled(x, scale); });
  const auto expect_factors = [&](std::size_t i, const Matrix& q, const Matrix& r) {
    EXPECT_EQ(r.values, Triangle(r, true).values);
    EXPECT_LE(Unorthogonality(q), t.tolerance);
    EXPECT_LE(Distance(q * Scaled(r, 1 / scale), a[i]), t.tolerance);
  };

  const bool is_complete = t.Coin();
  Array q = t.Output({m, is_complete ? m : k});
  Array r = t.Output({is_complete ? m : k, n});
  RunPlanned<linalg::Qr>(device(), input, is_complete ? "complete" : "reduced", q, r);
  const Matrices qs = MatricesOf(q);
  const Matrices rs = MatricesOf(r);
  for (std::size_t i = 0; i < a.size(); ++i) expect_factors(i, qs[i], rs[i]);
  if (!is_complete) {
    Array alone = t.Output({k, n});
    RunPlanned<linalg::Qr>(device(), input, "r", Empty(r.dtype(), {0}), alone);
    EXPECT_EQ(Elements(alone), Elements(r));
  }

  Array packed = t.Output({m, n});
  Array tau = t.Output({k});
  RunPlanned<Geqrf>(device(), input, packed, tau);
  const Matrices forms = MatricesOf(packed);
  const auto taus = VectorsOf(tau);
  for (std::size_t i = 0; i < a.size(); ++i)
    expect_factors(i, Unpacked(forms[i], taus[i]), Triangle(forms[i], true));
}

PROPERTY_TEST(SmallMatrices, EighGivesRisingValuesAndOrthogonalVectors, kCases) {
  Trial t(device(), draw, draw.seed());
  const std::size_t n = t.order;
  const bool upper = t.Coin();
  const double scale = t.Scale();
  const Matrices a = t.Each([&] {
    std::vector<double> values = t.Spectrum(n, true);
    for (double& value : values) value = t.Coin() ? value : -value;
    return WithEigenvalues(values, t.Seed());
  });
  Array values = t.Output({n});
  Array vectors = t.Output({n, n});
  const auto stored = [&](const Matrix& x) { return Triangle(Scaled(x, scale), upper, NAN); };
  RunPlanned<linalg::Eigh>(device(), t.Input(a, stored), upper ? "U" : "L", values, vectors);
  const auto w = VectorsOf(values);
  const Matrices v = MatricesOf(vectors);
  for (std::size_t i = 0; i < a.size(); ++i) {
    EXPECT_TRUE(std::ranges::is_sorted(w[i]));
    EXPECT_LE(Unorthogonality(v[i]), t.tolerance);
    const Matrix product = v[i] * Scaled(Diagonal(n, n, w[i]), 1 / scale) * Transposed(v[i]);
    EXPECT_LE(Distance(product, a[i]), t.tolerance);
  }
  EXPECT_NO_THROW(Synchronize(device()));
}

PROPERTY_TEST(SmallMatrices, SvdGivesFallingValuesAndOrthogonalVectors, kCases) {
  Trial t(device(), draw, draw.seed());
  const auto [m, n] = t.Oblong();
  const std::size_t k = std::min(m, n);
  const bool is_full = t.Coin();
  const double scale = t.Scale();
  const Matrices a =
      t.Each([&] { return WithSingularValues(m, n, t.Spectrum(k, true), t.Seed()); });
  Array left = t.Output({m, is_full ? m : k});
  Array values = t.Output({k});
  Array right = t.Output({is_full ? n : k, n});
  const Array input = t.Input(a, [&](const Matrix& x) { return Scaled(x, scale); });
  RunPlanned<linalg::Svd>(device(), input, is_full, left, values, right);
  const Matrices u = MatricesOf(left);
  const auto s = VectorsOf(values);
  const Matrices vh = MatricesOf(right);
  for (std::size_t i = 0; i < a.size(); ++i) {
    EXPECT_TRUE(std::ranges::is_sorted(s[i], std::greater{}) && s[i].back() >= 0);
    EXPECT_LE(Unorthogonality(u[i]), t.tolerance);
    EXPECT_LE(Unorthogonality(Transposed(vh[i])), t.tolerance);
    const Matrix middle = Scaled(Diagonal(u[i].columns, vh[i].rows, s[i]), 1 / scale);
    EXPECT_LE(Distance(u[i] * middle * vh[i], a[i]), t.tolerance);
  }
  EXPECT_NO_THROW(Synchronize(device()));
}

DEVICE_TEST(SmallMatrices, ARisingDiagonalIsItsOwnEigendecomposition) {
  Array values = Empty(kFloat32, {3});
  Array vectors = Empty(kFloat32, {3, 3});
  linalg::Eigh::Call(Make(kFloat32, {3, 3}, {-7, 0, 0, 0, 3, 0, 0, 0, 3}), values, vectors);
  EXPECT_TRUE(values.Holds({-7, 3, 3}));
  EXPECT_EQ(Elements(vectors), Identity(3).values);
}

DEVICE_TEST(SmallMatrices, TheHostNamesTheFirstOfSeveralBadMatrices) {
  if (!device().IsHost()) GTEST_SKIP() << "a GPU names any one";
  Matrices matrices(5000, Identity(4));
  for (const std::size_t bad : {20, 67, 4900}) matrices[bad](1, 1) = 0;
  Array input = Empty(kFloat32, {5000, 4, 4});
  Store(input, matrices);
  const std::string message =
      Refusal([&] { linalg::Inv::Call(input, Empty(kFloat32, input.shape())); });
  EXPECT_NE(message.find("matrix 20 "), std::string::npos) << message;
}

DEVICE_TEST(SmallMatrices, BadDataNamesItsMatrix) {
  for (const std::size_t n : {3, 6}) {
    const Shape shape{2, 40, n, n};
    const auto with = [&](double spoiler) {
      Matrices matrices(80, Identity(n));
      matrices[67](1, 1) = matrices[67](2, 2) = spoiler;
      Array array = Empty(kFloat32, shape);
      Store(array, matrices);
      return array;
    };
    const auto expect = [&](const char* cause, const std::function<void()>& call) {
      const std::string message = BadData(call);
      EXPECT_NE(message.find("matrix 67 "), std::string::npos) << message;
      EXPECT_NE(message.find(cause), std::string::npos) << message;
    };
    const Array singular = with(0);
    const Array out = Empty(kFloat32, shape);
    const Array sides = Make(kFloat32, {n, 35}, std::vector<Real>(n * 35, 1));
    const Array wide = Empty(kFloat32, {2, 40, n, 35});
    expect("pivot 2 is 0", [&] { linalg::Inv::Call(singular, out); });
    expect("pivot 2 is 0", [&] { linalg::Solve::Call(singular, sides, wide); });
    expect("pivot 2 is 0", [&] { CholeskyInverse::Call(singular, out); });
    const Array values = Empty(kFloat32, {2, 40, n});
    const Array other = Empty(kFloat32, shape);
    for (const double spoiler : {NAN, -INFINITY}) {
      const Array input = with(spoiler);
      expect("order 2", [&] { linalg::Cholesky::Call(input, out); });
      expect("converge", [&] { linalg::Eigh::Call(input, values, out); });
      expect("converge", [&] { linalg::Svd::Call(input, out, values, other); });
    }
  }
}

DEVICE_TEST(SmallMatrices, EqualRowsAreFoundSingular) {
  const Array input = Make(kFloat32, {3, 3}, {49, 3, 0.1, 1, 5, 7, 49, 3, 0.1});
  const Array out = Empty(kFloat32, {3, 3});
  EXPECT_NE(BadData([&] { linalg::Inv::Call(input, out); }).find("singular"), std::string::npos);
}

}  // namespace
}  // namespace infini::ops::testing
