#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include "infini/ops/data_type.h"
#include "infini/ops/device.h"
#include "infini/ops/inline_vector.h"

namespace infini::ops::inline triops_abi {

// A view of memory that someone else owns. Strides are in elements, and may be zero or negative.
// Up to rank 8 it allocates nothing. A negative `dim` counts from the end.
class Tensor {
 public:
  using Size = std::size_t;
  using Stride = std::ptrdiff_t;
  using Shape = InlineVector<Size>;
  using Strides = InlineVector<Stride>;

  static constexpr std::size_t kMaxRank = 25;
  // For `Reshape`: the size that the others leave, which PyTorch writes as -1.
  static constexpr Size kRest = static_cast<Size>(-1);

  // Without strides the view is row-major. Throws `Error` beyond `kMaxRank`, and when the size or
  // the address span in bytes does not fit in 63 bits. `data` must be writable for an output.
  Tensor(const void* data, const Shape& shape, DataType dtype, Device device = {});
  Tensor(const void* data, const Shape& shape, DataType dtype, Device device,
         const Strides& strides);

  void* data() const { return data_; }
  const Shape& shape() const { return shape_; }
  const Strides& strides() const { return strides_; }
  DataType dtype() const { return dtype_; }
  Device device() const { return device_; }
  std::size_t ndim() const { return shape_.size(); }
  Size numel() const { return numel_; }
  Size size(std::int64_t dim) const { return shape_[Axis(dim)]; }
  Stride stride(std::int64_t dim) const { return strides_[Axis(dim)]; }
  std::size_t element_size() const { return ElementSize(dtype_); }

  // Row-major with no gaps.
  bool IsContiguous() const;

  // "float32[2, 3] on cpu:0", with the strides if they are not the row-major ones.
  std::string ToString() const;

  // The same elements in row-major order, with another shape. It never copies, and throws `Error`
  // if no strides describe the result.
  Tensor Reshape(const Shape& shape) const;
  // With a dimension of size 1, which is number `dim` of the result.
  Tensor Unsqueeze(std::int64_t dim) const;
  // Without the dimension. Throws `Error` unless its size is 1.
  Tensor Squeeze(std::int64_t dim) const;
  // Dimension `d` of the result is `dims[d]`.
  Tensor Permute(const InlineVector<std::int64_t>& dims) const;
  Tensor Transpose(std::int64_t dim0, std::int64_t dim1) const;
  // As `[start:stop:step]` in Python, for a positive `step`.
  Tensor Slice(std::int64_t dim, std::int64_t start, std::int64_t stop,
               std::int64_t step = 1) const;
  // The slice at `index`, without the dimension.
  Tensor Select(std::int64_t dim, std::int64_t index) const;
  Tensor Flip(std::int64_t dim) const;
  // Broadcasts to `shape` with strides of zero.
  Tensor Expand(const Shape& shape) const;
  // The same layout over other memory. Operators keep `WithData(nullptr)` of their arguments.
  Tensor WithData(const void* data) const;

 private:
  friend class Scalar;
  Tensor(const void* number, DataType dtype)
      : data_(const_cast<void*>(number)), numel_(1), dtype_(dtype) {}

  std::size_t Axis(std::int64_t dim) const;
  void* Address(std::size_t axis, std::int64_t index) const;
  void Validate();

  void* data_;
  Shape shape_;
  Strides strides_;
  Size numel_ = 0;
  DataType dtype_;
  Device device_;
};

// The shape and the dtype of an output, as an operator's `InferOutput` returns them.
struct TensorSpec {
  Tensor::Shape shape;
  DataType dtype;

  // The size of a contiguous tensor of this kind.
  std::size_t size_in_bytes() const;
};

// The specs of two outputs, in the order of the parameters.
using TensorSpecPair = std::array<TensorSpec, 2>;

}  // namespace infini::ops::inline triops_abi
