#pragma once

#include <cstdint>
#include <optional>

#include "base/reduction.h"
#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

namespace detail {

TensorSpec InferScan(const char* op, const Tensor& input, std::int64_t dim,
                     std::optional<DataType> dtype);
// Returns `dim` counted from the front.
std::int64_t CheckScan(const char* op, const Tensor& input, std::int64_t dim, const Tensor& out);

template <class Key>
struct CumulativeSchema {
  using Forms = FormList<Form<Elementwise<arg::kInput>, Integer<arg::kDim>, Out<arg::kOut>>,
                         Shorthand<Elementwise<arg::kInput>, Integer<arg::kDim>,
                                   Optional<arg::kDtype, DataType>, Out<arg::kOut>>>;

  template <class Next>
  static void Forward(const Next& next, const Tensor& input, std::int64_t dim,
                      std::optional<DataType> dtype, const Tensor& out) {
    CheckDtypeOfOut(Schema<Key>::kName, out, dtype);
    next(input, dim, out);
  }
};

}  // namespace detail

// The running sum or product along `dim`. The input is first converted to the dtype of `out`: any
// but bool, and `dtype` if that is given. Integers wrap. The half types accumulate in float32.
template <class Key>
class Cumulative : public Operator<Key> {
 public:
  Cumulative(const Tensor& input, std::int64_t dim, const Tensor& out)
      : input_(input.WithData(nullptr)),
        out_(out.WithData(nullptr)),
        dim_(detail::CheckScan(Key::kName, input, dim, out)) {}

  // Without `dtype`, bool and the integers give int64.
  static TensorSpec InferOutput(const Tensor& input, std::int64_t dim,
                                std::optional<DataType> dtype = std::nullopt) {
    return detail::InferScan(Key::kName, input, dim, dtype);
  }

  virtual void operator()(const Tensor& input, std::int64_t dim, const Tensor& out) const = 0;

 protected:
  Tensor input_, out_;
  std::int64_t dim_;  // Counted from the front.
};

class Cumsum;
class Cumprod;

template <>
struct Schema<Cumsum> : detail::CumulativeSchema<Cumsum> {
  static constexpr const char* kName = "cumsum";
};

template <>
struct Schema<Cumprod> : detail::CumulativeSchema<Cumprod> {
  static constexpr const char* kName = "cumprod";
};

// Each element plus all before it along `dim`.
class Cumsum : public Cumulative<Cumsum> {
 public:
  using Cumulative::Cumulative;
};

// Each element times all before it along `dim`.
class Cumprod : public Cumulative<Cumprod> {
 public:
  using Cumulative::Cumulative;
};

}  // namespace infini::ops::inline triops_abi
