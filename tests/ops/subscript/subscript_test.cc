// `Index` and `IndexPut`, against NumPy's rules in a naive loop.

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "base/index.h"
#include "base/index_put.h"
#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

using enum DataType;
using std::nullopt;

DEVICE_SUITE(SubscriptTest);

// A random subscript of `shape`, and the element that each place of its result stands for.
class AnySubscript {
 public:
  AnySubscript(Draw& draw, const Shape& shape) : shape_(shape) {
    const bool has_empty_dim = Count(shape) == 0;
    const std::size_t kind = shape.empty() || has_empty_dim ? 0 : draw.Below(4);
    // Of the kinds, 0 is a lone mask, 1 has a mask and integers, and the others only integers.
    const std::size_t first =
        draw.OneIn(2) ? 0 : draw.Below(std::max<std::size_t>(shape.size(), 1));
    const std::size_t masked =
        kind > 1 || shape.empty() || draw.OneIn(10) ? 0 : 1 + draw.Below(shape.size() - first);
    entries_.resize(first);
    for (std::size_t left = kind == 0 ? 0 : draw.Below(3); left > 0; --left)
      block_.push_back(draw.Of<std::size_t>({0, 1, 2, 3, 3, 5, 8, 17}));
    has_mask = kind < 2;
    is_lone_mask = has_mask;
    if (has_mask) {
      entries_.emplace_back(draw.Mask({&shape.data()[first], &shape.data()[first + masked]}));
      const Array& mask = *entries_.back();
      ForEachPlace(mask.shape(), [&](const Place& at) {
        if (mask.Get(at) != 0) trues_.push_back(at);
      });
      if (Count(shape) > 2000) block_.clear();
      block_.push_back(trues_.size());
    } else if (Count(shape) / shape[first] < 100) {
      block_.push_back(draw.Of<std::size_t>({1, 4, 33, 600}));
    }
    Shape seen = has_mask ? Shape{trues_.size()} : Shape{};
    for (std::size_t d = first + masked; kind > 0 && d < shape.size(); ++d) {
      if ((has_mask || d > first) && draw.OneIn(3)) {
        entries_.emplace_back();
        continue;
      }
      const Shape own = draw.Part(block_);
      const auto size = static_cast<std::int64_t>(shape[d]);
      entries_.emplace_back(draw.Index(own, -size, size));
      seen = Broadcast(seen, own);
      is_lone_mask = false;
      integers_tell_length = integers_tell_length || (!own.empty() && own.back() != 1);
    }
    block_ = seen;
    for (const std::optional<Array>& entry : entries_)
      list.push_back(entry ? std::optional(entry->tensor()) : nullopt);
    LayOut(first, masked);
  }

  Place Source(const Place& at) const {
    const Place in_block(&at.data()[place_], &at.data()[place_ + block_.size()]);
    Place rest(at.data(), &at.data()[place_]);
    rest.insert(rest.end(), &at.data()[place_ + block_.size()], &at.data()[at.size()]);
    Place from;
    auto next = rest.begin();
    for (const std::optional<Array>& entry : entries_) {
      if (!entry) {
        from.push_back(*next++);
      } else if (IsMask(*entry)) {
        const Place& under = trues_[in_block.back()];
        from.insert(from.end(), under.begin(), under.end());
      } else {
        const Real index = entry->Value(in_block);
        from.push_back(static_cast<std::size_t>(index < 0 ? index + shape_[from.size()] : index));
      }
    }
    from.insert(from.end(), next, rest.end());
    return from;
  }

  IndexList list;
  Shape result;
  std::size_t length_dim = 0;
  bool has_mask, is_lone_mask;
  bool integers_tell_length = false;

 private:
  static bool IsMask(const Array& entry) {
    return entry.dtype() == kBool || entry.dtype() == kUInt8;
  }

  void LayOut(std::size_t first, std::size_t masked) {
    std::size_t d = 0;
    std::size_t runs = 0;
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      if (!entries_[i]) result.push_back(shape_[d]);
      if (entries_[i] && (i == 0 || !entries_[i - 1])) ++runs;
      d += entries_[i] && IsMask(*entries_[i]) ? masked : 1;
    }
    for (; d < shape_.size(); ++d) result.push_back(shape_[d]);
    place_ = runs == 1 ? first : 0;
    result.insert(result.begin() + static_cast<std::ptrdiff_t>(place_), block_.begin(),
                  block_.end());
    length_dim = place_ + block_.size() - 1;
  }

  Shape shape_, block_;
  std::vector<std::optional<Array>> entries_;
  std::vector<Place> trues_;
  std::size_t place_ = 0;
};

