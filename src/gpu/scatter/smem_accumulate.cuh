#pragma once

// Deterministic stores and sums with shared-memory atomics, for smem_multirow.cu and smem_tiled.cu.
//
// A block makes two passes over its elements, and neither depends on their order. The first takes
// the `atomicMax` of a key for each destination, where 0 means that no element arrived. The second
// accumulates each element into the destination's slot, given that maximum. A policy defines both:
//
//   store        The key is the position. The element that has the highest one writes the slot.
//   float sum    The key orders magnitudes, and so gives the maximum exponent. Elements are scaled
//                by it to fixed point, and added as integers, which is associative.
//   integer sum  The key is 1.
//
// All lanes of a physical warp must make each call together. An idle one has `dest == kSmemDests`.

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "gpu/scatter/kernel_args.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter {

// Warp aggregation: if all lanes have one destination, their atomics would serialize, so lane 0
// gets the reduction of their values. Returns whether this lane is to issue its atomic.
template <class T, class Combine>
__device__ bool AggregateIfUniform(unsigned dest, T& value, const Combine& combine) {
  if (Ballot(dest != Shuffle(dest, 0)) != 0) return true;
  for (unsigned distance = 1; distance < WarpSize(); distance *= 2)
    value = combine(value, ShuffleXor(value, distance));
  return threadIdx.x % WarpSize() == 0;
}

template <class Word>
struct LastWins {
  using Slot = Word;

  __device__ static unsigned Key(Word /*element*/, unsigned position) { return position + 1; }

  __device__ static void Accumulate(int /*fraction_bits*/, Slot* slots, unsigned dest, unsigned key,
                                    Word element, unsigned position) {
    if (dest < kSmemDests && key == position + 1) slots[dest] = element;
  }

  __device__ static Word Total(int /*fraction_bits*/, Slot slot, unsigned /*key*/) { return slot; }
};

// A 64-bit sum in two words with a carry, as shared memory has a native atomic add only for 32
// bits. Without `kIsWide`, `Add` updates only the low word. Destinations are `kPitch` slots apart.
struct SplitSum64 {
  template <bool kIsWide, unsigned kPitch = 1>
  __device__ static void Add(SplitSum64* slots, unsigned dest,
                             std::conditional_t<kIsWide, unsigned long long, unsigned> term) {
    if (!AggregateIfUniform(dest, term, [](auto a, auto b) { return a + b; }) || dest >= kSmemDests)
      return;
    const auto low = static_cast<unsigned>(term);
    SplitSum64& slot = slots[dest * kPitch];
    [[maybe_unused]] const bool carries = atomicAdd(&slot.low, low) + low < low;
    if constexpr (kIsWide)
      atomicAdd(&slot.high, static_cast<unsigned>(term >> 32) + (carries ? 1 : 0));
  }

  __device__ std::uint64_t Value() const { return std::uint64_t{high} << 32 | low; }

  unsigned low;
  unsigned high;
};

// Sums of float32 and the half types. The largest term's significand is shifted left by
// `fraction_bits`, and the bits of smaller terms that fall below that are dropped.
struct FixedPointFloatSum {
  using Slot = SplitSum64;
  static constexpr unsigned kInfinity = 0x7f800000;
  static constexpr int kMantissaBits = 23;

  // Twice the magnitude's bits, plus 1 if negative or else 2. So a maximum of 1 means that all
  // terms are -0.0. Every NaN has the magnitude `kInfinity + 1`.
  __device__ static unsigned Key(float element, unsigned /*position*/) {
    const auto bits = std::bit_cast<unsigned>(element);
    return 2 * std::min(bits & 0x7fffffff, kInfinity + 1) + 2 - (bits >> 31);
  }
  __device__ static unsigned MagnitudeOf(unsigned key) { return (key - 1) / 2; }
  __device__ static int ExponentOf(unsigned magnitude) {
    return std::max(static_cast<int>(magnitude >> kMantissaBits), 1);
  }

  // The lowest bit of a sum with that maximum key is worth 2 to this power.
  __device__ static int UnitExponent(int fraction_bits, unsigned key) {
    return ExponentOf(MagnitudeOf(key)) - 127 - kMantissaBits - fraction_bits;
  }

