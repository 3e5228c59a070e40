#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "base/moe_align_block_size.h"
#include "base/moe_permute.h"
#include "slot_ids.h"
#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(PartitionTest);

// The reference: the flat positions of each expert that has any.
std::map<std::size_t, std::vector<std::size_t>> SlotsByExpert(const Array& ids,
                                                              const Array* map = nullptr) {
  std::map<std::size_t, std::vector<std::size_t>> lists;
  std::size_t slot = 0;
  ForEachPlace(ids.shape(), [&](const Place& at) {
    Real id = ids.Value(at);
    if (id >= 0 && map != nullptr) id = map->Value({static_cast<std::size_t>(id)});
    if (id >= 0) lists[static_cast<std::size_t>(id)].push_back(slot);
    ++slot;
  });
  return lists;
}

void CheckAlignment(Draw& draw, const Array& ids, const Array* map, std::size_t experts,
                    std::size_t block_size) {
  const auto specs = MoeAlignBlockSize::InferOutput(ids, {}, static_cast<std::int64_t>(experts),
                                                    static_cast<std::int64_t>(block_size));
  Array sorted = draw.Output(kInt32, {specs[0].shape[0] + draw.Of({0, 0, 5})});
  Array blocks = draw.Output(kInt32, {specs[1].shape[0] + draw.Of({0, 0, 5})});
  Array total = draw.Output(kInt32, {1});
  RunPlanned<MoeAlignBlockSize>(ids.device(), ids,
                                map != nullptr ? std::optional(map->tensor()) : std::nullopt,
                                experts, block_size, sorted, blocks, total);
  const Real padding = Count(ids.shape());
  std::vector<Real> positions, owners;
  for (const auto& [expert, slots] : SlotsByExpert(ids, map)) {
    positions.insert(positions.end(), slots.begin(), slots.end());
    while (positions.size() % block_size != 0) positions.push_back(padding);
    owners.resize(positions.size() / block_size, expert);
  }
  EXPECT_TRUE(total.Holds({static_cast<Real>(positions.size())}));
  ASSERT_LE(positions.size(), specs[0].shape[0]);
  positions.resize(sorted.shape()[0], padding);
  owners.resize(blocks.shape()[0], -1);
  EXPECT_TRUE(sorted.Holds(positions));
  EXPECT_TRUE(blocks.Holds(owners));
}

void CheckPermutation(const Array& input, const Array& ids, Array rows, Array offsets,
                      Array inverse) {
  const std::size_t experts = offsets.shape()[0] - 1;
  const std::size_t k = ids.shape()[1];
  RunPlanned<MoePermute>(ids.device(), input, ids, experts, rows, offsets, inverse);
  auto lists = SlotsByExpert(ids);
  std::vector<Real> starts, positions(Count(ids.shape()), -1);
  std::vector<std::size_t> tokens;
  for (std::size_t expert = 0; expert <= experts; ++expert) {
    starts.push_back(tokens.size());
    for (const std::size_t slot : lists[expert]) {
      positions[slot] = tokens.size();
      tokens.push_back(slot / k);
    }
  }
  ForEachPlace(rows.shape(), [&](const Place& at) {
    rows.Set(at, at[0] < tokens.size() ? input.Get({tokens[at[0]], at[1]}) : 0);
  });
  EXPECT_TRUE(offsets.Holds(starts));
  EXPECT_TRUE(inverse.Holds(positions));
  EXPECT_TRUE(rows.Matches());
}

std::size_t DrawExperts(Draw& draw) { return 1 + draw.Below(draw.Of({4, 200, 200, 1300})); }

PROPERTY_TEST(PartitionTest, AlignmentMatchesAListForEachExpert, 80) {
  const std::size_t experts = DrawExperts(draw);
  const Array ids = DrawIds(draw, {draw.Below(draw.Of({5, 200})), draw.Below(9)}, experts);
  const Array map = DrawIds(draw, {experts}, experts);
  CheckAlignment(draw, ids, draw.OneIn(3) ? &map : nullptr, experts, draw.Of({1, 3, 16}));
}

PROPERTY_TEST(PartitionTest, PermutationMatchesAListForEachExpert, 80) {
  const std::size_t experts = DrawExperts(draw);
  const Array ids = DrawIds(draw, {draw.Below(draw.Of({5, 40})), draw.Below(9)}, experts);
  const std::size_t width = draw.Of({0, 1, 6, 16, 48, 131});
  const Array input = draw.Input(draw.Type(), {ids.shape()[0], width});
  CheckPermutation(input, ids, draw.Output(input.dtype(), {Count(ids.shape()), width}),
                   draw.Output(kInt32, {experts + 1}), draw.Output(kInt32, ids.shape()));
}

// On a GPU, the first two take several tiles, and the last has blocks that only write padding.
DEVICE_TEST(PartitionTest, ManySlotsOrMuchPaddingStayStable) {
  Draw draw(device(), 2);
  CheckAlignment(draw, DrawIds(draw, {1100, 7}, 128), nullptr, 128, 64);
  CheckAlignment(draw, DrawIds(draw, {600, 8}, 1030), nullptr, 1030, 2);
  CheckAlignment(draw, DrawIds(draw, {20, 8}, 200), nullptr, 200, 256);
}

