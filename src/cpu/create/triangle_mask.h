#pragma once

#include <cstdint>
#include <vector>

#include "core/dispatch/context.h"
#include "cpu/elementwise/map.h"
#include "cpu/primitives/walk.h"
#include "math/divider.h"
#include "ops/create/diagonal_layout.h"

namespace infini::ops::inline triops_abi::cpu {

// See `lowering::TriangleMaskEngine`.
class TriangleMask {
 public:
  explicit TriangleMask(base::TriangleLayout layout);

  void Run(const core::Context& context, const Tensor& input, const Tensor& out) const;

 private:
  using Divider = math::Divider<std::uint64_t>;

  std::int64_t OffsetInMatrix(std::int64_t position) const;
  template <class Visit>
  void ForEachSegment(std::int64_t position, std::int64_t length, const Visit& visit) const;
  void Write(char* to, const char* from, std::int64_t stride, const cpu::Run& run,
             bool streams) const;
  void ApplyMask(char* to, const char* from, const cpu::Run& run) const;

  base::TriangleLayout layout_;
  std::int64_t size_ = layout_.element_size;
  Map copy_{layout_.box};
  Divider row_{layout_.columns};
  Divider matrix_;
  std::vector<char> mask_;  // Empty unless the matrices are small.
};

}  // namespace infini::ops::inline triops_abi::cpu
