// Singular values and symmetric eigenvalues by Jacobi's rotations, from one side. Lines are the
// columns of V, which starts as the identity, and of B = A V. Pairs are rotated until B'B is
// diagonal, or for eigenvalues V'B. Each rotation also puts the larger value first, so the values
// end in falling order.
//
// As Demmel and Veselić showed, small values keep their relative accuracy if an off-diagonal
// element is compared only with its own two diagonal ones. For singular values, each column of B is
// kept near 1, with its unit in its spare element, so that its squares stay in range.

// Ten are usual at the largest order, and forty if the rows span all exponents of float64.
inline constexpr int kMaxSweeps = 100;

// The new `own` is `own` times the first weight plus `other` times the second.
template <class Real>
struct Weights {
  Real of_own, of_other;
};

// A team of one rotates both lines, and then `other` takes the weights `back`.
template <class Team, class OfOther>
TRIOPS_INLINE void Rotate(const Team& team, Line<Team>& own, Line<Team>& other,
                          const OfOther& of_other, Weights<typename Team::Real> forth,
                          Weights<typename Team::Real> back) {
  team.For(0, team.size, [&](int i) {
    const auto x = own[i];
    const auto y = of_other(i);
    own[i] = forth.of_own * x + forth.of_other * y;
    if constexpr (Team::kLanes == 1) other[i] = back.of_own * y + back.of_other * x;
  });
}

template <class Team>
TRIOPS_INLINE auto DotOfMagnitudes(const Team& team, const Line<Team>& x, const Line<Team>& y) {
  typename Team::Real sum{};
  team.For(0, team.size, [&](int i) { sum += Abs(x[i] * y[i]); });
  return sum;
}

// Rotates every pair of the `active` matrices once, and tells for which that changed anything.
// Where two lanes hold a pair, each computes the same rotation from the same bits. `floor` is the
// smallest magnitude in A.
template <bool kIsSymmetric, class Team, class Mask>
TRIOPS_INLINE auto Sweep(const Team& team, int count, Mask active, typename Team::Real floor,
                         Lines<Team>& b, Lines<Team>& v) {
  using Real = typename Team::Real;
  using Limits = std::numeric_limits<typename Team::Element>;
  constexpr auto kEpsilon = Limits::epsilon();
  [[maybe_unused]] constexpr int kUnit = Team::kOrder;
  const Real one = Constant<Team>(1);
  const Lines<Team>& left = kIsSymmetric ? v : b;
  auto has_turned = Real{} != 0;
  auto has_swapped = has_turned;
  team.ForPairs(count, [&](int p, int q, const auto& of_other, int is_first) {
    Line<Team> other;
    team.For(0, team.size, [&](int i) { other[i] = of_other(b[q][i]); });
    const Real alpha = Dot(team, left[p], b[p]);
    const Real beta = of_other(Dot(team, left[q], b[q]));
    Real gamma = Dot(team, left[p], other);
    // The units of the two lines, over the larger of them.
    Real own_share = one;
    Real other_share = one;
    auto turns = active && Constant<Team>(is_first) != 0;
    if constexpr (kIsSymmetric) {
      // Where the matrix is indefinite or singular, the rounding of `gamma` may be the larger
      // bound.
      Real noise = DotOfMagnitudes(team, v[p], other);
      gamma = (gamma + (Team::kLanes == 1 ? Dot(team, v[q], b[p]) : of_other(gamma))) / 2;
      noise += Team::kLanes == 1 ? DotOfMagnitudes(team, v[q], b[p]) : of_other(noise);
      turns = turns &&
              Abs(gamma) > kEpsilon * (Smaller(Abs(alpha), Abs(beta)) + noise + kEpsilon * floor);
    } else {
      other[kUnit] = of_other(b[q][kUnit]);
      const Real inverse = ScaleFor<Team>(Larger(b[p][kUnit], other[kUnit])) * Constant<Team>(0.5);
      own_share = b[p][kUnit] * inverse;
      other_share = other[kUnit] * inverse;
      // A line that has cancelled this far waits until it has been scaled again.
      turns = turns &&
              Smaller(alpha, beta) > Power<Team, kDigits<Team> - kMaxExponent<Team> / 2>() &&
              gamma * gamma > 4 * kEpsilon * kEpsilon * (alpha * beta);
    }
    const Real sign = Constant<Team>(is_first);
    const Real lead = sign * (alpha * (own_share * own_share) - beta * (other_share * other_share));
    const auto swaps = active && lead < 0;
    if (!team.Any(turns || swaps)) return;

    // The tangent is `slope` times both shares.
    const Real shares = own_share * other_share;
    const Real scale =
        kIsSymmetric
            ? ScaleFor<Team>(Larger(Larger(Abs(lead), Abs(gamma)), Constant<Team>(Limits::min())))
            : one;
    const Real run = Abs(lead) * scale;
    const Real rise = 2 * (gamma * scale);
    const Real hypotenuse = SqrtInRange(run * run + (rise * shares) * (rise * shares));
    const Real slope = Select(turns, DivideInRange(rise, run + hypotenuse), Real{});
    has_turned = has_turned || Abs(slope) >= Limits::min();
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
        team, b[p], b[q], [&](int i) { return other[i]; }, weights(sign, into_own, into_other),
        weights(-sign, into_other, into_own));
    Rotate(
        team, v[p], v[q], [&](int i) { return of_other(v[q][i]); }, weights(sign, tangent, tangent),
        weights(-sign, tangent, tangent));
    if constexpr (!kIsSymmetric) {
      if constexpr (Team::kLanes == 1) b[q][kUnit] = Select(swaps, b[p][kUnit], other[kUnit]);
      b[p][kUnit] = Select(swaps, other[kUnit], b[p][kUnit]);
    }
  });
  // A rounded rotation stretches its pair a little, which would add up in the values.
  team.ForLines(0, count, [&](int s, int) {
    const Real scale = Select(has_turned, (3 - Dot(team, v[s], v[s])) / 2, one);
    team.For(0, team.size, [&](int i) { b[s][i] *= scale, v[s][i] *= scale; });
  });
  return team.Largest(Select(has_turned || has_swapped, one, Real{})) != 0;
}

