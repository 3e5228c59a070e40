triops_require(fmt libfmt-dev 8)
find_package(Threads REQUIRED)

# What needs the global registry, and so the backends.
set(global
  core/dispatch/backends.cc
  core/dispatch/plan_cache.cc
  core/dispatch/plan_state.cc
  core/runtime/buffer.cc
  core/runtime/stream.cc
  host/new.cc
  host/owned_tensor.cc
  host/print.cc
  host/program.cc)

# What backends build on.
file(GLOB_RECURSE core CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} core/*.cc ops/*.cc)
list(REMOVE_ITEM core ${global})
triops_add_library(triops_core ${core})
target_include_directories(triops_core PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/triops>)
target_link_libraries(triops_core PRIVATE fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(triops_core PROPERTIES EXPORT_NAME core)
add_library(triops::core ALIAS triops_core)

# The headers of the SDK are no stable interface, so a plugin that uses them carries their hash, and
# loads only into a library with the same hash.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/*.h core/*.h math/*.h ops/*.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
set(hash "")
foreach(header ${headers})
  file(SHA256 ${header} part)
  list(APPEND hash ${part})
endforeach()
string(SHA256 hash "${hash}")
string(SUBSTRING ${hash} 0 12 hash)
set(sdk_id ${PROJECT_VERSION}+${hash})
configure_file(core/dispatch/sdk_id.cc.in generated/sdk_id.cc @ONLY)

add_library(triops_sdk INTERFACE)
add_library(triops::sdk ALIAS triops_sdk)
target_link_libraries(triops_sdk INTERFACE triops_core)
target_include_directories(triops_sdk INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_DATADIR}/triops/src>)
target_sources(triops_sdk INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}/generated/sdk_id.cc>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_DATADIR}/triops/sdk_id.cc>)
set_target_properties(triops_sdk PROPERTIES EXPORT_NAME sdk)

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
