// Writing by index.

#include <cstdint>
#include <optional>
#include <string>

#include "base/index_add.h"
#include "base/index_copy.h"
#include "base/put.h"
#include "base/scatter.h"
#include "binding.h"

namespace infini::ops::inline triops_abi::python {
namespace {

template <class Source>
void RunScatter(Call& call, const Tensor& input, std::int64_t dim, const Tensor& index,
                const Source& source, const std::optional<std::string>& reduce) {
  const Tensor out = call.Out(Scatter::InferOutput(input, index, dim));
  if (reduce) return call.Run<Scatter>(input, index, source, dim, *reduce, out);
  call.Run<Scatter>(input, index, source, dim, out);
}

}  // namespace

void BindScattering(Module& module) {
  module.Def("scatter(input, dim, index, src, *, reduce=None)",
             "`input`, with each element of `src` where its index says along `dim`. The last\n"
             "write wins, unless `reduce` is 'add' or 'multiply'.",
             RunScatter<Tensor>);
  module.Def("scatter(input, dim, index, value, *, reduce=None)",
             "A `value` stands for a `src` that is full of it.", RunScatter<Scalar>);
  module.Def("scatter_add(input, dim, index, src)",
             "`input`, with each element of `src` added where its index says along `dim`.",
             [](Call& call, const Tensor& input, std::int64_t dim, const Tensor& index,
                const Tensor& src) {
               const Tensor out = call.Out(ScatterAdd::InferOutput(input, index, dim));
               call.Run<ScatterAdd>(input, index, src, dim, out);
             });
  module.Def(
      "scatter_reduce(input, dim, index, src, reduce, *, include_self=True)",
      "As `scatter_add`, for a `reduce` of 'sum', 'prod', 'mean', 'amin' or 'amax'. Without\n"
      "`include_self`, an element of `input` counts only where nothing arrives.",
      [](Call& call, const Tensor& input, std::int64_t dim, const Tensor& index, const Tensor& src,
         const std::string& reduce, bool include_self) {
        const Tensor out = call.Out(ScatterReduce::InferOutput(input, index, dim));
        call.Run<ScatterReduce>(input, index, src, dim, reduce, include_self, out);
      });
  module.Def("index_add(input, dim, index, source, *, alpha=1)",
             "`input`, with `alpha` times each slice of `source` added to the one that its index\n"
             "names along `dim`.",
             [](Call& call, const Tensor& input, std::int64_t dim, const Tensor& index,
                const Tensor& source, const Scalar& alpha) {
               const Tensor out = call.Out(IndexAdd::InferOutput(input, index, dim));
               call.Run<IndexAdd>(input, index, source, dim, alpha, out);
             });
  module.Def("index_copy(input, dim, index, source)",
             "`input`, with each slice of `source` in place of the one that its index names along\n"
             "`dim`. The last write wins.",
             [](Call& call, const Tensor& input, std::int64_t dim, const Tensor& index,
                const Tensor& source) {
               const Tensor out = call.Out(IndexCopy::InferOutput(input, index, dim));
               call.Run<IndexCopy>(input, index, source, dim, out);
             });
  module.Def("put(input, index, source, accumulate=False)",
             "`input`, with the elements of `source` at the row-major positions `index`. The last\n"
             "write wins, or with `accumulate` they are added.",
             [](Call& call, const Tensor& input, const Tensor& index, const Tensor& source,
                bool accumulate) {
               const Tensor out = call.Out(Put::InferOutput(input, index), {&input});
               call.Run<Put>(input, index, source, accumulate, out);
             });
}

}  // namespace infini::ops::inline triops_abi::python
