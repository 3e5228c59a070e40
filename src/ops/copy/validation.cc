// Validation and output inference of the operators that overwrite a whole tensor.

#include "base/copy.h"
#include "base/fill.h"
#include "base/fill_slice_with_index.h"
#include "base/zero.h"
#include "core/tensor/shape.h"
#include "math/scalars.h"
#include "ops/check.h"

namespace infini::ops::inline triops_abi {

using base::Check;

TensorSpec Fill::InferOutput(const Tensor& input) { return {input.shape(), input.dtype()}; }

Fill::Fill(const Tensor& input, const Tensor& value, const Tensor& out)
    : value_(value.WithData(nullptr)), out_(out.WithData(nullptr)) {
  const Check check(kName);
  check.Out(out, InferOutput(input));
  check.Value(value, out);
  check.SameDevice("input", input, out);
}

Zero::Zero(const Tensor& out) : out_(out.WithData(nullptr)) {}

FillSliceWithIndex::FillSliceWithIndex(std::int64_t dim, const Tensor& out)
    : out_(out.WithData(nullptr)), dim_(Check(kName).Dim(dim, out)) {
  const Check check(kName);
  if (!IsInteger(out.dtype()))
    check.Fail("out has dtype {}; expected an integer", ToString(out.dtype()));
  const std::size_t size = core::AtLeastVector(out).size(dim_);
  if (size > 0 && math::Overflows(size - 1, out.dtype())) {
    check.Fail("out has dtype {}; expected one that holds {}, the last index",
               ToString(out.dtype()), size - 1);
  }
}

TensorSpec Copy::InferOutput(const Tensor& src) { return {src.shape(), src.dtype()}; }

Copy::Copy(const Tensor& src, bool /*non_blocking*/, const Tensor& out)
    : src_(src.WithData(nullptr)), out_(out.WithData(nullptr)) {
  const Check check(kName);
  if (core::BroadcastShapes(src.shape(), out.shape()) != out.shape()) {
    check.Fail("src has shape {}; expected one that broadcasts to {}, the shape of out",
               core::Bracketed(src.shape()), core::Bracketed(out.shape()));
  }
  if (src.device() != Device{} && out.device() != Device{}) check.SameDevice("src", src, out);
}

}  // namespace infini::ops::inline triops_abi
