triops_require(fmt libfmt-dev 8)
find_package(Threads REQUIRED)

# What backends build on.
file(GLOB_RECURSE base CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} base/*.cc)
triops_add_library(triops_core
  ${base}
  core/data_type.cc
  core/device.cc
  core/error.cc
  core/fork.cc
  core/hash_seed.cc
  core/layout.cc
  core/operand.cc
  core/operator.cc
  core/overlap.cc
  core/plan_log.cc
  core/profiler.cc
  core/promotion.cc
  core/registry.cc
  core/runtime.cc
  core/shape.cc
  core/shared_library.cc
  core/signature.cc
  core/small_call.cc
  core/tensor.cc)
target_include_directories(triops_core PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/triops>)
target_link_libraries(triops_core PRIVATE fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(triops_core PROPERTIES EXPORT_NAME core)

if(TRIOPS_WITH_CPU)
  add_subdirectory(cpu)
endif()
if(TRIOPS_WITH_NVIDIA)
  add_subdirectory(nvidia)
endif()
if(TRIOPS_WITH_AMD)
  add_subdirectory(amd)
endif()

# What needs the global registry, and so the backends.
triops_add_library(triops
  core/backends.cc
  core/buffer.cc
  core/plan_cache.cc
  core/plan_state.cc
  core/stream.cc)
add_library(triops::triops ALIAS triops)
target_link_libraries(triops PUBLIC triops_core PRIVATE fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})

get_property(backends GLOBAL PROPERTY TRIOPS_BACKENDS)
set(declarations "")
set(entries "")
foreach(name ${backends})
  if(TRIOPS_SHARED)
    add_dependencies(triops triops_${name})
    get_target_property(version triops_${name} SOVERSION)
    string(APPEND entries "    {\"${name}\", nullptr, \"libtriops_${name}.so.${version}\"},\n")
  else()
    target_link_libraries(triops PRIVATE triops_${name})
    string(APPEND declarations "extern \"C\" const BackendEntry* triops_backend_${name}();\n")
    string(APPEND entries "    {\"${name}\", triops_backend_${name}, nullptr},\n")
  endif()
endforeach()
configure_file(core/built_backends.h.in generated/built_backends.h @ONLY)
target_include_directories(triops PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
