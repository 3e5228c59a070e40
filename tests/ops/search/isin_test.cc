#include "base/isin.h"

#include <cmath>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "compared.h"
#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(IsinTest);

// The reference.
std::vector<Real> Members(const Array& elements, const Array& tests, bool invert) {
  const Compared compared(elements, tests);
  std::set<Real> set;
  for (const std::uint64_t bits : tests.Flat()) {
    if (const Real value = compared(bits, tests.dtype()); !std::isnan(value)) set.insert(value);
  }
  std::vector<Real> members;
  for (const std::uint64_t bits : elements.Flat()) {
    const Real value = compared(bits, elements.dtype());
    members.push_back((!std::isnan(value) && set.contains(value)) != invert ? 1 : 0);
  }
  return members;
}

// Most elements are test elements, or one bit pattern away from one.
void FillElements(Draw& draw, const Array& tests, Array& elements) {
  const std::vector<std::uint64_t> pool = tests.Flat();
  const DataType dtype = elements.dtype();
  const std::uint64_t mask = ~std::uint64_t{0} >> (64 - 8 * ElementSize(dtype));
  const Draw::Unguided unguided(draw);
  elements.Fill([&](const Place&) {
    if (pool.empty() || draw.OneIn(4)) return draw.Element(dtype);
    return (Cast(pool[draw.Below(pool.size())], tests.dtype(), dtype) + draw.Below(3) - 1) & mask;
  });
}

PROPERTY_TEST(IsinTest, MatchesAnOrderedSet, 300) {
  const Array tests = draw.Keys(draw.Type(), draw.SmallShape());
  Array elements = draw.Output(PartnerOf(tests.dtype(), draw), draw.SmallShape());
  FillElements(draw, tests, elements);
  const bool invert = draw.OneIn(2);
  Array out = draw.Output(draw.Of({kBool, kUInt8}), elements.shape());
  RunPlanned<Isin>(device(), elements, tests, draw.OneIn(2), invert, out);
  EXPECT_TRUE(out.Holds(Members(elements, tests, invert)));
}

// The counts fill a GPU's shared table as far as it goes, and then need one in global memory.
DEVICE_TEST(IsinTest, EverySetTakesEveryWidthAndSkew) {
  Draw draw(device(), 0);
  for (const DataType dtype : {kInt8, kFloat16, kFloat32, kInt64}) {
    for (const std::size_t count : {20, 2048, 4096, 4097}) {
      for (const Pattern pattern :
           {Pattern::kRandom, Pattern::kNarrow, Pattern::kClustered, Pattern::kZerosAndNans}) {
        SCOPED_TRACE(std::string(ToString(dtype)) + " " + std::to_string(count) + NameOf(pattern));
        const Array tests = Patterned(pattern, device(), dtype, {count});
        Array elements = Empty(dtype, {2100});
        FillElements(draw, tests, elements);
        Array out = Empty(kBool, {2100});
        RunPlanned<Isin>(device(), elements, tests, out);
        EXPECT_TRUE(out.Holds(Members(elements, tests, false)));
      }
    }
  }
}

DEVICE_TEST(IsinTest, ARangeMayJustFitABitmapOrJustNot) {
  Array out = Empty(kBool, {5});
  for (int bits = 16; bits <= 18; ++bits) {
    for (const Real high : {std::ldexp(1.0L, bits) - 6, std::ldexp(1.0L, bits) - 5}) {
      const Array tests = Make(kInt64, {2}, {high, -5});
      const Array elements = Make(kInt64, {5}, {-6, -5, high - 1, high, high + 1});
      RunPlanned<Isin>(device(), elements, tests, out);
      EXPECT_TRUE(out.Holds({0, 1, 0, 1, 0}));
    }
  }
}

DEVICE_TEST(IsinTest, ThreadsShareALargeSet) {
  const Threads threads(3);
  Array tests = Empty(kInt64, {20000});
  tests.Fill([](const Place& at) { return at[0] % 15000 * 0x100000001; });
  Array elements = Empty(kInt64, {20000});
  elements.Fill([](const Place& at) { return at[0] * 0x100000001; });
  Array out = Empty(kBool, {20000});
  RunPlanned<Isin>(device(), elements, tests, out);
  EXPECT_TRUE(out.Holds(Members(elements, tests, false)));
}

DEVICE_TEST(IsinTest, EitherSideMayBeANumber) {
  const Array x = Make(kUInt8, {3}, {0, 7, 255});
  Array each = Empty(kBool, {3});
  Array one = Empty(kUInt8, {});
  Isin::Call(x, 7.0, false, false, each);
  EXPECT_TRUE(each.Holds({0, 1, 0}));
  Isin::Call(x, 256, false, true, each);
  EXPECT_TRUE(each.Holds({1, 1, 1}));
  Isin::Call(255, x, one);
  EXPECT_TRUE(one.Holds({1}));
  Isin::Call(255, x, false, true, one);
  EXPECT_TRUE(one.Holds({0}));
  Isin::Call(7.5, x, one);
  EXPECT_TRUE(one.Holds({0}));
  Isin::Call(7, Like(kUInt8, {0}), false, true, one);
  EXPECT_TRUE(one.Holds({1}));
}

DEVICE_TEST(IsinTest, Refusals) {
  const Tensor x = Like(kInt64, {3});
  EXPECT_REFUSED(Isin::Make(x, x, x), "isin: out has dtype int64; expected bool or uint8");
  EXPECT_REFUSED(Isin::Make(1, x, Like(kBool, {3})), "isin: out has shape [3]; expected []");
  EXPECT_REFUSED(Isin::Make(x, Like(kUInt64, {2}), Like(kBool, {3})),
                 "isin: no dtype holds both int64 and uint64");
}

}  // namespace
}  // namespace infini::ops::testing
