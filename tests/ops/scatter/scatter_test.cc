// The scatter operators.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "support/fixture.h"
#include "support/scattering.h"

#include "base/index_add.h"
#include "base/index_copy.h"
#include "base/put.h"
#include "base/scatter.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(ScatterTest);

// What the cases of all six operators share.
struct Case {
  Case(Draw& draw, Device device, Merge merge)
      : mode(!draw.OneIn(3)),
        merging{.merge = merge},
        in_place(draw.OneIn(2)),
        input(draw.Input(AnyType(draw, merge),
                         IsEmulated(device) ? draw.SmallShape() : draw.AnyShape(), in_place)),
        other(draw.Output(input.dtype(), input.shape())),
        dim(draw.Dim(input.shape(), axis)),
        size(input.shape().empty() ? 1 : input.shape()[axis]) {
    FillExact(draw, merge, input, 1);
  }

  static DataType AnyType(Draw& draw, Merge merge) {
    const DataType dtype = draw.OneIn(3) ? draw.Of({kFloat32, kBFloat16}) : draw.Type();
    return merge == Merge::kMean && dtype == kBool ? kInt8 : dtype;
  }

  // How many indices to draw into `dests`: few, about as many, or far more.
  std::size_t IndexCount(Draw& draw, std::size_t dests) const {
    if (dests == 0) return 0;
    const std::size_t more = Count(input.shape()) < 100 ? 40 : Count(input.shape()) < 5000 ? 4 : 1;
    return draw.Of({draw.Below(4), draw.Below(dests + 1), dests, more * dests + 1});
  }

  Array Source(Draw& draw, const Shape& shape, std::size_t most) const {
    Array source = draw.Input(input.dtype(), shape, merging.merge == Merge::kMultiply);
    FillExact(draw, merging.merge, source, most);
    return source;
  }

  Array& out() { return in_place ? input : other; }
  void Verify() {
    EXPECT_TRUE(out().Matches(merging.nans()))
        << "merge " << static_cast<int>(merging.merge) << (in_place ? ", in place" : "")
        << (merging.include_self ? "" : ", without self") << ", alpha " << merging.alpha
        << (TestedConfig().deterministic() ? "" : ", not deterministic");
    EXPECT_TRUE(input.Matches(merging.nans()));
  }

  Deterministic mode;
  Merging merging;
  bool in_place;
  Array input;
  Array other;
  std::size_t axis = 0;
  std::int64_t dim;
  std::size_t size;
};

Array AnyIndex(Draw& draw, const Shape& shape, std::size_t size, bool wraps = false) {
  Array index = draw.Index(shape, 0, 1);
  FillIndex(draw, AnySpread(draw), index, size, wraps);
  return index;
}

// An index for a corner of `input` and of `src`, which is expanded now and then.
struct ScatterCase : Case {
  ScatterCase(Draw& draw, Device device, Merge merge)
      : Case(draw, device, merge),
        shape(IndexShape(draw)),
        stored(AnyIndex(draw, size > 0 && draw.OneIn(2) ? draw.Part(shape) : shape, size)),
        index(stored.tensor().Expand(shape)),
        src(Source(draw, SourceShape(draw), shape.empty() ? 1 : shape[axis])) {}

  Shape IndexShape(Draw& draw) const {
    Shape sizes = input.shape();
    const bool is_corner = draw.OneIn(4);
    for (std::size_t d = 0; d < sizes.size(); ++d) {
      if (d == axis) sizes[d] = IndexCount(draw, size);
      if (d != axis && is_corner && sizes[d] > 0) sizes[d] -= draw.Below(sizes[d]);
    }
    return sizes;
  }

  Shape SourceShape(Draw& draw) const {
    Shape sizes = shape;
    if (!sizes.empty() && draw.OneIn(4)) sizes[draw.Below(sizes.size())] += 1 + draw.Below(2);
    return sizes;
  }

  void Verify(const Array& values) {
    ModelScatter(input, stored, shape, values, axis, merging, out());
    Case::Verify();
  }

