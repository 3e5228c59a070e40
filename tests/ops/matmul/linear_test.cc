#include "base/linear.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(LinearTest);
DEVICE_SUITE(GroupedLinearTest);

// Small integers, whose sums are exact in any order. Returns them in row-major order.
std::vector<int> FillSmall(Draw& draw, Array& x) {
  const std::array small{Encode(-1, x.dtype()), Encode(0, x.dtype()), Encode(1, x.dtype()),
                         Encode(2, x.dtype())};
  x.Fill([&](auto&) { return small[draw.Below(4)]; });
  std::vector<int> values;
  for (const std::uint64_t bits : x.Flat())
    values.push_back(static_cast<int>(std::ranges::find(small, bits) - small.begin()) - 1);
  return values;
}

#ifndef __clang__
[[gnu::optimize("O2")]]
#endif
int Dot(const int* x, const int* y, std::size_t count) {
  int sum = 0;
  for (std::size_t i = 0; i < count; ++i) sum += x[i] * y[i];
  return sum;
}

// Values that use all their bits, so that the order of a sum shows in it.
std::vector<Real> Wavy(std::size_t count, float rate) {
  std::vector<Real> values(count);
  for (std::size_t i = 0; i < count; ++i) {
    const float phase = rate * static_cast<float>(i);
    values[i] = std::sin(phase) * std::exp2(4 * std::cos(3 * phase));
  }
  return values;
}

void CheckLinear(Draw& draw, Array input, Array weight, std::optional<Array> bias, Array out) {
  const std::size_t n = weight.shape()[0];
  const std::size_t k = weight.shape()[1];
  const std::vector<int> x = FillSmall(draw, input);
  const std::vector<int> w = FillSmall(draw, weight);
  const std::vector<int> b = bias ? FillSmall(draw, *bias) : std::vector<int>(n);
  std::size_t at = 0;
  ForEachPlace(out.shape(), [&](const Place& place) {
    out.Set(place,
            Encode(Dot(x.data() + at / n * k, w.data() + at % n * k, k) + b[at % n], out.dtype()));
    ++at;
  });
  RunPlanned<Linear>(out.device(), input, weight,
                     bias ? std::optional(bias->tensor()) : std::nullopt, out);
  EXPECT_TRUE(out.Matches());
}

PROPERTY_TEST(LinearTest, MatchesANaiveLoop, 150) {
  const DataType dtype = draw.Of({kBFloat16, kBFloat16, kFloat16, kFloat32, kFloat64, kInt32});
  const auto other = [&] { return ElementSize(dtype) == 2 && draw.OneIn(3) ? kFloat32 : dtype; };
  Shape rows = draw.Of<Shape>({{}, {0}, {1}, {2}, {7}, {9}, {17}, {35}, {100}, {2, 3}, {3, 2, 2}});
  const auto n = draw.Of<std::size_t>({0, 1, 5, 16, 33, 48});
  const auto k = draw.Of<std::size_t>({0, 1, 7, 32, 64, 72, 131});
  const auto ending = [&](std::size_t size) {
    Shape shape = rows;
    shape.push_back(size);
    return shape;
  };
  std::optional<Array> bias;
  if (draw.OneIn(2)) bias.emplace(draw.Input(other(), {n}));
  CheckLinear(draw, draw.Input(other(), ending(k)), draw.Input(dtype, {n, k}), std::move(bias),
              draw.Output(other(), ending(n)));
}

// Contiguous operands that take several tiles along each axis, for every pair of dtypes.
DEVICE_TEST(LinearTest, LongAxesMatchANaiveLoop) {
  Draw draw(device(), 1);
  for (const auto& [x, w] : {std::pair(kBFloat16, kBFloat16), std::pair(kFloat16, kFloat16),
                             std::pair(kFloat32, kBFloat16), std::pair(kFloat32, kFloat16),
                             std::pair(kFloat32, kFloat32), std::pair(kFloat64, kFloat64)}) {
    for (const auto& [m, n, k] :
         {std::array<std::size_t, 3>{1, 19, 2208}, {12, 600, 64}, {300, 20, 40}, {34, 32, 1056}}) {
      if (n * k > 30000 && w != kBFloat16) continue;
      SCOPED_TRACE(::testing::Message() << ToString(x) << ' ' << ToString(w) << ' ' << m);
      CheckLinear(draw, Empty(x, {m, k}), Empty(w, {n, k}), Empty(w, {n}), Empty(x, {m, n}));
    }
  }
}

