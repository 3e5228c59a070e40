#include "ops/sampling/arguments.h"

#include <optional>

#include "core/runtime/fault.h"
#include "core/tensor/operand.h"

namespace infini::ops::inline triops_abi::base {
namespace {

std::int32_t WidthOf(const std::optional<Tensor>& list) {
  return list ? static_cast<std::int32_t>(list->size(1)) : 0;
}

StridedRows RowsIfGiven(const std::optional<Tensor>& tensor) {
  return tensor ? RowsOf(*tensor) : StridedRows{};
}

// Sets `number` if the parameter is one on the host, and else `rows`.
template <class T, class Number>
void Place(const PerRow<T>& parameter, Number& number, StridedRows& rows) {
  const StridedRows given = RowsOf(parameter.tensor());
  if (!core::IsHostScalar(parameter.tensor())) {
    rows = given;
  } else if constexpr (std::integral<T>) {
    number = given.Integer(0);
  } else {
    number = given.Real(0);
  }
}

}  // namespace

StridedRows RowsOf(const Tensor& tensor) {
  const auto stride = [&](std::size_t d) { return d < tensor.ndim() ? tensor.strides()[d] : 0; };
  return {tensor.data(), stride(0), stride(1), tensor.dtype()};
}

SamplingProblem SamplingProblemOf(SamplingProblem::Result result, const Tensor& logits,
                                  const SamplingFilters& filters, const Tensor& out,
                                  std::int64_t top_count) {
  return {.result = result,
          .rows = static_cast<std::int64_t>(out.size(0)),
          .source_rows = static_cast<std::int64_t>(logits.size(0)),
          .vocabulary = static_cast<std::int32_t>(logits.size(1)),
          .top_count = static_cast<std::int32_t>(top_count),
          .bias_width = WidthOf(filters.bias_tokens),
          .history_width = WidthOf(filters.history)};
}

SamplingData SamplingDataOf(const char* op, const Tensor& logits, const PerRow<std::int64_t>& seed,
                            const PerRow<std::int64_t>& position, const SamplingFilters& filters,
                            const Tensor& out) {
  SamplingData data;
  data.logits = RowsOf(logits);
  data.allowed = RowsIfGiven(filters.allowed);
  data.bias_tokens = RowsIfGiven(filters.bias_tokens);
  data.bias = RowsIfGiven(filters.bias);
  data.history = RowsIfGiven(filters.history);
  data.out = RowsOf(out);
  SamplingRequest& numbers = data.numbers;
  Place(seed, numbers.seed, data.seed);
  Place(position, numbers.position, data.position);
  Place(filters.prompt_length, numbers.prompt_length, data.prompt_length);
  Place(filters.repetition_penalty, numbers.penalties.repetition, data.repetition_penalty);
  Place(filters.frequency_penalty, numbers.penalties.frequency, data.frequency_penalty);
  Place(filters.presence_penalty, numbers.penalties.presence, data.presence_penalty);
  Place(filters.temperature, numbers.temperature, data.temperature);
  Place(filters.min_p, numbers.min_p, data.min_p);
  Place(filters.top_k, numbers.top_k, data.top_k);
  Place(filters.top_p, numbers.top_p, data.top_p);
  numbers.Check([op](core::Fault::Kind kind, Scalar value) { core::Throw({kind, op, value, 0}); });
  return data;
}

}  // namespace infini::ops::inline triops_abi::base
