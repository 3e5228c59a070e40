#pragma once

#include <concepts>
#include <cstdint>
#include <optional>

#include "infini/ops/dims.h"
#include "infini/ops/scalar.h"
#include "infini/ops/tensor.h"

namespace infini::ops {

// An operator's name and parameter lists. Each operator specialises it ahead of its class:
//
//   template <>
//   struct Schema<Take> {
//     static constexpr const char* kName = "take";
//     using Forms = FormList<Form<In<arg::kInput>, In<arg::kIndex>, Out<arg::kOut>>>;
//   };
//
// `Make`, `Call`, the cache key and the checks of a call all come from this one declaration. They
// are plain overloads, not variadic templates, so that `{0, 1}` is an argument.
template <class Key>
struct Schema;

namespace schema {

// Holds a `bool` or an integer, and takes no other kind of number for it.
template <class T>
class Exactly {
 public:
  template <std::integral U>
    requires(std::same_as<U, bool> == std::same_as<T, bool>)
  constexpr Exactly(U value) : value_(static_cast<T>(value)) {}
  constexpr operator T() const { return value_; }

 private:
  T value_;
};

// What the framework does with an argument.
enum class Role { kInput, kElementwise, kOutput, kInteger, kFlag, kDims, kReadAtCall };

struct Parameter {
  const char* name;
  Role role;
};

template <const char* kName, Role kRole, class T>
struct Declare {
  using Type = T;
  static constexpr Parameter kParameter{kName, kRole};
};

}  // namespace schema

// The names of parameters, for messages. nvcc cannot take string literals as template arguments.
namespace arg {

inline constexpr char kCondition[] = "condition";
inline constexpr char kCount[] = "count";
inline constexpr char kDescending[] = "descending";
inline constexpr char kDim[] = "dim";
inline constexpr char kDtype[] = "dtype";
inline constexpr char kIndex[] = "index";
inline constexpr char kIndices[] = "indices";
inline constexpr char kInput[] = "input";
inline constexpr char kK[] = "k";
inline constexpr char kKeepdim[] = "keepdim";
inline constexpr char kKeys[] = "keys";
inline constexpr char kLargest[] = "largest";
inline constexpr char kMask[] = "mask";
inline constexpr char kNonBlocking[] = "non_blocking";
inline constexpr char kOther[] = "other";
inline constexpr char kOut[] = "out";
inline constexpr char kOutKeys[] = "out_keys";
inline constexpr char kOutValues[] = "out_values";
inline constexpr char kSorted[] = "sorted";
inline constexpr char kSource[] = "source";
inline constexpr char kSparseGrad[] = "sparse_grad";
inline constexpr char kSrc[] = "src";
inline constexpr char kStable[] = "stable";
inline constexpr char kValue[] = "value";
inline constexpr char kValues[] = "values";

}  // namespace arg

// A tensor that no output may overlap.
template <const char* kName>
using In = schema::Declare<kName, schema::Role::kInput, Tensor>;

// A tensor of which an output may be the very same view.
template <const char* kName>
using Elementwise = schema::Declare<kName, schema::Role::kElementwise, Tensor>;

template <const char* kName>
using Out = schema::Declare<kName, schema::Role::kOutput, Tensor>;

// Attributes that a plan is made for.
template <const char* kName>
using Integer = schema::Declare<kName, schema::Role::kInteger, schema::Exactly<std::int64_t>>;
template <const char* kName>
using Flag = schema::Declare<kName, schema::Role::kFlag, schema::Exactly<bool>>;
template <const char* kName>
using DimList = schema::Declare<kName, schema::Role::kDims, Dims>;

// Arguments that are read at the call and are no part of the plan.
template <const char* kName>
using Number = schema::Declare<kName, schema::Role::kReadAtCall, Scalar>;
template <const char* kName>
using Switch = schema::Declare<kName, schema::Role::kReadAtCall, schema::Exactly<bool>>;
template <const char* kName, class T>
using Optional = schema::Declare<kName, schema::Role::kReadAtCall, std::optional<T>>;

// A parameter list that the operator's constructor and virtual `operator()` take as it is.
template <class... Parameters>
struct Form {};

// A parameter list that `Schema::Forward(next, arguments...)` rewrites by calling `next` with those
// of a canonical form. Backends never see it, so adding one breaks none of them.
template <class... Parameters>
struct Shorthand {};

template <class... Forms>
struct FormList {};

}  // namespace infini::ops
