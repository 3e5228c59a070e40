#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <random>
#include <vector>

#include "base/reshape_and_cache_flash.h"
#include "base/rotary_embedding.h"
#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

using enum DataType;
using std::nullopt;

DEVICE_SUITE(RotaryEmbeddingTest);
DEVICE_SUITE(ReshapeAndCacheFlashTest);

DataType DrawElementType(Draw& draw) { return draw.Of({kFloat16, kBFloat16, kFloat32}); }

// Multiples of 1/32 up to 4, which every dtype holds. A rotation of them is exact in float32, and
// needs rounding in a half type.
Array DrawFractions(Draw& draw, DataType dtype, const Shape& shape, bool is_dense) {
  Array array = is_dense ? Array(TestedDevice(), dtype, shape) : draw.Output(dtype, shape);
  const Draw::Unguided unguided(draw);
  array.Fill([&](const Place&) {
    return Encode(static_cast<Real>(1 + draw.Below(127)) / draw.Of<Real>({32, -32}), dtype);
  });
  return array;
}

struct Rotation {
  // Rotates the model of `heads`.
  void Apply(Array& heads) const {
    const std::size_t pairs = table.shape()[1] / 2;
    const bool is_flat = heads.shape().size() == positions.shape().size() + 1;
    const std::size_t count = is_flat ? heads.shape().back() / head_size : heads.shape().end()[-2];
    ForEachPlace(positions.shape(), [&](const Place& token) {
      ForEachPlace({count, pairs}, [&](const Place& at) {
        const auto place_of = [&](std::size_t element) {
          Place place = token;
          if (!is_flat) place.push_back(at[0]);
          place.push_back((is_flat ? at[0] * head_size : 0) + offset + element);
          return place;
        };
        const std::size_t i = at[1], row = positions.Get(token);
        const Place first = place_of(is_neox ? i : 2 * i),
                    second = place_of(is_neox ? pairs + i : 2 * i + 1);
        const Real cos = table.Value({row, i}),
                   sin = (inverse ? -1 : 1) * table.Value({row, pairs + i});
        const Real x = heads.Value(first), y = heads.Value(second);
        heads.Set(first, Encode(x * cos - y * sin, heads.dtype()));
        heads.Set(second, Encode(x * sin + y * cos, heads.dtype()));
      });
    });
  }

  const Array &positions, &table;
  std::size_t head_size, offset;
  bool is_neox, inverse;
};

PROPERTY_TEST(RotaryEmbeddingTest, MatchesANaiveLoop, 150) {
  const Shape tokens = draw.Of<Shape>({{0}, {1}, {5}, {5}, {2, 3}, {1, 4}});
  const std::size_t pairs = draw.Of<std::size_t>({1, 3, 8, 8, 32, 136});
  const std::size_t offset = draw.Of<std::size_t>({0, 0, 1, 8});
  const std::size_t head_size = offset + 2 * pairs + draw.Of<std::size_t>({0, 0, 3, 16});
  const DataType dtype = DrawElementType(draw);
  const bool is_dense = draw.OneIn(2);
  const auto draw_heads = [&](std::size_t heads) {
    Shape shape = tokens;
    const Shape rest = draw.OneIn(2) ? Shape{heads, head_size} : Shape{heads * head_size};
    shape.insert(shape.end(), rest.begin(), rest.end());
    return DrawFractions(draw, dtype, shape, is_dense);
  };
  Array query = draw_heads(draw.Below(4)), key = draw_heads(draw.Below(3));
  const bool has_key = !draw.OneIn(4);
  const Array positions = draw.Index(tokens, 0, 7);
  const Array table = DrawFractions(draw, DrawElementType(draw), {7, 2 * pairs}, is_dense);
  const Rotation rotation{positions, table, head_size, offset, draw.OneIn(2), draw.OneIn(4)};
  RunPlanned<RotaryEmbedding>(device(), positions, query,
                              has_key ? std::optional(key.tensor()) : nullopt, table, head_size,
                              rotation.is_neox, offset, rotation.inverse);
  rotation.Apply(query);
  if (has_key) rotation.Apply(key);
  EXPECT_TRUE(query.Matches());
  EXPECT_TRUE(key.Matches());
}

