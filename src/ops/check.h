#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "core/runtime/fail.h"
#include "infini/ops/scalar.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi::base {

// The checks that operators share. Each throws "op: argument has this; expected that".
class Check {
 public:
  constexpr explicit Check(const char* op) : op_(op) {}

  template <class Kind = Error, class... Args>
  [[noreturn]] void Fail(fmt::format_string<Args...> format, Args&&... args) const {
    core::Fail<Kind>(op_, format, std::forward<Args>(args)...);
  }

  void Type(const char* name, const Tensor& tensor, DataType expected) const;
  void Shape(const char* name, const Tensor& tensor, const Tensor::Shape& expected) const;
  void Rank(const char* name, const Tensor& tensor, std::size_t expected) const;
  void Floats(const char* name, DataType dtype) const;
  void NotNegative(const char* name, std::int64_t number) const;
  void Out(const Tensor& out, const TensorSpec& expected) const { Out("out", out, expected); }
  void Out(const char* name, const Tensor& out, const TensorSpec& expected) const;

  // Checks an output whose size along `dim` depends on the data. `out` must match `bound` but for
  // that size, and `count`, which gets the true size, must be a 0-dim int64.
  void SizedByData(TensorSpec bound, const Tensor& out, const std::optional<Tensor>& count,
                   std::size_t dim = 0) const;

  void Mask(const char* name, const Tensor& mask) const;
  // An index must be int32 or int64.
  void Index(const char* name, const Tensor& index) const;
  void Index(const Tensor& index) const { Index("index", index); }
  void IndexVector(const Tensor& index) const;
  // `index` has the rank of `tensor`, and is no larger in any dimension but `free_dim`. As in
  // PyTorch, an empty one may have any shape and dtype.
  void IndexWithin(const Tensor& index, const char* name, const Tensor& tensor,
                   std::optional<std::int64_t> free_dim) const;

  void SameDevice(const char* name, const Tensor& tensor, const Tensor& out) const;
  // For an operator whose output has another name.
  void SameDevice(const char* name, const Tensor& tensor, const char* other_name,
                  const Tensor& other) const;
  // As `SameDevice`, but a 0-dim tensor may also be on the host.
  void SameDeviceOrHostScalar(const char* name, const Tensor& tensor, const Tensor& out) const;
  // `value` must be 0-dim, and on the host or on the device of `out`.
  void Value(const Tensor& value, const Tensor& out) const;

  // As in PyTorch, a float cannot scale a result of integers, and a bool only one of bools.
  void FactorKind(const char* name, const Scalar& number, DataType result) const;
  void Fits(const char* name, const Scalar& number, DataType dtype) const;

  // Returns `dim` counted from the front.
  std::int64_t Dim(std::int64_t dim, const Tensor& tensor) const;
  // Returns the shape that both broadcast to.
  Tensor::Shape Broadcast(const char* a_name, const Tensor::Shape& a, const char* b_name,
                          const Tensor::Shape& b) const;

 private:
  const char* op_;
};

}  // namespace infini::ops::inline triops_abi::base
