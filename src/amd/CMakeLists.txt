triops_find_adapter(blas HIPBLAS HEADER hipblas/hipblas.h LIBRARY hipblas
                    ROOTS ${CMAKE_HIP_COMPILER_ROCM_ROOT} SOURCES blas.cc)
triops_find_adapter(solver HIPSOLVER HEADER hipsolver/hipsolver.h LIBRARY hipsolver NEEDS HIPBLAS
                    ROOTS ${CMAKE_HIP_COMPILER_ROCM_ROOT} SOURCES solver.cc)
triops_add_gpu_backend(amd BUILT_IN LANGUAGE HIP SOURCES rules.cc
                       BLAS ${blas} BLAS_TITLE hipBLAS SOLVER ${solver} SOLVER_TITLE "hipSOLVER with hipBLAS")
list(JOIN CMAKE_HIP_ARCHITECTURES "," architectures)
set_property(SOURCE rules.cc PROPERTY COMPILE_DEFINITIONS TRIOPS_AMD_ARCHITECTURES="${architectures}")

# In kernels this large, clang would stop inlining, and copy their parameters to scratch memory.
set_property(SOURCE ${CMAKE_CURRENT_SOURCE_DIR}/../gpu/linalg/small_matrices.cu
                    ${CMAKE_CURRENT_SOURCE_DIR}/../gpu/sampling/top_k.cu PROPERTY
  COMPILE_OPTIONS -mllvm -amdgpu-inline-max-bb=0)
# For RDNA, its default limit leaves loops of the float64 solvers rolled, and their matrices in scratch memory.
set_property(SOURCE ${CMAKE_CURRENT_SOURCE_DIR}/../gpu/linalg/small_matrices.cu APPEND PROPERTY
  COMPILE_OPTIONS -mllvm=-pragma-unroll-threshold=131072)
target_compile_options(triops_amd BEFORE PRIVATE -Wall -Wextra)
target_compile_options(triops_amd PRIVATE $<$<BOOL:${TRIOPS_WARNINGS_AS_ERRORS}>:-Werror>)
