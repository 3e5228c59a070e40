#pragma once

// Comparisons, pointwise math and `Cross`. These classes only name a functor by its number, and so
// instantiate no kernel.

#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/activation.h"
#include "base/binary.h"
#include "base/compare.h"
#include "base/cross.h"
#include "base/ternary.h"
#include "base/unary.h"
#include "infini/ops/registry.h"
#include "ops/elementwise/engine.h"
#include "ops/elementwise/functions.h"
#include "ops/elementwise/pointwise_map.h"

namespace infini::ops::inline triops_abi::lowering {

namespace fn = math::fn;
using base::kFunction;

// The base of a pointwise operator `Key`, which holds its map engine.
template <class Engines, class Key>
class Mapped : public Key {
 public:
  using Key::Key;

 protected:
  void Run(base::Function function, const detail::Terms& terms, const Tensor& out,
           const Scalar& number = 0) const {
    map_.Run(Key::handle(), function, terms, out, number);
  }

 private:
  PointwiseMap<Engines> map_{this->operands_};
};

template <class Engines, class Key, class Functor>
struct Unary final : Mapped<Engines, Key> {
  using Mapped<Engines, Key>::Mapped;

  void operator()(const Tensor& input, const Tensor& out) const override {
    this->Run(kFunction<Functor>, {input}, out);
  }
};

template <class Engines>
struct Round final : Mapped<Engines, ops::Round> {
  using Mapped<Engines, ops::Round>::Mapped;

  void operator()(const Tensor& input, std::int64_t decimals, const Tensor& out) const override {
    if (decimals == 0) return this->Run(kFunction<fn::Round>, {input}, out);
    this->Run(kFunction<fn::RoundDecimals>, {input}, out,
              fn::RoundDecimals::NumberFor(static_cast<double>(decimals)));
  }
};

template <class Engines>
struct Polygamma final : Mapped<Engines, ops::Polygamma> {
  using Mapped<Engines, ops::Polygamma>::Mapped;

  void operator()(const Tensor& input, std::int64_t n, const Tensor& out) const override {
    this->Run(n == 0   ? kFunction<fn::Digamma>
              : n == 1 ? kFunction<fn::Trigamma>
                       : kFunction<fn::Polygamma>,
              {input}, out, n);
  }
};

template <class Engines>
struct Gelu final : Mapped<Engines, ops::Gelu> {
  using Mapped<Engines, ops::Gelu>::Mapped;

  void operator()(const Tensor& input, std::string_view /*approximate*/,
                  const Tensor& out) const override {
    this->Run(this->uses_tanh_ ? kFunction<fn::GeluTanh> : kFunction<fn::Gelu>, {input}, out);
  }
};

template <class Engines>
struct SiluAndMul final : Mapped<Engines, ops::SiluAndMul> {
  using Mapped<Engines, ops::SiluAndMul>::Mapped;

  void operator()(const Tensor& input, const Tensor& out) const override {
    const typename SiluAndMul::Halves halves(input);
    this->Run(kFunction<fn::SiluAndMul>, {halves.gate, halves.up}, out);
  }
};

// The three forms of a binary operator: tensor with tensor, tensor with number, and number with
// tensor. Each calls `Own::Apply(terms, rest..., out)`.
template <class Own, class Base, class... Rest>
struct BinaryForms : Base {
  using Base::Base;

  void operator()(const Tensor& input, const Tensor& other, Rest... rest,
                  const Tensor& out) const final {
    static_cast<const Own&>(*this).Apply({input, other}, rest..., out);
  }
  void operator()(const Tensor& input, const Scalar& other, Rest... rest,
                  const Tensor& out) const final {
    static_cast<const Own&>(*this).Apply({input, other}, rest..., out);
  }
  void operator()(const Scalar& input, const Tensor& other, Rest... rest,
                  const Tensor& out) const final {
    static_cast<const Own&>(*this).Apply({input, other}, rest..., out);
  }
};

// `Alpha` is empty, or `const Scalar&`.
template <class Engines, class Key, class Functor, class... Alpha>
struct Binary final
    : BinaryForms<Binary<Engines, Key, Functor, Alpha...>, Mapped<Engines, Key>, Alpha...> {
  using Binary::BinaryForms::BinaryForms;

  void Apply(const detail::Terms& terms, Alpha... alpha, const Tensor& out) const {
    this->Run(kFunction<Functor>, terms, out, alpha...);
  }
};

template <class Engines>
struct Div final : BinaryForms<Div<Engines>, Mapped<Engines, ops::Div>, ops::Div::Mode> {
  using Div::BinaryForms::BinaryForms;

  void Apply(const detail::Terms& terms, ops::Div::Mode /*rounding_mode*/,
             const Tensor& out) const {
    constexpr base::Function kByRounding[] = {kFunction<fn::Div>, kFunction<fn::TruncDiv>,
                                              kFunction<fn::FloorDiv>};
    this->Run(kByRounding[static_cast<int>(this->rounding_)], terms, out);
  }
};

template <class Engines>
struct Clamp final : Mapped<Engines, ops::Clamp> {
  using Mapped<Engines, ops::Clamp>::Mapped;

  void operator()(const Tensor& input, const std::optional<Scalar>& min,
                  const std::optional<Scalar>& max, const Tensor& out) const override {
    this->Run(kFunction<fn::Clamp>, {input, min, max}, out);
  }
  void operator()(const Tensor& input, const std::optional<Tensor>& min,
                  const std::optional<Tensor>& max, const Tensor& out) const override {
    this->Run(kFunction<fn::Clamp>, {input, min, max}, out);
  }
};

template <class Engines>
struct Lerp final : Mapped<Engines, ops::Lerp> {
  using Mapped<Engines, ops::Lerp>::Mapped;

