triops_require(hwy libhwy-dev 1.0.3)
triops_require(SLEEF libsleef-dev)
triops_require(OpenMP "a compiler with OpenMP (libomp-dev for clang)" COMPONENTS CXX)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc)
list(FILTER sources EXCLUDE REGEX "/(openblas|lapack)(_missing)?.cc$")
triops_add_backend(cpu ${sources})
triops_add_adapter(triops_cpu OPENBLAS HEADER cblas.h LIBRARY openblas
                   SOURCES runtime/openblas.cc OTHERWISE runtime/openblas_missing.cc)
triops_add_adapter(triops_cpu LAPACK HEADER lapack.h LIBRARY openblas
                   SOURCES linalg/lapack.cc OTHERWISE linalg/lapack_missing.cc)
target_link_libraries(triops_cpu PRIVATE hwy::hwy SLEEF::SLEEF fmt::fmt OpenMP::OpenMP_CXX)
# Elements of every dtype are moved as integers of their width. Nothing here reads the floating-point
# flags, and keeping them stops loops with selects from vectorising; results do not change.
target_compile_options(triops_cpu PRIVATE -fno-strict-aliasing -fno-trapping-math)
# Clang warns of each loop that may be vectorised and is not.
target_compile_options(triops_cpu PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
# Nothing reads errno, which keeps square roots from vectorising.
set_source_files_properties(elementwise/functions.cc reduce/loops.cc linalg/small_matrices.cc random/generator.cc
  PROPERTIES COMPILE_OPTIONS -fno-math-errno)
