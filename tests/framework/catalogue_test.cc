// The catalogue, and what a schema can declare.

#include <gtest/gtest.h>
#include <infini/ops.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "core/dispatch/workspace.h"
#include "ops/describe.h"
#include "support/fixture.h"

namespace infini::ops::inline triops_abi {

// The roles that `index_put` and `fused_add_rms_norm` need, in one operator that does nothing.
class Probe;

template <>
struct Schema<Probe> {
  static constexpr const char* kName = "probe";
  static constexpr const char* kDoc = "Nothing.";
  static constexpr char kResidual[] = "residual";
  using Forms = FormList<Form<InOut<arg::kInput>, InOut<kResidual>, InOrNoneList<arg::kIndices>,
                              Default<InOrNone<arg::kWeight>>>>;
};

class Probe : public Operator<Probe> {
 public:
  explicit Probe(Unread /*input*/, Unread /*residual*/, Unread /*indices*/, Unread /*weight*/) {}
  static std::array<TensorSpec, 0> InferOutput(const auto&... /*arguments*/) { return {}; }
  void operator()(const auto&... /*arguments*/) const {}
};

}  // namespace infini::ops::inline triops_abi

namespace infini::ops::testing {
namespace {

using catalogue::Value;
using enum DataType;

TEST(CatalogueTest, HasJustTheOperatorsOfEachBuiltBackend) {
  std::vector<std::string> names;
  for (const catalogue::Entry& entry : catalogue::Operators()) names.emplace_back(entry.name);
  std::ranges::sort(names);
  for (const BackendInfo& backend : Backends()) {
    if (std::ranges::count(BackendNames(), backend.name) == 0) continue;
    EXPECT_EQ(backend.operators, names) << backend.name;
  }
  EXPECT_REFUSED(catalogue::Find("top_k"), "catalogue: there is no operator \"top_k\"");
}

TEST(CatalogueTest, InfersAndRunsAnOperatorByName) {
  const catalogue::Form& form = catalogue::Find("topk").forms[0];
  std::vector<Value> arguments(form.parameters.size());
  for (std::size_t i = 0; i < arguments.size(); ++i)
    arguments[i] = form.parameters[i].default_value.value_or(Value());
  const Array input({}, kFloat32, {4}, {3, 9, 1, 7}, {});
  arguments[0] = input.tensor();
  EXPECT_REFUSED(form.InferOutputs(arguments),
                 "topk: k has the wrong type; expected an integer of int64");
  arguments[1] = Scalar(2);
  form.InferOutputs(arguments);
  EXPECT_EQ(std::get<Tensor>(arguments[6]).ToString(), "int64[2] on cpu:0");
  Array values({}, kFloat32, {2});
  Array indices({}, kInt64, {2});
  arguments[5] = values.tensor();
  arguments[6] = indices.tensor();
  form.Call({}, {}, arguments);
  EXPECT_TRUE(values.Holds({9, 7}));
  EXPECT_TRUE(indices.Holds({1, 3}));
  arguments.pop_back();
  EXPECT_REFUSED(form.Call({}, {}, arguments), "topk: got 6 arguments; expected 7");
}

TEST(CatalogueTest, AResultHasTheOrderThatItsFormAsksFor) {
  const Tensor transposed = Tensor(nullptr, {2, 3}, kFloat32).Transpose(0, 1);
  const auto strides_of = [&](const char* op, std::vector<Value> arguments) {
    arguments.emplace_back();
    catalogue::Find(op).forms[0].InferOutputs(arguments);
    return std::vector<Tensor::Stride>(std::get<Tensor>(arguments.back()).strides());
  };
  EXPECT_EQ(strides_of("neg", {transposed}), (std::vector<Tensor::Stride>{1, 3}));
  EXPECT_EQ(strides_of("tril", {transposed, Scalar(0)}), (std::vector<Tensor::Stride>{2, 1}));
}

// Whether `InferOutput` takes the inputs of each overload of `Call`.
template <class Key, class Form, class... Given, class... Omitted, class... Results>
constexpr bool Infers(detail::Overload<Form, schema::List<Given...>, schema::List<Omitted...>,
                                       schema::List<Results...>> /*overload*/) {
  return sizeof...(Omitted) == 0 ||  // The catalogue would not compile otherwise.
         requires(typename Given::Type... given) { Key::InferOutput(given...); };
}

template <class Key, class... Overloads>
constexpr bool Infers(schema::List<Overloads...> /*overloads*/) {
  return (Infers<Key>(Overloads{}) && ...);
}

template <class... Keys>
constexpr bool kAllInfer = (Infers<Keys>(detail::OverloadsOf<Keys>{}) && ...);

static_assert(
    kAllInfer<Add, Addmm, Arange, Clamp, Copy, Eye, Gather, IndexAdd, Mean, Norm, Put, Scatter,
              ScatterReduce, Sort, Topk, Var, linalg::Lstsq, linalg::SolveTriangular, linalg::Svd>);

// A literal 0 is a null pointer too, and so converts to a string.
static_assert(requires(Tensor x) { Norm::InferOutput(x, 0); });

TEST(SchemaTest, APlanThatWasMadeWithDefaultsTakesThemSpelledOut) {
  const Array input({}, kInt32, {2, 2}, {1, 2, 3, 4}, {});
  Array out({}, kInt32, {2, 2});
  const auto plan = Tril::Make(input, out);
  (*plan)(input, 0, out);
  EXPECT_TRUE(out.Holds({1, 0, 3, 4}));
  EXPECT_REFUSED((*plan)(input, 1, out),
                 "tril: diagonal is 1; expected 0, which the plan was made for");
}

TEST(SchemaTest, WhereTakesNumbersAndChecksTheirKindAtEachCall) {
  const Array mask({}, kBool, {2}, {1, 0}, {});
  const Array x({}, kInt32, {2}, {5, 6}, {});
  Array out({}, Where::InferOutput(mask, x, 7).dtype, {2});
  Where::Call(mask, x, 7, out);
  EXPECT_TRUE(out.Holds({5, 7}));
  EXPECT_REFUSED(Where::Call(mask, x, 7.5, out), "where: out has dtype int32; expected float32");
}

TEST(SchemaTest, NoDimensionIsNotAllDimensions) {
  const Array x({}, kInt32, {2}, {0, 6}, {});
  Array each({}, kBool, Shape(Any::InferOutput(x, Dims::None()).shape));
  Any::Call(x, Dims::None(), each);
  EXPECT_TRUE(each.Holds({0, 1}));
  EXPECT_REFUSED(Any::Call(x, {}, each), "any: out has shape [2]; expected []");
}

TEST(SchemaTest, TensorsMayBeUpdatedInPlaceOrAbsent) {
  static const Device device = [] {
    const Device::Type type = Device::TypeNamed("probed");
    struct Idle : Runtime {
      std::string DeviceName(int /*device*/) override { return "Idle"; }
    };
    Registry::Global().AddRuntime(type, std::make_unique<Idle>());
    Registry::Global().Add<Probe, Probe>(type);
    return Device(type, 0);
  }();
  float memory[6] = {};
  const auto pair = [&](int first) { return Tensor(memory + first, {2}, kFloat32, device); };
  const auto plan = Probe::Make(pair(0), pair(2), {std::nullopt, pair(4)});
  (*plan)(pair(0), pair(2), {std::nullopt, pair(4)});
  EXPECT_REFUSED((*plan)(pair(0), pair(0), {std::nullopt, pair(4)}),
                 "probe: residual overlaps input; expected separate memory");
  EXPECT_REFUSED((*plan)(pair(0), pair(2), {std::nullopt, pair(3)}),
                 "probe: residual overlaps indices[1]; expected separate memory");
  EXPECT_THROW((*plan)(pair(0), pair(2), {pair(4), std::nullopt}), Error);
  EXPECT_REFUSED(Probe::Call(pair(0), pair(2), {}, pair(1)),
                 "probe: input overlaps weight; expected separate memory");

  const catalogue::Form form = catalogue::Describe<Probe>("test")[0].forms[0];
  EXPECT_TRUE(form.results().empty() && form.parameters[3].is_optional);
  std::vector<Value> arguments{pair(0), pair(1), std::vector<std::optional<Tensor>>(1), {}};
  EXPECT_REFUSED(form.Call({}, {}, arguments),
                 "probe: residual overlaps input; expected separate memory");
}

TEST(WorkspaceTest, StagesShareTheirScratchMemory) {
  core::Workspace workspace;
  const auto before = workspace.Reserve<char>(128);
  core::Workspace::Part<char> first, second;
  workspace.Share([&] { first = workspace.Reserve<char>(1024); },
                  [&] { second = workspace.Reserve<char>(256); });
  const auto after = workspace.Reserve<char>(128);
  alignas(128) char memory[1280];
  Handle handle;
  handle.set_workspace(memory);
  const core::Context context("test", {}, handle);
  EXPECT_EQ(first.In(context), before.In(context) + 128);
  EXPECT_EQ(second.In(context), first.In(context));
  EXPECT_EQ(after.In(context), first.In(context) + 1024);
}

}  // namespace
}  // namespace infini::ops::testing
