#include <cstdint>
#include <deque>
#include <numeric>
#include <random>
#include <vector>

#include "support/fixture.h"

#include "base/cat.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(CatTest);

// With arbitrary bits.
Array Noise(Device device, DataType dtype, const Shape& shape, const Placement& placement = {}) {
  static std::mt19937_64 random;
  Array array(device, dtype, shape, placement);
  array.Fill([&](auto&) { return random() >> (64 - 8 * ElementSize(dtype)); });
  return array;
}

// `order` picks from `arrays`, so that a long list needs few of them.
void CheckCat(const std::deque<Array>& arrays, const std::vector<std::size_t>& order,
              std::int64_t dim, std::size_t axis, Array& out) {
  std::vector<Tensor> tensors;
  std::size_t start = 0;
  bool converts = false;
  for (const std::size_t i : order) {
    const Array& array = arrays[i];
    tensors.push_back(array);
    if (array.shape() == Shape{0}) continue;
    converts = converts || array.dtype() != out.dtype();
    Place to;
    ForEachPlace(array.shape(), [&](const Place& at) {
      (to = at)[axis] += start;
      out.Set(to, Cast(array.Get(at), array.dtype(), out.dtype()));
    });
    start += array.shape()[axis];
  }
  RunPlanned<Cat>(out.device(), tensors, dim, out);
  EXPECT_TRUE(out.Matches(converts ? Array::Nans::kAreAllAlike : Array::Nans::kKeepTheirBits));
}

// Joins `count` inputs, which take turns among `arrays`, into a contiguous output.
void CheckCycle(const std::deque<Array>& arrays, std::size_t count, std::size_t axis) {
  Shape shape = arrays[0].shape();
  shape[axis] = 0;
  std::vector<std::size_t> order(count);
  for (std::size_t i = 0; i < count; ++i)
    shape[axis] += arrays[order[i] = i % arrays.size()].shape()[axis];
  Array out(arrays[0].tensor().device(), arrays[0].dtype(), shape);
  CheckCat(arrays, order, static_cast<std::int64_t>(axis), axis, out);
}

PROPERTY_TEST(CatTest, MatchesANaiveLoop, 300) {
  Shape shape = draw.OneIn(8) ? draw.AnyShape() : draw.SmallShape();
  if (shape.empty()) shape = {3};
  std::size_t axis = 0;
  const std::int64_t dim = draw.Dim(shape, axis);
  const DataType usual = draw.Type();
  DataType promoted = usual;
  std::deque<Array> arrays;
  Shape part = shape;
  for (std::size_t left = shape[axis]; left > 0 || arrays.empty(); left -= part[axis]) {
    part[axis] = draw.OneIn(4) ? left : draw.Below(left + 1);
    DataType dtype = !arrays.empty() && draw.OneIn(6) ? draw.Type() : usual;
    if (DataType both{}; Promote(promoted, false, dtype, false, both)) {
      promoted = both;
    } else {
      dtype = usual;
    }
    arrays.push_back(draw.Input(dtype, part));
    if (draw.OneIn(10)) arrays.push_back(draw.Input(dtype, {0}));
  }
  std::vector<std::size_t> order(arrays.size());
  std::iota(order.begin(), order.end(), 0);
  const DataType other = IsFloatingPoint(promoted) ? draw.Of({kFloat16, kFloat32, kFloat64})
                                                   : draw.Of({kInt8, kInt64, kBFloat16});
  Array out = draw.Output(draw.OneIn(6) ? other : promoted, shape);
  CheckCat(arrays, order, dim, axis, out);
}

DEVICE_TEST(CatTest, JoinsFewAndManyStripsOfEveryAlignment) {
  for (const std::size_t unit : {1, 2, 4, 8, 16}) {
    std::deque<Array> arrays;
    for (const std::size_t width : {1, 3, 6})
      arrays.push_back(Noise(device(), kUInt8, {5, width * unit}));
    CheckCycle(arrays, 3, 1);
    CheckCycle(arrays, 170, 1);
    const SmallCalls shortcuts;
    CheckCycle(arrays, 7, 1);
  }
}

