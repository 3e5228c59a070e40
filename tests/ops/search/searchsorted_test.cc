#include "base/searchsorted.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "compared.h"
#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(SearchsortedTest);

bool IsLess(Real a, Real b) { return std::isnan(b) ? !std::isnan(a) : a < b; }

// The indices that sort each row of `array`.
std::vector<std::size_t> SorterOf(const Array& array) {
  const std::vector<std::uint64_t> bits = array.Flat();
  const std::size_t length = array.shape().back();
  std::vector<std::size_t> sorter(bits.size());
  std::vector<Real> row(length);
  for (std::size_t first = 0; first < bits.size(); first += length) {
    for (std::size_t i = 0; i < length; ++i) row[i] = Decode(bits[first + i], array.dtype());
    std::size_t* const begin = &sorter[first];
    std::iota(begin, begin + length, 0);
    std::sort(begin, begin + length, [&](auto a, auto b) { return IsLess(row[a], row[b]); });
  }
  return sorter;
}

std::vector<std::uint64_t> SortedRows(const Array& array) {
  const std::vector<std::uint64_t> bits = array.Flat();
  const std::size_t length = array.shape().back();
  std::vector<std::uint64_t> sorted;
  for (const std::size_t i : SorterOf(array))
    sorted.push_back(bits[sorted.size() / length * length + i]);
  return sorted;
}

void Store(const auto& flat, Array& array) {
  std::size_t next = 0;
  array.Fill([&](const Place&) { return flat[next++]; });
}

// The reference. `sorted` has the rows of `sequence` in order.
std::vector<Real> Places(const Array& sequence, const std::vector<std::uint64_t>& sorted,
                         const Array& input, bool right) {
  const Compared compared(sequence, input);
  std::vector<Real> rows;
  rows.reserve(sorted.size());
  for (const std::uint64_t bits : sorted) rows.push_back(compared(bits, sequence.dtype()));
  const std::size_t length = sequence.shape().back();
  std::vector<Real> places;
  for (const std::uint64_t bits : input.Flat()) {
    const std::size_t row = sequence.shape().size() > 1 ? places.size() / input.shape().back() : 0;
    const Real* const begin = rows.data() + row * length;
    const Real value = compared(bits, input.dtype());
    const Real* const place = right ? std::upper_bound(begin, begin + length, value, IsLess)
                                    : std::lower_bound(begin, begin + length, value, IsLess);
    places.push_back(static_cast<Real>(place - begin));
  }
  return places;
}

// Half of the queries are elements of the sequence, or one bit pattern away from one.
void FillQueries(Draw& draw, const Array& sequence, Array& input) {
  const std::vector<std::uint64_t> pool = sequence.Flat();
  const std::uint64_t mask = ~std::uint64_t{0} >> (64 - 8 * ElementSize(input.dtype()));
  const Draw::Unguided unguided(draw);
  input.Fill([&](const Place&) {
    if (pool.empty() || draw.OneIn(2)) return draw.Element(input.dtype());
    return (Cast(pool[draw.Below(pool.size())], sequence.dtype(), input.dtype()) + draw.Below(3) -
            1) &
           mask;
  });
}

PROPERTY_TEST(SearchsortedTest, MatchesTheStandardLibrary, 300) {
  Shape shape = draw.SmallShape();
  Shape rows = shape.empty() || draw.OneIn(2) ? Shape{0} : shape;
  const std::size_t count = Count({rows.begin(), rows.end() - 1});
  rows.back() =
      draw.Of<std::size_t>({0, 1, 2, 3, 8, 33, 64, 255, 1500}) % (20000 / (count + 1) + 2);
  Array sequence = draw.Keys(draw.Type(), rows, true);
  const std::vector<std::uint64_t> sorted = SortedRows(sequence);
  std::optional<Array> sorter;
  if (draw.OneIn(4)) {
    Store(SorterOf(sequence), sorter.emplace(draw.Output(draw.Of({kInt32, kInt64}), rows)));
  } else {
    Store(sorted, sequence);
  }
  Array input = draw.Output(PartnerOf(sequence.dtype(), draw), shape);
  FillQueries(draw, sequence, input);

  const bool out_int32 = draw.OneIn(2);
  const bool right = draw.OneIn(2);
  Array out = draw.Output(out_int32 ? kInt32 : kInt64, shape);
  if (sorter) {
    RunPlanned<Searchsorted>(device(), sequence, input, sorter->tensor(), out_int32, false,
                             right ? "right" : "left", out);
  } else if (rows.size() == 1 && draw.OneIn(2)) {
    RunPlanned<Bucketize>(device(), input, sequence, out_int32, right, out);
  } else {
    RunPlanned<Searchsorted>(device(), sequence, input, std::nullopt, out_int32, right, out);
  }
  EXPECT_TRUE(out.Holds(Places(sequence, sorted, input, right)));
}

