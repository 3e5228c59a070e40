#include "gpu/copy/stage_value.h"

#include "gpu/primitives/launch.cuh"
#include "gpu/primitives/pack.cuh"
#include "gpu/primitives/record.cuh"
#include "math/scalars.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {
namespace {

__global__ void ConvertFillValue(core::Operand value, DataType dtype, std::uint64_t* staged,
                                 FaultSink faults) {
  const Scalar number = math::ScalarFromBits(LoadBits(value), value.dtype);
  const bool overflows = math::Overflows(number, dtype);
  staged[0] = overflows ? math::PoisonBits(dtype) : math::ScalarToBits(number, dtype);
  staged[1] = overflows ? 0 : 1;
  if (overflows)
    RecordFault(faults, core::Fault::Kind::kValueOverflows, number,
                static_cast<std::int64_t>(dtype));
}

}  // namespace

void StageValue(const core::Context& context, core::Operand value, DataType dtype,
                std::uint64_t* staged) {
  Launch(context, ConvertFillValue, {.blocks = 1, .threads = 1}, value, dtype, staged,
         SinkFor(context));
}

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
