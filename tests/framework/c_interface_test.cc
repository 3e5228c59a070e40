// triops.h. tests/fuzz/wild_c_test.cc compares its calls with those of C++, for every operator.

#include <infini/ops/dlpack.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "fuzz/c_arguments.h"
#include "support/allocations.h"
#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

using enum DataType;
using Values = std::vector<catalogue::Value>;

const triops_form* FormFor(const char* op, CArguments& arguments) {
  const triops_form* form = nullptr;
  EXPECT_EQ(MessageOf(triops_find_form(op, arguments.data(), arguments.size(), &form)), "no error");
  return form;
}

triops_status Call(const char* op, const Values& values, const triops_handle* handle = nullptr) {
  CArguments arguments(values);
  return triops_call(FormFor(op, arguments), nullptr, handle, arguments.data(), arguments.size());
}

TEST(CInterfaceTest, ItDescribesTheWholeCatalogue) {
  const triops_operator* const* operators = nullptr;
  std::size_t count = 0;
  ASSERT_EQ(triops_list_operators(&operators, &count), TRIOPS_OK);
  ASSERT_EQ(count, catalogue::Operators().size());
  for (const catalogue::Entry& entry : catalogue::Operators()) {
    const triops_operator& op = **operators++;
    EXPECT_STREQ(op.name, entry.name);
    EXPECT_STREQ(op.doc, entry.doc);
    ASSERT_EQ(op.form_count, entry.forms.size());
    for (std::size_t f = 0; f < op.form_count; ++f) {
      ASSERT_EQ(op.forms[f]->parameter_count, entry.forms[f].parameters.size());
      for (std::size_t p = 0; p < op.forms[f]->parameter_count; ++p)
        EXPECT_STREQ(op.forms[f]->parameters[p]->name, entry.forms[f].parameters[p].name);
    }
  }
  const triops_form& topk = *CFormOf(catalogue::Find("topk").forms[0]);
  EXPECT_EQ(topk.input_count, 5U);
  EXPECT_EQ(topk.parameters[1]->default_value.kind, TRIOPS_DEFAULT);
  EXPECT_EQ(topk.parameters[2]->kind, TRIOPS_INTEGER);
  EXPECT_EQ(topk.parameters[2]->default_value.as.integer, -1);
  EXPECT_TRUE(topk.parameters[3]->default_value.as.flag);
  EXPECT_TRUE(topk.parameters[6]->is_written);
}

TEST(CInterfaceTest, ItServesOnlyProgramsOfItsVersion) {
  EXPECT_EQ(triops_check_version(TRIOPS_API_MAJOR, TRIOPS_API_MINOR), TRIOPS_OK);
  EXPECT_EQ(triops_check_version(TRIOPS_API_MAJOR, TRIOPS_API_MINOR + 1), TRIOPS_UNSUPPORTED);
  EXPECT_EQ(triops_check_version(TRIOPS_API_MAJOR + 1, 0), TRIOPS_UNSUPPORTED);
}

TEST(CInterfaceTest, InferenceGivesPyTorchsStrides) {
  const Values values{Tensor(nullptr, {2, 3}, kInt32).Transpose(0, 1), Scalar(0.5), Scalar(1), {}};
  CArguments arguments(values);
  arguments[3] = {TRIOPS_TENSOR, {}};
  triops_output output;
  ASSERT_EQ(
      MessageOf(triops_infer_outputs(FormFor("add", arguments), arguments.data(), 3, &output, 1)),
      "no error");
  const triops_tensor& out = output.tensor;
  EXPECT_EQ(std::vector(out.shape, out.shape + out.ndim), (std::vector<std::int64_t>{3, 2}));
  EXPECT_EQ(std::vector(out.strides, out.strides + out.ndim), (std::vector<std::int64_t>{1, 3}));
  EXPECT_EQ(out.dtype.code, TRIOPS_FLOAT);
  EXPECT_EQ(out.dtype.bits, 32);
  EXPECT_EQ(out.device.type, TRIOPS_CPU);
}

