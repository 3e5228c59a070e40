// Building an array from parts, or from nothing.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/arange.h"
#include "base/cat.h"
#include "base/diagonal.h"
#include "base/eye.h"
#include "binding.h"
#include "core/runtime/fail.h"
#include "core/tensor/promotion.h"

namespace infini::ops::inline triops_abi::python {
namespace {

using MaybeType = std::optional<DataType>;
using MaybeArray = const std::optional<Tensor>&;

// The one order besides row-major that PyTorch's `cat` keeps.
bool IsChannelsLast(const Tensor& tensor) {
  return (tensor.ndim() == 4 || tensor.ndim() == 5) && tensor.stride(1) == 1;
}

template <class Key>
void RunTriangle(Call& call, const Tensor& input, std::int64_t diagonal) {
  call.Run<Key>(input, diagonal, call.Out(Key::InferOutput(input)));
}

void RunArange(Call& call, const Scalar& start, const Scalar& end, const Scalar& step) {
  const MaybeType dtype = call.Locate();
  call.Run<Arange>(start, end, step, call.Out(Arange::InferOutput(start, end, step, dtype)));
}

std::size_t SizeOf(const char* name, std::int64_t size) {
  if (size < 0) core::Fail(Eye::kName, "{} is {}; expected at least 0", name, size);
  return static_cast<std::size_t>(size);
}

}  // namespace

void BindConstruction(Module& module) {
  module.Def("cat(tensors, dim=0)", "The arrays joined along `dim`, in their promoted dtype.",
             [](Call& call, const std::vector<Tensor>& tensors, std::int64_t dim) {
               const TensorSpec spec = Cat::InferOutput(tensors, dim);
               call.Run<Cat>(tensors, dim,
                             std::ranges::all_of(tensors, IsChannelsLast)
                                 ? call.Out(spec, {&tensors.front(), &tensors.back()})
                                 : call.Out(spec));
             });
  module.Def("diag(input, diagonal=0)",
             "That diagonal of a matrix, or a square matrix with a vector on that diagonal.",
             [](Call& call, const Tensor& input, std::int64_t diagonal) {
               call.Run<Diag>(input, diagonal, call.Out(Diag::InferOutput(input, diagonal)));
             });
  module.Def("tril(input, diagonal=0)", "Each matrix with zeros above that diagonal.",
             RunTriangle<Tril>);
  module.Def("triu(input, diagonal=0)", "Each matrix with zeros below that diagonal.",
             RunTriangle<Triu>);
  module.Def(
      "eye(n, m=None, *, dtype=None, device=None, like=None)",
      "A matrix with ones on its diagonal, of the default float unless `dtype` or `out` is given.\n"
      "It has the library and the device of `out` or `like`, or those that `device` and\n"
      "`dtype` name.",
      [](Call& call, std::int64_t n, std::optional<std::int64_t> m, MaybeType, DeviceName,
         MaybeArray) {
        const Tensor::Shape shape{SizeOf("n", n), SizeOf("m", m.value_or(n))};
        const MaybeType asked = call.Locate();  // This settles the default too.
        const DataType dtype = asked.value_or(core::DefaultFloat());
        call.Run<Eye>(call.Out(TensorSpec{shape, dtype}));
      });
  constexpr const char* kArange =
      "`start`, `start + step`, ... short of `end`. It has the library and the device of `out` or\n"
      "`like`, or those that `device` and `dtype` name.";
  module.Def("arange(start, end, step=1, *, dtype=None, device=None, like=None)", kArange,
             [](Call& call, const Scalar& start, const Scalar& end, const Scalar& step, MaybeType,
                DeviceName, MaybeArray) { RunArange(call, start, end, step); });
  module.Def("arange(end, *, dtype=None, device=None, like=None)", kArange,
             [](Call& call, const Scalar& end, MaybeType, DeviceName, MaybeArray) {
               RunArange(call, 0, end, 1);
             });
}

}  // namespace infini::ops::inline triops_abi::python
