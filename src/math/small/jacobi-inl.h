// One-sided Jacobi, for singular values and symmetric eigenvalues. Lines are the columns of V,
// which starts as the identity, and of B = A V. Pairs of columns are rotated until BᵀB is diagonal,
// or for eigenvalues VᵀB. Each rotation also puts the larger value first, so the values end in
// descending order.
//
// As Demmel and Veselić showed, small values keep their relative accuracy if an off-diagonal
// element is compared only with its own two diagonal ones. For singular values, each column of B is
// kept near 1, so that its squares stay in range. Its spare element holds its unit: the power of
// two that it was divided by.

// Ten sweeps are usual at order 32, and forty if the rows span all exponents of float64.
inline constexpr int kMaxSweeps = 100;

// The new `own` is `own` times the first weight plus `other` times the second.
template <class Real>
struct Weights {
  Real of_own, of_other;
};

// Rotates `own` by the weights `forth`. A single thread holds both lines, and also rotates `other`
// by the weights `back`.
template <class Group, class OfOther>
TRIOPS_INLINE void Rotate(const Group& group, Line<Group>& own, Line<Group>& other,
                          const OfOther& of_other, Weights<typename Group::Real> forth,
                          Weights<typename Group::Real> back) {
  group.For(0, group.size, [&](int i) {
    const auto x = own[i];
    const auto y = of_other(i);
    own[i] = forth.of_own * x + forth.of_other * y;
    if constexpr (Group::kLanes == 1) other[i] = back.of_own * y + back.of_other * x;
  });
}

template <class Group>
TRIOPS_INLINE auto DotOfMagnitudes(const Group& group, const Line<Group>& x, const Line<Group>& y) {
  typename Group::Real sum{};
  group.For(0, group.size, [&](int i) { sum += Abs(x[i] * y[i]); });
  return sum;
}