  Shape shape;
  Array stored;
  Tensor index;
  Array src;
};

struct SlicesCase : Case {
  SlicesCase(Draw& draw, Device device, Merge merge)
      : Case(draw, device, merge),
        count(input.shape().empty() ? 1 : IndexCount(draw, size)),
        index(AnyIndex(draw, count == 1 && draw.OneIn(2) ? Shape{} : Shape{count}, size)),
        source(Source(draw, SourceShape(), count)) {}

  Shape SourceShape() const {
    Shape sizes = input.shape();
    if (!sizes.empty()) sizes[axis] = count;
    return sizes;
  }

  void Verify() {
    ModelSlices(input, index, source, axis, merging, out());
    Case::Verify();
  }

  std::size_t count;
  Array index;
  Array source;
};

PROPERTY_TEST(ScatterTest, ScatterMatchesANaiveLoop, 250) {
  const Merge merge = draw.OneIn(4) ? draw.Of({Merge::kAdd, Merge::kMultiply}) : Merge::kReplace;
  ScatterCase c(draw, device(), merge);
  if (merge == Merge::kReplace) {
    RunPlanned<Scatter>(device(), c.input, c.index, c.src, c.dim, c.out());
  } else {
    RunPlanned<Scatter>(device(), c.input, c.index, c.src, c.dim,
                        std::string(merge == Merge::kAdd ? "add" : "multiply"), c.out());
  }
  c.Verify(c.src);
}

PROPERTY_TEST(ScatterTest, ScatterOfAValueMatchesANaiveLoop, 120) {
  const Merge merge = draw.Of({Merge::kReplace, Merge::kAdd, Merge::kMultiply});
  ScatterCase c(draw, device(), merge);
  const int value = merge != Merge::kMultiply ? 3 : Count(c.shape) < 100 ? -2 : -1;
  if (merge == Merge::kReplace) {
    RunPlanned<Scatter>(device(), c.input, c.index, value, c.dim, c.out());
  } else {
    RunPlanned<Scatter>(device(), c.input, c.index, value, c.dim,
                        std::string(merge == Merge::kAdd ? "add" : "multiply"), c.out());
  }
  c.Verify(Make(c.input.dtype(), {}, {static_cast<Real>(value)}));
}

PROPERTY_TEST(ScatterTest, ScatterAddMatchesANaiveLoop, 200) {
  ScatterCase c(draw, device(), Merge::kAdd);
  RunPlanned<ScatterAdd>(device(), c.input, c.index, c.src, c.dim, c.out());
  c.Verify(c.src);
}

PROPERTY_TEST(ScatterTest, ScatterReduceMatchesANaiveLoop, 400) {
  using enum Merge;
  ScatterCase c(draw, device(), draw.Of({kAdd, kMultiply, kMean, kMin, kMax}));
  c.merging.include_self = draw.OneIn(2);
  RunPlanned<ScatterReduce>(device(), c.input, c.index, c.src, c.dim, ReduceName(c.merging.merge),
                            c.merging.include_self, c.out());
  c.Verify(c.src);
}

PROPERTY_TEST(ScatterTest, IndexAddMatchesANaiveLoop, 250) {
  SlicesCase c(draw, device(), Merge::kAdd);
  const double alpha = draw.Of({1.0, 1.0, 0.0, -2.0, IsFloatingPoint(c.input.dtype()) ? 0.5 : 3});
  c.merging.alpha = IsUnsigned(c.input.dtype()) ? std::fabs(alpha) : alpha;
  RunPlanned<IndexAdd>(device(), c.input, c.index, c.source, c.dim,
                       static_cast<double>(c.merging.alpha), c.out());
  c.Verify();
}

PROPERTY_TEST(ScatterTest, IndexCopyMatchesANaiveLoop, 200) {
  SlicesCase c(draw, device(), Merge::kReplace);
  RunPlanned<IndexCopy>(device(), c.input, c.index, c.source, c.dim, c.out());
  c.Verify();
}

