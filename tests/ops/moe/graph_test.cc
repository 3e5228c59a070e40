#include <cstdint>
#include <optional>
#include <vector>

#include "base/moe_align_block_size.h"
#include "base/moe_permute.h"
#include "base/moe_routing.h"
#include "infini/ops/stream.h"
#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

DEVICE_SUITE(ExpertGraphTest);

DEVICE_TEST(ExpertGraphTest, OneGraphFollowsTheRoutingAsItChanges) {
  const Array x = Make(kFloat32, {3, 1}, {2, 4, 6});
  Array logits = Make(kFloat32, {3, 3}, std::vector<Real>(9));
  const Array weights = Empty(kFloat32, {3, 2});
  const Array ids = Empty(kInt32, {3, 2});
  const Array inverse = Empty(kInt32, {3, 2});
  const Array total = Empty(kInt32, {1});
  const Array blocks = Empty(kInt32, {5});
  Array sorted = Empty(kInt32, {9});
  Array rows = Empty(kFloat32, {6, 1});
  Array offsets = Empty(kInt32, {4});
  Array out = Empty(kFloat32, {3, 1});
  const auto route = TopkSoftmax::Make(logits, 2, true, weights, ids);
  const auto align = MoeAlignBlockSize::Make(ids, std::nullopt, 3, 2, sorted, blocks, total);
  const auto permute = MoePermute::Make(x, ids, 3, rows, offsets, inverse);
  const auto unpermute = MoeUnpermute::Make(rows, inverse, weights, out);
  const Buffer workspace(1024, device());
  const Stream stream(device());
  const Graph graph(stream, [&](Handle handle) {
    handle.set_workspace(workspace.data());
    handle.set_workspace_size_in_bytes(workspace.size_in_bytes());
    (*route)(handle, logits, 2, true, weights, ids);
    (*align)(handle, ids, std::nullopt, 3, 2, sorted, blocks, total);
    (*permute)(handle, x, ids, 3, rows, offsets, inverse);
    (*unpermute)(handle, rows, inverse, weights, out);
  });
  // Each token takes all experts but one.
  const auto launch = [&](const std::vector<std::size_t>& shunned) {
    logits.Fill(
        [&](const Place& at) { return Encode(at[1] == shunned[at[0]] ? -1 : 0, kFloat32); });
    graph.Launch(stream);
    stream.Synchronize();
    EXPECT_TRUE(out.Holds({2, 4, 6}));
  };
  launch({0, 0, 0});
  EXPECT_TRUE(offsets.Holds({0, 0, 3, 6}));
  EXPECT_TRUE(rows.Holds({2, 4, 6, 2, 4, 6}));
  EXPECT_TRUE(sorted.Holds({0, 2, 4, 6, 1, 3, 5, 6, 6}));
  launch({0, 1, 2});
  EXPECT_TRUE(offsets.Holds({0, 2, 4, 6}));
  EXPECT_TRUE(rows.Holds({4, 6, 2, 6, 2, 4}));
  EXPECT_TRUE(sorted.Holds({2, 4, 0, 5, 1, 3, 6, 6, 6}));
}

}  // namespace
}  // namespace infini::ops::testing
