// `fn::Polygamma` on Highway's vectors, step by step as in math/special.h. The compiler cannot
// vectorise that functor, as the lengths of its loops depend on the element. Here a loop runs until
// all lanes are done, and masks those that finish early.

#include "cpu/elementwise/polygamma.h"

#include <algorithm>

#include "cpu/runtime/isa.h"
#include "math/special.h"

#define HWY_TARGET_INCLUDE "cpu/elementwise/polygamma.cc"
#include <hwy/foreach_target.h>
// Highway's own headers must follow.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
namespace fn = math::fn;

template <class T>
class Polygammas {
 public:
  using Tag = hn::ScalableTag<T>;
  using V = hn::Vec<Tag>;

  explicit Polygammas(int n) : n_(n), factorial_(n) {
    fn::ForBernoulliNumbers<T>([&](int j, double bernoulli) {
      bernoulli_[j - 1] = static_cast<T>(bernoulli);
      rises_[j - 1] = fn::Polygamma::Rise<T>(n, j);
    });
  }

  HWY_INLINE V operator()(V x) const {
    const bool is_even = n_ % 2 == 0;
    const V sign = Broadcast(is_even ? -1 : 1);
    const V skipped = Broadcast(is_even ? 1 : 0);
    const V below = hn::Ceil(x) - x;
    const auto is_negative = x < Broadcast(0);
    V sum =
        Broadcast(0) + sign * Sum(hn::IfThenElse(is_negative, Broadcast(1) - below + skipped, x));
    if (!hn::AllFalse(Tag(), is_negative)) {
      V whole = sum + Sum(below + skipped);
      if (is_even) whole = hn::IfThenZeroElse(below == Broadcast(0.5), whole);
      whole = whole - Sum(Broadcast(1) + hn::Abs(x));
      if (is_even) whole = whole + NearestTwo(below);
      const V nearest_pole =
          hn::IfThenElse(below > Broadcast(0.5), sign, Broadcast(1)) * Broadcast(fn::kInfinity<T>);
      whole = hn::IfThenElse(whole == whole, whole, nearest_pole);
      sum = hn::IfThenElse(is_negative, whole, sum);
    }
    const auto is_pole = hn::And(x <= Broadcast(0), x == hn::Floor(x));
    return hn::IfThenElse(is_pole, sign * Broadcast(fn::kInfinity<T>), sum);
  }

 private:
  static HWY_INLINE V Broadcast(T x) { return hn::Set(Tag(), x); }

  static HWY_INLINE V Power(V scale, V x, int n) {
    if (n % 2 != 0) scale = scale * x;
    V root = Broadcast(1);
    for (n /= 2; n != 0; n >>= 1, x = x * x) {
      if ((n & 1) != 0) root = root * x;
    }
    return scale * root * root;
  }

  HWY_INLINE V NearestTwo(V below) const {
    const V base = Broadcast(factorial_.base);
    const V p = Broadcast(1) / (Broadcast(1) - below);
    const V q = Broadcast(1) / below;
    V term = Broadcast(factorial_.factor) * (Broadcast(1) - Broadcast(2) * below) * p * q;
    V sum = term;
    for (int k = 0; k < n_; ++k) {
      term = term * (q * base);
      sum = hn::MulAdd(sum, p * base, term);
    }
    return sum;
  }

  HWY_INLINE V Sum(V from) const {
    const V base = Broadcast(factorial_.base);
    const V scale = Broadcast(factorial_.factor * factorial_.step);
    const V limit = Broadcast(static_cast<T>(fn::kAsymptoticFrom<T> + n_));
    V sum = Broadcast(0);
    for (auto is_active = from < limit; !hn::AllFalse(Tag(), is_active); is_active = from < limit) {
      sum = sum + hn::IfThenElseZero(is_active, Power(scale, base / from, n_ + 1));
      from = from + hn::IfThenElseZero(is_active, Broadcast(1));
    }
    const V inverse = Broadcast(1) / from;
    V series = Broadcast(0);
    for (int j = fn::kBernoulliCount<T> - 1; j >= 0; --j)
      series = (series + Broadcast(bernoulli_[j])) * (Broadcast(rises_[j]) * inverse * inverse);
    const V rest =
        (Broadcast(1) + series) / Broadcast(static_cast<T>(n_)) + inverse * Broadcast(0.5);
    return sum + Power(Broadcast(factorial_.factor) * rest, base * inverse, n_);
  }

  int n_;
  fn::Polygamma::Factorial<T> factorial_;
  T bernoulli_[fn::kBernoulliCount<T>];
  T rises_[fn::kBernoulliCount<T>];
};

template <class T>
void RunPolygammas(int order, T* out, const T* in, std::int64_t count) {
  const hn::ScalableTag<T> d;
  constexpr std::int64_t kLanes = hn::MaxLanes(d);
  const Polygammas<T> function(order);
  T last[kLanes] = {};
  for (std::int64_t i = 0; i < count; i += kLanes) {
    const bool is_short = count - i < kLanes;
    if (is_short) std::copy(in + i, in + count, last);
    hn::StoreU(function(hn::LoadU(d, is_short ? last : in + i)), d, is_short ? last : out + i);
    if (is_short) std::copy_n(last, count - i, out + i);
  }
}

}  // namespace infini::ops::inline triops_abi::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::inline triops_abi::cpu {

void RunPolygamma(int order, float* out, const float* in, std::int64_t count) {
  TRIOPS_DISPATCH(RunPolygammas<float>)(order, out, in, count);
}

void RunPolygamma(int order, double* out, const double* in, std::int64_t count) {
  TRIOPS_DISPATCH(RunPolygammas<double>)(order, out, in, count);
}

}  // namespace infini::ops::inline triops_abi::cpu
#endif