struct Sizes {
  std::size_t rows, length, queries;
};

// On a GPU these get a forest of short rows, several blocks for a row, the largest tree, a tree of
// samples without and with buckets, and a plain search.
constexpr Sizes kSizes[] = {{70, 64, 40},   {2, 255, 4500},   {1, 4096, 2100},
                            {2, 9000, 300}, {2, 33000, 4200}, {3, 5000, 3}};

DEVICE_TEST(SearchsortedTest, EveryMethodTakesEveryWidthAndSkew) {
  Draw draw(device(), 0);
  for (const DataType dtype : {kUInt8, kBFloat16, kFloat32, kInt64}) {
    for (const auto [rows, length, queries] : kSizes) {
      for (const Pattern pattern : {Pattern::kRandom, Pattern::kFewValued, Pattern::kClustered}) {
        SCOPED_TRACE(std::string(ToString(dtype)) + " " + std::to_string(length) + NameOf(pattern));
        Array sequence = Patterned(pattern, device(), dtype, {rows, length});
        const std::vector<std::uint64_t> sorted = SortedRows(sequence);
        Store(sorted, sequence);
        Array input = Empty(dtype, {rows, queries});
        FillQueries(draw, sequence, input);
        if (draw.OneIn(3)) Store(SortedRows(input), input);
        const bool right = draw.OneIn(2);
        Array out = Empty(kInt64, {rows, queries});
        RunPlanned<Searchsorted>(device(), sequence, input, std::nullopt, false, right, out);
        EXPECT_TRUE(out.Holds(Places(sequence, sorted, input, right)));
      }
    }
  }
}

DEVICE_TEST(SearchsortedTest, QueriesMayLieCloseTogether) {
  Array sequence = Empty(kInt32, {5000});
  sequence.Fill([](const Place& at) { return at[0] / 2; });
  Array input = Empty(kInt32, {3000});
  input.Fill([](const Place& at) { return at[0] / 3 + at[0] % 7 + 1600; });
  Array out = Empty(kInt64, {3000});
  for (const bool right : {false, true}) {
    Bucketize::Call(input, sequence, false, right, out);
    EXPECT_TRUE(out.Holds(Places(sequence, sequence.Flat(), input, right)));
  }
}

DEVICE_TEST(SearchsortedTest, RowsOutOfOrderGiveTheSamePlacesWithinThem) {
  for (const auto [rows, length, queries] : kSizes) {
    const Array sequence = Patterned(Pattern::kRandom, device(), kInt64, {rows, length});
    const Array input = Patterned(Pattern::kMixed, device(), kInt64, {rows, queries});
    Array out = Empty(kInt64, {rows, queries});
    RunPlanned<Searchsorted>(device(), sequence, input, out);
    EXPECT_LE(std::ranges::max(out.Fetch().Flat()), length);
    const Threads threads(3);
    RunPlanned<Searchsorted>(device(), sequence, input, out);
    EXPECT_TRUE(out.Matches());
  }
}

DEVICE_TEST(SearchsortedTest, NanIsLast) {
  const Array sequence = Make(kFloat32, {4}, {2, 5, NAN, NAN});
  const Array input = Make(kFloat32, {5}, {1, 5, 9, INFINITY, NAN});
  Array out = Empty(kInt64, {5});
  Searchsorted::Call(sequence, input, out);
  EXPECT_TRUE(out.Holds({0, 1, 2, 2, 2}));
  // With the types that InfiniOps passes.
  Searchsorted::Call(sequence, input, std::optional<Tensor>(), false, false,
                     std::optional<std::string>("right"), out);
  EXPECT_TRUE(out.Holds({0, 2, 2, 2, 4}));
}

