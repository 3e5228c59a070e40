#pragma once

#include "cpu/copy/concat.h"
#include "cpu/copy/roller.h"
#include "cpu/create/iota.h"
#include "cpu/create/triangle_mask.h"
#include "cpu/elementwise/cross.h"
#include "cpu/elementwise/map.h"
#include "cpu/index/indexed.h"
#include "cpu/linalg/small_matrices.h"
#include "cpu/linalg/solver.h"
#include "cpu/mask/compactor.h"
#include "cpu/matmul/grouped_matmul.h"
#include "cpu/matmul/matmul.h"
#include "cpu/moe/moe.h"
#include "cpu/normalize/normalizers.h"
#include "cpu/ragged/ragged.h"
#include "cpu/reduce/reducer.h"
#include "cpu/scan/extreme_scanner.h"
#include "cpu/scan/scanner.h"
#include "cpu/scatter/scatterer.h"
#include "cpu/search/searchers.h"
#include "cpu/select/selectors.h"
#include "cpu/sets/groupers.h"
#include "cpu/sets/histogram.h"
#include "cpu/sort/sorter.h"
#include "cpu/subscript/linearizer.h"

namespace infini::ops::inline triops_abi::cpu {

// See `lowering::CompleteEngines`.
struct Engines {
  static constexpr bool kIsHost = true;

  using Map = cpu::Map;
  using CrossProduct = cpu::CrossProduct;
  using Concat = cpu::Concat;
  using Roller = cpu::Roller;
  using TriangleMask = cpu::TriangleMask;
  using Indexed = cpu::Indexed;
  using Linearizer = cpu::Linearizer;
  using Reducer = cpu::Reducer;
  using Scatterer = cpu::Scatterer;
  using Compactor = cpu::Compactor;
  using Sorter = cpu::Sorter;
  using TopK = cpu::TopK;
  using Kth = cpu::Kth;
  using Mode = cpu::Mode;
  using Quantiles = cpu::Quantiles;
  using ExtremeScanner = cpu::ExtremeScanner;
  using Searcher = cpu::Searcher;
  using Membership = cpu::Membership;
  using ExpertRouter = cpu::ExpertRouter;
  using Partitioner = cpu::Partitioner;
  using Permuter = cpu::Permuter;
  using Combiner = cpu::Combiner;
  using RowSoftmax = cpu::RowSoftmax;
  using RowNorm = cpu::RowNorm;
  using Histogram = cpu::Histogram;
  using WeightedHistogram = cpu::WeightedHistogram;
  using RunEncoder = cpu::RunEncoder;
  using Distinct = cpu::Distinct;
  using SliceSorter = cpu::SliceSorter;
  using Scanner = cpu::Scanner;
  using SegmentReducer = cpu::SegmentReducer;
  using Repeater = cpu::Repeater;
  using BagInverter = cpu::BagInverter;
  using Matmul = cpu::Matmul;
  using GroupedMatmul = cpu::GroupedMatmul;
  using SmallMatrices = cpu::SmallMatrices;
  using Solver = cpu::Solver;

  static constexpr auto& Iota = cpu::Iota;
};

}  // namespace infini::ops::inline triops_abi::cpu