  void operator()(const Tensor& input, const Tensor& end, const Scalar& weight,
                  const Tensor& out) const override {
    this->Run(kFunction<fn::Lerp>, {input, end, weight}, out);
  }
  void operator()(const Tensor& input, const Tensor& end, const Tensor& weight,
                  const Tensor& out) const override {
    this->Run(kFunction<fn::Lerp>, {input, end, weight}, out);
  }
};

template <class Engines, class Key, class Functor>
struct ScaledTernary final : Mapped<Engines, Key> {
  using Mapped<Engines, Key>::Mapped;

  void operator()(const Tensor& input, const Tensor& tensor1, const Tensor& tensor2,
                  const Scalar& value, const Tensor& out) const override {
    this->Run(kFunction<Functor>, {input, tensor1, tensor2}, out, value);
  }
};

// `a > b` is `b < a`.
enum class Sides { kAsGiven, kSwapped };

template <class Engines, class Key, class Functor, Sides kSides = Sides::kAsGiven>
class Compare final : public Key {
 public:
  using Key::Key;

  void operator()(const Tensor& input, const Scalar& other, const Tensor& out) const override {
    Run(input, other, out);
  }

  void operator()(const Tensor& input, const Tensor& other, const Tensor& out) const override {
    Run(input, other, out);
  }

 private:
  static constexpr bool kIsSwapped = kSides == Sides::kSwapped;

  core::Layout MakeLayout() const {
    const Tensor* const input = &this->input_;
    const Tensor* const other = this->other_ ? &*this->other_ : nullptr;
    return core::Layout::Elementwise(this->out_,
                                     {kIsSwapped ? other : input, kIsSwapped ? input : other});
  }

  void Run(const Term& input, const Term& other, const Tensor& out) const {
    map_.Apply({Key::kName, out.device(), Key::handle()},
               base::FormulateComparison(base::kFunction<Functor>, kIsSwapped ? other : input,
                                         kIsSwapped ? input : other, out));
  }

  typename Engines::Map map_{MakeLayout()};
};

template <class Engines>
class Cross final : public ops::Cross {
 public:
  using ops::Cross::Cross;

  void operator()(const Tensor& input, const Tensor& other, std::optional<std::int64_t> /*dim*/,
                  const Tensor& out) const override {
    const core::Context context(kName, out.device(), handle());
    const core::Operands operands{core::Operand(out), core::Operand(input), core::Operand(other)};
    cross_.Run(context, operands);
  }

 private:
  core::Layout MakeLayout() const {
    const Tensor input = input_.Slice(dim_, 0, 1);
    const Tensor other = other_.Slice(dim_, 0, 1);
    return core::Layout::Elementwise(out_.Slice(dim_, 0, 1), {&input, &other});
  }

  typename Engines::CrossProduct cross_{
      MakeLayout(), {out_.stride(dim_), input_.stride(dim_), other_.stride(dim_)}};
};

template <class Engines>
void AddElementwise(Registry& registry, Device::Type type) {
  registry.Add<Lt, Compare<Engines, Lt, fn::Less>>(type);
  registry.Add<Gt, Compare<Engines, Gt, fn::Less, Sides::kSwapped>>(type);
  registry.Add<Le, Compare<Engines, Le, fn::LessEqual>>(type);
  registry.Add<Ge, Compare<Engines, Ge, fn::LessEqual, Sides::kSwapped>>(type);
  registry.Add<Eq, Compare<Engines, Eq, fn::Equal>>(type);
  registry.Add<Ne, Compare<Engines, Ne, fn::NotEqual>>(type);

#define TRIOPS_ADD_UNARY(Key, ...) registry.Add<Key, Unary<Engines, Key, fn::Key>>(type);
#define TRIOPS_ADD_BINARY(Key, ...) registry.Add<Key, Binary<Engines, Key, fn::Key>>(type);
  TRIOPS_UNARY_OPERATORS(TRIOPS_ADD_UNARY)
  TRIOPS_BINARY_OPERATORS(TRIOPS_ADD_BINARY)
#undef TRIOPS_ADD_UNARY
#undef TRIOPS_ADD_BINARY

  registry.Add<Add, Binary<Engines, Add, fn::Add, const Scalar&>>(type);
  registry.Add<Sub, Binary<Engines, Sub, fn::Sub, const Scalar&>>(type);
  registry.Add<ops::Div, Div<Engines>>(type);
  registry.Add<ops::Round, Round<Engines>>(type);
  registry.Add<ops::Polygamma, Polygamma<Engines>>(type);
  registry.Add<ops::Gelu, Gelu<Engines>>(type);
  registry.Add<ops::SiluAndMul, SiluAndMul<Engines>>(type);
  registry.Add<ops::Clamp, Clamp<Engines>>(type);
  registry.Add<ops::Lerp, Lerp<Engines>>(type);
  registry.Add<Addcmul, ScaledTernary<Engines, Addcmul, fn::Addcmul>>(type);
  registry.Add<Addcdiv, ScaledTernary<Engines, Addcdiv, fn::Addcdiv>>(type);
  registry.Add<ops::Cross, Cross<Engines>>(type);
}

}  // namespace infini::ops::inline triops_abi::lowering
