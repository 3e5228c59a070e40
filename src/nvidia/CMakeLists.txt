find_package(CUDAToolkit 12.5 REQUIRED)

cmake_path(GET CUDAToolkit_BIN_DIR PARENT_PATH toolkit)
triops_find_adapter(blas CUBLAS HEADER cublas_v2.h LIBRARY cublas ROOTS ${toolkit} SOURCES blas.cc blas_epilogue.cc)
triops_find_adapter(solver CUSOLVER HEADER cusolverDn.h LIBRARY cusolver ROOTS ${toolkit} NEEDS CUBLAS SOURCES solver.cc)
triops_add_gpu_backend(nvidia BUILT_IN LANGUAGE CUDA SOURCES context.cc launch.cc
                       BLAS ${blas} BLAS_TITLE cuBLAS SOLVER ${solver} SOLVER_TITLE "cuSOLVER with cuBLAS")

# With the static runtime, a program starts on a machine that has no CUDA.
target_link_libraries(triops_nvidia PRIVATE CUDA::cudart_static)
set_target_properties(triops_nvidia PROPERTIES CUDA_RUNTIME_LIBRARY None)

set(flags -Xfatbin=-compress-all)
if(TRIOPS_WARNINGS_AS_ERRORS)
  list(APPEND flags --Werror=all-warnings)
endif()
target_compile_options(triops_nvidia PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${flags}>")
