# The real sources of the AMD backend as plain C++, over stand-ins for HIP's two headers. The result is
# a plugin in this folder of the build; nothing installs it.

add_library(hip_emulator OBJECT fiber.cc runtime.cc scheduler.cc)
triops_configure(hip_emulator)
target_include_directories(hip_emulator PUBLIC .)
target_link_libraries(hip_emulator PUBLIC ${CMAKE_DL_LIBS})
target_compile_options(hip_emulator PRIVATE -O2)
set_target_properties(hip_emulator PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)

if(NOT TRIOPS_LAPACK_INCLUDE OR NOT TRIOPS_LAPACK_LIBRARY)
  message(FATAL_ERROR "The emulator's solvers need libopenblas-dev and liblapacke-dev")
endif()
set(amd ${PROJECT_SOURCE_DIR}/src/amd)
triops_add_gpu_backend(emulated_amd LANGUAGE CXX HEADERS ${amd} SOURCES ${amd}/rules.cc
                       BLAS ${amd}/blas.cc hipblas.cc rocblas.cc SOLVER ${amd}/solver.cc hipsolver.cc)
triops_configure(triops_emulated_amd)
set_property(SOURCE ${amd}/rules.cc PROPERTY COMPILE_DEFINITIONS TRIOPS_AMD_ARCHITECTURES="gfx90a:xnack+,gfx942")
# The real adapters find the stand-ins for their libraries in the plugin itself.
set_property(SOURCE ${amd}/blas.cc PROPERTY
  COMPILE_DEFINITIONS TRIOPS_HIPBLAS_FILES="$<TARGET_FILE:triops_emulated_amd>")
set_property(SOURCE ${amd}/solver.cc PROPERTY
  COMPILE_DEFINITIONS TRIOPS_HIPSOLVER_FILES="$<TARGET_FILE:triops_emulated_amd>")
target_include_directories(triops_emulated_amd SYSTEM PRIVATE ${TRIOPS_LAPACK_INCLUDE} ${TRIOPS_OPENBLAS_INCLUDE})
target_link_libraries(triops_emulated_amd PRIVATE ${TRIOPS_LAPACK_LIBRARY} hip_emulator)
target_compile_options(triops_emulated_amd PRIVATE -Wno-maybe-uninitialized)
# Maps are most of the code, and little of the tests' time.
file(GLOB maps CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/gpu/elementwise/*.cu)
set_source_files_properties(${maps} PROPERTIES COMPILE_OPTIONS -Og)
# Without the sanitizers, g++ 12 warns of an index in a branch that the unrolled solvers never take.
set_property(SOURCE ${PROJECT_SOURCE_DIR}/src/gpu/linalg/small_matrices.cu PROPERTY COMPILE_OPTIONS -Wno-array-bounds)

# What stands in for the adapters where their libraries are missing is only compiled.
file(GLOB_RECURSE missing CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*_missing.cc)
add_library(without_libraries OBJECT ${missing})
triops_configure(without_libraries)
target_compile_definitions(without_libraries PRIVATE TRIOPS_BLAS_TITLE="hipBLAS" TRIOPS_SOLVER_TITLE="hipSOLVER")
target_include_directories(without_libraries PRIVATE . ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/src/amd)
target_link_libraries(without_libraries PRIVATE triops_core)

# Two libraries with the names of HIP's runtime: that of a ROCm, and that of PyTorch's wheel.
foreach(suffix .so.7 .so)
  add_library(named_like_hip${suffix} MODULE named_like_hip.cc)
  set_target_properties(named_like_hip${suffix} PROPERTIES OUTPUT_NAME amdhip64 SUFFIX ${suffix}
                        LIBRARY_OUTPUT_DIRECTORY other_runtimes)
  add_dependencies(triops_emulated_amd named_like_hip${suffix})
endforeach()

add_executable(emulator_test emulator_test.cc)
triops_configure(emulator_test)
target_link_libraries(emulator_test PRIVATE hip_emulator GTest::gtest_main)
add_test(NAME emulator.itself COMMAND emulator_test --gtest_brief=1)

set(load TRIOPS_BACKEND_PATH=${CMAKE_CURRENT_BINARY_DIR})
set(trace ${CMAKE_CURRENT_BINARY_DIR}/launched.txt)
add_test(NAME emulator.reset COMMAND ${CMAKE_COMMAND} -E rm -f ${trace})
foreach(wave 64 32)
  foreach(order forward reverse)
    triops_add_test(emulator.wave${wave}.${order} emulator "*/amd" ${load} TRIOPS_EMULATOR_TRACE=${trace}
                    TRIOPS_EMULATOR_WAVE=${wave} TRIOPS_EMULATOR_ORDER=${order})
    set_tests_properties(emulator.wave${wave}.${order} PROPERTIES
      SKIP_RETURN_CODE 256  # The emulator is always there, so running nothing is a failure.
      FIXTURES_REQUIRED empty_trace
      FIXTURES_SETUP full_trace)
  endforeach()
endforeach()
triops_add_test(emulator.faults emulator "EmulatedTest.*" ${load})
triops_add_test(emulator.rocm emulator "RocmTest.*" ${load})
set_tests_properties(emulator.faults emulator.rocm PROPERTIES SKIP_RETURN_CODE 256)
add_test(NAME emulator.coverage
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/coverage.sh $<TARGET_FILE:triops_emulated_amd> ${trace})
set_tests_properties(emulator.reset PROPERTIES FIXTURES_SETUP empty_trace)
set_tests_properties(emulator.coverage PROPERTIES FIXTURES_REQUIRED full_trace)
set_tests_properties(emulator.itself emulator.reset emulator.coverage PROPERTIES LABELS emulator)

triops_add_swap_test(emulator amd ${load})