DEVICE_TEST(SearchsortedTest, ANumberIsComparedAsInLt) {
  struct Case {
    DataType dtype;
    std::vector<Real> sequence;
    Scalar number;
    Real left, right;
  };
  for (const auto& [dtype, values, number, left, right] : std::vector<Case>{
           {kUInt8, {0, 7, 255}, 7, 1, 2},
           {kUInt8, {0, 7, 255}, 255, 2, 3},
           {kUInt8, {0, 7, 255}, 256, 3, 3},
           {kUInt8, {0, 7, 255}, -1, 0, 0},
           {kInt8, {-128, -2, 127}, -128, 0, 1},
           {kInt8, {-128, -2, 127}, -2.0, 1, 2},
           {kInt8, {-128, -2, 127}, -1.5, 2, 2},
           {kInt8, {-128, -2, 127}, NAN, 3, 3},
           {kBool, {0, 1, 1}, true, 1, 3},
           {kInt64, {-1, INT64_MAX}, UINT64_MAX, 2, 2},
           {kUInt64, {0, UINT64_MAX}, -INFINITY, 0, 0},
           {kInt32, {1 << 24, (1 << 24) + 1, (1 << 24) + 2}, 0x1p24, 0, 2},  // In float32.
           {kFloat32, {0.7F, NAN}, 0.7, 0, 1},
           {kFloat16, {}, 1, 0, 0}}) {
    const Array sequence = Make(dtype, {values.size()}, values);
    Array out = Empty(kInt64, {});
    Searchsorted::Call(sequence, number, out);
    EXPECT_TRUE(out.Holds({left})) << ToString(dtype);
    Bucketize::Call(number, sequence, false, true, out);
    EXPECT_TRUE(out.Holds({right})) << ToString(dtype);
  }
}

DEVICE_TEST(SearchsortedTest, ASorterOutOfRangeIsBadData) {
  const Array sequence = Make(kInt32, {3}, {5, 1, 3});
  Array out = Empty(kInt64, {3});
  for (const int index : {3, -1}) {
    const Array sorter = Make(kInt64, {3}, {1, static_cast<Real>(index), 0});
    EXPECT_EQ(BadData([&] { Searchsorted::Call(sequence, sequence, sorter.tensor(), out); }),
              "searchsorted: index " + std::to_string(index) + " is out of range for size 3");
    EXPECT_TRUE(out.KeepsGuards());
  }
}

DEVICE_TEST(SearchsortedTest, Refusals) {
  const Tensor rows = Like(kFloat32, {2, 3});
  const Tensor out = Like(kInt64, {2, 3});
  const auto none = std::nullopt;
  EXPECT_REFUSED(Searchsorted::Make(Like(kFloat32, {}), rows, out),
                 "searchsorted: sorted_sequence has 0 dimensions; expected at least 1");
  EXPECT_REFUSED(Searchsorted::Make(Like(kFloat32, {3, 3}), rows, out),
                 "searchsorted: input has shape [2, 3]; expected [3, 3], the shape of "
                 "sorted_sequence, in all but the last dimension");
  EXPECT_REFUSED(Searchsorted::Make(rows, 1, Like(kInt64, {})),
                 "searchsorted: input has shape []; expected [2, 3], the shape of "
                 "sorted_sequence, in all but the last dimension");
  EXPECT_REFUSED(Searchsorted::Make(rows, rows, rows, out),
                 "searchsorted: sorter has dtype float32; expected int32 or int64");
  EXPECT_REFUSED(Searchsorted::Make(rows, rows, Like(kInt64, {3}), out),
                 "searchsorted: sorter has shape [3]; expected [2, 3]");
  EXPECT_REFUSED(Searchsorted::Make(rows, rows, none, true, out),
                 "searchsorted: out has dtype int64; expected int32");
  EXPECT_REFUSED(Searchsorted::Make(rows, rows, none, false, true, "left", out),
                 "searchsorted: side is \"left\", but right is set");
  EXPECT_REFUSED(Searchsorted::Make(rows, rows, none, false, false, "up", out),
                 "searchsorted: side is \"up\"; expected \"left\" or \"right\"");
  EXPECT_REFUSED(Searchsorted::Make(Like(kUInt64, {3}), out, out),
                 "searchsorted: no dtype holds both uint64 and int64");
  EXPECT_REFUSED(Bucketize::Make(rows, rows, out),
                 "bucketize: boundaries has 2 dimensions; expected 1");
  EXPECT_REFUSED(Bucketize::InferOutput(rows, Like(kFloat32, {1U << 31}), true),
                 "bucketize: out_int32 is set, but positions up to 2147483648 overflow int32");
}

}  // namespace
}  // namespace infini::ops::testing