// Now and then it has more dimensions than one pass takes indices.
Shape TableShape(Draw& draw) {
  if (!draw.OneIn(4)) {
    Shape shape = draw.SmallShape();
    if (shape.size() > Tensor::kMaxRank - 4) shape.resize(Tensor::kMaxRank - 4);  // For the block.
    return shape;
  }
  Shape shape(3 + draw.Below(5));
  for (std::size_t& size : shape) size = 1 + draw.Below(3);
  return shape;
}

constexpr std::size_t kMaxSelected = 60000;

Allocator Into(std::optional<Array>& array, Device device) {
  return [&array, device](const TensorSpec& spec) {
    return array.emplace(device, spec.dtype, spec.shape).tensor().data();
  };
}

PROPERTY_TEST(SubscriptTest, IndexMatchesANaiveLoop, 500) {
  const Array input = draw.Input(draw.Type(), TableShape(draw));
  const AnySubscript subscript(draw, input.shape());
  if (Count(subscript.result) > kMaxSelected) return;
  std::optional<Array> out;
  Shape written = subscript.result;
  if (draw.OneIn(3)) {
    RunPlanned<Index>(device(), input, subscript.list, Into(out, device()));
    ASSERT_EQ(out->shape(), subscript.result);
  } else if (subscript.is_lone_mask && draw.OneIn(2)) {
    const std::size_t length = written[subscript.length_dim];
    Shape capacity = written;
    capacity[subscript.length_dim] = draw.Below(length + 3);
    written[subscript.length_dim] = std::min(length, capacity[subscript.length_dim]);
    out.emplace(draw.Output(input.dtype(), capacity));
    Array count = Empty(kInt64, {});
    RunPlanned<Index>(device(), input, subscript.list, *out, count);
    EXPECT_TRUE(count.Holds({static_cast<Real>(length)}));
    out->Fetch();  // The rest is unspecified.
  } else {
    out.emplace(draw.Output(input.dtype(), subscript.result));
    RunPlanned<Index>(device(), input, subscript.list, *out);
  }
  ForEachPlace(written, [&](const Place& at) { out->Set(at, input.Get(subscript.Source(at))); });
  EXPECT_TRUE(out->Matches());
}

PROPERTY_TEST(SubscriptTest, IndexPutMatchesANaiveLoop, 500) {
  const bool accumulate = draw.OneIn(2);
  const bool in_place = draw.OneIn(2);
  Array input = draw.Input(draw.Type(), TableShape(draw), in_place);
  const DataType dtype = input.dtype();
  const AnySubscript subscript(draw, input.shape());
  if (Count(subscript.result) > kMaxSelected) return;
  Shape shape = draw.OneIn(4) ? Shape{} : draw.Part(subscript.result);
  if (subscript.has_mask && !subscript.is_lone_mask && !subscript.integers_tell_length) {
    if (subscript.result[subscript.length_dim] == 1) return;
    shape = subscript.result;
  }
  Array values = draw.OnHost(shape.empty() && draw.OneIn(2)).Input(dtype, shape);
  if (accumulate) {
    // Sums of these are exact in any order, until their one rounding.
    for (Array* array : {&input, &values})
      array->Fill([&](const Place&) { return Encode(static_cast<Real>(draw.Below(2)), dtype); });
  }
  std::optional<Array> apart;
  Array& out = in_place ? input : apart.emplace(draw.Output(dtype, input.shape()));
  RunPlanned<IndexPut>(device(), input, subscript.list, values, accumulate, out);

  ForEachPlace(input.shape(), [&](const Place& at) { out.Set(at, input.Get(at)); });
  std::map<Place, Real> sums;
  ForEachPlace(subscript.result, [&](const Place& at) {
    const Place to = subscript.Source(at);
    if (!accumulate) return out.Set(to, values.Get(at));
    sums.try_emplace(to, out.Value(to)).first->second += values.Value(at);
  });
  for (const auto& [to, sum] : sums) out.Set(to, Encode(sum, dtype));
  EXPECT_TRUE(out.Matches());
}

