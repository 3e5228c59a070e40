#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "support/numbers.h"

#include "support/library.h"

namespace infini::ops::testing {

using Shape = std::vector<std::size_t>;
using Place = std::vector<std::size_t>;  // The coordinates of an element.

std::size_t Count(const Shape& shape);
Shape Broadcast(const Shape& a, const Shape& b);

// Calls `visit(place)` in row-major order.
template <class Visit>
void ForEachPlace(const Shape& shape, const Visit& visit) {
  Place place(shape.size());
  std::size_t* const at = place.data();
  const std::size_t* const sizes = shape.data();
  const std::size_t rank = shape.size();
  for (std::size_t left = Count(shape); left > 0; --left) {
    visit(static_cast<const Place&>(place));
    for (std::size_t d = rank; d-- > 0 && ++at[d] == sizes[d];) at[d] = 0;
  }
}

// Gives the bits of each element.
using BitsAt = std::function<std::uint64_t(const Place&)>;

struct Placement {
  std::vector<std::ptrdiff_t> strides;  // Row-major if empty.
  std::size_t shift = 0;                // Elements off a 256-byte boundary.
};

inline Placement Shifted(std::size_t shift) { return {{}, shift}; }

// A tensor on a device, and a model on the host of what its memory should hold. Both start out as
// poison, with guard bytes at the ends. A test runs the operator on the tensor and a naive loop on
// the model, and `Matches` compares every byte: the guards and the gaps between elements too.
class Array {
 public:
  Array(Device device, DataType dtype, const Shape& shape, const Placement& placement = {});
  // With these values in row-major order, uploaded.
  Array(Device device, DataType dtype, const Shape& shape, const std::vector<Real>& values,
        const Placement& placement);

  operator const Tensor&() const { return tensor_; }
  const Tensor& tensor() const { return tensor_; }
  const Shape& shape() const { return shape_; }
  DataType dtype() const { return tensor_.dtype(); }
  Device device() const { return tensor_.device(); }

  // The model. `place` may belong to a shape that this one broadcasts to.
  std::uint64_t Get(const Place& place) const;
  Real Value(const Place& place) const { return Decode(Get(place), dtype()); }
  void Set(const Place& place, std::uint64_t bits);
  std::vector<std::uint64_t> Flat() const;

  void Upload();
  // Sets every element in row-major order, and uploads them.
  Array& Fill(const BitsAt& bits_at);
  // Takes the device's elements into the model, but not the bytes around them.
  Array& Fetch();

  enum class Nans { kKeepTheirBits, kAreAllAlike };
  // Both wait for the device, and throw the bad data that it has recorded.
  ::testing::AssertionResult Matches(Nans nans = Nans::kKeepTheirBits) const;
  // Sets the model to these values first.
  ::testing::AssertionResult Holds(const std::vector<Real>& values);
  // Looks only at the bytes outside a contiguous array.
  bool KeepsGuards() const;

 private:
  // A dimension that is not broadcast. A negative stride wraps around.
  struct Step {
    std::ptrdiff_t from_last;
    std::size_t bytes;
  };

  std::size_t Offset(const Place& place) const;
  void SetAll(const std::vector<Real>& values);
  std::vector<std::uint8_t> Download() const;

  Shape shape_;
  std::vector<Step> steps_;
  std::size_t element_size_;
  std::size_t origin_ = 0;
  std::vector<std::uint8_t> model_;
  Buffer buffer_;
  Tensor tensor_;
};

}  // namespace infini::ops::testing
