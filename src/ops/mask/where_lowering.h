#pragma once

// `Where` and `MaskedFill` are one `Select` of the map engine.

#include "base/masked_fill.h"
#include "base/where.h"
#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "core/tensor/layout.h"
#include "core/tensor/operand.h"
#include "infini/ops/registry.h"
#include "ops/copy/fill_value.h"

namespace infini::ops::inline triops_abi::lowering {

template <class Engines>
class Where final : public ops::Where {
 public:
  using ops::Where::Where;

  void operator()(const Tensor& condition, const Tensor& input, const Tensor& other,
                  const Tensor& out) const override {
    map_.Select({kName, out.device(), handle()}, out,
                core::InputOperand(condition, DataType::kBool),
                core::InputOperand(input, out.dtype()), core::InputOperand(other, out.dtype()));
  }

 private:
  typename Engines::Map map_{core::Layout::Elementwise(out_, {&condition_, &input_, &other_})};
};

template <class Engines>
class MaskedFill final : public core::WithWorkspace<ops::MaskedFill> {
 public:
  using WithWorkspace::WithWorkspace;

  void operator()(const Tensor& input, const Tensor& mask, const Tensor& value,
                  const Tensor& out) const override {
    const core::Context context(kName, out.device(), handle());
    const auto [filler, enable] = filler_.Resolve(context, value, input.data() == out.data());
    map_.Select(context, out, core::InputOperand(mask, DataType::kBool), filler,
                core::InputOperand(input, out.dtype()), enable);
  }

 private:
  FillValue<Engines> filler_{value_, out_.dtype(), workspace_};
  typename Engines::Map map_{core::Layout::Elementwise(out_, {&mask_, nullptr, &input_})};
};

template <class Engines>
void AddWhere(Registry& registry, Device::Type type) {
  registry.Add<ops::Where, Where<Engines>>(type);
  registry.Add<ops::MaskedFill, MaskedFill<Engines>>(type);
}

}  // namespace infini::ops::inline triops_abi::lowering