PROPERTY_TEST(ScatterTest, PutMatchesANaiveLoop, 150) {
  const bool accumulate = draw.OneIn(2);
  Case c(draw, device(), accumulate ? Merge::kAdd : Merge::kReplace);
  const std::size_t size = Count(c.input.shape());
  const Shape shape =
      size > 0 && draw.OneIn(2) ? draw.SmallShape() : Shape{c.IndexCount(draw, size)};
  const Array index = AnyIndex(draw, shape, size, /*wraps=*/true);
  const bool is_alike = draw.OneIn(2);
  const Array source =
      c.Source(draw, is_alike ? shape : Shape(shape.rbegin(), shape.rend()), Count(shape));
  RunPlanned<Put>(device(), c.input, index, source, accumulate, c.out());
  ModelPut(c.input, index, source, c.merging, c.out());
  c.Verify();
}

DEVICE_TEST(ScatterTest, TheLastWriteWins) {
  Array out = Make(kInt32, {3}, {0, 0, 0});
  IndexCopy::Call(out, Make(kInt64, {5}, {0, 1, 1, 1, 2}), Make(kInt32, {5}, {11, 12, 13, 14, 15}),
                  0, out);
  EXPECT_TRUE(out.Holds({11, 14, 15}));
}

DEVICE_TEST(ScatterTest, AnExpandedIndexStandsForWholeRows) {
  Array out = Make(kFloat32, {2, 2}, {0, 0, 0, 0});
  const Array index = Make(kInt64, {3, 1}, {0, 1, 0});
  ScatterAdd::Call(out, index.tensor().Expand({3, 2}), Make(kFloat32, {3, 2}, {1, 1, 1, 1, 1, 1}),
                   0, out);
  EXPECT_TRUE(out.Holds({2, 2, 1, 1}));
}

DEVICE_TEST(ScatterTest, HalfTypesAreSummedInFloat32) {
  for (const bool is_deterministic : {true, false}) {
    for (const std::size_t width : {1, 8}) {
      const Deterministic mode(is_deterministic);
      Array out = Make(kBFloat16, {1, width}, std::vector<Real>(width, 0));
      RunPlanned<IndexAdd>(device(), out, Make(kInt64, {1000}, std::vector<Real>(1000, 0)),
                           Make(kBFloat16, {1000, width}, std::vector<Real>(1000 * width, 1)), 0,
                           1.0, out);
      EXPECT_TRUE(out.Holds(std::vector<Real>(width, 1000)));
    }
  }
}

DEVICE_TEST(ScatterTest, AlphaIsReadAtTheCallAndArrivesExactly) {
  constexpr std::int64_t kAlpha = (std::int64_t{1} << 53) + 1;
  Array x = Make(kInt64, {2}, {0, 5});
  const Array index = Make(kInt32, {1}, {0});
  const Array one = Make(kInt64, {1}, {1});
  const auto plan = IndexAdd::Make(x, index, one, 0, 1, x);
  (*plan)(x, index, one, 0, kAlpha, x);
  EXPECT_TRUE(x.Holds({kAlpha, 5}));
  IndexAdd::Call(x, index, one, 0, x);
  EXPECT_TRUE(x.Holds({kAlpha + 1, 5}));
}

DEVICE_TEST(ScatterTest, NanWinsAMinimumAndAMaximumWhereverItStands) {
  const Array index = Make(kInt64, {6}, {0, 0, 1, 1, 2, 3});
  for (const DataType dtype : {kFloat16, kBFloat16, kFloat32, kFloat64}) {
    const Array input = Make(dtype, {5}, {1, 1, NAN, 1, NAN});
    const Array src = Make(dtype, {6}, {NAN, 2, 2, -NAN, 2, 2});
    Array out = Empty(dtype, {5});
    ScatterReduce::Call(input, index, src, 0, "amin", true, out);
    EXPECT_TRUE(out.Holds({NAN, NAN, NAN, 1, NAN}));
    ScatterReduce::Call(input, index, src, 0, "amax", false, out);
    EXPECT_TRUE(out.Holds({NAN, NAN, 2, 2, NAN}));
  }
}

