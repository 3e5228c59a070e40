#include "infini/ops/error.h"

#include <string>

#include "core/division_fault.h"
#include "core/fail.h"
#include "core/fault.h"

namespace infini::ops {

Error::~Error() = default;
IndexError::~IndexError() = default;
UnsupportedError::~UnsupportedError() = default;

namespace core {

void Throw(const Fault& fault) {
  if (fault.kind == kDivisionByZero)
    Fail(fault.op, "other has a 0; expected none in a division of integers");
  const std::string value = fault.value.Visit([](auto x) { return fmt::format("{}", x); });
  switch (fault.kind) {
    case Fault::Kind::kIndexOutOfRange:
      Fail<IndexError>(fault.op, "index {} is out of range for size {}", value, fault.limit);
    case Fault::Kind::kShortSource:
      Fail(fault.op, "source has {} elements; expected at least {}, as many as mask selects",
           fault.limit, value);
    case Fault::Kind::kWrongOutputSize:
      Fail(fault.op, "out has size {}; expected {}, the number found, or pass a count", fault.limit,
           value);
    default:
      Fail(fault.op, "value {} overflows {}", value, ToString(static_cast<DataType>(fault.limit)));
  }
}

void ThrowVendorError(const char* backend, const char* action, const char* reason) {
  Fail(backend, "could not {}: {}", action, reason);
}

}  // namespace core
}  // namespace infini::ops
