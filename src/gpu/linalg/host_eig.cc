#include "gpu/linalg/host_eig.h"

#include <cstddef>
#include <string>

#include "base/eig.h"
#include "core/dispatch/scopes.h"
#include "gpu/runtime/faults.h"
#include "gpu/runtime/status.h"
#include "infini/ops/registry.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

const Registry* host_registry = nullptr;

template <class First, class... Rest>
const auto& InfoOfFirst(FormList<First, Rest...> /*forms*/) {
  return detail::FormTraits<linalg::Eig, First>::Info();
}

// Dense column-major matrices.
Tensor LayoutOf(const base::Task& task, const base::StridedBatch& batch) {
  const Tensor::Shape shape{static_cast<Tensor::Size>(task.count),
                            static_cast<Tensor::Size>(batch.columns),
                            static_cast<Tensor::Size>(batch.rows)};
  return Tensor(nullptr, shape, task.dtype).Transpose(1, 2);
}

// Views two such batches, one after the other, as the real and imaginary parts of one tensor.
Tensor Paired(const Tensor& half) {
  Tensor::Shape shape = half.shape();
  Tensor::Strides strides = half.strides();
  shape.push_back(2);
  strides.push_back(static_cast<Tensor::Stride>(half.numel()));
  return {nullptr, shape, half.dtype(), {}, strides};
}

}  // namespace

void SetHostRegistry(const Registry& registry) { host_registry = &registry; }

HostEig::HostEig(const base::Task& task)
    : input_(LayoutOf(task, task.a)), values_(LayoutOf(task, task.b)), vectors_(Paired(input_)) {
  const void* const arguments[] = {&input_, &values_, &vectors_};
  try {
    eig_ = host_registry->FindFactory(linalg::Eig::kName, Device::Type::kCpu,
                                      0)({InfoOfFirst(Schema<linalg::Eig>::Forms{}), arguments});
  } catch (const UnsupportedError& error) {
    throw UnsupportedError(error.what() + std::string("; the ") + kBackendName +
                           " backend runs this call on the host");
  }
}

void HostEig::Run(const core::Context& context, const base::Task& task) const {
  const std::size_t bytes = input_.numel() * input_.element_size();
  const std::size_t value_bytes = values_.numel() * values_.element_size();
  const std::size_t work_bytes = eig_->workspace_size_in_bytes();
  const auto memory = std::make_unique_for_overwrite<char[]>(3 * bytes + value_bytes + work_bytes);
  char* const input = memory.get();
  char* const vectors = input + bytes;
  char* const values = vectors + 2 * bytes;
  const NativeStream stream = Native(context.stream);
  const auto copy = [&](void* to, const void* from, std::size_t size) {
    Check(TRIOPS_GPU(MemcpyAsync)(to, from, size, TRIOPS_GPU(MemcpyDefault), stream), "copy",
          context.op);
    WaitAndCheck(context, "synchronise");
  };

  copy(input, task.a.data, bytes);
  Handle handle;
  handle.set_workspace(values + value_bytes);
  handle.set_workspace_size_in_bytes(work_bytes);
  const core::CurrentScope current(handle);
  static_cast<const linalg::Eig&>(*eig_)(input_.WithData(input), values_.WithData(values),
                                         vectors_.WithData(vectors));
  copy(task.b.data, values, value_bytes);
  copy(task.c.data, vectors, bytes);
  copy(task.d.data, vectors + bytes, bytes);
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
