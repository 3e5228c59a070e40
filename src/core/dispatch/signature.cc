#include "core/dispatch/signature.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <span>
#include <string>

#include "core/runtime/fail.h"

namespace infini::ops::inline triops_abi::core {
namespace {

using schema::Parameter;
using schema::Role;
using schema::Setting;

// The limit is more than any memory holds, and leaves planners room for their arithmetic.
bool IsTooLarge(const Tensor& tensor) {
  constexpr std::int64_t kMax = std::int64_t{1} << 48;
  for (std::size_t d = 0; d < tensor.ndim(); ++d) {
    const auto longest =
        static_cast<std::int64_t>(kMax / std::max<std::size_t>(tensor.shape()[d], 1));
    if (longest == 0 || tensor.strides()[d] > longest || tensor.strides()[d] < -longest)
      return true;
  }
  return tensor.numel() > kMax;
}

const Tensor& AsTensor(const void* argument) { return *static_cast<const Tensor*>(argument); }
const Dims& AsDims(const void* argument) { return *static_cast<const Dims*>(argument); }
const Setting& AsSetting(const void* argument) { return *static_cast<const Setting*>(argument); }
std::int64_t AsInteger(const void* argument) {
  return *static_cast<const schema::Exactly<std::int64_t>*>(argument);
}

bool AsFlag(const void* argument) { return *static_cast<const schema::Exactly<bool>*>(argument); }

bool IsTensor(Role role) { return role <= Role::kInOut; }
bool IsWritten(Role role) { return role == Role::kOutput || role == Role::kInOut; }
bool IsList(Role role) { return role == Role::kInputList || role == Role::kInputOrNoneList; }

const auto& AsList(const void* argument) {
  return *static_cast<const std::vector<Tensor>*>(argument);
}
const auto& AsListWithGaps(const void* argument) {
  return *static_cast<const std::vector<std::optional<Tensor>>*>(argument);
}

std::size_t LengthOf(Role role, const void* list) {
  return role == Role::kInputList ? AsList(list).size() : AsListWithGaps(list).size();
}

// Calls `visit(parameter, argument)` for the arguments that a plan is made for: once for each
// tensor of a list, and not for an absent tensor. A gap in a list counts as an absent attribute, so
// that the plan knows where it is.
template <class Visitor>
void ForEachPlanned(const detail::Invocation& call, const Visitor& visit) {
  static constexpr Setting kGap{};
  for (std::size_t i = 0; i < call.form.parameters.size(); ++i) {
    const Parameter& parameter = call.form.parameters[i];
    const auto& [name, role] = parameter;
    const void* const argument = call.arguments[i];
    if (role <= Role::kSetting) {
      visit(parameter, argument);
    } else if (role == Role::kInputList) {
      for (const Tensor& tensor : AsList(argument)) visit(Parameter{name, Role::kInput}, &tensor);
    } else if (role == Role::kInputOrNoneList) {
      for (const std::optional<Tensor>& item : AsListWithGaps(argument)) {
        visit(Parameter{name, item ? Role::kInput : Role::kSetting},
              item ? static_cast<const void*>(&*item) : &kGap);
      }
    } else if (role != Role::kReadAtCall) {
      if (const auto& tensor = *static_cast<const std::optional<Tensor>*>(argument))
        visit(Parameter{name, role == Role::kInputOrNone ? Role::kInput : Role::kElementwise},
              &*tensor);
    }
  }
}

// The name of an argument in a message. A tensor of a list is named with its index, as in
// "tensors[2]".
std::string NameOf(const detail::Invocation& call, const Parameter& parameter,
                   const void* argument) {
  const auto declared = std::ranges::find(call.form.parameters, parameter.name, &Parameter::name);
  if (!IsList(declared->role)) return parameter.name;
  std::size_t place = 0;
  bool is_found = false;
  ForEachPlanned(call, [&](const Parameter& other, const void* other_argument) {
    is_found = is_found || other_argument == argument;
    if (!is_found && other.name == parameter.name) ++place;
  });
  return fmt::format("{}[{}]", parameter.name, place);
}

Value ValueOf(Role role, const void* argument) {
  if (role == Role::kInteger) return AsInteger(argument);
  if (role == Role::kFlag) return AsFlag(argument);
  if (role == Role::kDims) return AsDims(argument);
  if (role != Role::kSetting) return AsTensor(argument).WithData(nullptr);
  const Setting& setting = AsSetting(argument);
  return KeptSetting{setting.kind, setting.bits, std::string(setting.text)};
}

std::string Describe(const KeptSetting& setting) {
  using enum Setting::Kind;
  if (setting.kind == kInteger) return std::to_string(static_cast<std::int64_t>(setting.bits));
  if (setting.kind == kReal) return fmt::to_string(std::bit_cast<double>(setting.bits));
  if (setting.kind == kType) return std::string(ToString(static_cast<DataType>(setting.bits)));
  return setting.kind == kText ? fmt::format("\"{}\"", setting.text) : "absent";
}

std::string Describe(const Value& value) {
  if (const auto* setting = std::get_if<KeptSetting>(&value)) return Describe(*setting);
  if (const auto* tensor = std::get_if<Tensor>(&value)) return tensor->ToString();
  if (const auto* dims = std::get_if<Dims>(&value)) return Bracketed(*dims);
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "true" : "false";
  return std::to_string(std::get<std::int64_t>(value));
}

// The stride of a dimension of size 1 means nothing, and libraries disagree on it.
bool SameLayout(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.device() != b.device() || a.ndim() != b.ndim()) return false;
  const Tensor::Size* const a_shape = a.shape().data();
  const Tensor::Size* const b_shape = b.shape().data();
  const Tensor::Stride* const a_strides = a.strides().data();
  const Tensor::Stride* const b_strides = b.strides().data();
  for (std::size_t d = 0; d < a.ndim(); ++d) {
    if (a_shape[d] != b_shape[d] || (a_strides[d] != b_strides[d] && a_shape[d] > 1)) return false;
  }
  return true;
}

// The memory of one argument.
struct Region {
  Region() = default;
  Region(const Parameter& parameter, const Tensor& tensor, Extent extent)
      : parameter(parameter),
        tensor(&tensor),
        begin(reinterpret_cast<std::uintptr_t>(tensor.data()) +
              static_cast<std::uintptr_t>(extent.begin)),
        end(begin + static_cast<std::uintptr_t>(extent.end - extent.begin)) {}

