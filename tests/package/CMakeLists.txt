# A user's project. check.sh builds it away from the checkout.
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES CXX)

if(TRIOPS_URL)
  include(FetchContent)
  FetchContent_Declare(triops GIT_REPOSITORY ${TRIOPS_URL} GIT_TAG main)
  FetchContent_MakeAvailable(triops)
else()
  find_package(triops REQUIRED)
endif()

add_executable(user main.cc)
target_link_libraries(user PRIVATE triops::triops)

add_library(module MODULE module.cc)
target_link_libraries(module PRIVATE triops::triops)
add_executable(unload unload.cc)
target_link_libraries(unload PRIVATE ${CMAKE_DL_LIBS})