  // `element` in fixed point, for a destination with that maximum key.
  __device__ static unsigned long long Term(int fraction_bits, unsigned key, float element) {
    const auto bits = std::bit_cast<unsigned>(element);
    const unsigned magnitude = bits & 0x7fffffff;
    using Sum = unsigned long long;
    // Subtracting all but 1 of the exponent leaves the implicit bit, which a subnormal lacks.
    const Sum significand = magnitude - ((ExponentOf(magnitude) - 1) << kMantissaBits);
    const unsigned exponent_gap = ExponentOf(MagnitudeOf(key)) - ExponentOf(magnitude);
    Sum scaled = significand << fraction_bits >> std::min(exponent_gap, 63U);
    if (bits != magnitude) scaled = -scaled;
    // If a term is infinite, the low word counts the terms of +inf, and the high one those of -inf.
    if (MagnitudeOf(key) >= kInfinity)
      scaled = magnitude != kInfinity ? 0 : bits == kInfinity ? 1 : Sum{1} << 32;
    return scaled;
  }

  __device__ static void Accumulate(int fraction_bits, Slot* slots, unsigned dest, unsigned key,
                                    float element, unsigned /*position*/) {
    SplitSum64::Add<true>(slots, dest, Term(fraction_bits, key, element));
  }

  __device__ static float Total(int fraction_bits, Slot slot, unsigned key) {
    const unsigned magnitude = MagnitudeOf(key);
    if (magnitude == 0) return key == 1 ? -0.0F : 0.0F;
    if (magnitude >= kInfinity) {
      const bool is_nan = magnitude > kInfinity || (slot.low != 0 && slot.high != 0);
      return std::bit_cast<float>(is_nan          ? 0x7fc00000
                                  : slot.low != 0 ? +kInfinity
                                                  : kInfinity | 1U << 31);
    }
    return ldexpf(static_cast<float>(static_cast<std::int64_t>(slot.Value())),
                  UnitExponent(fraction_bits, key));
  }
};

// Sums of float64. A scaled term is split into an integer part and a fraction, which have
// `fraction_bits` bits each.
struct FixedPointDoubleSum {
  struct Slot {
    SplitSum64 halves[2];
  };
  static constexpr unsigned kInfinity = 0x7ff + 2;

  // The key is 1 for -0.0, and otherwise the biased exponent plus 2, or plus 3 for a NaN.
  __device__ static unsigned Key(double element, unsigned /*position*/) {
    const auto bits = std::bit_cast<std::uint64_t>(element);
    if (bits == std::uint64_t{1} << 63) return 1;
    return static_cast<unsigned>(bits << 1 >> 53) + (element != element ? 3 : 2);
  }
  __device__ static int ScaleOf(int fraction_bits, unsigned key) {
    return fraction_bits + 1024 - static_cast<int>(key);
  }
  __device__ static double PowerOfTwo(int exponent) {
    return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52);
  }

  __device__ static void Accumulate(int fraction_bits, Slot* slots, unsigned dest, unsigned key,
                                    double element, unsigned position) {
    const double scaled =
        dest < kSmemDests && key < kInfinity ? ldexp(element, ScaleOf(fraction_bits, key)) : 0;
    const double whole = rint(scaled);
    auto high = static_cast<long long>(whole);
    auto low = static_cast<long long>((scaled - whole) * PowerOfTwo(fraction_bits));
    // If a term is infinite, `high` counts the terms of +inf, and `low` those of -inf.
    if (Key(element, position) == kInfinity) (element > 0 ? high : low) = 1;
    SplitSum64::Add<true, 2>(slots->halves, dest, static_cast<unsigned long long>(high));
    SplitSum64::Add<true, 2>(slots->halves + 1, dest, static_cast<unsigned long long>(low));
  }

  __device__ static double Total(int fraction_bits, Slot slot, unsigned key) {
    const auto high = static_cast<std::int64_t>(slot.halves[0].Value());
    const auto low = static_cast<std::int64_t>(slot.halves[1].Value());
    using Limits = std::numeric_limits<double>;
    if (key == 1) return -0.0;
    if (key > kInfinity || (key == kInfinity && high != 0 && low != 0)) return Limits::quiet_NaN();
    if (key == kInfinity) return high != 0 ? Limits::infinity() : -Limits::infinity();
    const auto rounded = static_cast<double>(high);
    const auto lost = static_cast<double>(high - static_cast<std::int64_t>(rounded));
    return ldexp(rounded + (lost + static_cast<double>(low) * PowerOfTwo(-fraction_bits)),
                 -ScaleOf(fraction_bits, key));
  }
};

template <class Word>
struct IntegerSum {
  using Slot = SplitSum64;

  __device__ static unsigned Key(Word /*element*/, unsigned /*position*/) { return 1; }

  __device__ static void Accumulate(int /*fraction_bits*/, Slot* slots, unsigned dest,
                                    unsigned /*key*/, Word element, unsigned /*position*/) {
    SplitSum64::Add<sizeof(Word) == 8>(slots, dest, element);
  }

  __device__ static Word Total(int /*fraction_bits*/, Slot slot, unsigned /*key*/) {
    return static_cast<Word>(slot.Value());
  }
};