DEVICE_TEST(ScatterTest, ZerosKeepTheirSignAndOtherElementsTheirBits) {
  for (const DataType dtype : {kFloat16, kBFloat16, kFloat32, kFloat64}) {
    Array input = Make(dtype, {4}, {-0.0, -0.0, -0.0, INFINITY});
    input.Set({3}, input.Get({3}) + 1);  // A signalling NaN, which arithmetic would change.
    input.Upload();
    Array out = Make(dtype, {4}, {1, 1, 1, 1});
    ScatterAdd::Call(input, Make(kInt32, {4}, {0, 0, 1, 1}),
                     Make(dtype, {4}, {-0.0, -0.0, -0.0, 0.0}), 0, out);
    for (std::size_t i = 0; i < 4; ++i) out.Set({i}, i == 1 ? 0 : input.Get({i}));
    EXPECT_TRUE(out.Matches());
  }
}

DEVICE_TEST(ScatterTest, TheMeanOfIntegersIsRoundedDown) {
  Array x = Make(kInt32, {3}, {0, 0, 7});
  ScatterReduce::Call(x, Make(kInt32, {2}, {0, 1}), Make(kInt32, {2}, {-3, 3}), 0, "mean", true, x);
  EXPECT_TRUE(x.Holds({-2, 1, 7}));
}

// Sets and uploads numbers from 0 to 1.
void FillFractions(Draw& draw, Array& array) {
  array.Fill([&](auto&) {
    return Encode(static_cast<Real>(draw.Below(1 << 24)) * 0x1p-24L, array.dtype());
  });
}

DEVICE_TEST(ScatterTest, LongFloat32SumsAreAsAccurateAsAPairwiseOne) {
  Draw draw(device(), 0);
  const std::size_t elements = IsEmulated(device()) ? 1 << 15 : 1 << 19;
  for (const Shape& shape : {Shape{1, 1}, {elements / 4, 1}, {3, 8}}) {
    const std::size_t count = elements / shape[1];
    const Array index = Make(kInt32, {count}, std::vector<Real>(count, 0));
    Array source = Empty(kFloat32, {count, shape[1]});
    FillFractions(draw, source);
    // Beside this, a running sum would lose all others.
    source.Set({0, 0}, Encode(0x1p24L, kFloat32));
    source.Upload();
    Array out = Make(kFloat32, shape, std::vector<Real>(Count(shape), 0));
    IndexAdd::Call(out, index, source, 0, out);
    Array model = Empty(kFloat32, shape);
    ModelSlices(out, index, source, 0, {.merge = Merge::kAdd}, model);
    out.Fetch();
    for (std::size_t j = 0; j < shape[1]; ++j) {
      const auto exact = static_cast<double>(model.Value({0, j}));
      EXPECT_NEAR(out.Value({0, j}), exact, exact * (j == 0 ? 2e-5 : 1e-6))
          << out.tensor().ToString();
    }
  }
}

