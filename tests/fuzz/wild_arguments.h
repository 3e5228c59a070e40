#pragma once

#include <infini/ops/catalogue.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <string_view>

#include <vector>

#include "support/draw.h"

namespace infini::ops::testing {

// Those of every operator.
const std::vector<const catalogue::Form*>& AllForms();

// The positions of the tensors that a call writes.
std::vector<std::size_t> OutputsOf(const catalogue::Form& form,
                                   const std::vector<catalogue::Value>& arguments);

void ForEachTensor(catalogue::Value& argument, const std::function<void(Tensor&)>& visit);

// Memory on a device, and what it held before the call.
struct Storage {
  Storage(Device device, std::vector<std::uint8_t> bytes);

  std::vector<std::uint8_t> Download() const;
  // The offset of each element of a view, in row-major order.
  std::vector<std::size_t> OffsetsOf(const Tensor& view) const;

  std::vector<std::uint8_t> before;
  Buffer buffer;
};

// Arguments that know nothing of their operator but its parameters' types and names. Each is
// related to the earlier ones often enough that many calls are valid.
class WildArguments {
 public:
  // Throws if `Tensor` refuses a layout.
  WildArguments(Draw& draw, Device device, const catalogue::Form& form);

  const std::vector<catalogue::Value>& values() const { return values_; }
  const std::deque<Storage>& storages() const { return storages_; }
  // Null for an empty view.
  const Storage* StorageOf(const Tensor& view) const;

  DataType usual_dtype() const { return dtype_; }
  // Otherwise some tensor is too large, and the call can only be planned.
  bool has_memory() const { return has_memory_; }

 private:
  catalogue::Value Any(const catalogue::Parameter& parameter);
  std::string_view AnyText(std::string_view name);

  std::int64_t AnyInteger();
  double AnyReal();
  Scalar AnyNumber();
  std::size_t AnySize();
  Tensor::Shape AnyShape();
  Tensor::Strides AnyStrides(const Tensor::Shape& shape);
  Tensor AnyTensor(std::string_view name, const TensorSpec* spec = nullptr);
  Tensor WithMemory(const Tensor& layout, bool is_index);

  Draw& draw_;
  Device device_;
  // Most tensors and dimensions have these.
  DataType dtype_;
  std::array<std::size_t, 3> sizes_{};
  std::vector<Tensor> tensors_;
  std::vector<catalogue::Value> values_;
  std::deque<Storage> storages_;
  bool has_memory_ = true;
  bool prefers_defaults_ = false;
};

}  // namespace infini::ops::testing
