# A vendor's project, which needs only the installed package.
cmake_minimum_required(VERSION 3.22)
project(acme_backend LANGUAGES CXX)

find_package(triops REQUIRED)

add_library(triops_acme MODULE acme.cc)
target_link_libraries(triops_acme PRIVATE triops::core)
set_target_properties(triops_acme PROPERTIES CXX_VISIBILITY_PRESET hidden)
