#include "base/paged_attention.h"

#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "attention_case.h"
#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

using enum DataType;
using std::nullopt;

DEVICE_SUITE(PagedAttentionTest);

::testing::AssertionResult IsRightFor(const AttentionSpec& spec) {
  AttentionCase batch(spec, TestedDevice());
  batch.Run();
  return batch.IsRight();
}

PROPERTY_TEST(PagedAttentionTest, MatchesANaiveLoop, 40) {
  AttentionSpec spec{.dtype = draw.Of({kFloat16, kBFloat16, kFloat32}),
                     .group = draw.Of<std::size_t>({1, 2, 3, 4, 7}),
                     .key_heads = draw.Of<std::size_t>({1, 1, 2}),
                     .head_size = draw.Of<std::size_t>({1, 4, 6, 16, 40, 50, 64, 72}),
                     .page_size = draw.Of<std::size_t>({1, 3, 16, 16, 100, 256}),
                     .window = draw.Of<std::size_t>({0, 0, 0, 1, 5, 64, 150}),
                     .scale = draw.Of<std::optional<double>>({nullopt, nullopt, 0.125, 0.01}),
                     .tokens_before = draw.Of<std::size_t>({0, 0, 0, 2}),
                     .tokens_after = draw.Of<std::size_t>({0, 0, 3})};
  for (std::size_t left = draw.Below(4); left > 0; --left) {
    const std::size_t queries =
        draw.Of<std::size_t>({0, 1, 1, 1, 2, 5, 64 / spec.group, 64 / spec.group + 1});
    spec.requests.push_back(
        {queries, queries + draw.Of<std::size_t>({0, 1, 15, 63, 127, 128, 255, 300}), left});
    draw.Note(std::to_string(queries) + " queries of " +
              std::to_string(spec.requests.back().length));
  }
  draw.Note("window " + std::to_string(spec.window));
  AttentionCase batch(spec, draw.Of({kInt32, kInt64}), [&](DataType dtype, const Shape& shape) {
    return draw.Output(dtype, shape);
  });
  batch.Run();
  EXPECT_TRUE(batch.IsRight());
}

// Each batch has a prompt, and a sequence whose keys are split.
DEVICE_TEST(PagedAttentionTest, EveryDtypeAndHeadSize) {
  for (const DataType dtype : {kFloat16, kBFloat16, kFloat32}) {
    for (const std::size_t head_size : {64, 80, 96, 128, 192, 255, 256}) {
      EXPECT_TRUE(IsRightFor({.dtype = dtype,
                              .group = 4,
                              .head_size = head_size,
                              .requests = {{18, 35}, {1, head_size == 64 ? 260U : 130U}}}));
    }
  }
}

DEVICE_TEST(PagedAttentionTest, PromptsOfSeveralTilesBesideDecodingSequences) {
  for (const DataType dtype : {kBFloat16, kFloat32}) {
    for (const std::size_t window : {0, 70}) {
      EXPECT_TRUE(IsRightFor({.dtype = dtype,
                              .group = 3,
                              .head_size = 16,
                              .window = window,
                              .requests = {{1, 300}, {140, 140}, {0, 0}, {3, 260}, {50, 450}}}));
    }
  }
}

// With so many queries, a split has 512 keys, and takes several chunks of the block table.
DEVICE_TEST(PagedAttentionTest, LongSplitsOfSeveralQueries) {
  for (const std::size_t head_size : {8, 72, 136})
    EXPECT_TRUE(IsRightFor(
        {.dtype = kBFloat16, .group = 1, .head_size = head_size, .requests = {{25, 700}}}));
}

// A GPU gives a block more splits at a time if the batch is large.
DEVICE_TEST(PagedAttentionTest, EmptySequencesChangeNoResult) {
  AttentionSpec spec{.dtype = kFloat16, .head_size = 72, .requests = {{1, 700}}};
  AttentionCase alone(spec, device());
  spec.requests.resize(1000, {0, 0});
  AttentionCase padded(spec, device());
  alone.Run();
  padded.Run();
  EXPECT_TRUE(padded.IsRight());
  EXPECT_EQ(alone.ResultOf(0), padded.ResultOf(0));
}

