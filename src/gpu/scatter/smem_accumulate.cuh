#pragma once

// Merging in shared memory, where atomics are far quicker, by two sweeps over the elements. The
// first gives each target the highest mark of its elements, and the second collects them by that
// mark. Neither depends on the order:
//
//   plain writes  The mark is the position, and the element that has the highest one stays.
//   float sums    The mark is the magnitude. It scales the elements to integers, which add exactly.
//   integer sums  The mark only says that there is an element.
//
// All lanes of a warp sweep together. One that has no element takes the target `kWindow`.

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "gpu/scatter/places.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// Combines the values of a warp whose lanes all have one target, as atomics on one address take
// turns. Returns whether this lane is still to deliver its value.
template <class T, class Combine>
__device__ bool CombineIfAlike(unsigned target, T& value, const Combine& combine) {
  if (Ballot(target != Shuffle(target, 0)) != 0) return true;
  for (unsigned distance = 1; distance < WarpSize(); distance *= 2)
    value = combine(value, ShuffleXor(value, distance));
  return threadIdx.x % WarpSize() == 0;
}

template <class Word>
struct LastWins {
  using Slot = Word;

  __device__ static unsigned Mark(Word /*element*/, unsigned position) { return position + 1; }

  __device__ static void Collect(int /*fraction_bits*/, Slot* slots, unsigned target, unsigned mark,
                                 Word element, unsigned position) {
    if (target < kWindow && mark == position + 1) slots[target] = element;
  }

  __device__ static Word Total(int /*fraction_bits*/, Slot slot, unsigned /*mark*/) { return slot; }
};

// Shared memory adds only 32 bits in one step.
struct WideSum {
  template <bool kIsWide, unsigned kPitch = 1>
  __device__ static void Add(WideSum* slots, unsigned target,
                             std::conditional_t<kIsWide, unsigned long long, unsigned> term) {
    if (!CombineIfAlike(target, term, [](auto a, auto b) { return a + b; }) || target >= kWindow)
      return;
    const auto low = static_cast<unsigned>(term);
    WideSum& slot = slots[target * kPitch];
    [[maybe_unused]] const bool carries = atomicAdd(&slot.low, low) + low < low;
    if constexpr (kIsWide)
      atomicAdd(&slot.high, static_cast<unsigned>(term >> 32) + (carries ? 1 : 0));
  }

  __device__ std::uint64_t Value() const { return std::uint64_t{high} << 32 | low; }

  unsigned low;
  unsigned high;
};

// Of float32 and the half types.
struct ExactSum {
  using Slot = WideSum;
  static constexpr unsigned kInfinity = 0x7f800000;
  static constexpr int kMantissa = 23;

  // Above 0, and least for -0.0.
  __device__ static unsigned Mark(float element, unsigned /*position*/) {
    const auto bits = std::bit_cast<unsigned>(element);
    return 2 * std::min(bits & 0x7fffffff, kInfinity + 1) + 2 - (bits >> 31);
  }
  __device__ static unsigned MagnitudeOf(unsigned mark) { return (mark - 1) / 2; }
  __device__ static int ExponentOf(unsigned magnitude) {
    return std::max(static_cast<int>(magnitude >> kMantissa), 1);
  }

  __device__ static void Collect(int fraction_bits, Slot* slots, unsigned target, unsigned mark,
                                 float element, unsigned /*position*/) {
    const auto bits = std::bit_cast<unsigned>(element);
    const unsigned magnitude = bits & 0x7fffffff;
    using Sum = unsigned long long;
    const Sum digits = magnitude - ((ExponentOf(magnitude) - 1) << kMantissa);
    const unsigned below = ExponentOf(MagnitudeOf(mark)) - ExponentOf(magnitude);
    Sum scaled = digits << fraction_bits >> std::min(below, 63U);
    if (bits != magnitude) scaled = -scaled;
    // Beside an infinity, the two halves count those of each sign.
    if (MagnitudeOf(mark) >= kInfinity)
      scaled = magnitude != kInfinity ? 0 : bits == kInfinity ? 1 : Sum{1} << 32;
    WideSum::Add<true>(slots, target, scaled);
  }

