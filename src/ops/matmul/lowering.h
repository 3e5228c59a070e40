#pragma once

// Lowers all nine products to one batched GEMM. `Addbmm` folds its batch into K, so it too rounds
// only once. `Addr` has K = 1, and first converts operands of other dtypes.

#include <cstdlib>
#include <optional>
#include <utility>

#include "base/product.h"
#include "infini/ops/registry.h"
#include "ops/matmul/engine.h"
#include "ops/repacked.h"

namespace infini::ops::inline triops_abi::base {

// The axis that the operator's rule calls `letter`. It has size 1 if no operand has that letter.
core::Axis AxisOf(const detail::ProductOperands& operands, char letter);

// Converts `beta` or `alpha` for a product of `dtype`. Throws if it does not fit.
std::uint64_t ScalarBits(const detail::ProductRule& rule, const char* name, const Scalar& number,
                         DataType dtype);

}  // namespace infini::ops::inline triops_abi::base

namespace infini::ops::inline triops_abi::lowering {

template <class Map, MatmulEngine Matmul>
class MatmulLowering {
 public:
  [[gnu::noinline]] MatmulLowering(const detail::ProductOperands& operands,
                                   core::Workspace& workspace)
      : rule_(operands.rule), dtype_(operands.out.dtype()), device_(operands.out.device()) {
    if (operands.out.numel() == 0) return;
    // Bools are multiplied as bytes, and the result is converted back to 0 or 1.
    base::MatmulLayout layout{dtype_ == DataType::kBool ? DataType::kUInt8 : dtype_, {}};
    for (std::size_t d = 0; d < layout.axes.size(); ++d)
      layout.axes[d] = base::AxisOf(operands, "bmnk"[d]);
    auto& [batch, rows, columns, k] = layout.axes;
    if (rule_.IsOuter()) ConvertOperands(operands, layout, workspace);
    if (rule_.out.find('b') == std::string_view::npos) SumOverBatch(layout, workspace);
    if (dtype_ == DataType::kBool)
      to_bool_.emplace(core::Layout::Elementwise(operands.out, {&operands.out}));

    // Engines expect `out` to have its smaller stride along N, unless M is 1.
    is_transposed_ =
        rows.size > 1 && std::abs(rows.strides[base::kOut]) < std::abs(columns.strides[base::kOut]);
    if (is_transposed_) layout = layout.Transposed();
    // If all matrices of the batch share one `b`, the batch folds into M.
    if (batch.strides[base::kB] == 0 && !layout.IsSmall()) base::MergeAxes(rows, batch);

    // A call runs one of the two engines, never both.
    workspace.Share(
        [&] {
          if (layout.size(base::kK) > 0)
            matmul_.emplace(rule_.op, device_.index(), layout, workspace);
        },
        [&] {
          layout.axes[base::kK] = {0, {}};
          if (!matmul_ || operands.input)
            scale_only_.emplace(rule_.op, device_.index(), layout, workspace);
        });
  }

  [[gnu::noinline]] void Run(const Handle& handle, std::array<void*, 4> pointers,
                             const Scalar& beta, const Scalar& alpha) const {
    base::MatmulData data{pointers, base::ScalarBits(rule_, arg::kBeta, beta, dtype_),
                          base::ScalarBits(rule_, arg::kAlpha, alpha, dtype_)};
    if (!matmul_ && !scale_only_) return;
    const core::Context context(rule_.op, device_, handle);
    if (data.beta == 0) data.pointers[base::kAddend] = nullptr;
    for (std::size_t operand = 0; operand < copies_.size(); ++operand) {
      if (copies_[operand] && data.pointers[operand] != nullptr)
        data.pointers[operand] = copies_[operand]->Pack(context, pointers[operand]);
    }
    if (is_transposed_) std::swap(data.pointers[base::kA], data.pointers[base::kB]);

    // As in BLAS, an `alpha` of 0 leaves the factors unread. PyTorch's addr reads them.
    if (!matmul_) data.alpha = 0;
    const bool only_scales = data.alpha == 0 && !rule_.IsOuter();
    (only_scales ? scale_only_ : matmul_)->Run(context, data);
    void* const out = pointers[base::kOut];
    if (to_bool_) to_bool_->Copy(context, {out, DataType::kBool}, {out, DataType::kUInt8});
  }