  bool Intersects(std::uintptr_t other_begin, std::uintptr_t other_end) const {
    return begin < other_end && other_begin < end;
  }

  Parameter parameter;
  const Tensor* tensor;
  std::uintptr_t begin;
  std::uintptr_t end;
};

// Throws unless two tensors whose address ranges intersect are disjoint after all, or may alias.
[[gnu::noinline]] void CheckAliasing(const detail::Invocation& call, const Region& out,
                                     const Region& other) {
  if (out.tensor->device() != other.tensor->device()) return;
  const bool may_alias = other.parameter.role == Role::kElementwise;
  if (may_alias && (out.tensor == other.tensor || IsSameView(*out.tensor, *other.tensor))) return;
  if (!MayOverlap(*out.tensor, *other.tensor)) return;
  Fail(call.form.op, "{} overlaps {}; expected {}", out.parameter.name,
       NameOf(call, other.parameter, other.tensor),
       may_alias ? "the very same view or separate memory" : "separate memory");
}

}  // namespace

Signature::Signature(const detail::Invocation& call) {
  std::size_t count = 0;
  ForEachPlanned(call, [&](const Parameter&, const void*) { ++count; });
  entries_.reserve(count);
  ForEachPlanned(call, [&](const Parameter& parameter, const void* argument) {
    entries_.push_back({parameter, ValueOf(parameter.role, argument), {}});
    if (!IsTensor(parameter.role)) return;
    const Tensor& tensor = AsTensor(argument);
    if (IsTooLarge(tensor)) {
      Fail(call.form.op,
           "{} is {}; expected at most 2^48 elements, and no dimension that reaches further",
           NameOf(call, parameter, argument), tensor.ToString());
    }
    entries_.back().extent = ExtentOf(tensor);
    if (device_ == Device{}) device_ = tensor.device();
    if (!IsWritten(parameter.role)) return;
    written_.push_back(entries_.back().extent);
    if (MayOverlapItself(tensor)) {
      Fail(call.form.op, "{} overlaps itself: it is {}; expected an address for each element",
           parameter.name, tensor.ToString());
    }
  });
}

std::string Signature::ToString() const {
  std::string text;
  for (const Entry& entry : entries_)
    text += fmt::format("{}{} = {}", text.empty() ? "" : ", ", entry.parameter.name,
                        Describe(entry.value));
  return text;
}

std::size_t Signature::CountListed(const detail::Invocation& call) {
  std::size_t count = 0;
  for (std::size_t i = 0; i < call.form.parameters.size(); ++i) {
    const Role role = call.form.parameters[i].role;
    if (IsList(role)) count += LengthOf(role, call.arguments[i]);
  }
  return count;
}

std::uint64_t Signature::Hash(const detail::Invocation& call) {
  auto hash = reinterpret_cast<std::uintptr_t>(call.form.op);
  const auto mix = [&hash](auto word) {
    hash = (std::rotl(hash, 23) ^ static_cast<std::uint64_t>(word)) * 0x9e3779b97f4a7c15;
  };
  ForEachPlanned(call, [&](const Parameter& parameter, const void* argument) {
    if (parameter.role == Role::kInteger) return mix(AsInteger(argument));
    if (parameter.role == Role::kFlag) return mix(AsFlag(argument) ? 2 : 1);
    if (parameter.role == Role::kDims) {
      for (const std::int64_t dim : AsDims(argument)) mix(dim);
      return;
    }
    if (parameter.role == Role::kSetting) {
      for (const char letter : AsSetting(argument).text) mix(letter);
      return mix(AsSetting(argument).bits);
    }
    const Tensor& tensor = AsTensor(argument);
    mix(static_cast<unsigned>(tensor.dtype()) | static_cast<unsigned>(tensor.device().type()) << 8 |
        static_cast<unsigned>(tensor.device().index()) << 16);
    for (std::size_t d = 0; d < tensor.ndim(); ++d) {
      const std::size_t size = tensor.shape()[d];
      mix(size > 1 ? size ^ static_cast<std::size_t>(tensor.strides()[d]) << 32 : size);
    }
  });
  return hash;
}

