// A vector is scanned in log2(lanes) steps of shifting and combining, which leaves one operation
// for each vector on the carry's chain. Integers need none of that: their chain is as fast as their
// stores.

#include "cpu/scan/loops.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>

#include "cpu/independent.h"
#include "cpu/isa.h"
#include "math/folds.h"

#define HWY_TARGET_INCLUDE "cpu/scan/loops.cc"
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
constexpr hn::RebindToSigned<Doubles> kNumbers;
using Numbers = hn::Vec<hn::RebindToSigned<Doubles>>;
constexpr std::int64_t kLanes = hn::MaxLanes(kDoubles);

// With fewer columns, a carry is better kept in a register while it goes down one of them.
constexpr std::int64_t kFewestColumns = 8;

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

HWY_INLINE Vector Combine(math::Sum /*fold*/, Vector x, Vector y) { return hn::Add(x, y); }
HWY_INLINE Vector Combine(math::Product /*fold*/, Vector x, Vector y) { return hn::Mul(x, y); }

// `kRemainders[n][i]` is `i % n`. With a larger `n` it is `i`, as in the last row.
constexpr auto kRemainders = [] {
  std::array<std::array<std::int64_t, kLanes + 1>, kLanes + 2> table{};
  for (std::int64_t n = 1; n <= kLanes + 1; ++n) {
    for (std::int64_t i = 0; i <= kLanes; ++i) table[n][i] = i % n;
  }
  return table;
}();

HWY_INLINE Numbers All(std::int64_t number) { return hn::Set(kNumbers, number); }

// Written so that AVX-512 can do what it selects as one masked operation.
HWY_INLINE auto Reaches(Numbers x, Numbers limit) { return hn::Gt(x, hn::Sub(limit, All(1))); }

// Where a position is below twice the period, the same within it.
HWY_INLINE Numbers Wrap(Numbers position, Numbers period) {
  return hn::IfThenElse(Reaches(position, period), hn::Sub(position, period), position);
}

// Lane i of the result is lane `source(i)` of `x`.
template <class Source>
HWY_INLINE Vector Permute(Vector x, const Source& source) {
  std::int64_t lanes[kLanes];
  for (int i = 0; i < kLanes; ++i) lanes[i] = source(i);
  return hn::TableLookupLanes(x, hn::SetTableIndices(kDoubles, lanes));
}

template <class Fold, std::int64_t kDistance = 1>
HWY_INLINE Vector ScanLanes(Vector x) {
  if constexpr (kDistance >= kLanes) {
    return x;
  } else {
    const Vector earlier =
        Permute(x, [](std::int64_t i) { return (i - kDistance) & (kLanes - 1); });
    return ScanLanes<Fold, 2 * kDistance>(
        hn::IfThenElse(hn::Not(hn::FirstN(kDoubles, kDistance)), Combine(Fold{}, earlier, x), x));
  }
}

template <class Fold, bool kWrites, class T>
HWY_INLINE Carry<T> DownOneColumn(const T* in, std::int64_t in_pitch, T* out,
                                  std::int64_t out_pitch, std::int64_t length, Carry<T> carry) {
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < length; ++i) {
    carry = Fold{}(carry, Carry<T>{in[i * in_pitch]});
    if constexpr (kWrites) out[i * out_pitch] = static_cast<T>(carry);
  }
  return carry;
}

template <class Fold, bool kWrites, class T>
HWY_INLINE Carry<T> AlongRow(const T* in, T* out, std::int64_t length, Carry<T> carry) {
  std::int64_t i = 0;
  if constexpr (std::is_floating_point_v<T>) {
    const auto last = [](std::int64_t /*lane*/) { return kLanes - 1; };
    Vector carries = hn::Set(kDoubles, carry);
    if constexpr (kWrites) {
      for (; i + kLanes <= length; i += kLanes) {
        const Vector scanned = ScanLanes<Fold>(Load(in + i));
        Store(Combine(Fold{}, carries, scanned), out + i);
        carries = Combine(Fold{}, carries, Permute(scanned, last));
      }
    } else {
      Vector totals = hn::Set(kDoubles, Fold::kIdentity);
      for (; i + 2 * kLanes <= length; i += 2 * kLanes)
        totals = Combine(Fold{}, totals, Combine(Fold{}, Load(in + i), Load(in + i + kLanes)));
      carries = Combine(Fold{}, carries, Permute(ScanLanes<Fold>(totals), last));
    }
    carry = hn::GetLane(carries);
  }
  return DownOneColumn<Fold, kWrites>(in + i, 1, out + i, 1, length - i, carry);
}

