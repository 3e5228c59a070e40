// Validation and output inference of the operators that route tokens to experts and back.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "base/moe_align_block_size.h"
#include "base/moe_permute.h"
#include "base/moe_routing.h"
#include "base/moe_sum.h"
#include "math/divider.h"
#include "ops/check.h"
#include "ops/describe.h"

namespace infini::ops::inline triops_abi {
namespace {

using base::Check;
using enum DataType;
using TensorOrNone = std::optional<Tensor>;

// Ids, slots and positions are int32.
constexpr std::int64_t kMaxCount = INT32_MAX;

std::int64_t SizeOf(const Tensor& tensor, std::int64_t dim) {
  return static_cast<std::int64_t>(tensor.size(dim));
}

TensorSpec Int32Vector(std::int64_t size) { return {{static_cast<Tensor::Size>(size)}, kInt32}; }

// `dims` names the dimensions, as in "[tokens, k]".
void CheckDims(const Check& check, const char* name, const Tensor& tensor, std::string_view dims) {
  if (static_cast<std::ptrdiff_t>(tensor.ndim()) != std::ranges::count(dims, ',') + 1)
    check.Fail("{} has shape {}; expected {}", name, core::Bracketed(tensor.shape()), dims);
}

void CheckDtype(const Check& check, const char* name, const Tensor& tensor,
                std::initializer_list<DataType> allowed) {
  if (std::ranges::count(allowed, tensor.dtype()) > 0) return;
  std::string names;
  for (const DataType& dtype : allowed) {
    names += names.empty() ? "" : &dtype + 1 == allowed.end() ? " or " : ", ";
    names += ToString(dtype);
  }
  check.Fail("{} has dtype {}; expected {}", name, ToString(tensor.dtype()), names);
}

void CheckCount(const Check& check, const char* name, std::int64_t count, std::int64_t least,
                std::int64_t most = kMaxCount) {
  if (count < least || count > most)
    check.Fail("{} is {}; expected {} to {}", name, count, least, most);
}

// Returns the number of slots.
std::int64_t CheckIds(const Check& check, const char* name, const Tensor& ids) {
  CheckDims(check, name, ids, "[tokens, k]");
  check.Index(name, ids);
  const auto slots = static_cast<std::int64_t>(ids.numel());
  CheckCount(check, "tokens * k", slots, 0);
  return slots;
}

void CheckExpertMap(const Check& check, const Tensor& expert_map, const Tensor& topk_ids) {
  CheckDims(check, "expert_map", expert_map, "[experts]");
  check.Index("expert_map", expert_map);
  check.SameDevice("expert_map", expert_map, "topk_ids", topk_ids);
}

// The checks of a router, whose first argument is `logits`.
class RouterCheck : public Check {
 public:
  RouterCheck(const char* op, const char* name, const Tensor& logits)
      : Check(op), name_(name), logits_(logits) {
    CheckDims(*this, name, logits, "[tokens, experts]");
    CheckDtype(*this, name, logits, {kFloat32, kFloat16, kBFloat16});
    CheckCount(*this, "the number of experts", SizeOf(logits, 1), 1);
  }

  TensorSpecPair Infer(const char* k_name, std::int64_t k) const {
    CheckCount(*this, k_name, k, 1, SizeOf(logits_, 1));
    const Tensor::Shape shape{logits_.size(0), static_cast<Tensor::Size>(k)};
    return {{{shape, kFloat32}, {shape, kInt32}}};
  }

  std::array<TensorSpec, 3> Bounds() const {
    const auto [weights, ids] = Infer("k", SizeOf(logits_, 1));
    return {weights, ids, ids};
  }

  void Bias(const Tensor& bias) const {
    Argument("bias", bias, {logits_.size(1)}, {kFloat32, kFloat16, kBFloat16});
  }

