// Reading and filling by index.

#include <cstdint>

#include "base/copy.h"
#include "base/fill.h"
#include "base/fill_slice_with_index.h"
#include "base/gather.h"
#include "base/index_fill.h"
#include "base/index_select.h"
#include "base/take.h"
#include "base/zero.h"
#include "binding.h"

namespace infini::ops::inline triops_abi::python {

void BindIndexing(Module& module) {
  module.Def("index_fill(input, dim, index, value)",
             "`value` in the slices that `index` names along `dim`, and `input` elsewhere.",
             [](Call& call, const Tensor& input, std::int64_t dim, const Tensor& index,
                const Operand& value) {
               const Tensor out = call.Out(IndexFill::InferOutput(input, index, dim), {&input});
               call.Run<IndexFill>(input, index, AsTensor(value), dim, out);
             });
  module.Def("index_select(input, dim, index)", "The slices that `index` names along `dim`.",
             [](Call& call, const Tensor& input, std::int64_t dim, const Tensor& index) {
               const Tensor out = call.Out(IndexSelect::InferOutput(input, index, dim));
               call.Run<IndexSelect>(input, index, dim, out);
             });
  module.Def("gather(input, dim, index, *, sparse_grad=False)",
             "One element along `dim` for each index. `sparse_grad` has no effect.",
             [](Call& call, const Tensor& input, std::int64_t dim, const Tensor& index, bool) {
               call.Run<Gather>(input, index, dim,
                                call.Out(Gather::InferOutput(input, index, dim)));
             });
  module.Def("take(input, index)", "The elements at the row-major positions `index`.",
             [](Call& call, const Tensor& input, const Tensor& index) {
               call.Run<Take>(input, index, call.Out(Take::InferOutput(input, index)));
             });
  module.Def("fill_slice_with_index(input, dim)",
             "An array like `input`, an integer one, with 0, 1, 2, ... along `dim`.",
             [](Call& call, const Tensor& input, std::int64_t dim) {
               call.Run<FillSliceWithIndex>(dim, call.OutLike(input));
             });
  module.Def("fill(input, value)", "An array like `input`, with `value` everywhere.",
             [](Call& call, const Tensor& input, const Operand& value) {
               call.Run<Fill>(input, AsTensor(value), call.OutLike(input));
             });
  module.Def("zero(input)", "An array like `input`, of zeros.",
             [](Call& call, const Tensor& input) { call.Run<Zero>(call.OutLike(input)); });
  module.Def("copy(input, src, non_blocking=False)",
             "An array like `input`, with `src` broadcast and converted. One of the two may be on\n"
             "the host; with `non_blocking`, leave that one alone until the stream is done.",
             [](Call& call, const Tensor& input, const Tensor& src, bool non_blocking) {
               if (non_blocking) call.HoldHostArrays();
               call.Run<Copy>(src, non_blocking, call.OutLike(input));
             });
}

}  // namespace infini::ops::inline triops_abi::python
