#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <type_traits>

namespace infini::ops::inline triops_abi::math {

// Divides by a fixed number with a multiplication and a shift (Granlund and Montgomery). The top
// bit of the divisor and of every dividend must be clear.
template <std::unsigned_integral T>
class Divider {
 public:
  struct Result {
    T quotient;
    T remainder;
  };

  constexpr Divider() = default;
  constexpr explicit Divider(std::int64_t divisor)
      : divisor_(static_cast<T>(divisor > 0 ? divisor : 1)),
        shift_(static_cast<unsigned>(std::bit_width(divisor_ - 1))) {
    magic_ = static_cast<T>((Double{(T{1} << shift_) - divisor_} << kBits) / divisor_ + 1);
  }

  constexpr T divisor() const { return divisor_; }

  constexpr Result Divide(T n) const {
    const T quotient = (static_cast<T>(Double{n} * magic_ >> kBits) + n) >> shift_;
    return {quotient, n - quotient * divisor_};
  }

 private:
  using Double = std::conditional_t<sizeof(T) == 4, std::uint64_t, __uint128_t>;
  static constexpr int kBits = 8 * sizeof(T);

  T divisor_ = 1;
  T magic_ = 1;
  unsigned shift_ = 0;
};

template <std::integral T>
constexpr T CeilDiv(T n, std::type_identity_t<T> divisor) {
  return n / divisor + (n % divisor != 0 ? 1 : 0);
}

}  // namespace infini::ops::inline triops_abi::math