DEVICE_TEST(PagedAttentionTest, ManyHeadsMayShareOneKeyHead) {
  EXPECT_TRUE(IsRightFor({.dtype = kFloat16, .group = 71, .requests = {{1, 300}, {2, 40}}}));
}

// There are more sequences than a warp has lanes, and more splits than are merged at a time.
DEVICE_TEST(PagedAttentionTest, OneLongSequenceAmongManyShortOnes) {
  AttentionSpec spec{.dtype = kFloat16, .group = 1, .head_size = 4};
  for (std::size_t s = 0; s < 70; ++s)
    spec.requests.push_back({s % 3 == 0 ? 0U : 1U, s == 67 ? 8300 : 1 + s % 5, s});
  EXPECT_TRUE(IsRightFor(spec));
}

// The scores are far beyond what `exp` takes, and one key has all the weight.
DEVICE_TEST(PagedAttentionTest, HugeScoresDoNotOverflow) {
  for (const DataType dtype : {kFloat16, kFloat32}) {
    EXPECT_TRUE(IsRightFor(
        {.dtype = dtype, .scale = 1e12, .query_size = 6e4, .requests = {{40, 70}, {1, 300}}}));
  }
}

// The weights are nearly equal, so the plain sum of the values would overflow.
DEVICE_TEST(PagedAttentionTest, HugeAndTinyValuesKeepTheirMean) {
  for (const DataType dtype : {kBFloat16, kFloat32}) {
    for (const double size : {3e38, 1e-35}) {
      EXPECT_TRUE(IsRightFor({.dtype = dtype,
                              .query_size = 0.1,
                              .value_size = size,
                              .requests = {{40, 70}, {1, 300}}}));
    }
  }
}

DEVICE_TEST(PagedAttentionTest, AResultDoesNotDependOnTheBatchThePagesOrTheThreads) {
  const std::vector<Request> requests = {{1, 400}, {45, 100}, {2, 270}, {1, 7}};
  for (const DataType dtype : {kBFloat16, kFloat32}) {
    AttentionCase together({.dtype = dtype, .head_size = 32, .requests = requests}, device());
    together.Run();
    const Threads one(1);
    for (std::size_t s = 0; s < requests.size(); ++s) {
      AttentionCase alone(
          {.dtype = dtype, .head_size = 32, .page_size = 5, .requests = {requests[s]}}, kInt64,
          [&](DataType type, const Shape& shape) { return Empty(type, shape, Shifted(1)); });
      alone.Run();
      EXPECT_EQ(alone.ResultOf(0), together.ResultOf(s)) << "request " << s;
    }
  }
}

DEVICE_TEST(PagedAttentionTest, ANanReachesItsSequenceAndNoOther) {
  AttentionCase batch({.requests = {{1, 300}, {40, 50}, {1, 9}}}, device());
  batch.Run();
  const std::vector<std::uint64_t> undisturbed = batch.ResultOf(2);
  for (const std::size_t s : {0, 1})
    batch.keys.Set({batch.table.Get({s, 0}), 3, 0, 5}, Encode(NAN, kFloat32));
  batch.keys.Upload();
  batch.Run();
  for (const std::size_t s : {0, 1}) {
    for (const std::uint64_t bits : batch.ResultOf(s))
      ASSERT_TRUE(std::isnan(Decode(bits, kFloat32)));
  }
  EXPECT_EQ(batch.ResultOf(2), undisturbed);
}

