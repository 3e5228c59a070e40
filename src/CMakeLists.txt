triops_require(fmt libfmt-dev 8)
find_package(Threads REQUIRED)

# What needs the global registry, and so the backends.
set(global
  core/dispatch/backends.cc
  core/dispatch/plan_cache.cc
  core/dispatch/plan_state.cc
  core/runtime/buffer.cc
  core/runtime/stream.cc)

# What backends build on.
file(GLOB_RECURSE core CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} core/*.cc ops/*.cc)
list(REMOVE_ITEM core ${global})
triops_add_library(triops_core ${core})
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

file(GLOB c_interface CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/bindings/c/*.cc)
set_source_files_properties(${c_interface} PROPERTIES COMPILE_DEFINITIONS TRIOPS_VERSION="${PROJECT_VERSION}")
triops_add_library(triops ${global} ${c_interface})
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
configure_file(core/dispatch/built_backends.h.in generated/built_backends.h @ONLY)
target_include_directories(triops PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
