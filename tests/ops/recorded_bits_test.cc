// Exact operators, random numbers and sampling give the same bits on every processor. The digests
// here were recorded on x86-64, and every instruction set of x86-64 and aarch64 must repeat them.
// Other tests tell whether the results are right. A failure prints the digest that it found.

#include <infini/ops/catalogue.h>

#include <bit>
#include <cmath>
#include <cstdlib>
#include <deque>
#include <map>
#include <random>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/copy.h"
#include "ops/sampling/requests.h"
#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

using enum DataType;
using catalogue::Value;
using namespace std::string_view_literals;

using RecordedBitsTest = DeviceTest;
INSTANTIATE_TEST_SUITE_P(, RecordedBitsTest, ::testing::Values("cpu"),
                         [](const auto& test) { return test.param; });

// What is promised of an operator's floats.
enum Promise {
  kMoves,     // All their bits.
  kComputes,  // All but the sign and the payload of a NaN, which x86-64 and aarch64 set
              // differently.
  kRounds,    // Nothing, so only its integers are compared.
};

class Digest {
 public:
  void Add(const Array& array, Promise promise) {
    const DataType dtype = array.dtype();
    const bool merges_nans = promise == kComputes && IsFloatingPoint(dtype);
    const std::uint64_t infinity = merges_nans ? Encode(INFINITY, dtype) : 0;
    const std::uint64_t magnitude = ~std::uint64_t{0} >> (65 - 8 * ElementSize(dtype));
    for (const std::uint64_t bits : array.Flat()) {
      const bool is_merged = merges_nans && (bits & magnitude) > infinity;
      state_ = std::rotl(state_ ^ (is_merged ? magnitude : bits), 29) * 0x9e3779b97f4a7c15;
    }
  }

  ::testing::AssertionResult Is(std::uint32_t recorded) const {
    if (state_ >> 32 == recorded) return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure()
           << (::testing::Message() << "the digest is 0x" << std::hex << (state_ >> 32));
  }

 private:
  std::uint64_t state_ = 1;
};

// The operands of one dtype. They do not come from `Draw`, whose choices may depend on the order in
// which a compiler evaluates arguments.
class Operands {
 public:
  explicit Operands(DataType dtype) : dtype_(dtype) {}

  // Arbitrary bits, small numbers of which many are equal, and the values at which conversions,
  // comparisons and rounding have their special cases.
  Tensor Hard(const Shape& shape, bool is_divisor = false) {
    constexpr Real kEdges[] = {0,       0.5,     2.5,      65504,    65520,
                               0x1p-25, 0x1p-24, 0x1p-133, 0x1p-149, 0x1p-1074,
                               0x1p31,  0x1p32,  0x1p63,   0x1p64,   INFINITY};
    return Filled(dtype_, shape, [&](const Place& /*at*/) {
      std::uint64_t bits = engine_() >> (64 - 8 * ElementSize(dtype_));
      const std::uint64_t choice = engine_();
      const Real sign = choice / 4 % 2 == 0 ? 1 : -1;
      if (choice % 4 == 0 || dtype_ == kBool) bits = Encode(sign * (choice / 8 % 40) / 4, dtype_);
      if (choice % 4 == 1 && IsFloatingPoint(dtype_))
        bits = Encode(sign * kEdges[choice / 8 % std::size(kEdges)], dtype_);
      return bits == 0 && is_divisor && !IsFloatingPoint(dtype_) ? 1 : bits;
    });
  }

  // Numbers from 0 to 128, with all the digits of the dtype.
  Tensor Moderate(const Shape& shape) {
    return Filled(dtype_, shape, [&](const Place& /*at*/) {
      return Encode(static_cast<Real>(engine_() >> 11) * 0x1p-46L, dtype_);
    });
  }

  Tensor Below(std::size_t limit, DataType dtype, const Shape& shape) {
    return Filled(dtype, shape, [&](const Place& /*at*/) { return engine_() % limit; });
  }

 private:
  Tensor Filled(DataType dtype, const Shape& shape, const BitsAt& bits_at) {
    return arrays_.emplace_back(Device{}, dtype, shape).Fill(bits_at);
  }

  DataType dtype_;
  std::mt19937_64 engine_{1};  // NOLINT(cert-msc51-cpp): the digests need this sequence.
  std::deque<Array> arrays_;
};

// Long enough for the vector loops and their remainders.
const Shape kShape{3, 1501};

struct Case {
  std::uint32_t digest;  // Of the results in all the dtypes that the operator takes.
  Promise promise;
  const char* op;
  std::vector<Value> inputs;  // The others take their defaults.
};

