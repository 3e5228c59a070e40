// Gaussian elimination with partial pivoting, substitution, and Cholesky's method. Lines are rows.

// Keeps the first step, counted from 1, at which a matrix failed.
template <class Team, class Mask>
TRIOPS_INLINE void NoteFailure(typename Team::Real& failure, Mask fails, int step) {
  failure = Select(fails && failure == 0, Constant<Team>(step + 1), failure);
}

// Leaves L below the diagonal and U on and above it. It divides where a reciprocal would be faster,
// so that equal rows cancel exactly and are found.
template <class Team>
TRIOPS_INLINE void Eliminate(const Team& team, int n, Lines<Team>& a) {
  team.For(0, n, [&](int k) {
    team.BringUpPivot(a, k, n);
    const auto pivot = team.From(k, a[Team::Slot(k)][k]);
    const auto divisor = Select(pivot == 0, Constant<Team>(1), pivot);
    team.ForLines(k + 1, n, [&](int s, int) { a[s][k] /= divisor; });
    team.For(k + 1, team.size, [&](int i) {
      const auto above = team.From(k, a[Team::Slot(k)][i]);
      team.ForLines(k + 1, n, [&](int s, int) { a[s][i] -= a[s][k] * above; });
    });
  });
}

// Solves with one triangle of `a`. `divided(slot, x)` is `x` over that line's diagonal element.
template <bool kIsLower, class Team, class Column, class Divided>
TRIOPS_INLINE void Substitute(const Team& team, int n, const Lines<Team>& a, const Divided& divided,
                              Column& b) {
  team.For(0, team.size, [&](int step) {
    const int k = kIsLower ? step : team.size - 1 - step;
    if (k >= n) return;
    const auto x = team.From(k, divided(Team::Slot(k), b[Team::Slot(k)]));
    team.ForLines(kIsLower ? k + 1 : 0, kIsLower ? team.size : k,
                  [&](int s, int) { b[s] -= a[s][k] * x; });
  });
  team.ForLines(0, team.size, [&](int s, int) { b[s] = divided(s, b[s]); });
}

// Within 2 to the ± this, a value has room for any condition number that leaves a digit.
template <class Team>
inline constexpr int kReach = kMaxExponent<Team> - kDigits<Team> - 1;

// Takes a row that is far from 1 close to it, so that neither a multiplier underflows nor its
// product with a large unknown overflows. A huge row stops where its smallest element would be
// lost. Returns the factor.
template <class Team>
TRIOPS_INLINE auto Equilibrate(const Team& team, Line<Team>& row) {
  using Real = typename Team::Real;
  const Real magnitude = Magnitude(team, row);
  const auto strays =
      magnitude < Power<Team, -kDigits<Team>>() || magnitude > Power<Team, kDigits<Team>>();
  if (!AnyLane(strays)) return Constant<Team>(1);
  Real least = magnitude;
  team.For(0, team.size,
           [&](int i) { least = Select(row[i] != 0, Smaller(least, Abs(row[i])), least); });
  const Real lossless = Power<Team, -kReach<Team>>() *
                        ScaleFor<Team>(Larger(least, Power<Team, -kMaxExponent<Team>>()));
  const Real lowest = Smaller(lossless, ScaleInto<Team, -8, kMaxExponent<Team> - 3>(magnitude));
  const Real scale =
      Select(strays, Larger(ScaleInto<Team, -8, 0>(magnitude), lowest), Constant<Team>(1));
  team.For(0, team.size, [&](int i) { row[i] *= scale; });
  return scale;
}

// The power of two that takes the largest of the first `n` elements of a side to the lower end of
// that reach.
template <class Team, class Column>
TRIOPS_INLINE auto LowestScale(const Team& team, int n, const Column& b) {
  using Limits = std::numeric_limits<typename Team::Element>;
  auto magnitude = Constant<Team>(Limits::min());
  team.ForLines(0, n, [&](int s, int) { magnitude = Larger(magnitude, Abs(b[s])); });
  return Power<Team, -kReach<Team>>() * ScaleFor<Team>(team.Largest(magnitude));
}

template <class Team, class Column>
TRIOPS_INLINE auto LastOf(const Team& team, int n, const Column& b) {
  auto last = b[0];
  team.ForLines(0, n, [&](int s, int) { last = b[s]; });
  return team.From(n - 1, last);
}