// Moves the magnitude of a column of B into its unit. A column of a null space would shrink with
// every sweep, and becomes 0 once it is far below the `floor` of the matrix.
template <class Team>
TRIOPS_INLINE void Normalise(const Team& team, typename Team::Real floor, Line<Team>& column) {
  using Real = typename Team::Real;
  using Limits = std::numeric_limits<typename Team::Element>;
  const Real unit = column[Team::kOrder];
  Real largest{};
  team.For(0, team.size, [&](int i) { largest = Larger(largest, Abs(column[i])); });
  const Real magnitude = Masked(Larger(largest, Constant<Team>(Limits::min())), Limits::infinity());
  const Real inverse = ScaleFor<Team>(unit) * Constant<Team>(0.5);
  const auto is_null = largest <= floor * inverse * (Limits::epsilon() * Limits::epsilon());
  const Real next =
      Larger(Smaller(Select(is_null, Real{}, unit * magnitude), Power<Team, kMaxExponent<Team>>()),
             Constant<Team>(Limits::min()));
  const Real scale = Select(is_null, Real{}, unit * (ScaleFor<Team>(next) * Constant<Team>(0.5)));
  team.For(0, team.size, [&](int i) { column[i] *= scale; });
  column[Team::kOrder] = next;
}

// Sweeps the `active` matrices until they rest, and tells which did not.
template <bool kIsSymmetric, class Team, class Mask>
TRIOPS_INLINE Mask Iterate(const Team& team, int count, Mask active, typename Team::Real floor,
                           Lines<Team>& b, Lines<Team>& v) {
  for (int sweep = 0; sweep < kMaxSweeps && team.Any(active); ++sweep) {
    if constexpr (!kIsSymmetric)
      team.ForLines(0, count, [&](int s, int) { Normalise(team, floor, b[s]); });
    active = Sweep<kIsSymmetric>(team, count, active, floor, b, v);
  }
  return active;
}

// Whether the first tile is symmetric but for rounding, as measured by its diagonal.
template <class Team>
TRIOPS_INLINE auto IsSymmetric(const Team& team, const TilesOf<Team>& tiles) {
  using Real = typename Team::Real;
  constexpr auto kTolerance = 4 * std::numeric_limits<typename Team::Element>::epsilon();
  Real roots[Team::kSlots];
  team.ForLines(0, team.size,
                [&](int s, int line) { roots[s] = Sqrt(Abs(tiles.First(line, line))); });
  Real excess{};
  team.For(0, team.size, [&](int i) {
    const Real bound = kTolerance * team.From(i, roots[Team::Slot(i)]);
    team.ForLines(i + 1, team.size, [&](int s, int line) {
      excess = Larger(excess, Abs(tiles.First(line, i) - tiles.First(i, line)) - bound * roots[s]);
    });
  });
  return team.Largest(excess) == 0;
}

