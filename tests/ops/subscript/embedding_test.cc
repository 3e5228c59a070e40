#include "base/embedding.h"

#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(EmbeddingTest);

// It leaves room for the dimension of the columns.
Shape IndexShape(Draw& draw) {
  Shape shape = draw.SmallShape();
  if (shape.size() == Tensor::kMaxRank) shape.pop_back();
  return shape;
}

Shape WithColumns(Shape shape, std::size_t columns) {
  shape.push_back(columns);
  return shape;
}

std::size_t RowOf(const Array& indices, const Place& at) {
  return static_cast<std::size_t>(indices.Value({at.begin(), at.end() - 1}));
}

PROPERTY_TEST(EmbeddingTest, MatchesANaiveLoop, 100) {
  const std::size_t rows = 1 + draw.Below(50);
  const auto columns = draw.Of<std::size_t>({0, 1, 3, 16});
  const Array weight = draw.Input(draw.Type(), {rows, columns});
  const Array input = draw.Index(IndexShape(draw), 0, static_cast<std::int64_t>(rows));
  Array out = draw.Output(weight.dtype(), WithColumns(input.shape(), columns));
  RunPlanned<Embedding>(device(), input, weight, out);
  ForEachPlace(out.shape(),
               [&](const Place& at) { out.Set(at, weight.Get({RowOf(input, at), at.back()})); });
  EXPECT_TRUE(out.Matches());
}

PROPERTY_TEST(EmbeddingTest, TheGradientMatchesANaiveLoop, 100) {
  const auto rows = draw.Of<std::size_t>({1, 4, 50, 700});
  const auto columns = draw.Of<std::size_t>({0, 1, 3, 16});
  const DataType dtype = draw.Of({kFloat16, kBFloat16, kFloat32, kFloat64});
  const auto count = static_cast<std::int64_t>(rows);
  const Array indices = draw.Index(IndexShape(draw), 0, count);
  Array gradient = draw.Input(dtype, WithColumns(indices.shape(), columns));
  gradient.Fill([&](const Place&) { return Encode(static_cast<Real>(draw.Below(3)), dtype); });
  const auto padding = static_cast<std::int64_t>(draw.Below(rows + 2)) - 1;
  const bool scales = draw.OneIn(2);
  Array out = draw.Output(dtype, {rows, columns});
  RunPlanned<EmbeddingDenseBackward>(device(), gradient, indices, count, padding, scales, out);

  std::vector<Real> sums(rows * columns), terms(rows * columns);
  ForEachPlace(gradient.shape(), [&](const Place& at) {
    const std::size_t row = RowOf(indices, at);
    if (static_cast<std::int64_t>(row) == padding) return;
    sums[row * columns + at.back()] += gradient.Value(at);
    ++terms[row * columns + at.back()];
  });
  if (!scales) {
    EXPECT_TRUE(out.Holds(sums));
    return;
  }
  EXPECT_TRUE(out.Fetch().Matches());
  const Real tolerance = ElementSize(dtype) == 2 ? 1e-2 : 1e-6;
  ForEachPlace(out.shape(), [&](const Place& at) {
    const std::size_t i = at[0] * columns + at[1];
    const Real mean = terms[i] == 0 ? 0 : sums[i] / terms[i];
    ASSERT_LE(std::abs(out.Value(at) - mean), tolerance * mean);
  });
}

DEVICE_TEST(EmbeddingTest, ANegativeIndexIsOutOfRange) {
  const Array indices = Make(kInt32, {2}, {-1, 1});
  const Array matrix = Make(kFloat32, {2, 1}, {5, 6});
  Array out = Make(kFloat32, {2, 1}, {9, 9});
  EXPECT_EQ(BadData([&] { EmbeddingDenseBackward::Call(matrix, indices, 2, out); }),
            "embedding_dense_backward: index -1 is out of range for size 2");
  EXPECT_TRUE(device().IsHost() ? out.Holds({9, 9}) : out.Holds({0, 6}));
  EXPECT_EQ(BadData([&] { Embedding::Call(indices, matrix, out); }),
            "embedding: index -1 is out of range for size 2");
}

DEVICE_TEST(EmbeddingTest, RefusesWhatDoesNotFit) {
  const Tensor indices = Like(kInt64, {3});
  const Tensor matrix = Like(kFloat32, {3, 2});
  EXPECT_REFUSED(Embedding::Make(matrix, matrix, matrix),
                 "embedding: input has dtype float32; expected int32 or int64");
  EXPECT_REFUSED(Embedding::Make(indices, indices, matrix),
                 "embedding: weight has 1 dimensions; expected 2");
  EXPECT_REFUSED(Embedding::Make(indices, matrix, std::nullopt, 1.5, matrix),
                 "embedding: max_norm is 1.5; expected none, as weight is only read: call renorm "
                 "first");
  EXPECT_REFUSED(EmbeddingDenseBackward::Make(matrix, indices, -1, matrix),
                 "embedding_dense_backward: num_weights is -1; expected at least 0");
  EXPECT_REFUSED(EmbeddingDenseBackward::Make(matrix, Like(kInt32, {4}), 3, matrix),
                 "embedding_dense_backward: grad_output has shape [3, 2]; expected [4, 2]");
}

}  // namespace
}  // namespace infini::ops::testing
