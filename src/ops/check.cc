#include "ops/check.h"

#include "infini/ops/invocation.h"

#include "core/tensor/numbers.h"
#include "core/tensor/operand.h"
#include "core/tensor/shape.h"
#include "math/scalars.h"

namespace infini::ops::inline triops_abi::base {

void Check::Type(const char* name, const Tensor& tensor, DataType expected) const {
  if (tensor.dtype() == expected) return;
  Fail("{} has dtype {}; expected {}", name, ToString(tensor.dtype()), ToString(expected));
}

void Check::Shape(const char* name, const Tensor& tensor, const Tensor::Shape& expected) const {
  if (tensor.shape() == expected) return;
  Fail("{} has shape {}; expected {}", name, core::Bracketed(tensor.shape()),
       core::Bracketed(expected));
}

void Check::Rank(const char* name, const Tensor& tensor, std::size_t expected) const {
  if (tensor.ndim() != expected)
    Fail("{} has {} dimensions; expected {}", name, tensor.ndim(), expected);
}

void Check::Floats(const char* name, DataType dtype) const {
  if (!IsFloatingPoint(dtype))
    Fail("{} has dtype {}; expected a floating-point one", name, ToString(dtype));
}

void Check::NotNegative(const char* name, std::int64_t number) const {
  if (number < 0) Fail("{} is {}; expected at least 0", name, number);
}

void Check::Out(const char* name, const Tensor& out, const TensorSpec& expected) const {
  Shape(name, out, expected.shape);
  Type(name, out, expected.dtype);
}

void Check::SizedByData(TensorSpec bound, const Tensor& out, const std::optional<Tensor>& count,
                        std::size_t dim) const {
  Rank("out", out, bound.shape.size());
  bound.shape[dim] = out.shape()[dim];
  Out(out, bound);
  if (!count) return;
  Shape("count", *count, {});
  Type("count", *count, DataType::kInt64);
  SameDevice("count", *count, out);
}

void Check::Mask(const char* name, const Tensor& mask) const {
  if (mask.dtype() == DataType::kBool || mask.dtype() == DataType::kUInt8) return;
  Fail("{} has dtype {}; expected bool or uint8", name, ToString(mask.dtype()));
}

void Check::Index(const char* name, const Tensor& index) const {
  if (index.dtype() == DataType::kInt32 || index.dtype() == DataType::kInt64) return;
  Fail("{} has dtype {}; expected int32 or int64", name, ToString(index.dtype()));
}

void Check::IndexVector(const Tensor& index) const {
  Index(index);
  if (index.ndim() > 1)
    Fail("index has shape {}; expected at most one dimension", core::Bracketed(index.shape()));
}

void Check::IndexWithin(const Tensor& index, const char* name, const Tensor& tensor,
                        std::optional<std::int64_t> free_dim) const {
  if (index.numel() == 0) return;
  Index(index);
  const Tensor::Shape limits = core::AtLeastVector(tensor).shape();
  const Tensor::Shape sizes = core::AtLeastVector(index).shape();
  if (sizes.size() != limits.size())
    Fail("index has {} dimensions; expected {}, as {} has", index.ndim(), tensor.ndim(), name);
  for (std::size_t d = 0; d < sizes.size(); ++d) {
    if (static_cast<std::int64_t>(d) == free_dim || sizes[d] <= limits[d]) continue;
    Fail("index has size {} in dimension {}; expected at most {}, the size of {}", sizes[d], d,
         limits[d], name);
  }
}

void Check::SameDevice(const char* name, const Tensor& tensor, const Tensor& out) const {
  SameDevice(name, tensor, "out", out);
}

void Check::SameDevice(const char* name, const Tensor& tensor, const char* other_name,
                       const Tensor& other) const {
  if (tensor.device() == other.device()) return;
  Fail("{} is on {}; expected {}, the device of {}", name, tensor.device().ToString(),
       other.device().ToString(), other_name);
}

void Check::SameDeviceOrHostScalar(const char* name, const Tensor& tensor,
                                   const Tensor& out) const {
  if (!core::IsHostScalar(tensor)) SameDevice(name, tensor, out);
}

void Check::Value(const Tensor& value, const Tensor& out) const {
  Shape("value", value, {});
  SameDeviceOrHostScalar("value", value, out);
}

void Check::FactorKind(const char* name, const Scalar& number, DataType result) const {
  if (IsFloatingPoint(number.dtype()) && !IsFloatingPoint(result)) {
    Fail("{} is the float {}; expected an integer for a result of {}", name, core::Text(number),
         ToString(result));
  }
  if (number.dtype() == DataType::kBool && result != DataType::kBool)
    Fail("{} is a bool; expected a number for a result of {}", name, ToString(result));
}

void Check::Fits(const char* name, const Scalar& number, DataType dtype) const {
  if (math::Overflows(number, dtype))
    Fail("{} {} overflows {}", name, core::Text(number), ToString(dtype));
}

std::int64_t Check::Dim(std::int64_t dim, const Tensor& tensor) const {
  return static_cast<std::int64_t>(core::WrapDim(op_, dim, tensor.ndim()));
}

Tensor::Shape Check::Broadcast(const char* a_name, const Tensor::Shape& a, const char* b_name,
                               const Tensor::Shape& b) const {
  if (auto shape = core::BroadcastShapes(a, b)) return *std::move(shape);
  Fail("{} has shape {}; expected one that broadcasts with {}, the shape of {}", b_name,
       core::Bracketed(b), core::Bracketed(a), a_name);
}

}  // namespace infini::ops::inline triops_abi::base

void infini::ops::detail::CheckDtypeOfOut(const char* op, const Tensor& out,
                                          std::optional<DataType> dtype) {
  if (!dtype || *dtype == out.dtype()) return;
  core::Fail(op, "out has dtype {}; expected {}, as dtype says", ToString(out.dtype()),
             ToString(*dtype));
}
