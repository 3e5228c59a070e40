#pragma once

// What the reductions share.

#include <optional>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

namespace detail {

// Checks `out` against `expected`. Returns the reduced dimensions.
Dims CheckReduction(const char* op, const Tensor& input, const Dims& dim, const Tensor& out,
                    const TensorSpec& expected);
void CheckDtypeOfOut(const char* op, const Tensor& out, std::optional<DataType> dtype);

// The canonical form and its defaults, all dimensions and no `keepdim`; and any other `Extra` ones.
template <class... Extra>
struct ReductionSchema {
  using Forms =
      FormList<Form<In<arg::kInput>, DimList<arg::kDim>, Flag<arg::kKeepdim>, Out<arg::kOut>>,
               Shorthand<In<arg::kInput>, Out<arg::kOut>>, Extra...>;

  template <class Next>
  static void Forward(const Next& next, const Tensor& input, const Tensor& out) {
    next(input, Dims{}, false, out);
  }
  template <class Next>
  static void Forward(const Next& next, const Tensor& input, const Dims& dim, const Tensor& out) {
    next(input, dim, false, out);
  }
};

using AlongDims = Shorthand<In<arg::kInput>, DimList<arg::kDim>, Out<arg::kOut>>;

}  // namespace detail

// One output for all elements of `input` that differ only in the dimensions `dim`. `out` lacks
// those, or with `keepdim` has them with size 1.
template <class Key>
class Reduction : public Operator<Key> {
 protected:
  Reduction(const Tensor& input, const Dims& dim, const Tensor& out, const TensorSpec& expected)
      : input_(input.WithData(nullptr)),
        out_(out.WithData(nullptr)),
        dim_(detail::CheckReduction(Key::kName, input, dim, out, expected)) {}

  Tensor input_, out_;
  Dims dim_;  // Every reduced dimension, counted from the front, in rising order.
};

}  // namespace infini::ops::inline triops_abi