DEVICE_TEST(ScatterTest, HeavyDuplicatesGiveTheSameBitsOnEveryRun) {
  const bool is_emulated = IsEmulated(device());
  const int runs = is_emulated ? 2 : device().IsHost() ? 4 : 100;
  const std::size_t elements = is_emulated ? 1 << 12 : device().IsHost() ? 1 << 18 : 1 << 20;
  Draw draw(device(), 0);
  // Segments, destinations and slice: a histogram, a long vector, narrow and wide rows, a batch.
  for (const Shape& shape :
       {Shape{1, 50, 1}, {1, elements / 2, 1}, {1, 300, 5}, {1, 40, 128}, {32, 20, 1}}) {
    const Shape from{shape[0], elements / shape[0] / shape[2], shape[2]};
    Array input = Empty(kFloat32, shape);
    Array src = Empty(kFloat32, from);
    Array stored = Empty(kInt64, {from[0], from[1], 1});
    FillFractions(draw, input);
    FillFractions(draw, src);
    FillIndex(draw, Spread::kZipf, stored, shape[1]);
    const Tensor index = stored.tensor().Expand(from);
    std::array outs{Empty(kFloat32, shape), Empty(kFloat32, shape, Shifted(1))};
    std::vector<std::uint64_t> sums, lasts;
    for (int run = 0; run < runs; ++run) {
      const Threads threads(1 + run % 4 * 2);
      Array& out = outs[run % 2];
      ScatterAdd::Call(input, index, src, 1, out);
      if (run == 0) sums = out.Fetch().Flat();
      EXPECT_TRUE(out.Fetch().Flat() == sums)
          << "run " << run << " into " << out.tensor().ToString();
      Scatter::Call(input, index, src, 1, out);
      if (run == 0) lasts = out.Fetch().Flat();
      EXPECT_TRUE(out.Fetch().Flat() == lasts)
          << "run " << run << " into " << out.tensor().ToString();
    }
  }
}

DEVICE_TEST(ScatterTest, AFewRowsOfAHugeTableNeedLittleWorkspace) {
  const Tensor table = Like(kBFloat16, {100'000'000, 64});
  const Tensor index = Like(kInt64, {16});
  const Tensor rows = Like(kBFloat16, {16, 64});
  constexpr std::size_t kLittle = 1 << 20;
  EXPECT_LT(IndexAdd::Make(table, index, rows, 0, table)->workspace_size_in_bytes(), kLittle);
  EXPECT_LT(IndexCopy::Make(table, index, rows, 0, table)->workspace_size_in_bytes(), kLittle);
  EXPECT_LT(Put::Make(table, index, rows.Select(1, 0), true, table)->workspace_size_in_bytes(),
            kLittle);
}

// A write to any other row would end the process.
TEST(ScatterOnCpuTest, InPlaceNoOtherElementIsWritten) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t width = page / sizeof(float);
  void* const memory = mmap(nullptr, 3 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(memory, MAP_FAILED);
  ASSERT_EQ(mprotect(static_cast<char*>(memory) + page, page, PROT_READ | PROT_WRITE), 0);
  const Tensor table{memory, {3, width}, kFloat32};
  float one = 1;
  for (const std::size_t count : {1, 300}) {
    std::vector<std::int64_t> rows(count * width, 1);
    const Tensor ones = Tensor(&one, {}, kFloat32).Expand({count, width});
    const Tensor index{rows.data(), {count, width}, kInt64};
    IndexCopy::Call(table, index.Select(1, 0), ones, 0, table);
    IndexAdd::Call(table, index.Select(1, 0), ones, 0, table);
    ScatterAdd::Call(table, index, ones, 0, table);
    const float* const row = static_cast<float*>(memory) + width;
    EXPECT_EQ(std::vector(row, row + width), std::vector<float>(width, 1 + 2.0F * count));
    std::ranges::fill(rows, width);
    Put::Call(table, index, ones, false, table);
    Put::Call(table, index, ones, true, table);
    EXPECT_EQ(row[0], 1 + static_cast<float>(count * width));
  }
  munmap(memory, 3 * page);
}