TEST(CInterfaceTest, NullIsRefusedByName) {
  const float x[] = {1};
  const Tensor tensor(x, {1}, kFloat32);
  const Values values{tensor, tensor};
  CArguments arguments(values);
  const triops_value* const all = arguments.data();
  const triops_form* form = FormFor("neg", arguments);
  const triops_form copy = *form;
  const triops_form* found = form;
  const triops_operator* op = nullptr;
  triops_plan* plan = nullptr;
  std::size_t size = 0;
  std::int32_t number = 0;
#define EXPECT_MESSAGE(call, message) EXPECT_EQ(MessageOf(call), message)
  EXPECT_MESSAGE(triops_list_operators(nullptr, &size), "triops_list_operators: operators is null");
  EXPECT_MESSAGE(triops_find_operator(nullptr, &op), "triops_find_operator: name is null");
  EXPECT_MESSAGE(triops_find_operator("neg", nullptr), "triops_find_operator: found is null");
  EXPECT_MESSAGE(triops_find_operator("gen", &op), "catalogue: there is no operator \"gen\"");
  EXPECT_MESSAGE(triops_find_form("neg", nullptr, 2, &found),
                 "triops_find_form: arguments is null");
  EXPECT_EQ(found, nullptr);
  EXPECT_MESSAGE(triops_find_form("neg", all, 1, &found),
                 "neg: no form takes 1 values of these kinds; expected (input, out)");
  EXPECT_MESSAGE(triops_infer_outputs(form, all, 2, nullptr, 1), "neg: outputs is null");
  EXPECT_MESSAGE(triops_infer_outputs(form, all, 2, nullptr, 0), "neg: got 0 outputs; expected 1");
  EXPECT_MESSAGE(triops_plan_create(nullptr, nullptr, all, 2, &plan),
                 "triops_plan_create: form is null");
  EXPECT_MESSAGE(triops_plan_create(form, nullptr, all, 2, nullptr),
                 "triops_plan_create: plan is null");
  EXPECT_MESSAGE(triops_plan_workspace_size(nullptr, &size),
                 "triops_plan_workspace_size: plan is null");
  EXPECT_MESSAGE(triops_plan_run(nullptr, nullptr, all, 2), "triops_plan_run: plan is null");
  EXPECT_MESSAGE(triops_call(form, nullptr, nullptr, nullptr, 2), "neg: arguments is null");
  EXPECT_MESSAGE(triops_call(form, nullptr, nullptr, all, 3), "neg: got 3 arguments; expected 2");
  EXPECT_MESSAGE(triops_call(&copy, nullptr, nullptr, all, 2),
                 "triops_call: form is not from the catalogue; expected the pointer that it gave, "
                 "not a copy");
  EXPECT_MESSAGE(triops_find_backend(nullptr, &number, &number),
                 "triops_find_backend: name is null");
  EXPECT_MESSAGE(triops_load_backend(nullptr), "triops_load_backend: path is null");
  EXPECT_EQ(triops_find_backend("abacus", &number, &number), TRIOPS_UNSUPPORTED);
  EXPECT_EQ(triops_synchronize({77, 0}, nullptr), TRIOPS_ERROR);
  arguments[1].as.tensor = nullptr;
  EXPECT_MESSAGE(triops_call(form, nullptr, nullptr, all, 2), "neg: out is null");
  arguments[0].kind = TRIOPS_REAL;
  EXPECT_MESSAGE(triops_call(form, nullptr, nullptr, all, 2),
                 "neg: input has the kind TRIOPS_REAL; expected TRIOPS_TENSOR");
  triops_plan_destroy(nullptr);
}

TEST(CInterfaceTest, EachThreadHasItsOwnLastError) {
  ASSERT_EQ(triops_load_backend(nullptr), TRIOPS_ERROR);
  std::thread([] {
    EXPECT_STREQ(triops_last_error(), "");
    EXPECT_EQ(triops_list_operators(nullptr, nullptr), TRIOPS_ERROR);
  }).join();
  EXPECT_STREQ(triops_last_error(), "triops_load_backend: path is null");
}

TEST(CInterfaceTest, APlanReadsOffsetsAndNullStridesAndAllocatesNothing) {
  float x[] = {1, 2, 3, 4, 5};
  float y[4] = {};
  const Values values{Tensor(x, {2, 2}, kFloat32), Tensor(y, {2, 2}, kFloat32)};
  CArguments arguments(values);
  triops_plan* plan = nullptr;
  ASSERT_EQ(triops_plan_create(FormFor("neg", arguments), nullptr, arguments.data(), 2, &plan),
            TRIOPS_OK);
  triops_output& input = arguments.tensors()[0];
  input.tensor.byte_offset = sizeof(float);
  input.tensor.strides = nullptr;
  const std::size_t allocations = AllocationCount();
  EXPECT_EQ(triops_plan_run(plan, nullptr, arguments.data(), 2), TRIOPS_OK);
  EXPECT_EQ(AllocationCount(), allocations);
  EXPECT_EQ(std::vector(y, y + 4), (std::vector<float>{-2, -3, -4, -5}));
  input.shape[0] = 1;
  EXPECT_MESSAGE(triops_plan_run(plan, nullptr, arguments.data(), 2),
                 "neg: input is float32[1, 2] on cpu:0; expected float32[2, 2] on cpu:0, which the "
                 "plan was made for");
  triops_plan_destroy(plan);
}

