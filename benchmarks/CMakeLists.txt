triops_require(benchmark libbenchmark-dev)
triops_require(OpenMP "a compiler with OpenMP (libomp-dev for clang)" COMPONENTS CXX)

add_executable(triops_bench bandwidth.cc main.cc overhead.cc)
triops_configure(triops_bench)
target_include_directories(triops_bench PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(triops_bench PRIVATE triops::triops benchmark::benchmark OpenMP::OpenMP_CXX)

if(TRIOPS_WITH_NVIDIA)
  target_sources(triops_bench PRIVATE bare_launch.cu cub.cu)
  set_source_files_properties(cub.cu PROPERTIES COMPILE_OPTIONS -std=c++20)
  target_compile_definitions(triops_bench PRIVATE TRIOPS_HAS_CUDA)
endif()
