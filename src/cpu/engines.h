#pragma once

#include <cstdint>

#include "core/context.h"
#include "core/operand.h"
#include "cpu/index/indexed.h"
#include "cpu/map/map.h"
#include "cpu/parallel.h"
#include "math/types.h"

namespace infini::ops::cpu {

// See src/base/lowering/README.md.
struct Engines {
  static constexpr bool kIsHost = true;

  using Map = cpu::Map;
  using Indexed = cpu::Indexed;

  static void Iota(const core::Context& /*context*/, core::Operand out, std::int64_t count,
                   std::int64_t stride) {
    math::VisitWord(ElementSize(out.dtype), [&]<class Word>(Word) {
      Word* const words = static_cast<Word*>(out.data);
      ParallelFor(count, sizeof(Word), [words, stride](std::int64_t begin, std::int64_t end) {
        for (std::int64_t i = begin; i < end; ++i) words[i * stride] = static_cast<Word>(i);
      });
    });
  }
};

}  // namespace infini::ops::cpu
