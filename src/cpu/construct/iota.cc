#include "cpu/engines.h"
#include "cpu/parallel.h"
#include "math/progression.h"

namespace infini::ops::cpu {
namespace {

template <class T>
void Write(T* out, std::int64_t stride, math::Progression values, std::int64_t begin,
           std::int64_t end) {
  for (std::int64_t i = begin; i < end; ++i) out[i * stride] = values.At<T>(i);
}

}  // namespace

void Engines::Iota(const core::Context& /*context*/, core::Operand out, std::int64_t count,
                   std::int64_t stride, math::Progression values) {
  math::Progression::Visit(out.dtype, [&]<class T>(T) {
    ParallelFor(count, sizeof(T), [&](std::int64_t begin, std::int64_t end) {
      Write(static_cast<T*>(out.data), stride, values, begin, end);
    });
  });
}

}  // namespace infini::ops::cpu
