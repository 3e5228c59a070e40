# The extension, and the install component `python`: the whole package, as a wheel holds it.

if(NOT TRIOPS_SHARED)
  message(FATAL_ERROR "The Python package needs TRIOPS_SHARED")
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)
find_package(fmt REQUIRED)

nanobind_add_module(triops_python NOMINSIZE NB_SUPPRESS_WARNINGS
  src/call.cc
  src/call_cache.cc
  src/dlpack.cc
  src/frame.cc
  src/functions.cc
  src/library.cc
  src/module.cc
  src/overload.cc
  src/reflection.cc
  src/signatures.cc)
triops_configure(triops_python)
target_include_directories(triops_python PRIVATE src ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(triops_python PRIVATE TRIOPS_VERSION="${PROJECT_VERSION}")
target_compile_options(triops_python PRIVATE -fno-plt)
target_link_libraries(triops_python PRIVATE triops fmt::fmt)
set_target_properties(triops_python PROPERTIES OUTPUT_NAME _core INSTALL_RPATH $ORIGIN/lib)

# A wheel has no symbolic links, so each library's file takes the name that it is loaded by.
get_property(libraries GLOBAL PROPERTY TRIOPS_LIBRARIES)
get_target_property(version triops SOVERSION)
set_target_properties(${libraries} PROPERTIES VERSION ${version})

# With RPATH in place of RUNPATH, the interpreter's own search path is tried before the system's. In
# a conda environment that finds the C++ and OpenMP runtimes that its PyTorch needs, even before
# that is imported.
target_link_options(triops_python PRIVATE LINKER:--disable-new-dtags)
if(TRIOPS_WITH_CPU)
  target_link_options(triops_cpu PRIVATE LINKER:--disable-new-dtags)
endif()

set(component COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS triops_python LIBRARY DESTINATION triops ${component})
install(TARGETS ${libraries} LIBRARY DESTINATION triops/lib NAMELINK_SKIP ${component})
install(DIRECTORY triops/ DESTINATION triops ${component} PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ../torch/ DESTINATION triops/torch/kernel ${component})
install(FILES ${PROJECT_SOURCE_DIR}/include/triops.h DESTINATION triops/torch/kernel ${component})
list(TRANSFORM libraries REPLACE "(.+)" "$<TARGET_FILE:\\1>")
install(CODE "
  set(libraries \"${libraries}\")
  set(python \"${Python_EXECUTABLE}\")
  include(\"${CMAKE_CURRENT_SOURCE_DIR}/finish.cmake\")" ${component})
