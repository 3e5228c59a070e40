#include <algorithm>

#include "base/sample.h"
#include "base/top_k_top_p_sampling_from_logits.h"
#include "core/tensor/operand.h"
#include "core/tensor/shape.h"
#include "ops/check.h"
#include "ops/describe.h"
#include "ops/sampling/engine.h"

namespace infini::ops::inline triops_abi {
namespace {

using base::Check;
using enum DataType;

// Two lists of this length can be counted together in 32 bits.
constexpr std::size_t kMaxListLength = std::size_t{1} << 29;

// Returns the number of rows.
std::size_t CheckLogits(const Check& check, const Tensor& logits) {
  if (logits.ndim() != 2)
    check.Fail("logits has shape {}; expected [rows, vocabulary]", core::Bracketed(logits.shape()));
  if (!IsFloatingPoint(logits.dtype()) || logits.dtype() == kFloat64) {
    check.Fail("logits has dtype {}; expected float32, bfloat16 or float16",
               ToString(logits.dtype()));
  }
  if (logits.size(1) == 0 || logits.size(1) > math::sampling::kMaxVocabulary) {
    check.Fail("logits has a vocabulary of {}; expected 1 to {}", logits.size(1),
               math::sampling::kMaxVocabulary);
  }
  return logits.size(0);
}

// Checks the arguments that go with `logits` in a call with `rows` outputs.
class RowChecks {
 public:
  RowChecks(const char* op, const Tensor& logits, std::size_t rows)
      : check_(op), logits_(logits), rows_(rows) {}

  void Out(const char* name, const Tensor& out, const TensorSpec& expected) const {
    check_.Out(name, out, expected);
    Device(name, out);
  }

  void Device(const char* name, const Tensor& tensor) const {
    check_.SameDevice(name, tensor, "logits", logits_);
  }

  void Integers(const char* name, const Tensor& tensor) const {
    if (tensor.dtype() == kInt32 || tensor.dtype() == kInt64) return;
    check_.Fail("{} has dtype {}; expected int32 or int64", name, ToString(tensor.dtype()));
  }

  template <class T>
  void Parameter(const char* name, const PerRow<T>& parameter) const {
    const Tensor& tensor = parameter.tensor();
    std::integral<T> ? Integers(name, tensor) : Reals(name, tensor);
    if (tensor.ndim() != 0 && tensor.shape() != Tensor::Shape{rows_}) {
      check_.Fail("{} has shape {}; expected one number, or [{}] with one for each row", name,
                  core::Bracketed(tensor.shape()), rows_);
    }
    if (!core::IsHostScalar(tensor)) Device(name, tensor);
  }

  void Filters(const SamplingFilters& filters) const {
    if (filters.allowed)
      Out("allowed", *filters.allowed, {{rows_, math::CeilDiv(logits_.size(1), 32)}, kInt32});
    if (filters.bias_tokens.has_value() != filters.bias.has_value())
      check_.Fail("only one of bias_tokens and bias is given; expected both or neither");
    if (filters.bias) {
      List("bias_tokens", *filters.bias_tokens);
      check_.Shape("bias", *filters.bias, filters.bias_tokens->shape());
      Reals("bias", *filters.bias);
      Device("bias", *filters.bias);
    }
    if (filters.history) List("history", *filters.history);
    Parameter("prompt_length", filters.prompt_length);
    Parameter("repetition_penalty", filters.repetition_penalty);
    Parameter("frequency_penalty", filters.frequency_penalty);
    Parameter("presence_penalty", filters.presence_penalty);
    Parameter("temperature", filters.temperature);
    Parameter("min_p", filters.min_p);
    Parameter("top_k", filters.top_k);
    Parameter("top_p", filters.top_p);
  }

 private:
  void Reals(const char* name, const Tensor& tensor) const {
    if (IsFloatingPoint(tensor.dtype())) return;
    check_.Fail("{} has dtype {}; expected a float", name, ToString(tensor.dtype()));
  }

  void List(const char* name, const Tensor& tokens) const {
    if (tokens.ndim() != 2 || tokens.size(0) != rows_) {
      check_.Fail("{} has shape {}; expected [{}, length]", name, core::Bracketed(tokens.shape()),
                  rows_);
    }
    if (tokens.size(1) > kMaxListLength)
      check_.Fail("{} has length {}; expected at most {}", name, tokens.size(1), kMaxListLength);
    Integers(name, tokens);
    Device(name, tokens);
  }

