#pragma once

// `Amin`, `Amax`, `Argmin` and `Argmax`. NaN wins, and of equal values the first. There must be
// something to choose from: a reduced dimension of size 0 is an error.

#include <cstdint>
#include <optional>

#include "base/reduction.h"

namespace infini::ops::inline triops_abi {

namespace detail {

TensorSpec InferExtreme(const char* op, const Tensor& input, const Dims& dim, bool keepdim);
// The indices are int32 if that is `preferred` and holds them, and otherwise int64.
TensorSpec InferIndices(const char* op, const Tensor& input, const Dims& dim, bool keepdim,
                        DataType preferred);

struct ExtremeSchema {
  using Forms = FormList<ReductionForm<>>;
};

struct PlaceSchema {
  using Forms = FormList<ReductionForm<AttributeOrNone<arg::kDim, std::int64_t>>>;
};

}  // namespace detail

// One of the elements over `dim`, with its bits. NaN wins.
template <class Key>
class ExtremeValue : public Reduction<Key> {
 public:
  ExtremeValue(const Tensor& input, const Dims& dim, bool keepdim, const Tensor& out)
      : Reduction<Key>(input, dim, out, InferOutput(input, dim, keepdim)) {}

  static TensorSpec InferOutput(const Tensor& input, const Dims& dim = {}, bool keepdim = false) {
    return detail::InferExtreme(Key::kName, input, dim, keepdim);
  }

  virtual void operator()(const Tensor& input, const Dims& dim, bool keepdim,
                          const Tensor& out) const = 0;
};

// The index along `dim`, or without it the row-major position. `out` may be int32 if that holds it.
template <class Key>
class ExtremePlace : public Reduction<Key> {
 public:
  ExtremePlace(const Tensor& input, std::optional<std::int64_t> dim, bool keepdim,
               const Tensor& out)
      : Reduction<Key>(input, DimsOf(dim), out,
                       detail::InferIndices(Key::kName, input, DimsOf(dim), keepdim, out.dtype())) {
  }

  static TensorSpec InferOutput(const Tensor& input, std::optional<std::int64_t> dim = std::nullopt,
                                bool keepdim = false) {
    return detail::InferIndices(Key::kName, input, DimsOf(dim), keepdim, DataType::kInt64);
  }

  virtual void operator()(const Tensor& input, std::optional<std::int64_t> dim, bool keepdim,
                          const Tensor& out) const = 0;

 private:
  static Dims DimsOf(std::optional<std::int64_t> dim) { return dim ? Dims{*dim} : Dims{}; }
};

class Amin;
class Amax;
class Argmin;
class Argmax;

template <>
struct Schema<Amin> : detail::ExtremeSchema {
  static constexpr const char* kName = "amin";
  static constexpr const char* kDoc = "The smallest element along `dim`, or NaN.";
};

template <>
struct Schema<Amax> : detail::ExtremeSchema {
  static constexpr const char* kName = "amax";
  static constexpr const char* kDoc = "The largest element along `dim`, or NaN.";
};

template <>
struct Schema<Argmin> : detail::PlaceSchema {
  static constexpr const char* kName = "argmin";
  static constexpr const char* kDoc =
      "The first index of `amin`. Without `dim`, its row-major position.";
};

template <>
struct Schema<Argmax> : detail::PlaceSchema {
  static constexpr const char* kName = "argmax";
  static constexpr const char* kDoc =
      "The first index of `amax`. Without `dim`, its row-major position.";
};

// The smallest element.
class Amin : public ExtremeValue<Amin> {
 public:
  using ExtremeValue::ExtremeValue;
};

// The largest element.
class Amax : public ExtremeValue<Amax> {
 public:
  using ExtremeValue::ExtremeValue;
};

// Where the first NaN is, or else the first of the smallest elements.
class Argmin : public ExtremePlace<Argmin> {
 public:
  using ExtremePlace::ExtremePlace;
};

// Where the first NaN is, or else the first of the largest elements.
class Argmax : public ExtremePlace<Argmax> {
 public:
  using ExtremePlace::ExtremePlace;
};

}  // namespace infini::ops::inline triops_abi
