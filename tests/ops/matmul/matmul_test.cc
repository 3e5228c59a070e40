#include "base/matmul.h"
#include "base/product.h"

#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(MatmulTest);

struct Sizes {
  std::size_t b, m, n, k;

  Shape Of(std::string_view letters) const {
    Shape shape;
    for (const char c : letters) shape.push_back(c == 'b' ? b : c == 'm' ? m : c == 'n' ? n : k);
    return shape;
  }
};

// Floats are small integers, so that their sums are exact in any order.
std::vector<std::uint64_t> Refill(Draw& draw, Array& x) {
  const DataType dtype = x.dtype();
  const std::array small{Encode(-1, dtype), Encode(0, dtype), Encode(1, dtype), Encode(2, dtype)};
  x.Fill([&](auto&) {
    return IsFloatingPoint(dtype) ? small[draw.Below(4)]
                                  : draw.Below(SIZE_MAX) >> (64 - 8 * ElementSize(dtype));
  });
  std::vector<std::uint64_t> values = x.Flat();
  if (!IsFloatingPoint(dtype)) return values;
  for (std::uint64_t& value : values)
    value = static_cast<std::uint64_t>(std::ranges::find(small, value) - small.begin() - 1);
  return values;
}

// The naive loop, in integers that wrap. A tensor that lacks a letter has size 1 there.
#ifndef __clang__
[[gnu::optimize("O2")]]
#endif
std::vector<std::uint64_t> Multiply(const std::uint64_t* a, const std::uint64_t* b, Sizes s,
                                    bool sums_batch) {
  std::vector<std::uint64_t> out((sums_batch ? 1 : s.b) * s.m * s.n);
  for (std::size_t item = 0; item < s.b; ++item) {
    for (std::size_t i = 0; i < s.m; ++i) {
      for (std::size_t j = 0; j < s.n; ++j) {
        std::uint64_t sum = 0;
        for (std::size_t l = 0; l < s.k; ++l)
          sum += a[(item * s.m + i) * s.k + l] * b[(item * s.k + l) * s.n + j];
        out[((sums_batch ? 0 : item) * s.m + i) * s.n + j] += sum;
      }
    }
  }
  return out;
}

// `input` is null if there is none, and may be `out`.
void Expect(Draw& draw, Sizes sizes, bool sums_batch, Array* input, Array& a, Array& b, int beta,
            int alpha, Array& out) {
  const DataType dtype = out.dtype();
  const auto products = Multiply(Refill(draw, a).data(), Refill(draw, b).data(), sizes, sums_batch);
  if (input != nullptr) Refill(draw, *input);
  const std::uint64_t* product = products.data();
  ForEachPlace(out.shape(), [&](const Place& at) {
    const std::uint64_t scaled = *product++ * static_cast<std::uint64_t>(alpha);
    if (!IsFloatingPoint(dtype))
      return out.Set(
          at, scaled + (input != nullptr ? input->Get(at) * static_cast<std::uint64_t>(beta) : 0));
    out.Set(at, Encode(static_cast<std::int64_t>(scaled) +
                           (input != nullptr ? beta * input->Value(at) : 0),
                       dtype));
  });
}

template <class Key>
void CheckDrawn(Draw& draw, DataType dtype, Sizes sizes, std::string_view a_letters,
                std::string_view b_letters, std::string_view out_letters) {
  const auto has = [&](char c) {
    return a_letters.find(c) != a_letters.npos || b_letters.find(c) != b_letters.npos;
  };
  sizes = {has('b') ? sizes.b : 1, has('m') ? sizes.m : 1, has('n') ? sizes.n : 1,
           has('k') ? sizes.k : 1};
  const bool sums_batch = !out_letters.starts_with('b');
  Array a = draw.Input(dtype, sizes.Of(a_letters));
  Array b = draw.Input(dtype, sizes.Of(b_letters));
  Array out = draw.Output(dtype, sizes.Of(out_letters));
  const Device device = out.device();
  if constexpr (std::is_base_of_v<Product<Key>, Key>) {
    Expect(draw, sizes, sums_batch, nullptr, a, b, 0, 1, out);
    RunPlanned<Key>(device, a, b, out);
  } else {
    Array other = draw.Input(dtype, draw.Part(out.shape()));
    Array& input = draw.OneIn(4) ? out : other;
    // Positive, since a sum of zeros may have either sign otherwise.
    const int beta = draw.Of({1, 1, 0, 2});
    const int alpha =
        std::max(draw.Of({1, 1, 1, 3, 0}), int{std::is_same_v<Key, Addr> && beta == 0});
    Expect(draw, sizes, sums_batch, &input, a, b, beta, alpha, out);
    RunPlanned<Key>(device, input, a, b, beta, alpha, out);
  }
  EXPECT_TRUE(out.Matches());
}

