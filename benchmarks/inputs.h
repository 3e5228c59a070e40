#pragma once

#include <infini/ops.h>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace infini::ops::bench {

// Makes seeded random tensors on one device, and owns their memory.
class Inputs {
 public:
  explicit Inputs(Device device) : device_(device) {}

  Tensor Empty(const TensorSpec& spec);
  // Uniform between -1 and 1.
  Tensor Floats(const Tensor::Shape& shape, DataType dtype = DataType::kFloat32);
  Tensor Integers(std::size_t limit, const Tensor::Shape& shape, DataType dtype = DataType::kInt64);
  Tensor Distinct(std::size_t limit, std::size_t count);
  Tensor Mask(double density, const Tensor::Shape& shape);
  // True above the diagonal.
  Tensor CausalMask(std::size_t size);

  std::size_t CountTrue(const Tensor& mask);

 private:
  template <class T, class Value>
  Tensor Generate(const Tensor::Shape& shape, DataType made, DataType dtype, const Value& value);

  Device device_;
  std::uint64_t seed_ = 0;
  std::vector<Buffer> buffers_;
};

}  // namespace infini::ops::bench
