#pragma once

// Our own steps of `kUnscaledGeev`, on a dense column-major matrix of order n. It is put into upper
// block-triangular form, so that each diagonal block's eigenvalues are found at that block's scale.
// The eigenvectors are found in long double, where no product of doubles leaves the range.

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <numeric>
#include <span>
#include <tuple>

namespace infini::ops::inline triops_abi::cpu {

using LongComplex = std::complex<long double>;

// Permutes the rows and columns of `a` so that its diagonal blocks are the strongly connected
// components of its graph. Row i then was row `order[i]`, and two rows are in one block if their
// `keys[order[i]]` are equal. `spare` is as large as `a`.
inline void PermuteToBlocks(double* a, std::int64_t n, double* spare, int* order, double* keys) {
  // Warshall's transitive closure: element i of column j tells whether a path leads from i to j.
  auto* const paths = reinterpret_cast<unsigned char*>(spare);
  for (std::int64_t i = 0; i < n * n; ++i) paths[i] = a[i] != 0 || i % (n + 1) == 0 ? 1 : 0;
  for (std::int64_t k = 0; k < n; ++k) {
    for (std::int64_t j = 0; j < n; ++j) {
      if (paths[k + j * n] == 0) continue;
      for (std::int64_t i = 0; i < n; ++i) paths[i + j * n] |= paths[i + k * n];
    }
  }
  // A block has more ancestors than any block that leads to it. Its first row breaks ties.
  for (std::int64_t j = 0; j < n; ++j) {
    std::int64_t first = 0;
    while (paths[first + j * n] == 0 || paths[j + first * n] == 0) ++first;
    keys[j] = static_cast<double>(std::count(paths + j * n, paths + (j + 1) * n, 1) * n + first);
  }
  std::iota(order, order + n, 0);
  std::sort(order, order + n,
            [&](int i, int j) { return std::tie(keys[i], i) < std::tie(keys[j], j); });
  std::copy_n(a, n * n, spare);
  for (std::int64_t i = 0; i < n * n; ++i) a[i] = spare[order[i % n] + order[i / n] * n];
}

// Extends the balancing D⁻¹ A D of the block from `first` to `end` to the elements above it. D has
// 2 to the `exponents`, and those of this block are lowered together if an element would overflow.
inline void BalanceAbove(double* a, std::int64_t n, int first, int end, int* exponents) {
  constexpr int kTop = std::numeric_limits<double>::max_exponent - 4;
  int excess = 0;
  for (int j = first; j < end; ++j) {
    for (int i = 0; i < first; ++i) {
      if (a[i + j * n] == 0) continue;
      excess = std::max(excess, std::ilogb(a[i + j * n]) + exponents[j] - exponents[i] - kTop);
    }
  }
  for (int j = first; j < end; ++j) {
    exponents[j] -= excess;
    for (int i = 0; i < first; ++i)
      a[i + j * n] = std::ldexp(a[i + j * n], exponents[j] - exponents[i]);
  }
}

// Multiplies the block from `first` to `end` by 2 to the `shift`.
inline void ScaleBlock(double* a, std::int64_t n, int first, int end, int shift) {
  for (int j = first; j < end; ++j) {
    for (int i = first; i < end; ++i) a[i + j * n] = std::ldexp(a[i + j * n], shift);
  }
}

// Sets `x` to the eigenvector of `value` in the quasi-triangular `t`. `x` ends with that value's
// block on the diagonal, which has two rows if the value is not real. LAPACK's trevc would replace
// differences of eigenvalues below 1e-292.
inline void SchurVector(const double* t, std::int64_t n, LongComplex value,
                        std::span<LongComplex> x) {
  using Limits = std::numeric_limits<double>;
  const auto shifted = [&](std::int64_t row, std::int64_t column) {
    return LongComplex(t[row + column * n]) - (row == column ? value : 0);
  };
  const auto rest = [&](std::int64_t row, std::int64_t first) {
    LongComplex sum = 0;
    for (std::int64_t k = first; k < std::ssize(x); ++k)
      sum -= static_cast<long double>(t[row + k * n]) * x[k];
    return sum;
  };
  // A repeated eigenvalue is moved by its rounding error.
  const long double gap =
      Limits::epsilon() * std::max<long double>(std::abs(value), Limits::denorm_min());
  const auto nonzero = [](LongComplex z, long double least) {
    return std::abs(z) < least ? least : z;
  };

  std::int64_t end = std::ssize(x) - 1;
  x[end] = 1;
  if (value.imag() != 0) --end, x[end] = -shifted(end, end + 1) / shifted(end, end);
  while (end > 0) {
    const std::int64_t j = end - 1;
    const std::int64_t i = j > 0 && t[j + (j - 1) * n] != 0 ? j - 1 : j;
    const LongComplex lower = rest(j, end);
    if (i == j) {
      x[j] = lower / nonzero(shifted(j, j), gap);
    } else {
      const LongComplex upper = rest(i, end);
      const LongComplex cross = shifted(i, j) * shifted(j, i);
      const LongComplex determinant =
          nonzero(shifted(i, i) * shifted(j, j) - cross, gap * std::sqrt(std::abs(cross)));
      x[i] = (upper * shifted(j, j) - lower * shifted(i, j)) / determinant;
      x[j] = (lower * shifted(i, i) - upper * shifted(j, i)) / determinant;
    }
    // Even long double would overflow after several such steps.
    if (const long double size = std::abs(x[i]) + std::abs(x[j]); size > Limits::max()) {
      for (LongComplex& element : x.subspan(i)) element /= size;
    }
    end = i;
  }
}

// Sets `y` to D Z `x`, scaled as geev does: to unit length, with its largest element real.
inline void TransformBack(const double* z, const int* exponents, std::span<const LongComplex> x,
                          std::span<LongComplex> y) {
  const std::int64_t n = std::ssize(y);
  for (std::int64_t i = 0; i < n; ++i) {
    LongComplex sum = 0;
    for (std::int64_t j = 0; j < std::ssize(x); ++j)
      sum += static_cast<long double>(z[i + j * n]) * x[j];
    y[i] = sum * std::ldexp(1.0L, exponents[i]);
  }
  LongComplex& top = *std::ranges::max_element(y, {}, [](LongComplex e) { return std::abs(e); });
  const LongComplex inverse = 1.0L / top;
  long double squares = 0;
  for (LongComplex& element : y) squares += std::norm(element *= inverse);
  top = 1;
  for (LongComplex& element : y) element /= std::sqrt(squares);
}

}  // namespace infini::ops::inline triops_abi::cpu
