// The generated adapters, called as a program of InfiniOps calls them.

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/add.h"
#include "base/argsort.h"
#include "base/cat.h"
#include "base/clamp.h"
#include "base/div.h"
#include "base/index_select.h"
#include "base/linalg_inv.h"
#include "base/lt.h"
#include "base/masked_select.h"
#include "base/max.h"
#include "base/sum.h"
#include "base/tril.h"
#include "triops_provider.h"

namespace {

// What the functions below have seen. They stand between the adapters and the library.
struct Spy {
  int planned_runs = 0;
  int cached_runs = 0;
  triops_handle handle{};
  std::vector<triops_tensor> planned_tensors;
  bool reports_deferred = false;
} spy;

template <class Function>
Function* Next(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

extern "C" {

triops_status triops_plan_create(const triops_form* form, const triops_config* config,
                                 const triops_value* arguments, size_t count, triops_plan** plan) {
  spy.planned_tensors.clear();
  for (size_t i = 0; i < count; ++i) {
    if (arguments[i].kind == TRIOPS_TENSOR) spy.planned_tensors.push_back(*arguments[i].as.tensor);
  }
  return Next<decltype(triops_plan_create)>(__func__)(form, config, arguments, count, plan);
}

triops_status triops_plan_run(const triops_plan* plan, const triops_handle* handle,
                              const triops_value* arguments, size_t count) {
  ++spy.planned_runs;
  spy.handle = *handle;
  return Next<decltype(triops_plan_run)>(__func__)(plan, handle, arguments, count);
}

triops_status triops_call(const triops_form* form, const triops_config* config,
                          const triops_handle* handle, const triops_value* arguments,
                          size_t count) {
  ++spy.cached_runs;
  spy.handle = *handle;
  return Next<decltype(triops_call)>(__func__)(form, config, handle, arguments, count);
}

// Only a GPU defers errors.
bool triops_last_error_is_deferred() { return spy.reports_deferred; }

}  // extern "C"

namespace infini::ops {
namespace {

using triops_provider::Error;
using Floats = std::vector<float>;
using Longs = std::vector<std::int64_t>;
using Bytes = std::vector<std::uint8_t>;

constexpr auto kCpu = Device::Type::kCpu;
constexpr std::int64_t kFirst = 0;
constexpr std::int64_t kLast = -1;

template <class T>
DataType TypeOf() {
  if (std::is_same_v<T, float>) return DataType::kFloat32;
  if (std::is_same_v<T, double>) return DataType::kFloat64;
  if (std::is_same_v<T, std::uint64_t>) return DataType::kUInt64;
  return sizeof(T) == 1 ? DataType::kUInt8 : DataType::kInt64;
}

template <class T>
Tensor Vector(std::vector<T>& data) {
  return {data.data(), {data.size()}, TypeOf<T>(), {}, {1}};
}

template <class T>
Tensor Matrix(std::vector<T>& data, std::size_t rows) {
  const std::size_t columns = data.size() / rows;
  return {data.data(), {rows, columns}, TypeOf<T>(), {}, {static_cast<std::ptrdiff_t>(columns), 1}};
}

template <class Work>
void ExpectError(triops_status status, const std::string& part, const Work& work) {
  try {
    work();
    ADD_FAILURE() << "nothing was thrown; expected " << part;
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), status) << error.what();
    EXPECT_NE(std::string(error.what()).find(part), std::string::npos) << error.what();
    EXPECT_EQ(error.is_deferred(), spy.reports_deferred);
  }
}

class Adapters : public testing::Test {
  void SetUp() override { spy = {}; }
};

TEST_F(Adapters, RunTheirPlanWithThePointersAndNumbersOfEachCall) {
  Floats a{1, 2}, b{10, 20}, out(2);
  const Tensor layout(nullptr, {2}, DataType::kFloat32, {}, {1});
  const auto add = Add::Make(kCpu, layout, layout, layout);
  (*add)({}, Vector(a), Vector(b), Vector(out));
  EXPECT_EQ(out, (Floats{11, 22}));
  (*add)({}, Vector(b), Vector(a), -0.5, Vector(out));
  EXPECT_EQ(out, (Floats{9.5, 19}));
  EXPECT_EQ(spy.planned_runs, 2);
  EXPECT_EQ(spy.cached_runs, 0);
}

TEST_F(Adapters, ObeyAttributesThatDifferFromThoseOfTheConstruction) {
  Floats x{4, 1, 2, 3};
  Longs out(4);
  const auto argsort = Argsort::Make(kCpu, Matrix(x, 2), true, kLast, false, Matrix(out, 2));
  (*argsort)({}, Matrix(x, 2), true, kFirst, false, Matrix(out, 2));
  EXPECT_EQ(out, (Longs{1, 0, 0, 1}));
  (*argsort)({}, Matrix(x, 2), true, kLast, true, Matrix(out, 2));
  EXPECT_EQ(out, (Longs{0, 1, 1, 0}));
  EXPECT_EQ(spy.cached_runs, 2);
  (*argsort)({}, Matrix(x, 2), true, kLast, false, Matrix(out, 2));
  EXPECT_EQ(out, (Longs{1, 0, 0, 1}));
  EXPECT_EQ(spy.planned_runs, 1);
}

TEST_F(Adapters, ObeyStringsAndListsThatDifferFromThoseOfTheConstruction) {
  using Mode = std::optional<std::string>;
  Floats x{-7, 7, 1, 2}, out(4), sums(2);
  const auto div = Div::Make(kCpu, Vector(x), 2.0, Mode("trunc"), Vector(out));
  (*div)({}, Vector(x), 2.0, Mode("floor"), Vector(out));
  EXPECT_EQ(out, (Floats{-4, 3, 0, 1}));
  (*div)({}, Vector(x), 2.0, Mode(), Vector(out));
  EXPECT_EQ(out, (Floats{-3.5, 3.5, 0.5, 1}));

  const std::optional<DataType> none;
  const auto sum =
      Sum::Make(kCpu, Matrix(x, 2), std::optional(Longs{0}), false, none, Vector(sums));
  (*sum)({}, Matrix(x, 2), std::optional(Longs{1}), false, none, Vector(sums));
  EXPECT_EQ(sums, (Floats{0, 3}));
}

TEST_F(Adapters, ObeyOverloadsAndLayoutsThatDifferFromThoseOfTheConstruction) {
  using Bound = std::optional<Tensor>;
  Floats x{1, 5, 9}, one{4}, three{2, 2, 10}, out(3);
  const auto clamp = Clamp::Make(kCpu, Vector(x), Bound(Vector(one)), Bound(), Vector(out));
  (*clamp)({}, Vector(x), Bound(Vector(three)), Bound(), Vector(out));
  EXPECT_EQ(out, (Floats{2, 5, 10}));
  (*clamp)({}, Vector(x), Bound(), Bound(Vector(one)), Vector(out));
  EXPECT_EQ(out, (Floats{1, 4, 4}));
  (*clamp)({}, Vector(x), std::optional(3.0), std::optional<double>(), Vector(out));
  EXPECT_EQ(out, (Floats{3, 5, 9}));
  const Tensor reversed(&x[2], {3}, DataType::kFloat32, {}, {-1});
  (*clamp)({}, reversed, Bound(Vector(one)), Bound(), Vector(out));
  EXPECT_EQ(out, (Floats{9, 5, 4}));
}

TEST_F(Adapters, PlanAtTheCallIfOnlyThatIsMapped) {
  Floats x{1, 2, 3, 4}, out(4);
  Tril::Call(Matrix(x, 2), true, Matrix(out, 2));
  EXPECT_EQ(out, (Floats{0, 0, 3, 0}));
  EXPECT_EQ(spy.cached_runs, 1);
}

TEST_F(Adapters, TakeAWholeDoubleAsAnIntegerAmongIntegers) {
  constexpr std::int64_t kOdd = (std::int64_t{1} << 60) + 1;
  Longs a{kOdd, -3}, b{1, 1}, out(2);
  Add::Call(Vector(a), Vector(b), 2.0, Vector(out));
  EXPECT_EQ(out, (Longs{kOdd + 2, -1}));
  ExpectError(TRIOPS_ERROR, "alpha", [&] { Add::Call(Vector(a), Vector(b), 0.5, Vector(out)); });

  std::vector<std::uint64_t> large{(std::uint64_t{1} << 63) - 1, std::uint64_t{1} << 63};
  Bytes less(2);
  Lt::Call(Vector(large), 0x1p63, Vector(less));
  EXPECT_EQ(less, (Bytes{1, 0}));
  Lt::Call(Vector(large), std::numeric_limits<double>::infinity(), Vector(less));
  EXPECT_EQ(less, (Bytes{1, 1}));
}

TEST_F(Adapters, KeepTheSignOfZeroAmongFloats) {
  Floats x{1}, out(1);
  Div::Call(Vector(x), -0.0, std::optional<std::string>(), Vector(out));
  EXPECT_EQ(out[0], -std::numeric_limits<float>::infinity());
}

TEST_F(Adapters, TakeUInt8ForBoolAndNeedTheExactSizeOfASelection) {
  Floats x{3, -1, NAN, -2}, two(2), three(3);
  Bytes mask(4, 7);
  Lt::Call(Vector(x), 0.0, Vector(mask));
  EXPECT_EQ(mask, (Bytes{0, 1, 0, 1}));
  mask[1] = 254;
  MaskedSelect::Call(Vector(x), Vector(mask), Vector(two));
  EXPECT_EQ(two, (Floats{-1, -2}));
  ExpectError(TRIOPS_ERROR, "masked_select",
              [&] { MaskedSelect::Call(Vector(x), Vector(mask), Vector(three)); });
}

TEST_F(Adapters, PassEachDtype) {
  const std::pair<DataType, triops_dtype> dtypes[] = {
      {DataType::kInt8, {TRIOPS_INT, 8, 1}},       {DataType::kUInt8, {TRIOPS_UINT, 8, 1}},
      {DataType::kInt16, {TRIOPS_INT, 16, 1}},     {DataType::kUInt16, {TRIOPS_UINT, 16, 1}},
      {DataType::kInt32, {TRIOPS_INT, 32, 1}},     {DataType::kUInt32, {TRIOPS_UINT, 32, 1}},
      {DataType::kInt64, {TRIOPS_INT, 64, 1}},     {DataType::kUInt64, {TRIOPS_UINT, 64, 1}},
      {DataType::kFloat16, {TRIOPS_FLOAT, 16, 1}}, {DataType::kBFloat16, {TRIOPS_BFLOAT, 16, 1}},
      {DataType::kFloat32, {TRIOPS_FLOAT, 32, 1}}, {DataType::kFloat64, {TRIOPS_FLOAT, 64, 1}}};
  for (const auto& [dtype, expected] : dtypes) {
    const Tensor layout(nullptr, {2}, dtype, {}, {1});
    Add::Make(kCpu, layout, layout, layout);
    EXPECT_EQ(spy.planned_tensors.at(0).dtype.code, expected.code);
    EXPECT_EQ(spy.planned_tensors.at(0).dtype.bits, expected.bits);
  }
}

TEST_F(Adapters, ReduceAllDimensionsForNoListAndForAnEmptyOne) {
  Floats x{1, 2, 3, 4};
  for (const std::optional<Longs>& dim : {std::optional<Longs>(), std::optional(Longs{})}) {
    double total = 0;
    const Tensor out(&total, {}, DataType::kFloat64, {}, {});
    Sum::Call(Matrix(x, 2), dim, false, std::optional(DataType::kFloat64), out);
    EXPECT_EQ(total, 10);
    ExpectError(TRIOPS_ERROR, "dtype", [&] {
      Sum::Call(Matrix(x, 2), dim, false, std::optional(DataType::kFloat32), out);
    });
  }
}

TEST_F(Adapters, WorkInPlace) {
  Floats x{6, 9}, y{2, 3};
  Div::Call(Vector(x), Vector(y));
  EXPECT_EQ(x, (Floats{3, 3}));
  EXPECT_EQ(y, (Floats{2, 3}));
}

TEST_F(Adapters, TakeListsAndWriteSeveralOutputs) {
  Floats a{1}, b{7, 3, 2}, joined(4), values(2);
  Longs indices(2);
  Cat::Call(std::vector{Vector(a), Vector(b)}, kFirst, Vector(joined));
  EXPECT_EQ(joined, (Floats{1, 7, 3, 2}));
  Max::Call(Matrix(joined, 2), kLast, false, Vector(values), Vector(indices));
  EXPECT_EQ(values, (Floats{7, 3}));
  EXPECT_EQ(indices, (Longs{1, 0}));
  EXPECT_EQ(spy.planned_runs, 2);
}

TEST_F(Adapters, PassTheStreamAndTheWorkspaceOfEachCall) {
  constexpr std::size_t kOrder = 64;
  Floats a(kOrder * kOrder), out(a.size());
  for (std::size_t i = 0; i < kOrder; ++i) a[i * kOrder + i] = 4;
  const auto inv = linalg::Inv::Make(kCpu, Matrix(a, kOrder), Matrix(out, kOrder));
  const auto run = [&](const Handle& handle) {
    out[0] = 0;
    (*inv)(handle, Matrix(a, kOrder), Matrix(out, kOrder));
    EXPECT_EQ(out[0], 0.25);
  };
  const Bytes untouched(inv->workspace_size_in_bytes(), 0xab);
  ASSERT_GT(untouched.size(), 0);
  Bytes scratch = untouched;
  int stream = 0;
  run({&stream, scratch.data(), scratch.size()});
  EXPECT_EQ(spy.handle.stream, &stream);
  EXPECT_NE(scratch, untouched);
  ExpectError(TRIOPS_ERROR, "workspace", [&] { run({nullptr, scratch.data(), 1}); });
  run({});
  EXPECT_EQ(spy.handle.stream, nullptr);
  EXPECT_EQ(spy.handle.workspace, nullptr);
}

TEST_F(Adapters, PassTheDeviceAndItsIndex) {
  const Tensor absent(nullptr, {2}, DataType::kFloat32, {Device::Type::kNvidia, 99}, {1});
  EXPECT_THROW(Add::Make(Device::Type::kNvidia, absent, absent, absent), Error);
  EXPECT_EQ(spy.planned_tensors.at(0).device.type, TRIOPS_NVIDIA);
  EXPECT_EQ(spy.planned_tensors.at(0).device.index, 99);
  const Tensor foreign(nullptr, {2}, DataType::kFloat32, Device::Type::kAscend, {1});
  ExpectError(TRIOPS_UNSUPPORTED, "expected cpu or nvidia",
              [&] { Add::Make(kCpu, foreign, foreign, foreign); });
}

TEST_F(Adapters, ThrowTheErrorsOfTheLibrary) {
  Floats x{1, 2, 2, 4}, out(1), inverse(4);
  Longs index{4};
  ExpectError(TRIOPS_ERROR, "add: ", [&] { Add::Make(kCpu, Vector(x), Vector(x), Vector(out)); });
  ExpectError(TRIOPS_LINALG_ERROR, "linalg.inv",
              [&] { linalg::Inv::Call(Matrix(x, 2), Matrix(inverse, 2)); });
  for (const bool is_deferred : {false, true}) {
    spy.reports_deferred = is_deferred;
    ExpectError(TRIOPS_INDEX_ERROR, "index_select",
                [&] { IndexSelect::Call(Vector(x), Vector(index), kFirst, Vector(out)); });
  }
}

TEST_F(Adapters, RefuseWhatTheyCannotPassOn) {
  Floats x{1}, out(1);
  const std::string reason = "Triops has no `saturate`";
  ExpectError(TRIOPS_UNSUPPORTED, reason,
              [&] { Div::Make(kCpu, Vector(x), Vector(x), true, Vector(out)); });
  const auto div = Div::Make(kCpu, Vector(x), Vector(x));
  ExpectError(TRIOPS_UNSUPPORTED, reason,
              [&] { (*div)({}, Vector(x), Vector(x), true, Vector(out)); });
  const std::optional cut(std::string("floor") + '\0' + "ed");
  ExpectError(TRIOPS_ERROR, "null character", [&] { Div::Call(Vector(x), 1.0, cut, Vector(out)); });
  ExpectError(TRIOPS_UNSUPPORTED, "run triops-infiniops again", [] {
    triops_provider::FindForm("abs", {{"input", TRIOPS_TENSOR}, {"result", TRIOPS_TENSOR}});
  });
}

}  // namespace
}  // namespace infini::ops