bool Signature::Entry::Matches(const Parameter& other, const void* argument) const {
  if (other.role != parameter.role) return false;
  if (other.name != parameter.name && std::strcmp(other.name, parameter.name) != 0) return false;
  if (other.role == Role::kInteger) return std::get<std::int64_t>(value) == AsInteger(argument);
  if (other.role == Role::kFlag) return std::get<bool>(value) == AsFlag(argument);
  if (other.role == Role::kDims) return std::get<Dims>(value) == AsDims(argument);
  if (IsTensor(other.role)) return SameLayout(std::get<Tensor>(value), AsTensor(argument));
  const auto& kept = std::get<KeptSetting>(value);
  return Setting{kept.kind, kept.bits, kept.text} == AsSetting(argument);
}

[[gnu::flatten]] bool Signature::Matches(const detail::Invocation& call) const {
  auto entry = entries_.begin();
  bool same = true;
  ForEachPlanned(call, [&](const Parameter& parameter, const void* argument) {
    same = same && entry != entries_.end() && (entry++)->Matches(parameter, argument);
  });
  return same && entry == entries_.end();
}

void Signature::ThrowMismatch(const detail::Invocation& call) const {
  std::vector<std::string_view> given;
  std::vector<std::string_view> planned;
  ForEachPlanned(
      call, [&](const Parameter& parameter, const void*) { given.emplace_back(parameter.name); });
  planned.reserve(entries_.size());
  for (const Entry& entry : entries_) planned.emplace_back(entry.parameter.name);
  for (const Parameter& parameter : call.form.parameters) {
    if (!IsList(parameter.role)) continue;
    const auto size = std::ranges::count(given, parameter.name);
    if (const auto expected = std::ranges::count(planned, parameter.name); size != expected) {
      Fail(call.form.op, "{} has length {}; expected {}, which the plan was made for",
           parameter.name, size, expected);
    }
  }
  if (given == planned) {
    auto entry = entries_.begin();
    ForEachPlanned(call, [&](const Parameter& parameter, const void* argument) {
      if (!entry->Matches(parameter, argument)) {
        Fail(call.form.op, "{} is {}; expected {}, which the plan was made for",
             NameOf(call, parameter, argument), Describe(ValueOf(parameter.role, argument)),
             Describe(entry->value));
      }
      ++entry;
    });
  }
  Fail(call.form.op, "called with ({}); expected ({}), the form that the plan was made for",
       fmt::join(given, ", "), fmt::join(planned, ", "));
}

void Signature::CheckPointers(const detail::Invocation& call, const void* workspace,
                              std::size_t workspace_size) const {
  const char* const op = call.form.op;
  const auto scratch = reinterpret_cast<std::uintptr_t>(workspace);
  std::array<Region, detail::kMaxParameters> written;
  const std::size_t count = written_.size();
  // Collect the written tensors, searching from the last parameter, since outputs come last.
  for (std::size_t i = call.form.parameters.size(), left = count; left > 0;) {
    if (!IsWritten(call.form.parameters[--i].role)) continue;
    --left;
    written[left] = {call.form.parameters[i], AsTensor(call.arguments[i]), written_[left]};
  }
  std::size_t visited = 0;
  auto entry = entries_.begin();
  ForEachPlanned(call, [&](const Parameter& parameter, const void* argument) {
    const Extent extent = (entry++)->extent;
    // Two written tensors are compared when the first of them is visited.
    const std::size_t first = IsWritten(parameter.role) ? ++visited : 0;
    if (extent.begin == extent.end) return;
    const Tensor& tensor = AsTensor(argument);
    const auto address = reinterpret_cast<std::uintptr_t>(tensor.data());
    if (address == 0)
      Fail(op, "{} is {} with a null pointer", NameOf(call, parameter, argument),
           tensor.ToString());
    if ((address & (tensor.element_size() - 1)) != 0) {
      Fail(op, "{} is at address {:#x}; expected a multiple of its element size, {}",
           NameOf(call, parameter, argument), address, tensor.element_size());
    }
    const Region region(parameter, tensor, extent);
    for (const Region& out : std::span(written.data() + first, count - first)) {
      if (out.begin != out.end && region.Intersects(out.begin, out.end))
        CheckAliasing(call, out, region);
    }
    if (scratch != 0 && region.Intersects(scratch, scratch + workspace_size) &&
        MayOverlap(tensor, {workspace, {workspace_size}, DataType::kUInt8})) {
      Fail(op, "the workspace overlaps {}; expected separate memory",
           NameOf(call, parameter, argument));
    }
  });
}

}  // namespace infini::ops::inline triops_abi::core
