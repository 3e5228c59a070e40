#include "support/array.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>

namespace infini::ops::testing {
namespace {

constexpr std::size_t kGuardBytes = 256;
constexpr std::uint8_t kPoison = 0xa5;

// `memcpy` of a length that is not constant is a call, and a slow one under AddressSanitizer.
void CopyElement(void* to, const void* from, std::size_t size) {
  if (size == 1) std::memcpy(to, from, 1);
  if (size == 2) std::memcpy(to, from, 2);
  if (size == 4) std::memcpy(to, from, 4);
  if (size == 8) std::memcpy(to, from, 8);
}

}  // namespace

std::size_t Count(const Shape& shape) {
  std::size_t count = 1;
  for (const std::size_t size : shape) count *= size;
  return count;
}

Shape Broadcast(const Shape& a, const Shape& b) {
  Shape shape(std::max(a.size(), b.size()), 1);
  for (const Shape* part : {&a, &b}) {
    for (std::size_t d = 0; d < part->size(); ++d) {
      if ((*part)[d] != 1) shape[shape.size() - part->size() + d] = (*part)[d];
    }
  }
  return shape;
}

Array::Array(Device device, DataType dtype, const Shape& shape, const Placement& placement)
    : shape_(shape), element_size_(ElementSize(dtype)), tensor_(nullptr, {}, dtype) {
  std::vector<std::ptrdiff_t> strides = placement.strides;
  if (strides.empty()) {
    strides.assign(shape.size(), 1);
    for (std::size_t d = shape.size(); d-- > 1;)
      strides[d - 1] = strides[d] * static_cast<std::ptrdiff_t>(shape[d]);
  }
  std::size_t below = placement.shift;
  std::size_t above = 1;
  for (std::size_t d = 0; d < shape.size() && Count(shape) > 0; ++d) {
    if (shape[d] == 1) continue;
    (strides[d] < 0 ? below : above) +=
        (shape[d] - 1) * static_cast<std::size_t>(std::abs(strides[d]));
    steps_.push_back({static_cast<std::ptrdiff_t>(d - shape.size()),
                      static_cast<std::size_t>(strides[d]) * element_size_});
  }
  origin_ = kGuardBytes + below * ElementSize(dtype);
  model_.assign(origin_ + above * ElementSize(dtype) + kGuardBytes, kPoison);
  buffer_ = Buffer(model_.size(), device);
  tensor_ = {static_cast<char*>(buffer_.data()) + origin_, shape, dtype, device, strides};
  Upload();
}

Array::Array(Device device, DataType dtype, const Shape& shape, const std::vector<Real>& values,
             const Placement& placement)
    : Array(device, dtype, shape, placement) {
  SetAll(values);
  Upload();
}

void Array::SetAll(const std::vector<Real>& values) {
  if (values.size() != Count(shape_))
    throw std::invalid_argument("the values do not fill the shape");
  auto value = values.begin();
  ForEachPlace(shape_, [&](const Place& place) { Set(place, Encode(*value++, dtype())); });
}

std::size_t Array::Offset(const Place& place) const {
  std::size_t offset = origin_;
  const std::size_t* const last = place.data() + place.size();
  for (const Step *step = steps_.data(), *end = step + steps_.size(); step != end; ++step)
    offset += last[step->from_last] * step->bytes;
  return offset;
}

std::uint64_t Array::Get(const Place& place) const {
  std::uint64_t bits = 0;
  CopyElement(&bits, &model_.at(Offset(place)), element_size_);
  return bits;
}

void Array::Set(const Place& place, std::uint64_t bits) {
  CopyElement(&model_.at(Offset(place)), &bits, element_size_);
}

std::vector<std::uint64_t> Array::Flat() const {
  std::vector<std::uint64_t> elements(Count(shape_));
  std::uint64_t* next = elements.data();
  ForEachPlace(shape_, [&](const Place& place) { *next++ = Get(place); });
  return elements;
}

void Array::Upload() { buffer_.CopyFromHost(model_.data(), model_.size()); }

std::vector<std::uint8_t> Array::Download() const {
  std::vector<std::uint8_t> actual(model_.size());
  buffer_.CopyToHost(actual.data(), actual.size());
  return actual;
}

Array& Array::Fill(const BitsAt& bits_at) {
  ForEachPlace(shape_, [&](const Place& at) { Set(at, bits_at(at)); });
  Upload();
  return *this;
}

Array& Array::Fetch() {
  const std::vector<std::uint8_t> actual = Download();
  ForEachPlace(shape_, [&](const Place& at) {
    CopyElement(&model_[Offset(at)], &actual[Offset(at)], element_size_);
  });
  return *this;
}

::testing::AssertionResult Array::Matches(Nans nans) const {
  std::vector<std::uint8_t> actual = Download();
  if (actual == model_) return ::testing::AssertionSuccess();
  const std::size_t size = ElementSize(dtype());
  for (std::size_t at = 0; at < actual.size(); at += size) {
    std::uint64_t got = 0;
    std::uint64_t wanted = 0;
    CopyElement(&got, &actual[at], size);
    CopyElement(&wanted, &model_[at], size);
    if (got == wanted) continue;
    if (nans == Nans::kAreAllAlike && std::isnan(Decode(got, dtype())) &&
        std::isnan(Decode(wanted, dtype())))
      continue;
    return ::testing::AssertionFailure()
           << tensor_.ToString() << " has " << Decode(got, dtype()) << " (bits " << got
           << ") at offset "
           << static_cast<std::ptrdiff_t>(at - origin_) / static_cast<std::ptrdiff_t>(size)
           << ", not " << Decode(wanted, dtype()) << " (bits " << wanted << ")";
  }
  return ::testing::AssertionSuccess();
}

bool Array::KeepsGuards() const {
  std::vector<std::uint8_t> actual = Download();
  std::copy_n(&model_[origin_], Count(shape_) * ElementSize(dtype()), &actual[origin_]);
  return actual == model_;
}

::testing::AssertionResult Array::Holds(const std::vector<Real>& values) {
  SetAll(values);
  return Matches(Nans::kAreAllAlike);
}

}  // namespace infini::ops::testing
