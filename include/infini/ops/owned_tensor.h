#pragma once

// A tensor that owns its memory, and ways to bring any tensor's values to the host.

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <ranges>
#include <type_traits>
#include <utility>
#include <vector>

#include "infini/ops/stream.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi {

// The C++ numbers that are the elements of a dtype.
template <class T>
concept Element = std::is_arithmetic_v<T> && sizeof(T) <= sizeof(std::uint64_t);

template <Element T>
constexpr DataType DataTypeOf() {
  using enum DataTypeTraits::Kind;
  const auto kind = std::same_as<T, bool>    ? kBool
                    : std::floating_point<T> ? kFloat
                    : std::is_signed_v<T>    ? kSigned
                                             : kUnsigned;
  return std::ranges::find_if(kDataTypes,
                              [&](const DataTypeTraits& traits) {
                                return traits.kind == kind && traits.size == sizeof(T);
                              })
      ->dtype;
}

// A vector on the host that views the elements of a `std::vector`, an array or a span.
template <std::ranges::contiguous_range Range>
  requires std::ranges::borrowed_range<Range>
Tensor ViewOf(Range&& values) {
  return {std::ranges::data(values),
          {std::ranges::size(values)},
          DataTypeOf<std::ranges::range_value_t<Range>>()};
}

// A `Tensor` that shares the ownership of its memory with its copies and its views. A plain
// `Tensor` that is made from it does not keep the memory alive. Freeing a GPU's memory waits for
// the device.
class OwnedTensor : public Tensor {
 public:
  // An empty vector.
  OwnedTensor() : Tensor(nullptr, {0}, DataType::kFloat32) {}
  // Contiguous and uninitialised.
  OwnedTensor(const Shape& shape, DataType dtype, Device device = {});
  explicit OwnedTensor(const TensorSpec& spec, Device device = {})
      : OwnedTensor(spec.shape, spec.dtype, device) {}
  // A view of memory that `owner` keeps alive, such as a mapped file.
  OwnedTensor(Tensor view, std::shared_ptr<const void> owner)
      : Tensor(std::move(view)), owner_(std::move(owner)) {}

  // A contiguous copy on `device`, which is converted as by `Copy`. It waits for the copy, and for
  // all earlier work on the device of `source`.
  static OwnedTensor From(const Tensor& source, Device device, DataType dtype);
  static OwnedTensor From(const Tensor& source, Device device = {}) {
    return From(source, device, source.dtype());
  }
  // A vector of these values: `From({1.5, 2.5}, device)`.
  template <std::ranges::contiguous_range Range>
  static OwnedTensor From(const Range& values, Device device = {}) {
    return From(ViewOf(values), device);
  }
  template <Element T>
  static OwnedTensor From(std::initializer_list<T> values, Device device = {}) {
    return From(ViewOf(values), device);
  }

  // The views of `Tensor`.
  OwnedTensor Reshape(const Shape& shape) const { return {Tensor::Reshape(shape), owner_}; }
  OwnedTensor Unsqueeze(std::int64_t dim) const { return {Tensor::Unsqueeze(dim), owner_}; }
  OwnedTensor Squeeze(std::int64_t dim) const { return {Tensor::Squeeze(dim), owner_}; }
  OwnedTensor Permute(const InlineVector<std::int64_t>& dims) const {
    return {Tensor::Permute(dims), owner_};
  }
  OwnedTensor Transpose(std::int64_t dim0, std::int64_t dim1) const {
    return {Tensor::Transpose(dim0, dim1), owner_};
  }
  OwnedTensor Slice(std::int64_t dim, std::int64_t start, std::int64_t stop,
                    std::int64_t step = 1) const {
    return {Tensor::Slice(dim, start, stop, step), owner_};
  }
  OwnedTensor Select(std::int64_t dim, std::int64_t index) const {
    return {Tensor::Select(dim, index), owner_};
  }
  OwnedTensor Flip(std::int64_t dim) const { return {Tensor::Flip(dim), owner_}; }
  OwnedTensor Expand(const Shape& shape) const { return {Tensor::Expand(shape), owner_}; }

 private:
  std::shared_ptr<const void> owner_;
};

namespace detail {

// Copies to a host vector of as many elements, after the work of `stream`, or else of the device.
void Download(const Tensor& tensor, const Stream* stream, const Tensor& vector);

}  // namespace detail

// The elements in row-major order, converted to `T` as by `Copy`. It waits for all work on the
// tensor's device, or only for that on `stream`, and throws the bad data that this has recorded.
template <Element T>
std::vector<T> ToVector(const Tensor& tensor, const Stream* stream = nullptr) {
  static_assert(!std::same_as<T, bool>, "A vector of bool has no array. Ask for std::uint8_t.");
  std::vector<T> values(tensor.numel());
  detail::Download(tensor, stream, ViewOf(values));
  return values;
}

// Writes `ToString()`, and below it the values as nested lists, in the precision of `out`. Of more
// than 1000 elements, it shows only the ends of each long dimension. It waits for the device.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

}  // namespace infini::ops::inline triops_abi
