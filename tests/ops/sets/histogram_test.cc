#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <random>
#include <vector>

#include "base/bincount.h"
#include "base/histc.h"
#include "support/fixture.h"
#include "support/scattering.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(BincountTest);
DEVICE_SUITE(HistcTest);

Allocator Into(std::optional<Array>& array) {
  return [&array](const TensorSpec& spec) {
    return array.emplace(TestedDevice(), spec.dtype, spec.shape).tensor().data();
  };
}

PROPERTY_TEST(BincountTest, MatchesANaiveLoop, 200) {
  const DataType dtype =
      draw.Of({kInt8, kUInt8, kInt16, kUInt16, kInt32, kUInt32, kInt64, kInt64, kUInt64});
  const std::size_t count = draw.Below(draw.Of<std::size_t>({3, 40, 600, 600, 600, 20000}));
  const auto range = static_cast<std::size_t>(
      std::min(draw.Of<Real>({1, 5, 33, 256, 1000, 16385, 40000}), Highest(dtype) + 1));
  std::mt19937_64 random(draw.seed());
  Array input = draw.Output(dtype, {count});
  input.Fill([&](const Place&) { return random() % range >> random() % 2 * 8; });
  // Small whole weights have exact sums in any order.
  std::optional<Array> weights;
  if (draw.OneIn(2)) {
    const DataType type = draw.Of({kFloat32, kFloat32, kFloat64, kBFloat16, kInt16});
    weights.emplace(draw.Output(type, {count})).Fill([&](const Place&) {
      return Encode(static_cast<Real>(random() % 9) - 4, type);
    });
  }
  const std::size_t minlength = draw.OneIn(2) ? 0 : draw.Below(2 * range);

  std::vector<Real> bins(minlength);
  for (std::size_t i = 0; i < count; ++i) {
    const auto bin = static_cast<std::size_t>(input.Value({i}));
    bins.resize(std::max(bins.size(), bin + 1));
    bins[bin] += weights ? weights->Value({i}) : 1;
  }
  const DataType result = !weights || count == 0         ? kInt64
                          : weights->dtype() == kFloat32 ? kFloat32
                                                         : kFloat64;
  const auto terms = weights ? std::optional(weights->tensor()) : std::nullopt;
  std::optional<Array> out;
  if (draw.OneIn(2)) {
    RunPlanned<Bincount>(device(), input, terms, minlength, Into(out));
    ASSERT_EQ(out.value().shape(), Shape{bins.size()});
    ASSERT_EQ(out->dtype(), result);
  } else if (draw.OneIn(2)) {
    RunPlanned<Bincount>(device(), input, terms, minlength,
                         out.emplace(draw.Output(result, {bins.size()})));
  } else {
    const auto needed = static_cast<Real>(bins.size());
    bins.resize(draw.Below(2 * bins.size() + 1));
    Array total = Empty(kInt64, {});
    RunPlanned<Bincount>(device(), input, terms, minlength,
                         out.emplace(draw.Output(result, {bins.size()})), total);
    EXPECT_TRUE(total.Holds({needed}));
  }
  EXPECT_TRUE(out->Holds(bins));
}

// A GPU's block counts so many bins in 16 bits each, and here has more of one than that.
DEVICE_TEST(BincountTest, AFrequentBinDoesNotOverflowIntoItsNeighbour) {
  const std::size_t count = IsEmulated(device()) || device().IsHost() ? 1 << 17 : 20 << 20;
  Array input = Empty(kInt16, {count});
  std::vector<Real> bins(30001);
  input.Fill([&](const Place& at) {
    const std::size_t bin = at[0] % 64 == 0 ? 30000 - at[0] / 64 % 30001 : 6;
    ++bins[bin];
    return bin;
  });
  Array out = Empty(kInt64, {bins.size()});
  Bincount::Call(input, out);
  EXPECT_TRUE(out.Holds(bins));
}

// More bins than a GPU's block can hold, in chunks that are long enough for it to evict some.
DEVICE_TEST(BincountTest, ManyBinsMayBeSkewed) {
  constexpr std::size_t kCount = 9000000;
  std::mt19937_64 random(1);
  std::vector<Real> bins(60000);
  Array input = Empty(kUInt16, {kCount});
  input.Fill([&](const Place& at) {
    const std::size_t bin = at[0] % 50000 > 30000 ? bins.size() - 1 : random() % bins.size();
    ++bins[bin];
    return bin;
  });
  Array out = Empty(kInt64, {bins.size()});
  RunPlanned<Bincount>(device(), input, out);
  EXPECT_TRUE(out.Holds(bins));
}