DEVICE_TEST(SubscriptTest, AccumulatesValuesThatAreBroadcastOverIndicesAndSlices) {
  Array x = Make(kFloat32, {3, 2, 2}, std::vector<Real>(12));
  const Array index = Make(kInt64, {2, 2}, {0, 2, 2, 2});
  IndexPut::Call(x, {index.tensor()}, Make(kFloat32, {2}, {1, 10}), true, x);
  EXPECT_TRUE(x.Holds({1, 10, 1, 10, 0, 0, 0, 0, 3, 30, 3, 30}));
}

DEVICE_TEST(SubscriptTest, MasksBroadcastOnceTheyAreCounted) {
  const Array x = Make(kInt16, {2, 3}, {1, 2, 3, 4, 5, 6});
  const Array one = Make(kBool, {2}, {0, 1});
  const Array two = Make(kUInt8, {3}, {1, 0, 1});
  std::optional<Array> out;
  Index::Call(x, {one.tensor(), two.tensor()}, Into(out, device()));
  EXPECT_TRUE(out->Holds({4, 6}));
  const Array three = Make(kInt32, {3}, {0, 1, 0});
  EXPECT_REFUSED(Index::Call(x, {three.tensor(), two.tensor()}, Into(out, device())),
                 "index: indices[1] has shape [2]; expected one that broadcasts with [3]");
}

DEVICE_TEST(SubscriptTest, TheWorkspaceOfAMaskBesideAnIndexIsNotTheirProduct) {
  const IndexList indices{Like(kInt64, {100000, 1}), Like(kBool, {50000})};
  std::optional<Array> out;
  const auto plan = Index::Make(Like(kFloat32, {100, 50000}), indices, Into(out, device()));
  EXPECT_LT(plan->workspace_size_in_bytes(), 40 << 20);
}

// A million rows leave room for four columns at a time.
TEST(SubscriptPiecesTest, AMaskBesideALongIndexIsReadInPieces) {
  constexpr std::size_t kRows = 1 << 20;
  const Array input({}, kUInt8, {2, 6}, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, {});
  const Array row({}, kInt32, {1, 1}, {1}, {});
  const Array mask({}, kBool, {6}, {1, 0, 1, 1, 1, 1}, {});
  std::vector<std::uint8_t> out;
  RunPlanned<Index>({}, input, IndexList{row.tensor().Expand({kRows, 1}), mask.tensor()},
                    Allocator([&](const TensorSpec& spec) {
                      out.resize(spec.size_in_bytes());
                      return out.data();
                    }));
  std::vector<std::uint8_t> expected;
  for (std::size_t i = 0; i < kRows; ++i) expected.insert(expected.end(), {7, 9, 10, 11, 12});
  EXPECT_TRUE(out == expected);
}

DEVICE_TEST(SubscriptTest, EachIndexIsCheckedAgainstItsOwnDimension) {
  Array x = Make(kInt32, {2, 3}, {1, 2, 3, 4, 5, 6});
  const Array rows = Make(kInt64, {2}, {0, -1});
  // As a position in all of `x`, [0, 3] would be in range.
  const Array columns = Make(kInt32, {2}, {3, -3});
  const IndexList both{rows.tensor(), columns.tensor()};
  Array out = Make(kInt32, {2}, {9, 9});
  EXPECT_EQ(BadData([&] { Index::Call(x, both, out); }),
            "index: index 3 is out of range for size 3");
  EXPECT_TRUE(device().IsHost() ? out.Holds({9, 9}) : out.Holds({0, 4}));
  for (const Array& values : {Make(kInt32, {}, {7}), Make(kInt32, {2}, {7, 7})}) {
    EXPECT_EQ(BadData([&] { IndexPut::Call(x, both, values, x); }),
              "index_put: index 3 is out of range for size 3");
    EXPECT_TRUE(x.Holds({1, 2, 3, device().IsHost() ? 4.0 : 7.0, 5, 6}));
  }
  const Tensor none = Like(kInt32, {2, 0});
  EXPECT_EQ(BadData([&] { Index::Call(none, {columns.tensor()}, none); }),
            "index: index 3 is out of range for size 2");
  const Tensor no_columns = Like(kInt32, {4, 0});
  const IndexList into_nothing{rows.tensor(), rows.tensor().Select(0, 0)};
  EXPECT_EQ(BadData([&] { Index::Call(no_columns, into_nothing, out); }),
            "index: index 0 is out of range for size 0");
  EXPECT_EQ(BadData([&] { IndexPut::Call(no_columns, into_nothing, out, true, no_columns); }),
            "index_put: index 0 is out of range for size 0");
}

