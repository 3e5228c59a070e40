#pragma once

// The nine products, as one. `Addbmm` is a single product whose depth runs through the whole
// batch, so it too rounds once. `Addr` has depth 1, and first converts operands of other dtypes.

#include <cstdlib>
#include <optional>
#include <utility>

#include "base/product.h"
#include "infini/ops/registry.h"
#include "ops/matmul/matmul_layout.h"
#include "ops/repacked.h"

namespace infini::ops::inline triops_abi::lowering {

template <class Map, class Multiplier>
class Multiplication {
 public:
  [[gnu::noinline]] explicit Multiplication(const detail::ProductOperands& operands)
      : rule_(operands.rule), dtype_(operands.out.dtype()), device_(operands.out.device()) {
    if (operands.out.numel() == 0) return;
    // Sums of bools are taken in bytes.
    base::ProductLayout layout{dtype_ == DataType::kBool ? DataType::kUInt8 : dtype_, {}};
    for (std::size_t d = 0; d < layout.axes.size(); ++d)
      layout.axes[d] = base::AxisOf(operands, "bmnk"[d]);
    auto& [batch, rows, columns, depth] = layout.axes;
    if (rule_.IsOuter()) Convert(operands, layout);
    if (rule_.out.find('b') == std::string_view::npos) SumOverBatch(layout);
    if (dtype_ == DataType::kBool)
      truth_.emplace(core::Layout::Elementwise(operands.out, {&operands.out}));

    // Engines expect `out` to be densest along its rows, unless those have one element.
    is_transposed_ =
        rows.size > 1 && std::abs(rows.strides[base::kOut]) < std::abs(columns.strides[base::kOut]);
    if (is_transposed_) layout = layout.Transposed();
    // A batch that shares its `b` is one tall matrix.
    if (batch.strides[base::kRight] == 0 && !layout.IsSmall()) base::MergeAxes(rows, batch);

    if (depth.size > 0) product_.emplace(rule_.op, device_.index(), layout, workspace_);
    depth = {0, {}};
    if (!product_ || operands.input)
      scaling_.emplace(rule_.op, device_.index(), layout, workspace_);
  }

  std::size_t workspace_size_in_bytes() const { return workspace_.size_in_bytes(); }

  [[gnu::noinline]] void Run(const Handle& handle, std::array<void*, 4> pointers,
                             const Scalar& beta, const Scalar& alpha) const {
    base::ProductData data{pointers, base::FactorBits(rule_, arg::kBeta, beta, dtype_),
                           base::FactorBits(rule_, arg::kAlpha, alpha, dtype_)};
    if (!product_ && !scaling_) return;
    const core::Context context(rule_.op, device_, handle);
    if (data.beta == 0) data.pointers[base::kAddend] = nullptr;
    for (std::size_t k = 0; k < copies_.size(); ++k) {
      if (copies_[k] && data.pointers[k] != nullptr)
        data.pointers[k] = copies_[k]->Pack(context, pointers[k]);
    }
    if (is_transposed_) std::swap(data.pointers[base::kLeft], data.pointers[base::kRight]);

    // As in BLAS, an `alpha` of 0 leaves the factors unread. PyTorch's addr reads them.
    if (!product_) data.alpha = 0;
    const bool only_scales = data.alpha == 0 && !rule_.IsOuter();
    (only_scales ? scaling_ : product_)->Run(context, data);
    void* const out = pointers[base::kOut];
    if (truth_) truth_->Copy(context, {out, DataType::kBool}, {out, DataType::kUInt8});
  }

 private:
  void Convert(const detail::ProductOperands& operands, base::ProductLayout& layout) {
    const Tensor* const tensors[] = {nullptr, &*operands.input, &operands.a, &operands.b};
    for (const std::size_t k : {base::kAddend, base::kLeft, base::kRight}) {
      if (tensors[k]->dtype() == layout.dtype && dtype_ != DataType::kBool) continue;
      core::Axis none;
      const auto unless_broadcast = [&](std::size_t d) {
        return layout.stride(k, d) != 0 ? &layout.axes[d] : &none;
      };
      copies_[k].emplace(
          std::initializer_list{unless_broadcast(base::kColumn), unless_broadcast(base::kRow)}, k,
          tensors[k]->dtype(), layout.dtype, workspace_);
    }
  }

  // A factor whose matrices do not continue each other's depth is copied so that they do.
  void SumOverBatch(base::ProductLayout& layout) {
    auto& [batch, rows, columns, depth] = layout.axes;
    if (batch.size == 0 || depth.size == 0) {
      depth = {0, {}};
      batch = {};
    }
    if (base::MergeAxes(depth, batch)) return;
    for (const std::size_t k : {base::kLeft, base::kRight}) {
      if (batch.strides[k] == depth.strides[k] * depth.size) continue;
      core::Axis* const side = k == base::kLeft ? &rows : &columns;
      if (layout.IsDense(k, base::kDepth)) {
        copies_[k].emplace(std::initializer_list{&depth, &batch, side}, k, dtype_, dtype_,
                           workspace_);
      } else {
        copies_[k].emplace(std::initializer_list{side, &depth, &batch}, k, dtype_, dtype_,
                           workspace_);
      }
    }
    base::MergeAxes(depth, batch);
  }

  detail::ProductRule rule_;
  DataType dtype_;
  Device device_;
  bool is_transposed_ = false;
  core::Workspace workspace_;
  std::array<std::optional<Repacked<Map>>, 4> copies_;
  std::optional<Multiplier> product_, scaling_;
  std::optional<Map> truth_;
};

template <class Key, class Multiplication>
class Product final : public Key {
 public:
  using Key::Key;

  std::size_t workspace_size_in_bytes() const override { return work_.workspace_size_in_bytes(); }

  void operator()(const Tensor& a, const Tensor& b, const Tensor& out) const override {
    work_.Run(Key::handle(), {out.data(), nullptr, a.data(), b.data()}, 0, 1);
  }

 private:
  Multiplication work_{this->operands_};
};

template <class Key, class Multiplication>
class AddedProduct final : public Key {
 public:
  using Key::Key;

  std::size_t workspace_size_in_bytes() const override { return work_.workspace_size_in_bytes(); }

  void operator()(const Tensor& input, const Tensor& a, const Tensor& b, const Scalar& beta,
                  const Scalar& alpha, const Tensor& out) const override {
    work_.Run(Key::handle(), {out.data(), input.data(), a.data(), b.data()}, beta, alpha);
  }

 private:
  Multiplication work_{this->operands_};
};

template <class Map, class Multiplier>
void AddProducts(Registry& registry, Device::Type type) {
  using Work = Multiplication<Map, Multiplier>;
  registry.Add<Dot, Product<Dot, Work>>(type);
  registry.Add<Mv, Product<Mv, Work>>(type);
  registry.Add<Mm, Product<Mm, Work>>(type);
  registry.Add<Bmm, Product<Bmm, Work>>(type);
  registry.Add<Addmv, AddedProduct<Addmv, Work>>(type);
  registry.Add<Addmm, AddedProduct<Addmm, Work>>(type);
  registry.Add<Addr, AddedProduct<Addr, Work>>(type);
  registry.Add<Addbmm, AddedProduct<Addbmm, Work>>(type);
  registry.Add<Baddbmm, AddedProduct<Baddbmm, Work>>(type);
}

}  // namespace infini::ops::inline triops_abi::lowering