DEVICE_TEST(BincountTest, SumsDoNotDependOnTheThreads) {
  constexpr std::size_t kCount = 50000;
  Array input = Empty(kInt32, {kCount});
  input.Fill([](const Place& at) { return at[0] * at[0] % 101; });
  const auto sums = [&](DataType dtype, int count) {
    const Array weights = Patterned(Pattern::kRandom, device(), dtype, {kCount});
    const Threads threads(count);
    std::optional<Array> out;
    RunPlanned<Bincount>(device(), input, weights.tensor(), Into(out));
    return out.value().Fetch().Flat();
  };
  for (const DataType dtype : {kFloat32, kFloat64}) EXPECT_EQ(sums(dtype, 1), sums(dtype, 5));
}

DEVICE_TEST(BincountTest, EachBinHasItsOwnScale) {
  const Array input = Make(kInt64, {13}, {0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 6});
  const Array weights = Make(kFloat32, {13},
                             {0x1p126, 0x1p126, 0x1p-149, 0x1p-126, INFINITY, -5, INFINITY,
                              -INFINITY, 1, NAN, -INFINITY, -1, 0x1p-24});
  Array out = Empty(kFloat32, {7});
  Bincount::Call(input, weights.tensor(), out);
  const Real sums[] = {0x1p127, 0x1p-126 + 0x1p-149, INFINITY, NAN, NAN, -INFINITY, 0x1p-24 - 1};
  for (std::size_t bin = 0; bin < 7; ++bin) out.Set({bin}, Encode(sums[bin], kFloat32));
  EXPECT_TRUE(out.Matches(Array::Nans::kAreAllAlike));
}

DEVICE_TEST(BincountTest, ALongSumKeepsItsDigits) {
  constexpr std::size_t kCount = 1100000;
  const Array zero = Make(kInt32, {1}, {0});
  const Array weight = Make(kFloat32, {1}, {0x1p-23 - 2});
  Array out = Empty(kFloat32, {1});
  Bincount::Call(zero.tensor().Expand({kCount}), weight.tensor().Expand({kCount}), out);
  EXPECT_TRUE(out.Holds({(0x1p-23 - 2) * kCount}));
}

DEVICE_TEST(BincountTest, TheHighestByteHasABin) {
  std::optional<Array> out;
  Bincount::Call(Make(kUInt8, {3}, {255, 0, 255}), Into(out));
  std::vector<Real> bins(256);
  bins.front() = 1;
  bins.back() = 2;
  ASSERT_EQ(out.value().shape(), Shape{256});
  EXPECT_TRUE(out->Holds(bins));
}

DEVICE_TEST(BincountTest, BadDataWritesNothingOutside) {
  const Array negative = Make(kInt8, {3}, {1, -7, 2});
  const Array weights = Make(kFloat32, {3}, {1, 1, 1});
  const Array counts = Empty(kInt64, {3});
  const Array sums = Empty(kFloat32, {3});
  const char* const message = "bincount: input has the element -7; expected none below 0";
  EXPECT_EQ(BadData([&] { Bincount::Call(negative, counts); }), message);
  EXPECT_EQ(BadData([&] { Bincount::Call(negative, weights.tensor(), sums); }), message);
  const Array huge = Make(kInt64, {3}, {1, 0x1p40, 2});
  EXPECT_EQ(BadData([&] { Bincount::Call(huge, counts); }),
            "bincount: out has size 3; expected 1099511627777, the number found, or pass a count");
  EXPECT_TRUE(counts.KeepsGuards() && sums.KeepsGuards());

  std::optional<Array> out;
  EXPECT_REFUSED(Bincount::Call(negative, Into(out)), message);
  EXPECT_REFUSED(Bincount::Call(huge, Into(out)),
                 "bincount: input has the element 1099511627776; expected less than 137438953472, "
                 "the most bins that a result may have");
  EXPECT_FALSE(out.has_value());
}

DEVICE_TEST(BincountTest, WrongArgumentsAreRefused) {
  const Tensor x = Like(kInt32, {4});
  const Tensor out = Like(kInt64, {4});
  EXPECT_REFUSED(Bincount::Make(Like(kInt32, {2, 2}), out),
                 "bincount: input has 2 dimensions; expected 1");
  EXPECT_REFUSED(Bincount::Make(Like(kFloat32, {4}), out),
                 "bincount: input has dtype float32; expected an integer dtype");
  EXPECT_REFUSED(Bincount::Make(x, std::nullopt, -1, out),
                 "bincount: minlength is -1; expected 0 to 137438953472");
  EXPECT_REFUSED(Bincount::Make(x, Like(kFloat32, {3}), out),
                 "bincount: weights has shape [3]; expected [4]");
  EXPECT_REFUSED(Bincount::Make(x, x, out), "bincount: out has dtype int64; expected float64");
}

