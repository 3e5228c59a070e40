#pragma once

// What the operators of unary.h, binary.h and ternary.h share. Their inputs broadcast and are
// promoted as in PyTorch, and a 0-dim one may be on the host. The half types are computed in
// float32 and rounded once, and integers wrap.
//
// `out` has the result's dtype, or any other of no lower kind: bool, then integer, then float. The
// kind of a number counts in the promotion, so each call checks that again.

#include <array>
#include <concepts>
#include <optional>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

// An input that is a tensor, a number or absent. It refers to the tensor, and does not copy it.
class Term {
 public:
  Term() = default;
  Term(std::nullopt_t /*none*/) {}
  // A volatile reference binds to no temporary, which would be gone before the term is read.
  template <class T>
    requires std::convertible_to<const T&, const volatile Tensor&>
  Term(const T& tensor) : tensor_(&static_cast<const Tensor&>(tensor)) {}
  Term(const std::convertible_to<Scalar> auto& number) : number_(number) {}
  template <class T>
  Term(const std::optional<T>& term) {
    if (term) *this = *term;
  }

  // Each is null unless the term is one.
  const Tensor* tensor() const { return tensor_; }
  const Scalar* number() const { return number_ ? &*number_ : nullptr; }

 private:
  const Tensor* tensor_ = nullptr;
  std::optional<Scalar> number_;
};

namespace detail {

using Terms = std::array<Term, 3>;

// The dtypes that an operator accepts as its inputs' promoted dtype.
enum class Dtypes {
  kAll,
  kNumbers,  // All but bool.
  kNoBools,  // And no input is bool either.
  kBits,     // Bool and the integers.
  kIntegers,
  kFloats,
  kToFloat,  // All, but bool and the integers become float32.
  kToBool,   // All, and the result is bool.
};

struct PointwiseRule {
  const char* op;
  Dtypes dtypes;
  std::array<const char*, 3> names;  // Of the inputs.
};

TensorSpec InferPointwise(const PointwiseRule& rule, const Terms& terms);

// Validates, and keeps the layouts.
struct Pointwise {
  Pointwise(const PointwiseRule& rule, const Terms& terms, const Tensor& out);

  PointwiseRule rule;
  std::array<std::optional<Tensor>, 3> inputs;  // Empty for a number.
  Tensor out;
};

}  // namespace detail
}  // namespace infini::ops::inline triops_abi

// Declares `Key`, whose schema has `Parameters` as its base.
#define TRIOPS_DECLARE_POINTWISE(Key, Family, Parameters, name, doc, dtypes, ...) \
  class Key;                                                                      \
  template <>                                                                     \
  struct Schema<Key> : Parameters {                                               \
    static constexpr const char* kName = name;                                    \
    static constexpr const char* kDoc = doc;                                      \
    static constexpr detail::PointwiseRule kRule{                                 \
        name, detail::Dtypes::dtypes, {arg::kInput, __VA_ARGS__}};                \
  };                                                                              \
  class Key : public Family<Key> {                                                \
   public:                                                                        \
    using Family::Family;                                                         \
  };
