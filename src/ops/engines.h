#pragma once

// All that a backend provides. Each family's engine.h says what its engines do. An engine is made
// with the plan, reserves its scratch memory then, and may be run from any thread. Any lowering may
// use any engine. A backend that has only some derives from `MissingEngines`.

#include <concepts>

#include "ops/copy/engine.h"
#include "ops/create/engine.h"
#include "ops/elementwise/engine.h"
#include "ops/index/engine.h"
#include "ops/linalg/engine.h"
#include "ops/mask/engine.h"
#include "ops/matmul/engine.h"
#include "ops/moe/engine.h"
#include "ops/normalize/engine.h"
#include "ops/ragged/engine.h"
#include "ops/reduce/engine.h"
#include "ops/scan/engine.h"
#include "ops/scatter/engine.h"
#include "ops/search/engine.h"
#include "ops/select/engine.h"
#include "ops/sets/engine.h"
#include "ops/sort/engine.h"
#include "ops/subscript/engine.h"

namespace infini::ops::inline triops_abi::lowering {

template <class E>
concept CompleteEngines =
    // `kIsHost` says whether the calling thread can read every tensor.
    std::same_as<decltype(E::kIsHost), const bool> && ElementwiseEngines<E> && CopyEngines<E> &&
    CreateEngines<E> && IndexEngines<E> && ScatterEngine<typename E::Scatterer> &&
    CompactorEngine<typename E::Compactor> && SorterEngine<typename E::Sorter> &&
    TopKEngine<typename E::TopK> && KthEngine<typename E::Kth> && ModeEngine<typename E::Mode> &&
    QuantilesEngine<typename E::Quantiles> && ExtremeScannerEngine<typename E::ExtremeScanner> &&
    LinearizerEngine<typename E::Linearizer> && ScannerEngine<typename E::Scanner> &&
    ReducerEngine<typename E::Reducer> && MatmulEngine<typename E::Matmul> &&
    GroupedMatmulEngine<typename E::GroupedMatmul> &&
    SmallMatricesEngine<typename E::SmallMatrices> && SolverEngine<typename E::Solver> &&
    SearchEngines<E> && SetsEngines<E> && RaggedEngines<E> && NormalizeEngines<E> && MoeEngines<E>;

}  // namespace infini::ops::inline triops_abi::lowering
