#pragma once

#include <cstdint>
#include <type_traits>

#include "base/comparands.h"
#include "base/compare.h"
#include "core/context.h"
#include "core/layout.h"
#include "core/operand.h"
#include "math/functors.h"
#include "math/types.h"

namespace infini::ops::lowering {

// `a > b` is `b < a`, so four functors serve the six comparisons.
enum class Sides { kAsGiven, kSwapped };

template <class Engines, class Key, class Functor, Sides kSides = Sides::kAsGiven>
class Compare final : public Key {
 public:
  using Key::Key;

  void operator()(const Tensor& input, const Scalar& other, const Tensor& out) const override {
    Run(base::Comparands::Of(input, other), out);
  }

  void operator()(const Tensor& input, const Tensor& other, const Tensor& out) const override {
    Run(base::Comparands::Of(input, other), out);
  }

 private:
  core::Layout MakeLayout() const {
    const Tensor* const input = &this->input_;
    const Tensor* const other = this->other_ ? &*this->other_ : nullptr;
    if (kSides == Sides::kSwapped) return core::Layout::Elementwise(this->out_, {other, input});
    return core::Layout::Elementwise(this->out_, {input, other});
  }

  void Run(base::Comparands sides, const Tensor& out) const {
    using math::Bool;
    if (kSides == Sides::kSwapped) sides = sides.Swapped();
    const core::Context context(Key::kName, out.device(), Key::handle());
    // 0 and 1 are the same byte in all three one-byte dtypes.
    const core::Operand result{out.data(), out.element_size() == 1 ? DataType::kBool : out.dtype()};
    core::Operands operands{result, sides.left, sides.right};
    if (sides.left_type == sides.right_type) {
      math::VisitType(sides.left_type, [&]<class T>(T) {
        using In = std::conditional_t<math::IgnoresSign<Functor> && std::is_integral_v<T>,
                                      math::WordOf<T>, T>;
        for (core::Operand* operand : {&operands[1], &operands[2]}) {
          if (operand->dtype == sides.left_type) operand->dtype = math::kDataTypeOf<In>;
        }
        map_.template Run<Bool, In, In>(context, Functor{}, operands);
      });
    } else if (sides.left_type == DataType::kUInt64) {
      map_.template RunMixed<Bool, std::uint64_t, std::int64_t>(context, Functor{}, operands);
    } else {
      map_.template RunMixed<Bool, std::int64_t, std::uint64_t>(context, Functor{}, operands);
    }
  }

  typename Engines::Map map_{MakeLayout()};
};

}  // namespace infini::ops::lowering
