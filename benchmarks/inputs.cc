#include "inputs.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <random>

#include "base/copy.h"
#include "base/count_nonzero.h"

namespace infini::ops::bench {
namespace {

using enum DataType;

// SplitMix64, so that threads can draw any part of the sequence.
std::uint64_t Random(std::uint64_t position) {
  std::uint64_t x = position * 0x9e3779b97f4a7c15;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

double Unit(std::uint64_t random) { return static_cast<double>(random >> 11) * 0x1p-53; }

// By Box and Muller.
float Normal(std::uint64_t random) {
  const float radius = (static_cast<float>(random >> 32) + 1) * 0x1p-32F;
  const float turn = static_cast<float>(random & 0xffffff) * 0x1p-24F;
  return std::sqrt(-2 * std::log(radius)) * std::cos(2 * std::numbers::pi_v<float> * turn);
}

// The logistic distribution's quantile, which is near the normal one's.
double Quantile(double share) { return 0.55 * std::log(share / (1 - share)); }

}  // namespace

Tensor Inputs::Empty(const TensorSpec& spec) {
  return buffers_.emplace_back(spec.size_in_bytes(), device_).View(spec);
}

template <class T, class Value>
Tensor Inputs::Generate(const Tensor::Shape& shape, DataType made, DataType dtype,
                        const Value& value) {
  Tensor tensor = Empty({shape, dtype});
  const std::size_t count = tensor.numel();
  const Buffer host(count * sizeof(T));
  T* const data = static_cast<T*>(host.data());
  const std::uint64_t start = ++seed_ << 40;
#pragma omp parallel for
  for (std::size_t i = 0; i < count; ++i) data[i] = static_cast<T>(value(i, Random(start + i)));
  Copy::Call(host.View(shape, made), tensor);
  return tensor;
}

Tensor Inputs::Floats(const Tensor::Shape& shape, DataType dtype) {
  return Generate<float>(shape, kFloat32, dtype,
                         [](std::size_t, std::uint64_t random) { return 2 * Unit(random) - 1; });
}

Tensor Inputs::Integers(std::size_t limit, const Tensor::Shape& shape, DataType dtype) {
  return Generate<std::int32_t>(shape, kInt32, dtype, [limit](std::size_t, std::uint64_t random) {
    return (random >> 32) * limit >> 32;
  });
}

Tensor Inputs::Keys(const Rows& rows, Pattern pattern) {
  const Tensor like{nullptr, rows.shape, rows.dtype};
  const std::size_t length = like.size(rows.dim);
  const auto step = static_cast<std::size_t>(like.stride(rows.dim));
  const auto limit = static_cast<double>(rows.limit);
  const auto at_rank = [=](std::size_t rank) {
    const double share = (static_cast<double>(rank) + 0.5) / static_cast<double>(length);
    return limit > 0 ? limit * share : Quantile(share);
  };
  const auto value = [=](std::size_t i, std::uint64_t random) -> double {
    // clang-format off
    switch (pattern) {
      case Pattern::kAllEqual: return 1;
      case Pattern::kSorted: return at_rank(i / step % length);
      case Pattern::kReversed: return at_rank(length - 1 - i / step % length);
      case Pattern::kFewValued: return static_cast<double>(random % 5);
      case Pattern::kAllNan: return NAN;
      case Pattern::kMostlyMinusInf: if (random % 100 != 0) return -INFINITY; [[fallthrough]];
      default: return limit > 0 ? limit * Unit(random) : Normal(random);
    }
    // clang-format on
  };
  return Generate<float>(rows.shape, kFloat32, rows.dtype, value);
}

Tensor Inputs::Distinct(std::size_t limit, std::size_t count) {
  std::vector<std::int64_t> all(limit);
  std::iota(all.begin(), all.end(), 0);
  std::shuffle(all.begin(), all.end(), std::mt19937_64(++seed_));
  return Generate<std::int64_t>({count}, kInt64, kInt64,
                                [&](std::size_t i, std::uint64_t) { return all[i]; });
}

Tensor Inputs::Zipf(std::size_t limit, const Tensor::Shape& shape) {
  return Generate<std::int32_t>(shape, kInt32, kInt64, [limit](std::size_t, std::uint64_t random) {
    return std::pow(limit, Unit(random)) - 1;
  });
}

Tensor Inputs::Mask(double density, const Tensor::Shape& shape) {
  return Generate<bool>(shape, kBool, kBool, [density](std::size_t, std::uint64_t random) {
    return Unit(random) < density;
  });
}

Tensor Inputs::CausalMask(std::size_t size) {
  return Generate<bool>({size, size}, kBool, kBool,
                        [size](std::size_t i, std::uint64_t) { return i % size > i / size; });
}

std::size_t Inputs::CountTrue(const Tensor& mask) {
  std::size_t count = 0;
  const Tensor result = Empty({{}, kInt64});
  CountNonzero::Call(mask, result);
  Copy::Call(result, Tensor{&count, {}, kInt64});
  return count;
}

}  // namespace infini::ops::bench