// Spoils three columns of the values at `position`, in a batch of one sequence. The queries that
// see it must get the same in those columns, and every other element must keep its bits.
void ExpectOnlySeenValuesToCount(const AttentionSpec& spec, std::size_t position) {
  AttentionCase batch(spec, TestedDevice());
  batch.Run();
  ASSERT_TRUE(batch.IsRight());
  const std::vector<std::uint64_t> undisturbed = batch.ResultOf(0);
  const std::map<std::size_t, Real> spoiled = {
      {0, NAN}, {3, INFINITY}, {spec.head_size - 1, -INFINITY}};
  for (const auto& [column, value] : spoiled) {
    batch.values.Set(
        {batch.table.Get({0, position / spec.page_size}), position % spec.page_size, 0, column},
        Encode(value, spec.dtype));
  }
  batch.values.Upload();
  batch.Run();
  const std::vector<std::uint64_t> got = batch.ResultOf(0);
  const Request& request = spec.requests[0];
  for (std::size_t i = 0; i < got.size(); ++i) {
    const std::size_t own = request.length - request.queries + i / (spec.group * spec.head_size);
    const bool sees = position <= own && (spec.window == 0 || own < position + spec.window);
    const auto found = spoiled.find(i % spec.head_size);
    if (!sees || found == spoiled.end()) {
      ASSERT_EQ(got[i], undisturbed[i]) << "element " << i << ", at position " << own;
    } else {
      const Real value = Decode(got[i], spec.dtype);
      ASSERT_TRUE(std::isnan(found->second) ? std::isnan(value) : value == found->second)
          << "element " << i << " is " << value;
    }
  }
}

DEVICE_TEST(PagedAttentionTest, AValueThatIsNotFiniteReachesOnlyTheQueriesThatSeeIt) {
  for (AttentionSpec spec : {AttentionSpec{.dtype = kFloat16, .head_size = 200},
                             AttentionSpec{.dtype = kBFloat16, .head_size = 72},
                             AttentionSpec{.dtype = kFloat32, .head_size = 12}}) {
    SCOPED_TRACE(spec.head_size);
    const auto expect = [&](Request request, std::size_t window, std::size_t position) {
      spec.requests = {request};
      spec.window = window;
      ExpectOnlySeenValuesToCount(spec, position);
    };
    expect({40, 40}, 9, 21);   // A prompt, whose queries come before it, see it, and leave it.
    expect({5, 270}, 0, 268);  // A few queries, whose keys are split.
    expect({5, 80}, 70, 7);    // The window leaves it.
  }
}

DEVICE_TEST(PagedAttentionTest, TakesBatchesAsFlashAttentionDescribesThem) {
  AttentionCase batch({.requests = {{3, 20}, {3, 3}, {3, 140}}}, device());
  const Array ends = Make(kInt32, {4}, {0, 20, 23, 163});
  PagedAttention::Call(batch.query, batch.keys, batch.values, batch.table, nullopt, ends, nullopt,
                       0,
                       /*is_cumulative=*/true, batch.out);
  EXPECT_TRUE(batch.IsRight());
}

DEVICE_TEST(PagedAttentionTest, BadDataWritesNothingOutsideOut) {
  const auto bad_data = [&](Array AttentionCase::* array, const Place& at, Real value) {
    AttentionCase batch({.requests = {{1, 150}, {40, 50}}}, device());
    (batch.*array).Set(at, Encode(value, kInt32));
    (batch.*array).Upload();
    const std::string message = BadData([&] { batch.Run(); });
    EXPECT_TRUE(device().IsHost() ? bool{batch.out.Matches()} : batch.out.KeepsGuards());
    return message;
  };
  EXPECT_EQ(bad_data(&AttentionCase::table, {0, 9}, 15),
            "paged_attention: index 15 is out of range for size 15");
  EXPECT_EQ(bad_data(&AttentionCase::table, {1, 0}, -1),
            "paged_attention: index -1 is out of range for size 15");
  const std::string order = " is out of place; expected offsets that run from 0 to 41, in order";
  EXPECT_EQ(bad_data(&AttentionCase::starts, {0}, -1), "paged_attention: offset -1" + order);
  EXPECT_EQ(bad_data(&AttentionCase::starts, {2}, 0), "paged_attention: offset 0" + order);
  EXPECT_EQ(bad_data(&AttentionCase::starts, {2}, 42), "paged_attention: offset 42" + order);
  const std::string range =
      "; expected from the number of its queries to 160, which its row of block_table holds";
  EXPECT_EQ(bad_data(&AttentionCase::lengths, {0}, 161),
            "paged_attention: a sequence has length 161" + range);
  EXPECT_EQ(bad_data(&AttentionCase::lengths, {1}, 39),
            "paged_attention: a sequence has length 39" + range);
}