  __device__ static float Total(int fraction_bits, Slot slot, unsigned mark) {
    const unsigned magnitude = MagnitudeOf(mark);
    if (magnitude == 0) return mark == 1 ? -0.0F : 0.0F;
    if (magnitude >= kInfinity) {
      const bool is_nan = magnitude > kInfinity || (slot.low != 0 && slot.high != 0);
      return std::bit_cast<float>(is_nan          ? 0x7fc00000
                                  : slot.low != 0 ? +kInfinity
                                                  : kInfinity | 1U << 31);
    }
    return ldexpf(static_cast<float>(static_cast<std::int64_t>(slot.Value())),
                  ExponentOf(magnitude) - 127 - kMantissa - fraction_bits);
  }
};

// A float64 is cut into two such integers, of `kBits` bits each.
struct DoubleSum {
  struct Slot {
    WideSum halves[2];
  };
  static constexpr int kBits = 62 - std::bit_width(kDoubleBundle - 1);
  static constexpr double kUnit = std::uint64_t{1} << kBits;
  static constexpr unsigned kInfinity = 0x7ff + 2;

  // 1 for -0.0, and else 2 more than the exponent, or 3 for NaN.
  __device__ static unsigned Mark(double element, unsigned /*position*/) {
    const auto bits = std::bit_cast<std::uint64_t>(element);
    if (bits == std::uint64_t{1} << 63) return 1;
    return static_cast<unsigned>(bits << 1 >> 53) + (element != element ? 3 : 2);
  }
  __device__ static int ScaleOf(unsigned mark) { return kBits + 1024 - static_cast<int>(mark); }

  __device__ static void Collect(int /*fraction_bits*/, Slot* slots, unsigned target, unsigned mark,
                                 double element, unsigned position) {
    const double scaled = target < kWindow && mark < kInfinity ? ldexp(element, ScaleOf(mark)) : 0;
    const double whole = rint(scaled);
    auto high = static_cast<long long>(whole);
    auto low = static_cast<long long>((scaled - whole) * kUnit);
    // Beside an infinity, the two count those of each sign.
    if (Mark(element, position) == kInfinity) (element > 0 ? high : low) = 1;
    WideSum::Add<true, 2>(slots->halves, target, static_cast<unsigned long long>(high));
    WideSum::Add<true, 2>(slots->halves + 1, target, static_cast<unsigned long long>(low));
  }

  __device__ static double Total(int /*fraction_bits*/, Slot slot, unsigned mark) {
    const auto high = static_cast<std::int64_t>(slot.halves[0].Value());
    const auto low = static_cast<std::int64_t>(slot.halves[1].Value());
    using Limits = std::numeric_limits<double>;
    if (mark == 1) return -0.0;
    if (mark > kInfinity || (mark == kInfinity && high != 0 && low != 0))
      return Limits::quiet_NaN();
    if (mark == kInfinity) return high != 0 ? Limits::infinity() : -Limits::infinity();
    const auto rounded = static_cast<double>(high);
    const auto lost = static_cast<double>(high - static_cast<std::int64_t>(rounded));
    return ldexp(rounded + (lost + static_cast<double>(low) / kUnit), -ScaleOf(mark));
  }
};

template <class Word>
struct IntegerSum {
  using Slot = WideSum;

  __device__ static unsigned Mark(Word /*element*/, unsigned /*position*/) { return 1; }

  __device__ static void Collect(int /*fraction_bits*/, Slot* slots, unsigned target,
                                 unsigned /*mark*/, Word element, unsigned /*position*/) {
    WideSum::Add<sizeof(Word) == 8>(slots, target, element);
  }

  __device__ static Word Total(int /*fraction_bits*/, Slot slot, unsigned /*mark*/) {
    return static_cast<Word>(slot.Value());
  }
};

// A float sum has 63 bits: 24 for an element, room for all of a line, and these.
inline int FractionBits(const ScatterLayout& layout) {
  return 63 - 24 - static_cast<int>(std::bit_width(static_cast<std::uint64_t>(layout.along.size)));
}

