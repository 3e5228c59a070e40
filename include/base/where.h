#pragma once

#include <concepts>
#include <cstdint>

#include "base/pointwise.h"
#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Where;

template <>
struct Schema<Where> {
  static constexpr const char* kName = "where";
  static constexpr const char* kDoc = "`input` where `condition` is true, and `other` elsewhere.";
  template <template <class...> class Kind, template <const char*> class Input,
            template <const char*> class Other>
  using With = Kind<Elementwise<arg::kCondition>, Input<arg::kInput>, Other<arg::kOther>,
                    OutLikeInputs<arg::kOut>>;
  using Forms = FormList<With<Form, Elementwise, Elementwise>, With<Shorthand, Elementwise, Number>,
                         With<Shorthand, Number, Elementwise>, With<Shorthand, Number, Number>>;

  static void Forward(const auto& next, const Tensor& condition, const Term& input,
                      const Term& other, const Tensor& out) {
    std::uint64_t bits[2];
    next(condition, AsTensor(input, other, bits[0], &out), AsTensor(other, input, bits[1], &out),
         out);
  }

  // Turns a number into a 0-dim host tensor of the result's dtype, which is stored in `bits`. The
  // kind of a number counts in the promotion and is no part of a plan, so this checks `out` too.
  static Tensor AsTensor(const Term& term, const Term& peer, std::uint64_t& bits,
                         const Tensor* out);
};

// `out` is `input` where `condition` is true, and `other` elsewhere. All three broadcast, and `out`
// has the promoted dtype of the last two. Either of those may be a number, and a 0-dim operand may
// be on the host.
class Where : public Operator<Where> {
 public:
  Where(const Tensor& condition, const Tensor& input, const Tensor& other, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& condition, const Tensor& input, const Tensor& other);
  template <class Input, class Other>
    requires std::convertible_to<Input, Scalar> || std::convertible_to<Other, Scalar>
  static TensorSpec InferOutput(const Tensor& condition, const Input& input, const Other& other) {
    std::uint64_t bits[2];
    return InferOutput(condition, Schema<Where>::AsTensor(input, other, bits[0], nullptr),
                       Schema<Where>::AsTensor(other, input, bits[1], nullptr));
  }

  virtual void operator()(const Tensor& condition, const Tensor& input, const Tensor& other,
                          const Tensor& out) const = 0;

 protected:
  Tensor condition_, input_, other_, out_;
};

}  // namespace infini::ops::inline triops_abi