PROPERTY_TEST(ScatterTest, ABadIndexIsSkippedOrLeavesOutUntouched, 150) {
  const Deterministic mode(!draw.OneIn(3));
  const Shape shape = draw.Of<Shape>({{5, 3}, {5, 260}, {300, 8}, {2000, 1}});
  const std::size_t axis = shape[1] == 1 ? 0 : draw.Below(2);
  const std::size_t size = shape[axis];
  const Merging merging{draw.Of({Merge::kReplace, Merge::kAdd, Merge::kMean})};
  const bool in_place = draw.OneIn(2);
  Array input = draw.Input(draw.Of({kFloat32, kFloat16, kInt64}), shape, in_place);
  Shape from = shape;
  from[axis] = draw.Of<std::size_t>({2, size, size < 10 ? 100 : size + 1});
  Shape stored = from;
  if (draw.OneIn(2)) stored[1 - axis] = 1;
  Array index = Empty(draw.Of({kInt32, kInt64}), stored);
  FillIndex(draw, AnySpread(draw), index, size);
  const Real bad = draw.Of<Real>({-1, static_cast<Real>(size), Lowest(index.dtype()),
                                  Highest(index.dtype()), index.dtype() == kInt64 ? 0x1p32L : -2});
  index.Set({draw.Below(stored[0]), draw.Below(stored[1])}, Encode(bad, index.dtype()));
  index.Upload();
  const Array src = Make(input.dtype(), {}, {3});
  FillExact(draw, merging.merge, input, 1);
  Array other = draw.Output(input.dtype(), shape);
  Array& out = in_place ? input : other;
  const Tensor all = index.tensor().Expand(from);
  const bool by_value = draw.OneIn(3);
  const std::string message = BadData([&] {
    if (merging.merge != Merge::kReplace) {
      RunPlanned<ScatterReduce>(device(), input, all, src.tensor().Expand(from), axis,
                                ReduceName(merging.merge), true, out);
    } else if (by_value) {
      RunPlanned<Scatter>(device(), input, all, 3, axis, out);
    } else {
      RunPlanned<Scatter>(device(), input, all, src.tensor().Expand(from), axis, out);
    }
  });
  EXPECT_EQ(message, (merging.merge == Merge::kReplace ? "scatter" : "scatter_reduce") +
                         (": index " + std::to_string(static_cast<std::int64_t>(bad))) +
                         " is out of range for size " + std::to_string(size));
  if (!device().IsHost()) ModelScatter(input, index, from, src, axis, merging, out);
  EXPECT_TRUE(out.Matches(merging.nans()));
}

DEVICE_TEST(ScatterTest, OnlyPutWrapsANegativeIndex) {
  Array x = Make(kFloat32, {3}, {1, 2, 3});
  const Array index = Make(kInt64, {1}, {-3});
  const Array source = Make(kFloat32, {1}, {7});
  EXPECT_EQ(BadData([&] { IndexAdd::Call(x, index, source, 0, x); }),
            "index_add: index -3 is out of range for size 3");
  EXPECT_EQ(BadData([&] { IndexCopy::Call(x, index, source, 0, x); }),
            "index_copy: index -3 is out of range for size 3");
  EXPECT_EQ(BadData([&] { Put::Call(x, Make(kInt64, {1}, {-4}), source, true, x); }),
            "put: index -4 is out of range for size 3");
  Put::Call(x, index, source, false, x);
  EXPECT_TRUE(x.Holds({7, 2, 3}));
}

DEVICE_TEST(ScatterTest, IndicesAreCheckedThoughNothingIsWritten) {
  const Array index = Make(kInt64, {1}, {2});
  const Array one = Make(kFloat32, {1}, {1});
  const Array none = Empty(kFloat32, {0});
  const Array flat = Empty(kFloat32, {2, 0});
  EXPECT_EQ(BadData([&] { ScatterAdd::Call(none, index, one, 0, none); }),
            "scatter_add: index 2 is out of range for size 0");
  EXPECT_EQ(BadData([&] { Scatter::Call(none, index, 1, 0, none); }),
            "scatter: index 2 is out of range for size 0");
  EXPECT_EQ(BadData([&] { Put::Call(none, index, one, false, none); }),
            "put: index 2 is out of range for size 0");
  EXPECT_EQ(BadData([&] { IndexCopy::Call(flat, index, Empty(kFloat32, {1, 0}), 0, flat); }),
            "index_copy: index 2 is out of range for size 2");
}

