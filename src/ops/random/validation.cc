// Validation and output inference of the operators that draw random numbers.

#include <algorithm>
#include <limits>
#include <utility>

#include "base/multinomial.h"
#include "base/random.h"
#include "core/tensor/numbers.h"
#include "core/tensor/promotion.h"
#include "math/types.h"
#include "ops/check.h"
#include "ops/describe.h"

namespace infini::ops::inline triops_abi {
namespace {

using base::Check;
using core::Bracketed;

std::uint64_t BitsOf(const Check& check, const char* name, const Scalar& number) {
  if (!IsInteger(number.dtype()))
    check.Fail("{} is {}; expected an integer", name, core::Text(number));
  return number.Visit([](auto x) { return static_cast<std::uint64_t>(x); });
}

void CheckState(const Check& check, const RandomState& state, const Tensor& out) {
  if (state.tensor == nullptr) return;
  if (state.tensor->dtype() != DataType::kUInt64)
    check.Type("state", *state.tensor, DataType::kInt64);
  check.Shape("state", *state.tensor, {2});
  check.SameDevice("state", *state.tensor, out);
}

Tensor::Shape ShapeOf(const Check& check, const Dims& size) {
  if (std::ranges::any_of(size, [](std::int64_t length) { return length < 0; }))
    check.Fail("size is {}; expected none below 0", Bracketed(size));
  return {size.begin(), size.end()};
}

// The bits of an integer's magnitude, or of a float's significand.
template <class T>
constexpr int kDigits = std::numeric_limits<T>::digits;
template <>
constexpr int kDigits<math::Bool> = 1;
template <>
constexpr int kDigits<math::BFloat16> = 8;
template <>
constexpr int kDigits<math::Float16> = 11;

// Throws unless `dtype` holds every integer from `first` to `last`.
void CheckHolds(const Check& check, DataType dtype, std::int64_t first, std::int64_t last) {
  const __int128_t power = __int128_t{1}
                           << math::VisitType(dtype, []<class T>(T) { return kDigits<T>; });
  const __int128_t lowest = IsUnsigned(dtype) || dtype == DataType::kBool ? 0 : -power;
  const __int128_t highest = IsFloatingPoint(dtype) ? power : power - 1;
  if (first >= lowest && last <= highest) return;
  check.Fail("the range is {} to {}; expected one within {} to {}, which {} holds", first, last,
             static_cast<std::int64_t>(lowest), static_cast<std::uint64_t>(highest),
             ToString(dtype));
}

}  // namespace

RandomState::RandomState(const char* op, const Scalar& seed, const Scalar& offset)
    : seed(BitsOf(Check(op), "seed", seed)), offset(BitsOf(Check(op), "offset", offset)) {}

TensorSpec detail::InferRandomFloats(const char* op, const Dims& size,
                                     std::optional<DataType> dtype) {
  const Check check(op);
  const DataType type = dtype.value_or(core::DefaultFloat());
  if (!IsFloatingPoint(type)) check.Fail("the dtype is {}; expected a float", ToString(type));
  return {ShapeOf(check, size), type};
}

void detail::CheckRandomFloats(const char* op, const Dims& size, const RandomState& state,
                               const Tensor& out) {
  const Check check(op);
  check.Out(out, InferRandomFloats(op, size, out.dtype()));
  CheckState(check, state, out);
}

TensorSpec Randint::InferOutput(std::int64_t low, std::int64_t high, const Dims& size,
                                const Scalar& /*seed*/, const Scalar& /*offset*/,
                                std::optional<DataType> dtype) {
  const Check check(kName);
  if (high <= low) check.Fail("high is {}; expected more than low, which is {}", high, low);
  const DataType type = dtype.value_or(DataType::kInt64);
  CheckHolds(check, type, low, high - 1);
  return {ShapeOf(check, size), type};
}

Randint::Randint(std::int64_t low, std::int64_t high, const Dims& size, const RandomState& state,
                 const Tensor& out)
    : out_(out.WithData(nullptr)) {
  const Check check(kName);
  check.Out(out, InferOutput(low, high, size, 0, 0, out.dtype()));
  CheckState(check, state, out);
}

TensorSpec Randperm::InferOutput(std::int64_t n, const Scalar& /*seed*/, const Scalar& /*offset*/,
                                 std::optional<DataType> dtype) {
  const Check check(kName);
  if (n < 0) check.Fail("n is {}; expected at least 0", n);
  const DataType type = dtype.value_or(DataType::kInt64);
  CheckHolds(check, type, 0, n - 1);
  return {{static_cast<Tensor::Size>(n)}, type};
}

Randperm::Randperm(std::int64_t n, const RandomState& state, const Tensor& out)
    : out_(out.WithData(nullptr)) {
  const Check check(kName);
  check.Out(out, InferOutput(n, 0, 0, out.dtype()));
  CheckState(check, state, out);
}

TensorSpec Multinomial::InferOutput(const Tensor& input, std::int64_t num_samples, bool replacement,
                                    Unread /*seed_or_state*/, Unread /*offset*/) {
  const Check check(kName);
  if (!IsFloatingPoint(input.dtype()))
    check.Fail("input has dtype {}; expected a float", ToString(input.dtype()));
  if ((input.ndim() != 1 && input.ndim() != 2) || input.size(-1) == 0) {
    check.Fail("input has shape {}; expected a vector or a matrix, with a weight in each row",
               Bracketed(input.shape()));
  }
  if (num_samples < 1) check.Fail("num_samples is {}; expected at least 1", num_samples);
  if (!replacement && std::cmp_greater(num_samples, input.size(-1))) {
    check.Fail("num_samples is {}; expected at most {}, the length of a row, without replacement",
               num_samples, input.size(-1));
  }
  Tensor::Shape shape = input.shape();
  shape.back() = static_cast<Tensor::Size>(num_samples);
  return {shape, DataType::kInt64};
}

Multinomial::Multinomial(const Tensor& input, std::int64_t num_samples, bool replacement,
                         const RandomState& state, const Tensor& out)
    : input_(input.WithData(nullptr)), out_(out.WithData(nullptr)) {
  const Check check(kName);
  check.Out(out, InferOutput(input, num_samples, replacement));
  check.SameDevice("input", input, out);
  CheckState(check, state, out);
}

std::vector<catalogue::Entry> catalogue::RandomFamily() {
  return Describe<Rand, Randn, Randint, Randperm, Multinomial>("random");
}

}  // namespace infini::ops::inline triops_abi
