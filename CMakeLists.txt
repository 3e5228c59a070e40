cmake_minimum_required(VERSION 3.22)
project(triops VERSION 0.1.0 DESCRIPTION "Tensor operators for CPUs and GPUs" LANGUAGES CXX)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$"
   OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  math(EXPR bits "8 * ${CMAKE_SIZEOF_VOID_P}")
  message(FATAL_ERROR "Triops runs on Linux, on x86-64 and aarch64. "
                      "This build is for ${bits}-bit ${CMAKE_SYSTEM_NAME} on ${CMAKE_SYSTEM_PROCESSOR}.")
endif()

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(TriopsOptions)
include(TriopsTargets)
include(TriopsAdapters)
include(TriopsSdk)

add_subdirectory(src)
include(TriopsInstall)
add_subdirectory(bindings/infiniops)

if(TRIOPS_BUILD_PYTHON)
  add_subdirectory(bindings/python)
endif()
if(TRIOPS_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(TRIOPS_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
if(TRIOPS_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
