#pragma once

#include <cstdint>
#include <utility>

#include "base/masked_fill.h"
#include "base/masked_scatter.h"
#include "base/masked_select.h"
#include "base/nonzero.h"
#include "base/nonzero_static.h"
#include "base/where.h"
#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "core/tensor/layout.h"
#include "core/tensor/operand.h"
#include "infini/ops/registry.h"
#include "ops/copy/fill_value.h"
#include "ops/mask/engine.h"

namespace infini::ops::inline triops_abi::lowering {

// `Where` and `MaskedFill` are one `Select` of the map engine.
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

// For an output of `size` that the caller has allocated: the number of elements is stored to
// `count`, or without one it must equal `size`.
inline base::CountCheck CountCheckOf(const Sizing& sizing, std::int64_t span, Tensor::Size size) {
  return sizing.count
             ? base::CountCheck::Store(span, static_cast<std::int64_t*>(sizing.count->data()))
             : base::CountCheck::Exactly(span, static_cast<std::int64_t>(size));
}

// Ranks `flags` for an output with `span` elements for each true flag. Returns the ranks and the
// tensor to write: `out`, or the one that the allocator of `sizing` gives.
template <CompactorEngine Compactor>
std::pair<typename Compactor::Ranks, Tensor> RankForOutput(const Compactor& compactor,
                                                           const core::Context& context,
                                                           void* flags, std::int64_t span,
                                                           const Tensor& out,
                                                           const Sizing& sizing) {
  if (sizing.allocate != nullptr) {
    const auto [ranks, count] = compactor.RankAndCount(context, flags);
    return {ranks, sizing.Allocate(context.op, out, count * span)};
  }
  return {compactor.Rank(context, flags, CountCheckOf(sizing, span, out.shape()[0])), out};
}

template <class Engines>
class MaskedSelect final : public core::WithWorkspace<ops::MaskedSelect> {
 public:
  using WithWorkspace::WithWorkspace;

  void operator()(const Tensor& input, const Tensor& mask, const Tensor& out,
                  const Sizing& sizing) const override {
    const core::Context context(kName, out.device(), handle());
    const auto [ranks, sized] =
        RankForOutput(compactor_, context, mask.data(), layout_.span, out, sizing);
    select_.Run(context, ranks, input, sized);
  }

 private:
  base::MaskedLayout layout_ = base::MaskedLayout::Of(input_, mask_, nullptr);
  typename Engines::Compactor compactor_{layout_.flags, workspace_};
  typename Engines::Compactor::Select select_{layout_, out_};
};

template <class Engines>
class MaskedScatter final : public core::WithWorkspace<ops::MaskedScatter> {
 public:
  using WithWorkspace::WithWorkspace;

  void operator()(const Tensor& input, const Tensor& mask, const Tensor& source,
                  const Tensor& out) const override {
    const core::Context context(kName, out.device(), handle());
    const auto check =
        base::CountCheck::AtMost(layout_.span, static_cast<std::int64_t>(source.numel()));
    scatter_.Run(context, compactor_.Rank(context, mask.data(), check), input, source, out);
  }

 private:
  base::MaskedLayout layout_ = base::MaskedLayout::Of(input_, mask_, &out_);
  typename Engines::Compactor compactor_{layout_.flags, workspace_};
  typename Engines::Compactor::Scatter scatter_{layout_, input_, source_, out_, workspace_};
};

template <class Engines>
class Nonzero final : public core::WithWorkspace<ops::Nonzero> {
 public:
  using WithWorkspace::WithWorkspace;

  void operator()(const Tensor& input, const Tensor& out, const Sizing& sizing) const override {
    const core::Context context(kName, out.device(), handle());
    const auto [ranks, sized] = RankForOutput(compactor_, context, input.data(), 1, out, sizing);
    nonzero_.Run(context, ranks, sized);
  }

 private:
  typename Engines::Compactor compactor_{input_, workspace_};
  typename Engines::Compactor::Nonzero nonzero_{input_.shape()};
};

// Fills `out` with `fill_value`, and then overwrites one row for each non-zero element.
template <class Engines>
class NonzeroStatic final : public core::WithWorkspace<ops::NonzeroStatic> {
 public:
  using WithWorkspace::WithWorkspace;

  void operator()(const Tensor& input, std::int64_t /*size*/, std::int64_t fill_value,
                  const Tensor& out) const override {
    const core::Context context(kName, out.device(), handle());
    fill_.Copy(context, out,
               core::Operand::Immediate(static_cast<std::uint64_t>(fill_value), out.dtype()));
    const auto unchecked = base::CountCheck::Store(1, nullptr);
    nonzero_.Run(context, compactor_.Rank(context, input.data(), unchecked), out);
  }

 private:
  typename Engines::Map fill_{core::Layout::Elementwise(out_, {})};
  typename Engines::Compactor compactor_{input_, workspace_};
  typename Engines::Compactor::Nonzero nonzero_{input_.shape()};
};

template <class Engines>
void AddMask(Registry& registry, Device::Type type) {
  registry.Add<ops::Where, Where<Engines>>(type);
  registry.Add<ops::MaskedFill, MaskedFill<Engines>>(type);
  registry.Add<ops::MaskedSelect, MaskedSelect<Engines>>(type);
  registry.Add<ops::MaskedScatter, MaskedScatter<Engines>>(type);
  registry.Add<ops::Nonzero, Nonzero<Engines>>(type);
  registry.Add<ops::NonzeroStatic, NonzeroStatic<Engines>>(type);
}

}  // namespace infini::ops::inline triops_abi::lowering