DEVICE_TEST(LinearTest, MisalignedHalvesMatchANaiveLoop) {
  constexpr std::size_t kM = 3, kN = 70, kK = 520;
  Draw draw(device(), 1);
  CheckLinear(draw, Array(device(), kFloat16, {kM, kK}, Shifted(3)),
              Array(device(), kFloat16, {kN, kK}, Shifted(1)), std::nullopt,
              Empty(kFloat16, {kM, kN}));
}

DEVICE_TEST(LinearTest, IsAsAccurateAsASumInFloat32) {
  constexpr std::size_t kN = 3, kK = 4096;
  for (const auto& [x_type, w_type] :
       {std::pair(kBFloat16, kBFloat16), std::pair(kFloat16, kFloat16),
        std::pair(kFloat32, kBFloat16)}) {
    const Array x = Make(x_type, {kK}, Wavy(kK, 0.7F));
    const Array w = Make(w_type, {kN, kK}, Wavy(kN * kK, 1.3F));
    Array out = Empty(kFloat32, {kN});
    Linear::Call(x, w, out);
    out.Fetch();
    for (std::size_t j = 0; j < kN; ++j) {
      Real sum = 0, magnitudes = 0;
      for (std::size_t l = 0; l < kK; ++l) {
        sum += x.Value({l}) * w.Value({j, l});
        magnitudes += std::abs(x.Value({l}) * w.Value({j, l}));
      }
      EXPECT_LE(std::abs(out.Value({j}) - sum), 0x1p-22L * magnitudes) << ToString(x_type);
    }
  }
}

// 257 is no bfloat16, so rounding the product before the bias is added would give 256.
DEVICE_TEST(LinearTest, RoundsOnce) {
  const Array one = Make(kBFloat16, {}, {1});
  for (const std::size_t rows : {1, 120}) {
    for (const DataType bias : {kBFloat16, kFloat32}) {
      Array out = Empty(kBFloat16, {rows, 2});
      Linear::Call(one.tensor().Expand({rows, 257}), one.tensor().Expand({2, 257}),
                   Make(bias, {2}, {1, 1}).tensor(), out);
      EXPECT_TRUE(out.Holds(std::vector<Real>(rows * 2, 258)));
    }
  }
}

DEVICE_TEST(LinearTest, ASubnormalFactorCounts) {
  constexpr std::size_t kInputs = 256, kOutputs = 48;
  for (const std::size_t rows : {1, 150}) {
    for (const auto& [x, w] : {std::pair<Real, Real>{0x1p-130, 0x1p100}, {0x1p100, 0x1p-130}}) {
      const Array input = Make(kBFloat16, {rows, kInputs}, std::vector<Real>(rows * kInputs, x));
      std::vector<Real> weights(kOutputs * kInputs);
      for (std::size_t i = 0; i < kOutputs; ++i) weights[i * kInputs + 5 * i] = w;
      Array out = Empty(kBFloat16, {rows, kOutputs});
      Linear::Call(input, Make(kBFloat16, {kOutputs, kInputs}, weights), std::nullopt, out);
      EXPECT_TRUE(out.Holds(std::vector<Real>(rows * kOutputs, 0x1p-30))) << rows << " " << x;
    }
  }
}