// Rotates every pair of lines of the `active` matrices once, and returns which matrices changed.
// Where two lanes hold a pair, each computes the same rotation from the same bits. `floor` is the
// smallest non-zero magnitude in A.
template <bool kIsSymmetric, class Group, class Mask>
TRIOPS_INLINE auto Sweep(const Group& group, int count, Mask active, typename Group::Real floor,
                         Lines<Group>& b, Lines<Group>& v) {
  using Real = typename Group::Real;
  using Limits = std::numeric_limits<typename Group::Element>;
  constexpr auto kEpsilon = Limits::epsilon();
  [[maybe_unused]] constexpr int kUnit = Group::kOrder;
  const Real one = Constant<Group>(1);
  const Lines<Group>& left = kIsSymmetric ? v : b;
  auto has_rotated = Real{} != 0;
  auto has_swapped = has_rotated;
  group.ForPairs(count, [&](int p, int q, const auto& of_other, int is_first) {
    Line<Group> other;
    group.For(0, group.size, [&](int i) { other[i] = of_other(b[q][i]); });
    const Real alpha = Dot(group, left[p], b[p]);
    const Real beta = of_other(Dot(group, left[q], b[q]));
    Real gamma = Dot(group, left[p], other);
    // The units of the two lines, over the larger of them.
    Real own_share = one;
    Real other_share = one;
    auto rotates = active && Constant<Group>(is_first) != 0;
    if constexpr (kIsSymmetric) {
      // In an indefinite or singular matrix, the rounding error of `gamma` may be the larger bound.
      Real noise = DotOfMagnitudes(group, v[p], other);
      gamma = (gamma + (Group::kLanes == 1 ? Dot(group, v[q], b[p]) : of_other(gamma))) / 2;
      noise += Group::kLanes == 1 ? DotOfMagnitudes(group, v[q], b[p]) : of_other(noise);
      rotates = rotates &&
                Abs(gamma) > kEpsilon * (Smaller(Abs(alpha), Abs(beta)) + noise + kEpsilon * floor);
    } else {
      other[kUnit] = of_other(b[q][kUnit]);
      const Real inverse =
          ScaleFor<Group>(Larger(b[p][kUnit], other[kUnit])) * Constant<Group>(0.5);
      own_share = b[p][kUnit] * inverse;
      other_share = other[kUnit] * inverse;
      // A column that has cancelled this far is skipped until the next sweep normalises it.
      rotates = rotates &&
                Smaller(alpha, beta) > Pow2<Group, kDigits<Group> - kMaxExponent<Group> / 2>() &&
                gamma * gamma > 4 * kEpsilon * kEpsilon * (alpha * beta);
    }
    const Real sign = Constant<Group>(is_first);
    const Real lead = sign * (alpha * (own_share * own_share) - beta * (other_share * other_share));
    const auto swaps = active && lead < 0;
    if (!group.Any(rotates || swaps)) return;

    // The tangent is `slope` times both shares.
    const Real shares = own_share * other_share;
    const Real scale =
        kIsSymmetric
            ? ScaleFor<Group>(Larger(Larger(Abs(lead), Abs(gamma)), Constant<Group>(Limits::min())))
            : one;
    const Real run = Abs(lead) * scale;
    const Real rise = 2 * (gamma * scale);
    const Real hypotenuse = SqrtInRange(run * run + (rise * shares) * (rise * shares));
    const Real slope = Select(rotates, DivideInRange(rise, run + hypotenuse), Real{});
    has_rotated = has_rotated || Abs(slope) >= Limits::min();
    has_swapped = has_swapped || swaps;
    const Real tangent = slope * shares;
    const Real cosine = RsqrtInRange(1 + tangent * tangent);
    // The larger line gains a part of the smaller, and a swap then exchanges the two.
    const auto weights = [&](Real side, Real into_own, Real into_other) {
      return Weights<Real>{cosine * Select(swaps, into_other, one),
                           side * cosine * Select(swaps, one, into_own)};
    };
    const Real into_own = slope * (other_share * other_share);
    const Real into_other = slope * (own_share * own_share);
    Rotate(
        group, b[p], b[q], [&](int i) { return other[i]; }, weights(sign, into_own, into_other),
        weights(-sign, into_other, into_own));
    Rotate(
        group, v[p], v[q], [&](int i) { return of_other(v[q][i]); },
        weights(sign, tangent, tangent), weights(-sign, tangent, tangent));
    if constexpr (!kIsSymmetric) {
      if constexpr (Group::kLanes == 1) b[q][kUnit] = Select(swaps, b[p][kUnit], other[kUnit]);
      b[p][kUnit] = Select(swaps, other[kUnit], b[p][kUnit]);
    }
  });
  // A rounded rotation stretches its pair a little, which would add up in the values.
  group.ForLines(0, count, [&](int s, int) {
    const Real scale = Select(has_rotated, (3 - Dot(group, v[s], v[s])) / 2, one);
    group.For(0, group.size, [&](int i) { b[s][i] *= scale, v[s][i] *= scale; });
  });
  return group.Max(Select(has_rotated || has_swapped, one, Real{})) != 0;
}

// Moves the magnitude of a column of B into its unit. A column of a null space would shrink with
// every sweep, and becomes 0 once it is far below the `floor` of the matrix.
template <class Group>
TRIOPS_INLINE void Normalise(const Group& group, typename Group::Real floor, Line<Group>& column) {
  using Real = typename Group::Real;
  using Limits = std::numeric_limits<typename Group::Element>;
  const Real unit = column[Group::kOrder];
  Real largest{};
  group.For(0, group.size, [&](int i) { largest = Larger(largest, Abs(column[i])); });
  const Real magnitude =
      Masked(Larger(largest, Constant<Group>(Limits::min())), Limits::infinity());
  const Real inverse = ScaleFor<Group>(unit) * Constant<Group>(0.5);
  const auto is_null = largest <= floor * inverse * (Limits::epsilon() * Limits::epsilon());
  const Real next =
      Larger(Smaller(Select(is_null, Real{}, unit * magnitude), Pow2<Group, kMaxExponent<Group>>()),
             Constant<Group>(Limits::min()));
  const Real scale = Select(is_null, Real{}, unit * (ScaleFor<Group>(next) * Constant<Group>(0.5)));
  group.For(0, group.size, [&](int i) { column[i] *= scale; });
  column[Group::kOrder] = next;
}

