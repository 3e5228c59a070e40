#include <gtest/gtest.h>

#include <cstdint>
#include <optional>
#include <random>
#include <set>
#include <utility>
#include <vector>

#include "core/tensor/overlap.h"
#include "math/divider.h"
#include "support/array.h"
#include "support/refusal.h"

#include "support/library.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

TEST(TensorTest, DescribesItself) {
  const Tensor x{nullptr, {2, 3}, kBFloat16, {Device::Type::kNvidia, 1}};
  EXPECT_EQ(x.ToString(), "bfloat16[2, 3] on nvidia:1");
  EXPECT_EQ(x.Transpose(0, -1).ToString(), "bfloat16[3, 2] with strides [1, 3] on nvidia:1");
  EXPECT_EQ(x.numel(), 6U);
  EXPECT_EQ(x.size(-1), 3U);
  EXPECT_EQ(x.stride(0), 3);
  EXPECT_TRUE(x.IsContiguous());
  EXPECT_FALSE(x.Transpose(0, 1).IsContiguous());
}

TEST(TensorTest, ViewsPointAtTheRightElements) {
  std::vector<float> data(12);
  const Tensor x{data.data(), {3, 4}, kFloat32};
  const Tensor slice = x.Slice(1, -3, 100, 2);
  EXPECT_EQ(slice.data(), &data[1]);
  EXPECT_EQ(slice.ToString(), "float32[3, 2] with strides [4, 2] on cpu:0");
  EXPECT_EQ(x.Slice(0, 2, 1).numel(), 0U);
  EXPECT_EQ(x.Select(0, -1).data(), &data[8]);
  EXPECT_EQ(x.Flip(1).data(), &data[3]);
  EXPECT_EQ(x.Flip(1).stride(1), -1);
  EXPECT_EQ(x.Slice(1, 0, 1).Expand({2, 3, 5}).strides(), (Tensor::Strides{0, 4, 0}));
}

// Where each element lies, in row-major order.
std::vector<Tensor::Stride> Offsets(const Tensor& tensor) {
  std::vector<Tensor::Stride> offsets{0};
  for (std::size_t d = 0; d < tensor.ndim(); ++d) {
    std::vector<Tensor::Stride> longer;
    for (const Tensor::Stride offset : offsets) {
      for (Tensor::Stride i = 0; std::cmp_less(i, tensor.shape()[d]); ++i)
        longer.push_back(offset + i * tensor.strides()[d]);
    }
    offsets = longer;
  }
  return offsets;
}

TEST(TensorTest, ReshapeGivesAViewExactlyWhenOneExists) {
  const Tensor x{nullptr, {2, 6, 4}, kFloat32};
  const Tensor wide{nullptr, {2, 6, 8}, kFloat32};
  for (const Tensor& from :
       {x, x.Permute({1, 2, 0}), x.Flip(0), x.Flip(1).Flip(2).Unsqueeze(2), wide.Slice(2, 0, 4),
        wide.Slice(2, 0, 8, 2), x.Slice(0, 0, 1).Expand({2, 6, 4})}) {
    const std::vector<Tensor::Stride> offsets = Offsets(from);
    for (std::size_t a = 1; a <= 48; ++a) {
      for (std::size_t b = 1; a * b <= 48; ++b) {
        if (48 % (a * b) != 0) continue;
        // The only strides that can serve are the distances to the first element's neighbours.
        const std::size_t c = 48 / (a * b);
        const Tensor candidate{
            nullptr, {a, b, c}, kFloat32, {}, {offsets[b * c % 48], offsets[c % 48], offsets[1]}};
        if (Offsets(candidate) == offsets) {
          EXPECT_EQ(Offsets(from.Reshape({a, Tensor::kRest, c})), offsets) << candidate.ToString();
        } else {
          EXPECT_THROW(from.Reshape({a, b, c}), Error) << candidate.ToString();
        }
      }
    }
  }
}