DEVICE_TEST(PartitionTest, RowsMoveInUnitsOfEveryWidth) {
  const Threads threads(3);
  Draw draw(device(), 3);
  const auto check = [&](std::size_t tokens, std::size_t bytes) {
    Array ids = Empty(tokens % 2 == 0 ? kInt32 : kInt64, {tokens, 4});
    ids.Fill(
        [&](const Place&) { return Encode(static_cast<Real>(draw.Below(10)) - 1, ids.dtype()); });
    CheckPermutation(Patterned(Pattern::kRandom, device(), kUInt8, {tokens, bytes}), ids,
                     Empty(kUInt8, {4 * tokens, bytes}), Empty(kInt32, {10}),
                     Empty(kInt32, {tokens, 4}));
  };
  for (const std::size_t unit : {1, 2, 4, 8, 16}) check(3, 131 * unit);
  for (const std::size_t tokens : {150, 257, 1100}) check(tokens, 64);
}

DEVICE_TEST(PartitionTest, PaddingIsLeftOutAndEachExpertFillsWholeBlocks) {
  const Array ids = Make(kInt32, {3, 2}, {2, -1, 0, 2, 2, -1});
  Array sorted = Empty(kInt32, {10});
  Array blocks = Empty(kInt32, {5});
  Array total = Empty(kInt32, {1});
  RunPlanned<MoeAlignBlockSize>(device(), ids, std::nullopt, 4, 2, sorted, blocks, total);
  EXPECT_TRUE(total.Holds({6}));
  EXPECT_TRUE(sorted.Holds({2, 6, 0, 3, 4, 6, 6, 6, 6, 6}));
  EXPECT_TRUE(blocks.Holds({0, 2, 2, -1, -1}));
}

DEVICE_TEST(PartitionTest, AnIdOutsideTheExpertsIsBadData) {
  const bool is_host = device().IsHost();
  for (const std::int64_t bad : {std::int64_t{3}, std::int64_t{-2}, std::int64_t{1} << 32}) {
    const Array ids = Make(kInt64, {2, 1}, {static_cast<Real>(bad), 1});
    const std::string message = ": index " + std::to_string(bad) + " is out of range for size 3";
    for (const std::size_t width : {1, 4}) {
      const Array input = Make(kFloat32, {2, width}, std::vector<Real>(2 * width, 7));
      Array rows = Empty(kFloat32, {2, width});
      Array offsets = Empty(kInt32, {4});
      Array inverse = Empty(kInt32, {2, 1});
      EXPECT_EQ(BadData([&] { MoePermute::Call(input, ids, 3, rows, offsets, inverse); }),
                "moe_permute" + message);
      std::vector<Real> one_row(width, 7);
      one_row.resize(2 * width);
      EXPECT_TRUE(is_host ? rows.Matches() : rows.Holds(one_row));
      EXPECT_TRUE(is_host ? offsets.Matches() : offsets.Holds({0, 0, 1, 1}));
      EXPECT_TRUE(is_host ? inverse.Matches() : inverse.Holds({-1, 0}));
    }
    const Array map = Make(kInt64, {3}, {static_cast<Real>(bad), 1, 2});
    const Array mapped = Make(kInt32, {2, 1}, {0, 1});
    for (const bool has_map : {false, true}) {
      Array sorted = Empty(kInt32, {4});
      Array blocks = Empty(kInt32, {2});
      EXPECT_EQ(BadData([&] {
                  MoeAlignBlockSize::Call(has_map ? mapped : ids,
                                          has_map ? std::optional(map.tensor()) : std::nullopt, 3,
                                          2, sorted, blocks, Empty(kInt32, {1}));
                }),
                "moe_align_block_size" + message);
      EXPECT_TRUE(is_host ? sorted.Matches() : sorted.Holds({1, 2, 2, 2}));
      EXPECT_TRUE(is_host ? blocks.Matches() : blocks.Holds({1, -1}));
    }
  }
}

DEVICE_TEST(PartitionTest, Refusals) {
  const Tensor ids = Like(kInt32, {3, 2});
  const Tensor ten = Like(kInt32, {10});
  const Tensor one = Like(kInt32, {1});
  EXPECT_REFUSED(MoeAlignBlockSize::Make(ten, std::nullopt, 4, 2, ten, ten, one),
                 "moe_align_block_size: topk_ids has shape [10]; expected [tokens, k]");
  EXPECT_REFUSED(MoeAlignBlockSize::Make(ids, std::nullopt, 4, 0, ten, ten, one),
                 "moe_align_block_size: block_size is 0; expected 1 to 2147483647");
  EXPECT_REFUSED(MoeAlignBlockSize::Make(ids, std::nullopt, 4, 3, ten, ten, one),
                 "moe_align_block_size: sorted_token_ids has shape [10]; expected a vector of at "
                 "least 14 elements");
  EXPECT_REFUSED(MoeAlignBlockSize::Make(ids, std::nullopt, 4, 1 << 30, ten, ten, one),
                 "moe_align_block_size: the number of ids with their padding is 4294967298; "
                 "expected 0 to 2147483647");
  EXPECT_REFUSED(MoeAlignBlockSize::Make(ids, ten, 4, 2, ten, ten, one),
                 "moe_align_block_size: expert_map has shape [10]; expected [4]");
  const Tensor x = Like(kFloat32, {3, 2});
  EXPECT_REFUSED(MoePermute::InferOutput(x, x, 4),
                 "moe_permute: topk_ids has dtype float32; expected int32 or int64");
  EXPECT_REFUSED(MoePermute::InferOutput(Like(kFloat32, {4, 2}), ids, 4),
                 "moe_permute: topk_ids has shape [3, 2]; expected [4, 2]");
  EXPECT_REFUSED(MoePermute::Make(x, ids, 4, Like(kFloat32, {6, 2}), ten, ids),
                 "moe_permute: offsets has shape [10]; expected [5]");
}

}  // namespace
}  // namespace infini::ops::testing
