#pragma once

// Random numbers from Philox4x32-10. No operator keeps any state: a result depends only on the
// arguments, of which the seed and the offset name one stream of random bits. Neither of those is
// part of a plan.

#include <cstdint>
#include <optional>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

// Where a call finds its seed and its offset.
struct RandomState {
  // Each is any integer of 64 bits.
  RandomState(const char* op, const Scalar& seed, const Scalar& offset);
  // A vector of the two on the result's device, which is read when the kernel runs.
  RandomState(const Tensor& tensor) : tensor(&tensor) {}

  std::uint64_t seed = 0;
  std::uint64_t offset = 0;
  const Tensor* tensor = nullptr;
};

namespace schema {

// What the schemas of the random operators share. Each parameter list has two forms: one with a
// seed and an offset, and one with a tensor of both.
struct Random {
  static constexpr char kOffset[] = "offset";
  static constexpr char kSeed[] = "seed";
  static constexpr char kSize[] = "size";
  static constexpr char kState[] = "state";
  using Seed = Keyword<Number<kSeed>>;
  using Offset = Keyword<Default<Number<kOffset>, 0>>;
  using State = Keyword<In<kState>>;
  using Size = DimList<kSize>;

  template <class Dtype, class... Leading>
  using Seeded = Shorthand<Leading..., Seed, Offset, Dtype, Out<arg::kOut>>;
  template <class Dtype, class... Leading>
  using WithState = Shorthand<Leading..., State, Dtype, Out<arg::kOut>>;
};

// For an operator with one parameter ahead of the seed.
template <class Key, class Leading>
struct RandomOf : Random {
  using Forms = FormList<Seeded<DtypeKeyword, Leading>, WithState<DtypeKeyword, Leading>>;

  static void Forward(const auto& next, const auto& leading, const Scalar& seed,
                      const Scalar& offset, const Tensor& out) {
    next(leading, RandomState(Schema<Key>::kName, seed, offset), out);
  }
  static void Forward(const auto& next, const auto& leading, const Tensor& state,
                      const Tensor& out) {
    next(leading, RandomState(state), out);
  }
};

}  // namespace schema

class Rand;
class Randn;
class Randint;
class Randperm;

template <>
struct Schema<Rand> : schema::RandomOf<Rand, schema::Random::Size> {
  static constexpr const char* kName = "rand";
  static constexpr const char* kDoc = "Floats that are uniform from 0 up to, but not including, 1.";
};

template <>
struct Schema<Randn> : schema::RandomOf<Randn, schema::Random::Size> {
  static constexpr const char* kName = "randn";
  static constexpr const char* kDoc = "Floats from the standard normal distribution.";
};

template <>
struct Schema<Randperm> : schema::RandomOf<Randperm, Integer<arg::kN>> {
  static constexpr const char* kName = "randperm";
  static constexpr const char* kDoc = "The integers from 0 to `n - 1`, in a random order.";
};

template <>
struct Schema<Randint> : schema::Random {
  static constexpr const char* kName = "randint";
  static constexpr const char* kDoc =
      "Integers that are uniform from `low`, or 0, up to, but not including, `high`.";
  static constexpr char kLow[] = "low";
  static constexpr char kHigh[] = "high";
  // Without `low`, C++ must give the dtype, as the overloads could not be told apart otherwise.
  using GivenDtype = Keyword<FrontEndDefault<DtypeOfOut<>, nullptr>>;
  using Forms = FormList<Seeded<DtypeKeyword, Integer<kLow>, Integer<kHigh>, Size>,
                         WithState<DtypeKeyword, Integer<kLow>, Integer<kHigh>, Size>,
                         Seeded<GivenDtype, Integer<kHigh>, Size>,
                         WithState<GivenDtype, Integer<kHigh>, Size>>;
  using Bound = schema::Exactly<std::int64_t>;

