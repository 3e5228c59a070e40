// Householder QR, with LAPACK's signs and its packed form. Lines are columns, so applying a
// reflector needs no sum across a thread group.

// Applies the reflector in line `k` to the lines after it, up to `count`.
template <class Group>
TRIOPS_INLINE void Reflect(const Group& group, Lines<Group>& a, int k, int count) {
  const auto tau = group.Broadcast(k, a[Group::Slot(k)][Group::kOrder]);
  Line<Group> v;
  group.For(k + 1, group.size, [&](int i) { v[i] = group.Broadcast(k, a[Group::Slot(k)][i]); });
  group.ForLines(k + 1, count, [&](int s, int) {
    const auto weight = tau * (a[s][k] + Dot(group, v, a[s], k + 1));
    a[s][k] -= weight;
    group.For(k + 1, group.size, [&](int i) { a[s][i] -= weight * v[i]; });
  });
}

// Leaves R on and above the diagonal, the reflectors below it, and their taus in the spare
// elements. Without `kRescales`, what is left of each column must be near 1, or be 0.
template <bool kRescales, class Group>
TRIOPS_INLINE void FactorQr(const Group& group, Lines<Group>& a, int steps, int count) {
  using Real = typename Group::Real;
  using Limits = std::numeric_limits<typename Group::Element>;
  group.For(0, steps, [&](int k) {
    group.ForLines(k, k + 1, [&](int s, int) {
      Real unit = Constant<Group>(1);
      if constexpr (kRescales) {  // So that no square overflows or underflows.
        const Real magnitude = Magnitude(group, a[s], k);
        group.For(k, group.size, [&](int i) { a[s][i] *= ScaleFor<Group>(magnitude); });
        unit = magnitude * Constant<Group>(0.5);
      }
      const Real head = a[s][k];
      const Real tail = Dot(group, a[s], a[s], k + 1);
      // So small a sum has lost bits to underflow, and is far below the rounding of the column.
      const auto is_done = tail < Limits::min() / Limits::epsilon();
      const Real norm = SqrtInRange(head * head + tail);
      const Real diagonal = Select(head < 0, norm, -norm);
      const Real scale =
          Select(is_done, Real{}, DivideInRange(Constant<Group>(1), head - diagonal));
      group.For(k + 1, group.size, [&](int i) { a[s][i] *= scale; });
      a[s][k] = Select(is_done, head, diagonal) * unit;
      a[s][Group::kOrder] = Select(is_done, Real{}, DivideInRange(diagonal - head, diagonal));
    });
    Reflect(group, a, k, count);
  });
}

// Replaces what `FactorQr` left by the first `count` columns of Q.
template <class Group>
TRIOPS_INLINE void FormQ(const Group& group, Lines<Group>& a, int steps, int count) {
  group.ForLines(0, group.size, [&](int s, int line) {
    const int first_kept = line < steps ? line : group.size;
    group.For(0, group.size, [&](int i) {
      a[s][i] = Select(i > first_kept, a[s][i], Constant<Group>(i == line ? 1 : 0));
    });
  });
  group.For(0, group.size, [&](int step) {
    const int k = group.size - 1 - step;
    if (k >= steps) return;
    Reflect(group, a, k, count);
    group.ForLines(k, k + 1, [&](int s, int) {
      const auto tau = a[s][Group::kOrder];
      a[s][k] = 1 - tau;
      group.For(k + 1, group.size, [&](int i) { a[s][i] *= -tau; });
    });
  });
}

// Writes Q to the first tile, R or the packed form to the second, and the taus to the values.
template <class Group>
TRIOPS_INLINE auto Qr(const Group& group, const Job& job, const TilesOf<Group>& tiles) {
  using Real = typename Group::Real;
  const int steps = job.lines < job.length ? job.lines : job.length;
  Lines<Group> a;
  Real units[Group::kSlots];
  group.ForLines(0, group.size, [&](int s, int line) {
    group.For(0, group.size, [&](int i) { a[s][i] = tiles.First(line, i); });
    a[s][Group::kOrder] = Real{};
    // A reflection's sums may be some hundred times the largest element.
    const Real scale = ScaleInto<Group, 0, kMaxExponent<Group> - 8>(Magnitude(group, a[s]));
    units[s] = 1 / scale;
    group.For(0, group.size, [&](int i) { a[s][i] *= scale; });
  });

  FactorQr<true>(group, a, steps, job.lines);
  group.ForLines(0, job.lines, [&](int s, int line) {
    group.For(0, group.size, [&](int i) {
      const Real below = Select(job.form == QrForm::kPacked, a[s][i], Real{});
      tiles.Second(line, i) = Select(i <= line, a[s][i] * units[s], below);
    });
    tiles.Value(line) = a[s][Group::kOrder];
  });

  if (job.form == QrForm::kQAndR) {
    FormQ(group, a, steps, job.results);
    group.ForLines(0, job.results, [&](int s, int line) {
      group.For(0, group.size, [&](int i) { tiles.First(line, i) = a[s][i]; });
    });
  }
  return Real{};
}