DataType AnyNumber(Draw& draw) {
  const DataType dtype = draw.Type();
  return dtype == kBool || draw.OneIn(4) ? kFloat32 : dtype;
}

PROPERTY_TEST(MatmulTest, AllMatchANaiveLoop, 300) {
  const auto side = [&] {
    return draw.OneIn(20) ? 0 : draw.Of<std::size_t>({1, 2, 3, 4, 5, 8, 9, 16, 17, 32, 33, 40, 70});
  };
  Sizes s{1, side(), side(), side()};
  s.b = draw.OneIn(20)          ? 0
        : s.m * s.n * s.k < 200 ? draw.Of<std::size_t>({1, 7, 150})
                                : 1 + draw.Below(3);
  const DataType dtype = AnyNumber(draw);
  switch (draw.Below(11)) {
    case 0:
      return CheckDrawn<Dot>(draw, dtype, {1, 1, 1, s.k * s.m}, "k", "k", "");
    case 1:
      return CheckDrawn<Mv>(draw, dtype, {1, s.m, 1, s.k * 5}, "mk", "k", "m");
    case 2:
      return CheckDrawn<Mm>(draw, dtype, s, "mk", "kn", "mn");
    case 3:
      return CheckDrawn<Addmv>(draw, dtype, {1, s.m * 3, 1, s.k * 2}, "mk", "k", "m");
    case 4:
      return CheckDrawn<Addmm>(draw, dtype, s, "mk", "kn", "mn");
    case 5:
      return CheckDrawn<Addr>(draw, dtype, {1, s.m, s.n * 4, 1}, "m", "n", "mn");
    case 6:
      return CheckDrawn<Addbmm>(draw, dtype, s, "bmk", "bkn", "mn");
    case 7:
    case 8:
      return CheckDrawn<Bmm>(draw, dtype, s, "bmk", "bkn", "bmn");
    default:
      return CheckDrawn<Baddbmm>(draw, dtype, s, "bmk", "bkn", "bmn");
  }
}

// Shapes that take several tiles, or split-K.
PROPERTY_TEST(MatmulTest, LongAndOblongShapesMatchANaiveLoop, 36) {
  const Sizes sizes = draw.Of<Sizes>({{1, 3000, 3, 3},
                                      {1, 2, 2500, 5},
                                      {2, 3, 3, 3000},
                                      {1, 1, 1100, 40},
                                      {1, 130, 1, 300},
                                      {1, 4, 40, 700},
                                      {1, 800, 9, 9},
                                      {1, 9, 33, 4200},
                                      {1, 135, 70, 20},
                                      {3, 1, 1, 9000}});
  CheckDrawn<Baddbmm>(draw, AnyNumber(draw), sizes, "bmk", "bkn", "bmn");
}

// For a `b` that is contiguous along K.
Placement ByColumns(Sizes s) {
  const auto k = static_cast<std::ptrdiff_t>(s.k);
  return {{k * static_cast<std::ptrdiff_t>(s.n), 1, k}};
}

