#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "infini/ops/buffer.h"
#include "infini/ops/error.h"
#include "infini/ops/operator.h"
#include "infini/ops/registry.h"
#include "infini/ops/stream.h"

namespace infini::ops::bench {

enum class Pattern { kRandom, kAllEqual, kSorted, kReversed, kFewValued, kMostlyMinusInf, kAllNan };

// Rows to sort or to select from. Their values are normal, or else uniform from 0 up to `limit`.
struct Rows {
  Tensor::Shape shape;
  DataType dtype = DataType::kFloat32;
  std::size_t limit = 0;
  std::int64_t dim = -1;
};

// Makes seeded random tensors on one device, and owns their memory.
class Inputs {
 public:
  explicit Inputs(Device device) : device_(device) {}

  Tensor Empty(const TensorSpec& spec);
  // Uniform between -1 and 1.
  Tensor Floats(const Tensor::Shape& shape, DataType dtype = DataType::kFloat32);
  Tensor Integers(std::size_t limit, const Tensor::Shape& shape, DataType dtype = DataType::kInt64);
  // An integer dtype has its lowest value for -inf.
  Tensor Keys(const Rows& rows, Pattern pattern);
  Tensor Distinct(std::size_t limit, std::size_t count);
  // Index `i` has a chance in proportion to 1 / (i + 1).
  Tensor Zipf(std::size_t limit, const Tensor::Shape& shape);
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
