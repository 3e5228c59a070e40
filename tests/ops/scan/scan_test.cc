#include <algorithm>
#include <cmath>
#include <cstdint>

#include <type_traits>
#include <utility>
#include <vector>

#include "support/fixture.h"

#include "base/cumulative.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(ScanTest);

template <class Key>
constexpr bool kMultiplies = std::is_same_v<Key, Cumprod>;

// An element for a segment of `length`, such that the results are exact in whatever order they are
// combined, and that a product does not settle at zero.
template <class Key>
std::uint64_t ExactElement(Draw& draw, DataType from, DataType to, std::size_t length) {
  const bool has_sign = from != kBool && !IsUnsigned(from);
  if (!kMultiplies<Key>) {
    if (!IsFloatingPoint(to)) return draw.Element(from);
    return Encode(static_cast<Real>(draw.Below(5)) - (has_sign ? 2 : 0), from);
  }
  if (!IsFloatingPoint(to) && !IsFloatingPoint(from)) return draw.Element(from) | 1;
  Real value = has_sign && draw.OneIn(2) ? -1 : 1;
  if (!IsFloatingPoint(to)) return Encode(3 * value, from);
  if (draw.Below(length) < 12) value *= IsFloatingPoint(from) && draw.OneIn(2) ? 0.5 : 2;
  return Encode(value, from);
}

// Sets the model of `out`, which may be `input`, by a naive loop.
template <class Key>
void Expect(const Array& input, std::size_t axis, Array& out) {
  Shape lines = input.shape();
  const std::size_t length = lines.empty() ? 1 : std::exchange(lines[axis], 1);
  ForEachPlace(lines, [&](Place at) {
    std::uint64_t integer = kMultiplies<Key> ? 1 : 0;
    Real real = integer;
    for (std::size_t i = 0; i < length; ++i) {
      if (!at.empty()) at[axis] = i;
      const std::uint64_t bits = Cast(input.Get(at), input.dtype(), out.dtype());
      if (IsFloatingPoint(out.dtype())) {
        const Real value = Decode(bits, out.dtype());
        real = kMultiplies<Key> ? real * value : real + value;
        out.Set(at, Encode(real, out.dtype()));
      } else {
        integer = kMultiplies<Key> ? integer * bits : integer + bits;
        out.Set(at, integer);
      }
    }
  });
}

template <class Key>
::testing::AssertionResult ScansExactly(Draw& draw, Array& input, std::int64_t dim, Array& out) {
  const Shape& shape = input.shape();
  const std::size_t axis =
      static_cast<std::size_t>(dim) + (dim < 0 ? std::max<std::size_t>(shape.size(), 1) : 0);
  const std::size_t length = shape.empty() ? 1 : shape[axis];
  input.Fill([&](auto&) { return ExactElement<Key>(draw, input.dtype(), out.dtype(), length); });
  RunPlanned<Key>(input.device(), input, dim, out);
  Expect<Key>(input, axis, out);
  return out.Matches() << " from " << input.tensor().ToString() << " along " << dim;
}

template <class Key>
void CheckAnyCase(Draw& draw) {
  const Shape shape = draw.AnyShape();
  std::size_t axis = 0;
  const std::int64_t dim = draw.Dim(shape, axis);
  DataType dtype = draw.Type();
  if (dtype == kBool) dtype = kInt64;
  if (draw.OneIn(4)) {
    Array x = draw.Output(dtype, shape);
    EXPECT_TRUE(ScansExactly<Key>(draw, x, dim, x));
    return;
  }
  Array input = draw.Input(draw.OneIn(2) ? dtype : draw.Type(), shape);
  Array out = draw.Output(dtype, shape);
  EXPECT_TRUE(ScansExactly<Key>(draw, input, dim, out));
  EXPECT_TRUE(input.Matches());
}

PROPERTY_TEST(ScanTest, CumsumMatchesANaiveLoop, 150) { CheckAnyCase<Cumsum>(draw); }
PROPERTY_TEST(ScanTest, CumprodMatchesANaiveLoop, 80) { CheckAnyCase<Cumprod>(draw); }