DEVICE_TEST(RotaryEmbeddingTest, RotatesTheQueryAndTheKeyWithinOneProjection) {
  Array qkv = Make(kBFloat16, {2, 6}, {1, 2, 3, 4, 5, 6, 1, 2, 3, 4, 5, 6});
  const Array quarter_turns = Make(kFloat32, {3, 2}, {1, 0, 0, 1, -1, 0});
  RotaryEmbedding::Call(Make(kInt64, {2}, {1, 2}), qkv.tensor().Slice(1, 0, 2),
                        qkv.tensor().Slice(1, 2, 4), quarter_turns, 2, true);
  EXPECT_TRUE(qkv.Holds({-2, 1, -4, 3, 5, 6, -1, -2, -3, -4, 5, 6}));
}

DEVICE_TEST(RotaryEmbeddingTest, ABadPositionChangesNothing) {
  Array query = Make(kFloat32, {1, 2}, {1, 2});
  const Array table = Make(kFloat32, {2, 2}, {0, 1, 0, 1});
  for (const int position : {-1, 2}) {
    const Array positions = Make(kInt32, {1}, {static_cast<Real>(position)});
    EXPECT_EQ(
        BadData([&] { RotaryEmbedding::Call(positions, query, nullopt, table, 2, true); }),
        "rotary_embedding: index " + std::to_string(position) + " is out of range for size 2");
    EXPECT_TRUE(query.Matches());
  }
}

DEVICE_TEST(RotaryEmbeddingTest, BadArgumentsAreRefused) {
  const Tensor positions = Like(kInt64, {3}), q = Like(kFloat16, {3, 16}),
               table = Like(kFloat32, {9, 8});
  EXPECT_REFUSED(RotaryEmbedding::Make(positions, q, Like(kFloat16, {3, 12}), table, 8, true),
                 "rotary_embedding: key has shape [3, 12]; expected [3, heads, 8] or [3, heads * "
                 "8], by positions and head_size");
  EXPECT_REFUSED(RotaryEmbedding::Make(positions, q, Like(kFloat32, {3, 8}), table, 8, true),
                 "rotary_embedding: key has dtype float32; expected float16");
  EXPECT_REFUSED(RotaryEmbedding::Make(positions, q, nullopt, table, 0, true),
                 "rotary_embedding: head_size is 0; expected 1 or more");
  EXPECT_REFUSED(RotaryEmbedding::Make(positions, q, nullopt, table, 4, true),
                 "rotary_embedding: cos_sin_cache has shape [9, 8]; expected [positions, an even "
                 "number from 2 to 4, the head_size]");
  EXPECT_REFUSED(RotaryEmbedding::Make(positions, q, nullopt, table, 16, true, 9),
                 "rotary_embedding: rope_dim_offset is 9; expected 0 to 8, so that a head has 8 "
                 "elements from there on");
  EXPECT_REFUSED(
      RotaryEmbedding::Make(positions, q, Like(kFloat16, {8}).Expand({3, 8}), table, 8, true),
      "rotary_embedding: key overlaps itself: it is " +
          Like(kFloat16, {8}).Expand({3, 8}).ToString() + "; expected an address for each element");
  const Array both = Empty(kFloat32, {1, 2});
  EXPECT_REFUSED(
      RotaryEmbedding::Call(Empty(kInt64, {1}), both, both, Empty(kFloat32, {1, 2}), 2, true),
      "rotary_embedding: key overlaps query; expected separate memory");
}