// Sweeps the `active` matrices until they converge, and returns those that did not.
template <bool kIsSymmetric, class Group, class Mask>
TRIOPS_INLINE Mask Iterate(const Group& group, int count, Mask active, typename Group::Real floor,
                           Lines<Group>& b, Lines<Group>& v) {
  for (int sweep = 0; sweep < kMaxSweeps && group.Any(active); ++sweep) {
    if constexpr (!kIsSymmetric)
      group.ForLines(0, count, [&](int s, int) { Normalise(group, floor, b[s]); });
    active = Sweep<kIsSymmetric>(group, count, active, floor, b, v);
  }
  return active;
}

// Whether the first tile is symmetric but for rounding, as measured by its diagonal.
template <class Group>
TRIOPS_INLINE auto IsSymmetric(const Group& group, const TilesOf<Group>& tiles) {
  using Real = typename Group::Real;
  constexpr auto kTolerance = 4 * std::numeric_limits<typename Group::Element>::epsilon();
  Real roots[Group::kSlots];
  group.ForLines(0, group.size,
                 [&](int s, int line) { roots[s] = Sqrt(Abs(tiles.First(line, line))); });
  Real excess{};
  group.For(0, group.size, [&](int i) {
    const Real bound = kTolerance * group.Broadcast(i, roots[Group::Slot(i)]);
    group.ForLines(i + 1, group.size, [&](int s, int line) {
      excess = Larger(excess, Abs(tiles.First(line, i) - tiles.First(i, line)) - bound * roots[s]);
    });
  });
  return group.Max(excess) == 0;
}

// All elements of a column of B share one unit, so rows that are far smaller than the largest would
// underflow. If the smallest row is smaller than the smallest column, this loads the transpose into
// B instead. It does so only for the `candidates`, and returns the matrices that it transposed.
template <class Group, class Mask>
TRIOPS_INLINE Mask TransposeIfRowsAreGraded(const Group& group, const TilesOf<Group>& tiles,
                                            Mask candidates, Lines<Group>& b) {
  using Real = typename Group::Real;
  Real least_row = Constant<Group>(std::numeric_limits<typename Group::Element>::max());
  Real least_column = least_row;
  group.ForLines(0, group.size, [&](int s, int line) {
    Real row{};
    Real column{};
    group.For(0, group.size, [&](int i) {
      row = Larger(row, Abs(tiles.First(i, line)));
      column = Larger(column, Abs(b[s][i]));
    });
    least_row = Select(row != 0, Smaller(least_row, row), least_row);
    least_column = Select(column != 0, Smaller(least_column, column), least_column);
  });
  const Mask transposes = group.Max(-least_row) > group.Max(-least_column) && candidates;
  group.ForLines(0, group.size, [&](int s, int line) {
    group.For(0, group.size,
              [&](int i) { b[s][i] = Select(transposes, tiles.First(i, line), b[s][i]); });
  });
  return transposes;
}

// Writes the first `job.results` columns of U. Dividing B by the singular values would not give
// orthogonal columns where those are tiny, nor the columns beyond B's; its Q does. Each column is
// near 1, or is 0.
template <class Group>
TRIOPS_INLINE void WriteLeftVectors(const Group& group, const Job& job, Lines<Group>& b,
                                    const TilesOf<Group>& tiles) {
  typename Group::Real signs[Group::kSlots];
  FactorQr<false>(group, b, job.lines, job.lines);
  group.ForLines(0, group.size, [&](int s, int line) {
    signs[s] = Select(ElementAt(group, b[s], line) < 0, Constant<Group>(-1), Constant<Group>(1));
  });
  FormQ(group, b, job.lines, job.results);
  group.Sync();  // `IsSymmetric` has read other lanes' lines.
  group.ForLines(0, job.results, [&](int s, int line) {
    group.For(0, group.size, [&](int i) { tiles.First(line, i) = b[s][i] * signs[s]; });
  });
}