DEVICE_TEST(ScanTest, ConvertsEveryDtypeToEveryOtherFirst) {
  Draw draw(device(), 0);
  for (const DataType from : kAllTypes) {
    const Array input = draw.Input(from, {200, 1});
    for (const DataType to : kAllTypes) {
      if (to == kBool) continue;
      Array out = Empty(to, input.shape());
      Cumprod::Call(input, 1, to, out);
      Expect<Cumprod>(input, 1, out);
      EXPECT_TRUE(out.Matches(Array::Nans::kAreAllAlike)) << " from " << ToString(from);
    }
  }
  Array integers = Empty(kInt8, {3});
  Cumsum::Call(Make(kFloat32, {3}, {0.75, 100.75, 100.75}), 0, integers);
  EXPECT_TRUE(integers.Holds({0, 100, -56}));
  Array halves = Empty(kFloat16, {2});
  Cumsum::Call(Make(kInt32, {2}, {2049, -2048}), 0, halves);
  EXPECT_TRUE(halves.Holds({2048, 0}));
}

// Around a vector, a thread's slice, a CPU's tile, and the smallest and largest tiles of each GPU.
DEVICE_TEST(ScanTest, TakesRowsOfEveryLength) {
  Draw draw(device(), 0);
  for (const std::size_t length : {1,   2,    3,    5,    7,    8,    9,    33,   192,  512,
                                   513, 1280, 1281, 2304, 2305, 4352, 4353, 8448, 8449, 50257}) {
    const Shape shape{std::max<std::size_t>(5000 / length, 2), length};
    Array input = Empty(kFloat32, shape, Shifted(draw.Below(2)));
    Array out = Empty(kFloat32, shape);
    EXPECT_TRUE(ScansExactly<Cumsum>(draw, input, 1, out));
  }
}

// Around each number of lanes, and the longest segment of a GPU's register scan.
DEVICE_TEST(ScanTest, SmallCallsTakeShortSegmentsOfEachDtype) {
  const SmallCalls shortcuts;
  Draw draw(device(), 0);
  for (const DataType dtype :
       {kInt8, kUInt16, kInt32, kInt64, kFloat16, kBFloat16, kFloat32, kFloat64}) {
    for (const std::size_t length : {1, 2, 3, 5, 32, 33, 65, 481, 512, 513, 4096, 4097}) {
      const Shape shape{length > 513 ? 1U : 3U, length, draw.Of<std::size_t>({1, 1, 3})};
      Array input = draw.Input(dtype, shape);
      Array out = draw.Output(dtype, shape);
      EXPECT_TRUE(ScansExactly<Cumsum>(draw, input, 1, out));
      EXPECT_TRUE(ScansExactly<Cumprod>(draw, out, 1, out));
    }
  }
}

DEVICE_TEST(ScanTest, SmallCallsTakeManyColumnsOfAFewRows) {
  const SmallCalls shortcuts;
  Draw draw(device(), 0);
  Array input = Empty(kInt32, {15, 8801});
  EXPECT_TRUE(ScansExactly<Cumsum>(draw, input, 0, input));
}

// Around the widths that change a tile's shape, with segments that fit a slice, a tile or neither.
DEVICE_TEST(ScanTest, TakesColumnsOfEveryWidth) {
  Draw draw(device(), 0);
  for (const std::size_t width : {2, 3, 7, 8, 32, 33, 64, 65, 256, 260, 513, 1100}) {
    for (const std::size_t length : {std::size_t{2}, std::size_t{21}, 280 + 9000 / width}) {
      const Shape shape{std::clamp<std::size_t>(3000 / length / width, 1, 200), length, width};
      if (Count(shape) > 100000) continue;
      const DataType dtype = draw.Of({kFloat32, kFloat32, kInt64, kInt16});
      Array input = Empty(dtype, shape);
      Array out = Empty(dtype, shape);
      EXPECT_TRUE(ScansExactly<Cumsum>(draw, input, 1, out));
    }
  }
}

