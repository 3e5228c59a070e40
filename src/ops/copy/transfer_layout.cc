#include "ops/copy/transfer_layout.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "core/tensor/overlap.h"

namespace infini::ops::inline triops_abi::base {
namespace {

// A layout without gaps, whose dimensions have the order and the directions in memory that they
// have in `tensor`.
Tensor StagingFor(const Tensor& tensor) {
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

core::Layout AscendingWalk(const Tensor& host, const Tensor& staging) {
  Tensor::Shape shape = host.shape();
  Tensor::Strides host_strides = host.strides();
  Tensor::Strides staging_strides = staging.strides();
  for (std::size_t d = 0; d < shape.size(); ++d) {
    if (host_strides[d] == 0) shape[d] = 1;
    host_strides[d] = std::abs(host_strides[d]);
    staging_strides[d] = std::abs(staging_strides[d]);
  }
  return core::Layout::AnyOrder(shape, {staging_strides, host_strides});
}

}  // namespace

TransferLayout::TransferLayout(const Tensor& host, bool to_host)
    : to_host(to_host),
      staging(StagingFor(host)),
      walk(AscendingWalk(host, staging)),
      host_start(core::ExtentOf(host).begin),
      staging_start(core::ExtentOf(staging).begin) {}

}  // namespace infini::ops::inline triops_abi::base
