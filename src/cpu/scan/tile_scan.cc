// The SIMD scan of one tile. Along a row, a vector is scanned in log2(lanes) steps of shuffling and
// combining, which leaves one operation for each vector on the carry's dependency chain. Integers
// are scanned serially, as their chain is as fast as their stores. Many columns vectorise directly.
//
// The steps are those of Sklansky's network, in which the upper half of each block takes the last
// result of the lower half. So a running sum of floats is monotonic: it never moves against the
// sign of a term, and does not move at a 0.

#include "cpu/scan/tile_scan.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "cpu/primitives/independent.h"
#include "cpu/runtime/isa.h"
#include "cpu/scan/tuning.h"
#include "math/scan_ops.h"

#define HWY_TARGET_INCLUDE "cpu/scan/tile_scan.cc"
#include <hwy/foreach_target.h>
// Highway's own headers must follow.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Doubles = hn::CappedTag<double, 8>;
using Vector = hn::Vec<Doubles>;
constexpr Doubles kDoubles;
constexpr hn::Rebind<float, Doubles> kFloats;
constexpr hn::RebindToSigned<Doubles> kInt64s;
using Int64s = hn::Vec<hn::RebindToSigned<Doubles>>;
constexpr std::int64_t kLanes = hn::MaxLanes(kDoubles);

HWY_INLINE Vector Load(const double* from) { return hn::LoadU(kDoubles, from); }
HWY_INLINE Vector Load(const float* from) {
  return hn::PromoteTo(kDoubles, hn::LoadU(kFloats, from));
}
HWY_INLINE void Store(Vector x, double* to) { hn::StoreU(x, kDoubles, to); }
HWY_INLINE void Store(Vector x, float* to) {
#if HWY_TARGET == HWY_SCALAR  // There, `DemoteTo` saturates.
  *to = static_cast<float>(hn::GetLane(x));
#else
  hn::StoreU(hn::DemoteTo(kFloats, x), kFloats, to);
#endif
}

HWY_INLINE Vector Combine(math::Sum /*op*/, Vector x, Vector y) { return hn::Add(x, y); }
HWY_INLINE Vector Combine(math::Product /*op*/, Vector x, Vector y) { return hn::Mul(x, y); }

// `kRemainders[n][i]` is `i % n`. With a larger `n` it is `i`, as in the last row.
constexpr auto kRemainders = [] {
  std::array<std::array<std::int64_t, kLanes + 1>, kLanes + 2> table{};
  for (std::int64_t n = 1; n <= kLanes + 1; ++n) {
    for (std::int64_t i = 0; i <= kLanes; ++i) table[n][i] = i % n;
  }
  return table;
}();

// `kDistances[width][s][i]` is how far back lane `i` reaches in step `s` of Sklansky's network,
// with `width` segments interleaved. It is 0 for a lane that is idle in that step.
constexpr auto kDistances = [] {
  std::array<std::array<std::array<std::int64_t, kLanes>, 3>, kLanes> table{};
  for (std::int64_t width = 1; width < kLanes; ++width) {
    for (int s = 0; s < 3; ++s) {
      for (std::int64_t i = 0; i < kLanes; ++i)
        table[width][s][i] = (i / width >> s) % 2 * (i / width % (1 << s) + 1) * width;
    }
  }
  return table;
}();

HWY_INLINE Int64s Splat(std::int64_t number) { return hn::Set(kInt64s, number); }

// `x >= limit`, written so that AVX-512 fuses it and the selection into one masked operation.
HWY_INLINE auto AtLeast(Int64s x, Int64s limit) { return hn::Gt(x, hn::Sub(limit, Splat(1))); }

// `position % period`, for a position below twice the period.
HWY_INLINE Int64s Wrap(Int64s position, Int64s period) {
  return hn::IfThenElse(AtLeast(position, period), hn::Sub(position, period), position);
}

// Lane i of the result is lane `source(i)` of `x`.
template <class Source>
HWY_INLINE Vector Permute(Vector x, const Source& source) {
  std::int64_t lanes[kLanes];
  for (int i = 0; i < kLanes; ++i) lanes[i] = source(i);
  return hn::TableLookupLanes(x, hn::SetTableIndices(kDoubles, lanes));
}

