#pragma once

// What the reductions share.

#include <optional>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

namespace detail {

// Checks `out` against `expected`. Returns the reduced dimensions.
Dims CheckReduction(const char* op, const Tensor& input, const Dims& dim, const Tensor& out,
                    const TensorSpec& expected);
// Over all dimensions by default, and with `More` before `out`.
template <class Dim = DimList<arg::kDim>, class... More>
using ReductionForm = Form<In<arg::kInput>, Default<Dim>, Default<Flag<arg::kKeepdim>, false>,
                           More..., Out<arg::kOut>>;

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
