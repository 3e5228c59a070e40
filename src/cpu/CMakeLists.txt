triops_require(hwy libhwy-dev 1.0.3)
triops_require(SLEEF libsleef-dev)
triops_require(OpenMP "a compiler with OpenMP (libomp-dev for clang)" COMPONENTS CXX)

triops_add_backend(cpu
  map/functions.cc
  map/operators.cc
  map/convert.cc
  map/cross.cc
  map/half_table.cc
  map/moves.cc
  map/map.cc
  map/polygamma.cc
  map/sleef.cc
  map/worker.cc
  backend.cc
  block.cc
  memory.cc
  stack.cc
  team.cc
  blas/loops.cc
  blas/multiplier.cc
  blas/sharing.cc
  blas/tiling.cc
  solver/operators.cc
  sort/commonest.cc
  sort/comparators.cc
  sort/items.cc
  sort/keys.cc
  sort/kth.cc
  sort/lanes.cc
  sort/network.cc
  sort/operators.cc
  sort/rows.cc
  sort/sort.cc
  sort/top.cc
  compact/bits.cc
  compact/operators.cc
  construct/cat.cc
  construct/iota.cc
  construct/triangle.cc
  index/indexed.cc
  index/bounds.cc
  isa.cc
  parallel.cc
  reduce/loops.cc
  reduce/operators.cc
  reduce/reducer.cc
  scan/loops.cc
  scan/scan.cc
  scan/stager.cc
  scatter/buckets.cc
  scatter/direct.cc
  scatter/folder.cc
  scatter/grid.cc
  scatter/method.cc
  scatter/operators.cc
  scatter/runs.cc
  scatter/tables.cc
  small/engine.cc
  runtime.cc)
triops_add_adapter(triops_cpu OPENBLAS HEADER cblas.h LIBRARY openblas
                   SOURCES blas/openblas.cc OTHERWISE blas/missing.cc)
triops_add_adapter(triops_cpu LAPACK HEADER lapack.h LIBRARY openblas
                   SOURCES solver/lapack.cc OTHERWISE solver/missing.cc)
target_link_libraries(triops_cpu PRIVATE hwy::hwy SLEEF::SLEEF fmt::fmt OpenMP::OpenMP_CXX)
# Elements of every dtype are moved as integers of their width. Nothing here reads the floating-point
# flags, and keeping them stops loops with selects from vectorising; results do not change.
target_compile_options(triops_cpu PRIVATE -fno-strict-aliasing -fno-trapping-math)
# Clang warns of each loop that may be vectorised and is not.
target_compile_options(triops_cpu PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
# Nothing reads errno, which keeps square roots from vectorising.
set_source_files_properties(map/functions.cc reduce/loops.cc small/engine.cc
  PROPERTIES COMPILE_OPTIONS -fno-math-errno)
