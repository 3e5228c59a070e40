// The adapters of FlashAttention's operators, which call `paged_attention`, and of its companions.

#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/flash_attn_varlen_func.h"
#include "base/flash_attn_with_kvcache.h"
#include "base/rotary_embedding.h"
#include "triops_provider.h"

namespace infini::ops {
namespace {

using Floats = std::vector<float>;
using Ints = std::vector<std::int32_t>;
using Window = std::vector<std::int64_t>;
using MaybeTensor = std::optional<Tensor>;

template <class T>
Tensor View(std::vector<T>& data, const Tensor::Shape& shape) {
  Tensor::Strides strides(shape.size(), 1);
  for (std::size_t d = shape.size() - 1; d > 0; --d)
    strides[d - 1] = strides[d] * static_cast<std::ptrdiff_t>(shape[d]);
  return {data.data(),
          shape,
          std::is_integral_v<T> ? DataType::kInt32 : DataType::kFloat32,
          {},
          strides};
}

template <class Call>
std::string Refusal(const Call& call) {
  try {
    call();
  } catch (const triops_provider::Error& error) {
    return error.status() == TRIOPS_UNSUPPORTED ? error.what() : "another status";
  }
  return "no error";
}

// Two sequences on pages of two, with the values 2, 4, 12 and 20, 40. The keys are 0, so a query
// gets the mean of the values that it sees.
struct FlashAttentionTest : testing::Test {
  void WithKvcache(const Tensor& q, const Tensor& to) {
    FlashAttnWithKvcache::Call(q, View(keys, kCache), View(values, kCache), new_keys,
                               MaybeTensor(View(lengths, {2})), block_table, scale, causal, window,
                               softcap, std::int64_t{3}, returns_lse, to);
  }

  void WithKvcache(std::size_t count) {
    out.resize(2 * count);
    WithKvcache(View(queries, {2, count, 1, 1}), View(out, {2, count, 1, 1}));
  }

  void Varlen(const MaybeTensor& alibi_slopes = {}) {
    Ints query_ends{0, 3, 4}, key_ends{0, 3, 5};
    out.resize(4);
    FlashAttnVarlenFunc::Call(View(queries, {4, 1, 1}), View(keys, kCache), View(values, kCache),
                              View(query_ends, {3}), View(key_ends, {3}), alibi_slopes, block_table,
                              std::int64_t{3}, std::int64_t{3}, causal, scale, window,
                              View(out, {4, 1, 1}));
  }

  static inline const Tensor::Shape kCache{3, 2, 1, 1};
  Floats queries{1, 1, 1, 1}, keys{0, NAN, 0, 0, 0, 0}, values{12, NAN, 20, 40, 2, 4}, out;
  Ints pages{2, 0, 1, -1}, lengths{3, 2};
  MaybeTensor block_table = View(pages, {2, 2}), new_keys;
  std::optional<double> scale;
  bool causal = true, returns_lse = false;
  Window window{-1, -1};
  double softcap = 0;
};

TEST_F(FlashAttentionTest, QueriesAreTheLastPositionsOfTheirSequence) {
  WithKvcache(2);
  EXPECT_EQ(out, (Floats{3, 6, 20, 30}));
  Varlen();
  EXPECT_EQ(out, (Floats{2, 3, 6, 30}));
}

TEST_F(FlashAttentionTest, AWindowCountsThePositionsBeforeTheQuery) {
  window = {1, 0};
  causal = false;
  Varlen();
  EXPECT_EQ(out, (Floats{2, 3, 8, 30}));
  window = {0, 0};
  WithKvcache(2);
  EXPECT_EQ(out, (Floats{4, 12, 20, 40}));
}

TEST_F(FlashAttentionTest, OneQueryNeedsNoMask) {
  causal = false;
  keys[3] = 1;
  scale = std::log(3);
  WithKvcache(1);
  EXPECT_FLOAT_EQ(out[0], 6);
  EXPECT_FLOAT_EQ(out[1], 35);
}

TEST_F(FlashAttentionTest, OtherOptionsAreRefusedByName) {
  const auto refusal_with = [&](auto& option, const auto& value) {
    const auto usual = std::exchange(option, value);
    const std::string message = Refusal([&] { WithKvcache(2); });
    option = usual;
    return message;
  };
  const std::string op = "flash_attn_with_kvcache: ", lacking = ", as Triops lacks that option";
  EXPECT_EQ(refusal_with(new_keys, View(keys, kCache)), op + "k is given; expected none" + lacking);
  EXPECT_EQ(refusal_with(softcap, 30), op + "softcap is not 0; expected 0" + lacking);
  EXPECT_EQ(refusal_with(returns_lse, true),
            op + "return_softmax_lse is true; expected false" + lacking);
  EXPECT_EQ(refusal_with(causal, false),
            op + "causal is false; expected true, or one query for each sequence");
  EXPECT_EQ(refusal_with(block_table, std::nullopt),
            op + "block_table is absent; expected one, for a paged cache");
  EXPECT_EQ(refusal_with(window, Window{}), op + "window_size has another length; expected 2");
  EXPECT_EQ(Refusal([&] { Varlen(View(queries, {1})); }),
            "flash_attn_varlen_func: alibi_slopes is given; expected none" + lacking);

  const Tensor transposed(queries.data(), {2, 2, 1, 1}, DataType::kFloat32, {}, {1, 2, 1, 1});
  EXPECT_EQ(Refusal([&] { WithKvcache(transposed, View(out, {2, 2, 1, 1})); }),
            op + "q has another layout; expected 4 dimensions, of which the first two can be "
                 "viewed as one");
}

TEST(RotaryEmbeddingTest, UpdatesAKeyIfThereIsOne) {
  Ints positions{0};
  Floats query{1, 2}, key{3, 4}, quarter_turn{0, 1};
  for (const MaybeTensor& given : {MaybeTensor(View(key, {1, 2})), MaybeTensor()}) {
    RotaryEmbedding::Call(View(positions, {1}), View(query, {1, 2}), given,
                          View(quarter_turn, {1, 2}), std::int64_t{2}, true);
  }
  EXPECT_EQ(query, (Floats{-1, -2}));
  EXPECT_EQ(key, (Floats{-4, 3}));
}

}  // namespace
}  // namespace infini::ops