// Long enough for the CPU's chunks, and for several levels of a GPU's totals.
template <class Key>
void CheckLongSegments(Device device, DataType from, DataType to, const Shape& shape,
                       const Placement& input_placement = {}, const Placement& out_placement = {}) {
  Draw draw(device, Count(shape));
  Array input(device, from, shape, input_placement);
  Array out(device, to, shape, out_placement);
  EXPECT_TRUE(ScansExactly<Key>(draw, input, 0, out));
}

DEVICE_TEST(ScanTest, TakesLongSegments) {
  CheckLongSegments<Cumsum>(device(), kBool, kInt64, {340001});
  CheckLongSegments<Cumsum>(device(), kBFloat16, kBFloat16, {2300, 64});
  CheckLongSegments<Cumsum>(device(), kUInt8, kUInt8, {40000}, Shifted(3));
  CheckLongSegments<Cumsum>(device(), kFloat32, kFloat32, {2200, 33}, {.strides = {1, 2200}});
  CheckLongSegments<Cumsum>(device(), kInt32, kInt32, {2200, 40}, {}, {.strides = {-1, 2201}});
  CheckLongSegments<Cumsum>(device(), kFloat64, kFloat64, {300, 513});
  CheckLongSegments<Cumprod>(device(), kFloat32, kFloat32, {70000}, {.strides = {-1}});
  CheckLongSegments<Cumprod>(device(), kFloat64, kFloat64, {12000, 3});
  CheckLongSegments<Cumprod>(device(), kInt64, kInt64, {4200, 16});
}

DEVICE_TEST(ScanTest, HalvesAccumulateInFloat32AndRoundOnce) {
  Array out = Empty(kFloat16, {3});
  Cumprod::Call(Make(kFloat16, {3}, {300, 300, 1.0L / 300}), 0, out);
  EXPECT_TRUE(out.Holds({300, INFINITY, 300}));
  Array ones = Make(kBFloat16, {1000}, std::vector<Real>(1000, 1));
  Cumsum::Call(ones, 0, ones);
  Expect<Cumsum>(ones, 0, ones);
  EXPECT_EQ(ones.Value({999}), 1000);
  EXPECT_TRUE(ones.Matches());
}

DEVICE_TEST(ScanTest, NanInfinityAndZeroReachOnlyWhatFollowsInTheirSegment) {
  for (const std::size_t length : {6, 100, 9000}) {
    Array input = Make(kFloat32, {4, length}, std::vector<Real>(4 * length, 1));
    input.Set({0, length / 2}, Encode(NAN, kFloat32));
    input.Set({1, length / 3}, Encode(INFINITY, kFloat32));
    input.Set({1, length - 2}, Encode(-INFINITY, kFloat32));
    input.Set({2, 1}, Encode(-0.0, kFloat32));
    input.Set({2, length / 2}, Encode(INFINITY, kFloat32));
    input.Upload();
    Array out = Empty(kFloat32, input.shape());
    Cumsum::Call(input, 1, out);
    Expect<Cumsum>(input, 1, out);
    EXPECT_TRUE(out.Matches(Array::Nans::kAreAllAlike));
    Cumprod::Call(input, 1, out);
    Expect<Cumprod>(input, 1, out);
    EXPECT_TRUE(out.Matches(Array::Nans::kAreAllAlike));
  }
}

// The sums down the columns of `values`, in memory that starts `shifts` elements off its alignment.
std::vector<float> SumsOf(Device device, const std::vector<float>& values, std::size_t width,
                          std::size_t input_shift = 0, std::size_t out_shift = 0) {
  std::vector<float> host(values.size() + 8);
  const std::size_t bytes = host.size() * sizeof(float);
  Buffer input(bytes, device);
  Buffer out(bytes, device);
  out.CopyFromHost(host.data(), bytes);  // Its padding is read back too.
  std::copy(values.begin(), values.end(), &host[input_shift]);
  input.CopyFromHost(host.data(), bytes);
  const auto view = [&](const Buffer& buffer, std::size_t shift) {
    return Tensor{static_cast<float*>(buffer.data()) + shift,
                  {values.size() / width, width},
                  kFloat32,
                  device};
  };
  Cumsum::Call(view(input, input_shift), 0, view(out, out_shift));
  out.CopyToHost(host.data(), bytes);
  return {&host[out_shift], &host[out_shift + values.size()]};
}