// Writes the values, V to the second tile, and for singular values U to the first. The matrix must
// not be wide. One that is not finite gives NaN, and fails.
template <bool kIsSymmetric, class Group>
TRIOPS_INLINE auto Jacobi(const Group& group, const Job& job, const TilesOf<Group>& tiles) {
  using Real = typename Group::Real;
  using Limits = std::numeric_limits<typename Group::Element>;
  Lines<Group> b;
  Lines<Group> v;
  Real magnitude = Constant<Group>(Limits::min());
  Real floor = Constant<Group>(Limits::max());
  group.ForLines(0, group.size, [&](int s, int line) {
    group.For(0, group.size, [&](int i) {
      b[s][i] = kIsSymmetric ? tiles.Mirrored(line, i) : tiles.First(line, i);
      v[s][i] = Constant<Group>(i == line ? 1 : 0);
      floor = Select(b[s][i] != 0, Smaller(floor, Abs(b[s][i])), floor);
      magnitude = Larger(magnitude, Masked(b[s][i], Limits::infinity()));  // NaN is infinite.
    });
  });
  magnitude = group.Max(magnitude);
  floor = -group.Max(-floor);
  const auto is_finite = magnitude < Limits::infinity();
  auto is_transposed = floor < magnitude * Pow2<Group, kDigits<Group> - kMaxExponent<Group>>() &&
                       Constant<Group>(job.lines - job.length) == 0;
  if (!kIsSymmetric && group.Any(is_transposed)) [[unlikely]]
    is_transposed = TransposeIfRowsAreGraded(group, tiles, is_transposed, b);

  // The matrix is scaled up as far as leaves room for any sum. If its smallest element is near the
  // subnormals, it is scaled down by at most 4, which is enough if its values fit the dtype.
  const Real roomy = Smaller(Pow2<Group, kMaxExponent<Group> - 11>() * ScaleFor<Group>(magnitude),
                             Pow2<Group, kMaxExponent<Group>>());
  const Real lift = Select(floor < Pow2<Group, 16 - kMaxExponent<Group>>(),
                           Larger(roomy, Constant<Group>(0.25)), roomy);
  const Real scale = Select(is_finite, lift, Constant<Group>(Limits::quiet_NaN()));
  group.ForLines(0, group.size, [&](int s, int) {
    group.For(0, group.size, [&](int i) { b[s][i] *= scale; });
    b[s][Group::kOrder] = 1 / scale;
  });

  // Diagonalising BᵀB would lose the small values of a matrix that is graded on both sides, such as
  // a covariance. So the singular values of a symmetric matrix start from its eigenvalues.
  auto is_symmetric = is_finite;
  if constexpr (!kIsSymmetric)
    is_symmetric =
        IsSymmetric(group, tiles) && is_finite && Constant<Group>(job.lines - job.length) == 0;
  auto has_moved = Iterate<true>(group, job.lines, is_symmetric, floor * lift, b, v);
  if constexpr (!kIsSymmetric) {
    group.ForLines(0, job.lines, [&](int s, int) {
      if (!AnyLane(is_symmetric)) return;
      const Real value = Dot(group, v[s], b[s]);
      group.For(0, group.size,
                [&](int i) { b[s][i] = Select(is_symmetric, value * v[s][i], b[s][i]); });
    });
    has_moved = Iterate<false>(group, job.lines, is_finite, floor, b, v) || has_moved;
  }

  group.ForLines(0, job.lines, [&](int s, int line) {
    tiles.Value(line) = b[s][Group::kOrder] *
                        (kIsSymmetric ? Dot(group, v[s], b[s]) : Sqrt(Dot(group, b[s], b[s])));
    group.For(0, group.size, [&](int i) { tiles.Second(line, i) = v[s][i]; });
  });
  group.ForLines(0, group.size, [&](int s, int) { b[s][Group::kOrder] = Real{}; });
  if constexpr (!kIsSymmetric) WriteLeftVectors(group, job, b, tiles);
  if (!kIsSymmetric && AnyLane(is_transposed)) [[unlikely]] {
    group.ForLines(0, job.lines, [&](int, int line) {
      group.For(0, group.size, [&](int i) {
        const Real left = tiles.First(line, i);
        tiles.First(line, i) = Select(is_transposed, tiles.Second(line, i), left);
        tiles.Second(line, i) = Select(is_transposed, left, tiles.Second(line, i));
      });
    });
  }
  return Select(has_moved || !is_finite, Constant<Group>(1), Real{});
}