// Short rows and few columns would waste most of a vector, so the tile is taken as one array, in
// which each element is combined with the one `columns` before it, unless it begins a line. Each
// lane keeps its `position` in its row to tell.
template <class Fold, bool kWrites, class T>
HWY_INLINE void AcrossLines(const ScanTile<T>& tile, double* carries) {
  constexpr int kSteps = std::bit_width(std::uint64_t{kLanes}) - 1;
  const std::int64_t width = tile.columns;
  const std::int64_t count = tile.rows * tile.length * width;
  // A single row goes on from the carries, as if they were its first place.
  const std::int64_t start = tile.rows == 1 ? width : 0;
  const std::int64_t period = start + tile.length * width;

  // A lane combines with the one `distances[s]` before it, if that is in the same line: within the
  // vector at first, and then in the previous one.
  const Numbers lane = hn::Iota(kNumbers, 0);
  Numbers sources[kSteps + 1];
  Numbers distances[kSteps + 1];
  for (int s = 0; s < kSteps; ++s) {
    sources[s] = hn::And(hn::Sub(lane, All(width << s)), All(kLanes - 1));
    distances[s] = hn::IfThenElse(hn::Lt(lane, All(width << s)), All(period), All(width << s));
  }
  const Numbers column = hn::LoadU(kNumbers, kRemainders[width].data());
  sources[kSteps] = hn::Add(column, All(kLanes - width));
  distances[kSteps] = hn::Add(hn::Sub(lane, column), All(width));
  decltype(hn::IndicesFromVec(kDoubles, lane)) indices[kSteps + 1];
  for (int s = 0; s <= kSteps; ++s) indices[s] = hn::IndicesFromVec(kDoubles, sources[s]);
  const std::int64_t farthest = std::min(period, kLanes);

  const auto& places = kRemainders[std::min(period, kLanes + 1)];
  const Numbers advance = All(places[kLanes]);
  Numbers position = Wrap(hn::Add(hn::LoadU(kNumbers, places.data()), All(start)), All(period));

  double window[2 * kLanes] = {};
  if (start != 0) std::copy_n(carries, width, window + kLanes - width);
  Vector previous = Load(window);
  const T* const in = tile.in;
  T* const out = tile.out;
  std::int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    Vector x = Combine(Fold{}, hn::Set(kDoubles, Fold::kIdentity), Load(in + i));  // 0 + -0 is 0.
#pragma GCC unroll 4
    for (int s = 0; s <= kSteps; ++s) {
      if (s < kSteps && width << s >= farthest) continue;
      const Vector earlier = hn::TableLookupLanes(s < kSteps ? x : previous, indices[s]);
      x = hn::IfThenElse(hn::RebindMask(kDoubles, Reaches(position, distances[s])),
                         Combine(Fold{}, earlier, x), x);
    }
    if constexpr (kWrites) Store(x, out + i);
    previous = x;
    position = Wrap(hn::Add(position, advance), All(period));
  }

  Store(previous, window);
  double* next = window + kLanes;
  for (std::int64_t place = hn::GetLane(position); i < count; ++i, ++next) {
    *next = Fold{}(place >= width ? next[-width] : Fold::kIdentity, double{in[i]});
    if constexpr (kWrites) out[i] = static_cast<T>(*next);
    place = place + 1 == period ? 0 : place + 1;
  }
  std::copy_n(next - width, width, carries);
}

template <class Fold, bool kWrites, class T>
HWY_INLINE void DownColumns(const T* in, T* out, const ScanTile<T>& tile,
                            Carry<T>* HWY_RESTRICT carries) {
  for (std::int64_t i = 0; i < tile.length; ++i, in += tile.in_pitch, out += tile.out_pitch) {
    TRIOPS_INDEPENDENT
    for (std::int64_t c = 0; c < tile.columns; ++c) {
      carries[c] = Fold{}(carries[c], Carry<T>{in[c]});
      if constexpr (kWrites) out[c] = static_cast<T>(carries[c]);
    }
  }
}

