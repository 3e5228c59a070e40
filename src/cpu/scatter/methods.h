#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "core/dispatch/context.h"
#include "core/dispatch/workspace.h"
#include "core/tensor/layout.h"
#include "cpu/runtime/team.h"
#include "ops/scatter/scatter_layout.h"

namespace infini::ops::inline triops_abi::cpu::scatter {

using base::ScatterLayout;

inline constexpr std::size_t kOut = ScatterLayout::kOut;
inline constexpr std::size_t kIndex = ScatterLayout::kIndex;
inline constexpr std::size_t kSource = ScatterLayout::kSource;

// From this width, a row repays the sorting of its index.
inline constexpr std::int64_t kNarrowestRow = 8;

// One way to write by index, for a layout that is not empty. operators.cc chooses among them.
class Method {
 public:
  virtual ~Method() = default;

  // Whether `Run` copies what no index names. If not, it is given `out` as `input`, after a copy.
  virtual bool CopiesInput() const = 0;
  // Whether `Run` reads all indices before it writes, and returns false for one that is out of
  // range. If not, it is given only good ones.
  virtual bool ChecksIndices() const { return false; }
  virtual bool Run(const core::Context& context, const ScatterLayout::Data& data) const = 0;
};

using MakeMethod = std::unique_ptr<Method>(const ScatterLayout& layout, core::Workspace& workspace);

// Each is in the file of its name.
MakeMethod MakeDirect, MakePrivatized, MakePartitioned, MakeSortReduce;

// How many elements, contiguous in `out` and in the source, each index stands for.
std::int64_t RowLength(const ScatterLayout& layout);

// For methods that go element by element: each element of the slice has a line of its own.
core::Layout ElementSegments(const ScatterLayout& layout);

// Whether neighbours in the memory of `out` belong to different `segments`, as a matrix's columns
// do.
bool AreInterleaved(const core::Layout& segments, const ScatterLayout& layout);

inline std::int64_t Wrapped(std::int64_t index, std::int64_t size) {
  return index + (index >> 63 & size);
}

}  // namespace infini::ops::inline triops_abi::cpu::scatter
