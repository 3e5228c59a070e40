#pragma once

#include <cstdint>
#include <optional>

#include "core/fault.h"
#include "infini/ops/tensor.h"

namespace infini::ops::base {

// What becomes of the number of elements that a mask selects: `span` for each true flag.
struct Tally {
  // It goes to `count`, or else it must be the size of `out`.
  static Tally OfOutput(std::int64_t span, const Tensor& out, const std::optional<Tensor>& count) {
    return {span, count ? static_cast<std::int64_t*>(count->data()) : nullptr,
            static_cast<std::int64_t>(out.shape()[0]), core::Fault::Kind::kWrongOutputSize};
  }

  // It must not exceed the size of `source`.
  static Tally OfSource(std::int64_t span, const Tensor& source) {
    return {span, nullptr, static_cast<std::int64_t>(source.numel()),
            core::Fault::Kind::kShortSource};
  }

  constexpr bool IsBad(std::int64_t total) const {
    return fault == core::Fault::Kind::kShortSource ? total > size
                                                    : count == nullptr && total != size;
  }

  std::int64_t span;
  std::int64_t* count;
  std::int64_t size;
  core::Fault::Kind fault;
};

}  // namespace infini::ops::base
