// Where the scatter operators write, on any layout.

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

}  // namespace
}  // namespace infini::ops::testing
