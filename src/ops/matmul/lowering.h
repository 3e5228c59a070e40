#pragma once

// Lowers the products to one batched GEMM. `Addbmm` folds its batch into K, so it too rounds only
// once, and `Linear` folds its own into M. `Addr` has K = 1, and first converts operands of other
// dtypes. `GroupedLinear` has an engine of its own.

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <utility>
#include <vector>

#include "base/linear.h"
#include "base/matmul.h"
#include "base/product.h"
#include "infini/ops/registry.h"
#include "math/convert.h"
#include "ops/contiguous.h"
#include "ops/matmul/engine.h"
#include "ops/repacked.h"

namespace infini::ops::inline triops_abi::base {

// The layout of the dimensions that have letters in the operator's rule. Bools count as bytes.
MatmulLayout LayoutOf(const detail::ProductOperands& operands);

// The dimensions in front of those, innermost first, and merged where all strides allow it.
core::Layout::Axes LeadingAxes(const detail::ProductOperands& operands);

// Whether the strides of one operand let it walk `inner` and then each of `outer` as one axis.
bool CanFold(const core::Axis& inner, const core::Layout::Axes& outer, std::size_t operand);

MatmulLayout GroupedLayout(const Tensor& rows, const Tensor& weights, const Tensor& out);

// Converts `beta` or `alpha` for a product of `dtype`. Throws if it does not fit.
std::uint64_t ScalarBits(const detail::ProductRule& rule, const char* name, const Scalar& number,
                         DataType dtype);

}  // namespace infini::ops::inline triops_abi::base

namespace infini::ops::inline triops_abi::lowering {

template <class Map, MatmulEngine Engine>
class MatmulLowering {
 public:
  [[gnu::noinline]] MatmulLowering(const detail::ProductOperands& operands, bool has_alpha,
                                   core::Workspace& workspace)
      : rule_(operands.rule), dtype_(operands.out.dtype()), device_(operands.out.device()) {
    if (operands.out.numel() == 0) return;
    base::MatmulLayout layout = base::LayoutOf(operands);
    auto& [batch, rows, columns, k] = layout.axes;
    if (rule_.IsOuter()) ConvertOperands(operands, layout, workspace);
    if (rule_.out.find('b') == std::string_view::npos) SumOverBatch(layout, workspace);
    FoldLeadingAxes(base::LeadingAxes(operands), layout, workspace);
    // Bools are multiplied as bytes, and the result is converted back to 0 or 1.
    if (dtype_ == DataType::kBool)
      to_bool_.emplace(core::Layout::Elementwise(operands.out, {&operands.out}));

    // Engines expect `out` to have its smaller stride along N, unless M is 1.
    is_transposed_ = !rule_.has_independent_rows && rows.size > 1 &&
                     std::abs(rows.strides[base::kOut]) < std::abs(columns.strides[base::kOut]);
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
          if (!matmul_ || has_alpha)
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
    if (copies_[base::kOut]) data.pointers[base::kOut] = copies_[base::kOut]->In(context);
    for (const std::size_t operand : {base::kAddend, base::kA, base::kB}) {
      if (copies_[operand] && data.pointers[operand] != nullptr)
        data.pointers[operand] = copies_[operand]->Pack(context, pointers[operand]);
    }
    if (is_transposed_) std::swap(data.pointers[base::kA], data.pointers[base::kB]);

    // As in BLAS, an `alpha` of 0 leaves the factors unread. PyTorch's addr reads them.
    if (!matmul_) data.alpha = 0;
    const bool only_scales = data.alpha == 0 && !rule_.IsOuter();
    (only_scales ? scale_only_ : matmul_)->Run(context, data);
    void* const out = pointers[base::kOut];
    if (copies_[base::kOut]) copies_[base::kOut]->Unpack(context, out);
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

  // Folds the axes `outer` into the axis `into`. An operand whose strides do not allow that is
  // repacked first. The copy keeps its matrices row-major or column-major, and does not expand a
  // broadcast axis.
  void Fold(core::Layout::Axes outer, base::MatmulAxis into, base::MatmulLayout& layout,
            core::Workspace& workspace) {
    for (std::size_t operand = 0; operand < copies_.size(); ++operand) {
      if (base::CanFold(layout.axes[into], outer, operand)) continue;
      auto [slow, fast] = base::kMatrixAxes[operand];
      if (layout.IsDense(operand, slow) && !layout.IsDense(operand, fast)) std::swap(slow, fast);
      std::vector<core::Axis*> axes;
      for (const base::MatmulAxis d : {fast, slow, base::kBatch}) {
        if (d == into || layout.stride(operand, d) != 0) axes.push_back(&layout.axes[d]);
        if (d != into) continue;
        for (core::Axis& axis : outer) axes.push_back(&axis);
      }
      const DataType dtype = layout.TypeOf(operand);
      copies_[operand].emplace(axes, operand, dtype, dtype, workspace);
    }
    for (core::Axis& axis : outer) base::MergeAxes(layout.axes[into], axis);
  }

  void SumOverBatch(base::MatmulLayout& layout, core::Workspace& workspace) {
    const core::Axis batch = std::exchange(layout.axes[base::kBatch], {});
    if (batch.size == 0 || layout.size(base::kK) == 0) {
      layout.axes[base::kK] = {0, {}};
    } else {
      Fold({batch}, base::kK, layout, workspace);
    }
  }

  // Folds the leading dimensions into the engine's one batch axis, or with independent rows into M.
  // If there are several, those along which `b` is broadcast go into M where the strides allow,
  // which may save a copy of `b`.
  void FoldLeadingAxes(core::Layout::Axes axes, base::MatmulLayout& layout,
                       core::Workspace& workspace) {
    if (rule_.has_independent_rows) return Fold(axes, base::kM, layout, workspace);
    for (core::Axis& axis : axes) {
      if (axes.size() > 1 && axis.strides[base::kB] == 0)
        base::MergeAxes(layout.axes[base::kM], axis);
    }
    Fold(axes, base::kBatch, layout, workspace);
  }

  detail::ProductRule rule_;
  DataType dtype_;
  Device device_;
  bool is_transposed_ = false;
  std::array<std::optional<Repacked<Map>>, 4> copies_;
  std::optional<Engine> matmul_, scale_only_;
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
  Lowering lowering_{this->operands_, /*has_alpha=*/false, this->workspace_};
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
  Lowering lowering_{this->operands_, /*has_alpha=*/true, this->workspace_};
};

template <class Lowering>
class GemmOp final : public core::WithWorkspace<Gemm> {
 public:
  using WithWorkspace::WithWorkspace;

