#include "infini/ops/error.h"

#include <cstdio>
#include <string>
#include <string_view>

#include "core/runtime/fail.h"
#include "core/runtime/fault.h"
#include "core/tensor/numbers.h"

namespace infini::ops::inline triops_abi {

Error::~Error() = default;
IndexError::~IndexError() = default;
LinAlgError::~LinAlgError() = default;
UnsupportedError::~UnsupportedError() = default;

namespace core {

void Throw(const Fault& fault) {
  const std::string value = core::Text(fault.value);
  switch (fault.kind) {
    case Fault::Kind::kIndexOutOfRange:
      Fail<IndexError>(fault.op, "index {} is out of range for size {}", value, fault.limit);
    case Fault::Kind::kShortSource:
      Fail(fault.op, "source has {} elements; expected at least {}, as many as mask selects",
           fault.limit, value);
    case Fault::Kind::kWrongOutputSize:
      // There it is not `out` that has the size.
      if (fault.op == std::string_view("index_put")) {
        Fail(fault.op, "a mask has {} true elements; expected {}, as values or another index has",
             value, fault.limit);
      }
      Fail(fault.op, "out has size {}; expected {}, the number found, or pass a count", fault.limit,
           value);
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