DEVICE_TEST(MatmulTest, AFewRowsOfHalvesTimesARowMajorMatrixMatchANaiveLoop) {
  Draw draw(device(), 1);
  for (const auto& [dtype, s] :
       {std::pair(kBFloat16, Sizes{2, 1, 133, 1101}), std::pair(kFloat16, Sizes{1, 7, 2100, 18})}) {
    Array a = Empty(dtype, s.Of("bmk"));
    Array b = Empty(dtype, s.Of("bkn"));
    Array input = Empty(dtype, s.Of("n"));
    Array out = Empty(dtype, s.Of("bmn"));
    Expect(draw, s, false, &input, a, b, 2, 3, out);
    RunPlanned<Baddbmm>(device(), input, a, b, 2, 3, out);
    EXPECT_TRUE(out.Matches());
  }
}

// A few rows times a matrix that is contiguous along K, on either side.
DEVICE_TEST(MatmulTest, SkinnyShapesMatchANaiveLoop) {
  Draw draw(device(), 1);

  for (const auto& [dtype, s] :
       {std::pair(kBFloat16, Sizes{1, 3, 260, 130}), std::pair(kFloat16, Sizes{2, 260, 1, 130}),
        std::pair(kFloat32, Sizes{1, 2050, 2, 512}), std::pair(kFloat32, Sizes{2, 256, 5, 128})}) {
    Array a = Empty(dtype, s.Of("bmk"));
    Array b = Empty(dtype, s.Of("bkn"), ByColumns(s));
    Array input = Empty(dtype, s.Of("mn"));
    Array out = Empty(dtype, s.Of("bmn"));
    Expect(draw, s, false, &input, a, b, 2, 3, out);
    RunPlanned<Baddbmm>(device(), input, a, b, 2, 3, out);
    EXPECT_TRUE(out.Matches());
  }
}

PROPERTY_TEST(MatmulTest, SmallMatricesOfHalvesMatchANaiveLoop, 24) {
  const DataType dtype = draw.Of({kFloat16, kBFloat16});
  const auto side = [&] { return draw.Of<std::size_t>({16, 24, 32}); };
  const Sizes s{2, draw.Of<std::size_t>({17, 32}), side(), side()};
  const auto shift = [&] { return Shifted(draw.OneIn(4) ? 1 : 0); };
  Array a = Empty(dtype, s.Of("bmk"), shift());
  Array b = Empty(dtype, s.Of("bkn"), draw.OneIn(2) ? ByColumns(s) : shift());
  Array input = draw.Input(dtype, draw.Part(s.Of("bmn")));
  Array out = Empty(dtype, s.Of("bmn"), shift());
  const int beta = draw.Of({0, 2});
  Expect(draw, s, false, &input, a, b, beta, 3, out);
  RunPlanned<Baddbmm>(device(), input, a, b, beta, 3, out);
  EXPECT_TRUE(out.Matches());
}

Shape Joined(Shape batch, const Shape& matrix) {
  batch.insert(batch.end(), matrix.begin(), matrix.end());
  return batch;
}

// The element of a factor for the output at `at`, whose first `rank` coordinates are the batch.
Real FactorAt(const Array& factor, const Place& at, std::size_t rank, const Place& in_matrix) {
  return factor.Value(Joined({at.begin(), at.begin() + rank}, in_matrix));
}

PROPERTY_TEST(MatmulTest, MatmulBroadcastsBatchesAndTakesVectors, 80) {
  const DataType dtype = draw.Of({kFloat32, kBFloat16, kInt16, kFloat64});
  const auto side = [&] { return draw.Of<std::size_t>({0, 1, 2, 3, 3, 5, 5, 9}); };
  const std::size_t m = side(), n = side(), k = side();
  const auto batch = draw.Of<Shape>({{}, {3}, {2, 3}, {2, 1, 2}, {2, 3, 2}, {2, 0}});
  const bool has_m = !draw.OneIn(5);
  const bool has_n = !draw.OneIn(5);
  const Shape a_batch = has_m ? draw.Part(batch) : Shape{};
  const Shape b_batch = has_n ? draw.Part(batch) : Shape{};
  Array a = draw.Input(dtype, Joined(a_batch, has_m ? Shape{m, k} : Shape{k}));
  Array b = draw.Input(dtype, Joined(b_batch, has_n ? Shape{k, n} : Shape{k}));
  for (Array* factor : {&a, &b}) factor->Fill([&](auto&) { return Encode(draw.Below(4), dtype); });
  Shape shape = Broadcast(a_batch, b_batch);
  const std::size_t rank = shape.size();
  if (has_m) shape.push_back(m);
  if (has_n) shape.push_back(n);
  Array out = draw.Output(dtype, shape);
  ForEachPlace(shape, [&](const Place& at) {
    Real sum = 0;
    for (std::size_t l = 0; l < k; ++l) {
      sum += FactorAt(a, at, rank, has_m ? Place{at[rank], l} : Place{l}) *
             FactorAt(b, at, rank, has_n ? Place{l, at.back()} : Place{l});
    }
    out.Set(at, Encode(sum, dtype));
  });
  RunPlanned<Matmul>(device(), a, b, out);
  EXPECT_TRUE(out.Matches());
}