  void operator()(const Tensor& a, const Tensor& b, const std::optional<Tensor>& c,
                  const std::optional<Scalar>& alpha, const std::optional<Scalar>& beta,
                  std::optional<std::int64_t> /*trans_a*/, std::optional<std::int64_t> /*trans_b*/,
                  const Tensor& y) const override {
    lowering_.Run(handle(), {y.data(), c ? c->data() : nullptr, a.data(), b.data()},
                  c ? beta.value_or(1) : 0, alpha.value_or(1));
  }

 private:
  Lowering lowering_{operands_, /*has_alpha=*/true, workspace_};
};

template <class Lowering>
class LinearOp final : public core::WithWorkspace<Linear> {
 public:
  using WithWorkspace::WithWorkspace;

  void operator()(const Tensor& input, const Tensor& weight, const std::optional<Tensor>& bias,
                  const Tensor& out) const override {
    lowering_.Run(handle(),
                  {out.data(), bias ? bias->data() : nullptr, input.data(), weight.data()},
                  bias ? 1 : 0, 1);
  }

 private:
  Lowering lowering_{operands_, /*has_alpha=*/false, workspace_};
};

template <class Map, GroupedMatmulEngine Engine>
class GroupedLinearOp final : public core::WithWorkspace<GroupedLinear> {
 public:
  GroupedLinearOp(const Tensor& rows, const Tensor& weights, const Tensor& offsets,
                  const Tensor& out)
      : WithWorkspace(rows, weights, offsets, out),
        engine_(kName, base::GroupedLayout(rows, weights, out), workspace_),
        offsets_(offsets, workspace_) {}

  void operator()(const Tensor& rows, const Tensor& weights, const Tensor& offsets,
                  const Tensor& out) const override {
    const core::Context context(kName, out.device(), handle());

    engine_.Run(context,
                {{out.data(), nullptr, rows.data(), weights.data()}, 0, math::ToBits(1.0F)},
                {.kind = base::Segments::Kind::kOffsets,
                 .bounds = {offsets_.Of(context, offsets.data()), offsets.dtype()},
                 .count = static_cast<std::int64_t>(weights.size(0)),
                 .length = static_cast<std::int64_t>(rows.size(0)),
                 .must_cover = false});
  }

 private:
  Engine engine_;
  Contiguous<Map> offsets_;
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
  registry.Add<Matmul, MatmulOp<Matmul, Lowering>>(type);
  registry.Add<Gemm, GemmOp<Lowering>>(type);
  registry.Add<Linear, LinearOp<Lowering>>(type);
  registry
      .Add<GroupedLinear, GroupedLinearOp<typename Engines::Map, typename Engines::GroupedMatmul>>(
          type);
}

}  // namespace infini::ops::inline triops_abi::lowering
