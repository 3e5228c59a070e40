#pragma once

// The solvers as functions of a `Matrix`, and what the tests on hard data expect of their results.

#include <algorithm>
#include <cmath>
#include <type_traits>
#include <vector>

#include "support/batches.h"
#include "support/fixture.h"

#include "base/cholesky.h"
#include "base/eig.h"
#include "base/qr.h"
#include "base/svd.h"

namespace infini::ops::testing {

using Doubles = std::vector<double>;

inline Matrix Of(std::size_t rows, std::size_t columns, const Doubles& values) {
  Matrix a(rows, columns);
  a.values = values;
  return a;
}

inline Matrix Scaled(Matrix a, int exponent) {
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
inline void ExpectFactors(const char* name, const Solvers::Factors& factors, const Matrix& a,
                          double tolerance, int exponent = 0) {
  EXPECT_LE(Unorthogonality(factors.left), tolerance) << name;
  EXPECT_LE(Unorthogonality(Transposed(factors.right)), tolerance) << name;
  EXPECT_LE(Distance(factors.left * Scaled(factors.middle, -exponent) * factors.right,
                     Scaled(a, -exponent)),
            tolerance)
      << name;
}

inline Doubles DiagonalOf(const Matrix& a) {
  Doubles values(a.rows);
  for (std::size_t i = 0; i < a.rows; ++i) values[i] = a(i, i);
  return values;
}

inline void ExpectEachNear(const Doubles& got, const Doubles& exact, double tolerance) {
  ASSERT_EQ(got.size(), exact.size());
  for (std::size_t i = 0; i < got.size(); ++i)
    EXPECT_NEAR(got[i], exact[i], tolerance * std::fabs(exact[i])) << "value " << i;
}

// cuSOLVER's gesvdj needs this many epsilons.
inline constexpr double kEpsilons = 400;

// `corner` in the first rows and columns of an identity.
inline Matrix Embedded(const Matrix& corner, std::size_t n) {
  Matrix a = Identity(n);
  for (std::size_t r = 0; r < corner.rows; ++r) {
    for (std::size_t c = 0; c < corner.columns; ++c) a(r, c) = corner(r, c);
  }
  return a;
}

inline Matrix Padded(Doubles column, std::size_t n) {
  column.resize(n, 1);
  return Of(n, 1, column);
}

}  // namespace infini::ops::testing
