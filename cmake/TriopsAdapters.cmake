# BLAS and solver libraries are optional, and are loaded at run time, never linked. Only the sources
# of their adapters see their headers.
#
# triops_find_adapter(<variable> <NAME> HEADER <file> LIBRARY <name> [ROOTS <folder>...] [NEEDS <NAME>]
#                     SOURCES <file>...)
#
# With the header and the library it sets the variable to the SOURCES, in which TRIOPS_<NAME>_FILES is a
# list for core::SharedLibrary: the soname, and the path where it was found. Without them, or without
# the adapter that it NEEDS, the variable is empty.
function(triops_find_adapter variable name)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "HEADER;LIBRARY;NEEDS" "ROOTS;SOURCES")
  set(${variable} "" PARENT_SCOPE)
  if(arg_NEEDS AND NOT (TRIOPS_${arg_NEEDS}_INCLUDE AND TRIOPS_${arg_NEEDS}_LIBRARY))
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
    return()
  endif()

  execute_process(COMMAND ${CMAKE_READELF} --dynamic ${TRIOPS_${name}_LIBRARY} OUTPUT_VARIABLE tags)
  if(NOT tags MATCHES "SONAME[^[]*\\[([^]]+)\\]")
    message(FATAL_ERROR "readelf finds no soname in ${TRIOPS_${name}_LIBRARY}")
  endif()
  cmake_path(REPLACE_FILENAME TRIOPS_${name}_LIBRARY ${CMAKE_MATCH_1} OUTPUT_VARIABLE path)
  set(${variable} ${arg_SOURCES} PARENT_SCOPE)
  set_property(SOURCE ${arg_SOURCES} APPEND PROPERTY
    COMPILE_DEFINITIONS "TRIOPS_${name}_FILES=\"${CMAKE_MATCH_1}\",\"${path}\"")
  if(NOT TRIOPS_${name}_INCLUDE IN_LIST CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES)
    set_property(SOURCE ${arg_SOURCES} APPEND PROPERTY COMPILE_OPTIONS -isystem${TRIOPS_${name}_INCLUDE})
  endif()
endfunction()

# triops_add_adapter(<target> <arguments of triops_find_adapter, from NAME on> OTHERWISE <file>...)
#
# Adds the adapter to the target if it is found, and else the OTHERWISE files, which refuse.
function(triops_add_adapter target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "OTHERWISE")
  triops_find_adapter(sources ${arg_UNPARSED_ARGUMENTS})
  if(NOT sources)
    set(sources ${arg_OTHERWISE})
  endif()
  target_sources(${target} PRIVATE ${sources})
endfunction()