// Calls `visitor(T, Rule)` for a layout that `MergesBySweeps`.
template <bool kTakesDoubles, class Visitor>
void VisitRule(const ScatterLayout& layout, const Visitor& visitor) {
  math::VisitMerged(layout.dtype, layout.merge, [&]<class T>(T zero) {
    if constexpr (std::is_integral_v<T>) {
      layout.merge == Merge::kAdd ? visitor(zero, IntegerSum<T>{}) : visitor(zero, LastWins<T>{});
    } else if constexpr (std::is_same_v<T, double>) {
      if constexpr (kTakesDoubles) visitor(zero, DoubleSum{});
    } else {
      visitor(zero, ExactSum{});
    }
  });
}

// A block's targets, in its dynamic shared memory.
template <class T, class Rule>
class Sweeps {
 public:
  static constexpr std::size_t BytesFor(std::size_t targets) {
    return (targets + 1) * (sizeof(unsigned) + sizeof(typename Rule::Slot));
  }

  // A barrier must follow this, and each sweep.
  __device__ Sweeps(unsigned targets, int fraction_bits, const GpuMerger<T>& merger)
      : marks_(static_cast<unsigned*>(DynamicSharedMemory())),
        slots_(reinterpret_cast<typename Rule::Slot*>(marks_ + targets + targets % 2)),
        fraction_bits_(fraction_bits),
        merger_(merger) {
#pragma unroll 1
    for (unsigned target = threadIdx.x; target < targets; target += blockDim.x) {
      marks_[target] = 0;
      slots_[target] = {};
    }
  }

  __device__ void Mark(unsigned target, T element, unsigned position) const {
    unsigned mark = Rule::Mark(merger_.Read(element), position);
    if (CombineIfAlike(target, mark, [](unsigned a, unsigned b) { return a < b ? +b : +a; }) &&
        target < kWindow)
      atomicMax(marks_ + target, mark);
  }

  __device__ void Collect(unsigned target, T element, unsigned position) const {
    Rule::Collect(fraction_bits_, slots_, target, marks_[target % kWindow], merger_.Read(element),
                  position);
  }

  // Writes up to `kEach` of the first `count` targets for each thread. `find(target, offset)`
  // tells whether one exists, and its bytes from the start of `out`.
  template <int kEach, class Find>
  __device__ __forceinline__ void Write(unsigned count, const Memory& memory,
                                        const Find& find) const {
    // Not flags, of which AMD's GPUs would keep too many in scalar registers.
    constexpr std::int64_t kUnwritten = INT64_MIN;
    std::int64_t offsets[kEach];
    T self[kEach] = {};
#pragma unroll
    for (int u = 0; u < kEach; ++u) {
      const unsigned target = u * blockDim.x + threadIdx.x;
      offsets[u] = kUnwritten;
      if (target >= count) continue;
      const bool is_hit = marks_[target] != 0;
      std::int64_t offset = 0;
      if (!find(target, offset) || !(is_hit || memory.copies())) continue;
      offsets[u] = offset;
      if (!is_hit || merger_.reads_self())
        self[u] = *reinterpret_cast<const T*>(memory.input + offset);
    }
#pragma unroll
    for (int u = 0; u < kEach; ++u) {
      const unsigned target = u * blockDim.x + threadIdx.x;
      if (offsets[u] == kUnwritten) continue;
      if (const unsigned mark = marks_[target]; mark != 0)
        self[u] = Finish(self[u], Rule::Total(fraction_bits_, slots_[target], mark));
      *reinterpret_cast<T*>(memory.out + offsets[u]) = self[u];
    }
  }

 private:
  template <class Total>
  __device__ T Finish(T self, Total total) const {
    if constexpr (std::is_same_v<Rule, LastWins<T>>) {
      return total;
    } else {
      return merger_.AsSum().Finish(self, total, 1);
    }
  }

  unsigned* marks_;
  typename Rule::Slot* slots_;
  int fraction_bits_;
  const GpuMerger<T>& merger_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
