#pragma once

// Test data for the scatter operators, and the naive loops that they are checked against.

#include <cstddef>
#include <cstdint>

#include "support/array.h"
#include "support/draw.h"

#include "base/scatter.h"

namespace infini::ops::testing {

// How indices are distributed over their destinations.
enum class Spread {
  kUniform,
  kZipf,    // A few destinations get most indices.
  kSingle,  // One destination gets all.
  kSorted,
  kRound,  // Round robin: every destination gets an index before any gets another.
};

Spread AnySpread(Draw& draw);

// Sets and uploads indices into `size` destinations. With `wraps`, half of them count from the end.
void FillIndex(Draw& draw, Spread spread, Array& index, std::size_t size, bool wraps = false);

// Sets and uploads elements such that any `most` of them reduce to the same result in any order.
// For a product, `array` must have no stride of 0.
void FillExact(Draw& draw, Merge merge, Array& array, std::size_t most);

struct Merging {
  Merge merge = Merge::kReplace;
  bool include_self = true;
  Real alpha = 1;

  // What `Array::Matches` should make of NaNs afterwards.
  Array::Nans nans() const {
    return merge == Merge::kReplace ? Array::Nans::kKeepTheirBits : Array::Nans::kAreAllAlike;
  }
};

// Each sets the model of `out`, which may be `input`, and skips the indices that are out of range.
// For a scatter, `index` and a `src` of one value are broadcast to `shape`.
void ModelScatter(const Array& input, const Array& index, const Shape& shape, const Array& src,
                  std::size_t axis, const Merging& merging, Array& out);
void ModelSlices(const Array& input, const Array& index, const Array& source, std::size_t axis,
                 const Merging& merging, Array& out);
void ModelPut(const Array& input, const Array& index, const Array& source, const Merging& merging,
              Array& out);

// The `reduce` of `ScatterReduce`.
const char* ReduceName(Merge merge);

// Runs `Scatter` or `ScatterReduce` along dimension 1, with `index` broadcast to `src`.
::testing::AssertionResult ScattersExactly(const Array& input, const Array& index, const Array& src,
                                           const Merging& merging, Array& out);

// An emulated GPU is too slow for large cases.
bool IsEmulated(Device device);

}  // namespace infini::ops::testing