DEVICE_TEST(LinearTest, TermsBelowTheLeastNormalAddUp) {
  constexpr std::size_t kInputs = 256, kOutputs = 48;
  // Odd rows and columns are tiny, so that ordinary and underflowing sums share their tiles.
  const auto alternating = [&](std::size_t rows) {
    std::vector<Real> values(rows * kInputs);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = i / kInputs % 2 == 1 ? 0x1p-65 : 1;
    return Make(kBFloat16, {rows, kInputs}, values);
  };
  for (const std::size_t rows : {2, 150}) {
    Array out = Empty(kBFloat16, {rows, kOutputs});
    Linear::Call(alternating(rows), alternating(kOutputs), std::nullopt, out);
    std::vector<Real> expected(rows * kOutputs);
    for (std::size_t i = 0; i < expected.size(); ++i)
      expected[i] = std::ldexp(Real{kInputs}, -65 * static_cast<int>(i / kOutputs % 2 + i % 2));
    EXPECT_TRUE(out.Holds(expected)) << rows;
  }
}

DEVICE_TEST(LinearTest, ARowDependsOnNeitherTheOthersNorAlignmentNorThreads) {
  constexpr std::size_t kN = 18, kK = 2120;
  for (const auto& [x_type, w_type] :
       {std::pair(kBFloat16, kBFloat16), std::pair(kFloat32, kFloat16),
        std::pair(kFloat32, kFloat32)}) {
    std::vector<std::uint64_t> alone;
    for (const std::size_t m : {1, 2, 7, w_type == kFloat32 ? 8 : 16}) {
      const Threads threads(m == 1 ? 1 : 3);
      // The last row is always the same, and the others hold NaN.
      std::vector<Real> rows((m - 1) * kK, NAN);
      std::ranges::copy(Wavy(kK, 0.7F), std::back_inserter(rows));
      Array out = Empty(kFloat32, {m, kN});
      RunPlanned<Linear>(device(), Make(x_type, {m, kK}, rows),
                         Make(w_type, {kN, kK}, Wavy(kN * kK, 1.3F), Shifted(m == 2 ? 1 : 0)), out);
      const std::vector<std::uint64_t> all = out.Fetch().Flat();
      if (m == 1) alone = all;
      EXPECT_EQ(std::vector(all.end() - kN, all.end()), alone) << ToString(w_type) << ' ' << m;
    }
  }
}

// The CPU has another method for a short K and for a weight that is contiguous along its outputs,
// and it splits a long K.
TEST(CpuLinearTest, ARowIsRightAndDependsOnNoOtherInEveryMethod) {
  for (const auto& [n, k, is_transposed] : {std::tuple(1100U, 3U, false),
                                            {600, 15, false},
                                            {600, 70, true},
                                            {70, 600, true},
                                            {2, 33000, false}}) {
    const Placement placement = is_transposed ? Placement{{1, n}} : Placement{};
    for (const DataType dtype : {kFloat16, kFloat32, kFloat64}) {
      SCOPED_TRACE(::testing::Message() << ToString(dtype) << ' ' << k);
      Draw draw({}, k);
      CheckLinear(draw, Array({}, dtype, {5, k}), Array({}, dtype, {n, k}, placement),
                  Array({}, dtype, {n}), Array({}, dtype, {5, n}));
      const Array weight({}, dtype, {n, k}, Wavy(std::size_t{n} * k, 1.3F), placement);
      std::vector<std::uint64_t> alone;
      for (const std::size_t m : {1, 6, k < 1000 ? 64 : 2}) {
        const Threads threads(m == 1 ? 1 : 3);
        std::vector<Real> rows((m - 1) * k, NAN);
        std::ranges::copy(Wavy(k, 0.7F), std::back_inserter(rows));
        Array out({}, dtype == kFloat64 ? kFloat64 : kFloat32, {m, n});
        RunPlanned<Linear>({}, Array({}, dtype, {m, k}, rows, {}), weight, out);
        const std::vector<std::uint64_t> all = out.Fetch().Flat();
        if (m == 1) alone = all;
        EXPECT_EQ(std::vector(all.end() - n, all.end()), alone) << m;
      }
    }
  }
}

