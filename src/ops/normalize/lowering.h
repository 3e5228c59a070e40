#pragma once

// Each operator views its tensors as rows. One that the engine cannot take as it is passes through
// the workspace.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/layer_norm.h"
#include "base/softmax.h"
#include "core/tensor/shape.h"
#include "infini/ops/registry.h"
#include "math/function.h"
#include "math/scalars.h"
#include "ops/normalize/engine.h"
#include "ops/normalize/row_views.h"
#include "ops/reduce/reduced_layout.h"
#include "ops/temporary.h"

namespace infini::ops::inline triops_abi::lowering {

// A tensor as an engine sees it: the tensor itself, or a copy with another layout or dtype.
template <class Map>
class StagedTensor {
 public:
  // `copy` is a dense view, which is used unless the tensor `suits` the engine.
  StagedTensor(const Tensor& tensor, bool suits, const Tensor& copy, core::Workspace& workspace)
      : view_(suits ? tensor.WithData(nullptr) : copy), dtype_(tensor.dtype()) {
    if (suits) return;
    copy_.emplace(copy, workspace);
    reader_.emplace(core::Layout::Elementwise(copy, {&tensor}));
    writer_.emplace(core::Layout::Elementwise(tensor, {&copy}));
  }

  const Tensor& view() const { return view_; }

  void* Data(const core::Context& context, const Tensor& tensor) const {
    return copy_ ? copy_->In(context).data() : tensor.data();
  }

  void* Read(const core::Context& context, const Tensor& tensor) const {
    if (copy_) reader_->Copy(context, copy_->In(context), {tensor.data(), dtype_});
    return Data(context, tensor);
  }

  void WriteBack(const core::Context& context, const Tensor& tensor) const {
    if (copy_) writer_->Copy(context, tensor, copy_->In(context));
  }

 private:
  Tensor view_;
  DataType dtype_;
  std::optional<Temporary> copy_;
  std::optional<Map> reader_, writer_;
};

// If `out` is transposed against the input, the engine writes in the order of the input, and the
// map engine transposes that.
template <class Engines, class Key, base::SoftmaxProblem::Kind kKind>
class Softmax final : public core::WithWorkspace<Key> {
 public:
  Softmax(const Tensor& input, std::int64_t dim, const Tensor& out)
      : core::WithWorkspace<Key>(input, dim, out) {
    if (out.numel() == 0) return;
    const Tensor dense = base::DenseLike(input, out.dtype());
    const bool is_exact =
        input.dtype() == out.dtype() || math::fn::ComputeType(input.dtype()) == out.dtype();
    const Tensor& from = source_.emplace(input, is_exact, dense, this->workspace_).view();
    const bool is_transposed =
        core::Layout::Elementwise(out, {&from}).TransposedAxis(1).has_value();
    const Tensor& to = result_.emplace(out, !is_transposed, dense, this->workspace_).view();
    engine_.emplace(base::SoftmaxProblem{kKind, base::RowLayout::Of(from, this->dim_, {&to}),
                                         from.dtype(), to.dtype()},
                    this->workspace_);
  }

  void operator()(const Tensor& input, std::int64_t /*dim*/, const Tensor& out) const override {
    if (!engine_) return;
    const core::Context context(Key::kName, out.device(), Key::handle());
    engine_->Run(context, {source_->Read(context, input), result_->Data(context, out)});
    result_->WriteBack(context, out);
  }

 private:
  std::optional<StagedTensor<typename Engines::Map>> source_, result_;
  std::optional<typename Engines::RowSoftmax> engine_;
};

template <class Engines>
class Logsumexp final : public core::WithWorkspace<ops::Logsumexp> {
 public:
  Logsumexp(const Tensor& input, const Dims& dim, bool keepdim, const Tensor& out)
      : WithWorkspace(input, dim, keepdim, out) {
    if (input.numel() == 0) {
      fill_.emplace(core::Layout::Elementwise(out, {}));
      return;
    }
    const Tensor ordered = base::WithDimsLast(input, dim_);
    const bool suits = input.dtype() == out.dtype() && base::WithLastMerged(ordered, dim_.size());
    source_.emplace(ordered, suits, base::RowMajorLike(ordered, out.dtype()), workspace_);
    const Tensor from = *base::WithLastMerged(source_->view(), dim_.size());
    const Tensor to = keepdim ? base::WithoutDims(out, dim_) : out;
    const auto last = static_cast<std::int64_t>(from.ndim()) - 1;
    engine_.emplace(
        base::SoftmaxProblem{base::SoftmaxProblem::Kind::kLogsumexp,
                             base::RowLayout::Of(from, last, {&to}), out.dtype(), out.dtype()},
        workspace_);
  }

  void operator()(const Tensor& input, const Dims& /*dim*/, bool /*keepdim*/,
                  const Tensor& out) const override {
    const core::Context context(kName, out.device(), handle());
    if (engine_) return engine_->Run(context, {source_->Read(context, input), out.data()});
    fill_->Copy(context, out,
                core::Operand::Immediate(math::ScalarToBits(-INFINITY, out.dtype()), out.dtype()));
  }

 private:
  std::optional<typename Engines::Map> fill_;
  std::optional<StagedTensor<typename Engines::Map>> source_;
  std::optional<typename Engines::RowSoftmax> engine_;
};

// What the three norms share.
template <class Engines>
class NormStep {
  using Staged = std::optional<StagedTensor<typename Engines::Map>>;