TEST(TensorTest, DimensionsAreAddedDroppedAndPermuted) {
  const Tensor x{nullptr, {2, 3}, kFloat32};
  EXPECT_EQ(x.Unsqueeze(-1).ToString(), "float32[2, 3, 1] on cpu:0");
  EXPECT_EQ(x.Unsqueeze(0).Squeeze(0).ToString(), x.ToString());
  EXPECT_EQ(x.Unsqueeze(1).Permute({-1, 0, 1}).strides(), (Tensor::Strides{1, 3, 3}));
  EXPECT_EQ(x.Slice(0, 0, 0).Reshape({Tensor::kRest, 5}).ToString(), "float32[0, 5] on cpu:0");
  EXPECT_REFUSED(x.Reshape({4, Tensor::kRest}),
                 "tensor: shape [4, -1] cannot hold the 6 elements of [2, 3]");
  EXPECT_REFUSED(x.Transpose(0, 1).Reshape({6}),
                 "tensor: float32[3, 2] with strides [1, 3] on cpu:0 has no view of shape [6]; "
                 "copy it to a contiguous tensor first");
  EXPECT_THROW(x.Reshape({Tensor::kRest, Tensor::kRest}), Error);
  EXPECT_REFUSED(x.Squeeze(1), "tensor: dim 1 has size 3; expected 1");
  EXPECT_REFUSED(x.Permute({1, -1}),
                 "tensor: dims is [1, -1]; expected each of the 2 dimensions once");
  EXPECT_THROW(x.Permute({}), Error);
  EXPECT_THROW(x.Unsqueeze(3), IndexError);
}

TEST(TensorTest, RefusesWhatCannotBeAddressed) {
  constexpr std::size_t kHuge = std::size_t{1} << 31;
  EXPECT_THROW(Tensor(nullptr, {kHuge, kHuge}, kFloat32), Error);
  EXPECT_THROW(Tensor(nullptr, {SIZE_MAX}, kBool), Error);
  EXPECT_THROW(Tensor(nullptr, {3}, kFloat32, {}, {INT64_MAX / 4}), Error);
  EXPECT_THROW(Tensor(nullptr, {2}, kBool, {}, {INT64_MIN}), Error);
  EXPECT_THROW(Tensor(nullptr, Tensor::Shape(26, 1), kBool), Error);
  EXPECT_THROW(Tensor(nullptr, {2, 2}, kBool, {}, {1}), Error);
  EXPECT_THROW(Tensor(nullptr, {2}, static_cast<DataType>(13)), Error);
  const Tensor x{nullptr, {2}, kBool};
  EXPECT_THROW(x.size(1), IndexError);
  EXPECT_THROW(x.Select(0, 2), IndexError);
  EXPECT_THROW(x.Slice(0, 0, 1, 0), Error);
  EXPECT_THROW(x.Expand({3}), Error);
}

TEST(TensorTest, ShapesSurviveGrowingPastTheirInlineSize) {
  Tensor::Shape shape;
  Shape expected;
  for (std::size_t i = 0; i < 20; ++i) {
    shape.push_back(i);
    expected.push_back(i);
    const Tensor::Shape copy = shape;
    EXPECT_EQ(Shape(copy.begin(), copy.end()), expected);
  }
}

TEST(ScalarTest, KeepsEveryValueExactly) {
  const auto value = [](Scalar scalar) {
    return scalar.Visit([](auto x) { return static_cast<Real>(x); });
  };
  EXPECT_EQ(value(INT64_MIN + 1), 1 - 0x1p63L);
  EXPECT_EQ(value(UINT64_MAX), 0x1p64L - 1);
  EXPECT_EQ(value(0.1F), 0.1F);
  EXPECT_EQ(Scalar(true).dtype(), kBool);
  EXPECT_EQ(Scalar(1U).dtype(), kInt64);
}