DEVICE_TEST(LinearTest, ARowOfASmallCallDoesNotDependOnTheOthers) {
  const SmallCalls shortcuts;
  for (const auto& [n, k] : {std::array<std::size_t, 2>{20, 30}, {12, 1280}}) {
    std::vector<std::uint64_t> alone;
    for (const std::size_t m : {1, 3, 32}) {
      std::vector<Real> rows((m - 1) * k, NAN);
      std::ranges::copy(Wavy(k, 0.7F), std::back_inserter(rows));
      Array out = Empty(kFloat32, {m, n});
      RunPlanned<Linear>(device(), Make(kFloat32, {m, k}, rows),
                         Make(kFloat32, {n, k}, Wavy(n * k, 1.3F)), out);
      const std::vector<std::uint64_t> all = out.Fetch().Flat();
      if (m == 1) alone = all;
      EXPECT_EQ(std::vector(all.end() - static_cast<std::ptrdiff_t>(n), all.end()), alone) << m;
    }
  }
}

DEVICE_TEST(LinearTest, TakesAVectorOfWeightsAndABroadcastBias) {
  Array out = Empty(kFloat32, {2});
  Linear::Call(Make(kFloat32, {2, 2}, {1, 2, 3, 4}), Make(kFloat16, {2}, {10, 1}),
               Make(kFloat16, {}, {0.5}).tensor(), out);
  EXPECT_TRUE(out.Holds({12.5, 34.5}));
}

DEVICE_TEST(LinearTest, RefusesWhatDoesNotFit) {
  const auto f = [this](const Tensor::Shape& shape) { return Like(kFloat32, shape); };
  const auto h = [this](const Tensor::Shape& shape) { return Like(kFloat16, shape); };
  EXPECT_REFUSED(Linear::Make(f({}), f({2, 1}), f({2})),
                 "linear: input has shape []; expected at least one dimension");
  EXPECT_REFUSED(Linear::Make(f({3}), f({1, 2, 3}), f({2})),
                 "linear: weight has shape [1, 2, 3]; expected a matrix");
  EXPECT_REFUSED(
      Linear::Make(f({4, 3}), f({3, 2}), f({4, 2})),
      "linear: weight has shape [3, 2]; expected size 3 in dimension 1, as input has shape [4, 3]");
  EXPECT_REFUSED(Linear::Make(f({3}), f({2, 3}), f({3}), f({2})),
                 "linear: bias has shape [3]; expected one that broadcasts to [2]");
  EXPECT_REFUSED(Linear::Make(h({3}), f({2, 3}), f({2})),
                 "linear: input has dtype float16; expected float32, as weight has dtype float32");
  EXPECT_REFUSED(
      Linear::Make(h({3}), h({2, 3}), Like(kBFloat16, {2})),
      "linear: out has dtype bfloat16; expected float16 or float32, as weight has dtype float16");
}

void CheckGrouped(Draw& draw, Array rows, Array weights, const std::vector<std::size_t>& bounds,
                  Array offsets, Array out) {
  const std::size_t n = weights.shape()[1];
  const std::size_t k = weights.shape()[2];
  const std::vector<int> x = FillSmall(draw, rows);
  const std::vector<int> w = FillSmall(draw, weights);
  offsets.Fill([&](const Place& at) { return bounds[at[0]]; });
  ForEachPlace(out.shape(), [&](const Place& at) {
    int sum = 0;
    for (std::size_t e = 0; e + 1 < bounds.size(); ++e) {
      if (at[0] >= bounds[e] && at[0] < bounds[e + 1])
        sum = Dot(x.data() + at[0] * k, w.data() + (e * n + at[1]) * k, k);
    }
    out.Set(at, Encode(sum, out.dtype()));
  });
  RunPlanned<GroupedLinear>(out.device(), rows, weights, offsets, out);
  EXPECT_TRUE(out.Matches());
}

PROPERTY_TEST(GroupedLinearTest, MatchesANaiveLoop, 60) {
  const DataType dtype = draw.Of({kBFloat16, kFloat16, kFloat32});
  const auto experts = draw.Of<std::size_t>({0, 1, 2, 3, 5, 70});
  const auto m = draw.Of<std::size_t>({0, 1, 5, 5, 20, 70});
  const auto n = draw.Of<std::size_t>({0, 1, 8, 8, 21, 40});
  const auto k = draw.Of<std::size_t>({0, 3, 8, 24, 40});
  // A few cuts, so that many experts have no rows.
  const std::array cuts{std::size_t{0}, draw.Below(m + 1), draw.Below(m + 1), m, m};
  std::vector<std::size_t> bounds(experts + 1);
  for (std::size_t& bound : bounds) bound = cuts[draw.Below(cuts.size())];
  std::ranges::sort(bounds);
  CheckGrouped(draw, draw.Input(dtype, {m, k}), draw.Input(dtype, {experts, n, k}), bounds,
               draw.Output(draw.Of({kInt32, kInt64}), {experts + 1}), draw.Output(dtype, {m, n}));
}

