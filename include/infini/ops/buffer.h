#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include "infini/ops/data_type.h"
#include "infini/ops/device.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi {

// Uninitialised memory on a device, freed with the object. Running out of it throws `Error`.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::size_t size_in_bytes, Device device = {});

  void* data() const { return memory_.get(); }
  std::size_t size_in_bytes() const { return memory_ ? size_in_bytes_ : 0; }
  Device device() const { return device_; }

  // A contiguous tensor at the start of the buffer. Throws `Error` if it does not fit.
  Tensor View(const Tensor::Shape& shape, DataType dtype) const&;
  Tensor View(const TensorSpec& spec) const& { return View(spec.shape, spec.dtype); }
  // A view of a temporary would dangle.
  Tensor View(const Tensor::Shape& shape, DataType dtype) const&& = delete;
  Tensor View(const TensorSpec& spec) const&& = delete;

  // Both copy the first `size` bytes after the earlier work of `stream`, and wait for the copy.
  // Then they throw any bad data that this work has recorded.
  void CopyFromHost(const void* from, std::size_t size, void* stream = nullptr);
  void CopyToHost(void* to, std::size_t size, void* stream = nullptr) const;

 private:
  void CopyBytes(void* to, const void* from, std::size_t size, void* stream) const;

  std::unique_ptr<void, std::function<void(void*)>> memory_;
  std::size_t size_in_bytes_ = 0;
  Device device_;
};

}  // namespace infini::ops::inline triops_abi