TEST(DividerTest, AgreesWithDivision) {
  std::mt19937_64 random(0);
  for (int i = 0; i < 100000; ++i) {
    const auto check = [&]<class T>(T) {
      constexpr T kLargest = ~T{0} / 2;
      const T divisor =
          std::max<T>(static_cast<T>(random() & kLargest) >> random() % (8 * sizeof(T)), 1);
      for (const T n :
           {static_cast<T>(random() & kLargest), kLargest, T(kLargest / divisor * divisor - 1)}) {
        const auto [quotient, remainder] =
            math::Divider<T>(static_cast<std::int64_t>(divisor)).Divide(n);
        ASSERT_TRUE(quotient == n / divisor && remainder == n % divisor) << n << " / " << divisor;
      }
    };
    check(std::uint32_t{});
    check(std::uint64_t{});
  }
}

std::multiset<const char*> BytesOf(const Tensor& tensor) {
  std::multiset<const char*> bytes;
  ForEachPlace(tensor.shape(), [&](const Place& at) {
    std::ptrdiff_t offset = 0;
    for (std::size_t d = 0; d < at.size(); ++d)
      offset += static_cast<std::ptrdiff_t>(at[d]) * tensor.strides()[d];
    const auto size = static_cast<std::ptrdiff_t>(tensor.element_size());
    for (std::ptrdiff_t i = 0; i < size; ++i)
      bytes.insert(static_cast<const char*>(tensor.data()) + offset * size + i);
  });
  return bytes;
}

TEST(OverlapTest, IsExactForSmallViews) {
  std::mt19937_64 random(0);
  std::vector<std::int32_t> memory(1000);
  const auto draw = [&] {
    Tensor::Shape shape(random() % 4);
    Tensor::Strides strides(shape.size());
    for (std::size_t& size : shape) size = 1 + random() % 4;
    for (std::ptrdiff_t& stride : strides) stride = static_cast<std::ptrdiff_t>(random() % 25) - 12;
    return Tensor{&memory[500 + random() % 12],
                  shape,
                  std::array{kInt8, kInt16, kInt32}[random() % 3],
                  {},
                  strides};
  };
  for (int i = 0; i < 20000; ++i) {
    const Tensor a = draw();
    const Tensor b = draw();
    const auto bytes = BytesOf(a);
    bool shares = false;
    for (const char* byte : BytesOf(b)) shares = shares || bytes.contains(byte);
    ASSERT_EQ(core::MayOverlap(a, b), shares) << a.ToString() << " and " << b.ToString();
    const bool repeats = std::set(bytes.begin(), bytes.end()).size() != bytes.size();
    ASSERT_TRUE(!repeats || core::MayOverlapItself(a)) << a.ToString();
  }
}

TEST(OverlapTest, ProvesLargeBlocksDisjoint) {
  std::vector<float> memory(std::size_t{3000} * 1001);
  const Tensor x{memory.data(), {3000, 1001}, kFloat32};
  EXPECT_FALSE(core::MayOverlap(x.Slice(1, 0, 1001, 2), x.Slice(1, 1, 1001, 2)));
  EXPECT_FALSE(core::MayOverlap(x.Slice(1, 0, 400), x.Slice(1, 400, 1001).Transpose(0, 1)));
  EXPECT_FALSE(core::MayOverlap(x.Slice(1, 0, 400).Slice(0, 0, 3000, 2),
                                x.Slice(1, 400, 1001).Slice(0, 0, 3000, 3)));
  EXPECT_TRUE(core::MayOverlap(x.Slice(1, 0, 401), x.Slice(1, 400, 1001)));
}

TEST(DimsTest, AnOptionalListMeansAllDimensionsIfItIsAbsentOrEmpty) {
  using List = std::optional<std::vector<std::int64_t>>;
  const Dims two = List({0, -1});
  EXPECT_EQ(two, (Dims{0, -1}));
  EXPECT_TRUE(Dims(List()).MeansAll());
  EXPECT_TRUE(Dims(List(std::in_place)).MeansAll());
}

}  // namespace
}  // namespace infini::ops::testing