DEVICE_TEST(CatTest, JoinsAThousandInputsOfMixedDtypesAndStrides) {
  std::deque<Array> arrays;
  arrays.push_back(Noise(device(), kFloat32, {2, 3}));
  arrays.push_back(Noise(device(), kInt16, {1, 3}));
  arrays.push_back(Noise(device(), kFloat32, {4, 3}, {.strides = {1, -4}}));
  CheckCycle(arrays, 1000, 0);
}

DEVICE_TEST(CatTest, JoinsStridedInputsOfVeryDifferentSizes) {
  std::deque<Array> arrays;
  for (const std::size_t size : {1, 66000, 256, 257})
    arrays.push_back(Noise(device(), kInt16, {size}, {.strides = {2}}));
  CheckCycle(arrays, 5, 0);
}

DEVICE_TEST(CatTest, JoinsTransposedInputsOfSeveralBlocks) {
  std::deque<Array> arrays;
  arrays.push_back(Noise(device(), kInt32, {2, 37, 19}, {.strides = {703, 1, 37}}));
  arrays.push_back(Noise(device(), kInt16, {2, 37, 16}, {.strides = {1, 2, 74}}));
  CheckCycle(arrays, 3, 2);
  const SmallCalls shortcuts;
  CheckCycle(arrays, 3, 2);
}

// Threads then take several units each, down the rows or along them.
DEVICE_TEST(CatTest, JoinsLongRowsAndManyRows) {
  for (const auto& [rows, width] : {std::pair<std::size_t, std::size_t>{20001, 3}, {2, 40001}}) {
    std::deque<Array> arrays;
    arrays.push_back(Noise(device(), kInt16, {rows, width}));
    arrays.push_back(Noise(device(), kInt16, {rows, 1}));
    CheckCycle(arrays, 4, 1);
  }
}

DEVICE_TEST(CatTest, InfersItsOutput) {
  const auto infer = [&](const std::vector<Tensor>& tensors, std::int64_t dim) {
    const TensorSpec spec = Cat::InferOutput(tensors, dim);
    return Tensor(nullptr, spec.shape, spec.dtype).ToString();
  };
  const Tensor none = Like(kFloat16, {0});
  EXPECT_EQ(infer({none, Like(kInt8, {2, 3}), Like(kBool, {2, 1})}, -1), "float16[2, 4] on cpu:0");
  EXPECT_EQ(infer({Like(kUInt64, {1}), Like(kInt8, {1}), none}, 0), "float16[2] on cpu:0");
  EXPECT_EQ(infer({none, none}, 5), "float16[0] on cpu:0");
  Cat::Call({none, none}, 5, none);
}

DEVICE_TEST(CatTest, RefusesWhatDoesNotFit) {
  const Tensor x = Like(kInt8, {2, 3});
  EXPECT_REFUSED(Cat::Make({}, 0, x), "cat: tensors is empty; expected at least one");
  EXPECT_REFUSED(Cat::Make({x, Like(kInt8, {})}, 0, x),
                 "cat: tensors[1] has shape []; expected at least one dimension");
  EXPECT_REFUSED(
      Cat::Make({x, x, Like(kInt8, {2, 4})}, 0, x),
      "cat: tensors[2] has shape [2, 4]; expected [2, 3], the shape of tensors[0], in all "
      "but dimension 0");
  EXPECT_REFUSED(Cat::Make({x, Like(kUInt64, {2, 3})}, 0, x),
                 "cat: tensors[1] has dtype uint64; expected one that promotes with int8");
  EXPECT_REFUSED(Cat::Make({x, x}, 1, x), "cat: out has shape [2, 3]; expected [2, 6]");
  EXPECT_REFUSED(Cat::Make({x, Like(kFloat16, {2, 3})}, 0, Like(kInt64, {4, 3})),
                 "cat: out has dtype int64; expected a float for a result of float16");
  EXPECT_THROW(Cat::Make({x, x}, 2, x), IndexError);
  const Tensor huge = Like(kInt8, {1}).Expand({std::size_t{1} << 62});
  EXPECT_REFUSED(Cat::InferOutput({huge, huge}), "cat: the size of dimension 0 overflows 64 bits");
  if (device().IsHost()) return;
  EXPECT_REFUSED(
      Cat::Make({x, Tensor(nullptr, {2, 3}, kInt8)}, 0, Like(kInt8, {4, 3})),
      "cat: tensors[1] is on cpu:0; expected " + device().ToString() + ", the device of out");
}

}  // namespace
}  // namespace infini::ops::testing
