# The functions of the SDK. Triops builds its own GPU backends with them, and installs this file beside
# copies of src and tests. See docs/vendors.md.
cmake_policy(VERSION 3.22)

# triops_add_gpu_backend(<name> LANGUAGE <CUDA|HIP|CXX> [HEADERS <folder>] [SOURCES <file>...]
#                        [BLAS <file>...] [BLAS_TITLE <text>] [SOLVER <file>...] [SOLVER_TITLE <text>])
#
# Makes the plugin triops_<name> from all of src/gpu, whose kernels are compiled as LANGUAGE. HEADERS
# has the three vendor headers, and is by default the current folder. BLAS and SOLVER are the sources of
# the adapters to the vendor's libraries. Without one, the calls that need that library throw an error
# that names its TITLE. BUILT_IN is for the backends of Triops itself, which are not plugins.
function(triops_add_gpu_backend name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "BUILT_IN" "LANGUAGE;HEADERS;BLAS_TITLE;SOLVER_TITLE" "SOURCES;BLAS;SOLVER")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "triops_add_gpu_backend: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  get_target_property(core_type triops::core TYPE)
  if(NOT arg_BUILT_IN AND NOT core_type STREQUAL "SHARED_LIBRARY")
    message(FATAL_ERROR "triops_add_gpu_backend: a plugin needs shared libraries: set TRIOPS_SHARED")
  endif()
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  if(NOT "${arg_LANGUAGE}" IN_LIST languages)
    message(FATAL_ERROR "triops_add_gpu_backend: LANGUAGE is '${arg_LANGUAGE}'; expected an enabled one: ${languages}")
  endif()
  set(headers ${CMAKE_CURRENT_SOURCE_DIR})
  if(arg_HEADERS)
    cmake_path(ABSOLUTE_PATH arg_HEADERS NORMALIZE OUTPUT_VARIABLE headers)
  endif()
  cmake_path(REPLACE_FILENAME CMAKE_CURRENT_FUNCTION_LIST_DIR src OUTPUT_VARIABLE src)
  foreach(header vendor_api.h vendor_kernel.cuh vendor_math.cuh)
    if(NOT EXISTS ${headers}/${header})
      message(FATAL_ERROR "triops_add_gpu_backend: ${headers} has no ${header}; see ${src}/gpu/README.md")
    endif()
  endforeach()

  file(GLOB_RECURSE kernels CONFIGURE_DEPENDS ${src}/gpu/*.cu)
  file(GLOB_RECURSE host CONFIGURE_DEPENDS ${src}/gpu/*.cc)
  list(FILTER host EXCLUDE REGEX "_missing.cc$")
  set(libraries BLAS SOLVER)
  set(families matmul linalg)
  set(titles "a BLAS library" "a solver library")
  foreach(library family title IN ZIP_LISTS libraries families titles)
    if(arg_${library}_TITLE)
      set(title ${arg_${library}_TITLE})
    endif()
    if(NOT arg_${library})
      set(arg_${library} ${src}/gpu/${family}/library_missing.cc)
      set_property(SOURCE ${arg_${library}} PROPERTY COMPILE_DEFINITIONS TRIOPS_${library}_TITLE="${title}")
    endif()
  endforeach()
  list(APPEND host ${arg_SOURCES} ${arg_BLAS} ${arg_SOLVER})

  if(arg_LANGUAGE STREQUAL "HIP")
    # The host files too: only HIP's compiler knows where its headers are.
    set_source_files_properties(${host} PROPERTIES LANGUAGE HIP)
  endif()
  if(NOT arg_LANGUAGE STREQUAL "CUDA")
    set_source_files_properties(${kernels} PROPERTIES LANGUAGE ${arg_LANGUAGE})
  endif()

  set(target triops_${name})
  if(arg_BUILT_IN)
    triops_add_backend(${name} ${kernels} ${host})
  else()
    add_library(${target} MODULE ${kernels} ${host})
    target_link_libraries(${target} PRIVATE triops::sdk)
    set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden ${arg_LANGUAGE}_VISIBILITY_PRESET hidden)
  endif()
  target_include_directories(${target} PRIVATE ${src} ${headers})
  if(CMAKE_${arg_LANGUAGE}_COMPILER_ID STREQUAL "NVIDIA")
    # CMake before 3.25.2 cannot ask nvcc for C++20. src/math is device code by being constexpr.
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20;--expt-relaxed-constexpr>")
  else()
    # Elements of every dtype are moved as integers of their width.
    target_compile_options(${target} PRIVATE -fno-strict-aliasing)
  endif()
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-Wno-unknown-pragmas>)
endfunction()

# triops_add_conformance_test(<plugin target> [COMPLETE])
#
# Adds the CTest test <plugin target>.conformance, which runs every test that takes a device on the
# plugin's devices. A test that needs what the plugin lacks is skipped; with COMPLETE it fails the run.
# All plugins of a project share the program triops_conformance.
function(triops_add_conformance_test plugin)
  cmake_parse_arguments(PARSE_ARGV 1 arg "COMPLETE" "" "")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "triops_add_conformance_test: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  if(NOT TARGET triops_conformance)
    find_package(GTest 1.12 REQUIRED)
    find_package(OpenMP REQUIRED COMPONENTS CXX)
    cmake_path(REPLACE_FILENAME CMAKE_CURRENT_FUNCTION_LIST_DIR tests OUTPUT_VARIABLE tests)
    file(GLOB sources CONFIGURE_DEPENDS ${tests}/support/*.cc ${tests}/fuzz/*_arguments.cc)
    file(GLOB_RECURSE candidates CONFIGURE_DEPENDS ${tests}/*_test.cc)
    foreach(file ${candidates})
      file(STRINGS ${file} suites REGEX "^DEVICE_SUITE")
      if(suites)
        list(APPEND sources ${file})
      endif()
    endforeach()
    add_executable(triops_conformance ${sources})
    target_include_directories(triops_conformance PRIVATE ${tests})
    target_link_libraries(triops_conformance PRIVATE
      triops::triops triops::sdk GTest::gtest OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
    # Optimising the tests further would take longer than running them.
    target_compile_options(triops_conformance PRIVATE -O1)
  endif()
  set(command triops_conformance --backend=$<TARGET_FILE:${plugin}> --gtest_brief=1)
  if(arg_COMPLETE)
    list(APPEND command --complete)
  endif()
  add_test(NAME ${plugin}.conformance COMMAND ${command})
endfunction()
