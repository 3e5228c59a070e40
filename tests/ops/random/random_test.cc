#include "base/random.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "math/distributions.h"
#include "math/philox.h"
#include "statistics.h"
#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

using enum DataType;
using Words = std::array<std::uint32_t, 4>;

DEVICE_SUITE(RandomTest);

// The known answers that Random123 publishes for Philox4x32-10.
TEST(PhiloxTest, GivesThePublishedVectors) {
  constexpr std::uint64_t kOnes = ~std::uint64_t{0};
  EXPECT_EQ(math::Philox(0, 0, 0), (Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(math::Philox(kOnes, kOnes, kOnes),
            (Words{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
  EXPECT_EQ(math::Philox(0x299f31d0a4093822, 0x85a308d3243f6a88, 0x0370734413198a2e),
            (Words{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

// The reference: a stream as docs/random.md defines it, read from its start.
struct Bits {
  std::uint64_t Next(int bits) {
    if (bits == 64) {
      const std::uint64_t low = Next(32);
      return low | Next(32) << 32;
    }
    ++words;
    return math::Philox(seed, (words - 1) / 4, offset)[(words - 1) % 4];
  }

  std::uint64_t NextBelow(std::uint64_t range) {
    const __uint128_t product = __uint128_t{rest ? *rest : Next(64)} * range;
    if (range > 1ULL << 32) return (__uint128_t{Next(64)} * range + (product >> 64)) >> 64;
    const bool gives_two = range <= 1 << 16 || std::has_single_bit(range);
    rest = gives_two && !rest ? std::optional<std::uint64_t>(product) : std::nullopt;
    return product >> 64;
  }

  std::uint64_t seed, offset, words = 0;
  std::optional<std::uint64_t> rest{};
};

Bits AnyStream(Draw& draw) { return {draw.Element(kUInt64), draw.Element(kUInt64)}; }
DataType AnyFloat(Draw& draw) { return draw.Of({kFloat16, kBFloat16, kFloat32, kFloat64}); }

int DigitsOf(DataType dtype) {
  return dtype == kBFloat16 ? 8 : dtype == kFloat16 ? 11 : dtype == kFloat32 ? 24 : 53;
}

// Passes the seed and the offset as numbers or in a tensor.
template <class Key, class... Leading>
void RunSeeded(Draw& draw, const Bits& bits, const Array& out, const Leading&... leading) {
  if (draw.OneIn(2)) return RunPlanned<Key>(out.device(), leading..., bits.seed, bits.offset, out);
  Array state = draw.Output(draw.Of({kInt64, kUInt64}), {2});
  state.Fill([&](const Place& at) { return at[0] == 0 ? bits.seed : bits.offset; });
  RunPlanned<Key>(out.device(), leading..., state, out);
  Synchronize(out.device());
}

PROPERTY_TEST(RandomTest, RandTakesTheHighBitsOfEachWord, 100) {
  Bits bits = AnyStream(draw);
  Array out = draw.Output(AnyFloat(draw), draw.AnyShape());
  RunSeeded<Rand>(draw, bits, out, Dims(out.shape()));
  std::vector<Real> values(Count(out.shape()));
  for (Real& value : values) {
    value = out.dtype() == kFloat64 ? (bits.Next(64) >> 11) * 0x1p-53L
                                    : (bits.Next(32) >> 8) * 0x1p-24L;
    if (value > 0)
      value -= std::fmod(value, std::ldexp(Real{1}, std::ilogb(value) + 1 - DigitsOf(out.dtype())));
  }
  EXPECT_TRUE(out.Holds(values));
}

// Only a call of this size makes a GPU's threads loop.
DEVICE_TEST(RandomTest, ALargeCallGoesOnWithTheSameStream) {
  constexpr std::size_t kCount = (1 << 20) + 5;
  Array out = Empty(kUInt8, {kCount});
  Randint::Call(0, 256, kCount, 1, out);
  Array on_cpu({}, kUInt8, {kCount});
  Randint::Call(0, 256, kCount, 1, on_cpu);
  EXPECT_TRUE(out.Holds(FetchValues(on_cpu)));
  EXPECT_EQ(out.Get({kCount - 1}), math::Philox(1, kCount / 4, 0)[1] >> 24);
}

Real TrueExponential(std::uint64_t word, int bits) {
  const std::uint64_t rest = ~word & ~std::uint64_t{0} >> (64 - bits);
  return word < rest ? -std::log1p(-std::ldexp(word + 0.5L, -bits))
                     : -std::log(std::ldexp(rest + 0.5L, -bits));
}

PROPERTY_TEST(RandomTest, RandnIsBoxMullerAndHasTheBitsOfTheCpu, 100) {
  Bits bits = AnyStream(draw);
  Array out = draw.Output(AnyFloat(draw), draw.AnyShape());
  RunSeeded<Randn>(draw, bits, out, Dims(out.shape()));
  Array on_cpu({}, out.dtype(), out.shape());
  Randn::Call(out.shape(), bits.seed, bits.offset, on_cpu);
  const std::vector<Real> values = FetchValues(on_cpu);
  EXPECT_TRUE(out.Holds(values));

  const int width = out.dtype() == kFloat64 ? 64 : 32;
  const Real steps = ElementSize(out.dtype()) == 2 ? 1.01 : 4;
  for (std::size_t i = 0; i + 1 < values.size(); i += 2) {
    const Real radius = std::sqrt(2 * TrueExponential(bits.Next(width), width));
    const Real angle = 2 * kPi * std::ldexp(static_cast<Real>(bits.Next(width)), -width);
    const Real tolerance = steps * std::ldexp(radius, -DigitsOf(out.dtype()));
    ASSERT_LE(std::abs(values[i] - radius * std::cos(angle)), tolerance) << i;
    ASSERT_LE(std::abs(values[i + 1] - radius * std::sin(angle)), tolerance) << i;
  }
}

// A seed that leads to such words is too rare to search for.
TEST(DistributionsTest, TheExtremeWordsStayInRangeAndAccurate) {
  constexpr Words kOnes{~0U, ~0U, ~0U, ~0U};
  EXPECT_EQ(math::Uniform<float>{}(kOnes)[0], 1 - 0x1p-24F);
  EXPECT_EQ(math::Uniform<double>{}(kOnes)[0], 1 - 0x1p-53);
  EXPECT_EQ(math::Widen(math::Uniform<math::BFloat16>{}(kOnes)[0]), 1 - 0x1p-8F);
  EXPECT_EQ(math::Widen(math::Uniform<math::Float16>{}(kOnes)[0]), 1 - 0x1p-11F);
  EXPECT_EQ((math::Integers<std::uint64_t, 2>{5, 1ULL << 32}(kOnes)[0]), (1ULL << 32) + 4);
  EXPECT_EQ((math::WideIntegers{0, ~0ULL}(kOnes)[0]), ~0ULL - 1);
  for (int shift = 0; shift <= 64; ++shift) {
    const std::uint64_t small = shift < 64 ? 0x9e3779b97f4a7c15 >> shift : 0;
    for (const std::uint64_t word : {small, ~small}) {
      const auto half = static_cast<std::uint32_t>(word >> 32);
      EXPECT_LT(std::abs(math::Exponential<double>(word) / TrueExponential(word, 64) - 1), 5e-16);
      EXPECT_LT(std::abs(math::Exponential<float>(half) / TrueExponential(half, 32) - 1), 3e-7);
    }
  }
}

PROPERTY_TEST(RandomTest, RandintScalesEachWordToTheRange, 300) {
  Bits bits = AnyStream(draw);
  Array out = draw.Output(draw.Type(), draw.AnyShape());
  const DataType dtype = out.dtype();
  const Real limit = IsFloatingPoint(dtype) ? std::ldexp(Real{1}, DigitsOf(dtype))
                                            : std::min<Real>(Highest(dtype), INT64_MAX - 1);
  const Real floor = IsFloatingPoint(dtype) ? -limit : Lowest(dtype);
  const auto low = static_cast<std::int64_t>(draw.Of<Real>({floor, 0, 1, limit - 1}));
  const auto high = static_cast<std::int64_t>(std::min(
      limit + 1, low + draw.Of<Real>({1, 7, 0x1p16 - 1, 0x1p16 + 1, 0x1p32, 0x1p32 + 1, 0x1p64})));
  RunSeeded<Randint>(draw, bits, out, low, high, Dims(out.shape()));
  std::vector<Real> values(Count(out.shape()));
  const auto range = static_cast<std::uint64_t>(static_cast<Real>(high) - low);
  for (Real& value : values) value = static_cast<Real>(low) + bits.NextBelow(range);
  EXPECT_TRUE(out.Holds(values));
}

// Bins each pair of neighbours into a grid of 16 by 16, which tests their independence too.
template <class Cdf>
::testing::AssertionResult PairsAreUniform(const std::vector<Real>& values, const Cdf& cdf) {
  std::vector<int> cells;
  for (std::size_t i = 0; i + 1 < values.size(); i += 2)
    cells.push_back(static_cast<int>(16 * cdf(values[i])) * 16 +
                    static_cast<int>(16 * cdf(values[i + 1])));
  return AreUniform(cells, 256);
}

DEVICE_TEST(RandomTest, EachDistributionPassesAChiSquareTest) {
  constexpr std::int64_t kCount = 40000;
  for (const DataType dtype : {kBFloat16, kFloat32, kFloat64}) {
    Array out = Empty(dtype, {kCount});
    Rand::Call(kCount, 1, out);
    EXPECT_TRUE(PairsAreUniform(FetchValues(out), [](Real x) { return x; }));
    Randn::Call(kCount, 2, out);
    EXPECT_TRUE(PairsAreUniform(FetchValues(out),
                                [](Real x) { return std::erfc(-x / std::sqrt(2.0L)) / 2; }));
  }
  // With 64 bits for each value, the large range would favour the multiples of 3.
  for (const std::int64_t high : {std::int64_t{48}, std::int64_t{3} << 61}) {
    Array out = Empty(kInt64, {kCount});
    Randint::Call(-high, high, kCount, 3, out);
    const std::vector<Real> values = FetchValues(out);
    EXPECT_TRUE(PairsAreUniform(values, [=](Real x) { return (x + high) / high / 2; }));
    EXPECT_TRUE(PairsAreUniform(values, [=](Real x) { return std::fmod(x + high, 48) / 48; }));
  }
}

TEST(RandomStreamsTest, NeighbouringSeedsAndOffsetsAreIndependent) {
  std::vector<float> across_seeds(20000), across_offsets(20000);
  for (std::size_t i = 0; i < across_seeds.size(); ++i) {
    Rand::Call(Dims(), i, 0, Tensor(&across_seeds[i], {}, kFloat32));
    Rand::Call(Dims(), 0, i, Tensor(&across_offsets[i], {}, kFloat32));
  }
  for (const std::vector<float>& values : {across_seeds, across_offsets})
    EXPECT_TRUE(PairsAreUniform({values.begin(), values.end()}, [](Real x) { return x; }));
}

std::vector<std::uint64_t> KeysOf(Bits bits, std::size_t n) {
  std::vector<std::uint64_t> keys(n);
  for (std::uint64_t& key : keys) key = bits.NextBelow(1ULL << 32);
  return keys;
}

// The reference. `ties` gets the number of swaps among equal keys that moved something.
std::vector<Real> Permutation(const Bits& bits, std::size_t n, int* ties = nullptr) {
  const std::vector<std::uint64_t> keys = KeysOf(bits, n);
  std::vector<std::pair<std::uint64_t, Real>> sorted(n);
  for (std::size_t i = 0; i < n; ++i) sorted[i] = {keys[i], i};
  std::ranges::sort(sorted);
  std::vector<Real> order;
  for (std::size_t i = 0, first = 0; i < n; ++i) {
    order.push_back(sorted[i].second);
    if (sorted[i].first != sorted[first].first) first = i;
    if (first == i) continue;
    const Words words = math::Philox(bits.seed, (1ULL << 63) + i, bits.offset);
    const std::size_t other = first + ((words[1] * (i - first + 1)) >> 32);
    std::swap(order[i], order[other]);
    if (ties != nullptr && other != i) ++*ties;
  }
  return order;
}

PROPERTY_TEST(RandomTest, RandpermSortsByRandomKeys, 30) {
  const Bits bits = AnyStream(draw);
  const DataType dtype = draw.Of({kInt64, kInt64, kInt32, kInt16, kFloat16, kFloat64});
  const auto n = draw.Of<std::size_t>({0, 1, 2, draw.Below(70), draw.Below(2049)});
  Array out = draw.Output(dtype, {n});
  RunSeeded<Randperm>(draw, bits, out, n);
  EXPECT_TRUE(out.Holds(Permutation(bits, n)));
}

DEVICE_TEST(RandomTest, RandpermShufflesEqualKeys) {
  constexpr std::size_t kCount = 12000;
  constexpr Bits kWithTie{12, 0};
  int ties = 0;
  Array out = Empty(kInt64, {kCount});
  RunPlanned<Randperm>(device(), kCount, kWithTie.seed, out);
  EXPECT_TRUE(out.Holds(Permutation(kWithTie, kCount, &ties)));
  EXPECT_GT(ties, 0);
}

TEST(RandpermTest, AllOrdersAreEquallyLikelyWithAndWithoutTies) {
  using Order = std::array<std::int64_t, 4>;
  std::map<Order, double> chances;
  for (Order order{0, 1, 2, 3}; chances.size() < 24; std::ranges::next_permutation(order))
    chances[order] = 1.0 / 24;
  std::vector<Order> sorted(10000), tied(10000, {0, 1, 2, 3});
  const std::uint32_t equal_keys[4] = {};
  for (std::size_t i = 0; i < sorted.size(); ++i) {
    Randperm::Call(4, 5, i, Tensor(sorted[i].data(), {4}, kInt64));
    for (int first = 0; first < 4; ++first)
      math::ShuffleTiesAt({5, i}, equal_keys, tied[i].data(), 4, first);
  }
  EXPECT_TRUE(Follows(sorted, chances));
  EXPECT_TRUE(Follows(tied, chances));
}

DEVICE_TEST(RandomTest, OnePlanServesEverySeedAndAGraphFollowsItsState) {
  Array first = Empty(kFloat32, {50});
  Array second = Empty(kFloat32, {50});
  Array state = Make(kInt64, {2}, {0, 0});
  const auto plan = Rand::Make(50, 0, first);
  const Stream stream(device());
  Rand::Call(50, state, second);
  Synchronize(device());
  const Graph graph(stream, [&](const Handle& handle) { Rand::Call(handle, 50, state, second); });
  std::set<std::vector<Real>> results;
  for (const auto& [seed, offset] : {std::pair{-1, 0}, {-1, 1}, {9, 1}}) {
    (*plan)(50, seed, offset, first);
    state.Fill([values = std::array{seed, offset}](const Place& at) { return values.at(at[0]); });
    graph.Launch(stream);
    stream.Synchronize();
    EXPECT_TRUE(second.Holds(*results.insert(FetchValues(first)).first));
  }
  EXPECT_EQ(results.size(), 3);
}

DEVICE_TEST(RandomTest, RefusesWhatHasNoMeaning) {
  const Tensor floats = Like(kFloat32, {3});
  EXPECT_REFUSED(Rand::Make(3, 0.5, floats), "rand: seed is 0.5; expected an integer");
  EXPECT_REFUSED(Randn::Make(3, 0, true, floats), "randn: offset is true; expected an integer");
  EXPECT_REFUSED(Rand::Make(4, 0, floats), "rand: out has shape [3]; expected [4]");
  EXPECT_REFUSED(Rand::InferOutput({2, -1}, 0), "rand: size is [2, -1]; expected none below 0");
  EXPECT_REFUSED(Randn::Make(3, 0, Like(kInt32, {3})),
                 "randn: the dtype is int32; expected a float");
  EXPECT_REFUSED(Rand::Make(3, Like(kInt64, {1}), floats),
                 "rand: state has shape [1]; expected [2]");
  EXPECT_REFUSED(Rand::Make(3, Like(kInt32, {2}), floats),
                 "rand: state has dtype int32; expected int64");
  EXPECT_REFUSED(Randint::Make(5, 5, 3, 0, floats),
                 "randint: high is 5; expected more than low, which is 5");
  EXPECT_REFUSED(Randint::Make(-1, 5, 3, 0, Like(kUInt8, {3})),
                 "randint: the range is -1 to 4; expected one within 0 to 255, which uint8 holds");
  EXPECT_REFUSED(Randint::Make(0, 3, 3, 0, Like(kBool, {3})),
                 "randint: the range is 0 to 2; expected one within 0 to 1, which bool holds");
  EXPECT_REFUSED(Randperm::InferOutput(-1, 0), "randperm: n is -1; expected at least 0");
  EXPECT_REFUSED(
      Randperm::Make(258, 0, Like(kBFloat16, {258})),
      "randperm: the range is 0 to 257; expected one within -256 to 256, which bfloat16 holds");
}

}  // namespace
}  // namespace infini::ops::testing