  void Scale(double scale) const {
    if (!(std::abs(scale) <= std::numeric_limits<float>::max()))
      Fail("routed_scaling_factor is {}; expected a finite float32", scale);
  }

  void Results(const Tensor::Shape& shape, const Tensor& weights, const Tensor& ids) const {
    Argument("weights", weights, shape, {kFloat32});
    Argument("ids", ids, shape, {kInt32, kUInt32, kInt64});
  }

  // All that `TopkSoftmax` and `TopkSigmoid` share.
  void Ungrouped(const TensorOrNone& bias, const TensorOrNone& is_padding,
                 std::optional<std::int64_t> k, const Tensor& weights, const Tensor& ids,
                 const TensorOrNone& token_expert_indices) const {
    if (!k) CheckDims(*this, "weights", weights, "[tokens, k]");
    const Tensor::Shape shape = Infer("k", k ? *k : SizeOf(weights, 1))[0].shape;
    Results(shape, weights, ids);
    if (bias) Bias(*bias);
    if (is_padding) Argument("is_padding", *is_padding, {shape[0]}, {kBool, kUInt8});
    if (!token_expert_indices) return;
    Argument("token_expert_indices", *token_expert_indices, shape, {kInt32});
    CheckIds(*this, "token_expert_indices", *token_expert_indices);
  }

 private:
  void Argument(const char* name, const Tensor& tensor, const Tensor::Shape& shape,
                std::initializer_list<DataType> dtypes) const {
    Shape(name, tensor, shape);
    CheckDtype(*this, name, tensor, dtypes);
    SameDevice(name, tensor, name_, logits_);
  }

