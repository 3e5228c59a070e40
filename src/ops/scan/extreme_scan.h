#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>

#include "base/cumulative_extremes.h"
#include "core/tensor/layout.h"
#include "ops/reduce/reduced_layout.h"
#include "ops/scan/engine.h"
#include "ops/temporary.h"

namespace infini::ops::inline triops_abi::lowering {

// `Cummax` and `Cummin`. The engine writes both outputs with the same strides, so outputs whose
// strides differ pass through the workspace.
template <class Engines, class Key>
class ExtremeScan final : public core::WithWorkspace<Key> {
 public:
  ExtremeScan(const Tensor& input, std::int64_t dim, const Tensor& values, const Tensor& indices)
      : ExtremeScan::WithWorkspace(input, dim, values, indices) {
    if (input.numel() == 0) return;
    if (!HaveSameStrides(values, indices)) {
      staged_values_.emplace(values, input, this->workspace_);
      staged_indices_.emplace(indices, input, this->workspace_);
    }
    scanner_.emplace(Key::kName, std::is_same_v<Key, Cummin>, input, this->dim_,
                     staged_values_ ? staged_values_->dense.view() : values, this->workspace_);
  }

  void operator()(const Tensor& input, std::int64_t /*dim*/, const Tensor& values,
                  const Tensor& indices) const override {
    if (!scanner_) return;
    const core::Context context(Key::kName, input.device(), Key::handle());
    if (!staged_values_) return scanner_->Run(context, input, values, indices);
    const Tensor dense_values = staged_values_->dense.In(context);
    const Tensor dense_indices = staged_indices_->dense.In(context);
    scanner_->Run(context, input, dense_values, dense_indices);
    staged_values_->copy.Copy(context, values, dense_values);
    staged_indices_->copy.Copy(context, indices, dense_indices);
  }

 private:
  // A stand-in for `out` in the memory order of `input`, and the copy from there to `out`.
  struct Staged {
    Staged(const Tensor& out, const Tensor& input, core::Workspace& workspace)
        : dense(base::DenseLike(input, out.dtype()), workspace),
          copy(core::Layout::Elementwise(out, {&dense.view()})) {}

    Temporary dense;
    typename Engines::Map copy;
  };

  static bool HaveSameStrides(const Tensor& a, const Tensor& b) {
    for (std::size_t d = 0; d < a.ndim(); ++d) {
      if (a.shape()[d] > 1 && a.strides()[d] != b.strides()[d]) return false;
    }
    return true;
  }

  std::optional<Staged> staged_values_, staged_indices_;
  std::optional<typename Engines::ExtremeScanner> scanner_;
};

}  // namespace infini::ops::inline triops_abi::lowering
