#include "math/cross.h"

#include <array>
#include <cstdint>

#include "cpu/elementwise/cross.h"
#include "cpu/primitives/walk.h"
#include "cpu/runtime/parallel.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

template <class T>
void CrossRow(T* __restrict out, const T* a, const T* b, std::int64_t count,
              const core::Offsets strides, const core::Offsets steps) {
  for (std::int64_t i = 0; i < count; ++i) {
    const auto vector = [&](const T* data, std::size_t k) {
      const T* const first = data + i * strides[k];
      return std::array{first[0], first[steps[k]], first[2 * steps[k]]};
    };
    const std::array product = math::CrossProduct(vector(a, 1), vector(b, 2));
    for (int c = 0; c < 3; ++c) out[i * strides[0] + c * steps[0]] = product[c];
  }
}

}  // namespace

void CrossProduct::Run(const core::Context& /*context*/, const core::Operands& operands) const {
  math::VisitFloatOrWord(operands[0].dtype, [&]<class T>(T) {
    ParallelFor(layout_.count(), 9 * sizeof(T), [&](std::int64_t begin, std::int64_t end) {
      ForEachRun(layout_, begin, end, [&](const cpu::Run& run) {
        const auto first = [&](std::size_t k) {
          return static_cast<T*>(operands[k].data) + run.at[k];
        };
        CrossRow(first(0), first(1), first(2), run.length, layout_.inner().strides, steps_);
      });
    });
  });
}

}  // namespace infini::ops::inline triops_abi::cpu