// Segments of a few rows, of some dozens and of hundreds take different tiles.
DEVICE_TEST(GroupedLinearTest, LongAxesMatchANaiveLoop) {
  Draw draw(device(), 1);
  const auto check = [&](DataType dtype, const std::vector<std::size_t>& bounds, std::size_t m,
                         std::size_t n, std::size_t k) {
    SCOPED_TRACE(::testing::Message() << ToString(dtype) << ' ' << m);
    CheckGrouped(draw, Empty(dtype, {m, k}), Empty(dtype, {bounds.size() - 1, n, k}), bounds,
                 Empty(kInt32, {bounds.size()}), Empty(dtype, {m, n}));
  };
  for (const DataType dtype : {kBFloat16, kFloat16, kFloat32}) {
    check(dtype, {0, 0, 18, 18, 19}, 20, 72, 520);
    check(dtype, {0, 30}, 30, 136, 200);
    check(dtype, {0, 130}, 130, 8, 24);
  }
  check(kBFloat16, {0, 100}, 100, 264, 200);
  check(kFloat32, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, 12, 72, 8);
}

DEVICE_TEST(GroupedLinearTest, TakesWeightsThatAreContiguousAlongTheirOutputs) {
  Draw draw(device(), 1);
  const auto check = [&](DataType dtype, const std::vector<std::size_t>& bounds, std::size_t n,
                         std::size_t k) {
    SCOPED_TRACE(::testing::Message() << ToString(dtype) << ' ' << bounds.back());
    const auto pitch = static_cast<std::ptrdiff_t>(n);
    const Placement transposed{{pitch * static_cast<std::ptrdiff_t>(k), 1, pitch}};
    CheckGrouped(draw, Empty(dtype, {bounds.back(), k}),
                 Empty(dtype, {bounds.size() - 1, n, k}, transposed), bounds,
                 Empty(kInt32, {bounds.size()}), Empty(dtype, {bounds.back(), n}));
  };
  for (const DataType dtype : {kBFloat16, kFloat16, kFloat32}) {
    check(dtype, {0, 3, 5}, 72, 136);
    check(dtype, {0, 30}, 136, 72);
    check(dtype, {0, 100}, 72, 24);
  }
}

DEVICE_TEST(GroupedLinearTest, ARowDependsNeitherOnTheOthersNorOnTheRouting) {
  constexpr std::size_t kN = 8, kK = 136;
  for (const DataType dtype : {kBFloat16, kFloat32}) {
    std::vector<std::uint64_t> alone;
    for (const std::size_t m : {1, 3, 20, 110}) {
      const Threads threads(m == 1 ? 1 : 3);
      std::vector<Real> rows((m - 1) * kK, NAN);
      std::ranges::copy(Wavy(kK, 0.7F), std::back_inserter(rows));
      Array out = Empty(dtype, {m, kN});
      RunPlanned<GroupedLinear>(device(), Make(dtype, {m, kK}, rows, Shifted(m == 3 ? 1 : 0)),
                                Make(dtype, {1, kN, kK}, Wavy(kN * kK, 1.3F)),
                                Make(kInt64, {2}, {std::floor(Real(m) / 3), Real(m)}), out);
      const std::vector<std::uint64_t> all = out.Fetch().Flat();
      if (m == 1) alone = all;
      EXPECT_EQ(std::vector(all.end() - kN, all.end()), alone) << ToString(dtype) << ' ' << m;
    }
  }
}