// The elements are quarters, so that only the division rounds, and never across an edge.
PROPERTY_TEST(HistcTest, MatchesANaiveLoop, 200) {
  DataType dtype = draw.Type();
  if (dtype == kBool) dtype = kFloat32;
  const auto bins = draw.Of<std::size_t>({1, 2, 7, 100, 2048, 17000, 33000});
  const bool has_edges = !draw.OneIn(3);
  const std::size_t quarters = draw.Of<std::size_t>({1, 9, 120});
  const Real offset = IsUnsigned(dtype) ? 0 : -15;
  std::mt19937_64 random(draw.seed());
  Array input = draw.Output(dtype, draw.AnyShape());
  input.Fill([&](const Place&) {
    if (has_edges && IsFloatingPoint(dtype) && random() % 16 == 0)
      return Encode(random() % 2 == 0 ? NAN : -INFINITY, dtype);
    return Encode(offset + static_cast<Real>(random() % quarters) / 4, dtype);
  });
  const Real given_min = has_edges ? offset + draw.Below(3) : 5;
  const Real given_max = has_edges ? given_min + 1 + draw.Below(30) : 5;

  std::vector<Real> elements;
  ForEachPlace(input.shape(), [&](const Place& at) { elements.push_back(input.Value(at)); });
  Real min = has_edges || elements.empty() ? given_min : std::ranges::min(elements);
  Real max = has_edges || elements.empty() ? given_max : std::ranges::max(elements);
  if (min == max) {
    min -= 1;
    max += 1;
  }
  std::vector<Real> counts(bins);
  for (const Real x : elements) {
    if (x >= min && x <= max)
      ++counts[std::min(static_cast<std::size_t>((x - min) * bins / (max - min)), bins - 1)];
  }
  Array out = draw.Output(dtype, {bins});
  RunPlanned<Histc>(device(), input, bins, given_min, given_max, out);
  EXPECT_TRUE(out.Holds(counts));
}

DEVICE_TEST(HistcTest, CountsGoBeyondTheDigitsOfAFloat) {
  const Array quarter = Make(kFloat32, {1}, {0.25});
  Array out = Empty(kFloat32, {2});
  Histc::Call(quarter.tensor().Expand({20000000}), 2, 0, 1, out);
  EXPECT_TRUE(out.Holds({20000000, 0}));
}

DEVICE_TEST(HistcTest, NoIntermediateOverflows) {
  for (const auto& [dtype, large] :
       {std::pair<DataType, Real>{kFloat32, 3e38}, {kFloat64, 1.7e308}}) {
    Array out = Empty(dtype, {4});
    Histc::Call(Make(dtype, {5}, {-large, -large / 4, large / 4, large / 4, large}), 4, out);
    EXPECT_TRUE(out.Holds({1, 1, 2, 1}));
    Histc::Call(Make(dtype, {2}, {large, large}), 4, out);
    EXPECT_TRUE(out.Holds({0, 0, 2, 0}));
  }
}

DEVICE_TEST(HistcTest, EdgesMayLieBetweenIntegers) {
  const Array input = Make(kInt32, {4}, {0, 1, 2, 3});
  Array out = Empty(kInt32, {2});
  Histc::Call(input, 2, 0.5, 2.5, out);
  EXPECT_TRUE(out.Holds({1, 1}));
  Histc::Call(input, 2, 0.2, 0.8, out);
  EXPECT_TRUE(out.Holds({0, 0}));
}

DEVICE_TEST(HistcTest, RefusesEdgesThatRoundToOne) {
  EXPECT_REFUSED(Histc::Make(Like(kFloat32, {3}), 2, 5, 5.00000001, Like(kFloat32, {2})),
                 "histc: min is 5 and max is 5.00000001; expected edges that differ in float32");
}

DEVICE_TEST(HistcTest, TheRangeMustBeFinite) {
  const Array out = Empty(kFloat32, {4});
  const Array input = Make(kFloat32, {2}, {1, -INFINITY});
  EXPECT_EQ(BadData([&] { Histc::Call(input, 4, out); }),
            "histc: input has the element -inf; expected finite ones, or pass min and max");
  EXPECT_TRUE(out.KeepsGuards());
  EXPECT_REFUSED(Histc::Make(input, 4, 0, 1e39, out),
                 "histc: max is 1e+39; expected a finite float32");
  EXPECT_REFUSED(Histc::Make(input, 4, 3, 1, out),
                 "histc: max is 1; expected at least 3, which is min");
  EXPECT_REFUSED(Histc::Make(input, 0, out), "histc: bins is 0; expected 1 to 2147483647");
  EXPECT_REFUSED(Histc::Make(Like(kBool, {2}), 4, out),
                 "histc: input has dtype bool; expected numbers");
}

}  // namespace
}  // namespace infini::ops::testing