PROPERTY_TEST(MatmulTest, GemmTransposesAndAdds, 40) {
  const DataType dtype = draw.Of({kFloat32, kFloat16});
  const auto side = [&] { return draw.Of<std::size_t>({1, 2, 3, 9}); };
  const std::size_t m = side(), n = side(), k = side();
  const auto batch = draw.Of<Shape>({{}, {3}, {2, 2}});
  const std::optional<int> trans_a = draw.Of<std::optional<int>>({std::nullopt, 0, 1});
  const std::optional<int> trans_b = draw.Of<std::optional<int>>({std::nullopt, 0, 1});
  const std::optional<float> alpha = draw.Of<std::optional<float>>({std::nullopt, 0.0F, 0.5F});
  const std::optional<float> beta = draw.Of<std::optional<float>>({std::nullopt, 0.0F, 2.0F});
  const auto ordered = [](std::optional<int> swaps, std::size_t first, std::size_t second) {
    return swaps == 1 ? Shape{second, first} : Shape{first, second};
  };
  Array a = draw.Input(dtype, Joined(batch, ordered(trans_a, m, k)));
  Array b = draw.Input(dtype, Joined(draw.Part(batch), ordered(trans_b, k, n)));
  Array y = draw.Output(dtype, Joined(batch, {m, n}));
  Array other = draw.Input(dtype, draw.Part(y.shape()));
  Array* const c = draw.Of<Array*>({nullptr, &other, &y});
  for (Array* x : {&a, &b, &other, &y})
    x->Fill([&](auto&) { return Encode(draw.Below(4), dtype); });
  const std::size_t rank = batch.size();
  ForEachPlace(y.shape(), [&](const Place& at) {
    Real sum = 0;
    for (std::size_t l = 0; l < k; ++l) {
      sum += FactorAt(a, at, rank, ordered(trans_a, at[rank], l)) *
             FactorAt(b, at, rank, ordered(trans_b, l, at.back()));
    }
    y.Set(at, Encode(alpha.value_or(1) * sum + (c != nullptr ? beta.value_or(1) * c->Value(at) : 0),
                     dtype));
  });
  RunPlanned<Gemm>(device(), a, b, c != nullptr ? std::optional(c->tensor()) : std::nullopt, alpha,
                   beta, trans_a, trans_b, y);
  EXPECT_TRUE(y.Matches());
}

DEVICE_TEST(MatmulTest, EveryWidthOfElementsTakesEveryMethod) {
  Draw draw(device(), 1);
  for (const DataType dtype :
       {kInt8, kInt16, kInt32, kInt64, kFloat16, kBFloat16, kFloat32, kFloat64}) {
    SCOPED_TRACE(ToString(dtype));
    const std::size_t length = (66 << 10) / ElementSize(dtype) + 1;
    Array x = Empty(dtype, {length}, Shifted(1));
    Array y = Empty(dtype, {length});
    Array out = Empty(dtype, {});
    Expect(draw, {1, 1, 1, length}, true, nullptr, x, y, 0, 1, out);
    RunPlanned<Dot>(device(), x, y, out);
    EXPECT_TRUE(out.Matches());
    // Register tiles of one row and of four, in packs and not.
    for (const Sizes s : {Sizes{40, 4, 4, 4}, Sizes{3, 10, 8, 12}}) {
      for (const std::size_t shift : {0, 1}) {
        Array a = Empty(dtype, s.Of("bmk"), Shifted(shift));
        Array b = Empty(dtype, s.Of("bkn"));
        Array product = Empty(dtype, s.Of("bmn"));
        Expect(draw, s, false, nullptr, a, b, 0, 1, product);
        RunPlanned<Bmm>(device(), a, b, product);
        EXPECT_TRUE(product.Matches());
      }
    }
    CheckDrawn<Bmm>(draw, dtype, {3, 7, 5, 33}, "bmk", "bkn", "bmn");
    CheckDrawn<Addmm>(draw, dtype, {1, 40, 24, 16}, "mk", "kn", "mn");
  }
}

