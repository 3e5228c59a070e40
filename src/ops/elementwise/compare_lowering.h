#pragma once

#include "base/compare.h"
#include "core/dispatch/context.h"
#include "core/tensor/layout.h"
#include "ops/elementwise/formulate.h"
#include "ops/elementwise/functions.h"

namespace infini::ops::inline triops_abi::lowering {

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

}  // namespace infini::ops::inline triops_abi::lowering
