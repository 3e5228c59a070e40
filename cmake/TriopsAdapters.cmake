# BLAS and solver libraries are optional, and are loaded at run time, never linked. Only the sources
# of their adapters see their headers.
#
# triops_add_adapter(<target> <NAME> HEADER <file> LIBRARY <name> [ROOTS <folder>...] [NEEDS <NAME>]
#                    SOURCES <file>... OTHERWISE <file>...)
#
# With the header and the library it adds the SOURCES, in which TRIOPS_<NAME>_FILES is a list for
# core::SharedLibrary: the soname, and the path where it was found. Without them, or without the
# adapter that it NEEDS, it adds the OTHERWISE files, which refuse.
function(triops_add_adapter target name)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "HEADER;LIBRARY;NEEDS" "ROOTS;SOURCES;OTHERWISE")
  if(arg_NEEDS AND NOT (TRIOPS_${arg_NEEDS}_INCLUDE AND TRIOPS_${arg_NEEDS}_LIBRARY))
    target_sources(${target} PRIVATE ${arg_OTHERWISE})
    return()
  endif()
  find_path(TRIOPS_${name}_INCLUDE ${arg_HEADER} HINTS ${arg_ROOTS} PATH_SUFFIXES include openblas)
  # NVIDIA's Python packages have no link without a version.
  list(TRANSFORM arg_ROOTS APPEND /lib/lib${arg_LIBRARY}.so.* OUTPUT_VARIABLE patterns)
  set(versioned "")
  if(patterns)
    file(GLOB versioned ${patterns})
    list(TRANSFORM versioned REPLACE ".*/" "")
  endif()
  find_library(TRIOPS_${name}_LIBRARY NAMES lib${arg_LIBRARY}.so ${versioned} NAMES_PER_DIR
               HINTS ${arg_ROOTS} PATH_SUFFIXES lib lib64 lib/${CMAKE_LIBRARY_ARCHITECTURE})
  if(NOT TRIOPS_${name}_INCLUDE OR NOT TRIOPS_${name}_LIBRARY)
    message(STATUS "Found no ${arg_HEADER} with lib${arg_LIBRARY}: the operators that need it will say so")
    target_sources(${target} PRIVATE ${arg_OTHERWISE})
    return()
  endif()

  execute_process(COMMAND ${CMAKE_READELF} --dynamic ${TRIOPS_${name}_LIBRARY} OUTPUT_VARIABLE tags)
  if(NOT tags MATCHES "SONAME[^[]*\\[([^]]+)\\]")
    message(FATAL_ERROR "readelf finds no soname in ${TRIOPS_${name}_LIBRARY}")
  endif()
  cmake_path(REPLACE_FILENAME TRIOPS_${name}_LIBRARY ${CMAKE_MATCH_1} OUTPUT_VARIABLE path)
  target_sources(${target} PRIVATE ${arg_SOURCES})
  set_property(SOURCE ${arg_SOURCES} APPEND PROPERTY
    COMPILE_DEFINITIONS "TRIOPS_${name}_FILES=\"${CMAKE_MATCH_1}\",\"${path}\"")
  if(NOT TRIOPS_${name}_INCLUDE IN_LIST CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES)
    set_property(SOURCE ${arg_SOURCES} APPEND PROPERTY COMPILE_OPTIONS -isystem${TRIOPS_${name}_INCLUDE})
  endif()
endfunction()
