// A stand-in for the core of InfiniOps, with the names and the behaviour that adapters rely on.

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace infini::ops {

// As there, it has no bool.
enum class DataType : std::int8_t {
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64
};

class Device {
 public:
  enum class Type { kCpu, kNvidia, kAscend, kCount };

  Device(Type type = Type::kCpu, int index = 0) : type_(type), index_(index) {}

  Type type() const { return type_; }
  int index() const { return index_; }
  std::string ToString() const { return "type " + std::to_string(static_cast<int>(type_)); }

 private:
  Type type_;
  int index_;
};

class Tensor {
 public:
  using Size = std::size_t;
  using Shape = std::vector<Size>;
  using Strides = std::vector<std::ptrdiff_t>;

  Tensor(void* data, Shape shape, DataType dtype, Device device, Strides strides)
      : data_(data),
        shape_(std::move(shape)),
        dtype_(dtype),
        device_(device),
        strides_(std::move(strides)) {}

  const void* data() const { return data_; }
  Size ndim() const { return shape_.size(); }
  const Shape& shape() const { return shape_; }
  DataType dtype() const { return dtype_; }
  Device device() const { return device_; }
  const Strides& strides() const { return strides_; }

 private:
  void* data_;
  Shape shape_;
  DataType dtype_;
  Device device_;
  Strides strides_;
};

struct Handle {
  void* stream = nullptr;
  void* workspace = nullptr;
  std::size_t workspace_size_in_bytes = 0;
};

class OperatorBase {
 public:
  virtual ~OperatorBase() = default;
  virtual std::size_t workspace_size_in_bytes() const { return 0; }

 protected:
  void* stream_ = nullptr;
  void* workspace_ = nullptr;
  std::size_t workspace_size_in_bytes_ = 0;
};

// `Operator<Key>` is the base of the abstract operator `Key`. An implementation derives from `Key`,
// and specialises this template for a device and a slot.
template <class Key, Device::Type kDevice = Device::Type::kCount, std::size_t kSlot = 0>
class Operator : public OperatorBase {
 public:
  // A program sees no implementation: instantiate.py compiles this into the library.
  template <class... Args>
  static std::unique_ptr<Operator> Make(Device::Type device, const Args&... args);

  template <class... Args>
  static void Call(const Args&... args) {
    (*Make(Device::Type::kCpu, args...))(Handle{}, args...);
  }

  template <class... Args>
  void operator()(const Handle& handle, const Args&... args) {
    stream_ = handle.stream;
    workspace_ = handle.workspace;
    workspace_size_in_bytes_ = handle.workspace_size_in_bytes;
    static_cast<const Key&>(*this)(args...);
  }
};

}  // namespace infini::ops