// Writes the first `job.results` columns of U. Dividing B by the singular values would not give
// orthogonal columns where those are tiny, nor the columns beyond B's; its Q does. Each column is
// near 1, or is 0.
template <class Team>
TRIOPS_INLINE void WriteLeftVectors(const Team& team, const Job& job, Lines<Team>& b,
                                    const TilesOf<Team>& tiles) {
  typename Team::Real signs[Team::kSlots];
  Triangulate<false>(team, b, job.lines, job.lines);
  team.ForLines(0, team.size, [&](int s, int line) {
    signs[s] = Select(ElementAt(team, b[s], line) < 0, Constant<Team>(-1), Constant<Team>(1));
  });
  FormQ(team, b, job.lines, job.results);
  team.Sync();  // `IsSymmetric` has read other lanes' lines.
  team.ForLines(0, job.results, [&](int s, int line) {
    team.For(0, team.size, [&](int i) { tiles.First(line, i) = b[s][i] * signs[s]; });
  });
}

// Writes the values, V to the second tile, and for singular values U to the first. There are no
// more lines than each is long. A matrix that is not finite gives NaN, and fails.
template <bool kIsSymmetric, class Team>
TRIOPS_INLINE auto Jacobi(const Team& team, const Job& job, const TilesOf<Team>& tiles) {
  using Real = typename Team::Real;
  using Limits = std::numeric_limits<typename Team::Element>;
  Lines<Team> b;
  Lines<Team> v;
  Real magnitude = Constant<Team>(Limits::min());
  Real floor = Constant<Team>(Limits::max());
  team.ForLines(0, team.size, [&](int s, int line) {
    team.For(0, team.size, [&](int i) {
      b[s][i] = kIsSymmetric ? tiles.Mirrored(line, i) : tiles.First(line, i);
      v[s][i] = Constant<Team>(i == line ? 1 : 0);
      floor = Select(b[s][i] != 0, Smaller(floor, Abs(b[s][i])), floor);
      magnitude = Larger(magnitude, Masked(b[s][i], Limits::infinity()));  // NaN is infinite.
    });
  });
  magnitude = team.Largest(magnitude);
  floor = -team.Largest(-floor);
  const auto is_finite = magnitude < Limits::infinity();

  // The matrix is scaled as high as leaves room for any sum. Where that would shift digits out of
  // its smallest element, it is divided by at most 4, which is room enough if its values fit the
  // dtype.
  const Real roomy = Smaller(Power<Team, kMaxExponent<Team> - 11>() * ScaleFor<Team>(magnitude),
                             Power<Team, kMaxExponent<Team>>());
  const Real lift = Select(floor < Power<Team, 16 - kMaxExponent<Team>>(),
                           Larger(roomy, Constant<Team>(0.25)), roomy);
  const Real scale = Select(is_finite, lift, Constant<Team>(Limits::quiet_NaN()));
  team.ForLines(0, team.size, [&](int s, int) {
    team.For(0, team.size, [&](int i) { b[s][i] *= scale; });
    b[s][Team::kOrder] = 1 / scale;
  });

  // Rotations of B'B would lose the small values of a matrix that is graded on both sides, such as
  // a covariance. So the singular values of a symmetric matrix start from its eigenvalues.
  auto is_symmetric = is_finite;
  if constexpr (!kIsSymmetric)
    is_symmetric =
        IsSymmetric(team, tiles) && is_finite && Constant<Team>(job.lines - job.length) == 0;
  auto has_moved = Iterate<true>(team, job.lines, is_symmetric, floor * lift, b, v);
  if constexpr (!kIsSymmetric) {
    team.ForLines(0, job.lines, [&](int s, int) {
      if (!AnyLane(is_symmetric)) return;
      const Real value = Dot(team, v[s], b[s]);
      team.For(0, team.size,
               [&](int i) { b[s][i] = Select(is_symmetric, value * v[s][i], b[s][i]); });
    });
    has_moved = Iterate<false>(team, job.lines, is_finite, floor, b, v) || has_moved;
  }

  team.ForLines(0, job.lines, [&](int s, int line) {
    tiles.Value(line) =
        b[s][Team::kOrder] * (kIsSymmetric ? Dot(team, v[s], b[s]) : Sqrt(Dot(team, b[s], b[s])));
    team.For(0, team.size, [&](int i) { tiles.Second(line, i) = v[s][i]; });
  });
  team.ForLines(0, team.size, [&](int s, int) { b[s][Team::kOrder] = Real{}; });
  if constexpr (!kIsSymmetric) WriteLeftVectors(team, job, b, tiles);
  return Select(has_moved || !is_finite, Constant<Team>(1), Real{});
}
