// Wild calls through triops.h: each does what it does in C++, and is refused once it is malformed.

#include <gtest/gtest.h>
#include <infini/ops/dlpack.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fuzz/c_arguments.h"
#include "fuzz/wild_arguments.h"
#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

// What each storage holds. They are then reset.
std::vector<std::vector<std::uint8_t>> TakeContents(const WildArguments& wild) {
  std::vector<std::vector<std::uint8_t>> contents;
  for (const Storage& storage : wild.storages()) {
    contents.push_back(storage.Download());
    const_cast<Buffer&>(storage.buffer).CopyFromHost(storage.before.data(), storage.before.size());
  }
  return contents;
}

triops_status PlanAndRun(const triops_form* form, CArguments& planned, CArguments& given) {
  triops_plan* plan = nullptr;
  triops_status status = triops_plan_create(form, nullptr, planned.data(), planned.size(), &plan);
  EXPECT_EQ(plan != nullptr, status == TRIOPS_OK);
  if (status == TRIOPS_OK) status = triops_plan_run(plan, nullptr, given.data(), given.size());
  triops_plan_destroy(plan);
  return status;
}

// Makes one argument such that no call may take it.
void Spoil(Draw& draw, CArguments& arguments) {
  if (!arguments.tensors().empty() && !draw.OneIn(3)) {
    triops_output& spoilt = arguments.tensors()[draw.Below(arguments.tensors().size())];
    triops_tensor& tensor = spoilt.tensor;
    const std::size_t how = draw.Below(7);
    draw.Note("a tensor is spoilt in way " + std::to_string(how));
    if (how == 0) tensor.ndim = draw.Of({-1, TRIOPS_MAX_RANK + 1, INT32_MAX, INT32_MIN});
    if (how == 1) tensor.dtype.code = draw.Of<std::uint8_t>({3, 5, 7, 255});
    if (how == 2) tensor.dtype.bits = draw.Of<std::uint8_t>({0, 1, 24, 128});
    if (how == 3) tensor.dtype.lanes = draw.Of<std::uint16_t>({0, 2});
    if (how == 4) tensor.device.type = draw.Of({0, -1, 4, INT32_MAX});
    if (how >= 5) tensor.ndim = std::max(tensor.ndim, 1);
    if (how == 5) tensor.shape = nullptr;
    if (how == 6) spoilt.shape[0] = draw.Of<std::int64_t>({-1, INT64_MIN});
    return;
  }
  triops_value& value = arguments[draw.Below(arguments.size())];
  if (draw.OneIn(2)) {
    value.kind = draw.Of<std::int32_t>({-1, TRIOPS_NUMBER, TRIOPS_ALLOCATOR + 1, INT32_MAX});
  } else {  // A null pointer, with a count that is not 0.
    value.kind = draw.Of<std::int32_t>(
        {TRIOPS_TENSOR, TRIOPS_TENSORS, TRIOPS_DIMS, TRIOPS_TEXT, TRIOPS_ALLOCATOR});
    value.as.dims = {nullptr, draw.Of<std::size_t>({1, 30, SIZE_MAX})};
  }
  draw.Note("a value has the kind " + std::to_string(value.kind));
}

DEVICE_SUITE(WildCTest);

PROPERTY_TEST(WildCTest, ACallIsAsInCppUntilItIsSpoilt, 2000) {
  const catalogue::Form& form = *AllForms()[draw.Below(AllForms().size())];
  draw.Note(form.op);
  std::optional<WildArguments> wild;
  if (Refusal([&] { wild.emplace(draw, device(), form); }) != "no error") return;
  if (!wild->has_memory()) return;
  // Of several wrong arguments, making a plan may name another than a call does.
  const bool is_planned = draw.OneIn(2);
  const std::string wanted = Refusal([&] {
    if (is_planned) {
      form.Visit(wild->values(), [](const detail::Invocation& call) {
        detail::RunPlan(*detail::MakePlan({}, call), {}, call);
      });
    } else {
      form.Call({}, {}, wild->values());
    }
    Synchronize(device());
  });
  const auto contents = TakeContents(*wild);

  const triops_form* const c_form = CFormOf(form);
  const triops_device c_device{DlpackTypeOf(device().type()), device().index()};
  CArguments arguments(wild->values());
  triops_status status =
      is_planned ? PlanAndRun(c_form, arguments, arguments)
                 : triops_call(c_form, nullptr, nullptr, arguments.data(), arguments.size());
  if (status == TRIOPS_OK) status = triops_synchronize(c_device, nullptr);
  const auto c_contents = TakeContents(*wild);
  // Which of several faults a GPU reports is a matter of timing.
  if (status != TRIOPS_OK && triops_last_error_is_deferred()) {
    EXPECT_NE(wanted, "no error");
  } else {
    EXPECT_EQ(MessageOf(status), wanted);
  }
  if (status == TRIOPS_OK) {
    EXPECT_TRUE(c_contents == contents);
  }

  CArguments spoilt(wild->values());
  Spoil(draw, spoilt);
  EXPECT_NE(triops_call(c_form, nullptr, nullptr, spoilt.data(), spoilt.size()), TRIOPS_OK);
  EXPECT_NE(PlanAndRun(c_form, spoilt, spoilt), TRIOPS_OK);
  EXPECT_NE(PlanAndRun(c_form, arguments, spoilt), TRIOPS_OK);
  for (const Storage& storage : wild->storages()) EXPECT_TRUE(storage.Download() == storage.before);
}

}  // namespace
}  // namespace infini::ops::testing
