include(../gpu/sources.cmake)

# The host files too: only HIP's compiler knows where its headers are.
set(sources ${gpu_kernel_sources} ${gpu_host_sources} backend.cc)
set_source_files_properties(${sources} PROPERTIES LANGUAGE HIP)
triops_add_backend(amd ${sources})
set_source_files_properties(blas.cc ../gpu/matmul/library_missing.cc PROPERTIES LANGUAGE HIP)
triops_add_adapter(triops_amd HIPBLAS HEADER hipblas/hipblas.h LIBRARY hipblas
                   ROOTS ${CMAKE_HIP_COMPILER_ROCM_ROOT} SOURCES blas.cc OTHERWISE ../gpu/matmul/library_missing.cc)
set_property(SOURCE ../gpu/matmul/library_missing.cc PROPERTY COMPILE_DEFINITIONS TRIOPS_BLAS_TITLE="hipBLAS")
set_source_files_properties(solver.cc ../gpu/linalg/library_missing.cc PROPERTIES LANGUAGE HIP)
triops_add_adapter(triops_amd HIPSOLVER HEADER hipsolver/hipsolver.h LIBRARY hipsolver NEEDS HIPBLAS
                   ROOTS ${CMAKE_HIP_COMPILER_ROCM_ROOT} SOURCES solver.cc OTHERWISE ../gpu/linalg/library_missing.cc)
set_property(SOURCE ../gpu/linalg/library_missing.cc PROPERTY COMPILE_DEFINITIONS TRIOPS_SOLVER_TITLE="hipSOLVER with hipBLAS")
# In kernels this large, clang would stop inlining, and copy their parameters to scratch memory.
set_property(SOURCE ${CMAKE_CURRENT_SOURCE_DIR}/../gpu/linalg/small_matrices.cu PROPERTY
  COMPILE_OPTIONS -mllvm -amdgpu-inline-max-bb=0)
target_include_directories(triops_amd PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_options(triops_amd PRIVATE -Wall -Wextra -fno-strict-aliasing
                       $<$<BOOL:${TRIOPS_WARNINGS_AS_ERRORS}>:-Werror>)