template <class Op, std::int64_t kHalf = 1>
HWY_INLINE Vector ScanLanes(Vector x) {
  if constexpr (kHalf >= kLanes) {
    return x;
  } else if constexpr (kHalf == 1) {  // The same as below, with cheaper shuffles.
    return ScanLanes<Op, 2>(hn::OddEven(Combine(Op{}, hn::DupEven(x), x), x));
  } else {
    const Vector earlier = Permute(x, [](std::int64_t i) { return (i & ~kHalf) | (kHalf - 1); });
    const auto is_upper = hn::RebindMask(kDoubles, hn::TestBit(hn::Iota(kInt64s, 0), Splat(kHalf)));
    return ScanLanes<Op, 2 * kHalf>(hn::IfThenElse(is_upper, Combine(Op{}, earlier, x), x));
  }
}

// Gives all lanes the last lane of `ScanLanes`, bit for bit.
template <class Op, std::int64_t kHalf = 1>
HWY_INLINE Vector ReduceLanes(Vector x) {
  if constexpr (kHalf >= kLanes) {
    return x;
  } else if constexpr (kHalf == 1) {
    return ReduceLanes<Op, 2>(Combine(Op{}, x, hn::Reverse2(Doubles{}, x)));
  } else {
    const Vector others = Permute(x, [](std::int64_t i) { return i ^ kHalf; });
    return ReduceLanes<Op, 2 * kHalf>(Combine(Op{}, x, others));
  }
}

using Output = ScanOutput;

template <class Op, Output kOutput, class T>
HWY_INLINE void Put(T* to, Carry<T> running, [[maybe_unused]] const double* offset) {
  if constexpr (kOutput == Output::kWriteAfterOffset) running = Op{}(*offset, running);
  if constexpr (kOutput != Output::kNone) *to = static_cast<T>(running);
}

template <class Op, Output kOutput, class T>
HWY_INLINE void PutLanes(T* to, Vector running, [[maybe_unused]] Vector offsets) {
  if constexpr (kOutput == Output::kWriteAfterOffset) running = Combine(Op{}, offsets, running);
  if constexpr (kOutput != Output::kNone) Store(running, to);
}

template <class Op, Output kOutput, class T>
HWY_INLINE Carry<T> ScanColumn(const T* in, std::int64_t in_pitch, T* out, std::int64_t out_pitch,
                               std::int64_t length, Carry<T> carry, double offset) {
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < length; ++i) {
    carry = Op{}(carry, Carry<T>{in[i * in_pitch]});
    Put<Op, kOutput>(out + i * out_pitch, carry, &offset);
  }
  return carry;
}

template <class Op, Output kOutput, class T>
HWY_INLINE Carry<T> ScanRow(const T* in, T* out, std::int64_t length, Carry<T> carry,
                            double offset) {
  std::int64_t i = 0;
  if constexpr (std::is_floating_point_v<T>) {
    const auto last = [](std::int64_t /*lane*/) { return kLanes - 1; };
    Vector carries = hn::Set(kDoubles, carry);
    for (; i + kLanes <= length; i += kLanes) {
      const Vector scanned = ScanLanes<Op>(Load(in + i));
      PutLanes<Op, kOutput>(out + i, Combine(Op{}, carries, scanned), hn::Set(kDoubles, offset));
      carries = Combine(
          Op{}, carries,
          kOutput == Output::kNone ? ReduceLanes<Op>(Load(in + i)) : Permute(scanned, last));
    }
    carry = hn::GetLane(carries);
  }
  return ScanColumn<Op, kOutput>(in + i, 1, out + i, 1, length - i, carry, offset);
}

