# Each vendor compiles these against its own vendor_api.h and vendor_kernel.h. The slowest come first.
set(gpu_kernel_sources
  map/orderings.cu
  map/equalities.cu
  map/moves.cu
  compact/operators.cu
  compact/ranks.cu
  engines.cu
  index/indexed.cu
  reduce/count_nonzero.cu)
set(gpu_host_sources
  backend.cc
  copy.cc
  map/map.cc
  runtime/faults.cc
  runtime/host_count.cc
  runtime/runtime.cc)
list(TRANSFORM gpu_kernel_sources PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
list(TRANSFORM gpu_host_sources PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
