// LU with partial pivoting, triangular solves, and Cholesky's method. Lines are rows.

// Keeps the first step, counted from 1, at which a matrix failed.
template <class Group, class Mask>
TRIOPS_INLINE void NoteFailure(typename Group::Real& failure, Mask fails, int step) {
  failure = Select(fails && failure == 0, Constant<Group>(step + 1), failure);
}

// Leaves L below the diagonal and U on and above it. It divides where a reciprocal would be faster,
// so that equal rows cancel exactly and are found.
template <class Group>
TRIOPS_INLINE void FactorLu(const Group& group, int n, Lines<Group>& a) {
  group.For(0, n, [&](int k) {
    group.SwapInPivot(a, k, n);
    const auto pivot = group.Broadcast(k, a[Group::Slot(k)][k]);
    const auto divisor = Select(pivot == 0, Constant<Group>(1), pivot);
    group.ForLines(k + 1, n, [&](int s, int) { a[s][k] /= divisor; });
    group.For(k + 1, group.size, [&](int i) {
      const auto above = group.Broadcast(k, a[Group::Slot(k)][i]);
      group.ForLines(k + 1, n, [&](int s, int) { a[s][i] -= a[s][k] * above; });
    });
  });
}

// Solves with one triangle of `a`. `divided(slot, x)` is `x` over that line's diagonal element.
template <bool kIsLower, class Group, class Column, class Divided>
TRIOPS_INLINE void Substitute(const Group& group, int n, const Lines<Group>& a,
                              const Divided& divided, Column& b) {
  group.For(0, group.size, [&](int step) {
    const int k = kIsLower ? step : group.size - 1 - step;
    if (k >= n) return;
    const auto x = group.Broadcast(k, divided(Group::Slot(k), b[Group::Slot(k)]));
    group.ForLines(kIsLower ? k + 1 : 0, kIsLower ? group.size : k,
                   [&](int s, int) { b[s] -= a[s][k] * x; });
  });
  group.ForLines(0, group.size, [&](int s, int) { b[s] = divided(s, b[s]); });
}

// A value whose exponent is within this distance of 0 can grow or shrink by a condition number of 1
// / epsilon and stay normal.
template <class Group>
inline constexpr int kSafeExponent = kMaxExponent<Group> - kDigits<Group> - 1;

// Scales a row whose magnitude is far from 1 towards 1, so that neither a multiplier underflows nor
// its product with a large unknown overflows. A huge row is scaled down only so far that its
// smallest element survives. Returns the factor.
template <class Group>
TRIOPS_INLINE auto Equilibrate(const Group& group, Line<Group>& row) {
  using Real = typename Group::Real;
  const Real magnitude = Magnitude(group, row);
  const auto strays =
      magnitude < Pow2<Group, -kDigits<Group>>() || magnitude > Pow2<Group, kDigits<Group>>();
  if (!AnyLane(strays)) return Constant<Group>(1);
  Real least = magnitude;
  group.For(0, group.size,
            [&](int i) { least = Select(row[i] != 0, Smaller(least, Abs(row[i])), least); });
  const Real lossless = Pow2<Group, -kSafeExponent<Group>>() *
                        ScaleFor<Group>(Larger(least, Pow2<Group, -kMaxExponent<Group>>()));
  const Real lowest = Smaller(lossless, ScaleInto<Group, -8, kMaxExponent<Group> - 3>(magnitude));
  const Real scale =
      Select(strays, Larger(ScaleInto<Group, -8, 0>(magnitude), lowest), Constant<Group>(1));
  group.For(0, group.size, [&](int i) { row[i] *= scale; });
  return scale;
}

// The power of two that scales the largest of `n` elements of `b` to about 2^-`kSafeExponent`.
template <class Group, class Column>
TRIOPS_INLINE auto LowestScale(const Group& group, int n, const Column& b) {
  using Limits = std::numeric_limits<typename Group::Element>;
  auto magnitude = Constant<Group>(Limits::min());
  group.ForLines(0, n, [&](int s, int) { magnitude = Larger(magnitude, Abs(b[s])); });
  return Pow2<Group, -kSafeExponent<Group>>() * ScaleFor<Group>(group.Max(magnitude));
}

template <class Group, class Column>
TRIOPS_INLINE auto LastOf(const Group& group, int n, const Column& b) {
  auto last = b[0];
  group.ForLines(0, n, [&](int s, int) { last = b[s]; });
  return group.Broadcast(n - 1, last);
}

