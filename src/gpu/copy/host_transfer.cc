#include "gpu/copy/host_transfer.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <numeric>

#include "core/tensor/operand.h"
#include "core/tensor/overlap.h"
#include "core/tensor/shape.h"
#include "gpu/runtime/faults.h"
#include "gpu/runtime/status.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

constexpr std::size_t kImage = 0;
constexpr std::size_t kHost = 1;

// The same order and directions in memory, without gaps.
Tensor DenseImage(const Tensor& tensor) {
  InlineVector<std::size_t> order(tensor.ndim());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
    return std::abs(tensor.strides()[a]) < std::abs(tensor.strides()[b]);
  });
  Tensor::Strides strides(tensor.ndim());
  Tensor::Stride next = 1;
  for (const std::size_t d : order) {
    if (tensor.strides()[d] == 0) continue;
    strides[d] = tensor.strides()[d] < 0 ? -next : next;
    next *= static_cast<Tensor::Stride>(tensor.shape()[d]);
  }
  return {nullptr, tensor.shape(), tensor.dtype(), {}, strides};
}

core::Layout Upwards(const Tensor& host, const Tensor& image) {
  Tensor::Shape shape = host.shape();
  Tensor::Strides host_strides = host.strides();
  Tensor::Strides image_strides = image.strides();
  for (std::size_t d = 0; d < shape.size(); ++d) {
    if (host_strides[d] == 0) shape[d] = 1;
    host_strides[d] = std::abs(host_strides[d]);
    image_strides[d] = std::abs(image_strides[d]);
  }
  return core::Layout::AnyOrder(shape, {image_strides, host_strides});
}

}  // namespace

Copy::Copy(const Tensor& src, bool non_blocking, const Tensor& out)
    : WithWorkspace(src, non_blocking, out), to_host_(out.device().IsHost()) {
  if (src.device() == out.device() || core::IsHostScalar(src) || out.numel() == 0) {
    map_.emplace(core::Layout::Elementwise(out, {&src}));
    return;
  }
  const Tensor expanded = src.Expand(out.shape());
  const Tensor host = to_host_ ? out.Expand(out.shape()) : expanded;
  const Tensor& device = to_host_ ? expanded : out;
  const Tensor image = DenseImage(host);
  transfer_ = Upwards(host, image);
  host_start_ = core::ExtentOf(host).begin;
  image_start_ = core::ExtentOf(image).begin;
  element_size_ = host.element_size();
  if (device.dtype() == image.dtype() && core::IsSameView(device.WithData(nullptr), image)) return;
  map_.emplace(to_host_ ? core::Layout::Elementwise(image, {&src})
                        : core::Layout::Elementwise(out, {&image}));
  image_ = workspace_.Reserve<char>(core::ExtentOf(image).end - image_start_);
}

void Copy::operator()(const Tensor& src, bool non_blocking, const Tensor& out) const {
  const Tensor& host = to_host_ ? out : src;
  const Tensor& device = to_host_ ? src : out;
  const core::Context context(kName, device.device(), handle());
  if (!transfer_) return map_->Copy(context, out, core::InputOperand(src, out.dtype()));

  char* const image = map_ ? image_.In(context) - image_start_ : static_cast<char*>(device.data());
  if (map_ && to_host_) map_->Copy(context, {image, out.dtype()}, src);
  Transfer(context, static_cast<char*>(host.data()) + host_start_, image + image_start_);
  if (map_ && !to_host_) map_->Copy(context, out, {image, src.dtype()});
  if (!non_blocking && !IsCapturing(context.stream)) WaitAndCheck(context, "wait for the copy");
}

// One two-dimensional copy takes the contiguous rows and the axis above them; a loop takes the
// rest.
void Copy::Transfer(const core::Context& context, char* host, char* image) const {
  const auto bytes = [this](std::int64_t count) {
    return static_cast<std::size_t>(count) * element_size_;
  };
  const bool has_rows = transfer_->inner().strides[kHost] == 1;
  const std::size_t width = bytes(has_rows ? transfer_->inner().size : 1);
  const core::Layout rows = has_rows ? transfer_->Outer() : *transfer_;
  const std::size_t pitch = bytes(rows.inner().strides[kHost]);
  const bool is_plane = pitch >= width && pitch <= std::numeric_limits<int>::max();
  const std::int64_t height = is_plane ? rows.inner().size : 1;

  for (std::int64_t row = 0; row < rows.count(); row += height) {
    const core::Offsets offsets = rows.OffsetsAt(row);
    char* const on_host = host + bytes(offsets[kHost]);
    char* const on_device = image + bytes(offsets[kImage]);
    char* const to = to_host_ ? on_host : on_device;
    const char* const from = to_host_ ? on_device : on_host;
    const auto kind = to_host_ ? TRIOPS_GPU(MemcpyDeviceToHost) : TRIOPS_GPU(MemcpyHostToDevice);
    Check(height == 1 ? TRIOPS_GPU(MemcpyAsync)(to, from, width, kind, Native(context.stream))
                      : TRIOPS_GPU(Memcpy2DAsync)(
                            to, to_host_ ? pitch : width, from, to_host_ ? width : pitch, width,
                            static_cast<std::size_t>(height), kind, Native(context.stream)),
          "copy across the bus", kName);
  }
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
