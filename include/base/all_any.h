#pragma once

#include "base/reduction.h"

namespace infini::ops::inline triops_abi {

namespace detail {

TensorSpec InferAllOrAny(const char* op, const Tensor& input, const Dims& dim, bool keepdim,
                         DataType preferred);

// For these two alone, PyTorch reduces nothing if `dim` is an empty list.
struct TruthSchema {
  using Forms =
      FormList<ReductionForm<schema::With<DimList<arg::kDim>, &schema::Traits::empty_means_none>>>;
};

}  // namespace detail

// Whether all elements, or any, are non-zero. `out` is bool or uint8.
template <class Key>
class Truth : public Reduction<Key> {
 public:
  Truth(const Tensor& input, const Dims& dim, bool keepdim, const Tensor& out)
      : Reduction<Key>(input, dim, out,
                       detail::InferAllOrAny(Key::kName, input, dim, keepdim, out.dtype())) {}

  // As in PyTorch, uint8 gives uint8.
  static TensorSpec InferOutput(const Tensor& input, const Dims& dim = {}, bool keepdim = false) {
    return detail::InferAllOrAny(Key::kName, input, dim, keepdim, input.dtype());
  }

  virtual void operator()(const Tensor& input, const Dims& dim, bool keepdim,
                          const Tensor& out) const = 0;
};

class All;
class Any;

template <>
struct Schema<All> : detail::TruthSchema {
  static constexpr const char* kName = "all";
  static constexpr const char* kDoc = "Whether all elements along `dim` are non-zero.";
};

template <>
struct Schema<Any> : detail::TruthSchema {
  static constexpr const char* kName = "any";
  static constexpr const char* kDoc = "Whether any element along `dim` is non-zero.";
};

// True of no elements.
class All : public Truth<All> {
 public:
  using Truth::Truth;
};

// False of no elements.
class Any : public Truth<Any> {
 public:
  using Truth::Truth;
};

}  // namespace infini::ops::inline triops_abi