// A segmented scan, for short rows or few columns, which would otherwise waste most of a vector.
// The tile is taken as one array, in which each element is combined with the one `columns` before
// it, unless it begins a segment. Each lane tracks its `position` in its row to tell.
template <class Op, Output kOutput, class T>
HWY_INLINE void ScanInterleaved(const ScanTile<T>& tile, double* carries, const double* offsets) {
  constexpr int kSteps = std::bit_width(std::uint64_t{kLanes}) - 1;
  const std::int64_t width = tile.columns;
  const std::int64_t count = tile.rows * tile.length * width;
  // A single row continues from the carries, which count as its first `width` elements.
  const std::int64_t start = tile.rows == 1 ? width : 0;
  const std::int64_t period = start + tile.length * width;

  // A lane combines with the one `distances[s]` before it, if that is in the same segment: first
  // within the vector, and in the last step with the previous vector.
  const Int64s lane = hn::Iota(kInt64s, 0);
  Int64s sources[kSteps + 1];
  Int64s distances[kSteps + 1];
  for (int s = 0; s < kSteps; ++s) {
    const Int64s distance = hn::LoadU(kInt64s, kDistances[width][s].data());
    sources[s] = hn::Sub(lane, distance);
    distances[s] = hn::IfThenElse(hn::Eq(distance, Splat(0)), Splat(period), distance);
  }
  const Int64s column = hn::LoadU(kInt64s, kRemainders[width].data());
  sources[kSteps] = hn::Add(column, Splat(kLanes - width));
  distances[kSteps] = hn::Add(hn::Sub(lane, column), Splat(width));
  decltype(hn::IndicesFromVec(kDoubles, lane)) indices[kSteps + 1];
  for (int s = 0; s <= kSteps; ++s) indices[s] = hn::IndicesFromVec(kDoubles, sources[s]);

  const auto& positions = kRemainders[std::min(period, kLanes + 1)];
  const Int64s advance = Splat(positions[kLanes]);
  Int64s position =
      Wrap(hn::Add(hn::LoadU(kInt64s, positions.data()), Splat(start)), Splat(period));

  double window[2 * kLanes] = {};
  if constexpr (kOutput == Output::kWriteAfterOffset)
    std::copy_n(offsets, width, window + kLanes - width);
  Vector lane_offsets = Load(window);
  if (start != 0) std::copy_n(carries, width, window + kLanes - width);
  Vector previous = Load(window);
  const T* const in = tile.in;
  T* const out = tile.out;
  std::int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    Vector x = Combine(Op{}, hn::Set(kDoubles, Op::kIdentity), Load(in + i));  // 0 + -0 is 0.
#pragma GCC unroll 4
    for (int s = 0; s <= kSteps; ++s) {
      if (s < kSteps && width << s >= kLanes) continue;
      const Vector earlier = hn::TableLookupLanes(s < kSteps ? x : previous, indices[s]);
      x = hn::IfThenElse(hn::RebindMask(kDoubles, AtLeast(position, distances[s])),
                         Combine(Op{}, earlier, x), x);
    }
    lane_offsets = hn::TableLookupLanes(lane_offsets, indices[kSteps]);
    PutLanes<Op, kOutput>(out + i, x, lane_offsets);
    previous = x;
    position = Wrap(hn::Add(position, advance), Splat(period));
  }

  // The elements that do not fill a vector are scanned one by one.
  Store(previous, window);
  double* next = window + kLanes;
  for (std::int64_t at = hn::GetLane(position); i < count; ++i, ++next) {
    *next = Op{}(at >= width ? next[-width] : Op::kIdentity, double{in[i]});
    Put<Op, kOutput>(out + i, *next,
                     kOutput == Output::kWriteAfterOffset ? offsets + i % width : offsets);
    at = at + 1 == period ? 0 : at + 1;
  }
  std::copy_n(next - width, width, carries);
}

template <class Op, Output kOutput, class T>
HWY_INLINE void ScanColumns(const T* in, T* out, const ScanTile<T>& tile,
                            Carry<T>* HWY_RESTRICT carries, const double* HWY_RESTRICT offsets) {
  constexpr int kOffsetStep = kOutput == Output::kWriteAfterOffset ? 1 : 0;
  for (std::int64_t i = 0; i < tile.length; ++i, in += tile.in_pitch, out += tile.out_pitch) {
    TRIOPS_INDEPENDENT
    for (std::int64_t c = 0; c < tile.columns; ++c) {
      carries[c] = Op{}(carries[c], Carry<T>{in[c]});
      Put<Op, kOutput>(out + c, carries[c], offsets + c * kOffsetStep);
    }
  }
}

using Scaled = math::ScaledFloat<double>;