DEVICE_TEST(MatmulTest, AFactorOfZeroLeavesItsOperandsUnread) {
  for (const std::size_t side : {2, 40}) {
    const Array nan = Make(kFloat32, {side, side}, std::vector<Real>(side * side, NAN));
    const Array ones = Make(kFloat32, {side, side}, std::vector<Real>(side * side, 1));
    Array out = Make(kFloat32, {side, side}, std::vector<Real>(side * side, NAN));
    Addmm::Call(out, ones, ones, 0, 1, out);
    EXPECT_TRUE(out.Holds(std::vector<Real>(side * side, side)));
    Addmm::Call(nan, ones, ones, -0.0, -0.5, out);
    EXPECT_TRUE(out.Holds(std::vector<Real>(side * side, -0.5L * side)));
    Addmm::Call(ones, nan, nan, 3, 0, out);
    EXPECT_TRUE(out.Holds(std::vector<Real>(side * side, 3)));
  }
}

// 1 + 2^-20 is 1 in TF32, and a sum of ones in bfloat16 stops at 256.
DEVICE_TEST(MatmulTest, KeepsThePrecisionOfFloat32) {
  for (const std::size_t side : {4, 64}) {
    const Real fine = 1 + 0x1p-20L;
    std::vector<Real> identity(side * side);
    for (std::size_t i = 0; i < side; ++i) identity[i * side + i] = 1;
    Array out = Empty(kFloat32, {side, side});
    Mm::Call(Make(kFloat32, {side, side}, std::vector(side * side, fine)),
             Make(kFloat32, {side, side}, identity), out);
    EXPECT_TRUE(out.Holds(std::vector(side * side, fine)));

    // 301 is no bfloat16, so rounding the product first would give 300 or 304.
    const Tensor::Shape wide{7, side, 43};
    const Array one = Make(kBFloat16, {}, {1});
    const Tensor ones = one.tensor().Expand(wide);
    Array sums = Empty(kBFloat16, {side, side});
    Addbmm::Call(one, ones, ones.Transpose(1, 2), sums);
    EXPECT_TRUE(sums.Holds(std::vector<Real>(side * side, 302)));
  }
}

DEVICE_TEST(MatmulTest, AddrPromotesAndTakesBools) {
  Array out = Empty(kFloat64, {2, 2});
  Addr::Call(Make(kInt32, {2}, {10, -20}), Make(kFloat16, {2}, {0.5, 2}),
             Make(kFloat64, {2}, {1, 3}), out);
  EXPECT_TRUE(out.Holds({10.5, -18.5, 12, -14}));
  Array flags = Make(kBool, {2, 2}, {1, 0, 1, 0});
  const Array first = Make(kBool, {2}, {1, 0});
  Addr::Call(flags, first, Make(kBool, {2}, {1, 1}), 256, true, flags);
  EXPECT_TRUE(flags.Holds({1, 1, 1, 0}));
}

DEVICE_TEST(MatmulTest, IntegersTruncateTheirFactors) {
  const Array x = Make(kInt32, {1, 1}, {5});
  Array out = Empty(kInt32, {1, 1});
  Addmm::Call(x, x, x, 2.9, -1.5, out);
  EXPECT_TRUE(out.Holds({-15}));
}

