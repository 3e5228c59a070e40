#include "infini/ops/owned_tensor.h"

#include "base/copy.h"
#include "infini/ops/buffer.h"

namespace infini::ops::inline triops_abi {
namespace {

OwnedTensor Allocate(const TensorSpec& spec, Device device) {
  const auto memory = std::make_shared<Buffer>(spec.size_in_bytes(), device);
  return {memory->View(spec), memory};
}

// A build for GPUs alone has no runtime for the host.
void WaitFor(Device device) {
  if (!device.IsHost()) Synchronize(device);
}

}  // namespace

OwnedTensor::OwnedTensor(const Shape& shape, DataType dtype, Device device)
    : OwnedTensor(Allocate({shape, dtype}, device)) {}

OwnedTensor OwnedTensor::From(const Tensor& source, Device device, DataType dtype) {
  OwnedTensor copy(source.shape(), dtype, device);
  WaitFor(source.device());
  Copy::Call(source, copy);
  WaitFor(device);
  return copy;
}

void detail::Download(const Tensor& tensor, const Stream* stream, const Tensor& vector) {
  if (stream == nullptr) WaitFor(tensor.device());
  Copy::Call(stream != nullptr ? stream->handle() : Handle(), tensor,
             vector.Reshape(tensor.shape()));
}

}  // namespace infini::ops::inline triops_abi