// Whether every product of up to `factors` of the `count` elements at `x` is 0, or has a magnitude
// between 2^-`bits` and 2^`bits`.
template <class T>
HWY_INLINE bool ProductsStayInRange(const T* x, std::int64_t count, std::int64_t factors,
                                    int bits) {
  const int max_exponent = std::min(bits / static_cast<int>(factors), math::kMaxExponent<T>);
  const T high = math::PowerOfTwo<T>(max_exponent);
  const T low = math::PowerOfTwo<T>(-max_exponent);
  math::WordOf<T> out_of_range = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const T size = std::fabs(x[i]);
    out_of_range |= (size > high) | ((size < low) & (size != 0));
  }
  return out_of_range == 0;
}

// Whether plain doubles hold all products of a tile, in any grouping.
template <class T>
HWY_INLINE bool FitsPlainDoubles(const ScanTile<T>& tile,
                                 const Carries<math::Product, T>& carries) {
  constexpr int kBits = math::kMaxExponent<double> - Scaled::kSafeExponent;
  std::int64_t out_of_range = 0;
  for (std::int64_t c = 0; tile.rows == 1 && c < tile.columns; ++c) {
    const double carry = carries.running[c];
    out_of_range |= carries.exponents[c] | (!Scaled::IsInSafeRange(carry) & (carry != 0));
  }
  const std::int64_t run = tile.columns == 1 ? tile.length : tile.columns;
  const std::int64_t count = tile.rows * tile.length * tile.columns;
  const std::int64_t step = tile.in_pitch == run ? count : run;
  for (std::int64_t r = 0; out_of_range == 0 && r * step < count; ++r)
    out_of_range =
        ProductsStayInRange(tile.in + r * tile.in_pitch, step, tile.length, kBits) ? 0 : 1;
  return out_of_range == 0;
}

template <Output kOutput, class T>
HWY_INLINE Scaled MultiplySerially(const T* in, std::int64_t in_pitch, T* out,
                                   std::int64_t out_pitch, std::int64_t length, Scaled carry) {
  for (std::int64_t i = 0; i < length; ++i) {
    carry = carry * Scaled{in[i * in_pitch], 0};
    if constexpr (kOutput != Output::kNone) out[i * out_pitch] = static_cast<T>(carry.Value());
  }
  return carry;
}

// Scans a row whose product may leave the range of a double. Short pieces still use vectors if
// their carry is a normal double, or is so small that all their results round to 0, as happens in
// long products of probabilities. 2^-1100 is below the smallest subnormal.
template <Output kOutput, class T>
HWY_INLINE Scaled MultiplyInPieces(const T* in, T* out, std::int64_t length, Scaled carry) {
  constexpr std::int64_t kPiece = 64;
  constexpr int kBits = 960;
  constexpr Output kOfPiece = kOutput == Output::kNone ? kOutput : Output::kWriteAfterOffset;
  for (std::int64_t first = 0; first < length; first += kPiece) {
    const std::int64_t count = std::min(kPiece, length - first);
    carry = carry * Scaled{1, 0};  // Brings the mantissa into the safe range.
    const double value = carry.Value();
    const bool is_usable = std::isnormal(value) || carry.mantissa == 0 ||
                           carry.exponent < -1100 - kBits - Scaled::kSafeExponent;
    if (is_usable && ProductsStayInRange(in + first, count, kPiece, kBits)) {
      carry = carry *
              Scaled{ScanRow<math::Product, kOfPiece>(in + first, out + first, count, 1, value), 0};
    } else {
      carry = MultiplySerially<kOutput>(in + first, 1, out + first, 1, count, carry);
    }
  }
  return carry;
}

// The slow path of `cumprod`, which keeps the exponents apart.
template <Output kOutput, class T>
HWY_INLINE void MultiplyScaled(const ScanTile<T>& tile, Carries<math::Product, T>& carries) {
  const std::int64_t positions = tile.columns == 1 ? 1 : tile.length;
  for (std::int64_t r = 0; r < tile.rows; ++r) {
    const T* const in = tile.in + r * positions * tile.in_pitch;
    T* const out = tile.out + r * positions * tile.out_pitch;
    for (std::int64_t c = 0; c < tile.columns; ++c) {
      const Scaled start = tile.rows == 1 ? carries.Get(c) : Scaled{1, 0};
      carries.Set(c, tile.columns == 1
                         ? MultiplyInPieces<kOutput>(in, out, tile.length, start)
                         : MultiplySerially<kOutput>(in + c, tile.in_pitch, out + c, tile.out_pitch,
                                                     tile.length, start));
    }
  }
}

