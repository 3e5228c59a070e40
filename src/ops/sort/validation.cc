// Validation and output inference of the sorts.

#include "base/argsort.h"
#include "base/sort.h"
#include "base/sort_key_value.h"
#include "ops/check.h"
#include "ops/describe.h"
#include "ops/sort/row_checks.h"

namespace infini::ops::inline triops_abi {

using base::Check;
using base::WithIndices;

TensorSpecPair Sort::InferOutput(const Tensor& input, schema::Exactly<std::int64_t> dim,
                                 Unread /*descending*/, Unread /*stable*/) {
  Check(kName).Dim(dim, input);
  return WithIndices(input.shape(), input.dtype());
}

Sort::Sort(const Tensor& input, std::int64_t dim, bool descending, const Tensor& values,
           const Tensor& indices)
    : input_(input.WithData(nullptr)),
      values_(values.WithData(nullptr)),
      indices_(indices.WithData(nullptr)),
      dim_(CheckOutputs(Check(kName), input, dim, values, indices, InferOutput(input, dim))),
      descending_(descending) {}

TensorSpec Argsort::InferOutput(const Tensor& input, std::int64_t dim, Unread /*descending*/,
                                Unread /*stable*/) {
  Check(kName).Dim(dim, input);
  return {input.shape(), DataType::kInt64};
}

Argsort::Argsort(const Tensor& input, std::int64_t dim, bool descending, const Tensor& out)
    : input_(input.WithData(nullptr)),
      out_(out.WithData(nullptr)),
      dim_(Check(kName).Dim(dim, input)),
      descending_(descending) {
  CheckIndices(Check(kName), input, dim, "out", out, InferOutput(input, dim).shape);
}

TensorSpecPair SortKeyValue::InferOutput(const Tensor& keys, const Tensor& values, std::int64_t dim,
                                         Unread /*descending*/) {
  const Check check(kName);
  check.Dim(dim, keys);
  check.Shape("values", values, keys.shape());
  return {{{keys.shape(), keys.dtype()}, {keys.shape(), values.dtype()}}};
}

SortKeyValue::SortKeyValue(const Tensor& keys, const Tensor& values, std::int64_t dim,
                           bool descending, const Tensor& out_keys, const Tensor& out_values)
    : keys_(keys.WithData(nullptr)),
      values_(values.WithData(nullptr)),
      out_keys_(out_keys.WithData(nullptr)),
      out_values_(out_values.WithData(nullptr)),
      dim_(Check(kName).Dim(dim, keys)),
      descending_(descending) {
  const Check check(kName);
  const TensorSpecPair expected = InferOutput(keys, values, dim);
  check.Out("out_keys", out_keys, expected[0]);
  check.Out("out_values", out_values, expected[1]);
  check.SameDevice("values", values, "keys", keys);
  check.SameDevice("out_keys", out_keys, "keys", keys);
  check.SameDevice("out_values", out_values, "keys", keys);
}

std::vector<catalogue::Entry> catalogue::SortFamily() {
  return Describe<Sort, Argsort, SortKeyValue>("sort");
}

}  // namespace infini::ops::inline triops_abi