// Four indices are combined at a time, so the fifth is added to a position that is already bad.
DEVICE_TEST(SubscriptTest, ABadIndexStaysBadBesideFourGoodOnes) {
  Array x = Make(kInt32, {1, 1, 1, 1, 3}, {1, 2, 3});
  const Array bad = Make(kInt64, {1}, {7}), zero = Make(kInt64, {}, {0}),
              two = Make(kInt64, {}, {2});
  const IndexList indices{bad.tensor(), zero.tensor(), zero.tensor(), zero.tensor(), two.tensor()};
  EXPECT_EQ(BadData([&] { IndexPut::Call(x, indices, Make(kInt32, {}, {9}), x); }),
            "index_put: index 7 is out of range for size 1");
  EXPECT_TRUE(x.Holds({1, 2, 3}));
}

DEVICE_TEST(SubscriptTest, AWrongNumberOfTrueElementsIsBadData) {
  Array x = Make(kInt32, {3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9});
  const Array mask = Make(kBool, {3}, {1, 0, 1});
  for (const IndexList& list : {IndexList{mask.tensor()}, IndexList{nullopt, mask.tensor()}}) {
    Array other = Make(kInt32, {3, 3}, std::vector<Real>(9));
    EXPECT_EQ(BadData([&] { Index::Call(x, list, other); }),
              "index: out has size 3; expected 2, the number found, or pass a count");
    EXPECT_TRUE(other.Fetch().Matches());
    for (const bool accumulate : {false, true}) {
      EXPECT_EQ(
          BadData([&] { IndexPut::Call(x, list, other, accumulate, x); }),
          "index_put: a mask has 2 true elements; expected 3, as values or another index has");
      EXPECT_TRUE(device().IsHost() ? x.Matches() : x.Fetch().Matches());
    }
  }
}

DEVICE_TEST(SubscriptTest, RefusesWhatDoesNotFit) {
  const Tensor x = Like(kFloat32, {4, 5});
  const Tensor index = Like(kInt64, {3});
  const Tensor mask = Like(kBool, {4});
  const Tensor out = Like(kFloat32, {3});
  EXPECT_REFUSED(Index::Make(x, {nullopt}, x),
                 "index: indices has no tensor; expected at least one");
  EXPECT_REFUSED(Index::Make(x, {index, nullopt, index}, out),
                 "index: indices take 3 dimensions or more; expected at most 2, as input has");
  EXPECT_REFUSED(Index::Make(x, {out}, out),
                 "index: indices[0] has dtype float32; expected int32, int64, bool or uint8");
  EXPECT_REFUSED(Index::Make(x, {nullopt, mask}, out),
                 "index: indices[1] is a mask of shape [4]; expected [5], as input has there");
  EXPECT_REFUSED(Index::Make(x, {index}, out), "index: out has shape [3]; expected [3, 5]");
  EXPECT_REFUSED(Index::Make(x, {mask, index}, out, Like(kInt64, {})),
                 "index: count is given; expected it only with a mask as the only index");
  EXPECT_REFUSED(
      IndexPut::Make(x, {index}, out, x),
      "index_put: values has shape [3]; expected one that broadcasts to [3, 5], which indices "
      "select");
  EXPECT_REFUSED(IndexPut::Make(x, {index, index}, index, x),
                 "index_put: values has dtype int64; expected float32");
  EXPECT_REFUSED(IndexPut::Make(x, {mask, Like(kBool, {5})}, Like(kFloat32, {}), x),
                 "index_put: a mask is not the only index, and no shape tells its number of true "
                 "elements; expected the indices from nonzero in its place");
}

}  // namespace
}  // namespace infini::ops::testing
