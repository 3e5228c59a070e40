// Validation and output inference of the operators that look values up in another tensor.

#include <algorithm>
#include <cstdint>

#include "base/isin.h"
#include "base/searchsorted.h"
#include "ops/check.h"
#include "ops/describe.h"

namespace infini::ops::inline triops_abi {

namespace {

using base::Check;

Tensor::Shape ShapeOf(const Term& term) {
  return term.tensor() != nullptr ? term.tensor()->shape() : Tensor::Shape{};
}

void CheckDevice(const Check& check, const char* name, const Term& term, const Tensor& out) {
  if (term.tensor() != nullptr) check.SameDevice(name, *term.tensor(), out);
}

TensorSpec InferPositions(const Check& check, const Tensor& sequence, const Term& input,
                          bool out_int32) {
  if (out_int32 && sequence.size(-1) > INT32_MAX)
    check.Fail("out_int32 is set, but positions up to {} overflow int32", sequence.size(-1));
  return {ShapeOf(input), out_int32 ? DataType::kInt32 : DataType::kInt64};
}

}  // namespace

TensorSpec Searchsorted::InferOutput(const Tensor& sorted_sequence, const Term& input,
                                     Unread /*sorter*/, bool out_int32, Unread /*right*/,
                                     Unread /*side*/) {
  const Check check(kName);
  const Tensor::Shape& rows = sorted_sequence.shape();
  const Tensor::Shape shape = ShapeOf(input);
  if (rows.empty()) check.Fail("sorted_sequence has 0 dimensions; expected at least 1");
  if (rows.size() > 1 &&
      (shape.size() != rows.size() || !std::equal(rows.begin(), rows.end() - 1, shape.begin()))) {
    check.Fail(
        "input has shape {}; expected {}, the shape of sorted_sequence, in all but the last "
        "dimension",
        core::Bracketed(shape), core::Bracketed(rows));
  }
  return InferPositions(check, sorted_sequence, input, out_int32);
}

Searchsorted::Searchsorted(const Tensor& sorted_sequence, const Term& input,
                           const std::optional<Tensor>& sorter, bool out_int32, bool right,
                           std::optional<std::string_view> side, const Tensor& out)
    : right_(right || side == "right") {
  const Check check(kName);
  if (side && side != "left" && side != "right")
    check.Fail(R"(side is "{}"; expected "left" or "right")", *side);
  if (right && side == "left") check.Fail(R"(side is "left", but right is set)");
  check.Out(out, InferOutput(sorted_sequence, input, {}, out_int32));
  check.SameDevice("sorted_sequence", sorted_sequence, out);
  CheckDevice(check, "input", input, out);
  if (!sorter) return;
  check.Index("sorter", *sorter);
  check.Shape("sorter", *sorter, sorted_sequence.shape());
  check.SameDevice("sorter", *sorter, out);
}

TensorSpec Bucketize::InferOutput(const Term& input, const Tensor& boundaries, bool out_int32,
                                  Unread /*right*/) {
  const Check check(kName);
  check.Rank("boundaries", boundaries, 1);
  return InferPositions(check, boundaries, input, out_int32);
}

Bucketize::Bucketize(const Term& input, const Tensor& boundaries, bool out_int32, bool /*right*/,
                     const Tensor& out) {
  const Check check(kName);
  check.Out(out, InferOutput(input, boundaries, out_int32));
  CheckDevice(check, "input", input, out);
  check.SameDevice("boundaries", boundaries, out);
}

TensorSpec Isin::InferOutput(const Term& elements, Unread /*test_elements*/,
                             Unread /*assume_unique*/, Unread /*invert*/) {
  return {ShapeOf(elements), DataType::kBool};
}

Isin::Isin(const Term& elements, const Term& test_elements, bool /*invert*/, const Tensor& out) {
  const Check check(kName);
  check.Shape("out", out, ShapeOf(elements));
  check.Mask("out", out);
  CheckDevice(check, "elements", elements, out);
  CheckDevice(check, "test_elements", test_elements, out);
}

std::vector<catalogue::Entry> catalogue::SearchFamily() {
  return Describe<Searchsorted, Bucketize, Isin>("search");
}

}  // namespace infini::ops::inline triops_abi