  Check check_;
  const Tensor& logits_;
  std::size_t rows_;
};

}  // namespace

TensorSpec Sample::InferOutput(const Tensor& logits) {
  return {{CheckLogits(Check(kName), logits)}, kInt64};
}

Sample::Sample(const Tensor& logits, const PerRow<std::int64_t>& seed,
               const PerRow<std::int64_t>& position, const SamplingFilters& filters,
               const Tensor& tokens) {
  const TensorSpec spec = InferOutput(logits);
  const RowChecks check(kName, logits, logits.size(0));
  check.Parameter("seed", seed);
  check.Parameter("position", position);
  check.Filters(filters);
  check.Out("tokens", tokens, spec);
}

std::array<TensorSpec, 4> SampleWithLogprobs::InferOutput(const Tensor& logits, std::int64_t n) {
  const Check check(kName);
  const std::size_t rows = CheckLogits(check, logits);
  const std::size_t most = std::min<std::size_t>(logits.size(1), base::kMaxTopCount);
  const auto count = static_cast<std::size_t>(n);
  if (count > most) check.Fail("n is {}; expected 0 to {}", n, most);
  return {
      {{{rows}, kInt64}, {{rows}, kFloat32}, {{rows, count}, kInt64}, {{rows, count}, kFloat32}}};
}

SampleWithLogprobs::SampleWithLogprobs(const Tensor& logits, std::int64_t n,
                                       const PerRow<std::int64_t>& seed,
                                       const PerRow<std::int64_t>& position,
                                       const SamplingFilters& filters, const Tensor& tokens,
                                       const Tensor& logprobs, const Tensor& top_tokens,
                                       const Tensor& top_logprobs) {
  const std::array<TensorSpec, 4> specs = InferOutput(logits, n);
  const RowChecks check(kName, logits, logits.size(0));
  check.Parameter("seed", seed);
  check.Parameter("position", position);
  check.Filters(filters);
  check.Out("tokens", tokens, specs[0]);
  check.Out("logprobs", logprobs, specs[1]);
  check.Out("top_tokens", top_tokens, specs[2]);
  check.Out("top_logprobs", top_logprobs, specs[3]);
}

TensorSpec SamplingProbs::InferOutput(const Tensor& logits) {
  CheckLogits(Check(kName), logits);
  return {logits.shape(), kFloat32};
}

SamplingProbs::SamplingProbs(const Tensor& logits, const SamplingFilters& filters,
                             const Tensor& out) {
  const TensorSpec spec = InferOutput(logits);
  const RowChecks check(kName, logits, logits.size(0));
  check.Filters(filters);
  check.Out("out", out, spec);
}

TensorSpec TopKTopPSamplingFromLogits::InferOutput(const Tensor& logits, Unread /*top_k*/,
                                                   Unread /*top_p*/,
                                                   const std::optional<Tensor>& indices,
                                                   Unread /*filter_apply_order*/,
                                                   Unread /*deterministic*/, Unread /*check_nan*/,
                                                   Unread /*seed*/, Unread /*offset*/) {
  const Check check(kName);
  const std::size_t rows = CheckLogits(check, logits);
  if (!indices) return {{rows}, kInt32};
  if (indices->ndim() != 1)
    check.Fail("indices has shape {}; expected a vector", core::Bracketed(indices->shape()));
  if (rows == 0 && indices->numel() > 0) check.Fail("logits has no rows; expected some to index");
  return {indices->shape(), indices->dtype()};
}

TopKTopPSamplingFromLogits::TopKTopPSamplingFromLogits(
    const Tensor& logits, const PerRow<std::int64_t>& top_k, const PerRow<double>& top_p,
    const std::optional<Tensor>& indices, std::string_view filter_apply_order, bool check_nan,
    std::optional<std::int64_t> /*seed*/, std::optional<std::int64_t> /*offset*/,
    const Tensor& out) {
  const TensorSpec spec = InferOutput(logits, {}, {}, indices);
  if (filter_apply_order != "top_k_first" && filter_apply_order != "joint") {
    Check(kName).Fail(R"(filter_apply_order is "{}"; expected "top_k_first" or "joint")",
                      filter_apply_order);
  }
  if (check_nan) Check(kName).Fail("check_nan is set; expected false: a row with a NaN gives -1");
  const RowChecks check(kName, logits, spec.shape[0]);
  check.Parameter("top_k", top_k);
  check.Parameter("top_p", top_p);
  if (indices) {
    check.Integers("indices", *indices);
    check.Device("indices", *indices);
  }
  check.Out("out", out, spec);
}

std::vector<catalogue::Entry> catalogue::SamplingFamily() {
  return Describe<Sample, SampleWithLogprobs, SamplingProbs, TopKTopPSamplingFromLogits>(
      "sampling");
}

}  // namespace infini::ops::inline triops_abi