PROPERTY_TEST(ReshapeAndCacheFlashTest, MatchesANaiveLoop, 150) {
  const DataType dtype = DrawElementType(draw);
  const std::size_t page_size = draw.Of<std::size_t>({1, 3, 16}), pages = 1 + draw.Below(5);
  const std::size_t heads = 1 + draw.Below(3), head_size = draw.Of<std::size_t>({1, 5, 8, 64});
  const std::size_t tokens = draw.Below(pages * page_size + 1);
  const bool is_dense = draw.OneIn(3);
  const auto make = [&](const Shape& shape) {
    Array array = is_dense ? Empty(dtype, shape) : draw.Output(dtype, shape);
    FillWith(Pattern::kMixed, array, draw.Below(1000));
    return array;
  };
  const Array key = make({tokens + draw.Of<std::size_t>({0, 0, 2}), heads, head_size}),
              value = make(key.shape());
  Array key_cache = make({pages, page_size, heads, head_size}),
        value_cache = make(key_cache.shape());
  std::vector<Real> slots(pages * page_size);
  std::iota(slots.begin(), slots.end(), 0);
  std::ranges::shuffle(slots, std::mt19937_64(draw.seed()));
  Array mapping = draw.Output(draw.Of({kInt32, kInt64}), {tokens});
  mapping.Fill(
      [&](const Place& at) { return Encode(draw.OneIn(5) ? -1 : slots[at[0]], mapping.dtype()); });
  RunPlanned<ReshapeAndCacheFlash>(device(), key, value, mapping, key_cache, value_cache);

  ForEachPlace({tokens, heads, head_size}, [&](const Place& at) {
    if (mapping.Value({at[0]}) == -1) return;
    const std::size_t slot = mapping.Get({at[0]});
    key_cache.Set({slot / page_size, slot % page_size, at[1], at[2]}, key.Get(at));
    value_cache.Set({slot / page_size, slot % page_size, at[1], at[2]}, value.Get(at));
  });
  EXPECT_TRUE(key_cache.Matches());
  EXPECT_TRUE(value_cache.Matches());
}

DEVICE_TEST(ReshapeAndCacheFlashTest, TakesScalesForACacheThatIsNotQuantized) {
  const Array key = Make(kFloat16, {1, 1, 2}, {1, 2}), value = Make(kFloat16, {1, 1, 2}, {3, 4});
  const Array slots = Make(kInt64, {1}, {1}), scale = Make(kFloat32, {}, {0.5});
  Array keys = Make(kFloat16, {1, 2, 1, 2}, {0, 0, 0, 0}),
        values = Make(kFloat16, {1, 2, 1, 2}, {0, 0, 0, 0});
  ReshapeAndCacheFlash::Call(key, value, slots, scale, scale, std::string("auto"), keys, values);
  EXPECT_TRUE(keys.Holds({0, 0, 1, 2}));
  EXPECT_TRUE(values.Holds({0, 0, 3, 4}));
  EXPECT_REFUSED(
      ReshapeAndCacheFlash::Call(key, value, slots, scale, scale, "fp8", keys, values),
      R"(reshape_and_cache_flash: kv_cache_dtype is "fp8"; expected "auto", as no cache is quantized)");
}

DEVICE_TEST(ReshapeAndCacheFlashTest, ABadSlotWritesNothing) {
  const Array key = Make(kFloat32, {1, 1, 2}, {1, 2});
  const Array keys = Empty(kFloat32, {2, 3, 1, 2}), values = Empty(kFloat32, {2, 3, 1, 2});
  for (const int slot : {-2, 6}) {
    const Array slots = Make(kInt32, {1}, {static_cast<Real>(slot)});
    EXPECT_EQ(
        BadData([&] { ReshapeAndCacheFlash::Call(key, key, slots, keys, values); }),
        "reshape_and_cache_flash: index " + std::to_string(slot) + " is out of range for size 6");
    EXPECT_TRUE(keys.Matches());
    EXPECT_TRUE(values.Matches());
  }
}

DEVICE_TEST(ReshapeAndCacheFlashTest, BadArgumentsAreRefused) {
  const Tensor key = Like(kFloat16, {3, 2, 8}), slots = Like(kInt64, {3}),
               cache = Like(kFloat16, {5, 4, 2, 8});
  EXPECT_REFUSED(ReshapeAndCacheFlash::Make(key, key, Like(kInt64, {4}), cache, cache),
                 "reshape_and_cache_flash: slot_mapping has shape [4]; expected a vector with at "
                 "most 3 slots, one for each token");
  EXPECT_REFUSED(ReshapeAndCacheFlash::Make(key, Like(kFloat16, {3, 2, 4}), slots, cache, cache),
                 "reshape_and_cache_flash: value has shape [3, 2, 4]; expected [3, 2, 8]");
  EXPECT_REFUSED(ReshapeAndCacheFlash::Make(key.Slice(1, 0, 1), key, slots, cache, cache),
                 "reshape_and_cache_flash: key has 1 heads; expected 2, as key_cache has");
  EXPECT_REFUSED(ReshapeAndCacheFlash::Make(key, key, slots, Like(kFloat32, cache.shape()), cache),
                 "reshape_and_cache_flash: key_cache has dtype float32; expected float16");
}

}  // namespace
}  // namespace infini::ops::testing