DEVICE_TEST(GroupedLinearTest, AGraphFollowsTheOffsets) {
  const Array rows = Make(kFloat32, {3, 1}, {1, 2, 3});
  const Array weights = Make(kFloat32, {3, 1, 1}, {10, NAN, 100});
  Array offsets = Make(kInt32, {4}, {0, 3, 3, 3});
  Array out = Empty(kFloat32, {3, 1});
  const auto plan = GroupedLinear::Make(rows, weights, offsets, out);
  const Buffer workspace(plan->workspace_size_in_bytes(), device());
  const Stream stream(device());
  const Graph graph(stream, [&](Handle handle) {
    handle.set_workspace(workspace.data());
    handle.set_workspace_size_in_bytes(workspace.size_in_bytes());
    (*plan)(handle, rows, weights, offsets, out);
  });
  graph.Launch(stream);
  stream.Synchronize();
  EXPECT_TRUE(out.Holds({10, 20, 30}));
  offsets.Fill([](const Place& at) { return std::array{0U, 1U, 1U, 2U}[at[0]]; });
  graph.Launch(stream);
  stream.Synchronize();
  EXPECT_TRUE(out.Holds({10, 200, 0}));
}

DEVICE_TEST(GroupedLinearTest, OffsetsOutOfPlaceAreBadData) {
  const Array rows = Make(kFloat16, {4, 8}, std::vector<Real>(32, 1));
  const Array weights = Make(kFloat16, {2, 8, 8}, std::vector<Real>(128, 1));
  for (const auto& [bounds, culprit] : {std::pair<std::vector<Real>, std::string>{{0, 3, 2}, "2"},
                                        {{-1, 2, 4}, "-1"},
                                        {{0, 2, 5}, "5"},
                                        {{0, 2, -0x1p63L}, "-9223372036854775808"}}) {
    const Array out = Empty(kFloat16, {4, 8});
    EXPECT_EQ(BadData([&] { GroupedLinear::Call(rows, weights, Make(kInt64, {3}, bounds), out); }),
              "grouped_linear: offset " + culprit +
                  " is out of place; expected offsets that run from 0 to 4, in order");
    EXPECT_TRUE(out.KeepsGuards());
  }
  const Tensor none = rows.tensor().Slice(0, 0, 0);
  EXPECT_EQ(
      BadData([&] {
        GroupedLinear::Call(none, weights, Make(kInt32, {3}, {0, 0, 1}), Empty(kFloat16, {0, 8}));
      }),
      "grouped_linear: offset 1 is out of place; expected offsets that run from 0 to 0, in order");
}

DEVICE_TEST(GroupedLinearTest, RefusesWhatDoesNotFit) {
  const auto f = [this](const Tensor::Shape& shape) { return Like(kFloat32, shape); };
  const Tensor offsets = Like(kInt32, {3});
  EXPECT_REFUSED(GroupedLinear::Make(f({4, 3}), f({5, 3}), offsets, f({4, 5})),
                 "grouped_linear: weights has shape [5, 3]; expected a batch of matrices");
  EXPECT_REFUSED(GroupedLinear::Make(f({4, 3}), f({2, 3, 5}), offsets, f({4, 5})),
                 "grouped_linear: weights has shape [2, 3, 5]; expected size 3 in dimension 2, as "
                 "rows has shape [4, 3]");
  EXPECT_REFUSED(GroupedLinear::Make(f({4, 3}), f({3, 5, 3}), offsets, f({4, 5})),
                 "grouped_linear: offsets has shape [3]; expected [4]");
  EXPECT_REFUSED(GroupedLinear::Make(f({4, 3}), f({2, 5, 3}), f({3}), f({4, 5})),
                 "grouped_linear: offsets has dtype float32; expected int32 or int64");
  EXPECT_REFUSED(GroupedLinear::Make(f({4, 3}), Like(kFloat16, {2, 5, 3}), offsets, f({4, 5})),
                 "grouped_linear: weights has dtype float16; expected float32");
  EXPECT_REFUSED(GroupedLinear::Make(Like(kInt8, {4, 3}), f({2, 5, 3}), offsets, f({4, 5})),
                 "grouped_linear: rows has dtype int8; expected float16, bfloat16 or float32");
}

}  // namespace
}  // namespace infini::ops::testing
