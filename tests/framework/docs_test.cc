// The docs' tables of operators, against the registry and the operators themselves.

#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "fuzz/forms.h"
#include "fuzz/wild_arguments.h"
#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

using Words = std::set<std::string>;

// Those in backticks.
Words CodeWords(const std::string& text) {
  Words words;
  std::string word;
  bool is_code = false;
  for (const char letter : text) {
    if (is_code && (std::isalnum(letter) != 0 || letter == '_' || letter == ':')) {
      word += letter;
      continue;
    }
    if (!word.empty()) words.insert(std::exchange(word, {}));
    is_code = is_code != (letter == '`');
  }
  return words;
}

// The second cell of each class in the tables whose header begins with `header`.
std::map<std::string, std::string> CellsUnder(const std::string& header) {
  std::map<std::string, std::string> cells;
  for (const char* page : {"/api.md", "/linalg.md"}) {
    std::ifstream file(TRIOPS_DOCS + std::string(page));
    bool is_inside = false;
    for (std::string line; std::getline(file, line);) {
      is_inside = line.starts_with(header) || (is_inside && line.starts_with('|'));
      std::istringstream row(line);
      std::string first;
      std::string second;
      std::getline(std::getline(row.ignore(), first, '|'), second, '|');
      for (const std::string& name : is_inside ? CodeWords(first) : Words{})
        EXPECT_TRUE(cells.emplace(name, second).second) << name << " has two rows";
    }
  }
  return cells;
}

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

TEST(DocsTest, EachBackendHasJustTheListedOperators) {
  Words listed;
  for (const auto& [name, cell] : CellsUnder("| class | arguments")) listed.insert(name);
  for (const BackendInfo& backend : Backends()) {
    Words present;
    for (const std::string& op : backend.operators) present.insert(ClassOf(op));
    EXPECT_EQ(present, listed) << backend.name;
  }
}

TEST(DocsTest, EachOperatorHasJustTheListedParameters) {
  std::map<std::string, Words> declared;
  for (const AnyForm& form : AllForms()) {
    for (const schema::Parameter& parameter : form.info->parameters)
      declared[ClassOf(form.info->op)].insert(parameter.name);
  }
  for (const auto& [name, cell] : CellsUnder("| class | arguments")) {
    Words listed = CodeWords(cell);
    listed.erase("out");  // Some tables have it in their header.
    declared[name].erase("out");
    EXPECT_EQ(listed, declared[name]) << name;
  }
}

bool HasInput(const AnyForm& form) {
  return form.info->parameters[0].role < schema::Role::kOutput ||
         form.info->parameters[0].role == schema::Role::kInputList;
}

// Whether all operands are tensors of `dtype`, so that nothing is promoted, and no mask or index
// has it.
bool IsUniform(const AnyForm& form, std::vector<Argument> arguments, DataType dtype) {
  using enum DataType;
  bool is_uniform = dtype != kBool && dtype != kUInt8 && dtype != kInt32 && dtype != kInt64;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const auto [name, role] = form.info->parameters[i];
    if (Words{"index", "mask", "condition"}.contains(name) ||
        (role == schema::Role::kOutput && HasInput(form)))
      continue;
    is_uniform &= !(Words{"input", "other", "weight"}.contains(name) &&
                    std::holds_alternative<Scalar>(arguments[i]));
    ForEachTensor(arguments[i],
                  [&](const Tensor& tensor) { is_uniform &= tensor.dtype() == dtype; });
  }
  return is_uniform;
}

// Whether there is a plan with `to` in place of `from`, for those outputs or for inferred ones.
bool Plans(const AnyForm& form, std::vector<Argument> arguments, DataType from, DataType to) {
  for (Argument& argument : arguments) {
    ForEachTensor(argument, [&](Tensor& tensor) {
      if (tensor.dtype() == from) tensor = {nullptr, tensor.shape(), to};
    });
  }
  const auto plan = [&] { detail::MakePlan({}, {*form.info, PointersTo(arguments).data()}); };
  const auto infer_and_plan = [&] {
    const std::vector<TensorSpec> specs = form.infer(arguments);
    const std::vector<std::size_t> outputs = form.Outputs();
    for (std::size_t k = 0; k < std::min(specs.size(), outputs.size()); ++k)
      arguments[outputs[k]] = Tensor(nullptr, specs[k].shape, specs[k].dtype);
    plan();
  };
  return Refusal(plan) == "no error" || (HasInput(form) && Refusal(infer_and_plan) == "no error");
}

// It finds a few valid calls, and tries each with every dtype.
void AddDtypesOf(const AnyForm& form, std::set<DataType>& taken) {
  int found = 0;
  for (std::uint64_t seed = 0; seed < 2000 && found < 4 && taken.size() < kAllTypes.size();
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

TEST(DocsTest, EachOperatorTakesJustTheListedDtypes) {
  std::map<std::string, std::set<DataType>> taken;
  for (const AnyForm& form : AllForms()) AddDtypesOf(form, taken[ClassOf(form.info->op)]);
  const std::map<std::string, std::string> cells = CellsUnder("| class | takes");
  for (const auto& [name, dtypes] : taken) {
    const std::string cell =
        cells.contains(name) ? cells.at(name) : "bool, integers, halves, float32 and float64";
    std::set<DataType> listed;
    for (const DataType dtype : kAllTypes) {
      const std::string kind = dtype == DataType::kBool  ? "bool"
                               : !IsFloatingPoint(dtype) ? "integers"
                               : ElementSize(dtype) == 2 ? "halves"
                                                         : std::string(ToString(dtype));
      if (cell.find(kind) != std::string::npos) listed.insert(dtype);
    }
    EXPECT_EQ(dtypes, listed) << name;
  }
}

}  // namespace
}  // namespace infini::ops::testing