// Whether the elements of a vector may be combined by themselves. Doubles beyond the range of float
// could overflow or underflow there, where the running product does not.
template <class Fold, class T>
HWY_INLINE bool SuitsVectors(const ScanTile<T>& tile) {
  if (!std::is_same_v<T, double> || !std::is_same_v<Fold, math::Product>) return true;
  const std::int64_t runs = tile.columns == 1 ? tile.rows : 1;
  const std::int64_t length = tile.rows / runs * tile.length * tile.columns;
  std::int64_t extremes = 0;
  for (std::int64_t r = 0; r < runs; ++r) {
    for (std::int64_t i = 0; i < length; ++i) {
      const double size = std::fabs(static_cast<double>(tile.in[r * tile.in_pitch + i]));
      extremes += (size > 0x1p127) | ((size < 0x1p-127) & (size != 0));
    }
  }
  return extremes == 0;
}

template <class Signature>
struct Loop;

template <class Fold, bool kWrites, class T>
struct Loop<T(Fold, std::bool_constant<kWrites>)> {
  static HWY_FLATTEN void Run(const ScanTile<T>& given, Carry<T>* carries) {
    const ScanTile<T> tile = given;  // A copy, which no store can change.
    const bool resumes = tile.rows == 1;
    constexpr Carry<T> kIdentity = Fold::kIdentity;
    // The processor overlaps short rows by itself, which beats all but the widest vectors.
    const bool has_short_rows = tile.columns == 1 && tile.length < kLongRun && !resumes;
    const bool uses_vectors =
        tile.columns < kLanes && (kLanes >= 8 || !has_short_rows) && SuitsVectors<Fold>(tile);
    if constexpr (std::is_floating_point_v<T> && kLanes > 1) {
      if (uses_vectors && (tile.columns > 1 || has_short_rows))
        return AcrossLines<Fold, kWrites>(tile, carries);
    }
    if (tile.columns == 1) {
      const Carry<T> start = resumes ? *carries : kIdentity;
      for (std::int64_t r = 0; r < tile.rows; ++r) {
        const T* const in = tile.in + r * tile.in_pitch;
        T* const out = tile.out + r * tile.out_pitch;
        *carries = uses_vectors ? AlongRow<Fold, kWrites>(in, out, tile.length, start)
                                : DownOneColumn<Fold, kWrites>(in, 1, out, 1, tile.length, start);
      }
      return;
    }
    for (std::int64_t r = 0; r < tile.rows; ++r) {
      const T* const in = tile.in + r * tile.length * tile.in_pitch;
      T* const out = tile.out + r * tile.length * tile.out_pitch;
      if (tile.columns >= kFewestColumns) {
        if (!resumes) std::fill_n(carries, tile.columns, kIdentity);
        DownColumns<Fold, kWrites>(in, out, tile, carries);
        continue;
      }
      for (std::int64_t c = 0; c < tile.columns; ++c) {
        carries[c] = DownOneColumn<Fold, kWrites>(in + c, tile.in_pitch, out + c, tile.out_pitch,
                                                  tile.length, resumes ? carries[c] : kIdentity);
      }
    }
  }
};

}  // namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::inline triops_abi::cpu {

template <class T>
template <class Fold>
ScanLoops<T> ScanLoops<T>::For() {
  using Scan = T(Fold, std::true_type);
  using Total = T(Fold, std::false_type);
  return {TRIOPS_DISPATCH(Loop<Scan>::Run), TRIOPS_DISPATCH(Loop<Total>::Run)};
}

template ScanLoops<float> ScanLoops<float>::For<math::Sum>();
template ScanLoops<float> ScanLoops<float>::For<math::Product>();
template ScanLoops<double> ScanLoops<double>::For<math::Sum>();
template ScanLoops<double> ScanLoops<double>::For<math::Product>();
template ScanLoops<std::uint32_t> ScanLoops<std::uint32_t>::For<math::Sum>();
template ScanLoops<std::uint32_t> ScanLoops<std::uint32_t>::For<math::Product>();
template ScanLoops<std::uint64_t> ScanLoops<std::uint64_t>::For<math::Sum>();
template ScanLoops<std::uint64_t> ScanLoops<std::uint64_t>::For<math::Product>();

}  // namespace infini::ops::inline triops_abi::cpu
#endif
