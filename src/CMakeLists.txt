triops_require(fmt libfmt-dev 8)
find_package(Threads REQUIRED)

# What backends build on.
triops_add_library(triops_core
  base/check.cc
  base/comparands.cc
  base/compare.cc
  base/filling.cc
  base/indexed_layout.cc
  base/indexing.cc
  base/masked_layout.cc
  base/masks.cc
  base/reduced_layout.cc
  core/data_type.cc
  core/device.cc
  core/error.cc
  core/layout.cc
  core/operand.cc
  core/operator.cc
  core/overlap.cc
  core/promotion.cc
  core/registry.cc
  core/runtime.cc
  core/shape.cc
  core/signature.cc
  core/tensor.cc)
target_include_directories(triops_core PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/triops>)
target_link_libraries(triops_core PRIVATE fmt::fmt Threads::Threads)
set_target_properties(triops_core PROPERTIES EXPORT_NAME core)

if(TRIOPS_WITH_CPU)
  add_subdirectory(cpu)
endif()
if(TRIOPS_WITH_NVIDIA)
  add_subdirectory(nvidia)
endif()

# What needs the global registry, and so the backends.
triops_add_library(triops
  core/backends.cc
  core/buffer.cc
  core/plan_cache.cc
  core/plan_state.cc
  core/stream.cc)
add_library(triops::triops ALIAS triops)
target_link_libraries(triops PUBLIC triops_core PRIVATE fmt::fmt Threads::Threads)

get_property(backends GLOBAL PROPERTY TRIOPS_BACKENDS)
set(declarations "")
set(calls "")
foreach(backend ${backends})
  target_link_libraries(triops PRIVATE triops_${backend})
  string(APPEND declarations "extern \"C\" void triops_register_${backend}(Registry& registry);\n")
  string(APPEND calls "  triops_register_${backend}(registry);\n")
endforeach()
configure_file(core/built_backends.h.in generated/built_backends.h @ONLY)
target_include_directories(triops PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
