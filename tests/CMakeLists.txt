triops_require(GTest libgtest-dev 1.12)
triops_require(OpenMP "a compiler with OpenMP (libomp-dev for clang)" COMPONENTS CXX)
if(NOT TRIOPS_WITH_CPU)
  message(FATAL_ERROR "The tests keep their host tensors on the CPU backend: set TRIOPS_WITH_CPU")
endif()

function(triops_configure_tests target)
  triops_configure(${target} ${ARGN})
  target_include_directories(${target} PRIVATE . ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${target} PRIVATE triops::triops GTest::gtest OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
  # Optimising the tests further would take longer than running them.
  target_compile_options(${target} PRIVATE -O1)
endfunction()

# The operators' tests are naive loops around calls of the library. They are not instrumented
# themselves, so every preset compiles them alike and ccache shares the objects.
file(GLOB_RECURSE references CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ops/*.cc support/*.cc)
set(program support/allocations.cc support/everything.cc support/main.cc)
list(REMOVE_ITEM references ${program})
add_library(operator_tests OBJECT ${references})
triops_configure_tests(operator_tests NO_SANITIZERS)

file(GLOB fuzz CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} fuzz/*.cc)
file(GLOB framework CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} framework/*_test.cc)
list(REMOVE_ITEM framework framework/plugin_test.cc)
add_executable(triops_tests ${framework} ${fuzz} ${program} $<TARGET_OBJECTS:operator_tests>)
triops_configure_tests(triops_tests)
set_source_files_properties(framework/reference_test.cc PROPERTIES COMPILE_DEFINITIONS TRIOPS_DOCS="${PROJECT_SOURCE_DIR}/docs")
if(TRIOPS_SANITIZE)
  # The sanitizers' checks make the optimiser slower still.
  target_compile_options(triops_tests PRIVATE -Og)
endif()

if(TRIOPS_SANITIZE MATCHES fuzzer)
  add_executable(triops_fuzz ${fuzz} $<TARGET_OBJECTS:operator_tests>)
  triops_configure_tests(triops_fuzz)
  # Only the library's branches guide it.
  target_compile_options(triops_fuzz PRIVATE -fno-sanitize=fuzzer-no-link)
  target_link_options(triops_fuzz PRIVATE -fsanitize=fuzzer)
endif()

add_executable(threads_test EXCLUDE_FROM_ALL framework/threads_test.cc)
triops_configure(threads_test)
target_link_libraries(threads_test PRIVATE triops::triops GTest::gtest_main)

# Plugins need the shared core.
if(TRIOPS_SHARED)
  target_sources(triops_tests PRIVATE framework/plugin_test.cc)
  set_source_files_properties(framework/plugin_test.cc PROPERTIES
    COMPILE_DEFINITIONS TRIOPS_TEST_PLUGINS="${CMAKE_CURRENT_BINARY_DIR}")
  foreach(plugin good newer other_sdk empty)
    add_library(${plugin} MODULE framework/plugins.cc)
    triops_configure(${plugin})
    target_compile_definitions(${plugin} PRIVATE TRIOPS_PLUGIN_${plugin})
    target_link_libraries(${plugin} PRIVATE triops_core)
    add_dependencies(triops_tests ${plugin})
  endforeach()

  # This gives clang-tidy the example's commands. tests/package builds and runs it.
  file(GLOB example CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/backend/*.cc)
  add_library(example_backend OBJECT EXCLUDE_FROM_ALL ${example})
  triops_configure(example_backend)
  target_link_libraries(example_backend PRIVATE triops::sdk)
endif()

# An eighth of a run would go into long traces of allocations and into following thread-local storage.
set(asan_options allocator_may_return_null=1:malloc_context_size=8:intercept_tls_get_addr=0)

# Runs the tests that match `filter`, with the remaining arguments as their environment. Several
# run at once, so idle threads must not spin.
function(triops_add_test name label filter)
  add_test(NAME ${name} COMMAND triops_tests --gtest_filter=${filter} --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES
    LABELS ${label}
    SKIP_RETURN_CODE 77
    ENVIRONMENT "ASAN_OPTIONS=${asan_options};OMP_WAIT_POLICY=passive;${ARGN}")
endfunction()

# The examples must print the same on `device` as on the CPU. The emulator gets fewer particles.
function(triops_add_swap_test label device)
  foreach(example align_clouds find_neighbours route_experts sample_tokens)
    set(arguments "")
    if(example STREQUAL "find_neighbours" AND label STREQUAL "emulator")
      set(arguments 1000)
    endif()
    if(TARGET ${example})
      add_test(NAME ${label}.${example}
               COMMAND ${PROJECT_SOURCE_DIR}/tests/same_output.sh $<TARGET_FILE:${example}> ${device} ${arguments})
      set_tests_properties(${label}.${example} PROPERTIES
        LABELS ${label} SKIP_RETURN_CODE 77 ENVIRONMENT "${ARGN}")
    endif()
  endforeach()
endfunction()

set(left_out "*/*")
if(CMAKE_CROSSCOMPILING)
  # qemu 7.2 aborts when a child of `fork` starts a thread.
  string(APPEND left_out ":MatmulForkTest.*")
  # Under qemu these take minutes, and the first has a deadline.
  string(APPEND left_out ":ForkTest.AThreadThatInverts*:SamplingFrequencyTest.*")
endif()
triops_add_test(framework cpu "-${left_out}")
if(TARGET best_scores)
  add_test(NAME best_scores COMMAND best_scores)
  set_tests_properties(best_scores PROPERTIES
    LABELS cpu PASS_REGULAR_EXPRESSION "^row 0: 0.9 at 3, 0.7 at 1\nrow 1: 0.8 at 0, 0.8 at 2\n$")
endif()
add_library(serial_openblas MODULE framework/serial_openblas.cc)
triops_configure(serial_openblas)
set_target_properties(serial_openblas PROPERTIES OUTPUT_NAME scipy_openblas LIBRARY_OUTPUT_DIRECTORY serial)
triops_add_test(serial_openblas cpu "*SerialOpenBlas*"
                GTEST_ALSO_RUN_DISABLED_TESTS=1 LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}/serial)
get_property(libraries GLOBAL PROPERTY TRIOPS_LIBRARIES)
list(TRANSFORM libraries REPLACE ".+" "$<TARGET_FILE:\\0>")
add_test(NAME symbols COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/own_symbols.sh ${libraries})
set_tests_properties(symbols PROPERTIES LABELS cpu)
# Each with another number of threads, which changes how the work is cut.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  triops_add_test(cpu.neon cpu "*/cpu" OMP_NUM_THREADS=5)
else()
  triops_add_test(cpu.avx512 cpu "*/cpu" TRIOPS_CPU_ISA=avx512 OMP_NUM_THREADS=2)
  triops_add_test(cpu.avx2 cpu "*/cpu" TRIOPS_CPU_ISA=avx2 OMP_NUM_THREADS=5)
endif()
triops_add_test(cpu.baseline cpu "*/cpu" TRIOPS_CPU_ISA=baseline OMP_NUM_THREADS=1)
# Without a limit, products of bfloat16 use AMX where the processor has it.
triops_add_test(cpu.products cpu "MatmulTest.*/cpu:*LinearTest.*/cpu" TRIOPS_CPU_ISA= OMP_NUM_THREADS=3)
add_subdirectory(infiniops)

foreach(vendor nvidia amd)
  if(TARGET triops_${vendor})
    triops_add_test(${vendor} ${vendor} "*/${vendor}")
    triops_add_swap_test(${vendor} ${vendor})
  endif()
endforeach()

if(TARGET triops_amd AND gfx942 IN_LIST CMAKE_HIP_ARCHITECTURES)
  add_test(NAME amd.spills COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/amd_spills.sh $<TARGET_OBJECTS:triops_amd>
           COMMAND_EXPAND_LISTS)
  set_tests_properties(amd.spills PROPERTIES LABELS amd SKIP_RETURN_CODE 77)
endif()

add_test(NAME amd_gpus COMMAND ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_SOURCE_DIR}/amd_gpus.cmake)
set_tests_properties(amd_gpus PROPERTIES LABELS cpu)

foreach(library hipblas hipsolver)
  string(TOUPPER TRIOPS_${library}_LIBRARY path)
  if(TARGET triops_amd AND ${path})
    add_test(NAME amd.links.${library}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/amd_links.sh $<TARGET_FILE:triops_amd> ${library} ${${path}})
    set_tests_properties(amd.links.${library} PROPERTIES LABELS amd)
  endif()
endforeach()

if(TRIOPS_BUILD_EMULATOR)
  if(TRIOPS_WITH_AMD OR NOT TRIOPS_SHARED)
    message(FATAL_ERROR "The emulator is a plugin in place of the AMD backend: it needs "
                        "TRIOPS_SHARED, and not TRIOPS_WITH_AMD")
  endif()
  add_subdirectory(emulator)
endif()
