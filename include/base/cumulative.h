#pragma once

#include <cstdint>
#include <optional>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

namespace detail {

TensorSpec InferScan(const char* op, const Tensor& input, std::int64_t dim,
                     std::optional<DataType> dtype);
// Returns `dim` counted from the front.
std::int64_t CheckScan(const char* op, const Tensor& input, std::int64_t dim, const Tensor& out);

struct CumulativeSchema {
  using Forms =
      FormList<Form<Elementwise<arg::kInput>, Integer<arg::kDim>, DtypeKeyword, Out<arg::kOut>>>;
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
struct Schema<Cumsum> : detail::CumulativeSchema {
  static constexpr const char* kName = "cumsum";
  static constexpr const char* kDoc =
      "The running sum along `dim`. Without `dtype`, bool and integers give int64.";
};

template <>
struct Schema<Cumprod> : detail::CumulativeSchema {
  static constexpr const char* kName = "cumprod";
  static constexpr const char* kDoc =
      "The running product along `dim`. Without `dtype`, bool and integers give int64.";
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