 public:
  // The last three may be null.
  struct Tensors {
    const Tensor &input, &out;
    const Tensor *residual, *weight, *bias;
  };

  // A row spans the last `rank` dimensions.
  NormStep(bool centers, const Tensors& given, std::size_t rank, double eps,
           core::Workspace& workspace) {
    if (given.input.numel() == 0) return;
    const DataType dtype = given.input.dtype();
    const auto is_alike = [&](const Tensor* x) { return x == nullptr || x->dtype() == dtype; };
    const DataType parameter_type =
        is_alike(given.weight) && is_alike(given.bias) ? dtype : math::fn::ComputeType(dtype);
    const auto stage = [&](Staged& staged, const Tensor& x, DataType type) {
      const bool suits = x.dtype() == type && base::HasDenseRows(x, rank);
      staged.emplace(x, suits, base::RowMajorLike(x, type), workspace);
      return *base::WithLastMerged(staged->view(), rank);
    };
    const Tensor input = stage(input_, given.input, dtype);
    const Tensor out = stage(out_, given.out, dtype);
    const Tensor residual =
        given.residual != nullptr ? stage(residual_, *given.residual, dtype) : input;
    if (given.weight != nullptr) stage(weight_, *given.weight, parameter_type);
    if (given.bias != nullptr) stage(bias_, *given.bias, parameter_type);
    const auto last = static_cast<std::int64_t>(input.ndim()) - 1;
    engine_.emplace(base::NormProblem{centers, base::RowLayout::Of(input, last, {&out, &residual}),
                                      dtype, parameter_type, eps},
                    workspace);
  }

  void Run(const core::Context& context, const Tensors& given) const {
    if (!engine_) return;
    const auto read = [&](const Staged& staged, const Tensor* x) {
      return staged ? staged->Read(context, *x) : nullptr;
    };
    engine_->Run(context, {input_->Read(context, given.input), out_->Data(context, given.out),
                           read(residual_, given.residual), read(weight_, given.weight),
                           read(bias_, given.bias)});
    out_->WriteBack(context, given.out);
    if (residual_) residual_->WriteBack(context, *given.residual);
  }

 private:
  Staged input_, out_, residual_, weight_, bias_;
  std::optional<typename Engines::RowNorm> engine_;
};

inline const Tensor* OrNull(const std::optional<Tensor>& x) { return x ? &*x : nullptr; }

template <class Engines>
class RmsNorm final : public core::WithWorkspace<ops::RmsNorm> {
 public:
  RmsNorm(const Tensor& input, const std::optional<Tensor>& weight, double eps, const Tensor& out)
      : WithWorkspace(input, weight, eps, out),
        step_(/*centers=*/false, {input, out, nullptr, OrNull(weight), nullptr}, 1, eps,
              workspace_) {}

  void operator()(const Tensor& input, const std::optional<Tensor>& weight, double /*eps*/,
                  const Tensor& out) const override {
    step_.Run({kName, out.device(), handle()}, {input, out, nullptr, OrNull(weight), nullptr});
  }

 private:
  NormStep<Engines> step_;
};

template <class Engines>
class FusedAddRmsNorm final : public core::WithWorkspace<ops::FusedAddRmsNorm> {
 public:
  FusedAddRmsNorm(const Tensor& input, const Tensor& residual, const std::optional<Tensor>& weight,
                  double eps)
      : WithWorkspace(input, residual, weight, eps),
        step_(/*centers=*/false, {input, input, &residual, OrNull(weight), nullptr}, 1, eps,
              workspace_) {}

  void operator()(const Tensor& input, const Tensor& residual, const std::optional<Tensor>& weight,
                  double /*eps*/) const override {
    step_.Run({kName, input.device(), handle()},
              {input, input, &residual, OrNull(weight), nullptr});
  }

 private:
  NormStep<Engines> step_;
};

template <class Engines>
class LayerNorm final : public core::WithWorkspace<ops::LayerNorm> {
 public:
  LayerNorm(const Tensor& input, const std::optional<Tensor>& weight,
            const std::optional<Tensor>& bias, const Dims& normalized_shape, double eps,
            const Tensor& out)
      : WithWorkspace(input, weight, bias, normalized_shape, eps, out),
        step_(/*centers=*/true, {input, out, nullptr, OrNull(weight), OrNull(bias)},
              normalized_shape.size(), eps, workspace_) {}

  void operator()(const Tensor& input, const std::optional<Tensor>& weight,
                  const std::optional<Tensor>& bias, const Dims& /*normalized_shape*/,
                  double /*eps*/, const Tensor& out) const override {
    step_.Run({kName, out.device(), handle()}, {input, out, nullptr, OrNull(weight), OrNull(bias)});
  }

 private:
  NormStep<Engines> step_;
};

template <class Engines>
void AddNormalize(Registry& registry, Device::Type type) {
  using enum base::SoftmaxProblem::Kind;
  registry.Add<ops::Softmax, Softmax<Engines, ops::Softmax, kSoftmax>>(type);
  registry.Add<LogSoftmax, Softmax<Engines, LogSoftmax, kLogSoftmax>>(type);
  registry.Add<ops::Logsumexp, Logsumexp<Engines>>(type);
  registry.Add<ops::RmsNorm, RmsNorm<Engines>>(type);
  registry.Add<ops::FusedAddRmsNorm, FusedAddRmsNorm<Engines>>(type);
  registry.Add<ops::LayerNorm, LayerNorm<Engines>>(type);
}

}  // namespace infini::ops::inline triops_abi::lowering