// Replaces the columns of the second tile by their solutions.
template <class Team>
TRIOPS_INLINE auto Solve(const Team& team, const Job& job, const TilesOf<Team>& tiles) {
  using Real = typename Team::Real;
  using Limits = std::numeric_limits<typename Team::Element>;
  constexpr int kOrigin = Team::kOrder;
  const int n = job.lines;
  const bool is_general = job.system == System::kGeneral;
  const bool is_factor = job.system == System::kCholeskyFactor;
  const bool is_unit = is_general || job.system == System::kUnitTriangle;

  // The tile's values take the scale of each equation.
  Lines<Team> a;
  team.ForLines(0, team.size, [&](int s, int line) {
    team.For(0, team.size, [&](int i) { a[s][i] = tiles.First(line, i); });
    if (is_factor) team.For(0, team.size, [&](int i) { a[s][i] = tiles.Mirrored(line, i); });
    a[s][kOrigin] = Constant<Team>(line);
    tiles.Value(line) = is_general && line < n ? Equilibrate(team, a[s]) : Constant<Team>(1);
  });
  if (is_general) Eliminate(team, n, a);
  team.Sync();

  // The reciprocal of a diagonal element is in two factors, as that of a subnormal overflows.
  Real failure{};
  Real lifts[Team::kSlots];
  Real reciprocals[Team::kSlots];
  team.ForLines(0, team.size, [&](int s, int line) {
    const Real diagonal = ElementAt(team, a[s], line);
    if (line < n) NoteFailure<Team>(failure, diagonal == 0, line);
    lifts[s] = ScaleFor<Team>(Smaller(Larger(Abs(diagonal), Constant<Team>(Limits::min())),
                                      Constant<Team>(Limits::max())));
    reciprocals[s] = 1 / (diagonal * lifts[s]);
  });
  const auto divided = [&](int s, Real x) { return x * lifts[s] * reciprocals[s]; };

  // Scaling a side down loses its smallest elements, so that happens only after an overflow, and in
  // steps. A singular matrix would gain nothing.
  constexpr int kRetries = 5;
  const Real one = Constant<Team>(1);
  const auto is_regular = team.Largest(failure) == 0;
  for (int side = 0; side < job.results; ++side) {
    Real given[Team::kSlots];
    team.ForLines(0, team.size, [&](int s, int) {
      const Real origin = a[s][kOrigin];
      given[s] = job.inverts ? Select(origin == Constant<Team>(side), tiles.Value(side), Real{})
                             : Pick(&tiles.Second(0, side), tiles.kPitch, origin) *
                                   Pick(&tiles.Value(0), tiles.kPitch, origin);
    });
    Real unit = one;
    const auto scale_by = [&](Real factor) {
      team.ForLines(0, team.size, [&](int s, int) { given[s] *= factor; });
      unit *= ScaleFor<Team>(factor) * Constant<Team>(0.5);
    };
    if (!job.inverts) scale_by(Larger(one, LowestScale(team, n, given)));
    Real b[Team::kSlots];
    for (int retries = kRetries;; --retries) {
      team.ForLines(0, team.size, [&](int s, int) { b[s] = given[s]; });
      Substitute<true>(team, n, a, [&](int s, Real x) { return is_unit ? x : divided(s, x); }, b);
      // The last unknown to be found depends on all others, so it is not finite if any is not.
      Real last;
      if (is_general || is_factor) {
        Substitute<false>(team, n, a, divided, b);
        last = team.From(0, b[0]);
      } else {
        last = LastOf(team, n, b);
      }
      const auto overflows = is_regular && !(Abs(last) <= Limits::max());
      if (!team.Any(overflows) || retries == 0) break;
      // A side that was lifted goes back, and any other stays within reach.
      const Real step =
          Larger(Power<Team, -kMaxExponent<Team> / kRetries>(), LowestScale(team, n, given));
      scale_by(Select(overflows, Select(unit < 1, unit, Smaller(step, one)), one));
    }
    team.Sync();
    team.ForLines(0, n, [&](int s, int line) { tiles.Second(line, side) = b[s] * unit; });
  }
  // As in PyTorch, a given triangle is looked at for zeros only to be inverted.
  return Select(is_general || job.inverts, failure, Real{});
}

// Replaces the first tile by the lower factor of its lower triangle.
template <class Team>
TRIOPS_INLINE auto Cholesky(const Team& team, const Job& job, const TilesOf<Team>& tiles) {
  using Real = typename Team::Real;
  const int n = job.lines;
  // Unless the diagonal is huge, the matrix is lifted clear of the subnormals.
  Real largest{};
  team.ForLines(0, n, [&](int, int line) { largest = Larger(largest, tiles.First(line, line)); });
  const auto lifts = team.Largest(largest) < Power<Team, kMaxExponent<Team> / 2>();
  const Real scale = Select(lifts, Power<Team, 2 * kDigits<Team>>(), Constant<Team>(1));
  const Real unit = Select(lifts, Power<Team, -kDigits<Team>>(), Constant<Team>(1));
  Lines<Team> a;
  team.ForLines(0, team.size, [&](int s, int line) {
    team.For(0, team.size, [&](int i) { a[s][i] = tiles.First(line, i) * scale; });
  });

  Real failure{};
  team.For(0, n, [&](int k) {
    const Real pivot = team.From(k, a[Team::Slot(k)][k]);
    NoteFailure<Team>(failure, !(pivot > 0), k);
    const Real root = Sqrt(pivot);
    team.ForLines(0, team.size, [&](int s, int line) {
      a[s][k] = line > k ? a[s][k] / root : Select(line == k, root, Real{});
      tiles.First(line, k) = a[s][k] * unit;
    });
    team.For(k + 1, team.size, [&](int i) {
      const Real across = team.From(i, a[Team::Slot(i)][k]);
      team.ForLines(k + 1, team.size, [&](int s, int) { a[s][i] -= a[s][k] * across; });
    });
  });
  return failure;
}
