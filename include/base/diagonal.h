#pragma once

// Operators on a diagonal of a matrix: 0 is the main one, and positive ones lie above it.

#include <cstdint>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Diag;
class Tril;
class Triu;

namespace detail {

template <class Input>
struct DiagonalSchema {
  using Forms = FormList<Form<Input, Default<Integer<arg::kDiagonal>, 0>, Out<arg::kOut>>>;
};

TensorSpec InferTriangle(const char* op, const Tensor& input);
void CheckTriangle(const char* op, const Tensor& input, const Tensor& out);

}  // namespace detail

template <>
struct Schema<Diag> : detail::DiagonalSchema<In<arg::kInput>> {
  static constexpr const char* kName = "diag";
  static constexpr const char* kDoc =
      "That diagonal of a matrix, or a square matrix with a vector on that diagonal.";
};

template <>
struct Schema<Tril> : detail::DiagonalSchema<Elementwise<arg::kInput>> {
  static constexpr const char* kName = "tril";
  static constexpr const char* kDoc = "Each matrix with zeros above that diagonal.";
};

template <>
struct Schema<Triu> : detail::DiagonalSchema<Elementwise<arg::kInput>> {
  static constexpr const char* kName = "triu";
  static constexpr const char* kDoc = "Each matrix with zeros below that diagonal.";
};

// Of a matrix, its `diagonal`. Of a vector, the square matrix that has it there, and else zeros.
class Diag : public Operator<Diag> {
 public:
  Diag(const Tensor& input, std::int64_t diagonal, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, std::int64_t diagonal = 0);

  virtual void operator()(const Tensor& input, std::int64_t diagonal, const Tensor& out) const = 0;

 protected:
  Tensor input_, out_;
  std::int64_t diagonal_;
};

// Zeroes one side of `diagonal` in each matrix of the last two dimensions. `out` may be `input`.
template <class Key>
class Triangle : public Operator<Key> {
 public:
  Triangle(const Tensor& input, std::int64_t diagonal, const Tensor& out)
      : input_(input.WithData(nullptr)), out_(out.WithData(nullptr)), diagonal_(diagonal) {
    detail::CheckTriangle(Key::kName, input, out);
  }

  static TensorSpec InferOutput(const Tensor& input, Unread /*diagonal*/ = {}) {
    return detail::InferTriangle(Key::kName, input);
  }

  virtual void operator()(const Tensor& input, std::int64_t diagonal, const Tensor& out) const = 0;

 protected:
  Tensor input_, out_;
  std::int64_t diagonal_;
};

// Keeps the diagonal and what is below it.
class Tril : public Triangle<Tril> {
 public:
  using Triangle::Triangle;
};

// Keeps the diagonal and what is above it.
class Triu : public Triangle<Triu> {
 public:
  using Triangle::Triangle;
};

}  // namespace infini::ops::inline triops_abi