  static void Forward(const auto& next, Bound low, Bound high, const Dims& size, const Scalar& seed,
                      const Scalar& offset, const Tensor& out) {
    next(low, high, size, RandomState(kName, seed, offset), out);
  }
  static void Forward(const auto& next, Bound low, Bound high, const Dims& size,
                      const Tensor& state, const Tensor& out) {
    next(low, high, size, RandomState(state), out);
  }
  static void Forward(const auto& next, Bound high, const Dims& size, const auto&... rest) {
    Forward(next, Bound(0), high, size, rest...);
  }
};

namespace detail {

TensorSpec InferRandomFloats(const char* op, const Dims& size, std::optional<DataType> dtype);
void CheckRandomFloats(const char* op, const Dims& size, const RandomState& state,
                       const Tensor& out);

// `Rand` and `Randn`.
template <class Key>
class RandomFloats : public Operator<Key> {
 public:
  RandomFloats(const Dims& size, const RandomState& state, const Tensor& out)
      : out_(out.WithData(nullptr)) {
    CheckRandomFloats(Key::kName, size, state, out);
  }

  // Without `dtype`, it is float32.
  static TensorSpec InferOutput(const Dims& size, const Scalar& /*seed*/,
                                const Scalar& /*offset*/ = 0,
                                std::optional<DataType> dtype = std::nullopt) {
    return InferRandomFloats(Key::kName, size, dtype);
  }
  static TensorSpec InferOutput(const Dims& size, const Tensor& /*state*/,
                                std::optional<DataType> dtype = std::nullopt) {
    return InferRandomFloats(Key::kName, size, dtype);
  }

  virtual void operator()(const Dims& size, const RandomState& state, const Tensor& out) const = 0;

 protected:
  Tensor out_;
};

}  // namespace detail

// A half type gets float32's numbers rounded down, so that none becomes 1.
class Rand : public detail::RandomFloats<Rand> {
 public:
  using RandomFloats::RandomFloats;
};

// A half type gets float32's numbers, rounded to the nearest.
class Randn : public detail::RandomFloats<Randn> {
 public:
  using RandomFloats::RandomFloats;
};

// The dtype of `out` must hold every integer of the range, and does not affect the values.
class Randint : public Operator<Randint> {
 public:
  Randint(std::int64_t low, std::int64_t high, const Dims& size, const RandomState& state,
          const Tensor& out);

  // Without `dtype`, it is int64.
  static TensorSpec InferOutput(std::int64_t low, std::int64_t high, const Dims& size,
                                const Scalar& seed, const Scalar& offset = 0,
                                std::optional<DataType> dtype = std::nullopt);
  static TensorSpec InferOutput(std::int64_t low, std::int64_t high, const Dims& size,
                                const Tensor& /*state*/,
                                std::optional<DataType> dtype = std::nullopt) {
    return InferOutput(low, high, size, 0, 0, dtype);
  }
  static TensorSpec InferOutput(std::int64_t high, const Dims& size, const Scalar& /*seed*/,
                                const Scalar& /*offset*/, std::optional<DataType> dtype) {
    return InferOutput(0, high, size, 0, 0, dtype);
  }
  static TensorSpec InferOutput(std::int64_t high, const Dims& size, const Tensor& /*state*/,
                                std::optional<DataType> dtype) {
    return InferOutput(0, high, size, 0, 0, dtype);
  }

  virtual void operator()(std::int64_t low, std::int64_t high, const Dims& size,
                          const RandomState& state, const Tensor& out) const = 0;

 protected:
  Tensor out_;
};

// The dtype of `out` must hold every integer below `n`, and does not affect the order.
class Randperm : public Operator<Randperm> {
 public:
  Randperm(std::int64_t n, const RandomState& state, const Tensor& out);

  // Without `dtype`, it is int64.
  static TensorSpec InferOutput(std::int64_t n, const Scalar& seed, const Scalar& offset = 0,
                                std::optional<DataType> dtype = std::nullopt);
  static TensorSpec InferOutput(std::int64_t n, const Tensor& /*state*/,
                                std::optional<DataType> dtype = std::nullopt) {
    return InferOutput(n, 0, 0, dtype);
  }

  virtual void operator()(std::int64_t n, const RandomState& state, const Tensor& out) const = 0;

 protected:
  Tensor out_;
};

}  // namespace infini::ops::inline triops_abi
