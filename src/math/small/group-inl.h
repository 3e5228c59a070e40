// The arithmetic that all algorithms share, and the thread group of one thread. See README.md.

template <class Group>
using TilesOf = Tiles<typename Group::Real, Group::kOrder>;

// A row or a column. It has a spare element at `kOrder`, which moves with it.
template <class Group>
using Line = typename Group::Real[Group::kOrder + 1];
template <class Group>
using Lines = Line<Group>[Group::kSlots];

template <class Group>
inline constexpr int kMaxExponent = math::kMaxExponent<typename Group::Element>;
template <class Group>
inline constexpr int kDigits = std::numeric_limits<typename Group::Element>::digits;

// It takes values, as a choice between two references would force registers into memory.
template <class Mask, class Real>
TRIOPS_INLINE Real Select(Mask mask, Real yes, Real no) {
  return mask ? yes : no;
}

template <class Real>
TRIOPS_INLINE Real Larger(Real x, Real y) {
  return Select(y > x, y, x);
}

template <class Real>
TRIOPS_INLINE Real Smaller(Real x, Real y) {
  return Select(y < x, y, x);
}

// The operand of these must be far from both ends of the normal range. A device may then overload
// them with faster versions.
template <class Real>
TRIOPS_INLINE Real SqrtInRange(Real x) {
  return Sqrt(x);
}
template <class Real>
TRIOPS_INLINE Real RsqrtInRange(Real x) {
  return 1 / Sqrt(x);
}
template <class Real>
TRIOPS_INLINE Real DivideInRange(Real x, Real y) {
  return x / y;
}

// `x` as a `Real`. Subtracting 0 broadcasts it to all lanes of a vector.
template <class Group, class Number>
TRIOPS_INLINE auto Constant(Number x) {
  return static_cast<typename Group::Element>(x) - typename Group::Real{};
}

template <class Group>
TRIOPS_INLINE auto Dot(const Group& group, const Line<Group>& x, const Line<Group>& y,
                       int first = 0) {
  typename Group::Real sum{};
  group.For(first, group.size, [&](int i) { sum += x[i] * y[i]; });
  return sum;
}

// `x[index]` by selects: a run-time index would force the line out of its registers.
template <class Group>
TRIOPS_INLINE auto ElementAt(const Group& group, const Line<Group>& x, int index) {
  auto found = x[0];
  group.For(1, group.size, [&](int i) { found = Select(i == index, x[i], found); });
  return found;
}

// The normal power of two at or below the largest magnitude in a line, from `first` on. It ignores
// NaN. The bits of infinity serve as the mask of the exponent field.
template <class Group>
TRIOPS_INLINE auto Magnitude(const Group& group, const Line<Group>& x, int first = 0) {
  using Limits = std::numeric_limits<typename Group::Element>;
  auto largest = Constant<Group>(Limits::min());
  group.For(first, group.size, [&](int i) { largest = Larger(largest, Abs(x[i])); });
  return Masked(largest, Limits::infinity());
}

// 2 to the power of `kExponent`.
template <class Group, int kExponent>
TRIOPS_INLINE auto Pow2() {
  constexpr auto kPower = math::PowerOfTwo<typename Group::Element>(kExponent);
  return Constant<Group>(kPower);
}

// The power of two that scales a normal `x` into [2, 4): it inverts the exponent's bits.
template <class Group>
TRIOPS_INLINE auto ScaleFor(typename Group::Real x) {
  return Masked(Complement(x), std::numeric_limits<typename Group::Element>::infinity());
}

// The power of two that takes a `Magnitude` to the nearest from 2^`kLow` to 2^`kHigh`.
template <class Group, int kLow, int kHigh>
TRIOPS_INLINE auto ScaleInto(typename Group::Real magnitude) {
  const auto finite = Smaller(magnitude, Pow2<Group, kMaxExponent<Group> + 1>());
  return Larger(Smaller(finite, Pow2<Group, kHigh>()), Pow2<Group, kLow>()) * Constant<Group>(0.5) *
         ScaleFor<Group>(finite);
}

// A thread group that holds all lines in one thread. Its members define the interface of a group.
template <class ElementType, class RealType, int kMaxLines>
struct SingleThreadGroup {
  using Element = ElementType;
  using Real = RealType;
  static constexpr int kOrder = kMaxLines;
  static constexpr int kLanes = 1;
  static constexpr int kSlots = kOrder;

  static constexpr int Slot(int line) { return line; }

  template <class Body>
  TRIOPS_INLINE void For(int first, int last, const Body& body) const {
    Loop<kOrder>(first, last, body);
  }

  // Calls `body(slot, line)` for those of the lines that this thread holds.
  template <class Body>
  TRIOPS_INLINE void ForLines(int first, int last, const Body& body) const {
    For(first, last, [&](int line) { body(line, line); });
  }

  // Calls `body(slot, other_slot, of_other, is_first)` for each pair among `count` lines.
  // `of_other(x)` gives `x` as the other line's thread has it. `is_first` is 1 if this line comes
  // before that one, -1 if after, and 0 if either is beyond `count`.
  template <class Body>
  TRIOPS_INLINE void ForPairs(int count, const Body& body) const {
    const auto same = [](Real x) { return x; };
    For(0, size, [&](int p) { For(p + 1, count, [&](int q) { body(p, q, same, 1); }); });
  }

  // `x` as the thread that holds `line` has it, and the maximum of `x` over the group.
  TRIOPS_INLINE Real Broadcast(int /*line*/, Real x) const { return x; }
  TRIOPS_INLINE Real Max(Real x) const { return x; }

  // Whether `mask` holds for any of the matrices that run in step with this one.
  template <class Mask>
  TRIOPS_INLINE bool Any(Mask mask) const {
    return AnyLane(mask);
  }

  // Orders the group's accesses to its tiles.
  TRIOPS_INLINE void Sync() const {}

  // Partial pivoting: swaps the line with the largest |element k|, from `k` to `count`, into line
  // `k`.
  TRIOPS_INLINE void SwapInPivot(Real (&a)[kSlots][kOrder + 1], int k, int count) const {
    For(k + 1, count, [&](int line) {
      const auto is_larger = Abs(a[line][k]) > Abs(a[k][k]);
      if (!Any(is_larger)) return;
      const auto swap = [&](int i) {
        const Real upper = a[k][i];
        a[k][i] = Select(is_larger, a[line][i], upper);
        a[line][i] = Select(is_larger, upper, a[line][i]);
      };
      For(0, size, swap);
      swap(kOrder);
    });
  }

  int size = kOrder;  // The tiles hold zeros up to here.
};
