#pragma once

#include "gpu/copy/concat.h"
#include "gpu/copy/host_transfer.h"
#include "gpu/copy/roller.h"
#include "gpu/copy/stage_value.h"
#include "gpu/create/iota.h"
#include "gpu/create/triangle_mask.h"
#include "gpu/elementwise/cross.h"
#include "gpu/elementwise/map.h"
#include "gpu/index/indexed.h"
#include "gpu/linalg/small_matrices.h"
#include "gpu/linalg/solver.h"
#include "gpu/mask/compactor.h"
#include "gpu/matmul/matmul.h"
#include "gpu/moe/moe.h"
#include "gpu/normalize/normalizers.h"
#include "gpu/ragged/ragged.h"
#include "gpu/reduce/reducer.h"
#include "gpu/scan/extreme_scanner.h"
#include "gpu/scan/scanner.h"
#include "gpu/scatter/scatterer.h"
#include "gpu/search/searchers.h"
#include "gpu/select/selectors.h"
#include "gpu/sets/groupers.h"
#include "gpu/sets/histogram.h"
#include "gpu/sort/sorter.h"
#include "gpu/subscript/linearizer.h"
#include "vendor_api.h"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR {

// See `lowering::CompleteEngines`.
struct Engines {
  static constexpr bool kIsHost = false;

  using Map = TRIOPS_VENDOR::Map;
  using CrossProduct = TRIOPS_VENDOR::CrossProduct;
  using Concat = TRIOPS_VENDOR::Concat;
  using Roller = TRIOPS_VENDOR::Roller;
  using HostTransfer = TRIOPS_VENDOR::HostTransfer;
  using TriangleMask = TRIOPS_VENDOR::TriangleMask;
  using Indexed = TRIOPS_VENDOR::Indexed;
  using Linearizer = TRIOPS_VENDOR::Linearizer;
  using Reducer = TRIOPS_VENDOR::Reducer;
  using Scatterer = TRIOPS_VENDOR::Scatterer;
  using Compactor = TRIOPS_VENDOR::Compactor;
  using Sorter = TRIOPS_VENDOR::Sorter;
  using TopK = TRIOPS_VENDOR::TopK;
  using Kth = TRIOPS_VENDOR::Kth;
  using Mode = TRIOPS_VENDOR::Mode;
  using Quantiles = TRIOPS_VENDOR::Quantiles;
  using ExtremeScanner = TRIOPS_VENDOR::ExtremeScanner;
  using Searcher = TRIOPS_VENDOR::Searcher;
  using Membership = TRIOPS_VENDOR::Membership;
  using ExpertRouter = TRIOPS_VENDOR::ExpertRouter;
  using Partitioner = TRIOPS_VENDOR::Partitioner;
  using Permuter = TRIOPS_VENDOR::Permuter;
  using Combiner = TRIOPS_VENDOR::Combiner;
  using RowSoftmax = TRIOPS_VENDOR::RowSoftmax;
  using RowNorm = TRIOPS_VENDOR::RowNorm;
  using Histogram = TRIOPS_VENDOR::Histogram;
  using WeightedHistogram = TRIOPS_VENDOR::WeightedHistogram;
  using RunEncoder = TRIOPS_VENDOR::RunEncoder;
  using Distinct = TRIOPS_VENDOR::Distinct;
  using SliceSorter = TRIOPS_VENDOR::SliceSorter;
  using Scanner = TRIOPS_VENDOR::Scanner;
  using SegmentReducer = TRIOPS_VENDOR::SegmentReducer;
  using Repeater = TRIOPS_VENDOR::Repeater;
  using BagInverter = TRIOPS_VENDOR::BagInverter;
  using Matmul = TRIOPS_VENDOR::Matmul;
  using GroupedMatmul = TRIOPS_VENDOR::GroupedMatmul;
  using SmallMatrices = TRIOPS_VENDOR::SmallMatrices;
  using Solver = TRIOPS_VENDOR::Solver;

  static constexpr auto& Iota = TRIOPS_VENDOR::Iota;
  static constexpr auto& StageValue = TRIOPS_VENDOR::StageValue;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR
