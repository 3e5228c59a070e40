// Converts the arguments of a call, which have been matched by type, and lays out its results.

#include <algorithm>
#include <utility>

#include "binding.h"
#include "core/runtime/fail.h"
#include "core/tensor/numbers.h"
#include "frame.h"

namespace infini::ops::inline triops_abi::python {
namespace {

using Operands = Call::Operands;

// Positive if the operands have dimension `a` further out than `b`, and 0 if none of them tells.
int CompareDims(Operands operands, std::size_t rank, std::size_t a, std::size_t b) {
  for (const Tensor* operand : operands) {
    const auto stride = [&](std::size_t d) -> Tensor::Stride {
      if (d + operand->ndim() < rank) return 0;
      const std::size_t own = d + operand->ndim() - rank;
      return operand->shape()[own] > 1 ? std::abs(operand->strides()[own]) : 0;
    };
    if (stride(a) != 0 && stride(b) != 0 && stride(a) != stride(b))
      return stride(a) > stride(b) ? 1 : -1;
  }
  return 0;
}

// Dense strides in the order of the operands'. That order is partial, so this sorts by insertion.
Tensor::Strides StridesLike(const Tensor::Shape& shape, Operands operands) {
  Tensor::Strides strides(shape.size());
  InlineVector<std::size_t> inner_first(shape.size());
  for (std::size_t i = 0; i < shape.size(); ++i) {
    inner_first[i] = shape.size() - 1 - i;
    for (std::size_t place = i, before = i; before-- > 0;) {
      const int order =
          CompareDims(operands, shape.size(), inner_first[before], inner_first[place]);
      if (order < 0) break;
      if (order > 0) std::swap(inner_first[before], inner_first[std::exchange(place, before)]);
    }
  }
  std::size_t step = 1;
  for (const std::size_t d : inner_first) {
    strides[d] = static_cast<Tensor::Stride>(step);
    step *= std::max<std::size_t>(shape[d], 1);
  }
  return strides;
}

Scalar ScalarOf(const Frame& frame, std::size_t position, nb::handle value) {
  const nb::object number = NumberOf(value);
  if (PyBool_Check(number.ptr())) return number.is(Py_True);
  if (PyFloat_Check(number.ptr())) return PyFloat_AsDouble(number.ptr());
  if (std::int64_t integer = 0; nb::try_cast(number, integer)) return integer;
  if (std::uint64_t large = 0; nb::try_cast(number, large)) return large;
  core::Fail(frame.op(), "{} is {}; expected an integer of 64 bits", frame.name(position),
             nb::repr(number).c_str());
}

std::int64_t IntegerOf(const Frame& frame, std::size_t position, nb::handle value) {
  if (std::int64_t integer = 0; nb::try_cast(NumberOf(value), integer)) return integer;
  core::Fail(frame.op(), "{} is {}; expected one that fits in int64", frame.name(position),
             nb::repr(value).c_str());
}

}  // namespace

Tensor AsTensor(const Operand& operand) {
  const auto* const number = std::get_if<Scalar>(&operand);
  return number != nullptr ? number->AsTensor() : std::get<Tensor>(operand);
}

std::optional<DataType> Call::Locate() { return frame_.Locate(); }

Tensor Call::Out(const TensorSpec& spec, Operands operands) {
  return frame_.NextResult(spec, StridesLike(spec.shape, operands), frame_.device());
}

std::pair<Tensor, Tensor> Call::Out(const TensorSpecPair& specs, Operands operands) {
  const auto& [first, second] = specs;
  return {Out(first, operands), Out(second, operands)};
}

Tensor Call::OutLike(const Tensor& model) {
  return frame_.NextResult({model.shape(), model.dtype()}, StridesLike(model.shape(), {&model}),
                           model.device());
}

Allocator Call::OutLater() {
  return [this](const TensorSpec& spec) { return frame_.LateResult(spec); };
}

void Call::CheckErrors(bool is_wanted) {
  if (is_wanted) frame_.WaitForErrors();
}

void Call::HoldHostArrays() { frame_.HoldHostArrays(); }

void Call::ReturnColumns(std::size_t count) { frame_.SplitResult(count); }

void Call::ReturnComplex() { frame_.PairResults(); }

void Call::Invoke(const detail::Invocation& invocation) { frame_.Run(invocation); }

bool Call::IsNone(std::size_t position) const { return frame_.argument(position).is_none(); }

Tensor Call::Convert(std::size_t position, std::type_identity<Tensor>) {
  return frame_.Import(frame_.name(position), frame_.argument(position), false);
}

std::vector<Tensor> Call::Convert(std::size_t position, std::type_identity<std::vector<Tensor>>) {
  std::vector<Tensor> tensors;
  tensors.reserve(nb::len(frame_.argument(position)));
  for (const nb::handle array : frame_.argument(position))
    tensors.push_back(frame_.Import(frame_.name(position), array, false));
  return tensors;
}

Operand Call::Convert(std::size_t position, std::type_identity<Operand>) {
  if (IsArray(frame_.argument(position))) return Get<Tensor>(position);
  return Get<Scalar>(position);
}

Scalar Call::Convert(std::size_t position, std::type_identity<Scalar>) {
  return ScalarOf(frame_, position, frame_.argument(position));
}

std::int64_t Call::Convert(std::size_t position, std::type_identity<std::int64_t>) {
  return IntegerOf(frame_, position, frame_.argument(position));
}

double Call::Convert(std::size_t position, std::type_identity<double>) {
  return core::ToDouble(Get<Scalar>(position));
}

bool Call::Convert(std::size_t position, std::type_identity<bool>) {
  return NumberOf(frame_.argument(position)).is(Py_True);
}

Dims Call::Convert(std::size_t position, std::type_identity<Dims>) {
  const nb::handle value = frame_.argument(position);
  if (value.is_none()) return {};
  if (!IsList(value)) return Get<std::int64_t>(position);
  Dims dims;
  for (const nb::handle dim : value) dims.push_back(IntegerOf(frame_, position, dim));
  return dims;
}

DataType Call::Convert(std::size_t position, std::type_identity<DataType>) {
  return DtypeOf(frame_.argument(position)).value();
}

std::string Call::Convert(std::size_t position, std::type_identity<std::string>) {
  return nb::str(frame_.argument(position)).c_str();
}

}  // namespace infini::ops::inline triops_abi::python
