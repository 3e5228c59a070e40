#include "infini/ops/owned_tensor.h"

#include "base/copy.h"
#include "infini/ops/buffer.h"

namespace infini::ops::inline triops_abi {
namespace {

OwnedTensor Allocate(const TensorSpec& spec, Device device) {
  const auto memory = std::make_shared<Buffer>(spec.size_in_bytes(), device);
  return {memory->View(spec), memory};
}

}  // namespace

OwnedTensor::OwnedTensor(const Shape& shape, DataType dtype, Device device)
    : OwnedTensor(Allocate({shape, dtype}, device)) {}

OwnedTensor OwnedTensor::From(const Tensor& source, Device device, DataType dtype) {
  OwnedTensor copy(source.shape(), dtype, device);
  Synchronize(source.device());
  Copy::Call(source, copy);
  Synchronize(device, nullptr);
  return copy;
}

void detail::Download(const Tensor& tensor, const Stream* stream, const Tensor& vector) {
  if (stream == nullptr) Synchronize(tensor.device());
  Copy::Call(stream != nullptr ? stream->handle() : Handle(), tensor,
             vector.Reshape(tensor.shape()));
}

}  // namespace infini::ops::inline triops_abi
