// Sorting, selection and scans.

#include <cstdint>
#include <optional>
#include <string>

#include "base/argsort.h"
#include "base/cumulative.h"
#include "base/kthvalue.h"
#include "base/median.h"
#include "base/mode.h"
#include "base/sort.h"
#include "base/sort_key_value.h"
#include "base/topk.h"
#include "binding.h"

namespace infini::ops::inline triops_abi::python {
namespace {

template <class Key>
void PickFromRows(Call& call, const Tensor& input, std::int64_t dim, bool keepdim) {
  const auto [values, indices] = call.Out(Key::InferOutput(input, dim, keepdim));
  call.Run<Key>(input, dim, keepdim, values, indices);
}

template <class Key>
void Scan(Call& call, const Tensor& input, std::int64_t dim, std::optional<DataType> dtype) {
  call.Run<Key>(input, dim, dtype, call.Out(Key::InferOutput(input, dim, dtype)));
}

}  // namespace

void BindSorting(Module& module) {
  module.Def("sort(input, dim=-1, descending=False, *, stable=None) -> (values, indices)",
             "Sorts along `dim`, always stably. NaN ranks above everything.",
             [](Call& call, const Tensor& input, std::int64_t dim, bool descending,
                std::optional<bool> /*stable*/) {
               const auto [values, indices] = call.Out(Sort::InferOutput(input, dim), {&input});
               call.Run<Sort>(input, dim, descending, values, indices);
             });
  module.Def(
      "argsort(input, dim=-1, descending=False, *, stable=False)", "The indices of `sort`.",
      [](Call& call, const Tensor& input, std::int64_t dim, bool descending, bool /*stable*/) {
        const Tensor out = call.Out(Argsort::InferOutput(input, dim), {&input});
        call.Run<Argsort>(input, dim, descending, out);
      });
  module.Def(
      "sort_key_value(keys, values, dim=-1, descending=False) -> (keys, values)",
      "Sorts `keys` as `sort` does, and moves `values`, of any dtype, with them.",
      [](Call& call, const Tensor& keys, const Tensor& values, std::int64_t dim, bool descending) {
        const auto [out_keys, out_values] =
            call.Out(SortKeyValue::InferOutput(keys, values, dim), {&keys});
        call.Run<SortKeyValue>(keys, values, dim, descending, out_keys, out_values);
      });
  module.Def("topk(input, k, dim=-1, largest=True, sorted=True) -> (values, indices)",
             "The `k` largest or smallest along `dim`, always sorted. Of equal values, the lowest\n"
             "index wins.",
             [](Call& call, const Tensor& input, std::int64_t k, std::int64_t dim, bool largest,
                bool /*sorted*/) {
               const auto [values, indices] = call.Out(Topk::InferOutput(input, k, dim));
               call.Run<Topk>(input, k, dim, largest, values, indices);
             });
  module.Def("kthvalue(input, k, dim=-1, keepdim=False) -> (values, indices)",
             "The `k`-th smallest along `dim`, counted from 1, and the first index that holds it.",
             [](Call& call, const Tensor& input, std::int64_t k, std::int64_t dim, bool keepdim) {
               const auto [values, indices] =
                   call.Out(Kthvalue::InferOutput(input, k, dim, keepdim));
               call.Run<Kthvalue>(input, k, dim, keepdim, values, indices);
             });
  module.Def("median(input)", "The middle element, the lower of the middle two, or the first NaN.",
             [](Call& call, const Tensor& input) {
               call.Run<Median>(input, call.Out(Median::InferOutput(input)));
             });
  module.Def("median(input, dim, keepdim=False) -> (values, indices)",
             "With `dim`, that of each row and the first index that holds it.",
             PickFromRows<Median>);
  module.Def("mode(input, dim=-1, keepdim=False) -> (values, indices)",
             "The smallest of the most frequent values along `dim`, and its first index.",
             PickFromRows<Mode>);
  module.Def("cumsum(input, dim, *, dtype=None)",
             "The running sum along `dim`. Without `dtype`, bool and integers give int64.",
             Scan<Cumsum>);
  module.Def("cumprod(input, dim, *, dtype=None)",
             "The running product along `dim`. Without `dtype`, bool and integers give int64.",
             Scan<Cumprod>);
}

}  // namespace infini::ops::inline triops_abi::python