std::vector<Case> CasesOf(Operands& operands, DataType dtype) {
  const Tensor x = operands.Hard(kShape);
  const Tensor y = operands.Hard(kShape, /*is_divisor=*/true);
  const Tensor moderate = operands.Moderate(kShape);
  const Tensor index = operands.Below(kShape[1], kInt64, kShape);
  const Tensor mask = operands.Below(2, kBool, kShape);
  const Tensor shifts = operands.Below(70, IsInteger(dtype) ? dtype : kInt8, kShape);
  const Tensor slots = operands.Below(kShape[0], kInt32, {4, 3});
  const Tensor weights = operands.Moderate({4, 3});
  const Scalar last(-1), seed(7), offset(3);
  const Dims size{3, 1501};
  return {
      {0x3da326e2, kComputes, "abs", {x}},
      {0x61089d4b, kComputes, "neg", {x}},
      {0x50401c87, kComputes, "sign", {x}},
      {0x2e6d9702, kComputes, "ceil", {x}},
      {0x685480a7, kComputes, "floor", {x}},
      {0x0119a9c0, kComputes, "trunc", {x}},
      {0xe7baeb95, kComputes, "round", {x}},
      {0x0b70ba32, kComputes, "frac", {x}},
      {0x2ac54476, kComputes, "relu", {x}},
      {0xc736bf7a, kComputes, "reciprocal", {x}},
      {0xcfb595c7, kComputes, "sqrt", {x}},
      {0xef4efcec, kComputes, "add", {x, y}},
      {0x52283cc7, kComputes, "sub", {x, y}},
      {0x36a4cdbe, kComputes, "mul", {x, y}},
      {0xf1fe0220, kComputes, "div", {x, y}},
      {0x33463b5e, kComputes, "div", {x, y, "floor"sv}},
      {0x8d0e7c64, kComputes, "div", {x, y, "trunc"sv}},
      {0x6a6384c8, kComputes, "fmod", {x, y}},
      {0xb5fc8826, kComputes, "remainder", {x, y}},
      {0x1c9b6d47, kComputes, "maximum", {x, y}},
      {0x48bce056, kComputes, "minimum", {x, y}},
      {0xdac1dbb8, kComputes, "clamp", {x, y, moderate}},
      {0x088e78f2, kRounds, "pow", {x, shifts}},
      {0x9e26a83d, kRounds, "bitwise_left_shift", {x, shifts}},
      {0x3b22f460, kRounds, "bitwise_right_shift", {x, shifts}},
      {0x9ed53ed0, kMoves, "lt", {x, y}},
      {0x5a246db5, kMoves, "ge", {x, Scalar(-0.5)}},
      {0x35ad8986, kMoves, "eq", {x, y}},
      {0x16fb88a9, kMoves, "logical_and", {x, y}},
      {0x707dff92, kMoves, "where", {mask, x, y}},
      {0xfdbd3ffc, kMoves, "flip", {x, Dims{1}}},
      {0xb740b083, kMoves, "tril", {x.Transpose(0, 1)}},
      {0x4b1b93ad, kMoves, "gather", {x, index, last}},
      {0xb0a25692, kMoves, "scatter", {x, index, y, last}},
      {0x4afe5489, kComputes, "scatter_reduce", {x, index, y, last, "amax"sv}},
      {0x554b59b3, kRounds, "scatter_add", {x, index, y, last}},
      {0x874486b9, kMoves, "masked_select", {x, mask}},
      {0x6ae63a42, kMoves, "nonzero", {x}},
      {0x79783da5, kMoves, "sort", {x}},
      {0x79612c71, kMoves, "sort", {x, Scalar(0), Scalar(true)}},
      {0xcccf523b, kMoves, "topk", {x, Scalar(50)}},
      {0x9fb354ff, kMoves, "kthvalue", {x, Scalar(700)}},
      {0x5849b223, kMoves, "nanmedian", {x, last}},
      {0xa8743ddd, kMoves, "mode", {x}},
      {0x4910a966, kComputes, "quantile", {moderate, Scalar(0.3), Scalar(0)}},
      {0xd2446c86, kComputes, "nanquantile", {x, Scalar(0.3), Scalar(0)}},
      {0x425817c3, kMoves, "isin", {x, y}},
      {0x467be89c, kMoves, "unique", {x, Scalar(true), Scalar(true), Scalar(true)}},
      {0x386d9b63, kMoves, "histc", {moderate, Scalar(997)}},
      {0xa6055e9b, kMoves, "cummax", {x, Scalar(0)}},
      {0x281ff357, kRounds, "cumsum", {x, last}},
      {0x83a6037a, kRounds, "sum", {x, Dims{1}}},
      {0x701e58bc, kRounds, "prod", {x, Dims{0}}},
      {0xb07b2883, kMoves, "amax", {x, Dims{0}}},
      {0x4b5cdac3, kMoves, "argmin", {moderate, last}},
      {0x62b852b5, kComputes, "aminmax", {x, Scalar(0)}},
      {0x2cc043a2, kRounds, "mm", {x, y.Transpose(0, 1)}},
      {0xd1a4739f, kComputes, "moe_sum", {moderate.Unsqueeze(0)}},
      {0xa60396c2, kComputes, "moe_unpermute", {moderate, slots, weights}},
      {0x2e926d8b, kMoves, "rand", {size, seed, offset, dtype}},
      {0xab25686a, kMoves, "randn", {size, seed, offset, dtype}},
      {0x8fa31e56, kMoves, "randint", {Scalar(0), Scalar(100), size, seed, offset, dtype}},
      {0xe2983906, kMoves, "randperm", {Scalar(100), seed, offset, dtype}},
      {0x116ef3b8, kMoves, "multinomial", {moderate, Scalar(200), Scalar(true), seed}},
      {0xb6de012e, kMoves, "multinomial", {moderate, Scalar(200), Scalar(false), seed}},
  };
}

