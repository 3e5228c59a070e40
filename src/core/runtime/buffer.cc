#include "infini/ops/buffer.h"

#include "core/dispatch/scopes.h"
#include "core/runtime/fail.h"
#include "infini/ops/registry.h"

namespace infini::ops::inline triops_abi {

Buffer::Buffer(std::size_t size_in_bytes, Device device)
    : size_in_bytes_(size_in_bytes), device_(device) {
  Runtime& runtime = Registry::Global().FindRuntime(device);
  if (size_in_bytes == 0) return;
  const core::DeviceScope scope(runtime, device.index());
  memory_.get_deleter() = [&runtime, device](void* memory) {
    core::ReleaseOn(runtime, device.index(), [&] { runtime.Free(memory); });
  };
  memory_.reset(runtime.Allocate(size_in_bytes));
}

Tensor Buffer::View(const Tensor::Shape& shape, DataType dtype) const& {
  Tensor view{data(), shape, dtype, device_};
  if (view.numel() * view.element_size() > size_in_bytes()) {
    core::Fail("buffer", "has {} bytes; {} needs {}", size_in_bytes(), view.ToString(),
               view.numel() * view.element_size());
  }
  return view;
}

void Buffer::CopyFromHost(const void* from, std::size_t size, void* stream) {
  CopyBytes(data(), from, size, stream);
}

void Buffer::CopyToHost(void* to, std::size_t size, void* stream) const {
  CopyBytes(to, data(), size, stream);
}

void Buffer::CopyBytes(void* to, const void* from, std::size_t size, void* stream) const {
  if (size > size_in_bytes())
    core::Fail("buffer", "has {} bytes; the copy has {}", size_in_bytes(), size);
  if (size == 0) return;
  if (to == nullptr || from == nullptr) core::Fail("buffer", "the host pointer of a copy is null");
  Runtime& runtime = Registry::Global().FindRuntime(device_);
  const core::DeviceScope scope(runtime, device_.index());
  runtime.CopyBytes(to, from, size, stream);
  runtime.Wait(stream);
  runtime.ThrowRecorded(stream);
}

}  // namespace infini::ops::inline triops_abi
