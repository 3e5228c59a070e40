#include "gpu/engines.h"

#include "gpu/kernel/launch.h"
#include "gpu/kernel/pack.h"
#include "gpu/kernel/record.h"
#include "math/scalars.h"

namespace infini::ops::TRIOPS_VENDOR {
namespace {

constexpr int kIotaUnroll = 8;

template <class Word>
__global__ void WriteIota(Word* out, std::uint64_t count, std::int64_t stride) {
  ForEachTile<kIotaUnroll>(count, [&](std::uint64_t first) {
    for (int u = 0; u < kIotaUnroll; ++u) {
      const std::uint64_t i = first + u * kThreads;
      if (i < count) out[static_cast<std::int64_t>(i) * stride] = static_cast<Word>(i);
    }
  });
}

__global__ void ConvertValue(core::Operand value, DataType dtype, std::uint64_t* staged,
                             FaultSink faults) {
  const Scalar number = math::ScalarFromBits(LoadBits(value), value.dtype);
  const bool overflows = math::Overflows(number, dtype);
  staged[0] = math::ScalarToBits(number, dtype);
  staged[1] = overflows ? 0 : 1;
  if (overflows)
    Record(faults, core::Fault::Kind::kValueOverflows, number, static_cast<std::int64_t>(dtype));
}

}  // namespace

void Engines::Iota(const core::Context& context, core::Operand out, std::int64_t count,
                   std::int64_t stride) {
  math::VisitWord(ElementSize(out.dtype), [&]<class Word>(Word) {
    Launch(context, WriteIota<Word>, TileGrid(count, kIotaUnroll), static_cast<Word*>(out.data),
           count, stride);
  });
}

void Engines::StageValue(const core::Context& context, core::Operand value, DataType dtype,
                         std::uint64_t* staged) {
  Launch(context, ConvertValue, {.blocks = 1, .threads = 1}, value, dtype, staged,
         SinkFor(context));
}

}  // namespace infini::ops::TRIOPS_VENDOR
