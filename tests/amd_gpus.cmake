# Checks the default architectures against what ROCm's tools print on various machines.
cmake_policy(VERSION 3.22)
include(${CMAKE_CURRENT_LIST_DIR}/../cmake/TriopsAmdGpus.cmake)

function(expect printed expected)
  set(TRIOPS_AMD_GPU_LISTER printf "${printed}")
  triops_amd_architectures(found)
  if(NOT found STREQUAL expected)
    message(FATAL_ERROR "for '${printed}' the architectures are '${found}'; expected '${expected}'")
  endif()
endfunction()

expect("gfx000\ngfx950\ngfx950\n" gfx950)
expect("gfx1201\ngfx12-generic\ngfx1036\n" "gfx1201;gfx1036")
expect("gfx000\n" "gfx90a;gfx942;gfx1100")
