// QR by Householder's reflections, with LAPACK's signs and its packed form. Lines are columns, so a
// reflection needs no sum across a team.

// Applies the reflector in line `k` to the lines after it, up to `count`.
template <class Team>
TRIOPS_INLINE void Reflect(const Team& team, Lines<Team>& a, int k, int count) {
  const auto tau = team.From(k, a[Team::Slot(k)][Team::kOrder]);
  Line<Team> v;
  team.For(k + 1, team.size, [&](int i) { v[i] = team.From(k, a[Team::Slot(k)][i]); });
  team.ForLines(k + 1, count, [&](int s, int) {
    const auto weight = tau * (a[s][k] + Dot(team, v, a[s], k + 1));
    a[s][k] -= weight;
    team.For(k + 1, team.size, [&](int i) { a[s][i] -= weight * v[i]; });
  });
}

// Leaves R on and above the diagonal, the reflectors below it, and their taus in the spare
// elements. Without `kRescales`, what is left of each column must be near 1, or be 0.
template <bool kRescales, class Team>
TRIOPS_INLINE void Triangulate(const Team& team, Lines<Team>& a, int steps, int count) {
  using Real = typename Team::Real;
  using Limits = std::numeric_limits<typename Team::Element>;
  team.For(0, steps, [&](int k) {
    team.ForLines(k, k + 1, [&](int s, int) {
      Real unit = Constant<Team>(1);
      if constexpr (kRescales) {  // So that no square overflows or underflows.
        const Real magnitude = Magnitude(team, a[s], k);
        team.For(k, team.size, [&](int i) { a[s][i] *= ScaleFor<Team>(magnitude); });
        unit = magnitude * Constant<Team>(0.5);
      }
      const Real head = a[s][k];
      const Real tail = Dot(team, a[s], a[s], k + 1);
      // Such a sum has lost bits, and what it stands for is far below rounding.
      const auto is_done = tail < Limits::min() / Limits::epsilon();
      const Real norm = SqrtInRange(head * head + tail);
      const Real diagonal = Select(head < 0, norm, -norm);
      const Real scale = Select(is_done, Real{}, DivideInRange(Constant<Team>(1), head - diagonal));
      team.For(k + 1, team.size, [&](int i) { a[s][i] *= scale; });
      a[s][k] = Select(is_done, head, diagonal) * unit;
      a[s][Team::kOrder] = Select(is_done, Real{}, DivideInRange(diagonal - head, diagonal));
    });
    Reflect(team, a, k, count);
  });
}

// Replaces what `Triangulate` left by the first `count` columns of Q.
template <class Team>
TRIOPS_INLINE void FormQ(const Team& team, Lines<Team>& a, int steps, int count) {
  team.ForLines(0, team.size, [&](int s, int line) {
    const int first_kept = line < steps ? line : team.size;
    team.For(0, team.size, [&](int i) {
      a[s][i] = Select(i > first_kept, a[s][i], Constant<Team>(i == line ? 1 : 0));
    });
  });
  team.For(0, team.size, [&](int step) {
    const int k = team.size - 1 - step;
    if (k >= steps) return;
    Reflect(team, a, k, count);
    team.ForLines(k, k + 1, [&](int s, int) {
      const auto tau = a[s][Team::kOrder];
      a[s][k] = 1 - tau;
      team.For(k + 1, team.size, [&](int i) { a[s][i] *= -tau; });
    });
  });
}

// Writes Q to the first tile, R or the packed form to the second, and the taus to the values.
template <class Team>
TRIOPS_INLINE auto Qr(const Team& team, const Job& job, const TilesOf<Team>& tiles) {
  using Real = typename Team::Real;
  const int steps = job.lines < job.length ? job.lines : job.length;
  Lines<Team> a;
  Real units[Team::kSlots];
  team.ForLines(0, team.size, [&](int s, int line) {
    team.For(0, team.size, [&](int i) { a[s][i] = tiles.First(line, i); });
    a[s][Team::kOrder] = Real{};
    // A reflection's sums may be some hundred times the largest element.
    const Real scale = ScaleInto<Team, 0, kMaxExponent<Team> - 8>(Magnitude(team, a[s]));
    units[s] = 1 / scale;
    team.For(0, team.size, [&](int i) { a[s][i] *= scale; });
  });

  Triangulate<true>(team, a, steps, job.lines);
  team.ForLines(0, job.lines, [&](int s, int line) {
    team.For(0, team.size, [&](int i) {
      const Real below = Select(job.form == QrForm::kPacked, a[s][i], Real{});
      tiles.Second(line, i) = Select(i <= line, a[s][i] * units[s], below);
    });
    tiles.Value(line) = a[s][Team::kOrder];
  });

  if (job.form == QrForm::kQAndR) {
    FormQ(team, a, steps, job.results);
    team.ForLines(0, job.results, [&](int s, int line) {
      team.For(0, team.size, [&](int i) { tiles.First(line, i) = a[s][i]; });
    });
  }
  return Real{};
}
