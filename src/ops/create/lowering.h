#pragma once

#include <cstdint>
#include <type_traits>

#include "base/arange.h"
#include "base/diagonal.h"
#include "base/eye.h"
#include "core/dispatch/context.h"
#include "core/tensor/layout.h"
#include "core/tensor/operand.h"
#include "infini/ops/registry.h"
#include "math/progression.h"
#include "math/scalars.h"
#include "ops/create/diagonal_layout.h"
#include "ops/create/engine.h"

namespace infini::ops::inline triops_abi::lowering {

// A diagonal is a strided view, so reading or writing one is a copy.
template <class Engines>
class Diag final : public ops::Diag {
 public:
  using ops::Diag::Diag;

  void operator()(const Tensor& input, std::int64_t /*diagonal*/,
                  const Tensor& out) const override {
    const core::Context context(kName, out.device(), handle());
    if (out.ndim() == 2) zero_.Copy(context, out, core::Operand::Immediate(0, out.dtype()));
    copy_.Copy(context, AsVector(out), AsVector(input));
  }

 private:
  Tensor AsVector(const Tensor& tensor) const {
    return tensor.ndim() == 2 ? base::DiagonalOf(tensor, diagonal_) : tensor;
  }

  Tensor from_ = AsVector(input_);
  typename Engines::Map zero_{core::Layout::Elementwise(out_, {})};
  typename Engines::Map copy_{core::Layout::Elementwise(AsVector(out_), {&from_})};
};

template <class Engines>
class Eye final : public ops::Eye {
 public:
  using ops::Eye::Eye;

  void operator()(const Tensor& out) const override {
    const core::Context context(kName, out.device(), handle());
    const DataType dtype = out.dtype();
    zeros_.Copy(context, out, core::Operand::Immediate(0, dtype));
    ones_.Copy(context, out, core::Operand::Immediate(math::ScalarToBits(1, dtype), dtype));
  }

 private:
  typename Engines::Map zeros_{core::Layout::Elementwise(out_, {})};
  typename Engines::Map ones_{core::Layout::Elementwise(base::DiagonalOf(out_, 0), {})};
};

template <class Engines>
class Arange final : public ops::Arange {
 public:
  using ops::Arange::Arange;

  void operator()(const Scalar& start, const Scalar& end, const Scalar& step,
                  const Tensor& out) const override {
    CheckNumbers(start, end, step);
    const DataType wide = IsFloatingPoint(out.dtype()) ? DataType::kFloat64 : DataType::kInt64;
    Engines::Iota({kName, out.device(), handle()}, out, static_cast<std::int64_t>(out.numel()),
                  out.stride(0), {math::ScalarToBits(start, wide), math::ScalarToBits(step, wide)});
  }
};

// `Triu` and `Tril`.
template <class Engines, class Key>
class KeepTriangle final : public Key {
 public:
  using Key::Key;

  void operator()(const Tensor& input, std::int64_t /*diagonal*/,
                  const Tensor& out) const override {
    mask_.Run({Key::kName, out.device(), Key::handle()}, input, out);
  }

 private:
  typename Engines::TriangleMask mask_{
      base::TriangleLayout(this->input_, this->diagonal_, std::is_same_v<Key, Triu>, this->out_)};
};

template <class Engines>
void AddCreate(Registry& registry, Device::Type type) {
  registry.Add<ops::Diag, Diag<Engines>>(type);
  registry.Add<ops::Eye, Eye<Engines>>(type);
  registry.Add<ops::Arange, Arange<Engines>>(type);
  registry.Add<Tril, KeepTriangle<Engines, Tril>>(type);
  registry.Add<Triu, KeepTriangle<Engines, Triu>>(type);
}

}  // namespace infini::ops::inline triops_abi::lowering
