#include "fuzz/wild_arguments.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <numeric>
#include <utility>

#include "fuzz/suited_specs.h"

namespace infini::ops::testing {
namespace {

using enum DataType;
using catalogue::Type;
using catalogue::Value;

constexpr std::size_t kMaxElements = 5000;
constexpr std::size_t kMaxBytes = 1 << 18;

// The bytes before and from the first element.
std::pair<std::size_t, std::size_t> ReachOf(const Tensor& tensor) {
  std::size_t below = 0;
  std::size_t above = 1;
  for (std::size_t d = 0; d < tensor.ndim(); ++d) {
    const auto stride = static_cast<std::size_t>(tensor.strides()[d]);
    const bool is_reversed = tensor.strides()[d] < 0;
    (is_reversed ? below : above) += (tensor.shape()[d] - 1) * (is_reversed ? 0 - stride : stride);
  }
  return {below * tensor.element_size(), above * tensor.element_size()};
}

}  // namespace

const std::vector<const catalogue::Form*>& AllForms() {
  static const auto forms = [] {
    std::vector<const catalogue::Form*> all;
    for (const catalogue::Entry& entry : catalogue::Operators()) {
      for (const catalogue::Form& form : entry.forms) all.push_back(&form);
    }
    return all;
  }();
  return forms;
}

std::vector<std::size_t> OutputsOf(const catalogue::Form& form,
                                   const std::vector<Value>& arguments) {
  std::vector<std::size_t> positions;
  for (std::size_t i = 0; i < form.parameters.size(); ++i) {
    const schema::Role role = form.parameters[i].role;
    const bool is_written = role == schema::Role::kOutput || role == schema::Role::kInOut;
    if (is_written && std::holds_alternative<Tensor>(arguments[i])) positions.push_back(i);
  }
  return positions;
}

void ForEachTensor(Value& argument, const std::function<void(Tensor&)>& visit) {
  if (auto* const tensor = std::get_if<Tensor>(&argument)) visit(*tensor);
  if (auto* const list = std::get_if<std::vector<Tensor>>(&argument))
    std::ranges::for_each(*list, visit);
  if (auto* const list = std::get_if<std::vector<std::optional<Tensor>>>(&argument)) {
    for (std::optional<Tensor>& item : *list) {
      if (item) visit(*item);
    }
  }
}

Storage::Storage(Device device, std::vector<std::uint8_t> bytes)
    : before(std::move(bytes)), buffer(before.size(), device) {
  buffer.CopyFromHost(before.data(), before.size());
}

std::vector<std::uint8_t> Storage::Download() const {
  std::vector<std::uint8_t> bytes(before.size());
  buffer.CopyToHost(bytes.data(), bytes.size());
  return bytes;
}

std::vector<std::size_t> Storage::OffsetsOf(const Tensor& view) const {
  std::vector<std::size_t> offsets;
  ForEachPlace({view.shape().begin(), view.shape().end()}, [&](const Place& at) {
    std::size_t& offset =
        offsets.emplace_back(static_cast<char*>(view.data()) - static_cast<char*>(buffer.data()));
    for (std::size_t d = 0; d < at.size(); ++d)
      offset += at[d] * static_cast<std::size_t>(view.strides()[d]) * view.element_size();
  });
  return offsets;
}

Value WildArguments::Any(const catalogue::Parameter& parameter) {
  const std::string_view name = parameter.name;
  if (parameter.default_value && (draw_.OneIn(3) || (prefers_defaults_ && !draw_.OneIn(8))))
    return *parameter.default_value;
  if (parameter.takes_number && !draw_.OneIn(3)) return AnyNumber();
  if (parameter.is_optional && draw_.OneIn(4)) return {};
  const auto list_of = [&]<class List>(List list, const auto& item) {
    for (std::size_t left = draw_.Below(4); left > 0; --left) list.push_back(item());
    return list;
  };
  switch (parameter.type) {
    case Type::kTensor:
      return AnyTensor(name);
    case Type::kTensorList:
      return list_of(std::vector<Tensor>(), [&] { return AnyTensor(name); });
    case Type::kTensorOrNoneList:
      return list_of(std::vector<std::optional<Tensor>>(), [&] {
        return draw_.OneIn(3) ? std::nullopt : std::optional(AnyTensor(name));
      });
    case Type::kNumber:
      return AnyNumber();
    case Type::kInteger:
      return Scalar(AnyInteger());
    case Type::kReal:
      return Scalar(AnyReal());
    case Type::kFlag:
      return Scalar(draw_.OneIn(2));
    case Type::kDims:
      return list_of(Dims(), [&] { return AnyInteger(); });
    case Type::kDtype:
      return draw_.OneIn(2) ? dtype_ : draw_.Type();
    case Type::kText:
      return AnyText(name);
    case Type::kAllocator:
      return Allocator(
          [device = device_, kept = std::make_shared<Buffer>()](const TensorSpec& spec) {
            return (*kept = Buffer(spec.size_in_bytes(), device)).data();
          });
  }
  return {};
}

std::string_view WildArguments::AnyText(std::string_view name) {
  const auto of = [&](std::initializer_list<std::string_view> words) { return draw_.Of(words); };
  return name == "reduce"   ? of({"sum", "prod", "mean", "amin", "amax", "add", "multiply", ""})
         : name == "driver" ? of({"gels", "gelsy", "gelsd", "gelss", "gesvd", "gesvdj"})
         : name == "mode"   ? of({"reduced", "complete", "r", "R", "sum", "mean", "max"})
         : name == "interpolation"
             ? of({"linear", "lower", "higher", "midpoint", "nearest", "cubic"})
         : name == "side"               ? of({"left", "right", "both"})
         : name == "approximate"        ? of({"none", "tanh", "erf"})
         : name == "kv_cache_dtype"     ? of({"auto", "fp8"})
         : name == "filter_apply_order" ? of({"top_k_first", "joint", "top_p_first"})
         : name == "UPLO"               ? of({"L", "U", "l", "lower"})
                                        : of({"trunc", "floor", "round", "fro"});
}

WildArguments::WildArguments(Draw& draw, Device device, const catalogue::Form& form)
    : draw_(draw),
      device_(device),
      dtype_(draw.Of({kFloat32, kFloat64, draw.Type(), draw.Type()})) {
  for (std::size_t& size : sizes_) size = AnySize();
  // A dozen wild options would hardly ever make a valid call.
  prefers_defaults_ = form.input_count > 12;
  for (const catalogue::Parameter& input : form.inputs()) {
    const auto spec = SuitedSpecs{dtype_, sizes_}.Of(form.op, input.name);
    values_.push_back(spec && !draw.OneIn(8) ? AnyTensor(input.name, &*spec) : Any(input));
  }
  values_.resize(form.parameters.size());
  if (form.CanInfer() && !draw.OneIn(8)) form.InferOutputs(values_);
  for (std::size_t i = form.input_count; i < values_.size(); ++i) {
    const auto* const inferred = std::get_if<Tensor>(&values_[i]);
    if (inferred != nullptr && form.parameters[i].type == Type::kTensor) {
      const TensorSpec spec{inferred->shape(), inferred->dtype()};
      values_[i] = AnyTensor(form.parameters[i].name, &spec);
    } else {
      values_[i] = Any(form.parameters[i]);
    }
  }
}

const Storage* WildArguments::StorageOf(const Tensor& view) const {
  const auto holds = [address = reinterpret_cast<std::uintptr_t>(view.data())](const Storage& s) {
    return address - reinterpret_cast<std::uintptr_t>(s.buffer.data()) < s.before.size();
  };
  const auto found = std::ranges::find_if(storages_, holds);
  return view.numel() == 0 || found == storages_.end() ? nullptr : &*found;
}

std::int64_t WildArguments::AnyInteger() {
  const std::int64_t integer =
      draw_.OneIn(8)
          ? draw_.Of<std::int64_t>({INT64_MIN, INT64_MAX, INT32_MIN, 1LL << 32, 171, -400})
      : draw_.OneIn(6) ? static_cast<std::int64_t>(sizes_[0])
                       : draw_.Of<std::int64_t>({0, 0, 1, 1, -1, -1, 2, -2, 3});
  draw_.Note(std::to_string(integer));
  return integer;
}

double WildArguments::AnyReal() {
  const double real = draw_.OneIn(4)
                          ? draw_.Of<double>({NAN, INFINITY, -INFINITY, 1e300, -1e19, 1e-310})
                          : draw_.Of<double>({0, 1, 2, 3, 0.5, -1});
  draw_.Note(std::to_string(real));
  return real;
}

Scalar WildArguments::AnyNumber() {
  if (draw_.OneIn(8)) return draw_.OneIn(2) ? Scalar(true) : Scalar(UINT64_MAX);
  return draw_.OneIn(3) ? Scalar(AnyReal()) : Scalar(AnyInteger());
}

std::size_t WildArguments::AnySize() {
  if (draw_.OneIn(8)) return (std::size_t{1} << draw_.Below(64)) + draw_.Below(3) - 1;
  return draw_.OneIn(4) ? draw_.Below(70) : draw_.Below(6);
}

Tensor::Shape WildArguments::AnyShape() {
  const auto size = [&] { return draw_.OneIn(8) ? AnySize() : sizes_[draw_.Below(sizes_.size())]; };
  if (tensors_.empty() || draw_.OneIn(3)) {
    Tensor::Shape shape(draw_.OneIn(16) ? draw_.Below(Tensor::kMaxRank + 2) : draw_.Below(4));
    for (std::size_t& length : shape) length = shape.size() > 4 ? 1 + draw_.Below(2) : size();
    return shape;
  }
  Tensor::Shape shape = tensors_[draw_.Below(tensors_.size())].shape();
  if (shape.empty() || draw_.OneIn(2)) return shape;
  std::size_t& changed = shape[draw_.Below(shape.size())];
  if (draw_.OneIn(3)) return {changed};
  if (draw_.OneIn(3)) {
    shape.erase(&changed);
  } else {
    changed = draw_.OneIn(2) ? 1 : size();
  }
  return shape;
}

Tensor::Strides WildArguments::AnyStrides(const Tensor::Shape& shape) {
  const bool is_plain = draw_.OneIn(2);
  std::vector<std::size_t> order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  for (std::size_t i = order.size(); !is_plain && i > 1; --i)
    std::swap(order[i - 1], order[draw_.Below(i)]);
  Tensor::Strides strides(shape.size());
  std::size_t dense = 1;
  for (const std::size_t d : order) {
    if (!is_plain && draw_.OneIn(4)) dense = draw_.OneIn(2) ? 2 * dense : dense + 1;
    const std::size_t stride = !is_plain && draw_.OneIn(8) ? AnySize() : dense;
    strides[d] = static_cast<Tensor::Stride>(!is_plain && draw_.OneIn(6) ? 0 - stride : stride);
    dense *= std::max<std::size_t>(shape[d], 1);
  }
  return strides;
}

Tensor WildArguments::AnyTensor(std::string_view name, const TensorSpec* spec) {
  // `grouped_linear` needs a stack of matrices that fit its rows, and one more offset than those.
  const bool bounds_matrices =
      name == "offsets" && !tensors_.empty() && tensors_.back().ndim() == 3 && !draw_.OneIn(4);
  const bool is_index = name == "index" || name == "indices" || name == "count" || bounds_matrices;
  const DataType usual = spec != nullptr                         ? spec->dtype
                         : is_index                              ? draw_.Of({kInt64, kInt32})
                         : name == "mask" || name == "condition" ? kBool
                                                                 : dtype_;
  const DataType dtype = draw_.OneIn(8) ? draw_.Type() : usual;
  const bool is_number = (name == "value" || name == "count") && !draw_.OneIn(8);
  const bool stacks_matrices =
      name == "weights" && tensors_.size() == 1 && tensors_[0].ndim() == 2 && !draw_.OneIn(4);
  const Tensor::Shape shape = spec != nullptr   ? spec->shape
                              : is_number       ? Tensor::Shape{}
                              : bounds_matrices ? Tensor::Shape{tensors_.back().size(0) + 1}
                              : stacks_matrices
                                  ? Tensor::Shape{sizes_[0], sizes_[1], tensors_[0].size(1)}
                                  : AnyShape();
  const bool is_again = !tensors_.empty() && draw_.OneIn(10);
  const Tensor tensor =
      is_again ? tensors_[draw_.Below(tensors_.size())]
               : WithMemory({nullptr, shape, dtype, device_, AnyStrides(shape)}, is_index);
  draw_.Note(std::string(name) + ": " + tensor.ToString() + (is_again ? ", again" : ""));
  return tensors_.emplace_back(tensor);
}

Tensor WildArguments::WithMemory(const Tensor& layout, bool is_index) {
  if (layout.numel() == 0) return layout;
  const auto [below, above] = ReachOf(layout);
  has_memory_ = has_memory_ && layout.numel() <= kMaxElements && below + above <= kMaxBytes;
  if (!has_memory_ || draw_.OneIn(200)) return layout;
  if (!storages_.empty() && draw_.OneIn(8)) {
    const Storage& shared = storages_[draw_.Below(storages_.size())];
    const std::size_t shift = draw_.Below(8) * (draw_.OneIn(8) ? 1 : layout.element_size());
    if (shift + below + above <= shared.before.size()) {
      draw_.Note("in shared memory, at " + std::to_string(shift));
      return layout.WithData(static_cast<char*>(shared.buffer.data()) + shift + below);
    }
  }
  // Sums and products of these are exact in any order. An index may be bad.
  const std::size_t size = layout.element_size();
  const std::size_t limit = std::clamp<std::size_t>(*std::ranges::min_element(sizes_), 1, 100);
  const bool has_extremes = is_index && draw_.OneIn(8);
  const Draw::Unguided unguided(draw_);
  std::vector<std::uint8_t> bytes(below + above + (draw_.OneIn(4) ? 256 : 0));
  for (std::size_t at = 0; at < bytes.size(); at += size) {
    const Real small = is_index                     ? static_cast<Real>(draw_.Below(limit))
                       : IsUnsigned(layout.dtype()) ? draw_.Of({0, 1})
                                                    : draw_.Of({-1, 0, 1, 1});
    const std::uint64_t bits =
        has_extremes ? draw_.Element(layout.dtype()) : Encode(small, layout.dtype());
    std::memcpy(&bytes[at], &bits, size);
  }
  const Storage& storage = storages_.emplace_back(device_, std::move(bytes));
  return layout.WithData(static_cast<char*>(storage.buffer.data()) + below);
}

}  // namespace infini::ops::testing
