find_package(CUDAToolkit 12.5 REQUIRED)
include(../gpu/sources.cmake)

triops_add_backend(nvidia ${gpu_kernel_sources} ${gpu_host_sources} backend.cc context.cc launch.cc)
cmake_path(GET CUDAToolkit_BIN_DIR PARENT_PATH toolkit)
triops_add_adapter(triops_nvidia CUBLAS HEADER cublas_v2.h LIBRARY cublas ROOTS ${toolkit}
                   SOURCES blas.cc blas_epilogue.cc OTHERWISE ../gpu/matmul/library_missing.cc)
set_property(SOURCE ../gpu/matmul/library_missing.cc PROPERTY COMPILE_DEFINITIONS TRIOPS_BLAS_TITLE="cuBLAS")
triops_add_adapter(triops_nvidia CUSOLVER HEADER cusolverDn.h LIBRARY cusolver ROOTS ${toolkit}
                   NEEDS CUBLAS SOURCES solver.cc OTHERWISE ../gpu/linalg/library_missing.cc)
set_property(SOURCE ../gpu/linalg/library_missing.cc PROPERTY COMPILE_DEFINITIONS TRIOPS_SOLVER_TITLE="cuSOLVER with cuBLAS")
target_include_directories(triops_nvidia PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
# With the static runtime, a program starts on a machine that has no CUDA.
target_link_libraries(triops_nvidia PRIVATE CUDA::cudart_static)
set_target_properties(triops_nvidia PROPERTIES CUDA_RUNTIME_LIBRARY None)

# CMake before 3.25.2 cannot ask nvcc for C++20. src/math is device code by being constexpr.
set(flags -std=c++20 --expt-relaxed-constexpr -Xfatbin=-compress-all)
if(TRIOPS_WARNINGS_AS_ERRORS)
  list(APPEND flags --Werror=all-warnings)
endif()
target_compile_options(triops_nvidia PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:${flags}>"
  $<$<COMPILE_LANGUAGE:CXX>:-Wno-unknown-pragmas>)
