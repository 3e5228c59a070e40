# A vendor's project, which needs only the installed package. See docs/vendors.md.
cmake_minimum_required(VERSION 3.22)
project(acme_backend LANGUAGES CXX)

find_package(triops REQUIRED COMPONENTS sdk)

add_library(triops_acme MODULE acme.cc map.cc runtime.cc sorter.cc)
target_link_libraries(triops_acme PRIVATE triops::sdk)
set_target_properties(triops_acme PROPERTIES CXX_VISIBILITY_PRESET hidden)

# The suite needs GoogleTest, and takes some minutes to compile.
if(BUILD_TESTING)
  enable_testing()
  triops_add_conformance_test(triops_acme)
endif()
