include(GNUInstallDirs)

# find_package, with an error that tells what to install.
macro(triops_require name debian_package)
  find_package(${name} ${ARGN} QUIET)
  if(NOT ${name}_FOUND)
    message(FATAL_ERROR "Triops needs ${name}: install ${debian_package}, or run scripts/setup.sh")
  endif()
endmacro()

# What every target of this project is compiled with. NO_SANITIZERS may follow the target.
function(triops_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set(flags -Wall -Wextra)
  if(TRIOPS_WARNINGS_AS_ERRORS)
    list(APPEND flags -Werror)
  endif()
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
    # Every aarch64 has a fused multiply-add, into which compilers would contract `a * b + c`. That changes the bits from
    # those of x86-64's baseline, which has none. Code that wants one calls `std::fma` or Highway's `MulAdd`.
    list(APPEND flags -ffp-contract=off)
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:-Xcompiler=-ffp-contract=off>)
    # GCC would note each argument that its releases before 10.1 passed differently.
    list(APPEND flags -Wno-psabi)
  endif()
  if(TRIOPS_SANITIZE AND NOT NO_SANITIZERS IN_LIST ARGN)
    list(APPEND flags -O1 -g1 -UNDEBUG -fsanitize=${TRIOPS_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    target_link_options(${target} PUBLIC -fsanitize=${TRIOPS_SANITIZE})
  endif()
  # They come first, so that the target's own options override them.
  target_compile_options(${target} BEFORE PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${flags}>")
endfunction()

function(triops_add_library target)
  if(TRIOPS_SHARED)
    add_library(${target} SHARED ${ARGN})
    target_link_options(${target} PRIVATE LINKER:-Bsymbolic-functions)
  else()
    add_library(${target} STATIC ${ARGN})
  endif()
  triops_configure(${target})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-semantic-interposition>)
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    DEFINE_SYMBOL ""
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
    INSTALL_RPATH $ORIGIN
    INSTALL_RPATH_USE_LINK_PATH ON)
  set_property(GLOBAL APPEND PROPERTY TRIOPS_LIBRARIES ${target})
endfunction()

# The library triops_<name>, which exports its entry point and nothing else.
function(triops_add_backend name)
  triops_add_library(triops_${name} ${ARGN})
  target_link_libraries(triops_${name} PRIVATE triops_core)
  set_target_properties(triops_${name} PROPERTIES
    CXX_VISIBILITY_PRESET hidden
    CUDA_VISIBILITY_PRESET hidden
    HIP_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON)
  if(TRIOPS_SHARED)
    target_link_options(triops_${name} PRIVATE
      LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/backend.map)
  else()
    list(FILTER ARGN INCLUDE REGEX "(^|/)backend.cc$")
    set_source_files_properties(${ARGN} PROPERTIES COMPILE_DEFINITIONS TRIOPS_STATIC_BACKEND)
  endif()
  set_property(GLOBAL APPEND PROPERTY TRIOPS_BACKENDS ${name})
endfunction()
