#pragma once

// `Scatter`, `ScatterAdd` and `ScatterReduce`. `out` is `input`, but for the elements that `index`
// names: for `dim` 1, `src[i][j]` goes to `out[i][index[i][j]]`. `index` is no larger than `src`,
// nor than `input` in the other dimensions. Sums and products have a fixed order, and the half
// types take them in float32.

#include <cstdint>
#include <optional>
#include <string_view>

#include "infini/ops/merge.h"
#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

namespace detail {

template <template <class...> class Kind, class Source, class... Attributes>
using ScatterForm = Kind<Elementwise<arg::kInput>, In<arg::kIndex>, Source, IndexDim, Attributes...,
                         Out<arg::kOut>>;

// What all operators that write by index keep of their arguments.
struct WriteByIndex {
  Tensor input, index, source, out;
  std::int64_t dim = 0;  // Counted from the front.
  Merge merge = Merge::kReplace;
  bool include_self = true;  // Whether the element of `input` takes part where others arrive.
};

}  // namespace detail

class Scatter;
class ScatterAdd;
class ScatterReduce;

template <>
struct Schema<Scatter> {
  static constexpr const char* kName = "scatter";
  static constexpr const char* kDoc =
      "`input`, with each element of `src` where its index says along `dim`. The last write wins, "
      "unless `reduce` is \"add\" or \"multiply\". A `value` stands for a `src` that is full of "
      "it.";
  using Reduce = Keyword<Default<AttributeOrNone<arg::kReduce, std::string_view>>>;
  using Forms = FormList<detail::ScatterForm<Shorthand, In<arg::kSrc>, Reduce>,
                         detail::ScatterForm<Shorthand, Number<arg::kValue>, Reduce>>;

  static void Forward(const auto& next, const Tensor& input, const Tensor& index,
                      const auto& source, std::int64_t dim, std::optional<std::string_view> reduce,
                      const Tensor& out) {
    if (reduce) return next(input, index, source, dim, *reduce, out);
    next(input, index, source, dim, out);
  }
};

template <>
struct Schema<ScatterAdd> {
  static constexpr const char* kName = "scatter_add";
  static constexpr const char* kDoc =
      "`input`, with each element of `src` added where its index says along `dim`.";
  using Forms = FormList<detail::ScatterForm<Form, In<arg::kSrc>>>;
};

template <>
struct Schema<ScatterReduce> {
  static constexpr const char* kName = "scatter_reduce";
  static constexpr const char* kDoc =
      "As `scatter_add`, for a `reduce` of \"sum\", \"prod\", \"mean\", \"amin\" or \"amax\". "
      "Without `include_self`, an element of `input` counts only where nothing arrives.";
  using Forms =
      FormList<detail::ScatterForm<Form, In<arg::kSrc>, Attribute<arg::kReduce, std::string_view>,
                                   Keyword<Default<Flag<arg::kIncludeSelf>, true>>>>;
};

// Without `reduce` the last write wins; with it, "add" or "multiply" merges them all. `value`
// stands for a `src` that is full of it.
class Scatter : public Operator<Scatter> {
 public:
  Scatter(const Tensor& input, const Tensor& index, const Tensor& src, std::int64_t dim,
          const Tensor& out);
  Scatter(const Tensor& input, const Tensor& index, const Scalar& value, std::int64_t dim,
          const Tensor& out);
  Scatter(const Tensor& input, const Tensor& index, const Tensor& src, std::int64_t dim,
          std::string_view reduce, const Tensor& out);
  Scatter(const Tensor& input, const Tensor& index, const Scalar& value, std::int64_t dim,
          std::string_view reduce, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, const Tensor& index, std::int64_t dim);
  static TensorSpec InferOutput(const Tensor& input, const Tensor& index, Unread /*src*/,
                                std::int64_t dim, Unread /*reduce*/ = {}) {
    return InferOutput(input, index, dim);
  }

  virtual void operator()(const Tensor& input, const Tensor& index, const Tensor& src,
                          std::int64_t dim, const Tensor& out) const = 0;
  virtual void operator()(const Tensor& input, const Tensor& index, const Scalar& value,
                          std::int64_t dim, const Tensor& out) const = 0;
  virtual void operator()(const Tensor& input, const Tensor& index, const Tensor& src,
                          std::int64_t dim, std::string_view reduce, const Tensor& out) const = 0;
  virtual void operator()(const Tensor& input, const Tensor& index, const Scalar& value,
                          std::int64_t dim, std::string_view reduce, const Tensor& out) const = 0;

 protected:
  detail::WriteByIndex write_;  // With `value`, the source is one element, expanded.
  bool has_value_ = false;
};

// As `Scatter` with "add".
class ScatterAdd : public Operator<ScatterAdd> {
 public:
  ScatterAdd(const Tensor& input, const Tensor& index, const Tensor& src, std::int64_t dim,
             const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, const Tensor& index, std::int64_t dim);
  static TensorSpec InferOutput(const Tensor& input, const Tensor& index, Unread /*src*/,
                                std::int64_t dim) {
    return InferOutput(input, index, dim);
  }

  virtual void operator()(const Tensor& input, const Tensor& index, const Tensor& src,
                          std::int64_t dim, const Tensor& out) const = 0;

 protected:
  detail::WriteByIndex write_;
};

// `reduce` is "sum", "prod", "mean", "amin" or "amax". The mean of integers is rounded down.
// Without `include_self`, an element of `input` counts only where nothing arrives.
class ScatterReduce : public Operator<ScatterReduce> {
 public:
  ScatterReduce(const Tensor& input, const Tensor& index, const Tensor& src, std::int64_t dim,
                std::string_view reduce, bool include_self, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, const Tensor& index, std::int64_t dim);
  static TensorSpec InferOutput(const Tensor& input, const Tensor& index, Unread /*src*/,
                                std::int64_t dim, Unread /*reduce*/, Unread /*include_self*/ = {}) {
    return InferOutput(input, index, dim);
  }

  virtual void operator()(const Tensor& input, const Tensor& index, const Tensor& src,
                          std::int64_t dim, std::string_view reduce, bool include_self,
                          const Tensor& out) const = 0;

 protected:
  detail::WriteByIndex write_;
};

}  // namespace infini::ops::inline triops_abi
