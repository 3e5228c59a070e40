#pragma once

#include <cstdint>
#include <optional>

#include "base/aminmax.h"
#include "ops/reduce/engine.h"

namespace infini::ops::inline triops_abi::lowering {

template <class Engines>
class Aminmax final : public core::WithWorkspace<ops::Aminmax> {
 public:
  Aminmax(const Tensor& input, std::optional<std::int64_t> dim, bool keepdim, const Tensor& min,
          const Tensor& max)
      : WithWorkspace(input, dim, keepdim, min, max) {
    using base::ReducedLayout;
    if (min.numel() == 0) return;
    // No indices are wanted, so the elements are read in the order of their memory.
    const ReducedLayout layout{ReducedLayout::Of(input, dim_, &min, &max).kept,
                               ReducedLayout::Of(input, dim_, &min, nullptr).reduced};
    reducer_.emplace(
        layout, base::ResolveSpec({math::ReduceSpec::Kind::kMinMax}, input, dim_, input.dtype()),
        workspace_);
  }

  void operator()(const Tensor& input, std::optional<std::int64_t> /*dim*/, bool /*keepdim*/,
                  const Tensor& min, const Tensor& max) const override {
    if (reducer_) reducer_->Run({kName, input.device(), handle()}, {input.data(), min, max});
  }

 private:
  std::optional<typename Engines::Reducer> reducer_;
};

}  // namespace infini::ops::inline triops_abi::lowering