DEVICE_SUITE(CDeviceTest);

DEVICE_TEST(CDeviceTest, BadDataHasItsOwnStatusOnTheCallersStream) {
  triops_device c_device{0, device().index()};
  std::int32_t count = 0;
  ASSERT_EQ(triops_find_backend(Device::NameOf(device().type()).c_str(), &c_device.type, &count),
            TRIOPS_OK);
  const Stream stream(device());
  const triops_handle handle{stream.get(), nullptr, 0, {}};
  const auto finish = [&](triops_status status) {
    if (status == TRIOPS_UNSUPPORTED) throw UnsupportedError(triops_last_error());
    if (!device().IsHost()) {
      EXPECT_EQ(status, TRIOPS_OK);
      status = triops_synchronize(c_device, stream.get());
    }
    EXPECT_EQ(triops_last_error_is_deferred(), !device().IsHost());
    EXPECT_EQ(triops_check_errors(c_device, stream.get()), TRIOPS_OK);
    EXPECT_EQ(triops_synchronize(c_device, TRIOPS_ALL_STREAMS), TRIOPS_OK);
    return status;
  };
  const Array zeros = Make(kFloat32, {1, 1}, {0}), index = Make(kInt64, {1, 1}, {7});
  const Array out = Empty(kFloat32, {1, 1});
  EXPECT_EQ(finish(Call("take", {zeros.tensor(), index.tensor(), out.tensor()}, &handle)),
            TRIOPS_INDEX_ERROR);
  EXPECT_STREQ(triops_last_error(), "take: index 7 is out of range for size 1");
  EXPECT_EQ(finish(Call("linalg.inv", {zeros.tensor(), out.tensor()}, &handle)),
            TRIOPS_LINALG_ERROR);
}

DEVICE_TEST(CDeviceTest, AllocatorsAreAskedAndMayFail) {
  const Array x = Make(kFloat32, {3}, {1, 2, 3}), mask = Make(kBool, {3}, {1, 0, 1});
  const auto select = [&](const Allocator& allocator, const triops_handle* handle = nullptr) {
    const triops_status status =
        Call("masked_select", {x.tensor(), mask.tensor(), allocator}, handle);
    if (status == TRIOPS_UNSUPPORTED) throw UnsupportedError(triops_last_error());
    return status;
  };
  EXPECT_EQ(select([](const TensorSpec&) -> void* { return nullptr; }), TRIOPS_OUT_OF_MEMORY);
  EXPECT_EQ(triops_last_error(), "masked_select: the allocator has no float32[2] on " +
                                     device().ToString() + " for out");
  EXPECT_EQ(select([](const TensorSpec&) -> void* { throw std::logic_error("mine"); }),
            TRIOPS_ERROR);
  EXPECT_STREQ(triops_last_error(), "mine");
  EXPECT_EQ(select([](const TensorSpec&) -> void* { throw 1; }), TRIOPS_ERROR);

  // A long sort needs a workspace on every backend.
  const Array keys = Empty(kFloat32, {1 << 17}), values = Empty(kFloat32, {1 << 17});
  const Array indices = Empty(kInt64, {1 << 17});
  triops_handle handle{};
  handle.workspace_allocator.allocate = [](void*, const triops_tensor*) -> void* {
    return nullptr;
  };
  CArguments sorted({keys.tensor(), {}, {}, {}, values.tensor(), indices.tensor()});
  for (const int i : {1, 2, 3}) sorted[i].kind = TRIOPS_DEFAULT;
  EXPECT_EQ(triops_call(FormFor("sort", sorted), nullptr, &handle, sorted.data(), sorted.size()),
            TRIOPS_OUT_OF_MEMORY);
}

TEST(DlpackTest, APluginsTypeHasItsOwnCode) {
  const Device::Type type = Device::TypeNamed("abacus");
  EXPECT_EQ(DlpackTypeOf(type), kDlpackExtension);
  SetDlpackType(type, 99);
  EXPECT_EQ(DeviceOfDlpack(99, 3), Device(type, 3));
  EXPECT_REFUSED(SetDlpackType(type, TRIOPS_AMD),
                 "device: DLPack's type 10 is a built-in backend's; expected another");
  SetDlpackType(Device::TypeNamed("slide_rule"), 99);
  EXPECT_REFUSED(
      DeviceOfDlpack(99, 0),
      "is on DLPack's device type 99, which both abacus and slide_rule have; expected one "
      "of them to call SetDlpackType");
}

}  // namespace
}  // namespace infini::ops::testing