DEVICE_TEST(ScatterTest, AnEmptyIndexOfAnyDtypeAndRankLeavesACopy) {
  const Array input = Make(kFloat32, {2}, {1, 2});
  Array out = Empty(kFloat32, {2});
  ScatterAdd::Call(input, Empty(kUInt8, {2, 0}), input, 0, out);
  EXPECT_TRUE(out.Holds({1, 2}));
}

DEVICE_TEST(ScatterTest, RefusesBadArguments) {
  const Tensor x = Like(kFloat32, {2, 3});
  const Tensor index = Like(kInt64, {2, 3});
  const Tensor vector = Like(kInt32, {2});
  const Tensor mask = Like(kBool, {2, 3});
  EXPECT_REFUSED(Scatter::Make(x, x, x, 0, x),
                 "scatter: index has dtype float32; expected int32 or int64");
  EXPECT_REFUSED(Scatter::Make(x, vector, 1, 0, x),
                 "scatter: index has 1 dimensions; expected 2, as input has");
  EXPECT_REFUSED(Scatter::Make(x, index, x, 2, x), "scatter: dim is 2; expected -2 to 1");
  EXPECT_REFUSED(Scatter::Make(x, index, x, 0, "sum", x),
                 R"(scatter: reduce is "sum"; expected "add" or "multiply")");
  EXPECT_REFUSED(
      ScatterAdd::Make(x, Like(kInt64, {3, 3}), Like(kFloat32, {3, 3}), 1, x),
      "scatter_add: index has size 3 in dimension 0; expected at most 2, the size of input");
  EXPECT_REFUSED(
      ScatterAdd::Make(x, index, Like(kFloat32, {2, 2}), 1, x),
      "scatter_add: index has size 3 in dimension 1; expected at most 2, the size of src");
  EXPECT_REFUSED(ScatterAdd::Make(x, index, index, 1, x),
                 "scatter_add: src has dtype int64; expected float32");
  EXPECT_REFUSED(
      ScatterReduce::Make(x, index, x, 0, "add", true, x),
      R"(scatter_reduce: reduce is "add"; expected "sum", "prod", "mean", "amin" or "amax")");
  EXPECT_REFUSED(ScatterReduce::Make(mask, index, mask, 0, "mean", true, mask),
                 "scatter_reduce: input has dtype bool; expected numbers for a mean");
  EXPECT_REFUSED(IndexAdd::Make(x, index, x, 0, x),
                 "index_add: index has shape [2, 3]; expected at most one dimension");
  EXPECT_REFUSED(
      IndexCopy::Make(x, vector, x, 1, x),
      "index_copy: source has shape [2, 3]; expected [2, 2]: a slice of input for each index");
  EXPECT_REFUSED(IndexCopy::Make(x, vector, x, 0, Like(kFloat32, {3, 2})),
                 "index_copy: out has shape [3, 2]; expected [2, 3]");
  EXPECT_REFUSED(Put::Make(x, vector, x, false, x),
                 "put: source has 6 elements; expected 2, as index has");
}

DEVICE_TEST(ScatterTest, RefusesOverlapsOverflowsAndAnotherReduction) {
  Array x = Make(kInt8, {2}, {1, 2});
  const Array index = Make(kInt64, {2}, {0, 1});
  const Array src = Make(kInt8, {2}, {3, 4});
  EXPECT_REFUSED(ScatterAdd::Call(x, index, x, 0, x),
                 "scatter_add: out overlaps src; expected separate memory");
  EXPECT_REFUSED(Scatter::Call(x, index, 300, 0, x), "scatter: value 300 overflows int8");
  EXPECT_REFUSED(IndexAdd::Call(x, index, src, 0, 300, x), "index_add: value 300 overflows int8");
  const auto plan = ScatterReduce::Make(x, index, src, 0, "sum", true, x);
  EXPECT_REFUSED(
      (*plan)(x, index, src, 0, "amax", true, x),
      R"(scatter_reduce: reduce is "amax"; expected "sum", which the plan was made for)");
  EXPECT_TRUE(x.Matches());
}

}  // namespace
}  // namespace infini::ops::testing
