#pragma once

#include <cstdint>

#include "base/sizing.h"
#include "core/runtime/fault.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi::base {

// What becomes of the number of elements that a mask selects: `span` for each true flag.
struct CountCheck {
  // It goes to `count` or to the allocator, or else it must be the size of `out`.
  static CountCheck OfOutput(std::int64_t span, const Tensor& out, const Sizing& sizing) {
    return {span, sizing.count ? static_cast<std::int64_t*>(sizing.count->data()) : nullptr,
            static_cast<std::int64_t>(out.shape()[0]), core::Fault::Kind::kWrongOutputSize,
            !sizing.count && sizing.allocate == nullptr};
  }

  // It must not exceed the size of `source`.
  static CountCheck OfSource(std::int64_t span, const Tensor& source) {
    return {span, nullptr, static_cast<std::int64_t>(source.numel()),
            core::Fault::Kind::kShortSource, true};
  }

  constexpr bool IsBad(std::int64_t total) const {
    return is_checked && (fault == core::Fault::Kind::kShortSource ? total > size : total != size);
  }

  std::int64_t span;
  std::int64_t* count;
  std::int64_t size;
  core::Fault::Kind fault;
  bool is_checked;
};

}  // namespace infini::ops::inline triops_abi::base
