#pragma once

#include <optional>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

namespace detail {

struct CompareSchema {
  using Forms =
      FormList<Form<Elementwise<arg::kInput>, Number<arg::kOther>, OutLikeInputs<arg::kOut>>,
               Form<Elementwise<arg::kInput>, Elementwise<arg::kOther>, OutLikeInputs<arg::kOut>>>;
};

TensorSpec InferComparison(const char* op, const Tensor& input, const Tensor& other);
void CheckComparison(const char* op, const Tensor& input, const Tensor& other, const Tensor& out);

}  // namespace detail

// Compares `input` with `other`; the two broadcast, and a 0-dim one may be on the host. Integers
// are compared exactly, and all else in the promoted dtype. `out` is bool, uint8 or of the dtype of
// `input`.
template <class Key>
class Compare : public Operator<Key> {
 public:
  Compare(const Tensor& input, const Scalar& other, const Tensor& out)
      : Compare(input, other.AsTensor(), out) {
    other_.reset();
  }

  Compare(const Tensor& input, const Tensor& other, const Tensor& out)
      : input_(input.WithData(nullptr)),
        other_(other.WithData(nullptr)),
        out_(out.WithData(nullptr)) {
    detail::CheckComparison(Key::kName, input, other, out);
  }

  static TensorSpec InferOutput(const Tensor& input, const Scalar& other) {
    return InferOutput(input, other.AsTensor());
  }

  static TensorSpec InferOutput(const Tensor& input, const Tensor& other) {
    return detail::InferComparison(Key::kName, input, other);
  }

  virtual void operator()(const Tensor& input, const Scalar& other, const Tensor& out) const = 0;
  virtual void operator()(const Tensor& input, const Tensor& other, const Tensor& out) const = 0;

 protected:
  Tensor input_;
  std::optional<Tensor> other_;  // Empty for a number.
  Tensor out_;
};

#define TRIOPS_DECLARE_COMPARISON(Key, name, sign)                                           \
  class Key;                                                                                 \
  template <>                                                                                \
  struct Schema<Key> : detail::CompareSchema {                                               \
    static constexpr const char* kName = name;                                               \
    static constexpr const char* kDoc = "Whether `input " sign " other`, for each element."; \
  };                                                                                         \
  class Key : public Compare<Key> {                                                          \
   public:                                                                                   \
    using Compare::Compare;                                                                  \
  }

TRIOPS_DECLARE_COMPARISON(Lt, "lt", "<");
TRIOPS_DECLARE_COMPARISON(Gt, "gt", ">");
TRIOPS_DECLARE_COMPARISON(Le, "le", "<=");
TRIOPS_DECLARE_COMPARISON(Ge, "ge", ">=");
TRIOPS_DECLARE_COMPARISON(Eq, "eq", "==");
TRIOPS_DECLARE_COMPARISON(Ne, "ne", "!=");

#undef TRIOPS_DECLARE_COMPARISON

}  // namespace infini::ops::inline triops_abi
