#include "infini/ops/error.h"

#include <cstdio>
#include <string>

#include "core/runtime/fail.h"
#include "core/runtime/fault.h"
#include "core/tensor/numbers.h"

namespace infini::ops::inline triops_abi {

Error::~Error() = default;
IndexError::~IndexError() = default;
LinAlgError::~LinAlgError() = default;
UnsupportedError::~UnsupportedError() = default;

namespace core {
namespace {

[[noreturn]] void FailInRow(const Fault& fault, const char* name, const char* expected) {
  Fail(fault.op, "{} is {} in row {}; expected {}", name, Text(fault.value), fault.limit, expected);
}

}  // namespace

void Throw(const Fault& fault) {
  const std::string value = core::Text(fault.value);
  switch (fault.kind) {
    case Fault::Kind::kIndexOutOfRange:
      Fail<IndexError>(fault.op, "index {} is out of range for size {}", value, fault.limit);
    case Fault::Kind::kShortSource:
      Fail(fault.op, "source has {} elements; expected at least {}, as many as mask selects",
           fault.limit, value);
    case Fault::Kind::kWrongOutputSize:
      Fail(fault.op, "out has size {}; expected {}, the number found, or pass a count", fault.limit,
           value);
    case Fault::Kind::kWrongMaskCount:
      Fail(fault.op, "a mask has {} true elements; expected {}, as values or another index has",
           value, fault.limit);
    case Fault::Kind::kDivisionByZero:
      Fail(fault.op, "other has a 0; expected none in a division of integers");
    case Fault::Kind::kSingular:
      Fail<LinAlgError>(fault.op, "matrix {} of the batch is singular: pivot {} is 0", value,
                        fault.limit);
    case Fault::Kind::kNotPositiveDefinite:
      Fail<LinAlgError>(
          fault.op,
          "matrix {} of the batch is not positive definite: its leading minor of order {} is not",
          value, fault.limit);
    case Fault::Kind::kRankDeficient:
      Fail<LinAlgError>(
          fault.op,
          R"(matrix {} of the batch does not have full rank, which the driver "gels" needs)",
          value);
    case Fault::Kind::kNoConvergence:
      Fail<LinAlgError>(fault.op,
                        "the iteration did not converge on matrix {} of the batch, which may hold "
                        "NaN or an infinity",
                        value);
    case Fault::Kind::kBadLength:
      Fail(fault.op, "a count is {}; expected none below 0, and a sum that fits in int64", value);
    case Fault::Kind::kWrongTotalLength:
      Fail(fault.op, "the counts add up to {}; expected {}", value, fault.limit);
    case Fault::Kind::kBadOffset:
      Fail(fault.op, "offset {} is out of place; expected offsets that run from 0 to {}, in order",
           value, fault.limit);
    case Fault::Kind::kNotAFraction:
      Fail(fault.op, "q is {}; expected 0 to 1", value);
    case Fault::Kind::kNegativeElement:
      Fail(fault.op, "input has the element {}; expected none below 0", value);
    case Fault::Kind::kRangeNotFinite:
      Fail(fault.op, "input has the element {}; expected finite ones, or pass min and max", value);
    case Fault::Kind::kBadSequence:
      Fail(fault.op,
           "a sequence has length {}; expected from the number of its queries to {}, which its row "
           "of block_table holds",
           value, fault.limit);
    case Fault::Kind::kBadTemperature:
      FailInRow(fault, "temperature", "a finite number of 0 or more");
    case Fault::Kind::kBadTopK:
      FailInRow(fault, "top_k", "0 or more");
    case Fault::Kind::kBadTopP:
      FailInRow(fault, "top_p", "above 0, and at most 1");
    case Fault::Kind::kBadMinP:
      FailInRow(fault, "min_p", "0 to 1");
    case Fault::Kind::kBadRepetitionPenalty:
      FailInRow(fault, "repetition_penalty", "a finite number above 0");
    case Fault::Kind::kBadPenalty:
      FailInRow(fault, "frequency_penalty or presence_penalty", "a finite number");
    case Fault::Kind::kBadPromptLength:
      FailInRow(fault, "prompt_length", "0 or more");
    case Fault::Kind::kBadWeight:
      FailInRow(fault, "a weight", "finite weights of 0 or more");
    case Fault::Kind::kTooFewWeights:
      FailInRow(fault, "the number of weights above 0",
                "at least 1, and without replacement at least num_samples");
    case Fault::Kind::kValueOverflows:
      break;
  }
  Fail(fault.op, "value {} overflows {}", value, ToString(static_cast<DataType>(fault.limit)));
}

void PrintUncollected(const Error& error) {
  std::fprintf(stderr, "triops: a GPU met bad data, and no later call reported it: %s\n",
               error.what());
}

void ThrowVendorError(const char* backend, const char* action, const char* reason) {
  Fail(backend, "could not {}: {}", action, reason);
}

}  // namespace core
}  // namespace infini::ops::inline triops_abi
