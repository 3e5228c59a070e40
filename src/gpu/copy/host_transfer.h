#pragma once

#include <cstddef>
#include <optional>

#include "base/copy.h"
#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "core/tensor/layout.h"
#include "gpu/elementwise/map.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// Within the device, a copy is a map. Across the bus, only the host tensor's own elements travel,
// as they are, between it and a dense image of it on the device; the map engine then does the
// converting, broadcasting and reordering there. A device tensor that is such an image needs no
// map.
class Copy final : public core::WithWorkspace<ops::Copy> {
 public:
  Copy(const Tensor& src, bool non_blocking, const Tensor& out);

  void operator()(const Tensor& src, bool non_blocking, const Tensor& out) const override;

 private:
  void Transfer(const core::Context& context, char* host, char* image) const;

  bool to_host_;
  std::optional<Map> map_;
  std::optional<core::Layout> transfer_;  // Walks the image and the host tensor, upwards in memory.
  std::ptrdiff_t host_start_ = 0;         // From each one's first element to its lowest, in bytes.
  std::ptrdiff_t image_start_ = 0;
  std::size_t element_size_ = 0;
  core::Workspace::Part<char> image_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
