#include "support/fixture.h"

#include "base/compare.h"
#include "base/copy.h"
#include "base/count_nonzero.h"
#include "base/fill.h"
#include "base/fill_slice_with_index.h"
#include "base/gather.h"
#include "base/index_fill.h"
#include "base/index_select.h"
#include "base/masked_fill.h"
#include "base/masked_scatter.h"
#include "base/masked_select.h"
#include "base/nonzero.h"
#include "base/take.h"
#include "base/where.h"
#include "base/zero.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(RefusalTest);

DEVICE_TEST(RefusalTest, Masks) {
  const Tensor x = Like(kFloat32, {2, 3});
  const Tensor mask = Like(kBool, {3});
  const Tensor flat = Like(kFloat32, {6});
  EXPECT_REFUSED(MaskedFill::Make(x, x, 0, x),
                 "masked_fill: mask has dtype float32; expected bool or uint8");
  EXPECT_REFUSED(MaskedFill::Make(x, Like(kBool, {2}), 0, x),
                 "masked_fill: mask has shape [2]; expected one that broadcasts with [2, 3], the "
                 "shape of input");
  EXPECT_REFUSED(MaskedFill::Make(x, mask, 0, flat),
                 "masked_fill: out has shape [6]; expected [2, 3]");
  EXPECT_REFUSED(MaskedFill::Make(x, mask, 0, Like(kInt32, {2, 3})),
                 "masked_fill: out has dtype int32; expected float32");
  EXPECT_REFUSED(MaskedFill::Make(x, mask, Like(kFloat32, {1}), x),
                 "masked_fill: value has shape [1]; expected []");
  EXPECT_REFUSED(MaskedSelect::Make(x, mask, x), "masked_select: out has 2 dimensions; expected 1");
  EXPECT_REFUSED(MaskedSelect::Make(x, mask, flat, Like(kInt32, {})),
                 "masked_select: count has dtype int32; expected int64");
  EXPECT_REFUSED(MaskedSelect::Make(x, mask, flat, Like(kInt64, {1})),
                 "masked_select: count has shape [1]; expected []");
  EXPECT_REFUSED(MaskedScatter::Make(x, mask, mask, x),
                 "masked_scatter: source has dtype bool; expected float32");
  EXPECT_REFUSED(Nonzero::Make(x, Like(kInt64, {4, 3})),
                 "nonzero: out has shape [4, 3]; expected [4, 2]");
  EXPECT_REFUSED(CountNonzero::Make(x, {1, -1}, x),
                 "count_nonzero: dim is [1, -1]; expected dimension 1 only once");
  EXPECT_REFUSED(CountNonzero::Make(x, 2, x), "count_nonzero: dim is 2; expected -2 to 1");
  EXPECT_REFUSED(Where::Make(x, x, x, x),
                 "where: condition has dtype float32; expected bool or uint8");
  EXPECT_REFUSED(
      Where::Make(mask, Like(kUInt64, {3}), Like(kInt8, {3}), x),
      "where: input has dtype uint64 and other int8; expected two that one dtype can hold");
  EXPECT_REFUSED(Where::Make(mask, x, Like(kFloat64, {3}), x),
                 "where: out has dtype float32; expected float64");
}

DEVICE_TEST(RefusalTest, Comparisons) {
  const Tensor x = Like(kFloat32, {2, 3});
  EXPECT_REFUSED(Lt::Make(x, 0, Like(kInt32, {2, 3})),
                 "lt: out has dtype int32; expected bool, uint8 or float32, the dtype of input");
  EXPECT_REFUSED(Ge::Make(x, 0, Like(kBool, {3})), "ge: out has shape [3]; expected [2, 3]");
  EXPECT_REFUSED(
      Ne::Make(x, Like(kFloat32, {4}), x),
      "ne: other has shape [4]; expected one that broadcasts with [2, 3], the shape of input");
}

DEVICE_TEST(RefusalTest, Indexing) {
  const Tensor x = Like(kFloat32, {2, 3});
  const Tensor index = Like(kInt64, {2});
  EXPECT_REFUSED(IndexFill::Make(x, x, 0.0, 0, x),
                 "index_fill: index has dtype float32; expected int32 or int64");
  EXPECT_REFUSED(IndexFill::Make(x, Like(kInt32, {1, 1}), 0.0, 0, x),
                 "index_fill: index has shape [1, 1]; expected at most one dimension");
  EXPECT_REFUSED(IndexFill::Make(x, index, 0.0, -3, x), "index_fill: dim is -3; expected -2 to 1");
  EXPECT_REFUSED(IndexFill::Make(x, index, x, 0, x),
                 "index_fill: value has shape [2, 3]; expected []");
  EXPECT_REFUSED(IndexSelect::Make(x, index, 1, x),
                 "index_select: out has shape [2, 3]; expected [2, 2]");
  EXPECT_REFUSED(IndexSelect::Make(Like(kFloat32, {}), index, 0, x),
                 "index_select: index has 2 elements; expected 1 for a 0-dim input");
  EXPECT_REFUSED(Gather::Make(x, index, 0, x),
                 "gather: index has 1 dimensions; expected 2, as input has");
  EXPECT_REFUSED(Gather::Make(x, Like(kInt64, {3, 1}), 1, x),
                 "gather: index has size 3 in dimension 0; expected at most 2, the size of input");
  EXPECT_REFUSED(Take::Make(x, index, x), "take: out has shape [2, 3]; expected [2]");
}