std::vector<float> Fractions(std::size_t count) {
  Draw draw({}, count);
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(draw.Below(1 << 24)) * 0x1p-24F;
  return values;
}

// A pairwise sum of n values errs by up to log2(n) roundings, and a running float32 by hundreds.
// The first size also fills the largest tiles and passes the CPU's cache.
DEVICE_TEST(ScanTest, LongFloat32SumsAreAsAccurateAsPairwiseOnes) {
  for (const auto& [length, width] :
       {std::pair<std::size_t, std::size_t>{4400000, 1}, {20000, 32}}) {
    const std::vector<float> values = Fractions(length * width);
    const std::vector<float> sums = SumsOf(device(), values, width);
    std::vector<double> exact(width);
    std::size_t inaccurate = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double wanted = exact[i % width] += values[i];
      inaccurate += std::fabs(sums[i] - wanted) <= 8 * 0x1p-24 * wanted ? 0 : 1;
    }
    EXPECT_EQ(inaccurate, 0U) << "with " << width << " columns";
  }
}

DEVICE_TEST(ScanTest, GivesTheSameBitsWhateverTheAlignmentAndTheThreads) {
  for (const std::size_t width : {1, 3, 32}) {
    // Values of very different sizes, so that even a double shows the order of its additions.
    std::vector<float> values = Fractions(96 * 1100);
    for (std::size_t i = 0; i + 7 * width < values.size(); i += 1000) {
      values[i] = 0x1p40F;
      values[i + 7 * width] = -0x1p40F;
    }
    const std::vector<float> first = SumsOf(device(), values, width);
    EXPECT_TRUE(SumsOf(device(), values, width, 1, 0) == first);
    EXPECT_TRUE(SumsOf(device(), values, width, 3, 3) == first);
    if (!device().IsHost()) continue;
    for (const int threads : {1, 2, 3, 7}) {
      const Threads scope(threads);
      EXPECT_TRUE(SumsOf(device(), values, width) == first) << threads << " threads";
    }
  }
}

DEVICE_TEST(ScanTest, InfersInt64ForIntegersAndKeepsFloats) {
  EXPECT_EQ(Cumsum::InferOutput(Like(kBool, {2}), 0).dtype, kInt64);
  EXPECT_EQ(Cumprod::InferOutput(Like(kUInt8, {2}), 0).dtype, kInt64);
  EXPECT_EQ(Cumsum::InferOutput(Like(kBFloat16, {2}), 0).dtype, kBFloat16);
  EXPECT_EQ(Cumsum::InferOutput(Like(kFloat32, {2}), 0, kInt32).dtype, kInt32);
}

DEVICE_TEST(ScanTest, RefusesBadArguments) {
  const Tensor x = Like(kFloat32, {2, 3});
  EXPECT_EQ(Refusal([&] { Cumsum::Make(x, 2, x); }), "cumsum: dim is 2; expected -2 to 1");
  EXPECT_EQ(Refusal([&] { Cumprod::Make(x, 0, Like(kFloat32, {3, 2})); }),
            "cumprod: out has shape [3, 2]; expected [2, 3]");
  EXPECT_EQ(Refusal([&] { Cumsum::Make(x, 0, Like(kBool, {2, 3})); }),
            "cumsum: out has dtype bool; expected an integer or a float");
  EXPECT_EQ(Refusal([&] { Cumsum::Make(x, 0, kFloat64, x); }),
            "cumsum: out has dtype float32; expected float64, as dtype says");
  const Array memory = Empty(kFloat32, {8});
  EXPECT_EQ(Refusal([&] {
              Cumsum::Call(memory.tensor().Slice(0, 0, 7), 0, memory.tensor().Slice(0, 1, 8));
            }),
            "cumsum: out overlaps input; expected the very same view or separate memory");
  EXPECT_TRUE(memory.Matches());
}

}  // namespace
}  // namespace infini::ops::testing