// Of the 63 bits of a fixed-point sum, some hold the carries of a whole segment, and 24 a float's
// significand or one the rounding of a double. These are the rest.
inline int FractionBits(const ScatterLayout& layout) {
  return 63 - (AddsDoubles(layout) ? 1 : 24) -
         static_cast<int>(std::bit_width(static_cast<std::uint64_t>(layout.positions.size)));
}

// Calls `visitor(T{}, Policy{})` for a layout that `SmemCanAccumulate`.
template <class Visitor>
void VisitPolicy(const ScatterLayout& layout, const Visitor& visitor) {
  math::VisitScatterType(layout.dtype, layout.merge, [&]<class T>(T zero) {
    if constexpr (std::is_integral_v<T>) {
      layout.merge == Merge::kAdd ? visitor(zero, IntegerSum<T>{}) : visitor(zero, LastWins<T>{});
    } else if constexpr (std::is_same_v<T, double>) {
      visitor(zero, FixedPointDoubleSum{});
    } else {
      visitor(zero, FixedPointFloatSum{});
    }
  });
}

// The keys and slots of a block's destinations, in its dynamic shared memory.
template <class T, class Policy>
class SmemAccumulator {
 public:
  static constexpr std::size_t BytesFor(std::size_t num_dests) {
    return (num_dests + 1) * (sizeof(unsigned) + sizeof(typename Policy::Slot));
  }

  // Clears them. A barrier must follow this, and each of the two passes.
  __device__ SmemAccumulator(unsigned num_dests, int fraction_bits, const GpuReducer<T>& reducer)
      : max_keys_(static_cast<unsigned*>(DynamicSharedMemory())),
        slots_(reinterpret_cast<typename Policy::Slot*>(max_keys_ + num_dests + num_dests % 2)),
        fraction_bits_(fraction_bits),
        reducer_(reducer) {
#pragma unroll 1
    for (unsigned dest = threadIdx.x; dest < num_dests; dest += blockDim.x) {
      max_keys_[dest] = 0;
      slots_[dest] = {};
    }
  }

  __device__ void UpdateMax(unsigned dest, T element, unsigned position) const {
    unsigned key = Policy::Key(reducer_.Read(element), position);
    if (AggregateIfUniform(dest, key, [](unsigned a, unsigned b) { return a < b ? +b : +a; }) &&
        dest < kSmemDests)
      atomicMax(max_keys_ + dest, key);
  }

  __device__ void Accumulate(unsigned dest, T element, unsigned position) const {
    Policy::Accumulate(fraction_bits_, slots_, dest, max_keys_[dest % kSmemDests],
                       reducer_.Read(element), position);
  }

  // Writes the first `count` destinations to `out`, up to `kItemsPerThread` for each thread.
  // `find(dest, offset)` returns whether one exists, and sets its byte offset.
  template <int kItemsPerThread, class Find>
  __device__ __forceinline__ void Write(unsigned count, const Pointers& pointers,
                                        const Find& find) const {
    // A sentinel offset marks what is skipped, as flags would spill scalar registers on AMD.
    constexpr std::int64_t kUnwritten = INT64_MIN;
    std::int64_t offsets[kItemsPerThread];
    T self[kItemsPerThread] = {};
#pragma unroll
    for (int u = 0; u < kItemsPerThread; ++u) {
      const unsigned dest = u * blockDim.x + threadIdx.x;
      offsets[u] = kUnwritten;
      if (dest >= count) continue;
      const bool is_hit = max_keys_[dest] != 0;
      std::int64_t offset = 0;
      if (!find(dest, offset) || !(is_hit || pointers.is_out_of_place())) continue;
      offsets[u] = offset;
      if (!is_hit || reducer_.reads_self())
        self[u] = *reinterpret_cast<const T*>(pointers.input + offset);
    }
#pragma unroll
    for (int u = 0; u < kItemsPerThread; ++u) {
      const unsigned dest = u * blockDim.x + threadIdx.x;
      if (offsets[u] == kUnwritten) continue;
      if (const unsigned key = max_keys_[dest]; key != 0)
        self[u] = Finish(self[u], Policy::Total(fraction_bits_, slots_[dest], key));
      *reinterpret_cast<T*>(pointers.out + offsets[u]) = self[u];
    }
  }

 private:
  template <class Total>
  __device__ T Finish(T self, Total total) const {
    if constexpr (std::is_same_v<Policy, LastWins<T>>) {
      return total;
    } else {
      return reducer_.AsSum().Finish(self, total, 1);
    }
  }

  unsigned* max_keys_;
  typename Policy::Slot* slots_;
  int fraction_bits_;
  const GpuReducer<T>& reducer_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::scatter
