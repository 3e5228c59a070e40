// Writes docs/reference.md from the catalogue, and fails if the page says anything else. With
// TRIOPS_UPDATE_REFERENCE=1 it replaces the page.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "fuzz/wild_arguments.h"
#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

using catalogue::Form;
using catalogue::Type;
using catalogue::Value;
using enum DataType;

constexpr const char* kHead = R"(# Operator reference

<!-- Written from the catalogue by tests/framework/reference_test.cc. Do not edit. -->

Each row has an operator's C++ class, and the arguments of its `Call` and `Make`, with the outputs after the arrow.
Inputs with a default may be left out, from the last one on. `InferOutput` takes the arguments before the arrow.
The header in `include/base` has the whole contract.

Python has the same operators in snake case, with PyTorch's order of arguments: `help(triops.topk)` shows one.
An argument is a tensor unless it has a type. The floats are float16, bfloat16, float32 and float64.
)";

// "linalg.vector_norm" is `linalg::VectorNorm`.
std::string ClassOf(const std::string& op) {
  const std::size_t dot = op.find('.');
  if (dot != std::string::npos) return op.substr(0, dot) + "::" + ClassOf(op.substr(dot + 1));
  std::string name;
  for (std::size_t i = 0; i < op.size(); ++i) {
    if (op[i] != '_')
      name += i == 0 || op[i - 1] == '_' ? static_cast<char>(std::toupper(op[i])) : op[i];
  }
  return name;
}

std::string ArgumentsOf(const Form& form) {
  // By `Type`.
  constexpr const char* kTypes[] = {"",          "list ",   "list ",     "number ",
                                    "int ",      "double ", "bool ",     "dims ",
                                    "DataType ", "string ", "Allocator "};
  std::ostringstream text;
  text << std::boolalpha;
  for (std::size_t i = 0; i < form.parameters.size(); ++i) {
    const catalogue::Parameter& parameter = form.parameters[i];
    text << (i == form.input_count ? (i > 0 ? " → " : "→ ")
             : i > 0               ? ", "
                                   : "")
         << kTypes[static_cast<int>(parameter.type)] << parameter.name;
    if (!parameter.may_be_left_out) continue;
    text << " = ";
    if (const auto* const number = std::get_if<Scalar>(&*parameter.default_value)) {
      number->Visit([&](auto x) { text << x; });
    } else if (const auto* const word = std::get_if<std::string_view>(&*parameter.default_value)) {
      text << '"' << *word << '"';
    } else {
      text << "nullopt";
    }
  }
  return text.str();
}

using Words = std::set<std::string>;

// Whether a tensor holds positions or flags, and not values.
bool IsIndex(const Form& form, const std::string& name) {
  if (name == "input") return Words{"embedding", "embedding_bag"}.contains(form.op);
  return Words{"bag_size",  "block_table",     "condition",    "expert_map",
               "index",     "indices",         "inverse",      "lengths",
               "mask",      "maximum_indices", "offset2bag",   "offsets",
               "positions", "query_starts",    "slot_mapping", "topk_ids"}
      .contains(name);
}

// Whether all operands are tensors of `dtype`, so that nothing is promoted, and no mask or index
// has it. An operator that has only indices is listed by their dtype.
bool IsUniform(const Form& form, std::vector<Value> arguments, DataType dtype) {
  if (form.op == std::string_view("moe_align_block_size")) return dtype == kInt32;
  bool is_uniform = dtype != kBool && dtype != kUInt8 && dtype != kInt32 && dtype != kInt64;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const catalogue::Parameter& parameter = form.parameters[i];
    if (IsIndex(form, parameter.name) ||
        (parameter.is_result && form.parameters[0].type <= Type::kTensorList && i > 0))
      continue;
    is_uniform &= !(Words{"input", "other", "weight"}.contains(parameter.name) &&
                    parameter.type == Type::kNumber);
    is_uniform &= !std::holds_alternative<DataType>(arguments[i]);
    ForEachTensor(arguments[i],
                  [&](const Tensor& tensor) { is_uniform &= tensor.dtype() == dtype; });
  }
  return is_uniform;
}