// Of the forms that take these inputs, the one with the most results: it has the `count`, if any.
const catalogue::Form& FormOf(const Case& each) {
  const catalogue::Form* best = nullptr;
  for (const catalogue::Form& form : catalogue::Find(each.op).forms) {
    bool fits = form.CanInfer() && form.input_count >= each.inputs.size();
    for (std::size_t i = 0; fits && i < form.input_count; ++i) {
      const catalogue::Parameter& input = form.parameters[i];
      fits =
          i < each.inputs.size() ? input.Accepts(each.inputs[i]) : input.default_value.has_value();
    }
    if (fits && (best == nullptr || form.results().size() > best->results().size())) best = &form;
  }
  if (best == nullptr) throw std::invalid_argument(std::string(each.op) + " has no such form");
  return *best;
}

// Adds nothing if the operator refuses the dtype.
void AddResults(const Case& each, Digest& digest) {
  const catalogue::Form& form = FormOf(each);
  std::vector<Value> arguments = each.inputs;
  for (const catalogue::Parameter& input : form.inputs().subspan(arguments.size()))
    arguments.push_back(input.default_value.value_or(Value{}));
  arguments.resize(form.parameters.size());
  std::deque<Array> results;
  const std::string refusal = Refusal([&] {
    form.InferOutputs(arguments);
    for (Value& result : std::span(arguments).subspan(form.input_count)) {
      if (const Tensor* const like = std::get_if<Tensor>(&result))
        result = results.emplace_back(Device{}, like->dtype(), Shape(like->shape())).tensor();
    }
    form.Call({}, {}, arguments);
  });
  if (refusal != "no error") return;
  for (Array& result : results) digest.Add(result.Fetch(), each.promise);
}

TEST_P(RecordedBitsTest, ExactOperators) {
  std::map<std::size_t, Digest> digests;
  std::vector<Case> cases;
  for (const DataType dtype : kAllTypes) {
    Operands operands(dtype);
    cases = CasesOf(operands, dtype);
    for (std::size_t i = 0; i < cases.size(); ++i) {
      if (cases[i].promise != kRounds || !IsFloatingPoint(dtype)) AddResults(cases[i], digests[i]);
    }
  }
  for (std::size_t i = 0; i < cases.size(); ++i)
    EXPECT_TRUE(digests[i].Is(cases[i].digest)) << cases[i].op;
}

TEST_P(RecordedBitsTest, ConversionsBetweenAllDtypes) {
  Digest digest;
  for (const DataType from : kAllTypes) {
    Operands operands(from);
    const Tensor x = operands.Hard(kShape);
    for (const DataType to : kAllTypes) {
      Array out({}, to, kShape);
      Copy::Call(x, out);
      digest.Add(out.Fetch(), from == to ? kMoves : kComputes);
    }
  }
  EXPECT_TRUE(digest.Is(0x58ed65b3));
}

// A rounding error seldom changes a token, so this also takes the probabilities and their logs.
// TRIOPS_SAMPLING_REQUESTS=100000 goes on to the second digest.
TEST_P(RecordedBitsTest, RandomSamplingRequests) {
  constexpr std::pair<std::size_t, std::uint32_t> kRecorded[] = {{1000, 0x68b6c562},
                                                                 {100000, 0xebe8aa22}};
  const char* const given = std::getenv("TRIOPS_SAMPLING_REQUESTS");
  Digest digest;
  std::size_t done = 0;
  for (const auto& [count, recorded] : kRecorded) {
    if (done > 0 && (given == nullptr || std::stoul(given) < count)) break;
    while (done < count) {
      Draw draw({}, done);
      const std::size_t vocabulary = 1 + draw.Below(done % 10 == 0 ? 40000 : 900);
      const std::size_t rows = 1 + draw.Below(vocabulary > 1000 ? 4 : 100);
      const DataType dtype = draw.Of({kFloat32, kBFloat16, kFloat16});
      const Batch batch({}, dtype, AnyRequests(draw, dtype, rows, vocabulary));
      digest.Add(batch.Tokens(), kMoves);
      digest.Add(batch.Probs(), kComputes);
      for (const Array& out : batch.WithLogprobs(1)) digest.Add(out, kComputes);
      done += rows;
    }
    EXPECT_TRUE(digest.Is(recorded)) << "after " << count << " requests";
  }
}

}  // namespace
}  // namespace infini::ops::testing