template <class Signature>
struct Loop;

template <class Op, Output kOutput, class T>
struct Loop<T(Op, std::integral_constant<Output, kOutput>)> {
  static HWY_FLATTEN void Run(const ScanTile<T>& given, Carries<Op, T>& state) {
    const ScanTile<T> tile = given;  // A copy, which no store can change.
    if constexpr (Carries<Op, T>::kIsScaled) {
      if (!FitsPlainDoubles(tile, state)) return MultiplyScaled<kOutput>(tile, state);
    }
    Carry<T>* const carries = state.running;
    const auto offset = [&](std::int64_t column) {
      return kOutput == Output::kWriteAfterOffset ? state.offsets[column] : 0;
    };
    const bool resumes = tile.rows == 1;
    constexpr Carry<T> kIdentity = Op::kIdentity;
    // Out-of-order execution overlaps short rows by itself, which beats vectors of under 8 lanes.
    const bool has_short_rows = tile.columns == 1 && tile.length < kMinGappedRun && !resumes;
    const bool uses_vectors = tile.columns < kLanes && (kLanes >= 8 || !has_short_rows);
    if constexpr (std::is_floating_point_v<T> && kLanes > 1) {
      if (uses_vectors && (tile.columns > 1 || has_short_rows))
        return ScanInterleaved<Op, kOutput>(tile, carries, state.offsets);
    }
    if (tile.columns == 1) {
      const Carry<T> start = resumes ? *carries : kIdentity;
      for (std::int64_t r = 0; r < tile.rows; ++r) {
        const T* const in = tile.in + r * tile.in_pitch;
        T* const out = tile.out + r * tile.out_pitch;
        *carries = uses_vectors
                       ? ScanRow<Op, kOutput>(in, out, tile.length, start, offset(0))
                       : ScanColumn<Op, kOutput>(in, 1, out, 1, tile.length, start, offset(0));
      }
      return;
    }
    for (std::int64_t r = 0; r < tile.rows; ++r) {
      const T* const in = tile.in + r * tile.length * tile.in_pitch;
      T* const out = tile.out + r * tile.length * tile.out_pitch;
      if (tile.columns >= kMinVectorColumns) {
        if (!resumes) std::fill_n(carries, tile.columns, kIdentity);
        ScanColumns<Op, kOutput>(in, out, tile, carries, state.offsets);
        continue;
      }
      for (std::int64_t c = 0; c < tile.columns; ++c) {
        carries[c] =
            ScanColumn<Op, kOutput>(in + c, tile.in_pitch, out + c, tile.out_pitch, tile.length,
                                    resumes ? carries[c] : kIdentity, offset(c));
      }
    }
  }
};

}  // namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::inline triops_abi::cpu {

template <class Op, class T>
ScanLoops<Op, T>::ScanLoops() {
  constexpr ScanOutput kResumed =
      Carries<Op, T>::kSumsFloats ? ScanOutput::kWriteAfterOffset : ScanOutput::kWrite;
  using Scan = T(Op, std::integral_constant<ScanOutput, ScanOutput::kWrite>);
  using Total = T(Op, std::integral_constant<ScanOutput, ScanOutput::kNone>);
  using Resume = T(Op, std::integral_constant<ScanOutput, kResumed>);
  scan = TRIOPS_DISPATCH(Loop<Scan>::Run);
  total = TRIOPS_DISPATCH(Loop<Total>::Run);
  resume = TRIOPS_DISPATCH(Loop<Resume>::Run);
}

template struct ScanLoops<math::Sum, float>;
template struct ScanLoops<math::Product, float>;
template struct ScanLoops<math::Sum, double>;
template struct ScanLoops<math::Product, double>;
template struct ScanLoops<math::Sum, std::uint32_t>;
template struct ScanLoops<math::Product, std::uint32_t>;
template struct ScanLoops<math::Sum, std::uint64_t>;
template struct ScanLoops<math::Product, std::uint64_t>;

}  // namespace infini::ops::inline triops_abi::cpu
#endif