// Replaces the columns of the second tile by their solutions.
template <class Group>
TRIOPS_INLINE auto Solve(const Group& group, const Job& job, const TilesOf<Group>& tiles) {
  using Real = typename Group::Real;
  using Limits = std::numeric_limits<typename Group::Element>;
  constexpr int kOrigin = Group::kOrder;
  const int n = job.lines;
  const bool is_general = job.system == System::kGeneral;
  const bool is_factor = job.system == System::kCholeskyFactor;
  const bool is_unit = is_general || job.system == System::kUnitTriangle;

  // Load, equilibrate and factor. The tile's values keep the scale of each row, and a row's spare
  // element keeps its index before pivoting.
  Lines<Group> a;
  group.ForLines(0, group.size, [&](int s, int line) {
    group.For(0, group.size, [&](int i) { a[s][i] = tiles.First(line, i); });
    if (is_factor) group.For(0, group.size, [&](int i) { a[s][i] = tiles.Mirrored(line, i); });
    a[s][kOrigin] = Constant<Group>(line);
    tiles.Value(line) = is_general && line < n ? Equilibrate(group, a[s]) : Constant<Group>(1);
  });
  if (is_general) FactorLu(group, n, a);
  group.Sync();

  // The reciprocal of a diagonal element is kept as two factors, as that of a subnormal overflows.
  Real failure{};
  Real lifts[Group::kSlots];
  Real reciprocals[Group::kSlots];
  group.ForLines(0, group.size, [&](int s, int line) {
    const Real diagonal = ElementAt(group, a[s], line);
    if (line < n) NoteFailure<Group>(failure, diagonal == 0, line);
    lifts[s] = ScaleFor<Group>(Smaller(Larger(Abs(diagonal), Constant<Group>(Limits::min())),
                                       Constant<Group>(Limits::max())));
    reciprocals[s] = 1 / (diagonal * lifts[s]);
  });
  const auto divided = [&](int s, Real x) { return x * lifts[s] * reciprocals[s]; };

  // Substitute. Scaling a right-hand side down loses its smallest elements, so that happens only
  // after an overflow, and in up to five steps. A singular matrix is not retried.
  constexpr int kRetries = 5;
  const Real one = Constant<Group>(1);
  const auto is_regular = group.Max(failure) == 0;
  for (int rhs_index = 0; rhs_index < job.results; ++rhs_index) {
    Real given[Group::kSlots];
    if (job.inverts) {
      const Real scale = tiles.Value(rhs_index);
      group.ForLines(0, group.size, [&](int s, int) {
        given[s] = Select(a[s][kOrigin] == Constant<Group>(rhs_index), scale, Real{});
      });
    } else {
      group.ForLines(0, group.size, [&](int s, int) {
        given[s] = Pick(&tiles.Second(0, rhs_index), tiles.kPitch, a[s][kOrigin]) *
                   Pick(&tiles.Value(0), tiles.kPitch, a[s][kOrigin]);
      });
    }
    Real unit = one;
    const auto scale_by = [&](Real factor) {
      group.ForLines(0, group.size, [&](int s, int) { given[s] *= factor; });
      unit *= ScaleFor<Group>(factor) * Constant<Group>(0.5);
    };
    if (!job.inverts) scale_by(Larger(one, LowestScale(group, n, given)));
    Real b[Group::kSlots];
    for (int retries = kRetries;; --retries) {
      group.ForLines(0, group.size, [&](int s, int) { b[s] = given[s]; });
      if (is_unit) {
        Substitute<true>(group, n, a, [](int /*slot*/, Real x) { return x; }, b);
      } else {
        Substitute<true>(group, n, a, divided, b);
      }
      // The last unknown to be found depends on all others, so it is not finite if any is not.
      Real last;
      if (is_general || is_factor) {
        Substitute<false>(group, n, a, divided, b);
        last = group.Broadcast(0, b[0]);
      } else {
        last = LastOf(group, n, b);
      }
      const auto overflows = is_regular && !(Abs(last) <= Limits::max());
      if (!group.Any(overflows) || retries == 0) break;
      // A right-hand side that was scaled up is restored. Any other goes down, within the safe
      // range.
      const Real step =
          Larger(Pow2<Group, -kMaxExponent<Group> / kRetries>(), LowestScale(group, n, given));
      scale_by(Select(overflows, Select(unit < 1, unit, Smaller(step, one)), one));
    }
    group.Sync();
    group.ForLines(0, n, [&](int s, int line) { tiles.Second(line, rhs_index) = b[s] * unit; });
  }
  // As in PyTorch, a zero on the diagonal of a given triangle is an error only when inverting.
  return Select(is_general || job.inverts, failure, Real{});
}

// Replaces the first tile by the lower factor of its lower triangle.
template <class Group>
TRIOPS_INLINE auto Cholesky(const Group& group, const Job& job, const TilesOf<Group>& tiles) {
  using Real = typename Group::Real;
  const int n = job.lines;
  // Unless the diagonal is huge, the matrix is scaled up, clear of the subnormals.
  Real largest{};
  group.ForLines(0, n, [&](int, int line) { largest = Larger(largest, tiles.First(line, line)); });
  const auto lifts = group.Max(largest) < Pow2<Group, kMaxExponent<Group> / 2>();
  const Real scale = Select(lifts, Pow2<Group, 2 * kDigits<Group>>(), Constant<Group>(1));
  const Real unit = Select(lifts, Pow2<Group, -kDigits<Group>>(), Constant<Group>(1));
  Lines<Group> a;
  group.ForLines(0, group.size, [&](int s, int line) {
    group.For(0, group.size, [&](int i) { a[s][i] = tiles.First(line, i) * scale; });
  });

  Real failure{};
  group.For(0, n, [&](int k) {
    const Real pivot = group.Broadcast(k, a[Group::Slot(k)][k]);
    NoteFailure<Group>(failure, !(pivot > 0), k);
    const Real root = Sqrt(pivot);
    group.ForLines(0, group.size, [&](int s, int line) {
      a[s][k] = line > k ? a[s][k] / root : Select(line == k, root, Real{});
      tiles.First(line, k) = a[s][k] * unit;
    });
    group.For(k + 1, group.size, [&](int i) {
      const Real across = group.Broadcast(i, a[Group::Slot(i)][k]);
      group.ForLines(k + 1, group.size, [&](int s, int) { a[s][i] -= a[s][k] * across; });
    });
  });
  return failure;
}