DEVICE_TEST(RefusalTest, Filling) {
  const Tensor x = Like(kFloat32, {2, 3});
  EXPECT_REFUSED(Fill::Make(x, 1, Like(kFloat32, {3})), "fill: out has shape [3]; expected [2, 3]");
  EXPECT_REFUSED(FillSliceWithIndex::Make(0, x),
                 "fill_slice_with_index: out has dtype float32; expected an integer");
  EXPECT_REFUSED(
      FillSliceWithIndex::Make(0, Like(kInt8, {129})),
      "fill_slice_with_index: out has dtype int8; expected one that holds 128, the last index");
  EXPECT_REFUSED(
      Copy::Make(x, Like(kFloat32, {3})),
      "copy: src has shape [2, 3]; expected one that broadcasts to [3], the shape of out");
}

DEVICE_TEST(RefusalTest, MixedDevices) {
  const Tensor x = Like(kUInt8, {2});
  const Tensor elsewhere{nullptr, {2}, kUInt8, {device().type(), 99}};
  const std::string name = elsewhere.device().ToString();
  if (device().IsHost()) {
    EXPECT_REFUSED(Zero::Make(elsewhere),
                   "zero: device: cpu:99 is not present; this machine has 1 of that type");
    return;
  }
  const std::string expected = "; expected " + device().ToString() + ", the device of out";
  EXPECT_REFUSED(MaskedFill::Make(x, elsewhere, 0, x),
                 "masked_fill: mask is on " + name + expected);
  EXPECT_REFUSED(Take::Make(x, Tensor(nullptr, {2}, kInt64), x),
                 "take: index is on cpu:0" + expected);
  EXPECT_REFUSED(Copy::Make(x, elsewhere), "copy: src is on " + device().ToString() +
                                               "; expected " + name + ", the device of out");
}

DEVICE_TEST(RefusalTest, Pointers) {
  const Array x = Empty(kFloat32, {4});
  EXPECT_REFUSED(Zero::Call(Like(kFloat32, {4})),
                 "zero: out is float32[4] on " + device().ToString() + " with a null pointer");
  const std::string message =
      Refusal([&] { Zero::Call(x.tensor().WithData(static_cast<char*>(x.tensor().data()) + 2)); });
  EXPECT_TRUE(message.starts_with("zero: out is at address 0x") &&
              message.ends_with("; expected a multiple of its element size, 4"))
      << message;
  EXPECT_REFUSED(Zero::Call(Like(kFloat32, {0, 4})), "no error");
}

DEVICE_TEST(RefusalTest, AbsurdSizes) {
  const Tensor endless = Like(kBool, {1}).Expand({1 << 24, 1 << 25});
  const Tensor far{nullptr, {1}, kBool, device(), {INT64_MAX}};
  for (const Tensor& x : {endless, far}) {
    EXPECT_REFUSED(CountNonzero::Make(x, Like(kInt64, {})),
                   "count_nonzero: input is " + x.ToString() +
                       "; expected at most 2^48 elements, and no dimension that reaches further");
  }
}

DEVICE_TEST(RefusalTest, Overlaps) {
  Array array = Make(kInt64, {2, 2}, {0, 1, 1, 0});
  const Tensor& x = array;
  const Array mask = Make(kBool, {2, 4}, {1, 0, 1, 0, 1, 0, 1, 0});
  const Tensor expanded = x.Slice(1, 0, 1).Expand({2, 4});
  EXPECT_REFUSED(MaskedFill::Call(expanded, mask, 0, expanded),
                 "masked_fill: out overlaps itself: it is int64[2, 4] with strides [2, 0] on " +
                     device().ToString() + "; expected an address for each element");
  EXPECT_REFUSED(Copy::Call(x.Transpose(0, 1), x),
                 "copy: out overlaps src; expected the very same view or separate memory");
  EXPECT_REFUSED(Lt::Call(x, x.Select(0, 0), x),
                 "lt: out overlaps other; expected the very same view or separate memory");
  EXPECT_REFUSED(Gather::Call(x, x, 0, x), "gather: out overlaps input; expected separate memory");
  EXPECT_REFUSED(IndexFill::Call(x, x.Select(0, 0), 0, 0, x),
                 "index_fill: out overlaps index; expected separate memory");
  EXPECT_REFUSED(Nonzero::Call(mask, x, x.Select(0, 1).Select(0, 1)),
                 "nonzero: count overlaps out; expected separate memory");
  EXPECT_TRUE(array.Matches());
}

DEVICE_TEST(RefusalTest, ButDisjointBlocksOfOneBufferAreFine) {
  Array array = Make(kInt16, {2, 5}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9});
  const Tensor& x = array;
  Copy::Call(x.Slice(1, 1, 5, 2), x.Slice(1, 0, 4, 2));
  EXPECT_TRUE(array.Holds({1, 1, 3, 3, 4, 6, 6, 8, 8, 9}));
  Copy::Call(x.Slice(1, 3, 5), x.Slice(1, 0, 2));
  EXPECT_TRUE(array.Holds({3, 4, 3, 3, 4, 8, 9, 8, 8, 9}));
  Copy::Call(x.Select(0, 0), x.Select(0, 1));
  EXPECT_TRUE(array.Holds({3, 4, 3, 3, 4, 3, 4, 3, 3, 4}));
}

}  // namespace
}  // namespace infini::ops::testing
