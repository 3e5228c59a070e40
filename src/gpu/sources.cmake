# Each vendor compiles these against its own vendor_api.h and vendor_kernel.h. The slowest come first.
set(gpu_kernel_sources
  map/orderings.cu
  map/equalities.cu
  map/moves.cu
  sort/tournament.cu
  sort/long_rows.cu
  sort/block_rows.cu
  sort/kth.cu
  sort/mode_long.cu
  sort/mode_short.cu
  sort/search.cu
  sort/short_rows.cu
  sort/top_few.cu
  sort/top_many.cu
  scan/scan.cu
  compact/operators.cu
  compact/ranks.cu
  construct/cat.cu
  construct/triangle.cu
  engines.cu
  index/indexed.cu
  reduce/count_nonzero.cu)
set(gpu_host_sources
  backend.cc
  copy.cc
  map/map.cc
  scan/tiling.cc
  runtime/faults.cc
  runtime/host_count.cc
  runtime/runtime.cc
  sort/engines.cc
  sort/staging.cc)
list(TRANSFORM gpu_kernel_sources PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
list(TRANSFORM gpu_host_sources PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