DEVICE_TEST(MatmulTest, GivesTheSameBitsAtAnyAlignmentAndThreadCount) {
  for (const Sizes s : {Sizes{1, 1, 1, 40001}, Sizes{2, 3, 5, 3001}}) {
    const auto values = [](std::size_t count) {
      std::vector<Real> list(count);
      for (std::size_t i = 0; i < count; ++i) list[i] = std::sin(static_cast<float>(i));
      return list;
    };
    std::vector<std::vector<std::uint64_t>> results;
    for (const std::size_t shift : {0, 1}) {
      const Threads threads(shift == 0 ? 1 : 3);
      const Array a = Make(kFloat32, s.Of("bmk"), values(s.b * s.m * s.k), Shifted(shift));
      const Array b = Make(kFloat32, s.Of("bkn"), values(s.b * s.k * s.n));
      Array out = Empty(kFloat32, s.Of("bmn"));
      RunPlanned<Bmm>(device(), a, b, out);
      results.push_back(out.Fetch().Flat());
    }
    EXPECT_EQ(results[0], results[1]);
  }
}

DEVICE_TEST(MatmulTest, RefusesWhatDoesNotFit) {
  const auto f = [this](const Tensor::Shape& shape) { return Like(kFloat32, shape); };
  EXPECT_REFUSED(Mm::Make(f({2}), f({2, 2}), f({2})), "mm: input has shape [2]; expected a matrix");
  EXPECT_REFUSED(
      Mv::Make(f({2, 3}), f({2}), f({2})),
      "mv: vec has shape [2]; expected size 3 in dimension 0, as input has shape [2, 3]");
  EXPECT_REFUSED(Bmm::Make(f({4, 2, 2}), f({1, 2, 2}), f({4, 2, 2})),
                 "bmm: mat2 has shape [1, 2, 2]; expected size 4 in dimension 0, as input has "
                 "shape [4, 2, 2]");
  EXPECT_REFUSED(Dot::Make(f({2}), Like(kInt32, {2}), f({})),
                 "dot: tensor has dtype int32; expected float32");
  EXPECT_REFUSED(Dot::Make(f({2}), f({2}), f({1})), "dot: out has shape [1]; expected []");
  const Tensor flags = Like(kBool, {2, 2});
  EXPECT_REFUSED(Mm::Make(flags, flags, flags),
                 "mm: input has dtype bool; expected an integer or a float");
  EXPECT_REFUSED(Addmv::Make(f({3}), f({1, 2}), f({2}), f({1})),
                 "addmv: input has shape [3]; expected one that broadcasts to [1]");

  EXPECT_REFUSED(Matmul::Make(f({2}), f({}), f({2})),
                 "matmul: other has shape []; expected at least one dimension");
  EXPECT_REFUSED(Matmul::Make(f({2, 1, 1}), f({3, 1, 1}), f({3, 1, 1})),
                 "matmul: input has shape [2, 1, 1] and other has shape [3, 1, 1]; expected "
                 "batches that broadcast");
  EXPECT_REFUSED(Gemm::Make(f({2}), f({2, 2}), f({2})),
                 "gemm: a has shape [2]; expected a matrix or a batch of matrices");
  EXPECT_REFUSED(Gemm::Make(f({2, 3}), f({3, 4}), std::nullopt, 1, 0, 1, 0, f({3, 4})),
                 "gemm: b has shape [3, 4]; expected size 2 in dimension 0, as a has shape [2, 3]");

  const Array x = Empty(kInt8, {2, 2});
  const Array out = Empty(kInt8, {2, 2});
  const Tensor row = x.tensor().Select(0, 0);
  EXPECT_REFUSED(Addmm::Call(x, x, x, 200, 1, out), "addmm: beta 200 overflows int8");
  EXPECT_REFUSED(Addr::Call(x, row, row, 1, 0.5, out),
                 "addr: alpha is the float 0.5; expected an integer for a result of int8");
  EXPECT_NE(Refusal([&] { Mm::Call(x, x, x); }).find("overlaps"), std::string::npos);
  EXPECT_TRUE(out.Matches());
}

}  // namespace
}  // namespace infini::ops::testing
