#pragma once

#include <cstdint>
#include <optional>

#include "base/sizing.h"
#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class RepeatInterleave;

template <>
struct Schema<RepeatInterleave> {
  static constexpr const char* kName = "repeat_interleave";
  static constexpr const char* kDoc =
      "Each element, or with `dim` each slice, as many times as `repeats` says. Without `input`, "
      "the positions 0, 1, 2, ... are repeated. To allocate the result, a GPU waits for the sum of "
      "`repeats`, unless `output_size` gives it.";
  static constexpr char kRepeats[] = "repeats";
  static constexpr char kOutputSize[] = "output_size";

  using Dim = Default<AttributeOrNone<arg::kDim, std::int64_t>>;
  using OutputSize = Keyword<Default<AttributeOrNone<kOutputSize, std::int64_t>>>;
  template <class... Results>
  using Into = CppOnly<Shorthand<InOrNone<arg::kInput>, In<kRepeats>, Dim, Results...>>;
  using Forms =
      FormList<Into<Out<arg::kOut>>, Into<Out<arg::kOut>, Out<arg::kCount>>,
               Shorthand<In<arg::kInput>, In<kRepeats>, Dim, OutputSize, Allocated<arg::kOut>>,
               Form<In<arg::kInput>, Integer<kRepeats>, Dim, OutputSize, Out<arg::kOut>>,
               Shorthand<In<kRepeats>, OutputSize, Allocated<arg::kOut>>>;

  using IntegerOrNone = std::optional<std::int64_t>;

  static void Forward(const auto& next, const std::optional<Tensor>& input, const Tensor& repeats,
                      IntegerOrNone dim, const Tensor& out, const Sizing& sizing = {}) {
    next(input, repeats, dim, IntegerOrNone(), out, sizing);
  }

  static void Forward(const auto& next, const std::optional<Tensor>& input, const Tensor& repeats,
                      IntegerOrNone dim, IntegerOrNone output_size, const Allocator& out) {
    next(input, repeats, dim, output_size, Placeholder(input, repeats, dim, output_size),
         Sizing(out));
  }

  static void Forward(const auto& next, const Tensor& repeats, IntegerOrNone output_size,
                      const Allocator& out) {
    Forward(next, std::nullopt, repeats, std::nullopt, output_size, out);
  }

  // Stands for an `out` that is yet to be allocated.
  static Tensor Placeholder(const std::optional<Tensor>& input, const Tensor& repeats,
                            IntegerOrNone dim, IntegerOrNone output_size);
};

// Without `dim`, the elements are taken in row-major order, and `out` is a vector. A tensor of
// `repeats` is int32 or int64, and has one count for each element or slice, or one for all. Without
// `input`, `out` has its dtype.
//
// The sum of the counts is treated as in `MaskedSelect`: it must be the size of `out`, or that size
// is a capacity and the sum goes to `count`, or `out` comes from an `Allocator`. What a capacity
// has beyond the sum becomes zero. A negative count is bad data.
class RepeatInterleave : public Operator<RepeatInterleave> {
 public:
  RepeatInterleave(const std::optional<Tensor>& input, const Tensor& repeats,
                   std::optional<std::int64_t> dim, std::optional<std::int64_t> output_size,
                   const Tensor& out, const Sizing& sizing);
  RepeatInterleave(const Tensor& input, std::int64_t repeats, std::optional<std::int64_t> dim,
                   std::optional<std::int64_t> output_size, const Tensor& out);

  // With a tensor of `repeats`, the size along `dim` is `output_size`, or 0 if that is absent.
  static TensorSpec InferOutput(const std::optional<Tensor>& input, const Tensor& repeats,
                                std::optional<std::int64_t> dim = std::nullopt,
                                std::optional<std::int64_t> output_size = std::nullopt);
  static TensorSpec InferOutput(const Tensor& repeats,
                                std::optional<std::int64_t> output_size = std::nullopt);
  static TensorSpec InferOutput(const Tensor& input, std::int64_t repeats,
                                std::optional<std::int64_t> dim = std::nullopt,
                                std::optional<std::int64_t> output_size = std::nullopt);

  virtual void operator()(const std::optional<Tensor>& input, const Tensor& repeats,
                          std::optional<std::int64_t> dim, std::optional<std::int64_t> output_size,
                          const Tensor& out, const Sizing& sizing) const = 0;
  virtual void operator()(const Tensor& input, std::int64_t repeats,
                          std::optional<std::int64_t> dim, std::optional<std::int64_t> output_size,
                          const Tensor& out) const = 0;

 protected:
  std::int64_t dim_ = 0;  // Counted from the front of `out`.
  // The input, seen as [`outer_`, `length_`, `inner_`] with `dim_` in the middle.
  std::int64_t outer_ = 1, length_ = 0, inner_ = 1;

 private:
  void Measure(const Tensor& input, std::optional<std::int64_t> dim);
};

}  // namespace infini::ops::inline triops_abi