DEVICE_TEST(PagedAttentionTest, TheWorkspaceStopsGrowingWithTheLength) {
  const auto workspace_for = [&](Tensor::Size length) {
    const Tensor query = Like(kBFloat16, {length, 8, 64}),
                 cache = Like(kBFloat16, {length / 16, 16, 2, 64});
    return PagedAttention::Make(query, cache, cache, Like(kInt32, {1, length / 16}),
                                Like(kInt32, {2}), Like(kInt32, {1}), query)
        ->workspace_size_in_bytes();
  };
  EXPECT_EQ(workspace_for(1 << 20), workspace_for(1 << 14));
}

DEVICE_TEST(PagedAttentionTest, BadArgumentsAreRefused) {
  const Tensor q = Like(kFloat16, {5, 4, 8}), cache = Like(kFloat16, {9, 16, 2, 8});
  const Tensor table = Like(kInt32, {2, 3}), starts = Like(kInt32, {3}),
               lengths = Like(kInt32, {2});
  const auto make = [&](const Tensor& query, const Tensor& keys, const Tensor& values) {
    PagedAttention::Make(query, keys, values, table, starts, lengths, query);
  };
  EXPECT_REFUSED(make(Like(kFloat64, {5, 4, 8}), cache, cache),
                 "paged_attention: query has dtype float64; expected float16, bfloat16 or float32");
  EXPECT_REFUSED(make(Like(kFloat16, {5, 32}), cache, cache),
                 "paged_attention: query has shape [5, 32]; expected [tokens, heads, head size], "
                 "with heads that are not empty");
  EXPECT_REFUSED(
      make(Like(kFloat16, {5, 3, 8}), cache, cache),
      "paged_attention: query has 3 heads; expected a multiple of 2, the heads of key_cache");
  EXPECT_REFUSED(
      make(q, Like(kFloat16, {9, 16, 2, 4}), cache),
      "paged_attention: key_cache has shape [9, 16, 2, 4]; expected [pages, page size, heads, 8]");
  EXPECT_REFUSED(make(q, cache, Like(kBFloat16, cache.shape())),
                 "paged_attention: value_cache has dtype bfloat16; expected float16");
  const Tensor wide = Like(kFloat16, {9, 16, 2, 264});
  EXPECT_REFUSED(make(Like(kFloat16, {5, 4, 264}), wide, wide),
                 "paged_attention: query has the head size 264; expected at most 256");
  EXPECT_REFUSED(PagedAttention::Make(q, cache, cache, table, lengths, lengths, q),
                 "paged_attention: query_starts has shape [2]; expected [3]");
  EXPECT_REFUSED(PagedAttention::Make(q, cache, cache, table, starts, starts, q),
                 "paged_attention: lengths has shape [3]; expected [2]");
  EXPECT_REFUSED(PagedAttention::Make(q, cache, cache, Like(kInt16, {2, 3}), starts, lengths, q),
                 "paged_attention: block_table has dtype int16; expected int32 or int64");
  EXPECT_REFUSED(PagedAttention::Make(q, cache, cache, table, starts, lengths, -1.0, q),
                 "paged_attention: scale is -1; expected a positive number, from 1e-37 to 1e37");
  EXPECT_REFUSED(PagedAttention::Make(q, cache, cache, table, starts, lengths, nullopt, -1, q),
                 "paged_attention: window is -1; expected 0, which is none, or more");
  EXPECT_REFUSED(
      PagedAttention::Make(q, cache, cache, table, nullopt, lengths, nullopt, 0, false, q),
      "paged_attention: query has 5 tokens; expected as many for each of 2 sequences, or pass "
      "query_starts");
}

}  // namespace
}  // namespace infini::ops::testing
