#include "gpu/copy/host_transfer.h"

#include <cstddef>
#include <cstdint>
#include <limits>

#include "gpu/runtime/faults.h"
#include "gpu/runtime/status.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// One `Memcpy2DAsync` takes the contiguous rows and the next axis, and a loop takes the other axes.
void HostTransfer::Run(const core::Context& context, void* host, void* staging) const {
  constexpr std::size_t kHost = base::TransferLayout::kHost;
  constexpr std::size_t kStaging = base::TransferLayout::kStaging;
  const core::Layout& walk = layout_.walk;
  const bool to_host = layout_.to_host;
  const auto bytes = [this](std::int64_t count) {
    return static_cast<std::size_t>(count) * layout_.staging.element_size();
  };
  const bool has_rows = walk.inner().strides[kHost] == 1;
  const std::size_t width = bytes(has_rows ? walk.inner().size : 1);
  const core::Layout rows = has_rows ? walk.Outer() : walk;
  const std::size_t pitch = bytes(rows.inner().strides[kHost]);
  const bool is_plane = pitch >= width && pitch <= std::numeric_limits<int>::max();
  const std::int64_t height = is_plane ? rows.inner().size : 1;

  for (std::int64_t row = 0; row < rows.count(); row += height) {
    const core::Offsets offsets = rows.OffsetsAt(row);
    char* const on_host = static_cast<char*>(host) + layout_.host_start + bytes(offsets[kHost]);
    char* const on_device =
        static_cast<char*>(staging) + layout_.staging_start + bytes(offsets[kStaging]);
    char* const to = to_host ? on_host : on_device;
    const char* const from = to_host ? on_device : on_host;
    const auto kind = to_host ? TRIOPS_GPU(MemcpyDeviceToHost) : TRIOPS_GPU(MemcpyHostToDevice);
    Check(height == 1 ? TRIOPS_GPU(MemcpyAsync)(to, from, width, kind, Native(context.stream))
                      : TRIOPS_GPU(Memcpy2DAsync)(
                            to, to_host ? pitch : width, from, to_host ? width : pitch, width,
                            static_cast<std::size_t>(height), kind, Native(context.stream)),
          "copy across the bus", context.op);
  }
}

void HostTransfer::Wait(const core::Context& context) {
  if (!IsCapturing(context.stream)) WaitAndCheck(context, "wait for the copy");
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
