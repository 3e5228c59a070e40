// What the framework does for a parameter that is a list of tensors.

#include <string>
#include <vector>

#include "support/allocations.h"
#include "support/fixture.h"

#include "base/cat.h"

namespace infini::ops::testing {
namespace {

using enum DataType;
using List = std::vector<Tensor>;

DEVICE_SUITE(ListTest);

DEVICE_TEST(ListTest, APlanNamesTheTensorThatItWasNotMadeFor) {
  const Tensor two = Like(kInt32, {2});
  const Tensor out = Like(kInt32, {4});
  const auto plan = Cat::Make({two, two}, 0, out);
  const std::string on = " on " + device().ToString();
  EXPECT_REFUSED((*plan)({two, Like(kInt8, {2})}, 0, out), "cat: tensors[1] is int8[2]" + on +
                                                               "; expected int32[2]" + on +
                                                               ", which the plan was made for");
  for (const std::size_t length : {0, 1, 1000}) {
    EXPECT_REFUSED((*plan)(List(length, two), 0, out),
                   "cat: tensors has length " + std::to_string(length) +
                       "; expected 2, which the plan was made for");
  }
  EXPECT_REFUSED((*plan)({two, two}, -1, out),
                 "cat: dim is -1; expected 0, which the plan was made for");
}

DEVICE_TEST(ListTest, EachTensorHasItsPointerChecked) {
  Array memory = Make(kInt32, {8}, {1, 2, 3, 4, 5, 6, 7, 8});
  const auto part = [&](int start, int stop) { return memory.tensor().Slice(0, start, stop); };
  const Tensor out = part(4, 8);
  EXPECT_REFUSED(Cat::Call({part(0, 2), part(3, 5)}, out),
                 "cat: out overlaps tensors[1]; expected separate memory");
  EXPECT_REFUSED(Cat::Call(List{out}, out),
                 "cat: out overlaps tensors[0]; expected separate memory");
  EXPECT_REFUSED(Cat::Call({part(0, 1), part(0, 1), Like(kInt32, {2})}, out),
                 "cat: tensors[2] is int32[2] on " + device().ToString() + " with a null pointer");
  const Tensor odd = part(0, 2).WithData(static_cast<char*>(out.data()) - 15);
  EXPECT_TRUE(
      Refusal([&] { Cat::Call({part(0, 2), odd}, out); }).starts_with("cat: tensors[1] is at"));
  EXPECT_TRUE(memory.Matches());
  // Inputs may overlap each other, and an empty one needs no memory.
  Cat::Call({part(1, 3), Like(kInt32, {0}), part(0, 2)}, out);
  EXPECT_TRUE(memory.Holds({1, 2, 3, 4, 2, 3, 1, 2}));
}

DEVICE_TEST(ListTest, TheCacheTellsListsApartAndAllocatesNothingForAKnownOne) {
  const Array one = Make(kInt32, {1}, {1});
  const Array two = Make(kInt32, {2}, {2, 3});
  Array out = Empty(kInt32, {3});
  const std::pair<List, std::vector<Real>> cases[] = {
      {{one, two}, {1, 2, 3}}, {{two, one}, {2, 3, 1}}, {{one, one, one}, {1, 1, 1}}};
  for (const bool is_known : {false, true}) {
    for (const auto& [list, result] : cases) {
      const std::size_t before = AllocationCount();
      Cat::Call(list, out);
      EXPECT_TRUE(!is_known || AllocationCount() == before);
      EXPECT_TRUE(out.Holds(result));
    }
  }
}

}  // namespace
}  // namespace infini::ops::testing
