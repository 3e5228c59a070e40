# Sets the variable to the architectures of this machine's AMD GPUs, or without any to three common ones.
function(triops_amd_architectures variable)
  find_program(TRIOPS_AMD_GPU_LISTER NAMES rocm_agent_enumerator amdgpu-arch
               PATHS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES bin llvm/bin)
  execute_process(COMMAND ${TRIOPS_AMD_GPU_LISTER} OUTPUT_VARIABLE gpus ERROR_QUIET)
  string(REGEX MATCHALL "gfx[-0-9a-z]+" gpus "${gpus}")
  # The enumerator also lists the CPU, as gfx000, and each GPU's family.
  list(FILTER gpus EXCLUDE REGEX "gfx000|generic")
  list(REMOVE_DUPLICATES gpus)
  if(NOT gpus)
    set(gpus gfx90a gfx942 gfx1100)
  endif()
  set(${variable} ${gpus} PARENT_SCOPE)
endfunction()