 private:
  // Plans a dense, converted copy of each input of `Addr` that has another dtype.
  void ConvertOperands(const detail::ProductOperands& operands, base::MatmulLayout& layout,
                       core::Workspace& workspace) {
    const Tensor* const tensors[] = {nullptr, &*operands.input, &operands.a, &operands.b};
    for (const std::size_t operand : {base::kAddend, base::kA, base::kB}) {
      if (tensors[operand]->dtype() == layout.dtype && dtype_ != DataType::kBool) continue;
      core::Axis none;
      const auto unless_broadcast = [&](std::size_t d) {
        return layout.stride(operand, d) != 0 ? &layout.axes[d] : &none;
      };
      copies_[operand].emplace(
          std::initializer_list{unless_broadcast(base::kN), unless_broadcast(base::kM)}, operand,
          tensors[operand]->dtype(), layout.dtype, workspace);
    }
  }

  // Folds the batch into K. A factor whose strides do not allow that is repacked first.
  void SumOverBatch(base::MatmulLayout& layout, core::Workspace& workspace) {
    auto& [batch, rows, columns, k] = layout.axes;
    if (batch.size == 0 || k.size == 0) {
      k = {0, {}};
      batch = {};
    }
    if (base::MergeAxes(k, batch)) return;
    for (const std::size_t operand : {base::kA, base::kB}) {
      if (batch.strides[operand] == k.strides[operand] * k.size) continue;
      core::Axis* const side = operand == base::kA ? &rows : &columns;
      if (layout.IsDense(operand, base::kK)) {
        copies_[operand].emplace(std::initializer_list{&k, &batch, side}, operand, dtype_, dtype_,
                                 workspace);
      } else {
        copies_[operand].emplace(std::initializer_list{side, &k, &batch}, operand, dtype_, dtype_,
                                 workspace);
      }
    }
    base::MergeAxes(k, batch);
  }

  detail::ProductRule rule_;
  DataType dtype_;
  Device device_;
  bool is_transposed_ = false;
  std::array<std::optional<Repacked<Map>>, 4> copies_;
  std::optional<Matmul> matmul_, scale_only_;
  std::optional<Map> to_bool_;
};

template <class Key, class Lowering>
class MatmulOp final : public core::WithWorkspace<Key> {
 public:
  using MatmulOp::WithWorkspace::WithWorkspace;

  void operator()(const Tensor& a, const Tensor& b, const Tensor& out) const override {
    lowering_.Run(Key::handle(), {out.data(), nullptr, a.data(), b.data()}, 0, 1);
  }

 private:
  Lowering lowering_{this->operands_, this->workspace_};
};

template <class Key, class Lowering>
class MatmulWithAddendOp final : public core::WithWorkspace<Key> {
 public:
  using MatmulWithAddendOp::WithWorkspace::WithWorkspace;

  void operator()(const Tensor& input, const Tensor& a, const Tensor& b, const Scalar& beta,
                  const Scalar& alpha, const Tensor& out) const override {
    lowering_.Run(Key::handle(), {out.data(), input.data(), a.data(), b.data()}, beta, alpha);
  }

 private:
  Lowering lowering_{this->operands_, this->workspace_};
};

template <class Engines>
void AddMatmul(Registry& registry, Device::Type type) {
  using Lowering = MatmulLowering<typename Engines::Map, typename Engines::Matmul>;
  registry.Add<Dot, MatmulOp<Dot, Lowering>>(type);
  registry.Add<Mv, MatmulOp<Mv, Lowering>>(type);
  registry.Add<Mm, MatmulOp<Mm, Lowering>>(type);
  registry.Add<Bmm, MatmulOp<Bmm, Lowering>>(type);
  registry.Add<Addmv, MatmulWithAddendOp<Addmv, Lowering>>(type);
  registry.Add<Addmm, MatmulWithAddendOp<Addmm, Lowering>>(type);
  registry.Add<Addr, MatmulWithAddendOp<Addr, Lowering>>(type);
  registry.Add<Addbmm, MatmulWithAddendOp<Addbmm, Lowering>>(type);
  registry.Add<Baddbmm, MatmulWithAddendOp<Baddbmm, Lowering>>(type);
}

}  // namespace infini::ops::inline triops_abi::lowering