  const char* name_;
  const Tensor& logits_;
};

}  // namespace

TensorSpecPair TopkSoftmax::InferOutput(const Tensor& gating_output, std::int64_t k,
                                        Unread /*renormalize*/) {
  return RouterCheck(kName, "gating_output", gating_output).Infer("k", k);
}

std::array<TensorSpec, 3> TopkSoftmax::InferOutput(const Tensor& gating_output, Unread /*bias*/,
                                                   Unread /*is_padding*/, Unread /*renormalize*/) {
  return RouterCheck(kName, "gating_output", gating_output).Bounds();
}

TopkSoftmax::TopkSoftmax(const Tensor& gating_output, const TensorOrNone& bias,
                         const TensorOrNone& is_padding, std::optional<std::int64_t> k,
                         bool /*renormalize*/, const Tensor& weights, const Tensor& ids,
                         const TensorOrNone& token_expert_indices) {
  const RouterCheck check(kName, "gating_output", gating_output);
  check.Ungrouped(bias, is_padding, k, weights, ids, token_expert_indices);
}

TensorSpecPair TopkSigmoid::InferOutput(const Tensor& gating_output, std::int64_t k,
                                        Unread /*renormalize*/) {
  return RouterCheck(kName, "gating_output", gating_output).Infer("k", k);
}

std::array<TensorSpec, 3> TopkSigmoid::InferOutput(const Tensor& gating_output, Unread /*bias*/,
                                                   Unread /*is_padding*/, Unread /*renormalize*/,
                                                   Unread /*routed_scaling_factor*/) {
  return RouterCheck(kName, "gating_output", gating_output).Bounds();
}

TopkSigmoid::TopkSigmoid(const Tensor& gating_output, const TensorOrNone& bias,
                         const TensorOrNone& is_padding, std::optional<std::int64_t> k,
                         bool /*renormalize*/, double routed_scaling_factor, const Tensor& weights,
                         const Tensor& ids, const TensorOrNone& token_expert_indices) {
  const RouterCheck check(kName, "gating_output", gating_output);
  check.Ungrouped(bias, is_padding, k, weights, ids, token_expert_indices);
  check.Scale(routed_scaling_factor);
}

TensorSpecPair GroupedTopk::InferOutput(const Tensor& scores, Unread /*bias*/,
                                        Unread /*num_expert_group*/, Unread /*topk_group*/,
                                        std::int64_t topk, Unread /*renormalize*/,
                                        Unread /*routed_scaling_factor*/, Unread /*scoring_func*/) {
  return RouterCheck(kName, "scores", scores).Infer("topk", topk);
}

GroupedTopk::GroupedTopk(const Tensor& scores, const Tensor& bias, std::int64_t num_expert_group,
                         std::int64_t topk_group, std::int64_t topk, bool /*renormalize*/,
                         double routed_scaling_factor, std::int64_t scoring_func,
                         const Tensor& weights, const Tensor& ids) {
  const RouterCheck check(kName, "scores", scores);
  check.Results(check.Infer("topk", topk)[0].shape, weights, ids);
  check.Bias(bias);
  check.Scale(routed_scaling_factor);
  const std::int64_t experts = SizeOf(scores, 1);
  if (num_expert_group < 1 || num_expert_group > experts / 2 || experts % num_expert_group != 0) {
    check.Fail("num_expert_group is {}; expected it to divide {} experts into groups of 2 or more",
               num_expert_group, experts);
  }
  CheckCount(check, "topk_group", topk_group, 1, num_expert_group);
  if (const std::int64_t kept = experts / num_expert_group * topk_group; topk > kept)
    check.Fail("topk is {}; expected at most {}, the experts of the kept groups", topk, kept);
  if (scoring_func != 0 && scoring_func != 1)
    check.Fail("scoring_func is {}; expected 0 for none, or 1 for the sigmoid", scoring_func);
}

std::array<TensorSpec, 3> MoeAlignBlockSize::InferOutput(const Tensor& topk_ids,
                                                         Unread /*expert_map*/,
                                                         std::int64_t num_experts,
                                                         std::int64_t block_size) {
  const Check check(kName);
  const std::int64_t slots = CheckIds(check, "topk_ids", topk_ids);
  CheckCount(check, "num_experts", num_experts, 1);
  CheckCount(check, "block_size", block_size, 1);
  const std::int64_t padded = slots + std::min(slots, num_experts) * (block_size - 1);
  CheckCount(check, "the number of ids with their padding", padded, 0);
  return {Int32Vector(padded), Int32Vector(math::CeilDiv(padded, block_size)), Int32Vector(1)};
}

MoeAlignBlockSize::MoeAlignBlockSize(const Tensor& topk_ids, const TensorOrNone& expert_map,
                                     std::int64_t num_experts, std::int64_t block_size,
                                     const Tensor& sorted_token_ids, const Tensor& expert_ids,
                                     const Tensor& num_tokens_post_pad) {
  const Check check(kName);
  const auto [sorted, blocks, total] = InferOutput(topk_ids, {}, num_experts, block_size);
  const auto check_capacity = [&](const char* name, const Tensor& out, Tensor::Size least) {
    if (out.ndim() != 1 || out.size(0) < least) {
      check.Fail("{} has shape {}; expected a vector of at least {} elements", name,
                 core::Bracketed(out.shape()), least);
    }
    CheckCount(check, "the size of an output", SizeOf(out, 0), 0);
    check.Type(name, out, kInt32);
    check.SameDevice(name, out, "topk_ids", topk_ids);
  };
  check_capacity("sorted_token_ids", sorted_token_ids, sorted.shape[0]);
  check_capacity("expert_ids", expert_ids, blocks.shape[0]);
  check.Out("num_tokens_post_pad", num_tokens_post_pad, total);
  check.SameDevice("num_tokens_post_pad", num_tokens_post_pad, "topk_ids", topk_ids);
  if (!expert_map) return;
  check.Shape("expert_map", *expert_map, Int32Vector(num_experts).shape);
  CheckExpertMap(check, *expert_map, topk_ids);
}

std::array<TensorSpec, 3> MoePermute::InferOutput(const Tensor& input, const Tensor& topk_ids,
                                                  std::int64_t num_experts) {
  const Check check(kName);
  CheckDims(check, "input", input, "[tokens, width]");
  CheckIds(check, "topk_ids", topk_ids);
  check.Shape("topk_ids", topk_ids, {input.size(0), topk_ids.size(1)});
  CheckCount(check, "num_experts", num_experts, 1);
  return {TensorSpec{{topk_ids.numel(), input.size(1)}, input.dtype()},
          Int32Vector(num_experts + 1), TensorSpec{topk_ids.shape(), kInt32}};
}

MoePermute::MoePermute(const Tensor& input, const Tensor& topk_ids, std::int64_t num_experts,
                       const Tensor& rows, const Tensor& offsets, const Tensor& inverse) {
  const Check check(kName);
  const std::array specs = InferOutput(input, topk_ids, num_experts);
  check.Out("rows", rows, specs[0]);
  check.Out("offsets", offsets, specs[1]);
  check.Out("inverse", inverse, specs[2]);
  check.SameDevice("topk_ids", topk_ids, "input", input);
  check.SameDevice("rows", rows, "input", input);
  check.SameDevice("offsets", offsets, "input", input);
  check.SameDevice("inverse", inverse, "input", input);
}

TensorSpec MoeUnpermute::InferOutput(const Tensor& rows, const Tensor& inverse,
                                     Unread /*weights*/) {
  const Check check(kName);
  CheckDims(check, "rows", rows, "[rows, width]");
  CheckDtype(check, "rows", rows, {kFloat64, kFloat32, kFloat16, kBFloat16});
  CheckCount(check, "the number of rows", SizeOf(rows, 0), 0);
  CheckIds(check, "inverse", inverse);
  return {{inverse.size(0), rows.size(1)}, rows.dtype()};
}

MoeUnpermute::MoeUnpermute(const Tensor& rows, const Tensor& inverse, const Tensor& weights,
                           const Tensor& out) {
  const Check check(kName);
  check.Out(out, InferOutput(rows, inverse, {}));
  check.Shape("weights", weights, inverse.shape());
  if (weights.dtype() != kFloat32 && weights.dtype() != rows.dtype())
    check.Fail("weights has dtype {}; expected float32 or that of rows", ToString(weights.dtype()));
  check.SameDevice("rows", rows, out);
  check.SameDevice("inverse", inverse, out);
  check.SameDevice("weights", weights, out);
}

TensorSpec MoeSum::InferOutput(const Tensor& input, Unread /*topk_ids*/, Unread /*expert_map*/) {
  const Check check(kName);
  CheckDims(check, "input", input, "[tokens, k, width]");
  CheckDtype(check, "input", input, {kFloat64, kFloat32, kFloat16, kBFloat16});
  CheckCount(check, "k", SizeOf(input, 1), 0);
  return {{input.size(0), input.size(2)}, input.dtype()};
}

MoeSum::MoeSum(const Tensor& input, const TensorOrNone& topk_ids, const TensorOrNone& expert_map,
               const Tensor& out) {
  const Check check(kName);
  check.Out(out, InferOutput(input));
  check.SameDevice("input", input, out);
  if (expert_map && !topk_ids) check.Fail("expert_map is given; expected topk_ids with it");
  if (!topk_ids) return;
  check.Shape("topk_ids", *topk_ids, {input.size(0), input.size(1)});
  CheckIds(check, "topk_ids", *topk_ids);
  check.SameDevice("topk_ids", *topk_ids, out);
  if (expert_map) CheckExpertMap(check, *expert_map, *topk_ids);
}

std::vector<catalogue::Entry> catalogue::MoeFamily() {
  return Describe<TopkSoftmax, TopkSigmoid, GroupedTopk, MoeAlignBlockSize, MoePermute,
                  MoeUnpermute, MoeSum>("moe");
}

}  // namespace infini::ops::inline triops_abi
