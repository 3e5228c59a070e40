#include "infini/ops/catalogue.h"

#include <algorithm>
#include <iterator>

#include "core/runtime/fail.h"
#include "core/tensor/result_strides.h"
#include "core/tensor/shape.h"
#include "ops/describe.h"

namespace infini::ops::inline triops_abi::catalogue {
namespace {

// In the order of `Type`.
constexpr const char* kTypeNames[] = {
    "a tensor", "a list of tensors",   "a list of tensors with gaps",
    "a number", "an integer of int64", "a number",
    "a bool",   "dimensions",          "a dtype",
    "a string", "an allocator"};

[[gnu::flatten]] void CheckTypes(const Form& form, std::span<const Value> arguments,
                                 std::size_t count) {
  if (arguments.size() != form.parameters.size())
    core::Fail(form.op, "got {} arguments; expected {}", arguments.size(), form.parameters.size());
  for (std::size_t i = 0; i < count; ++i) {
    const Parameter& parameter = form.parameters[i];
    if (parameter.Accepts(arguments[i])) [[likely]]
      continue;
    core::Fail(form.op, "{} has the wrong type; expected {}{}{}", parameter.name,
               kTypeNames[static_cast<int>(parameter.type)],
               parameter.takes_number ? " or a number" : "",
               parameter.is_optional ? " or none" : "");
  }
}

// Whether an operand of a binary function is a number. PyTorch wraps that in a 0-dim tensor, which
// affects the result's strides.
bool HasNumberOperand(const Form& form, std::span<const Value> arguments) {
  for (std::size_t i = 0; i < form.input_count; ++i) {
    const char* const name = form.parameters[i].name;
    if (std::holds_alternative<Scalar>(arguments[i]) &&
        (name == std::string_view(arg::kInput) || name == std::string_view(arg::kOther)))
      return true;
  }
  return false;
}

}  // namespace

bool Parameter::Accepts(const Value& value) const {
  if (value.index() == 0) return is_optional;
  const auto* const number = std::get_if<Scalar>(&value);
  switch (type) {
    case Type::kTensor:
      return std::holds_alternative<Tensor>(value) || (takes_number && number != nullptr);
    case Type::kTensorList:
      return std::holds_alternative<std::vector<Tensor>>(value);
    case Type::kTensorOrNoneList:
      return std::holds_alternative<std::vector<std::optional<Tensor>>>(value);
    case Type::kNumber:
    case Type::kReal:
      return number != nullptr;
    case Type::kInteger:
      return number != nullptr && number->dtype() == DataType::kInt64;
    case Type::kFlag:
      return number != nullptr && number->dtype() == DataType::kBool;
    case Type::kDims:
      return std::holds_alternative<Dims>(value);
    case Type::kDtype:
      return std::holds_alternative<DataType>(value);
    case Type::kText:
      return std::holds_alternative<std::string_view>(value);
    case Type::kAllocator:
      return std::holds_alternative<Allocator>(value);
  }
  return false;
}

void Form::InferOutputs(std::span<Value> arguments) const {
  if (!CanInfer()) core::Fail(op, "this form has no input to infer its output from");
  CheckTypes(*this, arguments, input_count);
  infer(*this, arguments);
}

void Form::Visit(std::span<const Value> arguments, const Use& use) const {
  CheckTypes(*this, arguments, parameters.size());
  visit(arguments.data(), use);
}

void LayOutResults(const Form& form, std::span<const TensorSpec> specs,
                   std::span<Value> arguments) {
  std::array<const Tensor*, detail::kMaxParameters> tensors{};
  std::size_t count = 0;
  for (const Value& input : arguments.first(form.input_count)) {
    if (const auto* const tensor = std::get_if<Tensor>(&input)) tensors[count++] = tensor;
    const auto* const list = std::get_if<std::vector<Tensor>>(&input);
    if (list == nullptr || list->empty()) continue;
    tensors[count++] = &list->front();
    tensors[count++] = &list->back();
  }
  // A host tensor may go with those of a device, as a number or as one side of a transfer.
  Device device;
  for (std::size_t i = 0; i < (form.parameters[0].is_model ? 1 : count) && device.IsHost(); ++i)
    device = tensors[i]->device();

  const auto strides_of = [&](schema::Order order, const Tensor::Shape& shape) {
    switch (count == 0 ? schema::Order::kRowMajor : order) {
      case schema::Order::kRowMajor:
        break;
      case schema::Order::kLikeFirst:
        return core::StridesLike(shape, *tensors[0]);
      case schema::Order::kLikeInputs:
        return core::PointwiseStrides(shape, {tensors.data(), count},
                                      HasNumberOperand(form, arguments));
      case schema::Order::kLikeList:
        return core::ConcatenatedStrides(shape, std::get<std::vector<Tensor>>(arguments[0]));
    }
    return core::RowMajorStrides(shape);
  };
  static const TensorSpec kCount{{}, DataType::kInt64};
  for (std::size_t i = 0; i < form.results().size(); ++i) {
    const TensorSpec& spec = i < specs.size() ? specs[i] : kCount;
    arguments[form.input_count + i].emplace<Tensor>(
        nullptr, spec.shape, spec.dtype, device, strides_of(form.results()[i].order, spec.shape));
  }
}

std::vector<Entry> describing::Build(const char* family, std::span<const EntryData> entries) {
  std::vector<Entry> built;
  for (const EntryData& data : entries) {
    Entry& entry = built.emplace_back(Entry{data.name, family, data.doc, data.raises, {}});
    for (const FormData& declared : data.forms) {
      Form& form = entry.forms.emplace_back(
          Form{data.name, {}, 0, declared.is_cpp_only, declared.infer, declared.visit});
      for (const auto describe : declared.parameters)
        form.input_count += form.parameters.emplace_back(describe()).is_result ? 0 : 1;
    }
  }
  return built;
}

std::span<const Entry> Operators() {
  static const auto* const all = [] {
    auto* const entries = new std::vector<Entry>;
    for (const auto family :
         {ElementwiseFamily, CopyFamily,      CreateFamily,   IndexFamily,     ScatterFamily,
          MaskFamily,        SubscriptFamily, SortFamily,     SelectFamily,    SearchFamily,
          SetsFamily,        ScanFamily,      ReduceFamily,   RaggedFamily,    MatmulFamily,
          LinalgFamily,      RandomFamily,    SamplingFamily, NormalizeFamily, AttentionFamily,
          MoeFamily})
      std::ranges::move(family(), std::back_inserter(*entries));
    return entries;
  }();
  return *all;
}

const Entry& Find(std::string_view name) {
  const auto found = std::ranges::find(Operators(), name, &Entry::name);
  if (found == Operators().end()) core::Fail("catalogue", "there is no operator \"{}\"", name);
  return *found;
}

}  // namespace infini::ops::inline triops_abi::catalogue