// Whether there is a plan with `to` in place of `from`, for those outputs or for inferred ones.
bool Plans(const Form& form, std::vector<Value> arguments, DataType from, DataType to) {
  for (Value& argument : arguments) {
    ForEachTensor(argument, [&](Tensor& tensor) {
      if (tensor.dtype() == from) tensor = {nullptr, tensor.shape(), to};
    });
  }
  const auto plan = [&] {
    form.Visit(arguments, [](const detail::Invocation& call) { detail::MakePlan({}, call); });
  };
  const auto infer_and_plan = [&] {
    form.InferOutputs(arguments);
    plan();
  };
  return Refusal(plan) == "no error" ||
         (form.parameters[0].type <= Type::kTensorList && Refusal(infer_and_plan) == "no error");
}

// It finds a few valid calls of each form, and tries them with every dtype.
std::string DtypesOf(const catalogue::Entry& entry) {
  std::set<DataType> taken;
  for (const Form& form : entry.forms) {
    if (form.parameters[0].is_model) continue;
    int found = 0;
    for (std::uint64_t seed = 0; seed < 2000 && found < 12 && taken.size() < kAllTypes.size();
         ++seed) {
      Draw draw(Device{}, seed);
      std::optional<WildArguments> wild;
      if (Refusal([&] { wild.emplace(draw, Device{}, form); }) != "no error") continue;
      const DataType own = wild->usual_dtype();
      if (!IsUniform(form, wild->values(), own) || !Plans(form, wild->values(), own, own)) continue;
      ++found;
      for (const DataType dtype : kAllTypes) {
        if (Plans(form, wild->values(), own, dtype)) taken.insert(dtype);
      }
    }
  }
  EXPECT_FALSE(taken.empty()) << "The fuzzer finds no valid call of " << entry.name;
  if (taken.size() == kAllTypes.size()) return "all";
  if (taken.size() + 1 == kAllTypes.size() && !taken.contains(kBool)) return "all but bool";
  std::string text;
  const auto name_all = [&](const char* kind, const auto& is_of_kind) {
    if (std::ranges::count_if(taken, is_of_kind) < std::ranges::count_if(kAllTypes, is_of_kind))
      return;
    std::erase_if(taken, is_of_kind);
    text += (text.empty() ? "" : ", ") + std::string(kind);
  };
  name_all("integers", IsInteger);
  name_all("floats", IsFloatingPoint);
  for (const DataType dtype : taken)
    text += (text.empty() ? "" : ", ") + std::string(ToString(dtype));
  return text;
}

std::string Reference() {
  std::string page = kHead;
  std::string_view family;
  for (const catalogue::Entry& entry : catalogue::Operators()) {
    if (std::exchange(family, entry.family) != entry.family)
      page += "\n## " + ClassOf(entry.family) +
              "\n\n| class | arguments | dtypes | result |\n|---|---|---|---|\n";
    page += "| `" + ClassOf(entry.name) + "` | ";
    for (const Form& form : entry.forms)
      page += (&form == entry.forms.data() ? "`" : "<br>`") + ArgumentsOf(form) + "`";
    page += " | " + DtypesOf(entry) + " | ";
    for (const char letter : std::string_view(entry.doc))
      page += letter == '|' ? "\\|" : std::string(1, letter);
    page += " |\n";
  }
  return page;
}

TEST(ReferenceTest, ThePageIsThatOfTheCatalogue) {
  const std::string path = TRIOPS_DOCS "/reference.md";
  const std::string expected = Reference();
  if (std::getenv("TRIOPS_UPDATE_REFERENCE") != nullptr) std::ofstream(path) << expected;
  std::ostringstream page;
  page << std::ifstream(path).rdbuf();
  EXPECT_EQ(page.str(), expected) << "Run this test with TRIOPS_UPDATE_REFERENCE=1.";
}

}  // namespace
}  // namespace infini::ops::testing
